"""The linear network of `preset=best`, and `polish`."""

import numpy as np
import pytest
import torch

from isingbench import solve
from isingbench.problems.lattices.penrose import penrose2
from isingbench.problems.model import Problem
from isingbench.solvers.evae import EvaeParams, course, evae
from isingbench.solvers.evae.linear import LinearAutoencoder
from isingbench.solvers.evae.polish import polished
from isingbench.solvers.evae.trainer import Loss, Trainer
from tests.oracles import brute_force_minimum, random_problem, whole_problem

SHORT = {"preset": "best", "steps": 60, "stages": 6, "states": 128, "sweeps": 10, "device": "cpu"}
ICE = penrose2(n=60)


def flip_costs(problem, states):
    return -2 * states * (states @ problem.adjacency + problem.fields)


def test_it_reaches_a_proven_optimum_that_no_training_state_has():
    problem = penrose2(n=250)
    optimum = solve(problem, "exact").energy
    outcome = solve(problem, evae, target=optimum, **SHORT | {"steps": 1500, "stages": 20})
    assert outcome.energy == pytest.approx(optimum)
    assert outcome.result.metrics["training_best_energy_per_spin"] > optimum / 250 + 0.3


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    "problem",
    [random_problem(12, 3), Problem.from_terms(1, fields=1), Problem.from_terms(3, offset=2)],
    ids=["fields", "one spin", "no terms"],
)
def test_it_solves_tiny_problems(problem, precision):
    outcome = solve(problem, evae, precision=precision, **SHORT)
    assert outcome.energy == pytest.approx(brute_force_minimum(problem))


def test_the_result_is_the_sign_of_the_saved_decoders_output(tmp_path):
    outcome = solve(ICE, evae, save=str(tmp_path / "net.pt"), samples=256, **SHORT)
    directions = torch.load(tmp_path / "net.pt")["weights"]["decoder.weight"].numpy()
    assert np.linalg.norm(directions, axis=0) == pytest.approx(1, abs=1e-5)
    again = solve(ICE, evae, seed=1, weights=tmp_path / "net.pt", samples=256, device="cpu")
    codes = torch.randn(3, 256, generator=torch.Generator().manual_seed(1)).numpy()
    codes[0] = np.abs(codes[0])
    assert (again.result.states == np.sign(codes.T @ directions)).all()
    assert outcome.energies.mean() == pytest.approx(again.energies.mean(), rel=0.02)


def test_the_result_is_never_a_training_state(monkeypatch):
    def constant(network, codes):
        return 0 * network.decoder(codes) - 0.1

    monkeypatch.setattr(LinearAutoencoder, "decode", constant)
    outcome = solve(ICE, evae, **SHORT)
    assert (outcome.state == -1).all() and (outcome.result.states == -1).all()


def test_with_no_energy_in_the_loss_it_learns_to_reconstruct_its_states():
    problem = Problem.from_terms(40, [(i, i + 1) for i in range(39)], np.ones(39))
    values = {"gamma_start": 0, "gamma_end": 0, "beta_end": 0.005, "steps": 200, "sweeps": 100}
    stages = solve(problem, evae, **SHORT | values).result.tables["stages"]
    assert stages["training_reconstruction"][-1] < 0.5  # an output that ignores them has 1 or more


def test_its_gradient_averages_to_that_of_the_energy_with_less_noise():
    problem, random = random_problem(20, 0), torch.Generator().manual_seed(0)
    network = LinearAutoencoder(20, 0, torch.float32)
    network.set_gain(3)
    couplings = torch.tensor(problem.adjacency.toarray(), dtype=torch.float32)
    fields = torch.tensor(problem.fields, dtype=torch.float32)[:, None]
    couplings = couplings - 9 * torch.eye(20)  # a large share of each spin's own, as in a low state
    gradients = []
    for codes in torch.randn(200, 3, 1000, generator=random):
        output = network.decode(codes)
        plain = couplings @ output.detach() + fields
        network.reduce_noise(quiet := plain.clone(), output.detach())
        pair = [
            torch.autograd.grad(output, network.decoder.weight, each, retain_graph=True)[0]
            for each in (plain, quiet)
        ]
        gradients.append(torch.stack(pair))
    means, spreads = torch.stack(gradients).mean(0), torch.stack(gradients).std(0)
    assert (means[0] - means[1]).norm() < 0.02 * means[0].norm()
    assert spreads[1].norm() < 0.8 * spreads[0].norm()


def test_the_output_is_tanh_and_its_gradient_has_no_subnormal_numbers():
    network = LinearAutoencoder(50, 0, torch.float32)
    network.set_gain(40)
    codes, seen = torch.randn(3, 500, generator=torch.Generator().manual_seed(0)), []
    expected = torch.tanh(network.decoder(codes))
    network.decoder.register_forward_hook(lambda *a: a[2].register_hook(seen.append) and None)
    (output := network.decode(codes)).sum().backward()
    assert (output - expected).abs().max() < 1e-6
    assert seen[0][seen[0] != 0].abs().min() > 1e-20


def test_a_restored_trainer_takes_the_same_steps():
    data = torch.randn(300, 60, generator=torch.Generator().manual_seed(0)).sign().to(torch.int8)
    networks = [LinearAutoencoder(60, seed, torch.float32) for seed in (0, 1)]
    first, second = (Trainer(Loss(n, ICE, 1), EvaeParams(preset="best"), 0) for n in networks)
    first.begin_stage(7, 0.1, 0.1)
    first.step(data)
    second.restore(*first.state())
    second.begin_stage(7, 0.1, 0.1)
    for trainer in first, second, first, second:
        trainer.step(data)
    assert torch.equal(networks[0].decoder.weight, networks[1].decoder.weight)


@pytest.mark.parametrize(
    "problem",
    [ICE, whole_problem(100, 4, 0), random_problem(80, 0, density=1)],
    ids=["ice", "ties", "dense"],
)
def test_polishing_ends_in_local_minima_and_leaves_those_alone(problem):
    states = np.random.default_rng(0).choice(np.int8([-1, 1]), (70, problem.n_spins))
    lowered = polished(problem, states, lambda: False)
    assert flip_costs(problem, lowered).min() > -1e-9 > flip_costs(problem, states).min()
    assert (polished(problem, lowered, lambda: False) == lowered).all()
    assert (polished(problem, states, lambda: True) == [lowered[0], *states[1:]]).all()


@pytest.mark.parametrize("preset", ["best", "quick"])
def test_polish_is_off_by_default_and_changes_only_the_result(tmp_path, preset):
    values = SHORT | {"preset": preset, "steps": 2, "stages": 2, "batch": 16, "samples": 8}
    plain = solve(ICE, evae, **values)
    better = solve(ICE, evae, polish=True, save=str(tmp_path / "net.pt"), **values)
    again = solve(ICE, evae, polish=True, weights=tmp_path / "net.pt", samples=8, device="cpu")
    assert flip_costs(ICE, plain.result.states).min() < -1 and better.energy < plain.energy
    assert better.result.metrics["unpolished_energy_per_spin"] == pytest.approx(plain.energy / 60)
    for column, expected in plain.result.tables["samples"].items():
        assert (better.result.tables["samples"][column] == expected).all()
    for outcome in better, again:
        assert flip_costs(ICE, outcome.result.states).min() > -1e-9
        assert course._POLISHED in outcome.result.notes
