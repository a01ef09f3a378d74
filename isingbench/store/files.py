"""One Parquet file: written once and atomically, and checked whenever it is read.

A name is `<origin>-<random>-<crc32>.parquet`. Parquet's page checksums leave the page headers
and the footer unguarded, so the name carries a checksum of the whole file.
"""

import os
import uuid
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from isingbench.errors import InputError
from isingbench.store.schemas import FORMAT_VERSION

Where = tuple[str, Collection[str]]
"""A column, and the values of it that are wanted."""
PARTIAL = ".partial"


class Damaged(Exception):
    """A file does not hold what was written to it."""


def check_format(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has store format {version}, and this isingbench knows {FORMAT_VERSION}; "
            "upgrade isingbench"
        )


def write_file(folder: Path, rows: pa.Table, origin: Literal["new", "merged"]) -> Path:
    """Put `rows` in a new file, which is on disk when this returns."""
    sink = pa.BufferOutputStream()
    pq.write_table(rows, sink, compression="zstd", write_page_checksum=True, row_group_size=16_384)
    data = sink.getvalue()
    path = folder / f"{origin}-{uuid.uuid4().hex}-{zlib.crc32(data):08x}.parquet"
    partial = path.with_suffix(PARTIAL)
    try:
        with partial.open("xb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        partial.rename(path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(folder)
    return path


def sync_folder(folder: Path) -> None:
    """Make a folder's new entries survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def read_file(
    path: Path, schema: pa.Schema, columns: Sequence[str] | None = None, where: Where | None = None
) -> pa.Table | None:
    """The wanted rows, or None if there are none. Raises `Damaged` or `FileNotFoundError`."""
    try:
        with path.open("rb") as stream:
            if where is not None:
                wanted = pa.array(list(where[1]), pa.string())
                groups = _groups_holding(_open(stream), where[0], wanted)
                if not groups:
                    return None
                stream.seek(0)
            data = stream.read()
        if not path.stem.endswith(f"-{zlib.crc32(data):08x}"):
            raise Damaged("its checksum does not match")
        file = _open(pa.BufferReader(data))
        check_format(int(file.schema_arrow.metadata[b"isingbench_format"]), path)
        names = list(columns or schema.names)
        if where is None:
            return file.read(names)
        rows = file.read_row_groups(groups, list(dict.fromkeys([*names, where[0]])))
        return rows.filter(pc.is_in(rows[where[0]], wanted)).select(names)
    except (InputError, FileNotFoundError):
        raise
    except (pa.ArrowException, OSError, KeyError, ValueError) as error:
        raise Damaged(str(error).partition("\n")[0]) from error


def _open(source: object) -> pq.ParquetFile:
    return pq.ParquetFile(source, page_checksum_verification=True, pre_buffer=False)


def _groups_holding(file: pq.ParquetFile, column: str, wanted: pa.Array) -> list[int]:
    return [
        group
        for group in range(file.num_row_groups)
        if pc.any(
            pc.is_in(file.read_row_group(group, [column], use_threads=False)[column], wanted)
        ).as_py()
    ]


def without_repeats(rows: pa.Table) -> pa.Table:
    """The first row for each value of the first column."""
    ids = rows.column(0)
    distinct = ids.unique()
    return rows if len(distinct) == len(rows) else rows.take(pc.index_in(distinct, ids))
