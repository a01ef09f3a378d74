import math

import numpy as np
import pytest
from scipy import stats
from scipy.spatial import KDTree

from isingbench import InputError, load_problem
from tests.oracles import all_states


@pytest.mark.parametrize(
    ("spec", "pairs", "magnitude"),
    [
        ("penrose1:n=805", 2585, 19235.737128),
        ("penrose2:n=640", 2045, 15330.742160),
        ("penrose2:n=1195", 3875, 28903.216679),
        ("penrose2:n=2150", 7030, 52130.719618),
        ("penrose2:n=5000", 16460, 121772.181297),
    ],
)
def test_patches_match_an_independent_construction(spec, pairs, magnitude):
    problem = load_problem(spec)
    assert len(problem.pairs) == pairs
    assert problem.magnitude == pytest.approx(magnitude, abs=1e-6)


@pytest.mark.parametrize("family", ["penrose1", "penrose2"])
def test_every_patch_has_five_fold_symmetry_and_lies_in_the_next(family):
    largest = load_problem(f"{family}:n=3000").geometry.centres @ [1, 1j]
    for n in range(5, 600, 35):
        centres = load_problem(f"{family}:n={n}").geometry.centres
        assert np.array_equal(centres @ [1, 1j], largest[:n])
        turned = largest[:n] * np.exp(2j * np.pi / 5)
        assert KDTree(centres).query(np.column_stack([turned.real, turned.imag]))[0].max() < 1e-9


def test_penrose_couplings_take_the_five_dipolar_values():
    values = np.unique(np.abs(load_problem("penrose2:n=640").couplings).round(6))
    assert set(values) - {2.0} == {2.21393, 3.124612, 6.625595, 37.124612}


def test_square_ice_vertices_have_the_four_textbook_energies():
    problem = load_problem("square-ice:L=2")
    (middle,) = np.flatnonzero(problem.geometry.coordination() == 4)
    islands = np.flatnonzero((problem.geometry.ends == middle).any(axis=1))
    states, couplings = all_states(4), problem.adjacency.toarray()[np.ix_(islands, islands)]
    energies = np.unique((np.einsum("si,ij,sj->s", states, couplings, states) / 2).round(9))
    assert energies == pytest.approx([4 - 12 * math.sqrt(2), -4, 0, 4 + 12 * math.sqrt(2)])


@pytest.mark.parametrize("reach", ["all", "2"])
def test_longer_ranges_match_the_dipole_formula(reach):
    problem = load_problem(f"honeycomb:L=2,range={reach}")
    centres, axes = problem.geometry.centres, problem.geometry.axes
    expected = np.zeros((problem.n_spins,) * 2)
    for i, j in zip(*np.triu_indices(problem.n_spins, 1), strict=True):
        r = centres[j] - centres[i]
        if (d := np.linalg.norm(r)) < (math.inf if reach == "all" else 2.001):
            expected[i, j] = axes[i] @ axes[j] / d**3 - 3 * (axes[i] @ r) * (axes[j] @ r) / d**5
    assert problem.adjacency.toarray() == pytest.approx(expected + expected.T, abs=1e-12)


def test_a_honeycomb_has_unit_edges_and_charges_that_sum_to_zero():
    geometry = load_problem("honeycomb:L=5").geometry
    assert len(geometry.centres) - len(geometry.vertices) + 1 == 25  # Euler's count of hexagons
    spans = np.diff(geometry.vertices[geometry.ends], axis=1)[:, 0]
    assert spans == pytest.approx(geometry.axes)
    assert geometry.charges(np.ones(len(spans), np.int8)).sum() == 0


@pytest.mark.parametrize(
    ("spec", "energy"),
    [
        ("ising:L=4", -32),
        ("ising:L=2", -8),
        ("ising:L=4,J=2,h=0.5", -72),
        ("ising:L=4,lattice=triangular", -48),
        ("ising:L=4,lattice=honeycomb", -48),
    ],
)
def test_the_all_up_torus_satisfies_every_bond(spec, energy):
    problem = load_problem(spec)
    assert problem.energy(np.ones(problem.n_spins)) == energy


def test_spin_glass_couplings_have_their_stated_distributions():
    assert stats.kstest(load_problem("spin-glass:L=100").couplings, "norm").pvalue > 0.01
    signs = load_problem("spin-glass:L=100,couplings=pm1").couplings
    assert set(signs) == {-1, 1}
    assert abs(signs.mean()) < 0.03


@pytest.mark.parametrize(
    ("spec", "content_hash"),
    [
        ("penrose1:n=805", "5a126b70d24cf723f39df28fdd7a36bf"),
        ("penrose2:n=2150", "24dc3f5f5f93b085f0b03bbbcbbf2b1d"),
        ("penrose2:n=100,range=all", "175749b04ac7a4633a0d3da8eccf1734"),
        ("honeycomb:L=8,range=2.5", "b75d7d61aca54f8321f9033415e1b8a4"),
        ("square-ice:L=16", "82188583514ed4efca604b9796f45c05"),
        ("spin-glass:L=32", "ea9e8b9072c5d96576b8e749436f3e8d"),
        ("spin-glass:L=5,dim=3,couplings=pm1", "6efa62469e118feeeb6eeb24786da37c"),
        ("ising:L=32,lattice=honeycomb", "ae0c8197c620f5495ce95007c67fc43c"),
    ],
)
def test_generated_problems_keep_their_bits(spec, content_hash):
    """Stored runs find their problems again by these hashes, on any platform."""
    assert load_problem(spec).content_hash == content_hash


@pytest.mark.parametrize(
    "spec",
    [
        "ising:L=1e9",
        "spin-glass:L=1000,dim=6",
        "honeycomb:L=100000",
        "square-ice:L=100,range=all",
        "square-ice:L=100,range=1e6",
    ],
)
def test_sizes_past_the_limits_are_refused(spec):
    with pytest.raises(InputError, match="past the limit"):
        load_problem(spec)
