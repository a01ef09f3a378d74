"""`sa` beside dwave-samplers, on the same problem and temperatures."""

from functools import cache

import numpy as np
import pytest

from isingbench.problems.dimod_models import to_dimod
from isingbench.problems.lattices.penrose import penrose2
from isingbench.problems.lattices.spin_glass import spin_glass
from isingbench.solvers.annealing import anneal, has_gpu, start_temperature
from tests.oracles import random_problem, whole_problem

PROBLEMS = {
    "penrose": cache(lambda: penrose2(n=2150)),
    "glass": cache(lambda: spin_glass(L=316)),
    "+-1 square": cache(lambda: spin_glass(L=100, couplings="pm1")),
    "+-1 cubic": cache(lambda: spin_glass(L=16, dim=3, couplings="pm1")),
    "+-1 degree 5": cache(lambda: whole_problem(5000, 5, 0)),
    "+-1 degree 12": cache(lambda: whole_problem(2000, 12, 0)),
    "degree 50": cache(lambda: random_problem(1000, 0, density=0.05)),
    "degree 100": cache(lambda: random_problem(1000, 0, density=0.1)),
    "dense": cache(lambda: random_problem(1000, 0, density=1)),
    "tiny": cache(lambda: random_problem(20, 0, density=1)),
}
PACKED = [(name, 64, 1000) for name in PROBLEMS if name.startswith("+-1")]
CASES = [  # the problem, reads and sweeps
    *PACKED,
    ("penrose", 64, 1000),
    ("penrose", 1, 1000),
    ("glass", 64, 30),
    ("glass", 1, 300),
    ("degree 50", 64, 1000),
    ("degree 50", 1, 1000),
    ("degree 100", 64, 1000),
    ("dense", 64, 200),
    ("dense", 1, 1000),
    ("tiny", 50_000, 100),
]


def time_annealing(benchmark, name, reads, sweeps, **options):
    problem = PROBLEMS[name]()
    options |= {"t_start": start_temperature(problem), "t_end": 0, "schedule": "linear", "seed": 0}
    states = benchmark.pedantic(
        anneal, [problem], options | {"reads": reads, "sweeps": sweeps}, rounds=5, warmup_rounds=1
    )
    assert states.shape == (reads, problem.n_spins)


@pytest.mark.parametrize(("name", "reads", "sweeps"), CASES)
class TestOneCore:
    @pytest.fixture(autouse=True)
    def _group(self, benchmark, name, reads, sweeps):
        benchmark.group = f"anneal {name}: {reads} reads of {sweeps} sweeps"

    def test_isingbench(self, benchmark, name, reads, sweeps):
        time_annealing(benchmark, name, reads, sweeps)

    def test_dwave(self, benchmark, name, reads, sweeps):
        sampler = pytest.importorskip("dwave.samplers").SimulatedAnnealingSampler()
        problem = PROBLEMS[name]()
        betas = 1 / np.linspace(start_temperature(problem), 1e-9, sweeps)
        options = {"num_reads": reads, "beta_schedule_type": "custom", "beta_schedule": betas}
        rounds = 3 if reads == 1 else 1
        samples = benchmark.pedantic(sampler.sample, [to_dimod(problem)], options, rounds=rounds)
        assert len(samples) == reads


@pytest.mark.parametrize(("name", "reads", "sweeps"), PACKED)
def test_general_kernels(benchmark, name, reads, sweeps):
    benchmark.group = f"anneal {name}: {reads} reads of {sweeps} sweeps"
    time_annealing(benchmark, name, reads, sweeps, packed=False)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("reads", [128, 192])
def test_threads(benchmark, reads, threads):
    benchmark.group = f"anneal penrose on threads: {reads} reads of 3000 sweeps"
    time_annealing(benchmark, "penrose", reads, 3000, threads=threads)


@pytest.mark.parametrize("reads", [1024, 4096, 32_768])
def test_gpu(benchmark, reads):
    if not has_gpu():
        pytest.skip("there is no GPU")
    benchmark.group = "anneal penrose on a GPU: 10,000 sweeps"
    time_annealing(benchmark, "penrose", reads, 10_000, device="cuda")
