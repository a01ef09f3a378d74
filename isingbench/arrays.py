"""Names for the array types that the package passes around."""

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
