"""Plain, slow answers to hold the package against."""

import numpy as np

from isingbench.problems.model import Problem


def all_states(n_spins):
    """(2^n, n): row k has spin i up where bit i of k is set."""
    return (2 * (np.arange(2**n_spins)[:, None] >> np.arange(n_spins) & 1) - 1).astype(np.int8)


def plain_energies(problem, states):
    spins = np.asarray(states, dtype=float)
    energies = problem.offset + spins @ problem.fields
    for (i, j), coupling in zip(problem.pairs, problem.couplings, strict=True):
        energies += coupling * spins[:, i] * spins[:, j]
    return energies


def brute_force_minimum(problem):
    return plain_energies(problem, all_states(problem.n_spins)).min()


def random_problem(n_spins, seed, density=0.5, fields=True):
    rng = np.random.default_rng(seed)
    pairs = np.column_stack(np.triu_indices(n_spins, 1))
    pairs = pairs[rng.random(len(pairs)) < density]
    return Problem.from_terms(
        n_spins,
        pairs,
        rng.normal(size=len(pairs)),
        fields=rng.normal(size=n_spins) * fields,
        offset=rng.normal(),
    )
