"""Metropolis sweeps of 64 replicas at once, one in each lane of a vector.

The states are `words`, uint64 (spins,): bit k of word i is set where replica k has spin i up.
"""

from typing import NamedTuple

import numpy as np

from isingbench.arrays import Array, Floats, Indices, Spins
from isingbench.jit import kernel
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
    repeat,
    store,
    where,
)

LANES = 64


class Rows(NamedTuple):
    """A problem in sparse rows, as int8, int16, float32 or float64 multiples of `unit`.

    Site i feels the field `bases[i]`, plus the `weights` of those `neighbours` that point up.
    """

    starts: Array
    neighbours: Array
    weights: Array
    bases: Array
    unit: float


@inlined
def local_fields(rows: Rows, words: Array, site: int) -> Vector:
    """The field at `site` in each lane."""
    fields = repeat(rows.bases[site], LANES)
    for entry in range(rows.starts[site], rows.starts[site + 1]):
        slot = np.uint64(entry)  # an unsigned index needs no test for a negative one
        fields = where(words[rows.neighbours[slot]], fields + rows.weights[slot], fields)
    return fields


@kernel()
def sweep_lanes(
    rows: Rows,
    words: Array,
    streams: Array,
    temperatures: Floats,
    lane_scales: Floats,
    heat_bath: bool = False,
) -> int:
    """Sweep in site order at each of `temperatures`, times `lane_scales[k]` in lane k.

    Returns the number of flips.
    """
    precision, flips = rows.weights.dtype, 0
    low, high = load_streams(streams)
    for temperature in temperatures:
        scales = load(lane_scales, 0, LANES) * threshold_factor(temperature, rows.unit)
        factors = as_float(scales, precision)
        for site in range(len(words)):
            logarithms, low, high = draw_logarithms(low, high, heat_bath)
            fields = local_fields(rows, words, site)
            half_costs = as_float(where(words[site], fields * -1, fields), precision)
            accepted = half_costs <= as_float(logarithms, precision) * factors
            words[site] ^= accepted
            flips += count_bits(accepted)
    store_streams(streams, low, high)
    return flips


@kernel()
def lane_energies(pairs: Indices, couplings: Floats, fields: Floats, words: Array) -> Floats:
    """(64,): each lane's energy less the offset, summed in float64."""
    # Only the terms that have the other sign than in the all-up state need a vector.
    all_up, changed = 0.0, repeat(0.0, LANES)
    for k in range(len(couplings)):
        all_up += couplings[k]
        opposed = words[np.uint32(pairs[k, 0])] ^ words[np.uint32(pairs[k, 1])]
        changed = where(opposed, changed + couplings[k], changed)
    for site in range(len(words)):
        if fields[site]:
            all_up += fields[site]
            changed = where(~words[site], changed + fields[site], changed)
    energies = np.empty(LANES)
    store(energies, 0, changed * -2 + all_up)
    return energies


@kernel()
def pack(states: Spins) -> Array:
    """The words of up to 64 states (lanes, spins). Other lanes point down."""
    words = np.zeros(states.shape[1], np.uint64)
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
