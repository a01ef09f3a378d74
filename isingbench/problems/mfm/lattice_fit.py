"""Fitting a honeycomb or square lattice, with a smooth distortion, to a height image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay, KDTree

from isingbench.arrays import Array, Floats
from isingbench.problems.geometry import Geometry
from isingbench.problems.mfm.cells import FLIP_Y, Cell, turned
from isingbench.problems.mfm.layout import Bars, Layout, across, points_rightward, unit
from isingbench.problems.mfm.levelling import robust_spread, without_spikes
from isingbench.problems.mfm.motif import Motif, match_motif
from isingbench.problems.mfm.periodicity import Periodicity, candidate_bases, follow
from isingbench.problems.mfm.splines import Distortion, fit_distortion, inside, sample

MIN_ISLANDS = 12
MIN_LIKENESS = 0.7
MIN_REPEATING = 0.2
MIN_PITCH_PIXELS = 4
_MAX_CANDIDATES = 5
_PRESENT_SHARE = 0.45


@dataclass(frozen=True, eq=False)
class _Sites:
    """Every place for an island in and around the frame."""

    ends: Floats
    """(sites, 2, 2): tail and head in the ideal lattice."""
    rigid: Floats
    """The same in pixels, before the distortion."""
    families: Array
    """(sites,): which island of the unit cell each is."""

    def bars(self, distortion: Distortion) -> Bars:
        ends = distortion(self.rigid)
        return Bars(ends.mean(axis=1), ends[:, 1] - ends[:, 0])


def fit_lattice(height: Floats, cells: Sequence[Cell]) -> Layout | None:
    """The lattice in a levelled height image, or None where there is none."""
    if (found := _best_motif(without_spikes(height, 0.01), cells)) is None:
        return None
    periodicity, motif = found
    pitch = float(np.sqrt(abs(np.linalg.det(motif.matrix))))
    smooth = ndimage.gaussian_filter(height, pitch / 20)
    distortion = periodicity.distortion
    sites = _sites(motif, distortion, height.shape)
    core = KDTree(periodicity.points).query(sites.rigid.mean(axis=1))[0] < pitch
    for _ in range(3):
        bars = sites.bars(distortion)
        present = _present(smooth, bars, motif.bar_length, sites.families, core)
        if present.sum() < MIN_ISLANDS:
            return None
        distortion = _centred(smooth, sites, distortion, present, motif.bar_length)
    bars = sites.bars(distortion)
    whole = inside(bars.ends(min(motif.bar_length / 2 + 0.05, 0.5)), height.shape).all(axis=1)
    present = whole & _present(smooth, bars, motif.bar_length, sites.families, core)
    present[present] = _in_array(_ideal(sites.ends[present], motif.cell))
    if present.sum() < MIN_ISLANDS:
        return None
    return _layout(sites, bars, motif, present, whole)


def _best_motif(image: Floats, cells: Sequence[Cell]) -> tuple[Periodicity, Motif] | None:
    found = []
    for basis in candidate_bases(image)[:_MAX_CANDIDATES]:
        if np.linalg.norm(basis, axis=1).min() < MIN_PITCH_PIXELS:
            continue
        periodicity = follow(image, basis)
        motif = periodicity and match_motif(image, periodicity, cells)
        if periodicity and motif:
            found.append((periodicity, motif))
            if motif.likeness > 0.9 and motif.repeating > 0.5:
                break
    likely = [
        (periodicity, motif)
        for periodicity, motif in found
        if motif.likeness >= MIN_LIKENESS and motif.repeating >= MIN_REPEATING
    ]
    return max(likely, key=lambda pair: pair[1].strength, default=None)


def _rotation(motif: Motif) -> float:
    """The angle, anticlockwise on the screen, by which the ideal cell is turned."""
    (a, b), (c, d) = motif.matrix * FLIP_Y
    return float(np.arctan2(b - c, a + d))


def _sites(motif: Motif, distortion: Distortion, shape: tuple[int, ...]) -> _Sites:
    cell = motif.cell
    slack = np.abs(distortion.shifts).max() + np.abs(motif.matrix).sum()
    slack = min(slack, max(shape) / 2)
    corners = np.array(
        [[x, y] for x in (-slack, shape[1] + slack) for y in (-slack, shape[0] + slack)]
    )
    counts = (corners - motif.origin) @ np.linalg.inv(cell.basis @ motif.matrix)
    ranges = map(np.arange, np.floor(counts.min(axis=0)), np.ceil(counts.max(axis=0)) + 1)
    origins = np.stack(np.meshgrid(*ranges), axis=-1).reshape(-1, 1, 2) @ cell.basis
    ends = np.stack(np.broadcast_arrays(origins, origins + cell.spans), axis=2).reshape(-1, 2, 2)
    families = np.tile(np.arange(len(cell.spans)), len(origins))
    backward = ~points_rightward(cell.spans @ motif.matrix * FLIP_Y)[families]
    ends[backward] = ends[backward, ::-1]
    rigid = ends @ motif.matrix + motif.origin
    places = distortion(rigid)
    near = np.flatnonzero(inside(places, shape, -np.abs(motif.matrix).max() / 4).any(axis=1))
    near = near[np.lexsort(np.round(places[near].mean(axis=1)).T)]
    return _Sites(ends[near], rigid[near], families[near])


def _present(height: Floats, bars: Bars, length: float, families: Array, core: Array) -> Array:
    """Which sites hold a ridge about as tall as those of their neighbours."""
    along = np.linspace(-1, 1, 7) * min(0.35 * length, 0.25)
    lines = np.median(sample(height, bars.grid(along, np.array([-0.36, 0, 0.36]))), axis=2)
    # The lower flank is the substrate even when dust lies on the other.
    ridges = lines[:, 1] - np.minimum(lines[:, 0], lines[:, 2])
    seen = inside(bars.centres, height.shape)
    shares = np.zeros(len(bars))
    # A tip can draw the bars across the scan taller than those along it.
    for family in np.unique(families):
        members = seen & (families == family)
        if not (members & core).any():
            continue
        tall = np.quantile(ridges[members & core], 0.8)
        if tall > 0:
            typical = np.median(ridges[members & core & (ridges > tall / 2)])
            shares[members] = ridges[members] / typical
    likely = core & (shares > _PRESENT_SHARE)
    if likely.sum() < MIN_ISLANDS:
        return np.zeros(len(bars), bool)
    neighbours = KDTree(bars.centres[likely]).query(bars.centres, min(24, likely.sum()))[1]
    return np.asarray(shares > _PRESENT_SHARE * np.median(shares[likely][neighbours], axis=1))


def _centred(
    height: Floats, sites: _Sites, distortion: Distortion, present: Array, length: float
) -> Distortion:
    """The distortion that puts each bar on its ridge. Unlike a wave's phase, it holds at edges."""
    sideways = np.linspace(-0.3, 0.3, 13)
    bars = sites.bars(distortion)
    places = bars.grid(np.linspace(-1, 1, 5) * min(0.3 * length, 0.2), sideways)
    used = present & inside(places, height.shape).all(axis=(1, 2))
    if used.sum() < MIN_ISLANDS:
        return distortion
    profiles = sample(height, places[used]).mean(axis=2)
    low, high = profiles.min(axis=1, keepdims=True), profiles.max(axis=1, keepdims=True)
    ridges = np.maximum(profiles - (0.7 * low + 0.3 * high), 1e-12)
    errors = ridges @ sideways / ridges.sum(axis=1)
    normals, rigid = across(bars.spans[used]), sites.rigid[used].mean(axis=1)
    shifts = bars.centres[used] + errors[:, None] * normals - rigid
    # A weak pull toward the present positions keeps what the ridges leave undecided.
    kept = bars.centres - sites.rigid.mean(axis=1)
    return fit_distortion(
        height.shape,
        distortion.spacing,
        np.vstack([rigid, sites.rigid.mean(axis=1)]),
        unit(np.vstack([normals, bars.spans])),
        np.concatenate([(shifts * unit(normals)).sum(1), (kept * unit(bars.spans)).sum(1)]),
        np.concatenate(
            [
                1 / (1 + (errors / (3 * robust_spread(errors) + 0.02)) ** 2),
                np.where(present, 0.01, 1e-4),
            ]
        ),
    )


def _ideal(ends: Floats, cell: Cell) -> Geometry:
    steps, vertices = np.unique(
        np.round(ends.reshape(-1, 2) / cell.grain).astype(np.int64), axis=0, return_inverse=True
    )
    return Geometry.from_edges(steps * cell.grain, vertices.reshape(-1, 2))


def _in_array(geometry: Geometry) -> Array:
    """Which islands belong to the array, and not to lettering or dirt that happens to fit."""
    count = len(geometry.centres)
    pairs = KDTree(geometry.centres).query_pairs(1.55, output_type="ndarray")
    links = sparse.coo_array((np.ones(len(pairs)), pairs.T), shape=(count, count))
    groups = connected_components(links, directed=False)[1]
    sizes = np.bincount(groups, minlength=1)
    return np.asarray(sizes[groups] >= sizes.max() / 5)


def _layout(sites: _Sites, bars: Bars, motif: Motif, present: Array, whole: Array) -> Layout:
    ideal = sites.ends.mean(axis=1)
    vertices = sites.ends[present].reshape(-1, 2)
    centre = sites.ends[present][np.linalg.norm(ideal[present] - vertices.mean(0), axis=1).argmin()]
    near = KDTree(ideal[present]).query(ideal)[0] < 1.55
    gaps = np.flatnonzero(whole & ~present)
    if len(gaps):
        outline = Delaunay(np.unique(vertices, axis=0), qhull_options="QJ")
        gaps = gaps[near[gaps]]
        # A gap has the array on both sides; a notch in the array's outline does not.
        flanks = Bars(ideal[gaps], np.diff(sites.ends[gaps], axis=1)[:, 0]).grid(
            np.zeros(1), np.array([-0.9, 0.9])
        )
        gaps = gaps[(outline.find_simplex(flanks) >= 0).all(axis=(1, 2))]
    first, second = motif.cell.basis @ motif.matrix
    translations = np.array([first, second, first + second, first - second])
    return Layout(
        bars[present],
        turned(_ideal(sites.ends[present] - centre[0], motif.cell), _rotation(motif)),
        motif.bar_length,
        clipped=bars[near & ~whole],
        missing=bars.centres[gaps],
        translations=np.vstack([translations, -translations]),
    )
