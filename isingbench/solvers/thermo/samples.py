"""Kept states as a table, in which a state is a text of hexadecimal digits, four spins to each."""

import numpy as np

from isingbench.arrays import Array, Floats, Spins, Table, unpacked


def samples_table(states: Spins, temperatures: Floats, equilibrated: Array) -> dict[str, Array]:
    """For states (temperatures, samples, spins). The first spin is the highest bit, and 1 is up."""
    packed = np.packbits(states > 0, axis=-1)
    return {
        "temperature": temperatures.repeat(states.shape[1]),
        "equilibrated": equilibrated.repeat(states.shape[1]),
        "state": np.array([row.tobytes().hex() for rows in packed for row in rows]),
    }


def sample_arrays(table: Table, n_spins: int) -> dict[str, Array]:
    """`states` (samples, spins) of +-1, with each one's `temperature` and `equilibrated`."""
    states = unpacked(bytes.fromhex("".join(table["state"].tolist())), n_spins)
    return {"states": states, **{name: table[name] for name in ("temperature", "equilibrated")}}
