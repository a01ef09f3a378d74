"""What a round of any method works with: the problem's layouts, the clock, and its best state."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from isingbench.arrays import Array, Floats, Spins
from isingbench.problems.model import Problem
from isingbench.solvers.kernels.lanes import LANES, lane_energies, unpack
from isingbench.solvers.kernels.pacing import no_deadline, paced
from isingbench.solvers.kernels.randomness import random_word, random_words, uniform
from isingbench.solvers.kernels.replicas import Block, Model, prepare
from isingbench.solvers.kernels.temperatures import start_temperature
from isingbench.solvers.memetic import MAX_BAND, MemeticParams, recombination
from isingbench.solvers.memetic.methods import weighted_degree
from isingbench.solvers.memetic.moves.band import Band, build_band, new_walker, rises
from isingbench.solvers.memetic.moves.dense_sweeps import DenseBlock
from isingbench.solvers.memetic.moves.quick_sweeps import Pools, QuickBlock, plan_pools
from isingbench.solvers.memetic.moves.tiles import Tiles, build_tiles
from isingbench.solvers.memetic.moves.whole_numbers import (
    Scale,
    Sizes,
    fine_scale,
    measure,
    narrow_scale,
)

_SECONDS_BETWEEN_CHECKS = 0.005
_VERY_TANGLED, _MAX_TANGLE = 8, 12
_ROW_ENTRIES_PER_PAIR = 200  # that take as long to read as one coupling of 64 lanes
_LARGE, _DENSE_SHARE = 1000, 0.08  # spins, and of all pairs, from which rows are best read whole


class Replicas(Protocol):
    words: Array

    @property
    def sweep_seconds(self) -> float: ...

    def sweep(self, temperatures: Floats) -> None: ...


@dataclass(frozen=True)
class Layouts:
    """A problem in the forms that the kernels read, each built when it is first needed."""

    problem: Problem
    remaining: Callable[[], float] = no_deadline
    """Seconds to the deadline."""

    @cached_property
    def bonds(self) -> recombination.Bonds:
        return recombination.list_bonds(self.problem)

    @cached_property
    def model(self) -> Model:
        return prepare(self.problem, self.remaining)

    @cached_property
    def pools(self) -> Pools | None:
        return plan_pools(self.model)

    @cached_property
    def sizes(self) -> Sizes:
        return measure(self.problem)

    @cached_property
    def scale(self) -> Scale:
        """32 bits, unless those would round the terms and the sweeps need 64 too."""
        scale = fine_scale(self.sizes, is_wide=False)
        is_enough = scale.unit <= self.sizes.step or self.model.rows.weights.dtype != np.float64
        return scale if is_enough else fine_scale(self.sizes, is_wide=True)

    @cached_property
    def tiles(self) -> Tiles:
        return build_tiles(self.problem, self.scale)

    @cached_property
    def is_large_and_dense(self) -> bool:
        n_spins = self.problem.n_spins
        return (
            _LARGE**2 <= n_spins**2 <= min(2 * len(self.problem.pairs) / _DENSE_SHARE, 4 * MAX_BAND)
        )

    @property
    def sweeps_lanes_apart(self) -> bool:
        """Whether fewer replicas cost less."""
        if self.is_large_and_dense:
            return True
        return not self.pools and self.model.typical_sweep_seconds < self.model.sweep_seconds

    @cached_property
    def band(self) -> Band:
        is_narrowed = self.is_large_and_dense and self.problem.ice is None
        scale = narrow_scale(self.sizes, self.scale) if is_narrowed else self.scale
        return build_band(self.problem, scale)

    @cached_property
    def tangle(self) -> float:
        """Roughly, how much more a merge costs here than on a square lattice, beside a sweep."""
        if self.problem.n_spins < _LARGE or self.problem.ice is not None:
            return 1.0
        return min(_MAX_TANGLE, max(1.0, weighted_degree(self.problem) / 4) ** 3)

    @property
    def is_very_tangled(self) -> bool:
        return self.tangle > _VERY_TANGLED

    @cached_property
    def temperature(self) -> float:
        return start_temperature(self.problem)

    @cached_property
    def _all_down_energy(self) -> float:
        problem = self.problem
        return float(problem.couplings.sum() - problem.fields.sum() + problem.offset)

    def energies(self, words: Array, lanes: int) -> Floats:
        """(lanes,). A few states of a dense problem are quickest by its rows, where exact."""
        problem = self.problem
        are_few = lanes * problem.n_spins**2 <= _ROW_ENTRIES_PER_PAIR * len(problem.pairs)
        if not (self.is_large_and_dense and are_few and self.band.unit <= self.sizes.step):
            return lane_energies(problem, words, lanes)
        halves = np.empty(lanes)
        rises(self.band, *new_walker(self.band), unpack(words, 0, lanes), halves)
        return self._all_down_energy + 2 * self.band.unit * halves


@dataclass
class Round:
    """One population from its random start to its end, and the best state that it has held."""

    layouts: Layouts
    params: MemeticParams
    effort: float
    """The round's work, as a multiple of the first round's."""
    random: Array
    should_stop: Callable[[], bool]
    report: Callable[[float, Spins], None]
    energy: float = math.inf
    state: Spins | None = None
    owes_a_step: bool = False
    """Set-up may use up a time limit. One step is then taken anyway, lest the state be random."""
    keeps_valleys: bool = False
    """Whether a longer round of this kind would search more valleys, not just the same one."""
    lend: Callable[["Round", Array, int], None] = lambda round_, words, size: None
    """Is shown each generation of a merging population, and changes nothing in it."""

    @cached_property
    def breadth(self) -> float:
        """From -1/2 for cool, close breeding in many valleys to 1/2 for hot, wide breeding.

        Problems differ in which suits them, so rounds do too.
        """
        return uniform(self.random) - 0.5

    def offer(self, words: Array, energies: Floats) -> None:
        """Keep and report the lowest lane of `words`, if it is this round's best."""
        problem, lane = self.layouts.problem, int(energies.argmin())
        if energies[lane] < self.energy - problem.tolerance:
            self.energy = float(energies[lane])
            self.state = unpack(words[: problem.n_spins], lane, 1)[0]
            self.report(self.energy, self.state)

    def score(self, words: Array, lanes: int) -> Floats:
        """(lanes,): the energies of the first lanes of `words`, which are offered."""
        self.offer(words, energies := self.layouts.energies(words, lanes))
        return energies

    def random_words(self) -> Array:
        """64 random states."""
        return random_words(self.random, self.layouts.problem.n_spins)

    def new_block(self, lanes: int) -> Replicas:
        """Replicas in random states."""
        layouts, seed = self.layouts, int(random_word(self.random))
        if lanes < LANES and layouts.is_large_and_dense:
            return DenseBlock(layouts.band, seed, lanes)
        model, pools = layouts.model, layouts.pools
        return QuickBlock(model, pools, seed) if pools else Block(model, seed, lanes)

    def slices(self, tasks: Array, seconds_each: float) -> Iterator[Array]:
        """`tasks`, none of which can be cut short, in pieces for as long as another fits."""
        length = max(1, int(_SECONDS_BETWEEN_CHECKS / seconds_each))
        for start in range(0, len(tasks), length):
            is_late = self.should_stop() or (
                length == 1 and self.layouts.remaining() < seconds_each
            )
            if is_late and not self.owes_a_step:
                return
            self.owes_a_step = False
            yield tasks[start : start + length]

    def cooling(self, temperatures: Floats, seconds_each: float, share: float) -> Iterator[Floats]:
        """A schedule in pieces, thinned to `share` of the time left. A stop skips to its end."""
        length = int(_SECONDS_BETWEEN_CHECKS / seconds_each)
        steps = 0 if self.should_stop() else len(temperatures)
        if self.owes_a_step and not steps:
            yield temperatures[-1:]
        self.owes_a_step = False
        for piece in paced(steps, seconds_each, lambda: length, self.layouts.remaining, share):
            yield temperatures[piece.start : piece.stop : piece.step].copy()
            if self.should_stop() and piece[-1] < steps - 1:
                yield temperatures[-1:]
                return

    def anneal(self, block: Replicas, temperatures: Floats, share: float = 0.95) -> None:
        """One Metropolis sweep at each temperature, within `share` of the time left."""
        for piece in self.cooling(temperatures, block.sweep_seconds, share):
            block.sweep(piece)
