"""`bench run`, `show` and `export`."""

import shlex
from collections import Counter
from collections.abc import Sequence
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Exit, Option

from isingbench.bench.tables.cells import TextTable, cell, each_row, plain_rows
from isingbench.cli.common import (
    JobsOption,
    JsonOption,
    SchedulerOption,
    StoreOption,
    ThreadsOption,
    app,
    options,
)
from isingbench.cli.printing import note, print_json, print_table, print_tables, say
from isingbench.cli.results import FigureOption, LabelOption, WidthOption
from isingbench.errors import InputError
from isingbench.specs import format_value

if TYPE_CHECKING:
    import pandas as pd

_MAX_ROWS = 200
_REMARK_COLUMNS = ["run_id", "problem", "solver_spec", "status", "reason", "notes"]


@app.command("run")
def run_command(
    context: Context,
    problem: Annotated[
        list[str] | None, Option(metavar="SPEC", help="A spec, name or file. It repeats.")
    ] = None,
    solver: Annotated[
        list[str] | None,
        Option(metavar="SPEC", help="A spec, file.py::name or file.toml."),
    ] = None,
    suite: Annotated[str | None, Option(metavar="NAME|FILE", help="A list of grids.")] = None,
    seed: Annotated[int | None, Option(help="The first seed. Default: 0.")] = None,
    seeds: Annotated[int | None, Option(help="How many seeds. Default: 1.")] = None,
    time_limit: Annotated[float | None, Option(help="Seconds for each run.")] = None,
    target: Annotated[
        str | None, Option(metavar="E", help="Stop at this total energy, or at: optimum.")
    ] = None,
    threads: ThreadsOption = None,
    keep_states: Annotated[
        bool, Option("--keep-states", help="Store every returned state, not only the best.")
    ] = False,
    rerun: Annotated[bool, Option("--rerun", help="Run even what is stored.")] = False,
    baseline: Annotated[
        bool | None, Option(help="Compute missing SA baselines. Default: the cheap ones.")
    ] = None,
    jobs: JobsOption = 1,
    scheduler: SchedulerOption = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Do one of N parts.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List what would run.")] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run solvers on problems, and record the results."""
    from isingbench.bench.running.dispatch.pool import Pool

    if scheduler is None and not dry_run:
        Pool().start_a_worker()
    from isingbench.bench.running.run import Contradiction, Interrupted, run

    try:
        runs = run(**options(context))
    except (Interrupted, Contradiction) as stopped:
        _print_runs(stopped.runs, as_json)
        if isinstance(stopped, Interrupted):
            note("interrupted; finished runs are recorded, and the same command does the rest")
        raise
    if dry_run:
        _print_plan(runs, as_json)
        return
    _print_runs(runs, as_json)
    if suite is not None and shard is None and not as_json:
        _print_summary(suite, runs["run_id"].tolist(), store)
        # Under another time limit these are not the suite's runs, which --suite would choose.
        chosen = ["--suite", suite] if time_limit is None else []
        where = [] if store is None else ["--store", str(store)]
        note(f"for figures: bench report {shlex.join([*chosen, '--out', 'report', *where])}")
    statuses = set(runs["status"].unique())
    if "failed" in statuses or statuses == {"skipped"}:
        raise Exit(1)


def _print_summary(suite: str, run_ids: Sequence[str], store: Path | None) -> None:
    """The comparison with the papers, or else the solvers' standings over the suite."""
    from isingbench.bench.results.comparison import standings
    from isingbench.bench.suites import load_suite

    if load_suite(suite).compare == "papers":
        from isingbench.bench.suites.papers import findings

        tables = [item for item in findings(run_ids, store) if isinstance(item, TextTable)]
    else:
        tables = list(standings(run_ids, _MAX_ROWS, store))
    if load_suite(suite).compare == "scaling":
        from isingbench.bench.results.scaling import exponents

        tables += exponents(run_ids, store)
    if tables:
        say()
        print_tables(tables)


def _print_plan(runs: "pd.DataFrame", as_json: bool) -> None:
    if as_json:
        print_json(runs)
        return
    counts = Counter(map(itemgetter("problem", "solver_spec", "time_limit"), each_row(runs)))
    if counts:
        print_table(["problem", "solver", "limit", "runs"], [[*k, n] for k, n in counts.items()])
    say(f"{len(runs):,} runs to do")


def _print_runs(runs: "pd.DataFrame", as_json: bool) -> None:
    if as_json:
        print_json(runs)
    elif len(runs) > _MAX_ROWS:
        pairs = zip(runs["status"], runs["cached"], strict=True)
        counts = Counter(status + ", cached" * cached for status, cached in pairs)
        print_table(["status", "runs"], counts.items())
        note("bench leaderboard ranks them; --json lists them all")
    else:
        from isingbench.bench.tables.runs import run_tables

        print_tables(run_tables(plain_rows(runs)))
    remarked = runs.loc[runs["reason"].notna() | runs["notes"].notna(), _REMARK_COLUMNS]
    remarks = dict.fromkeys(
        f"{row['solver_spec']} on {row['problem']}"
        + (f" {row['status']}: {text}" if row["reason"] else f": {text}")
        for row in each_row(remarked)
        for text in ([row["reason"]] if row["reason"] else (row["notes"] or "").splitlines())
    )
    for remark in list(remarks)[:_MAX_ROWS]:
        note(remark)
    failed = remarked["run_id"][(remarked["status"] == "failed") & remarked["notes"].notna()]
    if len(failed):
        note(f"for the traceback: bench show {failed.iloc[0][:8]}")


@app.command("show")
def show_command(
    run_id: Annotated[str, Argument(help="A run's id, its first characters, or: last.")],
    plot: FigureOption = None,
    width: WidthOption = None,
    label: LabelOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show one run, with its picture."""
    from isingbench.bench.results.lookup import show

    (row,) = plain_rows(show(run_id, plot=plot, width=width, label=label, store=store))
    if as_json:
        print_json([row])
    else:
        for key, value in row.items():
            if value is not None and value != {} and key not in ("cached", "sequence"):
                say(f"{key:21}{_text(value)}")
    if plot is not None:
        note(f"wrote {plot}")


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}={_text(item)}" for key, item in value.items())
    return cell(value, 15) if isinstance(value, float) else format_value(value)


@app.command("export")
def export_command(
    out: Annotated[Path, Option(metavar="FILE|DIR", help="What to write.")],
    run: Annotated[str | None, Option(metavar="RUN_ID", help="Its state, as CSV.")] = None,
    problem: Annotated[str | None, Option(metavar="SPEC", help="As an instance.")] = None,
    table: Annotated[str | None, Option(help="A run's table, not its state.")] = None,
    samples: Annotated[
        bool, Option("--samples", help="The states that a thermo run kept, as .npz.")
    ] = False,
    format: Annotated[str | None, Option(help="The instance format.")] = None,
    best: Annotated[
        bool, Option("--best", help="A folder of problems, their best states and a table.")
    ] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a run's state or samples, a problem, or the best states of all."""
    if samples:
        from isingbench.bench.results.lookup import export_samples

        if run is None or problem or table or best or format not in (None, "npz"):
            raise InputError("--samples takes only --run and --out FILE.npz")
        counts = export_samples(run, out, store=store)
        if as_json:
            print_json([{"run_id": run, "out": str(out), "format": "npz", **counts}])
        else:
            say(f"wrote {out} (samples: {counts['samples']:,})")
        if counts["unequilibrated"]:
            note(f"{counts['unequilibrated']:,} are not in equilibrium; see its array equilibrated")
        return
    if best:
        from isingbench.bench.exchange.best import export_best

        if run or table or format:
            raise InputError("--best takes only --out, and --problem to choose problems")
        written_best = export_best(out, problem or (), store=store)
        if as_json:
            print_json(written_best)
        else:
            say(f"wrote {out} (problems: {len(written_best):,}); verify.py in it checks best.csv")
        return
    if run is not None and problem is None:
        from isingbench.bench.results.lookup import export_run

        if format not in (None, "csv"):
            raise InputError(f"a run exports as csv, not {format}; leave out --format")
        export_run(run, out, table=table, store=store)
        written = {"run_id": run, "out": str(out), "format": "csv"}
    elif problem is not None and run is None and table is None:
        from isingbench.bench.planning.catalogue import export_problem

        written = export_problem(problem, out, format, store)
    else:
        raise InputError("give either --run (with --table, if you like) or --problem")
    if as_json:
        print_json([written])
    else:
        say(f"wrote {out}")
