"""A store: a folder of tables to which rows are only ever added."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from isingbench.errors import BenchError, InputError
from isingbench.store import compaction, files
from isingbench.store.location import store_path
from isingbench.store.schemas import FORMAT_VERSION, SCHEMAS

logger = logging.getLogger(__name__)


def now() -> datetime:
    """The time as the store keeps it: UTC, with no zone attached."""
    return datetime.now(UTC).replace(tzinfo=None)


class Store:
    """Opening a store writes nothing; the first row makes its folder."""

    def __init__(self, where: "StoreLike" = None) -> None:
        self.path: Path = where.path if isinstance(where, Store) else store_path(where)
        self._damaged: set[Path] = set()
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"the store {self.path} is a file; give a folder")
        for marker in self.path.glob("format-*"):
            if (version := marker.name.removeprefix("format-")).isdigit():
                files.check_format(int(version), self.path)

    def require(self) -> "Store":
        """Refuse a folder that holds no store."""
        if not any(self.path.glob("format-*")):
            raise InputError(f"there is no store in {self.path}; check the path")
        return self

    def damaged_in(self, table: str) -> int:
        """How many of a table's files have been found damaged so far."""
        return sum(path.parent.name == table for path in self._damaged)

    def append(self, table: str, rows: Sequence[Mapping[str, Any]] | pa.Table) -> None:
        """Add rows, which are on disk when this returns. Columns left out are null."""
        if not len(rows):
            return
        schema = SCHEMAS[table]
        if not isinstance(rows, pa.Table):
            rows = pa.Table.from_pylist(rows, schema)
        try:
            folder = self.create(table)
            files.write_file(folder, rows, "new")
        except OSError as error:
            raise BenchError(
                f"cannot write to the store {self.path}: {error.strerror}; "
                "what it held is intact, and the same command will do the rest"
            ) from error
        try:
            compaction.compact_full_tiers(folder, schema)
        except (OSError, BenchError) as error:
            logger.warning("the store was not compacted: %s", error)

    def create(self, table: str) -> Path:
        """Make a table's folder, and the store around it."""
        folder = self.path / table
        if not folder.exists():
            self.path.mkdir(parents=True, exist_ok=True)
            (self.path / f"format-{FORMAT_VERSION}").touch()
            folder.mkdir(exist_ok=True)
            files.sync_folder(self.path)
            files.sync_folder(self.path.parent)
        if not os.access(folder, os.W_OK):
            raise InputError(f"the store {self.path} is read-only; give another --store")
        return folder

    def read(
        self, table: str, columns: Sequence[str] | None = None, where: files.Where | None = None
    ) -> pa.Table:
        """Each row once, with its id first. A damaged file is named, and the rest is read."""
        schema = SCHEMAS[table]
        names = list(dict.fromkeys([schema.names[0], *(columns or schema.names)]))
        parts = list(self._parts(table, names, where))
        if not parts:
            return pa.Table.from_batches([], schema).select(names)
        rows = pa.concat_tables(parts)
        return rows if len(parts) == 1 else files.without_repeats(rows)

    def rows(
        self, table: str, columns: Sequence[str] | None = None, where: files.Where | None = None
    ) -> list[dict[str, Any]]:
        """`read` as dicts, oldest first where the rows have a time."""
        found: list[dict[str, Any]] = self.read(table, columns, where).to_pylist()
        return sorted(found, key=lambda row: row.get("created_utc", 0))

    def verify(self) -> list[dict[str, Any]]:
        """Read everything, and describe each table: its files, rows and damaged files."""
        report = []
        for table in SCHEMAS:
            ids = [part.select([0]) for part in self._parts(table, None, None)]
            report.append(
                {
                    "table": table,
                    "files": len(self._listing(table)),
                    "rows": len(files.without_repeats(pa.concat_tables(ids))) if ids else 0,
                    "damaged": self.damaged_in(table),
                }
            )
        return report

    def compact(self) -> None:
        """Merge each table's small files now."""
        for table, schema in SCHEMAS.items():
            if (self.path / table).exists():
                compaction.compact_all(self.path / table, schema)

    def merge(self, other: "Store") -> dict[str, int]:
        """Add the rows of `other` that this store lacks, and count them by table."""
        added = dict.fromkeys(SCHEMAS, 0)
        # A row goes in after whatever it refers to.
        for table in sorted(
            SCHEMAS, key=lambda name: (name == "trials", name in ("runs", "names"))
        ):
            held = self.read(table, SCHEMAS[table].names[:1]).column(0).combine_chunks()
            for part in other._parts(table, None, None):
                new = part.filter(pc.invert(pc.is_in(part.column(0), held)))
                self.append(table, new)
                held = pa.concat_arrays([held, *new.column(0).chunks])
                added[table] += len(new)
        return added

    def _listing(self, table: str) -> set[Path]:
        return set((self.path / table).glob("*.parquet"))

    def _parts(
        self, table: str, columns: Sequence[str] | None, where: files.Where | None
    ) -> Iterator[pa.Table]:
        seen: set[Path] = set()
        waiting = self._listing(table)
        while True:
            for path in sorted(waiting):
                try:
                    part = files.read_file(path, SCHEMAS[table], columns, where)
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
            waiting = {p for p in self._listing(table) - seen if p.name.startswith("merged")}
            if not waiting:
                return


StoreLike = Store | Path | str | None
