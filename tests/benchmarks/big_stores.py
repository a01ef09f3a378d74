"""Stores of many runs, made by copying a few real ones with new ids, seeds and results.

`python -m tests.benchmarks.big_stores FOLDER PROBLEMS SETTINGS SEEDS` writes one.
"""

import json
import sys

import numpy as np
import pyarrow as pa

import isingbench
from isingbench.store.folder import Store

_ROWS_AT_ONCE = 50_000


def fill(folder, problems, settings, seeds):
    """`sa` on 4 x 4 glasses: a leaderboard of `problems` tables, each of `settings` rows."""
    store, random = Store(folder), np.random.default_rng(0)
    spec = f"spin-glass:L=4,seed=0..{problems - 1}"
    isingbench.run(spec, "sa:sweeps=1,reads=1", threads=1, baseline=False, store=store)
    runs = store.read("runs").sort_by("problem")
    states = store.read("states").slice(0, 1)
    params = json.loads(runs["params"][0].as_py())
    specs = pa.array(f"sa:sweeps={1 + n},reads=1" for n in range(settings))
    texts = pa.array(json.dumps(params | {"sweeps": 1 + n}) for n in range(settings))
    total, last = problems * settings * seeds, runs["created_utc"].to_numpy().max()
    for start in range(problems, total, _ROWS_AT_ONCE):
        numbers = np.arange(start, min(total, start + _ROWS_AT_ONCE))
        seed, setting, problem = np.unravel_index(numbers, (seeds, settings, problems))
        rows, seconds = runs.take(problem), (1 + setting) * random.uniform(1, 2, len(numbers))
        fresh = {
            "run_id": _hexadecimal(random, len(rows), 16),
            "key": _hexadecimal(random, len(rows), 32),
            "seed": seed,
            "solver_spec": specs.take(setting),
            "params": texts.take(setting),
            "energy": -30.0 + 2 * random.poisson(2 / (1 + setting)),
            "seconds": seconds,
            "cpu_seconds": seconds,
            "cpu_share": random.uniform(0.9, 1, len(rows)),
            "time_to_best": seconds * random.random(len(rows)),
            "metrics": [f'{{"work": {work}}}' for work in (1e9 * seconds).astype(int)],
            "created_utc": last + numbers.astype("timedelta64[us]"),
            "sequence": last.astype(np.int64) + numbers,
        }
        store.append("states", _with(states.take(0 * numbers), {"run_id": fresh["run_id"]}))
        store.append("runs", _with(rows, fresh))
    return store.path


def _hexadecimal(random, count, digits):
    return np.frombuffer(random.bytes(count * digits // 2).hex().encode(), f"S{digits}")


def _with(rows, columns):
    for name in columns.keys() & rows.column_names:
        field = rows.schema.field(name)
        values = pa.array(columns[name]).cast(field.type)
        rows = rows.set_column(rows.schema.get_field_index(name), field, values)
    return rows


if __name__ == "__main__":
    fill(sys.argv[1], *map(int, sys.argv[2:]))
