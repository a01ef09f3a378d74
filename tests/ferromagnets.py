"""Exact results for Ising ferromagnets with J = 1."""

import numpy as np
from scipy.special import logsumexp

from isingbench.problems.lattices.ising import ising
from tests.markov import boltzmann
from tests.oracles import all_states, plain_energies

EXACT_TC = {
    "square": 2 / np.log(1 + np.sqrt(2)),
    "triangular": 4 / np.log(3),
    "honeycomb": 2 / np.log(2 + np.sqrt(3)),
}


def enumerated(lattice, temperature):
    """Every state, its energy and its probability."""
    problem = ising(L=lattice.size, lattice=lattice.kind)
    states = all_states(problem.n_spins)
    return states, plain_energies(problem, states), boltzmann(problem, temperature)


def enumerated_energy_and_heat(lattice, temperature):
    """Both per spin."""
    states, energies, chances = enumerated(lattice, temperature)
    mean = chances @ energies
    return np.array([mean, chances @ (energies - mean) ** 2 / temperature**2]) / states.shape[1]


def kaufman_energy_and_heat(size, temperature):
    """Both per spin, from Kaufman's partition function of the square torus."""

    def log_partition(beta):
        angles = np.pi * np.arange(2 * size) / size
        gammas = np.arccosh(np.cosh(2 * beta) / np.tanh(2 * beta) - np.cos(angles[1:]))
        gammas = np.append(2 * beta + np.log(np.tanh(beta)), gammas)  # the first changes sign
        factors = np.array(
            [2 * f(size * gammas[odd::2] / 2) for f in (np.cosh, np.sinh) for odd in (0, 1)]
        )
        products = logsumexp(np.log(np.abs(factors)).sum(axis=1), b=np.sign(factors).prod(axis=1))
        return products + size**2 / 2 * np.log(2 * np.sinh(2 * beta))

    beta, step = 1 / temperature, 2e-5
    below, at, above = (log_partition(beta + shift) for shift in (-step, 0, step))
    derivatives = (below - above) / (2 * step), beta**2 * (below - 2 * at + above) / step**2
    return np.array(derivatives) / size**2
