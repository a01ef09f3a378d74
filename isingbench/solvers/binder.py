"""Tc from the crossing of Binder cumulants, with histogram reweighting and finite-size scaling.

The cumulant `U = 1 - <m^4> / (3 <m^2>^2)` is 0 in disorder and 2/3 in order. It has no scale, so
at Tc it is the same on every large lattice.
"""

from typing import TYPE_CHECKING

from pydantic import Field

from isingbench.arrays import Floats
from isingbench.params import Params
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Context, Result, solver
from isingbench.solvers.sampling.suitability import MAX_SIZE, Omega, why_unsuitable

if TYPE_CHECKING:
    from isingbench.solvers.sampling.histogram import Histogram
    from isingbench.solvers.sampling.study import Study

DEFAULT_SAMPLES = 1_400_000


class BinderParams(Params):
    samples: int | None = Field(
        None,
        ge=50_000,
        le=10**12,
        description="Independent samples of the largest size: 1.4e6, fewer where they are slow, "
        "or as many as fit a time limit",
    )
    max_size: int = Field(
        64, ge=8, le=MAX_SIZE, description="The largest L to sample, whatever the problem's"
    )
    temperatures: int = Field(
        21, ge=0, le=1000, description="Temperatures in the table of thermodynamics"
    )
    omega: Omega = None


@solver(
    params=BinderParams,
    task="critical-temperature",
    declines=lambda problem, params: why_unsuitable(problem),
    figure="binder",
    resizes=True,
)
def binder(problem: Problem, params: BinderParams, context: Context) -> Result:
    """Binder-cumulant crossings, reweighted and extrapolated in size."""
    from isingbench.solvers.sampling.estimate import Method, Settings, estimate_tc, ladder_of
    from isingbench.solvers.sampling.observables import CUMULANT
    from isingbench.solvers.sampling.study import Study

    study = Study(context, params.samples, DEFAULT_SAMPLES)
    if (ladder := ladder_of(problem, study)) is None:
        return _peak(problem, study)
    method = Method(lambda search: CUMULANT, DEFAULT_SAMPLES, "thermodynamics", thermodynamics)
    settings = Settings(params.max_size, params.temperatures, params.omega)
    return estimate_tc(study, ladder, method, settings)


def _peak(problem: Problem, study: "Study") -> Result:
    from isingbench.solvers.sampling import tables
    from isingbench.solvers.sampling.finite import NOT_A_TC, Specimen
    from isingbench.solvers.sampling.observables import CUMULANT

    specimen = Specimen(problem, study, CUMULANT)
    unit, lowest = specimen.unit, min(chain.temperature for chain in specimen.cool())
    peak = specimen.peak(study.samples or DEFAULT_SAMPLES)
    scan = sorted(specimen.histograms, key=lambda each: each.temperature)
    table = tables.sampling(scan, unit) | tables.measured(scan, thermodynamics, unit)
    table["energy"] += problem.offset / problem.n_spins
    metrics = {
        "order_parameter": specimen.system.order,
        "size_name": "N",
        "lowest_temperature": lowest * unit,
    }
    note = f"The specific heat has no peak down to T = {lowest * unit:.3g}."
    if peak is not None:
        at, error = peak.temperature * unit, peak.error * unit
        metrics |= {"peak_temperature": at, "peak_temperature_error": error}
        note = f"The specific heat peaks at T = {at:.5g} ± {error:.2g}."
    if specimen.is_frozen:
        note += f" Below T = {lowest * unit:.3g} the problem did not equilibrate."
    return Result(metrics=metrics, tables={"thermodynamics": table}, notes=(f"{note} {NOT_A_TC}",))


def thermodynamics(histogram: "Histogram", unit: float) -> dict[str, Floats]:
    """Per spin, for the jackknife. The susceptibility is `N (<m^2> - <|m|>^2) / T`."""
    temperature = histogram.temperature
    energy, heat = histogram.energy_and_heat(temperature)
    square, _, magnitude = means = histogram.means(temperature)
    return {
        "energy": energy * unit,
        "magnetisation": magnitude,
        "specific_heat": heat,
        "susceptibility": (square - magnitude**2) * histogram.n_sites / temperature / unit,
        "cumulant": histogram.observable.statistic(means),
    }
