"""Long tables of plain cells, which pyarrow splits several times as fast as `cells.read_cells`.

Where the two could differ, or there is a fault to name, these functions give None.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from isingbench.arrays import Array, Floats
from isingbench.problems.files.csv_table import MAX_BYTES
from isingbench.problems.files.packing import open_bytes
from isingbench.problems.summation import MAX_WHOLE

_WEIGHT_KEY = "{'weight':"


def split_columns(
    path: Path, first_line: int, delimiter: str, width: int
) -> list[pa.ChunkedArray] | None:
    """The cells from `first_line` on, if no line is a comment and each has `width` of them."""
    with open_bytes(path, MAX_BYTES) as stream:
        content = stream.read().removeprefix(BOM_UTF8).rstrip(b"\r\n")
    if first_line > 1:
        content = re.split(rb"\r\n?|\n", content, maxsplit=first_line - 1)[-1]
    marks = set(b"#%,;\t") - {ord(delimiter)}
    if content.startswith(BOM_UTF8) or any(mark in content for mark in marks):
        return None
    has_attributes = b"{" in content
    names = [str(column) for column in range(width + has_attributes)]
    try:
        columns = csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(column_names=names, use_threads=False),
            csv.ParseOptions(delimiter=delimiter, quote_char=False, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
    except pa.ArrowInvalid:
        return None
    if has_attributes:  # networkx's `a b {'weight': 3}`
        *ends, keys, weights = columns
        is_alike = _all(pc.equal(keys, _WEIGHT_KEY)) and _all(pc.ends_with(weights, "}"))
        if not (is_alike and delimiter == " " and content.count(b"{") == len(keys) and width == 3):
            return None
        columns = [*ends, pc.utf8_slice_codeunits(weights, 0, -1)]
    if b'"' in content:
        if not all(_all(pc.match_substring_regex(c, '^("[^"]*"|[^"]*)$')) for c in columns):
            return None
        columns = [pc.utf8_trim(column, '"') for column in columns]
    return list(columns)


def _all(mask: pa.ChunkedArray) -> bool:
    return bool(pc.all(mask).as_py())


def named_pairs(ends: Sequence[pa.ChunkedArray], delimiter: str) -> tuple[list[str], Array] | None:
    """The names in two columns, in the order of their lines, and (rows, 2) their numbers."""
    both = pa.chunked_array([*ends[0].chunks, *ends[1].chunks]).combine_chunks()
    coded = both.take(np.arange(len(both)).reshape(2, -1).T.ravel()).dictionary_encode()
    names = coded.dictionary.to_pylist()
    # Only between commas can a name with spaces never start a comment.
    bare = re.compile(r"\S(.*\S)?" if delimiter == "," else r"\S+")
    if not all(map(bare.fullmatch, names)):
        return None
    return names, coded.indices.to_numpy().reshape(-1, 2)


def exact_numbers(texts: pa.ChunkedArray | list[str]) -> Floats | None:
    try:
        values = np.asarray(pc.cast(texts, pa.float64()))
    except pa.ArrowInvalid:
        return None
    return values if np.abs(values).max() < MAX_WHOLE else None
