"""Packed columns: each distinct value once, and for each row a code of one to four bytes.

A run has over a kilobyte of columns, of which all but a tenth are the same in many others.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Column: TypeAlias = pa.Array | pa.ChunkedArray
T = TypeVar("T", pa.Table, pa.ChunkedArray)
ROWS_AT_ONCE = 32_768


def release_memory() -> None:
    """Hand freed pages back: Arrow, numpy and Python's objects do not reuse each other's."""
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()


def is_packed(column: Column) -> bool:
    return bool(pa.types.is_dictionary(column.type))


def pack(column: Column) -> pa.DictionaryArray:
    """With one dictionary, and the narrowest codes."""
    column = column if is_packed(column) else column.dictionary_encode()
    kind = column.type.value_type
    if isinstance(column, pa.ChunkedArray):
        column = column.cast(pa.dictionary(pa.int32(), kind)).combine_chunks()
    codes = pa.from_numpy_dtype(np.min_scalar_type(-1 - len(column.dictionary)))
    return column.cast(pa.dictionary(codes, kind))


def plain(column: Column) -> Column:
    return column.cast(column.type.value_type) if is_packed(column) else column


def numbers(column: Column) -> np.ndarray:
    """With NaN for null, which Arrow's own conversion of a packed column gets wrong."""
    return np.asarray(plain(column))


def unpacked(rows: pa.Table) -> pa.Table:
    return pa.table(list(map(plain, rows.columns)), rows.column_names)


def joined(parts: Iterable[pa.Table], packed: Collection[str]) -> pa.Table | None:
    """One table, or None of no parts. These columns are packed as the parts come."""
    tables = [_with_packed(rows, packed) for rows in gathered(parts)]
    if len(tables) < 2 or not packed:
        return pa.concat_tables(tables, promote_options="default") if tables else None
    columns = as_columns(pa.concat_tables(tables, promote_options="permissive"))
    del tables
    for name, column in columns.items():
        # Many small chunks pin the pages around them, as much again as they hold.
        columns[name] = pack(column) if name in packed else column.combine_chunks()
        release_memory()
    return pa.table(columns)


def as_columns(rows: pa.Table) -> dict[str, Column]:
    return dict(zip(rows.column_names, rows.columns, strict=True))


def slices(rows: T, size: int = ROWS_AT_ONCE) -> Iterator[T]:
    """At least one, which may be empty."""
    return (rows[start : start + size] for start in range(0, len(rows) or 1, size))


def mapped(column: Column, function: Callable[[Column], Column]) -> Column:
    """A function of each value, which is null where that is. Arrow would unpack them first."""
    if not is_packed(column):
        return function(column)
    column = _whole(column)
    return function(column.dictionary).take(column.indices)


def among(column: Column, values: Collection[str] | Column) -> Column:
    """Which of a column of text are among `values`."""
    wanted = as_texts(values)
    return mapped(column, lambda texts: pc.is_in(texts, wanted)).fill_null(False)


def as_texts(values: Collection[str] | Column) -> Column:
    return values if isinstance(values, Column) else pa.array(list(values), pa.string())


def replaced(column: Column, mask: np.ndarray, values: Column) -> Column:
    """The column with `values` in the places of the mask. It stays packed, or plain."""
    values = _whole(values if is_packed(column) else plain(values))
    if mask.all():
        return pack(values) if is_packed(column) else values
    if not is_packed(column):
        return pc.replace_with_mask(_whole(column), pa.array(mask), values)
    wide = pa.dictionary(pa.int32(), column.type.value_type)
    both = pack(pa.chunked_array([pack(each).cast(wide) for each in (column, values)]))
    places = np.arange(len(column))
    places[mask] = np.arange(len(column), len(both))
    return both.take(places)


def without_repeats(rows: pa.Table) -> pa.Table:
    """The first row for each value of the first column."""
    ids = rows.column(0)
    # Repeats are rare, and sorted hashes rule them out in a tenth of a hash table's memory.
    texts = (text for some in slices(ids) for text in some.to_numpy())
    hashes = np.fromiter(map(hash, texts), np.int64, len(ids))
    hashes.sort()
    if (hashes[1:] != hashes[:-1]).all():
        return rows
    return rows.take(pc.index_in(ids.unique(), ids))


def _whole(column: Column) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    if column.num_chunks == 1:
        return column.chunk(0)
    return pack(column) if is_packed(column) else column.combine_chunks()


def _with_packed(rows: pa.Table, packed: Collection[str]) -> pa.Table:
    columns = as_columns(rows).items()
    return pa.table({name: pack(column) if name in packed else column for name, column in columns})


def gathered(parts: Iterable[pa.Table], count: int = 0) -> Iterator[pa.Table]:
    """The parts in lots of `count` rows or more, and no small ones: each call has its cost."""
    waiting: list[pa.Table] = []
    for part in parts:
        waiting.append(part)
        if sum(map(len, waiting)) >= max(count, ROWS_AT_ONCE):
            yield pa.concat_tables(waiting, promote_options="default")
            waiting = []
    if waiting:
        yield pa.concat_tables(waiting, promote_options="default")
