"""A store: a folder of tables to which rows are only ever added."""

import logging
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from isingbench.errors import BenchError, InputError
from isingbench.outputs import flush_to_disk, is_store
from isingbench.store import DEFAULT_FOLDER, VARIABLE, compaction, files, store_path
from isingbench.store.records import FORMAT_VERSION, RECORDS, SCHEMAS, Mark, Record

logger = logging.getLogger(__name__)
R = TypeVar("R", bound=Record)


class Store:
    """Opening a store writes nothing; the first row makes its folder."""

    def __init__(self, where: "StoreLike" = None) -> None:
        self.path: Path = where.path if isinstance(where, Store) else store_path(where)
        self._damaged: set[Path] = set()
        self._sequenced: set[Path] = set()
        self._last_sequence = 0
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"the store {self.path} is a file; give a folder")
        for marker in self.path.glob("format-*"):
            if version := re.match(r"format-(\d+)", marker.name):
                files.check_format(int(version[1]), self.path)

    @classmethod
    def to_read(cls, where: "StoreLike") -> "Store":
        """A store that was named must exist. `./bench-store`, or an empty folder, has no rows."""
        store = cls(where)
        is_empty = store.path.is_dir() and not any(store.path.iterdir())
        return store if is_empty or store.path == store_path(DEFAULT_FOLDER) else store.require()

    def require(self) -> "Store":
        """Refuse a folder that holds no store."""
        if not is_store(self.path):
            is_default = os.environ.get(VARIABLE) and self.path == store_path(None)
            given = f"${VARIABLE}" if is_default else "the path"
            raise InputError(f"there is no store in {self.path}; check {given}")
        return self

    def damaged_in(self, table: str) -> int:
        """How many of a table's files have been found damaged so far."""
        return sum(path.parent.name == table for path in self._damaged)

    def add(self, records: Iterable[Record]) -> None:
        """Add records of any tables, which are on disk when this returns."""
        by_table: dict[str, list[dict[str, Any]]] = {table: [] for table in RECORDS}
        for record in records:
            by_table[record.table].append(vars(record))
        for table, rows in by_table.items():
            self.append(table, rows)

    def append(self, table: str, rows: Sequence[Mapping[str, Any]] | pa.Table) -> None:
        """Add rows to one table. A `pa.Table` is a copy of stored rows, and keeps its sequence."""
        if not len(rows):
            return
        try:
            folder = self.create(table)
            if not isinstance(rows, pa.Table):
                rows = self._in_sequence(pa.Table.from_pylist(rows, SCHEMAS[table]), table)
                self._sequenced.add(files.write_file(folder, rows, "new"))
            else:
                files.write_file(folder, rows, "new")
        except OSError as error:
            raise BenchError(
                f"cannot write to the store {self.path}: {error.strerror}; "
                "what it held is intact, and the same command will do the rest"
            ) from error
        try:
            compaction.compact_full_tiers(folder)
        except (OSError, BenchError) as error:
            logger.warning("the store was not compacted: %s", error)

    def create(self, table: str) -> Path:
        """Make a table's folder, and the store around it."""
        folder, marker = self.path / table, self.path / f"format-{FORMAT_VERSION}"
        if not os.access(next(p for p in (folder, *folder.parents) if p.exists()), os.W_OK):
            raise InputError(f"the store {self.path} is read-only; give another --store")
        if not (folder.exists() and marker.exists()):
            self.path.mkdir(parents=True, exist_ok=True)
            marker.touch()
            folder.mkdir(exist_ok=True)
            flush_to_disk(self.path)
            flush_to_disk(self.path.parent)
        return folder

    def read(
        self,
        table: str,
        columns: Sequence[str] | None = None,
        where: files.Where | None = None,
        *,
        retracted: bool = False,
    ) -> pa.Table:
        """Each row once, with its id first. A damaged file is named, and the rest is read.

        Retracted runs, and the trials that rest on them, are left out unless they are asked for.
        """
        schema = SCHEMAS[table]
        names = list(dict.fromkeys([schema.names[0], *(columns or schema.names)]))
        parts = list(self._parts(table, names, where, set()))
        if not parts:
            return pa.Table.from_batches([], schema).select(names)
        rows = pa.concat_tables(parts)
        rows = rows if len(parts) == 1 else files.without_repeats(rows)
        if not retracted and (withdrawn := self._withdrawn(table)):
            rows = rows.filter(pc.invert(files.among(rows.column(0), withdrawn)))
        return rows

    def marks(self) -> list[Mark]:
        """The tags and retractions that have not been undone, oldest first."""
        return [Mark(**row) for row in oldest_first(self._marks_in_force(None)).to_pylist()]

    def records(self, kind: type[R], where: files.Where | None = None) -> list[R]:
        """`read` as records, in the order of their sequence if they have one."""
        return [kind(**row) for row in oldest_first(self.read(kind.table, None, where)).to_pylist()]

    def verify(self, table: str) -> tuple[int, int]:
        """Read all of a table, and count its files and rows."""
        ids = [part.column(0).combine_chunks() for part in self._parts(table, None, None, set())]
        rows = len(pa.chunked_array(ids, pa.string()).unique())
        return len(files.list_files(self.path / table)), rows

    def compact(self) -> None:
        """Merge each table's small files now."""
        for table in SCHEMAS:
            if (self.path / table).exists():
                compaction.compact_all(self.create(table))

    def merge(self, other: "Store") -> dict[str, int]:
        """Add the rows of `other` that this store lacks, and count them by table."""
        added = dict.fromkeys(SCHEMAS, 0)
        for table, schema in SCHEMAS.items():
            held = self.read(table, schema.names[:1], retracted=True).column(0).combine_chunks()
            for part in other._parts(table, None, None, set()):
                new = part.filter(pc.invert(pc.is_in(part.column(0), held)))
                self.append(table, new)
                held = pa.concat_arrays([held, *new.column(0).chunks])
                added[table] += len(new)
        return added

    def _marks_in_force(self, columns: Sequence[str] | None) -> pa.Table:
        rows = self.read("marks", columns)
        is_undone = files.among(rows["id"], rows["undoes"])
        return rows.filter(pc.and_not(rows["undoes"].is_null(), is_undone))

    def _withdrawn(self, table: str) -> list[str]:
        """The ids of the table's rows that retractions take away."""
        if table not in ("runs", "trials"):
            return []
        marks = self._marks_in_force(["run_id", "tag", "undoes"])
        ids = marks["run_id"].filter(marks["tag"].is_null())
        if table == "trials" and len(ids):
            trials = self.read(table, ["run_ids"], retracted=True)
            rests = files.among(pc.list_flatten(trials["run_ids"]), ids)
            ids = trials["id"].take(pc.list_parent_indices(trials["run_ids"]).filter(rests))
        return list(ids.to_pylist())

    def _in_sequence(self, rows: pa.Table, table: str) -> pa.Table:
        """Number the rows by the clock, in microseconds, but after all that the table holds."""
        if (position := rows.schema.get_field_index("sequence")) < 0:
            return rows
        for part in self._parts(table, ["sequence"], None, self._sequenced):
            self._last_sequence = max(self._last_sequence, pc.max(part["sequence"]).as_py() or 0)
        first = max(self._last_sequence + 1, time.time_ns() // 1000)
        self._last_sequence = first + len(rows) - 1
        return rows.set_column(position, "sequence", pa.array(range(first, first + len(rows))))

    def _parts(
        self, table: str, columns: Sequence[str] | None, where: files.Where | None, seen: set[Path]
    ) -> Iterator[pa.Table]:
        """The rows of each file that is not in `seen`, to which it is added."""
        waiting = files.list_files(self.path / table) - seen
        while waiting:
            for path in sorted(waiting):
                try:
                    part = files.read_file(path, columns, where)
                except FileNotFoundError:
                    continue
                except files.Damaged as error:
                    if path not in self._damaged:
                        logger.warning("%s is damaged and was left out: %s", path, error)
                    self._damaged.add(path)
                    continue
                if part is not None:
                    yield part
            # Rows that a compaction moved meanwhile are in a merged file, written before they went.
            seen |= waiting
            unseen = files.list_files(self.path / table) - seen
            waiting = {path for path in unseen if path.name.startswith("merged")}


def oldest_first(rows: pa.Table) -> pa.Table:
    return rows.sort_by("sequence") if "sequence" in rows.column_names else rows


StoreLike = Store | Path | str | None
