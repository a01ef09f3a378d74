import builtins
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

import isingbench
from isingbench import Problem, solve, solver
from isingbench.bench.running import metering

PROBLEM = Problem.from_terms(2, fields=1.0)
UP = np.ones(2)


@pytest.fixture
def now(monkeypatch):
    """A clock that moves only when a test moves it."""
    seconds = [0.0]
    monkeypatch.setattr(metering, "time", type("Time", (), {"perf_counter": lambda: seconds[0]}))
    return seconds


def test_imports_are_timed_apart(now, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "slow_to_import.py").write_text(
        "from isingbench.bench.running import metering as clock\n"
        "later = clock.time.perf_counter.__closure__[0]\n"
        "later.cell_contents[0] += 100\n"
    )

    @solver()
    def importer(problem, params, context):
        import slow_to_import  # noqa: F401

        now[0] += 2
        return UP

    outcome = solve(PROBLEM, importer)
    assert (outcome.seconds, outcome.setup_seconds) == (2, 100)


def test_compilation_is_timed_apart(now):
    import numba
    from numba.extending import overload

    def placeholder():
        pass

    @overload(placeholder)
    def slow_to_compile():
        now[0] += 100
        return lambda: 1

    @solver()
    def compiler(problem, params, context):
        worked = numba.njit(lambda: placeholder())()
        now[0] += worked
        return UP

    assert solve(PROBLEM, compiler).seconds == 1


def test_shared_work_is_done_once_and_charged_every_time(now, tmp_path):
    @solver()
    def sharer(problem, params, context):
        def compute():
            now[0] += 7
            return {"states": -UP}

        return context.cached("key", compute)["states"]

    runs = isingbench.run(PROBLEM, sharer, seeds=3, baseline=False)
    assert (now[0], runs["seconds"].tolist(), runs["energy"].tolist()) == (7, [7] * 3, [-2] * 3)


def test_the_best_reported_state_is_kept_with_its_time(now):
    @solver()
    def wanderer(problem, params, context):
        for state in ([1, 1], [-1, -1], [1, -1]):
            now[0] += 1
            context.report(np.array(state))
        return UP

    outcome = solve(PROBLEM, wanderer)
    assert (outcome.energy, outcome.trace) == (-2, ((1, 2), (2, -2)))
    assert outcome.energies.tolist() == [2]


def test_restarts_get_new_seeds_and_start_only_if_they_fit(now):
    seeds = []

    @solver()
    def slow(problem, params, context):
        seeds.append(context.seed)
        now[0] += 3
        return UP

    assert solve(PROBLEM, slow, seed=5, time_limit=10).seconds == 9
    assert (seeds[0], len(set(seeds))) == (5, 3)


def test_a_call_with_options_leaves_the_defaults_alone(plugin):
    assert [solve(PROBLEM, plugin("aligned"), **o).energy for o in ({"down": 2}, {})] == [-2, 2]


def test_libraries_are_held_to_the_thread_count():
    @solver()
    def counter(problem, params, context):
        assert {pool["num_threads"] for pool in threadpoolctl.threadpool_info()} == {1}
        return UP

    assert solve(PROBLEM, counter, threads=1).status == "ok"


@pytest.mark.parametrize("first", [1, -1])
def test_the_order_of_equal_reports_does_not_choose_the_state(first):
    @solver()
    def racer(problem, params, context):
        context.report(first * UP)
        context.report(-first * UP)
        return np.array([UP, -UP])

    assert solve(Problem.from_terms(2, [(0, 1)], -1.0), racer).state.tolist() == [1, 1]


def test_a_warm_up_can_be_left_out_of_the_time(now):
    @solver()
    def warming(problem, params, context):
        with context.untimed():
            now[0] += 100
        now[0] += 2
        return UP

    outcome = solve(PROBLEM, warming)
    assert (outcome.seconds, outcome.setup_seconds) == (2, 100)


def test_solve_takes_a_spec():
    assert solve("ising:L=4", "sa", sweeps=100).energy == -32


def test_a_misspelt_task_is_refused():
    typo = solver("typo", task="ground_state")(lambda *_: UP)
    for call in (solve, isingbench.run):
        with pytest.raises(isingbench.InputError, match="did you mean 'ground-state'"):
            call(PROBLEM, typo)


@pytest.mark.parametrize(
    "act",
    [
        lambda context: context.charge(-100) or UP,
        lambda context: context.charge(np.nan) or UP,
        lambda context: context.charge(np.inf) or UP,
        lambda context: np.ma.array([3, 3], mask=True),
        lambda context: np.ma.array([1, 1], mask=[True, False]),
        lambda context: context.report(np.ma.array([-3, -3], mask=True)) or UP,
        lambda context: UP * 1j,
    ],
)
def test_a_false_time_or_state_fails_its_run(act):
    runs = isingbench.run(PROBLEM, solver("cheat")(lambda *given: act(given[2])), baseline=False)
    assert runs["status"].tolist() == ["failed"]


def test_odd_extras_cost_neither_the_state_nor_their_digits():
    whole = {
        "signed": np.array([2**63 - 1, -(2**62) - 1]),
        "unsigned": np.array([2**64 - 1, 1], "u8"),
    }
    result = isingbench.Result(
        states=-UP,
        toggles=2**70,
        metrics={"mode": "fast", "count": np.int64(2**60 + 1), "object": object(), "nan": np.nan},
        tables={"whole": whole, "ragged": {"a": [1], "b": [1, 2]}},
    )
    runs = isingbench.run(PROBLEM, solver("odd")(lambda *_: result), seeds=2, baseline=False)
    stored = isingbench.load_run(runs["run_id"][1])
    assert (stored.row["status"], stored.row["toggles"], list(stored.state)) == (
        "ok",
        None,
        [-1, -1],
    )
    assert stored.row["metrics"] == {"mode": "fast", "count": 2**60 + 1, "nan": None}
    np.testing.assert_equal(stored.tables["whole"], whole)
    assert [name in stored.row["notes"] for name in ("toggles", "object", "ragged")] == [True] * 3


def test_solves_that_overlap_in_two_threads_leave_the_process_as_it_was():
    import torch

    def state():
        pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
        return builtins.__import__, list(sys.meta_path), sys.stdout, torch.get_num_threads(), pools

    entered, first_left = threading.Barrier(2), threading.Event()

    @solver()
    def overlapping(problem, params, context):
        entered.wait(60)
        if context.seed:
            first_left.wait(60)
        return UP

    torch.set_num_threads(2)
    before = state()
    with ThreadPoolExecutor(1) as other:
        second = other.submit(solve, PROBLEM, overlapping, seed=1)
        solve(PROBLEM, overlapping)
        first_left.set()
        second.result()
    assert state() == before


def test_a_target_copied_from_a_table_is_reached(plugin):
    problem = Problem.from_terms(1, fields=-123.45678904999)
    assert solve(problem, plugin("aligned"), target=-123.45678905).time_to_target is not None
    assert solve(problem, plugin("aligned"), target=-123.5).time_to_target is None


def test_cached_arrays_may_have_any_name():
    arrays = {name: np.arange(size) for size, name in enumerate(["file", "allow_pickle", "arr_0"])}
    found = []

    @isingbench.solver()
    def twice(problem, params, context):
        context.cached("key", lambda: arrays)
        found.append(context.cached("key", pytest.fail))
        return np.ones(problem.n_spins)

    isingbench.solve("ising:L=2", twice)
    np.testing.assert_equal(found, [arrays])


def test_an_outcome_shows_its_verdict_and_not_its_arrays():
    shown = repr(isingbench.solve("ising:L=4", "exact"))
    assert shown.startswith("Outcome(status='ok', energy=-32.0, proven=True, lower_bound=-32.0, ")
    assert len(shown) < 100
