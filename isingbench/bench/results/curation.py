"""Tagging and retracting runs. Each function returns a row for each run that it chose."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from isingbench.bench.results import selection
from isingbench.bench.results.lookup import find_run
from isingbench.bench.results.references import read_runs
from isingbench.errors import InputError
from isingbench.specs import as_list
from isingbench.store.folder import Store, StoreLike, oldest_first
from isingbench.store.packing import among, plain, unpacked
from isingbench.store.records import Mark

MAX_TAG_LENGTH = 100
MAX_REASON_LENGTH = 2000
_SHOWN = ["run_id", "problem", "solver_spec", "seed"]


def retract_runs(
    run_ids: str | Sequence[str] = (),
    *,
    reason: str | None = None,
    undo: bool = False,
    problem: str | Sequence[str] = (),
    solver: str | Sequence[str] = (),
    suite: str | Path | None = None,
    tag: str | Sequence[str] = (),
    machine: str | None = None,
    code: str | None = None,
    store: StoreLike = None,
) -> pd.DataFrame:
    """Withdraw the runs that agree with all that is given, or with `undo` restore them.

    They stay in the store, but count nowhere and answer no request.
    """
    if not undo or reason is not None:
        _check_text("--reason", reason or "", MAX_REASON_LENGTH)
    opened = Store.to_read(store)
    runs = _Choice(run_ids, problem, solver, suite, tag, machine, code).runs(opened)
    return _mark(runs, None, reason, undo, opened)


def tag_runs(
    name: str,
    run_ids: str | Sequence[str] = (),
    *,
    undo: bool = False,
    problem: str | Sequence[str] = (),
    solver: str | Sequence[str] = (),
    suite: str | Path | None = None,
    tag: str | Sequence[str] = (),
    machine: str | None = None,
    code: str | None = None,
    store: StoreLike = None,
) -> pd.DataFrame:
    """Give the tag `name` to the runs that agree with all that is given, or `undo` that."""
    _check_text("a tag", name, MAX_TAG_LENGTH)
    opened = Store.to_read(store)
    runs = _Choice(run_ids, problem, solver, suite, tag, machine, code).runs(opened)
    return _mark(runs, name, None, undo, opened)


def _check_text(what: str, text: str, longest: int) -> None:
    if not text.strip() or len(text) > longest or not text.isprintable():
        raise InputError(f"give {what} of 1 to {longest:,} printable characters, on one line")


@dataclass(frozen=True)
class _Choice:
    run_ids: str | Sequence[str]
    problem: str | Sequence[str]
    solver: str | Sequence[str]
    suite: str | Path | None
    tag: str | Sequence[str]
    machine: str | None
    code: str | None

    def runs(self, store: Store) -> pa.Table:
        # A variable that a script left unset must not widen the choice to every run.
        if any(text == "" for value in vars(self).values() for text in as_list(value)):
            raise InputError("a run id or a filter is empty; give it a value, or leave it out")
        if not any(vars(self).values()):
            raise InputError("no runs are chosen; give their ids, or a filter such as --solver")
        columns = [*_SHOWN, *selection.COLUMNS, "machine", "code", "sequence"]
        runs = read_runs(store, columns, retracted=True)
        mask = selection.matching(runs, self.problem, self.solver, self.suite, store, self.tag)
        if self.run_ids:
            given = as_list(self.run_ids)
            whole = set(runs["run_id"].filter(among(runs["run_id"], given)).to_pylist())
            ids = [i if i in whole else find_run(i, store) for i in given]
            mask &= np.asarray(among(runs["run_id"], ids))
        if self.machine:
            mask &= np.asarray(among(runs["machine"], [self.machine]))
        if self.code:
            mask &= np.asarray(pc.starts_with(plain(runs["code"]), self.code.removeprefix("@")))
        if not mask.any():
            raise InputError("no run agrees with all that was given; give fewer filters")
        return oldest_first(runs.select([*_SHOWN, "sequence"]).filter(mask))


def _mark(
    runs: pa.Table, tag: str | None, reason: str | None, undo: bool, store: Store
) -> pd.DataFrame:
    """Add the marks, or the rows that undo them. `changed` is false where none was needed."""
    frame = unpacked(runs.select(_SHOWN)).to_pandas()
    chosen = set(frame["run_id"])
    held = [mark for mark in store.marks() if mark.tag == tag and mark.run_id in chosen]
    if undo:
        new = [Mark(run_id=mark.run_id, tag=tag, reason=reason, undoes=mark.id) for mark in held]
    else:
        lacking = chosen - {mark.run_id for mark in held if mark.reason == reason}
        new = [Mark(run_id=run_id, tag=tag, reason=reason) for run_id in sorted(lacking)]
    store.add(new)
    return frame.assign(changed=frame["run_id"].isin({mark.run_id for mark in new}))
