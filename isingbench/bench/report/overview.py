"""The section that opens the page: who wins where, and by how much."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from isingbench.bench.plots import Drawing
from isingbench.bench.plots.panels import MAX_SERIES, Order
from isingbench.bench.plots.profiles import targets_figure
from isingbench.bench.plots.style import Plot
from isingbench.bench.report.boards import problem_anchor
from isingbench.bench.report.page import Section, Table
from isingbench.bench.results import targets
from isingbench.bench.results.comparison import BUDGET, OTHERS, largest_groups_first
from isingbench.bench.results.counted import RIVALS
from isingbench.bench.results.duel import duel
from isingbench.bench.results.summary import summary_table
from isingbench.bench.tables.cells import budget_text, counted, number, plain_rows
from isingbench.bench.tables.studies import with_interval
from isingbench.bench.tasks.interface import stored_task
from isingbench.specs import Locator
from isingbench.store.folder import Store

MAX_CONTESTS = 30
MAX_PROBLEMS = 60
MAX_SOLVERS = 8
_TERMS = {
    "first in": "The contests on these problems in which the leader has rank 1, alone or tied.",
    "margin": "The leader against the next, as the median over instances of the ratio of their "
    "times to solution, with its 95% interval.",
    "gap (time)": "How far a solver's median result falls short of the reference, and its median "
    "time to get there. ε is the energy per spin. Rank 1 is bold.",
}


def overview(
    board: pd.DataFrame,
    energies: pd.DataFrame,
    runs: pd.DataFrame,
    order: Order,
    store: Store,
    limit: int,
) -> Section:
    """`energies` are the `labelled_rows` of `board`."""
    short = board["solver_spec"].map(lambda spec: Locator.parse(spec).short)
    rows = board.assign(label=energies["label"].reindex(board.index).fillna(short))
    rows = rows[rows["rank"].notna() | rows.index.isin(energies.index)]
    rows = rows[rows.duplicated(RIVALS, keep=False)]
    rows = rows[rows.groupby(RIVALS, dropna=False)["rank"].transform("count") > 0]
    section = Section("summary", "Summary", _headline(rows), "bench run --suite smoke")
    if len(rows):
        _add_contests(section, rows, runs)
    if len(energies):
        _add_results(section, energies)
    longest = targets.longest_runs(energies)
    if limit and longest["problem_hash"].nunique() > 1:
        caption = "The share of targets reached against time, over all problems"
        draw = partial(_draw_targets, longest, runs, order, store)
        section.items.append(Drawing("targets", caption, draw, resizable=True))
        section.leave_out(MAX_SERIES, "curves", longest["label"].nunique())
    return section


def _standing(rows: pd.DataFrame) -> pd.DataFrame:
    """By label, the best first: the tables in which it is `first`, and that it `ran` in."""
    ranks = rows["rank"].astype(float)
    marked = rows.assign(
        first=ranks == 1, place=ranks.fillna(len(rows)), time=rows["ranking_seconds"]
    )
    standing = marked.groupby("label").agg(
        first=("first", "sum"),
        ran=("first", "size"),
        place=("place", "mean"),
        time=("time", "median"),
    )
    return standing.sort_values(["first", "place", "time"], ascending=[False, True, True])


def _headline(rows: pd.DataFrame) -> str:
    if rows.empty:
        return "No two solvers have been ranked on one problem, budget and machine."
    tables, standing = len(rows.drop_duplicates(RIVALS)), _standing(rows)["first"]
    (leader, count), *others = standing[standing > 0][:4].items()
    rest = "".join(f", {label} in {firsts:,}" for label, firsts in others)
    if more := int((standing > 0).sum()) - 1 - len(others):
        rest += f", and {counted(more, 'other')} in as many or fewer"
    shared = " A first place can be shared." * bool(standing.sum() > tables)
    contests = f"{counted(tables, 'contest')} (one problem, one budget)"
    return f"Of {contests}, {leader} ranks first in {count:,}{rest}.{shared}"


def _add_contests(section: Section, rows: pd.DataFrame, runs: pd.DataFrame) -> None:
    rows, keys = rows.assign(group=rows["ensemble"].fillna(OTHERS)), ["group", "task", *BUDGET]
    groups = list(itertools.islice(largest_groups_first(rows, keys), MAX_CONTESTS))
    has_machines = rows["machine"].nunique() > 1
    cells = [list(_contest(group, runs, has_machines)) for group in groups]
    links = {
        (n, 0): problem_anchor(group["problem_hash"].iloc[0]) for n, group in enumerate(groups)
    }
    headers = ["problems", "leader", "first in", "next", "margin", "budget"]
    strong = {(index, 1) for index in range(len(cells))}
    table = Table("Who wins where", "", headers, cells, (), strong, links=links, meanings=_TERMS)
    section.items.append(table)
    section.leave_out(MAX_CONTESTS, "rows of 'Who wins where'", len(rows.drop_duplicates(keys)))
    section.terms |= {key: _TERMS[key] for key in ("first in", "margin")}


def _contest(rows: pd.DataFrame, runs: pd.DataFrame, has_machines: bool) -> Iterator[str]:
    """The cells for one ensemble in one budget."""
    (first,), problems, standing = (
        plain_rows(rows[:1]),
        rows["problem_hash"].nunique(),
        _standing(rows),
    )
    name = first["problem"] if problems == 1 else f"{first['group']} ({problems:,})"
    yield Locator.parse(name).short
    tables = len(rows.drop_duplicates(RIVALS))
    yield from (standing.index[0], f"{standing['first'].iloc[0]:,} of {tables:,}")
    if len(standing) < 2:
        yield from ("-", "-")
    else:
        ours, theirs = (rows[rows["label"] == label] for label in standing.index[:2])
        is_tie = standing[["first", "place"]][:2].nunique().max() == 1
        yield standing.index[1] + ", tied" * bool(is_tie)
        seeks_energy = stored_task(first["task"]).seeks_ground_state
        yield (
            _margin(ours, theirs, runs) if seeks_energy else _differences(rows, standing.index[:2])
        )
    yield budget_text(first | {"target": None}, machine=has_machines)


def _margin(ours: pd.DataFrame, theirs: pd.DataFrame, runs: pd.DataFrame) -> str:
    if not (found := duel(ours, theirs, runs)):
        return "no instance in common"
    (result,) = plain_rows(pd.DataFrame([found]))
    if 0 < (result["speedup"] or 0) < math.inf:
        is_unclear = result["speedup"] < 1 or (result["speedup_low"] or math.inf) < 1
        return "unclear: " * is_unclear + f"{with_interval(result, 'speedup', _factor)} as fast"
    gaps = (number(rows["gap"].fillna(math.inf).median(), ".2g") for rows in (ours, theirs))
    solved = "solves {solved_first:,} against {solved_second:,}; ".format_map(result)
    return solved * (result["speedup"] is not None) + f"median gap in ε {' against '.join(gaps)}"


def _factor(value: float | None) -> str:
    is_large = value is not None and 100 <= value < 1e7
    return number(value, ",.0f" if is_large else "#.2g").rstrip(".") + "×" * (value != math.inf)


def _differences(rows: pd.DataFrame, labels: Sequence[str]) -> str:
    """For another task: the first of its columns in which the two differ, on the first problem."""
    first = rows[rows["problem_hash"] == rows["problem_hash"].iloc[0]]
    pair = [row for label in labels for row in plain_rows(first[first["label"] == label][:1])]
    for column in stored_task(pair[0]["task"]).columns(pair, False) if len(pair) == 2 else ():
        if len(texts := dict.fromkeys(map(column.text, pair))) == 2:
            exact = stored_task(pair[0]["task"]).reference(pair)
            return f"{column.header} {' against '.join(texts)}" + f" ({exact})" * bool(exact)
    return "-"


def _add_results(section: Section, energies: pd.DataFrame) -> None:
    """The table of `bench leaderboard --summary`, cut to what a sheet of paper can hold."""
    labels = _standing(energies).sort_values("ran", ascending=False, kind="stable").index
    problems = energies["problem_hash"].unique()
    shown = energies["label"].isin(labels[:MAX_SOLVERS])
    shown &= energies["problem_hash"].isin(problems[:MAX_PROBLEMS])
    table = summary_table(energies[shown].assign(solver_spec=energies["label"]))
    if table.rows:
        links = {(n, 0): problem_anchor(row["problem_hash"]) for n, row in enumerate(table.rows)}
        section.items.append(Table.on_page(replace(table, title="Gap (time)"), links=links))
        section.terms["gap (time)"] = _TERMS["gap (time)"]
    section.leave_out(MAX_SOLVERS, "solvers in 'Gap (time)'", len(labels))
    section.leave_out(MAX_PROBLEMS, "problems in 'Gap (time)'", len(problems))


def _draw_targets(
    rows: pd.DataFrame, runs: pd.DataFrame, order: Order, store: Store, width: float | None = None
) -> Plot:
    return targets_figure(targets.reached(rows, runs, store), order, width)
