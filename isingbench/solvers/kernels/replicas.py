"""Blocks of up to 64 replicas of a problem, for solvers that are built on Metropolis sweeps."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from isingbench.arrays import Array, Floats, Spins
from isingbench.problems.model import Problem
from isingbench.solvers.kernels import kept_fields
from isingbench.solvers.kernels.lanes import LANES, Rows, lane_energies, sweep_lanes, unpack
from isingbench.solvers.kernels.noise import seeded_streams
from isingbench.solvers.kernels.precision import lay_out
from isingbench.solvers.kernels.rounded import HAS_MASKED_INT16, Rounded, round_rows, sweep_rounded

_EQUAL_SCALES = np.ones(LANES)
_MOST_DENSE_SPINS = 8192  # 256 MiB in float32
_SWEEPS_PER_REFRESH = 1024  # kept fields gather rounding errors, about 1e-5 of them by then
_ROUNDED_DEGREES = 16, 1024  # shorter rows gain little, and longer ones are often summed twice
_MOST_SUMMED_AGAIN = 0.4  # beyond this share of the weights, rounding costs more than it saves


@dataclass(frozen=True)
class Model:
    """A problem in the form that the kernels read. Blocks and threads can share one.

    Its times are formulas, not measurements, so what is decided by them is repeatable.
    """

    problem: Problem
    rows: Rows
    sweep_seconds: float
    """Roughly, one sweep of all 64 lanes at once."""
    rounding_pays: bool
    """Whether the lanes should sum `rounded` first."""

    def flip_seconds(self, lanes: int) -> tuple[float, float]:
        """Roughly, one flip with kept fields: spread to its neighbours, and along a whole row."""
        n_spins, width = self.problem.n_spins, max(4, self.rows.weights.itemsize)
        sparse = 1e-9 * (18 + 0.55 * len(self.rows.weights) / n_spins)
        # Many replicas share the cost of fetching the matrix, and hide each other's waits.
        dense = 1e-9 * (7 + 0.008 * width * n_spins) * (1 + 1.2 / lanes)
        return sparse, dense if n_spins <= _MOST_DENSE_SPINS else math.inf

    def kept_sweep_seconds(self, lanes: int, acceptance: float) -> float:
        """Roughly, one sweep of replicas whose fields are kept."""
        n_spins = self.problem.n_spins
        flips = acceptance * n_spins
        return lanes * (0.5e-9 * (n_spins + 32) + flips * min(self.flip_seconds(lanes)))

    @property
    def typical_sweep_seconds(self) -> float:
        """Roughly, one sweep of 64 replicas midway through an anneal, by the faster kernel."""
        return min(self.sweep_seconds, self.kept_sweep_seconds(LANES, 0.1))

    @cached_property
    def tiles(self) -> Array:
        return kept_fields.tiled_weights(self.rows)

    @cached_property
    def rounded(self) -> Rounded:
        return round_rows(self.rows)


def prepare(problem: Problem) -> Model:
    """Lay a problem out for sweeping."""
    rows, n_spins = lay_out(problem), problem.n_spins
    degree, width = len(rows.weights) / n_spins, rows.weights.itemsize
    fewest, most = _ROUNDED_DEGREES
    rounding_pays = rows.weights.dtype == np.float32 and fewest <= degree <= most
    per_weight = 0.75 + degree / 3000 if rounding_pays else 0.25 * (1 + width)
    return Model(problem, rows, 1e-9 * n_spins * (13 + per_weight * degree), rounding_pays)


class Block:
    """`lanes` replicas, which start from random states, and their random numbers."""

    def __init__(self, model: Model, seed: int | np.random.SeedSequence, lanes: int = LANES):
        self.model, self.lanes = model, lanes
        source = np.random.PCG64(seed)
        self.streams = seeded_streams(source.random_raw())
        self.words: Array = source.random_raw(model.problem.n_spins)
        """uint64 (spins,): bit k of word i is spin i of lane k. It may be changed or replaced."""
        self._acceptance = 0.25
        self._kept: kept_fields.Kept | None = None
        self._kept_sweeps = 0
        # Both lane kernels make the same flips, so this choice alone may depend on the processor.
        self._rounding_pays = model.rounding_pays and HAS_MASKED_INT16

    @property
    def sweep_seconds(self) -> float:
        """Roughly, the next sweep."""
        return min(self.model.sweep_seconds, self._kept_sweep_seconds())

    @property
    def energy_seconds(self) -> float:
        """Roughly, `energies`."""
        return 2e-9 * (len(self.model.problem.couplings) + len(self.words))

    def sweep(
        self, temperatures: Floats, lane_scales: Floats = _EQUAL_SCALES, heat_bath: bool = False
    ) -> None:
        """One sweep at each of `temperatures`, times `lane_scales[k]` (64,) in lane k.

        The share of flips that the last call accepted decides which kernel is the faster.
        """
        model, sweeps = self.model, len(temperatures)
        arguments = self.words, self.streams, temperatures, lane_scales, heat_bath
        if self._kept_sweep_seconds() >= model.sweep_seconds:
            flips = self._sweep_lanes(temperatures, lane_scales, heat_bath) / LANES
        else:
            if self._kept is None or self._kept_sweeps >= _SWEEPS_PER_REFRESH:
                self._kept, self._kept_sweeps = kept_fields.all_down(model.rows, self.lanes), 0
            if model.rows.weights.dtype.kind == "f":
                self._kept_sweeps += sweeps
            sparse, dense = model.flip_seconds(self.lanes)
            if dense < sparse:
                flips = kept_fields.sweep_dense(
                    model.tiles, model.rows.unit, self._kept, *arguments
                )
            else:
                flips = kept_fields.sweep_sparse(model.rows, self._kept, *arguments)
            flips /= self.lanes
        self._acceptance = flips / max(1, sweeps * len(self.words))

    def energies(self) -> Floats:
        """(lanes,): total energies."""
        problem = self.model.problem
        energies = lane_energies(problem.pairs, problem.couplings, problem.fields, self.words)
        return energies[: self.lanes] + problem.offset

    def states(self) -> Spins:
        """(lanes, spins)."""
        return unpack(self.words, 0, self.lanes)

    def state(self, lane: int) -> Spins:
        """(spins,): one lane's state."""
        return unpack(self.words, lane, 1).reshape(-1)

    def _sweep_lanes(self, temperatures: Floats, lane_scales: Floats, heat_bath: bool) -> int:
        rows = self.model.rows
        arguments = self.words, self.streams, temperatures, lane_scales, heat_bath
        if not self._rounding_pays:
            return sweep_lanes(rows, *arguments)
        flips, summed_again = sweep_rounded(rows, self.model.rounded, *arguments)
        summed = len(temperatures) * len(rows.weights)
        self._rounding_pays = summed_again <= _MOST_SUMMED_AGAIN * summed
        return flips

    def _kept_sweep_seconds(self) -> float:
        return self.model.kept_sweep_seconds(self.lanes, self._acceptance)
