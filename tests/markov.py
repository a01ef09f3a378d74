"""Exact distributions of small problems, and a chi-square test of samples against them."""

import numpy as np
from scipy.stats import chisquare

from tests.oracles import all_states, plain_energies


def boltzmann(problem, temperature):
    energies = plain_energies(problem, all_states(problem.n_spins))
    weights = np.exp((energies.min() - energies) / temperature)
    return weights / weights.sum()


def after_metropolis(problem, temperatures, order=None):
    """The distribution that random states have after one sweep at each temperature."""
    energies = plain_energies(problem, all_states(problem.n_spins))
    shares = np.full(len(energies), 1 / len(energies))
    for temperature in temperatures:
        for site in range(problem.n_spins) if order is None else order:
            flipped = np.arange(len(energies)) ^ (1 << site)
            costs = np.maximum(0, energies[flipped] - energies)
            leaving = shares * (np.exp(-costs / temperature) if temperature else costs == 0)
            shares = shares - leaving + leaving[flipped]
    return shares


def p_value(states, shares):
    """Of the hypothesis that `states` were drawn from `shares`. Rare states are pooled."""
    counts = np.bincount((states > 0) @ (1 << np.arange(states.shape[1])), minlength=len(shares))
    if counts[shares == 0].any():
        return 0.0
    order = np.argsort(shares)
    expected = shares[order] * len(states)
    rare = max(np.searchsorted(expected, 10), np.searchsorted(expected.cumsum(), 10) + 1)
    bins = [0, *range(rare, len(shares))]
    return chisquare(np.add.reduceat(counts[order], bins), np.add.reduceat(expected, bins)).pvalue
