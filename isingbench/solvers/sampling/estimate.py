"""One estimate of Tc, or the verdict that there is none, with the tables that it stores."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from isingbench.arrays import Table
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Declined, Result
from isingbench.solvers.kernels.randomness import REPLICAS
from isingbench.solvers.sampling import tables
from isingbench.solvers.sampling.chain import Stopped
from isingbench.solvers.sampling.climb import SCAN_SHARE, SPARE_SECONDS, Climb
from isingbench.solvers.sampling.first_order import first_order_error
from isingbench.solvers.sampling.histogram import Histogram, Observable
from isingbench.solvers.sampling.ladder import Ladder
from isingbench.solvers.sampling.scaling import (
    MIN_SIZES,
    Fit,
    exponents,
    extrapolate,
    fit,
    partner,
    through_scatter,
)
from isingbench.solvers.sampling.search import Search
from isingbench.solvers.sampling.study import Study
from isingbench.solvers.sampling.suitability import MIN_SIZE
from isingbench.solvers.sampling.verdicts import no_tc

_LEAST_LENGTH = {2: 32, 3: 16}
"""By dimension, what the sizes reach by default even for a smaller problem. It costs no more."""
_LEAST_LENGTH_WITH_SAMPLES = {2: 16, 3: 12}
_FULL_SPINS = 1024  # a smaller largest size gets more samples, for as much work
_RAISED_SHARE = 0.25  # of the samples, where the sizes are larger than usual
_PICTURED_LENGTH = 32
_MAX_DRIFT = 0.1  # of Tc, from the crossing of the largest sizes
_MAX_SHORTFALL = 3.5  # of the smallest size, as a factor
_SHORTFALL_ERROR = 5e-4
"""Of Tc, where sizes under `least_length` must serve. It covers the bias for Jy of 0.02 to 0.3."""
_DRIFTS = "the crossing moves on as the sizes grow"
_FIRST_ORDER = (
    "The specific heat grows as at a first-order transition, or near one. The error bar allows "
    "for that, and the exponents are those of these sizes only."
)
_MAX_SEARCHES = 3
_SEARCH_GROWTH = 16  # of its work with each pair of sizes: more spins, and more steps
_MIN_REACH = 36  # in length, of a search, whatever `max_size`


class _Unconfirmed(Exception):
    """Why larger sizes do not bear out a crossing."""


class Method(NamedTuple):
    """What tells one solver's estimate from another's."""

    observable: Callable[[Search], Observable]
    default_samples: int
    table: str
    columns: tables.Columns
    """Of that table, over a wide range of temperatures."""


class Settings(NamedTuple):
    max_size: int
    temperatures: int
    omega: float | None


def ladder_of(problem: Problem, study: Study) -> Ladder | None:
    """None for one finite problem."""
    sizes = study.context.sizes()
    return ladder if sizes and (ladder := Ladder(problem, sizes)).dim else None


def estimate_tc(study: Study, ladder: Ladder, method: Method, settings: Settings) -> Result:
    """Small sizes can hide a transition or feign one, so larger ones have to confirm either."""
    ladder = ladder.stretched(settings.max_size / (4 if ladder.dim < 3 else 8))
    searches, objection = [search := Search(study, ladder)], ""
    while True:
        if search.crossing is not None:
            try:
                return _from_crossing(search, method, settings)
            except _Unconfirmed as reason:
                objection, study.work = str(reason), study.work / 2
        larger = search.ladder.raised(max(settings.max_size, _MIN_REACH))
        if larger is None or not _is_worth_larger_sizes(searches, objection):
            return no_tc(searches, objection)
        try:
            searches.append(search := Search(study, larger))
        except Stopped:
            return no_tc(searches, objection)


def _is_worth_larger_sizes(searches: list[Search], objection: str) -> bool:
    """A glass is averaged over instances, so its small sizes are typical, and its others slow."""
    search = searches[-1]
    if search.is_frozen or search.is_glass or len(searches) == _MAX_SEARCHES:
        return False
    if search.crossing is None:
        return len(searches) == 1
    return objection == _DRIFTS and _SEARCH_GROWTH * search.work < search.study.work


def _from_crossing(search: Search, method: Method, settings: Settings) -> Result:
    """Sample, extrapolate and tabulate."""
    if search.ladder.least_length > _MAX_SHORTFALL * search.ladder.probes[0]:
        raise _Unconfirmed("they are too narrow to scale")
    study, ladder, observable = search.study, search.ladder, method.observable(search)
    least: float = (_LEAST_LENGTH_WITH_SAMPLES if study.samples else _LEAST_LENGTH).get(
        ladder.dim, 8
    )
    if ladder.is_raised:  # the sizes keep their span
        smallest = ladder.length(ladder.probes[0])
        least = max(least, smallest * (4 if ladder.counts_spins else least / MIN_SIZE))
    largest = min(max(ladder.own_length, least), settings.max_size)
    sizes = ladder.rungs(largest, observable.blocks)
    fewer_spins = _FULL_SPINS / ladder.length(sizes[-1]) ** ladder.dim
    default = method.default_samples * max(_RAISED_SHARE if ladder.is_raised else 1, fewer_spins)
    climb = Climb(search, observable, observable.blocks)
    curves = climb.run(sizes, study.samples or (math.inf if study.is_timed else default))
    usable = [curve for curve in curves if curve.covers(curves[-1].temperature, 0.9)]
    try:
        if len(curves) < MIN_SIZES:
            raise Declined("too few sizes equilibrate there; give more samples or more time")
        if len(usable) < MIN_SIZES:
            raise Declined(_DRIFTS)
        best, extrapolation_error, fitted = _scaled(usable, climb, settings.omega)
    except Declined as reason:
        raise _Unconfirmed(reason) from None
    unit, notes = ladder.unit, []
    if latent := first_order_error(usable, best.temperature, fitted["nu"] * ladder.dim):
        extrapolation_error = math.hypot(extrapolation_error, latent)
        notes.append(_FIRST_ORDER)
    stored = {
        "curves": tables.reweighted(usable, best.temperature, unit),
        "crossings": tables.crossings(usable, best, unit),
        "sampling": tables.sampling(curves, unit),
    }
    stored |= _configurations(search, curves, best.temperature)
    scan, is_complete = _scan(climb, best.temperature, settings.temperatures)
    if scan:
        stored[method.table] = tables.sampling(scan, unit) | tables.measured(
            scan, method.columns, unit
        )
    reached = ladder.label(curves[-1].size)
    if curves[-1].length < 0.85 * ladder.length(sizes[-1]):
        limit = "The time limit" if study.is_timed else "The limit on work"
        notes.append(f"{limit} allowed sizes up to {reached} only.")
    elif curves[-1].length < ladder.own_length:
        notes.append(f"Tc is extrapolated from sizes up to {reached}.")
    if study.samples and ladder.is_patchy:
        notes.append("The scatter of the patches sets the error, so more samples were not taken.")
    elif study.samples and climb.is_short_of_samples:
        notes.append("The limit on work allowed fewer samples than were asked for.")
    if not is_complete:
        notes.append(
            f"The {method.table} table lacks the points that took too long to equilibrate."
        )
    metrics = {
        "order_parameter": search.order,
        "size_name": search.ladder.size_name,
        "statistical_error": best.error * unit,
        "extrapolation_error": extrapolation_error * unit,
        "value_at_tc": best.limit,
        "chi_squared": best.chi_squared,
        "degrees_of_freedom": best.degrees_of_freedom,
        "omega": best.form[0],
        **fitted,
    }
    tc, error = best.temperature * unit, math.hypot(best.error, extrapolation_error) * unit
    return Result(tc=tc, tc_error=error, metrics=metrics, tables=stored, notes=tuple(notes))


def _scaled(
    curves: list[Histogram], climb: Climb, omega: float | None
) -> tuple[Fit, float, dict[str, float]]:
    """The fit, the error of its extrapolation, and the exponents."""
    try:
        crossing = fit([partner(curves, curves[-1]) or curves[0], curves[-1]])
    except Declined:
        raise Declined("larger sizes do not cross there") from None
    found, ladder = exponents(curves, crossing.temperature, crossing.error), climb.ladder
    if not found.nu > 0:
        raise Declined("the curves grow no steeper with the size")
    small, large = (ladder.member(size) for size in ladder.probes)
    has_no_edge = len(small.pairs) * large.n_spins == len(large.pairs) * small.n_spins
    # Onsager's exponents, on a clean torus, leave no correction slower than the analytic one.
    is_analytic = found.are_onsagers and has_no_edge and not ladder.is_ensemble
    if ladder.is_patchy:
        best, spread = through_scatter(curves, omega)
    else:
        best, spread = extrapolate(curves, omega, found.gamma_over_nu if is_analytic else None)
    if climb.has_moved:  # corrections that large follow no short series
        spread = math.hypot(spread, best.temperature - crossing.temperature)
    elif len(best.form) == 1 or not best.degrees_of_freedom:
        # Nothing tests the fit, so the terms that are left out may undo half of its correction.
        spread = math.hypot(
            spread, max(0, abs(best.temperature - crossing.temperature) - best.error) / 2
        )
    if ladder.counts_spins and len(best.form) == 1:
        # Off a lattice corrections fall slowly, and a crossing may lie anywhere in this window.
        spread = math.hypot(spread, best.temperature * curves[-1].length ** (-1 / found.nu) / 2)
    shortfall = (ladder.least_length / curves[0].length) ** 2 - 1
    spread = math.hypot(spread, _SHORTFALL_ERROR * max(0, shortfall) * best.temperature)
    error = math.hypot(best.error, spread)
    if abs(best.temperature - crossing.temperature) > _MAX_DRIFT * best.temperature + 2 * error:
        raise Declined(_DRIFTS)
    return best, spread, exponents(curves, best.temperature, error)._asdict()


def plain_temperatures(search: Search, tc: float) -> tuple[float, float]:
    """One that is plainly ordered, and one that is plainly not."""
    return min(search.hottest / 4, tc / 2), max(search.hottest, 1.3 * tc)


def _configurations(search: Search, curves: list[Histogram], tc: float) -> dict[str, Table]:
    size = max([curves[0].size, *(c.size for c in curves if c.length <= _PICTURED_LENGTH)])
    problem, system = search.ladder.member(size), search.system(size)
    try:
        ends = [search.study.chain(system, at) for at in plain_temperatures(search, tc)]
        for chain in ends:
            list(chain.run(1, 12))
    except Stopped:
        return {}
    return {"configurations": tables.configurations(ends, problem, search.ladder.unit)}


def _scan(climb: Climb, tc: float, count: int) -> tuple[list[Histogram], bool]:
    """Three sizes at `count` temperatures, dense at Tc, and whether none is missing."""
    study, curves = climb.study, climb.curves
    work = SCAN_SHARE * (study.work if study.is_timed else max(study.effort, 3))
    cheap = [c for c in curves if count * 8 * REPLICAS * climb.cost(c.size) < work] or curves[:1]
    temperatures = tc * np.exp(0.5 * np.sinh(np.linspace(-3, 3, count)) / math.sinh(3))
    # In this order, a scan that is cut short still spans the range on the first size.
    temperatures = temperatures[np.argsort(np.arange(count) % 4, kind="stable")]
    deadline = study.context.elapsed() + 0.99 * study.context.remaining() - SPARE_SECONDS / 4
    found: list[Histogram | None] = []
    for curve in cheap[::-2][:3] if count else ():
        system, observable = climb.search.system(curve.size), climb.observable
        if observable.far_from_tc is not None:
            observable = observable.far_from_tc(curve.means(tc)[0, 0])
        samples = max(REPLICAS, min(curves[-1].count, 2e6) / 500) * curves[-1].length / curve.length
        for start in range(0, count, 16):
            chains = [study.chain(system, at) for at in temperatures[start : start + 16]]
            found += study.histograms(
                chains, observable, samples, curve.size, 2 * work / count, deadline
            )
    return sorted(filter(None, found), key=lambda each: (each.size, each.temperature)), all(found)
