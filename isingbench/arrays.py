"""Names for the array types that the package passes around, and states from their bits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Indices = NDArray[np.int32]
Spins = NDArray[np.int8]
Table = Mapping[str, Array]
"""Named columns of equal length."""


def unpacked(bits: bytes, n_spins: int) -> Spins:
    """(states, spins) of +-1, from the bytes of `np.packbits(states > 0, axis=-1)`."""
    rows = np.frombuffer(bits, np.uint8).reshape(-1, (n_spins + 7) // 8)
    spins = np.unpackbits(rows, axis=1, count=n_spins).view(np.int8)
    spins *= 2
    spins -= 1
    return spins
