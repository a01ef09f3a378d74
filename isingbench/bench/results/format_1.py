"""Runs stored in format 1, read as if they had been recorded today. No file is changed.

Those rows have a tolerance of 1e-11 of the problem's terms, no family, `toggle` as a ground-state
solver, and an exact Tc for any lattice with equal couplings.
"""

import itertools
import json
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from isingbench.arrays import Floats
from isingbench.bench.planning.catalogue import Instance, Source, is_built_in, sources
from isingbench.bench.planning.stored_problems import stored_problem
from isingbench.bench.results.frames import distinct, lasts, numbered
from isingbench.errors import BenchError
from isingbench.problems.interface import FAMILIES
from isingbench.sources import digest
from isingbench.specs import Locator, format_spec, split_spec
from isingbench.store.folder import Store
from isingbench.store.packing import (
    Column,
    among,
    gathered,
    mapped,
    numbers,
    pack,
    plain,
    replaced,
)
from isingbench.store.records import SCHEMAS

NEEDS = (
    *("source_code", "problem", "problem_hash", "solver", "task", "energy", "lower_bound"),
    *("target", "tolerance", "status", "seconds"),
)
"""The columns that `upgraded` reads."""
_ALSO_READ = ("run_id", "tc_error", "solver_spec", "code", "time_to_best", "time_to_target")
_FACTS = (
    *("tolerance", "unresolved", "tc_exact", "objective_scale", "published_energy"),
    *("known_optimum", "family", "family_params", "ensemble", "size"),
)


def summing_error(instance: Instance) -> float:
    """How far an energy that was summed in plain float64 may be from the same one today."""
    reach = instance.magnitude + abs(instance.offset)
    return 4 * math.ulp(reach) if instance.tolerance else 0.0


def upgraded(runs: pa.Table, store: Store) -> pa.Table:
    """Packed `runs`, with each column that it has brought up to date."""
    if not runs["source_code"].null_count:
        return runs
    is_old = np.asarray(runs["source_code"].is_null())
    old = runs.select([name for name in runs.column_names if name in {*NEEDS, *_ALSO_READ}])
    for name, values in _changes(old if is_old.all() else old.filter(is_old), store):
        if name in runs.column_names:
            column = replaced(runs[name], is_old, values)
            runs = runs.set_column(runs.schema.get_field_index(name), name, column)
    return runs


def _changes(old: pa.Table, store: Store) -> Iterator[tuple[str, Column]]:
    def changed(column: Column, where: Column, value: object) -> Column:
        mask, kind = np.asarray(where.fill_null(False)), plain(column[:0]).type
        return replaced(column, mask, pa.repeat(pa.scalar(value, kind), int(mask.sum())))

    facts = _facts_by_run(old, store)
    facts["tc_exact"] = changed(facts["tc_exact"], among(old["task"], ["ground-state"]), None)
    yield from facts.items()
    yield "task", changed(old["task"], among(old["solver"], ["toggle"]), "toggling")
    energy, tolerance = old["energy"].to_numpy(), numbers(facts["tolerance"])
    closed = energy <= numbers(old["lower_bound"]) + tolerance
    closed &= np.asarray(facts["unresolved"].is_null())
    yield "proven", pa.array(closed, mask=np.isnan(energy))
    yield "status", changed(old["status"], pc.invert(pc.greater_equal(old["seconds"], 0)), "failed")
    if "tc_error" in old.column_names:  # the tutorial's left out the bias of one small lattice
        is_tutorial = partial(pc.match_substring_regex, pattern="^classifier:.*preset=tutorial")
        yield "tc_error", changed(old["tc_error"], mapped(old["solver_spec"], is_tutorial), None)
    yield "target", pa.array(target := _targets(old), from_pandas=True)
    if "code" in old.column_names:
        yield "source_code", mapped(old["code"], partial(_source_codes, store=store))
    if "time_to_best" in old.column_names:
        levels = {"time_to_best": energy + tolerance, "time_to_target": target + tolerance}
        yield from _first_reached(old, levels, store)


def source_of(problem_hash: str, label: str, store: Store) -> Source:
    """How to get a stored run's problem: from its label if that is a built-in spec."""
    if is_built_in(label):
        with suppress(BenchError):
            source = sources(label, store)[0]
            if Instance.of(source).problem_hash == problem_hash:
                return source
    return Source(label, partial(stored_problem, problem_hash, store))


def _targets(old: pa.Table) -> Floats:
    """Undo the rounding of `--target optimum`, which was to a sixteenth of the old tolerance."""
    problems, target = pack(old["problem_hash"]).indices.to_numpy(), numbers(old["target"])
    lowest = np.full(int(problems.max()) + 1, np.nan)
    np.fmin.at(lowest, problems, old["energy"].to_numpy())
    is_optimum = abs(target - lowest[problems]) <= numbers(old["tolerance"]) / 32
    return np.where(is_optimum, lowest[problems], target)


def _source_codes(codes: pa.Array, store: Store) -> pa.Array:
    """`code` was the source's hash, hashed again with the versions of any declared libraries."""
    names = ["solver", "code", "libraries"]
    parts = gathered(store.parts("runs", names, packed=names))
    rows = pd.concat(distinct(part.to_pandas(), names).astype(str) for part in parts)
    of_source: dict[str, str] = {}
    for _, theirs in rows.groupby("solver"):
        for text, source in itertools.product(set(theirs["libraries"]), set(theirs["code"])):
            # A declared library was one of those that every run recorded, or came after them.
            versions = list(json.loads(text).values())
            declared = [versions[n:][:count] for n in range(len(versions)) for count in (1, None)]
            of_source |= {digest(source, some)[:12]: source for some in declared}
    return pa.array([of_source.get(code, code) for code in codes.to_pylist()])


def _facts_by_run(old: pa.Table, store: Store) -> dict[str, Column]:
    places = old.select(["problem_hash", "problem"]).to_pandas()
    place = numbered(places, list(places))
    pairs = places.iloc[lasts(place)].itertuples(index=False)
    found = [_facts(problem_hash, label, store) for problem_hash, label in pairs]
    table = pa.Table.from_pylist(found, pa.schema(map(SCHEMAS["runs"].field, _FACTS)))
    return {name: pack(table[name]).take(place) for name in _FACTS}


def _facts(problem_hash: str, label: str, store: Store) -> dict[str, Any]:
    try:
        instance = Instance.of(source_of(problem_hash, label, store))
    except BenchError:
        return {"tolerance": 0.0, "unresolved": "the store has lost its problem"}
    return {
        "tolerance": instance.tolerance + summing_error(instance),
        "unresolved": instance.unresolved,
        "tc_exact": instance.known.tc,
        "known_optimum": instance.known.optimum,
        "published_energy": instance.published_energy,
        "objective_scale": instance.objective and instance.objective.scale,
        **(instance.family_columns or _family_in(label)),
    }


def _family_in(label: str) -> dict[str, Any]:
    """A plug-in's label gave its size first, then what differed from the defaults."""
    with suppress(BenchError):
        name, texts = split_spec(label)
        if Locator.parse(name).file or name in FAMILIES.names:
            values = {key: _value(text) for key, text in texts.items()}
            size = next(iter(values.values()), None)
            shared = {key: texts[key] for key in list(texts)[1:] if key != "seed"}
            return {
                "family": name,
                "family_params": json.dumps(values, sort_keys=True),
                "ensemble": format_spec(name, shared),
                "size": size if type(size) is int else None,
            }
    return {}


def _value(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return text


def _first_reached(
    old: pa.Table, levels: Mapping[str, Floats], store: Store
) -> Iterator[tuple[str, Column]]:
    """By column, when each run's trace first fell to its level. Without a trace it is kept."""
    times = {name: old[name].to_numpy().copy() for name in levels if name in old.column_names}
    parts = store.parts("states", ["run_id", "trace_seconds", "trace_energies"])
    # Each lot is looked for among all the runs, so there are only a few.
    for traces in gathered(parts, len(old) // 8):
        place = pc.index_in(old["run_id"], traces["run_id"]).fill_null(-1).to_numpy()
        runs = np.flatnonzero(place >= 0)
        theirs = traces.select(["trace_seconds", "trace_energies"]).take(place[runs])
        seconds, energies = (pc.list_flatten(column).to_numpy() for column in theirs.columns)
        run = runs[pc.list_parent_indices(theirs["trace_energies"]).to_numpy()]
        for name, first in times.items():
            first[runs], low = np.nan, energies <= levels[name][run]
            np.fmin.at(first, run[low], seconds[low])
    return ((name, pa.array(first, from_pandas=True)) for name, first in times.items())
