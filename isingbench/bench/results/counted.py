"""The stored runs that count, each with its leaderboard row, its reference and whether it hit."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from isingbench.arrays import Array
from isingbench.bench.results import selection, versions
from isingbench.bench.results.frames import (
    as_frame,
    categories,
    distinct,
    lasts,
    numbered,
    only,
    plain,
)
from isingbench.bench.results.published import recall_records
from isingbench.bench.results.references import REFERENCE_COLUMNS, Reference, read_runs, references
from isingbench.bench.results.views import scored
from isingbench.bench.running.outcome import FINISHED
from isingbench.bench.statistics.seeds import is_late
from isingbench.bench.tasks.interface import stored_task
from isingbench.specs import Locator
from isingbench.store.folder import Store
from isingbench.store.packing import among, as_columns

logger = logging.getLogger(__name__)

RIVALS = ["problem_hash", "task", "time_limit", "target", "threads", "machine"]
"""Rows compete only with those that agree in all of these."""
SHARED = [
    *("problem", "solver", "params", "time_limit", "threads", "machine", "solver_spec", "code"),
    *("source_code", "task", "target", "n_spins", "family", "ensemble", "size", "tolerance"),
    *("unresolved", "problem_hash"),
]
"""The columns that a row takes from its runs, which agree in them."""
_TIMES = ["seconds", "time_to_best", "time_to_target"]
_READ = [
    *(*REFERENCE_COLUMNS, *selection.COLUMNS, *SHARED, *_TIMES, "sequence"),
    *("solver_source", "dependencies", "ranked", "seed", "study", "status", "proven", "cpu_share"),
    *("objective", "objective_name", "objective_scale", "tc", "tc_error", "tc_exact", "toggles"),
    *("rounds", "cpu_seconds", "setup_seconds"),
]


def counted_runs(
    problem: str | Sequence[str] = (),
    solver: str | Sequence[str] = (),
    suite: str | Path | None = None,
    all_versions: bool = False,
    trials: bool = False,
    *,
    tag: str | Sequence[str] = (),
    more: Sequence[str] = (),
    store: Store,
) -> pd.DataFrame:
    """The runs behind a leaderboard, oldest first, with any `more` of their stored columns.

    `entry` numbers the row that each belongs to, and `hit` says whether it reached
    `reference_energy`. `frames` says how the columns are held.
    """
    table = read_runs(store, [*_READ, *more])
    known = references(store, table)
    counts = among(table["status"], FINISHED)
    counts = np.asarray(counts if trials else pc.and_(counts, table["study"].is_null()))
    chosen = np.flatnonzero(counts & selection.matching(table, problem, solver, suite, store, tag))
    chosen = chosen[np.argsort(table["sequence"].to_numpy()[chosen], kind="stable")]
    table = scored(table, store).drop_columns("sequence")
    if "metrics" not in more:
        table = table.append_column("metrics", _needed_metrics(table, store))
    columns = as_columns(table)
    del table
    runs = as_frame(columns, chosen)
    # A solver's file may move, and with the same code it is the same solver.
    solvers = runs["solver"].array
    short = [Locator.parse(name).short for name in solvers.categories]
    runs["solver_name"] = categories(short, solvers.codes)
    runs["code"] = versions.told_apart(runs)
    runs = _without_dropped(runs, _one_for_each_seed(runs))
    # A row whose seeds were all declined is dropped. Otherwise a declined seed is a miss.
    entries = runs["entry"]
    runs = _without_dropped(runs, entries.isin(entries[runs["status"] != "skipped"].unique()))
    if not all_versions:
        runs = _without_dropped(runs, ~runs["entry"].isin(versions.older_entries(runs)))
    # With no time limit, starving changes only a run's times, which its CPU share corrects.
    scale = runs.pop("cpu_share").where(runs["starved"] & runs["time_limit"].isna(), 1.0)
    # Imports and compilation take their share of the CPU time with them.
    runs["cpu_seconds"] *= runs["seconds"] / (runs["seconds"] + runs.pop("setup_seconds"))
    for name in _TIMES:
        runs[name] *= scale
    runs["time_scale"] = scale.astype("category")
    _add_references(runs, known)
    return runs


def _needed_metrics(runs: pa.Table, store: Store) -> pa.Array:
    """Each run has metrics of its own, which may outweigh all else. Only some tasks read them."""
    tasks = [name for name in runs["task"].unique().to_pylist() if stored_task(name).reads_metrics]
    # Format 1 filed toggling under another task, so the runs are asked for by their solvers.
    solvers = runs["solver"].filter(among(runs["task"], tasks)).unique().to_pylist()
    places, texts = np.zeros(len(runs), np.int32), pa.array(["{}"])
    if solvers:
        theirs = store.read("runs", ["metrics"], ("solver", solvers))
        places += pc.index_in(runs["run_id"], theirs["run_id"]).fill_null(-1).to_numpy() + 1
        texts = pa.concat_arrays([texts, *theirs["metrics"].chunks])
    return pa.DictionaryArray.from_arrays(places, texts)


def _without_dropped(runs: pd.DataFrame, kept: Array) -> pd.DataFrame:
    return runs if kept.all() else only(runs, np.flatnonzero(kept))


def _one_for_each_seed(runs: pd.DataFrame) -> Array:
    """A mask of the latest fair run of each seed. It gives `runs` their `entry`.

    Starved runs under a time limit get a row of their own.
    """
    setting = numbered(runs, [*RIVALS, "solver_name", "params", "code"])
    unfair = (runs["starved"] & runs["time_limit"].notna()).to_numpy()
    runs["entry"], runs["ranked"] = 2 * setting + unfair, runs["ranked"] & ~unfair
    keys = [runs["study"].array.codes, runs["seed"].to_numpy(), setting]
    order, is_last = np.lexsort([~unfair, *keys]), np.zeros(len(runs), bool)
    for key in keys:
        is_last[order] |= np.diff(key[order], append=-2) != 0
    return is_last


def _add_references(runs: pd.DataFrame, known: dict[str, Reference]) -> None:
    """Add each run's reference, and whether it missed or hit."""
    names = distinct(runs, ["model_hash", "problem"]).drop_duplicates("model_hash")
    for model, problem in names.itertuples(index=False):
        if known[model].refuted:
            logger.warning("%s", known[model].contradiction(problem))
    recall_records(runs, known)
    goal = numbered(runs, ["model_hash", "target"])
    goals = runs[["model_hash", "target"]].iloc[lasts(goal)]
    theirs, target = (
        [known[model] for model in goals["model_hash"]],
        plain(goals["target"]).to_numpy(),
    )
    lowest = np.array([reference.energy for reference in theirs])
    tolerance = np.array([reference.tolerance for reference in theirs])
    kinds = ["proven" if reference.proven else "best known" for reference in theirs]
    # A run that is stopped at a target cannot be asked for more than that.
    own = target > lowest + tolerance
    reference = np.where(own, target, lowest)
    runs["tolerance"] = categories(tolerance, goal)
    runs["reference"] = categories(np.where(own, "target", kinds), goal)
    runs["reference_energy"] = categories(reference, goal)
    runs["optimum_score"] = categories(np.array([each.optimum_score for each in theirs]), goal)
    arrival = runs["time_to_target"].fillna(runs["time_to_best"])
    runs["missed"] = (runs["status"] != "ok") | is_late(arrival, plain(runs["time_limit"]))
    reached = runs["time_to_target"].notna() | (runs["energy"] <= (reference + tolerance)[goal])
    runs["hit"] = reached & ~runs["missed"] & runs["unresolved"].isna()
