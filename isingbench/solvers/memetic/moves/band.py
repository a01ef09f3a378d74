"""The rows of a dense problem, for searches that follow one state and keep its local fields."""

from typing import NamedTuple

import numpy as np

from isingbench.arrays import Array, Floats, Spins
from isingbench.jit import kernel
from isingbench.problems.model import Problem
from isingbench.solvers.kernels.vectors import inlined
from isingbench.solvers.memetic.moves.whole_numbers import Scale


class Band(NamedTuple):
    """Row i of J, from column `lows[i]` to its last neighbour, is `values[starts[i]:starts[i+1]]`.

    Terms are whole multiples of `unit`.
    """

    starts: Array
    lows: Array
    values: Array
    bases: Array
    """The local fields when all spins point down."""
    unit: float


def build_band(problem: Problem, scale: Scale) -> Band:
    matrix = problem.adjacency
    starts, lows = np.zeros((2, problem.n_spins + 1), np.int64)
    _find_ends(matrix.indptr, matrix.indices, starts, lows)
    bases = np.rint(problem.fields / scale.unit).astype(scale.fields)
    band = Band(starts, lows, np.zeros(starts[-1], scale.couplings), bases, scale.unit)
    _fill(matrix.indptr, matrix.indices, matrix.data, band)
    return band


@kernel(_nrt=False)
def _find_ends(rows: Array, columns: Array, starts: Array, lows: Array) -> None:
    for spin in range(len(rows) - 1):
        starts[spin + 1] = starts[spin]
        if rows[spin] < rows[spin + 1]:
            lows[spin] = columns[rows[spin]]
            starts[spin + 1] += columns[rows[spin + 1] - 1] + 1 - lows[spin]


@kernel(_nrt=False)
def _fill(rows: Array, columns: Array, terms: Floats, band: Band) -> None:
    for spin in range(len(band.bases)):
        for entry in range(rows[spin], rows[spin + 1]):
            whole = round(terms[entry] / band.unit)
            band.values[band.starts[spin] + columns[entry] - band.lows[spin]] = whole
            band.bases[spin] -= whole


@inlined
def coupling(band: Band, i: int, j: int) -> int:
    """J_ij."""
    place = band.starts[i] + j - band.lows[i]
    return int(band.values[place]) if band.starts[i] <= place < band.starts[i + 1] else 0


def sub_band(band: Band, chosen: Array) -> Band:
    """The couplings among some spins, in full rows. Their local fields are the caller's to give."""
    size = len(chosen)
    values = np.empty(size**2, band.values.dtype)
    _gather(band, chosen, values)
    return Band(
        size * np.arange(size + 1), np.zeros(size, np.int64), values, band.bases[:0], band.unit
    )


@kernel(_nrt=False)
def _gather(band: Band, chosen: Array, values: Array) -> None:
    for row in range(len(chosen)):
        for column in range(len(chosen)):
            values[row * len(chosen) + column] = coupling(band, chosen[row], chosen[column])


@kernel(_nrt=False)
def flip(band: Band, spins: Spins, fields: Array, spin: int) -> None:
    """Flip a spin, and bring the local fields up to date."""
    spins[spin] = -spins[spin]
    row, reached = band.values[band.starts[spin] : band.starts[spin + 1]], fields[band.lows[spin] :]
    factor = fields.dtype.type(2 * spins[spin])
    for column in range(len(row)):
        reached[column] += factor * row[column]


@kernel(_nrt=False)
def turn_to(band: Band, spins: Spins, fields: Array, state: Spins) -> None:
    """Flip `spins` into `state`."""
    for spin in range(len(spins)):
        if spins[spin] != state[spin]:
            flip(band, spins, fields, spin)


@kernel(_nrt=False)
def rises(band: Band, spins: Spins, fields: Array, states: Spins, halves: Array) -> None:
    """Write to `halves` half of each state's energy above that of `spins`, in the band's unit."""
    half = 0
    for row in range(len(states)):
        for spin in range(len(spins)):
            if spins[spin] != states[row, spin]:
                half -= spins[spin] * fields[spin]
                flip(band, spins, fields, spin)
        halves[row] = half


class Walker(NamedTuple):
    """A state and its local fields: flipping spin i costs `-2 spins[i] fields[i]`."""

    spins: Spins
    fields: Array


def new_walker(band: Band) -> Walker:
    return Walker(np.full(len(band.bases), -1, np.int8), band.bases.copy())
