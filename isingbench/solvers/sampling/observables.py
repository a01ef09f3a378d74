"""The scale-free measures of order by which sizes are compared."""

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.solvers.sampling.histogram import Observable


def moments(magnetisations: Array) -> Array:
    """m^2, m^4 and |m| of the one block that is the whole lattice."""
    whole = magnetisations[:, 0]
    square = whole * whole
    return np.stack([square, square * square, np.abs(whole)])


def cumulant(means: Floats) -> Floats:
    values: Floats = 1 - means[1] / (3 * means[0] ** 2)
    return values


def _with_blocks(blocks: Array) -> Array:
    """m^2, m^4 and the blocks' mean square, which m^2 nears as correlations span the lattice."""
    square = blocks.mean(axis=1) ** 2
    return np.stack([square, square * square, (blocks * blocks).mean(axis=1)])


CUMULANT = Observable(1, moments, cumulant)
CUMULANT_WITH_BLOCKS = Observable(2, _with_blocks, cumulant)
UNIFORMITY = Observable(2, _with_blocks, lambda means: means[0] / means[2])
"""It tends to 1 in any ordered phase, where an overlap's cumulant depends on how many there are."""
