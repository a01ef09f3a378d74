"""Equilibrium sampling of the square lattice at Tc, on one core, beside mcising.

Each benchmark's `extra_info` has its rate: the groups do unequal work in a round.
"""

import numpy as np
import pytest

from isingbench.problems.model import Lattice
from isingbench.solvers.sampling.chain import Chain, autocorrelation_time
from tests.ferromagnets import EXACT_TC

TC = EXACT_TC["square"]
UPDATES = 2**24
"""Spin updates in a round of Metropolis, for both libraries."""


def peer(size, algorithm):
    core = pytest.importorskip("mcising._core")
    simulation = core.IsingSimulation(size, 1.0, 0.0, 0.0, 0.0, 0, algorithm)
    simulation.set_spins(np.ones((size, size), np.int8))
    simulation.sweep(300, temperature=TC)
    return simulation


def record_rate(benchmark, name, amount):
    if benchmark.stats:
        benchmark.extra_info[name] = amount / benchmark.stats["min"]


@pytest.mark.parametrize("size", [32, 64, 128])
@pytest.mark.parametrize("library", ["isingbench", "mcising"])
def test_metropolis(benchmark, library, size):
    benchmark.group = f"Metropolis at Tc, L={size}: {UPDATES:,} updates"
    if library == "isingbench":
        chain = Chain(Lattice("square", size), TC, 0).equilibrate()
        benchmark.pedantic(chain.sweep, [UPDATES // (512 * size**2)], rounds=30, warmup_rounds=1)
    else:
        sweep = peer(size, "metropolis").sweep
        benchmark.pedantic(sweep, [UPDATES // size**2], {"temperature": TC}, rounds=3)
    record_rate(benchmark, "updates_per_second", UPDATES)


@pytest.mark.parametrize("size", [32, 64, 128])
@pytest.mark.parametrize("method", ["isingbench", "wolff", "swendsen_wang", "metropolis"])
def test_independent_samples(benchmark, method, size):
    """A sample is two autocorrelation times of the energy or of m^2, whichever is slower."""
    benchmark.group = f"Independent samples at Tc, L={size}: see extra_info"
    if method == "isingbench":
        chain = Chain(Lattice("square", size), TC, 0).equilibrate()

        def measure():
            records = list(chain.run(24))
            squares = np.concatenate([each.magnetisations[:, 0] for each in records]) ** 2
            return np.concatenate([each.broken for each in records]), squares
    else:
        simulation = peer(size, method)

        def measure():
            series = simulation.production_sweeps(1500, 2, temperature=TC, store_configs=False)
            return series["energies"][:, None], series["magnetizations"][:, None] ** 2

    rounds = []
    benchmark.pedantic(lambda: rounds.append(measure()), rounds=3)
    series = [np.concatenate(each, dtype=np.float64) for each in zip(*rounds, strict=True)]
    samples = rounds[0][0].size / (2 * max(map(autocorrelation_time, series)))
    record_rate(benchmark, "independent_samples_per_second", samples)
