"""`score`: the energy of states from elsewhere, against the best that is known."""

import logging
import math
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from isingbench.bench.planning.catalogue import Instance, ProblemLike, one_source
from isingbench.bench.results import references
from isingbench.problems.files.state_files import read_states
from isingbench.store.folder import Store, StoreLike
from isingbench.store.packing import unpacked


def score(
    problem: ProblemLike, states: Any, *, first_index: int | None = None, store: StoreLike = None
) -> pd.DataFrame:
    """One row for each state of a file, an array or a dimod SampleSet. Nothing is stored.

    With `first_index`, the file lists the spins that are +1, such as one side of a cut.
    """
    opened = Store(store)
    instance = Instance.of(one_source(problem, opened))
    energies = instance.problem.energies(read_states(states, instance.problem, first_index).states)
    reference = _reference(instance, opened)
    lowest = reference.energy if reference.energy < math.inf else math.nan
    excess = np.where(abs(energies - lowest) <= instance.tolerance, 0, energies - lowest)
    if (excess < 0).any():
        kind = "proven optimum, which must be wrong" if reference.proven else "best known energy"
        logging.getLogger(__name__).warning(
            "a state beats the %s: keep it, with bench record", kind
        )
    objective, baseline, n_spins = instance.objective, reference.baseline, instance.n_spins
    is_decided = not (math.isnan(lowest) or instance.unresolved)
    return pd.DataFrame(
        {
            "problem": instance.source.label,
            "energy": energies,
            "energy_per_spin": energies / n_spins,
            "objective_name": objective and objective.name,
            "objective": objective and [objective.of_energy(energy) for energy in energies],
            "reference": "proven"
            if reference.proven
            else None
            if math.isnan(lowest)
            else "best known",
            "reference_energy": lowest,
            "reference_objective": objective and objective.of_energy(lowest),
            "gap": excess / n_spins,
            "objective_gap": excess * abs(objective.scale) if objective else None,
            "hit": excess <= 0 if is_decided else None,
            "delta_over_sigma": baseline
            and references.score(
                energies, n_spins, instance.tolerance, baseline.mu, baseline.sigma
            ),
        }
    )


def _reference(instance: Instance, store: Store) -> references.Reference:
    """As if a run with no state were stored, which brings what the problem's family knows."""
    model = instance.model_hash
    runs = references.read_runs(store, references.REFERENCE_COLUMNS, ("model_hash", [model]))
    facts = {key: getattr(instance, key, None) for key in references.REFERENCE_COLUMNS}
    runs = unpacked(runs)
    row = pa.Table.from_pylist([facts | {"known_optimum": instance.known.optimum}], runs.schema)
    return references.references(store, pa.concat_tables([runs, row]))[model]
