"""Annealing plus recombination of states."""

from isingbench.arrays import Spins
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Context, solver
from isingbench.solvers.memetic.params import MemeticParams
from isingbench.solvers.memetic.structure import unsuitable


def _declines(problem: Problem, params: MemeticParams) -> str | None:
    return unsuitable(problem, params.method)


@solver(params=MemeticParams, declines=_declines)
def memetic(problem: Problem, params: MemeticParams, context: Context) -> Spins:
    """Annealing plus recombination of states; the first choice for any problem."""
    from isingbench.solvers.memetic.search import search

    return search(problem, params, context)
