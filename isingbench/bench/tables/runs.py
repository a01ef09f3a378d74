"""The columns in which leaderboards and single runs are shown."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

from isingbench.bench.tables import cells
from isingbench.bench.tables.cells import Column, Row, TextTable, duration, formatted
from isingbench.bench.tasks.interface import stored_task

_ONE_TABLE = itemgetter("problem", "task", "time_limit", "target", "threads", "machine")


def leaderboard_tables(board: Iterable[Row], *, wide: bool = False) -> Iterator[TextTable]:
    """A table for each problem, budget and machine. `wide` adds intervals and the best run."""
    for _, members in itertools.groupby(board, _ONE_TABLE):
        rows = list(members)
        first, task = rows[0], stored_task(rows[0]["task"])
        title = [f"{first['problem']} ({first['n_spins']:,} spins)", task.reference(rows)]
        remarks = [cells.budget_text(first)]
        if first["unresolved"]:
            remarks.append(f"no hits or proofs: {first['unresolved']}")
        if late := sum(row["late"] for row in rows):
            remarks.append(f"{cells.counted(late, 'run')} failed for ending past the limit")
        if sum(row["runs"] == 1 and row["rank"] is not None for row in rows) > 1:
            remarks.append("one seed only orders these runs")
        columns = [*_naming_columns(rows), *task.columns(rows, wide)]
        yield TextTable.of(rows, columns, ", ".join(filter(None, title)), "; ".join(remarks))


def _naming_columns(rows: Sequence[Row]) -> list[Column]:
    versions = {(row["solver_spec"], row["code"]) for row in rows}
    ambiguous = len(versions) > len({spec for spec, _ in versions})
    ambiguous |= len({(r["solver"], r["source_code"]) for r in rows}) > len(
        {row["solver"] for row in rows}
    )

    def solver(row: Row) -> str:
        version = f" @{row['code'][:6]}" * ambiguous
        return f"{row['solver_spec']}{version}" + (" (starved)" if row["starved"] else "")

    def runs(row: Row) -> str:
        return f"{row['runs'] - row['failed']}/{row['runs']}" if row["failed"] else str(row["runs"])

    return [formatted("#", "rank", "d"), Column("solver", solver), Column("runs", runs)]


def run_tables(runs: Sequence[Row]) -> Iterator[TextTable]:
    """A table of single runs for each problem."""
    for (problem, n_spins), members in itertools.groupby(runs, itemgetter("problem", "n_spins")):
        rows = list(members)
        yield TextTable.of(rows, _run_columns(rows), f"{problem} ({n_spins:,} spins)")


def _run_columns(rows: Sequence[Row]) -> list[Column]:
    tolerance = max(row["tolerance"] / row["n_spins"] for row in rows)
    energy = cells.energy_format((row["energy_per_spin"] for row in rows), tolerance)
    columns = [
        Column("run", lambda row: row["run_id"][:8]),
        Column("solver", itemgetter("solver_spec")),
        formatted("seed", "seed", "d"),
        Column("ε", lambda row: energy(row["energy_per_spin"])),
        formatted("Δε/σ", "delta_over_sigma", ".1f"),
        cells.objective_column(rows[0]["objective_name"] or "objective", rows),
        formatted("toggles", "toggles", "d"),
        formatted("Tc", "tc", "#.6g"),
        formatted("error bar", "tc_error", ".2g"),
        Column("time", lambda row: duration(row["seconds"])),
        Column("to target", lambda row: duration(row["time_to_target"])),
        Column("status", _status),
    ]
    return [column for column in columns if any(column.text(row) != "-" for row in rows)]


def _status(row: Row) -> str:
    status = "proven" if row["proven"] else str(row["status"])
    return ", ".join([status, *(mark for mark in ("cached", "starved") if row[mark])])
