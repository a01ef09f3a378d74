"""What is left of a problem to search, once the spins that need no search are taken out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from isingbench.arrays import Spins
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Context

_MIN_SPINS, _MAX_MEAN_DEGREE = 1000, 16
_MIN_REMOVED_SHARE, _TIME_SHARE = 0.1, 0.2
_MIN_SPINS_WITH_HUB, _HUB_FACTOR = 128, 8


class Core(NamedTuple):
    problem: Problem
    lift: Callable[[Spins], Spins]
    """From a state of the core to the best state of the whole problem that it stands for."""


def whole(problem: Problem) -> Core:
    return Core(problem, lambda state: state)


def find_core(problem: Problem, context: Context) -> Core:
    """The problem itself, where there is too little to remove."""
    reduced = _sum_out(problem, context)
    pinned = _pin_hub(reduced.problem)
    return Core(pinned.problem, lambda state: reduced.lift(pinned.lift(state)))


def _sum_out(problem: Problem, context: Context) -> Core:
    """Sum out exactly the spins that have three neighbours or fewer, or one that dominates."""
    if problem.n_spins < _MIN_SPINS or len(problem.pairs) > _MAX_MEAN_DEGREE * problem.n_spins / 2:
        return whole(problem)
    degrees = np.diff(problem.adjacency.indptr) + (problem.fields != 0)
    if (degrees <= 3).mean() < _MIN_REMOVED_SHARE:
        return whole(problem)
    from isingbench.solvers.exact.budget import Budget
    from isingbench.solvers.exact.encoding import encode
    from isingbench.solvers.exact.reduction import reduce

    encoding, kept_seconds = encode(problem), (1 - _TIME_SHARE) * context.remaining()
    budget = Budget(should_stop=lambda: context.should_stop() or context.remaining() < kept_seconds)
    reduction = reduce(encoding.graph, budget)
    graph = reduction.graph
    ends, terms = np.column_stack([graph.tails, graph.heads]), graph.weights * float(encoding.unit)
    core = Problem.from_terms(graph.n_nodes, ends, terms)
    return Core(core, lambda state: encoding.spins(reduction.lift(state)))


def _pin_hub(problem: Problem) -> Core:
    """Turn into fields the couplings of a spin that stands for them, as in a QUBO made a cut.

    Without fields every state has a mirror image, so any one spin may be held up.
    """
    if problem.n_spins < _MIN_SPINS_WITH_HUB or problem.fields.any() or not len(problem.pairs):
        return whole(problem)
    matrix = problem.adjacency
    strengths = np.add.reduceat(np.abs(np.append(matrix.data, 0)), matrix.indptr[:-1])
    strengths *= np.diff(matrix.indptr) > 0
    hub = int(strengths.argmax())
    if strengths[hub] < _HUB_FACTOR * np.partition(strengths, -2)[-2]:
        return whole(problem)
    others = (problem.pairs != hub).all(axis=1)
    terms = problem.pairs[others], problem.couplings[others]
    core = Problem.from_terms(problem.n_spins, *terms, fields=matrix[[hub]].toarray()[0])
    is_hub = np.arange(problem.n_spins) == hub
    return Core(core, lambda state: np.where(is_hub, np.int8(1), state))
