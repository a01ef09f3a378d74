"""Rounds that cross states, and improve each child by annealing or by tabu search."""

import math
from collections.abc import Callable

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.solvers.kernels.lanes import LANES, pack, unpack
from isingbench.solvers.kernels.replicas import Block
from isingbench.solvers.memetic import crossover
from isingbench.solvers.memetic.merging import merge_into_best
from isingbench.solvers.memetic.rounds import Round
from isingbench.solvers.memetic.tabu import tabu_search

Improve = Callable[[Array, bool], Array]
"""Lowers the states in some words, which are random ones if the flag is set."""
_FIRST_SWEEPS = 40
_FIRST_WALKS = 8


def cross_round(round_: Round) -> None:
    """Breed up to 64 states, reheating every child."""
    model, n_spins = round_.layouts.model, round_.layouts.problem.n_spins
    size, total = LANES, _FIRST_SWEEPS * round_.effort
    if model.typical_sweep_seconds < model.sweep_seconds:  # fewer replicas then cost less
        size = min(LANES, max(4, round(20 * math.sqrt(total / n_spins))))
    block = round_.new_block(size)
    round_.anneal(block, np.zeros(3))
    reheat = round_.params.reheat * 1.4**round_.breadth * _weak_field(block)
    sweeps = max(8, math.sqrt(total * n_spins / 3000))
    # Crossing needs parents with something in common, and on a large problem only a long first
    # anneal gives them that.
    first_sweeps = max(min(2 * sweeps, total), total / (1 + total / (n_spins / 150) ** 2))
    first = _cooling(1.5 * reheat, reheat / 3, round(first_sweeps * LANES / size))
    later = _cooling(reheat, reheat / 3, round(sweeps * LANES / size))

    def improve(words: Array, fresh: bool) -> Array:
        block.words = words
        round_.anneal(block, first if fresh else later)
        return block.words

    _breed(round_, block.words, size, improve, round((total - first_sweeps) / sweeps))


def tabu_round(round_: Round) -> None:
    """Breed a few states, with a tabu search from every child."""
    band, n_spins = round_.layouts.band, round_.layouts.problem.n_spins
    growth, steps = round_.effort ** (1 / 3), max(100, n_spins)
    size, walks = min(LANES, round(4 * growth)), np.arange(round(2 * growth))

    def improve(words: Array, fresh: bool) -> Array:
        states = unpack(words, 0, size)
        for state in states:
            for piece in round_.slices(walks, 4e-10 * steps * n_spins):
                tabu_search(band, state, steps * len(piece), round_.random)
        return pack(states)

    generations = round(_FIRST_WALKS * round_.effort / (size * len(walks))) - 1
    _breed(round_, round_.random_words(), size, improve, generations)


def _breed(round_: Round, words: Array, size: int, improve: Improve, generations: int) -> None:
    """Survivors keep a distance that shrinks to nothing, so they converge only at the end."""
    params, n_spins = round_.params, len(words)
    words = improve(words, True)
    energies, rows = round_.score(words, size), crossover.to_rows(words, size)
    spacing = params.spacing * 4**round_.breadth * crossover.mean_distance(rows, n_spins)
    suitors = max(1, round(params.suitors / 4**round_.breadth))
    for generation in range(1, generations + 1):
        if round_.should_stop():
            return
        children = crossover.cross(rows, n_spins, suitors, round_.random)
        words = improve(crossover.to_words(children, n_spins), False)
        energies = np.concatenate([round_.score(words, size), energies])
        rows = np.concatenate([crossover.to_rows(words, size), rows])
        radius = max(1, round(spacing * (1 - generation / generations)))
        kept = crossover.survivors(rows, energies, n_spins, size, radius)
        rows, energies = rows[kept], energies[kept]
    merge_into_best(round_, crossover.to_words(rows, n_spins), energies, int(round_.effort / 12))


def _weak_field(block: Block) -> float:
    """The mean of the weaker half of the nonzero local fields in a local minimum.

    Spins freeze near this temperature, and a few huge terms cannot move it.
    """
    problem = block.model.problem
    fields = np.sort(np.abs(problem.fields + problem.adjacency @ block.state(0)))
    fields = fields[fields > 1e-13 * fields[-1]]
    return float(fields[: (len(fields) + 1) // 2].mean()) if len(fields) else 0.0


def _cooling(hot: float, cold: float, sweeps: int) -> Floats:
    """Slowly from `hot` to `cold`, then quickly to zero."""
    return np.interp(np.arange(sweeps), [0, 0.85 * (sweeps - 1), sweeps - 1], [hot, cold, 0])
