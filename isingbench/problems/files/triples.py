"""The layout that instance formats share: comments, perhaps a header, then `i j value` lines."""

import math
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.errors import InputError
from isingbench.problems.files.text import line_error, number, open_text, quoted
from isingbench.problems.model import MAX_COUPLINGS, MAX_SPINS, check_size

MAX_BYTES = 2**31
MAX_LINES = MAX_COUPLINGS + 2 * MAX_SPINS
ARROW_FROM_BYTES = 2**21
"""A smaller file is parsed in the time that importing pyarrow takes."""
_COMMENT = re.compile(r"[#%]|[cC]")


@dataclass(frozen=True)
class Preamble:
    """What stands above the first term."""

    comments: dict[int, str]
    """By line, without their marks."""
    length: int
    """In lines."""
    header_line: int | None = None
    n_spins: int | None = None
    n_terms: int | None = None
    is_qbsolv: bool = False


@dataclass(frozen=True)
class Triples:
    """A file's terms, as written."""

    path: Path
    preamble: Preamble
    indices: Floats
    """(terms, 2)."""
    values: Floats

    def error(self, row: int, fault: str) -> InputError:
        """The error for a fault in term `row`. Lines are counted only now, to keep reading fast."""
        line, _ = next(islice(_term_lines(self.path, self.preamble), row, None))
        return line_error(self.path, line, fault)

    def check_count(self, promised: int) -> None:
        """Refuse a file with more or fewer terms than it promises."""
        found = len(self.values)
        if found > promised:
            fault = f"more terms than the {promised:,} promised; correct the header"
            raise self.error(promised, fault)
        if found < promised:
            fault = f"the file ends after {found:,} of {promised:,} terms; fetch all of it"
            if found:
                raise self.error(found - 1, fault)
            raise line_error(self.path, self.preamble.length, fault)

    def pairs(self, base: int, n_spins: int | None) -> Array:
        """(terms, 2): the indices counted from 0, once each is known to name a spin."""
        last = base + (n_spins or MAX_SPINS) - 1
        bad = (self.indices < base) | (self.indices > last) | (self.indices != self.indices.round())
        if bad.any():
            row, column = divmod(int(bad.argmax()), 2)
            index = f"{self.indices[row, column]:.15g}"
            limit = "" if n_spins else ", which is the limit"
            fault = f"index {index} names no spin; use whole numbers from {base} to {last}{limit}"
            raise self.error(row, fault)
        return self.indices.astype(np.int64) - base


def read_preamble(path: Path) -> Preamble:
    """Read up to the first term. A header past the limits is refused here."""
    comments: dict[int, str] = {}
    header: list[str] = []
    header_line, length = None, 0
    with open_text(path, MAX_BYTES) as stream:
        for line, text in enumerate(stream, 1):
            if _COMMENT.match(text.lstrip()):
                comments[line] = text.strip()[1:].strip()
            elif words := _words(text):
                if header or not _is_header(words):
                    break
                header, header_line = words, line
            length = line
    if header_line is None:
        return Preamble(comments, length)
    is_qbsolv = header[0].lower() == "p"
    counts = [number(word) for word in (header[3:6] if is_qbsolv else header[:2])]
    if len(counts) != 2 + is_qbsolv or not all(c >= 0 and c.is_integer() for c in counts):
        layout = "p qubo 0 max nodes couplers" if is_qbsolv else "n m"
        fault = f"{quoted(' '.join(header))} is no header; write `{layout}` in whole numbers"
        raise line_error(path, header_line, fault)
    n_spins, n_terms = int(counts[0]), sum(map(int, counts[1:]))
    try:
        check_size(n_spins, n_terms if n_terms > MAX_COUPLINGS + n_spins else 0)
    except InputError as error:
        raise line_error(path, header_line, str(error)) from None
    return Preamble(comments, length, header_line, n_spins, n_terms, is_qbsolv)


def read_triples(path: Path, preamble: Preamble) -> Triples:
    """Read the terms below `preamble`. Each has three finite numbers."""
    rows = _parse_regular(path, preamble) if path.stat().st_size > ARROW_FROM_BYTES else None
    if rows is None:
        with open_text(path, MAX_BYTES) as stream:
            rows = _parse(islice(stream, preamble.length, MAX_LINES))
            if rows is not None and next(stream, None) is not None:
                raise _too_long(path)
    if rows is None:
        rows = np.concatenate([np.empty((0, 3)), *_parse_with_care(path, preamble)])
    return Triples(path, preamble, rows[:, :2], rows[:, 2])


def _parse_regular(path: Path, preamble: Preamble) -> Floats | None:
    """(terms, 3), several times faster than `_parse`, or None unless single spaces part them."""
    import pyarrow
    from pyarrow import csv

    blocks, count = [np.empty((0, 3))], 0
    names = ["i", "j", "value"]
    try:
        with pyarrow.OSFile(str(path)) as stream:
            for batch in csv.open_csv(
                stream,
                csv.ReadOptions(skip_rows=preamble.length, column_names=names, use_threads=False),
                csv.ParseOptions(delimiter=" ", quote_char=False),
                csv.ConvertOptions(column_types=dict.fromkeys(names, "float64"), null_values=[]),
            ):
                blocks.append(np.asarray(batch.to_tensor()))
                if (count := count + len(batch)) > MAX_LINES:
                    raise _too_long(path)
    except pyarrow.ArrowInvalid:
        return None
    rows = np.concatenate(blocks)
    return rows if np.isfinite(rows).all() else None


def _parse(lines: Iterable[str]) -> Floats | None:
    """(terms, 3), or None unless every line is plain."""
    try:
        with warnings.catch_warnings(action="ignore"):  # numpy warns when there are no terms
            rows = np.loadtxt(lines, ndmin=2)
    except ValueError:
        return None
    return rows if rows.shape[1] == 3 and np.isfinite(rows).all() else None


def _parse_with_care(path: Path, preamble: Preamble) -> Iterator[Floats]:
    """Blocks of terms from a file with `c` comments among them, or with a fault to find."""
    lines = _term_lines(path, preamble)
    while block := dict(islice(lines, 2**12)):
        rows = _parse(block.values())
        if rows is None:
            rows = np.array([_term(path, line, text) for line, text in block.items()])
        yield rows


def _term(path: Path, line: int, text: str) -> list[float]:
    words = _words(text)
    if len(words) != 3:
        mend = "is the file cut off?" if 0 < len(words) < 3 and "," not in text else "correct it"
        fault = f"{quoted(text)} is not `i j value` with spaces between; {mend}"
        raise line_error(path, line, fault)
    for word in words:
        if not math.isfinite(number(word)):
            mend = "use a decimal point and no grouping" if "," in word else "correct it"
            raise line_error(path, line, f"{quoted(word)} is not a finite number; {mend}")
    return [number(word) for word in words]


def _term_lines(path: Path, preamble: Preamble) -> Iterator[tuple[int, str]]:
    with open_text(path, MAX_BYTES) as stream:
        for line, text in islice(enumerate(stream, 1), preamble.length, None):
            if line > MAX_LINES:
                raise _too_long(path)
            if (bare := text.strip()) and not _COMMENT.match(bare):
                yield line, bare


def _words(text: str) -> list[str]:
    return text.partition("#")[0].split()


def _is_header(words: list[str]) -> bool:
    """`p qubo ...`, or `n m` with perhaps a stray word after it. NaN is a term's value."""
    if [word.lower() for word in words[:2]] == ["p", "qubo"]:
        return True
    if len(words) < 2 or math.isnan(number(words[0])):
        return False
    return len(words) == 2 or not re.match(r"[-+−.,\d]|nan$|inf(inity)?$", words[2].lower())


def _too_long(path: Path) -> InputError:
    return InputError(f"{path} is past the limit of {MAX_LINES:,} lines; use fewer couplings")
