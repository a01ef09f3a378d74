"""The bars of a network, as the walls between its holes.

Where bars are crowded or uneven, a ridge can straddle a vertex. The holes stay clear even there.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.segmentation import watershed

from isingbench.arrays import Array, Floats
from isingbench.problems.mfm.images import sample
from isingbench.problems.mfm.layout import MIN_ISLANDS, Bars, unit
from isingbench.problems.mfm.locate.watershed import ellipses

_SHORTEST, _LONGEST = 0.55, 1.4  # of the usual wall; less is a vertex, and more is several bars
_MIN_HOLE = 0.35  # of the usual area
_MEETING, _VERTEX_RADIUS, _CLEARANCE = 0.22, 0.3, 0.45  # in edges
_MIN_WALLED = 0.4  # of the ridges
_MAX_BEND = 0.4  # a wall's width over its length


def mended(image: Floats, ridges: Bars, length: float) -> Bars:
    """The ridges that meet others at both ends, and walls in between, all one edge long.

    There are none unless the ridges make a network. Bars are about 1 high, and `length` long.
    """
    found = _walls(image, length)
    places = found.grid(np.linspace(-0.2, 0.2, 5), np.array([-0.3, 0, 0.3]))
    lines = sample(image, places).mean(axis=2)
    found = found[(lines[:, 1] > 0.3) & (lines[:, 1] > lines.min(axis=1) + 0.2)]
    if min(len(found), len(ridges)) < MIN_ISLANDS:
        return found[:0]
    nearest = found[KDTree(found.centres).query(ridges.centres)[1]]
    if agree(ridges, nearest, 1.6 * length).mean() < _MIN_WALLED:
        return found[:0]
    edge = np.linalg.norm(found.spans[0])
    ridges = Bars(ridges.centres, ridges.spans * edge)
    ends = ridges.ends(0.5)
    misses = KDTree(ends.reshape(-1, 2)).query(ends, [2])[0].max(axis=(1, 2))
    sound = ridges[(misses < _MEETING * edge) & ~on_vertices(ridges.centres, ridges)]
    is_free = KDTree(sound.centres).query(found.centres)[0] > _CLEARANCE * edge
    return sound + found[is_free & ~on_vertices(found.centres, sound)]


def agree(first: Bars, second: Bars, length: float) -> Array:
    """Whether each pair lie at one place, and along one line."""
    is_along = np.abs((unit(first.spans) * unit(second.spans)).sum(axis=1)) > 0.95
    distances = np.linalg.norm(first.centres - second.centres, axis=1)
    return np.asarray(is_along & (distances < 0.15 * length))


def _walls(image: Floats, length: float) -> Bars:
    """Each straight wall, with the usual span."""
    holes = _nearest_holes(image, length)
    places, pairs = [], []
    for first, second, step in (
        (holes[:, :-1], holes[:, 1:], [0.5, 0]),
        (holes[:-1], holes[1:], [0, 0.5]),
    ):
        differ = first != second
        places.append(np.argwhere(differ)[:, ::-1] + step)
        pairs.append((np.minimum(first, second) * holes.size + np.maximum(first, second))[differ])
    owners = np.unique(np.concatenate(pairs), return_inverse=True)[1]
    centres, axes, lengths, widths, _ = ellipses(np.vstack(places), owners, np.ones(len(owners)))
    is_straight = (lengths > length / 2) & (widths < _MAX_BEND * lengths)
    edge = np.median(lengths[is_straight]) if is_straight.any() else 0
    is_single = is_straight & (lengths > _SHORTEST * edge) & (lengths < _LONGEST * edge)
    found = Bars(centres, axes * edge)[is_single]
    return found[~on_vertices(found.centres, found)]


def on_vertices(places: Floats, found: Bars) -> Array:
    """Which places lie where two or more walls end. Holes also face each other across a vertex."""
    reach = _VERTEX_RADIUS * np.linalg.norm(found.spans, axis=1).max(initial=0)
    return np.asarray(KDTree(found.ends(0.5).reshape(-1, 2)).query(places, [2])[0][:, 0] < reach)


def _nearest_holes(image: Floats, length: float) -> Array:
    """The number of each pixel's."""
    # So broad a blur fills the hollow at a vertex.
    broad = ndimage.gaussian_filter(np.clip(image, 0, 0.8), length / 5)
    side = 2 * round(length / 2.5) + 1
    lows, tops = ndimage.minimum_filter(broad, side), ndimage.maximum_filter(broad, side)
    seeds = (broad == lows) | (broad < 0.12)
    floors = seeds | (broad < 0.65 * lows + 0.35 * tops)
    holes = watershed(broad, ndimage.label(seeds)[0], mask=floors)
    areas = np.bincount(holes.ravel())
    # Short bars leave a hollow at each vertex, and the substrate around the array is no hole.
    inner = areas[areas < (2 * length) ** 2]
    usual = np.quantile(inner, 0.75) if len(inner) else 0
    holes[areas[holes] < _MIN_HOLE * usual] = 0
    nearest = ndimage.distance_transform_edt(
        holes == 0, return_distances=False, return_indices=True
    )
    return np.asarray(holes[tuple(nearest)], np.int64)
