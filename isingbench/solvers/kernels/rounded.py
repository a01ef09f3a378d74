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
from isingbench.solvers.kernels.vectors import as_float, count_bits, load, multiply_add, where

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
HAS_MASKED_INT16 = "+avx512bw" in _FEATURES
"""Without it, turning words into masks takes the time that the narrower sums save."""
_FINEST_STEP = 2.0**-100  # an empty row needs one too


class Rounded(NamedTuple):
    """Rows in int16. Site i's field, times `steps[i]`, is within `margins[i]` of the true one."""

    rows: Rows
    steps: Array
    margins: Array


@kernel()
def round_rows(rows: Rows) -> Rounded:
    """Round each row to the finest step at which no state's field overflows."""
    n_spins = len(rows.bases)
    weights, bases = np.empty(len(rows.weights), np.int16), np.empty(n_spins, np.int16)
    steps, margins = np.empty(n_spins, np.float32), np.empty(n_spins, np.float32)
    for site in range(n_spins):
        entries = range(rows.starts[site], rows.starts[site + 1])
        middle, spread = np.float64(rows.bases[site]), 0.0
        for entry in entries:
            middle += rows.weights[entry] / 2
            spread += abs(rows.weights[entry]) / 2
        reach, terms = abs(middle) + spread, rows.starts[site + 1] - rows.starts[site] + 2.0
        steps[site] = max(reach / max(1, 2**15 - terms), _FINEST_STEP)
        # The residues of any set of neighbours add up to within `error` of `drift`.
        step, drift, error = np.float64(steps[site]), 0.0, 0.0
        for entry in entries:
            whole = round(rows.weights[entry] / step)
            weights[entry] = whole  # it may wrap around, and the sum wraps back
            residue = rows.weights[entry] - whole * step
            drift, error = drift + residue / 2, error + abs(residue) / 2
        bases[site] = round((rows.bases[site] + drift) / step)
        # The base is rounded too, and so is each float32 operation.
        margins[site] = error + step / 2 + terms * 2.0**-23 * reach
    return Rounded(Rows(rows.starts, rows.neighbours, weights, bases, rows.unit), steps, margins)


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
            limits, step, margin = logarithms * factors, rounded.steps[site], rounded.margins[site]
            rough = local_fields(rounded.rows, words, site)
            half_costs = as_float(where(words[site], rough * -1, rough), np.float32)
            accepted = multiply_add(half_costs, step, margin) <= limits
            if accepted != (multiply_add(half_costs, step, -margin) <= limits):
                fields = local_fields(rows, words, site)
                accepted = where(words[site], fields * -1, fields) <= limits
                summed_again += int(np.int64(rows.starts[site + 1] - rows.starts[site]))
            words[site] ^= accepted
            flips += count_bits(accepted)
    store_streams(streams, low, high)
    return flips, summed_again
