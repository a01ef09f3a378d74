"""`evae` beside the paper's recipe in plain PyTorch, on one core."""

import time

import numpy as np
import pytest
import torch

from isingbench import solve
from isingbench.problems.lattices.penrose import penrose2
from isingbench.solvers.annealing import anneal
from isingbench.solvers.evae import EvaeParams
from isingbench.solvers.evae.network import Autoencoder, choose_hardware
from isingbench.solvers.evae.trainer import Loss, Trainer
from tests.plain_evae import PlainEvae

PLAIN_STEPS_PER_STAGE = 20
"""The paper takes 12,000, which is most of a day. Fewer reach a given energy far sooner."""


@pytest.fixture(autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize("n_spins", [640, 2150])
@pytest.mark.parametrize("trainer", ["evae", "evae-float32", "plain"])
def test_a_step_of_the_papers_recipe(benchmark, trainer, n_spins):
    benchmark.group = f"evae: a step of 500 states, {n_spins} spins"
    problem, states = penrose2(n=n_spins), torch.randn(500, n_spins).sign()
    if trainer == "plain":
        step, arguments = PlainEvae(problem).step, (states, torch.randn(500, 128), 0.005, 1.0)
    else:
        precision = "auto" if trainer == "evae" else "float32"
        params = EvaeParams(preset="paper", precision=precision, device="cpu")
        network = Autoencoder(n_spins, params.leak, 0, choose_hardware(params)[1])
        ours = Trainer(Loss(network, problem, 1.0), params, seed=0)
        ours.begin_stage(0, 0.005, 1.0)
        step, arguments = ours.step, (states.to(torch.int8),)
    benchmark.pedantic(step, arguments, rounds=10, warmup_rounds=2)


def plain_recipe(problem):
    """The lowest energy sampled. The training states come from this package's annealer."""
    torch.manual_seed(0)
    cooling = {"t_start": 30, "t_end": 0, "schedule": "linear"}
    data = torch.from_numpy(anneal(problem, sweeps=1000, reads=30_000, seed=0, **cooling)).float()
    model, best = PlainEvae(problem), np.inf
    for gamma in np.linspace(0, 5, 101):
        for rows in torch.randperm(len(data)).split(500)[:PLAIN_STEPS_PER_STAGE]:
            model.step(data[rows], torch.randn(500, 128), 0.005, gamma)
        best = min(best, problem.energies(model.sample(512)).min())
    return best


@pytest.mark.benchmark(timer=time.process_time)
@pytest.mark.parametrize("trainer", ["evae", "plain"])
def test_time_to_the_same_energy(benchmark, trainer):
    """The mark is -16.47 a spin, which the plain recipe just passes in these steps."""
    benchmark.group = "evae: time to the same energy, 640 spins"
    problem = penrose2(n=640)

    def run():
        if trainer == "plain":
            return plain_recipe(problem)
        return solve(problem, "evae:preset=quick,steps=300,states=8192,device=cpu").energy

    solve(penrose2(n=10), "evae:steps=1,stages=1,states=8,device=cpu")  # loads the kernels
    benchmark.extra_info["energy_per_spin"] = benchmark.pedantic(run, rounds=1) / 640
    assert benchmark.extra_info["energy_per_spin"] <= -16.47
