"""How often `evae:preset=best` reaches the optimum, beside two controls. Run it with `-s`."""

import time

import numpy as np
import pytest
import torch

from isingbench import load_problem, solve
from isingbench.solvers.evae import course
from isingbench.solvers.evae.dataset import Dataset, States

PATCHES = ["penrose2:n=640", "penrose1:n=805", "penrose2:n=805", "penrose2:n=2150"]
OTHERS = [
    "spin-glass:L=24",
    "spin-glass:L=24,field=0.5",
    "spin-glass:L=8,dim=3",
    "honeycomb:L=8,range=all",
    "sk:n=150",
]


def timed(problem, solver, **options):
    start = time.process_time()
    return solve(problem, solver, **options), time.process_time() - start


def random_states(problem, params, context):
    shape = params.states, problem.n_spins
    spins = np.random.default_rng(params.data_seed).choice(np.int8([-1, 1]), shape)
    return Dataset(*[States(spins, problem.energies(spins))] * 3, len(spins))


def best_runs(spec, seeds, label):
    """Prints the runs, which stop at the optimum; gives the number that reach it."""
    problem = load_problem(spec)
    proof = solve(problem, "exact", time_limit=5)
    lowest = min(proof.energy, solve(problem, "memetic", time_limit=1).energy)
    torch.set_num_threads(1)
    solve(problem, "evae:preset=best,steps=1,stages=1,states=8,device=cpu")  # loads the kernels
    rows = []
    for seed in range(seeds):
        options = {"seed": seed, "data_seed": seed, "target": lowest, "device": "cpu"}
        outcome, seconds = timed(problem, "evae:preset=best", **options)
        learnt = outcome.result.metrics["training_best_energy_per_spin"]
        rows.append((outcome.energy / problem.n_spins, learnt, seconds))
    energies, learnt, seconds = np.transpose(rows)
    hits = int((energies * problem.n_spins <= lowest + problem.tolerance).sum())
    print(
        f"\n{spec}, {label}: {hits} of {seeds} reach {lowest / problem.n_spins:.5f};",
        f"median {np.median(energies):.5f}, worst {energies.max():.5f};",
        f"best training state {np.median(learnt):.4f}; seconds {np.sort(seconds).round()}",
    )
    assert np.median(energies) * problem.n_spins < 0.98 * lowest
    return hits


@pytest.mark.parametrize("spec", PATCHES)
def test_patches(spec):
    assert best_runs(spec, 10, "annealed states") >= 5


@pytest.mark.parametrize("spec", OTHERS)
def test_other_problems(spec):
    best_runs(spec, 3, "annealed states")


@pytest.mark.parametrize("spec", PATCHES + OTHERS)
def test_random_states_in_place_of_annealed_ones(monkeypatch, spec):
    monkeypatch.setattr(course, "make_dataset", random_states)
    best_runs(spec, 3, "random states")


@pytest.mark.parametrize("spec", PATCHES)
def test_annealing_alone(spec):
    """One long anneal of 64 reads, which takes about as long as `best`'s whole schedule."""
    problem = load_problem(spec)
    outcome, seconds = timed(problem, "sa:sweeps=1.6e6,reads=64")
    print(f"\n{spec}, sa: {outcome.energy / problem.n_spins:.4f} in {seconds:.0f} s")
    assert outcome.energy > solve(problem, "exact").energy + problem.tolerance
