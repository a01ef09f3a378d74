"""The collapse verdict and the scores, against samples of a known distribution."""

import numpy as np
import pytest

from isingbench import solve
from isingbench.problems.lattices.penrose import penrose2
from isingbench.problems.model import Problem
from isingbench.solvers.evae.measures import History, statistics, verdicts


def share_collapsed(draw, annealed):
    return np.mean([verdicts(draw(), annealed, 0.0)["collapsed"] for _ in range(200)])


@pytest.mark.parametrize(("in_peak", "expected"), [(0, 0), (0.35, 0), (0.65, 1), (1, 1)])
def test_a_collapse_is_found_when_over_half_of_the_distribution_is_in_a_peak(in_peak, expected):
    random = np.random.default_rng(0)

    def draw():
        peak, rest = random.normal(-5, 0.01, 256), random.normal(size=256)
        return np.where(random.random(256) < in_peak, peak, rest)

    assert share_collapsed(draw, random.normal(size=2000)) == expected


def test_copying_a_training_set_of_few_levels_is_no_collapse_but_going_below_it_is():
    random = np.random.default_rng(0)
    annealed = random.choice([-96.0, -92.0, -88.0], 2000, p=[0.1, 0.8, 0.1])
    assert share_collapsed(lambda: random.choice(annealed, 256), annealed) == 0
    assert verdicts(np.full(256, -96.0), annealed, 0.0) == {"collapsed": True, "identical": True}


def test_two_samples_that_agree_by_chance_are_no_collapse():
    spec = "evae:samples=2,stages=60,steps=60,batch=8,states=200,sweeps=1,learning_rate=1e-9"
    result = solve(penrose2(n=20), spec).result
    assert "collapse_gamma" not in result.metrics and len(result.states) == 2


def test_a_training_set_of_one_energy_has_no_deviation_and_gives_no_score():
    problem, annealed = Problem.from_terms(7, fields=3.0), np.full(1001, -19.0)
    history = History([{"collapsed": False, "steps": 1}], [[-21.0]], [-1] * 7)
    assert "training_delta_over_sigma" not in history.scores(problem, annealed)
    assert statistics(annealed / 7)["std_energy_per_spin"] == 0


@pytest.mark.parametrize(
    ("stages", "gamma"),
    [
        ([(True, 1), (False, -1), (False, -2)], None),
        ([(True, 1), (False, -1), (True, -2), (False, -2)], 2),
        ([(False, 2), (True, 1), (True, 1)], 1),
    ],
)
def test_a_passing_peak_above_the_training_set_gives_no_collapse_gamma(stages, gamma):
    rows = [
        {"gamma": index, "collapsed": collapsed, "mean_energy_per_spin": mean, "steps": 1}
        for index, (collapsed, mean) in enumerate(stages)
    ]
    scores = History(rows, [], [-1]).scores(Problem.from_terms(1, fields=3.0), np.array([-3.0, 3]))
    assert scores.get("collapse_gamma") == gamma
