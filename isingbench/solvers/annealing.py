"""Simulated annealing of any number of reads, with or without a harness to report to."""

import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Literal

import numpy as np

from isingbench.arrays import Spins
from isingbench.problems.model import Problem
from isingbench.solvers.cooling import (
    STEP_SECONDS,
    Replicas,
    cool_in_sweeps,
    cool_in_time,
    quench,
    run_in_turns,
)
from isingbench.solvers.temperatures import Schedule, Shape, start_temperature

__all__ = ["Annealer", "Device", "anneal", "start_temperature"]

Device = Literal["cpu", "cuda"]
Cooling = Callable[[Replicas, int], Iterator[float]]
"""Takes the block with this index through its schedule, and yields the share done."""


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
    device: Device = "cpu",
) -> Spins:
    """(reads, spins): single-spin Metropolis annealing in site order, from random states.

    At `should_stop`, the reads that have begun are quenched and returned, and the rest left out.
    """
    annealer = Annealer(problem, seed, threads, device, should_stop or (lambda: False))
    return annealer.in_sweeps(Schedule.of(problem, t_start, t_end, schedule), reads, sweeps)


@dataclass
class Annealer:
    """Shares reads out in blocks, and blocks among threads. Each block has its own seed."""

    problem: Problem
    seed: int
    threads: int
    device: Device
    should_stop: Callable[[], bool]
    report: Callable[[Spins], None] | None = None
    """Hears of each new best state, as blocks finish and now and then before."""
    progress: Callable[[float], None] = lambda fraction: None
    usual_reads: int = field(init=False)
    """What one thread, or the GPU, does best to take at a time."""
    sweep_seconds: float = field(init=False)
    """Roughly, one sweep of that many."""
    _best: float = field(default=math.inf, init=False)

    def __post_init__(self) -> None:
        self._new_block: Callable[[np.random.SeedSequence, int], Replicas]
        if self.device == "cuda":
            from isingbench.solvers.kernels import cuda_replicas

            layout = cuda_replicas.prepare(self.problem)
            self._new_block = partial(cuda_replicas.Block, layout)
            self._width, self.threads = layout.most_lanes, 1
            self.usual_reads = min(cuda_replicas.USUAL_LANES, self._width)
            self.sweep_seconds = layout.sweep_seconds(self.usual_reads)
        else:
            from isingbench.solvers.kernels import replicas
            from isingbench.solvers.kernels.lanes import LANES

            model = replicas.prepare(self.problem)
            self._new_block = partial(replicas.Block, model)
            self._width = self.usual_reads = LANES
            self.sweep_seconds = model.typical_sweep_seconds

    def in_sweeps(self, schedule: Schedule, reads: int, sweeps: int) -> Spins:
        """(reads, spins), after `sweeps` sweeps each."""
        return self._run(reads, self._width, lambda b, _: cool_in_sweeps(b, schedule, sweeps), True)

    def in_time(self, schedule: Schedule, reads: int, remaining: Callable[[], float]) -> Spins:
        """(reads, spins), after as many sweeps as fit in the `remaining` seconds."""
        width = min(self._width, math.ceil(reads / self.threads))
        waves = math.ceil(reads / width / self.threads)
        budget = remaining()
        # The end of the budget is for finding, unpacking and scoring the best state.
        spare = min(budget / 4, 0.005 * budget + 2e-4 + 1e-8 * self.problem.adjacency.nnz)

        def cooling(block: Replicas, index: int) -> Iterator[float]:
            for_later = (budget - spare) * (1 - (index // self.threads + 1) / waves) + spare
            return cool_in_time(block, schedule, lambda: remaining() - for_later)

        return self._run(reads, width, cooling, False)

    def _run(self, reads: int, width: int, cooling: Cooling, in_turns: bool) -> Spins:
        finished: dict[int, Spins] = {}
        halt, reads_done = threading.Event(), 0.0

        def is_wanted(index: int) -> bool:
            return index == 0 or not (halt.is_set() or self.should_stop())

        def job(index: int) -> Iterator[None]:
            nonlocal reads_done
            if not is_wanted(index):
                return
            lanes, before = min(width, reads - index * width), 0.0
            block = self._new_block(np.random.SeedSequence(self.seed, spawn_key=[index]), lanes)
            for done in self._watched(block, cooling(block, index), halt):
                reads_done, before = reads_done + lanes * (done - before), done
                self.progress(min(1.0, reads_done / reads))
                if in_turns:
                    yield
            finished[index] = block.states()

        indices = takewhile(is_wanted, range(math.ceil(reads / width)))
        run_in_turns(map(job, indices), self.threads, halt)
        return np.concatenate([finished[index] for index in sorted(finished)])

    def _watched(
        self, block: Replicas, steps: Iterator[float], halt: threading.Event
    ) -> Iterator[float]:
        """`steps` until told to stop, with looks at the energies that take 2% of the time."""
        pause = max(1, 50 * block.energy_seconds / STEP_SECONDS)
        next_look = pause
        for count, done in enumerate(steps, 1):
            if done < 1 and (halt.is_set() or self.should_stop()):
                quench(block)
                break
            if done < 1 and count >= next_look:
                self._look(block)
                next_look = count + max(pause, count / 100)
            yield done
        self._look(block)

    def _look(self, block: Replicas) -> None:
        if self.report is not None:
            energies = block.energies()
            if energies[lane := int(energies.argmin())] < self._best:
                self._best = energies[lane]
                self.report(block.state(lane))
