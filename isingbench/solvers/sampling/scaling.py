"""Finite-size scaling: from one histogram for each size to the Tc of the infinite lattice.

At Tc a scale-free observable is `limit + a L^-omega + b L^-(omega + 1) + ...`. The limit, a and b
are fitted for each omega that the data allow, and Tc is averaged over those fits.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from isingbench.arrays import Floats
from isingbench.solvers.interface import Declined
from isingbench.solvers.sampling.histogram import Histogram, jackknife

OMEGAS = (0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0)
"""The analytic background corrects as L^-(2 - eta), so the slowest correction is never above 2."""
MIN_SIZES = 3
_MIN_SCATTERED = 6
MAX_RELATIVE_ERROR = 0.01
"""A fit of two terms with a noisier Tc can slide into the ordered phase, where sizes agree too."""
_DOUBTFUL, _REFUTED = 0.01, 1e-4
"""p-values that widen a fit's error, and that cost it its smallest size and much precision."""
_USUAL_CORRECTION = 0.05  # of the smallest size's value: 1% on a planar torus, 6% on a cubic one
_TOO_NOISY = "the curves are too noisy to cross; give more samples or more time"
Form = tuple[float, ...]
"""The exponents of the corrections."""


class Fit(NamedTuple):
    """The temperature at which the curves best follow a limit and its corrections."""

    temperature: float
    error: float
    limit: float
    residuals: dict[int, float]
    """By size: the fit less the measured value."""
    chi_squared: float
    degrees_of_freedom: int
    form: Form

    @property
    def p_value(self) -> float:
        freedom = self.degrees_of_freedom
        return float(chdtrc(freedom, self.chi_squared)) if freedom else 1.0

    def widened(self) -> "Fit":
        """With the error that the scatter of the curves about the fit implies, if that is more."""
        excess = self.chi_squared / max(1, self.degrees_of_freedom)
        return self._replace(error=self.error * math.sqrt(max(1, excess)))


class Exponents(NamedTuple):
    """From how the slope of a curve and the susceptibility grow with the size."""

    nu: float
    nu_error: float
    gamma_over_nu: float
    gamma_over_nu_error: float

    @property
    def are_onsagers(self) -> bool:
        return abs(self.nu - 1) < 0.2 and abs(self.gamma_over_nu - 7 / 4) < 0.06


def slopes(curve: Histogram, temperature: float) -> Floats:
    """Of the observable, laid out for `jackknife`."""
    step = 1e-5 * temperature
    below, above = (curve.observable.statistic(curve.means(temperature + s)) for s in (-step, step))
    return (above - below) / (2 * step)


def linearised(curves: Sequence[Histogram], form: Form, temperature: float) -> Fit:
    """One Gauss-Newton step from `temperature`, with the errors there: they change fast."""
    powers = np.array([curve.length for curve in curves], float)[:, None] ** -np.array([0, *form])
    values, errors = np.array([curve.at(temperature) for curve in curves]).T
    if not (errors > 0).all():
        raise Declined(_TOO_NOISY)
    design = np.column_stack([[-slopes(curve, temperature)[0] for curve in curves], powers])
    if len(form) == 1:  # the curves are too noisy to bound the correction, so its usual size does
        design = np.vstack([design, [0, 0, powers[0, 1]]])
        values, errors = np.append(values, 0), np.append(errors, _USUAL_CORRECTION * values[0])
    inverse = np.linalg.pinv(design / errors[:, None])
    solution = inverse @ (values / errors)
    residuals = design @ solution - values
    # The last digits depend on the processor's BLAS, and must not reach the next chain.
    tc, error = _rounded(temperature + solution[0], 8), _rounded(np.linalg.norm(inverse[0]), 5)
    chi_squared, freedom = (
        _rounded(np.sum((residuals / errors) ** 2), 5),
        len(values) - len(solution),
    )
    by_size = {curve.size: float(each) for curve, each in zip(curves, residuals, strict=False)}
    return Fit(tc, error, float(solution[1]), by_size, chi_squared * (freedom > 0), freedom, form)


def _within(curves: Sequence[Histogram], temperature: float) -> bool:
    return all(curve.covers(temperature, 0.999) for curve in curves)


def _rounded(value: float | np.floating, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def fit(curves: Sequence[Histogram], form: Form = (), start: float | None = None) -> Fit:
    """Weighted least squares. Two curves, with no corrections, give their crossing."""
    temperature = start or curves[-1].temperature
    stride = temperature * curves[-1].reach / 4  # a curve is nearly straight over this range
    found = None
    for _ in range(30):
        if not _within(curves, temperature):
            break
        found, last = linearised(curves, form, temperature), temperature
        step = abs(found.temperature - last)
        # An error that is wider than the curves' reach cannot be refined by moving along them.
        if step < min(1e-2 * found.error, stride) or max(step / 2, 2 * stride) < found.error:
            return found
        temperature = min(max(found.temperature, last - stride), last + stride)
    if found is None or abs(found.temperature - last) > found.error:
        raise Declined(_TOO_NOISY)
    return found  # just out of reach, but no further than it is uncertain


def extrapolate(
    curves: Sequence[Histogram], omega: float | None = None, analytic: float | None = None
) -> tuple[Fit, float]:
    """The fit to curves of rising size, and the error of its extrapolation.

    `analytic` is gamma / nu, where no irrelevant field is slower than the analytic background.
    Small sizes are left out for as long as chance cannot explain the misfit.
    """
    best, spread = _extrapolated(curves, omega, analytic)
    while best.p_value < _REFUTED and best.degrees_of_freedom > 1:
        # The next size up may be nearly as bad, so half of the change stays in the error.
        before, curves = best.temperature, curves[1:]
        best, spread = _extrapolated(curves, omega, analytic)
        spread = math.hypot(spread, (best.temperature - before) / 2)
    return best.widened() if best.p_value < _DOUBTFUL else best, spread


def through_scatter(curves: Sequence[Histogram], omega: float | None) -> tuple[Fit, float]:
    """As `extrapolate`, for sizes that scatter about their trend. The scatter sets the error."""
    best, spread = _extrapolated(curves, omega, None, may_be_precise=False)
    best = best.widened()
    if len(curves) < _MIN_SCATTERED or best.error > curves[0].reach * best.temperature:
        raise Declined("the sizes scatter too much to place it")
    return best, spread


def _extrapolated(
    curves: Sequence[Histogram],
    omega: float | None,
    analytic: float | None,
    may_be_precise: bool = True,
) -> tuple[Fit, float]:
    """The number of terms is chosen before fitting, since a choice by the outcome would bias it."""
    sampled, lead = curves[-1].temperature, omega or analytic
    two: list[Form] = [(each, each + 1) for each in OMEGAS]
    one: list[Form] = [(each,) for each in OMEGAS]
    if lead:  # then rivals, each with a term that is left out
        two = [(lead, lead + 1), (lead, max(2 * lead, lead + 0.25))]
        two += [] if omega else [(2, lead + 1)]
        one = [(lead,), (lead + 1,)]
    limit = MAX_RELATIVE_ERROR * sampled
    is_precise = len(curves) > 3 and linearised(curves, two[0], sampled).error < limit
    for forms in [two, one] if is_precise and may_be_precise else [one]:
        form = forms[0 if lead else len(forms) // 2]
        try:
            central = fit(curves, form)
        except Declined:  # it slid away, so one step from where the curves were sampled must do
            central = linearised(curves, form, sampled)
            if forms is two or not _within(curves, central.temperature):
                continue
        at = central.temperature if _within(curves, central.temperature) else sampled
        fits = [linearised(curves, each, at) for each in forms]
        if central.error < (3 if forms is two else 30) * limit:
            shifts = [abs(each.temperature - central.temperature) for each in fits]
            return (central, max(shifts)) if lead else _averaged(fits)
    raise Declined(_TOO_NOISY)


def _averaged(fits: Sequence[Fit]) -> tuple[Fit, float]:
    """Tc over fits that are weighted by their likelihood, and its spread among them."""
    tcs, errors, misfits = np.array([(f.temperature, f.error, f.chi_squared) for f in fits]).T
    weights = np.exp((misfits.min() - misfits) / 2)
    tc = np.average(tcs, weights=weights)
    spread = math.sqrt(np.average((tcs - tc) ** 2, weights=weights))
    error = math.sqrt(np.average(errors**2, weights=weights))
    nearest = fits[int(abs(tcs - tc).argmin())]
    return nearest._replace(temperature=_rounded(tc, 8), error=_rounded(error, 5)), _rounded(
        spread, 5
    )


def exponents(curves: Sequence[Histogram], tc: float, tc_error: float) -> Exponents:
    """Between the largest size and its partner. The errors include the drift from smaller sizes."""

    def between(small: Histogram, large: Histogram, at: float) -> Floats:
        """(2, 1 + GROUPS): 1 / nu and gamma / nu."""
        growing = np.array(
            [[abs(slopes(c, at)), c.n_sites * c.means(at)[0]] for c in (small, large)]
        )
        logs = np.log(growing.clip(1e-300))
        return np.asarray((logs[1] - logs[0]) / math.log(large.length / small.length))

    middle = partner(curves, curves[-1]) or curves[0]
    tc = tc if _within(curves, tc) else curves[-1].temperature
    found = between(middle, curves[-1], tc)
    values, errors = np.array([jackknife(each) for each in found]).T
    step = min(tc_error, 0.1 * tc * curves[-1].reach) or 1e-9
    moved = (between(middle, curves[-1], tc - step)[:, 0] - values) * tc_error / step
    smallest = partner(curves, middle) or curves[0]
    drift = between(smallest, middle, tc)[:, 0] - values if smallest is not middle else 0
    errors = np.sqrt(errors**2 + moved**2 + drift**2)
    numbers = 1 / values[0], errors[0] / values[0] ** 2, values[1], errors[1]
    return Exponents(*(_rounded(each, 4) for each in numbers))


def partner(curves: Sequence[Histogram], larger: Histogram) -> Histogram | None:
    """The curve to cross with `larger`: the largest of at most 0.6 its length, if there is one."""
    return next((curve for curve in curves[::-1] if curve.length <= 0.6 * larger.length), None)
