"""Which problems the samplers can treat. This module loads no kernel."""

import numpy as np

from isingbench.problems.lattices.ising import sites_and_bonds
from isingbench.problems.model import Lattice, Problem

MAX_SIZE = 128
"""The largest lattice that is sampled: its counts of bonds must fit 16 bits."""


def why_unsuitable(problem: Problem, least_size: int) -> str | None:
    """The reason, unless the problem is a uniform ferromagnet on a large enough lattice."""
    example = f"use a ferromagnet such as ising:L={max(32, least_size)}"
    if not len(problem.couplings):
        return f"free spins have no transition; {example}"
    if problem.fields.any():
        return "a field breaks the spin-flip symmetry, which leaves no transition to find; set h=0"
    if problem.geometry is not None and problem.geometry.axes is not None:
        return f"dipolar ice has no ferromagnetic order parameter to follow; {example}"
    if problem.couplings.min() > 0:
        return "the couplings are antiferromagnetic, and only ferromagnets are treated; set J > 0"
    if problem.couplings.max() > 0:
        return f"couplings of both signs, as in a spin glass, are not treated; {example}"
    if problem.lattice is None:
        return f"finite-size scaling needs a periodic lattice that comes in other sizes; {example}"
    if problem.lattice.size < least_size:
        return f"L={problem.lattice.size} is too small to give a Tc; use L={least_size} or more"
    centres, bonds = sites_and_bonds(problem.lattice)
    uniform = Problem.from_terms(len(centres), bonds, problem.couplings[0], offset=problem.offset)
    if uniform.model_hash != problem.model_hash:
        return f"the couplings are not one J on every bond of the lattice; {example}"
    return None


def lattice_and_exchange(problem: Problem) -> tuple[Lattice, float]:
    """The lattice and the J of a suitable problem. Samplers measure temperature in units of J."""
    assert problem.lattice is not None
    return problem.lattice, -float(problem.couplings[0])


def size_ladder(largest: int, multiple: int = 1) -> list[int]:
    """At least five multiples of `multiple` from 4 to `largest`, if as many exist, evenly spread.

    Each is about 1.4 times the one before.
    """
    every = range(4, largest + 1, multiple)
    for count in range(max(5, round(2 * np.log2(every[-1] / 4)) + 1), largest):
        sizes = {round(size / multiple) * multiple for size in np.geomspace(4, every[-1], count)}
        if len(sizes) >= 5:
            return sorted(sizes)
    return list(every)
