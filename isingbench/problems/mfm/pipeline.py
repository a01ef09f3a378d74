"""From a scan's two images to every island's moment."""

import logging
from dataclasses import replace

import numpy as np
from scipy.special import expit

from isingbench.arrays import Floats
from isingbench.errors import InputError
from isingbench.problems.geometry import Ice
from isingbench.problems.mfm.formats.channel import MAX_PIXELS
from isingbench.problems.mfm.images import resized, saturation
from isingbench.problems.mfm.layout import Bars, Layout, no_points, zoomed
from isingbench.problems.mfm.levelling import level_height, level_phase, line_order
from isingbench.problems.mfm.moments import contrast
from isingbench.problems.mfm.moments.checks import check_match, check_orientation
from isingbench.problems.mfm.moments.frame import Channels
from isingbench.problems.mfm.moments.misfit import misfit_of
from isingbench.problems.mfm.moments.registration import Registration
from isingbench.problems.mfm.options import ReadOptions
from isingbench.problems.mfm.reading import Arrows, Reading, joined
from isingbench.problems.mfm.scan import Scan
from isingbench.problems.mfm.search.candidates import best_fit
from isingbench.problems.mfm.search.fit import Fit
from isingbench.problems.mfm.search.refusals import (
    MAX_DOUBTFUL_SHARE,
    POOR_FIT,
    check_fit,
    check_poles_apart,
    check_shape,
)

__all__ = ["MAX_DOUBTFUL_SHARE", "POOR_FIT", "read"]

logger = logging.getLogger(__name__)
_WELL_COVERED = 0.9
_USUAL_ASPECT = 3  # a bar's length over its width, where no height shows it


def read(scan: Scan, options: ReadOptions | None = None) -> Reading:
    """Find the islands and read their moments. Refuses a scan that does not show them."""
    options = options or ReadOptions()
    if scan.height.shape != scan.phase.shape:
        raise InputError("the images do not match in size; give two channels of one scan")
    pixel = np.array(scan.pixel_nm or (1.0, 1.0))
    if scan.height.size * pixel.max() / pixel.min() > MAX_PIXELS:
        raise InputError("the scan is past the limit of 4096 x 4096 square pixels; use --crop")
    phase, stretch = level_phase(scan.phase), pixel / pixel.min()
    squared, zoom = resized(phase, stretch)
    channels = Channels(
        resized(level_height(scan.height), stretch)[0] if scan.has_height else None,
        resized(
            (np.quantile(scan.height, 0.99) - scan.height) / (np.ptp(scan.height) or 1), stretch
        )[0],
        squared,
        resized(phase * (-1) ** np.arange(len(phase))[:, None], stretch)[0],
        resized(saturation(scan.phase), stretch)[0],
        line_order(scan.phase),
    )
    fit, tried = best_fit(channels, options)
    if scan.has_height:
        check_match(fit.registration)
        check_orientation(fit.registration)
    reading = _reading(fit, phase, zoom, scan, options)
    misfit = misfit_of(fit.registration)
    check_fit(reading, fit, tried, misfit.odd_share)
    check_poles_apart(fit)
    check_shape(fit)
    if fit.covered < _WELL_COVERED:
        logger.warning(
            "%.0f%% of what looks like islands was not read; check the overlay, or give --design",
            100 * (1 - fit.covered),
        )
    if options.method != "poles" or options.ice_prior:
        return reading
    return replace(reading, confidences=np.minimum(reading.confidences, expit(misfit.odds)))


def _reading(fit: Fit, phase: Floats, zoom: Floats, scan: Scan, options: ReadOptions) -> Reading:
    """`zoom` took the scan's pixels to the fit's."""
    layout, registration = fit.layout.zoomed(1 / zoom), fit.registration
    bars, height = layout.bars, registration.frame.channels.height
    places = zoomed(
        registration.model.bars.centres[: len(bars)], 1 / (zoom * registration.frame.zoom)
    )
    in_phase, length = Bars(places, bars.spans), layout.bar_length
    width = (
        length / _USUAL_ASPECT
        if height is None
        else contrast.bar_width(height, fit.layout.bars, length)
    )
    extent = length, width
    grey = (phase - phase.min()) / np.ptp(phase)
    contrasts, denoising = contrast.half_contrasts(contrast.cut_out(grey, in_phase, *extent)), None
    if options.method == "vae":
        from isingbench.problems.mfm.moments.vae import read_denoised

        contrasts, denoising = read_denoised(grey, in_phase, extent, contrasts, options)
    if options.method == "poles":
        odds = _pole_odds(registration, layout, options.ice_prior)
    else:
        odds = contrast.mixture_odds(contrasts)
    return Reading(
        Bars(bars.centres + scan.origin, bars.spans / fit.layout.bars.relative_lengths()[:, None]),
        layout.ideal,
        np.where(odds < 0, -1, 1).astype(np.int8),
        expit(np.abs(odds)),
        options.method,
        Arrows(np.abs(contrasts), contrast.diagonals(bars, *extent)),
        options.moment_range,
        missing_px=layout.missing + scan.origin,
        clipped_px=layout.clipped.centres + scan.origin,
        offset_px=tuple((places - bars.centres).mean(axis=0).tolist()) if scan.has_height else None,
        explained=registration.explained,
        denoising=denoising,
        design_vertices=_design_vertices(fit.layout, zoom, scan),
    )


def _design_vertices(layout: Layout, zoom: Floats, scan: Scan) -> Floats | None:
    if layout.full is None:
        return None
    usual = layout.bars.relative_lengths() == 1
    places = layout.bars[usual].zoomed(1 / zoom).ends(0.5).reshape(-1, 2) + scan.origin
    return np.column_stack([places, layout.full[usual].ravel()])


def _pole_odds(registration: Registration, layout: Layout, ice_prior: float) -> Floats:
    from isingbench.problems.mfm.moments.gibbs import sampled_odds

    ice = joined(layout.ideal) if ice_prior else None
    if ice_prior and not isinstance(ice, Ice):
        raise InputError("these islands meet at no vertices; drop the ice prior")
    ends = ice.ends if isinstance(ice, Ice) else no_points()
    return sampled_odds(registration, ends, ice_prior)[: len(layout.bars)]
