"""One Parquet file: written once and atomically, and checked whenever it is read.

A name is `<origin>-<random>-<crc32>.parquet`. Parquet's page checksums leave the page headers
and the footer unguarded, so the name carries a checksum of the whole file.
"""

import os
import re
import uuid
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from isingbench.errors import InputError
from isingbench.outputs import replacing
from isingbench.store.packing import Column, among, as_columns, as_texts, slices, unpacked
from isingbench.store.records import DEFAULTS, FORMAT_VERSION, SCHEMAS

Where = tuple[str, Collection[str] | Column]
"""A column, and the values of it that are wanted."""
_ROWS_IN_A_GROUP = 8192
_BYTES_IN_A_GROUP_OF_PROBLEMS = 2**19
_BYTES_AT_ONCE = 2**20
# Tools that sync folders add to a name, as in `... (1).parquet`.
_CHECKSUM_IN_NAME = re.compile(r"-[0-9a-f]{32}-([0-9a-f]{8})")


class Damaged(Exception):
    """A file does not hold what was written to it."""


def check_format(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has store format {version}, and this isingbench knows {FORMAT_VERSION}; "
            "upgrade isingbench"
        )


def list_files(folder: Path) -> set[Path]:
    """A table's files. Hidden ones, such as the `._name` that macOS leaves, are not ours."""
    names = []
    with suppress(FileNotFoundError):
        names = os.listdir(folder)  # noqa: PTH208 (only the matches become paths)
    return {folder / name for name in names if name.endswith(".parquet") and name[0] != "."}


def write_file(folder: Path, rows: pa.Table, origin: Literal["new", "merged"]) -> Path:
    """Put `rows` in a new file, which is on disk when this returns."""
    sink = pa.BufferOutputStream()
    schema = unpacked(rows[:0]).schema.with_metadata(SCHEMAS[folder.name].metadata)
    with pq.ParquetWriter(sink, schema, compression="zstd", write_page_checksum=True) as writer:
        for group in slices(rows, _group_size(rows, folder.name)):
            writer.write_table(unpacked(group))
    data = sink.getvalue()
    path = folder / f"{origin}-{uuid.uuid4().hex}-{zlib.crc32(data):08x}.parquet"
    with replacing(path, sync=True) as partial:
        partial.write_bytes(data)
    return path


def _group_size(rows: pa.Table, table: str) -> int:
    """A group is read whole, and problems are asked for one at a time."""
    if table != "problems":
        return _ROWS_IN_A_GROUP
    return int(max(1, len(rows) * _BYTES_IN_A_GROUP_OF_PROBLEMS // max(1, rows.nbytes)))


def read_file(
    path: Path,
    columns: Sequence[str] | None = None,
    where: Where | None = None,
    packed: Collection[str] = (),
) -> Iterator[pa.Table]:
    """The wanted rows, a group at a time. Raises `Damaged` or `FileNotFoundError`.

    Without `columns` they have all of their table's, and any others that the file holds.
    Text that is to be `packed` comes with the dictionary that Parquet keeps for it.
    """
    table = path.parent.name
    schema = SCHEMAS[table]
    texts = [field.name for field in schema if field.name in packed and field.type == pa.string()]
    # Arrow opens the file itself. Its threads would abort the process if they let go of a Python
    # object while the interpreter exits.
    with _naming_damage(), pa.OSFile(os.fsencode(path)) as stream:
        masks = None if where is None else _masks(stream, where)
        if masks == {}:
            return
        _check_sum(path.name, stream)
        stored = _open(stream).schema_arrow
        check_format(int(stored.metadata[b"isingbench_format"]), path)
        held = stored.names
        if lacking := [n for n in schema.names if n not in (*held, *DEFAULTS[table])]:
            raise Damaged(f"it has no column {lacking[0]}, so it is no file of {table}")
        names = list(columns or dict.fromkeys([*schema.names, *held]))
        needed = {*names, *["created_utc"] * ("sequence" in names)}
        present = [name for name in held if name in needed]
        file = _open(stream, [name for name in texts if name in present])
        for group in masks or range(file.num_row_groups):
            rows = file.read_row_group(group, present, use_threads=False)
            yield _conformed(rows.filter(masks[group]) if masks else rows, table, names, texts)


def _check_sum(name: str, stream: pa.NativeFile) -> None:
    if (named := _CHECKSUM_IN_NAME.search(name)) is None:
        raise Damaged("its name holds no checksum; restore the name, or move it away")
    checksum = 0
    for start in range(0, stream.size(), _BYTES_AT_ONCE):
        checksum = zlib.crc32(stream.read_at(_BYTES_AT_ONCE, start), checksum)
    if int(named[1], 16) != checksum:
        raise Damaged("its checksum does not match")


def _conformed(
    rows: pa.Table, table: str, names: Sequence[str], coded: Collection[str]
) -> pa.Table:
    """These columns, of the table's types. Those that the file lacks have their defaults."""
    held, schema = as_columns(rows), SCHEMAS[table]
    if "sequence" in names and "sequence" not in held and "created_utc" in held:
        held["sequence"] = held["created_utc"].cast(pa.int64())  # format 1 has only the clock
    columns = {}
    for name in names:
        kind = schema.field(name).type if name in schema.names else held[name].type
        if (column := held.get(name)) is None:
            column = pa.repeat(pa.scalar(DEFAULTS[table][name], kind), len(rows))
        kind = pa.dictionary(pa.int32(), kind) if name in coded else kind
        columns[name] = column if column.type == kind else column.cast(kind)
    return pa.table(columns)


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except (InputError, FileNotFoundError):
        raise
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
        raise Damaged(str(error).partition("\n")[0]) from error


def _open(source: pa.NativeFile, coded: Sequence[str] = ()) -> pq.ParquetFile:
    return pq.ParquetFile(
        source, read_dictionary=coded, page_checksum_verification=True, pre_buffer=False
    )


def _masks(stream: pa.NativeFile, where: Where) -> dict[int, Column]:
    """For each row group that holds wanted rows, which they are."""
    (name, values), file = where, _open(stream)
    column = file.read([name], use_threads=False)[name]
    if len(values) > len(column):  # a hash table of the fewer is the quicker to build
        values = as_texts(values).filter(among(as_texts(values), column))
    wanted, masks, start = among(column, values), {}, 0
    for group in range(file.num_row_groups):
        mask = wanted.slice(start, file.metadata.row_group(group).num_rows)
        if pc.any(mask).as_py():
            masks[group] = mask
        start += len(mask)
    return masks
