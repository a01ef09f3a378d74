"""Reading a million couplings, beside dimod's reader of the same file."""

import numpy as np
import pytest

from isingbench.problems.files import read_problem, write_problem
from isingbench.problems.model import Problem

pytestmark = pytest.mark.benchmark(group="read a million couplings")
SPINS, COUPLINGS = 200_000, 1_000_000


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    rng = np.random.default_rng(0)
    pairs, values = rng.integers(SPINS, size=(COUPLINGS, 2)), rng.normal(size=COUPLINGS)
    path = tmp_path_factory.mktemp("files") / "random.coo"
    write_problem(Problem.from_terms(SPINS, pairs, values), path)
    return path


def test_isingbench(benchmark, file):
    assert benchmark.pedantic(read_problem, [file], rounds=3, warmup_rounds=1).n_spins == SPINS


def test_spins_with_names(benchmark, file):
    terms = (line.split() for line in file.read_text().splitlines() if line[0] != "#")
    named = file.with_suffix(".csv")
    named.write_text("source,target,weight\n" + "".join(f"n{i},n{j},{w}\n" for i, j, w in terms))
    problem = benchmark.pedantic(read_problem, [named, "ising"], rounds=3, warmup_rounds=1)
    assert len(problem.pairs) > 0.99 * COUPLINGS


def test_dimod(benchmark, file):
    coo = pytest.importorskip("dimod.serialization.coo")
    model = benchmark.pedantic(lambda: coo.loads(file.read_text()), rounds=3)
    assert model.num_variables == SPINS
