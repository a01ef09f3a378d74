"""A periodic lattice as the index tables that the moves read."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from isingbench.arrays import Array
from isingbench.problems.lattices.ising import sites_and_bonds
from isingbench.problems.model import Lattice

_BAND_ROWS = 4


class Graph(NamedTuple):
    """All indices are unsigned, which spares numba its test for negative ones."""

    bonds: Array
    """(bonds, 2)."""
    neighbours: Array
    """(sites, coordination)."""
    links: Array
    """(sites, coordination): the bond to each neighbour."""
    checkerboard: Array
    """(sites,): one sublattice after another."""
    passes: Array
    """(4, sites): the sites from each corner to the opposite one."""
    slots: tuple[int, ...]
    """One for each neighbour. A tuple's length is compiled in, so loops over it unroll."""


@lru_cache(maxsize=32)
def graph_of(lattice: Lattice) -> Graph:
    centres, bonds = sites_and_bonds(lattice)
    ends = np.argsort(bonds.ravel(), kind="stable").reshape(len(centres), -1)
    sublattice, y, x = _coordinates(lattice, len(centres))
    colours = {"square": (x + y) % 2, "triangular": (x - y) % 3, "honeycomb": sublattice}
    # A slanted front crosses a band of rows at a time. The band stays in the cache, and no site
    # has to wait for the one just before it.
    front = (y - y % _BAND_ROWS) * lattice.size + y % _BAND_ROWS
    along = x + sublattice / 2
    corners = [front + along, -front - along, front - along, along - front]
    return Graph(
        bonds=bonds.astype(np.uint32),
        neighbours=bonds.ravel()[ends ^ 1].astype(np.uint32),
        links=(ends // 2).astype(np.uint32),
        checkerboard=np.argsort(colours[lattice.kind], kind="stable").astype(np.uint32),
        passes=np.argsort(corners, kind="stable").astype(np.uint32),
        slots=tuple(range(ends.shape[1])),
    )


@lru_cache(maxsize=32)
def block_regions(lattice: Lattice, blocks: int) -> Array:
    """(blocks^2, sites in each, 2): a grid of equal blocks, each site paired with one past all."""
    n_sites = len(graph_of(lattice).neighbours)
    _, y, x = _coordinates(lattice, n_sites)
    block = y * blocks // lattice.size * blocks + x * blocks // lattice.size
    sites = np.argsort(block, kind="stable").reshape(blocks**2, -1)
    return np.stack([sites, np.full_like(sites, n_sites)], axis=-1).astype(np.uint32)


def _coordinates(lattice: Lattice, n_sites: int) -> tuple[Array, ...]:
    """Each site's sublattice, and the row and column of its cell."""
    return np.unravel_index(np.arange(n_sites), (2, lattice.size, lattice.size))
