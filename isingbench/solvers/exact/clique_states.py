"""The columns of the relaxation: every state of every clique, up to its mirror image."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from isingbench.arrays import Array
from isingbench.solvers.exact.cliques import cover_with_cliques
from isingbench.solvers.exact.graph import Graph


@dataclass(frozen=True)
class CliqueStates:
    """The state that cuts nothing has no column: it takes the share that the others leave."""

    cutting: csr_array
    """(edges, columns): 1 where the column cuts the edge."""
    sparing: csr_array
    """(edges, columns): 1 where a column of the edge's own clique leaves it whole."""
    owners: Array
    """(edges,): each edge's clique."""
    firsts: Array
    """(cliques,): each clique's first column."""

    def least_costs(self, costs: Array) -> Array:
        """(cliques,): each one's cheapest state, for `costs` (columns,)."""
        return np.asarray(np.minimum(np.minimum.reduceat(costs, self.firsts), 0))

    def surcharges(self, costs: Array) -> Array:
        """(2, edges): what its clique pays extra to leave an edge whole, and to cut it."""
        whole, cut = (
            np.minimum.reduceat(np.append(costs[rows.indices], ending), rows.indptr[:-1])
            for rows, ending in ((self.sparing, 0), (self.cutting, np.iinfo(np.int64).max))
        )
        whole = np.where(np.diff(self.sparing.indptr) > 0, np.minimum(whole, 0), 0)
        return np.asarray(np.stack([whole, cut]) - self.least_costs(costs)[self.owners])


def clique_states(graph: Graph) -> CliqueStates:
    order = np.argsort(-np.abs(graph.weights), kind="stable")
    sizes, members = cover_with_cliques(*graph.links, graph.tails, graph.heads, order)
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
