"""Equal bars in any arrangement, even where they touch: found as ridges, then fitted together."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.filters import threshold_otsu
from skimage.morphology import skeletonize

from isingbench.arrays import Array, Floats
from isingbench.problems.mfm.images import inside, resized, sample, without_spikes
from isingbench.problems.mfm.layout import MIN_ISLANDS, Bars, across, unit
from isingbench.problems.mfm.locate.drawing import nearest_bars
from isingbench.problems.mfm.locate.walls import agree, mended, on_vertices
from isingbench.problems.mfm.locate.watershed import Segments, ellipses

WIDTH_PIXELS = 4.0
"""The image is resized so that a bar is this wide."""
MAX_PIXELS = 2048**2
_ANGLES = np.arange(18) * np.pi / 18
_MIN_RIDGE = 0.3  # of a typical bar's; a corner or a junction has far less
_CORE_LEVELS = (0.5, 0.6, 0.7, 0.8)
_MIN_ASPECT = 1.5


@dataclass(frozen=True, eq=False)
class _Pieces:
    """The raised pixels that lie nearest to each bar."""

    bars: Bars
    """With spans of one pixel."""
    lengths: Floats
    masses: Floats
    walled: Array
    """Those that lie between two holes."""


def trace_bars(height: Floats) -> Segments | None:
    """The bars of a levelled height image. None unless they cover most of what is raised."""
    smooth = ndimage.gaussian_filter(without_spikes(height, 0.01), 0.7)
    if np.ptp(smooth) == 0:
        return None
    raised = smooth > threshold_otsu(smooth)
    # Junctions, dust and badly levelled patches are all wider than a bar.
    depths = ndimage.distance_transform_edt(raised)[skeletonize(raised)]
    scale = WIDTH_PIXELS / (2 * depths[depths <= np.quantile(depths, 0.7)].mean() - 0.5)
    if not 32 / min(height.shape) < scale < min(2.5, np.sqrt(MAX_PIXELS / height.size)):
        return None
    low, top = np.median(smooth[~raised]), np.quantile(smooth[raised], 0.7)
    image, zoom = resized((smooth - low) / (top - low), np.full(2, scale))
    image = np.minimum(image, 1.3)
    weights = np.clip(2.5 * image - 0.75, 0, 1)
    short = _ridges(image, 1.4 * WIDTH_PIXELS)
    if (length := _typical_length(short[0], weights)) < _MIN_ASPECT * WIDTH_PIXELS:
        return None
    if len(bars := _strongest(*_ridges(image, length - WIDTH_PIXELS), length)) < MIN_ISLANDS:
        return None
    pieces = _fitted(weights, bars, length)
    usual = np.median(pieces.masses)
    bars = pieces.bars[_is_bar(image, pieces, usual)]
    # Short bars, and those beside dust, show only a short ridge in what the others leave.
    left = nearest_bars(image.shape, bars, length - WIDTH_PIXELS, 0.9 * WIDTH_PIXELS)[1] < 0
    pieces = _fitted(weights, bars + _strongest(short[0] * left, short[1], length), length)
    bars = pieces.bars[_is_bar(image, pieces, usual)]
    network = mended(image, bars, length)
    walled = Bars(network.centres, unit(network.spans))
    clearances = KDTree(_dots(walled, length).reshape(-1, 2)).query(bars.centres)[0]
    is_clear = (clearances > 0.8 * WIDTH_PIXELS) & ~on_vertices(bars.centres, network)
    pieces = _fitted(weights, walled + bars[is_clear], length, len(walled))
    bars = pieces.bars
    clipped = np.asarray(~inside(bars.ends(0.47 * length), image.shape, -0.5).all(axis=1))
    clipped |= ~inside(
        bars.centres, image.shape, WIDTH_PIXELS / 3
    )  # the tips of cut bars, in a row
    regular = ~clipped & _is_bar(image, pieces, usual)
    share = float(pieces.masses[regular | clipped].sum() / weights.sum())
    standard = regular & (np.abs(pieces.lengths / length - 1) < 0.25)
    if standard.sum() < max(MIN_ISLANDS, 0.7 * regular.sum()) or share < 0.7:
        return None
    length = float(np.median(pieces.lengths[standard]))
    lengths = np.clip(pieces.lengths, 0.6 * length, 1.2 * length) / zoom.mean()
    centres = bars.zoomed(1 / zoom).centres
    return Segments(
        centres, bars.spans, lengths, clipped, regular, standard, ~regular & ~clipped, share
    )


def _dots(bars: Bars, length: float) -> Floats:
    """(bars, 5, 2): along the part of each that no other may come near."""
    return bars.grid(np.linspace(-0.5, 0.5, 5) * (length - 1.6 * WIDTH_PIXELS), np.zeros(1))[:, 0]


def _ridges(image: Floats, length: float) -> tuple[Floats, Array]:
    """How far a line of this length stands above its higher flank, and at which of the angles."""
    margin = round(length / 2 + WIDTH_PIXELS) + 2
    padded = np.pad(image.astype(np.float32), 2 * margin, mode="edge")

    def shifted(values: Array, step: Floats) -> Array:
        x, y = np.rint(step).astype(int) + margin
        return values[y : y + len(values) - 2 * margin, x : x + values.shape[1] - 2 * margin]

    best, angles = np.zeros(image.shape, np.float32), np.zeros(image.shape, np.int8)
    places = np.linspace(-length / 2, length / 2, min(round(length / 1.5) + 1, 9))
    for number, axis in enumerate(_axes(np.arange(len(_ANGLES)))):
        points = [shifted(padded, place * axis) for place in places]
        lines = np.mean(points, axis=0)
        # Seen along its diagonal, a crossing is a ridge too, but one whose ends are low.
        crests = (lines + np.min(points, axis=0)) / 2
        side = WIDTH_PIXELS * across(axis)
        ridge = shifted(crests, 0 * side) - np.maximum(shifted(lines, side), shifted(lines, -side))
        angles[ridge > best] = number
        np.maximum(best, ridge, out=best)
    tall = np.quantile(best[image > 0.7], 0.9)
    return best / (tall or np.inf) * (image > 0.4), angles


def _axes(angles: Array) -> Floats:
    return np.column_stack([np.cos(_ANGLES[angles]), np.sin(_ANGLES[angles])])


def _typical_length(ridges: Floats, weights: Floats) -> float:
    """Junctions are no ridges, so even merged bars fall apart into one core each."""
    labellings = (ndimage.label(ridges > level, np.ones((3, 3)))[0] for level in _CORE_LEVELS)
    cores = max(labellings, key=lambda labels: (np.bincount(labels.ravel()) > 3).sum())
    rows, columns = np.nonzero(cores)
    if cores.max() < MIN_ISLANDS:
        return 0.0
    places, owners = np.column_stack([columns, rows]), cores[rows, columns] - 1
    centres, axes, lengths, _, areas = ellipses(places, owners, np.ones(len(rows)))
    large = areas > np.median(areas[owners]) / 3
    length = float(np.median(lengths[large])) + WIDTH_PIXELS / 2
    pieces = _fitted(weights, Bars(centres, axes)[large], length)
    return float(np.median(pieces.lengths))


def _strongest(ridges: Floats, angles: Array, length: float) -> Bars:
    """Bars on the ridges, the tallest first, none of which overlaps an earlier one."""
    rows, columns = np.nonzero(
        (ridges > _MIN_RIDGE) & (ridges > ndimage.maximum_filter(ridges, 3) - 0.05)
    )
    order = np.argsort(-ridges[rows, columns], kind="stable")
    bars = Bars(np.column_stack([columns, rows]).astype(float), _axes(angles[rows, columns]))[order]
    dots = _dots(bars, length)
    tree, free = KDTree(dots.reshape(-1, 2)), np.ones(len(bars), bool)
    kept = []
    for bar in range(len(bars)):
        if free[bar]:
            kept.append(bar)
            free[
                np.concatenate(tree.query_ball_point(dots[bar], 0.8 * WIDTH_PIXELS)).astype(int)
                // 5
            ] = False
    return bars[np.array(kept, int)]


def _fitted(weights: Floats, bars: Bars, length: float, walls: int = 0) -> _Pieces:
    """Give each raised pixel to the nearest bar, and move each bar onto its pixels, in turn.

    The first so many are `walls`, and stay as they are if they would move far.
    """
    rows, columns = np.nonzero(weights)
    places, masses = np.column_stack([columns, rows]), weights[rows, columns]
    lengths, first = np.full(len(bars), 0.85 * length), bars[:walls]
    for _ in range(4):
        straight = np.clip(lengths, 0.6 * length, 1.15 * length) - WIDTH_PIXELS
        lines = Bars(bars.centres, bars.spans * np.maximum(straight, 1)[:, None])
        owners = nearest_bars(weights.shape, lines, 1, 0.9 * WIDTH_PIXELS)[1][rows, columns]
        owned = owners >= 0
        centres, axes, lengths, _, sums = ellipses(
            places[owned], owners[owned], masses[owned], len(bars)
        )
        strays = np.flatnonzero(~agree(first, Bars(centres, axes)[:walls], length))
        centres[strays], axes[strays] = first.centres[strays], first.spans[strays]
        lengths[strays] = 0.85 * length
        kept = (sums > 0) | (np.arange(len(bars)) < walls)
        bars, lengths = Bars(centres, axes)[kept], lengths[kept]
    return _Pieces(bars, lengths, sums[kept], np.arange(len(bars)) < walls)


def _is_bar(image: Floats, pieces: _Pieces, mass: float) -> Array:
    """Which are raised from end to end, and not as round as a speck, unless the frame cuts them."""
    bars = Bars(pieces.bars.centres, pieces.bars.spans * pieces.lengths[:, None])
    along = sample(image, bars.grid(np.linspace(-0.3, 0.3, 5), np.zeros(1))).min(axis=(1, 2))
    sides = pieces.bars.grid(np.zeros(1), np.array([-0.9, 0.9]) * WIDTH_PIXELS)
    is_ridge = along > np.maximum(0.4, sample(image, sides).min(axis=(1, 2)) + 0.2)
    is_long = pieces.lengths > 0.6 * np.median(pieces.lengths)
    cut = ~inside(bars.ends(0.5), image.shape, 1).all(axis=1)
    return np.asarray(cut | pieces.walled | (is_ridge & is_long & (pieces.masses > 0.5 * mass)))
