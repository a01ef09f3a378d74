"""numba compilation, with a disk cache that never serves code older than its source."""

import hashlib
import inspect
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from isingbench.outputs import replacing
from isingbench.sources import PACKAGE, is_installed, read_source, source_files

F = TypeVar("F", bound=Callable[..., Any])
# Only C callers need the second wrapper, which takes a tenth of the compile time.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _CacheFiles:
    """One file for each compiled signature, named by a hash of all that went into it.

    numba's own layout has an index, which it updates before the code that it points to. A write
    that fails between the two would serve the old code as the new.
    """

    def __init__(self, stem: Path, function: Any) -> None:
        self._stem, self._function = stem, function
        file = Path(inspect.getfile(function)).resolve()
        self._is_ours = file.is_relative_to(PACKAGE)
        self._stamp = (_stamp_once if self._is_ours else _stamp)(file)

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            content = self._path(key).read_bytes()
            if content[:32] == hashlib.sha256(content[32:]).digest():
                return pickle.loads(content[32:])
        return None

    def save(self, key: Any, compiled: Any) -> None:
        with replacing(self._path(key)) as partial:
            content = dumps(compiled)
            partial.write_bytes(hashlib.sha256(content).digest() + content)
        self.flush(keep=self._stamp)

    def flush(self, keep: str = "") -> None:
        for path in self._stem.parent.glob(f"{self._stem.name}.*.nbk"):
            if path.suffixes[-3] != f".{keep}":
                path.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        constants = [] if self._is_ours else list(_constants(self._function, set()))
        variant = hashlib.sha256(repr([key, constants]).encode()).hexdigest()[:24]
        return Path(f"{self._stem}.{self._stamp}.{variant}.nbk")


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CacheFiles(Path(self._cache_path, self._impl.filename_base), function)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk costs the cache, not the run
            super().save_overload(signature, compiled)


def _stamp(file: Path) -> str:
    """A hash of the file and all that it imports, where numba would look at the one file."""
    texts = sorted(read_source(path).text for path in source_files(file))
    return hashlib.sha256(b"\0".join([numba.__version__.encode(), *texts])).hexdigest()[:16]


_stamp_once = cache(_stamp)


def _constants(function: Any, seen: set[Any]) -> Iterator[str]:
    """All that numba freezes into a kernel. A user's may come from a data file, or by importlib."""
    seen.add(function)
    names, codes = [], [function.__code__]
    for code in codes:
        names += code.co_names
        yield repr(
            [code.co_code, code.co_names, [c for c in code.co_consts if not inspect.iscode(c)]]
        )
        codes += filter(inspect.iscode, code.co_consts)
    values = [function.__globals__.get(name) for name in names]
    for value in values:
        if isinstance(value, ModuleType):
            if value not in seen and not is_installed(Path(getattr(value, "__file__", "") or "")):
                seen.add(value)
                values += (vars(value).get(name) for name in names)
        elif isinstance(value, tuple):
            values += value
        elif isinstance(value, np.ndarray):
            yield f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
        elif isinstance(value, int | float | complex | str | np.generic):
            yield repr(value)
        elif (called := getattr(value, "py_func", None)) is not None and called not in seen:
            yield from _constants(called, seen)


def kernel(**options: Any) -> Callable[[F], F]:
    """`numba.njit(**options)`, cached, without the GIL, and with numpy's division by zero."""

    def decorate(function: F) -> F:
        dispatcher = numba.njit(**{**_OPTIONS, **options})(function)
        # With no writable folder, or no file as in a notebook, it compiles in each process.
        with suppress(RuntimeError, OSError):
            dispatcher._cache = _Cache(function)
        return cast(F, dispatcher)

    return decorate
