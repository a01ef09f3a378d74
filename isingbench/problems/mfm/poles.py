"""The phase image as a sum of spots: a bright one at each north end, a dark one at each south."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import cg
from scipy.spatial import KDTree

from isingbench.arrays import Floats
from isingbench.problems.mfm.layout import Bars
from isingbench.problems.mfm.splines import inside, spline_basis

_SPLINE_VARIANCE = 1 / 3  # a cubic B-spline blurs by this much, in square pixels


@dataclass(frozen=True, eq=False)
class PoleModel:
    """An image that is linear in the islands' moments."""

    bars: Bars
    reach: float
    """From an island's centre to each pole, in spans."""
    width: float
    """The standard deviation of a spot, in pixels."""
    shape: tuple[int, ...]

    def render(self, moments: Floats) -> Floats:
        """The image of the islands with these signed strengths."""
        return self._blur((self._charges.T @ moments).reshape(self.shape))

    def project(self, image: Floats) -> Floats:
        """(islands,): the overlap of the image with each island's own pattern."""
        return np.asarray(self._charges @ self._blur(image).ravel())

    def strengths(self, projections: Floats) -> Floats:
        """(islands,): the least-squares moments, shrunk where neighbours' poles coincide."""
        ridge = 0.03 * self.overlaps.diagonal().max() * sparse.eye_array(len(self.bars))
        return np.asarray(cg(self.overlaps + ridge, projections, rtol=1e-3)[0])

    @cached_property
    def overlaps(self) -> sparse.csr_array:
        """(islands, islands): the overlap of each pair's patterns."""
        poles = self.bars.ends(self.reach).reshape(-1, 2)
        pairs = KDTree(poles).query_pairs(5 * self.width, output_type="ndarray")
        squared = (np.diff(poles[pairs], axis=1) ** 2).sum(axis=(1, 2))
        values = np.exp(-squared / (4 * self.width**2))
        upper = sparse.coo_array((values, pairs.T), shape=(len(poles),) * 2)
        between = (upper + upper.T + sparse.eye_array(len(poles))) / (4 * np.pi * self.width**2)
        return sparse.csr_array(self._signs @ between @ self._signs.T)

    @cached_property
    def _signs(self) -> sparse.csr_array:
        """(islands, poles). A pole outside the frame says nothing, and is left out."""
        signs = (inside(self.bars.ends(self.reach), self.shape, -0.5) * [-1.0, 1.0]).ravel()
        return sparse.csr_array((signs, np.arange(len(signs)), np.arange(0, len(signs) + 1, 2)))

    @cached_property
    def _charges(self) -> sparse.csr_array:
        return self._signs @ spline_basis(self.bars.ends(self.reach).reshape(-1, 2), self.shape)

    def _blur(self, image: Floats) -> Floats:
        sigma = np.sqrt(self.width**2 - _SPLINE_VARIANCE)
        return np.asarray(ndimage.gaussian_filter(image, sigma, mode="constant", truncate=3.5))
