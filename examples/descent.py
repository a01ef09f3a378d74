"""A solver and a problem of one's own.

bench run --problem examples/descent.py::ring:n=101 --solver examples/descent.py::descent
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from isingbench import Context, Params, Problem, Search, problem, solver


class DescentParams(Params):
    starts: int = 16
    share: Annotated[float, Search(0.02, 0.9)] = 0.3


@solver(params=DescentParams)
def descent(problem: Problem, params: DescentParams, context: Context) -> NDArray[np.int64]:
    """Flips a random share of the unhappy spins until none is left."""
    random = np.random.default_rng(context.seed)
    spins = random.choice([-1, 1], (params.starts, problem.n_spins))
    while not context.should_stop():
        unhappy = spins * (problem.fields + spins @ problem.adjacency) > problem.tolerance
        if not unhappy.any():
            break
        spins[unhappy & (random.random(spins.shape) < params.share)] *= -1
    return spins


class RingParams(Params):
    n: int = 11


@problem(params=RingParams)
def ring(params: RingParams) -> Problem:
    """An antiferromagnetic ring, which is frustrated when n is odd."""
    return Problem.from_terms(params.n, [(i, (i + 1) % params.n) for i in range(params.n)], 1.0)
