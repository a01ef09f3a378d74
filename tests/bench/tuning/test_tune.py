import itertools
from dataclasses import replace

import optuna
import pytest

import isingbench
from isingbench import InputError, Problem
from isingbench.bench.running import driver

FIELD = Problem.from_terms(400, fields=-1.0)


@pytest.fixture
def tune(plugin):
    def call(spec="bowl", **options):
        terms = {"time_limit": 5, "threads": 1, "fresh_seeds": 0} | options
        return isingbench.tune(FIELD, plugin(spec), **terms).iloc[0]

    return call


def trials():
    return isingbench.query("FROM trials ORDER BY created_utc")


def test_a_study_finds_the_minimum_and_prints_a_spec_that_runs(tune):
    best = tune(trials=30, fresh_seeds=2, holdout=Problem.from_terms(200, fields=-2.0))
    (rerun,) = isingbench.run(FIELD, best["solver"], baseline=False).itertuples()
    assert rerun.params["shape"] == "near"
    assert rerun.params["x"] == pytest.approx(0.3, abs=0.05)
    assert best["value"] == best["fresh_tuned"] == rerun.energy_per_spin
    assert best["fresh_default"] == pytest.approx(0.1, abs=0.01)
    assert best["holdout_tuned"] < -1.8 < best["holdout_default"]
    assert best["pruned"] == (trials()["status"] == "pruned").sum() > 0
    assert len(isingbench.leaderboard()) == 1 < len(isingbench.leaderboard(trials=True))


def test_a_resumed_study_runs_new_trials_up_to_the_total(tune):
    totals = [tune(trials=total, jobs=jobs)["trials"] for total, jobs in ((3, 1), (7, 2), (5, 1))]
    assert totals == [3, 7, 7]
    assert trials()["params"].nunique() == 7


def test_a_study_resumes_only_with_its_own_setup(tune):
    tune(trials=1, study="x');--")
    with pytest.raises(InputError, match="differs in its ranges"):
        tune(trials=2, study="x');--", ranges={"x": "0..0.5"})


def test_spec_keys_stay_fixed_and_ranges_override(tune):
    tune("bowl:shape=far", trials=4, ranges={"x": "0.6..0.7"})
    used = isingbench.query("SELECT (params->>'x')::DOUBLE x, params->>'shape' shape FROM runs")
    assert used["x"].between(0.6, 0.7).all()
    assert set(used["shape"]) == {"far"}


def test_failed_trials_count_and_never_win(tune):
    best = tune("aligned", trials=8, ranges={"fail_from_seed": "0/5", "down": "0..3"})
    assert 0 < best["failed"] < 8
    assert "fail_from_seed=5" in best["solver"]


def test_tts99_is_tuned_against_the_known_optimum(plugin):
    isingbench.run("spin-glass:L=4", "exact", baseline=False)
    options = {"objective": "tts99", "time_limit": 0.2, "fresh_seeds": 5, "threads": 1}
    best = isingbench.tune("spin-glass:L=4", "sa", trials=2, **options).iloc[0]
    assert best["value"] > 0
    assert isingbench.query("FROM runs WHERE study IS NOT NULL")["target"].notna().all()


def test_the_command_plots_and_exports_a_study(bench, plugin, tmp_path):
    files = ["--plot", tmp_path / "study.png", "--dashboard", tmp_path / "study.db"]
    what = ["--problem", "ising:L=10,J=0,h=1", "--solver", plugin("bowl"), "--study", "s"]
    (row,) = bench("tune", *what, "--trials", 5, *files, "--json").rows
    exported = optuna.load_study(study_name="s", storage=f"sqlite:///{tmp_path}/study.db")
    assert (exported.best_value, len(exported.trials)) == (row["value"], 5)
    assert (tmp_path / "study.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"trials": 0}, "trials"),
        ({"trials": 1, "ranges": {"y": "0..1"}}, "unknown"),
        ({"trials": 1, "ranges": {"x": "1..0"}}, "low..high"),
        ({"trials": 1, "objective": "tts99"}, "no optimum"),
        ({"trials": 1, "plot": "study.txt"}, "picture"),
    ],
)
def test_bad_input_writes_nothing(tune, store, options, cause):
    with pytest.raises(InputError, match=cause):
        tune(**options)
    assert not store.exists()


def test_a_resumed_study_keeps_its_threads(tune):
    tune(trials=1, study="s", threads=2)
    assert tune(trials=2, study="s", threads=None, jobs=2)["threads"] == 2


def test_a_trial_that_the_leaderboard_would_call_late_fails(tune):
    with pytest.raises(isingbench.BenchError, match="no trial succeeded"):
        tune("guess", trials=2, time_limit=0.01, ranges={"seconds": "0.1..0.2"})


def test_a_winner_that_proves_worse_is_not_the_spec_to_paste(plugin, bench):
    isingbench.save_problem("field", isingbench.Problem.from_terms(100, fields=-1.0))
    options = ["--range", "x=0.95..1", "--trials=2", "--time-limit=5"]
    printed = bench("tune", "--problem", "field", "--solver", plugin("bowl:shape=near"), *options)
    assert "worse" in printed.stdout
    assert "x=" not in printed.stdout.splitlines()[-1]


@pytest.mark.parametrize(("starved", "runs"), [({2}, 9), ({2, 3}, 10), (range(99), 10)])
def test_a_run_that_was_starved_beside_the_others_is_made_again(tune, monkeypatch, starved, runs):
    numbers, real = itertools.count(), driver.run_records

    def records(request, done, jobs):
        return real(request, replace(done, cpu_share=0.3 if next(numbers) in starved else 1), jobs)

    monkeypatch.setattr(driver, "run_records", records)
    monkeypatch.setattr("isingbench.bench.statistics.seeds.MIN_CPU_SHARE", 0.75)
    assert tune(trials=8)["trials"] == 8
    shares = isingbench.query("FROM runs").set_index("run_id")["cpu_share"]
    assert len(shares) == runs
    assert shares[trials()["run_ids"].explode()].nunique() == 1
