"""The whole search: which round runs next, on which thread, and what becomes of its winner."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from isingbench.arrays import Spins
from isingbench.problems.model import Problem
from isingbench.solvers.cooling import run_in_turns
from isingbench.solvers.interface import Context
from isingbench.solvers.memetic.breeding import cross_round, tabu_round
from isingbench.solvers.memetic.draws import word
from isingbench.solvers.memetic.merging import Winners, decimation_round, loop_round, merge_round
from isingbench.solvers.memetic.params import MemeticParams, Method
from isingbench.solvers.memetic.rounds import Layouts, Round
from isingbench.solvers.memetic.structure import choose_methods
from isingbench.solvers.memetic.timetable import Timetable, fixed_plan

_ROUNDS: dict[Method, Callable[[Round], None]] = {
    "merge": merge_round,
    "cross": cross_round,
    "tabu": tabu_round,
    "loops": loop_round,
}
_WORTH_MERGING = 8
"""The effort from which a merge of winners costs little beside the round."""


def search(problem: Problem, params: MemeticParams, context: Context) -> Spins:
    """(spins,): the best state found in the time limit, or else in a fixed plan of rounds."""
    methods = choose_methods(problem) if params.method == "auto" else [params.method]
    run = _Search(Layouts(problem), params, context)
    if "merge" in methods and len(problem.pairs) <= 1.5 * problem.n_spins:
        decimation_round(run.new_round(1))
    if params.rounds is None and context.remaining() < math.inf:
        run.fill_time(Timetable(methods, problem, context.remaining()))
    else:
        run.follow(fixed_plan(methods, params.rounds, problem.n_spins + len(problem.pairs)))
    return run.state


class _Search:
    def __init__(self, layouts: Layouts, params: MemeticParams, context: Context) -> None:
        self._layouts, self._params, self._context = layouts, params, context
        self._random = np.array([context.seed], np.uint64)
        self._winners = Winners(layouts.problem.n_spins)
        self._lock, self._halt = threading.RLock(), threading.Event()
        self._energy = math.inf
        self.state: Spins = np.ones(layouts.problem.n_spins, np.int8)

    def new_round(self, effort: float) -> Round:
        random = np.array([word(self._random)], np.uint64)
        stop, remaining = self._should_stop, self._context.remaining
        return Round(self._layouts, self._params, effort, random, stop, remaining, self._report)

    def follow(self, plan: list[tuple[Method, float]]) -> None:
        """Run the rounds of `plan`. They count in its order, whichever thread is first."""
        rounds = [self.new_round(effort) for _, effort in plan]
        uncounted, finished = deque(range(len(plan))), set()

        def play(index: int) -> Iterator[None]:
            if self._context.threads > 1:  # of two equal states, the first reported is kept
                rounds[index].report = lambda energy, state: None
            if not self._should_stop():
                _ROUNDS[plan[index][0]](rounds[index])
            with self._lock:
                finished.add(index)
                while uncounted and uncounted[0] in finished:
                    oldest = uncounted.popleft()
                    self._admit(plan[oldest][0], rounds[oldest])
                self._context.progress(len(finished) / len(plan))
            yield

        run_in_turns([play(index) for index in uncounted], self._context.threads, self._halt)

    def fill_time(self, timetable: Timetable) -> None:
        """Run rounds on every thread until the run is told to stop."""
        context = self._context

        def play() -> Iterator[None]:
            while not self._should_stop():
                with self._lock:
                    method, effort = timetable.next_round(context.remaining())
                    round_ = self.new_round(effort)
                start = context.elapsed()
                _ROUNDS[method](round_)
                seconds = context.elapsed() - start
                with self._lock:
                    timetable.finished(method, effort, seconds, round_.energy)
                    self._admit(method, round_)
                yield

        run_in_turns([play() for _ in range(context.threads)], context.threads, self._halt)

    def _should_stop(self) -> bool:
        return self._halt.is_set() or self._context.should_stop()

    def _admit(self, method: Method, round_: Round) -> None:
        if round_.state is None:
            return
        self._report(round_.energy, round_.state)
        if self._should_stop():
            return
        self._winners.add(round_.energy, round_.state)
        if method == "merge" or round_.effort >= _WORTH_MERGING:
            round_.report = self._report
            self._winners.merge(round_, tries=8 if method == "merge" else 1)

    def _report(self, energy: float, state: Spins) -> None:
        with self._lock:
            if energy < self._energy - self._layouts.problem.tolerance:
                self._energy, self.state = energy, state
                self._context.report(state)
