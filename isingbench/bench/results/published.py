"""Saying so, loudly, when a state beats a published value."""

import logging
import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import pandas as pd

from isingbench.bench.planning.catalogue import Instance
from isingbench.bench.results.references import Reference, imported_values
from isingbench.problems.meanings import ENERGY
from isingbench.problems.model import Objective
from isingbench.store.folder import Store

log = logging.getLogger(__name__)


def announce_records(runs: pd.DataFrame, instances: Iterable[Instance], store: Store) -> None:
    """Warn of each model on which the best of `runs` beats all that is published."""
    imported, by_model = imported_values(store), {each.model_hash: each for each in instances}
    for run in _best(runs, True):
        instance = by_model[run.model_hash]
        given = instance.published_energy, imported.get(run.model_hash)
        values = [value for value in given if value is not None]
        if values and not instance.unresolved:
            claim = beaten(run.energy, min(values), instance.tolerance, instance.objective)
            _announce(instance.source.label, run.run_id, claim)


def recall_records(runs: pd.DataFrame, known: Mapping[str, Reference]) -> None:
    """The same for a table of results, which has the runs' columns and not their problems."""
    models = [model for model, each in known.items() if each.energy < each.published < math.inf]
    for run in _best(runs, runs["model_hash"].isin(models) & runs["unresolved"].isna()):
        objective, reference = None, known[run.model_hash]
        if pd.notna(run.objective_scale) and pd.notna(run.objective):
            shift = run.objective - run.objective_scale * run.energy
            objective = Objective(run.objective_name, run.objective_scale, shift)
        claim = beaten(run.energy, reference.published, reference.tolerance, objective)
        _announce(run.problem, run.run_id, claim)


def _best(runs: pd.DataFrame, counts: pd.Series | bool) -> Iterable[Any]:
    """The lowest run on each model, of those that count."""
    found = runs.loc[runs["energy"].notna() & counts, ["energy", "model_hash"]]
    best = found.sort_values("energy", kind="stable").drop_duplicates("model_hash")
    return list(runs.loc[best.index].itertuples())


def _announce(label: str, run_id: str, claim: str | None) -> None:
    if claim:
        log.warning(
            "*** NEW RECORD on %s: run %s %s. *** Check the instance and the value, then "
            "keep the state: bench export --run %s --out state.csv",
            *(label, run_id, claim, run_id),
        )


def beaten(
    energy: float, published: float, tolerance: float, objective: Objective | None
) -> str | None:
    """In the problem's own terms, how `energy` beats a published one by more than its rounding."""
    objective = objective or ENERGY
    theirs, ours = (f"{objective.of_energy(each):.15g}" for each in (published, energy))
    # Twelve digits drop what the way from a value to an energy and back has added.
    last_place = int(Decimal(f"{float(theirs):.12g}").as_tuple().exponent)
    rounding = 0.5 * 10.0**last_place / abs(objective.scale) if last_place < 0 else 0.0
    if energy < published - tolerance - rounding:
        return f"has {objective.name} {ours}, which beats the published {theirs}"
    return None
