"""Random numbers for Metropolis tests, 64 at a time.

A flip is accepted when its cost is at most `-T ln u`, for u uniform in (0, 1].
"""

import numpy as np
from numba.extending import register_jitable

from isingbench.arrays import Array
from isingbench.solvers.kernels.vectors import Vector, as_float, multiply_add, view

GENERATORS = 32
"""Each is a xoroshiro128+ (Blackman and Vigna, 2018), whose 64-bit output serves two lanes."""

# The minimax fit to log2(m) - (m - 1) that is zero at m = 1 and m = 2. It is within 1.6e-5.
_C0, _C1, _C2, _C3, _C4, _C5 = (
    -1.8053437853701633,
    4.106974396923074,
    -3.5688569290719725,
    1.6413977596760079,
    -0.41932042371413164,
    0.045148981557185955,
)
_EXPONENT_OF_ONE = 127 + 31  # float32's bias, and the 31 bits of u


def seeded_streams(seed: int | np.random.SeedSequence) -> Array:
    """uint64 (2 * GENERATORS,): the low halves of the generators' states, then the high halves."""
    return np.random.PCG64(seed).random_raw(2 * GENERATORS)


@register_jitable(forceinline=True)  # type: ignore[untyped-decorator]
def draw_logarithms(low: Vector, high: Vector) -> tuple[Vector, Vector, Vector]:
    """64 float32 values of log2(u), good to 4e-5, and the generators' next state."""
    uniform = as_float(view(view(low + high, np.uint32) >> 1, np.int32), np.float32)
    # Read as an integer, a float is its own log2, save for a bow between each power of two.
    bits = view(uniform, np.int32)
    mantissa = view((bits & 0x007FFFFF) | 0x3F800000, np.float32)
    bow = multiply_add(mantissa, _C5, _C4)
    bow = multiply_add(bow, mantissa, _C3)
    bow = multiply_add(bow, mantissa, _C2)
    bow = multiply_add(bow, mantissa, _C1)
    bow = multiply_add(bow, mantissa, _C0 - _EXPONENT_OF_ONE)
    logarithms = multiply_add(as_float(bits, np.float32), 2.0**-23, bow)
    mixed = low ^ high
    low = ((low << 24) | (low >> 40)) ^ mixed ^ (mixed << 16)
    return logarithms, low, (mixed << 37) | (mixed >> 27)
