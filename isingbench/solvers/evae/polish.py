"""Descent by single flips, for `polish=true`."""

from collections.abc import Callable

import numpy as np

from isingbench.arrays import Spins
from isingbench.solvers.kernels.lanes import LANES, pack
from isingbench.solvers.kernels.replicas import Block, Model

_BELOW_ZERO = -1e-20  # in the model's unit: at T = 0, flips that cost nothing would go on for ever


def polished(model: Model, states: Spins, should_stop: Callable[[], bool]) -> Spins:
    """Each of `states` (reads, spins), swept until no flip lowers it, or until told to stop."""
    states, downhill = states.copy(), np.array([_BELOW_ZERO * model.rows.unit])
    for start in range(0, len(states), LANES):
        some = states[start : start + LANES]
        block = Block(model, 0, len(some))
        block.words, lowest = pack(some), np.full(len(some), np.inf)
        while ((energies := block.energies()) < lowest).any() and not (start and should_stop()):
            block.sweep(downhill)
            lowest = np.minimum(lowest, energies)
        some[:] = block.states()
    return states
