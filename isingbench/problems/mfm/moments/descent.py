"""Accelerated gradient descent on the islands' moments, within a bound."""

import numpy as np
from scipy import sparse

from isingbench.arrays import Array, Floats
from isingbench.jit import kernel

_MAX_MOMENTUM = 0.85


def descend(
    overlaps: sparse.csr_array,
    projections: Floats,
    rates: Floats,
    state: Floats,
    bound: float,
    pushes: Floats,
    first: int = 0,
) -> None:
    """Take a step toward `overlaps @ moments = projections` for each push from the `first` on.

    `state` (2, islands) holds the moments and where their momentum takes them, and is updated.
    A push drives them out to the bound, which then follows the size that fits best.
    """
    starts, others = (each.astype(np.uint32) for each in (overlaps.indptr, overlaps.indices))
    own = overlaps.diagonal()
    _descend(
        starts, others, overlaps.data, own, projections, rates, state, float(bound), pushes, first
    )


@kernel()
def _descend(
    starts: Array,
    others: Array,
    overlaps: Floats,
    own: Floats,
    projections: Floats,
    rates: Floats,
    state: Floats,
    bound: float,
    pushes: Floats,
    first: int,
) -> None:
    count = len(projections)
    moved = np.empty(count)
    for step in range(first, len(pushes)):
        for island in range(count):
            slope = projections[island] + pushes[step] * own[island] * state[1, island]
            for slot in range(starts[island], starts[island + 1]):
                slope -= overlaps[slot] * state[1, others[slot]]
            moved[island] = min(max(state[1, island] + rates[island] * slope, -bound), bound)
        seen = expected = 0.0
        for island in range(count if pushes[step] else 0):
            seen += moved[island] * projections[island]
            for slot in range(starts[island], starts[island + 1]):
                expected += moved[island] * overlaps[slot] * moved[others[slot]]
        change = seen / expected if seen > 0 and expected else 1.0
        bound *= change
        momentum = min(step / (step + 3), _MAX_MOMENTUM)
        for island in range(count):
            moment = moved[island] * change
            state[1, island] = moment + momentum * (moment - state[0, island])
            state[0, island] = moment
