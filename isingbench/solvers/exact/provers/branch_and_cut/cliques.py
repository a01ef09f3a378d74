"""The columns of the relaxation: every state of every clique, up to its mirror image."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from isingbench.arrays import Array
from isingbench.jit import kernel
from isingbench.solvers.exact.graph import IntegerGraph, Links
from isingbench.solvers.exact.subroutines import subroutine

MAX_CLIQUE = 7


@dataclass(frozen=True)
class CliqueStates:
    """The state that cuts nothing has no column: it takes the share that the others leave."""

    cutting: csr_array
    """(edges, columns): 1 where the column cuts the edge."""
    sparing: csr_array
    """(edges, columns): 1 where a column of the edge's own clique leaves it uncut."""
    owners: Array
    """(edges,): each edge's clique."""
    firsts: Array
    """(cliques,): each clique's first column."""

    def least_costs(self, costs: Array) -> Array:
        """(cliques,): each one's cheapest state, for `costs` (columns,)."""
        return np.asarray(np.minimum(np.minimum.reduceat(costs, self.firsts), 0))

    def surcharges(self, costs: Array) -> Array:
        """(2, edges): what its clique pays extra to leave an edge uncut, and to cut it."""
        uncut, cut = (
            np.minimum.reduceat(np.append(costs[rows.indices], ending), rows.indptr[:-1])
            for rows, ending in ((self.sparing, 0), (self.cutting, np.iinfo(np.int64).max))
        )
        uncut = np.where(np.diff(self.sparing.indptr) > 0, np.minimum(uncut, 0), 0)
        return np.asarray(np.stack([uncut, cut]) - self.least_costs(costs)[self.owners])


def clique_states(graph: IntegerGraph) -> CliqueStates:
    order = np.argsort(-np.abs(graph.weights), kind="stable")
    sizes, members = _cover_with_cliques(graph.links, graph.tails, graph.heads, order)
    n_pairs, n_states = sizes * (sizes - 1) // 2, 2 ** (sizes - 1) - 1
    first_pairs, first_states = np.cumsum(n_pairs) - n_pairs, np.cumsum(n_states) - n_states

    def incidence(value: int) -> csr_array:
        rows, columns = [], []
        for size in np.unique(sizes):
            later, earlier = np.tril_indices(size, -1)
            states = np.arange(1, 2 ** (size - 1))[:, None]
            state, pair = np.nonzero((states >> later ^ states >> earlier) & 1 == value)
            rows.append(members[first_pairs[sizes == size, None] + pair].ravel())
            columns.append((first_states[sizes == size, None] + state).ravel())
        places = np.concatenate(rows), np.concatenate(columns)
        return csr_array((np.ones_like(places[0]), places), shape=(len(members), n_states.sum()))

    owners = np.empty_like(members)
    owners[members] = np.repeat(np.arange(len(sizes)), n_pairs)
    return CliqueStates(incidence(1), incidence(0), owners, first_states)


@subroutine(_nrt=False, forceinline=True)
def _edge_between(links: Links, node: int, other: int) -> int:
    """Its index, or -1. This bisection has no branch to mispredict, unlike `searchsorted`."""
    starts, neighbours, edges = links
    slot, width = starts[node], starts[node + 1] - starts[node]
    while width > 1:
        half = width >> 1
        slot += half * (neighbours[slot + half] <= other)
        width -= half
    return int(edges[slot]) if neighbours[slot] == other else -1


@kernel()
def _cover_with_cliques(
    links: Links, tails: Array, heads: Array, order: Array
) -> tuple[Array, Array]:
    """Grow a clique from each edge in `order` that is in none yet. Rows must be sorted.

    Returns the cliques' sizes, and their edges one after another: (0,1), (0,2), (1,2), (0,3)...
    """
    starts, neighbours, edges = links
    ranks = np.empty(len(order), np.int64)  # of free edges; zero once an edge is taken
    for place in range(len(order)):
        ranks[order[place]] = len(order) - place
    sizes, members = np.empty(len(order), np.int64), np.empty(len(order), np.int64)
    nodes = np.empty(MAX_CLIQUE, np.int64)
    n_cliques = n_members = 0
    for seed in order:
        if ranks[seed] == 0:
            continue
        nodes[0], size, newcomer = tails[seed], 1, heads[seed]
        if starts[newcomer + 1] - starts[newcomer] < starts[nodes[0] + 1] - starts[nodes[0]]:
            nodes[0], newcomer = newcomer, nodes[0]
        while newcomer >= 0:
            for place in range(size):
                members[n_members] = _edge_between(links, nodes[place], newcomer)
                ranks[members[n_members]] = 0
                n_members += 1
            nodes[size], newcomer, best = newcomer, -1, 0
            size += 1
            if size == MAX_CLIQUE:
                break
            for slot in range(starts[nodes[0]], starts[nodes[0] + 1]):
                weakest = ranks[edges[slot]]
                for place in range(1, size):
                    if weakest > best:
                        edge = _edge_between(links, nodes[place], neighbours[slot])
                        weakest = min(weakest, ranks[edge]) if edge >= 0 else 0
                if weakest > best:
                    best, newcomer = weakest, neighbours[slot]
        sizes[n_cliques] = size
        n_cliques += 1
    return sizes[:n_cliques], members
