import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import chisquare

from isingbench.errors import InputError
from isingbench.problems.lattices.ising import ising
from isingbench.problems.lattices.spin_glass import spin_glass
from isingbench.problems.model import Lattice, Problem
from isingbench.solvers.sampling import layout
from isingbench.solvers.sampling.chain import Chain, Stopped, autocorrelation_time
from isingbench.solvers.sampling.measuring import LANE, PARTNER
from isingbench.solvers.sampling.regions import RegionMove
from isingbench.solvers.sampling.system import System
from isingbench.solvers.thermo.limits import NoDeadline
from tests.ferromagnets import (
    EXACT_TC,
    enumerated,
    enumerated_energy_and_heat,
    kaufman_energy_and_heat,
)
from tests.markov import boltzmann
from tests.oracles import all_states
from tests.solvers.critical_families import blume_capel

STAGGERED = "staggered magnetisation"


def assert_energy_and_heat(order, lattice, temperature, expected, records, spacing):
    """An overlap is sampled by Metropolis sweeps alone."""
    problem = ising(L=lattice.size, lattice=lattice.kind)
    chain = Chain(System.of([problem], order=order), temperature, 3)
    if order == "overlap":  # a quench would leave stripes
        chain._packed.spins[:] = 0
    spacing = spacing if order == "overlap" else 1
    list(chain.run(1, 40 * spacing))
    energies = np.concatenate([each.energies for each in chain.run(records, spacing)])
    squares = (energies - energies.mean()) ** 2 / temperature**2
    by_replica = np.array([energies.mean(axis=0), squares.mean(axis=0)]) / problem.n_spins
    errors = by_replica.std(axis=1) / np.sqrt(512)
    assert (np.abs(by_replica.mean(axis=1) - expected) < 4 * errors).all()
    assert (errors < np.abs(expected) * [0.002, 0.012]).all()


MOVES = pytest.mark.parametrize("moves", ["overlap", "magnetisation"])


@MOVES
@pytest.mark.parametrize(
    ("kind", "size", "temperature"),
    [("square", 4, 1.7), ("square", 4, 2.27), ("triangular", 4, 3.64), ("honeycomb", 3, 1.52)],
)
def test_energy_and_specific_heat_match_enumeration(moves, kind, size, temperature):
    lattice = Lattice(kind, size)
    expected = enumerated_energy_and_heat(lattice, temperature)
    assert_energy_and_heat(moves, lattice, temperature, expected, records=500, spacing=3)


def test_kaufmans_solution_agrees_with_enumeration():
    for temperature in (1.7, 2.27, 3.0):
        expected = enumerated_energy_and_heat(Lattice("square", 4), temperature)
        assert kaufman_energy_and_heat(4, temperature) == pytest.approx(expected, rel=1e-4)


@MOVES
@pytest.mark.parametrize(("size", "temperature"), [(16, 2.0), (16, 2.27), (16, 2.8), (32, 2.27)])
def test_energy_and_specific_heat_match_kaufman(moves, size, temperature):
    expected = kaufman_energy_and_heat(size, temperature)
    lattice = Lattice("square", size)
    assert_energy_and_heat(moves, lattice, temperature, expected, records=150, spacing=size)


@pytest.mark.parametrize(
    ("kind", "size", "temperature"),
    [("square", 3, 4.0), ("square", 3, 1e300), ("triangular", 3, 6.0), ("honeycomb", 2, 3.0)],
)
def test_tiny_lattices_and_free_spins_follow_the_boltzmann_distribution(kind, size, temperature):
    lattice = Lattice(kind, size)
    _, _, chances = enumerated(lattice, temperature)
    chain, counts = Chain(lattice, temperature, 5), np.zeros(len(chances))
    for _ in range(150):
        list(chain.run(1, spacing=30))  # an even spacing would expose a period of two
        np.add.at(counts, (chain.states() > 0) @ 2 ** np.arange(chain.n_sites), 1)
    assert chisquare(counts, chances * counts.sum()).pvalue > 1e-3


def complete_graph(couplings):
    return Problem.from_terms(8, np.transpose(np.triu_indices(8, 1)), couplings)


GRAPHS = {
    "glass": lambda: spin_glass(L=3, couplings="pm1"),
    "open glass": lambda: spin_glass(L=3, couplings="pm1", boundary="open"),
    "Gaussian glass in fields": lambda: spin_glass(L=3, field=0.7),
    "anisotropic antiferromagnet": lambda: ising(L=3, J=-1, Jy=0.4, boundary="open"),
    "slightly frustrated": lambda: ising(L=3, J2=-0.04, boundary="open"),
    "ring of free flips": lambda: ising(L=7, dim=1, J=-1),
    "dense and frustrated": lambda: complete_graph(np.sin(np.arange(28.0)) / 2),
}


def assert_boltzmann(chain, problems, temperature, spacing=60):
    chances = np.array([boltzmann(problem, temperature) for problem in problems])
    counts, instances = np.zeros_like(chances), LANE % len(problems)
    numbers = {state.tobytes(): n for n, state in enumerate(all_states(chain.n_sites).astype("i1"))}
    list(chain.run(1, 5 * spacing))
    for _ in range(60):
        list(chain.run(1, spacing))
        np.add.at(counts, (instances, [numbers[s.tobytes()] for s in chain.states().copy()]), 1)
    expected = chances * counts.sum(axis=1, keepdims=True)
    rare = expected < 5
    pooled = [np.append(each[~rare], each[rare].sum() + 5) for each in (counts, expected)]
    assert chisquare(*pooled).pvalue > 1e-3


@pytest.mark.parametrize("name", GRAPHS)
def test_any_graph_follows_the_boltzmann_distribution(name):
    assert_boltzmann(Chain(problem := GRAPHS[name](), 2.5, 1), [problem], 2.5)


@pytest.mark.parametrize(
    ("build", "order"),
    [
        (lambda seed: spin_glass(L=3, couplings="pm1", seed=seed), "overlap"),
        (lambda seed: spin_glass(L=3, seed=seed), "overlap"),
        (lambda seed: ising(L=3, J=-1, boundary="open", dilution=0.3, seed=seed), STAGGERED),
        (lambda seed: complete_graph(-np.random.default_rng(seed).random(28) / 2), STAGGERED),
    ],
)
def test_each_instance_of_an_ensemble_follows_its_own_distribution(build, order):
    problems = [build(seed) for seed in range(4)]
    system = System.of(problems * 16, order=order)
    assert system.has_clusters == (order == STAGGERED)
    assert_boltzmann(Chain(system, 2.5, 2), problems, 2.5)


@pytest.mark.parametrize("kind", EXACT_TC)
def test_records_describe_the_states(kind):
    problem = ising(L=12, lattice=kind)
    places = layout.way_to_locate(problem, 12, 2)(problem, 12)
    chain = Chain(System.of([problem], places=places), EXACT_TC[kind], 0)
    (records,) = chain.run(1, spacing=5, blocks=4)
    states = chain.states()
    assert np.array_equal(records.energies[0], problem.energies(states))
    blocks = states.reshape(512, -1, 4, 3, 4, 3).mean(axis=(1, 3, 5)).reshape(512, 16)
    assert pytest.approx(blocks, abs=1e-6) == records.magnetisations[0].T


def test_a_glass_records_its_energies_and_the_overlaps_of_partners():
    problem = spin_glass(L=20, field=0.3)
    (records,) = (chain := Chain(problem, 1.5, 0)).run(1, spacing=5)
    states = chain.states()
    assert records.energies[0] == pytest.approx(problem.energies(states), abs=1e-3)
    overlaps = (states * states[PARTNER]).mean(axis=1)
    assert records.magnetisations[0, 0] == pytest.approx(overlaps, abs=1e-6)


def test_a_chain_that_is_frozen_says_so_and_keeps_no_growing_history():
    chain = Chain(spin_glass(L=8), 0.1, 0).equilibrate(max_steps=100)
    peaks = []
    for steps in (200, 20_000):
        tracemalloc.start()
        assert not chain.equilibrate(max_steps=steps).is_equilibrated
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize(("kind", "temperature"), [("square", 1.0), ("triangular", 50.0)])
def test_counts_past_16_bits_describe_the_states(kind, temperature):
    problem, chain = ising(L=300, lattice=kind), Chain(Lattice(kind, np.int16(300)), temperature, 0)
    (records,) = chain.run(1, spacing=2)
    states = chain.states()[::40]
    assert records.magnetisations[0, 0, ::40] == pytest.approx(states.mean(axis=1), abs=1e-6)
    assert np.array_equal(records.energies[0, ::40], problem.energies(states))
    assert temperature > 1 or np.abs(records.magnetisations).min() > 0.99


@pytest.mark.parametrize(
    ("kind", "size", "temperature"),
    [("kagome", 8, 2), ("square", 1, 2), ("square", 4.5, 2), ("square", 10**4, 2)]
    + [("square", 8, temperature) for temperature in (0, -1, np.nan)],
)
def test_a_chain_that_cannot_be_right_is_refused(kind, size, temperature):
    with pytest.raises(InputError):
        Chain(Lattice(kind, size), temperature, 0)


def test_independent_states_are_in_equilibrium_and_new_in_every_call():
    hot = Chain(Lattice("square", 8), 100.0, 0)
    first, second = hot.independent_states(512), hot.independent_states(512)
    assert np.abs(first.mean(axis=1)).mean() < 0.15 and abs((first * second).mean()) < 0.03
    signs = Chain(Lattice("square", 8), 1.0, 0).independent_states(1024)[:, 0]
    assert abs(np.mean(signs[:512] * signs[512:])) < 4 / np.sqrt(512)


def test_replicas_that_start_alike_are_independent():
    chain = Chain(Lattice("square", 6), 2.27, 2).equilibrate()
    energies = np.concatenate([records.energies for records in chain.run(4000, spacing=2)])
    # Any shared randomness would make their mean vary more than 1/512 as much as one of them.
    assert energies.mean(axis=1).var() * 512 / energies.var() == pytest.approx(1, abs=0.1)


def test_cold_replicas_have_both_signs_equally():
    states = Chain(Lattice("square", 8), 1.0, 0).equilibrate().states()
    assert abs(states.mean()) < 4 / np.sqrt(512)


def test_autocorrelation_time_of_an_autoregressive_series():
    series = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(600, 512)), axis=0)
    assert autocorrelation_time(series[100:]) == pytest.approx(0.5 * 1.8 / 0.2, rel=0.05)
    assert autocorrelation_time(np.ones((20, 512))) == 0.5


def test_equilibration_and_spacing_follow_the_autocorrelation_time():
    hot, critical = (Chain(Lattice("square", 64), at, 0).equilibrate() for at in (5.0, 2.27))
    assert critical.autocorrelation_time > 2 * hot.autocorrelation_time
    assert critical.steps >= 15 * critical.autocorrelation_time > hot.steps
    energies = ising(L=64).energies(critical.independent_states(8 * 512)).reshape(8, 512)
    assert abs(np.corrcoef(energies[1:].ravel(), energies[:-1].ravel())[0, 1]) < 0.06


def test_a_chain_that_starts_in_both_phases_is_not_fooled_by_a_metastable_one():
    problem = blume_capel(n=300)
    one, both = (Chain(System.of([problem]), 0.17, 0) for _ in range(2))
    both.split(1)
    assert one.equilibrate(100).is_equilibrated and not both.equilibrate(100).is_equilibrated


def test_regions_keep_the_boltzmann_distribution():
    problem = spin_glass(L=3)
    regions = RegionMove.of(problem, 2.0, 0.2, np.random.SeedSequence(0), NoDeadline())
    chain = Chain(replace(System.of([problem], 2.0, "overlap"), regions=regions), 0.5, 1)
    assert_boltzmann(chain, [problem], 1.0, spacing=4)


def test_a_chain_stops_when_told():
    answers = iter([False, False, True])
    with pytest.raises(Stopped):
        list(Chain(Lattice("square", 8), 2.0, 0, lambda: next(answers)).run(10**12))
