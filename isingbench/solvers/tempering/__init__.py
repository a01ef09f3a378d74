"""Parallel tempering: replicas on a ladder of temperatures, which swap places."""

import math
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from isingbench.arrays import Floats
from isingbench.params import Params, Search
from isingbench.problems.model import Problem
from isingbench.solvers.cooling import default_sweeps
from isingbench.solvers.interface import Context, Result, solver
from isingbench.solvers.temperatures import WIDE_RANGE, freezing_temperature, start_temperature

_MOST_HOUDAYER_DEGREE = 7
_MOST_BLOCKS = 8
_RUNGS_PER_BLOCK = 32  # two copies of the ladder share 64 lanes


class TemperingParams(Params):
    sweeps: int | None = Field(
        None,
        ge=1,
        le=10**12,
        description="sweeps per replica; none: fill the time limit, or up to 10,000 without one",
    )
    rungs: Annotated[int | None, Search(choices=(8, 16, 32, 64, 128))] = Field(
        None, ge=2, le=512, description="temperatures on the ladder; none: by the problem's size"
    )
    t_min: float | None = Field(
        None, gt=0, le=1e300, description="lowest temperature; none: derived"
    )
    t_max: float | None = Field(None, gt=0, description="highest temperature; none: as sa starts")
    houdayer: Annotated[bool | None, Search(choices=(True, False))] = Field(
        None, description="cluster moves between replicas; none: where the graph is sparse"
    )

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.t_min and self.t_max and self.t_min >= self.t_max:
            raise ValueError("t_min is not below t_max; lower t_min, or swap them")
        return self


def first_ladder(problem: Problem, params: TemperingParams, most_blocks: int) -> Floats:
    """Geometric, with rungs in proportion to sqrt(spins), as the spread of the energy is."""
    hottest = params.t_max or max(start_temperature(problem), 2 * (params.t_min or 0))
    frozen = freezing_temperature(problem)
    if hottest < WIDE_RANGE * frozen:  # else, weak parts of the problem order far below the rest
        frozen = hottest / 20
    wanted = math.sqrt(problem.n_spins)
    rungs = 16 if wanted < 16 else _RUNGS_PER_BLOCK * max(1, min(most_blocks, round(wanted / 32)))
    coldest = max(params.t_min or frozen, hottest * 1e-290)
    return np.geomspace(coldest, hottest, params.rungs or rungs)


@solver(params=TemperingParams)
def tempering(problem: Problem, params: TemperingParams, context: Context) -> Result:
    """Parallel tempering on a self-spacing ladder, with Houdayer moves on sparse graphs."""
    from isingbench.solvers.kernels.replicas import prepare
    from isingbench.solvers.tempering.search import search

    model, timed = prepare(problem), context.remaining() < math.inf
    # A long ladder is of no use unless there is time for a thousand sweeps of it.
    affordable = (context.remaining() if timed else 10) / (1000 * model.typical_sweep_seconds)
    ladder = first_ladder(problem, params, int(min(_MOST_BLOCKS, affordable)))
    sparse = 2 * len(problem.pairs) <= _MOST_HOUDAYER_DEGREE * problem.n_spins
    houdayer = sparse if params.houdayer is None else params.houdayer
    sweeps: float = params.sweeps or math.inf
    threads = context.threads
    if not timed:
        blocks = math.ceil(len(ladder) / _RUNGS_PER_BLOCK)
        sweeps = params.sweeps or default_sweeps(blocks * model.typical_sweep_seconds)
        threads = 1  # a thread runs an ensemble of its own, and the states must not depend on it
    return search(model, ladder, houdayer, sweeps, threads, context)
