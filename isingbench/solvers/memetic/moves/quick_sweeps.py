"""Sweeps of a sparse problem for a search, which need not sample as `sa`'s do.

Random numbers are most of such a sweep's cost. Here a sweep draws one pool of thresholds, and each
site reads 64 from a random place in it, so the lanes are not quite independent.

A hub would freeze long before the other spins, in a state that their noise has chosen. So where
degrees differ widely, each spin's temperature is in proportion to its degree.
"""

from dataclasses import dataclass

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.jit import kernel
from isingbench.solvers.kernels.lanes import (
    LANES,
    Rows,
    half_costs,
    lane_fields,
    threshold_factor,
)
from isingbench.solvers.kernels.randomness import draw_logarithms, load_streams, store_streams
from isingbench.solvers.kernels.replicas import Block, Model
from isingbench.solvers.kernels.vectors import as_float, inlined, load, store

_MAX_POOL, _MAX_HEATED_POOL = 2048, 512
_MIN_DEGREE_SPREAD = 0.6  # the standard deviation over the mean, from which spins are heated apart
_IDLE_STRIDE = 29
"""One threshold in so many refuses a free flip, or all kinks in a wall would march in step."""
_SITE_NS, _WEIGHT_NS, _WEIGHT_BYTE_NS = 1.5, 0.05, 0.25


@dataclass(frozen=True)
class Pools:
    """A pool of thresholds for each of `heats`, the factors on the temperature."""

    heats: Floats
    starts: Array
    """(spins,): where each spin's pool begins."""
    size: int
    """A power of two, and 64 more."""
    sweep_seconds: float


def plan_pools(model: Model) -> Pools | None:
    """None where the usual sweeps are faster, which is on dense problems."""
    rows, n_spins = model.rows, model.problem.n_spins
    weight_ns = _WEIGHT_NS + _WEIGHT_BYTE_NS * rows.weights.itemsize
    seconds = 1e-9 * (_SITE_NS * n_spins + weight_ns * len(rows.weights))
    if seconds >= model.typical_sweep_seconds:
        return None
    degrees = np.diff(rows.starts)
    places = min(_MAX_POOL, max(4 * LANES, 2 << n_spins.bit_length()))
    if degrees.std() <= _MIN_DEGREE_SPREAD * degrees.mean():
        return Pools(np.ones(1), np.zeros(n_spins, np.uint32), places + LANES, seconds)
    strengths = abs(model.problem.adjacency).sum(axis=1)
    # Many weak couplings make no hub, and nor does one strong one.
    ratios = np.median([degrees / degrees.mean(), strengths / strengths.mean(), degrees * 0 + 1], 0)
    levels, pools = np.unique(np.rint(2 * np.log2(ratios.clip(1 / 4))), return_inverse=True)
    size = min(places, _MAX_HEATED_POOL) + LANES
    return Pools(2 ** (levels / 2), (pools * size).astype(np.uint32), size, seconds)


class QuickBlock(Block):
    """64 replicas."""

    def __init__(self, model: Model, pools: Pools, seed: int) -> None:
        super().__init__(model, seed)
        self._pools, dtype = pools, model.rows.weights.dtype
        self._drawn = np.empty(pools.size, np.result_type(dtype, np.float32))
        self._limits = np.empty((len(pools.heats), pools.size), dtype)
        self._range = (-1.0, float(np.iinfo(dtype).max)) if dtype.kind == "i" else (-1e-30, np.inf)

    @property
    def sweep_seconds(self) -> float:
        return self._pools.sweep_seconds

    def sweep(self, temperatures: Floats) -> None:  # type: ignore[override]
        pools = self._pools.heats, self._pools.starts, self._drawn, self._limits, *self._range
        _sweep(self.model.rows, self.words, self.streams, temperatures, *pools)


@inlined
def _scale(drawn: Array, factor: float, most: float, limits: Array, pool: int) -> None:
    for place in range(len(drawn)):  # whole numbers round down, which changes no comparison
        limits[pool, place] = min(drawn[place] * drawn.dtype.type(factor), drawn.dtype.type(most))


@kernel(_nrt=False)
def _sweep(
    rows: Rows,
    words: Array,
    streams: Array,
    temperatures: Floats,
    heats: Floats,
    starts: Array,
    drawn: Array,
    limits: Array,
    least: float,
    most: float,
) -> None:
    low, high = load_streams(streams)
    dice, places = streams[0], np.uint64(len(drawn) - LANES - 1)
    for temperature in temperatures:
        for start in range(0, len(drawn), LANES):
            logarithms, low, high = draw_logarithms(low, high, False)
            store(drawn, start, as_float(logarithms, drawn.dtype))
        for pool in range(len(heats)):
            factor = threshold_factor(temperature * heats[pool], rows.unit)
            _scale(drawn, factor, most, limits, pool)
            for place in range(0, len(drawn), _IDLE_STRIDE):
                limits[pool, place] = least
        for site in range(len(words)):
            dice = dice * np.uint64(6364136223846793005) + np.uint64(1)
            allowed = load(limits, starts[site] + (dice >> np.uint64(40) & places), LANES)
            words[site] ^= half_costs(words[site], lane_fields(rows, words, site)) <= allowed
    store_streams(streams, low, high)
