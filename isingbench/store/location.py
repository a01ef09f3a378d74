"""Where the store is. This module is light, unlike those that open it."""

import os
from pathlib import Path


def store_path(where: Path | str | None) -> Path:
    """The given folder, else `$ISINGBENCH_STORE`, else `./bench-store`."""
    return (
        Path(where or os.environ.get("ISINGBENCH_STORE") or "bench-store").expanduser().absolute()
    )
