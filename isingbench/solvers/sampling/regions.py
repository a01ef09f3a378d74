"""`thermo`'s regions, which include the loop flips of an ice, as a move of 512 packed replicas."""

import math
from dataclasses import dataclass

import numpy as np

from isingbench.arrays import Array
from isingbench.problems.model import Problem
from isingbench.solvers.kernels.lanes import LANES
from isingbench.solvers.kernels.randomness import WORDS
from isingbench.solvers.thermo.clusters import strongest_pattern
from isingbench.solvers.thermo.ladder import anneal
from isingbench.solvers.thermo.limits import Limits
from isingbench.solvers.thermo.moves import Moves, choose_moves, cover_seconds

_RUNGS = 24  # of the anneal that finds the spins that move together


@dataclass(frozen=True, eq=False)
class RegionMove:
    """Temperatures are in `unit`."""

    moves: Moves
    unit: float

    @classmethod
    def of(
        cls,
        problem: Problem,
        unit: float,
        coldest: float,
        seed: np.random.SeedSequence,
        limits: Limits,
    ) -> "RegionMove | None":
        """For temperatures down to `coldest`. None where regions do not suit the problem."""
        moves = choose_moves(problem, strongest_pattern(problem), coldest * unit, None, math.inf)
        if not moves.width:
            return None
        anneal(moves, np.array([1 / (coldest * unit)]), _RUNGS, seed, limits)
        return cls(moves, unit)

    def cost(self, n_sites: float, n_bonds: float) -> float:
        """Nominal seconds for `redraw`, on a problem like this one."""
        return WORDS * cover_seconds(n_sites, n_bonds, self.moves.width)

    def redraw(self, spins: Array, streams: Array, temperature: float, step: int) -> None:
        """One cover of regions in every replica of `spins` (sites, WORDS), set where down."""
        beta = 1 / (temperature * self.unit)
        cycle, area, ups = self.moves.cycle(beta, beta), self.moves.work_area(), ~spins.T.copy()
        for words in ups:
            self.moves.redraw(words, streams, np.full(LANES, beta), cycle, step, area)
        spins[:] = ~ups.T
