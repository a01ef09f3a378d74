"""A store: a folder of tables to which rows are only ever added."""

import itertools
import logging
import os
import re
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from isingbench.errors import BenchError, InputError
from isingbench.outputs import flush_to_disk, is_store
from isingbench.store import DEFAULT_FOLDER, VARIABLE, compaction, files, store_path
from isingbench.store.packing import among, as_texts, joined, without_repeats
from isingbench.store.records import FORMAT_VERSION, PACKED, RECORDS, SCHEMAS, Mark, Record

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
        packed: bool = False,
    ) -> pa.Table:
        """Each row once, with its id first. A damaged file is named, and the rest is read.

        Retracted runs, and the trials that rest on them, are left out unless they are asked for.
        `packed` gives the table's `PACKED` columns in that form.
        """
        schema = SCHEMAS[table]
        names = list(dict.fromkeys([schema.names[0], *(columns or schema.names)]))
        shared = PACKED[table] if packed else ()
        parts = self.parts(table, names, where and (where[0], as_texts(where[1])), shared)
        if (rows := joined(parts, shared)) is None:
            return joined([pa.Table.from_batches([], schema).select(names)], shared)
        rows = without_repeats(rows)
        if not retracted and (withdrawn := self._withdrawn(table)):
            rows = rows.filter(pc.invert(among(rows.column(0), withdrawn)))
        return rows

    def parts(
        self,
        table: str,
        columns: Sequence[str] | None = None,
        where: files.Where | None = None,
        packed: Collection[str] = (),
    ) -> Iterator[pa.Table]:
        """The stored rows, some thousands at a time. A row may come twice, or be retracted."""
        return itertools.chain.from_iterable(self._files(table, columns, where, packed, set()))

    def marks(self) -> list[Mark]:
        """The tags and retractions that have not been undone, oldest first."""
        return [Mark(**row) for row in oldest_first(self._marks_in_force(None)).to_pylist()]

    def records(self, kind: type[R], where: files.Where | None = None) -> list[R]:
        """`read` as records, in the order of their sequence if they have one."""
        return [kind(**row) for row in oldest_first(self.read(kind.table, None, where)).to_pylist()]

    def verify(self, table: str) -> tuple[int, int]:
        """Read all of a table, and count its files and rows."""
        parts = self.parts(table, packed=PACKED[table])
        ids = joined((part.select([0]) for part in parts), ())
        rows = 0 if ids is None else len(without_repeats(ids))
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
            held = self.read(table, schema.names[:1], retracted=True).column(0)
            for parts in other._files(table, None, None, PACKED[table], set()):
                if (rows := joined(parts, PACKED[table])) is not None:
                    ids = rows.column(0)
                    new = rows.filter(pc.invert(among(ids, held.filter(among(held, ids)))))
                    self.append(table, new)
                    held = pa.chunked_array([*held.chunks, *new.column(0).chunks], pa.string())
                    added[table] += len(new)
        return added

    def _marks_in_force(self, columns: Sequence[str] | None) -> pa.Table:
        rows = self.read("marks", columns)
        is_undone = among(rows["id"], rows["undoes"])
        return rows.filter(pc.and_not(rows["undoes"].is_null(), is_undone))

    def _withdrawn(self, table: str) -> list[str]:
        """The ids of the table's rows that retractions take away."""
        if table not in ("runs", "trials"):
            return []
        marks = self._marks_in_force(["run_id", "tag", "undoes"])
        ids = marks["run_id"].filter(marks["tag"].is_null())
        if table == "trials" and len(ids):
            trials = self.read(table, ["run_ids"], retracted=True)
            rests = among(pc.list_flatten(trials["run_ids"]), ids)
            ids = trials["id"].take(pc.list_parent_indices(trials["run_ids"]).filter(rests))
        return list(ids.to_pylist())

    def _in_sequence(self, rows: pa.Table, table: str) -> pa.Table:
        """Number the rows by the clock, in microseconds, but after all that the table holds."""
        if (position := rows.schema.get_field_index("sequence")) < 0:
            return rows
        unseen = self._files(table, ["sequence"], None, (), self._sequenced)
        for part in itertools.chain.from_iterable(unseen):
            self._last_sequence = max(self._last_sequence, pc.max(part["sequence"]).as_py() or 0)
        first = max(self._last_sequence + 1, time.time_ns() // 1000)
        self._last_sequence = first + len(rows) - 1
        return rows.set_column(position, "sequence", pa.array(range(first, first + len(rows))))

    def _files(
        self,
        table: str,
        columns: Sequence[str] | None,
        where: files.Where | None,
        packed: Collection[str],
        seen: set[Path],
    ) -> Iterator[Iterator[pa.Table]]:
        """The parts of each file that is not in `seen`, to which it is added."""

        def parts(path: Path) -> Iterator[pa.Table]:
            try:
                yield from files.read_file(path, columns, where, packed)
            except FileNotFoundError:
                return
            except files.Damaged as error:
                if path not in self._damaged:
                    logger.warning("%s is damaged and was left out: %s", path, error)
                self._damaged.add(path)

        listed = files.list_files(self.path / table)
        seen -= {path for path in seen - listed if path.parent.name == table}
        waiting = listed - seen
        while waiting:
            yield from map(parts, sorted(waiting))
            # Rows that a compaction moved meanwhile are in a merged file, written before they went.
            seen |= waiting
            unseen = files.list_files(self.path / table) - seen
            waiting = {path for path in unseen if path.name.startswith("merged")}


def oldest_first(rows: pa.Table) -> pa.Table:
    return rows.sort_by("sequence") if "sequence" in rows.column_names else rows


StoreLike = Store | Path | str | None
