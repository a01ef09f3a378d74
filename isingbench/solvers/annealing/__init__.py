"""Simulated annealing, as Kwon et al. (2022) use it for their baseline."""

import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib import import_module
from importlib.util import find_spec
from itertools import takewhile
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from isingbench.arrays import Floats, Spins
from isingbench.params import Params, Search
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Context, Result, solver
from isingbench.solvers.kernels import pacing
from isingbench.solvers.kernels.temperatures import Schedule, Shape, start_temperature

if TYPE_CHECKING:
    from isingbench.solvers.annealing.gpu import GpuBlock
    from isingbench.solvers.kernels.replicas import Block

    _NewBlock = Callable[[np.random.SeedSequence, int], Block | GpuBlock]

__all__ = ["Annealer", "anneal", "sa", "start_temperature"]

Device = Literal["cpu", "cuda"]
MAX_SWEEPS = 10**12
_STEP_SECONDS = 0.008
_MAX_SWEEPS_PER_STEP = 2**14
_QUENCH_SWEEPS = 8
_SWEEPING_PER_LOOK = 50  # a ratio of times: looking for a new best state takes 2% of a run
_HANDOVER = pacing.Cost(1e-8, 2e-8)  # finding, unpacking and scoring the best state
MAX_RETURNED_SPINS = 10**9
MAX_GPU_NEIGHBOURS = 256
_DEFAULT_READS = 128
_FIRST_STATE = pacing.Cost(1e-7, 1e-7)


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
    should_stop: Callable[[], bool] = lambda: False,
    device: Device = "cpu",
    packed: bool = True,
) -> Spins:
    """(reads, spins): single-spin Metropolis annealing in site order, from random states.

    At `should_stop`, the reads that have begun are quenched and returned, and the rest left out.
    `packed=False` keeps to the general kernels. That changes a seed's states on problems of small
    whole numbers, but not their distribution.
    """
    annealer = Annealer(problem, seed, threads, device, should_stop, packed=packed)
    return annealer.in_sweeps(Schedule.of(problem, t_start, t_end, schedule), reads, sweeps)


class AnnealingParams(Params):
    sweeps: Annotated[int | None, Search(10, 30_000, log=True)] = Field(
        None, ge=1, le=MAX_SWEEPS, description="per read; none: fill a time limit, or up to 10,000"
    )
    reads: int | None = Field(
        None, ge=1, le=10**7, description="anneals; none: 128, or 64 per thread under a time limit"
    )
    t_start: float | None = Field(
        None, ge=0, le=1e300, description="first T; none: the problem's own, or its rms local field"
    )
    t_end: float = Field(0.0, ge=0, le=1e300, description="last temperature")
    schedule: Annotated[Shape | None, Search(choices=("linear", "geometric"))] = Field(
        None, description="how T falls; none: linear, unless the terms' scales lie far apart"
    )
    heat: Annotated[float, Search(0.2, 2, log=True)] = Field(
        1.0, gt=0, le=1e6, description="a factor on the first temperature, for tuning in any units"
    )
    device: Device = Field("cpu", description="cuda: an NVIDIA GPU, for 1,000 reads or more")

    @model_validator(mode="after")
    def _cools(self) -> Self:
        if self.t_start is not None and self.t_end > self.heat * self.t_start:
            raise ValueError("t_end is above t_start; lower t_end, or swap them")
        return self


def has_gpu() -> bool:
    """Whether `device=cuda` can run here."""
    return find_spec("triton") is not None and import_module("torch").cuda.is_available()


def _declines(problem: Problem, params: AnnealingParams) -> str | None:
    max_reads = MAX_RETURNED_SPINS // problem.n_spins
    if params.reads and params.reads > max_reads:
        return f"{params.reads:,} reads would not fit in a gigabyte; use at most reads={max_reads}"
    if params.device == "cpu":
        return None
    if np.bincount(problem.pairs.ravel()).max(initial=0) > MAX_GPU_NEIGHBOURS:
        return f"device=cuda takes up to {MAX_GPU_NEIGHBOURS} couplings per spin; use device=cpu"
    if not has_gpu():
        return "device=cuda needs a GPU, and a CUDA build of torch with Triton; use device=cpu"
    return None


@solver(
    params=AnnealingParams,
    declines=_declines,
    libraries=lambda params: ("torch",) if params.device == "cuda" else (),
)
def sa(problem: Problem, params: AnnealingParams, context: Context) -> Result:
    """Single-spin Metropolis annealing, of 64 replicas at a time."""
    pacing.require_time(context, _FIRST_STATE.seconds(problem))
    annealer = Annealer(
        problem, context.seed, context.threads, params.device, context.should_stop, context
    )
    states = _fit_to_budget(annealer, params, context)
    return Result(states=states, metrics={"work": sum(annealer.updates)})


def _fit_to_budget(annealer: "Annealer", params: AnnealingParams, context: Context) -> Spins:
    problem = annealer.problem
    start = params.heat * (start_temperature(problem) if params.t_start is None else params.t_start)
    schedule = Schedule.of(problem, max(start, params.t_end), params.t_end, params.schedule)
    if params.schedule is None and schedule.end < annealer.near_tie < schedule.start:
        schedule = schedule._replace(tail=annealer.near_tie)
    if context.remaining() == math.inf:
        sweeps = params.sweeps or pacing.default_sweeps(annealer.sweep_seconds)
        reads = params.reads or max(_DEFAULT_READS, annealer.usual_reads)
        return annealer.in_sweeps(schedule, reads, sweeps)
    reads = min(annealer.threads * annealer.usual_reads, MAX_RETURNED_SPINS // problem.n_spins)
    if params.sweeps:
        is_first_try = context.elapsed() < context.remaining()
        states = annealer.in_sweeps(schedule, params.reads or reads, params.sweeps)
        if is_first_try and not context.remaining():
            context.note("the time limit cut the anneals short; leave sweeps out to fit them to it")
        return states
    if context.remaining() < pacing.MIN_USEFUL_SWEEPS * annealer.sweep_seconds:
        reads = annealer.threads  # one read gets several times the sweeps that 64 would
    return annealer.in_time(schedule, params.reads or reads, context.remaining)


@dataclass
class Annealer:
    """Shares reads out in blocks, and blocks among threads. Each block has its own seed."""

    problem: Problem
    seed: int
    threads: int
    device: Device
    should_stop: Callable[[], bool]
    context: Context | None = None
    """Hears of progress, and of each new best state as blocks finish and now and then before."""
    packed: bool = True
    """Whether to sweep in bit operations where that is faster."""

    def __post_init__(self) -> None:
        from isingbench.solvers.kernels import lanes, replicas

        remaining = self.context.remaining if self.context else pacing.no_deadline
        model, self._best = replicas.prepare(self.problem, remaining), math.inf
        self._model = model
        self.updates: list[int] = []
        """The spin updates of each block that has finished."""
        self.near_tie, self.sweep_seconds = model.near_tie, model.typical_sweep_seconds
        self._width = self.usual_reads = lanes.LANES
        """The reads that suit one thread, or the GPU. `sweep_seconds` is for that many."""
        self._new_block: _NewBlock = partial(replicas.Block, model)
        if self.device == "cuda":
            from isingbench.solvers.annealing import gpu

            coloured = gpu.Coloured(self.problem, model.rows)
            self._new_block, self._width = partial(gpu.GpuBlock, coloured), coloured.max_lanes
            self.usual_reads, self.threads = min(gpu.USUAL_LANES, self._width), 1
            self.sweep_seconds = coloured.sweep_seconds(self.usual_reads)

    def in_sweeps(self, schedule: Schedule, reads: int, sweeps: int) -> Spins:
        """(reads, spins), after `sweeps` sweeps each."""
        return self._run(schedule, reads, self._width, sweeps, pacing.no_deadline)

    def in_time(self, schedule: Schedule, reads: int, remaining: Callable[[], float]) -> Spins:
        """(reads, spins), after as many sweeps as fit in the `remaining` seconds."""
        width, budget = min(self._width, math.ceil(reads / self.threads)), remaining()
        spare = min(budget / 4, 0.005 * budget + 2e-4 + _HANDOVER.seconds(self.problem))
        return self._run(schedule, reads, width, MAX_SWEEPS, lambda: remaining() - spare)

    def _fastest(self, schedule: Schedule, lanes: int, sweeps: int, seconds: float) -> "_NewBlock":
        """What makes the blocks, for `sweeps` sweeps in all or as many as fit in `seconds`."""
        is_whole = self._model.rows.weights.dtype.kind == "i"
        if self.packed and is_whole and self.device == "cpu" and not schedule.heat_bath:
            from isingbench.solvers.annealing.packed import PackedBlock, pack_if_faster

            seconds = min(seconds, self._model.remaining())
            if packing := pack_if_faster(self._model, lanes, sweeps, seconds):
                return partial(PackedBlock, packing)
        return self._new_block

    def _run(
        self, schedule: Schedule, reads: int, width: int, sweeps: int, left: Callable[[], float]
    ) -> Spins:
        finished: dict[int, Spins] = {}
        halt, reads_done, blocks = threading.Event(), 0.0, math.ceil(reads / width)
        new_block = self._fastest(schedule, min(width, reads), blocks * sweeps, left())

        def is_stopped() -> bool:
            return halt.is_set() or self.should_stop()

        def job(index: int) -> Iterator[None]:
            nonlocal reads_done
            if index and is_stopped():
                return
            lanes = min(width, reads - index * width)
            block = new_block(np.random.SeedSequence(self.seed, spawn_key=[index]), lanes)
            waves_left = math.ceil(blocks / self.threads) - index // self.threads
            pause = max(1, _SWEEPING_PER_LOOK * block.energy_seconds / _STEP_SECONDS)
            made, next_look, length = 0, pause, partial(_step_length, block, sweeps)
            steps = pacing.paced(sweeps, block.sweep_seconds, length, left, 1 / waves_left)
            swept = 0
            for count, step in enumerate(steps, 1):
                block.sweep(_temperatures(schedule, sweeps, step), heat_bath=schedule.heat_bath)
                swept += len(step)
                reads_done, made = reads_done + lanes * (step[-1] + 1 - made) / sweeps, step[-1] + 1
                if made < sweeps and is_stopped():  # a state that is left hot is worth little
                    block.sweep(np.zeros(min(_QUENCH_SWEEPS, _step_length(block, MAX_SWEEPS))))
                    break
                if made < sweeps and count >= next_look:
                    self._look(block)
                    next_look = count + max(pause, count / 100)
                if self.context is not None:
                    self.context.progress(min(1.0, reads_done / reads))
                if left() == math.inf:  # a block that has its own share of the time keeps its turn
                    yield
            self._look(block)
            finished[index] = block.states()
            self.updates.append(swept * lanes * self.problem.n_spins)

        indices = takewhile(lambda index: not (index and is_stopped()), range(blocks))
        pacing.run_in_turns(map(job, indices), self.threads, halt)
        return np.concatenate([finished[index] for index in sorted(finished)])

    def _look(self, block: "Block | GpuBlock") -> None:
        if self.context is not None:
            energies = block.energies()
            if energies[lane := int(energies.argmin())] < self._best:
                self._best = energies[lane]
                self.context.report(block.state(lane))


def _step_length(block: "Block | GpuBlock", sweeps: int) -> int:
    """Even a short anneal takes several steps, as the best kernel changes while it cools."""
    most = min(_MAX_SWEEPS_PER_STEP, math.ceil(_STEP_SECONDS / block.sweep_seconds))
    return min(most, max(sweeps // 16, most // 16, 1))


@lru_cache(maxsize=32)  # on a tiny problem, thousands of blocks ask for the same few
def _temperatures(schedule: Schedule, sweeps: int, step: range) -> Floats:
    left = sweeps - 1 - np.arange(step.start, step.stop, step.step)
    return schedule.at(1 - left / max(1, sweeps - 1))
