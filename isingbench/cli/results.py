"""`bench leaderboard`, `scaling`, `compare` and `report`."""

import shutil
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from isingbench.bench.tables.cells import counted, plain_rows, printable
from isingbench.bench.tables.formats import (
    FORMATS,
    as_csv,
    format_summary,
    format_tables,
    leaderboard_texts,
)
from isingbench.cli.common import JsonOption, StoreOption, app, options
from isingbench.cli.printing import note, print_json, say
from isingbench.errors import InputError, unknown

_WIDE_COLUMNS = 140

ProblemFilter = Annotated[
    list[str] | None, Option(metavar="SPEC", help="Only this problem, or family.")
]
SolverFilter = Annotated[list[str] | None, Option(metavar="SPEC", help="Only this one.")]
SuiteFilter = Annotated[str | None, Option(metavar="NAME|FILE", help="Only its runs.")]
TagFilter = Annotated[list[str] | None, Option(metavar="NAME", help="Only runs with this tag.")]
AllVersions = Annotated[bool, Option("--all-versions", help="Include solvers' older code.")]
FormatOption = Annotated[str, Option(help="text, csv, markdown or latex.")]
CostOption = Annotated[str, Option(metavar="wall|cpu|METRIC", help="Such as the metric work.")]
FigureOption = Annotated[
    Path | None,
    Option(metavar="FILE", help="Draw it as .png, .svg or .pdf, with a .csv beside it."),
]
WidthOption = Annotated[str | None, Option(metavar="column|page|INCHES", help="Of figures.")]
LabelOption = Annotated[
    list[str] | None, Option(metavar="SOLVER=TEXT", help="Your name for a solver. It repeats.")
]


def _check_format(format: str, as_json: bool) -> None:
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if as_json and format != "text":
        raise InputError(f"--json and --format {format} are two formats; give one")


def _note_figure(plot: Path | None) -> None:
    if plot is not None:
        note(f"wrote {plot} and {plot.with_suffix('.csv')}")


@app.command("leaderboard")
def leaderboard_command(
    context: Context,
    problem: ProblemFilter = None,
    solver: SolverFilter = None,
    suite: SuiteFilter = None,
    tag: TagFilter = None,
    all_versions: AllVersions = False,
    trials: Annotated[bool, Option("--trials", help="Include tuning trials.")] = False,
    wide: Annotated[bool, Option("--wide", help="Add intervals and the best run.")] = False,
    summary: Annotated[bool, Option("--summary", help="One table: instances by solvers.")] = False,
    cell: Annotated[
        str | None, Option(help="Of the summary: gap (default), median, best, hit, time or tts99.")
    ] = None,
    format: FormatOption = "text",
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the share of targets reached against time.")
    ] = None,
    width: WidthOption = None,
    label: LabelOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rank the stored runs."""
    from isingbench.bench.results.comparison import energy_rows
    from isingbench.bench.results.leaderboard import leaderboard
    from isingbench.bench.results.summary import summary as summarised
    from isingbench.bench.results.targets import plot_targets

    _check_format(format, as_json)
    for option, value, needed, is_given in (
        ("--cell", cell, "--summary", summary),
        ("--width", width, "--plot", plot),
        ("--label", label, "--summary or --plot", summary or plot),
    ):
        if value and not is_given:
            raise InputError(f"{option} does nothing here; add {needed}")
    chosen = options(context, "wide", "summary", "cell", "format", "plot", "width", "label")
    board, cell = leaderboard(**chosen), cell or "gap"
    if plot is not None:
        plot_targets(plot, **chosen, width=width, label=label)
    if as_json:
        print_json(summarised(board, cell, label) if summary else board)
    elif summary:
        print(printable(format_summary(board, format, cell, label)), end="")
    else:
        wide |= format == "text" and shutil.get_terminal_size().columns >= _WIDE_COLUMNS
        sys.stdout.writelines(map(printable, leaderboard_texts(board, format, wide)))
    _note_figure(plot)
    if summary and (omitted := len(board) - len(energy_rows(board))):
        note(f"left out: {counted(omitted, 'row')}, starved or of other tasks; omit --summary")
    if board.empty:
        note("no runs to rank; try: bench run --problem penrose2:n=640 --solver sa --seeds 5")


@app.command("scaling")
def scaling_command(
    context: Context,
    problem: Annotated[list[str] | None, Option(metavar="FAMILY", help="Default: all.")] = None,
    solver: Annotated[
        list[str] | None, Option(metavar="SPEC", help="Keys given here stay fixed. It repeats.")
    ] = None,
    model: Annotated[str, Option(metavar="exponential|power")] = "exponential",
    quantile: Annotated[float, Option(help="Over the instances of a size.")] = 0.5,
    cost: CostOption = "wall",
    min_spins: Annotated[int, Option(help="Leave smaller sizes out of the fit.")] = 0,
    suite: SuiteFilter = None,
    tag: TagFilter = None,
    format: FormatOption = "text",
    plot: FigureOption = None,
    width: WidthOption = None,
    label: LabelOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fit how the time to solution grows with size."""
    from isingbench.bench.results.scaling import scaling
    from isingbench.bench.tables.studies import scaling_tables

    _check_format(format, as_json)
    curves = scaling(**options(context, "format"))
    if as_json:
        print_json(curves)
    elif format == "csv":
        print(printable(as_csv(curves.drop(columns=["sizes", "fits"]))), end="")
    else:
        print(printable(format_tables(scaling_tables(plain_rows(curves)), format)), end="")
    _note_figure(plot)


@app.command("compare")
def compare_command(
    context: Context,
    first: Annotated[str, Argument(metavar="SOLVER", help="Whose wins and speed-up are given.")],
    second: Annotated[str, Argument(metavar="SOLVER", help="Its rival.")],
    problem: ProblemFilter = None,
    cost: CostOption = "wall",
    suite: SuiteFilter = None,
    tag: TagFilter = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Test two solvers against each other, on the instances and budgets that both have run."""
    from isingbench.bench.results.duel import compare
    from isingbench.bench.tables.studies import duel_lines

    (result,) = plain_rows(compare(**options(context)))
    if as_json:
        print_json([result])
    else:
        say("\n".join(duel_lines(result)))


@app.command("report")
def report_command(
    context: Context,
    out: Annotated[Path, Option(metavar="DIR", help="For index.html and figures/.")],
    problem: ProblemFilter = None,
    solver: SolverFilter = None,
    suite: SuiteFilter = None,
    tag: TagFilter = None,
    all_versions: AllVersions = False,
    figures: Annotated[int, Option(help="The most that each section draws.")] = 6,
    width: WidthOption = None,
    label: LabelOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the stored results as one HTML page, with its figures as SVG, PDF and CSV."""
    from isingbench.bench.report import report

    made = report(**options(context))
    if as_json:
        print_json([made])
    else:
        say(f"wrote {made['out']} (runs: {made['runs']:,}, figures: {made['figures']})")
    if made["left_out"]:
        note(f"left out: {made['left_out']}")
    if not made["runs"]:
        note("no runs to report; try: bench run --suite smoke")
