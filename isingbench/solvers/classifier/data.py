"""A user's own configurations, as `bench export --samples` writes them."""

import zlib
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from isingbench.arrays import Floats, Spins
from isingbench.errors import InputError

MIN_STATES = 8
"""At a temperature. Neighbouring temperatures that have fewer are pooled."""
MIN_TEMPERATURES = 3
_LAYOUT = "save it with numpy.savez(file, states=..., temperature=...)"


class Configurations(NamedTuple):
    temperatures: Floats
    """Rising."""
    states: list[Spins]
    """By temperature, (samples, spins)."""


def read_configurations(path: Path, n_spins: int) -> Configurations:
    """`states` may be +-1, or 0 and 1, and each may have the lattice's shape.

    Those that the file marks as not `equilibrated` are left out.
    """
    try:
        with path.open("rb") as stream:
            content = np.load(stream)
            arrays = {name: content[name] for name in ("states", "temperature")}
            passed = content.get("equilibrated", np.True_).ravel()
    except (KeyError, IndexError) as error:
        raise InputError(f"{path} lacks `states` or `temperature`; {_LAYOUT}") from error
    except (OSError, ValueError, EOFError, BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is no .npz file of numbers; {_LAYOUT}") from error
    states, temperature = arrays["states"], arrays["temperature"].ravel()
    if states.dtype.kind not in "biuf" or temperature.dtype.kind not in "iuf":
        raise InputError(f"{path} holds something other than real numbers; {_LAYOUT}")
    if states.ndim < 2 or len(states) != len(temperature):
        raise InputError(
            f"{path} has states of shape {states.shape} and {len(temperature)} temperatures; "
            "give (samples, spins), and one temperature for each sample"
        )
    if (found := int(np.prod(states.shape[1:]))) != n_spins:
        raise InputError(
            f"the states in {path} have {found} spins, and the problem {n_spins}; "
            "name the problem that they are of"
        )
    if not (np.isfinite(temperature) & (temperature > 0)).all():
        raise InputError(f"{path} has a temperature that is not a positive number; correct it")
    down = states.min(initial=0)
    if down not in (0, -1) or sum(np.count_nonzero(states == x) for x in (1, down)) < states.size:
        raise InputError(f"the states in {path} are not all +-1, or all 0 and 1; correct them")
    if passed.dtype.kind not in "biu" or len(passed) not in (1, len(states)):
        raise InputError(f"`equilibrated` in {path} is not true or false for each state; drop it")
    order = np.argsort(temperature, kind="stable")
    order = order[np.broadcast_to(passed, len(states))[order] != 0]
    rising, cuts = temperature[order].astype(np.float64), [0]
    counts = np.unique(rising, return_counts=True)[1]
    least = MIN_STATES if counts.min(initial=MIN_STATES) >= MIN_STATES else len(rising) // 40
    for end in np.cumsum(counts):
        if min(end - cuts[-1], len(rising) - end) >= max(least, MIN_STATES):
            cuts.append(end)
    if len(cuts) < MIN_TEMPERATURES:
        raise InputError(
            f"{path} has too few equilibrated states; give {MIN_STATES} or more at each of "
            f"{MIN_TEMPERATURES} or more temperatures"
        )
    flat = states.reshape(len(states), -1)
    spins = [2 * (flat[rows] == 1).view(np.int8) - 1 for rows in np.split(order, cuts[1:])]
    means = [part[0] + (part - part[0]).mean() for part in np.split(rising, cuts[1:])]
    return Configurations(np.array(means), spins)
