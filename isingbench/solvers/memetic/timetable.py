"""How long each round is, and how the methods share the time."""

import math
from dataclasses import dataclass, field

from isingbench.problems.model import Problem
from isingbench.solvers.kernels.pacing import Cost
from isingbench.solvers.memetic import Method

_USUAL_ROUNDS = 6
_LARGE = 100_000  # terms past which each doubling of the problem costs the default plan a round
_HEAD_START = 3  # rounds of the likeliest method before another is tried
_TRAILING_SHARE = 0.2  # of the leading method's time
_GROWTH_AFTER_GAIN, _GROWTH = 2.0, 1.25
_LAST_LEAP = 6  # the most that a round grows to fill the time left
MAX_EFFORT = 2.0**16
_FIRST_ROUND = {
    "merge": Cost(1e-6, 2e-6),
    "cross": Cost(6e-7, 1e-7),
    "tabu": Cost(1e-6, 2e-8),
    "swap": Cost(3e-6, 1e-7),
    "loops": Cost(3e-5, 3e-8),
}
"""Guesses, which stand until a round has been timed."""
_PYTHON_SECONDS = 2e-4  # a round of a tiny problem


def guess_seconds(method: Method, problem: Problem, effort: float = 1.0) -> float:
    return _PYTHON_SECONDS + effort * _FIRST_ROUND[method].seconds(problem)


def fixed_plan(methods: list[Method], rounds: int | None, terms: int) -> list[tuple[Method, float]]:
    """Each round's method and effort. The first method has `rounds`, and the others one fewer."""
    if rounds is None:
        rounds = max(2, _USUAL_ROUNDS - max(0, math.ceil(math.log2(terms / _LARGE))))
    plan = [(methods[0], 1.0)]
    for level in range(1, rounds):
        plan += [(methods[0], 2.0**level), *((other, 2.0 ** (level - 1)) for other in methods[1:])]
    return plan


@dataclass
class _Account:
    """One method's time and results so far."""

    seconds_per_effort: float
    effort: float = 1.0
    """The next round's."""
    booked_seconds: float = 0.0
    """Spent, or expected of rounds that are running."""
    gaining: bool = False
    winning_effort: float = 1.0
    """That of the round which found its best."""
    repeats_due: float = 0.0
    """Effort that is owed to rounds of that length."""
    history: list[tuple[float, float]] = field(default_factory=lambda: [(0.0, math.inf)])
    """The seconds spent and the best energy, after each round."""

    def energy_after(self, seconds: float) -> float:
        """The best energy when about `seconds` had been spent, or what recent gains promise."""
        for spent, energy in self.history[1:]:
            if 1.5 * spent >= seconds:
                return energy
        gain = self.history[-2][1] - energy
        return energy - gain * min(2, math.log2(seconds / spent)) if gain < math.inf else energy


class Timetable:
    """Shares a time limit: most to the method that is lowest at equal time, some to the rest.

    Rounds double while that pays. Otherwise they grow slowly, and half the work goes to restarts
    that are as long as the best round was.
    """

    def __init__(self, methods: list[Method], problem: Problem, seconds: float) -> None:
        self._accounts = {method: _Account(guess_seconds(method, problem)) for method in methods}
        self._leader, self._tolerance, self._seconds = methods[0], problem.tolerance, seconds
        self._started = 0

    def next_round(self, remaining: float) -> tuple[Method, float]:
        """The method and effort of a round that should end within `remaining` seconds."""
        head_start = self._started < _HEAD_START and remaining > 0.98 * self._seconds
        method = self._leader if head_start else min(self._accounts, key=self._weighted_finish)
        account = self._accounts[method]
        is_repeat = account.repeats_due >= account.winning_effort
        effort = account.winning_effort if is_repeat else account.effort
        account.repeats_due += -effort if is_repeat else effort
        fitting = max(1.0, 0.9 * remaining / account.seconds_per_effort)
        # While longer rounds keep winning, one that fills the time beats several that share it.
        if fitting < effort * (_LAST_LEAP if method == self._leader and account.gaining else 1):
            effort = min(MAX_EFFORT, fitting)
        self._started += 1
        account.booked_seconds += effort * account.seconds_per_effort
        return method, effort

    def finished(
        self,
        method: Method,
        effort: float,
        seconds: float,
        energy: float,
        keeps_valleys: bool,
    ) -> None:
        """Record that a round took `seconds` and reached `energy`."""
        account, seconds = self._accounts[method], max(seconds, 1e-6)
        spent, best = account.history[-1]
        account.history.append((spent + seconds, min(best, energy)))
        account.booked_seconds = max(account.booked_seconds, spent + seconds)
        account.seconds_per_effort = seconds / effort
        # A repeated result calls for more valleys, which a longer round of such a kind has.
        is_repeated = keeps_valleys and energy <= best + self._tolerance
        account.gaining = is_repeated or energy < best - self._tolerance
        if account.gaining:
            account.winning_effort, account.repeats_due = effort, 0.0
        growth = _GROWTH_AFTER_GAIN if account.gaining else _GROWTH
        account.effort = min(MAX_EFFORT, max(account.effort, effort * growth))
        for rival in self._accounts:
            if self._beats(self._accounts[rival], self._accounts[self._leader]):
                self._leader = rival

    def _beats(self, rival: _Account, leader: _Account) -> bool:
        if len(rival.history) == 1 or len(leader.history) == 1:
            return False
        both_spent = min(rival.history[-1][0], leader.history[-1][0])
        seconds = max(both_spent, rival.history[1][0], leader.history[1][0])
        return rival.energy_after(seconds) < leader.energy_after(seconds) - self._tolerance

    def _weighted_finish(self, method: Method) -> float:
        account = self._accounts[method]
        finish = account.booked_seconds + account.effort * account.seconds_per_effort
        return finish if method == self._leader else finish / _TRAILING_SHARE
