"""Signs of a latent heat, with which the usual corrections to scaling do not hold."""

import math
from collections.abc import Sequence

import numpy as np

from isingbench.solvers.sampling.histogram import Histogram
from isingbench.solvers.sampling.scaling import partner

_MAX_NU_DIM = 1.5  # nu times the dimension is 1 at a first-order transition, and near 2 at Ising's
_MIN_HEAT_GROWTH = 0.35
"""The specific heat's power of N: 1 at a first-order transition, and under 0.2 at Ising's."""


def first_order_error(curves: Sequence[Histogram], tc: float, nu_dim: float) -> float:
    """What a latent heat leaves uncertain of `tc`, or 0 where there is no sign of one.

    The peak of the specific heat then nears Tc as 1 / N, which gives a second estimate. The error
    is the distance to that, with half of the way that it was extrapolated.
    """
    small, large = partner(curves, curves[-1]) or curves[0], curves[-1]
    (first, lower), (second, higher) = _peak(small), _peak(large)
    growth = large.n_sites / small.n_sites
    if nu_dim > _MAX_NU_DIM or higher < lower * growth**_MIN_HEAT_GROWTH:
        return 0.0
    rest = (second - first) / (growth - 1)
    return float(f"{math.hypot(second + rest - tc, rest / 2):.4g}")


def _peak(curve: Histogram) -> tuple[float, float]:
    """The temperature and the height of the specific heat's maximum, within the curve's reach."""
    temperatures = curve.temperature * np.exp(np.linspace(-1, 1, 401) * curve.reach)
    heats = [curve.energy_and_heat(at)[1][0] for at in temperatures]
    return float(temperatures[np.argmax(heats)]), float(max(heats))
