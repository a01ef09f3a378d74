"""Simulated annealing, as Kwon et al. (2022) use it for their baseline."""

import math
from importlib.util import find_spec
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from isingbench.arrays import Spins
from isingbench.params import Params, Search
from isingbench.problems.model import Problem
from isingbench.solvers.annealing import Annealer, Device
from isingbench.solvers.cooling import FEWEST_USEFUL_SWEEPS, default_sweeps
from isingbench.solvers.interface import Context, solver
from isingbench.solvers.temperatures import Schedule, Shape, start_temperature

MOST_RETURNED_SPINS = 10**9
MOST_GPU_NEIGHBOURS = 256
_DEFAULT_READS = 128


class AnnealingParams(Params):
    sweeps: Annotated[int | None, Search(10, 30_000, log=True)] = Field(
        None,
        ge=1,
        le=10**12,
        description="sweeps per read; none: fill the time limit, or up to 10,000 without one",
    )
    reads: int | None = Field(
        None,
        ge=1,
        le=10**7,
        description="independent anneals; none: 128, or 64 per thread under a time limit",
    )
    t_start: float | None = Field(
        None,
        ge=0,
        le=1e300,
        description="first temperature; none: the problem's own, or its typical field",
    )
    t_end: float = Field(0.0, ge=0, le=1e300, description="last temperature")
    schedule: Annotated[Shape | None, Search(choices=("linear", "geometric"))] = Field(
        None, description="how T falls; none: linear, unless the terms' scales lie far apart"
    )
    heat: Annotated[float, Search(0.2, 2, log=True)] = Field(
        1.0, gt=0, le=1e6, description="a factor on the first temperature, for tuning in any units"
    )
    device: Device = Field("cpu", description="cuda: an NVIDIA GPU, for 1,000 reads or more")

    @model_validator(mode="after")
    def _cools(self) -> Self:
        if self.t_start is not None and self.t_end > self.heat * self.t_start:
            raise ValueError("t_end is above t_start; lower t_end, or swap them")
        return self


def has_gpu() -> bool:
    """Whether `device=cuda` can run here."""
    if find_spec("triton") is None:
        return False
    import torch

    return torch.cuda.is_available()


def _declines(problem: Problem, params: AnnealingParams) -> str | None:
    most_reads = MOST_RETURNED_SPINS // problem.n_spins
    if params.reads and params.reads > most_reads:
        return f"{params.reads:,} reads would not fit in a gigabyte; use at most reads={most_reads}"
    if params.device == "cpu":
        return None
    if np.bincount(problem.pairs.ravel()).max(initial=0) > MOST_GPU_NEIGHBOURS:
        return f"device=cuda takes up to {MOST_GPU_NEIGHBOURS} couplings per spin; use device=cpu"
    if not has_gpu():
        return "device=cuda needs a GPU, and a CUDA build of torch with Triton; use device=cpu"
    return None


def _libraries(params: AnnealingParams) -> tuple[str, ...]:
    return ("torch",) if params.device == "cuda" else ()


@solver(params=AnnealingParams, declines=_declines, libraries=_libraries)
def sa(problem: Problem, params: AnnealingParams, context: Context) -> Spins:
    """Single-spin Metropolis annealing, of 64 replicas at a time."""
    start = params.heat * (start_temperature(problem) if params.t_start is None else params.t_start)
    schedule = Schedule.of(problem, max(start, params.t_end), params.t_end, params.schedule)
    annealer = Annealer(
        problem,
        context.seed,
        context.threads,
        params.device,
        context.should_stop,
        context.report,
        context.progress,
    )
    if context.remaining() == math.inf:
        sweeps = params.sweeps or default_sweeps(annealer.sweep_seconds)
        reads = params.reads or max(_DEFAULT_READS, annealer.usual_reads)
        return annealer.in_sweeps(schedule, reads, sweeps)
    reads = min(annealer.threads * annealer.usual_reads, MOST_RETURNED_SPINS // problem.n_spins)
    if params.sweeps:
        is_first_try = context.elapsed() < context.remaining()
        states = annealer.in_sweeps(schedule, params.reads or reads, params.sweeps)
        if is_first_try and not context.remaining():
            context.note("the time limit cut the anneals short; leave sweeps out to fit them to it")
        return states
    if context.remaining() < FEWEST_USEFUL_SWEEPS * annealer.sweep_seconds:
        reads = annealer.threads  # one read gets several times the sweeps that 64 would
    return annealer.in_time(schedule, params.reads or reads, context.remaining)
