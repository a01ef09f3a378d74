"""The places at which a lattice or a design would have islands, and which of them it has."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull, Delaunay, KDTree

from isingbench.arrays import Array, Floats
from isingbench.problems.ice.vertices import connected_groups
from isingbench.problems.mfm.images import inside, robust_spread
from isingbench.problems.mfm.layout import (
    MIN_ISLANDS,
    Bars,
    Fitted,
    Layout,
    across,
    no_points,
    unit,
)
from isingbench.problems.mfm.locate import ridges
from isingbench.problems.mfm.locate.periodicity import Distortion, fit_distortion

NEIGHBOUR_EDGES = 1.55
"""Islands this close belong to one array, even across a gap."""


@dataclass(frozen=True, eq=False)
class SiteMap:
    """Every place for an island in and around the frame."""

    shape: tuple[int, ...]
    ideal: Bars
    """In edges, with y up, turned as in the scan. Every span is one edge long."""
    rigid: Floats
    """(sites, 2, 2): the ends of those spans in pixels, before the distortion."""
    distortion: Distortion
    families: Array
    """(sites,): a number that parallel islands share."""
    vertices: Array
    """(sites, 2): the numbers of the vertices at each one's ends."""
    core: Array
    """(sites,): those that lie in the array, most of which hold an island."""
    bar_length: float
    """As a share of an edge."""
    stretches: Floats
    """(sites,): each bar's length, over the usual one."""
    translations: Floats = field(default_factory=no_points)
    fitted: Fitted = "free"
    cells: Array | None = None
    """(sites, 2), in a lattice: each one's unit cell, in whole translations."""
    full: Array | None = None
    """(sites, 2), in a design: how many islands make each of its vertices complete."""
    repeating: float = 1.0
    """In a lattice: the share of the image's variance that its mean cell holds."""

    def is_like(self, other: "SiteMap") -> bool:
        """Whether two lattices are of one kind, and have the same translations."""
        misses = KDTree(other.translations).query(self.translations)[0]
        return self.fitted == other.fitted and bool(misses.max() < 0.1 * self.pitch)

    @property
    def is_design(self) -> bool:
        """A design is laid on bars that were found before, so it needs no test and no centring."""
        return self.full is not None

    @cached_property
    def bars(self) -> Bars:
        ends = self.distortion(self.rigid)
        return Bars(ends.mean(axis=1), ends[:, 1] - ends[:, 0])

    @cached_property
    def stretched(self) -> Bars:
        """The bars, with spans in proportion to their lengths."""
        return Bars(self.bars.centres, self.bars.spans * self.stretches[:, None])

    @cached_property
    def whole(self) -> Array:
        """(sites,): those that the frame does not cut."""
        ends = self.stretched.ends(min(0.47 * self.bar_length, 0.43))
        return np.asarray(inside(ends, self.shape, -0.5).all(axis=1))

    @cached_property
    def pitch(self) -> float:
        return float(np.median(np.linalg.norm(self.bars.spans, axis=1)))

    def meeting(self, present: Array) -> Array:
        """(sites, 2): how many other islands are present at each site's two vertices."""
        counts = np.bincount(self.vertices.ravel(), present.repeat(2))
        return np.asarray(counts[self.vertices] - present[:, None])

    def near(self, present: Array) -> Array:
        """(sites,): those in the array or beside it."""
        tree = KDTree(self.ideal.centres[present])
        distances = tree.query(self.ideal.centres, distance_upper_bound=NEIGHBOUR_EDGES)[0]
        return np.asarray(np.isfinite(distances))

    def shares(self, smooth: Floats) -> Floats:
        """(sites,): how tall a ridge each holds, where a typical island has 1."""
        return ridges.ridge_shares(smooth, self.bars, self.bar_length, self.families, self.core)


def centred(sites: SiteMap, smooth: Floats, present: Array) -> SiteMap:
    """The sites, with each bar on its ridge. Unlike a wave's phase, that holds at edges."""
    bars = sites.bars
    errors = ridges.sideways_errors(smooth, bars, sites.bar_length)
    used = present & np.isfinite(errors)
    if sites.is_design or used.sum() < MIN_ISLANDS:
        return sites
    errors, places = errors[used], sites.rigid.mean(axis=1)
    normals = across(bars.spans[used])
    shifts = bars.centres[used] + errors[:, None] * normals - places[used]
    # A weak pull toward the present positions keeps what the ridges leave undecided.
    kept = bars.centres - places
    distortion = fit_distortion(
        sites.shape,
        sites.distortion.spacing,
        np.vstack([places[used], places]),
        unit(np.vstack([normals, bars.spans])),
        np.concatenate([(shifts * unit(normals)).sum(1), (kept * unit(bars.spans)).sum(1)]),
        np.concatenate(
            [
                1 / (1 + (errors / (3 * robust_spread(errors) + 0.02)) ** 2),
                np.where(present, 0.01, 1e-4),
            ]
        ),
    )
    return replace(sites, distortion=distortion)


def in_array(centres: Floats, reach: float = NEIGHBOUR_EDGES) -> Array:
    """Which islands belong to the array, and not to lettering or dirt that happens to fit."""
    pairs = KDTree(centres).query_pairs(reach, output_type="ndarray")
    groups = connected_groups(pairs, len(centres))
    sizes = np.bincount(groups, minlength=1)
    return np.asarray(sizes[groups] >= sizes.max() / 5)


def enclosed(sites: SiteMap, present: Array, depth: float = 0.9) -> Array:
    """(sites,): those that have the array for `depth` edges on both sides, unlike a notch."""
    corners = np.unique(sites.ideal[present].ends(0.5).reshape(-1, 2).round(6), axis=0)
    flanks = sites.ideal.grid(np.zeros(1), np.array([-depth, depth]))
    return np.asarray(in_hull(corners, flanks).all(axis=(1, 2)) & sites.near(present))


def in_hull(corners: Floats, places: Floats) -> Array:
    """Which places (..., 2) lie within the convex hull of the corners."""
    outline = corners[ConvexHull(corners, qhull_options="QJ").vertices]
    return np.asarray(Delaunay(outline, qhull_options="QJ").find_simplex(places) >= 0)


def layout_of(sites: SiteMap, present: Array, gaps: Array) -> Layout:
    """The islands that are `present`, whole or cut. The `gaps` are designed, and not missing."""
    read = present & sites.whole
    missing = sites.whole & ~present & ~gaps
    if missing.any():
        missing &= enclosed(sites, read)
    reaching = inside(sites.stretched.ends(0.5), sites.shape, -sites.pitch / 4).any(axis=1)
    ideal = sites.ideal[read]
    middle = np.linalg.norm(ideal.centres - ideal.centres.mean(axis=0), axis=1).argmin()
    full = sites.full
    if full is None and gaps.any():
        drawn = sites.meeting(~gaps) + 1
        full = drawn * (drawn > 1)
    return Layout(
        sites.stretched[read],
        ideal.moved(-ideal.ends(0.5)[middle, 0]),
        sites.bar_length,
        clipped=sites.stretched[present & ~sites.whole & reaching],
        missing=sites.bars.centres[missing],
        translations=sites.translations,
        fitted=sites.fitted,
        full=None if full is None else full[read],
    )
