"""Finding the scan inside a picture that has a border, a toolbar, rulers or a colour bar.

Three things make a frame. The scan's pattern ends abruptly along a whole side, which an array on
a bare substrate does not. All that lies beyond is drawn, in runs of one colour, or is the same in
both pictures, which rows beyond a clipped line are not. And the two pictures agree on the size.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from isingbench.arrays import Array, Floats
from isingbench.problems.mfm.formats.channel import MIN_SIDE_PIXELS, Channel
from isingbench.problems.mfm.formats.colours import LUMA

# Differences are in grey levels of 255.
_NOISE_LEVELS = 3
_RINGING_LEVELS = 12  # that JPEG leaves in a plain area near an edge
_JUMP_LEVELS = 50  # a scan line's offset is less
_PALE_LEVEL = 180  # a window is paler, or black, or else of one even colour
_RUN_PIXELS = 5
_DETAIL_PIXELS = 25  # what varies more slowly is a gradient
_BLOCK_PIXELS = 8  # of JPEG
_MIN_SHARE = 0.15  # of the picture's area
_MAX_SAMPLES = 512  # along a line
_MAX_TOOLBAR_PIXELS = 40
_MAX_CUTS = 12  # on one side


class Box(NamedTuple):
    """A rectangle of pixels. `right` and `bottom` are just outside it."""

    left: int
    top: int
    right: int
    bottom: int

    def __str__(self) -> str:
        return ",".join(map(str, self))

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    def cut(self, image: Array) -> Array:
        return image[self.top : self.bottom, self.left : self.right]

    def resized(self, rows: int, columns: int) -> "Box":
        return Box(self.left, self.top, self.left + columns, self.top + rows)

    def within(self, other: "Box") -> "Box":
        """The part that lies in both."""
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))


def find_frames(pictures: Sequence[Channel]) -> list[Box]:
    """The scan's place in each of one or two pictures: all of it, unless a border is certain."""
    greys = [_grey(picture.values) for picture in pictures]
    lossy = any(picture.is_lossy for picture in pictures)
    # Rows are judged between the columns that were found, and those between the rows.
    columns = [slice(grey.shape[1] // 4, 3 * grey.shape[1] // 4) for grey in greys]
    for _ in range(2):
        rows = _scan_rows([grey[:, x] for grey, x in zip(greys, columns, strict=True)], lossy)
        columns = _scan_rows([grey[y].T for grey, y in zip(greys, rows, strict=True)], lossy)
    boxes = [Box(x.start, y.start, x.stop, y.stop) for x, y in zip(columns, rows, strict=True)]
    if any(np.prod(b.shape) < _MIN_SHARE * g.size for b, g in zip(boxes, greys, strict=True)):
        return [Box(0, 0, *grey.shape[::-1]) for grey in greys]
    return [_below_toolbar(greys[0], boxes[0])] if len(boxes) == 1 else boxes


def _below_toolbar(grey: Floats, box: Box) -> Box:
    """Most scans are square, which vouches for a toolbar's faint edge where it makes one so."""
    rows, columns = box.shape
    if not 0 < (excess := rows - columns) <= min(_MAX_TOOLBAR_PIXELS, columns / 4):
        return box
    lines = box.cut(grey)
    steps = np.abs(np.diff(lines[excess - 1 : excess + 4], axis=0)).mean(axis=1)
    is_paper = np.abs(lines[:excess] - np.median(lines[0])) <= _RINGING_LEVELS
    is_toolbar = steps[0] > 1.5 * steps[1:].max() and is_paper.mean() > 0.3
    return box._replace(top=box.top + excess) if is_toolbar else box


def _grey(picture: Array) -> Floats:
    if picture.ndim == 3:
        return np.asarray(picture @ LUMA)
    grey = np.nan_to_num(picture.astype(np.float64), posinf=0, neginf=0)
    return grey if picture.dtype == np.uint8 else (grey - grey.min()) * 255 / (np.ptp(grey) or 1)


def _scan_rows(strips: list[Floats], lossy: bool) -> list[slice]:
    """For each strip, the innermost cuts that leave as many rows as in the other."""
    if min(min(strip.shape) for strip in strips) < MIN_SIDE_PIXELS:
        return [slice(0, len(strip)) for strip in strips]
    strips = [_thinned(strip) for strip in strips]
    tops, bottoms = _starts(strips, lossy), _starts([strip[::-1] for strip in strips], lossy)
    spans = [_spans(*each) for each in zip(map(len, strips), tops, bottoms, strict=True)]
    choices = [choice for choice in product(*spans) if len({b - a for a, b in choice}) == 1]
    if len({len(strip) for strip in strips}) == 1:  # then other pairs of cuts agree only by chance
        innermost = tuple(each[-1] for each in spans)
        choices = [choice for choice in choices if len(set(choice)) == 1 or choice == innermost]
    shortest = min(choices, key=lambda choice: choice[0][1] - choice[0][0], default=None)
    return [slice(*span) for span in shortest or [each[-1] for each in spans]]


def _spans(count: int, starts: list[int], from_end: list[int]) -> list[tuple[int, int]]:
    """The rows that the scan may fill, with the innermost last."""
    stops = [count - rows for rows in from_end]
    # A colour bar begins abruptly too. The scan is the widest stretch between any two cuts.
    places = np.union1d(starts, stops)
    middle = places[np.diff(places).argmax()] + 0.5
    before, after = [at for at in starts if at < middle], [at for at in stops if at > middle]
    return list(product(before[:_MAX_CUTS], after[:_MAX_CUTS]))


def _thinned(strip: Floats) -> Floats:
    """Whole stretches of a long line, since runs and noise show only in those."""
    if strip.shape[1] <= _MAX_SAMPLES:
        return strip
    stretches = np.linspace(0, strip.shape[1] - 64, _MAX_SAMPLES // 64).astype(int)
    return strip[:, (stretches[:, None] + np.arange(64)).ravel()]


def _starts(strips: list[Floats], lossy: bool) -> list[list[int]]:
    """For each strip, the rows at which its scan may start, from 0 up."""
    edges = [_edges(strip) for strip in strips]
    found = [{0, *_below_drawings(*each, lossy)} for each in zip(strips, edges, strict=True)]
    if len(strips) == 1:  # with no other picture to agree, a deep cut needs a ruled edge
        found = [
            {row for row in found[0] if row <= _MAX_TOOLBAR_PIXELS or _is_ruled(strips[0], row)}
        ]
    elif strips[0].shape == strips[1].shape:
        shared = _below_shared_rows(strips, edges, lossy)
        found = [each | shared for each in found]
    return [sorted(each) for each in found]


def _is_ruled(strip: Floats, row: int) -> bool:
    """Whether the row above is even, or shades evenly, and unlike this one nearly all along."""
    outer = strip[row - 1]
    strays = np.abs(outer - uniform_filter1d(outer, _DETAIL_PIXELS, mode="nearest"))
    is_unlike = np.abs(strip[row] - outer) > _RINGING_LEVELS
    return bool((strays <= _RINGING_LEVELS).mean() > 0.9 and is_unlike.mean() > 0.7)


def _below_shared_rows(strips: list[Floats], edges: list[Array], lossy: bool) -> set[int]:
    """The edges in either picture above which the two are the same.

    A black outline does not show on a black substrate, nor a busy toolbar beside busy islands.
    """
    differences = np.abs(strips[0] - strips[1])
    same = (differences <= _NOISE_LEVELS).mean(axis=1)
    count = int(np.r_[same > 0.9, False].argmin())
    top, rest = strips[1][: max(count, 1)], strips[1][count:]
    if len(rest) < MIN_SIDE_PIXELS or np.abs(top - np.median(rest)).mean() < _RINGING_LEVELS:
        return set()  # flattening puts a bare substrate at the middle grey in both
    found = {row for row in np.concatenate(edges).tolist() if row <= count}
    if not lossy:
        return found | ({count} if same[count] < 0.5 else set())
    # JPEG makes the two differ over the block that holds the edge.
    is_alike = (differences[count : count + _BLOCK_PIXELS] <= 2 * _RINGING_LEVELS).mean(
        axis=1
    ) > 0.8
    last = count + int(np.r_[is_alike, False].argmin())
    if count >= _BLOCK_PIXELS:
        steps = sum(np.abs(np.diff(s[count - 1 : last + 1], axis=0)).mean(axis=1) for s in strips)
        found.add(count + int(np.argmax(steps)))
    return found | {row for row in np.concatenate(edges).tolist() if row <= last}


def _edges(strip: Floats) -> Array:
    """The rows that begin abruptly all along, and whose pattern the row above does not share."""
    steps = np.abs(np.diff(strip, axis=0))
    detail = strip - uniform_filter1d(strip, _DETAIL_PIXELS, axis=1, mode="nearest")
    # Without the ends, where a gradient leaves some, and a frame's corner may lie.
    detail = detail[:, len(detail.T) // 16 : -len(detail.T) // 16]
    spread = detail.std(axis=1)
    rows = np.arange(1, len(strip) - 3)
    outer, inner, step = spread[rows - 1], spread[rows], steps[rows - 1]
    size, further = np.median(step, axis=1), np.abs(strip[rows + 2] - strip[rows - 1])
    is_abrupt = ((step > 0).mean(axis=1) >= 0.4) & (
        step.mean(axis=1) >= 0.45 * further.mean(axis=1)
    )
    is_plain = (outer <= 0.4 * inner + 1e-6) & (inner >= 0.6 * spread[rows + 2])
    before = np.vstack([0 * steps[:1], steps[rows[1:] - 2]])
    beside = np.maximum(steps[rows], before * (outer > 0.4 * inner)[:, None])
    is_sharp = (step > 1.5 * beside + _NOISE_LEVELS).mean(axis=1) >= 0.45
    is_unlike = (outer < 0.6 * inner) | (outer > 1.6 * inner) | (size >= _JUMP_LEVELS)
    goes_on = (detail[rows - 1] * detail[rows]).mean(axis=1) > 0.4 * np.maximum(inner, outer) ** 2
    goes_on &= inner > _NOISE_LEVELS
    is_ruled = (outer < 1e-6) & (inner > 1e-6) & ((step > 0).mean(axis=1) >= 0.9)
    is_clipped = (inner < 0.1 * outer) & (np.abs(np.median(strip[rows], axis=1) - 127.5) > 120)
    is_foreign = is_sharp & is_unlike & ~goes_on & ~is_clipped
    # A band of noise begins abruptly too, and may have a smooth substrate beside it.
    roughness = np.median(np.abs(np.diff(strip, axis=1)), axis=1)
    is_band = roughness[rows] > 2 * np.median(roughness) + _NOISE_LEVELS
    is_paper = (np.abs(strip[rows - 1] - 127.5) > 127.5 - 2 * _RINGING_LEVELS).mean(axis=1) > 0.25
    is_edge = (
        is_abrupt & (size >= _RINGING_LEVELS) & (is_plain | is_foreign) & (is_paper | ~is_band)
    )
    return np.asarray(rows[is_ruled | is_edge])


def _below_drawings(strip: Floats, edges: Array, lossy: bool) -> list[int]:
    """The edges above which no row is like the scan's."""
    if not len(edges):
        return []
    tolerance = _RINGING_LEVELS if lossy else 0
    in_run = _in_runs(strip, tolerance, 0) | _in_runs(strip, tolerance, 1)
    drawn = in_run.mean(axis=1)
    noisy = (~in_run[:, 1:] & (np.abs(np.diff(strip, axis=1)) <= _NOISE_LEVELS)).mean(axis=1)
    levels = np.rint(strip.clip(0, 255) / 5).astype(int)
    tallies = np.cumsum([np.bincount(line, minlength=52) for line in levels], axis=0)

    @lru_cache(maxsize=4)
    def paper_of(level: int) -> tuple[Floats, Array]:
        """Each row's share of that level, and each column's count of it above each row."""
        is_paper = np.abs(strip - level) <= _NOISE_LEVELS + tolerance
        return is_paper.mean(axis=1), np.pad(is_paper, ((1, 0), (0, 0))).cumsum(axis=0)

    found = []
    for row in edges.tolist():
        # JPEG spreads the scan's noise over the rest of its block.
        above, below = (
            slice(max(0, row - _BLOCK_PIXELS + 1) if lossy else row),
            slice(row, row + 40),
        )
        commonest = 5 * int(tallies[row - 1].argmax())
        paper, counts = paper_of(commonest)
        # A clipped scan has runs too, but as many on both sides of a faulty line.
        is_drawn = (drawn[above] >= min(0.9, drawn[below].mean() + 0.2)) | (
            paper[above] >= paper[below].mean() + 0.12
        )
        # The gaps between a toolbar's icons run through all of it.
        stop = min(2 * row, below.stop, len(strip))
        gaps = [
            ((counts[b] - counts[a]) / (b - a) > 0.8).mean() for a, b in ((0, row), (row, stop))
        ]
        is_drawn |= row >= MIN_SIDE_PIXELS and gaps[0] > 0.1 + 3 * gaps[1]
        if not is_drawn.all():
            continue
        if _is_no_substrate(strip, row, commonest) if lossy else noisy[:row].mean() < 0.3:
            found.append(row)
    return found


def _is_no_substrate(strip: Floats, row: int, paper: float) -> bool:
    """JPEG smooths a substrate until it looks drawn, but it keeps the level of the scan."""
    outer = strip[row - 1]
    detail = outer - uniform_filter1d(outer, _DETAIL_PIXELS, mode="nearest")
    is_quiet = detail.std() < 2 * _RINGING_LEVELS
    if row <= _BLOCK_PIXELS or (is_quiet and outer.std() > _JUMP_LEVELS):  # a line, or a colour bar
        return bool(is_quiet)
    is_even = (np.abs(strip[:row] - paper) <= _NOISE_LEVELS).mean() > 0.4
    is_apart = abs(paper - np.median(strip[row:])) > 2 * _RINGING_LEVELS
    return bool(is_apart and (is_even or not _RINGING_LEVELS < paper < _PALE_LEVEL))


def _in_runs(strip: Floats, tolerance: float, axis: int) -> Array:
    """Which pixels lie in a run of one colour along the axis."""
    high = maximum_filter1d(strip, _RUN_PIXELS, axis, mode="constant", cval=np.inf)
    is_middle = high - minimum_filter1d(strip, _RUN_PIXELS, axis) <= tolerance
    return np.asarray(maximum_filter1d(is_middle, _RUN_PIXELS, axis))
