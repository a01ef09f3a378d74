"""A dense problem laid out for searches that follow one state and keep its local fields.

Terms are rounded to whole numbers with 30 bits for the largest field, so updates never drift.
"""

import math
from typing import NamedTuple

import numpy as np

from isingbench.arrays import Array, Floats, Indices, Spins
from isingbench.jit import kernel


class Band(NamedTuple):
    """Row i of J, from column `lows[i]` to its last neighbour, is `values[starts[i]:starts[i+1]]`.

    An energy is `unit` times what these numbers give.
    """

    starts: Array
    lows: Array
    values: Indices
    fields: Indices
    unit: float


@kernel()
def build_band(row_starts: Array, columns: Array, couplings: Floats, fields: Floats) -> Band:
    """The band of a symmetric matrix in sorted sparse rows."""
    starts, lows = np.zeros(len(fields) + 1, np.int64), np.zeros(len(fields), np.int64)
    largest = 0.0
    for spin in range(len(fields)):
        first, last = row_starts[spin], row_starts[spin + 1]
        starts[spin + 1] = starts[spin]
        if first < last:
            lows[spin] = columns[first]
            starts[spin + 1] += columns[last - 1] + 1 - columns[first]
        total = abs(fields[spin])
        for entry in range(first, last):
            total += abs(couplings[entry])
        largest = max(largest, total)
    unit = math.ldexp(1.0, max(math.frexp(largest)[1] - 30, -1074))
    values, whole_fields = np.zeros(starts[-1], np.int32), np.empty(len(fields), np.int32)
    for spin in range(len(fields)):
        whole_fields[spin] = int(fields[spin] / unit)
        for entry in range(row_starts[spin], row_starts[spin + 1]):
            values[starts[spin] + columns[entry] - lows[spin]] = int(couplings[entry] / unit)
    return Band(starts, lows, values, whole_fields, unit)


@kernel(_nrt=False, forceinline=True)
def coupling(band: Band, i: int, j: int) -> int:
    """J_ij."""
    place = band.starts[i] + j - band.lows[i]
    return int(band.values[place]) if band.starts[i] <= place < band.starts[i + 1] else 0


@kernel(_nrt=False)
def _add_row(band: Band, fields: Indices, spin: int, factor: int) -> None:
    row = band.values[band.starts[spin] : band.starts[spin + 1]]
    reached = fields[band.lows[spin] :]
    for column in range(len(row)):
        reached[column] += np.int32(factor) * row[column]


@kernel(_nrt=False)
def flip(band: Band, spins: Spins, fields: Indices, spin: int) -> None:
    """Flip a spin, and bring the local fields up to date."""
    spins[spin] = -spins[spin]
    _add_row(band, fields, spin, 2 * spins[spin])


@kernel()
def local_fields(band: Band, spins: Spins) -> Indices:
    """(spins,): flipping spin i costs `-2 spins[i] fields[i]`."""
    fields = band.fields.copy()
    for spin in range(len(spins)):
        _add_row(band, fields, spin, spins[spin])
    return fields
