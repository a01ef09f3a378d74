"""Numbers as cells of text, and tables of such cells. Every output format starts from these."""

import itertools
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from types import NoneType
from typing import Any, NamedTuple

Row = Mapping[str, Any]
"""A row as `--json` prints it."""
Format = Callable[[float | None], str]
_ROWS_AT_ONCE = 2048


class Column(NamedTuple):
    header: str
    text: Callable[[Row], str]


@dataclass(frozen=True)
class TextTable:
    title: str
    subtitle: str
    headers: Sequence[str]
    cells: Sequence[Sequence[str]]
    rows: Sequence[Row] = ()
    strong: Collection[tuple[int, int]] = ()
    """The row and column of each cell that is set in bold."""

    @classmethod
    def of(
        cls, rows: Sequence[Row], columns: Sequence[Column], title: str = "", subtitle: str = ""
    ) -> "TextTable":
        cells = [[column.text(row) for column in columns] for row in rows]
        return cls(title, subtitle, [column.header for column in columns], cells, rows)


def plain_rows(frame: Any) -> list[dict[str, Any]]:
    """A DataFrame's rows as plain values, with None for what is missing."""
    names, values = list(frame), frame.astype(object).where(frame.notna(), None)
    return [dict(zip(names, row, strict=True)) for row in values.to_numpy().tolist()]


def each_row(frame: Any) -> Iterator[dict[str, Any]]:
    """`plain_rows`, a few at a time: as a dict, a row takes ten times the room."""
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        yield from plain_rows(frame.iloc[start : start + _ROWS_AT_ONCE])


def for_json(value: Any) -> Any:
    """Plain numbers, lists and dicts, with None for NaN and infinity, which JSON lacks."""
    if type(value) in (str, int, bool, NoneType):
        return value
    if isinstance(value, Decimal):  # DuckDB's type for literals and for sums of integers
        return int(value) if value == int(value) else float(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [for_json(item) for item in value]
    return for_json(value.tolist()) if hasattr(value, "tolist") else value


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that it cannot drive the terminal."""
    if text.isprintable():
        return text
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def without_folders(text: str) -> str:
    """Text for other people to read, in which an absolute path is cut to its last name."""
    if "/" not in text:
        return text
    return re.sub(r"""(?<![\w./)\]%<])~?/(?:[^/\s'"<>][^/\n'",:<>]*/)+""", "", text)


def number(value: float | None, style: str) -> str:
    if value is None or math.isnan(value):
        return "-"
    return "∞" if value == math.inf else format(value, style)


def cell(value: Any, digits: int = 6) -> str:
    """Any value as text."""
    return number(value, f".{digits}g") if isinstance(value, float | None) else str(value)


def energy(value: float | None, digits: int = 7) -> str:
    return number(value, f"#.{digits}g").removesuffix(".")


def energy_format(values: Iterable[float | None], tolerance: float) -> Format:
    """Seven significant digits, or as many as tell these values apart."""
    digits = _digits_to_tell_apart(values, tolerance, 7)
    return lambda value: energy(value, digits)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if seconds < 0.0995:
        return f"{seconds * 1000:.2g}ms"
    return f"{seconds:.2f}s" if seconds < 9.995 else f"{seconds:.0f}s"


def share(value: float | None) -> str:
    """A percentage that is 0% or 100% only if it is none or all."""
    return number(min(0.99, max(0.01, value)) if value and value < 1 else value, ".0%")


def formatted(header: str, key: str, style: str) -> Column:
    return Column(header, lambda row: number(row[key], style))


def interval(name: str, key: str, text: Format) -> Column:
    """From `key_low` to `key_high`. A missing upper end is unbounded."""

    def span(row: Row) -> str:
        low, high = row[f"{key}_low"], row[f"{key}_high"]
        return "-" if low is None else f"{text(low)} to {'∞' if high is None else text(high)}"

    return Column(f"{name} 95% interval", span)


def objective_format(values: Sequence[float | None], tolerance: float) -> Format:
    """For a file's own values, such as cuts. A whole number has all its digits."""
    whole = max((len(f"{abs(value):.0f}") for value in values if value is not None), default=0)
    digits = _digits_to_tell_apart(values, 4 * tolerance, min(17, max(10, whole)))
    return lambda value: number(value, f".{digits}g")


def objective_column(header: str, rows: Sequence[Row]) -> Column:
    text = objective_format([row["objective"] for row in rows], rows[0]["tolerance"])
    return Column(header, lambda row: text(row["objective"]))


def objective_gap(value: float | None) -> str:
    """A gap in a file's own units: whole, or a median's half, or else to three digits."""
    is_exact = value is not None and value < 1e15 and (2 * value).is_integer()
    return number(value, ".16g" if is_exact else ".3g")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def reference_name(kind: str) -> str:
    return "proven optimum" if kind == "proven" else kind


def budget_text(row: Row, *, machine: bool = True) -> str:
    parts = ["no time limit" if row["time_limit"] is None else f"{row['time_limit']:g} s limit"]
    if row["target"] is not None:
        parts.append(f"target {row['target']:.15g}")
    parts.append(counted(row["threads"], "thread"))
    return ", ".join(parts + [row["machine"]] * machine)


def _digits_to_tell_apart(values: Iterable[float | None], tolerance: float, digits: int) -> int:
    for low, high in itertools.pairwise(sorted({v for v in values if v is not None})):
        while (
            high - low > tolerance and digits < 17 and f"{low:.{digits}g}" == f"{high:.{digits}g}"
        ):
            digits += 1
    return digits
