"""Results go to stdout, and notes to stderr."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from isingbench.bench.tables.cells import Row, TextTable, cell, each_row, for_json, printable
from isingbench.bench.tables.formats import as_text

if TYPE_CHECKING:
    import pandas as pd


def say(text: str = "") -> None:
    """Print a result."""
    print(printable(text))


def note(text: str) -> None:
    """Print a remark, on stderr."""
    print(printable(text), file=sys.stderr)


def complain(text: str) -> None:
    """Print an error as one line."""
    note(f"error: {' '.join(text.splitlines())}")


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    """Show what the package logs as notes."""

    class Notes(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            note(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())

    logger, handler = logging.getLogger("isingbench"), Notes()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def print_json(rows: "Iterable[Row] | pd.DataFrame") -> None:
    """Print rows as one JSON array."""
    print("[", end="")
    for index, row in enumerate(each_row(rows) if hasattr(rows, "notna") else rows):
        print(",\n " * (index > 0) + json.dumps(for_json(row), default=str), end="")
    print("]")


def print_table(
    headers: Sequence[str], rows: Iterable[Iterable[Any]], *, title: str = "", digits: int = 6
) -> None:
    """Print rows of any values. `digits` is for those that are floats."""
    cells = [[cell(value, digits) for value in row] for row in rows]
    print("\n" * title.startswith("\n") + as_text(TextTable(title, "", headers, cells)))


def print_tables(tables: Iterable[TextTable]) -> None:
    for index, table in enumerate(tables):
        print("\n" * (index > 0) + as_text(table))
