"""Tabu search by single flips."""

import numpy as np

from isingbench.arrays import Array, Spins
from isingbench.jit import kernel
from isingbench.solvers.kernels.randomness import random_below
from isingbench.solvers.memetic.moves.band import Band, flip, turn_to


@kernel(_nrt=False)
def _best_flip(spins: Spins, fields: Array, freed: Array, step: int, gains: Array, key: int) -> int:
    """The free spin that gains most. Ties go to the largest index xor `key`."""
    # Two plain reductions compile to vector code, where one search for the index would not.
    largest = barred = fields.dtype.type(np.iinfo(fields.dtype).min)
    for spin in range(len(spins)):
        gain = fields.dtype.type(fields[spin] if spins[spin] > 0 else -fields[spin])
        gains[spin] = barred if freed[spin] > np.int32(step) else gain
        largest = max(largest, gains[spin])
    chosen = np.int32(-1)
    for spin in range(len(spins)):
        chosen = max(chosen, np.int32(spin ^ key) if gains[spin] == largest else np.int32(-1))
    return int(chosen ^ key)


@kernel()
def tabu_search(
    band: Band, spins: Spins, fields: Array, best: Spins, steps: int, random: Array
) -> None:
    """Replace `best` by the lowest state on a walk of `steps` flips from it.

    Each step takes the best flip, but not that of a spin flipped lately.
    """
    n_spins = len(best)
    turn_to(band, spins, fields, best)
    freed, gains = np.zeros(n_spins, np.int32), np.empty_like(fields)
    shortest = 1 + n_spins // 100 + random_below(random, 1 + n_spins // 20)
    excess, unsaved = 0, False  # half the energy above the lowest so far
    for step in range(steps):
        spin = _best_flip(spins, fields, freed, step, gains, random_below(random, 2**30))
        gain = spins[spin] * fields[spin]
        if unsaved and gain < 0:
            for other in range(n_spins):
                best[other] = spins[other]
        unsaved = excess <= gain
        excess = max(0, excess - gain)
        flip(band, spins, fields, spin)
        freed[spin] = step + 1 + min(shortest + random_below(random, 10), n_spins // 2)
    for other in range(n_spins if unsaved else 0):
        best[other] = spins[other]
