"""Counting ground states by elimination, in whole numbers of any size."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from isingbench.arrays import Array
from isingbench.solvers.exact.budget import Budget
from isingbench.solvers.exact.elimination import costs_of_down, spread
from isingbench.solvers.exact.graph import Graph
from isingbench.solvers.exact.ordering import Plan, TableLimits, plan_elimination

TABLE_LIMITS = TableLimits(spins=22, entries=2**26)


class Uncountable(Exception):
    """Why the ground states were not counted."""


@dataclass(frozen=True)
class Count:
    """Both are of the ground states in which the pinned node is +1."""

    total: int
    patterns: list[int]
    """For each group of nodes, how many different states it takes."""


def count_ground_states(
    graph: Graph, pinned: int, groups: Sequence[set[int]], tolerance: int, budget: Budget
) -> Count:
    """Count the states within `tolerance` of the lowest. Raises `Uncountable`."""
    groups = [group - {pinned} for group in groups]
    # Joining up each group puts it whole into one bucket.
    joined = [pair for group in groups for pair in itertools.combinations(group, 2)]
    ends = np.concatenate([[graph.tails, graph.heads], np.array(joined, int).reshape(-1, 2).T], 1)
    plan = plan_elimination(graph.n_nodes, ends[0], ends[1], pinned, TABLE_LIMITS, budget)
    costs = list(costs_of_down(graph, plan, budget)) if plan else []
    _check(budget)
    if plan is None:
        raise Uncountable(
            "the flippable spins are too widely connected: the limits are tables of "
            f"{TABLE_LIMITS.spins} rigid sets, and {TABLE_LIMITS.entries:,} entries in all"
        )
    possible = _possible_states(plan, costs, tolerance, budget)
    places = {scope[0]: place for place, scope in enumerate(plan.scopes)}
    patterns = []
    for group in groups:
        if not group:
            patterns.append(1)
            continue
        place = min(places[node] for node in group)
        patterns.append(int(_project(possible[place], plan.scopes[place], group).sum()))
    return Count(_total(plan, costs, possible, tolerance, budget), patterns)


def _excesses(cost_of_down: Array) -> Array:
    """What each value of a bucket's node costs. A state lies their sum above the lowest."""
    return np.stack([-cost_of_down, cost_of_down]).clip(min=0)


def _possible_states(plan: Plan, costs: list[Array], tolerance: int, budget: Budget) -> list[Array]:
    """For each bucket, which states of its scope occur in a ground state."""
    tables: dict[int, tuple[Array, tuple[int, ...]]] = {}
    for scope, cost in zip(reversed(plan.scopes), reversed(costs), strict=True):
        _check(budget)
        table = _excesses(cost) <= tolerance
        if scope[1:]:
            table &= _project(*tables[scope[1]], set(scope[1:]))
        tables[scope[0]] = table, scope
    return [tables[scope[0]][0] for scope in plan.scopes]


def _total(
    plan: Plan, costs: list[Array], possible: list[Array], tolerance: int, budget: Budget
) -> int:
    total, worst_total = 1, 0
    inboxes: defaultdict[int, list[tuple[Array, Array, tuple[int, ...]]]] = defaultdict(list)
    for scope, cost, allowed in zip(plan.scopes, costs, possible, strict=True):
        budget.spent += 50_000 + 100 * allowed.size
        _check(budget)
        counts, worst = allowed.astype(np.int8).astype(object), _excesses(cost)
        for more, extra, nodes in inboxes.pop(scope[0], []):
            np.multiply(counts, spread(more, nodes, scope), out=counts, where=allowed)
            worst += spread(extra, nodes, scope)
        counts, worst = counts.sum(axis=0), (worst * allowed).max(axis=0)
        if scope[1:]:
            inboxes[scope[1]].append((counts, worst, scope[1:]))
        else:
            total, worst_total = total * int(counts), worst_total + int(worst)
    if worst_total > tolerance:
        raise Uncountable("some states are too close to the lowest to be told from ties")
    return total


def _project(table: Array, scope: tuple[int, ...], kept: set[int]) -> Array:
    return np.asarray(table.any(axis=tuple(k for k, node in enumerate(scope) if node not in kept)))


def _check(budget: Budget) -> None:
    if budget.exhausted():
        raise Uncountable("the work or time limit was reached")
