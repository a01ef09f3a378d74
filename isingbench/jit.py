"""numba compilation, with a disk cache that notices edits in imported files."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

from isingbench.sources import fingerprint

F = TypeVar("F", bound=Callable[..., Any])
_fingerprint_at_import = cache(fingerprint)


class _SourceCache(FunctionCache):  # type: ignore[misc]
    """numba stamps a cache entry with one file. This stamps it with the file's imports too."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = IndexDataCacheFile(
            cache_path=self._cache_path,
            filename_base=self._impl.filename_base,
            source_stamp=_fingerprint_at_import(Path(inspect.getfile(function))),
        )

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk costs the cache, not the run
            super().save_overload(signature, compiled)


def kernel(**options: Any) -> Callable[[F], F]:
    """`numba.njit(**options)`, cached, without the GIL, and with numpy's division by zero."""

    def decorate(function: F) -> F:
        dispatcher = numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function)
        with suppress(RuntimeError):  # no folder is writable, so it compiles in each process
            dispatcher._cache = _SourceCache(function)
        return cast(F, dispatcher)

    return decorate
