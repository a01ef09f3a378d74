"""Moves between the replicas of parallel tempering.

`words` is uint64 (blocks, spins), and replica r is lane `r % 64` of block `r // 64`.
`seats` (rungs, copies) names the replica at each temperature of each copy of the ladder.
"""

import math

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.jit import kernel
from isingbench.solvers.kernels.vectors import inlined

_ONE = np.uint64(1)


@inlined
def _bit(words: Array, replica: int, site: int) -> np.uint64:
    return np.uint64((words[replica >> 6, site] >> np.uint64(replica & 63)) & _ONE)


@kernel()
def swap_neighbours(
    seats: Array, betas: Floats, energies: Floats, parity: int, uniforms: Floats, refusals: Floats
) -> None:
    """Offer swaps across every other gap, and add each gap's chance of refusal to `refusals`."""
    rungs, copies = seats.shape
    for gap in range(rungs - 1):
        for copy in range(copies):
            cold, hot = seats[gap, copy], seats[gap + 1, copy]
            exponent = (betas[gap] - betas[gap + 1]) * (energies[cold] - energies[hot])
            chance = math.exp(min(0.0, exponent))
            refusals[gap] += 1 - chance
            if gap % 2 == parity and uniforms[gap, copy] < chance:
                seats[gap, copy], seats[gap + 1, copy] = hot, cold


@kernel()
def flip_overlap_clusters(
    starts: Array, neighbours: Array, words: Array, pairs: Array, coins: Array, symmetric: bool
) -> None:
    """Houdayer's (2001) move on each of `pairs` (moves, 2) of replicas. It keeps their sum of E.

    Both replicas flip each connected set of sites where they differ, if the next of the random
    bits in `coins`, uint64 (moves, spins / 64), is set. With no fields (`symmetric`), the sets
    where they agree will do as well, and are taken when they hold fewer sites.
    """
    n_spins = words.shape[1]
    cluster, free = np.empty(n_spins + 1, np.uint32), np.empty(n_spins, np.uint8)
    for move in range(len(pairs)):
        first, second = pairs[move, 0], pairs[move, 1]
        for site in range(n_spins):
            free[site] = _bit(words, first, site) ^ _bit(words, second, site)
        if symmetric and 2 * free.sum() > n_spins:
            free ^= np.uint8(1)
        tosses = 0
        for root in range(n_spins):
            if not free[root]:
                continue
            coin = (coins[move, tosses >> 6] >> np.uint64(tosses & 63)) & _ONE
            cluster[0], free[root], size, grown = root, 0, np.uint64(1), np.uint64(0)
            tosses += 1
            while grown < size:
                site = cluster[grown]
                grown += _ONE
                words[first >> 6, site] ^= coin << np.uint64(first & 63)
                words[second >> 6, site] ^= coin << np.uint64(second & 63)
                for entry in range(starts[site], starts[site + 1]):
                    other = neighbours[np.uint64(entry)]
                    cluster[size] = other  # kept only if `size` grows: a branch would be a guess
                    size += free[other]
                    free[other] = 0


@kernel()
def gather(words: Array, replicas: Array) -> Array:
    """uint64 (spins,): the words of a block whose lanes are these `replicas`."""
    gathered = np.zeros(words.shape[1], np.uint64)
    for lane in range(len(replicas)):
        replica = replicas[lane]
        for site in range(len(gathered)):
            gathered[site] |= _bit(words, replica, site) << np.uint64(lane)
    return gathered
