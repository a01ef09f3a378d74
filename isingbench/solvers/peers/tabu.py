"""Multistart tabu search by dwave-samplers."""

import math
import time
from typing import Annotated

from pydantic import Field

from isingbench.arrays import Spins
from isingbench.params import Params, Search
from isingbench.problems.dimod_models import states_of, to_dimod
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Context, solver
from isingbench.solvers.peers.packages import dense_up_to, needs, require_setup_time
from isingbench.solvers.peers.rounds import Round, fill_time, take_reads

MAX_SPINS = 5000
PACKAGE_MILLISECONDS = 20
SETUP_SECONDS_PER_ENTRY = 1e-7
SETUP_SECONDS_PER_COUPLING = 4e-7
UNLIMITED_RESTARTS = 10**6


class TabuParams(Params):
    tenure: Annotated[int | None, Search(2, 400, log=True)] = Field(
        None, ge=1, description="Moves for which a flip is tabu; by default 20, or spins / 4"
    )
    timeout: Annotated[int | None, Search(2, 5000, log=True)] = Field(
        None, ge=1, le=10**9, description="Milliseconds of a read; by default grown to a time limit"
    )
    num_restarts: int = Field(
        10, ge=0, le=10**9, description="Restarts in a read with no timeout and no time limit"
    )
    num_reads: int = Field(1, ge=1, description="Reads; a time limit takes as many as fit")


@solver(
    "dwave-tabu",
    params=TabuParams,
    declines=dense_up_to(MAX_SPINS),
    restarts=False,
    libraries=needs("dimod", "dwave-samplers"),
)
def dwave_tabu(problem: Problem, params: TabuParams, context: Context) -> Spins:
    """Multistart tabu search by D-Wave's dwave-samplers."""
    from dwave.samplers import TabuSampler

    setup_seconds = SETUP_SECONDS_PER_ENTRY * problem.n_spins**2
    setup_seconds += SETUP_SECONDS_PER_COUPLING * len(problem.pairs)
    require_setup_time(context, setup_seconds)
    sampler, model = TabuSampler(), to_dimod(problem)
    tenure = params.tenure and min(params.tenure, problem.n_spins - 1)

    def sample(milliseconds: int, reads: int, seed: int) -> Round:
        """0 milliseconds counts restarts instead, so that a seed repeats."""
        start = time.perf_counter()
        samples = sampler.sample(
            model,
            num_reads=reads,
            tenure=tenure,
            timeout=milliseconds or None,
            num_restarts=UNLIMITED_RESTARTS if milliseconds else params.num_restarts,
            seed=seed,
        )
        return Round(states_of(samples), min(milliseconds / 1000, time.perf_counter() - start))

    if math.isinf(context.remaining()):
        return take_reads(sample, context, params.timeout or 0, params.num_reads, batch=1)
    # A first read much shorter than the package's set-up would waste that set-up.
    worthwhile = max(PACKAGE_MILLISECONDS, 1000 * setup_seconds)
    first = max(1, int(min(params.timeout or worthwhile, 1000 * context.remaining() / 4)))
    # The package copies its matrix for each read, so a batch of reads would save nothing.
    return fill_time(sample, context, first, params.timeout, batches=False)
