"""Solvers across problems: the groups of a leaderboard that compare, and performance profiles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
import pandas as pd

from isingbench.bench.results.counted import counted_runs
from isingbench.bench.results.leaderboard import summarise
from isingbench.bench.statistics.seeds import MIN_SEEDS
from isingbench.bench.tables.cells import Column, TextTable, budget_text, formatted, plain_rows
from isingbench.bench.tables.labels import Labels, labelled, with_machines
from isingbench.bench.tasks.interface import stored_task
from isingbench.specs import Locator
from isingbench.store.folder import Store, StoreLike

BUDGET = ["time_limit", "threads", "machine"]
OTHERS = "other problems"


def energy_rows(board: pd.DataFrame) -> pd.DataFrame:
    """The fair rows of tasks that seek a ground state. Versions of one spec get a suffix."""
    tasks = [name for name in board["task"].unique() if stored_task(name).seeks_ground_state]
    is_unfair = (board["starved"] > 0) & board["time_limit"].notna()
    rows = board[board["task"].isin(tasks) & ~is_unfair]
    specs, versions = rows["solver_spec"], rows.groupby(["machine", "solver_spec"])["code"]
    versioned = specs.isin(specs[versions.transform("nunique") > 1])
    return rows.assign(solver_spec=specs.mask(versioned, specs + " @" + rows["code"].str[:6]))


def labelled_rows(board: pd.DataFrame, labels: Labels = ()) -> pd.DataFrame:
    """`energy_rows`, with the `label` that stands for each one's solver in a paper."""
    short = board["solver_spec"].map(lambda spec: Locator.parse(spec).short).astype(str)
    rows = energy_rows(board.assign(solver_spec=short))
    return rows.assign(label=with_machines(labelled(rows["solver_spec"], labels), rows["machine"]))


def against_the_best(board: pd.DataFrame) -> pd.DataFrame:
    """Hits of an easier target say nothing beside those of the lowest known energy."""
    return board[board["reference"] != "target"]


def varied(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows reordered to take turns by family, so that the first few show every kind."""
    turns = rows.groupby("ensemble", sort=False, dropna=False).cumcount()
    return rows.iloc[np.argsort(turns.to_numpy(), kind="stable")]


def largest_groups_first(rows: pd.DataFrame, keys: list[str]) -> Iterator[pd.DataFrame]:
    """The groups that agree in `keys`, the one with the most rows first."""
    numbers = rows.groupby(keys, dropna=False, sort=False).ngroup()
    return (rows[numbers == number] for number in numbers.value_counts().index)


def sized_families(board: pd.DataFrame) -> pd.DataFrame:
    """The rows that go in a figure against size, named in the column `figure`.

    An ensemble that was run at several sizes in one budget has its own. The rest are `OTHERS`.
    """

    def has_sizes(rows: pd.DataFrame) -> pd.Series:
        groups = rows.assign(n=rows["n_spins"].where(is_scored)).groupby(
            ["figure", *BUDGET], dropna=False
        )
        return groups["n"].transform("nunique") > 1

    board = against_the_best(board)
    is_scored = board["delta_over_sigma"].notna() | board["tts99_low"].notna()
    rows = board.assign(figure=board["ensemble"].fillna(OTHERS))
    rows = rows.assign(figure=rows["figure"].where(has_sizes(rows), OTHERS))
    return rows[has_sizes(rows)]


def against_size(rows: pd.DataFrame) -> pd.DataFrame:
    """By solver, ensemble and size, medians over the instances. A miss counts as the worst."""
    times = ["tts99", "tts99_low", "tts99_high"]
    rows = rows.drop_duplicates(["problem_hash", "solver_spec"])
    is_timed = rows["tts99_low"].notna()
    filled = rows.assign(
        **{key: rows[key].fillna(np.inf).where(is_timed) for key in times},
        delta_over_sigma=rows["delta_over_sigma"].mask(rows["energy_per_spin"].isna(), -np.inf),
        ensemble=rows["ensemble"].fillna(rows["problem_hash"]),
    )
    grouped = filled.groupby(["solver_spec", "n_spins", "ensemble"])
    return grouped[["delta_over_sigma", *times]].median().reset_index()


def with_rivals(board: pd.DataFrame) -> pd.DataFrame:
    """One row for each solver on each problem that has rivals, in budgets with several such."""
    board = against_the_best(board)
    competing = board[board["rank"].notna() | board["energy_per_spin"].isna()]
    rows = competing.drop_duplicates(["problem_hash", "solver_spec", *BUDGET])
    rows = rows[rows.duplicated(["problem_hash", *BUDGET], keep=False)]
    return rows[rows.groupby(BUDGET, dropna=False)["problem_hash"].transform("nunique") > 1]


@dataclass(frozen=True)
class Profile:
    """Dolan and Moré's comparison: each solver against the best on each problem."""

    measure: str
    problems: int
    budget: str
    rows: pd.DataFrame
    """`solver_spec`, `ratio` to the least time and relative `gap`; both infinite for a miss."""
    standings: pd.DataFrame
    """By solver, best first: `problems` run, `solved`, ranked `first`, `ratio` and `gap`."""


def profile(rows: pd.DataFrame, runs: pd.DataFrame) -> Profile:
    """The profile of one budget's `with_rivals` rows, whose index is the `entry` of `runs`."""
    if (rows["runs"] >= MIN_SEEDS).all():
        measure, times = "TTS99", rows["tts99"]
    else:
        spent = (
            runs[["time_to_target", "time_to_best"]].min(axis=1).where(runs["hit"], runs["seconds"])
        )
        totals = runs[["hit"]].assign(spent=spent).groupby(runs["entry"]).sum().loc[rows.index]
        measure, times = "time per hit", totals["spent"] / totals["hit"].where(totals["hit"] > 0)
    times = times.clip(lower=1e-9)
    scale = rows["reference_energy_per_spin"].abs().replace(0, 1)
    measured = rows[["solver_spec"]].assign(
        ratio=(times / times.groupby(rows["problem_hash"]).transform("min")).fillna(np.inf),
        gap=(rows["gap"] / scale).fillna(np.inf),
        solved=times.notna(),
        first=rows["rank"].fillna(0) == 1,
    )
    standings = measured.groupby("solver_spec").agg(
        problems=("ratio", "size"),
        solved=("solved", "sum"),
        first=("first", "sum"),
        ratio=("ratio", "median"),
        gap=("gap", "median"),
    )
    order = standings.sort_values(["solved", "ratio", "gap"], ascending=[False, True, True])
    return Profile(measure, rows["problem_hash"].nunique(), shared_budget(rows), measured, order)


def shared_budget(rows: pd.DataFrame, *, machine: bool = True) -> str:
    """The budget of rows that agree in `BUDGET`. Their targets differ with the problem."""
    return budget_text(plain_rows(rows[:1])[0] | {"target": None}, machine=machine)


def standings_table(profile: Profile, max_rows: int) -> TextTable:
    columns = [
        Column("solver", itemgetter("solver_spec")),
        formatted("ran", "problems", ",d"),
        formatted("ever hit", "solved", ",d"),
        formatted("ranked first", "first", ",d"),
        formatted(f"{profile.measure} / best", "ratio", ".3g"),
        formatted("relative gap", "gap", ".3g"),
    ]
    title = f"Standings over {profile.problems:,} problems; the last two columns are medians"
    rows = plain_rows(profile.standings[:max_rows].reset_index())
    return TextTable.of(rows, columns, title, profile.budget)


def standings(run_ids: Sequence[str], max_rows: int, store: StoreLike) -> Iterator[TextTable]:
    """For each budget in which these runs meet on several problems, how the solvers fared."""
    runs = counted_runs(all_versions=True, store=Store(store))
    runs = runs[runs["run_id"].isin(run_ids)]
    for rows in largest_groups_first(with_rivals(energy_rows(summarise(runs))), BUDGET):
        yield standings_table(profile(rows, runs), max_rows)
