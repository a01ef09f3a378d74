import numpy as np
import pytest

from isingbench import solve
from isingbench.problems.lattices.ising import ising
from isingbench.problems.model import Lattice, Problem
from tests.ferromagnets import EXACT_TC, enumerated, kaufman_energy_and_heat
from tests.oracles import all_states


def test_tc_at_size_32_is_within_a_twentieth_of_a_percent():
    result = solve(ising(L=32), "binder:temperatures=0").result
    assert result.tc == pytest.approx(EXACT_TC["square"], rel=5e-4)
    assert abs(result.tc - EXACT_TC["square"]) < 3 * result.tc_error
    # The square torus's universal cumulant, from transfer matrices.
    assert result.metrics["value_at_tc"] == pytest.approx(0.61069, abs=1e-3)


def test_fewer_samples_scatter_as_their_error_bars_say():
    spec = "binder:samples=400000,temperatures=0"
    results = [solve(ising(L=32), spec, seed=seed).result for seed in range(5)]
    errors, bars = np.array([(each.tc - EXACT_TC["square"], each.tc_error) for each in results]).T
    assert np.sqrt(np.mean(errors**2)) < 3.5e-4 * EXACT_TC["square"]
    assert np.sqrt(np.mean((errors / bars) ** 2)) < 2


def test_thermodynamics_match_exact_results_in_the_problems_units():
    result = solve(ising(L=40, J=2), "binder:samples=200000,temperatures=7,max_size=8").result
    assert result.notes == ("Tc is extrapolated from sizes up to L=8.",)
    table = result.tables["thermodynamics"]
    assert table["size"].tolist() == [4] * 7 + [6] * 7 + [8] * 7
    for row, (size, temperature) in enumerate(
        zip(table["size"], table["temperature"], strict=True)
    ):
        energy, heat = kaufman_energy_and_heat(size, temperature / 2)
        expected = {"energy": 2 * energy, "specific_heat": heat}
        if size == 4:
            states, _, chances = enumerated(Lattice("square", 4), temperature / 2)
            magnetisations = np.abs(states.mean(axis=1))
            mean = expected["magnetisation"] = chances @ magnetisations
            expected["susceptibility"] = 16 * chances @ (magnetisations - mean) ** 2 / temperature
        for name, value in expected.items():
            assert abs(table[name][row] - value) < 4 * table[f"{name}_error"][row] < abs(value)


def test_one_finite_problem_gets_the_peak_of_its_specific_heat_and_no_tc():
    random = np.random.default_rng(0)
    pairs, fields = random.integers(12, size=(30, 2)), random.normal(size=12)
    problem = Problem.from_terms(12, pairs, 3 * random.normal(size=30), fields=fields)
    energies, temperatures = problem.energies(all_states(12)), np.geomspace(1, 20, 1500)
    weights = np.exp((energies.min() - energies) / temperatures[:, None])
    mean, square = (weights @ energies**power / weights.sum(axis=1) for power in (1, 2))
    exact = temperatures[np.argmax((square - mean**2) / temperatures**2)]
    results = [solve(problem, "binder:samples=2e5", seed=seed).result for seed in range(14)]
    assert all(each.tc is None and "peaks at" in each.notes[0] for each in results)
    found, errors = np.array(
        [
            (each.metrics["peak_temperature"], each.metrics["peak_temperature_error"])
            for each in results
        ]
    ).T
    assert np.mean(abs(found - exact) < 2 * errors) >= 0.85 and np.median(errors) < 0.03 * exact
