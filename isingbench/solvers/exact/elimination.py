"""Exact minimisation by eliminating one node at a time. In a table, index 0 is spin +1."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from isingbench.arrays import Array, Spins
from isingbench.solvers.exact.budget import Budget
from isingbench.solvers.exact.graph import Graph
from isingbench.solvers.exact.ordering import Plan


def elimination_cost(plan: Plan) -> int:
    return 10 * plan.entries + 50_000 * len(plan.scopes)


def spread(table: Array, nodes: Sequence[int], scope: Sequence[int]) -> Array:
    """A table over `nodes`, shaped to broadcast against one over `scope`, which holds them."""
    return np.reshape(table, [2 if node in nodes else 1 for node in scope])


def costs_of_down(graph: Graph, plan: Plan, budget: Budget) -> Iterator[Array]:
    """For each bucket and each state of its neighbours, what its node costs more down than up.

    The nodes eliminated before it take their best values. It ends early if the budget does.
    """
    starts, neighbours, edges = graph.links
    inboxes: defaultdict[int, list[tuple[Array, tuple[int, ...]]]] = defaultdict(list)
    for scope in plan.scopes:
        node, row = scope[0], slice(starts[scope[0]], starts[scope[0] + 1])
        weights = dict(zip(neighbours[row].tolist(), graph.weights[edges[row]], strict=True))
        field = np.array([weights.get(plan.pinned, 0)], np.int64)
        for other in reversed(scope[1:]):
            field = np.concatenate([field + weights.get(other, 0), field - weights.get(other, 0)])
        table = np.concatenate([field, -field]).reshape((2,) * len(scope))
        for message, nodes in inboxes.pop(node, []):
            table += spread(message, nodes, scope)
        budget.spent += 10 * table.size + 50_000
        if budget.exhausted():
            return
        if scope[1:]:
            inboxes[scope[1]].append((np.minimum(table[0], table[1]), scope[1:]))
        yield np.asarray(table[1] - table[0])


def ground_state(graph: Graph, plan: Plan, budget: Budget) -> Spins | None:
    """A lowest state, or None if the budget ran out."""
    choices = [costs < 0 for costs in costs_of_down(graph, plan, budget)]
    if len(choices) < len(plan.scopes):
        return None
    down = [0] * graph.n_nodes
    for scope, choice in zip(reversed(plan.scopes), reversed(choices), strict=True):
        down[scope[0]] = int(choice[tuple(down[other] for other in scope[1:])])
    return np.where(down, -1, 1).astype(np.int8)
