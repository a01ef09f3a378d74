"""Recombine many states at once, by renormalisation (Houdayer and Martin, 1999).

Connected spins whose relative orientation is the same in all parents become one block spin, and
the small problem that remains is decimated. A population is `genes`, uint64 (spins + 1,): bit k
of word i is spin i of member k. The last spin is always up, and its bonds are the fields.
"""

from typing import NamedTuple

import numpy as np

from isingbench.arrays import Array, Floats, Indices, Spins
from isingbench.jit import kernel
from isingbench.solvers.memetic.decimation import decimate
from isingbench.solvers.memetic.draws import below

_STRONGEST = 6
"""Blocks grow along this many bonds of each spin, so weak bonds cannot tie distant parts."""


class Graph(NamedTuple):
    """`E = -sum strengths s s` over the edges `ends`, with the couplings before the fields."""

    ends: Indices
    strengths: Floats
    binding: Array
    """(couplings,): whether a block may grow along each."""


@kernel()
def _is_strong(n_nodes: int, ends: Indices, strengths: Floats) -> Array:
    """(edges,): whether each is among the strongest few of either of its ends."""
    strong = np.ones(len(ends), np.bool_)
    if 2 * len(ends) <= _STRONGEST * n_nodes:
        return strong
    strongest = np.zeros((n_nodes, _STRONGEST))  # ascending
    for edge in range(len(ends)):
        size = abs(strengths[edge])
        for side in range(2):
            node, rank = ends[edge, side], 0
            while rank < _STRONGEST and size > strongest[node, rank]:
                strongest[node, max(0, rank - 1)] = strongest[node, rank]
                strongest[node, rank] = size
                rank += 1
    for edge in range(len(ends)):
        least = min(strongest[ends[edge, 0], 0], strongest[ends[edge, 1], 0])
        strong[edge] = abs(strengths[edge]) >= least
    return strong


@kernel()
def build_graph(pairs: Indices, couplings: Floats, fields: Floats) -> Graph:
    """The graph of a problem's terms."""
    n_spins, n_edges = len(fields), len(pairs)
    size = n_edges + np.count_nonzero(fields)
    ends, strengths = np.empty((size, 2), np.int32), np.empty(size)
    for edge in range(n_edges):
        ends[edge, 0], ends[edge, 1] = pairs[edge, 0], pairs[edge, 1]
        strengths[edge] = -couplings[edge]
    binding = _is_strong(n_spins, ends[:n_edges], strengths[:n_edges])
    for spin in range(n_spins):
        if fields[spin]:
            ends[n_edges, 0], ends[n_edges, 1], strengths[n_edges] = spin, n_spins, -fields[spin]
            n_edges += 1
    return Graph(ends, strengths, binding)


@kernel(inline="always")
def _root(parents: Indices, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel(inline="always")
def _lane(word: np.uint64, lane: int) -> np.uint64:
    return (word >> np.uint64(lane)) & np.uint64(1)


@kernel()
def find_blocks(graph: Graph, genes: Array, member: int, mates: np.uint64) -> tuple[Indices, int]:
    """Each spin's block, and the count: within one, `member` and the set `mates` all agree."""
    patterns = np.empty(len(genes), np.uint64)
    blocks = np.empty(len(genes), np.int32)
    for spin in range(len(genes)):
        patterns[spin] = (genes[spin] ^ (np.uint64(0) - _lane(genes[spin], member))) & mates
        blocks[spin] = spin
    for edge in range(len(graph.binding) if mates else 0):
        a, b = graph.ends[edge, 0], graph.ends[edge, 1]
        if graph.binding[edge] and patterns[a] == patterns[b]:
            first, second = _root(blocks, a), _root(blocks, b)
            blocks[max(first, second)] = min(first, second)
    count = 0
    for spin in range(len(genes)):  # a parent comes before its child, so it is numbered already
        is_root = blocks[spin] == spin
        blocks[spin] = count if is_root else blocks[blocks[spin]]
        count += is_root
    return blocks, count


@kernel()
def _between_blocks(
    graph: Graph, genes: Array, member: int, blocks: Indices, count: int
) -> tuple[Indices, Floats]:
    """The distinct edges between blocks, with strengths that are positive where satisfied."""
    latest, earlier = np.full(count, -1, np.int32), np.empty(len(graph.ends), np.int32)
    size = 0
    for edge in range(len(graph.ends)):
        a, b = blocks[graph.ends[edge, 0]], blocks[graph.ends[edge, 1]]
        if a != b:
            earlier[edge], latest[min(a, b)] = latest[min(a, b)], edge
            size += 1
    ends, strengths = np.empty((size, 2), np.int32), np.zeros(size)
    slots, size = np.full(count, -1, np.int32), 0
    for block in range(count):
        edge, row_start = latest[block], size
        while edge >= 0:
            i, j = graph.ends[edge, 0], graph.ends[edge, 1]
            other = max(blocks[i], blocks[j])
            if slots[other] < row_start:
                slots[other], ends[size, 0], ends[size, 1] = size, block, other
                size += 1
            sign = 1 - 2 * np.int64(_lane(genes[i] ^ genes[j], member))
            strengths[slots[other]] += sign * graph.strengths[edge]
            edge = earlier[edge]
    return ends[:size], strengths[:size]


@kernel()
def _decimate_strong(count: int, ends: Indices, strengths: Floats, random: Array) -> Spins:
    """Decimate with the strong edges only. The result may be worse than the start."""
    strong, size = _is_strong(count, ends, strengths), 0
    kept_ends, kept_strengths = np.empty_like(ends), np.empty_like(strengths)
    for edge in range(len(ends)):
        kept_ends[size, 0], kept_ends[size, 1] = ends[edge, 0], ends[edge, 1]
        kept_strengths[size] = strengths[edge]
        size += strong[edge]
    return decimate(count, kept_ends[:size], kept_strengths[:size], random)


@kernel()
def recombine(
    graph: Graph, genes: Array, energies: Floats, members: Array, n_mates: int, random: Array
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
                mate = below(random, size)
            mates |= np.uint64(1) << np.uint64(mate)
        blocks, count = find_blocks(graph, genes, member, mates)
        ends, strengths = _between_blocks(graph, genes, member, blocks, count)
        work += len(ends)
        # Decimating a block costs the square of its degree.
        if len(ends) ** 2 / count < 16 * len(graph.ends):
            spins = decimate(count, ends, strengths, random)
        else:
            spins = _decimate_strong(count, ends, strengths, random)
        change = 0.0
        for edge in range(len(ends)):
            change += 2 * strengths[edge] * (spins[ends[edge, 0]] != spins[ends[edge, 1]])
        if change <= 0:
            energies[member] += change
            for spin in range(len(genes)):
                flipped = spins[blocks[spin]] != spins[blocks[-1]]
                genes[spin] ^= np.uint64(flipped) << np.uint64(member)
    return work
