"""One-flip tabu search: always take the best flip, but not that of a spin flipped lately."""

import numpy as np

from isingbench.arrays import Array, Indices, Spins
from isingbench.jit import kernel
from isingbench.solvers.memetic.band import Band, flip, local_fields
from isingbench.solvers.memetic.draws import below

_BARRED = np.int32(-(2**31))


@kernel(_nrt=False)
def _best_flip(
    spins: Spins, fields: Indices, freed: Indices, step: int, gains: Indices, scramble: int
) -> int:
    """The free spin that gains most. Ties go to the largest index xor `scramble`."""
    # Two plain reductions compile to vector code, where one search for the index would not.
    most = _BARRED
    for spin in range(len(spins)):
        gain = np.int32(fields[spin] if spins[spin] > 0 else -fields[spin])
        gains[spin] = _BARRED if freed[spin] > np.int32(step) else gain
        most = max(most, gains[spin])
    chosen = np.int32(-1)
    for spin in range(len(spins)):
        chosen = max(chosen, np.int32(spin ^ scramble) if gains[spin] == most else np.int32(-1))
    return int(chosen ^ scramble)


@kernel()
def tabu_search(band: Band, best: Spins, steps: int, random: Array) -> None:
    """Replace `best` by the lowest state on a walk of `steps` flips from it."""
    n_spins = len(best)
    spins, fields = best.copy(), local_fields(band, best)
    freed, gains = np.zeros(n_spins, np.int32), np.empty(n_spins, np.int32)
    shortest = 1 + n_spins // 100 + below(random, 1 + n_spins // 20)
    excess, unsaved = 0, False  # half the energy above the lowest so far
    for step in range(steps):
        spin = _best_flip(spins, fields, freed, step, gains, below(random, 2**30))
        gain = spins[spin] * fields[spin]
        if unsaved and gain < 0:
            for other in range(n_spins):
                best[other] = spins[other]
        unsaved = excess <= gain
        excess = max(0, excess - gain)
        flip(band, spins, fields, spin)
        freed[spin] = step + 1 + min(shortest + below(random, 10), n_spins // 2)
    for other in range(n_spins if unsaved else 0):
        best[other] = spins[other]
