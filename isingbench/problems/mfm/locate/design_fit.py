"""Finding a design's place, turn, scale and distortion, from the islands that a scan shows."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from isingbench.arrays import Array, Floats
from isingbench.problems.geometry import Geometry, Ice
from isingbench.problems.ice.charges import complete
from isingbench.problems.mfm.designs import Drawing, edge_lengths
from isingbench.problems.mfm.images import inside, monomials
from isingbench.problems.mfm.layout import FLIP_Y, MIN_ISLANDS, Bars, Layout, points_rightward
from isingbench.problems.mfm.locate.periodicity import fit_distortion
from isingbench.problems.mfm.locate.site_map import SiteMap

MIN_MATCHED = 0.5
"""Of the islands that the design and the scan have between them, where they overlap."""
_TOLERANCE = 0.3  # edges
_FIRST_ISLANDS = 12
_LOOKUPS = 60_000  # of islands in the design, at each size of the patch that is compared
_FINALISTS = 4


@dataclass(frozen=True, eq=False)
class DesignMatch:
    """Pairs of islands: their numbers in the scan's layout, and in the design."""

    geometry: Geometry
    found: Array
    drawn: Array
    score: float
    """The pairs, less the design's islands that should be in view and were not found.

    It is up to 30% lower where the design has to be bent.
    """

    def is_enough(self, islands: int, drawing: Drawing) -> bool:
        """Whether the search may end. A design that repeats has no wrong way round."""
        is_paired = drawing.period < np.inf and len(self.found) > 0.95 * islands
        return self.score > (0.75 if is_paired else 0.9) * islands


def match_design(found: Bars, drawing: Drawing) -> DesignMatch | None:
    """The best way to lay the drawing on islands (in edges, y up), if most of them then agree."""
    geometry = drawing.geometry
    design = Bars(geometry.centres, geometry.island_axes())
    if min(len(found), len(design)) < MIN_ISLANDS:
        return None
    tree = KDTree(design.centres)
    scale = _spacing(design.centres) / _spacing(found.centres)
    middle = np.linalg.norm(found.centres - found.centres.mean(axis=0), axis=1)
    best = None
    for seed in np.argsort(middle)[[0, 5, 11]]:  # one may be dirt, or misplaced
        order = np.argsort(np.linalg.norm(found.centres - found.centres[seed], axis=1))
        near = found[order].moved(-found.centres[seed])
        near = Bars(near.centres * scale, near.spans)
        for start in _survivors(near, design, tree, drawing.period):
            pairs, score = _climbed(near, design, tree, start)
            if best is None or score > best.score:
                best = DesignMatch(geometry, order[pairs >= 0], pairs[pairs >= 0], score)
        if best is not None and best.is_enough(min(len(found), len(design)), drawing):
            break
    enough = max(MIN_MATCHED * min(len(found), len(design)), MIN_ISLANDS)
    return best if best is not None and best.score >= enough else None


def _spacing(centres: Floats) -> float:
    return float(np.median(KDTree(centres).query(centres, 4)[0][:, 1:].mean(axis=1)))


def _survivors(found: Bars, design: Bars, tree: KDTree, period: float) -> Floats:
    """(maps, 3, 2): affine maps of (1, x, y) that fit ever more islands around the first.

    Each starts by laying that island on one of the design's, either way round and mirrored or not.
    """
    middle = design.centres.mean(axis=0)
    starts = design[np.linalg.norm(design.centres - middle, axis=1) <= period]
    own = np.array([found.spans[0], found.spans[0, ::-1] * [-1, 1]]).T
    theirs = np.stack([starts.spans, starts.spans[:, ::-1] * [-1, 1]], axis=1)
    flips = np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]])[:, None, :, None]
    linear = (own @ (flips * theirs)).reshape(-1, 2, 2)
    maps = np.concatenate([np.tile(starts.centres, (4, 1))[:, None], linear], axis=1)
    terms = monomials(found.centres, 1).T
    size = _FIRST_ISLANDS
    while True:
        # A sample from the whole patch costs less, and lets more maps through.
        patch = np.arange(size) if size <= 100 else np.linspace(0, size - 1, 100).astype(int)
        pairs = _paired(terms[patch] @ maps, found.spans[patch] @ maps[:, 1:], design, tree)
        weights = (pairs >= 0)[..., None] * terms[patch]
        normal = weights.transpose(0, 2, 1) @ terms[patch] + np.eye(3)
        maps = np.linalg.solve(normal, weights.transpose(0, 2, 1) @ design.centres[pairs] + maps)
        # Of equal fits, the unmirrored one that puts middle on middle comes first.
        apart = np.linalg.norm(terms.mean(axis=0) @ maps - middle, axis=1)
        merit = (
            (pairs >= 0).sum(axis=1) - apart / (apart + 5) - 0.1 * (np.linalg.det(maps[:, 1:]) < 0)
        )
        order = np.argsort(-merit, kind="stable")
        if size == len(found):
            return np.asarray(maps[order[:_FINALISTS]])
        size = min(3 * size, len(found))
        order = order[merit[order] >= 0.6 * merit.max() - 1]
        maps = maps[order[: _LOOKUPS // min(size, 100)]]


def _paired(places: Floats, axes: Floats, design: Bars, tree: KDTree) -> Array:
    """The design's island at each place and along each axis, or -1."""
    misses, nearest = tree.query(places, distance_upper_bound=_TOLERANCE)
    nearest = np.where(np.isfinite(misses), nearest, -1)
    along = (axes * design.spans[nearest]).sum(axis=-1) / np.linalg.norm(axes, axis=-1)
    return np.where(np.abs(along) > 0.94, nearest, -1)


def _grown(found: Bars, design: Bars, tree: KDTree, start: Floats) -> tuple[Array, Floats]:
    """The pairs and each island's place in the design, as a cubic follows the drift outward."""
    terms = monomials(found.centres, 1).T
    places, axes = terms @ start, found.spans @ start[1:]
    rigid, cubic = places, monomials(found.centres / np.abs(found.centres).max(), 3).T
    # An affine map fits best somewhere, but not always around the first island.
    for stiffness in (1, 1, 0.1, 0.1, 0.01, 0.01):
        used = (pairs := _paired(places, axes, design, tree)) >= 0
        normal = cubic[used].T @ cubic[used] + stiffness * np.eye(cubic.shape[1])
        shifts = design.centres[pairs[used]] - rigid[used]
        places = rigid + cubic @ np.linalg.solve(normal, cubic[used].T @ shifts)
    return _paired(places, axes, design, tree), places


def _climbed(found: Bars, design: Bars, tree: KDTree, start: Floats) -> tuple[Array, float]:
    """The pairs and their score, after any shifts by whole cells that fit the outline better."""
    pairs, places = _grown(found, design, tree, start)
    axes = found.spans @ start[1:]
    score = _score(pairs, places, design)
    while (pairs >= 0).any() and score < 0.98 * len(found):
        anchor = design[pairs[pairs >= 0][:1]]
        around = design[tree.query(anchor.centres[0], min(30, len(design)))[1][1:]]
        steps = around.centres[np.abs(around.spans @ anchor.spans[0]) > 0.99] - anchor.centres
        trials = [_paired(places + step, axes, design, tree) for step in steps]
        counts = [(trial >= 0).sum() for trial in trials]
        if max(counts, default=0) <= (pairs >= 0).sum():
            break
        pairs, places = trials[np.argmax(counts)], places + steps[np.argmax(counts)]
        score = _score(pairs, places, design)
    # A cubic can bend a design onto a view that is the wrong way round.
    terms = monomials(found.centres, 1).T
    bend = np.linalg.norm(terms @ np.linalg.lstsq(terms, places)[0] - places, axis=1).mean()
    return pairs, score * (1 - 0.3 * bend / (bend + 0.25))


def _score(pairs: Array, places: Floats, design: Bars) -> float:
    distances = KDTree(places).query(design.centres, 6, distance_upper_bound=1.3)[0]
    amid = np.isfinite(distances).all(axis=1)
    amid[pairs[pairs >= 0]] = False
    return float(len(np.unique(pairs[pairs >= 0])) - amid.sum())


def design_sites(layout: Layout, match: DesignMatch, shape: tuple[int, ...]) -> SiteMap:
    """The design's islands in and around the frame, distorted as the matched ones are."""
    geometry, seen = match.geometry, layout.bars[match.found]
    terms = monomials(geometry.centres - geometry.centres[match.drawn].mean(axis=0), 1).T
    affine = np.linalg.lstsq(terms[match.drawn], seen.centres)[0]
    pitch = float(np.sqrt(abs(np.linalg.det(affine[1:]))))
    places = terms @ affine
    distortion = fit_distortion(
        shape,
        max(max(shape) / 16, min(4 * pitch, max(shape) / 7)),
        places[match.drawn].repeat(2, axis=0),
        np.tile(np.eye(2), (len(seen), 1)),
        (seen.centres - places[match.drawn]).ravel(),
        np.ones(2 * len(seen)),
    )
    near = np.flatnonzero(inside(distortion(places), shape, -0.6 * pitch))
    near = near[np.lexsort(np.round(distortion(places[near])).T)]
    # The nearest turn or reflection to the affine map lays the ideal design as in the scan.
    left, _, right = np.linalg.svd(affine[1:] * FLIP_Y)
    axes = geometry.island_axes()[near]
    backward = ~points_rightward(axes @ left @ right)
    axes = np.where(backward[:, None], -axes, axes)
    ends, full = _vertices(geometry)
    ends = np.where(backward[:, None], ends[near, ::-1], ends[near])
    edges = edge_lengths(geometry)
    single = seen[edges[match.drawn] == 1]
    length = layout.bar_length * float(np.median(np.linalg.norm(single.spans, axis=1))) / pitch
    angles = np.round(np.arctan2(*axes.T) % np.pi / (np.pi / 4)).astype(int) % 4
    return SiteMap(
        shape,
        Bars(geometry.centres[near] @ left @ right, axes @ left @ right),
        Bars(places[near], axes @ affine[1:]).ends(0.5),
        distortion,
        angles,
        ends,
        KDTree(seen.centres).query(distortion(places[near]))[0] < pitch,
        length,
        (edges[near] - 1 + length) / length,
        layout.translations,
        full=full[ends],
    )


def _vertices(geometry: Geometry) -> tuple[Array, Array]:
    """Each island's two, and how many islands make each complete: none, on the design's rim."""
    if isinstance(geometry, Ice):
        return geometry.ends, geometry.coordination() * complete(geometry)
    count = 2 * len(geometry.centres)
    return np.arange(count).reshape(-1, 2), np.zeros(count, int)
