"""Taking blocks of replicas through a schedule, in steps short enough to stop between."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import islice
from typing import Protocol

import numpy as np

from isingbench.arrays import Floats, Spins
from isingbench.solvers.temperatures import Schedule

STEP_SECONDS = 0.008
FEWEST_USEFUL_SWEEPS = 100
_MOST_SWEEPS_PER_STEP = 2**14
_QUENCH_SWEEPS = 8


class Replicas(Protocol):
    """A block of replicas, on the processor or on a GPU. Its times are repeatable guesses."""

    @property
    def sweep_seconds(self) -> float: ...

    @property
    def energy_seconds(self) -> float: ...

    def sweep(self, temperatures: Floats, *, heat_bath: bool = False) -> None: ...

    def energies(self) -> Floats: ...

    def states(self) -> Spins: ...

    def state(self, lane: int) -> Spins: ...


def default_sweeps(sweep_seconds: float) -> int:
    """10,000, or as many as take about two seconds on a large problem, but 100 at least."""
    return min(10_000, max(FEWEST_USEFUL_SWEEPS, int(2 / sweep_seconds)))


def cool_in_sweeps(block: Replicas, schedule: Schedule, sweeps: int) -> Iterator[float]:
    """Make `sweeps` sweeps, the last at the schedule's end. Yields the share done."""
    made = 0
    while made < sweeps:
        # Even a short anneal takes several steps, as the best kernel changes while it cools.
        most = _sweeps_per_step(block)
        count = min(sweeps - made, most, max(sweeps // 16, most // 16, 1))
        block.sweep(_temperatures(schedule, sweeps, made, count), heat_bath=schedule.heat_bath)
        made += count
        yield made / sweeps


@lru_cache(maxsize=32)  # on a tiny problem, thousands of blocks ask for the same few
def _temperatures(schedule: Schedule, sweeps: int, made: int, count: int) -> Floats:
    left = np.arange(sweeps - made - 1, sweeps - made - count - 1, -1)
    return schedule.at(1 - left / max(1, sweeps - 1))


def cool_in_time(
    block: Replicas, schedule: Schedule, seconds_left: Callable[[], float]
) -> Iterator[float]:
    """Reach the schedule's end as `seconds_left` runs out. Yields the share done."""
    done, pace = 0.0, block.sweep_seconds
    while done < 1:
        before = seconds_left()
        affordable = max(1, int(before / pace))
        # Halving what is left corrects the pace on the way, so little hangs on the last step.
        last = affordable <= 2 or before < 2e-4
        count = min(_sweeps_per_step(block), affordable // (2 if done else 8)) or 1
        count = min(affordable, _MOST_SWEEPS_PER_STEP) if last else count
        left = np.arange(count - 1, -1, -1) + (0 if last else affordable - count)
        shares = 1 - (1 - done) * left / affordable
        block.sweep(schedule.at(shares), heat_bath=schedule.heat_bath)
        done, pace = float(shares[-1]), max(1e-9, (before - seconds_left()) / count)
        yield done


def quench(block: Replicas) -> None:
    """Drop to T = 0 for a moment: an anneal that is cut short is worth little while it is hot."""
    block.sweep(np.zeros(min(_QUENCH_SWEEPS, _sweeps_per_step(block))))


def _sweeps_per_step(block: Replicas) -> int:
    return min(_MOST_SWEEPS_PER_STEP, math.ceil(STEP_SECONDS / block.sweep_seconds))


def run_in_turns(jobs: Iterable[Iterator[None]], threads: int, halt: threading.Event) -> None:
    """Exhaust `jobs`. The last few take turns, so that three keep two threads busy to the end.

    A failure or an interrupt sets `halt`, at which the jobs are expected to finish.
    """
    later = iter(jobs)  # drawn as they are needed, since there may be a hundred thousand
    waiting, paused = deque(islice(later, threads)), deque[Iterator[None]]()
    lock = threading.Lock()

    def trade(job: Iterator[None] | None) -> Iterator[None] | None:
        with lock:
            waiting.extend(islice(later, threads - len(waiting)))
            if job is not None:
                if len(waiting) >= threads:
                    return job
                paused.append(job)
            return (waiting or paused).popleft() if waiting or paused else None

    def work() -> None:
        try:
            job = trade(None)
            while job is not None:
                job = trade(job if next(job, True) is None else None)
        except BaseException:
            halt.set()
            raise

    helpers = len(waiting) - 1
    with ThreadPoolExecutor(max(1, helpers)) as pool:
        futures = [pool.submit(work) for _ in range(helpers)]
        work()
        try:
            for future in futures:
                future.result()
        except BaseException:
            halt.set()
            raise
