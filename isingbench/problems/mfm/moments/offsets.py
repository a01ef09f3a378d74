"""How far the phase lies from the height."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from isingbench.arrays import Array, Floats
from isingbench.problems.mfm.layout import Layout
from isingbench.problems.mfm.moments.frame import SPAN_PIXELS, Frame
from isingbench.problems.mfm.moments.poles import PoleModel

_SEARCH_ISLANDS = 1500
_MAX_CELLS_APART = 6


def likeliest_model(frame: Frame) -> PoleModel:
    """The islands' poles, at the offset within one cell at which they explain the most."""
    bars = frame.layout.bars + frame.layout.clipped
    trials = [
        PoleModel(
            bars.moved(offset), reach, frame.layout.bar_length / 2, 0.14 * SPAN_PIXELS, frame.dust
        )
        for offset, reach in _offsets(frame.unfitted, frame.layout)
    ]
    return max(trials, key=lambda trial: _explained_power(trial, frame.unfitted))


def _explained_power(model: PoleModel, phase: Floats) -> float:
    projections = model.project(phase)
    signs = model.signs(projections)
    return float((signs @ projections) ** 2 / (signs @ model.overlaps @ signs))


def _offset_grid() -> Array:
    steps = np.arange(-(radius := round(SPAN_PIXELS)), radius + 1)
    return np.stack(np.meshgrid(steps, steps), axis=-1)


def _reaches(layout: Layout) -> Floats:
    """A blunt tip lengthens the bars in the height, and leaves their poles where they were."""
    return np.unique(
        np.clip(layout.bar_length / 2 + np.array([-0.17, -0.1, -0.03, 0.04]), 0.1, 0.42)
    )


def end_contrasts(smooth: Floats, layout: Layout, islands: int) -> Floats:
    """(reaches, *offset grid): how much some islands' ends differ. It is 0 beyond one cell."""
    offsets, reaches, margin = _offset_grid(), _reaches(layout), 2 * round(SPAN_PIXELS)
    others = np.linalg.norm(offsets[:, :, None] - layout.translations, axis=-1)
    allowed = np.linalg.norm(offsets, axis=-1) <= others.min(axis=-1, initial=SPAN_PIXELS) + 1
    patches = sliding_window_view(np.pad(smooth.astype(np.float32), margin), allowed.shape)
    bars = layout.bars[np.random.default_rng(0).permutation(len(layout.bars))[:islands]]
    scores = []
    for reach in reaches:
        columns, rows = np.round(bars.ends(reach)).astype(np.int64).T + margin - len(allowed) // 2
        tails, heads = patches[rows, columns]
        scores.append(np.abs(heads - tails).mean(axis=0))
    return np.asarray(np.array(scores, float) * allowed)


def _offsets(phase: Floats, layout: Layout) -> list[tuple[Floats, float]]:
    """The few offsets within one cell at which the islands' ends differ most, each with a reach."""
    offsets, reaches = _offset_grid(), _reaches(layout)
    smooth = ndimage.gaussian_filter(phase, 0.1 * SPAN_PIXELS)
    scores = end_contrasts(smooth, layout, _SEARCH_ISLANDS)
    # Channels are seldom far apart, which settles the ties that an ordered state leaves.
    best = scores.max(axis=0) * (1 - 0.15 * (np.linalg.norm(offsets, axis=-1) / SPAN_PIXELS) ** 2)
    peaks = (best == ndimage.maximum_filter(best, 3)) & (best >= 0.7 * best.max())
    order = np.argsort(-best[peaks], kind="stable")[:4]
    chosen = reaches[scores.argmax(axis=0)[peaks]]
    return [(offsets[peaks][peak].astype(float), float(chosen[peak])) for peak in order]


def whole_cells(model: PoleModel, phase: Floats, translations: Floats) -> PoleModel:
    """The part of the offset that only the array's edges and gaps can tell."""
    power = _explained_power(model, phase)
    for _ in range(_MAX_CELLS_APART if len(translations) else 0):
        moved = [replace(model, bars=model.bars.moved(step)) for step in translations]
        powers = [_explained_power(trial, phase) for trial in moved]
        if max(powers) < 1.005 * power:
            break
        model, power = moved[np.argmax(powers)], max(powers)
    return model
