"""The built-in suites, and the comparison with the papers on a scaled-down copy of theirs."""

import re

import pytest

import isingbench
from isingbench.bench.planning.grid import suite_grids
from isingbench.bench.report.pictures import paper_results
from isingbench.bench.suites import built_in_suites
from isingbench.bench.suites.papers import findings
from isingbench.bench.tables.cells import TextTable
from isingbench.problems.libraries.published import LIBRARIES
from isingbench.solvers.interface import SOLVERS
from isingbench.store.folder import Store

SMALL = {"baseline": False, "threads": 1, "in_process": True}


@pytest.mark.parametrize("suite", sorted(built_in_suites().keys() - LIBRARIES.keys()))
def test_no_solver_declines_a_problem_of_a_built_in_suite(suite, store):
    requests = [r for grid in suite_grids(suite) for r in grid.requests(Store(store), 1)]
    assert requests
    assert not [request.declined for request in requests if request.declined]


def test_smoke_names_every_solver():
    named = {spec.partition(":")[0] for grid in suite_grids("smoke") for spec in grid.solvers}
    assert named == set(SOLVERS.built_in)


def test_each_result_stands_beside_the_published_one_with_its_preset(store):
    evae = "evae:steps=20,stages=2,batch=16,states=64,sweeps=20,samples=32,device=cpu"
    runs = [
        isingbench.run("penrose2:n=640", [evae, "exact"], **SMALL),
        isingbench.run("ising:L=16", "classifier:samples=10000", **SMALL),
    ]
    run_ids = [run_id for frame in runs for run_id in frame["run_id"]]
    score, collapse, skeleton, held, crossing = (
        dict(zip(item.headers, item.cells[0], strict=True))
        for item in findings(run_ids)
        if isinstance(item, TextTable)
    )
    assert score["ran"].startswith("evae:preset=default,")
    assert (score["published"], collapse["published γ"]) == ("several", "by 5")
    assert float(score["baseline"]) < float(score["optimum"]) == pytest.approx(7.7, abs=0.6)
    assert list(skeleton.values()) == ["II, 640", "460", "180", "1.67e+19", "10 with 4 states"]
    assert 0 < int(held["reversed spins"]) <= 460 / 2
    assert (crossing["exact"], crossing["ran"]) == (
        "2.269185",
        "classifier:preset=scaling,samples=10000",
    )
    section = paper_results(isingbench.query("SELECT run_id FROM runs"), Store(store), True)
    assert "first gap is 0.9656" in section.items[4].subtitle
    assert section.items[1].draw().axes[0].lines[-1].get_xydata().tolist() == [[2150, 13]]


def test_runs_with_no_tc_stand_in_the_table_as_such(store):
    solver = "binder:samples=5e4,max_size=8"
    runs = isingbench.run("ising:L=8,Jy=0.0001", solver, seeds=2, **SMALL)
    (table,) = findings(list(runs["run_id"]))
    assert table.cells[0][-1] == "no Tc found"


def test_the_one_command_prints_the_comparison_and_the_report_shows_it(bench, tmp_path):
    suite = tmp_path / "mine.toml"
    suite.write_text(
        'problem = "mfm-honeycomb"\nsolver = "toggle:method=fewest"\nseeds = 3\ncompare = "papers"'
    )
    problem = isingbench.load_problem("mfm-honeycomb")
    before = (abs(problem.geometry.charges(problem.measured_state)) == 3).sum()
    command = ["run", "--suite", suite, "--no-baseline", "--threads", "1"]
    printed = bench(*command).stdout
    assert len(re.findall(rf"saturated +toggle:method=fewest +fewer +{before} +0 ", printed)) == 1
    assert "the scans are simulated" in printed
    assert len(bench(*command, "--json").rows) == 3
    bench("report", "--suite", suite, "--out", tmp_path, "--figures", "0")
    assert "the scans are simulated" in (tmp_path / "index.html").read_text("utf-8")


def test_only_vertices_with_rigid_spins_count_as_pinned():
    run_ids = isingbench.run("penrose1:n=805", "exact", **SMALL)["run_id"].tolist()
    skeleton, _ = findings(run_ids)
    assert skeleton.cells == [["I, 805", "555", "250", "2.05e+24", "10 with 3 states"]]
