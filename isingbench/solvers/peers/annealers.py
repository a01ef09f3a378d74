"""Simulated annealing by dwave-samplers and by OpenJij."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from isingbench.arrays import Spins
from isingbench.params import Params, Search
from isingbench.problems.dimod_models import states_of, to_dimod
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Context, solver
from isingbench.solvers.peers.packages import needs, require_setup_time
from isingbench.solvers.peers.rounds import Round, Sample, fill_time, take_reads

PACKAGE_SWEEPS = 1000
SLOWEST_SECONDS_PER_TERM = 2e-8
MAX_TEMPERATURES = 10**6


class AnnealerParams(Params):
    num_sweeps: Annotated[int | None, Search(30, 100_000, log=True)] = Field(
        None, ge=1, description="Sweeps of a read; by default 1,000, or grown to fit a time limit"
    )
    num_reads: int = Field(1, ge=1, description="Reads; a time limit takes as many as fit")
    beta_range: tuple[PositiveFloat, PositiveFloat] | None = Field(
        None, description="First and last 1/T, as a/b; by default the package derives them"
    )
    hot_factor: Annotated[float, Search(0.3, 100, log=True)] = Field(
        1.0, gt=0, description="Multiplies the first 1/T"
    )
    cold_factor: Annotated[float, Search(1e-3, 3, log=True)] = Field(
        1.0, gt=0, description="Multiplies the last 1/T"
    )


class DwaveParams(AnnealerParams):
    beta_schedule_type: Annotated[
        Literal["geometric", "linear"], Search(choices=("geometric", "linear"))
    ] = Field("geometric", description="How 1/T rises")
    randomize_order: bool = Field(False, description="Visit spins in random order")


@solver("dwave-sa", params=DwaveParams, restarts=False, libraries=needs("dimod", "dwave-samplers"))
def dwave_sa(problem: Problem, params: DwaveParams, context: Context) -> Spins:
    """Simulated annealing by D-Wave's dwave-samplers."""
    from dwave.samplers import SimulatedAnnealingSampler
    from dwave.samplers.sa.sampler import default_beta_range

    require_setup_time(context, 6e-6 * problem.n_spins + 1.5e-6 * len(problem.pairs))
    sampler, model = SimulatedAnnealingSampler(), to_dimod(problem)
    with warnings.catch_warnings(action="ignore"):  # of a model with no terms
        # The package would derive the range again in each call, in a Python loop.
        beta_range = _beta_range(params, lambda: default_beta_range(model))

    def sample(sweeps: int, reads: int, seed: int) -> Round:
        sweeps_per_beta = math.ceil(sweeps / MAX_TEMPERATURES)  # it lists the whole schedule
        samples = sampler.sample(
            model,
            beta_range=beta_range,
            num_reads=reads,
            num_sweeps=sweeps - sweeps % sweeps_per_beta,
            num_sweeps_per_beta=sweeps_per_beta,
            beta_schedule_type=params.beta_schedule_type,
            randomize_order=params.randomize_order,
            interrupt_function=context.should_stop,
            seed=seed,
        )
        return Round(states_of(samples), samples.info["timing"]["sampling_ns"] * 1e-9)

    return _anneal(sample, problem, params, context)


@solver("openjij-sa", params=AnnealerParams, restarts=False, libraries=needs("dimod", "openjij"))
def openjij_sa(problem: Problem, params: AnnealerParams, context: Context) -> Spins:
    """Simulated annealing by Jij's OpenJij."""
    import openjij

    require_setup_time(context, 5e-6 * problem.n_spins + 2e-7 * len(problem.pairs))
    sampler, model = openjij.SASampler(), openjij_model(problem)

    def derived_range() -> tuple[float, float]:
        schedule = sampler.sample(model, num_sweeps=4, seed=0).info["schedule"]
        return schedule["beta_min"], schedule["beta_max"]

    # Left to itself, the package shapes its schedule as well as the ends of it.
    is_default = params.beta_range is None and params.hot_factor == params.cold_factor == 1
    hot, cold = (None, None) if is_default else _beta_range(params, derived_range)

    def sample(sweeps: int, reads: int, seed: int) -> Round:
        samples = sampler.sample(
            model, beta_min=hot, beta_max=cold, num_sweeps=sweeps, num_reads=reads, seed=seed
        )
        seconds = samples.info["sampling_time"] * 1e-6
        # It scores each read in Python, which for a lone read is part of the call's fixed cost.
        if reads == 1:
            seconds = samples.info["execution_time"] * 1e-6
        return Round(states_of(samples), seconds)

    return _anneal(sample, problem, params, context)


def openjij_model(problem: Problem) -> Any:
    """OpenJij's sparse model, which from dictionaries or dimod it would build term by term."""
    from openjij.model.model import make_BinaryQuadraticModel
    from scipy.sparse import csr_matrix

    # Its layout is the upper triangle of J, then a last column of h that ends in 1.
    n_spins = problem.n_spins
    last_column = np.column_stack([np.arange(n_spins + 1), np.full(n_spins + 1, n_spins)])
    places = np.concatenate([problem.pairs, last_column])
    matrix = csr_matrix((np.concatenate([problem.couplings, problem.fields, [1]]), tuple(places.T)))
    model_type = make_BinaryQuadraticModel({0: 0}, {}, sparse=True)
    return model_type(matrix, list(range(n_spins)), 0.0, "SPIN")


def _beta_range(
    params: AnnealerParams, derived: Callable[[], Sequence[float]]
) -> tuple[float, float]:
    hot, cold = params.beta_range or derived()
    hot, cold = hot * params.hot_factor, cold * params.cold_factor
    return min(hot, cold), max(hot, cold)


def _anneal(sample: Sample, problem: Problem, params: AnnealerParams, context: Context) -> Spins:
    slowest_sweep = SLOWEST_SECONDS_PER_TERM * (problem.n_spins + len(problem.pairs))
    if math.isinf(context.remaining()):
        sweeps = params.num_sweeps or PACKAGE_SWEEPS
        batch = math.ceil(1 / (sweeps * slowest_sweep))
        return take_reads(sample, context, sweeps, params.num_reads, batch)
    first = params.num_sweeps or PACKAGE_SWEEPS
    if first * slowest_sweep > context.remaining():
        # A short round measures the package's speed before a long one is risked.
        first = min(PACKAGE_SWEEPS, math.ceil(context.remaining() / 4 / slowest_sweep)) or 1
    return fill_time(sample, context, first, params.num_sweeps)
