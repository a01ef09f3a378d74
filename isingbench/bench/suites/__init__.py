"""Suites: TOML files that list grids. The built-in ones lie beside this module."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from isingbench.errors import InputError, unknown
from isingbench.params import Params
from isingbench.tomlfiles import parsed_once

_FOLDER = Path(__file__).parent
Scalar = bool | int | float | str
_OneOrMany = BeforeValidator(lambda value: value if isinstance(value, list) else [value])


class Group(Params):
    """One grid: every problem with every solver, parameter set, time limit and seed."""

    problems: Annotated[list[str], _OneOrMany, Field(min_length=1)]
    solvers: Annotated[list[str], _OneOrMany, Field(min_length=1)]
    params: dict[str, Annotated[list[Scalar], _OneOrMany, Field(min_length=1)]] = Field({})
    seed: int = 0
    seeds: int = 1
    time_limit: Annotated[list[float], _OneOrMany] = Field([])
    target: float | Literal["optimum"] | None = None
    threads: int | None = None


class Suite(Params):
    path: Path
    description: str
    compare: Literal["standings", "scaling", "papers"]
    """What its results are set beside: each other, other sizes, or the papers' figures."""
    groups: list[Group]

    @property
    def built_in(self) -> bool:
        return self.path.parent == _FOLDER


def built_in_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.toml"))}


def load_suite(suite: str | Path) -> Suite:
    """A built-in suite by name, or a file. Its top-level keys are defaults for its groups."""
    path = built_in_suites().get(str(suite), Path(suite))
    if not path.is_file():
        raise unknown("suite or file", str(suite), built_in_suites())
    return _suite(path)


@parsed_once
def _suite(path: Path, document: dict[str, Any]) -> Suite:
    shared = _plural(document)
    description, tables = str(shared.pop("description", "")), shared.pop("group", [{}])
    compare = shared.pop("compare", "standings")
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{path}: write each group under [[group]], with double brackets")
    groups = [
        Group.validate_table(f"{path}, group {number}", shared | _plural(table))
        for number, table in enumerate(tables, 1)
    ]
    whole = {"path": path, "description": description, "compare": compare, "groups": groups}
    return Suite.validate_table(str(path), whole)


def _plural(table: dict[str, Any]) -> dict[str, Any]:
    spellings = {"problem": "problems", "solver": "solvers", "time_limits": "time_limit"}
    return {
        key if spellings.get(key) in table else spellings.get(key, key): value
        for key, value in table.items()
    }
