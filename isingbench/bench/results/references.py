"""What runs are measured against: optima, best known energies and SA baselines."""

import json
import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from isingbench.bench.results import format_1
from isingbench.bench.results.baseline import PROTOCOL
from isingbench.bench.running.context import rounding_of
from isingbench.scores import delta_over_sigma
from isingbench.store.files import Where
from isingbench.store.folder import Store, oldest_first
from isingbench.store.packing import Column, among, unpacked
from isingbench.store.records import SCHEMAS, Baseline, Name

SHIPPED_FILE = Path(__file__).with_name("references.json")
REFERENCE_COLUMNS = (
    *("model_hash", "n_spins", "energy", "lower_bound", "known_optimum"),
    *("published_energy", "tolerance", "unresolved"),
)


@dataclass
class Reference:
    """The lowest known energy of a model, and the bounds that have been claimed for it."""

    energy: float = math.inf
    bounds: set[float] = field(default_factory=set)
    tolerance: float = 0.0
    unresolved: bool = False
    n_spins: int = 0
    baseline: Baseline | None = None
    published: float = math.inf

    @property
    def refuted(self) -> set[float]:
        """Bounds that lie above a known state. They count for nothing."""
        return {bound for bound in self.bounds if bound > self.energy + 2 * self.tolerance}

    @property
    def lower_bound(self) -> float:
        return max(self.bounds - self.refuted, default=-math.inf)

    @property
    def proven(self) -> bool:
        return self.energy <= self.lower_bound + self.tolerance and not self.unresolved

    @property
    def optimum_score(self) -> float:
        """The Δε/σ of the proven optimum, which no run can pass. NaN without proof or baseline."""
        if not (self.proven and self.baseline):
            return math.nan
        terms = self.energy, self.n_spins, self.tolerance, self.baseline.mu, self.baseline.sigma
        return float(score(*terms))

    def contradiction(self, label: str) -> str:
        return (
            f"{label} has a state of energy {self.energy!r}, below the proven bound "
            f"{max(self.refuted)!r}: that bound is wrong. Find it with: bench query "
            '"SELECT run_id, solver, lower_bound, known_optimum FROM runs"'
        )


def score(energy: Any, n_spins: Any, tolerance: Any, mu: Any, sigma: Any) -> Any:
    """Δε/σ of total energies. NaN where σ is only rounding, as when all anneals end alike."""
    rounding = tolerance / n_spins + 8 * 2.0**-53 * abs(mu)
    return delta_over_sigma(energy / n_spins, mu, np.where(sigma > rounding, sigma, np.nan))


def read_runs(
    store: Store,
    columns: Sequence[str] | None = None,
    where: Where | None = None,
    *,
    retracted: bool = False,
) -> pa.Table:
    """Stored runs, of whichever format, with at least these columns. They are packed."""
    names = columns and [*columns, *format_1.NEEDS]
    runs = store.read("runs", names, where, retracted=retracted, packed=True)
    return format_1.upgraded(runs, store)


@cache
def shipped() -> dict[str, Baseline]:
    """By model hash, the baselines that come with the package, with the proven optimum."""
    rows = json.loads(SHIPPED_FILE.read_text())
    kept = ({key: row[key] for key in row if key != "problem"} for row in rows)
    return {row["model_hash"]: Baseline(**row) for row in kept}


def references(store: Store, runs: pa.Table) -> dict[str, Reference]:
    """For each model in `runs`, which has `REFERENCE_COLUMNS`, and each that has a known value."""
    found: dict[str, Reference] = defaultdict(Reference)
    extremes = [("energy", "min"), ("lower_bound", "distinct"), ("known_optimum", "distinct")]
    extremes += [("tolerance", "max"), ("unresolved", "count"), ("n_spins", "max")]
    extremes += [("published_energy", "min")]
    published = list(imported_values(store).items())
    facts = [name for name in REFERENCE_COLUMNS if name != "energy"]
    kinds = runs.group_by(facts, use_threads=False).aggregate([("energy", "min")])
    kinds = unpacked(kinds).rename_columns({"energy_min": "energy"})
    for row in kinds.group_by("model_hash", use_threads=False).aggregate(extremes).to_pylist():
        if row["published_energy_min"] is not None:
            published.append((row["model_hash"], row["published_energy_min"]))
        optima = row["known_optimum_distinct"]
        found[row["model_hash"]] = Reference(
            min(e for e in (*optima, row["energy_min"], math.inf) if e is not None),
            {*row["lower_bound_distinct"], *optima},
            row["tolerance_max"],
            row["unresolved_count"] > 0,
            row["n_spins_max"],
        )
    known = baselines(store)
    lacking = {model for model in known.keys() & found if known[model].lowest_energy is None}
    for model, baseline in (known | baselines(store, lacking) if lacking else known).items():
        found[model].baseline, lowest = baseline, baseline.lowest_energy
        if model in lacking:  # format 1 kept it per spin, and so rounded
            lowest = baseline.quantiles[0] * found[model].n_spins
            lowest += 2 * math.ulp(lowest)
        if lowest is not None:
            found[model].energy = min(found[model].energy, lowest)
            found[model].bounds |= {lowest} if model in shipped() else set()
    for model, energy in published:
        # A published value is only a claim, and is often rounded: a bound outweighs it.
        reference = found[model]
        reference.published = min(reference.published, energy)
        lowest_allowed = reference.lower_bound - reference.tolerance
        if lowest_allowed <= energy < reference.energy - rounding_of(energy):
            reference.energy = energy
    return found


def imported_values(store: Store) -> dict[str, float]:
    """By model hash, the best known energy given on import. The latest corrects a mistyped one."""
    values = ((name.model_hash, name.best_known_energy) for name in store.records(Name))
    return {model: energy for model, energy in values if energy is not None}


def references_of(store: Store, models: Collection[str]) -> dict[str, Reference]:
    return references(store, read_runs(store, REFERENCE_COLUMNS, ("model_hash", models)))


def new_contradictions(
    store: Store, models: Collection[str], run_ids: Collection[str] | Column
) -> dict[str, Reference]:
    """The models on which these runs refute a bound, or claim one that is refuted."""
    runs = read_runs(store, REFERENCE_COLUMNS, ("model_hash", models))
    after = {model: r for model, r in references(store, runs).items() if r.refuted}
    if not after:
        return {}
    is_new = among(runs["run_id"], run_ids)
    before = references(store, runs.filter(pc.invert(is_new)))
    claimed = set(runs["lower_bound"].filter(is_new).unique().to_pylist())
    return {
        model: reference
        for model, reference in after.items()
        if reference.refuted & claimed or reference.refuted - before[model].refuted
    }


def baselines(store: Store, models: Collection[str] = ()) -> dict[str, Baseline]:
    """By model hash, the baseline in force: the shipped one, or else the store's first.

    Given `models`, it reads only theirs, and their quantiles too.
    """
    columns = [name for name in SCHEMAS["baselines"].names if models or name != "quantiles"]
    stored = store.read("baselines", columns, ("model_hash", models) if models else None)
    rows = reversed(oldest_first(stored.filter(pc.equal(stored["protocol"], PROTOCOL))).to_pylist())
    return {row["model_hash"]: Baseline(**{"quantiles": []} | row) for row in rows} | shipped()
