"""Random numbers inside kernels, from a generator for each shape in which they are needed."""

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.jit import kernel
from isingbench.solvers.kernels.vectors import (
    Vector,
    any_bit,
    as_float,
    inlined,
    load,
    multiply_add,
    repeat,
    store,
    view,
)

# One number at a time, from SplitMix64. Its state, `random`, is an array of one uint64.


@kernel(_nrt=False, forceinline=True)
def random_word(random: Array) -> np.uint64:
    random[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = random[0]
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.uint64(bits ^ bits >> np.uint64(31))


@kernel()
def random_words(random: Array, count: int) -> Array:
    words = np.empty(count, np.uint64)
    for place in range(count):
        words[place] = random_word(random)
    return words


@kernel(_nrt=False, forceinline=True)
def random_below(random: Array, count: int) -> int:
    """A whole number from 0 to `count` - 1."""
    return int(np.int64(random_word(random) >> np.uint64(32)) * count >> 32)


@kernel(_nrt=False, forceinline=True)
def uniform(random: Array) -> float:
    """A number between 0 and 1, both excluded."""
    return (float(np.int64(random_word(random) >> np.uint64(12))) + 0.5) / 2.0**52


# 64 logarithms at a time, from xoroshiro128+ (Blackman and Vigna, 2018). An output serves two.

GENERATORS = 32
"""`streams` is uint64 (2 * GENERATORS,): the low halves of their states, then the high halves."""
# The minimax polynomial for log2(m) - (m - 1) that is zero at m = 1 and m = 2, within 1.6e-5.
_C0, _C1, _C2 = -1.8053437853701633, 4.106974396923074, -3.5688569290719725
_C3, _C4, _C5 = 1.6413977596760079, -0.41932042371413164, 0.045148981557185955
_EXPONENT_OF_ONE = 127 + 31  # float32's bias, and the 31 bits of u


@inlined
def _log2_of_fraction(integers: Vector) -> Vector:
    """log2(u), good to 4e-5, for the u that the top 31 bits of each uint32 spell."""
    # A float's bits, read as an integer, approximate its log2; a polynomial corrects the rest.
    bits = view(as_float(view(integers >> 1, np.int32), np.float32), np.int32)
    mantissa = view((bits & 0x007FFFFF) | 0x3F800000, np.float32)
    correction = multiply_add(mantissa, _C5, _C4)
    for coefficient in (_C3, _C2, _C1, _C0 - _EXPONENT_OF_ONE):
        correction = multiply_add(correction, mantissa, coefficient)
    return multiply_add(as_float(bits, np.float32), 2.0**-23, correction)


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
def load_streams(streams: Array) -> tuple[Vector, Vector]:
    return load(streams, 0, GENERATORS), load(streams, GENERATORS, GENERATORS)


@inlined
def store_streams(streams: Array, low: Vector, high: Vector) -> None:
    store(streams, 0, low)
    store(streams, GENERATORS, high)


# 512 bits at a time, from eight xoshiro256++ generators by the same authors.

WORDS = 8
REPLICAS = 64 * WORDS
ALL, _NONE = np.uint64(2**64 - 1), np.uint64(0)
DIGITS = 60
_DIGITS_AT_ONCE = 12  # settles seven vectors in eight, so the branch on the rest is predictable
Stream = tuple[Vector, Vector, Vector, Vector]


def binary_digits(probabilities: Floats) -> Array:
    """(60, 3): a word of ones or of zeros for each leading digit of up to three probabilities."""
    digits = np.zeros((DIGITS, 3), np.uint64)
    for column, probability in enumerate(probabilities):
        write_digits(digits, column, probability)
    return digits


@inlined
def write_digits(digits: Array, column: int, probability: float) -> None:
    """Fill one column of `binary_digits`."""
    whole = min(int(probability * 2.0**DIGITS), (1 << DIGITS) - 1)
    for place in range(DIGITS):
        digits[place, column] = ALL if whole >> DIGITS - 1 - place & 1 else _NONE


@inlined
def row(array: Array, index: int) -> Vector:
    """One row of an array (rows, WORDS)."""
    return load(array, index * WORDS, WORDS)


@inlined
def no_bits() -> Vector:
    return repeat(np.uint64(0), WORDS)


@inlined
def open_stream(saved: Array) -> Stream:
    return row(saved, 0), row(saved, 1), row(saved, 2), row(saved, 3)


@inlined
def save_stream(saved: Array, stream: Stream) -> None:
    for index in range(4):
        store(saved, index * WORDS, stream[index])


@inlined
def fair_bits(stream: Stream) -> tuple[Stream, Vector]:
    """The advanced stream, and 512 fair bits."""
    first, second, third, fourth = stream
    total = first + fourth
    third, fourth = third ^ first, fourth ^ second
    advanced = first ^ fourth, second ^ third, third ^ (second << 17), fourth << 45 | fourth >> 19
    return advanced, (total << 23 | total >> 41) + first


@inlined
def biased_bits(stream: Stream, digits: Array) -> tuple[Stream, Vector, Vector, Vector]:
    """The advanced stream, and 512 bits that are set with each of the probabilities in `digits`.

    A bit of probability p reads fair bits until it meets a 1. If that is the k-th, it takes the
    k-th binary digit of p, which is 1 with probability sum_k 2^-k digit_k = p.
    The three are read from the same fair bits, so a replica may use only one of them.
    """
    first = second = third = no_bits()
    unsettled = no_bits() ^ ALL
    for start in range(0, DIGITS, _DIGITS_AT_ONCE):
        new_first = new_second = new_third = settled = no_bits()
        # From the last digit to the first, so that an earlier 1 overwrites a later one.
        for offset in range(_DIGITS_AT_ONCE):
            place = start + _DIGITS_AT_ONCE - 1 - offset
            stream, fair = fair_bits(stream)
            new_first = new_first ^ (new_first ^ digits[place, 0]) & fair
            new_second = new_second ^ (new_second ^ digits[place, 1]) & fair
            new_third = new_third ^ (new_third ^ digits[place, 2]) & fair
            settled = settled | fair
        first = first | new_first & unsettled
        second = second | new_second & unsettled
        third = third | new_third & unsettled
        unsettled = unsettled & (settled ^ ALL)
        if not any_bit(unsettled):
            break
    return stream, first, second, third
