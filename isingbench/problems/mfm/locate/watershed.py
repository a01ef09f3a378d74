"""The paper's segmentation: threshold, distance transform, watershed, and an ellipse to each."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.filters import threshold_otsu
from skimage.segmentation import watershed

from isingbench.arrays import Array, Floats
from isingbench.problems.mfm.images import without_spikes
from isingbench.problems.mfm.layout import Bars, Layout, unit
from isingbench.problems.mfm.locate.lattice import arrange
from isingbench.problems.mfm.locate.site_map import in_hull

MIN_SEGMENTS = 6
MIN_REGULAR_SHARE = 0.7
_MIN_ASPECT = 1.4
_MIN_FILL = 0.74  # of the box around a region
_UNIFORM_ELLIPSE_TO_BAR = 0.92  # a rounded bar is this much of the ellipse with its moments


@dataclass(frozen=True, eq=False)
class Segments:
    """One ellipse for each labelled region, in pixels."""

    centres: Floats
    axes: Floats
    lengths: Floats
    clipped: Array
    regular: Array
    """Elongated, convex, and as wide as most."""
    standard: Array
    """Regular, and of the usual length too."""
    unread: Array
    """Large enough to hide an island, but not shaped like one."""
    regular_share: float
    """Of the area of the regions that the frame does not cut."""


def find_segments(height: Floats, *, quick: bool = False) -> Segments | None:
    """The separate islands of a levelled height image. None unless most regions look like one.

    `quick` only thresholds, and so splits no islands that touch.
    """
    attempts = []
    for labels in _labellings(without_spikes(height, 0.01)):
        if (segments := _measure(labels)) is not None:
            attempts.append((labels, segments))
        if quick or (segments and segments.regular_share > 0.999):
            break
    if len(attempts) > 1:
        segments = _measure(_combined(attempts))
    elif attempts:
        segments = attempts[0][1]
    if not attempts or segments is None or segments.regular.sum() < MIN_SEGMENTS:
        return None
    # Grains and dirt come in all sizes, and islands in one or two.
    alike = segments.standard.sum() >= 0.6 * segments.regular.sum()
    return segments if alike and segments.regular_share >= MIN_REGULAR_SHARE else None


def segment_layout(segments: Segments, added: Bars | None = None) -> Layout:
    """The regular segments as islands, with any `added` ones, whose spans are relative lengths."""
    length = np.median(segments.lengths[segments.regular])
    found = Bars(segments.centres, segments.axes * segments.lengths[:, None] / length)
    found = found[segments.regular] if added is None else found[segments.regular] + added
    bars, ideal = arrange(found.centres, unit(found.spans))
    span = np.linalg.norm(bars.spans, axis=1).mean()
    # Some ices mix long islands with short ones. Small differences are noise.
    relative = np.linalg.norm(found.spans, axis=1)
    relative[np.abs(relative - 1) < 0.12] = 1
    return Layout(
        Bars(bars.centres, bars.spans * relative[:, None]),
        ideal,
        bar_length=float(length / span),
        clipped=Bars(segments.centres, segments.axes * span)[segments.clipped],
        missing=_amid(bars, segments.centres[segments.unread]),
    )


def _amid(bars: Bars, places: Floats) -> Floats:
    """The places at which the array has room for an island, unlike a vertex or the substrate."""
    ends = bars.ends(0.5).reshape(-1, 2)
    span = np.median(np.linalg.norm(bars.spans, axis=1))
    to_centre, to_end = (KDTree(each).query(places)[0] / span for each in (bars.centres, ends))
    has_room = (to_centre > 0.4) & (to_end > 0.25) & (to_end < 1) & in_hull(ends, places)
    return np.asarray(places[has_room])


def _labellings(height: Floats) -> Iterator[Array]:
    """Label images that split touching islands ever more readily."""
    smooth = ndimage.gaussian_filter(height, 0.7)  # against the noise of single pixels
    if np.ptp(smooth) == 0:
        return
    half = _half_width(ndimage.distance_transform_edt(smooth > threshold_otsu(smooth)))
    smooth = ndimage.gaussian_filter(height, half / 3)
    # Opening follows the substrate under the islands, however uneven it is.
    window = 2 * round(5 * half) + 1
    smooth -= ndimage.uniform_filter(ndimage.grey_opening(smooth, window), window)
    low = threshold_otsu(smooth)
    mask = smooth > low
    if not mask.any():
        return
    yield ndimage.label(mask)[0]
    distances = ndimage.distance_transform_edt(mask)
    deep = distances > 0.6 * _half_width(distances)
    yield watershed(-distances, ndimage.label(deep)[0], mask=mask)
    for share in (0.35, 0.6, 0.8):
        tall = smooth > low + share * (np.quantile(smooth[mask], 0.9) - low)
        yield watershed(-smooth, ndimage.label(deep & tall)[0], mask=mask)


def _combined(attempts: list[tuple[Array, Segments]]) -> Array:
    """Each island from the mildest attempt that parts it from its neighbours, then the rest."""
    best = max((segments for _, segments in attempts), key=lambda each: each.regular_share)
    length = np.median(best.lengths[best.regular]) if best.regular.any() else np.inf
    combined = np.zeros_like(attempts[0][0])
    for labels, segments in attempts:
        wanted = segments.regular & (np.abs(segments.lengths / length - 1) < 0.25)
        taken = np.bincount(labels.ravel(), combined.ravel() > 0)[1:]
        fresh = np.concatenate([[False], wanted & (taken == 0)])[labels]
        combined[fresh] = labels[fresh] + combined.max()
    rest = ndimage.label((attempts[0][0] > 0) & (combined == 0))[0]
    return np.where(rest > 0, rest + combined.max(), combined)


def _half_width(distances: Floats) -> float:
    """Of a typical bar, across which the distance to the edge is evenly spread."""
    return float(2 * np.median(distances[distances > 0]) - 0.5) if distances.any() else 1.0


def ellipses(places: Array, owners: Array, weights: Floats, count: int = 0) -> tuple[Array, ...]:
    """The centres, axes, lengths, widths and areas of the rounded bars that pixels make up."""
    areas = np.bincount(owners, weights, count)

    def means(values: Array) -> Floats:
        return np.bincount(owners, values * weights, count) / np.maximum(areas, 1e-12)

    centres = np.column_stack([means(coordinate) for coordinate in places.T])
    x, y = (places - centres[owners]).T
    xx, yy, xy = means(x * x) + 1 / 12, means(y * y) + 1 / 12, means(x * y)
    middle, half = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    angles = np.arctan2(2 * xy, xx - yy) / 2
    lengths = 4 * np.sqrt(middle + half) * _UNIFORM_ELLIPSE_TO_BAR
    widths = 4 * np.sqrt(middle - half) * _UNIFORM_ELLIPSE_TO_BAR
    return centres, np.column_stack([np.cos(angles), np.sin(angles)]), lengths, widths, areas


def _measure(labels: Array) -> Segments | None:
    rows, columns = np.nonzero(labels)
    if len(rows) == 0:
        return None
    owners, places = labels[rows, columns] - 1, np.column_stack([columns, rows])
    centres, axes, lengths, widths, areas = ellipses(places, owners, np.ones(len(rows)))
    on_edge = (rows % (labels.shape[0] - 1) == 0) | (columns % (labels.shape[1] - 1) == 0)
    cut = np.bincount(owners, on_edge) > 0
    shaped = ~cut & (lengths > _MIN_ASPECT * widths) & (areas > _MIN_FILL * lengths * widths)
    if not shaped.any():
        return None
    length, width, area = (
        np.median(size[owners][shaped[owners]]) for size in (lengths, widths, areas)
    )
    regular = shaped & (np.abs(np.log(widths / width)) < 0.4)
    regular &= (lengths > 0.65 * length) & (lengths < 2.8 * length)
    # A network that reaches the frame is no clipped island, and counts against the segmentation.
    clipped = cut & (areas < 3 * area)
    return Segments(
        centres,
        axes,
        lengths,
        clipped & (areas > area / 10),
        regular,
        standard=regular & (np.abs(lengths / length - 1) < 0.25),
        unread=~regular & ~clipped & (areas > area),
        regular_share=float(areas[regular].sum() / areas[~clipped].sum()),
    )
