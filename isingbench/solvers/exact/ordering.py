"""An order in which to eliminate a graph's nodes that keeps the tables small."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from isingbench.arrays import Array
from isingbench.solvers.exact.budget import Budget


@dataclass(frozen=True)
class Plan:
    """One bucket for each node but `pinned`, whose spin is +1."""

    pinned: int
    scopes: list[tuple[int, ...]]
    """A bucket's node, then its remaining neighbours, in the order that they are eliminated."""

    @property
    def entries(self) -> int:
        return sum(1 << len(scope) for scope in self.scopes)


@dataclass(frozen=True)
class TableLimits:
    """The most spins in one table, and the most entries in all of them."""

    spins: int
    entries: int


def plan_elimination(
    n_nodes: int, tails: Array, heads: Array, pinned: int, limits: TableLimits, budget: Budget
) -> Plan | None:
    """The better of a least-fill order and a sweep, or None if both are past the limits."""
    kept = (tails != pinned) & (heads != pinned) & (tails != heads)
    ends = np.concatenate([tails[kept], heads[kept]]), np.concatenate([heads[kept], tails[kept]])
    matrix = csr_array((np.ones(len(ends[0]), bool), ends), shape=(n_nodes, n_nodes))
    if matrix.nnz > 2 * limits.spins * n_nodes:
        return None
    plans = []
    for sweep in (True, False):
        around = [set(row.tolist()) for row in np.split(matrix.indices, matrix.indptr[1:-1])]
        order = (
            iter(reverse_cuthill_mckee(matrix, symmetric_mode=True).tolist())
            if sweep
            else _least_fill_first(around, limits.spins, budget)
        )
        if plan := _follow(order, around, pinned, limits, budget):
            plans.append(plan)
    return min(plans, key=lambda plan: plan.entries, default=None)


def _follow(
    order: Iterator[int], around: list[set[int]], pinned: int, limits: TableLimits, budget: Budget
) -> Plan | None:
    places: dict[int, int] = {}
    entries = 0
    for node in order:
        if node == pinned:
            continue
        entries += 2 << len(around[node])
        budget.spent += 5000
        if len(around[node]) >= limits.spins or entries > limits.entries or budget.exhausted():
            return None
        places[node] = len(places)
        for other in around[node]:
            around[other] |= around[node]
            around[other] -= {node, other}
    if len(places) < len(around) - 1:  # the order was cut short
        return None
    return Plan(pinned, [(node, *sorted(around[node], key=places.__getitem__)) for node in places])


def _least_fill_first(around: list[set[int]], widest: int, budget: Budget) -> Iterator[int]:
    """The node whose elimination adds the fewest edges. The caller updates `around` as it goes."""

    def rank(node: int) -> tuple[int, int, int]:
        near = around[node]
        if len(near) >= widest:
            return widest**2, len(near), node
        budget.spent += 1000 + 300 * len(near)
        present = sum(len(near & around[other]) for other in near)
        return len(near) * (len(near) - 1) - present, len(near), node

    ranks = {node: rank(node) for node in range(len(around)) if not budget.exhausted()}
    heap = sorted(ranks.values())
    while heap:
        entry = heapq.heappop(heap)
        if ranks.get(node := entry[2]) == entry:
            del ranks[node]
            yield node
            for other in around[node]:
                ranks[other] = rank(other)
                heapq.heappush(heap, ranks[other])
