"""What the peers need: their packages, time to set up, and for some a dense matrix."""

import math
from collections.abc import Callable
from typing import Any

from isingbench.errors import require_extra
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Context, Declined

MOST_OVERRUN_SECONDS = 0.5

_MODULES = {
    "dimod": ("dimod",),
    "dwave-samplers": ("dwave", "dwave.samplers"),
    "openjij": ("openjij",),
    "simulated-bifurcation": ("simulated_bifurcation",),
    "torch": ("torch",),
}


def needs(*distributions: str) -> Callable[[Any], tuple[str, ...]]:
    """A solver's `libraries`, which gives the install command when one is missing."""

    def libraries(params: Any) -> tuple[str, ...]:
        for distribution in distributions:
            for module in _MODULES[distribution]:
                require_extra("peers", module)
        return distributions

    return libraries


def dense_up_to(max_spins: int) -> Callable[[Problem, Any], str | None]:
    """A solver's `declines`, for a package that holds several dense copies of the couplings."""

    def declines(problem: Problem, params: Any) -> str | None:
        if problem.n_spins <= max_spins:
            return None
        return f"it needs a dense matrix, which limits it to {max_spins:,} spins; try dwave-sa"

    return declines


def require_setup_time(context: Context, seconds: float) -> None:
    """Decline a limit that a package would overrun before its first state, and so seem to fail.

    `seconds` is a formula in the problem's size, so that every seed gets the same answer.
    """
    if seconds > context.elapsed() + context.remaining() + MOST_OVERRUN_SECONDS:
        raise Declined(
            f"the package takes about {seconds:.1f} s to set up a problem of this size; "
            f"give a time limit of {math.ceil(seconds)} s or more"
        )
