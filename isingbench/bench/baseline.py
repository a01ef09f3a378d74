"""The SA baseline: one fixed protocol, whose mean and spread give every run's score."""

import uuid
from typing import Any

import numpy as np

from isingbench.arrays import Floats, Spins
from isingbench.params import Params
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Context, solver
from isingbench.store.folder import now

PROTOCOL = 1
SWEEPS = 10_000
SEED = 20_220_912
MOST_READS, FEWEST_READS = 1024, 128
# Work counts one for each spin and two for each coupling, in every sweep of every read.
FULL_WORK = 1.7e11
AUTOMATIC_WORK = 4e11


def work_per_read(problem: Problem) -> int:
    return SWEEPS * (problem.n_spins + 2 * len(problem.pairs))


def reads_for(problem: Problem) -> int:
    """1,024, or the multiple of 128 that fits `FULL_WORK`, and never under 128."""
    fitting = int(FULL_WORK / work_per_read(problem)) // FEWEST_READS * FEWEST_READS
    return min(MOST_READS, max(FEWEST_READS, fitting))


def is_automatic(problem: Problem) -> bool:
    """Whether the baseline is cheap enough to compute without being asked."""
    return FEWEST_READS * work_per_read(problem) <= AUTOMATIC_WORK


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
    )


def baseline_row(model_hash: str, energies_per_spin: Floats) -> dict[str, Any]:
    """The row of the table `baselines`."""
    return {
        "id": uuid.uuid4().hex,
        "model_hash": model_hash,
        "protocol": PROTOCOL,
        "reads": len(energies_per_spin),
        "mu": float(energies_per_spin.mean()),
        "sigma": float(energies_per_spin.std(ddof=1)),
        "quantiles": thinned(energies_per_spin).tolist(),
        "created_utc": now(),
    }


def thinned(values: Floats) -> Floats:
    """Sorted values; of more than 1,024, that many evenly spaced quantiles."""
    picks = np.linspace(0, len(values) - 1, min(len(values), MOST_READS))
    return np.asarray(np.sort(values)[picks.round().astype(int)])
