"""Random numbers for Metropolis tests, 64 at a time.

For u uniform in (0, 1), Metropolis accepts a flip that costs at most `-T ln u`, and the heat bath
one that costs at most `-T ln(u / (1 - u))`.
"""

import math

import numpy as np

from isingbench.arrays import Array
from isingbench.solvers.kernels.vectors import (
    Vector,
    as_float,
    inlined,
    load,
    multiply_add,
    store,
    view,
)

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
_HOTTEST = 1e30  # accepts everything, and stays finite in float32


def seeded_streams(seed: int | np.random.SeedSequence) -> Array:
    """uint64 (2 * GENERATORS,): the low halves of the generators' states, then the high halves."""
    return np.random.PCG64(seed).random_raw(2 * GENERATORS)


@inlined
def _log2_of_fraction(integers: Vector) -> Vector:
    """log2(u), good to 4e-5, for the u that the top 31 bits of each uint32 spell."""
    # Read as an integer, a float is its own log2, save for a bow between each power of two.
    bits = view(as_float(view(integers >> 1, np.int32), np.float32), np.int32)
    mantissa = view((bits & 0x007FFFFF) | 0x3F800000, np.float32)
    bow = multiply_add(mantissa, _C5, _C4)
    bow = multiply_add(bow, mantissa, _C3)
    bow = multiply_add(bow, mantissa, _C2)
    bow = multiply_add(bow, mantissa, _C1)
    bow = multiply_add(bow, mantissa, _C0 - _EXPONENT_OF_ONE)
    return multiply_add(as_float(bits, np.float32), 2.0**-23, bow)


@inlined
def draw_logarithms(low: Vector, high: Vector, heat_bath: bool) -> tuple[Vector, Vector, Vector]:
    """64 float32 values of log2(u), or of log2(u / (1 - u)), and the generators' next state."""
    integers = view(low + high, np.uint32)
    logarithms = _log2_of_fraction(integers)
    if heat_bath:
        logarithms = logarithms - _log2_of_fraction(integers ^ 0xFFFFFFFF)
    mixed = low ^ high
    low = ((low << 24) | (low >> 40)) ^ mixed ^ (mixed << 16)
    return logarithms, low, (mixed << 37) | (mixed >> 27)


@inlined
def threshold_factor(temperature: float, unit: float) -> float:
    """What turns such a logarithm into the most that half a flip may cost, in units of `unit`."""
    return -0.5 * math.log(2) * min(temperature / unit, _HOTTEST)


@inlined
def load_streams(streams: Array) -> tuple[Vector, Vector]:
    return load(streams, 0, GENERATORS), load(streams, GENERATORS, GENERATORS)


@inlined
def store_streams(streams: Array, low: Vector, high: Vector) -> None:
    store(streams, 0, low)
    store(streams, GENERATORS, high)
