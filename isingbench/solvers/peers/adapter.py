"""Any dimod sampler as a solver."""

import math
from typing import Any

from isingbench.arrays import Spins
from isingbench.problems.dimod_models import states_of, to_dimod
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Context
from isingbench.solvers.peers.rounds import round_seeds


def sample_dimod(sampler: Any, problem: Problem, context: Context, **options: Any) -> Spins:
    """Call `sampler.sample(model, **options)`: once, or while a time limit has room for a call.

    A sampler that lists `seed` among its parameters gets a new one each time.
    """
    model = to_dimod(problem)
    takes_seed = "seed" in (getattr(sampler, "parameters", None) or {})
    seeds = round_seeds(context)
    while True:
        start = context.elapsed()
        seeded = {"seed": next(seeds)} if takes_seed else {}
        states = states_of(sampler.sample(model, **(seeded | options)))
        context.report(states)
        if context.should_stop() or not context.elapsed() - start < context.remaining() < math.inf:
            return states
