"""The semidefinite lower bound, which is far tighter than the LP's on a dense problem.

With the fields on one more spin, `E = offset + s'Ws / 2`. For any y that makes `W + diag(y)`
positive semidefinite, `s'Ws >= -sum(y)`. Spins relaxed to unit vectors suggest a y, and a
Cholesky factorisation certifies it.
"""

import math

import numpy as np
from scipy.linalg.lapack import dpotrf

from isingbench.arrays import Array, Floats
from isingbench.problems.model import Problem
from isingbench.solvers.exact.budget import Budget

MOST_SPINS = 3000
RANK, ITERATIONS = 16, 150


def spectral_cost(problem: Problem) -> float:
    """In steps; infinite for a problem that is too large, or so sparse that the LP does better."""
    size = problem.n_spins
    if size > MOST_SPINS or len(problem.couplings) <= 4 * size:
        return math.inf
    return 1e7 + size**2 * (ITERATIONS + size / 30)


def spectral_bound(problem: Problem, budget: Budget) -> float:
    """A bound on the total energy; minus infinity if it was stopped first."""
    budget.spent += spectral_cost(problem)
    exponent = math.frexp(problem.magnitude)[1]
    matrix = np.pad(problem.adjacency.toarray(), (0, 1))
    matrix[-1, :-1] = matrix[:-1, -1] = problem.fields
    matrix = np.ldexp(matrix, -exponent)
    diagonal = _local_fields(matrix.astype(np.float32), budget)
    shift = 1e-3 * max(float(diagonal.mean()), 1e-9)
    while not budget.should_stop():
        np.fill_diagonal(matrix, diagonal + shift)
        if dpotrf(matrix.T, clean=False)[1] == 0:
            # A completed factorisation is exact for a matrix within (n + 1) u trace of this one.
            trace = float(matrix.trace()) * (1 + 2 * (len(matrix) + 1) ** 2 * 2.0**-53)
            return math.nextafter(problem.offset - math.ldexp(trace, exponent - 1), -math.inf)
        shift *= 3
    return -math.inf


def _local_fields(matrix: Array, budget: Budget) -> Floats:
    """The size of the field on each vector spin, once gradient steps have lowered the energy."""
    vectors = np.random.default_rng(0).standard_normal((len(matrix), RANK), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    probe, stiffness = vectors, 0.0
    for _ in range(8):  # the largest eigenvalue limits the step
        probe = matrix @ (probe / (np.linalg.norm(probe) + 1e-30))
        stiffness = float(np.linalg.norm(probe))
    previous = vectors
    for _ in range(ITERATIONS):
        if budget.should_stop():
            break
        moved = vectors + 0.8 * (vectors - previous) - matrix @ vectors / (1.2 * stiffness + 1e-30)
        previous, vectors = vectors, moved / (np.linalg.norm(moved, axis=1, keepdims=True) + 1e-30)
    return np.asarray(np.linalg.norm(matrix @ vectors, axis=1), np.float64)
