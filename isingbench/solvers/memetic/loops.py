"""Annealing of spin ice with moves that keep the ice rule.

A move follows the moments head to tail from one island. Reversing the path so far moves charge
only between its two ends, and reversing a closed loop moves none, so both stay cheap when single
flips have frozen. The first that passes the Metropolis test is taken. That is a search, and does
not sample the Boltzmann distribution.
"""

import math
from typing import NamedTuple

import numpy as np

from isingbench.arrays import Array, Floats, Indices, Spins
from isingbench.jit import kernel
from isingbench.solvers.memetic.band import Band, coupling, flip, local_fields
from isingbench.solvers.memetic.draws import below, uniform

_LONGEST = 12


class Network(NamedTuple):
    """The islands at vertex v are `islands[starts[v]:starts[v + 1]]`; `ends` is the geometry's."""

    ends: Indices
    starts: Array
    islands: Array


def build_network(ends: Indices) -> Network:
    """The network of islands with `ends` (islands, 2), each a tail and a head."""
    starts = np.concatenate([[0], np.cumsum(np.bincount(ends.ravel()))])
    return Network(ends, starts, np.argsort(ends.ravel(), kind="stable") // 2)


@kernel(_nrt=False, forceinline=True)
def _tail(network: Network, spins: Spins, island: int) -> int:
    return int(network.ends[island, 0 if spins[island] > 0 else 1])


@kernel(_nrt=False, forceinline=True)
def _way_out(network: Network, spins: Spins, vertex: int, random: Array) -> int:
    """A random island that points out of `vertex`, or -1."""
    start, count = network.starts[vertex], 0
    for place in range(start, network.starts[vertex + 1]):
        count += _tail(network, spins, network.islands[place]) == vertex
    skipped = below(random, count)
    for place in range(start, network.starts[vertex + 1]):
        skipped -= _tail(network, spins, network.islands[place]) == vertex
        if skipped < 0:
            return int(network.islands[place])
    return -1


@kernel(_nrt=False, forceinline=True)
def _added_cost(
    band: Band, spins: Spins, fields: Indices, path: Array, first: int, last: int
) -> int:
    """Half the cost of flipping `path[last]` once `path[first:last]` have flipped."""
    field = int(fields[path[last]])
    for step in range(first, last):
        field -= 2 * spins[path[step]] * coupling(band, path[last], path[step])
    return int(-spins[path[last]] * field)


@kernel()
def sweep_loops(
    band: Band, network: Network, spins: Spins, temperatures: Floats, random: Array
) -> None:
    """At each temperature, try one move from every island."""
    fields = local_fields(band, spins)
    path = np.empty(_LONGEST, np.int64)
    left_at = np.full(len(network.starts), -1)  # the step at which the path left each vertex
    for temperature in temperatures:
        for start in range(len(spins)):
            allowed = -0.5 * temperature / band.unit * math.log(uniform(random))
            island, first, length, cost = start, 0, 0, 0
            while island >= 0 and length < _LONGEST:
                path[length], tail = island, _tail(network, spins, island)
                left_at[tail] = length
                cost += _added_cost(band, spins, fields, path, 0, length)
                length += 1
                if cost <= allowed:
                    break
                head = network.ends[island, 0] + network.ends[island, 1] - tail
                if left_at[head] >= 0:
                    first, cost = left_at[head], 0
                    for step in range(first, length):
                        cost += _added_cost(band, spins, fields, path, first, step)
                    break
                island = _way_out(network, spins, head, random)
            for step in range(length):
                left_at[_tail(network, spins, path[step])] = -1
            for step in range(first, length if cost <= allowed else 0):
                flip(band, spins, fields, path[step])
