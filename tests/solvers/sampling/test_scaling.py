from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from isingbench.solvers.interface import Declined
from isingbench.solvers.sampling.ferromagnet import size_ladder
from isingbench.solvers.sampling.scaling import crossings, extrapolate, fit

SIZES = (4, 6, 8, 11, 16, 23, 32)


@dataclass
class KnownCurve:
    """A scaling function with Tc = 3, displaced by `shift`."""

    size: int
    shift: float
    error: float = 1e-4
    histogram = SimpleNamespace(temperature=2.97)

    def at(self, temperature):
        return 0.6 - 0.1 * np.tanh((temperature - 3) * self.size / 4) + self.shift, self.error

    def slope(self, temperature):
        return (self.at(temperature + 1e-6)[0] - self.at(temperature - 1e-6)[0]) / 2e-6


def test_the_fit_removes_corrections_that_displace_every_crossing():
    curves = [KnownCurve(size, 0.1 * size**-1.75 - 0.2 * size**-2.75) for size in SIZES]
    estimate = extrapolate(curves)
    assert estimate.fit.temperature == pytest.approx(3, abs=1e-6)
    assert estimate.fit.limit == pytest.approx(0.6, abs=1e-6)
    table = crossings(curves, estimate, exchange=2.0)
    assert (table["temperature"] < 5.999).all()
    assert table["fitted"] == pytest.approx(table["temperature"], abs=1e-5)


def test_the_error_bar_includes_the_bias_of_another_form_of_correction():
    curves = [KnownCurve(size, 0.1 * size**-1.75 - 0.3 * size**-3.5, 1e-5) for size in SIZES]
    estimate = extrapolate(curves)
    bias = abs(estimate.fit.temperature - 3)
    assert estimate.statistical_error < bias < estimate.error


def test_the_statistical_error_is_the_scatter_of_the_fit():
    random = np.random.default_rng(0)
    estimates = [
        extrapolate([KnownCurve(size, random.normal(0, 1e-4)) for size in SIZES])
        for _ in range(200)
    ]
    scatter = np.std([estimate.fit.temperature for estimate in estimates])
    assert np.median([each.statistical_error for each in estimates]) == pytest.approx(scatter, 0.15)


def test_curves_that_never_cross_give_no_number():
    with pytest.raises(Declined, match="cross"):
        fit([KnownCurve(8, 0.0), KnownCurve(16, 0.5)])


@pytest.mark.parametrize(("least", "multiple"), [(8, 1), (16, 4)])
def test_every_ladder_has_enough_sizes_and_ends_at_the_largest(least, multiple):
    for largest in range(least, 129):
        sizes = size_ladder(largest, multiple)
        assert len(sizes) >= 4
        assert sizes[0] == 4 and sizes[-1] == largest // multiple * multiple
        assert all(size % multiple == 0 for size in sizes)
