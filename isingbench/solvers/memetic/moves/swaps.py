"""Annealing with moves that keep a constraint, where a QUBO states its constraints as penalties.

A move flips one spin, which breaks a constraint, and then repairs the damage: it flips the spin
that gains most, again and again, while the flipped ones are held. That swaps two members of an
independent set, recolours a node, or exchanges two entries of a permutation, without knowing which
of these the couplings mean. The whole move passes the Metropolis test, or is undone.
"""

import math
from typing import NamedTuple

import numpy as np

from isingbench.arrays import Array, Floats, Spins
from isingbench.jit import kernel
from isingbench.solvers.kernels.randomness import random_below, random_word, uniform
from isingbench.solvers.kernels.vectors import (
    Vector,
    aligned_zeros,
    count_bits,
    inlined,
    largest,
    load,
    lowest_bit,
    repeat,
    store,
    where,
)
from isingbench.solvers.memetic.moves.tiles import TILE, Tiles

_MAX_FLIPS = 24
_LEVEL_FLIPS = 2
"""Repairs that may lose a little. In a permutation, two pass the fault on and a third ends it."""
_TENURE = 10
"""A flipped spin starts no move for up to this many moves, or free swaps would go to and fro."""
_RANDOM_SHARE = 0.3
"""Of the sweeps, whose first repair is any that gains, for the sake of variety."""
_EAGER = 0.5
"""The chance that a sweep tries a kind of move that does as well for its flips as the average."""
_KINDS, _TRIALS_PER_UPDATE, _MEMORY = 1024, 1000, 0.98
_WHOLE_TILE = np.uint64(2**TILE - 1)


class Walker(NamedTuple):
    """A state in the middle of a move, and what earlier moves have taught."""

    spins: Array
    """0 where held."""
    fields: Array
    hopeful: Array
    """The first columns of tiles in which a repair may lie."""
    path: Array
    """The spins flipped so far."""
    freed: Array
    """The move from which each spin may start one again."""
    spent: Array
    """By the kind of a move's first flip: the flips tried,"""
    taken: Array
    """the moves accepted,"""
    chances: Array
    """and the chance that a sweep tries one, which is low for kinds that waste their flips."""


def new_walker(tiles: Tiles) -> Walker:
    size, dtype = len(tiles.bases), tiles.bases.dtype
    hopeful = np.empty(_MAX_FLIPS * int(np.diff(tiles.starts).max()) + 1, np.uint32)
    return Walker(
        aligned_zeros((size,), dtype),
        aligned_zeros((size,), dtype),
        hopeful,
        np.empty(_MAX_FLIPS, np.int64),
        np.empty(size, np.int64),
        *np.ones((3, _KINDS)),
    )


@inlined
def _spread(tiles: Tiles, walker: Walker, spin: int, sign: int, floor: int, count: int) -> int:
    """Tell the fields that `spin` has turned to `sign`, and list where a gain passes `floor`."""
    for slot in range(tiles.starts[spin], tiles.starts[spin + 1]):
        column = tiles.columns[np.uint64(slot)]
        change, spins = (
            load(tiles.values, slot * TILE, TILE) * sign,
            load(walker.spins, column, TILE),
        )
        fields = load(walker.fields, column, TILE) + change
        store(walker.fields, column, fields)
        if count >= 0:
            walker.hopeful[np.uint64(count)] = column
            count += (fields * spins <= floor) | (change * spins <= 0) != _WHOLE_TILE
    return count


@inlined
def _gains(walker: Walker, column: int, floor: int) -> Vector:
    """Half of what flipping each spin of a tile gains; `floor` for held ones."""
    spins = load(walker.spins, column, TILE)
    return where(spins * spins <= 0, spins + floor, load(walker.fields, column, TILE) * spins)


@inlined
def _repair(walker: Walker, count: int, floor: int, greedy: bool, random: Array) -> tuple[int, int]:
    """A spin that gains more than `floor`, or -1; and how many tiles stay hopeful."""
    best, kept = repeat(walker.spins.dtype.type(floor), TILE), 0
    for place in range(count):
        walker.hopeful[np.uint64(kept)] = column = walker.hopeful[place]
        gains = _gains(walker, column, floor)
        best = where(gains <= best, best, gains)
        kept += (gains <= floor) != _WHOLE_TILE
    if not kept:
        return -1, 0
    beaten = np.int64(largest(best)) - 1 if greedy else floor
    first = random_below(random, kept)
    for place in range(first, first - kept, -1):
        at = walker.hopeful[place + kept * (place < 0)]
        chosen = (_gains(walker, at, floor) <= beaten) ^ _WHOLE_TILE
        if chosen:
            for _ in range(random_below(random, count_bits(chosen))):
                chosen &= chosen - np.uint64(1)
            return int(np.int64(at)) + lowest_bit(chosen), kept
    return -1, 0


@inlined
def _try(tiles: Tiles, walker: Walker, spin: int, greedy: bool, random: Array) -> tuple[int, int]:
    """Make the move that starts at `spin`. Returns half its cost, and its number of flips."""
    cost = length = count = level = 0
    while spin >= 0 and length < _MAX_FLIPS:
        gain, sign = walker.spins[spin] * walker.fields[spin], -walker.spins[spin]
        walker.spins[spin], walker.path[length] = 0, spin
        cost, level, length = cost - gain, level + (gain <= 0), length + 1
        floor = -(cost >> 3) if cost > 0 and level <= _LEVEL_FLIPS else 0
        count = _spread(tiles, walker, spin, sign, floor, count)
        spin, count = _repair(walker, count, floor, greedy or length > 1, random)
    return cost, length


@inlined
def _learn(walker: Walker) -> None:
    spent = taken = 1.0
    for kind in range(_KINDS):
        spent, taken = spent + walker.spent[kind] - 1, taken + walker.taken[kind] - 1
    for kind in range(_KINDS):
        walker.chances[kind] = _EAGER * walker.taken[kind] / walker.spent[kind] * spent / taken
        walker.spent[kind] = 1 + _MEMORY * (walker.spent[kind] - 1)
        walker.taken[kind] = 1 + _MEMORY * (walker.taken[kind] - 1)


@kernel(_nrt=False)
def sweep_swaps(
    tiles: Tiles,
    walker: Walker,
    state: Spins,
    best: Spins,
    excess: int,
    temperature: float,
    climbs: Floats,
    random: Array,
) -> tuple[int, float]:
    """One sweep for each of `climbs`, the uphill moves at which the temperature is steered.

    No formula gives the scale of a whole move's cost, which is far below that of the terms.
    `best` is kept at the lowest state met, `excess` below `state`. Returns the new excess, in
    the tiles' unit, and temperature.
    """
    for spin in range(len(walker.fields)):
        walker.fields[spin], walker.freed[spin] = tiles.bases[spin], 0
    for spin in range(len(state)):
        walker.spins[spin] = state[spin]
        if state[spin] > 0:
            _spread(tiles, walker, spin, 1, 0, -1)
    moves = trials = 0
    for wanted in climbs:
        greedy, dice, climbed = uniform(random) > _RANDOM_SHARE, random_word(random), 0
        for start in range(len(state)):
            gain = walker.spins[start] * walker.fields[start]
            quarter_octave = (np.float32(1 - min(gain, 0)).view(np.int32) >> 21) - 4 * 127
            kind = np.uint64(4 * quarter_octave + 2 * greedy + (state[start] > 0))
            dice = dice * np.uint64(6364136223846793005) + np.uint64(1)
            if np.int64(dice >> np.uint64(32)) >= walker.chances[kind] * 2.0**32:
                continue
            if walker.freed[start] > moves and gain <= 0:
                continue
            cost, length = _try(tiles, walker, start, greedy, random)
            accepted = cost <= 0 or cost <= -temperature * math.log(uniform(random))
            walker.spent[kind] += length
            walker.taken[kind] += accepted
            for spin in range(len(state) if accepted and cost > 0 and not excess else 0):
                best[spin] = state[spin]
            for step in range(length):
                spin = walker.path[step]
                if accepted:
                    state[spin] = -state[spin]
                    walker.freed[spin] = moves + 2 + random_below(random, _TENURE)
                else:
                    _spread(tiles, walker, spin, state[spin], 0, -1)
                walker.spins[spin] = state[spin]
            if accepted:
                moves, climbed, excess = moves + 1, climbed + (cost > 0), max(0, excess + cost)
            trials += 1
        moves += 1
        temperature *= math.exp(0.3 * max(-1.0, (wanted - climbed) / (wanted + 1)))
        if trials > _TRIALS_PER_UPDATE:
            _learn(walker)
            trials = 0
    for spin in range(0 if excess else len(state)):
        best[spin] = state[spin]
    return excess, temperature
