"""What each run spent on its way to a hit: wall time, CPU time, or the solver's own count."""

import numpy as np
import pandas as pd

from isingbench.arrays import Floats
from isingbench.bench.statistics.attempts import Attempts
from isingbench.bench.statistics.seeds import Seeds


def columns_for(cost: str) -> list[str]:
    """What `counted_runs` must read beside its own."""
    return [] if cost in ("wall", "cpu") else ["metrics"]


def attempts(runs: pd.DataFrame, cost: str) -> dict[int, Attempts]:
    """By `entry` of `counted_runs`, for those whose runs recorded the cost.

    `cost` is `wall`, `cpu` or a metric. The last two are taken to accrue evenly over a run.
    """
    if runs.empty:
        return {}
    seeds = Seeds(runs)
    seconds, hit = seeds["seconds"], seeds["hit"] == 1
    spent = np.where(hit, np.fmin(seeds["time_to_target"], seeds["time_to_best"]), seconds)
    if cost != "wall":
        with np.errstate(divide="ignore", invalid="ignore"):
            spent = _totals(seeds, cost) * np.fmin(spent / seconds, 1)
    by_row = zip(
        seeds.entries, seeds.split(np.maximum(spent, 1e-12)), seeds.split(hit), strict=True
    )
    return {int(entry): Attempts(c, h) for entry, c, h in by_row if np.isfinite(c).all()}


def _totals(seeds: Seeds, cost: str) -> Floats:
    totals = seeds["cpu_seconds"] if cost == "cpu" else seeds.metric(cost)
    if cost not in ("cpu", "work"):  # the harness keeps these from one of a run's restarts
        totals = totals * np.fmax(seeds["rounds"], 1)
    totals = np.where(totals < 0, np.nan, totals)
    # A run that crashed counted nothing, so it is charged what its row's others spent.
    return np.where(np.isnan(totals) & seeds.missed, seeds.median(totals)[seeds.row], totals)


def no_cost(spec: str, cost: str) -> str:
    what = "no CPU time" if cost == "cpu" else f"no metric {cost!r}"
    return f"{spec} has {what}; give --cost wall, cpu, or a metric that bench show lists"
