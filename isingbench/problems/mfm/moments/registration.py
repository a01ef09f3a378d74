"""Laying the islands onto the phase: the offset, the poles' size, and each line's baseline."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from isingbench.arrays import Array, Floats
from isingbench.problems.mfm.images import inside, monomials, resized, robust_spread
from isingbench.problems.mfm.layout import Bars, Layout
from isingbench.problems.mfm.moments.frame import SPAN_PIXELS, Frame, background, fringes
from isingbench.problems.mfm.moments.offsets import likeliest_model, whole_cells
from isingbench.problems.mfm.moments.poles import PoleModel

_FIT_PIXELS = 40_000
_MIN_ROUNDS, _MAX_ROUNDS = 4, 7
_SETTLED_PIXELS = 0.1
_CLIPPED_SHARE = 0.015
_DUST_ROUND = 3
_STRAY_POLE = 0.6  # of a pole's strength


@dataclass(frozen=True, eq=False)
class Registration:
    """The fitted poles. The model holds the whole islands, then the clipped ones."""

    frame: Frame
    model: PoleModel
    phase: Floats
    """Without scan lines, background and topography, and with what clipping took from it."""
    signs: Floats

    @cached_property
    def _seen(self) -> Floats:
        return self._smoothed(self.phase)

    @cached_property
    def explained(self) -> float:
        """The poles' share of the smoothed phase's variance, around the islands."""
        seen, fitted = self._seen, self._smoothed(self.model.render(self.signs))
        return float((seen @ fitted) ** 2 / ((seen @ seen) * (fitted @ fitted) or 1.0))

    @cached_property
    def explained_signal(self) -> float:
        """The same, of the variance that is not noise."""
        # Reversing every other line leaves the noise as it was, and the smoothing takes the rest.
        noise = resized(self.frame.channels.alternated, self.frame.zoom)[0]
        seen, noise = self._seen, self._smoothed(noise)
        return min(self.explained / max(1 - float(noise @ noise / (seen @ seen or 1.0)), 0.1), 1)

    def model_of(self, bars: Bars) -> PoleModel:
        """The same poles on other islands, which are given in the scan's pixels."""
        known, bars = self.frame.layout.bars + self.frame.layout.clipped, self.frame.scaled(bars)
        terms, wanted = (_offset_terms(each.centres, self.frame) for each in (known, bars))
        offsets = np.linalg.lstsq(terms.T, self.model.bars.centres - known.centres)[0]
        return replace(self.model, bars=bars.moved(wanted.T @ offsets))

    def with_layout(self, layout: Layout) -> "Registration":
        """The same fit with a few islands more or fewer."""
        model = self.model_of(layout.bars + layout.clipped)
        frame = replace(self.frame, layout=self.frame.scaled_layout(layout))
        return replace(self, frame=frame, model=model, signs=model.signs(model.project(self.phase)))

    def _smoothed(self, image: Floats) -> Floats:
        return np.asarray(
            ndimage.gaussian_filter(self.frame.flattened(image), max(1, 0.8 * self.frame.zoom[1]))[
                self._near
            ]
        )

    @cached_property
    def _near(self) -> Array:
        return _near_islands(self.model)


def register(frame: Frame) -> Registration:
    """Fit the offset between the channels, the poles' place and size, and the background."""
    fitted = _refined(frame, likeliest_model(frame))
    # Merged bars fit nearly as well one cell away, so only a refined model can judge that.
    model = whole_cells(fitted.model, fitted.phase, frame.layout.translations)
    if model is fitted.model:
        return fitted
    moved = _refined(frame, model)
    return moved if moved.explained > fitted.explained else fitted


def _near_islands(model: PoleModel) -> Array:
    marks = np.zeros(model.shape, bool)
    centres = model.bars.centres[inside(model.bars.centres, model.shape)]
    marks[tuple(np.round(centres).astype(np.int64).T[::-1])] = True
    return np.asarray(ndimage.maximum_filter(marks, round(1.4 * SPAN_PIXELS)) & ~model.hidden)


def _offset_terms(points: Array, frame: Frame) -> Floats:
    """(terms, points). Trace and retrace differ smoothly, which only many islands can show."""
    # With no height, the offset is all that puts the islands in their places.
    needed = [20, 50, 300] if frame.channels.height is None else [150, 600]
    degree = int(np.searchsorted(needed, len(frame.layout.bars) + len(frame.layout.clipped)))
    return monomials(2 * points / np.array(frame.phase.shape[::-1]) - 1, degree)


def _refined(frame: Frame, model: PoleModel) -> Registration:
    """Alternate between the signs and a Gauss-Newton step in everything else."""
    phase, relief, shown = frame.local_phase, frame.relief, ~model.hidden
    pixels = np.flatnonzero(_near_islands(model))
    pixels = np.sort(np.random.default_rng(0).permutation(pixels)[:_FIT_PIXELS])
    places = np.column_stack(np.unravel_index(pixels, phase.shape)[::-1])
    terms = _offset_terms(places, frame)
    lines, cleaned, cut_off = np.zeros_like(phase), frame.unfitted, np.zeros_like(phase)

    def flat(image: Floats) -> Floats:
        return frame.flattened(image).ravel()[pixels]

    flat_relief = flat(relief * shown)
    is_clipped = (np.abs(frame.saturation.ravel()[pixels]) > 0.9).mean() > _CLIPPED_SHARE
    for done in range(1, _MAX_ROUNDS + 1):
        signs = model.signs(model.project(cleaned))
        image = model.render(signs)
        # A tip is drawn to poles of either sign, and a colour map may favour one sign too.
        squared = (squared := image**2) - background(squared)
        at = _neighbourhood(frame.flattened(image), pixels)
        longer = flat(replace(model, reach=model.reach + 0.02).render(signs))
        # The three parts of the phase, then the poles' derivatives by reach, width, x and y.
        columns = np.vstack(
            [
                at[0],
                flat_relief,
                flat(squared),
                (longer - at[0]) / 0.02,
                (at[1:].sum(axis=0) - 4 * at[0]) * model.width,
                (at[1] - at[2]) / 2 * terms,
                (at[3] - at[4]) / 2 * terms,
            ]
        )
        normal, products = columns @ columns.T, columns @ flat((phase + cut_off - lines) * shown)
        normal += np.diag(
            np.diag(normal) * np.where(np.arange(len(normal)) < 3, 1e-9, 0.01) + 1e-30
        )
        # Fitted along with the width, the amplitude of poles that have halos can be negative.
        amplitude, crosstalk, attraction = np.linalg.solve(normal[:3, :3], products[:3])
        if amplitude <= 0:
            break
        residual = phase - amplitude * image - crosstalk * relief - attraction * squared - lines
        if done == _DUST_ROUND and model.hidden.any():
            specks = _disturbing_specks(model, image + residual / amplitude)
            model, shown = replace(model, hidden=specks), ~specks
        if is_clipped:
            # A clipped pixel says only that the phase went at least that far. Moments of any
            # size make up the rest: that fit is convex, while signs would confirm themselves.
            free = model.render(model.bounded_moments(model.project(cleaned), 1.2 * amplitude))
            short = free - amplitude * image - residual
            cut_off = frame.saturation * np.maximum(np.sign(frame.saturation) * short, 0)
            residual += cut_off
        peak = amplitude / (2 * np.pi * model.width**2)
        limit = max(2.5 * peak, 4 * robust_spread(residual.ravel()[pixels]))
        bounded = np.clip(residual, -limit, limit) * shown
        change = bounded - frame.flattened(bounded)
        change += background(bounded - change)
        change += fringes(bounded - change)
        lines += change
        cleaned = (amplitude * image + bounded - change) * shown
        earlier = model
        model = _stepped(model, np.linalg.solve(normal, products)[3:] / amplitude, frame)
        moved = np.abs(model.poles - earlier.poles).max() + abs(model.width - earlier.width)
        if done >= _MIN_ROUNDS and moved < _SETTLED_PIXELS:
            break
    return Registration(frame, model, cleaned, model.signs(model.project(cleaned)))


def _disturbing_specks(model: PoleModel, phase: Floats) -> Array:
    """The specks that show in the phase. The others hide good poles, and may be tall islands."""
    bare = replace(model, hidden=np.zeros_like(model.hidden))
    left = phase - bare.render(bare.signs(bare.project(phase)))
    labels = ndimage.label(model.hidden)[0]
    places = np.argwhere(model.hidden)[:, ::-1].astype(float)
    is_astray = np.abs(bare.pole_strengths(left, places)) > _STRAY_POLE
    return np.isin(labels, labels[model.hidden][is_astray])


def _stepped(model: PoleModel, changes: Floats, frame: Frame) -> PoleModel:
    """The model after a bounded step in its reach, its width, and the terms of its offset."""
    reach, width, *slopes = changes
    moves = np.reshape(slopes, (2, -1)) @ _offset_terms(model.bars.centres, frame)
    min_reach = frame.layout.bar_length / 2 - 0.2
    return PoleModel(
        model.bars.moved(np.clip(moves.T, -1, 1)),
        float(np.clip(model.reach + np.clip(reach, -0.04, 0.04), min_reach, 0.47)),
        model.tip,
        float(np.clip(model.width + np.clip(width, -0.4, 0.4), 0.8, 0.4 * SPAN_PIXELS)),
        model.hidden,
    )


def _neighbourhood(image: Floats, pixels: Array) -> Floats:
    """(5, pixels): each pixel, then those to its left, to its right, above and below."""
    row = image.shape[1]
    return np.asarray(image.take(pixels + np.array([0, -1, 1, -row, row])[:, None], mode="clip"))
