"""The narrowest number type in which a problem's local fields can be trusted."""

import math

import numpy as np

from isingbench.arrays import Floats
from isingbench.problems.model import Problem
from isingbench.solvers.kernels.lanes import Rows


def lay_out(problem: Problem) -> Rows:
    """A problem's sparse rows, in whole numbers where those are exact."""
    matrix = problem.adjacency
    unit, precision = _unit_and_precision(problem)
    weights = matrix.data / (unit / 2)
    bases = (problem.fields - matrix @ np.ones(problem.n_spins)) / unit
    if np.issubdtype(precision, np.integer):
        weights, bases = np.rint(weights, out=weights), np.rint(bases)
    return Rows(
        starts=matrix.indptr.astype(np.uint32),
        neighbours=matrix.indices.astype(np.uint32),
        weights=weights.astype(precision),
        bases=bases.astype(precision),
        unit=unit,
    )


def _unit_and_precision(problem: Problem) -> tuple[float, type]:
    terms = np.abs(np.concatenate([problem.couplings, problem.fields[problem.fields != 0]]))
    if not len(terms):
        return 1.0, np.int8
    smallest, largest = float(terms.min()), float(terms.max())
    power_of_two = math.ldexp(0.5, math.frexp(largest)[1])  # dividing by it is exact
    for unit in (smallest, 1.0, 0.25):  # a QUBO's whole numbers become quarters
        if largest < 2**53 * unit and _multiples(terms[:64], unit) and _multiples(terms, unit):
            row_sums = abs(problem.adjacency) @ np.ones(problem.n_spins) + np.abs(problem.fields)
            reach = round(max(row_sums.max(), 2 * largest) / unit)
            if reach < 2**15:
                return unit, np.int8 if reach < 2**7 else np.int16
            return power_of_two, np.float32 if reach < 2**24 else np.float64
    return power_of_two, np.float64 if _has_separate_scales(terms) else np.float32


def _multiples(terms: Floats, unit: float) -> bool:
    ratios = terms / unit
    return bool((np.abs(ratios - np.rint(ratios)) <= 1e-13 * ratios).all())


def _has_separate_scales(terms: Floats) -> bool:
    """Whether far smaller terms may decide, once large ones cancel or where there are none.

    The thin tail of Gaussian or dipolar couplings is no separate scale, and may be rounded away.
    """
    largest, smallest = terms.max(), terms.min()
    if smallest > 2.0**-14 * largest:
        return False
    octaves = np.bincount(math.frexp(largest)[1] - np.frexp(terms)[1], minlength=16)
    has_gap = not np.convolve(octaves[:14], np.ones(3), "valid").all()
    return bool(has_gap or smallest < 2.0**-80 * largest)
