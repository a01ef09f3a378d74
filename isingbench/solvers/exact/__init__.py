"""Proven ground states, by reduction, branch and cut, and elimination."""

import math

from pydantic import Field

from isingbench.params import Params
from isingbench.problems.model import Problem
from isingbench.solvers.exact.budget import DEFAULT_WORK, Budget
from isingbench.solvers.interface import Context, Result, solver


class ExactParams(Params):
    work: float | None = Field(
        None,
        gt=0,
        description="Work limit, counted and not timed; a unit is about a second. "
        f"Unset: {DEFAULT_WORK:g}, or no limit under a time limit",
    )


@solver(params=ExactParams, restarts=False, libraries=lambda params: ("highspy",))
def exact(problem: Problem, params: ExactParams, context: Context) -> Result:
    """Proves the ground state by branch and cut, or gives a lower bound."""
    from isingbench.solvers.exact.graph import encode
    from isingbench.solvers.exact.proof import prove

    budget = Budget.of(params.work, context.remaining() < math.inf, context.should_stop)
    proof = prove(encode(problem), budget, context.seed, context.report)
    notes = []
    if not proof.proven and budget.spent >= budget.limit:
        notes.append("Not proven within the work limit; raise work, or give a time limit.")
    return Result(
        states=proof.state,
        lower_bound=proof.lower_bound,
        metrics={"work": budget.units_spent, "subproblems": proof.subproblems},
        notes=tuple(notes),
    )
