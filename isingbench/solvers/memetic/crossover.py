"""Mating and survival in a population of bit-packed states.

A population is `rows`, uint64 (members, words): bit j of word w is spin 64 w + j. A state and its
mirror image count as the same.
"""

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.jit import kernel
from isingbench.solvers.kernels.vectors import count_bits
from isingbench.solvers.memetic.draws import below, word


@kernel(_nrt=False)
def _transpose(square: Array) -> None:
    """Transpose 64 x 64 bits in place, by swapping ever smaller off-diagonal quarters."""
    width, low_halves = 32, np.uint64(0xFFFFFFFF)
    while width:
        for start in range(0, 64, 2 * width):
            for row in range(start, start + width):
                swapped = ((square[row] >> np.uint64(width)) ^ square[row + width]) & low_halves
                square[row] ^= swapped << np.uint64(width)
                square[row + width] ^= swapped
        width //= 2
        low_halves ^= low_halves << np.uint64(width)


@kernel()
def to_rows(words: Array, size: int) -> Array:
    """The first `size` lanes of `words` (spins,), one to a row."""
    rows, square = np.empty((size, (len(words) + 63) // 64), np.uint64), np.empty(64, np.uint64)
    for column in range(rows.shape[1]):
        square[:] = 0
        for bit in range(min(64, len(words) - 64 * column)):
            square[bit] = words[64 * column + bit]
        _transpose(square)
        for member in range(size):
            rows[member, column] = square[member]
    return rows


@kernel()
def to_words(rows: Array, n_spins: int) -> Array:
    """The inverse of `to_rows`."""
    words = np.zeros(64 * rows.shape[1], np.uint64)
    for column in range(rows.shape[1]):
        for member in range(len(rows)):
            words[64 * column + member] = rows[member, column]
        _transpose(words[64 * column : 64 * column + 64])
    return words[:n_spins]


@kernel(_nrt=False)
def _differences(rows: Array, first: int, second: int) -> int:
    total = 0
    for column in range(rows.shape[1]):
        total += count_bits(rows[first, column] ^ rows[second, column])
    return total


@kernel(_nrt=False)
def distance(rows: Array, first: int, second: int, n_spins: int) -> int:
    """The flips from one member to the other, or to its mirror image if that is nearer."""
    differences = _differences(rows, first, second)
    return min(differences, n_spins - differences)


@kernel()
def mean_distance(rows: Array, n_spins: int) -> float:
    """Between each member and the next."""
    total = 0
    for member in range(1, len(rows)):
        total += distance(rows, member - 1, member, n_spins)
    return total / max(1, len(rows) - 1)


@kernel()
def cross(rows: Array, n_spins: int, suitors: int, random: Array) -> Array:
    """A child of each member and the nearest of `suitors` others: each spin is from either.

    Mating with a neighbour lets distant valleys evolve side by side.
    """
    children = np.empty_like(rows)
    for member in range(len(rows)):
        mate, nearest = member, n_spins
        for _ in range(suitors):
            other = (member + 1 + below(random, len(rows) - 1)) % len(rows)
            apart = distance(rows, member, other, n_spins)
            mate, nearest = (other, apart) if apart < nearest else (mate, nearest)
        mirror = ~np.uint64(0) if _differences(rows, member, mate) > nearest else np.uint64(0)
        for column in range(rows.shape[1]):
            own = rows[member, column]
            children[member, column] = own ^ ((own ^ rows[mate, column] ^ mirror) & word(random))
    return children


@kernel()
def survivors(rows: Array, energies: Floats, n_spins: int, size: int, radius: int) -> Array:
    """`size` members: the lowest, then each next lowest that is `radius` from all before it.

    When none is that far, the farthest is taken. Of equal energies the earlier row wins.
    """
    room = np.full(len(rows), radius)
    kept = np.empty(size, np.int64)
    for place in range(size):
        best = 0
        for other in range(1, len(rows)):
            if (room[other], -energies[other]) > (room[best], -energies[best]):
                best = other
        kept[place], room[best] = best, -1
        for other in range(len(rows)):
            if room[other] > 0:
                room[other] = min(room[other], distance(rows, best, other, n_spins))
    return kept
