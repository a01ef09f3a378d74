"""From a path to a problem: settling the format, and never guessing it."""

import warnings
from collections.abc import Callable
from pathlib import Path

from isingbench.errors import InputError, unknown
from isingbench.problems.files.instances import LAYOUTS, read_instance, stated_format
from isingbench.problems.files.triples import Preamble, read_preamble, read_triples
from isingbench.problems.model import Problem

FORMATS = (*LAYOUTS, "coo")


def read_problem(
    path: Path | str,
    format: str | None = None,
    *,
    maximize: bool = False,
    note: Callable[[str], None] = warnings.warn,
) -> Problem:
    """The problem in a file. `format` may be left out where the file makes it certain."""
    path = Path(path).expanduser()
    if format is not None and format not in FORMATS:
        raise unknown("format", format, FORMATS)
    preamble = read_preamble(path)
    format = _instance_format(path, preamble, format)
    return read_instance(path, preamble, format, maximize=maximize, note=note)


def _instance_format(path: Path, preamble: Preamble, given: str | None) -> str:
    stated = stated_format(path, preamble)
    if stated and given not in (None, stated, stated.partition("-")[0]):
        raise InputError(f"{path} says that it is {stated}, not {given}; leave --format out")
    if format := stated or (given != "coo" and given):
        return format
    if not len(read_triples(path, preamble).values) and preamble.header_line is None:
        raise InputError(f"{path} has no terms; give lines of `i j value`")
    if given == "coo":
        meanings = "coo-spin or coo-binary, as it has no vartype comment"
    elif preamble.header_line is None:
        meanings = "ising, coo-spin or coo-binary"
    else:
        meanings = "maxcut, biqmac or ising"
    raise InputError(
        f"{path} could be {meanings}; say which: bench import FILE --name N --format F"
    )
