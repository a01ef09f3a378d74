"""The ways in which `memetic` makes children, each against a plain calculation."""

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from isingbench import solve
from isingbench.problems.lattices.spin_glass import spin_glass
from isingbench.problems.model import Problem
from isingbench.solvers.kernels.lanes import pack, to_rows, to_words, unpack
from isingbench.solvers.memetic.decimation import decimate
from isingbench.solvers.memetic.recombination import (
    cross,
    find_blocks,
    mean_distance,
    recombine,
    survivors,
)
from isingbench.solvers.memetic.round import Layouts
from tests.oracles import brute_force_minimum, plain_energies, random_problem
from tests.solvers.memetic.inputs import random_states, stream


def words_of(states):
    return np.append(pack(states), ~np.uint64(0))


def decimated_energy(problem, seed):
    spins = decimate(problem.n_spins, problem.pairs.copy(), -problem.couplings, stream(seed))
    return plain_energies(problem, spins[None])[0]


@pytest.mark.parametrize("seed", range(20))
def test_decimation_is_exact_where_no_spin_ever_has_four_neighbours(seed):
    # Each spin is bonded to the three before it, so the last always has three neighbours.
    pairs = [(i, j) for j in range(12) for i in range(max(0, j - 3), j)]
    rng = np.random.default_rng(seed)
    couplings = rng.normal(size=len(pairs)) if seed % 2 else rng.choice([-1, 1], len(pairs))
    problem = Problem.from_terms(12, pairs, couplings)
    assert decimated_energy(problem, seed) == pytest.approx(brute_force_minimum(problem))


@pytest.mark.parametrize("density", [0.1, 0.3, 1.0])
def test_decimation_never_loses_to_its_start(density):
    for seed in range(10):
        problem = random_problem(40, seed, density, fields=False)
        state = solve(problem, "memetic:method=tabu,rounds=1", seed=seed).state
        signs = state[problem.pairs].prod(axis=1)
        turned = Problem.from_terms(40, problem.pairs, problem.couplings * signs)
        assert decimated_energy(turned, seed) <= turned.couplings.sum() + 1e-9


def test_blocks_are_the_clusters_of_bonds_on_which_the_parents_agree():
    problem, states = spin_glass(L=12), random_states(5, 144)
    states[:, :70] = states[0, :70] * np.array([1, -1, 1, 1, -1])[:, None]
    products = states[[1, 2, 4]][:, problem.pairs].prod(axis=2)
    agreed = problem.pairs[(products == products[0]).all(axis=0)]
    count, clusters = connected_components(
        coo_array((np.ones(len(agreed)), tuple(agreed.T)), shape=(145, 145)), directed=False
    )
    blocks, found = find_blocks(Layouts(problem).bonds, words_of(states), 1, np.uint64(0b10100))
    assert found == count
    assert np.array_equal(blocks[:, None] == blocks, clusters[:, None] == clusters)


@pytest.mark.parametrize(("density", "n_mates"), [(0.05, 0), (0.05, 3), (0.3, 7), (1.0, 7)])
def test_recombination_lowers_energies_and_keeps_true_account_of_them(density, n_mates):
    problem, states = random_problem(70, 1, density), random_states(8, 70)
    words, before = words_of(states), plain_energies(problem, states)
    energies = before.copy()
    recombine(Layouts(problem).bonds, words, energies, np.arange(6), n_mates, stream())
    assert energies == pytest.approx(plain_energies(problem, unpack(words[:-1], 0, 8)))
    assert (energies <= before).all()
    assert energies[:6].sum() < before[:6].sum()
    assert np.array_equal(unpack(words[:-1], 6, 2), states[6:])


def test_a_child_takes_the_good_half_of_each_parent_and_of_a_mirror_image():
    problem = Problem.from_terms(100, spin_glass(L=10).pairs, -1.0)
    states = np.ones((2, 10, 10), np.int8)
    states[0, 1:4, 1:4] = states[1, 6:9, 5:9] = -1
    states = states.reshape(2, 100) * np.array([[1], [-1]], np.int8)
    energies = plain_energies(problem, states)
    recombine(Layouts(problem).bonds, words_of(states), energies, np.arange(1), 1, stream())
    assert energies[0] == -200


@pytest.mark.parametrize(("size", "n_spins"), [(1, 1), (64, 64), (64, 200), (7, 129)])
def test_rows_hold_every_bit_of_the_words(size, n_spins):
    states = random_states(size, n_spins)
    rows = to_rows(pack(states), size)
    bits = np.unpackbits(rows.view(np.uint8), axis=1, bitorder="little")
    assert np.array_equal(bits[:, :n_spins], states > 0)
    assert not bits[:, n_spins:].any()
    assert np.array_equal(to_words(rows, n_spins), pack(states))


def test_a_child_keeps_what_its_parents_share_up_to_a_mirror_image():
    states = np.repeat(random_states(1, 300), 2, axis=0)
    states[1, 100:] *= -1
    rows = to_rows(pack(states), 2)
    assert mean_distance(rows, 300) == 100
    children = unpack(to_words(cross(rows, 300, 1, stream()), 300), 0, 2)
    assert np.array_equal(children[:, 100:], states[:, 100:])
    assert 30 < (children[0] != states[0]).sum() < 70


def test_survivors_are_the_lowest_that_keep_their_distance():
    states = np.where(np.arange(100) < np.array([[0], [2], [20], [40], [44]]), -1, 1)
    rows = to_rows(pack(states.astype(np.int8)), 5)
    energies = np.array([0.0, 1.0, 3.0, 4.0, 2.0])
    assert survivors(rows, energies, 100, 3, 1).tolist() == [0, 1, 4]
    assert survivors(rows, energies, 100, 4, 10).tolist() == [0, 4, 2, 3]
