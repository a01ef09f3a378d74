"""Descent by single flips, for `polish=true`."""

from collections.abc import Callable

from isingbench.arrays import Array, Floats, Spins
from isingbench.jit import kernel
from isingbench.problems.model import Problem


def polished(problem: Problem, states: Spins, should_stop: Callable[[], bool]) -> Spins:
    """Each of `states` (reads, spins), swept in site order until no flip lowers it.

    At `should_stop`, those that have not been reached stay as they are.
    """
    states, matrix = states.copy(), problem.adjacency
    for state in states:
        fields = matrix @ state + problem.fields
        _descend(matrix.indptr, matrix.indices, matrix.data, state, fields, problem.tolerance)
        if should_stop():
            break
    return states


@kernel(_nrt=False)
def _descend(
    starts: Array, neighbours: Array, terms: Floats, state: Spins, fields: Floats, tolerance: float
) -> None:
    moved = True
    while moved:
        moved = False
        for site in range(len(state)):
            if 2 * state[site] * fields[site] > tolerance:
                state[site], moved = -state[site], True
                for entry in range(starts[site], starts[site + 1]):
                    fields[neighbours[entry]] += 2 * state[site] * terms[entry]
