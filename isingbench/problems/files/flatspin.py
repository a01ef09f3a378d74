"""flatspin's spin tables: a row for each time, and a column for each island."""

from collections import deque
from itertools import islice
from pathlib import Path

import numpy as np

from isingbench.arrays import Spins
from isingbench.errors import InputError
from isingbench.problems.files.text import line_error, number, open_text, quoted

MAX_BYTES = 2**31


def read_spin_row(path: Path, row: int | None, n_spins: int) -> Spins:
    """(spins,): one row of a `spin` or `init` table. Negative rows count from the end."""
    row = -1 if row is None else row
    with open_text(path, MAX_BYTES) as stream:
        lines = ((line, text) for line, text in enumerate(stream, 1) if text.strip())
        line, text = next(lines, (1, ""))
        names = text.lower().lstrip("# \t").split()
        columns = [k for k, name in enumerate(names) if name.startswith(("spin", "init"))]
        if len(columns) != n_spins:
            fault = f"{len(columns):,} spin columns for {n_spins:,} islands; give this run's table"
            raise line_error(path, line, fault)
        rows = ((line, text) for line, text in lines if not text.startswith("#"))
        count = min(abs(row), MAX_BYTES)
        kept = deque(rows, count) if row < 0 else deque(islice(rows, count, count + 1))
    if len(kept) < max(1, -row):
        raise InputError(f"{path} has no row {row}; give a --spin-row that it has")
    line, text = kept[0]
    if len(cells := text.split()) != len(names):
        fault = f"{len(cells):,} cells under {len(names):,} names; is the file cut off?"
        raise line_error(path, line, fault)
    spins = np.array([number(cells[column]) for column in columns])
    if (bad := np.abs(spins) != 1).any():
        cell = quoted(cells[columns[bad.argmax()]])
        raise line_error(path, line, f"spin {cell} is neither 1 nor -1; give one of them")
    return spins.astype(np.int8)
