"""How the work is shared among the kinds of round, and how long each round is."""

import math
from dataclasses import dataclass, field

from isingbench.problems.model import Problem
from isingbench.solvers.memetic.params import Method

_ROUNDS = 6
_LARGE = 100_000
"""Terms past which each doubling of the problem costs the default plan a round."""
_HEAD_START = 3
_TRAILING_SHARE = 0.2
_GROWTH_AFTER_GAIN, _GROWTH = 2.0, 1.25
_LAST_LEAP = 6
_MOST_EFFORT = 2.0**16
_FIRST_ROUND_SECONDS = {
    "merge": (1e-6, 2e-6),
    "cross": (6e-7, 1e-7),
    "tabu": (1e-6, 2e-8),
    "loops": (3e-5, 3e-8),
}
"""A guess for each spin and each coupling, which stands until a round has been timed."""


def fixed_plan(methods: list[Method], rounds: int | None, terms: int) -> list[tuple[Method, float]]:
    """Each round's method and effort. The first method has `rounds`, and the others one fewer."""
    if rounds is None:
        rounds = max(2, _ROUNDS - max(0, math.ceil(math.log2(terms / _LARGE))))
    plan = [(methods[0], 1.0)]
    for level in range(1, rounds):
        plan += [(methods[0], 2.0**level), *((other, 2.0 ** (level - 1)) for other in methods[1:])]
    return plan


@dataclass
class _Account:
    seconds_per_effort: float
    effort: float = 1.0
    """Of the next round."""
    booked_seconds: float = 0.0
    """Spent, or expected of rounds that are running."""
    gaining: bool = False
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

    Rounds double while that pays, and otherwise grow slowly, which makes for many restarts.
    """

    def __init__(self, methods: list[Method], problem: Problem, seconds: float) -> None:
        self._accounts = {}
        for method in methods:
            per_spin, per_pair = _FIRST_ROUND_SECONDS[method]
            guess = 2e-4 + per_spin * problem.n_spins + per_pair * len(problem.pairs)
            self._accounts[method] = _Account(guess)
        self._leader, self._tolerance, self._seconds = methods[0], problem.tolerance, seconds
        self._started = 0

    def next_round(self, remaining: float) -> tuple[Method, float]:
        """The method and effort of a round that should end within `remaining` seconds."""
        head_start = self._started < _HEAD_START and remaining > 0.98 * self._seconds
        method = self._leader if head_start else min(self._accounts, key=self._weighted_finish)
        account = self._accounts[method]
        effort = account.effort
        fitting = max(1.0, 0.9 * remaining / account.seconds_per_effort)
        # While longer rounds keep winning, one that fills the time beats several that share it.
        if fitting < effort * (_LAST_LEAP if method == self._leader and account.gaining else 1):
            effort = min(_MOST_EFFORT, fitting)
        self._started += 1
        account.booked_seconds += effort * account.seconds_per_effort
        return method, effort

    def finished(self, method: Method, effort: float, seconds: float, energy: float) -> None:
        """Record that a round took `seconds` and reached `energy`."""
        account, seconds = self._accounts[method], max(seconds, 1e-6)
        spent, best = account.history[-1]
        account.history.append((spent + seconds, min(best, energy)))
        account.booked_seconds = max(account.booked_seconds, spent + seconds)
        account.seconds_per_effort = seconds / effort
        account.gaining = energy < best - self._tolerance
        growth = _GROWTH_AFTER_GAIN if account.gaining else _GROWTH
        account.effort = min(_MOST_EFFORT, max(account.effort, effort * growth))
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
