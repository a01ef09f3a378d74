"""The layout that instance files share: comments, perhaps a size line, then rows of numbers."""

import math
import re
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.errors import InputError
from isingbench.problems.files.packing import MAX_BYTES as MAX_BYTES
from isingbench.problems.files.packing import open_bytes
from isingbench.problems.files.text import line_error, number, number_fault, open_text, quoted
from isingbench.problems.model import MAX_COUPLINGS, MAX_SPINS, check_size
from isingbench.problems.summation import MAX_WHOLE

MAX_NUMBERS = 3 * (MAX_COUPLINGS + 2 * MAX_SPINS)
MIN_ARROW_BYTES = 2**21
"""A smaller file is parsed in the time that importing pyarrow takes."""
BLOCK_CHARACTERS = 2**16
PLAIN, QBSOLV, MATRIX_MARKET = "n m", "p qubo 0 max nodes couplers", "n n entries"
DIMACS = "p edge n m"
PROBLEM_LINE = re.compile(r"p\s+(qubo\b|[a-z]\S*\s+\d+\s+\d+)", re.IGNORECASE)
_EDGE_MARK = re.compile(r"^\s*[ea]\s")


@dataclass(frozen=True)
class SizeLine:
    layout: str
    """`PLAIN`, `QBSOLV`, `DIMACS` or `MATRIX_MARKET`."""
    n_spins: int
    n_rows: int


@dataclass(frozen=True)
class Listing:
    """A file's numbers, as written."""

    path: Path
    comments: dict[int, str]
    """By line, with their marks."""
    banner: list[str]
    """The words after `%%MatrixMarket`, in lower case."""
    size: SizeLine | None
    rows: Floats
    """(rows, columns)."""
    lines: Sequence[int] | None = None
    """Where each row stands, unless the file is plain numbers."""
    labels: Array | None = None
    """(spins,): the names that the file gives them. The rows then count them from 0."""
    is_matrix: bool | None = None
    """None leaves it to the numbers."""

    @property
    def is_plain(self) -> bool:
        return self.lines is None

    def error(self, row: int, fault: str) -> InputError:
        """The error for a fault in `row`. Lines are counted only now, to keep reading fast."""
        if self.lines is not None:
            return line_error(self.path, self.lines[row + bool(self.size)], fault)
        with open_text(self.path, MAX_BYTES) as stream:
            lines = islice(data_lines(stream, 1, {}), row + bool(self.size), None)
            return line_error(self.path, next(lines, (1, ""))[0], fault)

    def check_count(self, promised: int) -> None:
        """Refuse a file with more or fewer rows than it promises."""
        if (found := len(self.rows)) > promised:
            fault = f"more terms than the {promised:,} promised; correct the header"
            raise self.error(promised, fault)
        if found < promised:
            fault = f"the file ends after {found:,} of {promised:,} terms; fetch all of it"
            raise self.error(max(found - 1, -bool(self.size)), fault)

    def indices(self, base: int) -> Array:
        """(rows, 2): the first two columns, once each is known to count from `base` to the size."""
        indices = self.rows[:, :2]
        last = base + self.size.n_spins - 1 if self.size else MAX_WHOLE
        if (bad := (indices < base) | (indices > last) | (indices != indices.round())).any():
            row, column = divmod(int(bad.argmax()), 2)
            advice = f"use whole numbers from {base} to {last}"
            raise self.error(row, f"index {indices[row, column]:.15g} names no spin; {advice}")
        return indices.astype(np.int64)


def read_listing(path: Path) -> Listing:
    """Read an instance file. A size past the limits is refused before any row is read."""
    comments: dict[int, str] = {}
    with open_text(path, MAX_BYTES) as stream:
        lines = data_lines(stream, 1, comments)
        line, text = next(lines, (1, ""))
        words = next(iter(comments.values()), "").lower().split()
        banner = words[1:] if words and words[0].lstrip("%") == "matrixmarket" else []
        second = next(lines, (line, ""))
        # Two numbers above two more may be an edge, which only the whole file can tell.
        is_pairs = not banner and len(words_in(text)) == len(words_in(second[1])) == 2
        if size := None if is_pairs else _size_line(path, line, text, banner):
            line, text = second
        stream.seek(0)
        deque(islice(stream, line - 1), 0)
        is_dimacs = size is not None and size.layout == DIMACS
        text = _EDGE_MARK.sub("", text) if is_dimacs else text
        delimiter, width = None, 1 if "array" in banner else 2 if "pattern" in banner else 3
        for mark in () if banner else (None, ",", ";"):
            if np.isfinite([number(cell) for cell in _cells(text, mark)]).sum() > 1:
                delimiter, width = mark, len(_cells(text, mark))
        if not size and text.strip().isdigit() and len(words_in(second[1])) in (2, 3):
            fault = f"{quoted(text)} is no header; give `{PLAIN}`, or delete this line"
            raise line_error(path, line, fault)
        if size and not banner and (width > 3 or size.layout == QBSOLV):
            width = 3
        suits_arrow = is_large(path) and width == 3 and text
        if (rows := _parse_with_arrow(path, line - 1) if suits_arrow else None) is None:
            blocks = [np.empty((0, width))]
            for block in _blocks(stream) if text else ():
                lines_read = [_EDGE_MARK.sub("", each) for each in block] if is_dimacs else block
                blocks.append(_parse(path, lines_read, line, delimiter, width, comments))
                _check_length(path, blocks)
                line += len(block)
            rows = np.concatenate(blocks)
    return Listing(path, comments, banner, size, rows)


def is_large(path: Path) -> bool:
    return path.stat().st_size > MIN_ARROW_BYTES


def _blocks(stream: TextIO) -> Iterator[list[str]]:
    return iter(lambda: stream.readlines(BLOCK_CHARACTERS), [])


def words_in(text: str) -> list[str]:
    """Those of a header, which a spreadsheet saves as `5,7,`."""
    return re.findall(r'[^\s,;"]+', text.lower())


def data_lines(
    lines: Iterable[str], first: int, comments: dict[int, str]
) -> Iterator[tuple[int, str]]:
    """The lines that hold data, with their numbers. Comment lines go into `comments`."""
    for line, text in enumerate(map(str.strip, lines), first):
        if text.startswith(("#", "%", "c", "C")):
            comments[line] = text
        elif text.strip(",;"):
            yield line, text.partition("#")[0]


def _size_line(path: Path, line: int, text: str, banner: list[str]) -> SizeLine | None:
    words = words_in(text)
    counts = [int(count) if count.is_integer() else -1 for count in map(number, words)]
    if banner:
        layout, (n, columns, entries) = MATRIX_MARKET, [*counts, -1, -1, -1][:3]
        if "array" in banner:
            entries = n * n if "general" in banner else n * (n + 1) // 2
        counts = [n, entries if n == columns else -1]
    elif words[:2] == ["p", "qubo"]:
        layout, counts = QBSOLV, [*counts, *[-1] * 4][3:6]
    elif words[:2] in (["p", "cnf"], ["p", "wcnf"]):
        raise line_error(path, line, "this is a SAT formula; give a graph, or a QUBO made from it")
    elif PROBLEM_LINE.match(text):
        layout, counts = DIMACS, counts[2:4]
    elif len(words) > 2 and re.match(r"[-+−.,\d]|(nan|inf|infinity)$", words[2]):
        return None  # a third word that is no number is a stray one, as in Gset's G1
    elif len(words) < 2 or counts[0] < 1 or counts[1] < 0:
        return None
    else:
        layout, counts = PLAIN, counts[:2]
    if min(counts) < 0:
        raise line_error(path, line, f"{quoted(text)} is no size; give `{layout}` in whole numbers")
    n_spins, n_rows = counts[0], sum(counts[1:])
    try:
        check_size(n_spins, n_rows if n_rows > MAX_COUPLINGS + n_spins else 0)
    except InputError as error:
        raise line_error(path, line, str(error)) from None
    return SizeLine(layout, n_spins, n_rows)


def _parse_with_arrow(path: Path, skipped_lines: int) -> Floats | None:
    """(rows, 3), several times faster than `_parse`, or None unless single spaces part them."""
    import pyarrow
    from pyarrow import csv

    blocks, names = [np.empty((0, 3))], ["i", "j", "value"]
    try:
        with open_bytes(path, MAX_BYTES) as stream:
            for batch in csv.open_csv(
                stream,
                csv.ReadOptions(skip_rows=skipped_lines, column_names=names, use_threads=False),
                csv.ParseOptions(delimiter=" ", quote_char=False),
                csv.ConvertOptions(column_types=dict.fromkeys(names, "float64"), null_values=[]),
            ):
                blocks.append(np.asarray(batch.to_tensor()))
                if not np.abs(blocks[-1]).max(initial=0) < MAX_WHOLE:
                    return None
                _check_length(path, blocks)
    except pyarrow.ArrowInvalid:
        return None
    return np.concatenate(blocks)


def _parse(
    path: Path, lines: list[str], first: int, mark: str | None, width: int, comments: dict[int, str]
) -> Floats:
    """(rows, width): by numpy, or line by line if there is a comment, a fault or a huge number."""
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):  # it warns of no rows
        rows = np.loadtxt(lines, delimiter=mark, comments=None, ndmin=2)
        if rows.shape[1] == width and np.abs(rows).max() < MAX_WHOLE:
            return rows
    values = []
    for line, text in data_lines(lines, first, comments):
        if len(cells := _cells(text, mark)) != width:
            wanted = {3: "`i j value`", 2: "`i j`"}.get(width, f"a row of {width} numbers")
            fault = f"{quoted(text)} is not {wanted}; correct it, or is the file cut off?"
            raise line_error(path, line, fault)
        for cell in cells:
            values.append(number(cell))
            if not math.isfinite(values[-1]):
                raise line_error(path, line, f"a value {number_fault(cell)}")
    return np.reshape(values, (-1, width))


def _cells(text: str, mark: str | None) -> list[str]:
    return text.replace('"', "").rstrip(mark).split(mark)


def _check_length(path: Path, blocks: list[Floats]) -> None:
    if sum(block.size for block in blocks) > MAX_NUMBERS:
        raise InputError(f"{path} is past the limit of {MAX_NUMBERS:,} numbers; use fewer terms")
