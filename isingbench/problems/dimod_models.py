"""Problems to and from dimod's binary quadratic models."""

from typing import Any

import numpy as np

from isingbench.arrays import Spins
from isingbench.errors import require_extra
from isingbench.problems.binary import QUBO, from_binary
from isingbench.problems.model import Problem


def to_dimod(problem: Problem) -> Any:
    """A SPIN model with the same energies, whose variables are 0 to n - 1."""
    require_extra("peers", "dimod")
    import dimod

    quadratic = (*problem.pairs.T.copy(), problem.couplings.copy())
    return dimod.BinaryQuadraticModel.from_numpy_vectors(
        problem.fields.copy(), quadratic, problem.offset, "SPIN"
    )


def from_dimod(model: Any) -> Problem:
    """A problem with the energies of a SPIN or BINARY model, in which a bit 1 is a spin +1.

    Variables 0 to n - 1 keep their numbers. Other labels take the order of `model.variables`.
    """
    order = list(model.variables)
    if set(order) == set(range(len(order))):
        order.sort()
    fields, (first, second, couplings), offset = model.to_numpy_vectors(variable_order=order)
    is_binary = model.vartype.name == "BINARY"
    terms = Problem.from_terms(
        len(order),
        np.column_stack([first, second]),
        couplings,
        fields=fields,
        offset=float(offset),
        objective=QUBO if is_binary else None,
    )
    return from_binary(terms) if is_binary else terms


def states_of(samples: Any) -> Spins:
    """(reads, spins): a sample set of a `to_dimod` model, in the problem's order."""
    spins = samples.change_vartype("SPIN", inplace=False) if 0 in samples.vartype.value else samples
    rows = np.repeat(spins.record.sample, spins.record.num_occurrences, axis=0)
    return np.asarray(rows[:, np.argsort(list(spins.variables))])
