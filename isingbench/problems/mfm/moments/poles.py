"""The phase image as a sum of spots: a bright one at each north end, a dark one at each south."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree
from scipy.special import ndtr

from isingbench.arrays import Array, Floats
from isingbench.problems.mfm.images import inside, sample, spline_basis
from isingbench.problems.mfm.layout import Bars
from isingbench.problems.mfm.moments.descent import descend

_SPLINE_VARIANCE = 1 / 3  # a cubic B-spline blurs by this much, in square pixels
_HIDDEN_WEIGHT = 0.03  # enough to keep the truncated overlaps positive definite
_MARGIN = 6  # a pole just outside the frame still shows in it
_FREE_STEPS, _ROUNDING_STEPS = 40, 60
_PUSHES = np.concatenate([np.zeros(_FREE_STEPS), np.geomspace(0.01, 1, _ROUNDING_STEPS)])


@dataclass(frozen=True, eq=False)
class PoleModel:
    """An image that is linear in the islands' moments."""

    bars: Bars
    reach: float
    """From an island's centre to each pole, in spans."""
    tip: float
    """The same to each end. A long island's poles lie as near its ends as the others' do."""
    width: float
    """The standard deviation of a spot, in pixels."""
    hidden: Array
    """(rows, columns): the pixels under dust, which count for almost nothing."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.hidden.shape

    def render(self, moments: Floats) -> Floats:
        """The image of the islands with these signed strengths."""
        padded = self._blur((self._charges.T @ moments).reshape(self._padded_shape))
        return np.ascontiguousarray(padded[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN])

    def project(self, image: Floats) -> Floats:
        """(islands,): the overlap of the image with each island's own pattern."""
        weighted = np.pad(np.where(self.hidden, _HIDDEN_WEIGHT * image, image), _MARGIN)
        return np.asarray(self._charges @ self._blur(weighted).ravel())

    def pole_strengths(self, image: Floats, places: Floats) -> Floats:
        """The strength of the one spot that fits the image best at each place (..., 2)."""
        smooth = ndimage.gaussian_filter(image, self.width)
        return sample(smooth, places) * 4 * np.pi * self.width**2

    def bounded_moments(self, projections: Floats, limit: float) -> Floats:
        """(islands,): the signed strengths up to `limit` that fit best."""
        start = np.zeros((2, len(projections)))
        descend(self.overlaps, projections, self._rates, start, limit, np.zeros(2 * _FREE_STEPS))
        return np.asarray(start[0])

    def signs(self, projections: Floats, present: Array | None = None) -> Floats:
        """(islands,): the moments of +-1 that, times one strength, fit best; 0 if not `present`.

        Reversing a closed loop of merged bars hardly changes the image, and a search among signs
        gets stuck there. So the moments first range freely, which is a convex fit, and are then
        pushed ever harder toward one size, by accelerated descent.
        """
        present = np.ones(len(projections), bool) if present is None else present
        rates, state, half = self._rates * present, np.zeros((2, len(present))), _FREE_STEPS // 2
        descend(self.overlaps, projections, rates, state, np.inf, _PUSHES[: half + 1])
        strength = np.quantile(np.abs(state[0, present]), 0.8)
        descend(self.overlaps, projections, rates, state, strength, _PUSHES, half + 1)
        return np.where(state[0] < 0, -1.0, 1.0) * present

    @cached_property
    def _rates(self) -> Floats:
        """Steps of descent that cannot overshoot."""
        return np.asarray(1 / (abs(self.overlaps).sum(axis=1) + 1e-12))

    @cached_property
    def overlaps(self) -> sparse.csr_array:
        """(islands, islands): the overlap of each pair's patterns, where the image can be seen."""
        tree = KDTree(self._poles)
        pairs = tree.query_pairs(5.5 * self.width, output_type="ndarray")
        first, second = self._poles[pairs.T]
        values = np.exp(-((first - second) ** 2).sum(axis=1) / (4 * self.width**2))
        values *= self._share_in_frame((first + second) / 2)
        upper = sparse.coo_array((values, pairs.T), shape=(tree.n, tree.n))
        between = upper + upper.T + sparse.diags_array(self._share_in_frame(self._poles))
        between /= 4 * np.pi * self.width**2
        covered = KDTree(np.argwhere(self.hidden)[:, ::-1])
        close = covered.sparse_distance_matrix(tree, 3.5 * self.width, output_type="ndarray")
        values = np.exp(-((close["v"] / self.width) ** 2) / 2) / (2 * np.pi * self.width**2)
        spots = sparse.csr_array((values, (close["i"], close["j"])), (covered.n, tree.n))
        between -= (1 - _HIDDEN_WEIGHT) * (spots.T @ spots)
        return sparse.csr_array(self._polarities @ between @ self._polarities.T)

    def _share_in_frame(self, middles: Floats) -> Floats:
        """Of the product of two spots, which is a narrower spot midway between them."""
        clearances = np.minimum(middles, np.array(self.shape[::-1]) - 1 - middles) + 0.5
        return np.asarray(ndtr(clearances * np.sqrt(2) / self.width).prod(axis=1))

    @cached_property
    def poles(self) -> Floats:
        """(islands, 2, 2): the places of each one's poles, at its tail and its head."""
        lengths = np.linalg.norm(self.bars.spans, axis=1, keepdims=True)
        reaches = self.tip - (self.tip - self.reach) * np.median(lengths) / lengths
        return Bars(self.bars.centres, self.bars.spans * reaches).ends(1)

    @property
    def _poles(self) -> Floats:
        return self.poles.reshape(-1, 2)

    @cached_property
    def _polarities(self) -> sparse.csr_array:
        """(islands, poles)."""
        signs = np.tile([-1.0, 1.0], len(self.bars)) * inside(self._poles, self.shape, 2 - _MARGIN)
        return sparse.csr_array((signs, np.arange(len(signs)), np.arange(0, len(signs) + 1, 2)))

    @cached_property
    def _charges(self) -> sparse.csr_array:
        return self._polarities @ spline_basis(self._poles + _MARGIN, self._padded_shape)

    @property
    def _padded_shape(self) -> tuple[int, ...]:
        return tuple(size + 2 * _MARGIN for size in self.shape)

    def _blur(self, image: Floats) -> Floats:
        sigma = np.sqrt(self.width**2 - _SPLINE_VARIANCE)
        return np.asarray(ndimage.gaussian_filter(image, sigma, mode="constant", truncate=3.5))
