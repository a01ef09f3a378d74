"""Simulated annealing: its temperatures, and the loop that takes replicas through them."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import numpy as np

from isingbench.arrays import Floats, Spins
from isingbench.problems.model import Problem

Shape = Literal["linear", "geometric"]


def start_temperature(problem: Problem) -> float:
    """The problem's own, or else the root mean square of the local field in a random state."""
    if problem.start_temperature is not None:
        return problem.start_temperature
    terms = np.concatenate([problem.couplings, problem.couplings, problem.fields])
    if not (largest := float(np.abs(terms).max())):
        return 1.0
    bound = problem.fields != 0
    bound[problem.pairs.ravel()] = True
    return largest * math.sqrt(np.square(terms / largest).sum() / bound.sum())


def anneal(
    problem: Problem,
    *,
    sweeps: int,
    reads: int,
    t_start: float,
    t_end: float,
    schedule: Shape,
    seed: int,
    threads: int = 1,
    should_stop: Callable[[], bool] | None = None,
) -> Spins:
    """(reads, spins): single-spin Metropolis annealing in site order, from random states."""
    from isingbench.solvers.kernels.replicas import Block, prepare

    model = prepare(problem)
    step = max(1, min(2**14, int(0.01 / model.sweep_seconds)))

    def temperatures(done: Floats) -> Floats:
        if schedule == "linear":
            return t_start * (1 - done) + t_end * done
        return np.where(done < 1, t_start * ((t_end or t_start / 100) / t_start) ** done, t_end)

    def run(first: int) -> Spins:
        block = Block(model, np.random.SeedSequence([seed, first]), min(64, reads - first))
        for start in range(0, sweeps, step):
            left = sweeps - 1 - np.arange(start, min(sweeps, start + step))
            block.sweep(temperatures(1 - left / max(1, sweeps - 1)))
            if should_stop and should_stop():
                break
        return block.states()

    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(run, range(0, reads, 64))))
