"""Blocks of up to 64 replicas of a problem, for solvers that are built on Metropolis sweeps.

The kernel is chosen anew for each call, from the share of flips that the last one accepted. Only
a deadline can overrule that, so without one a seed gives the same states on any number of threads.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba.core import codegen, config

from isingbench.arrays import Array, Floats, Spins
from isingbench.problems.model import Problem
from isingbench.solvers.kernels import kept_fields
from isingbench.solvers.kernels.lanes import (
    LANES,
    Rounded,
    Rows,
    lane_energies,
    round_rows,
    sweep_lanes,
    unpack,
)
from isingbench.solvers.kernels.pacing import no_deadline
from isingbench.solvers.kernels.precision import lay_out
from isingbench.solvers.kernels.randomness import GENERATORS

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
HAS_MASKED_INT16 = "+avx512bw" in _FEATURES
"""Without it, turning words into masks takes the time that `Rounded` saves."""
_EQUAL_SCALES = np.ones(LANES)
_MAX_DENSE_SPINS = 8192  # 256 MiB in float32
_SWEEPS_PER_REFRESH = 1024  # kept fields gather rounding errors, about 1e-5 of them by then
_MIN_ROUNDED_DEGREE, _MAX_ROUNDED_DEGREE = 16, 1024  # longer rows are often summed twice
_MAX_SUMMED_AGAIN = 0.4  # beyond this share of the weights, rounding costs more than it saves

# Nanoseconds on one Zen 4 core; tests/benchmarks/test_sa.py times the kernels. These choose the
# kernel, and with it a seed's states, so a change needs a new protocol for the SA baseline.
_SITE_NS, _WEIGHT_BYTE_NS = 13, 0.25  # a sweep of all lanes
_ROUNDED_WEIGHT_NS, _DEGREE_PER_EXTRA_NS = 0.75, 3000
_KEPT_SITE_NS, _SPARSE_FLIP_NS, _NEIGHBOUR_NS = 0.5, 18, 0.55  # one replica with kept fields
_DENSE_FLIP_NS, _ROW_BYTE_NS = 7, 0.008
_ENERGY_TERM_NS = 2
_FLIPS_TO_START_KEEPING = 1.5  # per spin: half of all spins flip, at thrice the usual cost each


@dataclass(frozen=True)
class Model:
    """A problem in the form that the kernels read. Blocks and threads can share one."""

    problem: Problem
    rows: Rows
    near_tie: float
    """See `lay_out`."""
    sweep_seconds: float
    """Roughly, one sweep of all 64 lanes at once."""
    rounding_pays: bool
    remaining: Callable[[], float]
    """Seconds to the deadline."""

    def flip_seconds(self, lanes: int) -> tuple[float, float]:
        """Roughly, one flip with kept fields: spread to its neighbours, and along a whole row."""
        n_spins, width = self.problem.n_spins, max(4, self.rows.weights.itemsize)
        sparse = 1e-9 * (_SPARSE_FLIP_NS + _NEIGHBOUR_NS * len(self.rows.weights) / n_spins)
        # Many replicas share the cost of fetching the matrix, and hide each other's waits.
        dense = 1e-9 * (_DENSE_FLIP_NS + _ROW_BYTE_NS * width * n_spins) * (1 + 1.2 / lanes)
        return sparse, dense if n_spins <= _MAX_DENSE_SPINS else math.inf

    def kept_sweep_seconds(self, lanes: int, acceptance: float) -> float:
        """Roughly, one sweep of replicas whose fields are kept."""
        visits = 1e-9 * _KEPT_SITE_NS * (self.problem.n_spins + 32)  # half a tile is padding
        return lanes * (visits + acceptance * self.problem.n_spins * min(self.flip_seconds(lanes)))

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


def prepare(problem: Problem, remaining: Callable[[], float] = no_deadline) -> Model:
    """Lay a problem out for sweeping."""
    rows, near_tie = lay_out(problem)
    degree, precision = len(rows.weights) / problem.n_spins, rows.weights.dtype
    rounding_pays = precision == np.float32 and _MIN_ROUNDED_DEGREE <= degree <= _MAX_ROUNDED_DEGREE
    weight_ns = _WEIGHT_BYTE_NS * (1 + precision.itemsize)
    if rounding_pays:
        weight_ns = _ROUNDED_WEIGHT_NS + degree / _DEGREE_PER_EXTRA_NS
    sweep_seconds = 1e-9 * problem.n_spins * (_SITE_NS + weight_ns * degree)
    return Model(problem, rows, near_tie, sweep_seconds, rounding_pays, remaining)


class Block:
    """`lanes` replicas, which start from random states, and their random numbers."""

    def __init__(self, model: Model, seed: int | np.random.SeedSequence, lanes: int = LANES):
        self.model, self.lanes = model, lanes
        source = np.random.PCG64(seed)
        self.streams = np.random.PCG64(source.random_raw()).random_raw(2 * GENERATORS)
        self.words: Array = source.random_raw(model.problem.n_spins)
        """uint64 (spins,): bit k of word i is spin i of lane k. It may be changed or replaced."""
        self.energy_seconds = 1e-9 * _ENERGY_TERM_NS * (len(model.problem.pairs) + len(self.words))
        self._kept_seconds = model.kept_sweep_seconds(lanes, acceptance=0.25)
        self._kept: kept_fields.Kept | None = None
        self._kept_sweeps = 0
        # Rounding changes no flip, so this choice alone may depend on the processor.
        self._rounding_pays = model.rounding_pays and HAS_MASKED_INT16

    @property
    def sweep_seconds(self) -> float:
        """Roughly, the next sweep."""
        return min(self.model.sweep_seconds, self._kept_seconds)

    def sweep(
        self, temperatures: Floats, lane_scales: Floats = _EQUAL_SCALES, heat_bath: bool = False
    ) -> None:
        """One sweep at each of `temperatures`, times `lane_scales[k]` (64,) in lane k."""
        model, rows, sweeps = self.model, self.model.rows, len(temperatures)
        if self._kept_seconds >= model.sweep_seconds or self._is_too_late_to_keep_fields():
            acceptance = self._sweep_all_lanes(temperatures, lane_scales, heat_bath)
        else:
            arguments = self.words, self.streams, temperatures, lane_scales, heat_bath
            if self._kept is None or self._kept_sweeps >= _SWEEPS_PER_REFRESH:
                self._kept, self._kept_sweeps = kept_fields.all_down(rows, self.lanes), 0
            if rows.weights.dtype.kind == "f":
                self._kept_sweeps += sweeps
            sparse, dense = model.flip_seconds(self.lanes)
            if dense < sparse:
                flips = kept_fields.sweep_dense(model.tiles, rows.unit, self._kept, *arguments)
            else:
                flips = kept_fields.sweep_sparse(rows, self._kept, *arguments)
            acceptance = flips / self.lanes / max(1, sweeps * len(self.words))
        self._kept_seconds = model.kept_sweep_seconds(self.lanes, acceptance)

    def _sweep_all_lanes(self, temperatures: Floats, lane_scales: Floats, heat_bath: bool) -> float:
        """Returns the share of flips that were accepted."""
        rows, sweeps = self.model.rows, len(temperatures)
        rounded = self.model.rounded if self._rounding_pays else None
        flips, summed = sweep_lanes(
            rows, rounded, self.words, self.streams, temperatures, lane_scales, heat_bath
        )
        self._rounding_pays &= summed <= _MAX_SUMMED_AGAIN * sweeps * len(rows.weights)
        return flips / LANES / max(1, sweeps * len(self.words))

    def _is_too_late_to_keep_fields(self) -> bool:
        """They must first be summed, one replica at a time, and that cannot be cut short."""
        if self._kept is not None or (left := self.model.remaining()) == math.inf:
            return False
        return left < self.model.kept_sweep_seconds(self.lanes, _FLIPS_TO_START_KEEPING)

    def energies(self) -> Floats:
        """(lanes,): total energies."""
        return lane_energies(self.model.problem, self.words, self.lanes)

    def states(self) -> Spins:
        """(lanes, spins)."""
        return unpack(self.words, 0, self.lanes)

    def state(self, lane: int) -> Spins:
        """(spins,): one lane's state."""
        return unpack(self.words, lane, 1).reshape(-1)
