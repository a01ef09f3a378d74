"""`report`: a store's results as one HTML page that opens offline, with its figures as files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from isingbench.bench.plots.journal import inches
from isingbench.bench.report import (
    boards,
    drawings,
    origins,
    overview,
    page,
    pictures,
    results,
    scans,
)
from isingbench.bench.results import selection
from isingbench.bench.results.comparison import labelled_rows
from isingbench.bench.results.counted import counted_runs
from isingbench.bench.results.leaderboard import summarise
from isingbench.bench.results.references import read_runs
from isingbench.bench.results.scaling import scaling_of
from isingbench.bench.suites import load_suite
from isingbench.bench.tables.labels import Labels
from isingbench.errors import InputError, require_between
from isingbench.outputs import create_text
from isingbench.specs import as_list
from isingbench.store.folder import Store, StoreLike
from isingbench.store.packing import plain

MAX_FIGURES = 100


def report(
    out: str | Path,
    problem: str | Sequence[str] = (),
    solver: str | Sequence[str] = (),
    *,
    suite: str | Path | None = None,
    all_versions: bool = False,
    tag: str | Sequence[str] = (),
    figures: int = 6,
    width: str | float | None = None,
    label: Labels = (),
    store: StoreLike = None,
) -> dict[str, Any]:
    """Write `index.html` and `figures/` in the folder `out`, and return what they hold.

    `problem`, `solver`, `suite`, `tag` and `all_versions` choose runs as for `leaderboard`.
    `figures` is the most that a section draws, `width` is theirs, and `label` renames solvers.
    """
    require_between("figures", figures, 0, MAX_FIGURES)
    opened, path = Store.to_read(store), Path(out).expanduser() / "index.html"
    _check_replaceable(path)
    problems, solvers, tags, width = as_list(problem), as_list(solver), as_list(tag), inches(width)
    runs = counted_runs(
        problems, solvers, suite, all_versions, tag=tags, more=origins.COLUMNS, store=opened
    )
    studies = _studies(problems, solvers, suite, tags, opened)
    sections = _sections(runs, studies, label, opened, figures)
    with create_text(path) as stream:
        with_runs = (
            set(runs["problem_hash"].unique()) if problems or solvers or suite or tags else None
        )
        sections[-1:-1] = scans.scans(opened, figures, problems, with_runs)
        if suite is not None and load_suite(suite).compare == "papers":
            sections.insert(0, pictures.paper_results(runs, opened, figures > 0))
        drawn = drawings.draw_all(sections, path.parent / page.FIGURES, width)
        counts = {
            "runs": len(runs),
            "problems": runs["problem_hash"].nunique(),
            "solvers": runs["solver_name"].nunique(),
            "machines": runs["machine"].nunique(),
        }
        filters = {"suite": as_list(suite), "problem": problems, "solver": solvers, "tag": tags}
        pairs = label.items() if isinstance(label, Mapping) else ()
        filters["label"] = ["=".join(pair) for pair in pairs] or as_list(label or None)
        left_out = [f"{s.title}: {remark}" for s in sections for remark in s.left_out]
        header = {"counts": counts, "filters": filters, "left_out": left_out}
        stream.write(page.render(sections, drawn, store=opened.path.name, **header))
    remarks = "; ".join(left_out) or None
    return {"out": str(path), **counts, "figures": len(drawn), "left_out": remarks}


def _check_replaceable(path: Path) -> None:
    if path.parent.exists() and not path.parent.is_dir():
        raise InputError(f"{path.parent} is a file; give --out a folder")
    if path.exists():
        with path.open("rb") as stream:
            if page.MARK.encode() not in stream.read(1024):
                raise InputError(f"{path} is not a report and would be lost; give another --out")


def _studies(
    problems: Sequence[str],
    solvers: Sequence[str],
    suite: str | Path | None,
    tags: Sequence[str],
    store: Store,
) -> list[str]:
    """The studies that have a run among those chosen."""
    if not (problems or solvers or suite or tags):
        names = store.read("trials", ["study"])["study"]
    else:
        runs = read_runs(store, ["study", *selection.COLUMNS])
        names = plain(runs["study"]).filter(
            selection.matching(runs, problems, solvers, suite, store, tags)
        )
    return list(names.drop_null().unique().to_pylist())


def _sections(
    runs: pd.DataFrame, studies: list[str], label: Labels, store: Store, limit: int
) -> list[page.Section]:
    board = summarise(runs)
    labelled = labelled_rows(board, label)
    energies = labelled.assign(solver_spec=labelled["label"])
    order = {spec: n for n, spec in enumerate(energies["solver_spec"].value_counts().index)}
    return [
        overview.overview(board, labelled, runs, order, store, limit),
        boards.leaderboards(board, runs, store),
        results.progress(energies, runs, order, store, limit),
        results.sizes(energies, runs, order, limit),
        results.scaling(scaling_of(board, runs, label), order, limit),
        results.profiles(energies, runs, order, limit),
        pictures.states(board, store, limit, label),
        pictures.critical_temperatures(board, runs, store, limit, label),
        pictures.tuning(studies, store, limit),
        origins.provenance(runs, store),
    ]
