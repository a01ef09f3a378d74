import numpy as np
import pytest

from isingbench.problems.lattices.spin_glass import spin_glass
from isingbench.problems.model import Lattice
from isingbench.solvers.sampling.chain import Chain
from isingbench.solvers.sampling.histogram import jackknife, sample
from isingbench.solvers.sampling.observables import CUMULANT
from isingbench.solvers.sampling.system import System
from tests.ferromagnets import enumerated
from tests.markov import boltzmann
from tests.oracles import all_states

LATTICE = Lattice("square", 4)


def exact_cumulant(temperature):
    states, _, chances = enumerated(LATTICE, temperature)
    squares = states.mean(axis=1) ** 2
    return 1 - chances @ squares**2 / (3 * (chances @ squares) ** 2)


@pytest.fixture(scope="module")
def histograms():
    return [
        sample(Chain(LATTICE, 2.3, seed).equilibrate(), CUMULANT, 20_000, 4) for seed in range(100)
    ]


@pytest.mark.parametrize("temperature", [2.0, 2.3, 2.6])
def test_pooled_histograms_reweight_to_the_enumerated_cumulant(histograms, temperature):
    value, error = sum(histograms[1:], histograms[0]).at(temperature)
    assert abs(value - exact_cumulant(temperature)) < 4 * error < 1e-3


def test_jackknife_errors_match_the_scatter_about_the_exact_value(histograms):
    values, errors = np.array([each.at(2.25) for each in histograms]).T
    assert np.sqrt(np.mean(((values - exact_cumulant(2.25)) / errors) ** 2)) == pytest.approx(
        1, abs=0.2
    )


@pytest.mark.parametrize("temperature", [1.3, 1.8])
def test_a_glasss_overlap_and_heat_reweight_to_their_average_over_instances(temperature):
    problems, states, exact = [spin_glass(L=3, seed=seed) for seed in range(64)], all_states(9), []
    for problem in problems:
        chances, energies = boltzmann(problem, temperature), problem.energies(states)
        mean, correlations = chances @ energies, states.T * chances @ states
        heat = chances @ (energies - mean) ** 2 / temperature**2
        exact.append([np.mean(correlations**2), mean / 9, heat / 9])
    chain = Chain(System.of(problems, order="overlap"), 1.5, 0).equilibrate()
    histogram = sample(chain, CUMULANT, 300_000, 3)
    found = histogram.means(temperature)[0], *histogram.energy_and_heat(temperature)
    assert [jackknife(each)[0] for each in found] == pytest.approx(np.mean(exact, 0), rel=0.007)
