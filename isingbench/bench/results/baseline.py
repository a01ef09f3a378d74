"""The SA baseline: one fixed protocol, whose mean and spread give every run's score."""

from isingbench.arrays import Spins
from isingbench.params import Params
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Context, solver

PROTOCOL = 1
SWEEPS = 10_000
SEED = 20_220_912
MAX_READS, MIN_READS = 1024, 128
# Work counts one for each spin and two for each coupling, in every sweep of every read.
FULL_WORK = 1.7e11
AUTOMATIC_WORK = 4e11


def work_per_read(problem: Problem) -> int:
    return SWEEPS * (problem.n_spins + 2 * len(problem.pairs))


def reads_for(problem: Problem) -> int:
    """1,024, or the multiple of 128 that fits `FULL_WORK`, and never under 128."""
    fitting = int(FULL_WORK / work_per_read(problem)) // MIN_READS * MIN_READS
    return min(MAX_READS, max(MIN_READS, fitting))


def is_automatic(problem: Problem) -> bool:
    """Whether the baseline is cheap enough to compute without being asked."""
    return MIN_READS * work_per_read(problem) <= AUTOMATIC_WORK


@solver("SA baseline", restarts=False)
def protocol(problem: Problem, params: Params, context: Context) -> Spins:
    from isingbench.solvers.annealing import anneal, start_temperature

    return anneal(
        problem,
        sweeps=SWEEPS,
        reads=reads_for(problem),
        t_start=start_temperature(problem),
        t_end=0.0,
        schedule="linear",
        seed=SEED,
        threads=context.threads,
        should_stop=context.should_stop,
        packed=False,  # a seed's states are part of the protocol
    )
