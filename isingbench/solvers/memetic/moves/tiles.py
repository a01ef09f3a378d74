"""Couplings in tiles of 16 columns, so that a flip updates 16 local fields at a time.

Only tiles with a coupling are kept, which suits sparse and dense rows alike.
"""

from typing import NamedTuple

import numpy as np

from isingbench.arrays import Array
from isingbench.problems.model import Problem
from isingbench.solvers.kernels.vectors import aligned_zeros
from isingbench.solvers.memetic.moves.whole_numbers import Scale

TILE = 16


class Tiles(NamedTuple):
    """Row i is the tiles `starts[i]` to `starts[i + 1]`. Terms are whole multiples of `unit`."""

    starts: Array
    columns: Array
    """(tiles,): the first column of each."""
    values: Array
    """(tiles, 16): twice the couplings, which is what a flip adds to the fields."""
    bases: Array
    """The local fields when all spins point down, padded to whole tiles."""
    unit: float


def build_tiles(problem: Problem, scale: Scale) -> Tiles:
    matrix, n_spins, unit, dtype = problem.adjacency, problem.n_spins, scale.unit, scale.fields
    rows, tile_of = np.arange(n_spins).repeat(np.diff(matrix.indptr)), matrix.indices // TILE
    is_first = (np.diff(rows, prepend=-1) | np.diff(tile_of, prepend=-1)) != 0
    whole = np.rint(matrix.data / unit)
    values = aligned_zeros((int(is_first.sum()), TILE), np.dtype(dtype))
    values[is_first.cumsum() - 1, matrix.indices % TILE] = 2 * whole
    bases = aligned_zeros((-(-n_spins // TILE) * TILE,), np.dtype(dtype))
    bases[:n_spins] = np.rint(problem.fields / unit) - np.bincount(rows, whole, n_spins)
    starts = np.searchsorted(rows[is_first], np.arange(n_spins + 1)).astype(np.uint32)
    return Tiles(starts, (TILE * tile_of[is_first]).astype(np.uint32), values, bases, unit)
