"""How much work a run does when none is given, and how much fits a time limit."""

import math
from typing import NamedTuple

from isingbench.problems.model import Problem
from isingbench.solvers.evae import EvaeParams
from isingbench.solvers.evae.dataset import DATA_SHARE
from isingbench.solvers.evae.network import MIN_DECODED
from isingbench.solvers.interface import Context
from isingbench.solvers.kernels.lanes import LANES
from isingbench.solvers.kernels.pacing import Cost, require_time
from isingbench.solvers.kernels.replicas import prepare

_LINEAR_STEPS = 20_000
_SAMPLING_SHARE = 0.1  # of a time limit, for one stage's samples
_MIN_SWEEPS = 30
_INNER_SPINS = 650  # the inner layers cost as much as this many spins do in the outer ones
_STATES_PER_UPDATE = 128  # Adam's update costs as much as this many more states in a batch
_STATES_PER_RUN = 1024  # the same for building the network, and for the losses at the end


class _Pace(NamedTuple):
    """Seconds for one state on one core.

    To measure them again, time `Trainer.step`, and `Network.sample` with `Problem.energies`, on a
    sparse and a dense problem.
    """

    step: Cost
    sample: Cost
    inner_spins: int


_PACES = {
    "deep": _Pace(Cost(5e-8, 2e-10), Cost(2e-8, 5e-10), _INNER_SPINS),
    "linear": _Pace(Cost(5e-9, 2e-10), Cost(8e-9, 5e-10), 0),
}


def default_steps(params: EvaeParams, n_spins: int) -> int:
    """For the deep network, the same work from 640 to 2,150 spins."""
    if params.network == "linear":
        return _LINEAR_STEPS
    return min(12_000, max(5400, 5400 * (2150 + _INNER_SPINS) // (n_spins + _INNER_SPINS)))


def fit_to_limit(problem: Problem, params: EvaeParams, context: Context, gpu: bool) -> EvaeParams:
    """Lower `sweeps` and `samples` to their shares of a time limit, or decline it.

    A step or a stage's sampling cannot be cut short, so two must fit. Halving keeps the keys
    of cached data sets few, and many rough states teach more than a few good ones.
    """
    if (seconds := context.remaining()) == math.inf:
        return params
    *costs, inner_spins = _PACES[params.network]
    step, sample = (cost.seconds(problem) + cost.per_spin * inner_spins for cost in costs)
    two_steps = 0 if gpu or params.weights else 2 * (params.batch + _STATES_PER_UPDATE)
    require_time(context, (two_steps + _STATES_PER_RUN) * step + 2 * MIN_DECODED * sample)
    sweep = prepare(problem).typical_sweep_seconds * params.states / LANES / context.threads
    fitted = {
        "sweeps": _halved(params.sweeps, _MIN_SWEEPS, DATA_SHARE * seconds / sweep),
        "samples": _halved(params.samples, MIN_DECODED, _SAMPLING_SHARE * seconds / sample),
    }
    return params.model_copy(update=fitted)


def _halved(count: int, minimum: int, affordable: float) -> int:
    while count > affordable and count // 2 >= minimum:
        count //= 2
    return count
