"""Finding the lowest energy: ranked by the median energy, and then by the time to reach it."""

import math
from collections.abc import Sequence
from statistics import fmean, geometric_mean
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.bench.statistics.ranks import Criterion, by_time
from isingbench.bench.statistics.seeds import MIN_SEEDS, Seeds
from isingbench.bench.statistics.time_to_solution import repeats, tts99
from isingbench.bench.tables import cells
from isingbench.bench.tables.cells import Column, Row, duration, formatted
from isingbench.bench.tasks.interface import Task, TuningObjective
from isingbench.errors import unknown

if TYPE_CHECKING:
    from isingbench.bench.planning.catalogue import Instance
    from isingbench.store.records import Run


class EnergySummary(TypedDict):
    """By leaderboard row. docs/scores.md explains them."""

    energy_per_spin: Floats
    best_energy_per_spin: Floats
    gap: Floats
    delta_over_sigma: Floats
    success_rate: Floats
    tts99: Floats
    energy_per_spin_low: Floats
    energy_per_spin_high: Floats
    time_to_best: Floats
    tts99_low: Floats
    tts99_high: Floats
    reference: Array
    reference_energy_per_spin: Floats
    objective: Floats
    objective_name: Array
    best_run_id: Array
    ranking_seconds: Floats
    median_objective: Floats
    reference_objective: Floats
    objective_gap: Floats


class GroundState(Task):
    @property
    def keys(self) -> Sequence[str]:
        return list(EnergySummary.__annotations__)

    def summarise(self, seeds: Seeds) -> EnergySummary:
        energies, n_spins = seeds.or_miss(seeds["energy"]), seeds.of_row("n_spins")
        median, low, high = seeds.median_and_interval(energies)
        best = seeds.lowest(energies)
        reference = seeds.of_row("reference_energy")
        with np.errstate(invalid="ignore"):
            gap = seeds.median(_ranked_energies(seeds)) - reference
        is_resolved = seeds.mean(seeds.runs["unresolved"].notna().to_numpy()) == 0
        times = np.where(is_resolved, _times_to_solution(seeds).T, np.nan)
        gap = np.where(gap <= seeds.of_row("tolerance"), 0, gap)
        runs, scale = seeds.runs.iloc[best], seeds["objective_scale"][best]
        objective = seeds["objective"][best]
        with np.errstate(invalid="ignore"):
            objectives = objective + scale * (np.array([median, reference]) - seeds["energy"][best])
        return EnergySummary(
            energy_per_spin=median / n_spins,
            best_energy_per_spin=energies[best] / n_spins,
            gap=gap / n_spins,
            delta_over_sigma=-seeds.median(_worst_last(seeds, -seeds["delta_over_sigma"])),
            success_rate=np.where(is_resolved, seeds.mean(seeds["hit"]), np.nan),
            tts99=times[0],
            energy_per_spin_low=low / n_spins,
            energy_per_spin_high=high / n_spins,
            time_to_best=seeds.median(seeds.or_miss(seeds["time_to_best"])),
            tts99_low=times[1],
            tts99_high=times[2],
            reference=runs["reference"].to_numpy(object),
            reference_energy_per_spin=reference / n_spins,
            objective=np.where(seeds.missed[best], np.nan, objective),
            objective_name=runs["objective_name"].to_numpy(object),
            best_run_id=runs["run_id"].to_numpy(object),
            ranking_seconds=seeds.median(_ranked_seconds(seeds)),
            median_objective=objectives[0],
            reference_objective=objectives[1],
            objective_gap=gap * abs(scale),
        )

    def criteria(self, seeds: Seeds) -> list[Criterion]:
        seconds = _ranked_seconds(seeds)
        energies = Criterion(_ranked_energies(seeds), seeds.of_row("tolerance"))
        return [energies, by_time(seconds, seeds.median(seconds))]

    def certain(self, seeds: Seeds) -> Array:
        return np.asarray(seeds.mean((seeds["proven"] == 1) & (seeds["hit"] == 1)) == 1)

    def columns(self, rows: Sequence[Row], wide: bool) -> list[Column]:
        if name := objective_name(rows):
            columns = _objective_columns(name, rows) + energy_columns(rows, wide)[:2] * wide
        else:
            columns = [*energy_columns(rows, wide), formatted("gap", "gap", ".2g")]
        if any(row["delta_over_sigma"] is not None for row in rows):
            columns.append(formatted("Δε/σ", "delta_over_sigma", ".1f"))
        time = "time" if rows[0]["time_limit"] is None else "time to best"
        columns += [
            Column("hit", lambda row: cells.share(row["success_rate"])),
            Column(time, lambda row: duration(row["ranking_seconds"])),
            Column("TTS99", lambda row: duration(row["tts99"])),
        ]
        return columns + [cells.interval("TTS99", "tts99", duration)] * wide

    def reference(self, rows: Sequence[Row]) -> str | None:
        kind = cells.reference_name(rows[0]["reference"])
        energy = f"ε = {energy_format(rows)(rows[0]['reference_energy_per_spin'])}"
        if name := objective_name(rows):
            return f"{kind} {name} = {reference_objective(rows)} ({energy})"
        return f"{kind} {energy}"

    def objective(self, name: str) -> TuningObjective:
        if name not in _OBJECTIVES:
            raise unknown("objective", name, _OBJECTIVES)
        return _OBJECTIVES[name]


ground_state = GroundState(
    "ground-state", ("energy_per_spin",), seeks_ground_state=True, reads_metrics=False
)


def objective_name(rows: Sequence[Row]) -> str | None:
    """What the file of these rows' problem optimises, such as a cut, if it is not the energy."""
    return next((r["objective_name"] for r in rows if r["reference_objective"] is not None), None)


def objective_format(rows: Sequence[Row]) -> cells.Format:
    keys = ("objective", "median_objective", "reference_objective")
    return cells.objective_format([row[key] for row in rows for key in keys], rows[0]["tolerance"])


def reference_objective(rows: Sequence[Row]) -> str:
    known = (row["reference_objective"] for row in rows if row["reference_objective"] is not None)
    return objective_format(rows)(next(known))


def energy_columns(rows: Sequence[Row], wide: bool) -> list[Column]:
    energy = energy_format(rows)
    columns = [
        Column("median ε", lambda row: energy(row["energy_per_spin"])),
        cells.interval("ε", "energy_per_spin", energy),
        Column("best ε", lambda row: energy(row["best_energy_per_spin"])),
    ]
    return columns if wide else columns[:1]


def _objective_columns(name: str, rows: Sequence[Row]) -> list[Column]:
    text = objective_format(rows)
    return [
        Column(f"median {name}", lambda row: text(row["median_objective"])),
        Column(f"best {name}", lambda row: text(row["objective"])),
        Column("gap", lambda row: cells.objective_gap(row["objective_gap"])),
    ]


def _ranked_seconds(seeds: Seeds) -> Floats:
    """Under a time limit every run takes as long, so what counts is when its best state came.

    A run that ended above its row's median counts whole.
    """
    energies = _ranked_energies(seeds)
    level = seeds.median(energies) + seeds.of_row("tolerance")
    arrived = (energies <= level[seeds.row]) & ~seeds.missed & np.isfinite(seeds["time_limit"])
    return np.where(arrived, _arrivals(seeds), seeds["seconds"])


def _ranked_energies(seeds: Seeds) -> Floats:
    """The energies. A run that was stopped at its target gets no credit for passing it."""
    stopped = np.isfinite(seeds["time_to_target"])
    return seeds.or_miss(np.where(stopped, seeds["reference_energy"], seeds["energy"]))


def _worst_last(seeds: Seeds, values: Floats) -> Floats:
    """Misses as infinity, in the rows that have such values at all."""
    return np.where(np.isnan(seeds.mean(values))[seeds.row], np.nan, seeds.or_miss(values))


def _arrivals(seeds: Seeds) -> Floats:
    return np.asarray(np.fmin(seeds["time_to_target"], seeds["time_to_best"]))


def _times_to_solution(seeds: Seeds) -> Floats:
    """(rows, 3): TTS99 and its interval."""
    hit, seconds = seeds["hit"] == 1, seeds["seconds"]
    limits = seeds.of_row("time_limit")
    lengths = np.where(np.isfinite(limits), limits, seeds.median(seconds))
    found = np.full((len(lengths), 3), np.nan)
    times, hits = seeds.split(np.where(hit, _arrivals(seeds), seconds)), seeds.split(hit)
    for row in np.flatnonzero(seeds.counts >= MIN_SEEDS):
        found[row] = tts99(times[row][hits[row]], times[row][~hits[row]], lengths[row])
    return found


def energy_format(rows: Sequence[Row]) -> cells.Format:
    keys = ("energy_per_spin", "best_energy_per_spin", "reference_energy_per_spin")
    values = [row[key] for row in rows for key in keys]
    return cells.energy_format(values, rows[0]["tolerance"] / rows[0]["n_spins"])


def _mean_energy(runs: Sequence["Run"], instances: Sequence["Instance"]) -> float:
    by_hash = {instance.problem_hash: instance for instance in instances}
    scored = [(run.energy, by_hash[run.problem_hash]) for run in runs if run.energy is not None]
    if len(instances) == 1:
        return fmean(energy / instance.n_spins for energy, instance in scored)
    # Problems of different sizes and scales weigh alike as shares of their sums of |terms|.
    return fmean((energy - each.offset) / (each.magnitude or 1) for energy, each in scored)


def _mean_tts99(runs: Sequence["Run"], instances: Sequence["Instance"]) -> float:
    by_problem = ([run for run in runs if run.problem_hash == i.problem_hash] for i in instances)
    return geometric_mean(max(1e-9, _time_to_solution(theirs)) for theirs in by_problem)


def _time_to_solution(runs: Sequence["Run"]) -> float:
    hits = [run.time_to_target for run in runs if run.time_to_target is not None]
    misses = np.array([run.seconds for run in runs if run.time_to_target is None])
    if hits:
        return tts99(np.array(hits), misses).value
    # As if half a run had hit, and worse the further off they were, so that the search has a slope.
    target, limit = runs[0].target or 0.0, runs[0].time_limit or math.inf
    gap = fmean((run.energy or 0.0) - target for run in runs) / (abs(target) or 1)
    return limit * repeats(0.5 / len(runs)) * (1 + 100 * gap)


_OBJECTIVES = {
    "energy": TuningObjective("energy", _mean_energy, prunes=True),
    "tts99": TuningObjective(
        "tts99", _mean_tts99, seeds=8, fresh_seeds=16, min_seeds=MIN_SEEDS, stops_at_optimum=True
    ),
}
