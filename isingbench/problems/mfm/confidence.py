"""How sure a reading is. Odds are natural logarithms, of spin +1 against spin -1."""

import numpy as np
from scipy.special import expit

from isingbench.arrays import Floats


def heavy_tailed_odds(estimates: Floats, variance: Floats | float, freedom: float = 8) -> Floats:
    """The odds from spins seen through Student's t noise: real scans have outliers."""
    wide = freedom * variance
    ratio = (wide + (estimates + 1) ** 2) / (wide + (estimates - 1) ** 2)
    return np.asarray((freedom + 1) / 2 * np.log(ratio))


def mixture_odds(contrasts: Floats) -> Floats:
    """The odds from contrasts that gather around two opposite values, fitted by EM."""
    limit = 2.5 * np.median(np.abs(contrasts))  # dust would pass for noise everywhere
    contrasts = np.clip(contrasts, -limit, limit)
    size, power = float(np.abs(contrasts).mean()), float((contrasts**2).mean())
    if size == 0:
        return np.zeros_like(contrasts)
    for _ in range(30):
        variance = max(power - size**2, 0.01 * power)
        size = float((contrasts * np.tanh(contrasts * size / variance)).mean())
    return heavy_tailed_odds(contrasts / size, variance / size**2, freedom=30)


def confidences(odds: Floats) -> Floats:
    """The chance that the likelier direction is right."""
    return np.asarray(expit(np.abs(odds)))
