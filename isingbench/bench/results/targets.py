"""The share of targets reached against time, after COCO's runtime distributions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from isingbench.arrays import Floats
from isingbench.bench.results.comparison import against_the_best, labelled_rows
from isingbench.bench.results.counted import counted_runs
from isingbench.bench.results.frames import plain
from isingbench.bench.results.leaderboard import summarise
from isingbench.bench.statistics.seeds import Seeds
from isingbench.bench.tables.labels import Labels
from isingbench.errors import BenchError, InputError
from isingbench.store.folder import Store, StoreLike

GAPS = np.append(np.logspace(-1, -5, 21), 0)
"""The targets: these shares of the reference energy's size, above it."""
MAX_SEEDS = 25
_SAMPLES = 100
_POINTS = 200
_RESTARTS_SHOWN = 30


@dataclass(frozen=True)
class Reached:
    """For each solver, the mean over problems and targets of the chance to have reached it."""

    seconds: Floats
    shares: dict[str, Floats]
    """By label, the best first."""
    run_lengths: dict[str, float]
    """The median time limit, or else length. Later times are those of simulated restarts."""
    ran: dict[str, int]
    problems: int


def plot_targets(
    out: str | Path,
    problem: str | Sequence[str] = (),
    solver: str | Sequence[str] = (),
    *,
    suite: str | Path | None = None,
    all_versions: bool = False,
    trials: bool = False,
    tag: str | Sequence[str] = (),
    width: str | float | None = None,
    label: Labels = (),
    store: StoreLike = None,
) -> None:
    """Draw the runs that `leaderboard` would rank, and write the numbers beside the figure."""
    from isingbench.bench.plots.journal import save_with_numbers
    from isingbench.bench.plots.profiles import targets_figure

    opened = Store.to_read(store)
    runs = counted_runs(problem, solver, suite, all_versions, trials, tag=tag, store=opened)
    if (rows := longest_runs(labelled_rows(summarise(runs), label))).empty:
        raise InputError("no chosen run seeks a ground state, so nothing is drawn; omit --plot")
    save_with_numbers(partial(targets_figure, reached(rows, runs, opened), {}), out, width)


def longest_runs(rows: pd.DataFrame) -> pd.DataFrame:
    """Of `labelled_rows`, one for each solver and problem: that with the longest time limit."""
    rows = against_the_best(rows)
    rows = rows[rows["reference_energy_per_spin"].notna() & rows["unresolved"].isna()]
    by_limit = rows.sort_values(["time_limit", "runs"], na_position="first", kind="stable")
    return by_limit.drop_duplicates(["problem_hash", "label"], keep="last")


def reached(rows: pd.DataFrame, runs: pd.DataFrame, store: Store) -> Reached:
    """`rows` are those of `longest_runs`. A problem that a solver did not run counts against it."""
    runs = runs[runs["entry"].isin(rows.index)].groupby("entry").head(MAX_SEEDS)
    seeds, random = Seeds(runs), np.random.default_rng(0)
    times, lengths = np.maximum(_first_times(runs, store), 1e-9), np.maximum(seeds["seconds"], 1e-9)
    labels = rows["label"].loc[seeds.entries].to_numpy()
    limits = seeds.of_row("time_limit")
    medians = pd.Series(np.where(np.isnan(limits), seeds.median(lengths), limits))
    medians = medians.groupby(labels).median()
    start = 0.7 * min(times.min(), medians.min())
    seconds = np.geomspace(start, max(_RESTARTS_SHOWN * medians.max(), lengths.max()), _POINTS)
    shares = {name: np.zeros(_POINTS) for name in medians.index}
    problems = rows["problem_hash"].nunique()
    for name, theirs, whole in zip(labels, seeds.split(times), seeds.split(lengths), strict=True):
        samples = np.sort(with_restarts(theirs, whole, random), axis=None)
        shares[name] += np.searchsorted(samples, seconds, "right") / len(samples) / problems
    best_first = dict(sorted(shares.items(), key=lambda item: -item[1].mean()))
    return Reached(
        seconds, best_first, medians.to_dict(), rows["label"].value_counts().to_dict(), problems
    )


def with_restarts(times: Floats, lengths: Floats, random: np.random.Generator) -> Floats:
    """(samples, targets): when each is reached, if a run that misses it is followed by another.

    `times` is (seeds, targets), and infinite for a miss. Each seed comes first equally often.
    """
    hit, ordered = np.isfinite(times), np.sort(times, axis=0)
    hits = hit.sum(axis=0)
    first = np.arange(len(times)).repeat(-(-_SAMPLES // len(times)))
    shape = len(first), len(hits)
    miss_length = lengths @ ~hit / np.maximum(len(times) - hits, 1)
    more_misses = random.geometric(np.maximum(hits, 1) / len(times), shape) - 1
    last = np.take_along_axis(ordered, random.integers(np.maximum(hits, 1), size=shape), 0)
    return np.where(
        hit[first], times[first], lengths[first, None] + more_misses * miss_length + last
    )


def _first_times(runs: pd.DataFrame, store: Store) -> Floats:
    """(runs, targets): when each run's trace first fell to each target."""
    ids = runs["run_id"].tolist()
    traces = store.read("states", ["trace_seconds", "trace_energies"], ("run_id", ids))
    if not len(traces):
        raise BenchError("the store has lost their traces; run: bench store verify")
    seconds, energies = (traces[f"trace_{key}"].combine_chunks() for key in ("seconds", "energies"))
    run = pd.Index(ids).get_indexer(traces["run_id"].to_pylist())[pc.list_parent_indices(energies)]
    reference = plain(runs["reference_energy"]).to_numpy()
    above = energies.flatten().to_numpy() - (reference + plain(runs["tolerance"]).to_numpy())[run]
    hardest = np.searchsorted(-GAPS, -above / np.where(reference, abs(reference), 1)[run], "right")
    # Column k has the first state that meets k targets. It also meets the easier ones.
    times = np.full((len(runs), len(GAPS) + 1), np.inf)
    np.minimum.at(times, (run, hardest), seconds.flatten().to_numpy())
    times = np.minimum.accumulate(times[:, :0:-1], axis=1)[:, ::-1]
    times[runs["missed"].to_numpy()] = np.inf
    return np.asarray(times * plain(runs["time_scale"]).to_numpy()[:, None])
