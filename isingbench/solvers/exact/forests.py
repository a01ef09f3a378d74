"""Kernels that turn wishes about pairs into states."""

import numpy as np

from isingbench.arrays import Array, Spins
from isingbench.jit import kernel


@kernel()
def _root(parents: Array, flips: Spins, node: int) -> tuple[int, int]:
    """A node's root and its sign relative to that root, halving the path on the way."""
    sign = 1
    while parents[node] != node:
        above = parents[node]
        flips[node] *= flips[above]
        parents[node] = parents[above]
        sign *= flips[node]
        node = parents[node]
    return node, sign


@kernel()
def join(n_nodes: int, tails: Array, heads: Array, products: Spins) -> tuple[Array, Spins]:
    """Give each pair in turn its product `s_i s_j`, unless earlier pairs have decided it.

    Returns each node's cluster, numbered from 0, and a state that has those products.
    """
    parents = np.arange(n_nodes)
    flips = np.ones(n_nodes, np.int8)
    for pair in range(len(tails)):
        first, first_sign = _root(parents, flips, tails[pair])
        second, second_sign = _root(parents, flips, heads[pair])
        if first != second:
            parents[max(first, second)] = min(first, second)
            flips[max(first, second)] = first_sign * second_sign * products[pair]
    labels = np.empty(n_nodes, np.int64)
    count = 0
    for node in range(n_nodes):  # a parent comes before its children
        if parents[node] == node:
            labels[node] = count
            count += 1
        else:
            labels[node] = labels[parents[node]]
            flips[node] *= flips[parents[node]]
    return labels, flips


@kernel()
def descend(starts: Array, neighbours: Array, edges: Array, weights: Array, state: Spins) -> None:
    """Flip single spins of `state` while that lowers the energy, for 20 sweeps at most."""
    for _ in range(20):
        moved = False
        for node in range(len(state)):
            field = 0
            for slot in range(starts[node], starts[node + 1]):
                field += weights[edges[slot]] * state[neighbours[slot]]
            if field * state[node] > 0:
                state[node] = -state[node]
                moved = True
        if not moved:
            return
