"""Resizing an image, and sampling it between its pixels.

A point is (column, row), and any array of points has that pair as its last axis.
"""

import numpy as np
from scipy import ndimage, sparse
from skimage.transform import resize

from isingbench.arrays import Array, Floats


def without_spikes(image: Floats, share: float) -> Floats:
    """The image with the highest and the lowest `share` of its pixels clipped."""
    return np.asarray(np.clip(image, *np.quantile(image, [share, 1 - share])))


def saturation(image: Floats) -> Floats:
    """1 at the top of the image's range, -1 at the bottom, and 0 between.

    The steps are ramps, since JPEG leaves a clipped patch a little short of its level.
    """
    low, high = np.quantile(image, [0.001, 0.999])
    levels = (2 * image - low - high) / (high - low or np.inf)
    return np.asarray(np.sign(levels) * np.clip(10 * np.abs(levels) - 8.5, 0, 1))


def robust_spread(values: Array) -> float:
    """The standard deviation about zero of the normal bulk of `values`."""
    return float(1.4826 * np.median(np.abs(values)))


def monomials(points: Floats, degree: int) -> Floats:
    """(terms, points): 1, x, y, x^2, xy, ... up to `degree`."""
    x, y = points.T
    return np.array([x ** (n - k) * y**k for n in range(degree + 1) for k in range(n + 1)])


def resized(image: Floats, zoom: Floats) -> tuple[Floats, Floats]:
    """The image zoomed by about `zoom` (across, down), and the exact zoom."""
    size = np.array(image.shape[::-1])
    wanted = np.maximum(np.round(size * zoom).astype(int), 1)
    if (wanted != size).any():
        image = resize(image, wanted[::-1], order=1, mode="edge")
    return image, wanted / size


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
