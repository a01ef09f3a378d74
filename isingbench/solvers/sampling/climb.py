"""Sampling rising sizes, each at the crossing of those before it."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from operator import add

import numpy as np

from isingbench.arrays import Floats
from isingbench.solvers.interface import Declined
from isingbench.solvers.kernels.randomness import REPLICAS
from isingbench.solvers.sampling.chain import Chain, Stopped
from isingbench.solvers.sampling.histogram import Histogram, Observable
from isingbench.solvers.sampling.scaling import MIN_SIZES, fit, linearised, partner
from isingbench.solvers.sampling.search import SEARCH_SAMPLES, Search
from isingbench.solvers.sampling.system import LANES, step_cost

SCAN_SHARE = 0.15
"""Of a time limit, for the table over a wide range of temperatures."""
SPARE_SECONDS = 0.04
"""Of a time limit, for the fit and the tables."""
_SAMPLES_PER_CHAIN = 150_000  # enough that equilibration takes a twentieth of its steps
_GLASS_SAMPLES, _ENSEMBLE_SAMPLES = 8 * REPLICAS, 32 * REPLICAS
"""From one chain of 64 instances. More would add less than new instances do."""
_PATCH_SAMPLES = 16 * REPLICAS
"""Of a size that has an edge of its own, whose effect is then as large as the noise."""
_SCOUT_SAMPLES = 2 * SEARCH_SAMPLES
"""Once a crossing has moved, to find where a size is worth sampling in full."""
_MAX_CHAINS = 16
_MIN_SAMPLES = 50_000  # what a size must be able to afford, to be worth its equilibration
_PREFERRED_SIZES = 4
_DESIGN_STEPS = 3
"""Toward the sharing of work that minimises the error of Tc. In the end that would leave only as
many sizes as parameters, and nothing to test the fit."""
_AMPLE_SIZES = 6
_MAX_MOVES = 6  # of one size's temperature, after a crossing that is out of its reach
_SECONDS_PER_INSTANCE, _SECONDS_PER_BOND = 4e-4, 5e-7  # nominal, to build one


class Climb:
    """The curves of one observable, from the crossing that `search` has found."""

    def __init__(self, search: Search, observable: Observable, multiple: int) -> None:
        self.search, self.study, self.ladder = search, search.study, search.ladder
        self.observable, self._multiple = observable, multiple
        self.curves: list[Histogram] = []
        self.is_short_of_samples = False
        self.has_moved = False
        """Whether a size crossed so far from where it was sampled that it was sampled again."""
        self._per_chain = _GLASS_SAMPLES if search.order == "overlap" else _ENSEMBLE_SAMPLES
        self._like = [search.system(size) for size in self.ladder.probes]
        self._times = {each.length: each.autocorrelation_time for each in search.nearest}

    def run(self, sizes: Sequence[int], samples: float) -> list[Histogram]:
        """The largest size gets `samples`, and smaller ones more, as far as work and time allow."""
        study, context = self.study, self.study.context
        work, temperature = study.work * self._speed(), self.search.crossing or 0.0
        kept_back = SCAN_SHARE * context.remaining() + SPARE_SECONDS
        if self.ladder.is_patchy:
            samples = min(samples, _PATCH_SAMPLES)
        left = self._affordable(list(sizes), min(samples, _MIN_SAMPLES), work)
        more = self._more(left)
        while left:
            costs = np.array([self.cost(size) for size in left])
            share = costs[0] * more[0] / (costs @ more)
            size = self.ladder.nearest(left[0], self._multiple, max([0, *self._sizes]))
            wanted, deadline = samples * more[0], math.inf
            if study.is_timed:
                deadline = context.elapsed() + share * (context.remaining() - kept_back)
            elif wanted * costs[0] > share * work:
                wanted, self.is_short_of_samples = share * work / costs[0], True
            if size is not None:
                moved = self._add(size, temperature, wanted, deadline, study.work * share)
                if moved is None:
                    break
                temperature = moved
            work, left, more = work - min(wanted * costs[0], share * work), left[1:], more[1:]
            context.progress(0.9 * (1 - len(left) / len(sizes)))
        if len(self.curves) < MIN_SIZES and study.is_timed:
            raise Stopped
        return self.curves

    def cost(self, size: int) -> float:
        """Nominal seconds for an independent sample, extrapolated from smaller sizes."""
        (small, large), length = self._like, self.ladder.length(size)
        power = math.log(length / large.length) / math.log(large.length / small.length)
        sites = large.n_sites * (large.n_sites / small.n_sites) ** power
        bonds = len(large.tables.bonds)
        bonds *= (bonds / len(small.tables.bonds)) ** power
        last = max(self._times)
        first = max((each for each in self._times if each < 0.8 * last), default=small.length)
        before, time = self._times[first], self._times[last]
        growth = math.log(time / before) / math.log(last / first)
        growth = min(max(growth, 0.4 if large.has_clusters else 2), 7)
        time = max(1, time * (length / last) ** growth)
        cost = step_cost(large, sites, bonds, length) * 2 * time / REPLICAS
        if self.ladder.is_ensemble:  # each chain also builds its instances, and equilibrates
            building = LANES * (_SECONDS_PER_INSTANCE + _SECONDS_PER_BOND * bonds)
            cost += (cost * 10 * REPLICAS + building) / self._per_chain
        return float(f"{cost:.3g}")

    @property
    def _sizes(self) -> list[int]:
        return [curve.size for curve in self.curves]

    def _speed(self) -> float:
        """Nominal seconds of work in a second of the time limit."""
        if not self.study.is_timed:
            return 1.0
        chain = self.study.chain(self._like[1], self.search.crossing or 1)
        start = self.study.context.elapsed()
        list(chain.run(32, 2))
        return (
            chain.steps * chain.system.step_cost / max(self.study.context.elapsed() - start, 1e-9)
        )

    def _affordable(self, sizes: list[int], samples: float, work: float) -> list[int]:
        """The leading `sizes` that `work` can pay for, less any that would be wasted."""

        def useful(leading: list[int]) -> list[int]:
            # The last size but one costs a quarter of the work, and has no weight in the fit.
            is_ample = len(leading) >= _AMPLE_SIZES and not self.ladder.is_patchy
            return leading[:-2] + leading[-1:] if is_ample else leading

        least = MIN_SIZES if self.ladder.is_ensemble else _PREFERRED_SIZES
        while len(sizes) > least:
            costs = np.array([self.cost(size) for size in useful(sizes)])
            if samples * costs @ self._more(useful(sizes)) <= work:
                break
            sizes.pop()
        return useful(sizes)

    def _more(self, sizes: list[int]) -> Floats:
        """The samples of each size, as a multiple of the last one's, for a typical fit."""
        if self.ladder.is_patchy:
            return np.ones(len(sizes))
        costs, lengths = np.array([(self.cost(n), self.ladder.length(n)) for n in sizes]).T
        powers = self.ladder.dim / 2, 0, -1.5, -2.5
        design, samples = lengths[:, None] ** np.array(powers), costs**-0.5
        for _ in range(_DESIGN_STEPS if len(sizes) > MIN_SIZES else 0):
            weights = np.linalg.pinv(design * np.sqrt(samples)[:, None])[0] * np.sqrt(samples)
            samples = np.maximum(abs(weights) / np.sqrt(costs), 1e-300)
        return np.asarray(samples / samples[-1]).clip(0.5, 200).round(1)

    def _add(
        self, size: int, temperature: float, samples: float, deadline: float, work: float
    ) -> float | None:
        """Sample a size. Gives the temperature for the next, or None if there can be none."""
        is_scouting = self.has_moved and samples > 4 * _SCOUT_SAMPLES
        for move in range(_MAX_MOVES + 1):
            is_scouting &= move < _MAX_MOVES
            wanted = _SCOUT_SAMPLES if is_scouting else samples
            if (curve := self._sampled(size, temperature, wanted, deadline, work)) is None:
                return None
            temperature = self._next_temperature(curve, is_first=not move)
            is_near = curve.covers(temperature, 0.5)
            if (is_near and not is_scouting) or self.study.context.elapsed() > deadline:
                break
            if not is_scouting:
                samples, self.has_moved = max(samples / 2, SEARCH_SAMPLES), True
            is_scouting = not is_near and samples > 4 * _SCOUT_SAMPLES
        assert curve is not None
        self.curves.append(curve)
        self._times[curve.length] = curve.autocorrelation_time
        return temperature

    def _next_temperature(self, curve: Histogram, is_first: bool) -> float:
        """Where the curve crosses a smaller size, or as far that way as it reaches."""
        temperature = curve.temperature
        smaller = partner(self.curves, curve) or next(iter(self.curves), None)
        if smaller is None or not smaller.covers(temperature):
            return temperature
        if self.ladder.is_patchy:  # one pair of patches may cross anywhere
            return _nudged([*self.curves, curve])
        (theirs, first), (ours, second) = smaller.at(temperature), curve.at(temperature)
        if abs(ours - theirs) < 2 * math.hypot(first, second):
            return temperature  # the crossing is no better known than that
        with suppress(Declined):
            if curve.covers(crossing := fit([smaller, curve]).temperature):
                return crossing
        if self.ladder.is_ensemble and not is_first:
            return temperature
        return float(f"{temperature * math.exp(math.copysign(curve.reach, ours - theirs)):.6g}")

    def _chain(self, size: int, temperature: float) -> Chain:
        """Without frustration, or with disorder, a transition is taken to be continuous."""
        chain = self.study.chain(system := self.search.system(size), temperature)
        if system.frustration and not (system.has_clusters or system.is_ensemble):
            with suppress(Stopped):
                chain.split(math.ceil(2 * self._times[max(self._times)]))
        return chain

    def _sampled(
        self, size: int, temperature: float, samples: float, deadline: float, work: float
    ) -> Histogram | None:
        study, threads = self.study, self.study.context.threads
        if self.ladder.is_ensemble:
            each, at_once = float(self._per_chain), 2 * threads
            count = max(1, round(min(samples, 1e15) / each))
        else:
            doublings = max(1, int(math.log2(min(samples, 1e15) / _SAMPLES_PER_CHAIN)))
            count = threads if study.is_timed else min(_MAX_CHAINS, 2**doublings)
            each, at_once = samples / count, threads
        total: Histogram | None = None
        for start in range(0, count, at_once):
            if study.context.elapsed() > deadline:
                break
            some = range(min(at_once, count - start))
            chains = [self._chain(size, temperature) for _ in some]
            parts = study.histograms(chains, self.observable, each, size, work, deadline)
            if not (all(parts) or study.is_timed):
                return None  # leaving out just the slow instances would bias the rest
            if found := list(filter(None, [total, *parts])):
                total = reduce(add, found)
        is_needed = study.is_timed and len(self.curves) < _PREFERRED_SIZES
        if is_needed and deadline < math.inf and (total is None or total.count < SEARCH_SAMPLES):
            # There is no good Tc without this size, so it takes time from the larger ones.
            chain = self._chain(size, temperature)
            (total,) = study.histograms([chain], self.observable, SEARCH_SAMPLES, size, math.inf)
        return total


def _nudged(curves: list[Histogram]) -> float:
    """From the last curve's temperature toward the crossing of all, by part of its reach."""
    last = curves[-1]
    if last.length < 1.5 * curves[0].length:
        return last.temperature
    step = linearised(curves, (), last.temperature).temperature / last.temperature - 1
    return float(f"{last.temperature * (1 + np.clip(step, -last.reach / 4, last.reach / 4)):.5g}")
