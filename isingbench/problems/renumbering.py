"""Numbering the spins by the graph alone, so that copies in any order can be compared."""

import numpy as np

from isingbench.arrays import Array
from isingbench.problems.model import Problem

_MAX_SINGLED_OUT = 16  # a lattice's symmetry is gone after one more than its dimension
_LEVELS = 997  # of a coupling, as a share of the strongest; a prime puts no round one on an edge


def renumbered(problem: Problem) -> Problem:
    """By colour refinement, singling out a spin whenever that stalls.

    Copies of a lattice come out equal, since spins that keep one colour are images of each other
    there. On other graphs they may not, but what comes out is always the same problem.
    """
    matrix = problem.adjacency
    levels = np.rint(matrix.data / abs(matrix.data).max() * _LEVELS).astype(np.int64)
    bonds = _mixed(levels.view(np.uint64))
    colours, count = np.zeros(problem.n_spins, np.int64), 1
    for _ in range(_MAX_SINGLED_OUT):
        while True:
            own = _mixed(colours.view(np.uint64))
            sums = np.cumsum(np.pad(_mixed(own[matrix.indices] ^ bonds), (1, 0)))
            distinct, colours = np.unique(own + np.diff(sums[matrix.indptr]), return_inverse=True)
            if len(distinct) <= count:
                break
            count = len(distinct)
        if count == problem.n_spins:
            break
        colours[np.argmax(colours == np.bincount(colours).argmax())] = count
        count += 1
    order = np.argsort(colours, kind="stable")
    pairs = np.argsort(order)[problem.pairs]
    return Problem.from_terms(len(order), pairs, problem.couplings, fields=problem.fields[order])


def _mixed(words: Array) -> Array:
    """A hash of each uint64."""
    words = (words + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray((words ^ words >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9))
