import csv
import math

import numpy as np
import pytest
from PIL import Image

import isingbench
from isingbench.bench.results.scaling import scaling
from tests.bench.statistics.simulated import annealing, fixed_length, steady, store_runs

SIZES = (20, 40, 60, 80)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def grown(random, law, spec="toy", instances=6, **columns):
    return [
        (spec, size, instance, steady(random, law(size), 5), columns)
        for size in SIZES
        for instance in range(instances)
    ]


@pytest.mark.parametrize(
    ("model", "law", "truth"),
    [("exponential", lambda n: 10 ** (0.03 * n), 0.03), ("power", lambda n: n**2.5, 2.5)],
)
def test_each_model_recovers_its_exponent(bench, store, random, model, law, truth):
    store_runs(store, grown(random, law))
    (row,) = bench("scaling", "--problem", "sk", "--model", model, "--json").rows
    assert (row["family"], row["solver"], row["model"]) == ("sk", "toy", model)
    assert row["exponent"] == pytest.approx(truth, rel=0.03)
    assert 0.7 * truth < row["exponent_low"] < truth < row["exponent_high"] < 1.3 * truth


def test_the_exponent_moves_as_sizes_with_an_overhead_are_left_out(store, random):
    store_runs(store, grown(random, lambda n: 30 + 10 ** (0.05 * n)))
    (fits,) = scaling()["fits"]
    assert [each["min_spins"] for each in fits] == [20, 40, 60]
    assert fits[0]["exponent"] < fits[1]["exponent"] < fits[2]["exponent"]
    assert scaling(min_spins=50)["exponent"][0] == pytest.approx(0.05, rel=0.05)


def test_each_size_has_its_best_run_length_and_an_edge_is_named(bench, store, random):
    store_runs(
        store,
        [
            (f"toy:sweeps={length}", size, instance, annealing(random, 2 * best, 60, length))
            for size, best in ((20, 1), (40, 8), (60, 64))
            for length in (1, 8, 64)
            for instance in range(6)
        ],
    )
    (sizes,) = scaling()["sizes"]
    assert [size["setting"] for size in sizes] == [f"toy:sweeps={n}" for n in (1, 8, 64)]
    assert [size["edge"] for size in sizes] == ["least sweeps", None, "greatest sweeps"]
    assert "At the grid's edge" in bench("scaling").stdout
    assert scaling(solver=["toy:sweeps=8", "toy:sweeps=64"])["label"].nunique() == 2


def test_what_the_exponent_leaves_out_is_said(bench, store, random):
    unsolved = [("toy", 100, k, fixed_length(random, 1e9, 5, 1.0)) for k in range(6)]
    store_runs(store, [*grown(random, float), *unsolved, ("toy", 20, 9, steady(random, 1, 4))])
    printed = bench("scaling", "--format", "markdown")
    assert "20 to 80; ∞ at 100" in printed.stdout
    assert "left out: 1 row with under 5 seeds" in printed.stderr
    beyond = bench("scaling", "--min-spins", 500, "--format", "markdown").stdout
    assert "0." not in beyond.strip().splitlines()[-1]


def test_costs_are_wall_time_cpu_time_or_work(bench, store, random):
    store_runs(store, grown(random, float))
    store_runs(store, grown(random, float, "device", machine="qpu", cpu_seconds=None, metrics="{}"))
    assert scaling()["machine"].nunique() == 2
    wall, cpu, work = (
        scaling(solver="toy", cost=cost)["sizes"][0][0]["tts99"] for cost in ("wall", "cpu", "work")
    )
    assert (cpu, work) == pytest.approx((2 * wall, 1000 * wall))
    printed = bench("scaling", "--cost", "work", "--json")
    assert (len(printed.rows), "device has no metric 'work'" in printed.stderr) == (1, True)


def test_a_metric_of_one_restart_counts_for_each(store, random):
    store_runs(store, grown(random, float, rounds=7, metrics='{"flips": 3}'))
    assert scaling(cost="flips")["sizes"][0][0]["tts99"] == pytest.approx(21)


def test_a_column_wide_figure_has_the_users_labels_and_its_numbers(bench, store, random, tmp_path):
    unsolved = [("toy", 100, k, fixed_length(random, 1e9, 5, 1.0)) for k in range(6)]
    store_runs(store, [*grown(random, float), *unsolved])
    plot = ["--plot", tmp_path / "f.png", "--width", "column", "--label", "toy=Ours, $1 (T=0)"]
    assert bench("scaling", *plot).status == bench("scaling", *plot).status == 0
    assert Image.open(tmp_path / "f.png").width == 3.375 * 200
    rows = list(csv.DictReader((tmp_path / "f.csv").read_text().splitlines()))
    assert {row["solver"] for row in rows} == {"Ours, $1 (T=0)"}
    assert [float(row["tts99"]) for row in rows] == pytest.approx([*SIZES, math.inf], rel=0.4)
    (tmp_path / "f.csv").write_text("my own table")
    assert bench("scaling", *plot).status == 2
    assert (tmp_path / "f.csv").read_text() == "my own table"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--model", "cubic"], "unknown model"),
        (["--quantile", "90"], "give a share"),
        (["--quantile", "0.99"], "100 instances"),
        (["--problem", "xorsat"], "two sizes"),
        (["--cost", "flips"], "no metric 'flips'"),
        (["--label", "toi=X"], "did you mean 'toy'"),
        (["--plot", "f.pdf", "--width", "nan"], "give column"),
    ],
)
def test_bad_input_is_refused(bench, store, random, options, cause):
    store_runs(store, grown(random, float, instances=1))
    printed = bench("scaling", *options)
    assert (printed.status, cause in printed.stderr) == (2, True)


def test_work_counts_spin_updates_and_is_summed_over_restarts():
    def work(solver, **budget):
        outcome = isingbench.solve("ising:L=4", solver, **budget)
        return outcome.result.metrics["work"], outcome.rounds

    @isingbench.solver()
    def counter(problem, params, context):
        context.charge(300)
        return isingbench.Result(states=np.ones(16), metrics={"work": 5})

    assert work("sa:sweeps=10,reads=70") == (10 * 70 * 16, 1)
    assert work("tempering:sweeps=10,rungs=8") == (10 * 64 * 16, 1)
    assert work(counter, time_limit=1000) == (15, 3)


def test_a_scaling_suite_ends_with_its_exponents(bench, tmp_path, plugin):
    suite = tmp_path / "mine.toml"
    suite.write_text(
        f"compare = 'scaling'\nproblem = 'ising:L=3/4'\nseeds = 5\nsolver = '{plugin('waiter')}'"
    )
    assert "9 to 16" in bench("run", "--suite", suite, "--no-baseline").stdout.split("Scaling:")[1]


def test_starved_runs_are_named_as_the_reason_for_no_curve(bench, store, random, monkeypatch):
    monkeypatch.setattr("isingbench.bench.statistics.seeds.MIN_CPU_SHARE", 0.75)
    store_runs(store, grown(random, float, instances=1, time_limit=100.0, cpu_share=0.3))
    assert "20 had to wait for a core" in bench("scaling").stderr
