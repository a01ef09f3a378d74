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


def test_dimod(benchmark, file):
    coo = pytest.importorskip("dimod.serialization.coo")
    model = benchmark.pedantic(lambda: coo.loads(file.read_text()), rounds=3)
    assert model.num_variables == SPINS
