"""The peak memory of whole commands: over a million stored runs, and for each run of a grid."""

import sys

import pytest

from tests.processes import finish, start

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
# The system's own count for a child would include the worker, and start from this process's size.
MEASURED = """
import atexit, re, sys
from isingbench.cli import main
peak = lambda: re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
atexit.register(lambda: print(peak(), file=sys.__stdout__))
sys.stdout = open("/dev/null", "w")
main()
"""
SHAPES = {"1,000 rows of 1,000 seeds": (50, 20, 1000), "200,000 rows of 5": (2000, 100, 5)}


def peak_bytes(*arguments):
    return 1024 * int(finish(start("-c", MEASURED, *arguments)))


@pytest.fixture(scope="module", params=SHAPES)
def million(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("million")
    finish(start("-m", "tests.benchmarks.big_stores", folder, *SHAPES[request.param]))
    return folder


@pytest.mark.benchmark(group="a million runs")
@pytest.mark.parametrize(
    ("command", "megabytes"),
    [
        (["leaderboard"], 500),
        (["leaderboard", "--summary"], 800),
        (["compare", "sa:sweeps=1", "sa:sweeps=2"], 500),
        (["report", "--figures", "0", "--out", "report"], 800),
        (["query", "SELECT solver_spec, avg(energy) FROM runs GROUP BY ALL"], 600),
        (["store", "verify"], 600),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_reading(benchmark, million, command, megabytes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    peak = benchmark.pedantic(peak_bytes, [*command, "--store", million], rounds=1) / 1e6
    print(f"\n{command[0]}: {peak:.0f} MB")
    assert peak < megabytes


@pytest.mark.benchmark(group="the driver")
def test_the_driver_keeps_little_for_each_run(benchmark, tmp_path):
    def peak(seeds):
        grid = ["--problem", "ising:L=4", "--solver", "sa:sweeps=1,reads=1", "--seeds", seeds]
        return peak_bytes("run", *grid, "--no-baseline", "--store", tmp_path / str(seeds))

    each = (benchmark.pedantic(peak, [50_000], rounds=1) - peak(10_000)) / 40_000
    print(f"\n{each:.0f} bytes for each run")
    assert each < 1300
