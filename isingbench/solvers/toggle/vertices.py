"""Which vertices count, and their charges before and after."""

import numpy as np

from isingbench.arrays import Array, Spins, Table
from isingbench.problems.charges import widest_gaps
from isingbench.problems.geometry import Geometry

_WIDEST_GAP = np.radians(170)


def surrounded(geometry: Geometry) -> Array:
    """(vertices,): whether islands lie all around it, which they do not at an edge or a gap."""
    return np.asarray(widest_gaps(geometry) < _WIDEST_GAP)


def frustrated(geometry: Geometry, state: Spins) -> Array:
    """(vertices,): whether it has three islands, all pointing in or all out."""
    return np.asarray((geometry.coordination() == 3) & (abs(geometry.charges(state)) == 3))


def charge_counts(geometry: Geometry, before: Spins, after: Spins) -> Table:
    """How many surrounded vertices have each charge that they can have."""
    counted = surrounded(geometry)
    sizes = np.unique(geometry.coordination()[counted])
    charges = np.unique([charge for size in sizes for charge in range(-size, size + 1, 2)])
    return {"charge": charges.astype(np.int64)} | {
        when: np.bincount(
            np.searchsorted(charges, geometry.charges(state)[counted]), minlength=len(charges)
        )
        for when, state in (("before", before), ("after", after))
    }
