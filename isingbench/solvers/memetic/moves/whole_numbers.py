"""Terms as whole multiples of a unit, so that local fields never drift as they are updated."""

import math
from typing import NamedTuple

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.jit import kernel
from isingbench.problems.model import Problem

_MAX_PEAK = 16
"""The largest coupling over their root mean square, up to which 16 bits hold them well enough."""


class Sizes(NamedTuple):
    """How large and how fine a problem's terms are."""

    reach: float
    """The largest that a local field can be."""
    largest: float
    typical: float
    """The couplings' root mean square."""
    step: float
    """The power of two that divides all terms, if they are whole quarters, and otherwise 0."""


class Scale(NamedTuple):
    unit: float
    couplings: type[np.signedinteger]
    fields: type[np.signedinteger]


@kernel(_nrt=False)
def _measure(starts: Array, couplings: Floats, fields: Floats) -> tuple[float, float, float, int]:
    reach = largest = squares = 0.0
    bits, is_whole = 0, True
    for spin in range(len(fields)):
        total = 0.0
        for entry in range(starts[spin] - 1, starts[spin + 1]):
            is_field = entry < starts[spin]
            size = abs(fields[spin] if is_field else couplings[entry])
            quarters = int(min(4 * size, 2.0**62))
            total, bits, is_whole = total + size, bits | quarters, is_whole and quarters == 4 * size
            if not is_field:
                largest, squares = max(largest, size), squares + size * size
        reach = max(reach, total)
    return reach, largest, squares, bits & -bits if is_whole else 0


def measure(problem: Problem) -> Sizes:
    matrix = problem.adjacency
    reach, largest, squares, quarters = _measure(matrix.indptr, matrix.data, problem.fields)
    return Sizes(reach, largest, math.sqrt(squares / max(1, matrix.nnz)), quarters / 4)


def fine_scale(sizes: Sizes, is_wide: bool) -> Scale:
    """As many digits as fit in 32 bits, or in 64."""
    # A flip adds twice a field, and a move or a walk many flips.
    dtype, bits = (np.int64, 50) if is_wide else (np.int32, 30)
    return Scale(math.ldexp(1.0, max(math.frexp(sizes.reach)[1] - bits, -1074)), dtype, dtype)


def narrow_scale(sizes: Sizes, fine: Scale) -> Scale:
    """Couplings of 8 or 16 bits where those will do, as memory sets the pace of a large matrix."""
    if fine.fields is np.int32:
        if fine.unit <= sizes.step and sizes.largest < 2**15 * sizes.step:
            bits = np.int8 if sizes.largest < 2**7 * sizes.step else np.int16
            return Scale(sizes.step, bits, np.int32)
        if not sizes.step and 0 < sizes.largest <= _MAX_PEAK * sizes.typical < math.inf:
            return Scale(max(fine.unit, sizes.largest / (2**15 - 1)), np.int16, np.int32)
    return fine
