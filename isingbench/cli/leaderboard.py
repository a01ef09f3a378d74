"""`bench leaderboard`."""

import shutil
from typing import Annotated

import typer

from isingbench.bench.display import contest_tables, plain_rows
from isingbench.cli.common import JsonOption, StoreOption, app, note, print_json, print_tables

_WIDE_COLUMNS = 140


@app.command("leaderboard")
def leaderboard_command(
    problem: Annotated[
        list[str] | None, typer.Option(metavar="SPEC", help="Only this problem, or family.")
    ] = None,
    solver: Annotated[list[str] | None, typer.Option(metavar="SPEC", help="Only this one.")] = None,
    suite: Annotated[str | None, typer.Option(metavar="NAME|FILE", help="Only its runs.")] = None,
    all_versions: Annotated[
        bool, typer.Option("--all-versions", help="Include solvers' older code.")
    ] = False,
    trials: Annotated[bool, typer.Option("--trials", help="Include tuning trials.")] = False,
    wide: Annotated[bool, typer.Option("--wide", help="Add intervals and the best run.")] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rank the stored runs."""
    from isingbench.bench.leaderboards import leaderboard

    board = leaderboard(
        problem or [],
        solver or [],
        suite=suite,
        all_versions=all_versions,
        trials=trials,
        store=store,
    )
    rows = plain_rows(board)
    if as_json:
        print_json(rows)
    else:
        wide |= shutil.get_terminal_size().columns >= _WIDE_COLUMNS
        print_tables(contest_tables(rows, wide=wide))
    if not rows:
        note("no runs to rank; try: bench run --problem penrose2:n=640 --solver sa --seeds 5")
    if any(row["reference"] == "refuted" for row in rows):
        raise typer.Exit(1)
