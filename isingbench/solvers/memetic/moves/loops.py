"""Annealing of a spin ice by moves that keep the ice rule."""

import math
from typing import NamedTuple

import numpy as np

from isingbench.arrays import Array, Floats, Indices, Spins
from isingbench.jit import kernel
from isingbench.solvers.kernels.randomness import random_below, uniform
from isingbench.solvers.memetic.moves.band import Band, coupling, flip

_MAX_PATH = 12  # islands in a loop move


class Junctions(NamedTuple):
    """The islands at vertex v are `islands[starts[v]:starts[v + 1]]`; `ends` is the ice's."""

    ends: Indices
    starts: Array
    islands: Array


def list_junctions(ends: Indices) -> Junctions:
    starts = np.concatenate([[0], np.cumsum(np.bincount(ends.ravel()))])
    return Junctions(ends, starts, np.argsort(ends.ravel(), kind="stable") // 2)


@kernel(_nrt=False, forceinline=True)
def _tail(ice: Junctions, spins: Spins, island: int) -> int:
    return int(ice.ends[island, 0 if spins[island] > 0 else 1])


@kernel(_nrt=False, forceinline=True)
def _way_out(ice: Junctions, spins: Spins, vertex: int, random: Array) -> int:
    """A random island that points out of `vertex`, or -1."""
    start, count = ice.starts[vertex], 0
    for place in range(start, ice.starts[vertex + 1]):
        count += _tail(ice, spins, ice.islands[place]) == vertex
    skipped = random_below(random, count)
    for place in range(start, ice.starts[vertex + 1]):
        skipped -= _tail(ice, spins, ice.islands[place]) == vertex
        if skipped < 0:
            return int(ice.islands[place])
    return -1


@kernel(_nrt=False, forceinline=True)
def _added_cost(band: Band, spins: Spins, fields: Array, path: Array, first: int, last: int) -> int:
    """Half the cost of flipping `path[last]` once `path[first:last]` have flipped."""
    field = int(fields[path[last]])
    for step in range(first, last):
        field -= 2 * spins[path[step]] * coupling(band, path[last], path[step])
    return int(-spins[path[last]] * field)


@kernel()
def sweep_loops(
    band: Band, ice: Junctions, spins: Spins, fields: Array, temperatures: Floats, random: Array
) -> None:
    """At each temperature, try from every island a move that keeps the ice rule.

    A move follows the moments head to tail. Reversing the path so far moves charge only between its
    two ends, and reversing a closed loop moves none, so both stay cheap when single flips have
    frozen. The first that passes the Metropolis test is taken, which breaks detailed balance.
    """
    path = np.empty(_MAX_PATH, np.int64)
    left_at = np.full(len(ice.starts), -1)  # the step at which the path left each vertex
    for temperature in temperatures:
        for start in range(len(spins)):
            allowed = -0.5 * temperature / band.unit * math.log(uniform(random))
            island, first, length, cost = start, 0, 0, 0
            while island >= 0 and length < _MAX_PATH:
                path[length], tail = island, _tail(ice, spins, island)
                left_at[tail] = length
                cost += _added_cost(band, spins, fields, path, 0, length)
                length += 1
                if cost <= allowed:
                    break
                head = ice.ends[island, 0] + ice.ends[island, 1] - tail
                if left_at[head] >= 0:
                    first, cost = left_at[head], 0
                    for step in range(first, length):
                        cost += _added_cost(band, spins, fields, path, first, step)
                    break
                island = _way_out(ice, spins, head, random)
            for step in range(length):
                left_at[_tail(ice, spins, path[step])] = -1
            for step in range(first, length if cost <= allowed else 0):
                flip(band, spins, fields, path[step])
