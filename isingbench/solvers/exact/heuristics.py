"""Good states for the provers to beat, from ever longer searches between their turns."""

import math
from typing import Protocol

from isingbench.arrays import Spins
from isingbench.problems.model import Problem
from isingbench.solvers.annealing import anneal, start_temperature
from isingbench.solvers.exact.budget import STEPS_PER_UNIT, Budget
from isingbench.solvers.exact.encoding import Encoding
from isingbench.solvers.exact.provers.matching.dual import Dual
from isingbench.solvers.exact.provers.matching.torus import improvements, torus_dual
from isingbench.solvers.memetic.round import Layouts
from isingbench.solvers.memetic.search import single_round

SHARE = 0.2
"""Of all the work."""
READS, MIN_SWEEPS, MAX_SWEEPS = 64, 16, 2**14
ANNEAL_STEPS, SPIN_STEPS, COUPLING_STEPS, SETUP_SWEEPS = 1e6, 20, 5, 50
"""For each call; for each spin and coupling in a sweep; and the sweeps that preparing equals."""
PATIENCE, IDLE_SHARE = 8, 0.01
"""Once `memetic` has had this many times the work that found its best, it gets the lesser share."""
MIN_START_SPINS, START_STEPS = 72, 300
"""Past this size, `memetic` goes first, for so many steps for each square of a spin."""


class Heuristic(Protocol):
    bound: float
    """On the encoded graph, if it has learnt one."""

    def is_due(self) -> bool:
        """Whether it has had less than its share of the work."""

    def run(self) -> Spins | None:
        """One more search, which may give a state of the problem."""


def choose_heuristic(encoding: Encoding, dense: bool, budget: Budget, seed: int) -> Heuristic:
    if dense:
        return Memetic(encoding.capped, budget, seed)
    if dual := torus_dual(encoding.graph, budget):
        return TorusMatching(encoding, dual, budget, seed)
    return Annealing(encoding.capped, budget, seed)


class Annealing:
    bound = -math.inf

    def __init__(self, problem: Problem, budget: Budget, seed: int) -> None:
        self._problem, self._budget, self._seed = problem, budget, seed
        self._sweeps, self._steps = MIN_SWEEPS, 0.0

    def is_due(self) -> bool:
        return self._steps + 10 * ANNEAL_STEPS <= SHARE * self._budget.spent

    def run(self) -> Spins | None:
        problem, self._seed = self._problem, self._seed + 1
        states = anneal(
            problem,
            sweeps=self._sweeps,
            reads=READS,
            t_start=start_temperature(problem),
            t_end=0.0,
            schedule="linear",
            seed=self._seed,
            should_stop=self._budget.should_stop,
            packed=False,  # compiling it would take longer than most of these anneals
        )
        sweep = SPIN_STEPS * problem.n_spins + COUPLING_STEPS * len(problem.couplings)
        self._budget.spent += (steps := ANNEAL_STEPS + (self._sweeps + SETUP_SWEEPS) * sweep)
        self._steps, self._sweeps = self._steps + steps, min(2 * self._sweeps, MAX_SWEEPS)
        state: Spins = states[problem.energies(states).argmin()]
        return state


class Memetic:
    """For dense problems, whose trees grow steeply with every gap that a poor state adds."""

    bound = -math.inf

    def __init__(self, problem: Problem, budget: Budget, seed: int) -> None:
        self._layouts, self._budget, self._seed = Layouts(problem), budget, seed
        self._rounds, self._lowest, self._steps, self._useful_steps = 0, math.inf, 0.0, 0.0

    def is_due(self) -> bool:
        size, spent = self._layouts.problem.n_spins, self._budget.spent
        if size > MIN_START_SPINS and self._steps < START_STEPS * size**2:
            return True
        allowed = min(SHARE * spent, PATIENCE * self._useful_steps + IDLE_SHARE * spent)
        return spent > 5 * ANNEAL_STEPS and self._steps < allowed

    def run(self) -> Spins | None:
        problem, budget, number = self._layouts.problem, self._budget, self._rounds
        state, seconds = single_round(
            self._layouts, number, self._seed + number, budget.should_stop
        )
        budget.spent += (steps := ANNEAL_STEPS + STEPS_PER_UNIT * seconds)
        self._rounds, self._steps = number + 1, self._steps + steps
        if state is None or (energy := problem.energy(state)) >= self._lowest:
            return None
        self._lowest, self._useful_steps = energy, self._steps
        return state


class TorusMatching:
    """It anneals instead while matching must wait, or does not fit the budget."""

    def __init__(self, encoding: Encoding, dual: Dual, budget: Budget, seed: int) -> None:
        self._encoding, self._budget, self._dual = encoding, budget, dual
        self._matchings = improvements(dual, encoding.slack, seed)
        self._annealing, self._steps = Annealing(encoding.capped, budget, seed), 0.0
        self.bound = -math.inf

    def is_due(self) -> bool:
        if self._must_anneal():
            return self._annealing.is_due()
        return self._steps + self._dual.steps + 10 * ANNEAL_STEPS <= SHARE * self._budget.spent

    def run(self) -> Spins | None:
        if self._must_anneal():
            return self._annealing.run()
        state, self.bound = next(self._matchings)
        self._steps += self._dual.steps
        return None if state is None else self._encoding.spins(state)

    def _must_anneal(self) -> bool:
        budget, dual = self._budget, self._dual
        is_far_off = dual.steps > STEPS_PER_UNIT + SHARE * budget.spent
        return is_far_off or budget.spent < dual.wait or not budget.can_afford(dual.steps)
