"""Plug-in families that mislead a crossing of cumulants."""

import numpy as np
from scipy.optimize import brentq

from isingbench import Params, Problem, problem

CRYSTAL_FIELD = 0.3


class StripParams(Params):
    L: int = 16
    legs: int = 4


@problem(params=StripParams)
def strip(params: StripParams) -> Problem:
    """Ferromagnetic rings side by side, which never order."""
    sites = np.arange(params.L * params.legs).reshape(params.L, params.legs)
    along, across = (sites, np.roll(sites, 1, 0)), (sites[:, 1:], sites[:, :-1])
    pairs = np.vstack([np.stack(ends, -1).reshape(-1, 2) for ends in (along, across)])
    return Problem.from_terms(sites.size, pairs, -1.0)


class CountParams(Params):
    n: int = 64


@problem(params=CountParams)
def blume_capel(params: CountParams) -> Problem:
    """The mean-field model, in which two spins make one of 1, 0 or -1."""
    n_spins = params.n // 2 * 2
    pairs = np.transpose(np.triu_indices(n_spins, 1))
    are_one = pairs[:, 0] // 2 == pairs[:, 1] // 2
    return Problem.from_terms(n_spins, pairs, np.where(are_one, CRYSTAL_FIELD, -1 / n_spins) / 2)


def blume_capel_tc():
    """Where the free energy's ordered minimum is level with that at m = 0."""
    m = np.linspace(0.3, 1, 7001)

    def lowest(temperature):
        weight = np.exp(-CRYSTAL_FIELD / temperature)
        ratio = (1 + weight * np.cosh(m / temperature)) / (1 + weight)
        return np.min(m * m / 2 - temperature * np.log(ratio))

    return brentq(lowest, 0.1, 0.4)
