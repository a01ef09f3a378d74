"""The `name:key=value,key=value` notation for problems and solvers."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from isingbench.errors import InputError
from isingbench.params import Params

MAX_VARIANTS = 100_000
P = TypeVar("P", bound=Params)


def split_spec(spec: str) -> tuple[str, dict[str, str]]:
    """The name and the settings of a spec. Only a comma before `key=` ends a value."""
    file, mark, rest = spec.strip().rpartition(".py::")
    name, _, settings = rest.partition(":")
    values: dict[str, str] = {}
    for setting in re.split(r",(?=\s*[\w-]+\s*=)", settings) if settings else ():
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not (key and equals and value):
            raise InputError(f"cannot read {setting!r} in {spec!r}; write name:key=value,key=value")
        if key in values:
            raise InputError(f"{key} is given twice in {spec!r}; keep one")
        values[key] = value
    return file + mark + name, values


def format_spec(name: str, values: Mapping[str, Any]) -> str:
    """The spec that `split_spec` reads back as `name` and `values`."""
    settings = ",".join(f"{key}={format_value(value)}" for key, value in values.items())
    return f"{name}:{settings}" if settings else name


def format_value(value: Any) -> str:
    """A parameter's value as a spec writes it."""
    if isinstance(value, list | tuple):
        return "/".join(map(format_value, value))
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def expand(name: str, declared: type[P], values: Mapping[str, Sequence[Any]]) -> list[P]:
    """Every parameter set that the settings stand for: `a/b/c`, `0..19` and lists make a grid."""
    axes = [_alternatives(declared, key, text) for key, text in values.items()]
    if math.prod(map(len, axes)) > MAX_VARIANTS:
        raise InputError(f"{name} expands to more than {MAX_VARIANTS:,} variants; narrow its lists")
    return [
        declared.parse(name, dict(zip(values, point, strict=True)))
        for point in itertools.product(*axes)
    ]


def _alternatives(declared: type[Params], key: str, text: Sequence[Any]) -> Sequence[Any]:
    if not isinstance(text, str):
        takes_list = key in declared.model_fields and declared.kinds(key) & {tuple, list}
        return [format_value(text)] if takes_list else text
    if key not in declared.model_fields or declared.kinds(key) & {tuple, list, str, Path}:
        return [text]
    if span := re.fullmatch(r"(-?\d{1,18})\.\.(-?\d{1,18})", text):
        first, last = map(int, span.groups())
        if last < first:
            raise InputError(f"{key}={text} is empty; write {key}={last}..{first}")
        return range(first, last + 1)
    return text.split("/")
