import csv

import numpy as np
import pytest

from isingbench import Problem, analyze, examine, export_problem, run, save_problem
from isingbench.bench.analysis import Analysis
from isingbench.bench.plots.skeleton import skeleton_figure


def legend(figure):
    return [text.get_text() for axes in figure.axes for text in axes.get_legend().get_texts()]


def test_json_holds_the_proven_figures(bench, tmp_path):
    census = tmp_path / "vertices.csv"
    printed = bench("analyze", "--problem", "penrose2:n=640", "--census", census, "--json")
    (row,) = printed.rows
    assert row["energy"] == pytest.approx(640 * -16.578641873920)
    assert (row["proven"], row["skeleton_spins"], row["flippable_spins"]) == (True, 460, 180)
    assert row["degeneracy"] == "16698832846848000000"
    vertices = list(csv.DictReader(census.read_text().splitlines()))
    assert sum(int(vertex["coordination"]) for vertex in vertices) == 2 * 640
    assert sum(vertex["open_states"] == "4" for vertex in vertices) == 10


def test_the_census_is_printed(bench):
    printed = bench("analyze", "--problem", "square-ice:L=3")
    assert ["4", "2", "1", "0", "ground", "4"] in map(str.split, printed.stdout.splitlines())


def test_what_is_not_proven_has_no_number(bench, tmp_path):
    arguments = "analyze", "--problem", "penrose2:n=200,range=all", "--work", "0.02"
    printed = bench(*arguments, "--json", "--plot", tmp_path / "best.png")
    (row,) = printed.rows
    assert (printed.status, row["proven"]) == (0, False)
    assert row["skeleton_spins"] is row["flippable_spins"] is row["degeneracy"] is None
    assert "not proven" in printed.stderr
    assert (tmp_path / "best.png").exists()
    assert ["degeneracy", "unknown"] in map(str.split, bench(*arguments).stdout.splitlines())


def test_energies_that_rounding_cannot_tell_apart_get_no_verdict():
    problem = Problem.from_terms(100, fields=1e14 + np.arange(100))
    row = examine(problem).summary()
    assert (row["proven"], row["skeleton_spins"], row["degeneracy"]) == (False, None, None)
    assert problem.unresolved in row["note"]


def test_the_text_shows_every_digit_beside_a_large_term(bench):
    save_problem("wide", Problem.from_terms(2, fields=[1e15, 1]))
    lines = bench("analyze", "--problem", "wide").stdout.splitlines()
    assert ["energy", "-1000000000000001"] in map(str.split, lines)


def test_the_census_does_not_overwrite_the_problem(bench, tmp_path):
    export_problem("square-ice:L=2", table := tmp_path / "a.csv")
    before = table.read_bytes()
    printed = bench("analyze", "--problem", table, "--census", table)
    assert (printed.status, table.read_bytes()) == (2, before)
    assert "overwrite the input" in printed.stderr


def test_a_count_of_thousands_of_digits_is_written_whole():
    digits = analyze(Problem.from_terms(15_000))["degeneracy"][0]
    assert (len(digits), int(digits[-9:])) == (4516, pow(2, 15_000, 10**9))


def test_a_stored_run_is_held_against_the_ground_states(bench, tmp_path):
    (stored,) = run(
        "square-ice:L=6", "sa:sweeps=2,reads=1", in_process=True, baseline=False
    ).to_dict("records")
    printed = bench("analyze", "--run", stored["run_id"], "--plot", tmp_path / "run.svg", "--json")
    (row,) = printed.rows
    assert row["run_energy"] == pytest.approx(stored["energy"])
    assert row["run_energy"] > row["energy"]
    assert row["excited_vertices"] > 0
    assert 0 < row["reversed_spins"] <= 84 / 2
    assert (tmp_path / "run.svg").exists()
    other = bench("analyze", "--run", stored["run_id"], "--problem", "square-ice:L=5")
    assert (other.status, "leave out --problem" in other.stderr) == (2, True)


def test_without_a_proof_the_best_state_is_no_worse_than_the_runs():
    run("spin-glass:L=6,dim=3", "sa:sweeps=300,reads=8", in_process=True, baseline=False)
    row = examine(run="last", work=1e-6).summary()
    assert not row["proven"]
    assert row["energy"] == row["run_energy"]


def test_one_flipped_island_is_one_reversed_spin_between_two_excited_vertices():
    ground = examine("square-ice:L=4")
    state = -ground.state
    state[17] *= -1
    analysis = Analysis("ice", ground.problem, ground.ground, state, run_id="0123456789")
    assert np.flatnonzero(analysis.reversed_spins).tolist() == [17]
    assert set(np.flatnonzero(analysis.vertices["excited"])) == set(
        ground.problem.geometry.ends[17]
    )
    assert {"skeleton reversed (1)", "excited vertex (2)"} < set(legend(skeleton_figure(analysis)))


@pytest.mark.parametrize(("fields", "reversed_spins"), [([0, 0, 0, 1], 0), ([1, 0, 0, 0], 3)])
def test_a_turned_skeleton_is_reversed_only_if_a_field_holds_it(fields, reversed_spins):
    found = examine(Problem.from_terms(4, [(0, 1), (1, 2)], -1.0, fields=fields))
    state = found.state * np.array([-1, -1, -1, 1], np.int8)
    analysis = Analysis("chain", found.problem, found.ground, state, run_id="0123456789")
    assert analysis.summary()["reversed_spins"] == reversed_spins


def test_the_picture_names_its_parts():
    assert legend(skeleton_figure(examine("penrose2:n=640"))) == [
        "skeleton (460)",
        "flippable (180)",
        "five-island vertex with rigid spins, in black (10)",
    ]


def test_a_name_stays_text_in_the_picture(bench, tmp_path):
    save_problem(r"$\bad{$", Problem.from_terms(3, [(0, 1), (1, 2), (0, 2)], 1.0))
    printed = bench("analyze", "--problem", r"$\bad{$", "--plot", tmp_path / "a.png", "--json")
    assert printed.rows[0]["degeneracy"] == "6"


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ([], "give --problem or --run"),
        (["--run", "nothing"], "no run"),
        (["--problem", "ising:L=4", "--plot", "a.txt"], "picture type"),
        (["--problem", "ising:L=4", "--census", "a.csv"], "leave out --census"),
        (
            ["--problem", "square-ice:L=2", "--census", "a.png", "--plot", "./a.png"],
            "overwrite the output",
        ),
        (["--problem", "ising:L=4", "--time-limit", "nan"], "positive"),
        (["--problem", "ising:L=4", "--work", "-1"], "greater than 0"),
        (["--problem", "spin-glass:L=4,seed=0..3"], "name one"),
    ],
)
def test_bad_input_is_refused(bench, store, arguments, fix):
    store.mkdir()
    printed = bench("analyze", *arguments)
    assert (printed.status, printed.stdout) == (2, "")
    assert fix in printed.stderr
