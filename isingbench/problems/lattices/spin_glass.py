"""The Edwards-Anderson spin glass on a periodic hypercubic lattice."""

from typing import Literal

import numpy as np
from pydantic import Field

from isingbench.arrays import Floats
from isingbench.params import Params
from isingbench.problems.geometry import Geometry
from isingbench.problems.interface import problem
from isingbench.problems.model import Problem, check_size


class SpinGlassParams(Params):
    L: int = Field(32, ge=2, description="Spins along each side")
    dim: int = Field(2, ge=1, le=6, description="Dimensions")
    couplings: Literal["gauss", "pm1"] = Field("gauss", description="Standard normal, or +-1")
    seed: int = Field(0, ge=0, description="The instance; 0..19 is an ensemble")


@problem("spin-glass", params=SpinGlassParams)
def spin_glass(params: SpinGlassParams) -> Problem:
    """Edwards-Anderson spin glass, periodic."""
    n_spins = params.L**params.dim
    check_size(n_spins, n_spins * params.dim)
    sites = np.arange(n_spins).reshape((params.L,) * params.dim)
    ahead = np.stack([np.roll(sites, -1, axis) for axis in range(params.dim)], axis=-1)
    pairs = np.column_stack([np.repeat(sites.ravel(), params.dim), ahead.ravel()])
    # numpy keeps PCG64's raw stream fixed, but not the distributions that it draws from it.
    bits = np.random.PCG64(params.seed)
    if params.couplings == "pm1":
        couplings = 1.0 - 2.0 * (bits.random_raw(len(pairs)) >> np.uint64(63))
    else:
        couplings = _normal(bits, len(pairs))
    geometry = None
    if params.dim == 2:
        y, x = np.divmod(sites.ravel(), params.L)
        geometry = Geometry(np.column_stack([x, y]).astype(np.float64))
    return Problem.from_terms(n_spins, pairs, couplings, geometry=geometry)


def _normal(bits: np.random.PCG64, count: int) -> Floats:
    """Standard normal numbers by Marsaglia's polar method."""
    found = np.empty(0)
    while len(found) < count:
        x, y = ((bits.random_raw((count, 2)) >> np.uint64(11)) / 2.0**52 - 1).T
        squared = x * x + y * y
        inside = (squared > 0) & (squared < 1)
        scale = np.sqrt(-2 * _log(squared[inside]) / squared[inside])
        found = np.concatenate([found, x[inside] * scale])
    return found[:count]


def _log(values: Floats) -> Floats:
    """ln by its atanh series, since libm's last bit differs between platforms."""
    mantissas, exponents = np.frexp(values)
    ratio = (mantissas - 1) / (mantissas + 1)
    series = np.zeros_like(ratio)
    for odd in range(37, 0, -2):
        series = series * (ratio * ratio) + 1 / odd
    return np.asarray(2 * ratio * series + exponents * 0.6931471805599453)
