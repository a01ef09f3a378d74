"""Telling which ice, if any, a repeating image shows, from its mean unit cell."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from isingbench.arrays import Array, Floats
from isingbench.problems.ice.cells import HONEYCOMB, SQUARE, Cell, rotation
from isingbench.problems.mfm.images import inside, sample
from isingbench.problems.mfm.layout import Fitted
from isingbench.problems.mfm.locate.periodicity import Periodicity, lost_to_flattening

MAX_STRETCH = 2.4
_MAX_DRIFT_STRETCH = 1.35
_SAMPLES, _SHIFTS, _ORDERS = 20, 40, 5  # along each translation: points, origins, harmonics
_MAX_CELLS = 200
_LENGTHS = (0.3, 0.45, 0.6, 0.75, 0.9, 1.0)
_POLE_LENGTHS = (0.5, 0.6, 0.7, 0.8, 0.9)
_BLURS = (0.04, 0.07, 0.11, 0.16)


@dataclass(frozen=True, eq=False)
class Pattern:
    """A unit cell, with each island turned about its centre."""

    kind: Fitted
    cell: Cell
    turn: float = 0.0

    @property
    def axes(self) -> Floats:
        return self.cell.spans @ rotation(self.turn)


PLAIN_PATTERNS = (Pattern("honeycomb", HONEYCOMB), Pattern("square", SQUARE))
PATTERNS = (*PLAIN_PATTERNS, Pattern("pinwheel", SQUARE, np.pi / 4))


@dataclass(frozen=True, eq=False)
class Motif:
    """An ideal cell placed on the image: a point p of it lies at `p @ matrix + origin`."""

    pattern: Pattern
    matrix: Floats
    origin: Floats
    bar_length: float
    blur: float
    """The standard deviation of a bar's cross-section. Both are in edge lengths."""
    correlation: float
    """Of the mean cell with the ideal one."""
    repeating: float
    """The share of the image's variance that the mean cell holds."""
    strength: float
    """The variance that the ideal cell explains, over the whole frame."""


def is_squashed(matrix: Array, shape: tuple[int, ...]) -> bool:
    """Whether a map from edges to pixels fits neither square pixels nor a square field.

    A honeycomb that is squashed by the root of 3 repeats as a square lattice does, and the other
    way round. Fat bars hide the difference in the height, and an ordered state in the phase.
    """
    in_field = matrix / shape[::-1]
    return bool(np.linalg.cond([matrix, in_field]).min() > _MAX_DRIFT_STRETCH)


def match_motifs(
    image: Floats, periodicity: Periodicity, patterns: Sequence[Pattern], *, poles: bool = False
) -> list[Motif]:
    """For each pattern, the bar shape and position that match the folded image; the best first.

    With `poles`, a bar shows as a spot at each end.
    """
    folded, variance = _fold(image, periodicity)
    orders = np.arange(-_ORDERS, _ORDERS + 1)
    observed = fft.fft2(folded - folded.mean())[np.ix_(orders, orders)] / folded.size
    indices = np.stack(np.meshgrid(orders, orders, indexing="ij"), axis=-1)
    waves = 2 * np.pi * indices @ np.linalg.inv(periodicity.basis).T
    kept = ~lost_to_flattening(waves, image.shape) & indices.any(axis=-1)
    observed = observed * kept
    if (power := float((np.abs(observed) ** 2).sum())) == 0:
        return []
    shapes = list(itertools.product(_POLE_LENGTHS if poles else _LENGTHS, _BLURS))
    shifts = np.arange(_SHIFTS) / _SHIFTS
    shifted = np.exp(2j * np.pi * np.outer(shifts, orders))
    best: dict[str, Motif] = {}
    for pattern, matrix in _placements(periodicity.basis, patterns):
        ideal = _spectra(pattern, waves @ matrix.T, np.array(shapes), poles) * kept
        ideal = ideal / np.linalg.norm(ideal, axis=(1, 2), keepdims=True)
        correlation = (shifted @ (observed * ideal.conj()) @ shifted.T).real / np.sqrt(power)
        shape, *place = np.unravel_index(correlation.argmax(), correlation.shape)
        if pattern.kind not in best or correlation.max() > best[pattern.kind].correlation:
            best[pattern.kind] = Motif(
                pattern,
                matrix,
                origin=shifts[place] @ periodicity.basis,
                bar_length=shapes[shape][0],
                blur=shapes[shape][1],
                correlation=float(correlation.max()),
                repeating=power / variance,
                strength=float(correlation.max() ** 2 * power * periodicity.coverage),
            )
    return sorted(best.values(), key=lambda motif: -motif.correlation)


def _fold(image: Floats, periodicity: Periodicity) -> tuple[Floats, float]:
    """The mean cell on a grid along the two translations, and the variance within cells."""
    basis = periodicity.basis
    corners = np.unique(np.round(periodicity.points @ np.linalg.inv(basis) - 0.5), axis=0)
    corners = np.random.default_rng(0).permutation(corners)[:_MAX_CELLS]
    steps = np.arange(_SAMPLES) / _SAMPLES
    grid = np.stack(np.meshgrid(steps, steps, indexing="ij"), axis=-1)
    places = periodicity.distortion((corners[:, None, None] + grid) @ basis)
    smooth = ndimage.gaussian_filter(image, np.linalg.norm(basis, axis=1).min() / 30)
    values, seen = sample(smooth, places), inside(places, image.shape)
    values -= values.mean(axis=(1, 2), keepdims=True)
    folded = (values * seen).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
    return folded, float(values[seen].var())


def _placements(basis: Floats, patterns: Sequence[Pattern]) -> Iterator[tuple[Pattern, Floats]]:
    """Every way to lay a cell on the translations: unequal axes hide which are its own."""
    short = [basis[0], basis[1], basis[0] + basis[1], basis[0] - basis[1]]
    pairs = list(itertools.combinations(short, 2))[:-1]  # the two diagonals span two cells
    for pattern, (first, second), sign in itertools.product(patterns, pairs, (1, -1)):
        chosen = np.array([first, sign * second])
        # The determinant is negative because rows count downward.
        matrix = np.linalg.solve(
            pattern.cell.basis, chosen[:: 1 if np.linalg.det(chosen) < 0 else -1]
        )
        if np.linalg.cond(matrix) <= MAX_STRETCH:
            yield pattern, matrix


def _spectra(pattern: Pattern, waves: Floats, shapes: Floats, poles: bool) -> Array:
    """The Fourier coefficients of a cell of blurred bars, for each length and blur in `shapes`."""
    along = waves @ pattern.cell.spans.T
    lengths, blurs = shapes.T[..., None, None]
    turns = waves @ pattern.axes.T * lengths[..., None] / 2
    bars = np.exp(-0.5j * along) * (np.cos(turns) if poles else np.sinc(turns / np.pi))
    return np.asarray(bars.sum(axis=-1) * np.exp(-(waves**2).sum(axis=-1) * blurs**2 / 2))
