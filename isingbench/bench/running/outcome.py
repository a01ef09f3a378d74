"""What comes of a run, in types that can be sent to the driver and stored."""

import json
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from isingbench.arrays import Array, Spins, Table
from isingbench.errors import BadResult, InputError
from isingbench.solvers.interface import Declined, Result

Status = Literal["ok", "failed", "interrupted", "pruned", "skipped"]
FINISHED = ("ok", "failed", "skipped")
"""The statuses of runs that were not stopped from outside."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What came of a run. Energies are totals, computed by the harness."""

    status: Status
    reason: str | None = None
    traceback: str | None = None
    seconds: float = 0.0
    setup_seconds: float = 0.0
    cpu_seconds: float = 0.0
    time_to_target: float | None = None
    rounds: int = 0
    state: Spins | None = None
    energy: float | None = None
    energies: Array = field(default_factory=lambda: np.empty(0))
    """Of every returned state."""
    states: Spins | None = None
    """(reads, spins): those states, if the run was asked to keep them."""
    trace: tuple[tuple[float, float], ...] = ()
    """Seconds and energy at each improvement."""
    stages: tuple[tuple[int, float], ...] = ()
    """Index and best energy at the end of each stage."""
    proven: bool = False
    result: Result = field(default_factory=Result)
    """As the solver gave it, in the round that found the best state."""

    def __repr__(self) -> str:
        """Short enough for a notebook's cell."""
        shown = {name: getattr(self, name) for name in ("status", "reason", "energy", "proven")}
        shown |= {"lower_bound": self.result.lower_bound, "tc": self.result.tc}
        pairs = "".join(f"{name}={value!r}, " for name, value in shown.items() if value is not None)
        return f"Outcome({pairs}seconds={self.seconds:.3g}, ...)"


def failure(error: BaseException, seconds: float) -> Outcome:
    if isinstance(error, Declined | InputError):
        return Outcome(status="skipped", reason=str(error), seconds=seconds)
    if isinstance(error, BadResult):
        return Outcome(status="failed", reason=str(error), seconds=seconds)
    return Outcome(
        status="failed",
        reason=f"{type(error).__name__}: {error}",
        traceback="".join(traceback.format_exception(error)),
        seconds=seconds,
    )


def storable(result: Result) -> Result:
    """The result in plain types. An extra that has none is left out, and the state is kept."""
    given: Any = result.notes or ()
    notes = [given] if isinstance(given, str) else list(map(str, given))

    def converted(things: Mapping[Any, Any], convert: Any, kind: str) -> dict[str, Any]:
        kept = {}
        for name, value in things.items():
            try:
                kept[str(name)] = convert(value)
            except (TypeError, ValueError, AttributeError) as error:
                notes.append(f"its {kind} {name!r} was not stored: {error}")
        return kept

    numbers: dict[str, Any] = {
        name: None if (value := getattr(result, name)) is None else float(value)
        for name in ("lower_bound", "tc", "tc_error")
    }
    counts = {} if result.toggles is None else {"toggles": result.toggles}
    return replace(
        result,
        **numbers,
        toggles=converted(counts, _count, "count").get("toggles"),
        metrics=converted(result.metrics, _metric, "metric"),
        tables=converted(result.tables, _table, "table"),
        notes=tuple(notes),
    )


def _count(value: Any) -> int:
    if not 0 <= value < 2**63 or value != int(value):
        raise ValueError(f"{value} is no whole number from 0 to 2^63")
    return int(value)


def _metric(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if isinstance(value, float) else json.loads(json.dumps(value, default=float))


def _table(table: Mapping[str, Any]) -> Table:
    columns = {str(key): np.asarray(column) for key, column in table.items()}
    for key, column in columns.items():
        if column.dtype.kind == "O" and all(isinstance(cell, str) for cell in column.flat):
            columns[key] = column.astype(str)  # as pandas holds text
    plain = all(column.ndim == 1 and column.dtype.kind in "biufU" for column in columns.values())
    if len({column.shape for column in columns.values()}) != 1 or not plain:
        raise ValueError("it needs columns of numbers or text, all of one length")
    return columns
