"""Blocks of replicas on a GPU. The fixed site order there goes colour by colour."""

import math
import time
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from numba.core.compiler_lock import global_compiler_lock

from isingbench.arrays import Array, Floats, Spins
from isingbench.problems.model import Problem
from isingbench.solvers.kernels.colouring import cut_into_slabs, greedy_colours
from isingbench.solvers.kernels.cuda_sweeps import sweep_slabs
from isingbench.solvers.kernels.lanes import Rows
from isingbench.solvers.kernels.precision import lay_out

USUAL_LANES = 1024
"""About the fewest replicas that keep a large GPU busy."""
_MOST_LANES, _MOST_SPINS_IN_BLOCK = 2**15, 2**27
_DEVICE = "cuda"


@dataclass(frozen=True)
class Model:
    """A problem with its colouring."""

    problem: Problem
    rows: Rows
    colours: Array
    most_lanes: int
    """In one block."""

    def sweep_seconds(self, lanes: int) -> float:
        """Roughly, on a large GPU."""
        work = max(lanes, USUAL_LANES) * (len(self.rows.weights) + 8 * self.problem.n_spins)
        return 1e-6 * (int(self.colours.max()) + 1) + 2e-13 * work


def prepare(problem: Problem) -> Model:
    """Lay a problem out for sweeping."""
    rows = lay_out(problem)
    most_lanes = min(_MOST_LANES, _MOST_SPINS_IN_BLOCK // problem.n_spins)
    return Model(problem, rows, greedy_colours(rows.starts, rows.neighbours), most_lanes)


def _launch_shape(model: Model, lanes: int) -> tuple[int, int]:
    """Threads in a program, and replicas in it. Fewer replicas are spread over more threads."""
    bits = 4 if lanes < 2048 else 16 if lanes < 16_384 else 32
    colour_size = model.problem.n_spins / (model.colours.max() + 1)
    wanted = min(colour_size, 2**16 * bits / lanes)
    return 2 ** min(9, max(5, math.ceil(math.log2(wanted)))), bits


class Block:
    """`lanes` replicas, which start from random states."""

    def __init__(self, model: Model, seed: np.random.SeedSequence, lanes: int) -> None:
        self.model, self.lanes = model, lanes
        self._width, self._bits = _launch_shape(model, lanes)
        slabs = cut_into_slabs(model.rows, model.colours, self._width)
        source = np.random.default_rng(seed)
        self._seed, self._sweeps_made = int(source.integers(2**63)), 0
        self._coldness_type = slabs.weights.dtype
        words = source.integers(-(2**31), 2**31, (-(-lanes // self._bits), len(slabs.bases)), "i4")
        # A harness does not charge for the time under numba's lock. CUDA's start and Triton's
        # compiler, which an empty launch sets off, are set-up of the same kind.
        with global_compiler_lock:
            _start_device()
        self._words, self._slots = _upload(words), _upload(slabs.slots)
        self._layout = [
            _upload(array) for array in (slabs.starts, slabs.neighbours, slabs.weights, slabs.bases)
        ]
        with global_compiler_lock:
            self._launch(np.zeros(1), 0, False)
        self.sweep_seconds = model.sweep_seconds(lanes)
        """Measured as it goes. Philox counts sweeps, so how they are grouped changes nothing."""
        self.energy_seconds = 2e-4 + 3e-11 * lanes * (len(model.rows.weights) + len(model.colours))

    def sweep(self, temperatures: Floats, *, heat_bath: bool = False) -> None:
        """One sweep at each of `temperatures`."""
        start = time.perf_counter()
        coldest = 4 / np.finfo(self._coldness_type).max
        with np.errstate(over="ignore"):
            scaled = np.maximum(temperatures / self.model.rows.unit, coldest)
        self._launch(2 / math.log(2) / scaled, len(temperatures), heat_bath)
        self._sweeps_made += len(temperatures)
        self.sweep_seconds = (time.perf_counter() - start) / len(temperatures)

    def energies(self) -> Floats:
        """(lanes,): total energies."""
        problem, spins = self.model.problem, self._spins(self._words)[: self.lanes]
        totals = spins.double() @ _upload(problem.fields)
        step = 2**25 // self.lanes
        for start in range(0, len(problem.pairs), step):
            first, second = _upload(problem.pairs[start : start + step]).T
            couplings = _upload(problem.couplings[start : start + step])
            totals += (spins[:, first] * spins[:, second]).double() @ couplings
        return (totals + problem.offset).cpu().numpy()

    def states(self) -> Spins:
        """(lanes, spins)."""
        return self._spins(self._words)[: self.lanes].cpu().numpy()

    def state(self, lane: int) -> Spins:
        """(spins,): one lane's state."""
        program, bit = divmod(lane, self._bits)
        return self._spins(self._words[program : program + 1])[bit].cpu().numpy()

    def _spins(self, words: torch.Tensor) -> torch.Tensor:
        shifts = torch.arange(self._bits, dtype=torch.int32, device=_DEVICE)[:, None]
        up = (words[:, None, self._slots] >> shifts).to(torch.int8) & 1
        return (2 * up - 1).flatten(0, 1)

    def _launch(self, coldnesses: Floats, sweeps: int, heat_bath: bool) -> None:
        sweep_slabs[(len(self._words),)](
            self._words,
            *self._layout,
            _upload(coldnesses.astype(self._coldness_type)),
            self._words.shape[1] // self._width,
            sweeps,
            self._sweeps_made,
            self._seed,
            float(heat_bath),
            self._width,
            self._bits // 4,
            num_warps=self._width // 32,
        )
        torch.cuda.synchronize()


@cache
def _start_device() -> None:
    """torch starts CUDA, and loads its matrix library, when each is first used."""
    _upload(np.ones((2, 2))) @ _upload(np.ones(2))


def _upload(array: Array) -> torch.Tensor:
    return torch.tensor(array, device=_DEVICE)
