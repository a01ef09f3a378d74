"""A problem's ground state and its lower bound, with annealing to supply good states."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from isingbench.arrays import Spins
from isingbench.solvers.annealing import anneal, start_temperature
from isingbench.solvers.exact.budget import Budget
from isingbench.solvers.exact.graph import Encoding
from isingbench.solvers.exact.minimisation import minimise
from isingbench.solvers.exact.spectral import spectral_bound, spectral_cost

ANNEALING_SHARE = 0.2
READS = 64
FEWEST_SWEEPS, MOST_SWEEPS = 16, 2**14


@dataclass(frozen=True)
class Proof:
    state: Spins
    lower_bound: float
    proven: bool
    subproblems: int


def prove(
    encoding: Encoding,
    budget: Budget,
    seed: int = 0,
    report: Callable[[Spins], None] = lambda state: None,
) -> Proof:
    """Minimise until the gap is within the tolerance, or the budget ends."""
    problem, slack = encoding.problem, encoding.tolerance // 4
    annealer = _Annealer(encoding, budget, seed, report)
    spectral: float | None = None

    def between_rounds() -> Spins | None:
        nonlocal spectral
        if spectral is None and budget.spent >= spectral_cost(problem):
            spectral = spectral_bound(problem, budget)
        return annealer.take_turn()

    minimum = minimise(
        encoding.graph,
        lambda energy: energy - slack,
        budget,
        suggest=between_rounds,
        report=lambda state: annealer.keep(encoding.spins(state)),
    )
    graph_bound = encoding.lower_bound(minimum.bound)
    while True:
        lower_bound = graph_bound if spectral is None else max(graph_bound, spectral)
        proven = annealer.energy <= lower_bound + problem.tolerance
        if proven or budget.exhausted():
            return Proof(annealer.state, lower_bound, proven, minimum.subproblems)
        if between_rounds() is None:
            annealer.run()  # the graph's bound can rise no further, but the state may still fall


class _Annealer:
    """Anneals the whole problem for longer each time, and keeps the best state from any source."""

    def __init__(
        self, encoding: Encoding, budget: Budget, seed: int, report: Callable[[Spins], None]
    ) -> None:
        self._encoding, self._budget, self._seed, self._report = encoding, budget, seed, report
        self._sweeps, self._spent = FEWEST_SWEEPS, 0
        problem = encoding.problem
        self._sweep_cost = 20 * problem.n_spins + 5 * len(problem.couplings)
        self.energy = math.inf

    def keep(self, state: Spins) -> None:
        if (energy := self._encoding.problem.energy(state)) <= self.energy:
            self.state, self.energy = state, energy
            self._report(state)

    def take_turn(self) -> Spins | None:
        """A state of the graph, if annealing has had less than its share of the work."""
        if self._spent + 1e7 > ANNEALING_SHARE * self._budget.spent:
            return None
        return self._encoding.nodes(self.run())

    def run(self) -> Spins:
        problem = self._encoding.problem
        self._seed += 1
        states = anneal(
            problem,
            sweeps=self._sweeps,
            reads=READS,
            t_start=start_temperature(problem),
            t_end=0.0,
            schedule="linear",
            seed=self._seed,
            should_stop=self._budget.should_stop,
        )
        cost = 1_000_000 + (self._sweeps + 50) * self._sweep_cost
        self._spent, self._budget.spent = self._spent + cost, self._budget.spent + cost
        self._sweeps = min(2 * self._sweeps, MOST_SWEEPS)
        state: Spins = states[problem.energies(states).argmin()]
        self.keep(state)
        return state
