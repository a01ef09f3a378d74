import shutil
import time
from datetime import timedelta

import pytest

import isingbench
from isingbench import load_problem, save_problem
from isingbench.bench.planning.stored_problems import save_series
from isingbench.store import files, records
from isingbench.store.folder import Store

SMALL = "ising:L=4"


def run(*arguments, **options):
    return isingbench.run(*arguments, baseline=False, threads=1, in_process=True, **options)


@pytest.fixture
def an_hour_fast(monkeypatch):
    """Calls a function as a writer whose clock is an hour ahead."""

    def call(function, *arguments, **options):
        real, nanoseconds = records.datetime, time.time_ns() + 3600 * 10**9
        later = type("Later", (), {"now": lambda zone: real.now(zone) + timedelta(hours=1)})
        with monkeypatch.context() as patch:
            patch.setattr(records, "datetime", later)
            patch.setattr("isingbench.store.folder.time.time_ns", lambda: nanoseconds)
            return function(*arguments, **options)

    return call


def test_the_later_row_wins_whatever_the_clocks_say(an_hour_fast, plugin):
    an_hour_fast(save_problem, "sample", load_problem("ising:L=3"))
    save_problem("sample", load_problem(SMALL), replace=True)
    assert load_problem("sample").n_spins == 16
    an_hour_fast(run, SMALL, plugin("aligned"))
    again = run(SMALL, plugin("aligned"), rerun=True)["run_id"][0]
    assert (
        isingbench.show("last")["run_id"][0]
        == isingbench.leaderboard()["best_run_id"].item()
        == again
    )
    an_hour_fast(save_series, "sweep", {"field": [1, 2]})
    save_series("sweep", {"field": [3]})
    assert isingbench.query("SELECT cells FROM series")["cells"].tolist() == ['{"field": 3}']


def test_a_merge_never_rebinds_a_name(an_hour_fast, tmp_path):
    save_problem("sample", load_problem(SMALL))
    save_series("sweep", {"field": [3]})
    an_hour_fast(save_problem, "sample", load_problem("ising"), store=tmp_path / "b")
    an_hour_fast(save_series, "sweep", {"field": [1, 2]}, store=tmp_path / "b")
    isingbench.merge_stores(tmp_path / "b")
    assert load_problem("sample").n_spins == 16
    assert len(isingbench.query("FROM series")) == 1


@pytest.mark.parametrize("table", ["states", "problems", "curves"])
def test_verify_notices_a_lost_table(plugin, bench, store, table):
    run(load_problem(SMALL), [plugin("aligned"), plugin("thermometer")])
    assert bench("store", "verify").status == 0
    shutil.rmtree(store / table)
    printed = bench("store", "verify", "--json")
    assert (printed.status, [row["table"] for row in printed.rows if row["missing"]]) == (
        1,
        [table],
    )


def test_a_file_of_another_table_is_named_and_the_rest_reads(plugin, bench, store):
    run(SMALL, plugin("aligned"))
    (stray,) = (store / "states").iterdir()
    shutil.copy(stray, store / "runs")
    board = bench("leaderboard", "--json")
    assert (board.status, len(board.rows), stray.name in board.stderr) == (0, 1, True)
    assert bench("store", "verify").status == 1


def test_no_command_crashes_on_a_file_that_lacks_a_column(plugin, bench, store):
    run(SMALL, plugin("aligned"))
    whole = Store().read("runs")
    for column in whole.column_names:
        shutil.rmtree(store / "runs")
        files.write_file(Store().create("runs"), whole.drop_columns(column), "new")
        is_optional = column in records.DEFAULTS["runs"]
        assert bench("leaderboard").status == bench("query", "FROM runs").status == 0
        assert bench("show", "last").status == (0 if is_optional else 2), column
        assert bench("store", "verify").status == (0 if is_optional else 1), column


@pytest.mark.parametrize(
    "command",
    [
        ["leaderboard"],
        ["query", "FROM runs"],
        ["report", "--out", "r"],
        ["store", "verify"],
        ["list"],
    ],
    ids=lambda command: command[0],
)
def test_a_mistyped_store_is_bad_input(bench, tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = bench(*command, "--store", "stroe")
    assert (printed.status, "no store" in printed.stderr, list(tmp_path.iterdir())) == (2, True, [])
    monkeypatch.setenv("ISINGBENCH_STORE", "stroe")
    if command != ["list"]:  # which has its declarations to show, and needs no store
        printed = bench(*command)
        assert (printed.status, "$ISINGBENCH_STORE" in printed.stderr) == (2, True)
