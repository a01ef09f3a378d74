"""One finite problem, which has no Tc: its cooling curve, and the peak of its specific heat."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from isingbench.arrays import Floats
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Declined
from isingbench.solvers.kernels.randomness import REPLICAS
from isingbench.solvers.sampling.chain import Chain, Stopped
from isingbench.solvers.sampling.histogram import Histogram, Observable, jackknife
from isingbench.solvers.sampling.search import SEARCH_SAMPLES, cooling
from isingbench.solvers.sampling.study import Study
from isingbench.solvers.sampling.system import lone_system, mean_field_temperature

NOT_A_TC = "One finite problem has no Tc; for that, give a family that has sizes."
_MIN_STEPS = 1500  # to cool a problem that equilibrates at once
_WORK_SHARE = 0.04  # of the effort, for equilibrating at one temperature
_POINTS = 9
_TOP = 0.85  # the part of a peak that a cubic describes
_MAX_ZOOMS = 4


class Peak(NamedTuple):
    temperature: float
    error: float
    height: float


class Specimen:
    """Temperatures are in `unit`."""

    def __init__(self, problem: Problem, study: Study, observable: Observable) -> None:
        self.problem, self.study, self.observable = problem, study, observable
        self.system, self.unit = lone_system(problem)
        if (needed := _MIN_STEPS * self.system.step_cost) > study.work:
            raise Declined(
                f"it is too large to cool; give a time limit of {math.ceil(10 * needed)} s"
            )
        self.histograms: list[Histogram] = []
        self.is_frozen = False
        self._work = _WORK_SHARE * study.effort

    def cool(self) -> Iterator[Chain]:
        """The chain at each temperature, for as long as it equilibrates."""
        problem, context = self.problem, self.study.context
        hottest = 1.5 * (mean_field_temperature(problem) + abs(problem.fields).max()) / self.unit
        temperatures = list(cooling(float(f"{hottest:.3g}"), problem, self.unit))
        chain = self.study.chain(self.system, hottest)
        deadline = context.elapsed() + context.remaining() / 2
        for temperature in temperatures:
            chain.move_to(temperature)
            if not self._measure([chain], SEARCH_SAMPLES / 2, deadline):
                self.is_frozen = True
                break
            context.progress(0.5 * len(self.histograms) / len(temperatures))
            yield chain
        if len(self.histograms) < 3:
            raise (
                Stopped
                if self.study.is_timed
                else Declined("it does not equilibrate even when hot")
            )

    def at(self, temperature: float) -> Chain | None:
        """A new chain, if it equilibrates with time to spare."""
        chain, context = self.study.chain(self.system, temperature), self.study.context
        deadline = context.elapsed() + context.remaining() / 2
        return chain if self._measure([chain], REPLICAS, deadline, patience=4) else None

    def peak(self, samples: float) -> Peak | None:
        """The highest of the specific heat, after `cool`. None if that is at either end."""
        points, context = self.histograms[::-1], self.study.context
        heats = np.array([_heat(each)[0] for each in points])
        if not 0 < (top := int(heats.argmax())) < len(points) - 1:
            return None
        known = list(points)
        for zoom in range(_MAX_ZOOMS + 1):
            low, high, is_resolved = _top_range(known)
            is_last = is_resolved or zoom == _MAX_ZOOMS
            time = max(each.autocorrelation_time for each in points[top - 1 : top + 2])
            affordable = self.study.effort / 3 / _POINTS / (2 * time * self.system.step_cost)
            wanted = min(samples / _POINTS, affordable * REPLICAS) if is_last else 0
            chains = [self.study.chain(self.system, at) for at in np.geomspace(low, high, _POINTS)]
            deadline = context.elapsed() + 0.95 * context.remaining()
            found = self._measure(chains, max(wanted, SEARCH_SAMPLES), deadline, patience=4)
            if is_last or not found:
                break
            known = sorted(known + found, key=lambda each: each.temperature)
        return _summit(found if len(found) > 5 else points[top - 1 : top + 2])

    def _measure(
        self, chains: list[Chain], samples: float, deadline: float, patience: float = 1
    ) -> list[Histogram]:
        size, work = self.problem.n_spins, patience * self._work
        found = self.study.histograms(chains, self.observable, samples, size, work, deadline)
        self.histograms += filter(None, found)
        return list(filter(None, found))


def _heat(histogram: Histogram) -> Floats:
    return histogram.energy_and_heat(histogram.temperature)[1]


def _top_range(points: list[Histogram]) -> tuple[float, float, bool]:
    """Where the specific heat falls to `_TOP` on each side, and whether points resolve that."""
    logs, heats = np.array([(math.log(p.temperature), _heat(p)[0]) for p in points]).T
    top = int(heats.argmax())
    below = np.flatnonzero(heats < _TOP * heats[top])
    left, right = below[below < top].max(initial=-1), below[below > top].min(initial=len(heats))
    is_resolved, ends = right - left > 3, []
    for outer, inner in (left, left + 1), (right, right - 1):
        if not 0 <= outer < len(heats):
            ends.append(logs[inner])
        elif is_resolved:
            ends.append(np.interp(_TOP * heats[top], heats[[outer, inner]], logs[[outer, inner]]))
        else:
            ends.append(logs[outer])
    return float(f"{math.exp(ends[0]):.5g}"), float(f"{math.exp(ends[1]):.5g}"), bool(is_resolved)


def _summit(points: list[Histogram]) -> Peak:
    """The top of a quartic in ln T. The error includes how far a cubic puts it from there."""
    logs, heats = np.log([p.temperature for p in points]), np.array([_heat(p) for p in points])
    grid = np.linspace(-1, 1, 4001)
    middle, half = (logs.max() + logs.min()) / 2, np.ptp(logs) / 2

    def tops(degree: int) -> tuple[Floats, float]:
        curves = np.vander(grid, degree + 1) @ np.polyfit((logs - middle) / half, heats, degree)
        return np.exp(middle + half * grid[curves.argmax(axis=0)]), float(curves[:, 0].max())

    if len(points) == 3:
        temperatures, height = tops(2)
        return Peak(float(temperatures[0]), float(temperatures[0] * half / 2), height)
    temperatures, height = tops(4)
    temperature, error = jackknife(temperatures)
    return Peak(temperature, math.hypot(error, (tops(3)[0][0] - temperature) / 2), height)
