"""Removing a scan's tilt, bow and scan-line offsets."""

import numpy as np
from scipy import fft, ndimage

from isingbench.arrays import Array, Floats


def level_height(image: Floats) -> Floats:
    """The height above the substrate, which fills at least a tenth of most rows."""
    return _level(image, 0.1)


def level_phase(image: Floats) -> Floats:
    """The phase about its median, with spikes cut off."""
    return without_spikes(_level(image, 0.5), 0.001)


def without_spikes(image: Floats, share: float) -> Floats:
    """The image with the highest and the lowest `share` of its pixels clipped."""
    return np.asarray(np.clip(image, *np.quantile(image, [share, 1 - share])))


def robust_spread(values: Array) -> float:
    """The standard deviation about zero of the normal bulk of `values`."""
    return float(1.4826 * np.median(np.abs(values)))


def _level(image: Floats, quantile: float) -> Floats:
    # Heights come in metres and in 16-bit counts, so every later step works on a unit range.
    scaled = (image - np.median(image)) / (np.ptp(image) or 1.0)
    flat = scaled - _bow(without_spikes(scaled, 0.005))
    return np.asarray(flat - _line_offsets(flat, quantile)[:, None])


def _bow(image: Floats) -> Floats:
    y, x = (np.linspace(-1, 1, size) for size in image.shape)
    rows, columns = np.polynomial.polynomial.polyvander(y, 2), np.vander(x, 3, increasing=True)
    coefficients = np.linalg.pinv(rows) @ image @ np.linalg.pinv(columns).T
    return np.asarray(rows @ coefficients @ columns.T)


def _line_offsets(image: Floats, quantile: float) -> Floats:
    """Each row's level, less its periodic part: a row of bars along the scan is no fault."""
    spectrum = fft.dct(np.quantile(image, quantile, axis=1))
    size = np.abs(spectrum)
    ceiling = 7 * ndimage.median_filter(size, max(9, len(size) // 5), mode="mirror")
    periodic = size > ceiling
    periodic[:5] = False
    spectrum[periodic] *= (ceiling[periodic] / size[periodic]) ** 2
    return np.asarray(fft.idct(spectrum))
