"""The section on where the runs came from, and which of them failed or were retracted."""

import json
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from isingbench.arrays import Array
from isingbench.bench.report.page import Section, Table
from isingbench.bench.results.frames import lasts, numbered, plain, plain_frame
from isingbench.bench.statistics.seeds import is_late, lateness
from isingbench.bench.tables.cells import number
from isingbench.sources import digest
from isingbench.specs import Locator
from isingbench.store.folder import Store

MAX_ROWS = 200
COLUMNS = [
    *("version", "libraries", "git_commit", "git_dirty", "cores", "jobs", "load", "reason"),
    "created_utc",
]
"""What it needs of the runs, beside what a leaderboard does."""


def code_anchor(solver: str, code: str) -> str:
    return f"code-{digest(Locator.parse(solver).short, code)[:12]}"


def failure_anchor(entry: int) -> str:
    return f"failed-{entry}"


def provenance(counted: pd.DataFrame, store: Store) -> Section:
    """Of `counted_runs` with `COLUMNS`."""
    runs = counted[::-1]
    section = Section(
        "provenance",
        "Provenance",
        "Where the runs above were made, the latest first. 'code' is a hash of the solver. "
        "'jobs' is how many ran at once, and 'load' the machine's median load average meanwhile: "
        "above its cores, times are inflated.",
        "bench run --suite smoke",
    )
    code, failures = _code(runs), _failures(runs)
    _add(section, "Machines", _machines(runs))
    _add(section, "Code", code, map(code_anchor, code["solver"], code["code"]))
    _add(
        section,
        "Failed runs",
        failures.drop(columns="entry"),
        map(failure_anchor, failures["entry"]),
    )
    reasons = Counter({m.run_id: m.reason for m in store.marks() if m.tag is None}.values())
    retracted = pd.DataFrame(reasons.most_common(), columns=["reason", "runs"])
    _add(section, "Retracted runs, in the whole store", retracted)
    return section


def _add(section: Section, title: str, frame: pd.DataFrame, anchors: Iterable[str] = ()) -> None:
    """Of rows with one anchor, the first gets it."""
    if cells := frame[:MAX_ROWS].astype(object).fillna("-").astype(str).to_numpy().tolist():
        rows: dict[str, int] = {}
        for index, anchor in zip(range(MAX_ROWS), anchors, strict=False):
            rows.setdefault(anchor, index)
        by_row = {index: anchor for anchor, index in rows.items()}
        section.items.append(Table(title, "", list(frame), cells, row_anchors=by_row))
        section.leave_out(MAX_ROWS, f"rows of '{title}'", len(frame))


def _counted(runs: pd.DataFrame, keys: list[str], groups: Array) -> pd.DataFrame:
    """The keys of each of the `numbered` groups, and its count of runs."""
    rows = runs[keys].iloc[lasts(groups)].pipe(plain_frame).reset_index(drop=True)
    return rows.assign(runs=np.bincount(groups))


def _machines(runs: pd.DataFrame) -> pd.DataFrame:
    keys = ["machine", "cores", "threads", "jobs"]
    groups = numbered(runs, keys)
    # A device's cores and jobs are not known.
    frame = _counted(runs, keys, groups).astype({"cores": "Int64", "jobs": "Int64"})
    frame["load"] = [number(load, ".1f") for load in plain(runs["load"]).groupby(groups).median()]
    for name, end in (("first (UTC)", "min"), ("last (UTC)", "max")):
        frame[name] = runs["created_utc"].groupby(groups).agg(end).dt.strftime("%Y-%m-%d %H:%M")
    return frame


def _code(runs: pd.DataFrame) -> pd.DataFrame:
    keys = ["solver", "code", "version", "git_commit", "git_dirty", "libraries"]
    frame = _counted(runs, keys, numbered(runs, keys)).rename(columns={"version": "isingbench"})
    changed = frame.pop("git_dirty").eq(True).map({True: ", with changes", False: ""}).astype(str)
    frame.insert(3, "commit", frame.pop("git_commit").fillna("-").astype(str).str[:10] + changed)
    versions = (json.loads(text).items() for text in frame["libraries"])
    return frame.assign(libraries=[", ".join(map(" ".join, pairs)) for pairs in versions])


def _failures(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each leaderboard row and reason. Late runs show the latest one's."""
    keys = ["entry", "problem", "solver_spec"]
    more = ["reason", "run_id", "time_to_target", "time_to_best", "time_limit"]
    failed = runs.loc[runs["missed"], keys + more]
    groups = numbered(failed, [*keys, "reason"])
    latest = failed.iloc[np.unique(groups, return_index=True)[1]].pipe(plain_frame)
    arrivals = latest["time_to_target"].fillna(latest["time_to_best"])
    is_own = latest["reason"].notna() | ~is_late(arrivals, latest["time_limit"])
    reasons = latest["reason"].where(is_own, list(map(lateness, arrivals, latest["time_limit"])))
    frame = _counted(failed, keys, groups).rename(columns={"solver_spec": "solver"})
    return frame.assign(reason=reasons.to_numpy(), latest=latest["run_id"].to_numpy())
