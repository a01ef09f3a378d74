"""What the harness and the store cost, apart from any solver."""

import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import isingbench
from isingbench.store.folder import Store
from tests.processes import finish, start

GUESS = f"{Path(__file__).parents[1]}/bench/plugins.py::guess"


def command(*arguments):
    return finish(start("-m", "isingbench", *arguments))


@pytest.fixture(scope="module")
def full_store(tmp_path_factory):
    """100,000 runs: 50 problems, 20 settings and 100 seeds, in files of 5,000."""
    store = Store(tmp_path_factory.mktemp("full"))
    settings = f"{GUESS}:hang_from_seed=1000..1019"
    isingbench.run("spin-glass:L=4,seed=0..49", settings, baseline=False, store=store)
    first, random = store.read("runs"), np.random.default_rng(0)
    for seeds in np.array_split(np.arange(1, 100), 20):
        rows = pa.concat_tables([first] * len(seeds))
        fresh = {
            "run_id": [uuid.uuid4().hex[:16] for _ in range(len(rows))],
            "key": [uuid.uuid4().hex for _ in range(len(rows))],
            "seed": np.repeat(seeds, len(first)),
            "energy": -random.integers(10, 14, len(rows)).astype(float),
            "seconds": random.random(len(rows)),
            "time_to_best": random.random(len(rows)),
        }
        for name, values in fresh.items():
            index = rows.schema.get_field_index(name)
            rows = rows.set_column(index, rows.schema.field(name), pa.array(values))
        store.append("runs", rows)
    return store.path


@pytest.mark.benchmark(group="start-up")
@pytest.mark.parametrize("name", ["--help", "list"])
def test_start_up(benchmark, name):
    assert "solvers" in benchmark.pedantic(command, [name], rounds=3).lower()


@pytest.mark.benchmark(group="100,000 stored runs")
def test_leaderboard(benchmark, full_store):
    printed = benchmark.pedantic(command, ["leaderboard", "--store", full_store], rounds=3)
    assert printed.count("best known") == 50


@pytest.mark.benchmark(group="one more run")
@pytest.mark.parametrize("full", [False, True], ids=["empty store", "100,000 stored runs"])
def test_one_more_run(benchmark, full_store, store, full):
    grid = ["--problem", "ising:L=4", "--solver", GUESS, "--no-baseline", "--rerun"]
    arguments = ["run", *grid, "--store", full_store if full else store]
    assert " ok" in benchmark.pedantic(command, arguments, rounds=3)


@pytest.mark.benchmark(group="10,000 tiny runs")
def test_tiny_runs(benchmark):
    options = {"seeds": 10_000, "baseline": False}
    runs = benchmark.pedantic(isingbench.run, ["ising:L=4", GUESS], options, rounds=1)
    assert (runs["status"] == "ok").all()


@pytest.mark.benchmark(group="building")
@pytest.mark.parametrize("spec", ["penrose2:n=10000", "penrose2:n=100000", "honeycomb:L=183"])
def test_building(benchmark, spec):
    assert benchmark.pedantic(isingbench.load_problem, [spec], rounds=3).n_spins >= 10_000
