"""Blocks of replicas on a GPU. Sites go colour by colour, so that many are updated at once."""

import math
import time
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from numba.core.compiler_lock import global_compiler_lock

from isingbench.arrays import Array, Floats, Spins
from isingbench.jit import kernel
from isingbench.problems.model import Problem
from isingbench.solvers.annealing.groups import assign_slots
from isingbench.solvers.kernels.lanes import Rows

USUAL_LANES = 1024
"""About the fewest replicas that keep a large GPU busy."""
_MAX_LANES, _MAX_SPINS_IN_BLOCK = 2**15, 2**27
_DEVICE = "cuda"
# On an H100; `pytest tests/benchmarks/test_sa.py -k gpu` times it again.
_COLOUR_SECONDS, _WEIGHT_SECONDS = 1e-6, 2e-13  # a site costs as much as 8 weights
_LAUNCH_SECONDS, _ENERGY_TERM_SECONDS = 2e-4, 3e-11


@kernel()
def greedy_colours(starts: Array, neighbours: Array) -> Array:
    """(spins,): the lowest colour that none of a site's earlier neighbours has."""
    colours = np.zeros(len(starts) - 1, np.int64)
    barred_for = np.full(len(starts), -1)
    for site in range(len(colours)):
        for other in neighbours[starts[site] : starts[site + 1]]:
            if other < site:
                barred_for[colours[other]] = site
        while barred_for[colours[site]] == site:
            colours[site] += 1
    return colours


class Slabs(NamedTuple):
    """`Rows` cut into slabs of `width` slots, each of one colour and padded with idle slots."""

    slots: Array
    """(spins,): where each site went."""
    starts: Array
    """(slabs + 1,): slab k has the lines from `starts[k]` to `starts[k + 1]`."""
    neighbours: Array
    """(lines, width): for each slot of the line's slab, the slot of one neighbour."""
    weights: Array
    """(lines, width)."""
    bases: Array
    """(slabs * width,)."""


def cut_into_slabs(rows: Rows, colours: Array, width: int) -> Slabs:
    """Within a colour, sites go by degree, so that little of a slab is padding."""
    degrees: Array = np.diff(rows.starts.astype(np.int64))
    slots, n_slabs = assign_slots(colours, degrees, width)
    depths = np.zeros(n_slabs, np.int64)
    np.maximum.at(depths, slots // width, degrees)
    starts = np.concatenate([[0], np.cumsum(depths)])
    first_lines = starts[slots // width] - rows.starts[:-1]
    lines = np.repeat(first_lines, degrees) + np.arange(len(rows.weights))
    columns = np.repeat(slots % width, degrees)
    precision = np.result_type(rows.weights, np.float32)
    neighbours = np.zeros((max(1, starts[-1]), width), np.int32)
    weights, bases = np.zeros(neighbours.shape, precision), np.zeros(len(depths) * width, precision)
    neighbours[lines, columns], weights[lines, columns] = slots[rows.neighbours], rows.weights
    bases[slots] = rows.bases
    return Slabs(slots, starts.astype(np.int32), neighbours, weights, bases)


class Coloured:
    """A problem with its colouring, and the `max_lanes` that fit one block."""

    def __init__(self, problem: Problem, rows: Rows) -> None:
        self.problem, self.rows = problem, rows
        self.colours = greedy_colours(rows.starts, rows.neighbours)
        self.max_lanes = min(_MAX_LANES, _MAX_SPINS_IN_BLOCK // problem.n_spins)

    def sweep_seconds(self, lanes: int) -> float:
        """Roughly, on a large GPU."""
        work = max(lanes, USUAL_LANES) * (len(self.rows.weights) + 8 * self.problem.n_spins)
        return _COLOUR_SECONDS * (int(self.colours.max()) + 1) + _WEIGHT_SECONDS * work


def _launch_shape(model: Coloured, lanes: int) -> tuple[int, int]:
    """Threads in a program, and replicas in it. Fewer replicas are spread over more threads."""
    bits = 4 if lanes < 2048 else 16 if lanes < 16_384 else 32
    colour_size = model.problem.n_spins / (model.colours.max() + 1)
    wanted = min(colour_size, 2**16 * bits / lanes)
    return 2 ** min(9, max(5, math.ceil(math.log2(wanted)))), bits


class GpuBlock:
    """`lanes` replicas, which start from random states."""

    def __init__(self, model: Coloured, seed: np.random.SeedSequence, lanes: int) -> None:
        self.model, self.lanes = model, lanes
        self._width, self._bits = _launch_shape(model, lanes)
        slabs = cut_into_slabs(model.rows, model.colours, self._width)
        source = np.random.default_rng(seed)
        self._seed, self._sweeps_made = int(source.integers(2**63)), 0
        self._beta_type = slabs.weights.dtype
        words = source.integers(-(2**31), 2**31, (-(-lanes // self._bits), len(slabs.bases)), "i4")
        # A harness does not charge for the time under numba's lock. CUDA's start and Triton's
        # compiler, which an empty launch sets off, are set-up of the same kind.
        with global_compiler_lock:
            _start_device()
        self._words, self._slots, *self._layout = map(_upload, (words, *slabs))
        with global_compiler_lock:
            self._launch(np.zeros(1), 0, False)
        self.sweep_seconds = model.sweep_seconds(lanes)
        """Measured as it goes. Philox counts sweeps, so how they are grouped changes nothing."""
        terms = len(model.rows.weights) + len(model.colours)
        self.energy_seconds = _LAUNCH_SECONDS + _ENERGY_TERM_SECONDS * lanes * terms

    def sweep(self, temperatures: Floats, *, heat_bath: bool = False) -> None:
        """One sweep at each of `temperatures`."""
        start = time.perf_counter()
        coldest = 4 / np.finfo(self._beta_type).max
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

    def _launch(self, betas: Floats, sweeps: int, heat_bath: bool) -> None:
        from isingbench.solvers.annealing.gpu_sweeps import sweep_slabs  # needs Triton

        sweep_slabs[(len(self._words),)](
            self._words,
            *self._layout,
            _upload(betas.astype(self._beta_type)),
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
