"""Blocks of up to 64 replicas of a problem, for solvers that are built on Metropolis sweeps."""

import math
from dataclasses import dataclass

import numpy as np

from isingbench.arrays import Array, Floats, Spins
from isingbench.problems.model import Problem
from isingbench.solvers.kernels.lanes import LANES, Rows, lane_energies, sweep_lanes, unpack
from isingbench.solvers.kernels.noise import seeded_streams

_EQUAL_SCALES = np.ones(LANES)


@dataclass(frozen=True)
class Model:
    """A problem in the form that the kernels read. Blocks and threads can share one."""

    problem: Problem
    rows: Rows
    sweep_seconds: float
    """A rough and repeatable guess at the time that one block takes for one sweep."""


def prepare(problem: Problem) -> Model:
    """Lay a problem out for sweeping."""
    matrix = problem.adjacency
    terms = np.abs(np.concatenate([problem.couplings, problem.fields[problem.fields != 0]]))
    largest = terms.max(initial=0)
    unit = math.ldexp(0.5, math.frexp(largest)[1])  # dividing by a power of two is exact
    precision = np.float32 if terms.min(initial=largest) > 1e-6 * largest else np.float64
    rows = Rows(
        starts=matrix.indptr.astype(np.uint32),
        neighbours=matrix.indices.astype(np.uint32),
        weights=(matrix.data / unit * 2).astype(precision),
        bases=((problem.fields - matrix @ np.ones(problem.n_spins)) / unit).astype(precision),
        unit=unit,
    )
    return Model(problem, rows, 1e-9 * (12 * problem.n_spins + 1.2 * matrix.nnz))


class Block:
    """`lanes` replicas, which start from random states, and their random numbers."""

    def __init__(self, model: Model, seed: int | np.random.SeedSequence, lanes: int = LANES):
        self.model, self.lanes = model, lanes
        source = np.random.PCG64(seed)
        self.streams = seeded_streams(source.random_raw())
        self.words: Array = source.random_raw(model.problem.n_spins)
        """uint64 (spins,): bit k of word i is spin i of lane k. It may be changed or replaced."""

    def sweep(self, temperatures: Floats, lane_scales: Floats = _EQUAL_SCALES) -> None:
        """One sweep at each of `temperatures`, times `lane_scales[k]` (64,) in lane k."""
        sweep_lanes(self.model.rows, self.words, self.streams, temperatures, lane_scales)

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
