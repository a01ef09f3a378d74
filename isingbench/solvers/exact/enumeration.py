"""Russian-doll search, which beats the LP on small dense graphs.

It solves the last spin alone, then the last two, and so on. With the first spins of a suffix set,
the rest can do no better than their own optimum, already known, less the size of their fields.
"""

import numpy as np

from isingbench.arrays import Spins
from isingbench.solvers.exact.budget import Budget
from isingbench.solvers.exact.graph import Graph
from isingbench.solvers.exact.search_kernel import search_suffix

MOST_NODES = 72
STEPS_PER_VISIT = 20
VISITS_BETWEEN_CHECKS = 500_000


class Enumeration:
    """A search that can be left and taken up again."""

    def __init__(self, graph: Graph, budget: Budget) -> None:
        size = graph.n_nodes
        matrix = np.zeros((size, size), np.int64)
        matrix[graph.tails, graph.heads] = matrix[graph.heads, graph.tails] = graph.weights
        self._order = np.argsort(-np.abs(matrix).sum(axis=1), kind="stable")
        self._matrix = np.ascontiguousarray(matrix[np.ix_(self._order, self._order)])
        self._minima = np.zeros(size + 1, np.int64)
        self._best = np.ones(size, np.int8)
        self._stack = (
            np.zeros((size + 1, size), np.int64),
            np.zeros(size, np.int64),
            np.zeros(size, np.int64),
            np.ones(size, np.int8),
        )
        self._first, self._depth, self._budget = size - 1, size - 2, budget
        self.spent = 0

    def step(self) -> Spins | None:
        """Search for some milliseconds. Returns a ground state once there is a proof."""
        quota = VISITS_BETWEEN_CHECKS
        while quota and (self._first > 0 or self._depth >= 0):
            if self._depth < self._first:
                self._first = self._depth = first = self._first - 1
                field = self._matrix[first, first + 1 :] @ self._best[first + 1 :]
                self._best[first] = -1 if field > 0 else 1
                self._minima[first] = self._minima[first + 1] - abs(field)
            self._depth, quota = search_suffix(
                self._matrix,
                self._minima,
                self._first,
                self._depth,
                *self._stack,
                self._best,
                quota,
            )
        cost = STEPS_PER_VISIT * (VISITS_BETWEEN_CHECKS - quota)
        self.spent, self._budget.spent = self.spent + cost, self._budget.spent + cost
        return self._best[np.argsort(self._order)] if quota else None
