"""512 independent Markov chains on one system at one temperature."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple, get_args

import numpy as np

from isingbench.arrays import Array, Floats, Spins
from isingbench.errors import InputError, unknown
from isingbench.problems.lattices.ising import ising
from isingbench.problems.model import Lattice, LatticeKind, Problem
from isingbench.solvers.interface import Declined
from isingbench.solvers.kernels.randomness import GENERATORS, REPLICAS, WORDS, binary_digits
from isingbench.solvers.kernels.vectors import aligned_zeros
from isingbench.solvers.sampling import layout, measuring
from isingbench.solvers.sampling.measuring import LANE, Blocks
from isingbench.solvers.sampling.moves import PackedSpins
from isingbench.solvers.sampling.system import LANES, MAX_PACKED_DEGREE, System, lone_system

EQUILIBRATION_TIMES = 15
"""Autocorrelation times discarded at the start, which leaves e^-15 of the first state."""
SPACING_TIMES = 6
"""Autocorrelation times between states that count as independent."""
_SECONDS_PER_CALL = 0.01  # nominal, between looks at `should_stop`
_MAX_RECORDS_PER_CALL = 48  # what is computed from them stays in the cache
_WINDOW = 16  # records from which an autocorrelation time is measured
_SURELY_ORDERED = 0.85  # of a temperature near the transition
_ODD_LANES = np.uint64(0xAAAA_AAAA_AAAA_AAAA)
_BY_LANE = np.argsort(LANE, kind="stable").reshape(LANES, WORDS).T


class Stopped(Declined):
    """The chain was told to stop."""

    def __str__(self) -> str:
        return "the time limit is too short to find a Tc; raise it or drop it"


class Records(NamedTuple):
    """Measurements of every replica at successive times."""

    energies: Floats
    """(records, REPLICAS): totals, without the offset."""
    magnetisations: Array
    """(records, blocks, REPLICAS): the order parameter in each block, in float32.

    Their mean is that of the whole system.
    """


class Chain:
    """Work raises `Stopped` once `should_stop` says so.

    A `Lattice` is its ferromagnet, in units of J. Replicas start in order, or at random where the
    order parameter is an overlap.
    """

    def __init__(
        self,
        system: System | Problem | Lattice,
        temperature: float,
        seed: int | np.random.SeedSequence,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> None:
        self.system, self._unit = (system, 1.0) if isinstance(system, System) else _system(system)
        self._should_stop, self._random = should_stop, np.random.default_rng(seed)
        self.n_sites = self.system.n_sites
        n_frozen = len(self.system.tables.bonds) * self.system.has_clusters
        rows = self.n_sites + 1, n_frozen + 1, self.n_sites + 1, 1, 4
        arrays = [aligned_zeros((count, WORDS), np.dtype(np.uint64)) for count in rows]
        words = self._random.bit_generator.random_raw
        self._packed = PackedSpins._make([*arrays, words(2 * GENERATORS), words(1)])
        self._packed.random_state[:], self._packed.spins[:-1] = words((4, WORDS)), words(WORDS)
        if self.system.order == "overlap":
            self.scramble()
        self.steps = 0
        self.move_to(temperature)

    def carry_over(self, system: System) -> None:
        """Go on from the present states with other moves, on the same spins and bonds."""
        self.system = system
        self.move_to(self.temperature)

    def scramble(self) -> None:
        """Give every replica a random state."""
        self._packed.spins[:-1] = self._random.bit_generator.random_raw((self.n_sites, WORDS))

    def split(self, cold_steps: int) -> None:
        """Scramble half of the replicas. The others stay in order, or get `cold_steps` to find it.

        Either phase outlives a first-order transition. With both there, that shows as slowness.
        """
        temperature = self.temperature
        if self.system.order == "overlap":
            self.move_to(_SURELY_ORDERED * temperature)
            list(self.run(1, cold_steps))
            self.move_to(temperature)
        random = self._random.bit_generator.random_raw((self.n_sites, WORDS))
        self._packed.spins[:-1] ^= random & _ODD_LANES

    def clone(self) -> None:
        """Give the replicas of each instance one state."""
        self._packed.spins[:] = self._packed.spins[:, :1]

    def move_to(self, temperature: float) -> None:
        """Go on from the present states at another temperature."""
        if not temperature > 0:
            raise InputError("a chain needs a temperature above 0")
        system, self.temperature = self.system, float(temperature)
        scaled = self.temperature / self._unit
        flip_digits, strengths = None, system.strengths if system.has_clusters else None
        if system.weights is None:
            costs = 2 * np.arange(MAX_PACKED_DEGREE + 1)[:, None] - 4 * np.arange(3)
            flip_digits = np.array([binary_digits(np.exp(-c.clip(0) / scaled)) for c in costs])
        chances = -np.expm1(-2 * (strengths.values if strengths else np.ones(1)) / scaled)
        bond_digits = np.array([binary_digits(chance) for chance in chances[:, None]])
        by_weight = system.weights if system.has_clusters and not strengths else None
        self._moves = flip_digits, system.weights, strengths, bond_digits, by_weight, scaled
        self.autocorrelation_time = math.nan
        """In steps, of the energy or the squared order, whichever is slower. See `equilibrate`."""
        self.is_equilibrated = False

    def run(self, records: int, spacing: int = 1, blocks: int = 1) -> Iterator[Records]:
        """Measure a grid of `blocks` along each axis after every `spacing` steps, a few at a time.

        A step is a Metropolis sweep, with a Wolff move where there is little frustration, or with
        the system's regions.
        """
        grid, regions = _blocks(self.system, blocks), self.system.regions
        affordable = 1 if regions else max(1, int(_SECONDS_PER_CALL / self.system.step_cost))
        at_once = min(max(1, affordable // spacing), _MAX_RECORDS_PER_CALL)
        for start in range(0, records, at_once):
            count = min(at_once, records - start)
            energies = np.empty((count, REPLICAS))
            sums = np.empty((count, len(grid.starts) - 1, REPLICAS), np.float32)  # exact to 2^24
            for done in range(0, spacing, affordable):
                if self._should_stop():
                    raise Stopped
                if regions:
                    spins, streams = self._packed.spins[:-1], self._packed.streams
                    regions.redraw(spins, streams, self.temperature / self._unit, self.steps)
                steps, tables = min(affordable, spacing - done), self.system.tables
                work = self.steps, steps, grid, energies, sums
                measuring.advance(*(tables, self._packed, *self._moves, *work))
                self.steps += count * steps
            sums *= np.float32(sums.shape[1] / self.n_sites)
            yield Records(energies if self._unit == 1 else energies * self._unit, sums)

    def equilibrate(self, max_steps: float = math.inf) -> "Chain":
        """Run for `EQUILIBRATION_TIMES` autocorrelation times, as measured on the later half.

        If `max_steps` are not enough, `is_equilibrated` stays false.
        """
        first, spacing = self.steps, 1
        window: deque[Floats] = deque(maxlen=2 * _WINDOW)
        while True:
            for records in self.run(_WINDOW // 2 if window else _WINDOW, spacing):
                window += list(np.stack([records.energies, records.magnetisations[:, 0] ** 2], 1))
            later = np.array(window)[len(window) // 2 :].swapaxes(0, 1)
            time = max(map(self._autocorrelation_time, later))
            self.autocorrelation_time, steps = spacing * time, self.steps - first
            self.is_equilibrated = steps >= EQUILIBRATION_TIMES * self.autocorrelation_time
            if self.is_equilibrated or steps >= max_steps:
                return self
            if len(window) == window.maxlen:  # thinned, so that memory does not grow
                window, spacing = deque(list(window)[1::2], window.maxlen), 2 * spacing

    def _autocorrelation_time(self, series: Floats) -> float:
        if self.system.is_ensemble:  # instances differ in their means, and always will
            series = series - series.mean(axis=0)[_BY_LANE].mean(axis=0)[LANE]
        return autocorrelation_time(series)

    def states(self) -> Spins:
        """(REPLICAS, sites): the spins now."""
        pieces = self._packed.spins[:-1].view(np.uint16).T
        down = pieces >> np.arange(16, dtype=np.uint16)[:, None, None] & 1
        pattern = self.system.pattern[LANE] if self.system.is_ensemble else self.system.pattern
        return (1 - 2 * down.reshape(REPLICAS, -1).astype(np.int8)) * pattern

    def independent_states(self, count: int) -> Spins:
        """(count, sites): equilibrium states, independent of each other and of earlier calls."""
        if not self.is_equilibrated:
            self.equilibrate()
        states = np.empty((count, self.n_sites), np.int8)
        for start in range(0, count, REPLICAS):
            list(self.run(1, math.ceil(SPACING_TIMES * self.autocorrelation_time)))
            states[start : start + REPLICAS] = self.states()[: count - start]
        if not self.system.has_fields:
            # The sign of an ordered lattice stays, or turns at every Wolff move: draw it anew.
            states *= self._random.choice(np.array([-1, 1], np.int8), (count, 1))
        return states


def _system(given: Problem | Lattice) -> tuple[System, float]:
    """The system, and its unit of energy."""
    if isinstance(given, Lattice):
        if given.kind not in get_args(LatticeKind):
            raise unknown("lattice", given.kind, get_args(LatticeKind))
        given = ising(L=np.asarray(given.size).item(), lattice=given.kind)
    if not len(given.couplings):
        raise InputError("a chain needs a problem with couplings")
    return lone_system(given)


@lru_cache(maxsize=8)
def _blocks(system: System, blocks: int) -> Blocks:
    numbers, count = layout.block_numbers(system.places, blocks)
    sites = np.argsort(numbers, kind="stable")
    pairs = np.column_stack([sites, np.full_like(sites, len(sites))]).astype(np.uint32)
    starts = np.searchsorted(numbers[sites], np.arange(count + 1))
    return Blocks(pairs, starts, np.zeros(len(sites), np.uint64), system.order == "overlap")


def autocorrelation_time(series: Floats) -> float:
    """Of `series` (times, replicas): 1/2 plus its autocorrelations, out to five times that sum.

    A series holds one independent sample in every two of these times.
    """
    deviations = series - series.mean()
    variance, time = np.mean(deviations**2), 0.5
    for lag in range(1, len(series)):
        if variance <= (1e-6 * series[0, 0]) ** 2 or lag > 5 * time:  # or only rounding varies
            break
        time += float(np.mean(deviations[lag:] * deviations[:-lag]) / variance)
    return max(time, 0.5)
