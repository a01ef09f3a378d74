"""Laying a lattice, with a smooth distortion, on an image or on a table of islands."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from isingbench.arrays import Floats
from isingbench.problems.geometry import Geometry, Ice
from isingbench.problems.ice.cells import Cell, rotation
from isingbench.problems.ice.vertices import find_vertices, nearest_distance
from isingbench.problems.mfm.images import inside, without_spikes
from isingbench.problems.mfm.layout import (
    FLIP_Y,
    MIN_ISLANDS,
    Bars,
    Layout,
    alignment,
    points_rightward,
    unit,
)
from isingbench.problems.mfm.locate.drawing import nearest_bars
from isingbench.problems.mfm.locate.motif import (
    PLAIN_PATTERNS,
    Motif,
    Pattern,
    is_squashed,
    match_motifs,
)
from isingbench.problems.mfm.locate.periodicity import Periodicity, candidate_bases, follow
from isingbench.problems.mfm.locate.presence import on_ridges, shows_bars
from isingbench.problems.mfm.locate.site_map import SiteMap, layout_of

MIN_CORRELATION = 0.7
MIN_REPEATING = 0.1
MIN_PITCH_PIXELS = 4
_DRAWN_SPACING = 9.0  # pixels
_MAX_DRAWN_PIXELS_PER_ISLAND = 3000
_MIN_ALIGNMENT = 0.3  # a lattice keeps more, however it is stretched
_MAX_CANDIDATES = 5
_SQUASHED = 0.7  # the share of its strength that a squashed lattice is ranked by


def _fit_lattice(height: Floats) -> Layout | None:
    """The lattice in a clean height image, or None where there is none."""
    for placed in lattice_sites(height, PLAIN_PATTERNS):
        sites, present = on_ridges(placed, height)
        if shows_bars(sites, present, height):
            return layout_of(sites, present, np.zeros_like(present))
    return None


def lattice_sites(
    image: Floats, patterns: Sequence[Pattern], *, poles: bool = False, guide: Floats | None = None
) -> Iterator[SiteMap]:
    """Each plausible way to lay a lattice on the image, the likeliest first.

    The image is a levelled height, or else shows the `poles` of either sign as bright spots.
    A `guide` is another image of the scan, in which the translations are sought instead.
    """
    image = without_spikes(image, 0.01)
    guide = image if guide is None else without_spikes(guide, 0.01)
    waiting: list[tuple[float, Periodicity, Motif]] = []
    for basis in candidate_bases(guide)[:_MAX_CANDIDATES]:
        if np.linalg.norm(basis, axis=1).min() < MIN_PITCH_PIXELS:
            continue
        if (periodicity := follow(guide, basis)) is None:
            continue
        for motif in match_motifs(image, periodicity, patterns, poles=poles):
            # Square ice, on twice its cell, is a pinwheel whose islands reach one another.
            # Stretched, a pinwheel also passes for many other things.
            if motif.pattern.turn and (motif.bar_length > 0.95 or motif.correlation < 0.88):
                continue
            squashed = is_squashed(motif.matrix, image.shape)
            if motif.correlation > 0.9 and motif.repeating > 0.3 and not squashed:
                yield _sites(periodicity, motif, image.shape)
            elif motif.correlation >= MIN_CORRELATION and motif.repeating >= MIN_REPEATING:
                waiting.append(
                    (motif.strength * (_SQUASHED if squashed else 1), periodicity, motif)
                )
        if poles and patterns[-1].turn:
            # A pinwheel's poles can lie on a square lattice of half its pitch.
            doubled = replace(periodicity, basis=2 * basis)
            for motif in match_motifs(image, doubled, patterns[-1:], poles=True):
                if motif.correlation >= MIN_CORRELATION:
                    yield _sites(doubled, motif, image.shape)
    for _, periodicity, motif in sorted(waiting, key=lambda each: -each[0]):
        yield _sites(periodicity, motif, image.shape)


def _angle(motif: Motif) -> float:
    """The angle, anticlockwise on the screen, by which the ideal cell is turned."""
    (a, b), (c, d) = motif.matrix * FLIP_Y
    return float(np.arctan2(b - c, a + d))


def _sites(periodicity: Periodicity, motif: Motif, shape: tuple[int, ...]) -> SiteMap:
    cell, distortion = motif.pattern.cell, periodicity.distortion
    slack = np.abs(distortion.shifts).max() + np.abs(motif.matrix).sum()
    slack = min(slack, max(shape) / 2)
    corners = np.array(
        [[x, y] for x in (-slack, shape[1] + slack) for y in (-slack, shape[0] + slack)]
    )
    counts = (corners - motif.origin) @ np.linalg.inv(cell.basis @ motif.matrix)
    ranges = map(np.arange, np.floor(counts.min(axis=0)), np.ceil(counts.max(axis=0)) + 1)
    cells = np.stack(np.meshgrid(*ranges), axis=-1).reshape(-1, 2)
    origins = cells[:, None] @ cell.basis
    ends = np.stack(np.broadcast_arrays(origins, origins + cell.spans), axis=2).reshape(-1, 2, 2)
    families = np.tile(np.arange(len(cell.spans)), len(origins))
    backward = ~points_rightward(motif.pattern.axes @ motif.matrix * FLIP_Y)[families]
    ends[backward] = ends[backward, ::-1]
    ideal = Bars(ends.mean(axis=1), np.diff(ends, axis=1)[:, 0] @ rotation(motif.pattern.turn))
    rigid = ideal.ends(0.5) @ motif.matrix + motif.origin
    places = distortion(rigid)
    near = np.flatnonzero(inside(places, shape, -0.6 * np.abs(motif.matrix).max()).any(axis=1))
    near = near[np.lexsort(np.round(places[near].mean(axis=1)).T)]
    ice, turn = _ideal(ends[near], cell), rotation(_angle(motif))
    pitch = np.sqrt(abs(np.linalg.det(motif.matrix)))
    first, second = cell.basis @ motif.matrix
    translations = np.array([first, second, first - second])[: len(cell.spans)]
    return SiteMap(
        shape,
        Bars(ice.centres @ turn, ice.axes @ rotation(motif.pattern.turn) @ turn),
        rigid[near],
        distortion,
        families[near],
        ice.ends,
        KDTree(periodicity.points).query(rigid[near].mean(axis=1))[0] < pitch,
        motif.bar_length,
        np.ones(len(near)),
        np.vstack([translations, -translations]),
        motif.pattern.kind,
        cells[near // len(cell.spans)].astype(np.int64),
        repeating=motif.repeating,
    )


def _ideal(ends: Floats, cell: Cell) -> Ice:
    steps, vertices = np.unique(
        np.round(ends.reshape(-1, 2) / cell.grid_step).astype(np.int64), axis=0, return_inverse=True
    )
    return Geometry.from_edges(steps * cell.grid_step, vertices.reshape(-1, 2))


def arrange(centres_px: Floats, axes_px: Floats) -> tuple[Bars, Bars]:
    """Their bars, and their ideal bars: on a lattice that holds them all, or else as measured."""
    if (fitted := _on_lattice(centres_px, axes_px)) is not None:
        return fitted
    axes_px = np.where(points_rightward(axes_px * FLIP_Y)[:, None], axes_px, -axes_px)
    found = find_vertices(centres_px, axes_px, None)
    length = nearest_distance(centres_px) if found is None else found[0]
    centres = (centres_px - centres_px.mean(axis=0)) * FLIP_Y / length
    return Bars(centres_px, axes_px * length), Bars(centres, axes_px * FLIP_Y)


def _on_lattice(centres_px: Floats, axes_px: Floats) -> tuple[Bars, Bars] | None:
    """Draw the islands and fit the drawing, so that drift and stretch go as in a scan."""
    if max(alignment(axes_px, directions) for directions in (1, 2, 3)) < _MIN_ALIGNMENT:
        return None
    zoom = _DRAWN_SPACING / nearest_distance(centres_px)
    places = (centres_px - centres_px.min(axis=0)) * zoom + 2 * _DRAWN_SPACING
    size = places.max(axis=0) + 2 * _DRAWN_SPACING
    if len(places) < MIN_ISLANDS or size.prod() > _MAX_DRAWN_PIXELS_PER_ISLAND * len(places):
        return None
    shape = (int(size[1]), int(size[0]))
    distances = nearest_bars(shape, Bars(places, axes_px * _DRAWN_SPACING), 0.7, 4)[0]
    drawing = np.exp(-(distances**2) / 2)
    layout = _fit_lattice(drawing)
    if layout is None:
        return None
    distances, sites = KDTree(layout.bars.centres).query(places)
    aligned = np.abs((unit(layout.bars.spans[sites]) * axes_px).sum(axis=1))
    if (
        len(np.unique(sites)) < len(sites)
        or distances.max() > 0.35 * _DRAWN_SPACING
        or aligned.min() < 0.8
        or np.median(aligned) < 0.995
    ):
        return None
    return Bars(centres_px, layout.bars.spans[sites] / zoom), layout.ideal[sites]
