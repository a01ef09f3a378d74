"""Metropolis sweeps of 64 replicas at once, one in each lane of a vector.

The states are `words`, uint64 (spins,): bit k of word i is set where replica k has spin i up.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from isingbench.arrays import Array, Floats, Indices, Spins
from isingbench.jit import kernel
from isingbench.solvers.kernels.noise import GENERATORS, draw_logarithms
from isingbench.solvers.kernels.vectors import Vector, as_float, load, repeat, store, where

LANES = 64
_HOTTEST = 1e30  # accepts everything, and stays finite in float32


class Rows(NamedTuple):
    """A problem in sparse rows, as float32 or float64 multiples of `unit`.

    Site i feels the field `bases[i]`, plus the `weights` of those `neighbours` that point up.
    """

    starts: Array
    neighbours: Array
    weights: Array
    bases: Array
    unit: float


@register_jitable(forceinline=True)  # type: ignore[untyped-decorator]
def local_fields(rows: Rows, words: Array, site: int) -> Vector:
    """The field at `site` in each lane."""
    fields = repeat(rows.bases[site], LANES)
    for entry in range(rows.starts[site], rows.starts[site + 1]):
        slot = np.uint64(entry)  # an unsigned index needs no test for a negative one
        fields = where(words[rows.neighbours[slot]], fields + rows.weights[slot], fields)
    return fields


@register_jitable  # type: ignore[untyped-decorator]
def threshold_factor(temperature: float, unit: float) -> float:
    """What turns log2(u) into the most that half a flip's cost may be."""
    return -0.5 * math.log(2) * min(temperature / unit, _HOTTEST)


@kernel()
def sweep_lanes(
    rows: Rows, words: Array, streams: Array, temperatures: Floats, lane_scales: Floats
) -> None:
    """One sweep in site order at each of `temperatures`, times `lane_scales[k]` in lane k."""
    precision = rows.weights.dtype
    low, high = load(streams, 0, GENERATORS), load(streams, GENERATORS, GENERATORS)
    for temperature in temperatures:
        scales = load(lane_scales, 0, LANES) * threshold_factor(temperature, rows.unit)
        factors = as_float(scales, precision)
        for site in range(len(words)):
            logarithms, low, high = draw_logarithms(low, high)
            fields = local_fields(rows, words, site)
            half_costs = where(words[site], fields * -1, fields)
            words[site] ^= half_costs <= as_float(logarithms, precision) * factors
    store(streams, 0, low)
    store(streams, GENERATORS, high)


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
