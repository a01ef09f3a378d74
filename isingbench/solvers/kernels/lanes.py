"""Multi-spin coding: Metropolis sweeps of 64 replicas at once, one in each lane of a vector.

The states are `words`, uint64 (spins,): bit k of word i is set where replica k has spin i up.
"""

import math
from typing import NamedTuple

import numpy as np

from isingbench.arrays import Array, Floats, Indices, Spins
from isingbench.jit import kernel
from isingbench.problems.model import Problem
from isingbench.solvers.kernels.randomness import draw_logarithms, load_streams, store_streams
from isingbench.solvers.kernels.vectors import (
    Vector,
    as_float,
    count_bits,
    inlined,
    load,
    multiply_add,
    repeat,
    store,
    where,
)

LANES = 64
_PIECE = 64  # couplings that are rounded to one step
_MIN_STEP = 2.0**-100  # float32 holds it in full
_MAX_TEMPERATURE = 1e30  # accepts everything, and stays finite in float32


class Rows(NamedTuple):
    """A problem in sparse rows, as int8, int16, float32 or float64 multiples of `unit`.

    Site i feels the field `bases[i]`, plus the `weights` of those `neighbours` that point up.
    """

    starts: Array
    neighbours: Array
    weights: Array
    bases: Array
    unit: float


class Rounded(NamedTuple):
    """Long float32 rows cut into int16 pieces, of which a vector holds twice as many.

    Site i's field is within `margins[i]` of `bases[i]` plus its pieces' sums times their `steps`.
    """

    pieces: Rows
    steps: Array
    first_pieces: Array
    bases: Array
    margins: Array


@kernel()
def round_rows(rows: Rows) -> Rounded:
    """Round each piece to the finest step at which no state's sum overflows."""
    n_spins, piece = len(rows.bases), 0
    room = n_spins + len(rows.weights) // _PIECE
    weights, offsets = np.empty(len(rows.weights), np.int16), np.zeros(room, np.int16)
    starts, steps = np.zeros(room + 1, np.uint32), np.zeros(room, np.float32)
    first_pieces = np.zeros(n_spins + 1, np.uint32)
    bases, margins = np.empty(n_spins, np.float32), np.empty(n_spins, np.float32)
    for site in range(n_spins):
        first, last = int(np.int64(rows.starts[site])), int(np.int64(rows.starts[site + 1]))
        base, error, reach = np.float64(rows.bases[site]), 0.0, 0.0
        for start in range(first, last, _PIECE):
            end, spread, total = min(last, start + _PIECE), 0.0, 0
            for entry in range(start, end):
                spread += abs(rows.weights[entry]) / 2
            steps[piece] = max(spread / (2**15 - _PIECE), _MIN_STEP)
            step = np.float64(steps[piece])
            for entry in range(start, end):
                whole = round(rows.weights[entry] / step)
                weights[entry] = whole  # it may wrap around, and the sum wraps back
                # A residue is added or not, so half of it is the best guess.
                residue = (rows.weights[entry] - whole * step) / 2
                base, error, total = base + residue, error + abs(residue), total + whole
            offsets[piece], starts[piece + 1] = -(total // 2), end  # centres the sum on zero
            base, reach, piece = base + total // 2 * step, reach + spread, piece + 1
        first_pieces[site + 1], bases[site] = piece, base
        # Each float32 operation rounds too, here and in the plain sum.
        margins[site] = error + (last - first + 4) * 2.0**-23 * (abs(base) + reach)
    pieces = Rows(starts, rows.neighbours, weights, offsets, rows.unit)
    return Rounded(pieces, steps, first_pieces, bases, margins)


@inlined
def lane_fields(rows: Rows, words: Array, site: int) -> Vector:
    fields = repeat(rows.bases[site], LANES)
    for entry in range(rows.starts[site], rows.starts[site + 1]):
        slot = np.uint64(entry)  # an unsigned index needs no test for a negative one
        fields = where(words[rows.neighbours[slot]], fields + rows.weights[slot], fields)
    return fields


@inlined
def _rough_fields(rounded: Rounded, words: Array, site: int) -> Vector:
    fields = repeat(rounded.bases[site], LANES)
    for piece in range(rounded.first_pieces[site], rounded.first_pieces[site + 1]):
        sums = as_float(lane_fields(rounded.pieces, words, piece), np.float32)
        fields = multiply_add(sums, rounded.steps[piece], fields)
    return fields


@inlined
def half_costs(up: np.uint64, fields: Vector) -> Vector:
    """Half the energy that it takes to flip each of 64 spins in these local fields."""
    return where(up, fields * -1, fields)


@inlined
def threshold_factor(temperature: float, unit: float) -> float:
    """What turns one of `draw_logarithms` into the most that half a flip may cost, in `unit`s.

    For a uniform u, Metropolis allows a cost of -T ln u, and the heat bath -T ln(u / (1 - u)).
    """
    return -0.5 * math.log(2) * min(temperature / unit, _MAX_TEMPERATURE)


@kernel()
def sweep_lanes(
    rows: Rows,
    rounded: Rounded | None,
    words: Array,
    streams: Array,
    temperatures: Floats,
    lane_scales: Floats,
    heat_bath: bool,
) -> tuple[int, int]:
    """Sweep in site order at each of `temperatures`, times `lane_scales[k]` in lane k.

    `rounded` changes no flip: a site's row is summed in full wherever rounding could turn the
    decision in any lane. Returns the number of flips, and of weights that were summed again.
    """
    precision, starts, flips, summed = rows.weights.dtype, rows.starts, 0, 0
    low, high = load_streams(streams)
    for temperature in temperatures:
        scales = load(lane_scales, 0, LANES) * threshold_factor(temperature, rows.unit)
        factors = as_float(scales, precision)
        for site in range(len(words)):
            logarithms, low, high = draw_logarithms(low, high, heat_bath)
            limits, is_decided = as_float(logarithms, precision) * factors, False
            if rounded is not None:
                rough = half_costs(words[site], _rough_fields(rounded, words, site))
                accepted = rough + rounded.margins[site] <= limits
                is_decided = accepted == (rough - rounded.margins[site] <= limits)
                summed += 0 if is_decided else int(np.int64(starts[site + 1] - starts[site]))
            if not is_decided:  # calling `half_costs` here compiles to slower code
                fields = lane_fields(rows, words, site)
                accepted = as_float(where(words[site], fields * -1, fields), precision) <= limits
            words[site] ^= accepted
            flips += count_bits(accepted)
    store_streams(streams, low, high)
    return flips, summed


def lane_energies(problem: Problem, words: Array, lanes: int) -> Floats:
    """(lanes,): the total energies of the first lanes, to about an ulp whatever the terms' scales.

    Terms are summed as 62-bit whole numbers, so large ones cannot round small ones away.
    """
    # Scaling twice by a root keeps the factor finite when the terms are tiny.
    root = math.ldexp(1.0, (62 - math.frexp(problem.magnitude)[1]) // 2)
    sums = _energies(problem.pairs, problem.couplings, problem.fields, words, root)
    return sums[:lanes] + problem.offset


@kernel()
def _energies(pairs: Indices, terms: Floats, fields: Floats, words: Array, root: float) -> Floats:
    # Only the terms that have the other sign than in the all-up state need a vector.
    all_up, changed, whole = 0, repeat(0, LANES), np.empty(256, np.int64)
    for start in range(0, len(pairs), len(whole)):
        ends, some = pairs[start : start + len(whole)], terms[start : start + len(whole)]
        for k in range(len(some)):  # a loop of its own compiles to vector code
            whole[k] = int(some[k] * root * root)
        for k in range(len(some)):
            opposed = words[np.uint32(ends[k, 0])] ^ words[np.uint32(ends[k, 1])]
            all_up, changed = all_up + whole[k], where(opposed, changed + whole[k], changed)
    for site in range(len(fields)):
        if fields[site]:
            term = int(fields[site] * root * root)
            all_up, changed = all_up + term, where(~words[site], changed + term, changed)
    energies = np.empty(LANES)
    store(energies, 0, as_float(changed * -2 + all_up, np.float64) * (1 / root) * (1 / root))
    return energies


@kernel()
def pack(states: Spins) -> Array:
    """The words of up to 64 states (lanes, spins). Other lanes point down."""
    words = np.empty(states.shape[1], np.uint64)  # np.zeros would be compiled too
    for site in range(len(words)):
        words[site] = 0
    for lane in range(len(states)):
        for site in range(len(words)):
            words[site] |= np.uint64(states[lane, site] > 0) << np.uint64(lane)
    return words


@kernel()
def unpack(words: Array, first: int, count: int) -> Spins:
    """The states (count, spins) of the lanes from `first` on."""
    states = np.empty((count, len(words)), np.int8)
    for row in range(count):
        lane = np.uint64(first + row)
        for site in range(len(words)):
            states[row, site] = 2 * np.int8((words[site] >> lane) & np.uint64(1)) - 1
    return states


def to_rows(words: Array, count: int) -> Array:
    """uint64 (count, spins / 64): a row for each lane. Bit j of its word w is spin 64 w + j."""
    squares = np.zeros(-(-len(words) // 64) * 64, np.uint64)
    squares[: len(words)] = words
    _transpose(squares.reshape(-1, 64))
    return squares.reshape(-1, 64).T[:count].copy()


def to_words(rows: Array, n_spins: int) -> Array:
    """The inverse of `to_rows`."""
    squares = np.zeros((rows.shape[1], 64), np.uint64)
    squares[:, : len(rows)] = rows.T
    _transpose(squares)
    return squares.ravel()[:n_spins]


@kernel()
def _transpose(squares: Array) -> None:
    """Transpose rows of 64 x 64 bits in place, by swapping ever smaller off-diagonal quarters."""
    for index in range(len(squares)):
        square, width, low_halves = squares[index], 32, np.uint64(0xFFFFFFFF)
        while width:
            for pair in range(32):
                row = pair + (pair & -width)
                swapped = ((square[row] >> np.uint64(width)) ^ square[row + width]) & low_halves
                square[row] ^= swapped << np.uint64(width)
                square[row + width] ^= swapped
            width >>= 1
            low_halves ^= low_halves << np.uint64(width)
