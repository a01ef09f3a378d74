"""Which stored runs `--problem`, `--solver`, `--suite` and `--tag` mean."""

import json
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from isingbench.arrays import Array
from isingbench.bench.planning.catalogue import ProblemLike, sources
from isingbench.errors import InputError, unknown
from isingbench.problems.interface import FAMILIES
from isingbench.solvers.interface import SOLVERS
from isingbench.specs import Locator, as_list, patterns, split_spec, typed_values
from isingbench.store.folder import Store
from isingbench.store.packing import among, numbers

COLUMNS = (
    *("problem", "problem_hash", "model_hash", "family", "family_params"),
    *("solver", "params", "time_limit"),
)


def matching(
    runs: pa.Table,
    problem: str | Sequence[str],
    solver: str | Sequence[str],
    suite: str | Path | None,
    store: Store,
    tag: str | Sequence[str] = (),
) -> Array:
    """A mask of `runs`, which has `COLUMNS`."""
    mask = np.ones(len(runs), bool)
    if problem:
        mask &= np.any([_of_problem(runs, text, store) for text in as_list(problem)], axis=0)
    if solver:
        mask &= np.any([_of_solver(runs, text) for text in as_list(solver)], axis=0)
    if suite is not None:
        mask &= _of_suite(runs, suite, store)
    if tag:
        mask &= _tagged(runs, as_list(tag), store)
    return mask


def _among(runs: pa.Table, column: str, values: Collection[str]) -> Array:
    return np.asarray(among(runs[column], values), bool)


def _where(runs: pa.Table, column: str, test: Callable[[str], bool]) -> Array:
    return _among(runs, column, list(filter(test, runs[column].unique().drop_null().to_pylist())))


def _called(runs: pa.Table, column: str, name: str) -> Array:
    """A plug-in is found by its file's name without the folder, or else by its own name alone."""
    wanted = Locator.parse(name).short
    mask = _where(runs, column, lambda stored: Locator.parse(stored).short == wanted)
    return mask if mask.any() else _where(runs, column, lambda s: Locator.parse(s).name == name)


def _agreeing(runs: pa.Table, column: str, wanted: Sequence[dict[str, object]]) -> Array:
    def agrees(text: str) -> bool:
        stored = json.loads(text).items()
        return any(pattern.items() <= stored for pattern in wanted)

    return _where(runs, column, agrees)


def _of_problem(runs: pa.Table, text: str, store: Store) -> Array:
    """A spec with a size is that problem. Without one it is all that agree in the keys given."""
    labelled, refusal = _among(runs, "problem", [text]), None
    try:
        if (members := _called(runs, "family", text)).any() or text in FAMILIES.built_in:
            return np.asarray(labelled | members)
        exact = labelled | _on(runs, [text], store)
    except InputError as error:
        refusal, exact = error, labelled  # its file may have gone, while its runs remain
    with suppress(InputError):
        name, values = split_spec(text)
        family = FAMILIES.get(name)
        if values and not (family.size in values and exact.any()):
            wanted = patterns(name, family.params, values)
            exact = exact | _called(runs, "family", name) & _agreeing(runs, "family_params", wanted)
    if refusal and not exact.any():
        raise refusal
    return np.asarray(exact)


def _on(runs: pa.Table, problems: Sequence[ProblemLike], store: Store) -> Array:
    """The runs on these very problems. A library's instance is known without its file."""
    found = [source for text in problems for source in sources(text, store)]
    models = [model for source in found for model in source.library_models]
    hashes = [source.build().content_hash for source in found if not source.library_models]
    return np.asarray(_among(runs, "problem_hash", hashes) | _among(runs, "model_hash", models))


def _of_solver(runs: pa.Table, text: str) -> Array:
    name, values = split_spec(text)
    mask = _called(runs, "solver", name)
    if not (mask.any() or name in SOLVERS.names or Locator.parse(name).file):
        raise unknown("solver", name, [*SOLVERS.names, *runs["solver"].unique().to_pylist()])
    if values and not (name in SOLVERS.names or Locator.parse(name).file):
        mask &= _agreeing(runs, "params", [typed_values(values)])  # it was recorded elsewhere
    elif values:
        mask &= _agreeing(runs, "params", patterns(name, SOLVERS.get(name).params, values))
    return mask


def _tagged(runs: pa.Table, tags: Sequence[str], store: Store) -> Array:
    marks = store.marks()
    used = sorted({mark.tag for mark in marks if mark.tag})
    if unused := [tag for tag in tags if tag not in used]:
        raise unknown("tag", unused[0], used)
    return _among(runs, "run_id", [mark.run_id for mark in marks if mark.tag in tags])


def _of_suite(runs: pa.Table, suite: str | Path, store: Store) -> Array:
    from isingbench.bench.planning.grid import suite_grids

    mask = np.zeros(len(runs), bool)
    limits = np.nan_to_num(numbers(runs["time_limit"]))
    for grid in suite_grids(suite):
        inside = _on(runs, grid.problems, store)
        inside &= np.isin(limits, [limit or 0 for limit in grid.time_limits])
        for setting in grid.settings():
            same = _called(runs, "solver", setting.method.name)
            mask |= inside & same & _among(runs, "params", [setting.params_json])
    return mask
