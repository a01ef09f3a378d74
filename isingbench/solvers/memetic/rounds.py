"""What one round of the search works with."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from isingbench.arrays import Array, Floats, Spins
from isingbench.problems.model import Problem
from isingbench.solvers.kernels.lanes import lane_energies, unpack
from isingbench.solvers.kernels.replicas import Block, Model, prepare
from isingbench.solvers.memetic import draws
from isingbench.solvers.memetic.band import Band, build_band
from isingbench.solvers.memetic.params import MemeticParams
from isingbench.solvers.memetic.recombination import Graph, build_graph
from isingbench.solvers.temperatures import start_temperature

_SECONDS_BETWEEN_CHECKS = 0.005


@dataclass(frozen=True)
class Layouts:
    """A problem in the forms that the kernels read, each built when it is first needed."""

    problem: Problem

    @cached_property
    def graph(self) -> Graph:
        return build_graph(self.problem.pairs, self.problem.couplings, self.problem.fields)

    @cached_property
    def model(self) -> Model:
        return prepare(self.problem)

    @cached_property
    def band(self) -> Band:
        matrix = self.problem.adjacency
        return build_band(matrix.indptr, matrix.indices, matrix.data, self.problem.fields)

    @cached_property
    def temperature(self) -> float:
        return start_temperature(self.problem)

    def energies(self, words: Array, lanes: int) -> Floats:
        """(lanes,): the total energies of the first lanes of `words`."""
        problem = self.problem
        energies = lane_energies(problem.pairs, problem.couplings, problem.fields, words)
        return energies[:lanes] + problem.offset


@dataclass
class Round:
    """One population from its random start to its end, and the best state that it has held."""

    layouts: Layouts
    params: MemeticParams
    effort: float
    """Its length, in first rounds."""
    random: Array
    should_stop: Callable[[], bool]
    remaining: Callable[[], float]
    report: Callable[[float, Spins], None]
    energy: float = math.inf
    state: Spins | None = None

    @cached_property
    def breadth(self) -> float:
        """From -1/2 for cool, close breeding in many valleys to 1/2 for hot, wide breeding.

        Problems differ in which suits them, so rounds do too.
        """
        return draws.uniform(self.random) - 0.5

    def offer(self, words: Array, energies: Floats) -> None:
        """Keep and report the lowest lane of `words`, if it is this round's best."""
        problem, lane = self.layouts.problem, int(energies.argmin())
        if energies[lane] < self.energy - problem.tolerance:
            self.energy = float(energies[lane])
            self.state = unpack(words[: problem.n_spins], lane, 1)[0]
            self.report(self.energy, self.state)

    def score(self, words: Array, lanes: int) -> Floats:
        """(lanes,): the energies of the first lanes of `words`, which are offered."""
        energies = self.layouts.energies(words, lanes)
        self.offer(words, energies)
        return energies

    def random_words(self) -> Array:
        """64 random states."""
        return draws.words(self.random, self.layouts.problem.n_spins)

    def new_block(self, lanes: int) -> Block:
        """Replicas in random states."""
        return Block(self.layouts.model, int(draws.word(self.random)), lanes)

    def slices(self, steps: Array, seconds_each: float) -> Iterator[Array]:
        """`steps` in pieces of a few milliseconds, until the run is told to stop."""
        length = max(1, int(_SECONDS_BETWEEN_CHECKS / seconds_each))
        for start in range(0, len(steps), length):
            if self.should_stop():
                return
            yield steps[start : start + length]

    def paced(self, temperatures: Floats, seconds_each: float, share: float) -> Iterator[Floats]:
        """`slices` of a schedule, thinned if it would take more than `share` of the time left."""
        allowed, done, place = share * (at_start := self.remaining()), 0, 0
        length = max(1, int(_SECONDS_BETWEEN_CHECKS / seconds_each))
        while place < len(temperatures) and not self.should_stop():
            stride = 1
            if done and allowed < math.inf:
                spent = at_start - self.remaining()
                affordable = max(1.0, done * (allowed - spent) / max(spent, 1e-9))
                stride = max(1, round((len(temperatures) - place) / affordable))
            piece = temperatures[place + stride - 1 :: stride][:length]
            yield piece
            done, place = done + len(piece), place + stride * len(piece)
        if 0 < place < len(temperatures):
            yield np.zeros(1)  # a state that is left hot is of no use

    def anneal(self, block: Block, temperatures: Floats, share: float = 0.95) -> None:
        """One Metropolis sweep at each temperature, within `share` of the time left."""
        for piece in self.paced(temperatures, block.sweep_seconds, share):
            block.sweep(piece)
