"""`summary`: a leaderboard as one table, of instances by solvers."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import pandas as pd

from isingbench.bench.results.comparison import labelled_rows
from isingbench.bench.tables import cells
from isingbench.bench.tables.cells import Row, TextTable, budget_text, duration, each_row
from isingbench.bench.tables.labels import Labels
from isingbench.bench.tasks import ground_state
from isingbench.errors import InputError, unknown

CELLS = {
    "gap": ("gap", "objective_gap", "Median gap to the reference, and median time to that result"),
    "median": ("energy_per_spin", "median_objective", "Median result"),
    "best": ("best_energy_per_spin", "objective", "Best result"),
    "hit": ("success_rate", "success_rate", "Share of seeds that reach the reference"),
    "time": ("ranking_seconds", "ranking_seconds", "Median time"),
    "tts99": ("tts99", "tts99", "TTS99"),
}
"""What a cell may hold: its key, its key where a file has its own objective, and a title."""
_BUDGET = itemgetter("time_limit", "target", "threads")
_LEADING = [
    *("problem", "n_spins", "time_limit", "target", "threads"),
    *("unit", "reference", "reference_value", "ranked_first"),
]
_READ = {key for own, objective, _ in CELLS.values() for key in (own, objective)} | {
    *("problem", "problem_hash", "n_spins", "time_limit", "target", "threads", "machine", "label"),
    *("rank", "tolerance", "tts99_low", "objective_name", "reference", "reference_objective"),
    "reference_energy_per_spin",
}
"""The columns that a line reads. Whole rows, as dicts, would take twice the room."""


@dataclass(frozen=True)
class Line:
    """One problem in one budget."""

    rows: Sequence[Row]

    @property
    def objective(self) -> str | None:
        return ground_state.objective_name(self.rows)

    @property
    def first(self) -> list[str]:
        """The labels of rank 1. Ranks hold within a machine, so between those the gap decides."""
        leaders = [row for row in self.rows if row["rank"] == 1]
        gaps: dict[str, float] = defaultdict(lambda: math.inf)
        for row in leaders:
            gaps[row["machine"]] = min(gaps[row["machine"]], row["gap"])
        level = min(gaps.values(), default=0) + self.rows[0]["tolerance"] / self.rows[0]["n_spins"]
        return [row["label"] for row in leaders if gaps[row["machine"]] <= level]

    def values(self, cell: str) -> dict[str, float | None]:
        key = CELLS[cell][self.objective is not None]
        return {row["label"]: row[key] for row in self.rows}

    def texts(self, cell: str) -> dict[str, str]:
        formats: dict[str, cells.Format] = {"hit": cells.share, "time": duration, "tts99": duration}
        if self.objective:
            result, formats["gap"] = ground_state.objective_format(self.rows), cells.objective_gap
        else:
            result = ground_state.energy_format(self.rows)
            formats["gap"] = lambda gap: cells.number(gap, ".2g")
        texts, times = {}, self.values("time")
        for label, value in self.values(cell).items():
            if value is None:
                texts[label] = "∞" if cell == "gap" or self._never_hit(cell, label) else "-"
            else:
                time = f" ({duration(times[label])})" * (cell == "gap")
                texts[label] = formats.get(cell, result)(value) + time
        return texts

    def reference(self) -> str:
        if self.objective:
            return ground_state.reference_objective(self.rows)
        return ground_state.energy_format(self.rows)(self.rows[0]["reference_energy_per_spin"])

    def _never_hit(self, cell: str, label: str) -> bool:
        return cell == "tts99" and any(r["tts99_low"] for r in self.rows if r["label"] == label)


def summary(board: pd.DataFrame, cell: str = "gap", label: Labels = ()) -> pd.DataFrame:
    """A leaderboard with a row for each problem and budget, and a column for each solver.

    `cell` is gap, median, best, hit, time or tts99. With gap, each solver's time follows.
    """
    lines, labels = _lines(board, cell, label)
    timed = {name: f"{name} seconds" for name in labels if cell == "gap"}
    columns, records = [*_LEADING, *labels, *timed.values()], []
    if twice := [name for name in labels if columns.count(name) > 1]:
        raise InputError(f"{twice[0]!r} is the name of another column; rename it with --label")
    for line in lines:
        key = "reference_objective" if line.objective else "reference_energy_per_spin"
        record: dict[str, Any] = {
            **{name: line.rows[0].get(name) for name in _LEADING},
            "unit": line.objective or "energy per spin",
            "reference_value": next(row[key] for row in line.rows if row[key] is not None),
            "ranked_first": "; ".join(line.first),
        }
        times = {timed[name]: time for name, time in line.values("time").items() if timed}
        records.append(record | line.values(cell) | times)
    return pd.DataFrame(records, columns=columns)


def summary_table(board: pd.DataFrame, cell: str = "gap", label: Labels = ()) -> TextTable:
    """`summary` as text, with rank 1 in bold and counted in a last row."""
    lines, labels = _lines(board, cell, label)
    (terms, budgets), units = _budgets(lines), [line.objective or "ε" for line in lines]
    leading = {
        "problem": [line.rows[0]["problem"] for line in lines],
        "spins": [f"{line.rows[0]['n_spins']:,}" for line in lines],
        "budget": budgets,
        "unit": units,
        "reference": [line.reference() for line in lines],
    }
    shared = [key for key in ("budget", "unit") if len(set(leading[key])) == 1]
    names = {"reference": f"reference {units[0]}"} if "unit" in shared else {}
    leading = {names.get(key, key): texts for key, texts in leading.items() if key not in shared}
    body, strong, firsts = [], set(), dict.fromkeys(labels, 0)
    for index, line in enumerate(lines):
        texts = line.texts(cell)
        body.append([own[index] for own in leading.values()] + [texts.get(n, "-") for n in labels])
        for name in line.first if len(line.rows) > 1 else ():
            strong |= {(index, len(leading) + labels.index(name))} if texts[name] != "-" else set()
            firsts[name] += 1
    if len(lines) > 1 and any(firsts.values()):
        body.append(["ranked first", *[""] * (len(leading) - 1), *map(str, firsts.values())])
    rows = [row for line in lines for row in line.rows]
    remarks = [
        ", ".join(terms),
        budgets[0] if "budget" in shared else "",
        _machines(rows),
        _references(lines),
    ]
    title, subtitle = CELLS[cell][2], "; ".join(filter(None, remarks))
    firsts_of_lines = [line.rows[0] for line in lines]
    return TextTable(title, subtitle, [*leading, *labels], body, firsts_of_lines, strong)


def _lines(board: pd.DataFrame, cell: str, label: Labels) -> tuple[list[Line], list[str]]:
    """The lines, and the solvers' labels with the best ranked first."""
    if cell not in CELLS:
        raise unknown("cell", cell, CELLS)
    rows = labelled_rows(board, label)
    rows = rows.loc[rows["reference_energy_per_spin"].notna(), rows.columns.isin(_READ)]
    ranks = rows["rank"].astype(float).fillna(math.inf).groupby(rows["label"])
    order = ranks.agg(["size", "mean"]).sort_values(["size", "mean"], ascending=[False, True])
    problems = itertools.groupby(each_row(rows), itemgetter("problem_hash"))
    lines = [line for _, theirs in problems for line in _by_budget(list(theirs))]
    return lines, order.index.tolist()


def _by_budget(rows: Sequence[Row]) -> Iterator[Line]:
    """A machine that ran a problem in one budget, as a device does, needs no line of its own."""
    budgets: dict[str, set[object]] = defaultdict(set)
    for row in rows:
        budgets[row["machine"]].add(_BUDGET(row))
    lines: dict[object, list[Row]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: len(budgets[row["machine"]]) == 1):
        is_guest = lines and len(budgets[row["machine"]]) == 1 and _BUDGET(row) not in lines
        lines[next(iter(lines)) if is_guest else _BUDGET(row)].append(row)
    return map(Line, lines.values())


def _budgets(lines: Sequence[Line]) -> tuple[list[str], list[str]]:
    """The terms that all rows share, and each line's others. A target is its problem's own."""

    def terms(row: Row) -> list[str]:
        stop = ["to the target"] * (row["target"] is not None)
        return budget_text({**row, "target": None}, machine=False).split(", ") + stop

    every = [[terms(row) for row in line.rows] for line in lines]
    rows = [each for line in every for each in line]
    shared = [term for term in (rows[0] if rows else ()) if all(term in each for each in rows)]
    own = ((", ".join(t for t in each if t not in shared) for each in line) for line in every)
    return shared, [" or ".join(filter(None, dict.fromkeys(texts))) for texts in own]


def _machines(rows: Sequence[Row]) -> str:
    users: dict[str, dict[str, None]] = defaultdict(dict)
    for row in rows:
        users[row["machine"]][row["label"]] = None
    if len(users) == 1:
        return next(iter(users))
    return "; ".join(f"{', '.join(labels)} on {machine}" for machine, labels in users.items())


def _references(lines: Sequence[Line]) -> str:
    proven = sum(line.rows[0]["reference"] == "proven" for line in lines)
    return f"{proven:,} of {cells.counted(len(lines), 'reference')} proven"
