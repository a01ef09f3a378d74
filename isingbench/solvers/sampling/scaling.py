"""Finite-size scaling: from one curve for each size to the Tc of the infinite lattice.

At Tc a scale-free observable is `limit + a L^(-7/4) + b L^(-11/4) + ...`. The first correction
is the analytic part of the susceptibility, 2 - 2 y_h, and the second is the field's mixing into
the temperature, y_t - 2 y_h. Both exponents are universal; the limit, a and b are fitted.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from isingbench.arrays import Floats, Table
from isingbench.solvers.interface import Declined
from isingbench.solvers.sampling.histogram import Histogram, Observable, jackknife

CORRECTIONS = (7 / 4, 11 / 4)
RIVAL_CORRECTIONS = (7 / 4, 7 / 2)
"""The next term is the square of the first. How far it moves Tc is the extrapolation's error."""
LEAST_SIZES = 2 + len(CORRECTIONS)


@dataclass(frozen=True)
class Curve:
    """An observable on one lattice, against temperature."""

    histogram: Histogram
    observable: Observable

    @property
    def size(self) -> int:
        return self.histogram.size

    def at(self, temperature: float) -> tuple[float, float]:
        """The value and its standard error."""
        return jackknife(self.observable.statistic(self.histogram.means(temperature)))

    def slope(self, temperature: float) -> float:
        step = 1e-5 * temperature
        return (self.at(temperature + step)[0] - self.at(temperature - step)[0]) / (2 * step)


@dataclass(frozen=True)
class Fit:
    """The temperature at which the curves best follow a limit and its corrections."""

    temperature: float
    error: float
    limit: float
    residuals: Floats
    """(curves,): the fit less the measured value."""
    chi_squared: float
    degrees_of_freedom: int


@dataclass(frozen=True)
class Estimate:
    """Tc in units of J, and the two parts of its error."""

    fit: Fit
    statistical_error: float
    extrapolation_error: float

    @property
    def error(self) -> float:
        return math.hypot(self.statistical_error, self.extrapolation_error)


def fit(curves: Sequence[Curve], corrections: Sequence[float] = ()) -> Fit:
    """Weighted least squares by Gauss-Newton. Two curves, uncorrected, give their crossing."""
    sizes = np.array([curve.size for curve in curves], np.float64)
    powers = sizes[:, None] ** -np.array([0, *corrections])
    temperature = curves[-1].histogram.temperature
    errors = np.array([curve.at(temperature)[1] for curve in curves])
    reach = 0.5 * temperature / sizes[-1]  # a curve is nearly straight over this range
    for _ in range(30):
        values = np.array([curve.at(temperature)[0] for curve in curves])
        design = np.column_stack([[-curve.slope(temperature) for curve in curves], powers])
        inverse = np.linalg.pinv(design / errors[:, None])
        solution = inverse @ (values / errors)
        error = float(np.linalg.norm(inverse[0]))
        temperature += float(np.clip(solution[0], -reach, reach))
        if abs(solution[0]) < min(1e-3 * error, reach):
            residuals = design @ solution - values
            chi_squared = float(np.sum((residuals / errors) ** 2))
            freedom = len(curves) - len(solution)
            return Fit(temperature, error, float(solution[1]), residuals, chi_squared, freedom)
        if temperature <= reach:
            break
    raise Declined("the curves are too noisy to cross; give more samples or more time")


def extrapolate(curves: Sequence[Curve]) -> Estimate:
    """Tc from curves of rising size. A fit that chance cannot explain widens the error."""
    best, rival = fit(curves, CORRECTIONS), fit(curves, RIVAL_CORRECTIONS)
    error = best.error
    if best.degrees_of_freedom and chdtrc(best.degrees_of_freedom, best.chi_squared) < 0.01:
        error *= math.sqrt(best.chi_squared / best.degrees_of_freedom)
    return Estimate(best, error, abs(rival.temperature - best.temperature))


def partner(curves: Sequence[Curve], larger: Curve) -> Curve | None:
    """The curve to cross with `larger`: the largest of at most 0.6 its size, if there is one."""
    return next((curve for curve in curves[::-1] if curve.size <= 0.6 * larger.size), None)


def crossings(curves: Sequence[Curve], estimate: Estimate, exchange: float) -> Table:
    """Where each size crosses its partner, and where the fit has them cross."""
    residuals = dict(zip((curve.size for curve in curves), estimate.fit.residuals, strict=True))
    rows = []
    for large in curves:
        if (small := partner(curves, large)) is not None:
            crossing = fit([small, large])
            steeper = small.slope(crossing.temperature) - large.slope(crossing.temperature)
            fitted = (
                crossing.temperature + (residuals[large.size] - residuals[small.size]) / steeper
            )
            rows.append((small.size, large.size, crossing.temperature, crossing.error, fitted))
    columns = np.array(rows).T
    sizes = dict(zip(("smaller", "larger"), columns[:2].astype(np.int64), strict=True))
    return sizes | dict(
        zip(("temperature", "error", "fitted"), columns[2:] * exchange, strict=True)
    )


def reweighted(curves: Sequence[Curve], estimate: Estimate, exchange: float) -> Table:
    """Every curve across the range about Tc that the largest lattice's histogram covers."""
    temperatures = estimate.fit.temperature * (1 + np.linspace(-0.4, 0.4, 21) / curves[-1].size)
    values, errors = np.array([curve.at(at) for curve in curves for at in temperatures]).T
    return {
        "size": np.repeat([curve.size for curve in curves], len(temperatures)),
        "temperature": np.tile(temperatures, len(curves)) * exchange,
        "value": values,
        "error": errors,
    }
