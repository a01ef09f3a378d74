from itertools import product

import numpy as np
import pytest

from isingbench import read_problem, solve
from isingbench.problems.lattices.ice import honeycomb
from isingbench.problems.lattices.penrose import penrose1, penrose2
from isingbench.problems.lattices.spin_glass import spin_glass
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Declined
from isingbench.solvers.memetic import memetic
from tests import penalties
from tests.oracles import brute_force_minimum, random_problem
from tests.solvers.simulated_time import SimulatedContext


def chain(couplings):
    return Problem.from_terms(
        len(couplings) + 1, [(i, i + 1) for i in range(len(couplings))], couplings
    )


@pytest.mark.parametrize(
    ("patch", "n", "optimum"),
    [
        (penrose1, 805, -16.416030005667),
        (penrose2, 640, -16.578641873920),
        (penrose2, 1195, -16.624003787094),
        (penrose2, 2150, -16.605621125680),
    ],
)
def test_it_reaches_the_proven_optimum_of_each_penrose_patch(patch, n, optimum):
    problem = patch(n=n)
    for seed in range(5):
        outcome = solve(problem, "memetic", seed=seed, target=n * optimum + 1e-8)
        assert outcome.energy / n == pytest.approx(optimum, abs=1e-11)


@pytest.mark.parametrize(
    ("name", "layout", "value"),
    [
        ("G1.txt", "maxcut", 11624),
        ("G11.txt", "maxcut", 564),
        ("G32.txt", "maxcut", 1410),
        ("G57.txt", "maxcut", 3494),
        ("G67.txt", "maxcut", 6950),
        ("t2g10_5555", "maxcut", 6049461),
        ("t2g20_5555", "maxcut", 24838942),
        ("t3g5_5555", "maxcut", 10933215),
        ("ising3.0-100_5555", "maxcut", 2448189),
        ("g05_60.0", "maxcut", 536),
        ("be100.1.sparse", "biqmac", -19412),
        ("bqp50-1.sparse", "biqmac", -2098),
    ],
)
def test_it_reaches_published_values(public_data, name, layout, value):
    problem = read_problem(public_data / "instances" / name, layout)
    outcome = solve(problem, "memetic", target=problem.objective.to_energy(value))
    assert problem.objective.of_energy(outcome.energy) == value


@pytest.mark.parametrize("method", ["auto", "merge", "cross", "tabu", "swap"])
@pytest.mark.parametrize("density", [0.0, 0.2, 1.0])
@pytest.mark.parametrize("n_spins", [1, 2, 3, 14])
def test_every_method_matches_brute_force(method, density, n_spins):
    problem = random_problem(n_spins, n_spins, density)
    outcome = solve(problem, "memetic", method=method, rounds=3)
    assert outcome.energy == pytest.approx(brute_force_minimum(problem))


@pytest.mark.parametrize(
    ("make", "arguments"),
    [
        (penalties.model_rb, (25, 13)),
        (penalties.planted_assignment, (12,)),
        (penalties.colouring, (150, 4, 7)),
        (penalties.knapsack, (40,)),
    ],
)
def test_it_reaches_the_optimum_where_constraints_are_penalties(make, arguments):
    for seed in range(100, 103):
        problem, optimum = make(*arguments, seed=seed)
        assert solve(problem, "memetic:rounds=10", seed=seed, target=optimum).energy == optimum


def test_it_is_no_higher_than_long_annealing_on_a_large_dense_qubo():
    problem = penalties.dense_qubo(1200, 0, density=0.2)
    assert solve(problem, "memetic:rounds=3").energy <= solve(problem, "sa:reads=16").energy


def test_loop_rounds_match_brute_force():
    problem = honeycomb(L=2, range="all")
    outcome = solve(problem, "memetic:method=loops")
    assert outcome.energy == pytest.approx(brute_force_minimum(problem))


def test_it_beats_long_annealing_on_long_range_honeycomb_ice():
    problem = honeycomb(L=8, range="all")
    annealed = solve(problem, "sa:sweeps=2000,reads=64").energy
    assert solve(problem, "memetic:rounds=4").energy < annealed - 1


def test_separate_dense_graphs_each_get_the_energy_that_one_gets_alone():
    piece, copies = random_problem(100, 1, density=1.0), 20
    whole = Problem.from_terms(
        100 * copies,
        np.concatenate([piece.pairs + 100 * copy for copy in range(copies)]),
        np.tile(piece.couplings, copies),
        fields=np.tile(piece.fields, copies),
        offset=piece.offset * copies,
    )
    alone = solve(piece, "sa:sweeps=1000,reads=256").energy
    assert solve(whole, "memetic").energy == pytest.approx(copies * alone)


@pytest.mark.parametrize("hubs", [1, 6])
def test_hubs_with_many_leaves_reach_the_optimum(hubs):
    random, leaves = np.random.default_rng(hubs), 2000
    couplings, fields = random.normal(size=(hubs, leaves)), random.normal(size=hubs + leaves)
    pairs = list(product(range(hubs), range(hubs, hubs + leaves)))
    problem = Problem.from_terms(hubs + leaves, pairs, couplings.ravel(), fields=fields)
    choices = np.array(list(product([1, -1], repeat=hubs)))
    energies = choices @ fields[:hubs] - np.abs(choices @ couplings + fields[hubs:]).sum(axis=1)
    assert solve(problem, "memetic:rounds=2").energy == pytest.approx(energies.min())


@pytest.mark.parametrize("method", ["merge", "cross", "tabu", "swap"])
@pytest.mark.parametrize("scale", [1e-200, 1e-6, 1e6, 1e200])
def test_the_scale_of_the_terms_does_not_matter(method, scale):
    plain = random_problem(15, 3)
    scaled = Problem.from_terms(
        15, plain.pairs, scale * plain.couplings, fields=scale * plain.fields
    )
    state = solve(scaled, "memetic", method=method, rounds=3).state
    assert plain.energy(state) == pytest.approx(brute_force_minimum(plain))


@pytest.mark.parametrize(("n_spins", "field"), [(100, 0.001), (10_000, 1.0)])
def test_free_spins_all_follow_their_fields(n_spins, field):
    problem = Problem.from_terms(n_spins, fields=field * (-1.0) ** np.arange(n_spins), offset=5)
    assert solve(problem, "memetic:rounds=1").energy == pytest.approx(5 - n_spins * field)


@pytest.mark.parametrize("couplings", [[1e-40, 1], [10, 5e10], [1e-40, -1, 5e10, 10] * 300])
def test_a_large_coupling_does_not_hide_a_small_one(couplings):
    state = solve(chain(couplings), "memetic:rounds=2").state
    assert np.array_equal(state[1:] * state[:-1], -np.sign(couplings))


@pytest.mark.parametrize(
    "problem",
    [
        spin_glass(L=40, couplings="pm1"),
        random_problem(300, 0, density=0.1),
        honeycomb(L=5, range="all"),
        penalties.model_rb(20, 11, 0)[0],
        penalties.dense_qubo(1000, 0, density=0.1),
    ],
)
def test_a_seed_gives_the_same_state_on_any_number_of_threads(problem):
    states = [solve(problem, "memetic:rounds=3", seed=5, threads=n).state for n in (1, 3)]
    assert np.array_equal(*states)


@pytest.mark.parametrize("threads", [1, 2])
def test_it_uses_a_whole_time_limit_and_reports_as_it_goes(threads):
    problem, context = spin_glass(L=12, dim=3), SimulatedContext(1, tick=1e-3, threads=threads)
    state = context.run(memetic, problem)
    times, states = zip(*context.reports, strict=True)
    assert 1 <= context.now < 1.05
    assert times[0] < 0.1 < times[-1]
    assert (np.diff(problem.energies(states)) < 0).all()
    assert np.array_equal(state, states[-1])


@pytest.mark.parametrize("method", ["merge", "cross", "tabu", "swap", "loops"])
def test_an_interrupt_ends_a_search_that_would_take_hours(method):
    problem, context = honeycomb(L=6, range="all"), SimulatedContext(tick=1, stop_at=200, threads=2)
    assert problem.energy(context.run(memetic, problem, method=method, rounds=20)) / 131 < -2.3
    assert 200 <= context.now < 400


def test_it_returns_a_state_with_next_to_no_time():
    for problem in (spin_glass(L=40), random_problem(100, 0, 1.0), honeycomb(L=4, range="all")):
        assert solve(problem, "memetic", time_limit=1e-9).state.shape == (problem.n_spins,)


@pytest.mark.parametrize("method", ["auto", "merge", "cross", "tabu", "swap"])
def test_a_limit_that_ends_during_the_set_up_still_gives_a_state_that_keeps_the_constraints(method):
    edges = np.argwhere(np.triu(np.random.default_rng(0).random((400, 400)) < 0.3, 1))
    problem = penalties.independent_set(400, edges)
    assert solve(problem, f"memetic:method={method}", time_limit=1e-6).energy < 0


def test_a_limit_far_below_the_set_up_of_swaps_is_declined():
    problem = penalties.independent_set(2400, np.column_stack(np.triu_indices(2400, 1)))
    with pytest.raises(Declined, match="time limit of 1 s"):
        SimulatedContext(0.1).run(memetic, problem)


def test_a_method_that_cannot_run_says_why():
    with pytest.raises(Declined, match="meet at vertices"):
        solve(spin_glass(L=4), "memetic:method=loops")
    with pytest.raises(Declined, match="at most 8,192 spins"):
        solve(chain(np.ones(8192)), "memetic:method=tabu")
    with pytest.raises(Declined, match="256 MB"):
        solve(spin_glass(L=1050), "memetic:method=swap")
    ice = honeycomb(L=54)
    far_apart = Problem.from_terms(ice.n_spins, [(0, ice.n_spins - 1)], 1, geometry=ice.geometry)
    with pytest.raises(Declined, match="256 MB"):
        solve(far_apart, "memetic:method=loops")
