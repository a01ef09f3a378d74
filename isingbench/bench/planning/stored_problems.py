"""Problems and series that the store keeps under a name."""

import json
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from isingbench.bench.running.dependencies import file_state
from isingbench.errors import BenchError, InputError
from isingbench.problems.interface import FAMILIES
from isingbench.problems.libraries.published import catalogue
from isingbench.problems.meanings import ENERGY
from isingbench.problems.model import Problem
from isingbench.specs import Locator
from isingbench.store.files import list_files
from isingbench.store.folder import Store, StoreLike
from isingbench.store.records import Name, SeriesRow, StoredProblem, now

MAX_NAME_LENGTH = 200
_BYTES_IN_A_FILE = 2**18
"""Small problems share a file, since each file waits for the disk."""


def stored_names(store: Store) -> Mapping[str, Name]:
    """The latest binding of each name."""
    return _latest_names(store, frozenset(list_files(store.path / Name.table)))


@lru_cache(maxsize=1)
def _latest_names(store: Store, files: frozenset[Path]) -> Mapping[str, Name]:
    """Files never change, so a grid of many names reads them once."""
    return {binding.name: binding for binding in store.records(Name)}


def stored_problem(problem_hash: str, store: Store) -> Problem:
    for stored in store.records(StoredProblem, ("problem_hash", [problem_hash])):
        return Problem.from_bytes(stored.npz)
    raise BenchError(f"the store has lost problem {problem_hash}; run: bench store verify")


def keep_problem(problem: Problem, store: Store) -> None:
    """Put a copy of the problem in the store, unless it has one."""
    _keep_problems([problem], store)


def _keep_problems(problems: Sequence[Problem], store: Store) -> None:
    new = {problem.content_hash: problem for problem in problems}
    for kept in store.read("problems", ["problem_hash"], ("problem_hash", new))["problem_hash"]:
        new.pop(str(kept), None)
    waiting: list[StoredProblem] = []
    for key, problem in new.items():
        waiting.append(StoredProblem(problem_hash=key, npz=problem.to_bytes()))
        if sum(len(each.npz) for each in waiting) > _BYTES_IN_A_FILE:
            store.add(waiting)
            waiting = []
    store.add(waiting)


def check_name(name: str, store: StoreLike = None, replace: bool = False) -> None:
    """Refuse a name that a problem cannot be given."""
    if not name or name != name.strip() or len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise InputError(
            f"{name!r} cannot be a name; use 1 to {MAX_NAME_LENGTH} printable characters, "
            "with no space at either end"
        )
    if name.partition(":")[0].strip() in FAMILIES.names or Locator.parse(name).file:
        raise InputError(f"{name!r} is the spec of a built-in problem or plug-in; choose another")
    if not replace and name in stored_names(Store(store)):
        raise InputError(f"the store has a problem called {name!r}; rename, or pass --replace")


def save_problem(
    name: str,
    problem: Problem,
    *,
    store: StoreLike = None,
    replace: bool = False,
    best_known: float | None = None,
    file: Path | None = None,
) -> None:
    """Store a problem under `name`. `best_known` is in its own objective, or else an energy.

    `file` is the one that it was read from.
    """
    save_problems([NamedProblem(name, problem, best_known, file)], Store(store), replace=replace)


@dataclass(frozen=True)
class NamedProblem:
    name: str
    problem: Problem
    best_known: float | None = None
    file: Path | None = None

    @property
    def published(self) -> float | None:
        """The catalogue's value for its model, in its own objective."""
        if (entry := catalogue().get(self.problem.model_hash)) is None:
            return None
        return (self.problem.objective or ENERGY).of_energy(entry.energy(self.problem))


def save_problems(named: Sequence[NamedProblem], store: Store, *, replace: bool) -> None:
    """Store all of them, or none if one has a bad name or value."""
    earlier, bindings = list(store.records(Name)), []
    bound = {binding.name: binding.problem_hash for binding in earlier}
    valued = {binding.model_hash for binding in earlier if binding.best_known_energy is not None}
    for each in named:
        name, problem, file = each.name, each.problem, each.file
        check_name(name, store, replace or bound.get(name) in (None, problem.content_hash))
        value = each.best_known
        if value is None and problem.model_hash not in valued:
            value = each.published
        is_namesake = file is not None and file.name == Path(name).name
        bindings.append(
            Name(
                name=name,
                problem_hash=problem.content_hash,
                model_hash=problem.model_hash,
                n_spins=problem.n_spins,
                best_known_energy=None if value is None else _as_energy(value, problem, name),
                file_hash=file_state(file) if file and is_namesake else None,
            )
        )
    _keep_problems([each.problem for each in named], store)
    store.add(bindings)


def _as_energy(best_known: float, problem: Problem, name: str) -> float:
    energy = problem.objective.to_energy(best_known) if problem.objective else best_known
    reach = problem.magnitude * (1 + 1e-9) + problem.tolerance  # a published value is rounded
    if not math.isfinite(energy) or abs(energy - problem.offset) > reach:
        raise InputError(
            f"{name}: no state of this problem can score {best_known}; "
            "check --best-known or --values"
        )
    if energy > problem.offset + problem.tolerance:
        logging.getLogger(__name__).warning(
            "%s: random states do better than --best-known %.10g; check its sign and --maximize",
            *(name, best_known),
        )
    return energy


def save_series(
    name: str, columns: Mapping[str, Sequence[Any]], *, store: StoreLike = None
) -> None:
    """Store a series' summary. The view `series` shows the latest of each name."""
    import pandas as pd

    lines, time = pd.DataFrame(columns).to_json(orient="records", double_precision=15), now()
    Store(store).add(
        SeriesRow(name=name, position=position, cells=json.dumps(cells), created_utc=time)
        for position, cells in enumerate(json.loads(lines))
    )
