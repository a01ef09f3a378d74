"""One arrangement of islands, with its poles and how well it accounts for the scan."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from isingbench.arrays import Floats
from isingbench.problems.mfm.layout import Layout
from isingbench.problems.mfm.locate.drawing import nearest_bars
from isingbench.problems.mfm.locate.motif import is_squashed
from isingbench.problems.mfm.moments.frame import Channels, at_one_scale
from isingbench.problems.mfm.moments.registration import Registration, register


@dataclass(frozen=True, eq=False)
class Fit:
    """Islands, and their poles in the phase."""

    name: str
    """What was tried, for the user."""
    layout: Layout
    registration: Registration

    @cached_property
    def covered(self) -> float:
        """The share of all that stands out in the scan that lies at the islands."""
        channels, bars = self.registration.frame.channels, self.layout.bars + self.layout.clipped
        image = pole_image(channels.phase) if channels.height is None else channels.height
        pitch = float(np.median(np.linalg.norm(bars.spans, axis=1)))
        near = nearest_bars(image.shape, bars, 1, 0.35 * pitch)[1] >= 0
        smooth = ndimage.uniform_filter(image, max(round(pitch / 5), 1))
        raised = smooth > 0.6 * np.quantile(smooth[near], 0.9)
        # What is far broader than a bar is dust, or a contact pad.
        width = (raised & near).sum() / (len(bars) * pitch)
        broad = ndimage.minimum_filter(raised, size := round(max(0.42 * pitch, 2 * width, 3)))
        stray = raised & ~near & ~ndimage.maximum_filter(broad, 2 * size)
        return float(1 - stray.sum() / max((raised & near).sum() + stray.sum(), 1))

    @cached_property
    def is_squashed(self) -> bool:
        """Whether it takes a lattice to be seen through pixels of an unlikely shape."""
        matrix = np.linalg.lstsq(self.layout.ideal.spans, self.layout.bars.spans)[0]
        return is_squashed(matrix, self.registration.frame.channels.phase.shape)

    @property
    def merit(self) -> float:
        return self.registration.explained_signal * self.covered


def pole_image(phase: Floats) -> Floats:
    """A bright spot at each pole, north or south."""
    return np.asarray(np.abs(ndimage.gaussian_filter(phase, 1) - ndimage.uniform_filter(phase, 41)))


def fit_layout(name: str, layout: Layout, channels: Channels) -> Fit:
    """The poles of islands that are taken as they stand."""
    return Fit(name, layout, register(at_one_scale(channels, layout)))
