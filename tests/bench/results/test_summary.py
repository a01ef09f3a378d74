import csv
import io
import re

import numpy as np
import pandas as pd
import pytest

import isingbench
from isingbench.bench.results import targets
from isingbench.bench.results.comparison import labelled_rows
from isingbench.bench.results.counted import counted_runs
from isingbench.bench.results.leaderboard import summarise
from isingbench.bench.results.summary import summary
from isingbench.bench.tables.labels import labelled
from isingbench.store.folder import Store


def run(*arguments, **options):
    return isingbench.run(*arguments, baseline=False, threads=1, in_process=True, **options)


@pytest.fixture
def labels(plugin):
    """Two solvers on two problems. One spin down costs 8."""
    run("ising:L=4/8", plugin("aligned:down=0/1"))
    return ["--label", "aligned=Up & up", "--label", "aligned:down=1=Down"]


def test_every_format_has_one_table_of_instances_by_solvers(bench, labels):
    def printed(*options):
        return bench("leaderboard", "--summary", *labels, *options)

    rows = list(csv.DictReader(io.StringIO(printed("--format", "csv").stdout)))
    assert [(row["problem"], row["Up & up"], row["Down"]) for row in rows] == [
        ("ising:L=4", "0.0", "0.5"),
        ("ising:L=8", "0.0", "0.125"),
    ]
    assert [row["Down"] for row in printed("--json", "--cell", "median").rows] == [-1.5, -1.875]
    latex = printed("--format", "latex", "--cell", "hit").stdout
    assert latex.count(r"\begin{table}") == 1
    assert r"ising:L=4 & 16 & $-$2.000000 & \textbf{100\%} & 0\% \\" in latex
    assert "| ranked first |  |  | 2 | 0 |" in printed("--format", "markdown").stdout
    assert re.search(r"\*0 \(\S+s\) +0.5 \(", printed().stdout)


def test_a_cut_is_shown_for_the_reference_the_median_and_the_gap(bench, plugin, tmp_path):
    (tmp_path / "star.txt").write_text("4 3\n1 2 5\n1 3 7\n1 4 11\n")
    bench("import", tmp_path / "star.txt", "--format", "maxcut", "--name", "star")
    run("star", plugin("aligned:down=1/2"))
    _, row = bench("leaderboard", "--json").rows
    assert (row["reference_objective"], row["median_objective"], row["objective_gap"]) == (
        23,
        18,
        5,
    )
    text = bench("leaderboard", "--format", "markdown").stdout
    assert "best known cut = 23" in text
    assert "| 18 | 18 | 5 |" in text
    assert re.search(
        r"star +4 +23 +\*23 +18", bench("leaderboard", "--summary", "--cell", "median").stdout
    )


def test_a_device_shares_a_line_and_is_first_only_with_the_lowest_energy(plugin):
    run("ising:L=4", plugin("aligned"), time_limit=1)
    isingbench.record("ising:L=4", np.resize([1, -1], (1, 16)), name="qpu", machine="Q", seconds=1)
    (row,) = summary(isingbench.leaderboard()).itertuples()
    assert (row.qpu, row.ranked_first) == (2, "plugins.py::aligned")


def test_an_empty_store_has_an_empty_summary(bench, store):
    store.mkdir()
    assert bench("leaderboard", "--summary", "--json").rows == []
    assert bench("leaderboard", "--summary").stdout == ""


def test_a_solvers_label_keeps_the_settings_that_tell_it_apart():
    specs = pd.Series(["sa:sweeps=1", "sa:sweeps=2", "dwave-sa", "/a/my.py::x:k=1"])
    found = labelled(specs, ["sa=SA", "my.py::x=Ours (k=1)"])
    assert found.tolist() == ["SA sweeps=1", "SA sweeps=2", "dwave-sa", "Ours (k=1)"]
    with pytest.raises(isingbench.InputError, match="two solvers"):
        labelled(specs, {"sa:sweeps=1": "dwave-sa"})


def test_targets_are_reached_as_the_trace_passes_them(bench, tmp_path):
    @isingbench.solver(restarts=False)
    def steps(problem, params, context):
        context.charge(1)
        context.report([-1, 1])  # 2% above the optimum, which meets 4 of the 22 targets
        context.charge(9)
        return [1, 1]

    run(isingbench.Problem.from_terms(2, fields=[-1, -99]), steps)
    runs = counted_runs(store=Store())
    found = targets.reached(targets.longest_runs(labelled_rows(summarise(runs))), runs, Store())
    shares = np.interp([0.8, 5, 20], found.seconds, found.shares["steps"])
    assert shares == pytest.approx([0, 4 / 22, 1])
    assert bench("leaderboard", "--plot", tmp_path / "t.svg").status == 0
    assert pd.read_csv(tmp_path / "t.csv")["share"].tolist() == pytest.approx(found.shares["steps"])


def test_simulated_restarts_follow_the_geometric_law():
    times = np.tile(np.array([[0.5], [np.inf], [np.inf], [np.inf]]), 50)
    samples = targets.with_restarts(times, np.ones(4), np.random.default_rng(0))
    shares = [np.mean(samples <= runs) for runs in (1, 2, 8)]
    assert shares == pytest.approx([1 - 0.75**runs for runs in (1, 2, 8)], abs=0.02)
