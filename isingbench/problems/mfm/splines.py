"""Cubic B-splines on a grid: smooth distortions, and sampling an image between its pixels.

A point is (column, row), and any array of points has that pair as its last axis.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from isingbench.arrays import Array, Floats

_MARGIN_KNOTS = 2


def sample(image: Array, points: Array, order: int = 1) -> Floats:
    """The image at `points`. Beyond its edge it keeps the edge's value."""
    places = np.moveaxis(points, -1, 0)[::-1]
    return np.asarray(
        ndimage.map_coordinates(image, places, order=order, mode="nearest", prefilter=False)
    )


def inside(points: Array, shape: tuple[int, ...], margin: float = 0.0) -> Array:
    """Which points lie at least `margin` pixels within the outermost pixel centres."""
    return np.asarray(((points >= margin) & (points <= np.array(shape[::-1]) - 1 - margin)).all(-1))


def spline_basis(points: Floats, shape: tuple[int, ...]) -> sparse.csr_array:
    """(points, nodes): the weight of each node of a grid, row by row, at each point."""
    corner = np.floor(points).astype(np.int64)
    t = (points - corner)[..., None]
    cubics = [(1 - t) ** 3, (3 * t - 6) * t * t + 4, ((3 - 3 * t) * t + 3) * t + 1, t**3]
    nodes = corner[..., None] + np.arange(-1, 3)
    last = np.array(shape[::-1])[:, None] - 1
    weights = np.concatenate(cubics, axis=-1) / 6 * ((nodes >= 0) & (nodes <= last))
    nodes = np.clip(nodes, 0, last)
    return sparse.csr_array(
        (
            (weights[:, 1, :, None] * weights[:, 0, None, :]).ravel(),
            (nodes[:, 1, :, None] * shape[1] + nodes[:, 0, None, :]).ravel(),
            np.arange(len(points) + 1) * 16,
        ),
        shape=(len(points), shape[0] * shape[1]),
    )


@dataclass(frozen=True, eq=False)
class Distortion:
    """A smooth map from where a rigid lattice would lie to where the scan shows it."""

    shifts: Floats
    """(2, knot rows, knot columns), in pixels."""
    spacing: float

    def __call__(self, points: Floats) -> Floats:
        knots = points / self.spacing + _MARGIN_KNOTS
        return points + np.stack([sample(shift, knots, order=3) for shift in self.shifts], axis=-1)


def fit_distortion(
    shape: tuple[int, ...],
    spacing: float,
    points: Floats,
    directions: Floats,
    shifts: Floats,
    weights: Floats,
) -> Distortion:
    """The smooth distortion that moves each point by its shift along its unit direction."""
    rows, columns = (int(np.ceil(size / spacing)) + 2 * _MARGIN_KNOTS + 1 for size in shape)
    knots = np.clip(points / spacing + _MARGIN_KNOTS, 1, [columns - 2, rows - 2])
    basis = spline_basis(knots, (rows, columns))
    design = sparse.hstack([basis * directions[:, [axis]] for axis in (0, 1)], format="csr")
    weighted = (design * weights[:, None]).T
    stiffness = sparse.block_diag([_roughness(rows, columns)] * 2)
    solution = spsolve(
        (weighted @ design + stiffness).tocsc(), weighted @ shifts, permc_spec="MMD_AT_PLUS_A"
    )
    return Distortion(solution.reshape(2, rows, columns), spacing)


@lru_cache(maxsize=2)
def _roughness(rows: int, columns: int) -> Any:
    """Curvature costs little, so that a drifting pitch is followed out to the frame's edge."""

    def squared_differences(size: int, order: int) -> Any:
        differences = sparse.csr_array(np.diff(np.eye(size), order, axis=0))
        return differences.T @ differences

    terms = {(0, 3): 0.3, (3, 0): 0.1, (1, 2): 0.6, (2, 1): 0.6, (0, 0): 1e-7}
    terms |= {(0, 2): 0.02, (2, 0): 0.005, (1, 1): 0.02}
    return sum(
        cost * sparse.kron(squared_differences(rows, down), squared_differences(columns, across))
        for (down, across), cost in terms.items()
    )
