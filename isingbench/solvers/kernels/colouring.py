"""Sites grouped so that each group can be updated at once."""

from dataclasses import dataclass

import numpy as np

from isingbench.arrays import Array
from isingbench.jit import kernel
from isingbench.solvers.kernels.lanes import Rows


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


@dataclass(frozen=True)
class Slabs:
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
    order, sizes = np.lexsort((degrees, colours)), np.bincount(colours)
    padding = -sizes % width
    slots = np.empty_like(order)
    slots[order] = np.arange(len(order)) + np.repeat(np.cumsum(padding) - padding, sizes)
    depths = np.zeros((sizes + padding).sum() // width, np.int64)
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
