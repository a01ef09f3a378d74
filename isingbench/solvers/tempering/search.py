"""Looking for a ground state among the cold replicas of parallel tempering."""

import math
import threading
from collections.abc import Iterator

import numpy as np

from isingbench.arrays import Floats
from isingbench.solvers.cooling import run_in_turns
from isingbench.solvers.interface import Context, Result
from isingbench.solvers.kernels.lanes import LANES
from isingbench.solvers.kernels.replicas import Block, Model
from isingbench.solvers.tempering.ensemble import Ensemble

_FIRST_RESPACING = 16
_ROUNDS_PER_QUENCH = 8


def search(
    model: Model, ladder: Floats, houdayer: bool, sweeps: float, threads: int, context: Context
) -> Result:
    """Run an ensemble on each thread, and return quenched copies of their coldest replicas."""
    halt = threading.Event()
    seeds = np.random.SeedSequence(context.seed).spawn(threads)
    runs = [_Run(Ensemble(model, ladder, seed, houdayer), seed, context) for seed in seeds]
    run_in_turns([run.steps(sweeps, halt) for run in runs], threads, halt)
    first = runs[0].ensemble
    return Result(
        states=np.concatenate([run.quenched.states() for run in runs]),
        tables={
            "ladder": {
                "colder": first.ladder[:-1],
                "hotter": first.ladder[1:],
                "swap_rate": first.swap_rates(),
            }
        },
    )


class _Run:
    """An ensemble, whose coldest replicas are now and then copied and quenched.

    On a large problem, even the coldest rung always holds a few excitations.
    """

    def __init__(self, ensemble: Ensemble, seed: np.random.SeedSequence, context: Context) -> None:
        self.ensemble, self._context = ensemble, context
        self.quenched = Block(ensemble.model, seed.spawn(1)[0], min(LANES, ensemble.seats.size))
        self._best = math.inf

    def steps(self, sweeps: float, halt: threading.Event) -> Iterator[None]:
        """Make `sweeps` sweeps of each replica, or stop when told to."""
        ensemble, context = self.ensemble, self._context
        made, next_respacing, budget = 0, _FIRST_RESPACING, context.remaining()
        while made < sweeps:
            count = int(min(ensemble.sweeps_per_round, sweeps - made))
            if any(halt.is_set() or context.should_stop() for _ in ensemble.round(count)):
                break
            made += count
            block, lane = divmod(int(ensemble.energies.argmin()), LANES)
            self._offer(ensemble.blocks[block], lane, ensemble.energies.min())
            if ensemble.rounds % _ROUNDS_PER_QUENCH == 1:
                self._quench()
                spent = 1 - context.remaining() / budget if 0 < budget < math.inf else 0
                context.progress(max(made / sweeps, spent))
                yield
            # Ever rarer changes of the ladder leave the distribution right in the long run.
            if ensemble.rounds == next_respacing and made < sweeps:
                ensemble.respace()
                next_respacing *= 2
        self._quench()

    def _quench(self) -> None:
        self.quenched.words = self.ensemble.coldest_words(self.quenched.lanes)
        self.quenched.sweep(self.ensemble.ladder[0] * np.array([1, 0.5, 0, 0]))
        energies = self.quenched.energies()
        self._offer(self.quenched, int(energies.argmin()), energies.min())

    def _offer(self, block: Block, lane: int, energy: float) -> None:
        if energy < self._best:
            self._best = energy - self.ensemble.model.problem.tolerance
            self._context.report(block.state(lane))
