"""Branch and cut, one round at a time."""

import heapq
from collections.abc import Callable

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.solvers.exact.budget import Budget
from isingbench.solvers.exact.graph import Graph
from isingbench.solvers.exact.incumbent import Incumbent, rounded
from isingbench.solvers.exact.relaxation import Relaxation
from isingbench.solvers.exact.separation import separate

MOST_OPEN_NODES = 100_000
Enough = Callable[[int], int]
"""The least bound that is close enough to a given best energy."""


class BranchAndCut:
    """A tree of subproblems, lowest bound first, that share one LP and its cuts."""

    def __init__(self, graph: Graph, best: Incumbent, enough: Enough, budget: Budget) -> None:
        self._graph, self._best, self._enough, self._budget = graph, best, enough, budget
        self._relaxation = Relaxation(graph, budget)
        self._open: list[tuple[int, tuple[int, ...]]] = []
        self._fixings: tuple[int, ...] = ()
        self._bounds = [graph.floor]  # of the current subproblem, after each round
        self._closed_bound = best.energy
        self._rng = np.random.default_rng(0)
        self._bounds_by_value = np.full((2, len(graph.weights)), graph.floor)
        self.finished = False
        self.nodes = 1

    @property
    def bound(self) -> int:
        waiting = (node[0] for node in self._open[:1])
        return self._rounded_up(min(self._closed_bound, self._bounds[-1], *waiting))

    def decided_edges(self) -> tuple[Array, int]:
        """Edges on which only hopeless states differ from the best; and a bound on those."""
        whole = self._graph.products(self._best.state) > 0
        bounds = np.where(whole, self._bounds_by_value[1], self._bounds_by_value[0])
        bounds = np.minimum(bounds, self._best.energy)
        bounds += (self._best.energy - bounds) % self._graph.energy_step
        edges = np.flatnonzero(bounds >= self._enough(self._best.energy))
        return edges, int(bounds[edges].min(initial=self._best.energy))

    def step(self, work: float) -> None:
        """Solve the LP, within `work` steps; then cut, branch, or go to the next subproblem."""
        graph = self._graph
        solution = self._relaxation.solve(work)
        bound = max(self._bounds[-1], solution.bound)
        if solution.paused:
            self._bounds[-1] = bound
            return
        self._bounds.append(bound)
        if not self._fixings:
            surcharges = self._relaxation.states.surcharges(solution.reduced_costs)
            self._bounds_by_value = np.maximum(self._bounds_by_value, solution.bound + surcharges)
        self._budget.spent += 500_000 + 400 * len(graph.weights)
        state = rounded(graph, solution.cut)
        if not self._is_settled(bound):
            self._best.offer(state)
        if self._is_settled(bound):
            self._close()
            return
        edge = self._branching_edge(solution.cut)
        if edge is None or not self._is_tailing_off():
            # Every violated cycle has an edge on which x and a real state disagree.
            astray = np.abs((graph.products(state) < 0) - solution.cut) > 1e-6
            suspects = self._rng.permutation(np.union1d(graph.tails[astray], graph.heads[astray]))
            cuts = separate(graph, solution.cut, suspects, self._budget)
            if len(cuts.limits):
                self._relaxation.add(cuts)
                return
        if edge is None or len(self._open) >= MOST_OPEN_NODES:
            self._close()  # its bound stays on record, so nothing is claimed for it
            return
        for side in range(2):
            heapq.heappush(self._open, (bound, (*self._fixings, 2 * edge + side)))
        self._advance()

    def _is_settled(self, bound: int) -> bool:
        return self._rounded_up(bound) >= self._enough(self._best.energy)

    def _rounded_up(self, bound: int) -> int:
        return bound + (self._best.energy - bound) % self._graph.energy_step

    def _is_tailing_off(self) -> bool:
        # Among ties the root's bound has long plateaus, which every branch would cross again.
        rounds, share = (3, 0.1) if self._fixings else (100, 0.05)
        bounds = self._bounds
        if len(bounds) <= rounds + 1:
            return False
        return bounds[-1] - bounds[-1 - rounds] < share * (self._best.energy - bounds[-1])

    def _branching_edge(self, cut: Floats) -> int | None:
        """A heavy, undecided edge. Fixed edges form a forest, so no subproblem is empty."""
        graph = self._graph
        labels = graph.clusters(self._fixed() >> 1)
        doubts = np.minimum(cut, 1 - cut) * (labels[graph.tails] != labels[graph.heads])
        scores = np.where(doubts > 1e-6, doubts * doubts * np.abs(graph.weights), 0)
        return int(scores.argmax()) if scores.any() else None

    def _close(self) -> None:
        self._closed_bound = min(self._closed_bound, self._bounds[-1])
        self._advance()

    def _advance(self) -> None:
        if not self._open or self._is_settled(self._open[0][0]):
            self.finished = True
            return
        bound, self._fixings = heapq.heappop(self._open)
        self._bounds = [bound]
        self._relaxation.fix(self._fixed())
        self.nodes += 1

    def _fixed(self) -> Array:
        return np.array(self._fixings, np.int64)
