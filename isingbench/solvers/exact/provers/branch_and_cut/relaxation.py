"""The linear relaxation, and the exact bound that its dual solution gives.

x is 1 on an edge whose spins differ. The edges are split among cliques, and each column is one
state of one clique, so a clique's x always lies in its exact polytope. Rows are cycle inequalities.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import highspy
import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.sparse.csgraph import dijkstra

from isingbench.arrays import Array, Floats
from isingbench.solvers.exact.budget import Budget
from isingbench.solvers.exact.graph import IntegerGraph
from isingbench.solvers.exact.provers.branch_and_cut.cliques import clique_states
from isingbench.solvers.exact.provers.branch_and_cut.cycles import Cuts

OPTIONS: dict[str, bool | float | str] = {
    "output_flag": False,
    "threads": 1,
    "solver": "simplex",
    "presolve": "off",
    "simplex_scale_strategy": 0,  # every coefficient is a small whole number
    "simplex_dual_edge_weight_strategy": 1,  # Devex, whose weights cost nothing to restart
    "dual_feasibility_tolerance": 1e-9,
}
MEAN_COST = 1000
"""Costs are scaled to this, so the dual tolerance is 1e-12 of a typical weight."""
IDLE_ROUNDS = 2  # a cut that is slack for this many solves in a row is dropped
JITTER = 0.03
"""Noise on all weights together, as a share of the step between energies. Rounding undoes it."""
SOLVE_STEPS, NONZERO_STEPS, COLUMN_STEPS = 500_000, 100, 500
ITERATION_STEPS, DENSE_ITERATION_STEPS = 15_000, (20, 5, 2)
"""The second is added for each row, column and nonzero, where the basis' inverse is dense."""
RESUMING_STEPS = 20
"""For each row and each edge along a long graph, such as a tube. After a pause HiGHS factorises
its basis afresh, a pass for each link of its longest chain, and cannot be interrupted."""
MIN_LONG_NODES, MIN_ASPECT = 5000, 16


@dataclass(frozen=True)
class Solution:
    cut: Floats
    """(edges,): x."""
    bound: int
    """On the energy of every state with the fixed edges, however the solve ended."""
    reduced_costs: Array
    """(columns,): of the dual solution that gives `bound`."""
    paused: bool
    """Whether it was cut short, and another solve would go on from there."""


class Relaxation:
    """An LP that keeps its basis while cuts come and go and edges are fixed."""

    def __init__(self, graph: IntegerGraph, budget: Budget) -> None:
        self._graph, self._budget = graph, budget
        self.states = clique_states(graph)
        self._unit = float(np.abs(graph.weights).mean()) / MEAN_COST
        self._cuts = Cuts(csr_array((0, len(graph.weights)), dtype=np.int64), np.empty(0, np.int64))
        self._idle = np.empty(0, np.int64)
        self._fixings = np.empty(0, np.int64)  # what each row fixes, or -1 for a cycle
        self._inverse_density, self._length = 0.0, _length_if_long(graph)
        self._highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        for option, value in OPTIONS.items():
            self._highs.setOptionValue(option, value)
        count = self.states.cutting.shape[1]
        columns = np.arange(count, dtype=np.int32)
        self._highs.addVars(count, np.zeros(count), np.ones(count))
        # Without a fixed way to break ties, each round lands on another optimum and cuts in vain.
        jitter = np.random.default_rng(0).uniform(-JITTER, JITTER, len(graph.weights))
        weights = graph.weights + jitter * graph.energy_step / len(jitter)
        costs = self.states.cutting.T @ (-2 * weights) / self._unit
        self._highs.changeColsCost(count, columns, costs)
        cliques = csr_array((np.ones(count), columns, np.append(self.states.firsts, count)))
        cliques = cliques[np.diff(cliques.indptr) > 1]
        self._n_clique_rows = cliques.shape[0]
        self._add_rows(cliques, np.full(cliques.shape[0], -np.inf), 1)

    @property
    def resuming_steps(self) -> float:
        """The most that it takes to go on from a pause, beyond a solve's usual start."""
        return float(RESUMING_STEPS * self._length * self._highs.getNumRow())

    def add(self, cuts: Cuts, fixings: Array | int = -1) -> None:
        self._add_rows(cuts.matrix @ self.states.cutting, cuts.limits, np.inf)
        self._cuts = Cuts(
            vstack([self._cuts.matrix, cuts.matrix], format="csr"),
            np.concatenate([self._cuts.limits, cuts.limits]),
        )
        self._idle = np.concatenate([self._idle, np.zeros_like(cuts.limits)])
        self._fixings = np.concatenate([self._fixings, np.full_like(cuts.limits, fixings)])

    def fix(self, fixings: Array) -> None:
        """Hold just these edges, each given as `2 * edge + x`.

        A fixing is the row `x >= 1` or `-x >= 0`. It is released by lowering its limit, as
        deleting a tight row would lose the basis.
        """
        if len(new := np.setdiff1d(fixings, self._fixings)):
            entries = 2 * (new & 1) - 1, new >> 1, np.arange(len(new) + 1)
            shape = len(new), len(self._graph.weights)
            self.add(Cuts(csr_array(entries, shape=shape), new & 1), new)
        rows = np.flatnonzero(self._fixings >= 0)
        held = np.isin(self._fixings[rows], fixings)
        limits = (self._fixings[rows] & 1) - np.where(held, 0, 2)
        self._cuts.limits[rows], self._idle[rows[held]] = limits, 0
        places = (rows + self._n_clique_rows).astype(np.int32)
        self._highs.changeRowsBounds(len(rows), places, limits * 1.0, np.full(len(rows), np.inf))

    def solve(self, work: float) -> Solution:
        """Run the simplex method until it is done, or for about `work` steps."""
        self._drop_idle_cuts()
        highs, budget, work = self._highs, self._budget, max(work, self.resuming_steps)
        rows, columns, nonzeros = shape = highs.getNumRow(), highs.getNumCol(), highs.getNumNz()
        budget.spent += SOLVE_STEPS + NONZERO_STEPS * nonzeros + COLUMN_STEPS * columns
        start, size = budget.spent, int(np.dot(DENSE_ITERATION_STEPS, shape))
        iteration_cost = ITERATION_STEPS + size * min(1, 0.01 + 20 * self._inverse_density)

        def should_pause(iterations: int) -> bool:
            budget.spent = start + iteration_cost * iterations
            return budget.spent > start + work or budget.exhausted()

        _run(highs, should_pause)
        iterations = max(0, highs.getInfo().simplex_iteration_count)
        budget.spent = start + iteration_cost * iterations
        if iterations > 300 and rows:
            self._inverse_density = (self._inverse_density + self._sample_inverse_density()) / 2
        paused = highs.getModelStatus() == highspy.HighsModelStatus.kInterrupt
        solution = highs.getSolution()
        values, duals = np.zeros(columns), np.zeros(rows)
        if solution.value_valid and solution.dual_valid:
            values, duals = np.nan_to_num(solution.col_value), np.nan_to_num(solution.row_dual)
        cut = np.clip(self.states.cutting @ values, 0, 1)
        slack = self._cuts.matrix @ cut - self._cuts.limits > 1e-6
        self._idle = np.where(slack & (not paused), self._idle + 1, 0)
        return Solution(cut, *self._bound(duals[self._n_clique_rows :]), paused)

    def _bound(self, duals: Floats) -> tuple[int, Array]:
        """Weak duality in whole numbers: it holds for any multipliers that are not negative."""
        graph, cuts = self._graph, self._cuts
        wanted = np.clip(duals * self._unit, 0, 2.0**61)
        load = wanted @ (abs(cuts.matrix).sum(axis=1) + np.abs(cuts.limits))
        multipliers = np.rint(wanted / max(1, load / 2**62)).astype(np.int64)  # cannot overflow
        reduced = self.states.cutting.T @ (-2 * graph.weights - cuts.matrix.T @ multipliers)
        least = self.states.least_costs(reduced)
        total = graph.weights.sum() + multipliers @ cuts.limits + least.sum()
        return graph.constant + int(total), reduced

    def _sample_inverse_density(self) -> float:
        """How full the inverse of the basis is, which decides what an iteration costs."""
        rows = np.linspace(0, self._highs.getNumRow() - 1, 8).astype(int).tolist()
        return float(
            np.mean([np.mean(self._highs.getBasisInverseRow(row)[1] != 0) for row in rows])
        )

    def _drop_idle_cuts(self) -> None:
        kept = self._idle < IDLE_ROUNDS
        if not kept.all():
            rows = (np.flatnonzero(~kept) + self._n_clique_rows).astype(np.int32)
            self._highs.deleteRows(len(rows), rows)
            self._cuts = Cuts(self._cuts.matrix[kept], self._cuts.limits[kept])
            self._idle, self._fixings = self._idle[kept], self._fixings[kept]

    def _add_rows(self, rows: csr_array, lower: Array, upper: float) -> None:
        self._highs.addRows(
            len(lower),
            lower.astype(np.float64),
            np.full(len(lower), upper, np.float64),
            rows.nnz,
            rows.indptr[:-1].astype(np.int32),
            rows.indices.astype(np.int32),
            rows.data.astype(np.float64),
        )


def _length_if_long(graph: IntegerGraph) -> int:
    """About its diameter, apart from the node that may stand for fields; 0 if it is compact."""
    if (size := graph.n_nodes) < MIN_LONG_NODES:
        return 0
    hub = np.diff(graph.links[0]).argmax()
    ends = np.array([graph.tails, graph.heads])[:, (graph.tails != hub) & (graph.heads != hub)]
    if not ends.size:
        return 0
    matrix = csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=(size, size))
    furthest = ends[0, ends.shape[1] // 2]
    for _ in range(2):
        distances = np.nan_to_num(dijkstra(matrix, directed=False, indices=furthest), posinf=0)
        furthest = distances.argmax()
    length = int(distances[furthest])
    return length if length**2 > MIN_ASPECT * size else 0


def _run(highs: Any, should_pause: Callable[[int], bool]) -> None:
    """Solve on another thread: HiGHS would swallow a Ctrl-C that was raised in its callback."""
    abandoned = threading.Event()

    def poll(event: Any) -> None:
        event.interrupt(abandoned.is_set() or should_pause(event.data_out.simplex_iteration_count))

    highs.cbSimplexInterrupt.subscribe(poll)
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(highs.run).result()
        finally:
            abandoned.set()
    highs.cbSimplexInterrupt.unsubscribe(poll)
