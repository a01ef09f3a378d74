"""Which kinds of round suit a problem, judged by its couplings alone."""

import numpy as np

from isingbench.problems.model import Problem
from isingbench.solvers.memetic import Method, unsuitable

_SPARSE_DEGREE, _MERGEABLE_DEGREE = 8, 64
_DENSE_SHARE = 0.05  # of all pairs
_TINY, _SMALL = 64, 300
"""Spins up to which tabu search is the quickest on a sparse graph, and on any dense one."""
_MAX_TABU_FIRST = 1000
_SAMPLED_PAIRS = 200_000
_MIN_OPPOSED, _MIN_FIELDS = 0.6, 0.2  # of the sum of all |couplings|


def choose_methods(problem: Problem) -> list[Method]:
    """The methods worth a share of the time, the likeliest first."""
    methods = _by_graph(problem)
    if methods[0] == "loops" or not _has_penalties(problem) or unsuitable(problem, "swap"):
        return methods
    return ["swap", *sorted(methods, key=lambda method: method != "tabu")[:2]]


def _has_penalties(problem: Problem) -> bool:
    """Whether the couplings look like those of constraints that are stated as penalties.

    Such couplings mostly oppose what the fields ask for. If the constraint is that half of the
    spins be up there are no fields, but every pair is coupled.
    """
    stride, n_spins = len(problem.pairs) // _SAMPLED_PAIRS | 1, problem.n_spins
    is_complete = len(problem.pairs) >= 0.45 * n_spins * (n_spins - 1) > 0
    if not is_complete and not problem.fields.any():
        return False
    couplings, (first, second) = problem.couplings[::stride], problem.pairs[::stride].T
    total = np.abs(couplings).sum()
    if is_complete and couplings.sum() > _MIN_OPPOSED * total:
        return True
    if np.abs(problem.fields).sum() < _MIN_FIELDS * 2 * stride * total:
        return False
    signs = np.sign(problem.fields)
    return bool(couplings @ (signs[first] * signs[second]) > _MIN_OPPOSED * total)


def _by_graph(problem: Problem) -> list[Method]:
    degree = 2 * len(problem.pairs) / problem.n_spins
    if degree <= _SPARSE_DEGREE:
        return ["tabu", "merge", "cross"] if problem.n_spins <= _TINY else ["merge", "cross"]
    if not unsuitable(problem, "loops"):
        return ["loops", "merge", "cross"]
    methods: list[Method] = ["cross"]
    if degree >= _DENSE_SHARE * problem.n_spins and not unsuitable(problem, "tabu"):
        goes_first = problem.n_spins <= _SMALL or problem.n_spins < min(4 * degree, _MAX_TABU_FIRST)
        methods.insert(0 if goes_first else 1, "tabu")
    if problem.geometry is not None or weighted_degree(problem) <= _SPARSE_DEGREE:
        methods.insert(0, "merge")
    elif degree <= _MERGEABLE_DEGREE or (degree < problem.n_spins / 2 and _is_in_pieces(problem)):
        methods.append("merge")
    return methods


def _is_in_pieces(problem: Problem) -> bool:
    """Whether the couplings form separate graphs. Merging takes the best parent for each."""
    from scipy.sparse.csgraph import connected_components

    # In a symmetric matrix the strong components are the same, and need no transpose.
    labels = connected_components(problem.adjacency, connection="strong")[1]
    return bool(np.count_nonzero(np.bincount(labels) > 1) > 1)


def weighted_degree(problem: Problem) -> float:
    """The degree of a graph whose equal couplings have the same sum and sum of squares."""
    sizes = np.abs(problem.couplings[:: (stride := len(problem.pairs) // _SAMPLED_PAIRS | 1)])
    if not sizes.any():
        return 0.0
    sizes /= sizes.max()
    return float(2 * stride * sizes.sum() ** 2 / np.square(sizes).sum() / problem.n_spins)
