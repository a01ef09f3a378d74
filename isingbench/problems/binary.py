"""Between spins and bits: `x = (1 + s) / 2`."""

import math
from dataclasses import replace

import numpy as np

from isingbench.arrays import Floats
from isingbench.problems.model import Objective, Problem

QUBO = Objective("qubo", 1.0)


def from_binary(terms: Problem) -> Problem:
    """The Ising model whose energy is the value of `terms` when its variables are bits."""
    quarters = replace(terms, couplings=terms.couplings / 4)
    halves = terms.fields / 2
    offset = math.fsum([terms.offset, *halves.tolist(), *quarters.couplings.tolist()])
    return replace(quarters, fields=halves + _coupling_sums(quarters), offset=offset)


def binary_terms(problem: Problem) -> tuple[Floats, Floats]:
    """The linear (spins,) and quadratic (couplings,) coefficients of the energy in bits."""
    return 2 * (problem.fields - _coupling_sums(problem)), 4 * problem.couplings


def _coupling_sums(problem: Problem) -> Floats:
    sums = np.bincount(problem.pairs.ravel(), problem.couplings.repeat(2), problem.n_spins)
    return sums.astype(np.float64)
