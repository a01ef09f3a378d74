"""What both scaling solvers store: Tc, and the tables behind its picture."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from isingbench.arrays import Floats, Spins, Table
from isingbench.problems.lattices.ising import sites_and_bonds
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Result
from isingbench.solvers.sampling.chain import Chain
from isingbench.solvers.sampling.ferromagnet import lattice_and_exchange
from isingbench.solvers.sampling.histogram import Histogram, Observable, jackknife
from isingbench.solvers.sampling.scaling import crossings, extrapolate, reweighted
from isingbench.solvers.sampling.study import Study, explained_stop

_PICTURED_SIZE = 32


def estimate_tc(
    problem: Problem,
    study: Study,
    observable: Observable,
    *,
    sizes: Sequence[int],
    samples: float,
    temperatures: int,
    scan_name: str,
    scan_columns: Callable[[Histogram], Mapping[str, Floats]],
) -> Result:
    """Sample, extrapolate, and tabulate `scan_columns` at a number of `temperatures` about Tc."""
    lattice, exchange = lattice_and_exchange(problem)
    ends = [study.chain(min(sizes[-1], _PICTURED_SIZE), at) for at in study.plain_temperatures]
    with explained_stop(study.context):
        tables = {"configurations": configurations([end.equilibrate() for end in ends], exchange)}
        curves = study.critical_curves(observable, sizes, samples)
    estimate = extrapolate(curves)
    tables |= {
        "curves": reweighted(curves, estimate, exchange),
        "crossings": crossings(curves, estimate, exchange),
        "sampling": _sampling([curve.histogram for curve in curves], exchange),
    }
    if scan := study.scan(observable, curves, estimate.fit.temperature, temperatures):
        tables[scan_name] = _sampling(scan, exchange) | _with_errors(list(map(scan_columns, scan)))
    notes = []
    if (largest := curves[-1].size) < sizes[-1]:
        notes.append(f"The time limit allowed sizes up to L={largest} only.")
    elif largest < lattice.size:
        notes.append(f"Tc is extrapolated from sizes up to L={largest}.")
    if len(scan) < temperatures * len(study.scanned_sizes(curves)):
        notes.append(f"Time ran out before the {scan_name} table was complete.")
    return Result(
        tc=estimate.fit.temperature * exchange,
        tc_error=estimate.error * exchange,
        metrics={
            "statistical_error": estimate.statistical_error * exchange,
            "extrapolation_error": estimate.extrapolation_error * exchange,
            "value_at_tc": estimate.fit.limit,
            "chi_squared": estimate.fit.chi_squared,
            "degrees_of_freedom": estimate.fit.degrees_of_freedom,
        },
        tables=tables,
        notes=tuple(notes),
    )


def configurations(chains: Sequence[Chain], exchange: float) -> Table:
    """A typical state from each of the chains, which share a lattice."""
    x, y = np.tile(sites_and_bonds(chains[0].lattice)[0].T, len(chains))
    temperatures = [chain.temperature * exchange for chain in chains]
    return {
        "temperature": np.repeat(temperatures, chains[0].n_sites),
        "x": x,
        "y": y,
        "spin": np.concatenate([_typical(chain.states()) for chain in chains]),
    }


def _typical(states: Spins) -> Spins:
    """The state of median |m|."""
    typical: Spins = states[np.argsort(np.abs(states.sum(axis=1)))[len(states) // 2]]
    return typical


def _sampling(histograms: Sequence[Histogram], exchange: float) -> dict[str, Floats]:
    return {
        "size": np.array([each.size for each in histograms]),
        "temperature": np.array([each.temperature for each in histograms]) * exchange,
        "autocorrelation_time": np.array([each.autocorrelation_time for each in histograms]),
        "measurements": np.array([each.count for each in histograms]),
    }


def _with_errors(rows: Sequence[Mapping[str, Floats]]) -> dict[str, Floats]:
    columns = {}
    for name in rows[0]:
        columns[name], columns[f"{name}_error"] = np.array([jackknife(row[name]) for row in rows]).T
    return columns
