import math
from itertools import product

import numpy as np
import pytest

from isingbench.problems.lattices.ice import honeycomb
from isingbench.problems.lattices.penrose import penrose2
from isingbench.problems.lattices.spin_glass import spin_glass
from isingbench.problems.model import Problem
from isingbench.solvers.kernels.lanes import pack, unpack
from isingbench.solvers.memetic import MemeticParams
from isingbench.solvers.memetic.breeding import breed, merge_pairs
from isingbench.solvers.memetic.methods import choose_methods
from isingbench.solvers.memetic.round import Layouts, Round
from isingbench.solvers.memetic.rounds import cross_round, merge_round
from isingbench.solvers.memetic.timetable import Timetable, fixed_plan
from tests import penalties
from tests.oracles import random_problem
from tests.solvers.memetic.inputs import random_states, stream


def new_round(problem, effort, should_stop=lambda: False):
    params = MemeticParams.parse("memetic", {})
    return Round(Layouts(problem), params, effort, stream(1), should_stop, lambda *_: None)


def play(energy_of, seconds=10.0):
    """The rounds of a run in which a unit of effort takes a millisecond."""
    timetable, rounds = Timetable(["merge", "cross"], spin_glass(L=16), seconds), []
    while seconds > 0:
        method, effort = timetable.next_round(seconds)
        timetable.finished(
            method, effort, effort / 1000, energy_of(method, effort), method == "cross"
        )
        rounds.append((method, effort / 1000))
        seconds -= effort / 1000
    return rounds


@pytest.mark.parametrize("better", ["merge", "cross"])
def test_the_better_method_gets_most_of_the_time_and_the_other_some(better):
    rounds = play(lambda method, effort: -1.0 if method == better else 0.0)
    assert 7.5 < sum(seconds for method, seconds in rounds if method == better) < 9.5


def test_one_long_round_fills_the_time_while_length_pays():
    rounds = play(lambda method, effort: -effort * (2 if method == "merge" else 1))
    assert max(seconds for _, seconds in rounds) > 5
    assert sum(seconds for _, seconds in rounds) < 10.01


def test_there_are_many_restarts_when_length_does_not_pay():
    assert max(seconds for _, seconds in play(lambda method, effort: 0.0)) < 2.5


def test_a_repeated_result_of_crossing_calls_for_a_longer_round():
    rounds = play(lambda method, effort: -1.0 if method == "cross" else 0.0)
    assert max(seconds for method, seconds in rounds if method == "cross") > 5


@pytest.mark.parametrize("stop_after", [0, 1, 3, math.inf])
def test_a_population_of_several_blocks_keeps_the_best_of_any(stop_after):
    problem, calls = random_problem(12, 0, density=1.0), []
    states = np.array(list(product([1, -1], repeat=12)), np.int8)
    lowest = states[problem.energies(states).argmin()]
    round_ = new_round(problem, 1, lambda: len(calls) >= stop_after)

    def improve(words, fresh):
        calls.append(fresh)
        return pack(np.tile(lowest, (64, 1))) if len(calls) == 3 else words

    winner = breed(round_, [round_.random_words() for _ in range(3)], 64, improve, 4)
    assert len(calls) == min(15, max(1, stop_after))
    assert round_.energy == pytest.approx(problem.energy(round_.state))
    if stop_after >= 3:
        assert problem.energy(winner) == pytest.approx(problem.energy(lowest))


def test_the_fixed_plan_doubles_and_is_shorter_on_a_huge_problem():
    assert fixed_plan(["merge", "cross"], 3, 10**7) == [
        ("merge", 1),
        ("merge", 2),
        ("cross", 1),
        ("merge", 4),
        ("cross", 2),
    ]
    assert len(fixed_plan(["tabu"], None, 1000)) == 6
    assert len(fixed_plan(["tabu"], None, 10**7)) == 2


def test_the_first_method_follows_the_structure():
    assert choose_methods(penrose2(n=640))[0] == "merge"
    assert choose_methods(honeycomb(L=4, range="all"))[0] == "loops"
    assert choose_methods(random_problem(100, 0, density=1.0))[0] == "tabu"
    assert choose_methods(random_problem(1000, 0, density=0.03))[0] == "cross"
    assert choose_methods(random_problem(1000, 0, density=0.5))[0] == "cross"


def test_swaps_take_part_where_constraints_are_penalties():
    halves = penalties.constrained(np.zeros((40, 40)), np.ones((1, 40)), np.array([20]), 1)
    for problem, _ in [
        penalties.model_rb(8, 6, 0),
        penalties.planted_assignment(6, 0),
        penalties.colouring(50, 3, 4, 0),
        penalties.knapsack(20, 0),
        (halves, 0),
    ]:
        assert choose_methods(problem)[0] == "swap"
    for problem in (spin_glass(L=8), random_problem(100, 0, 1.0), penalties.dense_qubo(200, 0)):
        assert "swap" not in choose_methods(problem)


def test_merging_lane_by_lane_takes_the_lower_parent_of_each_separate_piece():
    problem = Problem.from_terms(40, np.arange(40).reshape(20, 2), np.arange(1.0, 21))
    first, second = random_states(64, 40, 1), random_states(64, 40, 2)
    round_ = new_round(problem, 1)
    children = unpack(merge_pairs(round_, pack(first), pack(second)), 0, 64)

    def pieces(states):
        return states[:, ::2] * states[:, 1::2]

    assert (pieces(children) <= np.minimum(pieces(first), pieces(second))).all()
    assert round_.energy == problem.energies(children).min()


@pytest.mark.parametrize(("play_round", "expected"), [(cross_round, True), (merge_round, False)])
def test_of_short_rounds_only_crossing_keeps_valleys(play_round, expected):
    play_round(round_ := new_round(spin_glass(L=8), 1))
    assert round_.keeps_valleys == expected


def test_a_long_merging_round_on_a_tangled_graph_finds_a_planted_state():
    random, n_spins = np.random.default_rng(0), 1000
    planted = random.choice([-1, 1], n_spins)
    # Each ring of five has one bond against the planted state, which is the least it can have.
    rings = np.arange(2 * n_spins)[:, None] + random.random((2 * n_spins, 30)).argsort()[:, :5]
    pairs = np.stack([rings, np.roll(rings, 1, axis=1)], axis=2).reshape(-1, 2) % n_spins
    couplings = np.tile([1.0, -1, -1, -1, -1], 2 * n_spins) * planted[pairs].prod(axis=1)
    problem = Problem.from_terms(n_spins, pairs, couplings)
    merge_round(round_ := new_round(problem, 100))
    assert round_.keeps_valleys
    assert round_.energy == problem.energy(round_.state) == -3 * 2 * n_spins
