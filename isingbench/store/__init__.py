"""Parquet files and DuckDB views. This module is light, unlike those that open a store."""

import os
from pathlib import Path

VARIABLE = "ISINGBENCH_STORE"
DEFAULT_FOLDER = "bench-store"


def store_path(where: Path | str | None) -> Path:
    """The given folder, else `$ISINGBENCH_STORE`, else `./bench-store`."""
    chosen = where or os.environ.get(VARIABLE) or DEFAULT_FOLDER
    return Path(chosen).expanduser().absolute()
