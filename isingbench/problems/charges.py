"""How islands lie around their vertices, and the names of the counts of charges."""

import numpy as np

from isingbench.arrays import Floats
from isingbench.problems.geometry import Geometry


def widest_gaps(geometry: Geometry) -> Floats:
    """(vertices,): the widest angle between neighbouring islands. At an edge it is pi or more."""
    assert geometry.axes is not None and geometry.ends is not None
    outward = np.stack([geometry.axes, -geometry.axes], axis=1).reshape(-1, 2)
    angles, vertices = np.arctan2(outward[:, 1], outward[:, 0]), geometry.ends.ravel()
    order = np.lexsort((angles, vertices))
    angles, vertices = angles[order], vertices[order]
    first = np.flatnonzero(np.diff(vertices, prepend=-1))
    following = np.roll(angles, -1)
    following[np.roll(first, -1) - 1] = angles[first] + 2 * np.pi
    gaps = np.full(len(geometry.coordination()), 2 * np.pi)
    gaps[vertices[first]] = np.maximum.reduceat(following - angles, first)
    return gaps


def charge_key(charge: int) -> str:
    """The name for the count of one charge, such as `charge_minus_3`."""
    return f"charge_{'minus_' if charge < 0 else 'plus_' if charge else ''}{abs(charge)}"


def charge_label(charge: int) -> str:
    """A charge as the paper writes it, such as `+3q` or `−q`."""
    size = abs(charge) if abs(charge) > 1 else ""
    return f"{'+' if charge > 0 else '−'}{size}q" if charge else "0"
