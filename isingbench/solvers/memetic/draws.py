"""Random numbers inside kernels, from a SplitMix64 stream held in a one-word array."""

import numpy as np

from isingbench.arrays import Array
from isingbench.jit import kernel


@kernel(_nrt=False, forceinline=True)
def word(random: Array) -> np.uint64:
    """64 random bits."""
    random[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = random[0]
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.uint64(bits ^ bits >> np.uint64(31))


@kernel(_nrt=False, forceinline=True)
def below(random: Array, count: int) -> int:
    """A whole number from 0 to `count` - 1."""
    return int(np.int64(word(random) >> np.uint64(32)) * count >> 32)


@kernel(_nrt=False, forceinline=True)
def uniform(random: Array) -> float:
    """A number between 0 and 1, both excluded."""
    return (float(np.int64(word(random) >> np.uint64(12))) + 0.5) / 2.0**52


@kernel()
def words(random: Array, count: int) -> Array:
    """(count,): random bits."""
    drawn = np.empty(count, np.uint64)
    for place in range(count):
        drawn[place] = word(random)
    return drawn
