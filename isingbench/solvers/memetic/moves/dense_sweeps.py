"""Sweeps of a large dense problem for a search, where reading the couplings sets the pace.

A flip reads one unbroken row of narrow whole numbers. Thresholds come from a random place in a
table that is drawn once. Where most spins are held firmly the same way in every low state, as in a
random QUBO, most sweeps visit the others alone and read only the couplings among them.
"""

import numpy as np

from isingbench.arrays import Array, Floats, Spins
from isingbench.jit import kernel
from isingbench.solvers.kernels.lanes import pack, unpack
from isingbench.solvers.kernels.randomness import random_below
from isingbench.solvers.memetic.moves.band import Band, Walker, flip, new_walker, sub_band, turn_to

_SOFT_SWEEPS = 24  # between two of the whole problem
_MAX_SOFT_SHARE = 0.6
_SITE_NS, _ROW_BYTE_NS, _FLIPPED_SHARE = 1.0, 0.035, 0.05


class DenseBlock:
    """`lanes` replicas, which start from random states."""

    def __init__(self, band: Band, seed: int, lanes: int) -> None:
        random, n_spins = np.random.default_rng(seed), len(band.bases)
        self._band, self._walkers = band, [new_walker(band) for _ in range(lanes)]
        self._dice = random.exponential(size=4 * n_spins), np.array([seed], np.uint64)
        self._soft = np.empty(0, np.int64)
        self._soft_band = band
        self.words: Array = random.bit_generator.random_raw(n_spins)
        flips_ns = _FLIPPED_SHARE * _ROW_BYTE_NS * band.values.nbytes
        self.sweep_seconds = 1e-9 * lanes * (_SITE_NS * n_spins + flips_ns)

    @property
    def n_moving(self) -> int:
        """The spins that most sweeps visit."""
        return len(self._soft) or len(self.words)

    def focus(self, firm_field: float) -> float:
        """Visit seldom the spins whose mean local field is beyond `firm_field`.

        Returns the replicas' mean overlap with the first.
        """
        spins, fields = map(np.array, zip(*self._walkers, strict=True))
        overlaps = (spins * spins[0]).mean(axis=1)
        pull = np.abs(np.sign(overlaps) @ fields) * self._band.unit / len(spins)
        soft = np.flatnonzero(pull <= firm_field)
        if len(soft) <= _MAX_SOFT_SHARE * len(pull):
            self._soft, self._soft_band = soft, sub_band(self._band, soft)
            self.sweep_seconds *= 0.1 + len(soft) / len(pull)
        return float(np.abs(overlaps[1:]).mean())

    def sweep(self, temperatures: Floats) -> None:
        band, soft = self._band, self._soft
        states = unpack(self.words, 0, len(self._walkers))
        starts = range(0, len(temperatures), _SOFT_SWEEPS + 1 if len(soft) else len(temperatures))
        for walker, state in zip(self._walkers, states, strict=True):
            turn_to(band, *walker, state)
            for start in starts:
                piece = temperatures[start : start + starts.step]
                if len(soft):
                    part = Walker(walker.spins[soft], walker.fields[soft])
                    _sweep(self._soft_band, *part, piece[:-1], *self._dice)
                    state[:], state[soft], piece = walker.spins, part.spins, piece[-1:]
                    turn_to(band, *walker, state)
                _sweep(band, *walker, piece, *self._dice)
            state[:] = walker.spins
        self.words = pack(states)


@kernel(_nrt=False)
def _sweep(
    band: Band, spins: Spins, fields: Array, temperatures: Floats, table: Floats, random: Array
) -> None:
    for temperature in temperatures:
        limits = table[random_below(random, len(table) - len(spins)) :]
        factor = 0.5 * temperature / band.unit
        for spin in range(len(spins)):
            if -spins[spin] * fields[spin] <= factor * limits[spin]:
                flip(band, spins, fields, spin)
