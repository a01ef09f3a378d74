"""Branch and cut on the cut polytope, with reduced-cost fixing."""

import heapq

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.solvers.exact.graph import IntegerGraph
from isingbench.solvers.exact.provers import (
    MAX_SPARSE_EDGES,
    TRAILING_SHARES,
    ProofSearch,
    Turns,
    rounded,
)
from isingbench.solvers.exact.provers.branch_and_cut.cycles import separate
from isingbench.solvers.exact.provers.branch_and_cut.relaxation import Relaxation
from isingbench.solvers.exact.thinning import strongest_part

MAX_OPEN_NODES = 100_000
SHRINKAGE, STALLED_SHRINKAGE = 0.7, 0.9
"""The share of the nodes that may remain, if starting again on a smaller graph is to pay."""
MIN_TURN_STEPS = 5e8
ROUND_STEPS, EDGE_STEPS = 500_000, 400


def prove(search: ProofSearch) -> Turns:
    if len(search.graph.weights) > MAX_SPARSE_EDGES:
        return
    yield max(1, search.due("sparse", 0))  # after any prover that needs no setting up
    graph, kept = strongest_part(search.graph)
    tree, steps = Tree(search, graph), 0.0
    while not tree.finished:
        before, leads = search.spent, search.leader == "sparse"
        tree.step(work=MIN_TURN_STEPS + before / 2 if leads else TRAILING_SHARES["sparse"] * before)
        search.compete("sparse", tree.bound)
        edges, elsewhere = tree.fixed_edges()
        left = (graph.clusters(edges).max() + 1) / graph.n_nodes
        if left <= (
            STALLED_SHRINKAGE if leads and (tree.has_branched or tree.finished) else SHRINKAGE
        ):
            search.fixed = kept[edges], elsewhere
        steps += search.spent - before
        yield search.due("sparse", steps)


class Tree:
    """Subproblems, lowest bound first, that share one LP and its cuts."""

    def __init__(self, search: ProofSearch, graph: IntegerGraph) -> None:
        self._search, self._graph = search, graph
        self._relaxation = Relaxation(graph, search.budget)
        self._open: list[tuple[int, tuple[int, ...]]] = []
        self._fixings: tuple[int, ...] = ()
        self._bounds = [graph.floor]  # of the current subproblem, after each round
        self._closed_bound = search.energy
        self._rng = np.random.default_rng(0)
        self._bounds_by_value = np.full((2, len(graph.weights)), graph.floor)
        self.finished = self.has_branched = False
        search.budget.subproblems += 1

    @property
    def bound(self) -> int:
        return min(self._closed_bound, self._bounds[-1], *(node[0] for node in self._open[:1]))

    def fixed_edges(self) -> tuple[Array, int]:
        """Edges whose reversal cannot improve on the best state; and a bound on doing so."""
        graph, search = self._graph, self._search
        uncut = graph.products(search.state) > 0
        bounds = np.where(uncut, self._bounds_by_value[1], self._bounds_by_value[0])
        bounds = search.graph.rounded_up(np.minimum(bounds, search.energy), search.energy)
        edges = np.flatnonzero(bounds >= search.enough(search.energy))
        return edges, int(bounds[edges].min(initial=search.energy))

    def step(self, work: float) -> None:
        """Solve the LP, within `work` steps; then cut, branch, or go to the next subproblem."""
        graph, search = self._graph, self._search
        solution = self._relaxation.solve(work)
        bound = max(self._bounds[-1], solution.bound)
        if solution.paused:
            self._bounds[-1], resuming = bound, self._relaxation.resuming_steps
            self.finished = resuming > 0 and not search.budget.can_afford(resuming)
            return
        self._bounds.append(bound)
        if not self._fixings:
            surcharges = self._relaxation.states.surcharges(solution.reduced_costs)
            self._bounds_by_value = np.maximum(self._bounds_by_value, solution.bound + surcharges)
        search.budget.spent += ROUND_STEPS + EDGE_STEPS * len(graph.weights)
        state = rounded(graph, solution.cut)
        if not search.is_enough(bound):
            search.offer(state)
        if search.is_enough(bound):
            self._close()
            return
        edge = self._branching_edge(solution.cut)
        if edge is None or not self._is_tailing_off():
            # Every violated cycle has an edge on which x and a real state disagree.
            differs = np.abs((graph.products(state) < 0) - solution.cut) > 1e-6
            sources = self._rng.permutation(np.union1d(graph.tails[differs], graph.heads[differs]))
            cuts = separate(graph, solution.cut, sources, search.budget)
            if len(cuts.limits):
                self._relaxation.add(cuts)
                return
        if edge is None or len(self._open) >= MAX_OPEN_NODES:
            self._close()  # its bound stays on record, so nothing is claimed for it
            return
        self.has_branched = True
        for side in range(2):
            heapq.heappush(self._open, (bound, (*self._fixings, 2 * edge + side)))
        self._advance()

    def _is_tailing_off(self) -> bool:
        # Among ties the root's bound has long plateaus, which every branch would cross again.
        rounds, share = (3, 0.1) if self._fixings else (100, 0.05)
        bounds = self._bounds
        if len(bounds) <= rounds + 1:
            return False
        return bounds[-1] - bounds[-1 - rounds] < share * (self._search.energy - bounds[-1])

    def _branching_edge(self, cut: Floats) -> int | None:
        """A heavy, fractional edge. Fixed edges form a forest, so no subproblem is empty."""
        graph = self._graph
        labels = graph.clusters(np.array(self._fixings, np.int64) >> 1)
        fractions = np.minimum(cut, 1 - cut) * (labels[graph.tails] != labels[graph.heads])
        scores = np.where(fractions > 1e-6, fractions * fractions * np.abs(graph.weights), 0)
        return int(scores.argmax()) if scores.any() else None

    def _close(self) -> None:
        self._closed_bound = min(self._closed_bound, self._bounds[-1])
        self._advance()

    def _advance(self) -> None:
        if not self._open or self._search.is_enough(self._open[0][0]):
            self.finished = True
            return
        bound, self._fixings = heapq.heappop(self._open)
        self._bounds = [bound]
        self._relaxation.fix(np.array(self._fixings, np.int64))
        self._search.budget.subproblems += 1
