"""Simulated annealing."""

from typing import Annotated

from pydantic import Field

from isingbench.arrays import Spins
from isingbench.params import Params, Search
from isingbench.problems.model import Problem
from isingbench.solvers.annealing import Shape, anneal, start_temperature
from isingbench.solvers.interface import Context, solver


class AnnealingParams(Params):
    sweeps: Annotated[int | None, Search(10, 30_000, log=True)] = Field(
        None, ge=1, le=10**12, description="sweeps in each read"
    )
    reads: int | None = Field(None, ge=1, le=10**7, description="independent anneals")
    t_start: float | None = Field(None, ge=0, description="first temperature")
    t_end: float = Field(0.0, ge=0, description="last temperature")
    schedule: Shape = Field("linear", description="how the temperature falls")


@solver(params=AnnealingParams)
def sa(problem: Problem, params: AnnealingParams, context: Context) -> Spins:
    """Single-spin Metropolis annealing of many replicas at once."""
    return anneal(
        problem,
        sweeps=params.sweeps or 10_000,
        reads=params.reads or 128,
        t_start=start_temperature(problem) if params.t_start is None else params.t_start,
        t_end=params.t_end,
        schedule=params.schedule,
        seed=context.seed,
        threads=context.threads,
        should_stop=context.should_stop,
    )
