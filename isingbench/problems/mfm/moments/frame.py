"""A scan's two channels, and the same at the one scale at which poles are fitted."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import fft, ndimage

from isingbench.arrays import Array, Floats
from isingbench.problems.mfm.formats.channel import MAX_PIXELS
from isingbench.problems.mfm.images import resized
from isingbench.problems.mfm.layout import Bars, Layout
from isingbench.problems.mfm.levelling import line_polynomials
from isingbench.problems.mfm.locate.drawing import nearest_bars
from isingbench.problems.mfm.locate.dust import find_dust
from isingbench.problems.mfm.locate.motif import MAX_STRETCH

SPAN_PIXELS = 12.0
_MAX_ZOOM = 2  # islands that need more are too small to show their poles
_USUAL_BAR_LENGTH = 0.6
_MIN_FRINGE_SPANS = 1.8  # a wavelength; the poles have most of their power in shorter ones
_FRINGE_POWER = 12  # times that of the median long wave


@dataclass(frozen=True, eq=False)
class Channels:
    """Levelled images, with square pixels if their size is known."""

    height: Floats | None
    headroom: Floats
    """How much higher each of its pixels could have been before it was clipped."""
    phase: Floats
    alternated: Floats
    """The phase with every other scan line negated."""
    saturation: Floats
    """1 where the phase was clipped at its top, -1 at its bottom, and 0 between."""
    line_order: int
    """Of the polynomial that each line of the phase has lost or gained."""


@dataclass(frozen=True, eq=False)
class Frame:
    """A scan and its islands, resized so that a span is `SPAN_PIXELS` long in every scan."""

    channels: Channels
    """As they were before."""
    height: Floats
    """Drawn from the islands, if the scan has none."""
    phase: Floats
    relief: Floats
    """The height about its local mean, as it may leak into the phase."""
    dust: Array
    layout: Layout
    zoom: Floats
    share: float
    """Of its span that each island keeps. Short islands set the scale themselves."""

    def scaled(self, bars: Bars) -> Bars:
        """Bars of the scan, in this frame."""
        bars = bars.zoomed(self.zoom)
        return Bars(bars.centres, bars.spans * self.share)

    def scaled_layout(self, layout: Layout) -> Layout:
        return replace(
            layout.zoomed(self.zoom),
            bars=self.scaled(layout.bars),
            clipped=self.scaled(layout.clipped),
            bar_length=layout.bar_length / self.share,
        )

    def flattened(self, image: Floats) -> Floats:
        """Less all that a line's baseline could account for."""
        return image - line_polynomials(image, order=self.channels.line_order)

    @cached_property
    def local_phase(self) -> Floats:
        """About its local mean."""
        return _local(self.phase, self.dust)

    @cached_property
    def saturation(self) -> Floats:
        return resized(self.channels.saturation, self.zoom)[0]

    @cached_property
    def unfitted(self) -> Floats:
        """The phase cleaned without the poles' help, so that it cannot favour them."""
        phase, relief = self.local_phase * ~self.dust, self.relief * ~self.dust
        phase = phase - relief * (relief * phase).sum() / ((relief**2).sum() or 1.0)
        return np.asarray(phase - fringes(phase) * ~self.dust)


def at_one_scale(channels: Channels, layout: Layout) -> Frame:
    usual = layout.bars.relative_lengths() == 1
    spans = layout.bars.spans[usual]
    if layout.fitted != "free":
        # A lattice's own shape tells a pixel's, even where the file does not.
        per_span = np.linalg.norm(np.linalg.lstsq(layout.ideal.spans[usual], spans)[0], axis=0)
        per_span = np.maximum(per_span, per_span.max() / MAX_STRETCH)  # one family may be absent
    else:
        per_span = np.full(2, np.median(np.linalg.norm(spans, axis=1)))
    share = min(1, layout.bar_length / _USUAL_BAR_LENGTH)
    zoom = SPAN_PIXELS / (share * per_span)
    zoom *= min(1, _MAX_ZOOM / zoom.min())
    zoom *= min(1, np.sqrt(2 * MAX_PIXELS / channels.phase.size / zoom.prod()))
    phase, exact = resized(channels.phase, zoom)
    if channels.height is None:
        bars = (layout.bars + layout.clipped).zoomed(exact)
        distances = nearest_bars(phase.shape, bars, 0.8 * layout.bar_length, SPAN_PIXELS / 2)[0]
        height, dust = np.exp(-((distances * 6 / SPAN_PIXELS) ** 2)), np.zeros(phase.shape, bool)
    else:
        height = resized(channels.height, zoom)[0]
        dust = find_dust(height, layout.zoomed(exact), SPAN_PIXELS, -channels.headroom.min())
    relief = _local(ndimage.gaussian_filter(height, 0.5), dust)
    frame = Frame(channels, height, phase, relief, dust, layout, exact, share)
    return replace(frame, layout=frame.scaled_layout(layout))


def _local(image: Floats, dust: Array) -> Floats:
    return image - background(np.where(dust, np.median(image), image))


def background(image: Floats) -> Floats:
    """What varies over several islands."""
    for _ in range(2):
        image = ndimage.uniform_filter(image, 2 * round(1.5 * SPAN_PIXELS) + 1)
    return image


def fringes(image: Floats) -> Floats:
    """The few long waves that stand far above the rest, as from the laser's interference."""
    spectrum = fft.dctn(image.astype(np.float32), norm="ortho")
    rows, columns = (int(2 * size / (_MIN_FRINGE_SPANS * SPAN_PIXELS)) + 1 for size in image.shape)
    long = spectrum[:rows, :columns]
    power = ndimage.uniform_filter(long**2, 3).clip(1e-30)
    shares = np.maximum(1 - _FRINGE_POWER * np.median(power) / power, 0)
    return np.asarray(fft.idctn(long * shares, s=image.shape, norm="ortho"), float)
