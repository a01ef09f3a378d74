"""`export_best`: a folder of problems and their best states, which anyone can verify."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from isingbench.bench.results import selection
from isingbench.bench.results.lookup import StoredRun, load_runs
from isingbench.bench.results.references import read_runs
from isingbench.errors import InputError
from isingbench.outputs import create_text
from isingbench.problems.files import write_csv, write_problem
from isingbench.store.folder import Store, StoreLike

_VERIFIER = Path(__file__).with_name("verify.py")


def export_best(
    out: str | Path, problem: str | Sequence[str] = (), *, store: StoreLike = None
) -> pd.DataFrame:
    """Write each problem's lowest stored state into the new folder `out`, and return `best.csv`."""
    opened, folder = Store.to_read(store), Path(out).expanduser()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is no empty folder; give a new one")
    runs = read_runs(opened, [*selection.COLUMNS, "energy", "seconds"])
    chosen = selection.matching(runs, problem, (), None, opened)
    found = runs.select(["run_id", "problem", "model_hash", "energy", "seconds"]).to_pandas()
    found = found[chosen & found["energy"].notna()].sort_values(["energy", "seconds"])
    best = found.drop_duplicates("model_hash").astype({"problem": str}).sort_values("problem")
    if best.empty:
        raise InputError(f"{opened.path} has no state of such a problem; first use bench run")
    stored = load_runs(best["run_id"].tolist(), opened)
    table = pd.DataFrame([_written(run, folder) for run in stored])
    with create_text(folder / _VERIFIER.name) as stream:
        stream.write(_VERIFIER.read_text("utf-8"))
    write_csv(folder / "best.csv", {name: table[name].tolist() for name in table})
    return table


def _written(run: StoredRun, folder: Path) -> dict[str, Any]:
    row, problem, reference, objective = run.row, run.problem, run.reference, run.problem.objective
    if run.state is None:
        raise InputError(f"the store has lost run {row['run_id']}'s state; run: bench store verify")
    words = re.sub(r"[^A-Za-z0-9]+", "-", row["problem"].rpartition("/")[2])[:60].strip("-")
    stem = f"{words or 'problem'}-{problem.model_hash[:8]}"
    # Without labels, the spins are numbered as the state's lines are.
    write_problem(replace(problem, labels=None), folder / f"{stem}.ising", "ising")
    columns = {"state": run.state} | ({} if problem.labels is None else {"labels": problem.labels})
    for suffix, column in columns.items():
        with create_text(folder / f"{stem}.{suffix}") as stream:
            stream.writelines(f"{value}\n" for value in column.tolist())
    is_lowest = row["energy"] <= reference.energy + problem.tolerance
    return {
        "problem": row["problem"],
        "n_spins": problem.n_spins,
        "energy": row["energy"],
        "objective_name": objective and objective.name,
        "objective": objective and objective.of_energy(row["energy"]),
        "proven": bool(is_lowest and reference.proven),
        "best_known_energy": reference.energy,
        "solver": row["solver_spec"].rpartition("/")[2]
        if "/" in row["solver"]
        else row["solver_spec"],
        "seed": row["seed"],
        "seconds": row["seconds"],
        "machine": row["machine"],
        "run_id": row["run_id"],
        "instance_file": f"{stem}.ising",
        "state_file": f"{stem}.state",
        "offset": problem.offset,
        "objective_scale": objective and objective.scale,
        "objective_shift": objective and objective.shift,
        "model_hash": problem.model_hash,
    }
