"""Which kinds of round suit a problem, judged from its graph alone."""

import numpy as np

from isingbench.problems.model import Problem
from isingbench.solvers.memetic.params import Method

MAX_BAND = 2**26
"""Entries in the dense rows that tabu search and loop moves read, at four bytes each."""
_SPARSE_DEGREE = 8
_MERGEABLE_DEGREE = 64
_DENSE_SHARE = 0.05
_TINY, _SMALL = 64, 300
"""Spins up to which tabu search is the quickest on a sparse graph, and on any dense one."""


def unsuitable(problem: Problem, method: str) -> str | None:
    """Why `method` cannot run on `problem`, if it cannot."""
    if method == "loops" and (problem.geometry is None or problem.geometry.ends is None):
        return "method=loops needs islands that meet at vertices; use method=auto"
    if method in ("tabu", "loops") and problem.n_spins**2 > MAX_BAND:
        reach = int(np.diff(problem.pairs).max(initial=0))
        if problem.n_spins * (2 * reach + 1) > MAX_BAND:
            return f"method={method} would need over {MAX_BAND >> 18} MB here; use method=auto"
    return None


def choose_methods(problem: Problem) -> list[Method]:
    """The methods worth a share of the time, the likeliest first."""
    degree = 2 * len(problem.pairs) / problem.n_spins
    if degree <= _SPARSE_DEGREE:
        return ["tabu", "merge", "cross"] if problem.n_spins <= _TINY else ["merge", "cross"]
    if not unsuitable(problem, "loops"):
        return ["loops", "merge", "cross"]
    methods: list[Method] = ["cross"]
    if degree >= _DENSE_SHARE * problem.n_spins and not unsuitable(problem, "tabu"):
        methods.insert(
            0 if problem.n_spins <= _SMALL or degree > problem.n_spins / 4 else 1, "tabu"
        )
    if problem.geometry is not None or _weighted_degree(problem) <= _SPARSE_DEGREE:
        methods.insert(0, "merge")
    elif degree <= _MERGEABLE_DEGREE:
        methods.append("merge")
    return methods


def _weighted_degree(problem: Problem) -> float:
    """The degree of a graph whose equal couplings have the same sum and sum of squares."""
    sizes = np.abs(problem.couplings)
    sizes /= sizes.max()
    return float(2 * sizes.sum() ** 2 / np.square(sizes).sum() / problem.n_spins)
