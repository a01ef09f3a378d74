"""DuckDB over Arrow tables that have been verified. It never opens the store's files itself."""

from collections.abc import Mapping
from typing import Any

import duckdb
import pyarrow as pa

from isingbench.errors import InputError


def select(sql: str, tables: Mapping[str, pa.Table], views: Mapping[str, str]) -> pa.Table:
    """Run `sql` against `tables` and `views` of them. Nothing that it does reaches the store."""
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
    }
    with duckdb.connect(config=settings) as connection:
        for name, table in tables.items():
            connection.register(name, table)
        for name, definition in views.items():
            connection.execute(f"CREATE VIEW {name} AS {definition}")
        try:
            rows = connection.sql(sql)
            return pa.table({}) if rows is None else rows.to_arrow_table()
        except duckdb.Error as error:
            reason = " ".join(str(error).partition("\n\nLINE")[0].split())
            raise InputError(f"the query failed: {reason}") from None
