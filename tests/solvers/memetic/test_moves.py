"""The moves of `memetic` on one state, each against a plain calculation."""

from dataclasses import replace

import numpy as np
import pytest

from isingbench.problems.lattices.ice import honeycomb
from isingbench.problems.lattices.spin_glass import spin_glass
from isingbench.problems.model import Problem
from isingbench.solvers.kernels.lanes import pack, unpack
from isingbench.solvers.memetic.moves import swaps
from isingbench.solvers.memetic.moves.band import coupling, flip, new_walker, sub_band, turn_to
from isingbench.solvers.memetic.moves.dense_sweeps import DenseBlock
from isingbench.solvers.memetic.moves.loops import list_junctions, sweep_loops
from isingbench.solvers.memetic.moves.quick_sweeps import QuickBlock
from isingbench.solvers.memetic.moves.tabu import tabu_search
from isingbench.solvers.memetic.round import Layouts
from tests.oracles import brute_force_minimum, plain_energies, random_problem
from tests.penalties import dense_qubo, planted_assignment
from tests.solvers.memetic.inputs import random_states, stream


def gains(problem, state):
    return state * (problem.fields + problem.adjacency @ state)


@pytest.mark.parametrize("density", [0.05, 1.0])
def test_the_band_keeps_the_couplings_and_the_local_fields(density):
    problem, state = random_problem(30, 2, density), random_states(1, 30)[0]
    band, matrix = Layouts(problem).band, problem.adjacency.toarray()
    entries = [[coupling(band, i, j) * band.unit for j in range(30)] for i in range(30)]
    assert np.array(entries) == pytest.approx(matrix, abs=1e-6)
    chosen = np.array([2, 3, 17, 29])
    part = sub_band(band, chosen).values.reshape(4, 4) * band.unit
    assert part == pytest.approx(matrix[chosen][:, chosen], abs=1e-6)
    spins, fields = new_walker(band)
    turn_to(band, spins, fields, state)
    for spin in (3, 29, 0, 3):
        flip(band, spins, fields, spin)
    assert np.flatnonzero(spins != state).tolist() == [0, 29]
    assert fields * band.unit == pytest.approx(problem.fields + matrix @ spins, abs=1e-5)


@pytest.mark.parametrize(
    ("change", "dtype", "error"),
    [
        (lambda terms: terms, np.int8, 0),
        (lambda terms: terms * 3, np.int16, 0),
        (lambda terms: terms * 1001, np.int32, 0),
        (lambda terms: terms * np.pi, np.int16, 3e-3),
        (lambda terms: np.append(terms[1:], 1e4) * np.pi, np.int64, 1e-9),
    ],
)
def test_a_large_dense_band_is_as_narrow_as_its_couplings_allow(change, dtype, error):
    plain = dense_qubo(1000, 0, density=0.1)
    problem = replace(plain, couplings=change(plain.couplings))
    layouts, states = Layouts(problem), random_states(3, 1000)
    assert layouts.band.values.dtype == dtype
    kept = [coupling(layouts.band, *pair) * layouts.band.unit for pair in problem.pairs[-500:]]
    assert kept == pytest.approx(problem.couplings[-500:], rel=0, abs=error)
    assert layouts.energies(pack(states), 3) == pytest.approx(problem.energies(states), abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_tabu_search_returns_the_lowest_state_of_its_walk(seed):
    problem, state = random_problem(13, seed, 1.0), random_states(1, 13, seed)[0]
    band = Layouts(problem).band
    tabu_search(band, *new_walker(band), state, 2000, stream(seed))
    assert problem.energy(state) == pytest.approx(brute_force_minimum(problem))


def test_loop_moves_lower_an_ice_in_which_no_single_flip_does():
    problem, state = honeycomb(L=6, range="all"), random_states(1, 131)[0]
    while gains(problem, state).max() > 0:
        state[gains(problem, state).argmax()] *= -1
    band, junctions = Layouts(problem).band, list_junctions(problem.ice.ends)
    turn_to(band, *(walker := new_walker(band)), state)
    sweep_loops(band, junctions, *walker, np.zeros(20), stream())
    assert problem.energy(walker.spins) < problem.energy(state) - 1
    assert np.abs(problem.ice.charges(walker.spins)).max() < 3


def test_swaps_go_from_permutation_to_permutation_and_keep_true_account():
    problem, _ = planted_assignment(8, 0)
    start = 2 * np.eye(8, dtype=np.int8).ravel() - 1
    assert gains(problem, start).max() < 0
    tiles, state, best = Layouts(problem).tiles, start.copy(), start.copy()
    arguments = state, best, 0, 1 / tiles.unit, np.full(100, 2.0), stream()
    excess, _ = swaps.sweep_swaps(tiles, swaps.new_walker(tiles), *arguments)
    assert problem.energy(best) < problem.energy(start)
    assert problem.energy(state) - problem.energy(best) == 2 * excess * tiles.unit
    assert ((best.reshape(8, 8) > 0).sum(axis=0) == 1).all()
    assert ((best.reshape(8, 8) > 0).sum(axis=1) == 1).all()


@pytest.mark.parametrize("couplings", ["pm1", "gauss"])
def test_quick_sweeps_are_near_equilibrium_and_end_in_local_minima(couplings):
    problem = spin_glass(L=4, couplings=couplings)
    layouts, met = Layouts(problem), []
    block = QuickBlock(layouts.model, layouts.pools, seed=1)
    for _ in range(400):
        block.sweep(np.full(3, 1.5))
        met.append(block.energies().mean())
    every = plain_energies(problem, 1 - 2 * (np.arange(2**16)[:, None] >> np.arange(16) & 1))
    assert np.mean(met) == pytest.approx(np.average(every, weights=np.exp(-every / 1.5)), rel=0.03)
    block.sweep(np.zeros(50))
    assert max(gains(problem, state).max() for state in block.states()) <= 1e-6


def test_a_hub_is_kept_warmer_than_its_leaves():
    pairs = [(0, leaf) for leaf in range(1, 200)] + [(k, k + 1) for k in range(1, 199)]
    layouts = Layouts(Problem.from_terms(200, pairs, 1.0))
    heats = layouts.pools.heats[layouts.pools.starts // layouts.pools.size]
    assert heats[0] > 20 * heats[1:].max()
    block = QuickBlock(layouts.model, layouts.pools, seed=0)
    block.sweep(np.append(np.linspace(3, 0, 100), np.zeros(300)))
    assert max(gains(layouts.problem, state).max() for state in block.states()) <= 0


def test_dense_sweeps_of_the_soft_spins_still_end_in_minima_of_the_whole():
    problem = dense_qubo(1000, 1, density=0.1)
    block = DenseBlock(Layouts(problem).band, seed=0, lanes=4)
    block.sweep(np.linspace(150, 0, 40))
    assert block.focus(firm_field=300) > 0.7
    assert 100 < block.n_moving < 600
    before = problem.energies(unpack(block.words, 0, 4))
    block.sweep(np.append(np.linspace(150, 0, 500), np.zeros(100)))
    states = unpack(block.words, 0, 4)
    assert problem.energies(states).mean() < before.mean()
    assert max(gains(problem, state).max() for state in states) <= 0
