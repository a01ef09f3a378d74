import re

import numpy as np
import pytest

import isingbench
from isingbench.bench.report import report, results
from isingbench.bench.results.counted import counted_runs
from isingbench.bench.results.leaderboard import summarise
from isingbench.store.folder import Store
from tests.bench.report.campaigns import fill


def run(*arguments, **options):
    return isingbench.run(*arguments, baseline=False, threads=1, in_process=True, **options)


def text_of(folder):
    return (folder / "index.html").read_text("utf-8")


def test_an_empty_store_gives_a_page_of_hints_and_stays_unwritten(bench, tmp_path, store):
    store.mkdir()
    printed = bench("report", "--out", tmp_path / "a b", "--suite", "papers", "--json")
    assert (printed.status, printed.rows[0]["runs"], printed.rows[0]["figures"]) == (0, 0, 0)
    assert "bench run --suite papers" in text_of(tmp_path / "a b")
    assert "no runs" in printed.stderr
    assert not list(store.iterdir())


def test_a_store_of_failures_alone_lists_them(tmp_path, plugin):
    run(["ising:L=3", "ising:L=4"], plugin("faulty:kind=raise/nan"), seeds=5)
    assert report(tmp_path, figures=0)["runs"] == 20
    assert "ZeroDivisionError" in text_of(tmp_path)


def test_filters_choose_the_runs_and_the_studies(tmp_path, plugin):
    run(["ising:L=3", "spin-glass:L=3"], [plugin("aligned"), plugin("guess")])
    options = {"trials": 2, "time_limit": 0.01, "seeds": 1, "fresh_seeds": 0, "threads": 1}
    isingbench.tune("ising:L=3", plugin("aligned"), ranges={"down": "0..3"}, study="<i>", **options)
    assert report(tmp_path, "spin-glass", figures=0)["runs"] == 2
    assert not re.search("ising:L=3 |&lt;i&gt;", text_of(tmp_path))
    assert report(tmp_path, "ising", "aligned", figures=1)["runs"] == 1
    assert ">&lt;i&gt;</td>" in text_of(tmp_path)
    assert list(tmp_path.glob("figures/study-i-*.svg"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--out", "mine"], "is not a report"),
        (["--out", "mine/index.html"], "is a file"),
        (["--out", "new", "--figures", "-1"], "give 0 to"),
        (["--out", "new", "--solver", "memtic"], "did you mean 'memetic'"),
    ],
)
def test_bad_input_writes_nothing(bench, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ISINGBENCH_STORE")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "index.html").write_text("my own page")
    printed = bench("report", *options)
    assert printed.status == 2
    assert cause in printed.stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["mine", "index.html"]
    assert text_of(tmp_path / "mine") == "my own page"


def test_a_large_store_gives_a_bounded_page_that_says_what_it_left_out(tmp_path, store):
    fill(store, problems=120, solvers=50, seeds=2)
    made = report(tmp_path, solver="sa", figures=0)
    assert made["runs"] == 12_000
    for remark in ("20 of 120 tables", "1,000 of 5,000 rows", "120 of 120 figures"):
        assert remark in made["left_out"]
        assert remark in text_of(tmp_path)
    assert (tmp_path / "index.html").stat().st_size < 2_000_000


def test_a_run_that_cannot_be_drawn_is_named_and_the_rest_is_written(tmp_path, store, plugin):
    run("ising:L=3", plugin("aligned"))
    for path in store.glob("states/*.parquet"):
        path.write_bytes(b"")
    made = report(tmp_path)
    assert (made["figures"], made["left_out"].count("cannot be drawn")) == (0, 2)
    assert "-2.000000" in text_of(tmp_path)


def test_the_figures_mark_the_proven_optimum_and_its_score(store):
    run("penrose2:n=640/1195", "sa:sweeps=10,reads=1", seeds=3)
    runs = counted_runs(store=Store(store))
    board = summarise(runs).assign(family="penrose2")
    order = dict.fromkeys(board["solver_spec"], 0)
    plain, close = results.progress(board, runs, order, Store(store), 1).items[0].draw().axes
    median, optimum = plain.lines
    middle = runs.loc[runs["n_spins"] == 1195, "energy_per_spin"].median()
    assert optimum.get_ydata()[0] == pytest.approx(-16.624003787094)
    assert median.get_ydata()[-1] == pytest.approx(middle)
    assert close.lines[0].get_ydata()[-1] == pytest.approx(middle + 16.624003787094)
    (scores,) = results.sizes(board, runs, order, 1).items[0].draw().axes
    assert np.array(scores.lines[-1].get_data()) == pytest.approx(
        np.array([[640, 1195], [7.7, 10.4]]), abs=0.6
    )


def test_versions_of_a_solver_are_told_apart_when_all_are_asked_for(bench, tmp_path):
    file = tmp_path / "mine.py"
    for spin in ("1", "-1 + 0"):
        file.write_text(
            "import isingbench\n\n@isingbench.solver(restarts=False)\n"
            f"def flat(problem, params, context):\n    return [{spin}] * problem.n_spins\n"
        )
        bench("run", "--problem", "ising:L=3/4", "--solver", f"{file}::flat", "--no-baseline")
    assert report(tmp_path, figures=0)["runs"] == 2
    assert report(tmp_path, figures=1, all_versions=True)["runs"] == 4
    standings = text_of(tmp_path).partition("Standings")[2].partition("</table>")[0]
    assert len(set(re.findall(r"flat @\w{6}", standings))) == 2


def test_the_page_names_no_folder_of_this_machine(tmp_path, plugin):
    home = tmp_path / "jo private"
    home.mkdir()
    (home / "mine.py").write_text(
        "import isingbench as ib\n"
        "lost = ib.solver('lost')(lambda *_: open(__file__ + '.absent'))\n"
        "flat = ib.problem('flat')(lambda _: ib.Problem.from_terms(4, fields=1.0))\n"
    )
    solvers = [f"{home}/mine.py::lost", plugin(f"guess:flag={home}/flag")]
    isingbench.run(f"{home}/mine.py::flat", solvers, baseline=False, in_process=True)
    isingbench.report(tmp_path / "out", solver=solvers)
    page = (tmp_path / "out/index.html").read_text("utf-8")
    figures = [file.name + file.read_text("utf-8") for file in tmp_path.glob("out/figures/*.svg")]
    assert "mine.py.absent" in page
    assert figures
    assert not [text for text in (page, *figures) if "private" in text or "/bench/" in text]
