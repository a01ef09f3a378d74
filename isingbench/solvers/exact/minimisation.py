"""Minimising a graph: reduce it, then let the methods take turns until one has a proof."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from isingbench.arrays import Spins
from isingbench.solvers.exact.branching import BranchAndCut, Settles
from isingbench.solvers.exact.budget import Budget
from isingbench.solvers.exact.elimination import elimination_cost, ground_state
from isingbench.solvers.exact.enumeration import MOST_NODES, Enumeration
from isingbench.solvers.exact.graph import Graph
from isingbench.solvers.exact.incumbent import Incumbent
from isingbench.solvers.exact.ordering import Plan, TableLimits, plan_elimination
from isingbench.solvers.exact.reduction import reduce

TABLE_LIMITS = TableLimits(spins=24, entries=2**29)
MOST_LP_EDGES = 1_000_000


@dataclass(frozen=True)
class Minimum:
    """The best state found, and an energy below which there is none."""

    state: Spins
    bound: int
    subproblems: int = 0


def minimise(
    graph: Graph,
    settles: Settles,
    budget: Budget,
    *,
    suggest: Callable[[], Spins | None] = lambda: None,
    report: Callable[[Spins], None] = lambda state: None,
) -> Minimum:
    """Work until `settles(energy, bound)`, or the budget ends.

    `suggest` is asked for a good state between rounds, and `report` hears of each improvement.
    """
    start = budget.spent
    reduction = reduce(graph, budget)
    core = reduction.graph
    best = Incumbent(core, lambda state: report(reduction.lift(state)))
    bound, search, plan = core.floor, None, None
    enumeration = Enumeration(core, budget) if core.n_nodes <= MOST_NODES else None
    plan_at = start + 3e7 + 4e5 * core.n_nodes  # planning is slow, so the others go first
    while not settles(best.energy, bound) and not budget.exhausted():
        spent, optimum = budget.spent - start, None
        if budget.spent >= plan_at:
            plan, plan_at = _plan(core, budget), np.inf
        elif plan and elimination_cost(plan) < spent:
            optimum = ground_state(core, plan, budget)
        elif enumeration and enumeration.spent <= spent / 2:
            optimum = enumeration.step()
        elif len(core.weights) > MOST_LP_EDGES or (search and search.finished):
            break
        elif (state := suggest()) is not None:
            best.offer(state[reduction.survivors])
        else:
            search = search or BranchAndCut(core, best, settles, budget)
            search.step(work=5e8 + spent / 2)
            bound = search.bound
        if optimum is not None:
            best.offer(optimum)
            bound = best.energy
            break
    return Minimum(reduction.lift(best.state), bound, search.nodes if search else 0)


def _plan(graph: Graph, budget: Budget) -> Plan | None:
    hub = int(np.diff(graph.links[0]).argmax())
    return plan_elimination(graph.n_nodes, graph.tails, graph.heads, hub, TABLE_LIMITS, budget)
