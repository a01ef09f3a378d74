"""Sites in groups of eight that can be updated at once, with the outcome of a sweep in site order.

A site's level is one above the highest of its earlier neighbours'. Sites of one level share no
coupling, and level by level each sees its earlier neighbours updated and its later ones not.
"""

from typing import NamedTuple

import numpy as np

from isingbench.arrays import Array
from isingbench.jit import kernel
from isingbench.problems.model import Problem
from isingbench.solvers.kernels.lanes import Rows
from isingbench.solvers.kernels.precision import largest_fields
from isingbench.solvers.kernels.randomness import ALL, WORDS


class Groups(NamedTuple):
    """A problem of whole numbers as bonds of strength 1, which are satisfied or not.

    A coupling of k units is k bonds, and a field's bonds go to a spin that is always up. Spins lie
    in a table: word `slot` holds a site's, and the word half a table further on their reverse. The
    last group's slots are spare, and hold that fixed spin.
    """

    slots: Array
    """(spins,): where each site went. Group g has the slots from 8 g."""
    starts: Array
    """(groups + 1,): group g has the lines from `starts[g]` to `starts[g + 1]`, an even number."""
    lines: Array
    """(lines, 8): for each slot, the word from which it differs where one bond is satisfied.

    A site with too few bonds is padded with bonds to itself, half of them satisfied. If it has an
    odd number, the one left over is not.
    """
    odd: Array
    """(slots,): a word of ones for a site with an odd number of bonds."""
    unit: float


def assign_slots(colours: Array, keys: Array, width: int) -> tuple[Array, int]:
    """Each site's slot, by colour and then by key, and the number of runs of `width` slots.

    Each colour begins a new run.
    """
    order, sizes = np.lexsort((keys, colours)), np.bincount(colours)
    padding = -sizes % width
    slots = np.empty_like(order)
    slots[order] = np.arange(len(order)) + np.repeat(np.cumsum(padding) - padding, sizes)
    return slots, int((sizes + padding).sum()) // width


class Plan(NamedTuple):
    """What tells the cost of `Groups`, before their lines take any memory."""

    slots: Array
    bonds: Array
    """(spins,): how many each site has."""
    depths: Array
    """(groups,): the most that any of its sites has."""
    is_odd: Array
    """(groups,): whether any of its sites has an odd number."""


def count_bonds(problem: Problem, unit: float) -> Array:
    """(spins,): the size of all of a site's terms together, in `unit`s."""
    return np.rint(largest_fields(problem) / unit).astype(np.int16)


def plan_groups(rows: Rows, bonds: Array) -> Plan:
    """Within a level sites go by their bonds, most first, so that little is padding."""
    levels = np.zeros(len(bonds), np.int32)
    _find_levels(rows.starts, rows.neighbours, levels)
    slots, n_groups = assign_slots(levels, -bonds, WORDS)
    by_slot = np.zeros((WORDS, n_groups), np.int32)
    by_slot[slots % WORDS, slots // WORDS] = bonds
    return Plan(slots, bonds, by_slot[0], np.bitwise_or.reduce(by_slot) % 2 == 1)


def fill_groups(rows: Rows, plan: Plan) -> Groups:
    starts = np.concatenate([[0], np.cumsum(plan.depths + plan.depths % 2)])
    odd = np.zeros(len(starts) * WORDS, np.uint64)
    odd[plan.slots[plan.bonds % 2 == 1]] = ALL
    groups = Groups(plan.slots, starts, np.zeros((starts[-1], WORDS), np.uint32), odd, rows.unit)
    _fill(rows, groups)
    return groups


@kernel(_nrt=False)
def _find_levels(starts: Array, neighbours: Array, levels: Array) -> None:
    for site in range(len(levels)):
        for entry in range(starts[site], starts[site + 1]):
            if neighbours[entry] < site and levels[neighbours[entry]] >= levels[site]:
                levels[site] = levels[neighbours[entry]] + 1


@kernel(_nrt=False)
def _fill(rows: Rows, groups: Groups) -> None:
    """`rows` hold twice each coupling, and as a site's base its field less its couplings."""
    half = len(groups.odd)
    for site in range(len(groups.slots)):
        slot, field = groups.slots[site], np.int64(rows.bases[site])
        line, end = groups.starts[slot // WORDS], groups.starts[slot // WORDS + 1]
        for entry in range(rows.starts[site], rows.starts[site + 1]):
            coupling = np.int64(rows.weights[entry]) >> 1
            word = groups.slots[rows.neighbours[entry]] + half * (coupling < 0)
            for _ in range(abs(coupling)):
                groups.lines[line, slot % WORDS], line = word, line + 1
            field += coupling
        for _ in range(abs(field)):
            groups.lines[line, slot % WORDS], line = half - 1 + half * (field < 0), line + 1
        for padded in range(line, end):
            groups.lines[padded, slot % WORDS] = slot + half * ((padded - line) & 1)
