"""The store as users read it. What depends on a baseline is derived here."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from isingbench.arrays import Array
from isingbench.bench.results.frames import as_series, json_reader
from isingbench.bench.results.references import baselines, read_runs, score
from isingbench.bench.statistics.seeds import is_late, is_starved, lateness
from isingbench.errors import BenchError
from isingbench.store.files import Where
from isingbench.store.folder import Store, StoreLike
from isingbench.store.packing import (
    Column,
    as_columns,
    as_texts,
    mapped,
    numbers,
    plain,
    release_memory,
    replaced,
    slices,
)
from isingbench.store.records import SCHEMAS

_FIRST_COLUMNS = [
    *("run_id", "problem", "n_spins", "solver", "params", "seed", "status", "seconds"),
    *("time_to_target", "energy", "energy_per_spin", "mean_energy_per_spin"),
    *("std_energy_per_spin", "delta_over_sigma", "lower_bound", "proven", "objective"),
    *("tc", "tc_error", "toggles"),
]
_VIEWS = {
    "traces": "SELECT run_id, unnest(trace_seconds) AS seconds, unnest(trace_energies) AS energy"
    " FROM states",
    "series": "SELECT * EXCLUDE (id, sequence) FROM series_history"
    " QUALIFY created_utc = arg_max(created_utc, sequence) OVER (PARTITION BY name)",
}


def query(sql: str, *, store: StoreLike = None) -> pd.DataFrame:
    """Run SQL on the store's tables: runs, traces, states, curves, names, baselines and more."""
    from isingbench.store.sql import select

    opened = Store.to_read(store)
    # Only the tables that the text names are read; the rest are there, empty, for SHOW TABLES.
    words = set(re.findall(r"\w+", sql.lower()))
    named = words | {"states" * ("traces" in words), "series" * ("series_history" in words)}
    tables = {
        name: opened.read(name, retracted=True)
        if name in named - {"runs"}
        else schema.empty_table()
        for name, schema in SCHEMAS.items()
    }
    tables["series_history"] = tables.pop("series")
    tables["runs"] = _whole_runs(opened, None if "runs" in named else ("run_id", []))
    tables["baselines"] = _baselines_in_force(opened)
    return select(sql, tables, _VIEWS).to_pandas(integer_object_nulls=True)


def scored(runs: pa.Table, store: Store) -> pa.Table:
    """`runs` with `energy_per_spin`, `delta_over_sigma` and `starved`."""
    known = _baselines_in_force(store)
    models = known["model_hash"].combine_chunks()
    places = mapped(runs["model_hash"], lambda hashes: pc.index_in(hashes, models))
    terms = runs.select(["energy", "n_spins", "tolerance", "cpu_share"])
    parts = []
    for some in slices(terms.append_column("baseline", places)):
        energy, n_spins, tolerance, cpu_share = map(numbers, some.columns[:4])
        mu, sigma = (numbers(known[name].take(some["baseline"])) for name in ("mu", "sigma"))
        derived = {
            "energy_per_spin": energy / n_spins,
            "delta_over_sigma": score(energy, n_spins, tolerance, mu, sigma),
            "starved": is_starved(cpu_share),
        }
        parts.append(pa.table({k: pa.array(v, from_pandas=True) for k, v in derived.items()}))
    return pa.table(as_columns(runs) | as_columns(pa.concat_tables(parts)))


def runs_frame(store: Store, run_ids: Sequence[str] | Column) -> pd.DataFrame:
    """These runs, in this order, with their JSON columns as dicts."""
    wanted = as_texts(run_ids)
    columns = as_columns(_whole_runs(store, ("run_id", wanted)))
    order = pc.index_in(wanted, columns["run_id"])
    if order.null_count:
        raise BenchError("a recorded run cannot be read back; run: bench store verify")
    shared = cache(json.loads)  # thousands of runs have the same libraries and dependencies
    readers: dict[str, Callable[[Any], Any]] = {"tags": list}
    readers |= dict.fromkeys(("params", "metrics"), json_reader())
    readers |= dict.fromkeys(("family_params", "libraries", "dependencies"), shared)
    frame = {}
    for name in list(columns):
        release_memory()
        column = columns.pop(name).take(order)
        if read := readers.get(name):
            values = (value for some in slices(column) for value in plain(some).to_pylist())
            frame[name] = pd.Series([value and read(value) for value in values], dtype=object)
        elif name in ("toggles", "curves"):
            frame[name] = plain(column).to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        else:
            frame[name] = as_series(column)
    return pd.DataFrame(frame, copy=False)


def _with_late_reasons(runs: pa.Table) -> pa.Table:
    """`runs`, in which one that ended well but counts as a miss for being late says so."""
    arrivals = pc.coalesce(runs["time_to_target"], runs["time_to_best"]).to_numpy()
    limits = numbers(runs["time_limit"])
    late = is_late(arrivals, limits) & runs["reason"].is_null().to_numpy()
    texts = pa.array(map(lateness, arrivals[late], limits[late]), pa.string())
    reasons = replaced(runs["reason"], late, texts)
    return runs.set_column(runs.schema.get_field_index("reason"), "reason", reasons)


def _whole_runs(store: Store, where: Where | None) -> pa.Table:
    """Runs with all their stored and derived columns, the retracted ones included."""
    runs = read_runs(store, None, where, retracted=True)
    runs = _with_marks(_with_late_reasons(scored(runs, store)), store)
    return runs.select(list(dict.fromkeys([*_FIRST_COLUMNS, *runs.column_names])))


def _with_marks(runs: pa.Table, store: Store) -> pa.Table:
    """`runs` with `tags` and the reason why each is `retracted`, which are null for most."""
    tags: dict[str, list[str]] = defaultdict(list)
    reasons = {}
    for mark in store.marks():
        if mark.tag is None:
            reasons[mark.run_id] = mark.reason
        elif mark.tag not in tags[mark.run_id]:
            tags[mark.run_id].append(mark.tag)
    for name, by_run, kind in (
        ("retracted", reasons, pa.string()),
        ("tags", tags, pa.list_(pa.string())),
    ):
        places = pc.index_in(runs["run_id"], pa.array(by_run.keys(), pa.string()))
        runs = runs.append_column(name, pa.array(by_run.values(), kind).take(places))
    return runs


def _baselines_in_force(store: Store) -> pa.Table:
    columns = ("model_hash", "protocol", "reads", "mu", "sigma")
    schema = pa.schema([SCHEMAS["baselines"].field(name) for name in columns])
    return pa.Table.from_pylist(list(map(vars, baselines(store).values())), schema)


def mark_cached(runs: pd.DataFrame, cached: bool | Sequence[bool] | Array) -> None:
    """Say, beside each run's status, whether the store held it already."""
    runs.insert(runs.columns.get_loc("status") + 1, "cached", cached)
