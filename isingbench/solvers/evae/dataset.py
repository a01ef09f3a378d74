"""Distinct annealed states, split into training, validation and test sets."""

from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from isingbench.arrays import Floats, Spins, Table, unpacked
from isingbench.problems.model import Problem
from isingbench.solvers.annealing import Annealer
from isingbench.solvers.evae import EvaeParams
from isingbench.solvers.interface import Context
from isingbench.solvers.kernels.temperatures import Schedule, start_temperature

DATA_SHARE = 0.2  # of a time limit
_MIN_BLOCK, _MAX_BLOCK = 128, 4096  # states
_MIN_NEW_SHARE = 0.25  # of a block's states; with fewer new ones, annealing ends


class States(NamedTuple):
    """States (reads, spins) with their total energies (reads,)."""

    spins: Spins
    energies: Floats


class Dataset(NamedTuple):
    """Three disjoint sets. Where there are too few states to hold any out, they are the same."""

    training: States
    validation: States
    test: States
    distinct: int


def make_dataset(problem: Problem, params: EvaeParams, context: Context) -> Dataset:
    """Anneal until there are enough distinct states, few are new, or their time is spent.

    The states come in blocks that double in size. Each is cached by itself, so that runs share
    them whatever their time limits, and a killed run keeps those that it finished.
    """
    deadline = context.elapsed() + DATA_SHARE * context.remaining()
    schedule = Schedule.of(problem, start_temperature(problem), 0.0, None)

    def anneal(index: int, reads: int) -> Table:
        seed = np.random.SeedSequence([params.data_seed, index]).generate_state(1, np.uint64)
        annealer = Annealer(problem, int(seed[0]), context.threads, "cpu", context.should_stop)
        states = annealer.in_sweeps(schedule, reads, params.sweeps)
        return {"bits": np.packbits(states > 0, axis=1), "energies": problem.energies(states)}

    found: dict[bytes, float] = {}
    for index in count():
        reads = min(_MAX_BLOCK, _MIN_BLOCK << index)
        before, start = len(found), context.elapsed()
        key = f"{reads} states of {params.sweeps} sweeps, block {index} of seed {params.data_seed}"
        block = context.cached(key, partial(anneal, index, reads))
        found.update(zip(map(bytes, block["bits"]), block["energies"], strict=True))
        if len(found) >= params.states or len(found) - before < _MIN_NEW_SHARE * reads:
            break
        if context.should_stop() or 2 * (context.elapsed() - start) > deadline - context.elapsed():
            break
    spins = unpacked(b"".join(list(found)[: params.states]), problem.n_spins)
    energies = np.fromiter(found.values(), np.float64, len(spins))
    held = int(params.held_out * len(spins))
    cuts = [len(spins) - 2 * held, len(spins) - held]
    training, validation, test = map(States, np.split(spins, cuts), np.split(energies, cuts))
    if not held:
        validation = test = training
    return Dataset(training, validation, test, len(spins))
