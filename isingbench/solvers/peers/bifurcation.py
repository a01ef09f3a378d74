"""Simulated bifurcation (Goto et al.) by the package simulated-bifurcation."""

import math
import time
import warnings
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from isingbench.arrays import Array, Spins
from isingbench.params import Params, Search
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Context, solver
from isingbench.solvers.peers.packages import dense_up_to, needs, require_setup_time
from isingbench.solvers.peers.rounds import Round, fill_time, take_reads

MAX_SPINS = 10_000
PACKAGE_AGENTS = 128
PACKAGE_STEPS = 10_000
PACKAGE_PRESSURE_SLOPE = 0.01
PACKAGE_WINDOW = 50
FIRST_STEPS = 20
SETUP_SECONDS_PER_ENTRY = 1.2e-8


class BifurcationParams(Params):
    agents: Annotated[int | None, Search(4, 256, log=True)] = Field(
        None, ge=1, description="States run together; 128, or down to 16 under a time limit"
    )
    max_steps: Annotated[int | None, Search(50, 20_000, log=True)] = Field(
        None, ge=1, description="Steps of a run; by default 10,000, or grown to fit a time limit"
    )
    mode: Annotated[Literal["ballistic", "discrete"], Search(choices=("ballistic", "discrete"))] = (
        Field("ballistic", description="Whether positions or their signs are coupled")
    )
    heated: Annotated[bool, Search(choices=(False, True))] = Field(
        False, description="Add thermal fluctuation"
    )
    time_step: Annotated[float, Search(0.05, 1.25, log=True)] = Field(
        0.1, gt=0, description="The integrator's step"
    )


@solver(
    "bifurcation",
    params=BifurcationParams,
    declines=dense_up_to(MAX_SPINS),
    restarts=False,
    libraries=needs("simulated-bifurcation", "torch"),
)
def bifurcate(problem: Problem, params: BifurcationParams, context: Context) -> Spins:
    """Simulated bifurcation by the package simulated-bifurcation."""
    import torch
    from simulated_bifurcation.optimizer import (
        SimulatedBifurcationEngine,
        SimulatedBifurcationOptimizer,
    )

    require_setup_time(context, SETUP_SECONDS_PER_ENTRY * problem.n_spins**2)
    tensor = torch.from_numpy(bifurcation_matrix(problem))
    is_timed = math.isfinite(context.remaining())
    # A step of many agents on a large dense matrix would leave a budget too few steps.
    fitted = min(PACKAGE_AGENTS, max(16, 2**14 // problem.n_spins))
    agents = params.agents or (fitted if is_timed else PACKAGE_AGENTS)
    is_package_run = not is_timed and params.max_steps is None

    def sample(steps: int, reads: int, seed: int) -> Round:
        # Otherwise the pressure peaks at the last step: stopped earlier, no spin has bifurcated.
        slope = PACKAGE_PRESSURE_SLOPE if is_package_run else 1 / (steps * params.time_step)
        optimizer = SimulatedBifurcationOptimizer(
            agents=agents,
            max_steps=steps,
            timeout=context.remaining(),
            engine=SimulatedBifurcationEngine.get_engine(params.mode),
            heated=params.heated,
            verbose=False,
            sampling_period=PACKAGE_WINDOW,
            convergence_threshold=PACKAGE_WINDOW,
        )
        optimizer.time_step, optimizer.pressure_slope = params.time_step, slope
        with (
            torch.random.fork_rng(devices=[]),
            warnings.catch_warnings(record=True, action="always") as caught,
        ):
            torch.default_generator.manual_seed(seed)
            spins = optimizer.run_integrator(tensor, early_stopping=is_package_run).T.numpy()
        # The package swallows Ctrl-C, and only warns of it.
        if any("interrupted" in str(warning.message) for warning in caught):
            raise KeyboardInterrupt
        if len(tensor) > problem.n_spins:  # a last spin stands for the field
            spins = spins[:, :-1] * spins[:, -1:]
        return Round(spins.astype(np.int8), time.time() - optimizer.start_time)

    if not is_timed:
        return take_reads(sample, context, params.max_steps or PACKAGE_STEPS, reads=1, batch=1)
    first = min(FIRST_STEPS, params.max_steps or FIRST_STEPS)
    return fill_time(sample, context, first, params.max_steps, batches=False)


def bifurcation_matrix(problem: Problem) -> Array:
    """-J as the package's integrator takes it, with a last row and column for any fields.

    The package's own conversion is slow, as it makes the dense matrix symmetric once more.
    """
    # The dynamics ignore scale, but float32 does not.
    scale = max(np.abs(problem.couplings).max(initial=0), np.abs(problem.fields).max()) or 1.0
    matrix = np.zeros((problem.n_spins + problem.fields.any(),) * 2, np.float32)
    first, second = problem.pairs.T
    matrix[first, second] = matrix[second, first] = problem.couplings / -scale
    if problem.fields.any():
        matrix[-1, :-1] = matrix[:-1, -1] = problem.fields / -scale
    return matrix
