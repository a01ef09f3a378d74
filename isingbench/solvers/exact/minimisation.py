"""Minimising a graph: reduce it, then let the methods take turns until one has a proof."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from isingbench.arrays import Spins
from isingbench.solvers.exact.branching import BranchAndCut, Enough
from isingbench.solvers.exact.budget import Budget
from isingbench.solvers.exact.elimination import elimination_cost, ground_state
from isingbench.solvers.exact.enumeration import MOST_NODES, Enumeration
from isingbench.solvers.exact.graph import Graph
from isingbench.solvers.exact.incumbent import Incumbent
from isingbench.solvers.exact.ordering import Plan, TableLimits, plan_elimination
from isingbench.solvers.exact.reduction import Reduction, merge, reduce

TABLE_LIMITS = TableLimits(spins=24, entries=2**29)
MOST_LP_EDGES = 1_000_000
SHRINKAGE, STALLED_SHRINKAGE = 0.7, 0.9
"""The share of the nodes that may remain, if starting again on a smaller graph is to pay."""


@dataclass(frozen=True)
class Minimum:
    """The best state found, and an energy below which there is none."""

    state: Spins
    bound: int
    subproblems: int = 0


def minimise(
    graph: Graph,
    enough: Enough,
    budget: Budget,
    *,
    start: Spins | None = None,
    suggest: Callable[[], Spins | None] = lambda: None,
    report: Callable[[Spins], None] = lambda state: None,
) -> Minimum:
    """Work until the bound reaches `enough(energy)`, or the budget ends.

    `suggest` is asked for a good state between rounds, and `report` hears of each improvement.
    """
    reduction, subproblems = reduce(graph, budget), 0
    bound, bound_elsewhere = graph.floor, 2**63

    def suggest_for_core() -> Spins | None:
        state = suggest()
        return None if state is None else state[reduction.survivors]

    def report_from_core(state: Spins) -> None:
        report(reduction.lift(state))

    while True:
        core = reduction.graph
        best = Incumbent(core, report_from_core)
        if start is not None:
            best.offer(start[reduction.survivors])
        attempt = _attempt(best, core, enough, budget, suggest_for_core)
        bound = max(bound, min(attempt.bound, bound_elsewhere))
        subproblems += attempt.subproblems
        start = reduction.lift(best.state)
        if attempt.smaller is None:
            return Minimum(start, bound, subproblems)
        bound_elsewhere = min(bound_elsewhere, attempt.bound_elsewhere)
        reduction = reduction.then(attempt.smaller)
        reduction = reduction.then(reduce(reduction.graph, budget))


@dataclass(frozen=True)
class _Attempt:
    bound: int
    subproblems: int
    smaller: Reduction | None = None
    """A graph to go on with, in which the edges that the LP has decided are merged away."""
    bound_elsewhere: int = 0
    """On the states that `smaller` leaves out."""


def _attempt(
    best: Incumbent,
    graph: Graph,
    enough: Enough,
    budget: Budget,
    suggest: Callable[[], Spins | None],
) -> _Attempt:
    start, bound, search, plan = budget.spent, graph.floor, None, None
    enumeration = Enumeration(graph, budget) if graph.n_nodes <= MOST_NODES else None
    plan_at = start + 3e7 + 4e5 * graph.n_nodes  # planning is slow, so the others go first
    while bound < enough(best.energy) and not budget.exhausted():
        spent, optimum = budget.spent - start, None
        if budget.spent >= plan_at:
            plan, plan_at = _plan(graph, budget), np.inf
        elif plan and elimination_cost(plan) < spent:
            optimum = ground_state(graph, plan, budget)
        elif enumeration and enumeration.spent <= spent / 2:
            optimum = enumeration.step()
        elif len(graph.weights) > MOST_LP_EDGES or (search and search.finished):
            break
        elif (state := suggest()) is not None:
            best.offer(state)
        else:
            search = search or BranchAndCut(graph, best, enough, budget)
            search.step(work=5e8 + spent / 2)
            bound = search.bound
            edges, elsewhere = search.decided_edges()
            left = (graph.clusters(edges).max() + 1) / graph.n_nodes
            pays = left <= (STALLED_SHRINKAGE if search.nodes > 1 else SHRINKAGE)
            if pays and bound < enough(best.energy):
                products = graph.products(best.state)[edges]
                smaller = merge(graph, graph.tails[edges], graph.heads[edges], products)
                return _Attempt(bound, search.nodes, smaller, elsewhere)
        if optimum is not None:
            best.offer(optimum)
            bound = best.energy
            break
    return _Attempt(bound, search.nodes if search else 0)


def _plan(graph: Graph, budget: Budget) -> Plan | None:
    hub = int(np.diff(graph.links[0]).argmax())
    return plan_elimination(graph.n_nodes, graph.tails, graph.heads, hub, TABLE_LIMITS, budget)
