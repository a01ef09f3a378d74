"""Two ways to make a child of low states, and the choice of survivors.

`recombine` is renormalisation (Houdayer and Martin, 1999). Connected spins whose relative
orientation is the same in all parents become one block spin, and the small problem that remains is
decimated. Its population is `words`, with a last spin, always up, whose bonds are the fields.

`cross` is uniform crossover, on `to_rows`. A state and its mirror image count as the same in both.
"""

from typing import NamedTuple

import numpy as np

from isingbench.arrays import Array, Floats, Indices
from isingbench.jit import kernel
from isingbench.problems.model import Problem
from isingbench.solvers.kernels.randomness import random_below, random_word
from isingbench.solvers.kernels.union_find import find, number_sets, unite
from isingbench.solvers.kernels.vectors import count_bits, inlined
from isingbench.solvers.memetic.decimation import decimate

_STRONGEST = 6
"""Blocks grow along this many bonds of each spin, so weak bonds cannot tie distant parts."""


class Bonds(NamedTuple):
    """`E = -sum strengths s s` over the edges `ends`, with the couplings before the fields."""

    ends: Indices
    strengths: Floats
    binding: Array
    """(couplings,): whether a block may grow along each."""


@kernel()
def _strong_only(n_nodes: int, ends: Indices, strengths: Floats) -> Floats:
    """`strengths`, with 0 for edges that are not among the strongest few of either end."""
    if 2 * len(ends) <= _STRONGEST * n_nodes:
        return strengths
    strongest, kept = np.empty((n_nodes, _STRONGEST)), np.empty(len(ends))  # rows ascend
    for node in range(n_nodes):
        for rank in range(_STRONGEST):
            strongest[node, rank] = 0
    for edge in range(len(ends)):
        size = abs(strengths[edge])
        for side in range(2):
            node, rank = ends[edge, side], 0
            while rank < _STRONGEST and size > strongest[node, rank]:
                strongest[node, rank - (rank > 0)] = strongest[node, rank]
                strongest[node, rank] = size
                rank += 1
    for edge in range(len(ends)):
        least = min(strongest[ends[edge, 0], 0], strongest[ends[edge, 1], 0])
        kept[edge] = strengths[edge] * (abs(strengths[edge]) >= least)
    return kept


def list_bonds(problem: Problem) -> Bonds:
    n_spins, n_pairs, sites = problem.n_spins, len(problem.pairs), np.flatnonzero(problem.fields)
    ends = np.full((n_pairs + len(sites), 2), n_spins, np.int32)
    ends[:n_pairs], ends[n_pairs:, 0] = problem.pairs, sites
    strengths = -np.concatenate([problem.couplings, problem.fields[sites]])
    return Bonds(ends, strengths, _strong_only(n_spins, ends[:n_pairs], strengths[:n_pairs]) != 0)


@inlined
def _lane(word: np.uint64, lane: int) -> np.uint64:
    return (word >> np.uint64(lane)) & np.uint64(1)


@kernel()
def find_blocks(bonds: Bonds, words: Array, member: int, mates: np.uint64) -> tuple[Indices, int]:
    """Each spin's block, and the count: within one, `member` and the set `mates` all agree."""
    patterns = np.empty(len(words), np.uint64)
    blocks = np.empty(len(words), np.int32)
    for spin in range(len(words)):
        patterns[spin] = (words[spin] ^ (np.uint64(0) - _lane(words[spin], member))) & mates
        blocks[spin] = spin
    for edge in range(len(bonds.binding) if mates else 0):
        a, b = bonds.ends[edge, 0], bonds.ends[edge, 1]
        if bonds.binding[edge] and patterns[a] == patterns[b]:
            unite(blocks, find(blocks, a), find(blocks, b))
    return blocks, number_sets(blocks)


@kernel()
def _between_blocks(
    bonds: Bonds, words: Array, member: int, blocks: Indices, count: int
) -> tuple[Indices, Floats]:
    """The distinct edges between blocks, with strengths that are positive where satisfied."""
    latest, slots = np.empty(count, np.int32), np.empty(count, np.int32)
    earlier, size = np.empty(len(bonds.ends), np.int32), 0
    for block in range(count):
        latest[block] = slots[block] = -1
    for edge in range(len(bonds.ends)):
        a, b = blocks[bonds.ends[edge, 0]], blocks[bonds.ends[edge, 1]]
        if a != b:
            earlier[edge], latest[min(a, b)] = latest[min(a, b)], edge
            size += 1
    ends, strengths = np.empty((size, 2), np.int32), np.empty(size)
    size = 0
    for block in range(count):
        edge, row_start = latest[block], size
        while edge >= 0:
            i, j = bonds.ends[edge, 0], bonds.ends[edge, 1]
            other = max(blocks[i], blocks[j])
            if slots[other] < row_start:
                slots[other], ends[size, 0], ends[size, 1] = size, block, other
                strengths[size] = 0
                size += 1
            sign = 1 - 2 * np.int64(_lane(words[i] ^ words[j], member))
            strengths[slots[other]] += sign * bonds.strengths[edge]
            edge = earlier[edge]
    return ends[:size], strengths[:size]


@kernel()
def recombine(
    bonds: Bonds, words: Array, energies: Floats, members: Array, n_mates: int, random: Array
) -> int:
    """Replace each of `members` by its child with `n_mates` others. No energy rises.

    With no mate, every spin is its own block. Returns the work done, in edges decimated.
    """
    size, work = len(energies), 0
    for member in members:
        mates = np.uint64(0)
        for _ in range(min(n_mates, size - 1)):
            mate = member
            while mate == member or _lane(mates, mate):
                mate = random_below(random, size)
            mates |= np.uint64(1) << np.uint64(mate)
        blocks, count = find_blocks(bonds, words, member, mates)
        ends, strengths = _between_blocks(bonds, words, member, blocks, count)
        work += len(ends)
        # Decimating a block costs the square of its degree. Without the weak edges it is quicker,
        # but the result may be worse than the start.
        is_cheap = len(ends) * len(ends) / count < 16 * len(bonds.ends)
        kept = strengths if is_cheap else _strong_only(count, ends, strengths)
        spins = decimate(count, ends, kept, random)
        change = 0.0
        for edge in range(len(ends)):
            change += 2 * strengths[edge] * (spins[ends[edge, 0]] != spins[ends[edge, 1]])
        if change <= 0:
            energies[member] += change
            for spin in range(len(words)):
                flipped = spins[blocks[spin]] != spins[blocks[-1]]
                words[spin] ^= np.uint64(flipped) << np.uint64(member)
    return work


@inlined
def _distance(rows: Array, first: int, second: int, n_spins: int) -> tuple[int, bool]:
    """The flips from one member to the other or its mirror image, and whether that is nearer."""
    total = 0
    for column in range(rows.shape[1]):
        total += count_bits(rows[first, column] ^ rows[second, column])
    return min(total, n_spins - total), 2 * total > n_spins


def mean_distance(rows: Array, n_spins: int) -> float:
    """From each member to the next."""
    flips = np.bitwise_count(rows[1:] ^ rows[:-1]).sum(axis=1).tolist()
    return float(sum(min(count, n_spins - count) for count in flips) / max(1, len(flips)))


@kernel()
def cross(rows: Array, n_spins: int, candidates: int, random: Array) -> Array:
    """A child of each member and the nearest of `candidates` others: each spin is from either.

    Mating with a neighbour lets distant valleys evolve side by side.
    """
    children = np.empty(rows.shape, np.uint64)
    for member in range(len(rows)):
        mate, nearest = member, n_spins
        for _ in range(candidates):
            other = (member + 1 + random_below(random, len(rows) - 1)) % len(rows)
            apart = _distance(rows, member, other, n_spins)[0]
            mate, nearest = (other, apart) if apart < nearest else (mate, nearest)
        mirror = ~np.uint64(0) if _distance(rows, member, mate, n_spins)[1] else np.uint64(0)
        for column in range(rows.shape[1]):
            differing = rows[member, column] ^ rows[mate, column] ^ mirror
            children[member, column] = rows[member, column] ^ (differing & random_word(random))
    return children


@kernel()
def survivors(rows: Array, energies: Floats, n_spins: int, size: int, radius: int) -> Array:
    """`size` members: the lowest, then each next lowest that is `radius` from all before it.

    When none is that far, the farthest is taken. Of equal energies the earlier row wins.
    """
    room, kept = np.empty(len(rows), np.int64), np.empty(size, np.int64)
    for member in range(len(rows)):
        room[member] = radius
    for place in range(size):
        best = 0
        for other in range(1, len(rows)):
            is_lower = energies[other] < energies[best]
            best = other if room[other] + is_lower > room[best] else best
        kept[place], room[best] = best, -1
        for other in range(len(rows)):
            if room[other] > 0:
                room[other] = min(room[other], _distance(rows, best, other, n_spins)[0])
    return kept
