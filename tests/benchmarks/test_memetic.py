"""`memetic` with its defaults beside the peers: time to a published value, and energy in time.

Peers were tuned on the very file that is timed: 20 settings for each of `dwave-sa`, `dwave-tabu`
and `openjij-sa`, of which the best stands here, and a grid of steps, agents and modes for
`bifurcation`, which takes over 10 s on G11. The faster of the two is the best peer.
"""

import itertools

import numpy as np
import pytest

from isingbench import load_problem, read_problem, solve
from tests import penalties

CASES = {
    "G11.txt": ("maxcut", 564, "openjij-sa:num_sweeps=1400,hot_factor=1.9,cold_factor=0.52"),
    "t2g10_5555": ("maxcut", 6049461, "dwave-sa:num_sweeps=280,hot_factor=10,cold_factor=0.13"),
    "t3g5_5555": ("maxcut", 10933215, "dwave-sa:num_sweeps=160,hot_factor=5.3,cold_factor=0.94"),
    "bqp50-1.sparse": ("biqmac", -2098, "dwave-sa:num_sweeps=190,hot_factor=20,cold_factor=0.048"),
    "G1.txt": ("maxcut", 11624, "dwave-sa:num_sweeps=1000,hot_factor=25,cold_factor=0.67"),
    "g05_60.0": ("maxcut", 536, "dwave-sa:num_sweeps=94,hot_factor=4.1,cold_factor=0.54"),
    "be100.1.sparse": ("biqmac", -19412, "dwave-tabu:timeout=1,tenure=12"),
}
BIFURCATION = {
    "t2g10_5555": "bifurcation:max_steps=300,agents=128,mode=ballistic",
    "t3g5_5555": "bifurcation:max_steps=100,agents=128",
    "bqp50-1.sparse": "bifurcation:max_steps=100,agents=32",
    "G1.txt": "bifurcation:max_steps=2000,agents=16",
    "g05_60.0": "bifurcation:max_steps=30,agents=32",
    "be100.1.sparse": "bifurcation:max_steps=100,agents=32",
}
RACES = [
    *((name, solver) for name, (*_, peer) in CASES.items() for solver in ("memetic", peer)),
    *BIFURCATION.items(),
]
HARD = {  # the format, the best known value, and the seconds that each run gets
    "penrose2:n=2150": (None, -16.605621125680 * 2150, 10),
    "G14.txt": ("maxcut", 3064, 7),
    "G22.txt": ("maxcut", 13359, 7),
    "G32.txt": ("maxcut", 1410, 1),
    "t2g20_5555": ("maxcut", 24838942, 1),
    "ising3.0-100_5555": ("maxcut", 2448189, 1),
}
MQLIB = {  # the best known value, and the better of BURER2002 and PALUBECKIS2004bMST2 after 10 s
    "G35.txt": (7687, 7644),
    "G50.txt": (5880, 5880),
    "G55.txt": (10299, 10240),
    "G61.txt": (5799, 5705),
    "G70.txt": (9595, 9521),
    "K2000.txt.xz": (33337, 33190),
    "R_1000_005_1.sparse": (-117, -114),
    "brock800-1.sparse": (-23, -19),
    "labs030.sparse": (-8496, -8408),
    "pegasus16_00001.txt": (-12757, -12517),
    "tile3d_L12_F6.txt": (-2592, -2528),
    "wishart_N64_a0.25.txt": (-2023808, -1994720),
}
LONG = {
    **dict.fromkeys(["G35.txt", "G55.txt", "G70.txt", "pegasus16_00001.txt"], 60),
    "R_1000_005_1.sparse": 10,
}
PENALTIES = [
    ("model_rb", (45, 21), 1),
    ("model_rb", (35, 17), 10),
    ("planted_assignment", (20,), 10),
    ("colouring", (500, 4, 7), 10),
    ("knapsack", (100,), 10),
]
charged = [0.0]
"""The harness's own clock, which leaves out imports and compilation."""


def race(benchmark, problem, solver, value, seeds, time_limit):
    """The mean is the time to `value` if all seeds hit. `extra_info` has the hits and the best."""
    if solver != "memetic":
        pytest.importorskip("openjij")
    objective, seed, outcomes = problem.objective, itertools.count(), []
    target = objective.to_energy(value) if objective else value + 1e-8

    def run():
        outcome = solve(problem, solver, seed=next(seed), time_limit=time_limit, target=target)
        charged.append(outcome.time_to_target or outcome.seconds)
        outcomes.append(outcome)

    solve(problem, solver, seed=seeds, time_limit=1, target=target)  # warms the caches
    benchmark.pedantic(run, rounds=seeds)
    hits = sum(outcome.time_to_target is not None for outcome in outcomes)
    best = min(outcome.energy for outcome in outcomes)
    best = objective.of_energy(best) if objective else best / problem.n_spins
    benchmark.extra_info.update(hits=hits, runs=len(outcomes), best=best)
    assert solver != "memetic" or hits == len(outcomes)


@pytest.mark.benchmark(timer=lambda: sum(charged))
@pytest.mark.parametrize(("name", "solver"), RACES)
def test_time_to_target(benchmark, public_data, name, solver):
    layout, value, _ = CASES[name]
    benchmark.group = f"time to target, {name}"
    race(benchmark, read_problem(public_data / "instances" / name, layout), solver, value, 20, 10)


@pytest.mark.benchmark(timer=lambda: sum(charged))
@pytest.mark.parametrize(
    "solver", ["memetic", "dwave-sa", "dwave-tabu", "openjij-sa", "bifurcation"]
)
@pytest.mark.parametrize("name", HARD)
def test_defaults_on_hard_problems(benchmark, public_data, name, solver):
    layout, value, seconds = HARD[name]
    problem = (
        read_problem(public_data / "instances" / name, layout) if layout else load_problem(name)
    )
    benchmark.group = f"defaults for {seconds} s, {name}"
    race(benchmark, problem, solver, value, 20 if solver == "memetic" else 3, seconds)


def instance(public_data, name):
    layout = "biqmac" if name.endswith(".sparse") else "maxcut" if name[0] in "GK" else "ising"
    return read_problem(public_data / "instances" / name, layout)


def runs(problem, value, seeds, seconds):
    """Prints and gives the runs' values, in the file's terms. They stop at `value`."""
    objective = problem.objective
    target = objective.to_energy(value) if objective else value
    solve(problem, "memetic", seed=seeds, time_limit=min(seconds, 3))  # warms the caches
    outcomes = [
        solve(problem, "memetic", seed=seed, time_limit=seconds, target=target, threads=1)
        for seed in range(seeds)
    ]
    values = [objective.of_energy(run.energy) if objective else run.energy for run in outcomes]
    times = sorted(round(run.time_to_target, 3) for run in outcomes if run.time_to_target)
    print(
        f"\n{len(times)} of {seeds} reach {value} in {seconds} s, after {times}; {sorted(values)}"
    )
    return np.array(values)


@pytest.mark.parametrize("name", MQLIB)
def test_one_second_against_ten_of_mqlib(public_data, name):
    best_known, peer = MQLIB[name]
    values = runs(instance(public_data, name), best_known, 10, 1)
    assert np.median(abs(values - best_known)) <= abs(peer - best_known)


@pytest.mark.parametrize(("name", "seconds"), LONG.items())
def test_published_values(public_data, name, seconds):
    best_known = MQLIB[name][0]
    assert (runs(instance(public_data, name), best_known, 8, seconds) == best_known).sum() >= 4


def test_a_dense_qubo_of_5000_spins():
    """The peer ends 700 above the best known value of Palubeckis's instance of this kind."""
    problem = penalties.dense_qubo(5000, 0)
    lowest = solve(problem, "memetic", seed=99, time_limit=60).energy
    assert np.median(runs(problem, lowest, 10, 3)) <= lowest + 700


@pytest.mark.parametrize(("kind", "arguments", "seconds"), PENALTIES)
def test_penalties(kind, arguments, seconds):
    """Five instances of each kind. Each has a planted optimum, or one by dynamic programming."""
    for seed in range(100, 105):
        problem, optimum = getattr(penalties, kind)(*arguments, seed)
        assert runs(problem, optimum, 1, seconds)[0] <= optimum + 0.07 * abs(optimum) + 5
