"""Kernel: splitting a graph's edges among cliques."""

import numpy as np

from isingbench.arrays import Array
from isingbench.jit import kernel

LARGEST_CLIQUE = 7


@kernel()
def _edge_between(starts: Array, neighbours: Array, edges: Array, node: int, other: int) -> int:
    low, high = starts[node], starts[node + 1]
    while low < high:
        middle = (low + high) // 2
        if neighbours[middle] == other:
            return int(edges[middle])
        if neighbours[middle] < other:
            low = middle + 1
        else:
            high = middle
    return -1


@kernel()
def cover_with_cliques(
    starts: Array, neighbours: Array, edges: Array, tails: Array, heads: Array, order: Array
) -> tuple[Array, Array]:
    """Grow a clique from each edge in `order` that is in none yet. Rows must be sorted.

    Returns the cliques' sizes, and their edges one after another: (0,1), (0,2), (1,2), (0,3)...
    """
    ranks = np.empty(len(order), np.int64)  # of free edges; zero once an edge is taken
    for place in range(len(order)):
        ranks[order[place]] = len(order) - place
    sizes, members = np.empty(len(order), np.int64), np.empty(len(order), np.int64)
    nodes = np.empty(LARGEST_CLIQUE, np.int64)
    n_cliques = n_members = 0
    for seed in order:
        if ranks[seed] == 0:
            continue
        nodes[0], size, newcomer = tails[seed], 1, heads[seed]
        if starts[newcomer + 1] - starts[newcomer] < starts[nodes[0] + 1] - starts[nodes[0]]:
            nodes[0], newcomer = newcomer, nodes[0]
        while newcomer >= 0:
            for place in range(size):
                members[n_members] = _edge_between(
                    starts, neighbours, edges, nodes[place], newcomer
                )
                ranks[members[n_members]] = 0
                n_members += 1
            nodes[size], newcomer, best = newcomer, -1, 0
            size += 1
            if size == LARGEST_CLIQUE:
                break
            for slot in range(starts[nodes[0]], starts[nodes[0] + 1]):
                weakest = ranks[edges[slot]]
                for place in range(1, size):
                    if weakest > best:
                        edge = _edge_between(
                            starts, neighbours, edges, nodes[place], neighbours[slot]
                        )
                        weakest = min(weakest, ranks[edge]) if edge >= 0 else 0
                if weakest > best:
                    best, newcomer = weakest, neighbours[slot]
        sizes[n_cliques] = size
        n_cliques += 1
    return sizes[:n_cliques], members
