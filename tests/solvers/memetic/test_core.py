"""What `memetic` takes out of a problem must cost no state its energy."""

import numpy as np
import pytest

from isingbench import solve
from isingbench.problems.model import Problem
from isingbench.solvers.memetic.core import find_core
from tests.penalties import model_rb
from tests.solvers.memetic.inputs import random_states
from tests.solvers.simulated_time import SimulatedContext


def as_cut(problem):
    """The fields as couplings to one more spin, the first."""
    spokes = np.column_stack([np.zeros(problem.n_spins, int), 1 + np.arange(problem.n_spins)])
    pairs, terms = np.vstack([problem.pairs + 1, spokes]), [*problem.couplings, *problem.fields]
    return Problem.from_terms(problem.n_spins + 1, pairs, terms, offset=problem.offset)


def sparse_graph(n_spins, degree, fields):
    random = np.random.default_rng(degree)
    pairs = random.integers(n_spins, size=(n_spins * degree // 2, 2))
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    terms = random.normal(size=len(pairs))
    return Problem.from_terms(n_spins, pairs, terms, fields=fields * random.normal(size=n_spins))


@pytest.mark.parametrize("fields", [0, 1])
def test_states_of_the_core_lift_to_the_same_differences_of_energy(fields):
    problem = sparse_graph(1200, 4, fields)
    core = find_core(problem, SimulatedContext())
    assert 100 < core.problem.n_spins < 1000
    states = random_states(10, core.problem.n_spins)
    lifted = problem.energies(np.array([core.lift(state) for state in states]))
    assert np.ptp(lifted - core.problem.energies(states)) < 1e-9


@pytest.mark.parametrize("fields", [0, 1])
@pytest.mark.parametrize("time_limit", [None, 0.05])
def test_a_problem_that_leaves_no_core_is_solved(fields, time_limit):
    problem = sparse_graph(1500, 1, fields)
    found = solve(problem, "memetic", time_limit=time_limit)
    assert found.state.shape == (1500,)
    assert time_limit or found.energy == pytest.approx(solve(problem, "exact").energy)


def test_a_qubo_that_was_made_a_cut_gets_its_fields_back():
    problem, optimum = model_rb(16, 9, 0)
    core = find_core(as_cut(problem), SimulatedContext())
    assert np.array_equal(core.problem.fields[1:], problem.fields)
    assert solve(as_cut(problem), "memetic").energy == optimum
