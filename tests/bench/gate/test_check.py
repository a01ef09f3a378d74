from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

import isingbench
from isingbench.bench.gate import permutation
from isingbench.bench.gate.speed import Speed

SLOW = """
import isingbench

@isingbench.solver()
def slow(problem, params, context):
    context.charge(1000)
    return [1] * problem.n_spins
"""


@pytest.fixture
def baseline(tmp_path, bench):
    """Writes and records a file of cases, and returns it."""

    def write(*cases):
        path = tmp_path / "baseline.toml"
        tables = (f"[[case]]\nproblem = '{p}'  # kept\nsolver = '{s}'\n" for p, s in cases)
        path.write_text("\n".join(tables))
        assert bench("check", path, "--update", "--threads=1").status == 0
        return path

    return write


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def reasons(path, **options):
    return isingbench.check(path, threads=1, **options)["reason"].fillna("").tolist()


def test_a_new_stream_passes_and_a_tenth_of_the_sweeps_fails(baseline, bench):
    path = baseline(("penrose2:n=640", "sa:sweeps=200,reads=64"))
    assert "# kept" in path.read_text()
    assert reasons(path) == reasons(path, seed=1000) == [""]
    edit(path, "sweeps=200", "sweeps=20")
    printed = bench("check", path, "--json")
    (row,) = printed.rows
    assert (printed.status, row["reason"]) == (1, "worse than recorded")
    assert 0 < row["detects"] < row["measured"] - row["recorded"]
    edit(path, "sweeps=20", "sweeps=400")
    edit(path, "# kept", "\nslowdown = inf")
    assert reasons(path) == [""]


def test_strict_mode_notices_any_change_whatever_seed_is_given(baseline):
    path = baseline(("spin-glass:L=8", "sa:sweeps=20,reads=1"))
    (row,) = isingbench.check(path, strict=True, seed=50).itertuples()
    assert row.passed and row.measured == pytest.approx(row.recorded, abs=1e-14)
    edit(path, "sweeps=20", "sweeps=21")
    assert reasons(path) == [""]
    assert reasons(path, strict=True) == ["seed 1 gives another energy_per_spin"]
    edit(path, "# kept", "\nstrict = true")
    assert reasons(path) == ["seed 1 gives another energy_per_spin"]


def test_a_slower_solver_fails_unless_the_case_allows_it(baseline, tmp_path, monkeypatch):
    monkeypatch.setattr("isingbench.bench.gate.speed._yardstick", lambda: 0.01)
    # The time is only charged, so the real wait for a core says nothing of it.
    monkeypatch.setattr("isingbench.bench.gate.speed._undisturbed_seconds", lambda r, _: r.seconds)
    (tmp_path / "slow.py").write_text(SLOW)
    path = baseline(("ising:L=4", "slow.py::slow"))
    assert reasons(path) == [""]
    edit(tmp_path / "slow.py", "1000", "14000")
    assert "times slower than recorded" in reasons(path)[0]
    edit(path, "# kept", "\nslowdown = inf")
    assert reasons(path) == [""]


def test_short_runs_that_never_waited_are_not_corrected_for_their_neighbours():
    facts = {"seconds": 0.002, "cpu_seconds": 0.002, "setup_seconds": 0, "cpu_share": 0.2}
    runs = [SimpleNamespace(**facts, threads=1, cores=2, machine="a")]
    assert Speed.of(runs, to_record=True).seconds == Speed.of(runs).seconds == 0.002


def test_a_slow_runner_fewer_threads_or_jitter_are_no_slowdown():
    recorded = Speed(seconds=0.1, yardstick=0.01, threads=4, machine="a")

    def fails(**now):
        return recorded.model_copy(update=now).is_slower_than(recorded, 3)

    assert fails(seconds=0.4) and fails(seconds=1.4, machine="b", yardstick=0.02)
    assert not fails(seconds=1.4, yardstick=0.1)
    assert not fails(seconds=0.4, threads=1)
    assert not fails(seconds=0.4, machine="b")
    assert not fails(seconds=0.2, yardstick=0.001)


def test_a_case_names_an_instance_file_beside_the_baseline(tmp_path, bench):
    (tmp_path / "triangle.txt").write_text("3 3\n1 2 1\n2 3 1\n1 3 1\n")
    path = tmp_path / "baseline.toml"
    path.write_text('[[case]]\nproblem = "triangle.txt"\nformat = "maxcut"\nsolver = "exact"\n')
    assert bench("check", path, "--update").status == 0
    assert isingbench.check(path)["measured"][0] == -1 / 3
    edit(tmp_path / "triangle.txt", "1 3 1", "1 3 2")
    assert "problem has changed" in reasons(path)[0]


def test_a_proven_energy_is_compared_tightly(baseline):
    path = baseline(("ising:L=4", "exact"))
    assert reasons(path) == [""]
    edit(path, "'exact'", "'sa:sweeps=100'")
    assert reasons(path) == ["it no longer proves the optimum"]
    edit(path, "-2.0", "-1.999999")
    assert reasons(path) == ["it differs from the proven energy"]


def test_a_biased_tc_fails_on_either_side(baseline, plugin):
    path = baseline(("ising:L=8", plugin("thermometer:bias=0")))
    assert reasons(path, seed=1000) == [""]
    for old, new in (("bias=0", "bias=0.02"), ("bias=0.02", "bias=-0.02")):
        edit(path, old, new)
        assert reasons(path, seed=1000) == ["worse than recorded"]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("L=4", "L=5", "problem has changed"),
        ("down=0", "fail_from_seed=3", "seed 3 failed"),
        ("down=0'", "down=1'\nseeds = 1", "worse than recorded"),
        ("-2.0,", "nan,", "NaN"),
        ("problem_hash", "# problem_hash", "nothing is recorded"),
    ],
)
def test_what_cannot_be_compared_fails(baseline, plugin, old, new, reason):
    path = baseline(("ising:L=4", plugin("aligned:down=0")))
    edit(path, old, new)
    assert reason in reasons(path)[0]


def test_update_keeps_the_old_values_of_a_case_that_fails(baseline, plugin, bench):
    path = baseline(("ising:L=4", plugin("aligned:down=0")))
    edit(path, "down=0", "fail_from_seed=3")
    before = path.read_text()
    assert (bench("check", path, "--update").status, path.read_text()) == (1, before)


def test_the_summaries_name_each_case_as_text(baseline, plugin, bench, tmp_path):
    isingbench.save_problem("<b>|&", isingbench.load_problem("ising:L=3"))
    path = baseline(("<b>|&", plugin("aligned")), ("ising:L=4", plugin("aligned")))
    edit(path, "L=4", "L=5")
    bench("check", path, "--junit", tmp_path / "j.xml", "--markdown", tmp_path / "s.md")
    sound, failed = ElementTree.parse(tmp_path / "j.xml").iter("testcase")
    assert (sound.get("classname"), len(sound), failed[0].tag) == ("<b>|&", 0, "failure")
    summary = (tmp_path / "s.md").read_text()
    assert "1 of 2 cases pass" in summary
    assert "<b>" not in summary


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no cases"),
        ("[[cases]]", "did you mean 'case'"),
        ("[[case]]\nproblem = 'ising'", "no solver"),
        ("[[case]]\nproblem = 'ising'\nsolver = 'sa'\ntime_limit = 1", "fixed work"),
        ("[[case]]\nproblem = 'ising:L=3/4'\nsolver = 'sa'", "a case for each"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, bench, store, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    printed = bench("check", tmp_path / "bad.toml")
    assert (printed.status, cause in printed.stderr, store.exists()) == (2, True, False)


@pytest.mark.parametrize("kind", ["skewed", "rare misses"])
def test_false_alarms_keep_to_their_level_on_values_that_are_not_normal(kind):
    random = np.random.default_rng(0)
    values = (
        random.exponential(size=(300, 48)) if kind == "skewed" else random.random((300, 48)) < 0.03
    )
    alarms = sum(permutation.is_worse(*np.split(row * 1.0, [16]), 1e-9, 0.02) for row in values)
    assert alarms <= 12  # 6 are expected at most


def test_equal_recorded_values_state_how_many_seeds_must_miss(baseline, plugin):
    path = baseline(("ising:L=4", plugin("aligned")))
    (row,) = isingbench.check(path, threads=1).itertuples()
    for misses in (row.detects_in_seeds - 1, row.detects_in_seeds):
        fresh = (np.arange(row.seeds) < misses) * 1.0
        caught = permutation.is_worse(fresh, np.zeros(32), 1e-9, permutation.FALSE_ALARMS)
        assert caught == (misses == row.detects_in_seeds)
    assert isingbench.leaderboard().empty
