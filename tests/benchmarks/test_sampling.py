"""Independent samples per CPU second on one core, beside peapods and mcising in the same run.

A sample is two autocorrelation times of the squared order parameter: m^2, or for a glass the
overlap's q^2, which takes two replicas. Ours are held to the energy's time too, where that is
slower. Each peer is judged by the best of its methods. Run with -s to see the rates.
"""

import os
import time
import tracemalloc
from functools import partial

import numpy as np
import pytest

from isingbench import load_problem
from isingbench.bench.running.sizes import sizes_of
from isingbench.solvers.sampling.chain import Chain, autocorrelation_time
from isingbench.solvers.sampling.histogram import sample
from isingbench.solvers.sampling.ladder import Ladder
from isingbench.solvers.sampling.observables import CUMULANT

SECONDS = float(os.environ.get("ISINGBENCH_SAMPLING_SECONDS", 3))
"""For each method."""
CASES = [
    ("ising:L=32", 2, 2.269185),
    ("ising:L=16,dim=3", 3, 4.511523),
    ("spin-glass:L=16,couplings=pm1", 2, 1.0),
    ("spin-glass:L=16", 2, 1.0),
    ("spin-glass:L=6,dim=3,couplings=pm1", 3, 1.2),
    ("spin-glass:L=6,dim=3", 3, 1.1),
]


def chain_of(problem, temperature):
    """As `binder` makes it for a ferromagnet. A glass is one instance, as the peers have it."""
    if problem.couplings.max() > 0:
        return Chain(problem, temperature, 0).equilibrate()
    sizes = sizes_of(problem, None)
    system = Ladder(problem, sizes).system(sizes.size, "magnetisation", 0)
    return Chain(system, temperature, 0).equilibrate()


def filled(run, least):
    """What `run(count)` gives for about `SECONDS` of work, with that count and its CPU time."""
    count = least
    while True:
        start = time.process_time()
        found = run(count)
        if (seconds := time.process_time() - start) > SECONDS / 2:
            return found, count, seconds
        count = int(count * min(20, SECONDS / seconds))


def ours(problem, temperature):
    chain = chain_of(problem, temperature)
    spacing = max(1, round(chain.autocorrelation_time / 2))
    records, count, seconds = filled(lambda count: list(chain.run(count, spacing)), 8)
    energies = np.concatenate([each.energies for each in records])
    squares = np.concatenate([each.magnetisations[:, 0] for each in records], dtype=float) ** 2
    chains = 256 if chain.system.order == "overlap" else 512
    return chains * count / (2 * max(map(autocorrelation_time, (energies, squares)))) / seconds


def mcising(problem, dim, temperature, algorithm):
    core, size = pytest.importorskip("mcising._core"), round(problem.n_spins ** (1 / dim))
    simulation = core.IsingSimulation(size, 1, 0, 0, 0, 0, algorithm, ["square", "cubic"][dim - 2])
    simulation.sweep(1000, temperature=temperature)
    spacing = 10 if (algorithm, dim) == ("wolff", 3) else 2  # so that measuring costs it little
    run = partial(simulation.production_sweeps, temperature=temperature, store_configs=False)
    series, count, seconds = filled(lambda count: run(count, spacing), 100)
    return count / (2 * autocorrelation_time(series["magnetizations"][:, None] ** 2)) / seconds


def peapods(problem, dim, temperature, hotter=1, **options):
    os.environ["RAYON_NUM_THREADS"] = "1"
    shape, is_glass = (round(problem.n_spins ** (1 / dim)),) * dim, problem.couplings.max() > 0
    sites = np.arange(problem.n_spins).reshape(shape)
    ahead = [-problem.adjacency[sites.ravel(), np.roll(sites, -1, a).ravel()] for a in range(dim)]
    model = pytest.importorskip("peapods").Ising(
        shape,
        couplings=np.column_stack(ahead).reshape(*shape, dim),
        temperatures=temperature * 1.15 ** np.arange(hotter),
        n_replicas=1 + is_glass,
    )
    run = partial(model.sample, warmup_ratio=0, sequential=True, **options)
    _, count, seconds = filled(run, 100)
    run(2 * count, autocorrelation_max_lag=min(4000, count // 8))  # apart, since this costs time
    return (
        count / (2 * max(0.5, (model.overlap2_tau if is_glass else model.mags2_tau)[0])) / seconds
    )


def peers(problem, dim, temperature):
    pea = partial(peapods, problem, dim, temperature)
    if problem.couplings.max() < 0:
        for algorithm in "wolff", "swendsen_wang":
            yield f"mcising {algorithm}", mcising(problem, dim, temperature, algorithm)
        for mode in "wolff", "sw":
            yield f"peapods {mode}", pea(cluster_update_interval=1, cluster_mode=mode)
        return
    yield "peapods Metropolis", pea()
    yield "peapods tempering", pea(hotter=4, pt_interval=1)
    for mode in "houdayer", "jorg":
        moves = {"overlap_cluster_update_interval": 1, "overlap_cluster_build_mode": mode}
        yield f"peapods {mode}", pea(**moves)


@pytest.mark.parametrize(("spec", "dim", "temperature"), CASES)
def test_ten_times_the_samples_of_the_faster_peer(spec, dim, temperature):
    problem = load_problem(spec)
    rate, theirs = ours(problem, temperature), dict(peers(problem, dim, temperature))
    print(
        f"\n{spec} at T = {temperature}: {rate:,.0f} a second, {rate / max(theirs.values()):.0f}x;"
    )
    print(*(f"{name} {each:,.0f}" for name, each in theirs.items()), sep=", ")
    assert rate > 10 * max(theirs.values())


def test_memory_does_not_grow_with_the_length_of_a_run():
    chain, peaks = chain_of(load_problem("ising:L=8"), 2.27), []
    for samples in 1e5, 1e5, 3e7:
        tracemalloc.start()
        sample(chain, CUMULANT, samples, 8)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.05 * peaks[1]
