"""Text that has words among its numbers: titles, names of spins, or decimal commas."""

import csv
import itertools
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from isingbench.arrays import Array
from isingbench.errors import InputError
from isingbench.problems.files.csv_table import MAX_BYTES, MAX_ROWS, CsvTable, Header
from isingbench.problems.files.listing import MAX_NUMBERS, PROBLEM_LINE, Listing, is_large
from isingbench.problems.files.text import line_error, open_text, quoted

_ENDS = (
    *(("source", "target"), ("from", "to"), ("src", "dst"), ("tail", "head"), ("start", "end")),
    *(("i", "j"), ("u", "v"), ("row", "col"), ("row", "column")),
    *((f"{end}{a}", f"{end}{b}") for a, b in ("12", "ab", "ij") for end in ("node", "spin", "var")),
)
_WEIGHTS = ("weight", "value", "coupling", "bias", "coefficient", "jij", "w", "j", "q")
_WHOLE = re.compile(r"0|[1-9][0-9]{0,17}")
_ATTRIBUTES = re.compile(r"\s*\{(.*)\}$")
_WEIGHT_ATTRIBUTE = re.compile(r"'weight': (?:np\.\w+\()?([^,)]+)")
_C_COMMENT = re.compile(r"c( +[^\s,;#{]+){3}[^,;{]*$")
"""Too many words for an edge from a spin called c."""
SAMPLE_LINES = 1000
MAX_CAPTION_LINES = 3
MAX_CELLS = MAX_NUMBERS // 4
log = logging.getLogger(__name__)


def has_words(stream: Iterable[str]) -> bool:
    """Whether a file needs `read_named`, by its first line that cannot be a comment."""
    lines = (text for text in map(str.strip, stream) if text.strip(",;") and text[0] not in "#%")
    first, skipped = "", ""  # the latter is the last line that could be a comment
    for text in lines:
        if text[0] not in "cC":
            first = text.partition("#")[0]
            break
        skipped = text
    if not first:
        return bool(skipped) and skipped.split()[0].lower() != "c"
    if PROBLEM_LINE.match(first):
        return False
    if re.match(r"\w+,", skipped) and skipped.count(",") == first.count(","):
        return True
    sample = [first, *itertools.islice(lines, SAMPLE_LINES if ";" in first else 0)]
    ends = re.split(r"\s*[,;]\s*|\s+", first.replace('"', ""), maxsplit=2)[:2]
    has_decimal_commas = ";" in first and any("," in text for text in sample)
    return not all(map(is_number, ends)) or bool({*first} & {*"{−"}) or has_decimal_commas


def is_number(cell: str) -> bool:
    """Whether it is meant as one, though perhaps a faulty one."""
    try:
        float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return False
    return "_" not in cell


def are_counters(cells: list[str]) -> bool:
    """Whether they count from 0 or from 1, as tables number their rows and columns."""
    return any(cells == [str(first + k) for k in range(len(cells))] for first in (0, 1))


def read_cells(path: Path, max_rows: int | None = None) -> tuple[CsvTable, dict[int, str]]:
    """The rows, in columns called "column 1" and so on, and the comments by line."""
    comments: dict[int, str] = {}
    rows, lines, count = [], [], 0
    with open_text(path, MAX_BYTES) as stream:
        content = _content(path, stream, comments)
        start = list(itertools.islice(content, MAX_CAPTION_LINES + 1))
        delimiter = _delimiter(start[-1][1] if start else "")
        for line, text in itertools.islice(itertools.chain(start, content), max_rows):
            try:
                row = _split(text, delimiter)
            except csv.Error as error:
                raise line_error(path, line, f"{error}; check the quotes") from None
            rows.append(row)
            lines.append(line)
            if len(rows) > MAX_ROWS + 1 or (count := count + len(row)) > MAX_CELLS:
                raise InputError(
                    f"{path} is past the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells "
                    "for a table with words; give plain numbers"
                )
    return table_of(path, delimiter, rows, lines), comments


def without_title(table: CsvTable) -> CsvTable:
    """The table without its first row."""
    return table_of(table.path, table.header.delimiter, table.rows[1:], table.lines[1:])


def read_named(path: Path) -> Listing:
    """A matrix or a list of edges, with a row of titles or with names for its spins."""
    if is_large(path) and (edges := _read_regular_edges(path)):
        return edges
    table, comments = read_cells(path)
    for _ in range(MAX_CAPTION_LINES):
        if len(table) > 2 and _is_caption(*table.rows[:3]):
            table = without_title(table)
    if not len(table):
        raise InputError(f"{path} has no terms; give lines of `i j value`")
    first, body = table.rows[0], without_title(table)
    if len(body) and (names := _matrix_names(first, body)):
        rows = numbers_in(body, range(len(body.header.names))[-len(names) :])
        labels = np.array(names)
        if all(map(_WHOLE.fullmatch, names)):
            labels = labels.astype(np.int64)
        return Listing(path, comments, [], None, rows, body.lines, labels, is_matrix=True)
    columns = list(range(len(first)))
    if _is_title(table):
        table, columns = body, _columns(table)
    _check_rows(table, columns, len(first))
    at_ends = columns[:2]
    ends = [cells[k] for cells in table.rows for k in at_ends]
    if all(map(is_number, ends)) or len(columns) not in (2, 3):
        is_matrix = False if table is body else None
        rows = numbers_in(table, columns)
        return Listing(path, comments, [], None, rows, table.lines, is_matrix=is_matrix)
    spins = {name: spin for spin, name in enumerate(dict.fromkeys(ends))}
    labels = _labels(path, list(spins))
    pairs = np.fromiter(map(spins.__getitem__, ends), np.int64).reshape(-1, 2)
    rows = np.column_stack([pairs, numbers_in(table, columns[2:])])
    return Listing(path, comments, [], None, rows, table.lines, labels, is_matrix=False)


def _labels(path: Path, names: list[str]) -> Array:
    words = list(itertools.islice(itertools.filterfalse(is_number, names), len(names) // 10 + 1))
    if 10 * len(words) < len(names):
        log.warning("%s: %s is read as a spin's name, among numbers", path, quoted(words[0]))
    return np.array(names)


def _read_regular_edges(path: Path) -> Listing | None:
    """`read_named` for a long list whose first row settles its titles. None for any other file."""
    from isingbench.problems.files.regular_cells import exact_numbers, named_pairs, split_columns

    head, comments = read_cells(path, MAX_CAPTION_LINES + 1)
    if len(head) < 2:
        return None
    first, delimiter = head.rows[0], head.header.delimiter
    has_titles = bool(_named_ends(first)) and not is_number(first[-1])
    is_edge = len(first) == 3 and all(first) and is_number(first[-1])
    if delimiter == ";" or not (has_titles or is_edge):
        return None
    cells = split_columns(path, line := head.lines[has_titles], delimiter, len(first))
    if cells is None or not len(first) < len(cells[0]) < min(MAX_ROWS, MAX_CELLS // len(first)):
        return None
    columns = _columns(head) if has_titles else [0, 1, 2]
    if len(columns) < len(first) and delimiter != ",":
        return None  # a space in a further column would shift the rest
    weights = [each for k in columns[2:] if (each := exact_numbers(cells[k])) is not None]
    ends = named_pairs([cells[column] for column in columns[:2]], delimiter)
    if ends is None or len(weights) < len(columns[2:]):
        return None
    if len(first) == 2 and {*first} & {*ends[0]}:
        return None  # the titles may be an edge
    (names, pairs), labels = ends, None
    if not all(map(is_number, names)):
        labels = _labels(path, names)
    elif (indices := exact_numbers(names)) is not None:
        pairs = indices[pairs]
    else:
        return None
    rows, lines = np.column_stack([pairs, *weights]) * 1.0, range(line, line + len(pairs))
    comments = {place: text for place, text in comments.items() if place < line}
    is_matrix = False if has_titles or labels is not None else None
    return Listing(path, comments, [], None, rows, lines, labels, is_matrix)


def _check_rows(table: CsvTable, columns: list[int], width: int) -> None:
    last = max(columns)
    for row, cells in enumerate(table.rows):
        if not last < len(cells) <= width:
            fault = f"{len(cells)} cells where the first row has {width}"
        elif "" in cells and not all(cells[k] for k in columns):
            fault = "a cell is empty"
        else:
            continue
        raise table.error(row, f"{fault}; fill every row alike")


def _content(
    path: Path, stream: Iterable[str], comments: dict[int, str]
) -> Iterator[tuple[int, str]]:
    """The lines with data. networkx's `{'weight': 3}` becomes `3`."""
    for line, raw in enumerate(stream, 1):
        text = raw.strip(" \r\n")
        if text.startswith(("#", "%")) or _C_COMMENT.match(text):
            comments[line] = text
        elif text.strip(',;\t "'):
            if found := text.endswith("}") and _ATTRIBUTES.search(text):
                if not (weight := _WEIGHT_ATTRIBUTE.search(found[1])) and found[1]:
                    fault = f"{quoted(found[0])} has no 'weight'; save the edges with one, or none"
                    raise line_error(path, line, fault)
                head = text[: found.start()].rstrip(",;")
                text = f"{head}{_delimiter(head)}{weight[1] if weight else 1}"
            yield line, text


def _delimiter(text: str) -> str:
    for mark in "\t;":
        if mark in text:
            return mark
    return "," if "," in re.sub(r"(?<=\s)[-+]?\d+,\d+$", "", text) else " "


def _split(text: str, delimiter: str) -> list[str]:
    if '"' not in text:
        cells = text.split(None if delimiter == " " else delimiter)
    else:
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True, strict=True))
    cells = list(map(str.strip, cells))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def table_of(path: Path, delimiter: str, rows: list[list[str]], lines: list[int]) -> CsvTable:
    names = tuple(f"column {k + 1}" for k in range(max(map(len, rows), default=0)))
    return CsvTable(path, Header(1, delimiter, names, ("",) * len(names), names), rows, lines)


def numbers_in(table: CsvTable, columns: Iterable[int]) -> Array:
    found = [table.numbers(f"column {k + 1}") for k in columns] if len(table) else []
    return np.array(found).T if found else np.empty((len(table), 0))


def _matrix_names(first: list[str], body: CsvTable) -> list[str]:
    """The names above a square matrix, if it is one. Its rows may start with them, or a count."""
    names, width = first[-len(body) :], len(body.header.names)
    if len(names) != len(body) or len(first) > len(body) + 1 or not all(names):
        return []
    if width == len(names) + 1 and (first == names or not is_number(first[0])):
        starts = [row[0] for row in body.rows]
        is_counted = not first[0] and are_counters(starts)
        # A symmetric matrix with a faulty first cell has its first row down its side too.
        is_misread = all(map(is_number, names)) and not _ascend(names)
        if (starts == names and not is_misread) or (is_counted and not _named_ends(first)):
            return names
        if set(starts) == set(names) and len(names) > 2:
            raise body.error(0, "the rows are not in the order of the columns; sort both alike")
    # Up to three columns of whole numbers under titles are taken for edges.
    is_square = width == len(first) == len(names) and not _named_ends(first)
    has_names = not (all if width > 3 else any)(map(is_number, names))
    if is_square and has_names and all(is_number(row[0]) for row in body.rows):
        rows = numbers_in(body, range(width))
        if width > 3 or (rows[:, :2] != np.abs(rows[:, :2].round())).any():
            return names
        if (rows == rows.T).all() or not (np.triu(rows, 1).any() and np.tril(rows, -1).any()):
            fault = "could be a matrix or edges; put a matrix's names before its rows too"
            raise InputError(f"{body.path} {fault}, or call the columns source,target,weight")
    return []


def _ascend(names: list[str]) -> bool:
    return all(map(_WHOLE.fullmatch, names)) and bool((np.diff(list(map(int, names))) > 0).all())


def _plain(titles: list[str]) -> list[str]:
    titles = ["Jij" if title == "J" and "j" in titles else title for title in titles]
    return [re.sub(r"[\W_]", "", title.lower()) for title in titles]


def _named_ends(titles: list[str]) -> list[int]:
    plain = _plain(titles)
    return next(([plain.index(end) for end in ends] for ends in _ENDS if {*ends} <= {*plain}), [])


def _is_caption(first: list[str], second: list[str], third: list[str]) -> bool:
    """One cell, or words above a row of titles."""
    is_above_titles = len(first) != len(second) == len(third) and is_number(third[-1])
    return len(first) == 1 or (is_above_titles and not any(map(is_number, second)))


def _is_title(table: CsvTable) -> bool:
    first, rest = table.rows[0], table.rows[1:]
    cells = itertools.chain.from_iterable(rest)
    if len(first) != 2:
        if not first[0] or is_number(first[-1]):
            return not first[0]
        return bool(_named_ends(first)) or {*first[:2]}.isdisjoint(cells)
    names = set(cells)
    if names & {*first} or all(map(is_number, first)) or not rest:
        return False
    if _named_ends(first) or all(map(is_number, names)):
        return True
    fault = f"{quoted(' '.join(first))} could be two titles or an edge"
    raise table.error(0, f"{fault}; start the file with the titles source and target")


def _columns(table: CsvTable) -> list[int]:
    """Which hold the two ends, and the weight if there is one."""
    titles = table.rows[0]
    plain, columns = _plain(titles), [k for k, title in enumerate(titles) if title]
    ends = _named_ends(titles) or columns[:2]
    others = [k for k in columns if k not in ends and plain[k] not in ("id", "label", "type")]
    weights = [k for name in _WEIGHTS for k in others if plain[k] == name]
    is_unclear = len(others) > 1 or not all(titles[1:])
    if len(ends) < 2 or (is_unclear and not (weights and _named_ends(titles))):
        fault = "these titles do not say which columns hold the edges; use source,target,weight"
        raise table.error(0, fault)
    return ends + (weights or others)[:1]
