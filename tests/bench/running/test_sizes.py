from pathlib import Path

import numpy as np
import pytest

import isingbench
from isingbench.bench.running.sizes import sizes_of
from isingbench.bench.tables.cells import plain_rows
from isingbench.bench.tables.runs import leaderboard_tables

SHORT = "binder:samples=5e4,temperatures=0"
FAMILY = '''
import numpy as np
from pydantic import Field
from isingbench import Params, Problem, problem

class Side(Params):
    side: int = Field(12, multiple_of=2)

@problem(params=Side)
def mattis(params):
    """A square ferromagnet, its spins reversed at random and numbered in no order."""
    random, count = np.random.default_rng(0), params.side**2
    sites = random.permutation(count).reshape(params.side, -1)
    pairs = np.hstack([[sites.ravel(), np.roll(sites, 1, axis).ravel()] for axis in (0, 1)]).T
    signs = random.choice([-1, 1], count)
    return Problem.from_terms(count, pairs, -STRENGTH * signs[pairs].prod(axis=1))

STRENGTH = 2
'''


@pytest.fixture
def family(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(FAMILY)
    return "mine.py::mattis"


def test_a_plug_in_gets_its_tc_and_the_leaderboard_says_how_estimates_agree(family):
    runs = isingbench.run(family, [SHORT, "classifier:samples=2e4,temperatures=0"])
    assert (abs(runs["tc"] - 2 * 2.269185) < 3 * runs["tc_error"]).all()
    board = isingbench.leaderboard()
    difference = (board["tc"].iloc[0] - board["tc"].iloc[1]) / (board["tc_error"] ** 2).sum() ** 0.5
    assert board["tc_deviation"].tolist() == pytest.approx([difference, -difference])
    assert board["rank"].isna().all()
    (table,) = leaderboard_tables(plain_rows(board))
    assert "the estimates agree" in table.title


def test_an_edit_that_changes_only_other_sizes_is_a_new_run(family):
    assert not isingbench.run(family, SHORT)["cached"][0]
    assert isingbench.run(family, SHORT)["cached"][0]
    Path("mine.py").write_text(FAMILY.replace("-STRENGTH", "-(2 if count == 144 else 2.01)"))
    assert not isingbench.run(family, SHORT)["cached"][0]


def test_runs_that_find_no_tc_are_listed_unranked_under_their_own_names():
    isingbench.run(["mfm-honeycomb", "ising:dim=1"], SHORT)
    board = isingbench.leaderboard()
    assert board["rank"].isna().all() and board["tc"].isna().all() and not board["failed"].any()
    chain, scan = leaderboard_tables(plain_rows(board))
    assert "none found" in str(chain) and "peak temperature" in str(scan)


def shuffled(problem, pairs=None):
    numbers = np.random.default_rng(0).permutation(problem.n_spins)
    pairs = numbers[problem.pairs if pairs is None else pairs]
    return isingbench.Problem.from_terms(problem.n_spins, pairs, problem.couplings.round(7))


@pytest.mark.parametrize(
    "spec",
    [
        "ising:L=12",
        "ising:L=6,dim=3,J=-2",
        "ising:L=9,lattice=kagome,boundary=open",
        "ising:L=8,lattice=honeycomb",
        "ising:L=8,lattice=triangular,Jy=0.5",
        "ising:L=8,J2=-1",
        "square-ice:L=8,boundary=periodic",
        "honeycomb:L=6",
        "penrose2:n=200",
    ],
)
def test_a_copy_in_any_order_has_the_sizes_of_its_original(spec):
    original = isingbench.load_problem(spec)
    sizes = sizes_of(shuffled(original), None)
    built = sizes.build(sizes.size, 0)
    assert np.array_equal(built.pairs, original.pairs)
    assert built.couplings == pytest.approx(original.couplings)


def test_a_lattice_with_two_bonds_exchanged_is_no_copy():
    pairs = (original := isingbench.load_problem("ising:L=12")).pairs.copy()
    pairs[[0, 100], 1] = pairs[[100, 0], 1]
    assert sizes_of(shuffled(original, pairs), None) is None
