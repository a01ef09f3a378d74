"""The network, the loss and the schedules, held against the paper."""

import numpy as np
import pytest
import torch

from isingbench.errors import InputError
from isingbench.problems.lattices.penrose import penrose2
from isingbench.problems.model import Problem
from isingbench.solvers.evae import EvaeParams, Ramp
from isingbench.solvers.evae.network import Autoencoder
from isingbench.solvers.evae.trainer import Loss, Trainer, energy_unit
from tests.oracles import all_states, plain_energies, random_problem
from tests.plain_evae import PlainEvae


def shared_weights(network, plain):
    """Pairs of the same tensors. The plain network has biases that its batch norms cancel."""
    cancelled = {f"{half}.{layer}.bias" for half in ("encoder", "decoder") for layer in (0, 3, 6)}
    theirs = [weight for name, weight in plain.named_parameters() if name not in cancelled]
    ours = []
    for half in network.encoder, network.decoder:
        ours += [*half.hidden.parameters(), half.weight, half.bias]
    return [(a.detach().squeeze(), b.detach()) for a, b in zip(ours, theirs, strict=True)]


def twins(problem):
    network, plain = Autoencoder(problem.n_spins, 0.2, 0, torch.float32), PlainEvae(problem)
    for ours, theirs in shared_weights(network, plain):
        assert ours.shape == theirs.shape
        theirs.copy_(ours)
    return network, plain


def test_loss_terms_are_those_of_a_plain_rendering():
    problem = random_problem(30, seed=0)
    network, plain = twins(problem)
    random = torch.Generator().manual_seed(0)
    states = torch.randn(16, 30, generator=random).sign()
    noise = torch.randn(16, 128, generator=random)
    ours = Loss(network, problem, 1.0).terms(states.T, noise.T)
    with torch.no_grad():
        assert np.allclose(list(ours.values()), plain.terms(states, noise), rtol=1e-4)


def test_steps_move_the_weights_as_autograd_and_plain_adam_do():
    problem = random_problem(30, seed=1)
    network, plain = twins(problem)
    before = [ours.clone() for ours, _ in shared_weights(network, plain)]
    params = EvaeParams(preset="paper", batch=32)
    trainer = Trainer(Loss(network, problem, 1.0), params, seed=0)
    trainer._idle(2)  # which must leave no trace
    trainer.begin_stage(0, beta=0.005, gamma=0.7)
    data = torch.tensor(np.random.default_rng(0).choice([-1, 1], (100, 30)), dtype=torch.int8)
    for _ in range(3):
        trainer.step(data)
        plain.step(trainer._batch.float(), trainer._noise.T, beta=0.005, gamma=0.7)
    for start, (ours, theirs) in zip(before, shared_weights(network, plain), strict=True):
        assert (ours - theirs).norm() < 0.02 * (theirs - start).norm()


def test_an_epoch_shows_each_state_once():
    problem = random_problem(4, seed=0)
    network = Autoencoder(4, 0.2, 0, torch.float32)
    trainer = Trainer(Loss(network, problem, 1.0), EvaeParams(batch=8), seed=0)
    seen = []
    for _ in range(2):
        trainer.step(torch.from_numpy(all_states(4)))
        seen += trainer._batch.tolist()
    assert sorted(seen) == sorted(all_states(4).tolist())


def test_hamiltonian_loss_of_spins_is_their_energy_per_spin():
    problem, states = random_problem(6, seed=2, density=0.3), all_states(6)[:20]
    output = torch.tensor(states.T, dtype=torch.float32)
    expected = (plain_energies(problem, states).mean() - problem.offset) / 6
    network = Autoencoder(6, 0.2, 0, torch.float32)
    network.decode = lambda codes: output
    terms = Loss(network, problem, 1.0).terms(output, torch.zeros(128, 20))
    assert (terms["hamiltonian"], terms["reconstruction"]) == pytest.approx((expected, 0))


@pytest.mark.parametrize("factor", [1e-200, 1e-6, 1, 1e200])
def test_energy_unit_is_near_one_on_penrose_ice_and_scales_with_the_terms(factor):
    ice = penrose2(n=640)
    scaled = Problem.from_terms(640, ice.pairs, factor * ice.couplings)
    assert energy_unit(scaled) / factor == pytest.approx(1, abs=0.02)


def test_paper_preset_is_the_published_recipe():
    paper = EvaeParams(preset="paper")
    stages = range(paper.stages)
    gammas = [paper.gamma_ramp.at(stage, paper.stages) for stage in stages]
    assert gammas == pytest.approx([0.05 * k for k in range(101)])
    assert {paper.beta_ramp.at(stage, paper.stages) for stage in stages} == {0.005}
    assert (paper.states, paper.states * paper.held_out, paper.batch) == (50_000, 10_000, 500)
    assert paper.steps * paper.batch / 30_000 / paper.stages == 200
    assert (paper.learning_rate, paper.adam_beta1, paper.adam_beta2) == (0.001, 0.9, 0.999)
    assert not paper.scale_energy and not paper.until_collapse


@pytest.mark.parametrize(
    ("ramp", "expected"),
    [
        (Ramp(1, 1000, "geometric", 4), [1, 10, 100, 1000]),
        (Ramp(0, 27, "cubic", 4), [0, 1, 8, 27]),
        (Ramp(4, 1, "linear", 4), [4, 3, 2, 1]),
        (Ramp(1, 9, "geometric", 2), [1, 1, 9, 9]),
        (Ramp(1, 9, "linear", 1), [9, 9, 9, 9]),
        (Ramp(0, 0, "geometric", 4), [0, 0, 0, 0]),
    ],
)
def test_ramps(ramp, expected):
    assert [ramp.at(stage, 4) for stage in range(4)] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("values", "fix"),
    [
        ({"gamma_start": 0, "gamma_shape": "geometric"}, "gamma_shape=linear"),
        ({"beta": 0, "beta_end": 1}, "beta_shape=linear"),
        ({"beta_stages": 9, "stages": 3}, "at most 3"),
        ({"save": "thesis.tex"}, r"\.pt"),
        ({"save": "a.pt", "weights": __file__}, "leave out save"),
        ({"weights": "missing.pt"}, "missing.pt"),
        ({"batch": 1}, "batch=1"),
    ],
)
def test_settings_that_cannot_work_are_refused(values, fix):
    with pytest.raises(InputError, match=fix):
        EvaeParams.parse("evae", values)
