"""`leaderboard`: runs summarised over seeds, against the best that is known."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd

from isingbench.arrays import Array, Floats
from isingbench.bench.results.counted import RIVALS, SHARED, counted_runs
from isingbench.bench.results.frames import json_reader, lasts, numbered, plain, plain_frame
from isingbench.bench.statistics.ranks import Standings
from isingbench.bench.statistics.seeds import Seeds
from isingbench.bench.tasks.interface import TASKS, Task, stored_task
from isingbench.store.folder import Store, StoreLike
from isingbench.store.packing import release_memory

_RUNS_AT_ONCE = 2**16


class Counts(TypedDict):
    """What every task's rows have, beside `SHARED` and the task's own columns."""

    runs: Array
    failed: Array
    late: Array
    starved: Array
    seconds: Floats


def leaderboard(
    problem: str | Sequence[str] = (),
    solver: str | Sequence[str] = (),
    *,
    suite: str | Path | None = None,
    all_versions: bool = False,
    trials: bool = False,
    tag: str | Sequence[str] = (),
    store: StoreLike = None,
) -> pd.DataFrame:
    """One row for each problem, solver, parameter set, code version, budget and machine.

    `all_versions` includes a solver's older code, and `trials` the runs of tuning studies.
    """
    opened = Store.to_read(store)
    return summarise(
        counted_runs(problem, solver, suite, all_versions, trials, tag=tag, store=opened)
    )


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    """The leaderboard of `counted_runs`. Its index is their `entry`."""
    stored = {name: stored_task(name) for name in runs["task"].unique()}
    tasks = sorted((TASKS.built_in | stored).values(), key=lambda task: not task.seeks_ground_state)
    own = [key for task in tasks for key in task.keys]
    first = ["problem", "rank", *SHARED[1:6], *Counts.__annotations__]
    columns = list(dict.fromkeys([*first, *own, *SHARED]))
    if runs.empty:
        return pd.DataFrame(columns=columns)
    labels = _labels(runs)
    pieces = [_rows(some, stored[some["task"].iloc[0]]) for some in _pieces(runs)]
    del runs  # which frees them, unless the caller has more to do with them
    release_memory()
    order = _table_order(pd.concat(piece[RIVALS] for piece in pieces), labels)
    index, board = pd.Index(np.concatenate([piece.index for piece in pieces])[order]), {}
    for name in columns:
        parts = (p.pop(name) if name in p else pd.Series(np.nan, p.index) for p in pieces)
        column = pd.concat(parts).iloc[order].set_axis(index)
        board[name] = column.where(np.isfinite(column)) if column.dtype == float else column
    board["problem"] = board["problem_hash"].map(labels).astype(labels.dtype)
    board |= {name: plain(board[name]) for name in columns}
    release_memory()
    board["params"] = pd.Series(map(json_reader(), board["params"]), index, object)
    return pd.DataFrame(board, copy=False).rename_axis("entry")


def _pieces(runs: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The runs of one task on a few whole problems. Their statistics take far more room."""
    groups = numbered(runs, ["task", "problem_hash"])
    tasks, sizes = numbered(runs.iloc[lasts(groups)], ["task"]), np.bincount(groups)
    for task in np.unique(tasks):
        theirs = np.flatnonzero(tasks == task)
        ends = np.flatnonzero(np.diff(sizes[theirs].cumsum() // _RUNS_AT_ONCE)) + 1
        for some in np.split(theirs, ends):
            yield runs if len(some) == len(sizes) else runs[np.isin(groups, some, kind="table")]


def _table_order(rows: pd.DataFrame, labels: pd.Series) -> Array:
    """The rows by their problem's name, in which numbers count as such, and then by budget."""
    table = numbered(rows, RIVALS)
    tables = plain_frame(rows.iloc[lasts(table)]).reset_index(drop=True)
    names = tables["problem_hash"].map(labels)
    padded = names.str.replace(r"\d+", lambda digits: digits[0].zfill(12), regex=True)
    places = tables.groupby([padded.rename(None), *RIVALS], dropna=False).ngroup().to_numpy()
    return np.argsort(places[table], kind="stable")


def _rows(runs: pd.DataFrame, task: Task) -> pd.DataFrame:
    """One task's rows, in the order of their ranks. Those that cannot compete come last."""
    seeds = Seeds(runs)
    board = runs[[*SHARED, "ranked"]].iloc[lasts(seeds.row)].set_axis(seeds.entries)
    competes = board.pop("ranked").to_numpy(bool) & bool(task.scores)
    counts = Counts(
        runs=seeds.counts,
        failed=np.bincount(seeds.row, seeds.missed).astype(int),
        late=np.bincount(seeds.row, seeds.missed & (runs["status"] == "ok")).astype(int),
        starved=np.bincount(seeds.row, runs["starved"]).astype(int),
        seconds=seeds.median(seeds["seconds"]),
    )
    board = board.assign(**counts, **task.summarise(seeds))
    standings = Standings(seeds, task.criteria(seeds), task.certain(seeds))
    competes &= standings.can_compete
    order, ranks = [], np.zeros(len(board), np.int64)
    for members in board.groupby(numbered(board, RIVALS)).indices.values():
        if len(rivals := members[competes[members]]):
            rivals, places = standings.ranked(rivals)
            ranks[rivals] = places
        order += [*rivals, *members[~competes[members]]]
    return board.assign(rank=pd.arrays.IntegerArray(ranks, ~competes)).iloc[order]


def _labels(runs: pd.DataFrame) -> pd.Series:
    """By hash, each problem's latest name. A name that has meant several shows their hashes."""
    latest = runs[["problem_hash", "problem"]].iloc[lasts(numbered(runs, ["problem_hash"]))]
    hashes, labels = latest["problem_hash"].astype(str), latest["problem"].astype(str)
    labels = labels.mask(labels.duplicated(keep=False), labels + " @" + hashes.str[:6])
    return labels.set_axis(hashes)
