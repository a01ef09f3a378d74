"""The sections that compare solvers in figures: time, size, scaling and profiles."""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from isingbench.bench.plots import Drawing
from isingbench.bench.plots.comparisons import size_figure
from isingbench.bench.plots.panels import MAX_SERIES, Order
from isingbench.bench.plots.profiles import profile_figure
from isingbench.bench.plots.progress import Trace, progress_figure
from isingbench.bench.plots.scaling import scaling_figure
from isingbench.bench.report import boards
from isingbench.bench.report.boards import MAX_ROWS
from isingbench.bench.report.page import Section
from isingbench.bench.results import comparison as comparisons
from isingbench.bench.results.comparison import BUDGET
from isingbench.bench.results.counted import RIVALS
from isingbench.bench.results.frames import distinct
from isingbench.bench.tables.cells import Row, budget_text, plain_rows
from isingbench.bench.tables.studies import exponents_table
from isingbench.errors import BenchError
from isingbench.store.folder import Store

MAX_SEEDS = 25


def _drawing(kind: str, title: str, rows: pd.DataFrame, draw: Callable[..., Figure]) -> Drawing:
    """The machine is named in the caption, and not in the figure, which may go into a paper."""
    return Drawing(kind, f"{title}, {', '.join(rows['machine'].unique())}", draw, resizable=True)


def progress(
    board: pd.DataFrame, runs: pd.DataFrame, order: Order, store: Store, limit: int
) -> Section:
    section = Section(
        "time",
        "Energy against time",
        f"The best energy so far: the median and quartiles of up to {MAX_SEEDS} seeds that did "
        "not fail. A marker shows when the median last improved.",
        "bench run --problem penrose2:n=640 --solver sa --solver memetic --time-limit 1",
    )
    board = board[board["best_energy_per_spin"].notna()]
    leaders, tables = boards.leaders(board), board.groupby(RIVALS, dropna=False).ngroup()
    for entry, leader in zip(leaders.index, plain_rows(leaders[:limit]), strict=False):
        rows = board[tables == tables[entry]]
        theirs = runs[runs["entry"].isin(rows.index[:MAX_SERIES]) & ~runs["missed"]]
        title = f"{leader['problem']}; {budget_text(leader, machine=False)}"
        first_seeds = theirs.groupby("entry").head(MAX_SEEDS)
        draw = partial(_draw_progress, rows, first_seeds, leader, order, title, store)
        section.items.append(_drawing("time", title, rows, draw))
    section.leave_out(limit, "figures", len(leaders))
    section.leave_out(MAX_SERIES, "curves", *leaders["rivals"].iloc[:limit])
    return section


def _draw_progress(
    rows: pd.DataFrame,
    runs: pd.DataFrame,
    leader: Row,
    order: Order,
    title: str,
    store: Store,
    width: float | None = None,
) -> Figure:
    columns = ["trace_seconds", "trace_energies"]
    stored = store.read("states", columns, ("run_id", runs["run_id"].tolist())).to_pylist()
    by_run = {row["run_id"]: [np.array(row[column]) for column in columns] for row in stored}
    traces: dict[str, list[Trace]] = {spec: [] for spec in rows["solver_spec"]}
    for run in runs[runs["run_id"].isin(by_run)].itertuples():
        seconds, energies = by_run[run.run_id]
        trace = Trace(seconds * run.time_scale, energies / run.n_spins, run.seconds)
        traces[rows.at[run.entry, "solver_spec"]].append(trace)
    if not by_run:
        raise BenchError("the store has lost their traces; run: bench store verify")
    leader = {**leader, "tolerance": leader["tolerance"] / leader["n_spins"]}
    return progress_figure({k: v for k, v in traces.items() if v}, leader, order, title, width)


def sizes(board: pd.DataFrame, runs: pd.DataFrame, order: Order, limit: int) -> Section:
    section = Section(
        "size",
        "Δε/σ and TTS99 against size",
        "Medians over seeds, and over the instances of an ensemble. TTS99 is the time to reach the "
        "optimum, or else the best known energy, with 99% confidence. It needs five seeds, and "
        "a hit on most instances of a size, and a triangle marks where it has none. Its bars are "
        "95% intervals.",
        "bench run --problem penrose2:n=640/1195 --solver memetic --seeds 5",
    )
    rows, keys = comparisons.sized_families(board), ["figure", *BUDGET]
    optima = dict(distinct(runs, ["problem_hash", "optimum_score"]).itertuples(index=False))
    groups = list(itertools.islice(comparisons.largest_groups_first(rows, keys), limit))
    for group in groups:
        by_solver = group.groupby("solver_spec").agg(n=("rank", "size"), rank=("rank", "mean"))
        best = by_solver.sort_values(["n", "rank"], ascending=[False, True]).index[:MAX_SERIES]
        points = comparisons.against_size(group[group["solver_spec"].isin(best)])
        problems = group.drop_duplicates("problem_hash")
        scores = problems["problem_hash"].map(optima).groupby(problems["n_spins"])
        # A median over only the proven instances of an ensemble would not bound the others.
        proven = scores.median()[scores.count() == scores.size()]
        family = group["figure"].iloc[0]
        title = f"{family}; {comparisons.shared_budget(group, machine=False)}"
        joined = family != comparisons.OTHERS
        draw = partial(size_figure, points, proven, order, title, joined=joined)
        section.items.append(_drawing("size", title, group, draw))
    section.leave_out(limit, "figures", len(rows.drop_duplicates(keys)))
    section.leave_out(MAX_SERIES, "curves", *(group["solver_spec"].nunique() for group in groups))
    return section


def scaling(curves: pd.DataFrame, order: Order, limit: int) -> Section:
    """Of the rows of `bench scaling`."""
    section = Section(
        "scaling",
        "Scaling",
        "The median TTS99 over an ensemble's instances, at the best of a solver's settings for "
        "each size, with an exponential fit to three sizes or more. An exponent that moves as the "
        "smallest sizes are left out is not yet the one for large problems.",
        "bench run --problem xorsat:n=16/24/32,seed=0..9 --solver sa --seeds 5",
    )
    if curves.empty or (fitted := curves[curves["fits"].map(len) > 1]).empty:
        return section
    curves = curves[curves["ensemble"].isin(fitted["ensemble"])]
    section.items.append(exponents_table(plain_rows(fitted[:MAX_ROWS])))
    for group in itertools.islice(comparisons.largest_groups_first(curves, ["ensemble"]), limit):
        draw = partial(scaling_figure, plain_rows(group), order)
        section.items.append(_drawing("scaling", group["ensemble"].iloc[0], group, draw))
    section.leave_out(MAX_ROWS, "exponents", len(fitted))
    section.leave_out(limit, "figures", curves["ensemble"].nunique())
    return section


def profiles(board: pd.DataFrame, runs: pd.DataFrame, order: Order, limit: int) -> Section:
    section = Section(
        "profiles",
        "Performance profiles",
        "The share of problems on which a solver comes within a factor of the fastest, or within a "
        "gap of the lowest known energy. Higher is better. A problem that a solver did not run "
        "counts against it. A relative gap is a share of the reference energy, and the time per "
        "hit is all the time spent over the hits.",
        "bench run --suite ground-states",
    )
    rows, solvers = comparisons.with_rivals(board), []
    for group in itertools.islice(comparisons.largest_groups_first(rows, BUDGET), limit):
        profile = comparisons.profile(group, runs)
        title = f"{profile.problems:,} problems; {comparisons.shared_budget(group, machine=False)}"
        drawing = _drawing("profile", title, group, partial(profile_figure, profile, order, title))
        section.items += [drawing, comparisons.standings_table(profile, MAX_ROWS)]
        solvers.append(len(profile.standings))
    section.leave_out(limit, "profiles", len(rows.drop_duplicates(BUDGET)))
    section.leave_out(MAX_SERIES, "curves", *solvers)
    section.leave_out(MAX_ROWS, "rows of standings", *solvers)
    return section
