"""The energy-minimising variational autoencoder of Kwon et al. (2022)."""

from isingbench.problems.model import Problem
from isingbench.solvers.evae.parameters import EvaeParams
from isingbench.solvers.interface import Context, Result, solver

MOST_SPINS = 50_000
MOST_SPINS_IN_DATA = 2 * 10**9
MOST_SPINS_IN_BATCH = 10**8


def _declines(problem: Problem, params: EvaeParams) -> str | None:
    n_spins = problem.n_spins
    if n_spins > MOST_SPINS:
        return f"its dense layers take at most {MOST_SPINS:,} spins; try memetic"
    for key, most in (
        ("states", MOST_SPINS_IN_DATA // n_spins),
        ("batch", MOST_SPINS_IN_BATCH // n_spins),
        ("samples", MOST_SPINS_IN_BATCH // n_spins),
    ):
        if getattr(params, key) > most:
            return f"that would take over 2 GB of memory; ask for at most {key}={most}"
    if params.device == "cuda":
        import torch

        if not torch.cuda.is_available():
            return "torch finds no CUDA device; use device=cpu"
    return None


@solver(
    params=EvaeParams,
    declines=_declines,
    restarts=False,
    ranked=lambda params: params.weights is None,
    libraries=lambda params: ("torch",),
)
def evae(problem: Problem, params: EvaeParams, context: Context) -> Result:
    """A variational autoencoder of annealed states, trained until it collapses to a low energy."""
    from isingbench.solvers.evae.training import sample_saved, train

    return (train if params.weights is None else sample_saved)(problem, params, context)
