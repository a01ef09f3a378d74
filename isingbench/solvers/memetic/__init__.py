"""A memetic algorithm: annealing and local search, with recombination of the states they find."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from isingbench.arrays import Spins
from isingbench.params import Params, Search
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Context, solver
from isingbench.solvers.kernels.pacing import Cost, require_time

Method = Literal["merge", "cross", "tabu", "swap", "loops"]
MAX_BAND = 2**26
"""Entries in the dense rows that tabu search, swaps and loops read, mostly of four bytes."""
MAX_TABU_SPINS = 8192
"""A walk takes time as the square of the spins, and cannot be cut short. Their rows always fit."""
_FIRST_STATE = Cost(3e-7, 8e-8)


class MemeticParams(Params):
    method: Literal["auto"] | Method = Field(
        "auto", description="one kind of round only; auto chooses by the problem's structure"
    )
    rounds: int | None = Field(
        None, ge=1, le=20, description="rounds of doubling work; none: 6, or fill the time limit"
    )
    sweeps: Annotated[int, Search(5, 200, log=True)] = Field(
        20, ge=1, le=10**6, description="annealing sweeps before the first merge"
    )
    parents: Annotated[int, Search(2, 16, log=True)] = Field(
        6, ge=2, le=64, description="states that are merged into one"
    )
    reheat: Annotated[float, Search(0.3, 2.0, log=True)] = Field(
        0.56,
        gt=0,
        le=100,
        description="a child's first temperature, over the mean of the weaker local fields",
    )
    suitors: Annotated[int, Search(1, 32, log=True)] = Field(
        10, ge=1, le=64, description="random candidates, the nearest of which is a state's mate"
    )
    spacing: Annotated[float, Search(0.03, 0.8, log=True)] = Field(
        0.2, ge=0, le=1, description="survivors' least Hamming distance, over the initial mean"
    )


def unsuitable(problem: Problem, method: str) -> str | None:
    """Why `method` cannot run on `problem`, if it cannot."""
    if method == "loops" and problem.ice is None:
        return "method=loops needs islands that meet at vertices; use method=auto"
    if method == "tabu" and problem.n_spins > MAX_TABU_SPINS:
        return f"method=tabu takes at most {MAX_TABU_SPINS:,} spins; use method=auto"
    if method == "swap" and min(problem.n_spins**2, 32 * len(problem.pairs)) > MAX_BAND:
        return f"method=swap would need over {MAX_BAND >> 18} MB here; use method=auto"
    if method == "loops" and problem.n_spins**2 > MAX_BAND:
        reach = int(np.diff(problem.pairs).max(initial=0))
        if problem.n_spins * (2 * reach + 1) > MAX_BAND:
            return f"method=loops would need over {MAX_BAND >> 18} MB here; use method=auto"
    return None


def _declines(problem: Problem, params: MemeticParams) -> str | None:
    return unsuitable(problem, params.method)


@solver(params=MemeticParams, declines=_declines)
def memetic(problem: Problem, params: MemeticParams, context: Context) -> Spins:
    """Annealing plus recombination of states; the first choice for any problem."""
    from isingbench.solvers.memetic.search import search

    require_time(context, _FIRST_STATE.seconds(problem))
    return search(problem, params, context)
