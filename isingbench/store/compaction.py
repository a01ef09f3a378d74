"""Merging a table's small files into larger ones, with no lock."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from isingbench.errors import BenchError
from isingbench.outputs import PARTIAL
from isingbench.store.files import Damaged, list_files, read_file, write_file
from isingbench.store.packing import joined, without_repeats
from isingbench.store.records import PACKED

FILES_PER_TIER = 8
_SMALLEST_TIER_BYTES = 16_384
_FULL_BYTES = 8 * 2**20  # a file this large is left alone, which bounds a merge's memory
_ABANDONED_SECONDS = 24 * 3600


def compact_full_tiers(folder: Path) -> None:
    """Merge the files of each size tier that has filled up. Each row is rewritten a few times."""
    tiers = defaultdict(list)
    for path, size in _small_files(folder):
        tiers[int(math.log(max(1, size / _SMALLEST_TIER_BYTES), FILES_PER_TIER))].append(path)
    for paths in tiers.values():
        if len(paths) >= FILES_PER_TIER:
            _merge(paths[: 64 * FILES_PER_TIER])


def compact_all(folder: Path) -> None:
    """Merge all the small files, and clear away what killed writers left long ago."""
    batch: list[Path] = []
    total = 0
    for path, size in _small_files(folder):
        batch.append(path)
        total += size
        if total > FILES_PER_TIER * _FULL_BYTES:
            _merge(batch)
            batch, total = [], 0
    _merge(batch)
    for path in folder.glob(f"*{PARTIAL}"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()


def _small_files(folder: Path) -> list[tuple[Path, int]]:
    found = []
    for path in list_files(folder):
        with suppress(FileNotFoundError):
            if (size := path.stat().st_size) < _FULL_BYTES:
                found.append((path, size))
    return found


def _merge(paths: Sequence[Path]) -> None:
    """Two processes may merge the same files. That repeats rows, which readers drop."""
    if len(paths) < 2:
        return
    whole: list[Path] = []
    packed = PACKED[paths[0].parent.name]

    def parts() -> Iterator[pa.Table]:
        for path in paths:
            with suppress(Damaged, FileNotFoundError):
                yield from read_file(path, packed=packed)
                whole.append(path)

    rows = joined(parts(), packed)
    if rows is None or len(whole) < 2:
        return
    rows = without_repeats(rows)
    merged = write_file(paths[0].parent, rows, "merged")
    # If it has gone already, another process has verified it and merged it onward.
    with suppress(FileNotFoundError):
        try:
            written = [ids for part in read_file(merged, packed=packed) for ids in part[0].chunks]
        except Damaged as error:
            raise BenchError(f"{merged} was not written whole: {error}") from error
        if not pa.chunked_array(written, pa.string()).equals(rows.column(0)):
            raise BenchError(f"{merged} does not hold the rows that were written to it")
    for path in whole:
        path.unlink(missing_ok=True)
