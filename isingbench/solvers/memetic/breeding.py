"""How a population evolves: by crossover with survivors kept apart, or by merging."""

import math
from collections.abc import Callable

import numpy as np

from isingbench.arrays import Array, Floats, Spins
from isingbench.solvers.kernels.lanes import LANES, pack, to_rows, to_words, unpack
from isingbench.solvers.memetic import recombination
from isingbench.solvers.memetic.round import Round

Improve = Callable[[Array, bool], Array]
"""Lowers the states in some words, which are random ones if the flag is set."""
ALL_UP = ~np.uint64(0)
_STALLED = 0.005  # a generation that closes less of the gap from mean to best is the last
_SPARE_TIME = 0.02
_MERGED_BOND_SECONDS = 2e-7


def breed(
    round_: Round,
    blocks: list[Array],
    size: int,
    improve: Improve,
    generations: int,
    crossing: bool = True,
) -> Spins:
    """Evolve `size` states from each of `blocks`, and return the best of the last generation.

    Survivors keep a distance that shrinks to nothing, so they converge only at the end. Without
    `crossing`, a child starts as a copy of its parent.
    """
    params, n_spins, seconds = round_.params, len(blocks[0]), round_.layouts.remaining()

    def improved(blocks: list[Array], fresh: bool) -> tuple[list[Array], list[Floats]]:
        rows: list[Array] = []
        energies = []
        for words in blocks:
            if not (rows and round_.should_stop()):
                energies.append(round_.score(words := improve(words, fresh), size))
                rows.append(to_rows(words, size))
        return rows, energies

    rows, energies = map(np.concatenate, improved(blocks, True))
    spacing = params.spacing * 4**round_.breadth * recombination.mean_distance(rows, n_spins)
    candidates = max(1, round(len(blocks) * params.suitors / 4**round_.breadth))
    for generation in range(1, generations + 1):
        if round_.should_stop():
            break
        children = (
            recombination.cross(rows, n_spins, candidates, round_.random) if crossing else rows
        )
        blocks = [to_words(children[at : at + size], n_spins) for at in range(0, len(rows), size)]
        new_rows, new_energies = improved(blocks, False)
        rows, energies = np.concatenate([*new_rows, rows]), np.append(new_energies, energies)
        left = 1 - generation / generations
        if 0 < seconds < math.inf:  # a round that is late must still converge
            left = min(left, round_.layouts.remaining() / seconds - _SPARE_TIME)
        radius = max(1, round(spacing * left))
        kept = recombination.survivors(rows, energies, n_spins, len(children), radius)
        rows, energies = rows[kept], energies[kept]
    lowest = np.sort(np.argsort(energies, kind="stable")[:size])
    words, energies = to_words(rows[lowest], n_spins), energies[lowest]
    if not round_.layouts.is_large_and_dense:
        merge_into_best(round_, words, energies, int(round_.effort / 12))
    winner: Spins = unpack(words, int(energies.argmin()), 1)[0]
    return winner


def merge_into_best(round_: Round, words: Array, energies: Floats, tries: int) -> None:
    """Merge the lowest of some states with the others, until that fails twice running."""
    words, best, failures = np.append(words, ALL_UP), np.array([energies.argmin()]), 0
    for _ in range(tries if len(energies) > 1 else 0):
        before = energies[best]
        _merge(round_, words, energies, best)
        failures = 0 if energies[best] < before - round_.layouts.problem.tolerance else failures + 1
        if failures == 2:
            return


def converge(round_: Round, words: Array, energies: Floats) -> None:
    """Replace each member by its child, until all are as low as the best or few gain.

    Where merging suits a graph the blocks soon become few, so a cap on the work spares the rest.
    """
    gain, tolerance = math.inf, round_.layouts.problem.tolerance
    allowed = 0.7 * len(energies) * math.sqrt(round_.effort) * len(round_.layouts.bonds.ends)
    while allowed > 0 and tolerance < (energies - energies.min()).mean() < gain / _STALLED:
        before = energies.copy()
        allowed -= _merge(round_, words, energies, np.argsort(energies, kind="stable"))
        gain = (before - energies).mean()
        round_.lend(round_, words, len(energies))


def merge_each(round_: Round, words: Array) -> Array:
    """64 states, each merged once with some of the others."""
    energies, words = round_.score(words, LANES), np.append(words, ALL_UP)
    _merge(round_, words, energies, np.arange(LANES))
    return words[:-1]


def merge_pairs(round_: Round, words: Array, others: Array) -> Array:
    """64 states, each merged with the same lane of `others`."""
    energies = round_.score(words, LANES)
    states, mates = unpack(words, 0, LANES), unpack(others, 0, LANES)
    for state, mate, energy in zip(states, mates, energies, strict=True):
        pair = np.append(pack(np.array([state, mate])), ALL_UP)
        _merge(round_, pair, np.full(2, energy), np.zeros(1, np.int64))
        state[:] = unpack(pair[:-1], 0, 1)[0]
    return pack(states)


def borrow(round_: Round, words: Array, size: int, energy: float, state: Spins) -> None:
    """Merge an outside state with some of a population, which stays as it is.

    A rare piece of a ground state is often in one member, and lost before they all agree.
    """
    words = words & ~np.uint64(1) | np.append(state > 0, True)
    _merge(round_, words, np.full(size, energy), np.zeros(size // 4, np.int64))


def _merge(round_: Round, words: Array, energies: Floats, members: Array) -> int:
    bonds, mates, work = round_.layouts.bonds, round_.params.parents - 1, 0
    if round_.layouts.is_very_tangled:  # fewer mates leave fewer blocks
        mates = max(1, mates // 2)
    for piece in round_.slices(members, _MERGED_BOND_SECONDS * (len(bonds.ends) + len(words))):
        work += recombination.recombine(bonds, words, energies, piece, mates, round_.random)
        round_.offer(words, energies)
    return work
