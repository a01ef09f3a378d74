"""`scaling`: how a solver's time to solution grows with the size of an ensemble's problems."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from isingbench.bench.results.comparison import against_the_best, energy_rows
from isingbench.bench.results.costs import attempts, columns_for, no_cost
from isingbench.bench.results.counted import counted_runs
from isingbench.bench.results.curves import Question, curves
from isingbench.bench.results.leaderboard import summarise
from isingbench.bench.statistics.attempts import Attempts
from isingbench.bench.statistics.seeds import MIN_SEEDS
from isingbench.bench.tables.cells import Row, TextTable, counted, plain_rows
from isingbench.bench.tables.labels import Labels, labelled, with_machines
from isingbench.bench.tables.studies import exponents_table
from isingbench.errors import InputError
from isingbench.specs import as_list
from isingbench.store.folder import Store, StoreLike

logger = logging.getLogger(__name__)


def scaling(
    problem: str | Sequence[str] = (),
    solver: str | Sequence[str] = (),
    *,
    model: str = "exponential",
    quantile: float = 0.5,
    cost: str = "wall",
    min_spins: int = 0,
    suite: str | Path | None = None,
    tag: str | Sequence[str] = (),
    plot: str | Path | None = None,
    width: str | float | None = None,
    label: Labels = (),
    store: StoreLike = None,
) -> pd.DataFrame:
    """A row for each ensemble and solver: TTS99 grows as `10^(exponent N)` or `N^exponent`.

    `sizes` lists its points, and `fits` the exponent as the smallest sizes are left out.
    """
    question, opened = Question(model, quantile, cost, min_spins), Store.to_read(store)
    chosen = [
        counted_runs(problem, one, suite, tag=tag, more=columns_for(cost), store=opened)
        for one in as_list(solver) or [()]
    ]
    # Each --solver is a curve of its own, so that two of them can hold a parameter apart.
    boards = list(map(summarise, chosen))
    parts = [_usable(*each, question, bool(problem)) for each in zip(boards, chosen, strict=True)]
    rows = [row for part in parts for row in curves(*part, question)]
    if not rows:
        raise InputError(_why_none(parts, question, chosen))
    for board, tried in parts:
        for name in set(board["solver"]) - set(board.loc[list(tried), "solver"]):
            logger.info("%s", no_cost(name, cost))
    _warn_of_gaps(pd.concat(boards, ignore_index=True), rows)
    frame = _named(rows, label)
    if plot is not None:
        from isingbench.bench.plots.journal import save_with_numbers
        from isingbench.bench.plots.scaling import scaling_figure

        save_with_numbers(partial(scaling_figure, plain_rows(frame)), plot, width)
    return frame


def scaling_of(board: pd.DataFrame, runs: pd.DataFrame, label: Labels) -> pd.DataFrame:
    """`scaling` with its defaults, for a leaderboard and its runs. It may have no rows."""
    question = Question()
    board = board[board.groupby("ensemble")["n_spins"].transform("nunique") > 1]
    return _named(
        list(curves(*_usable(board, runs, question, False), question)), label, strict=False
    )


def exponents(run_ids: Sequence[str], store: StoreLike) -> Iterator[TextTable]:
    """The table of these runs' exponents, if they have any."""
    runs = counted_runs(all_versions=True, store=Store(store))
    runs = runs[runs["run_id"].isin(run_ids)]
    if rows := plain_rows(scaling_of(summarise(runs), runs, ())):
        yield exponents_table(rows)


def _usable(
    board: pd.DataFrame, runs: pd.DataFrame, question: Question, with_imported: bool
) -> tuple[pd.DataFrame, dict[int, Attempts]]:
    """The rows that have a TTS99, and their seeds' costs."""
    rows = against_the_best(energy_rows(board))
    rows = rows[rows["tts99_low"].notna() & (rows["ensemble"].notna() | with_imported)]
    return rows, attempts(runs[runs["entry"].isin(rows.index)], question.cost)


def _warn_of_gaps(board: pd.DataFrame, drawn: Sequence[Row]) -> None:
    """Instances with too few runs may be the hard ones, whose absence lowers a curve."""
    wanted = {(curve["ensemble"], curve["solver"]) for curve in drawn}
    board = board[[key in wanted for key in zip(board["ensemble"], board["solver"], strict=True)]]
    keys, fair = ["problem_hash", "solver_spec"], energy_rows(board)
    whole = fair[fair["tts99_low"].notna()]
    if lacking := len(board.drop_duplicates(keys)) - len(whole.drop_duplicates(keys)):
        logger.warning(
            "left out: %s with under %d seeds that were not starved; run the rest",
            counted(lacking, "row"),
            MIN_SEEDS,
        )


def _why_none(
    parts: Sequence[tuple[pd.DataFrame, Mapping[int, Attempts]]],
    asked: Question,
    chosen: Sequence[pd.DataFrame],
) -> str:
    for board, tried in parts:
        if len(board) and not tried:
            return no_cost(board["solver_spec"].iloc[0], asked.cost)
    if starved := sum(int((runs["starved"] & runs["time_limit"].notna()).sum()) for runs in chosen):
        return (
            f"too few runs count, since {starved:,} had to wait for a core; "
            "stop other work, and the same bench run repeats them"
        )
    each = f" and {asked.min_instances} instances a size" * (asked.min_instances > 1)
    return (
        f"scaling needs runs at two sizes or more, with {MIN_SEEDS} seeds an instance{each}; "
        "try: bench run --problem xorsat:n=16/24/32,seed=0..9 --solver sa --seeds 5"
    )


def _named(rows: Sequence[Row], label: Labels, *, strict: bool = True) -> pd.DataFrame:
    """The curves by ensemble, with a `label` that tells apart those of one spec."""
    if not rows:
        return pd.DataFrame()
    frame = pd.DataFrame(rows).sort_values("ensemble", kind="stable", ignore_index=True)
    names = labelled(frame["solver_spec"], label, strict=strict)
    groups = frame.groupby(["solver_spec", "ensemble", "machine"])
    for key, suffix in (
        ("source_code", " @" + frame["source_code"].str[:6]),
        ("threads", " ×" + frame["threads"].astype(str)),
    ):
        names = names.mask(groups[key].transform("nunique") > 1, names + suffix)
    frame = frame.assign(
        label=with_machines(names, frame["machine"]), min_spins=frame["min_spins"].astype("Int64")
    )
    return frame.astype(dict.fromkeys(["exponent", "exponent_low", "exponent_high"], float))
