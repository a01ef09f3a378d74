"""Reading the TOML files that users write: suites, programs and baselines."""

import tomllib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from isingbench.errors import InputError
from isingbench.specs import Locator, is_file

MAX_BYTES = 4 * 2**20
T = TypeVar("T")


def read_toml(path: Path) -> dict[str, Any]:
    return _parsed(path, _text(path))


def parsed_once(build: Callable[[Path, dict[str, Any]], T]) -> Callable[[Path], T]:
    """A reader of files from `build(path, table)`, which is called again only after an edit."""

    @lru_cache(maxsize=64)
    def built(path: Path, place: Path, text: str) -> T:
        return build(path, _parsed(path, text))

    return lambda path: built(path, path.resolve(), _text(path))


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is past the limit of {MAX_BYTES // 2**20} MiB; split it")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def _parsed(path: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def beside(file: Path, spec: str) -> str:
    """A spec from `file`, with the plug-in or instance file that it names found beside `file`."""
    locator = Locator.parse(spec)
    if not is_file(path := file.parent / (locator.file or spec)):
        return spec
    return str(Locator(locator.name, path) if locator.file else path)
