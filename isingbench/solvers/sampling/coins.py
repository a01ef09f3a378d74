"""512 independent biased coins at once, one to each bit of a vector.

A coin of probability p reads fair bits until it meets a 1. If that is the k-th, the coin shows
the k-th binary digit of p, which is 1 with probability sum_k 2^-k digit_k = p. Every coin has
fair bits of its own, and about fourteen vectors of them settle all 512.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from isingbench.arrays import Array, Floats
from isingbench.solvers.kernels.vectors import Vector, inlined, load, repeat, store

WORDS = 8
REPLICAS = 64 * WORDS
ALL = np.uint64(2**64 - 1)
_DIGITS = 60
_DIGITS_AT_ONCE = 12  # settles seven vectors in eight, so the branch on the rest is predictable

Stream = tuple[Vector, Vector, Vector, Vector]
"""The states of eight xoshiro256++ generators (Blackman and Vigna)."""


def binary_digits(probabilities: Floats) -> Array:
    """(60, 3): a word of ones or of zeros for each leading digit of up to three probabilities."""
    whole = np.zeros(3, np.int64)
    whole[: len(probabilities)] = np.ldexp(probabilities, _DIGITS)
    bits = np.minimum(whole, 2**_DIGITS - 1) >> np.arange(_DIGITS)[::-1, None] & 1
    return np.where(bits, ALL, np.uint64(0))


@intrinsic  # type: ignore[untyped-decorator]
def any_bit(typing: Any, vector: Any) -> Any:
    """Whether any bit of a vector of `WORDS` words is set."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = ir.IntType(REPLICAS)
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], wide), wide(0))

    return types.boolean(vector), emit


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
def fair_coins(stream: Stream) -> tuple[Stream, Vector]:
    """The advanced stream, and 512 fair bits."""
    first, second, third, fourth = stream
    total = first + fourth
    third, fourth = third ^ first, fourth ^ second
    advanced = first ^ fourth, second ^ third, third ^ (second << 17), fourth << 45 | fourth >> 19
    return advanced, (total << 23 | total >> 41) + first


@inlined
def biased_coins(stream: Stream, digits: Array) -> tuple[Stream, Vector, Vector, Vector]:
    """The advanced stream, and coins for each of the three probabilities in `digits`.

    The three are read from the same fair bits, so a replica may use only one of them.
    """
    first = second = third = no_bits()
    unsettled = no_bits() ^ ALL
    for start in range(0, _DIGITS, _DIGITS_AT_ONCE):
        new_first = new_second = new_third = settled = no_bits()
        # From the last digit to the first, so that an earlier 1 overwrites a later one.
        for offset in range(_DIGITS_AT_ONCE):
            place = start + _DIGITS_AT_ONCE - 1 - offset
            stream, fair = fair_coins(stream)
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
