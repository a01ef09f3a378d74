"""`sweep_lanes` for long float32 rows: the same flips, mostly decided by sums in int16.

A vector holds twice as many of those. Where rounding could turn the decision in any lane, the
site's field is summed again in float32.
"""

from typing import NamedTuple

import numpy as np
from numba.core import codegen, config

from isingbench.arrays import Array, Floats
from isingbench.jit import kernel
from isingbench.solvers.kernels.lanes import LANES, Rows, local_fields
from isingbench.solvers.kernels.noise import (
    draw_logarithms,
    load_streams,
    store_streams,
    threshold_factor,
)
from isingbench.solvers.kernels.vectors import (
    Vector,
    as_float,
    count_bits,
    inlined,
    load,
    multiply_add,
    repeat,
    where,
)

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
HAS_MASKED_INT16 = "+avx512bw" in _FEATURES
"""Without it, turning words into masks takes the time that the narrower sums save."""
_PIECE = 64
_FINEST_STEP = 2.0**-100  # float32 holds it in full


class Rounded(NamedTuple):
    """Rows cut into int16 pieces, each with its own step: a short piece can afford a fine one.

    Site i's field is within `margins[i]` of `bases[i]` plus its pieces' sums times their steps.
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
    most = n_spins + len(rows.weights) // _PIECE
    weights, offsets = np.empty(len(rows.weights), np.int16), np.zeros(most, np.int16)
    starts, steps = np.zeros(most + 1, np.uint32), np.zeros(most, np.float32)
    first_pieces = np.zeros(n_spins + 1, np.uint32)
    bases, margins = np.empty(n_spins, np.float32), np.empty(n_spins, np.float32)
    for site in range(n_spins):
        first, last = int(np.int64(rows.starts[site])), int(np.int64(rows.starts[site + 1]))
        base, error, reach = np.float64(rows.bases[site]), 0.0, 0.0
        for start in range(first, last, _PIECE):
            end, spread, total = min(last, start + _PIECE), 0.0, 0
            for entry in range(start, end):
                spread += abs(rows.weights[entry]) / 2
            steps[piece] = max(spread / (2**15 - _PIECE), _FINEST_STEP)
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
def _rough_fields(rounded: Rounded, words: Array, site: int) -> Vector:
    fields = repeat(rounded.bases[site], LANES)
    for piece in range(rounded.first_pieces[site], rounded.first_pieces[site + 1]):
        sums = as_float(local_fields(rounded.pieces, words, piece), np.float32)
        fields = multiply_add(sums, rounded.steps[piece], fields)
    return fields


@kernel()
def sweep_rounded(
    rows: Rows,
    rounded: Rounded,
    words: Array,
    streams: Array,
    temperatures: Floats,
    lane_scales: Floats,
    heat_bath: bool,
) -> tuple[int, int]:
    """`sweep_lanes`. Returns the number of flips, and of weights that were summed again."""
    flips = summed_again = 0
    low, high = load_streams(streams)
    for temperature in temperatures:
        scales = load(lane_scales, 0, LANES) * threshold_factor(temperature, rows.unit)
        factors = as_float(scales, np.float32)
        for site in range(len(words)):
            logarithms, low, high = draw_logarithms(low, high, heat_bath)
            limits, margin = logarithms * factors, rounded.margins[site]
            rough = _rough_fields(rounded, words, site)
            half_costs = where(words[site], rough * -1, rough)
            accepted = half_costs + margin <= limits
            if accepted != (half_costs - margin <= limits):
                fields = local_fields(rows, words, site)
                accepted = where(words[site], fields * -1, fields) <= limits
                summed_again += int(np.int64(rows.starts[site + 1] - rows.starts[site]))
            words[site] ^= accepted
            flips += count_bits(accepted)
    store_streams(streams, low, high)
    return flips, summed_again
