"""The kinds of round: each evolves one population from random states, and offers its best."""

import math
from typing import cast

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.problems.geometry import Ice
from isingbench.problems.model import Problem
from isingbench.solvers.kernels.lanes import LANES, pack, to_rows, to_words, unpack
from isingbench.solvers.memetic import recombination
from isingbench.solvers.memetic.breeding import (
    ALL_UP,
    Improve,
    breed,
    converge,
    merge_each,
    merge_into_best,
    merge_pairs,
)
from isingbench.solvers.memetic.moves import loops, swaps
from isingbench.solvers.memetic.moves.band import new_walker, turn_to
from isingbench.solvers.memetic.moves.dense_sweeps import DenseBlock
from isingbench.solvers.memetic.moves.tabu import tabu_search
from isingbench.solvers.memetic.round import Round

_FIRST_CROSS_SWEEPS, _FIRST_LOOP_SWEEPS, _FIRST_SWAP_SWEEPS, _FIRST_WALKS = 40, 30, 60, 8
_MIN_GENERATIONS_TO_DIG, _SCOUTING_SWEEPS = 50, 40
_EFFORT_TO_BREED, _EFFORT_PER_POPULATION = 100, 400
_BLOCK_SWEEPS, _MAX_BLOCKS = 20, 24  # per spin, that 64 states get before 64 more are added
# Seconds on one core. To measure them again, time each kernel on a problem of some 1,000 spins.
_TABU_CANDIDATE_SECONDS = 4e-10
_LOOP_MOVE_SECONDS, _BAND_ENTRY_SECONDS = 5e-7, 1e-10
_SWAP_SITE_SECONDS, _SWAP_TILE_SECONDS = 3e-8, 3e-9


def merge_round(round_: Round) -> None:
    """Anneal 64 states briefly, and merge the lowest of them."""
    if round_.effort >= _EFFORT_TO_BREED and round_.layouts.is_very_tangled:
        _breed_by_merging(round_)
        return
    block, layouts = round_.new_block(LANES), round_.layouts
    n_spins = layouts.problem.n_spins
    first_size = 16 if n_spins <= 30_000 else 8
    size = min(LANES, round(first_size * math.sqrt(round_.effort)))
    # More sweeps cost a tiny problem next to nothing, and save a large one merges.
    longer = max(600 / max(n_spins, 100), 1, math.sqrt(n_spins / 1000)) * layouts.tangle
    sweeps = round(round_.params.sweeps * longer * round_.effort * first_size / size)
    round_.anneal(block, np.linspace(0.7 * layouts.temperature, 0, sweeps), share=0.5)
    energies = round_.score(block.words, LANES)
    lowest = np.argsort(energies, kind="stable")[:size]
    words = to_words(to_rows(block.words, LANES)[lowest], n_spins)
    converge(round_, np.append(words, ALL_UP), energies[lowest])


def _breed_by_merging(round_: Round) -> None:
    """Merge and reheat states that are kept far apart, so that each finds its own valley's floor.

    Where valleys span the graph, plain merging ends in the widest, which need not be the deepest.
    """
    block, layouts, params = round_.new_block(LANES), round_.layouts, round_.params
    round_.keeps_valleys = True
    _keep_valleys_apart(round_, spacing=3)
    sweeps = round(2 * params.sweeps * layouts.tangle)
    reheat = 0.7 * params.reheat * layouts.temperature

    def improve(words: Array, fresh: bool) -> Array:
        if fresh:
            round_.anneal(block, np.linspace(0.7 * layouts.temperature, 0, 3 * sweeps), share=0.5)
            return block.words
        words = merge_each(round_, words)
        block.words = words.copy()
        round_.anneal(block, _schedule(reheat, reheat / 3, sweeps))
        return merge_pairs(round_, words, block.words)

    populations = math.ceil(round_.effort / _EFFORT_PER_POPULATION)  # a longer one gains no more
    generations = round(round_.effort / populations / 6)
    for _ in range(populations):
        breed(round_, [block.words], LANES, improve, generations, crossing=False)
        if round_.should_stop():
            break
        block.words = round_.random_words()


def loop_round(round_: Round) -> None:
    """Anneal a few states of a spin ice with loop moves, and merge them."""
    layouts, size = round_.layouts, min(LANES, round(round_.effort ** (1 / 3)))
    junctions, band = loops.list_junctions(cast(Ice, layouts.problem.ice).ends), layouts.band
    sweeps = round(_FIRST_LOOP_SWEEPS * round_.effort / size)
    # From where the ice rule sets in to below where the loops order, and then a quench.
    schedule = layouts.temperature * np.append(np.geomspace(0.35, 0.03, sweeps), [0, 0])
    seconds = _LOOP_MOVE_SECONDS * len(band.bases) + _BAND_ENTRY_SECONDS * len(band.values)
    states, walker = unpack(round_.random_words(), 0, size), new_walker(band)
    for done, state in enumerate(states):
        turn_to(band, *walker, state)
        for piece in round_.cooling(schedule, seconds, share=0.95 / (size - done)):
            loops.sweep_loops(band, junctions, *walker, piece, round_.random)
        state[:] = walker.spins
    words = pack(states)
    merge_into_best(round_, words, round_.score(words, size), size)


def decimation_round(round_: Round) -> None:
    """Decimate one random state, which solves a tree or a ladder whatever its scales."""
    words = np.append(round_.random_words(), ALL_UP)
    recombination.recombine(
        round_.layouts.bonds, words, np.zeros(1), np.arange(1), 0, round_.random
    )
    round_.score(words, 1)


def cross_round(round_: Round) -> None:
    """Breed states, reheating every child. A long round has many, and so keeps many valleys."""
    problem, n_spins = round_.layouts.problem, round_.layouts.problem.n_spins
    size, total = LANES, _FIRST_CROSS_SWEEPS * round_.effort
    round_.keeps_valleys = True
    if round_.layouts.sweeps_lanes_apart:
        size = min(LANES, max(4, round(30 * math.sqrt(total / n_spins))))
    n_blocks = min(_MAX_BLOCKS, max(1, round(total / _BLOCK_SWEEPS / n_spins) * (size == LANES)))
    block, total = round_.new_block(size), total / n_blocks
    if n_blocks > 1:
        _keep_valleys_apart(round_, spacing=1.5)
    round_.anneal(block, np.zeros(3))
    weak_field = _weak_field(problem, block.words)
    reheat = round_.params.reheat * 1.4**round_.breadth * weak_field
    patience = 1.0
    if isinstance(block, DenseBlock):
        round_.anneal(block, _schedule(reheat, reheat / 3, _SCOUTING_SWEEPS), share=0.3)
        # The more that independent states share, the lower the temperature at which the rest sets.
        reheat *= 1.25 - 0.7 * block.focus(1.6 * weak_field)
        n_spins, patience = block.n_moving, 3.0
    sweeps = max(8, patience * math.sqrt(total * n_spins / 3000) / n_blocks**0.4)
    # Crossing needs parents with something in common, and on a large problem only a long first
    # anneal gives them that.
    first_sweeps = max(min(2 * sweeps, total), total / (1 + total / (n_spins / 150) ** 2))
    first = _schedule(1.5 * reheat, reheat / 3, round(first_sweeps * LANES / size))
    later = _schedule(reheat, reheat / 3, round(sweeps * LANES / size))

    def annealing(first: Floats, later: Floats) -> Improve:
        def improve(words: Array, fresh: bool) -> Array:
            block.words = words
            round_.anneal(block, first if fresh else later)
            return block.words

        return improve

    generations = round((total - first_sweeps) / sweeps)
    digging = generations // 5 if generations >= _MIN_GENERATIONS_TO_DIG and n_blocks == 1 else 0
    blocks = [block.words, *(round_.random_words() for _ in range(n_blocks - 1))]
    winner = breed(round_, blocks, size, annealing(first, later), generations - digging)
    if digging:
        # The deepest state of a valley is often not the one that a warm population settles on.
        copies = pack(np.tile(winner, (size, 1)))
        breed(round_, [copies], size, annealing(later, 0.7 * later), digging)


def tabu_round(round_: Round) -> None:
    """Breed a few states, with a tabu search from every child."""
    band, n_spins = round_.layouts.band, round_.layouts.problem.n_spins
    growth, steps = round_.effort ** (1 / 3), max(100, n_spins)
    size = min(LANES, round(4 * growth), round(2 * round_.effort))  # an easy problem needs few
    repeats = np.arange(round(2 * growth))
    walker = new_walker(band)

    def improve(words: Array, fresh: bool) -> Array:
        states = unpack(words, 0, size)
        for state in states:
            for piece in round_.slices(repeats, _TABU_CANDIDATE_SECONDS * steps * n_spins):
                tabu_search(band, *walker, state, steps * len(piece), round_.random)
        return pack(states)

    generations = round(_FIRST_WALKS * round_.effort / (size * len(repeats))) - 1
    breed(round_, [round_.random_words()], size, improve, generations)


def swap_round(round_: Round) -> None:
    """Breed a few states, annealing every child with moves that keep constraints."""
    tiles, n_spins = round_.layouts.tiles, round_.layouts.problem.n_spins
    total, walker = _FIRST_SWAP_SWEEPS * round_.effort, swaps.new_walker(tiles)
    size = min(LANES, max(1, round(0.6 * round_.effort ** (1 / 3))))
    sweeps = round(min(total / size, 2 * math.sqrt(total * max(1, n_spins / 1000))))
    seconds = _SWAP_SITE_SECONDS * n_spins + _SWAP_TILE_SECONDS * len(tiles.columns)
    warmth, temperature = n_spins * 6**round_.breadth, 0.1 * float(np.abs(tiles.bases).mean())

    def improve(words: Array, fresh: bool) -> Array:
        nonlocal temperature
        climbs = warmth * np.geomspace(0.02 if fresh else 0.006, 0.001, sweeps)
        states = unpack(words, 0, size)
        for best in states:
            state, excess = best.copy(), 0
            for piece in round_.cooling(climbs, seconds, share=0.95):
                excess, temperature = swaps.sweep_swaps(
                    tiles, walker, state, best, excess, temperature, piece, round_.random
                )
        return pack(states)

    breed(round_, [round_.random_words()], size, improve, round(total / size / sweeps) - 1)


def _keep_valleys_apart(round_: Round, spacing: float) -> None:
    """A long round is too rare to leave to chance: it breeds cool, close and well spaced."""
    params, round_.breadth = round_.params, 0.0
    settings = {
        "reheat": 0.9 * params.reheat,
        "spacing": spacing * params.spacing,
        "suitors": 2 * params.suitors,
    }
    round_.params = params.model_copy(update=settings)


def _weak_field(problem: Problem, words: Array) -> float:
    """The mean of the weaker half of the nonzero local fields in a local minimum.

    Spins freeze near this temperature, and a few huge terms cannot move it.
    """
    fields = np.sort(np.abs(problem.fields + problem.adjacency @ unpack(words, 0, 1)[0]))
    fields = fields[fields > 1e-13 * fields[-1]]
    return float(fields[: (len(fields) + 1) // 2].mean()) if len(fields) else 0.0


def _schedule(hot: float, cold: float, sweeps: int) -> Floats:
    """Slowly from `hot` to `cold`, then quickly to zero."""
    return np.interp(np.arange(sweeps), [0, 0.85 * (sweeps - 1), sweeps - 1], [hot, cold, 0])
