"""What runs are measured against: optima, best known energies, baselines and exact Tc."""

import json
import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from isingbench.bench.baseline import PROTOCOL
from isingbench.problems.model import Problem
from isingbench.store.folder import Store

SHIPPED_FILE = Path(__file__).with_name("references.json")
REFERENCE_COLUMNS = ("model_hash", "energy", "lower_bound", "tolerance")
_TC_OVER_J = {
    "square": 2 / math.log(1 + math.sqrt(2)),
    "triangular": 4 / math.log(3),
    "honeycomb": 2 / math.log(2 + math.sqrt(3)),
}


@dataclass(frozen=True)
class Reference:
    """The lowest known energy of a model, and the highest bound below which there is none."""

    energy: float = math.inf
    lower_bound: float = -math.inf
    tolerance: float = 0.0

    @property
    def refuted(self) -> bool:
        return self.energy < self.lower_bound - 2 * self.tolerance

    @property
    def proven(self) -> bool:
        return self.energy <= self.lower_bound + self.tolerance and not self.refuted

    def contradiction(self, label: str) -> str:
        return (
            f"{label} has a state of energy {self.energy!r}, below the proven bound "
            f"{self.lower_bound!r}: a bound is wrong. Find it with: bench query "
            '"SELECT run_id, solver, lower_bound FROM runs WHERE lower_bound IS NOT NULL"'
        )


@cache
def shipped() -> dict[str, dict[str, Any]]:
    """By model hash, the baselines and proven optima that come with the package."""
    return {row["model_hash"]: row for row in json.loads(SHIPPED_FILE.read_text())}


def references(store: Store, runs: pa.Table) -> dict[str, Reference]:
    """For each model in `runs`, which has `REFERENCE_COLUMNS`, and each that has a known value."""
    extremes = [("energy", "min"), ("lower_bound", "max"), ("tolerance", "max")]
    known = [
        (row["model_hash"], row["energy_min"], row["lower_bound_max"], row["tolerance_max"])
        for row in runs.group_by("model_hash").aggregate(extremes).to_pylist()
    ]
    known += [(model, row["optimum"], row["optimum"], 0.0) for model, row in shipped().items()]
    # The latest value counts, so that a mistyped one can be corrected.
    published = {
        row["model_hash"]: row["best_known_energy"]
        for row in store.rows("names")
        if row["best_known_energy"] is not None
    }
    found: dict[str, Reference] = {}
    for model, energy, bound, tolerance in known:
        old = found.get(model, Reference())
        found[model] = Reference(
            min(old.energy, math.inf if energy is None else energy),
            max(old.lower_bound, -math.inf if bound is None else bound),
            max(old.tolerance, tolerance),
        )
    for model, energy in published.items():
        old = found.get(model, Reference())
        # A published value is only a claim, and is often rounded: a bound outweighs it.
        if old.lower_bound - old.tolerance <= energy < old.energy:
            found[model] = Reference(energy, old.lower_bound, old.tolerance)
    return found


def references_of(store: Store, models: Collection[str]) -> dict[str, Reference]:
    found = references(store, store.read("runs", REFERENCE_COLUMNS, ("model_hash", models)))
    return {model: found.get(model, Reference()) for model in models}


def baselines(store: Store, *, quantiles: bool = False) -> dict[str, dict[str, Any]]:
    """By model hash, the baseline in force: the shipped one, or else the store's first."""
    columns = ["model_hash", "protocol", "reads", "mu", "sigma", "created_utc"]
    stored = store.read("baselines", [*columns, "quantiles"] if quantiles else columns)
    stored = stored.filter(pc.equal(stored["protocol"], PROTOCOL))
    rows = stored.sort_by([("created_utc", "descending")]).to_pylist()
    return {row["model_hash"]: row for row in rows} | shipped()


def exact_tc(problem: Problem) -> float | None:
    """The critical temperature of the infinite lattice, for a uniform ferromagnet."""
    lattice, couplings = problem.lattice, problem.couplings
    if lattice is None or lattice.size < 3 or problem.fields.any() or not len(couplings):
        return None
    if couplings[0] > 0 or (couplings != couplings[0]).any():
        return None
    return float(-couplings[0] * _TC_OVER_J[lattice.kind])
