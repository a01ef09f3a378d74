import math
import os
import re
from pathlib import Path

import pandas as pd
import pytest

import isingbench
from isingbench import Problem, solver
from tests.bench.report.campaigns import fill
from tests.processes import start

SMALL = "ising:L=4"


def run(*arguments, **options):
    return isingbench.run(*arguments, baseline=False, threads=1, in_process=True, **options)


def test_rows_are_ranked_by_energy_against_the_best_known(plugin):
    run(SMALL, plugin("aligned:down=1/0/2"), seeds=5)
    board = isingbench.leaderboard()
    assert [params["down"] for params in board["params"]] == [0, 1, 2]
    assert board["rank"].tolist() == [1, 2, 3]
    assert board["gap"].tolist() == [0, 8 / 16, 12 / 16]
    assert board["success_rate"].tolist() == [1, 0, 0]
    assert board["tts99"].notna().tolist() == [True, False, False]
    assert set(board["reference"]) == {"best known"}


def test_budgets_do_not_compete_but_share_the_reference(plugin):
    run(SMALL, plugin("aligned"))
    run(SMALL, plugin("aligned:down=1"), time_limit=5)
    board = isingbench.leaderboard()
    assert (board["rank"].tolist(), board["gap"].tolist()) == ([1, 1], [0.5, 0])


def test_a_crash_counts_as_a_miss(plugin):
    run(SMALL, [plugin("aligned:fail_from_seed=2"), plugin("aligned:down=1")], seeds=5)
    steady, crashing = isingbench.leaderboard().itertuples()
    assert (steady.rank, crashing.failed, crashing.success_rate) == (1, 3, 0.4)
    assert math.isnan(crashing.energy_per_spin)
    assert crashing.best_energy_per_spin == -2


def test_a_rerun_replaces_its_run_in_the_ranking(plugin):
    for _ in range(2):
        run(SMALL, plugin("aligned"), seeds=2, rerun=True)
    assert isingbench.leaderboard()["runs"].tolist() == [2]


def test_a_named_patch_shows_its_proven_optimum_from_the_first_run(plugin, bench):
    run("penrose2:n=2150", plugin("guess"))
    lines = bench("leaderboard").stdout.splitlines()
    assert "proven optimum ε = -16.60562" in lines[0]
    assert max(map(len, lines)) <= 80


def test_a_proof_in_the_store_becomes_the_reference(plugin):
    run("spin-glass:L=4", [plugin("guess"), "exact"])
    exact, guess = isingbench.leaderboard().itertuples()
    assert (exact.reference, exact.gap) == ("proven", 0)
    assert guess.gap == pytest.approx(guess.energy_per_spin - exact.energy_per_spin)


def test_a_published_value_is_the_reference_until_it_is_corrected(plugin):
    for published, gap in ((-32, 0.5), (-28, 0.25)):
        isingbench.save_problem("mine", isingbench.load_problem(SMALL), best_known=published)
        run("mine", plugin("aligned:down=1"))
        assert isingbench.leaderboard()["gap"].tolist() == [gap]


def test_filters_take_families_specs_and_solver_settings(plugin):
    run(["ising:L=3/4", "honeycomb:L=1"], [plugin("aligned:down=0/1"), plugin("guess")])
    assert len(isingbench.leaderboard("ising")) == 6
    assert len(isingbench.leaderboard("ising:J=1,L=3", plugin("aligned"))) == 2
    assert len(isingbench.leaderboard(solver=plugin("aligned:down=1"))) == 3
    with pytest.raises(isingbench.InputError, match="did you mean"):
        isingbench.leaderboard(solver="memetc")


def test_old_runs_still_rank_after_a_solver_gains_a_parameter(tmp_path):
    for fields in ("pass", "extra: int = 1"):
        (tmp_path / "grown.py").write_text(
            f"import isingbench as ib\nclass P(ib.Params): {fields}\n"
            "grown = ib.solver('grown', params=P)(lambda problem, *_: [1] * problem.n_spins)\n"
        )
        run(SMALL, f"{tmp_path}/grown.py::grown")
    board = isingbench.leaderboard(all_versions=True)
    assert sorted(map(len, board["params"])) == [0, 1]
    assert board["rank"].notna().all()


def test_tc_solvers_are_ranked_by_rms_error_beside_their_coverage(plugin):
    runs = run("ising:L=8", plugin("thermometer:bias=0.1/0"), seeds=10)
    sound, biased = isingbench.leaderboard().itertuples()
    errors = runs["tc"][10:] - 2.269185314213022
    assert sound.tc_rms_error == pytest.approx(math.sqrt((errors**2).mean()))
    assert (sound.rank, sound.tc_coverage, biased.rank, biased.tc_coverage) == (1, 1, 2, 0)


def test_an_empty_store_gives_an_empty_table_and_a_hint(bench, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ISINGBENCH_STORE")
    printed = bench("leaderboard", "--json")
    assert (printed.status, printed.rows, list(tmp_path.iterdir())) == (0, [], [])
    assert "bench run" in printed.stderr


def test_of_equally_good_runs_the_oldest_is_the_best(plugin):
    runs = run(SMALL, plugin("aligned"), seeds=100)
    assert isingbench.leaderboard()["best_run_id"].tolist() == [runs["run_id"][0]]


def test_a_leaderboard_made_in_pieces_is_the_same(store, monkeypatch):
    fill(store, problems=7, solvers=3, seeds=6)
    whole = isingbench.leaderboard()
    monkeypatch.setattr("isingbench.bench.results.leaderboard._RUNS_AT_ONCE", 20)
    pd.testing.assert_frame_equal(isingbench.leaderboard(), whole)


def test_the_rows_of_one_setting_have_parameters_of_their_own(plugin):
    runs = run(["ising:L=3", "ising:L=4"], plugin("aligned"))
    for frame in (runs, isingbench.leaderboard()):
        first, second = frame["params"]
        first.clear()
        assert second["down"] == 0
        frame.loc[frame.index[0], ["seconds", "machine"]] = 1.0, "mine"


def test_one_crash_does_not_tie_the_leader_with_everyone(plugin):
    run(SMALL, [plugin("aligned:fail_from_seed=4"), plugin("aligned:down=2")], seeds=5)
    assert isingbench.leaderboard()["rank"].tolist() == [1, 2]


def test_declining_some_seeds_misses_them_and_declining_all_stays_out(plugin):
    run(SMALL, plugin("aligned:decline_from_seed=0/1"), seeds=5)
    (row,) = isingbench.leaderboard().itertuples()
    assert (row.runs, row.failed, row.success_rate) == (5, 4, 0.2)


def test_tts99_of_a_solver_that_waits_an_exponential_time(plugin):
    run(SMALL, plugin("waiter"), seeds=200)
    (row,) = isingbench.leaderboard().itertuples()
    assert row.tts99_low < 10 * math.log(100) < row.tts99_high < 2.5 * row.tts99_low
    assert row.tts99 == pytest.approx(10 * math.log(100), rel=0.25)


def test_copies_of_one_solver_tie(plugin):
    run(SMALL, plugin("waiter:copy_number=0..49"), seeds=5)
    assert isingbench.leaderboard()["rank"].tolist() == [1] * 50


def fixed(name, choose):
    return solver(name, restarts=False)(lambda problem, params, context: choose(context.seed))


def test_a_unit_above_the_optimum_is_a_miss_beside_huge_penalties(bench):
    penalty = Problem.from_terms(4, [(0, 1)], -1e12, fields=[0, 0, -0.5, -1.0])
    states = [[1, 1, -1, 1], [1, 1, 1, -1], [1, 1, 1, 1]]
    run(penalty, [fixed("sloppy", states.__getitem__), "exact"], seeds=3)
    exact, sloppy = isingbench.leaderboard().itertuples()
    assert (exact.rank, exact.success_rate, sloppy.rank) == (1, 1, 2)
    assert (sloppy.success_rate, sloppy.gap) == (pytest.approx(1 / 3), 1 / 4)
    shown = re.findall(r"(?m)^[12] +\w+ +3 +(\S+)", bench("leaderboard").stdout)
    assert len(set(shown)) == 2


def test_hits_and_proofs_are_withheld_where_rounding_hides_the_small_terms(bench):
    pairs = [(spin, spin + 1) for spin in range(299)]
    run(Problem.from_terms(301, pairs, -1e14, fields=[0] * 300 + [1]), "exact", seeds=5)
    (row,) = bench("leaderboard", "--json").rows
    assert (row["success_rate"], row["tts99"], row["reference"]) == (None, None, "best known")
    assert "no hits or proofs" in bench("leaderboard").stdout
    assert not isingbench.query("SELECT proven FROM runs")["proven"].any()


def test_a_run_that_was_stopped_is_judged_against_its_own_target():
    problem = Problem.from_terms(4, fields=-1.0)
    run(problem, fixed("weak", lambda seed: [1, 1, -1, -1]))
    lucky = fixed("lucky", lambda seed: [1, 1, 1, 1] if seed == 0 else [1, 1, -1, -1])
    run(problem, lucky, seeds=5, target="optimum")
    (row,) = isingbench.leaderboard(solver="lucky").itertuples()
    assert (row.success_rate, row.gap, row.reference) == (1, 0, "target")
    assert isingbench.leaderboard(solver="weak")["gap"].tolist() == [1]


def test_the_baselines_lowest_state_counts_as_known(plugin):
    isingbench.run(SMALL, plugin("aligned:down=3"), baseline=True)
    (row,) = isingbench.leaderboard().itertuples()
    assert (row.reference_energy_per_spin, row.success_rate) == (-2, 0)


def test_a_published_value_that_was_rounded_down_is_still_hit(plugin):
    problem = Problem.from_terms(2, [(0, 1)], -123.45678904999, fields=[-1, 0], offset=1)
    isingbench.save_problem("mine", problem, best_known=-123.45678905)
    run("mine", plugin("aligned"))
    assert isingbench.leaderboard()["success_rate"].tolist() == [1]


def test_a_family_is_found_by_any_of_its_keys(plugin, tmp_path):
    (tmp_path / "fam.py").write_text(
        "import isingbench as ib\nclass P(ib.Params):\n    n: int\n    alpha: float = 1\n"
        "mine = ib.problem('mine', params=P)(lambda p: ib.Problem.from_terms(p.n, fields=p.alpha))"
    )
    mine = f"{tmp_path}/fam.py::mine"
    run(["spin-glass:L=2/3,dim=2/3", f"{mine}:n=3/4,alpha=1/2"], plugin("aligned"))
    counts = {"spin-glass:dim=3": 2, "spin-glass:L=3": 1, mine: 4, f"{mine}:alpha=2": 2, "mine": 4}
    assert {text: len(isingbench.leaderboard(text)) for text in counts} == counts
    sizes = isingbench.query("SELECT DISTINCT size, ensemble FROM runs WHERE family = 'spin-glass'")
    assert sorted(map(tuple, sizes.to_numpy())) == [
        (size, ensemble) for size in (2, 3) for ensemble in ("spin-glass", "spin-glass:dim=3")
    ]


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="only Linux counts waits")
def test_a_starved_run_is_set_apart_and_run_again(plugin, monkeypatch, bench):
    monkeypatch.setattr("isingbench.bench.statistics.seeds.MIN_CPU_SHARE", 0.75)
    everywhere = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(everywhere)})
    rivals = [start("-c", "print(flush=True)\nwhile True: pass") for _ in range(2)]
    try:
        assert all(rival.stdout.readline() for rival in rivals)
        starved = run(SMALL, plugin("busy"), time_limit=0.4)
    finally:
        os.sched_setaffinity(0, everywhere)
        for rival in rivals:
            rival.kill()
            rival.communicate()
    assert starved["cpu_share"][0] < 0.6
    (row,) = bench("leaderboard", "--json").rows
    assert (row["starved"], row["rank"]) == (1, None)
    assert "(starved)" in bench("leaderboard").stdout
    monkeypatch.setattr("isingbench.bench.running.machine.CpuShare.since", lambda *_: 1.0)
    assert not run(SMALL, plugin("busy"), time_limit=0.4)["cached"][0]
    (row,) = bench("leaderboard", "--json").rows
    assert (row["starved"], row["rank"], row["runs"]) == (0, 1, 1)


def test_fixed_work_that_was_starved_is_ranked_on_the_time_that_it_got(plugin, monkeypatch):
    monkeypatch.setattr("isingbench.bench.statistics.seeds.MIN_CPU_SHARE", 0.75)
    monkeypatch.setattr("isingbench.bench.running.machine.CpuShare.since", lambda *_: 0.4)
    seconds = run(SMALL, plugin("waiter"))["seconds"][0]
    (row,) = isingbench.leaderboard().itertuples()
    assert (row.rank, row.starved, row.seconds) == (1, 1, pytest.approx(0.4 * seconds))
