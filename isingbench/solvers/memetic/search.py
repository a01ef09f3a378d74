"""The whole search: which round runs next, on which thread, and what becomes of its winner."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from isingbench.arrays import Array, Spins
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Context
from isingbench.solvers.kernels.lanes import LANES, pack
from isingbench.solvers.kernels.pacing import Cost, require_time, run_in_turns
from isingbench.solvers.kernels.randomness import random_word
from isingbench.solvers.memetic import MemeticParams, Method, rounds
from isingbench.solvers.memetic.breeding import borrow, merge_into_best
from isingbench.solvers.memetic.core import Core, find_core, whole
from isingbench.solvers.memetic.methods import choose_methods
from isingbench.solvers.memetic.round import Layouts, Round
from isingbench.solvers.memetic.timetable import MAX_EFFORT, Timetable, fixed_plan, guess_seconds

_ROUNDS: dict[Method, Callable[[Round], None]] = {
    "merge": rounds.merge_round,
    "cross": rounds.cross_round,
    "tabu": rounds.tabu_round,
    "swap": rounds.swap_round,
    "loops": rounds.loop_round,
}
_FIRST_SWAPPED_STATE = Cost(3e-7, 2e-7)
_WORTH_MERGING = 8  # the effort from which a merge of winners costs little beside the round


def search(problem: Problem, params: MemeticParams, context: Context) -> Spins:
    """(spins,): the best state found in the time limit, or else in a fixed plan of rounds."""
    core = whole(problem) if params.method == "loops" else find_core(problem, context)
    problem = core.problem
    methods = choose_methods(problem) if params.method == "auto" else [params.method]
    if methods[0] == "swap":
        require_time(context, _FIRST_SWAPPED_STATE.seconds(problem))
    run = _Search(core, params, context)
    if "merge" in methods and len(problem.pairs) <= 1.5 * problem.n_spins:
        rounds.decimation_round(run.new_round(1))
    if params.rounds is None and (seconds := context.remaining()) < math.inf:
        run.fill_time(Timetable(methods, problem, seconds))
    else:
        run.follow(fixed_plan(methods, params.rounds, problem.n_spins + len(problem.pairs)))
    return core.lift(run.state)


def single_round(
    layouts: Layouts, number: int, seed: int, should_stop: Callable[[], bool]
) -> tuple[Spins | None, float]:
    """For a caller with its own timetable: a round's best state, and a guess at its seconds.

    The methods take turns as `number` counts up from 0, and the effort doubles every second round.
    """
    methods = choose_methods(layouts.problem)
    method = methods[number // 2 % len(methods) if number % 2 else 0]
    effort, random = min(MAX_EFFORT, 2 ** (1 + number / 2)), np.array([seed], np.uint64)
    params = MemeticParams.parse("memetic", {})
    round_ = Round(layouts, params, effort, random, should_stop, lambda *_: None)
    _ROUNDS[method](round_)
    return round_.state, guess_seconds(method, layouts.problem, effort)


class _Search:
    def __init__(self, core: Core, params: MemeticParams, context: Context) -> None:
        self._layouts, self._lift = Layouts(core.problem, context.remaining), core.lift
        self._params, self._context = params, context
        self._random = np.array([context.seed], np.uint64)
        self._winners: list[tuple[float, Spins]] = []
        self._lock, self._halt = threading.RLock(), threading.Event()
        self._energy = math.inf
        self.state: Spins = np.ones(core.problem.n_spins, np.int8)

    def new_round(self, effort: float) -> Round:
        random = np.array([random_word(self._random)], np.uint64)
        return Round(self._layouts, self._params, effort, random, self._should_stop, self._report)

    def follow(self, plan: list[tuple[Method, float]]) -> None:
        """Run the rounds of `plan`. They count in its order, whichever thread is first."""
        planned = [self.new_round(effort) for _, effort in plan]
        uncounted, finished = deque(range(len(plan))), set()

        def play(index: int) -> Iterator[None]:
            if self._context.threads > 1:  # of two equal states, the first reported is kept
                planned[index].report = lambda energy, state: None
            if not self._should_stop():
                _ROUNDS[plan[index][0]](planned[index])
            with self._lock:
                finished.add(index)
                while uncounted and uncounted[0] in finished:
                    oldest = uncounted.popleft()
                    self._admit(plan[oldest][0], planned[oldest])
                self._context.progress(len(finished) / len(plan))
            yield

        run_in_turns([play(index) for index in uncounted], self._context.threads, self._halt)

    def fill_time(self, timetable: Timetable) -> None:
        """Run rounds on every thread until the run is told to stop."""
        context = self._context

        def play(is_first: bool) -> Iterator[None]:
            while is_first or not self._should_stop():
                with self._lock:
                    method, effort = timetable.next_round(context.remaining())
                    round_ = self.new_round(effort)
                    round_.owes_a_step, is_first = is_first, False
                    if self._winners and effort >= _WORTH_MERGING:
                        round_.lend = self._borrow
                start = context.elapsed()
                _ROUNDS[method](round_)
                seconds = context.elapsed() - start
                with self._lock:
                    timetable.finished(method, effort, seconds, round_.energy, round_.keeps_valleys)
                    self._admit(method, round_)
                yield

        run_in_turns(
            [play(index == 0) for index in range(context.threads)], context.threads, self._halt
        )

    def _borrow(self, lender: Round, words: Array, size: int) -> None:
        """Let the best state so far take what it can from a round's population."""
        with self._lock:
            round_, energy, state = self.new_round(1), self._energy, self.state
        if energy < lender.energy:
            round_.energy = energy
            borrow(round_, words, size, energy, state)
            with self._lock:
                if round_.state is not None and round_.energy < self._winners[0][0]:
                    self._winners[0] = round_.energy, round_.state

    def _should_stop(self) -> bool:
        return self._halt.is_set() or self._context.should_stop()

    def _admit(self, method: Method, round_: Round) -> None:
        """Add a round's best state to the winners, which are a population of their own."""
        if round_.state is None:
            return
        self._report(round_.energy, round_.state)
        if self._should_stop():
            return
        winners = [*self._winners[: LANES - 1], (round_.energy, round_.state)]
        self._winners = winners = sorted(winners, key=lambda winner: winner[0])
        is_cheap = method == "loops" or not self._layouts.is_large_and_dense
        if method == "merge" or (is_cheap and round_.effort >= _WORTH_MERGING):
            words, round_.report = pack(np.array([state for _, state in winners])), self._report
            energies = round_.score(words, len(winners))  # afresh, as running totals would drift
            merge_into_best(round_, words, energies, tries=8 if method == "merge" else 1)
            if round_.energy < winners[0][0]:  # the rest stay as they are, and so diverse
                winners[0] = round_.energy, round_.state

    def _report(self, energy: float, state: Spins) -> None:
        with self._lock:
            if energy < self._energy - self._layouts.problem.tolerance:
                self._energy, self.state = energy, state
                self._context.report(self._lift(state))
