"""Islands on no lattice, fitted to both channels: the phase rejects some, and points to others."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from isingbench.arrays import Array, Floats
from isingbench.problems.ice.vertices import axes_at, find_vertices, group_means, nearest_distance
from isingbench.problems.mfm.images import inside, sample
from isingbench.problems.mfm.layout import Bars, unit
from isingbench.problems.mfm.locate.drawing import nearest_bars
from isingbench.problems.mfm.locate.site_map import in_array
from isingbench.problems.mfm.locate.watershed import MIN_SEGMENTS, Segments, segment_layout
from isingbench.problems.mfm.moments.frame import SPAN_PIXELS, Channels
from isingbench.problems.mfm.moments.registration import Registration
from isingbench.problems.mfm.moments.testimony import Testimony
from isingbench.problems.mfm.search.fit import Fit, fit_layout

_ANGLES = np.arange(0, 360, 7.5)
_LENGTHS = np.array([0.7, 0.85, 1])  # of the usual one; a bent array is crowded in places
_MIN_POLE = 0.5  # of the usual strength, at both ends of an island that only the phase points to
_MAX_PLACES = 4000
_MAX_SUSPECT_SHARE = 0.05
_MIN_LINK_HEIGHT = 0.2  # of an island's
_NETWORK_SHARE = 0.8  # of the islands, joined at both ends
_CROWDED = 0.6  # of the usual distance to the nearest island
_CLEAR_POLES = 0.7  # of the usual strength


def fit_segments(name: str, segments: Segments, channels: Channels) -> Fit:
    """The segments that have poles, as dirt has not, and the islands that crowding hid."""
    fit = fit_layout(name, segment_layout(segments), channels)
    layout, registration = fit.layout, fit.registration
    testimony, count = Testimony(registration, layout.bars + layout.clipped), len(layout.bars)
    strengths = testimony.given(np.ones(len(testimony.buried), bool))[:count]
    is_standard = segments.standard[segments.regular]
    is_seen = (testimony.buried < 0.5) | (testimony.clearness > 0.8)
    kept = (strengths > np.where(is_standard, 0.2, 0.5)) & is_seen[:count]
    joints = _joints(layout.bars)
    kept |= ~is_seen[:count] & is_standard & (joints == 2)
    kept &= ~_is_astray(layout.bars, joints, strengths)
    if kept.sum() < MIN_SEGMENTS:
        return fit
    centres = layout.bars.centres[kept]
    kept[kept] = in_array(centres, 3 * nearest_distance(centres))
    # A piece that straddles two islands has a pole astray. The phase may know better.
    model = registration.model
    poles = _unexplained(registration, model.poles[:count])
    misses = np.abs(poles).max(axis=1) * (testimony.buried[:count] == 0)
    suspect = misses > max(0.4, np.quantile(misses, 1 - _MAX_SUSPECT_SHARE))
    added = _overlooked(
        registration.with_layout(replace(layout, bars=layout.bars[kept & ~suspect]))
    )
    links = _links(registration, layout.bars[kept], layout.clipped)
    added += links[KDTree(added.centres).query(links.centres)[0] > 0.4 * nearest_distance(centres)]
    if kept.all() and not len(added):
        return fit
    together = layout.bars[kept & ~suspect] + added
    is_astray = _is_astray(together, _joints(together), np.ones(len(together)))
    added = added[~is_astray[len(together) - len(added) :]]
    length = float(np.median(segments.lengths[segments.regular]))
    replaced = KDTree(added.centres).query(segments.centres)[0] < 0.45 * length
    regular = segments.regular.copy()
    regular[regular] = kept & ~(suspect & replaced[regular])
    unread = (segments.unread | (segments.regular & ~regular)) & ~replaced
    layout = segment_layout(replace(segments, regular=regular, unread=unread), added)
    return Fit(name, layout, registration.with_layout(layout))


def _joints(bars: Bars) -> Array:
    """(bars,): at how many of its ends each meets another island, as no speck does."""
    if (found := find_vertices(bars.centres, unit(bars.spans), None)) is None:
        return np.zeros(len(bars), int)
    return np.asarray((np.bincount(found[1].ravel())[found[1]] > 1).sum(axis=1))


def _is_astray(bars: Bars, joints: Array, strengths: Floats) -> Array:
    """Which are no part of the network that the others make: rims, streaks and dirt."""
    if (joints == 2).mean() < _NETWORK_SHARE:
        return np.zeros(len(bars), bool)
    clearances = KDTree(bars.centres).query(bars.centres, [2])[0][:, 0]
    is_crowded = clearances < _CROWDED * np.median(clearances)
    return np.asarray((is_crowded & (joints < 2)) | ((strengths < _CLEAR_POLES) & (joints == 0)))


def _links(fitted: Registration, bars: Bars, clipped: Bars) -> Bars:
    """Islands that would join two vertices, where both channels half show one, as under dust.

    They are given as `_overlooked` gives its own.
    """
    frame, length = fitted.frame, fitted.frame.layout.bar_length * fitted.frame.share
    if (found := find_vertices(bars.centres, unit(bars.spans), None)) is None:
        return bars[:0]
    edge, ends = found
    arms = Bars(bars.centres, edge * unit(bars.spans)).ends(0.5)
    vertices = group_means(arms.reshape(-1, 2), ends.ravel())
    pairs = vertices[KDTree(vertices).query_pairs(1.2 * edge, output_type="ndarray")]
    links, known = Bars(pairs.mean(axis=1), pairs[:, 1] - pairs[:, 0]), bars + clipped
    is_free = KDTree(known.centres).query(links.centres)[0] > 0.4 * edge
    is_whole = inside(links.ends(0.47 * length), frame.channels.phase.shape, -0.5).all(axis=1)
    links = links[is_free & is_whole & (np.linalg.norm(links.spans, axis=1) > 0.72 * edge)]
    lines = frame.scaled(links).grid(np.linspace(-0.3, 0.3, 5) * length / frame.share, np.zeros(1))
    crest = np.median(sample(frame.height, frame.layout.bars.centres))
    heights = np.sort(sample(frame.height, lines)[:, 0], axis=1)[:, :2].mean(axis=1) / crest
    if not (is_raised := heights > _MIN_LINK_HEIGHT).any():
        return links[:0]
    links, heights = Bars(links.centres, edge * unit(links.spans))[is_raised], heights[is_raised]
    testimony = Testimony(fitted, links + known)
    strengths = testimony.given(np.ones(len(links) + len(known), bool))[: len(links)]
    # Where there is room, a clear channel makes up for a faint one. A speck is no clear height.
    is_roomy = KDTree(known.centres).query(links.centres)[0] > 0.5 * edge
    votes = np.minimum(heights, 1) * (1 - testimony.buried[: len(links)]) + np.minimum(strengths, 1)
    links = links[((heights > 0.5) & (strengths > 0.4)) | (is_roomy & (votes > 0.95))]
    return Bars(links.centres, unit(links.spans))


def _unexplained(fitted: Registration, places: Floats) -> Floats:
    """The phase less the known poles at some places, where a whole pole has a strength of 1."""
    model = fitted.model
    drawn = model.render(fitted.signs) * ~model.hidden
    left = fitted.phase * (drawn * drawn).sum() / (drawn * fitted.phase).sum() - drawn
    return model.pole_strengths(left, places)


def _overlooked(fitted: Registration) -> Bars:
    """Bars that are raised, and end in two poles that no island explains.

    They are in the scan's pixels, and a span's length is the bar's over the usual one.
    """
    frame, model = fitted.frame, fitted.model
    known, length = frame.layout.bars + frame.layout.clipped, frame.layout.bar_length
    span = float(np.median(np.linalg.norm(known.spans, axis=1)))
    height = frame.height / np.median(sample(frame.height, frame.layout.bars.centres))
    # An island has some room of its own, however closely its ends are hemmed in.
    free = nearest_bars(height.shape, known, 0.7 * length, 0.25 * length * span)[1] < 0
    places = np.argwhere(free & (height > 0.7) & ~model.hidden)[:_MAX_PLACES, ::-1]
    spans = (span * _LENGTHS[:, None, None] * axes_at(_ANGLES)).reshape(-1, 2)
    bars = Bars(places.repeat(len(spans), axis=0).astype(float), np.tile(spans, (len(places), 1)))
    offset = (model.bars.centres - known.centres).mean(axis=0)
    poles = _unexplained(fitted, bars.moved(offset).ends(model.reach)) * [-1, 1]
    strong = poles.min(axis=1) > _MIN_POLE
    bars, poles = bars[strong], poles[strong]
    lines = sample(
        height, bars.grid(np.linspace(-0.35, 0.35, 7) * length, np.array([0, -0.35, 0.35]) * length)
    )
    ridges = lines[:, 0].min(axis=1) - lines[:, 1:, 2:5].mean(axis=2).min(axis=1)
    likely = (ridges > 0.5) & inside(bars.ends(0.47 * length), height.shape, -0.5).all(axis=1)
    bars = _apart(bars[likely], (np.minimum(poles, 1.2).sum(axis=1) + ridges)[likely], model.reach)
    shares = np.linalg.norm(bars.spans, axis=1) / span
    return Bars(
        bars.zoomed(1 / frame.zoom).centres, unit(bars.spans / frame.zoom) * shares[:, None]
    )


def _apart(bars: Bars, scores: Floats, reach: float) -> Bars:
    """The best of the bars that lay claim to each pole, or to each place."""
    points, kept = bars.grid(np.array([-reach, 0, reach]), np.zeros(1))[:, 0], []
    free: Array = np.ones(len(bars), bool)
    for bar in np.argsort(-scores, kind="stable"):
        if free[bar]:
            kept.append(bar)
            distances = np.linalg.norm(points - points[bar], axis=2)
            free &= (distances > np.array([0.15, 0.35, 0.15]) * SPAN_PIXELS).all(axis=1)
    return bars[np.array(kept, int)]
