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


def whole_problem(n_spins, degree, seed, largest=1, field=0):
    """A random graph of about this mean degree, with whole couplings and fields up to a size."""
    random = np.random.default_rng(seed)
    ends = np.sort(random.integers(n_spins, size=(n_spins * degree // 2, 2)))
    pairs = np.unique(ends[ends[:, 0] < ends[:, 1]], axis=0)
    couplings = random.integers(1, largest + 1, len(pairs)) * random.choice([-1, 1], len(pairs))
    fields = random.integers(-field, field + 1, n_spins)
    return Problem.from_terms(n_spins, pairs, couplings, fields=fields)
