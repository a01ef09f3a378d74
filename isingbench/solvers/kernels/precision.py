"""The narrowest number type in which a problem's local fields can be trusted."""

import math

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.jit import kernel
from isingbench.problems.model import Problem
from isingbench.solvers.kernels.lanes import LANES, Rows, half_costs
from isingbench.solvers.kernels.randomness import random_words
from isingbench.solvers.kernels.vectors import count_bits, lowest_bit, repeat, store, where

_FINE = 2.0**-14
"""float32 sums are not trusted with what is this much smaller than the terms in them."""
_PROBED_WEIGHTS = 2**14  # a larger problem is sampled, which keeps its layout as quick
_NOISE = 2.0**-49
"""Of the sum of all |terms|: couplings that are computed from positions carry less error."""


def lay_out(problem: Problem) -> tuple[Rows, float]:
    """A problem's sparse rows, in whole numbers where those are exact, and its near ties' size.

    A near tie is a local field in which large terms almost cancel, so that their last digits
    decide a spin. The size is that of the largest such field, and 0 if there is none.
    """
    matrix, noise = problem.adjacency, _NOISE * problem.magnitude
    if problem.magnitude < 2**53:  # whole numbers and quarters are then exact
        noise = min(noise, 1 / 8)
    starts, neighbours = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
    unit, precision = _unit_and_precision(problem, noise)
    sites, near_tie = np.arange(0, problem.n_spins, matrix.nnz // _PROBED_WEIGHTS | 1), 0.0
    if issubclass(precision, np.floating):  # small whole numbers cancel exactly or not nearly
        words = random_words(np.zeros(1, np.uint64), problem.n_spins) >> np.uint64(LANES // 2)
        ties = np.zeros((2, len(sites)))
        _quench(starts, neighbours, matrix.data, problem.fields, sites, noise, words, ties)
        if ties.any() and (near_tie := _beyond_chance(*ties)):
            precision = np.float64
    weights = np.empty(matrix.nnz, precision)
    bases = (problem.fields - matrix @ np.ones(problem.n_spins)) / unit
    if weights.dtype.kind == "i":
        np.rint(matrix.data / (unit / 2), out=weights, casting="unsafe")
        bases = np.rint(bases)
    else:
        np.divide(matrix.data, unit / 2, out=weights)
    return Rows(starts, neighbours, weights, bases.astype(precision), unit), near_tie


@kernel()
def _quench(
    starts: Array,
    neighbours: Array,
    couplings: Floats,
    fields: Floats,
    sites: Array,
    noise: float,
    words: Array,
    ties: Floats,
) -> None:
    """Fill `ties` (2, sites): a near tie that several states met, and that over its largest term.

    It makes two float64 sweeps of `sites` at T = 0. Half the states start at random, from a fixed
    seed, and half with all spins down, which is near where a QUBO's penalties are met.
    """
    stored = np.empty(LANES)
    for step in range(2 * len(sites)):
        place = step % len(sites)
        site = sites[place]
        up, base, largest = repeat(0.0, LANES), fields[site], abs(fields[site])
        for entry in range(starts[site], starts[site + 1]):
            up = where(words[neighbours[entry]], up + couplings[entry], up)
            base, largest = base - couplings[entry], max(largest, abs(couplings[entry]))
        costs = half_costs(words[site], up * 2 + base)
        words[site] ^= costs <= 0
        sizes = where(costs <= 0, costs * -1, costs)
        tied = (sizes <= _FINE * largest) & ~(sizes <= noise)
        if count_bits(tied) > 1:
            store(stored, 0, sizes)
            ties[0, place] = stored[lowest_bit(tied)]
            ties[1, place] = ties[0, place] / largest


def _beyond_chance(ties: Floats, ratios: Floats) -> float:
    """The largest near tie that is no accident: random terms give a share x of sites one of x."""
    found = np.sort(ratios[ratios > 0])
    limit = found[found < _FINE * np.arange(1, len(found) + 1) / len(ratios)].max(initial=0)
    return float(ties[ratios <= limit].max(initial=0))


def largest_fields(problem: Problem) -> Floats:
    """(spins,): the largest local field that each can feel."""
    sizes = np.abs(problem.couplings)
    reach = sum(np.bincount(ends, sizes, problem.n_spins) for ends in problem.pairs.T)
    return np.asarray(reach + np.abs(problem.fields), np.float64)


def _unit_and_precision(problem: Problem, noise: float) -> tuple[float, type]:
    terms = np.abs(np.concatenate([problem.couplings, problem.fields[problem.fields != 0]]))
    if not len(terms):
        return 1.0, np.int8
    smallest, largest = float(terms.min()), float(terms.max())
    power_of_two = math.ldexp(0.5, math.frexp(largest)[1])  # dividing by it is exact

    def are_multiples(some: Floats, unit: float) -> bool:
        errors = np.abs(some - unit * np.rint(some / unit))
        return bool((errors <= np.minimum(1e-13 * some, noise)).all())

    for unit in (smallest, 1.0, 0.25):  # a QUBO's whole numbers become quarters
        if largest < 2**53 * unit and all(are_multiples(t, unit) for t in (terms[:64], terms)):
            steps = round(max(largest_fields(problem).max(), 2 * largest) / unit)
            if steps < 2**15:
                return unit, np.int8 if steps < 2**7 else np.int16
            return power_of_two, np.float32 if steps < 2**24 else np.float64
    is_wide = smallest <= _FINE * largest and _has_separate_scales(terms)
    return power_of_two, np.float64 if is_wide else np.float32


def _has_separate_scales(terms: Floats) -> bool:
    """Whether far smaller terms may decide, once large ones cancel or where there are none.

    The thin tail of Gaussian or dipolar couplings is no separate scale, and may be rounded away.
    """
    octaves = np.bincount(math.frexp(terms.max())[1] - np.frexp(terms)[1], minlength=16)
    has_gap = not np.convolve(octaves[:14], np.ones(3), "valid").all()
    return bool(has_gap or len(octaves) > 80)  # float32 would underflow
