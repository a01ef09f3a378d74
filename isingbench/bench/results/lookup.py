"""One stored run: finding it, showing it, and exporting its state or samples."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from isingbench.arrays import Array, Floats, Spins, Table, unpacked
from isingbench.bench.results.format_1 import source_of
from isingbench.bench.results.references import Reference, baselines, references_of
from isingbench.bench.results.views import mark_cached, runs_frame
from isingbench.bench.tables.cells import Row, plain_rows
from isingbench.bench.tables.labels import Labels, labelled
from isingbench.errors import InputError, unknown
from isingbench.outputs import check_outputs, create_file
from isingbench.problems.model import Problem
from isingbench.solvers.thermo.samples import sample_arrays
from isingbench.specs import Locator, is_file
from isingbench.store.folder import Store, StoreLike, oldest_first
from isingbench.store.records import Curve, State

_RUNS_AT_ONCE = 256


@dataclass(frozen=True)
class StoredRun:
    """A run's row, with what was stored beside it."""

    row: Row
    """As `bench show --json` prints it: `params` and `metrics` are dicts."""
    problem: Problem
    state: Spins | None
    tables: Mapping[str, Table]
    """The solver's own, and `trace`: the seconds and energy of each improvement."""
    energies: Floats = field(default_factory=lambda: np.empty(0))
    """The total energies of the returned states; of more than 1,024, that many quantiles."""
    baseline: Floats = field(default_factory=lambda: np.empty(0))
    """The energies per spin of the SA baseline's reads."""
    reference: Reference = field(default_factory=Reference)
    states: Spins | None = None
    """(reads, spins): every returned state, if the run was made with `keep_states`."""

    @property
    def files(self) -> list[Path | str]:
        """The files that it was made from, as far as they still exist."""
        row, solver_file = self.row, Locator.parse(self.row["solver_source"]).file
        read = (name.partition(":") for name in row["dependencies"])
        named = [path for kind, _, path in read if kind in ("file", "here", "input")]
        named += [row["problem_file"] or row["problem"], solver_file or ""]
        named += map(str, (row["family_params"] or {}).values())
        return list(filter(is_file, named))


def show(
    run_id: str,
    *,
    plot: str | Path | None = None,
    width: str | float | None = None,
    label: Labels = (),
    store: StoreLike = None,
) -> pd.DataFrame:
    """The run's row. `plot` names a file for its picture, whose numbers go beside it as CSV."""
    if plot is None and (width or label):
        raise InputError("--width and --label do nothing here; add --plot")
    opened = Store.to_read(store)
    full_id = find_run(run_id, opened)
    if plot is not None:
        from isingbench.bench.plots import run_figure
        from isingbench.bench.plots.journal import inches, save_run_figure

        run = load_run(full_id, opened)
        check_outputs([plot], run.files)
        labelled(pd.Series([run.row["solver_spec"]]), label)  # which refuses another solver's
        save_run_figure(run_figure(run, inches(width), label), plot)
    frame = runs_frame(opened, [full_id])
    mark_cached(frame, True)
    return frame


def find_run(run_id: str, store: Store) -> str:
    """The whole id for an id or its first characters. `last` is the latest run."""
    ids = oldest_first(store.read("runs", ["sequence"], retracted=True))["run_id"]
    if run_id == "last" and len(ids):
        return str(ids[-1])
    found = ids.filter(pc.starts_with(ids, run_id)).to_pylist()
    if not found:
        raise InputError(
            f"{store.path} has no run {run_id!r}; "
            "list them with: bench query 'SELECT run_id, problem, solver FROM runs'"
        )
    if len(found) > 1:
        raise InputError(f"{len(found)} runs start with {run_id!r}; give more of the id")
    return str(found[0])


def load_run(run_id: str, store: StoreLike = None) -> StoredRun:
    """A run with its problem, best state and tables."""
    opened = Store.to_read(store)
    return next(load_runs([find_run(run_id, opened)], opened))


def load_runs(run_ids: Sequence[str], store: Store) -> Iterator[StoredRun]:
    """`load_run` for whole ids. Each table is searched once for many of them."""
    for start in range(0, len(run_ids), _RUNS_AT_ONCE):
        where = "run_id", run_ids[start : start + _RUNS_AT_ONCE]
        rows = plain_rows(runs_frame(store, where[1]))
        models = {row["model_hash"] for row in rows}
        references, scored_by = references_of(store, models), baselines(store, models)
        curves = sorted(store.records(Curve, where), key=lambda curve: curve.id)
        states = {kept.run_id: kept for kept in store.records(State, where)}
        for row in rows:
            run_id, model = row["run_id"], row["model_hash"]
            problem = source_of(row["problem_hash"], row["problem"], store).build()
            tables = _tables(curve for curve in curves if curve.run_id == run_id)
            run = StoredRun(row, problem, None, tables, reference=references[model])
            if baseline := scored_by.get(model):
                run = replace(run, baseline=np.array(baseline.quantiles))
            yield _with_states(run, states[run_id]) if run_id in states else run


def _tables(curves: Iterable[Curve]) -> dict[str, Table]:
    tables: dict[str, dict[str, Array]] = {}
    for curve in curves:
        values = np.array(curve.texts or curve.integers or curve.numbers or [])
        tables.setdefault(curve.table_name, {})[curve.column_name] = values.astype(curve.dtype)
    return dict(tables)


def _with_states(run: StoredRun, kept: State) -> StoredRun:
    n_spins = run.row["n_spins"]
    trace = {"seconds": np.array(kept.trace_seconds), "energy": np.array(kept.trace_energies)}
    return replace(
        run,
        state=unpacked(kept.bits, n_spins)[0],
        states=None if kept.all_bits is None else unpacked(kept.all_bits, n_spins),
        tables={**run.tables, "trace": run.tables.get("trace", trace)},
        energies=np.array(kept.energies),
    )


def export_run(
    run_id: str, out: str | Path, *, table: str | None = None, store: StoreLike = None
) -> None:
    """Write a run's best state, or one of its tables, as CSV."""
    from isingbench.problems.files import state_table, write_csv

    run = load_run(run_id, store)
    check_outputs([out], run.files)
    if table is not None:
        if table not in run.tables:
            raise unknown("table", table, run.tables)
        write_csv(out, dict(run.tables[table]))
    elif run.state is None:
        names = f"; export a --table instead: {', '.join(run.tables)}" if run.tables else ""
        raise InputError(f"run {run_id} has no state{names}")
    else:
        write_csv(out, state_table(run.problem, run.state))


def load_samples(run_id: str, store: StoreLike = None) -> dict[str, Array]:
    """The `states` (samples, spins) that a run kept, with `temperature` and `equilibrated`."""
    return _samples_of(load_run(run_id, store))


def export_samples(run_id: str, out: str | Path, *, store: StoreLike = None) -> dict[str, int]:
    """Write `load_samples` as `.npz`. Counts the `samples`, and the `unequilibrated` ones."""
    if Path(out).suffix.lower() != ".npz":
        raise InputError(f"samples are written as .npz, which {out} is not; name it FILE.npz")
    run = load_run(run_id, store)
    check_outputs([out], run.files)
    arrays: dict[str, Any] = _samples_of(run)
    with create_file(Path(out)) as partial, partial.open("wb") as stream:
        np.savez_compressed(stream, **arrays)
    return {
        "samples": len(arrays["states"]),
        "unequilibrated": int((~arrays["equilibrated"]).sum()),
    }


def _samples_of(run: StoredRun) -> dict[str, Array]:
    if not run.tables.get("samples", {}).keys() >= {"state", "temperature", "equilibrated"}:
        raise InputError(f"run {run.row['run_id'][:8]} kept no samples; run thermo with keep=N")
    return sample_arrays(run.tables["samples"], run.problem.n_spins)
