"""A problem, or 64 instances of an ensemble, as the tables that the moves read.

A row of spins has eight words of 64 bits. Bit k of every word is a replica of instance k.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse.linalg import eigsh

from isingbench.arrays import Array, Floats, Spins
from isingbench.problems.model import Problem
from isingbench.solvers.sampling import layout
from isingbench.solvers.sampling.regions import RegionMove
from isingbench.solvers.thermo.clusters import strongest_pattern

LANES = 64
MAX_PACKED_DEGREE = 6
Order = Literal["magnetisation", "staggered magnetisation", "overlap"]
"""The order parameter. A staggered magnetisation follows the signs of the strongest bonds."""
_MAX_STRENGTHS = 64
_MAX_DENSE = 200
_ROOTS = 6
"""Sites offered as roots of a Wolff move in a plane, and twice as many in a solid. Half are taken:
that decorrelates twice as fast as one, while many more would flip all large clusters together."""
_MAX_FRUSTRATION = 0.05  # of the couplings' weight; with more, clusters outgrow the correlations


class SiteTables(NamedTuple):
    """Indices are unsigned, which spares numba its test for negative ones.

    A field is a bond to one more site, which stays up. An entry is one end of a bond.
    """

    bonds: Array  # (bonds, 2)
    bond_signs: Array  # (bonds,): a bit for each instance in which the bond favours unlike spins
    starts: Array  # (sites + 1,): the first entry of each site
    neighbours: Array  # (entries,)
    links: Array  # (entries,): the bond
    signs: Array  # (entries,): its signs
    degrees: Array  # (sites,)
    passes: Array  # (4, sites), from `layout.passes`
    roots: int
    slots: tuple[int, ...]
    """One for each entry of a site, or just one if sites have unequal numbers of entries.

    A tuple's length is compiled in, so loops over it unroll.
    """


class Weights(NamedTuple):
    """Couplings in float32, with a second axis of `LANES` if instances differ."""

    of_bonds: Array
    of_entries: Array
    of_sites: Array  # the sum of a site's entries


class Strengths(NamedTuple):
    """The few values of |J| that there are."""

    values: Floats
    kinds: Array  # (bonds,): an index into `values`
    present: Array  # (bonds,): a bit for each instance that has the bond


@dataclass(frozen=True, eq=False)
class System:
    """Spins are held times the `pattern` of the order, so that an ordered state is all up."""

    tables: SiteTables
    weights: Weights | None
    """None where every |J| is 1 and no spin has over six, which allows a faster sweep."""
    strengths: Strengths | None
    order: Order
    pattern: Spins
    """(instances, sites)."""
    places: Floats
    length: float
    frustration: float
    """The share of the couplings' weight that the pattern leaves unsatisfied."""
    has_fields: bool
    regions: RegionMove | None = None
    """A further move, where single flips are slow. The `pattern` is then all up."""

    @property
    def n_sites(self) -> int:
        return len(self.places)

    @property
    def is_ensemble(self) -> bool:
        return len(self.pattern) > 1

    @property
    def has_clusters(self) -> bool:
        """Whether cluster moves are valid and pay."""
        is_followed = self.order != "overlap" and not self.has_fields
        return is_followed and self.frustration < _MAX_FRUSTRATION

    @property
    def step_cost(self) -> float:
        return step_cost(self, self.n_sites, len(self.tables.bonds), self.length)

    @classmethod
    def of(
        cls,
        instances: Sequence[Problem],
        unit: float = 1.0,
        order: Order = "magnetisation",
        places: Floats | None = None,
        length: float | None = None,
    ) -> "System":
        """From one problem or `LANES`, with energies in `unit`. `places` are the first one's."""
        n_sites = max(each.n_spins for each in instances)
        pattern = np.ones((len(instances), n_sites + 1), np.int8)
        if order == "staggered magnetisation":
            for signs, each in zip(pattern, instances, strict=True):
                signs[: each.n_spins] = strongest_pattern(each).signs
        bonds, couplings = _united(instances, n_sites)
        couplings = couplings / unit * (pattern[:, bonds[:, 0]] * pattern[:, bonds[:, 1]]).T
        couplings = couplings.astype(np.float32)
        places = layout.by_geometry(instances[0], 0) if places is None else places
        places = np.pad(places, [(0, n_sites - len(places)), (0, 0)])
        length = length or n_sites ** (1 / 2)
        tables = _site_tables(bonds, _bits(couplings > 0), places, length)
        weights, has_fields = None, bool((bonds == n_sites).any())
        if has_fields or len(tables.slots) == 1 or (abs(couplings) != 1).any():
            weights = _weights(tables, couplings)
        terms = couplings[bonds[:, 1] < n_sites].astype(np.float64)
        frustration = float(terms.clip(0).sum() / (abs(terms).sum() or 1))
        strengths, pattern = _strengths(couplings), pattern[:, :-1]
        return cls(
            tables, weights, strengths, order, pattern, places, length, frustration, has_fields
        )


def lone_system(problem: Problem) -> tuple[System, float]:
    """The system of a problem that has no other sizes, and its unit of energy."""
    unit = float(abs(np.append(problem.couplings, problem.fields)).max())
    system = System.of([problem], unit, "staggered magnetisation")
    return system if system.has_clusters else System.of([problem], unit, "overlap"), unit


def mean_field_temperature(problem: Problem) -> float:
    """Minus the lowest eigenvalue of J, to five digits. No order sets in above it."""
    scale = abs(problem.couplings).max(initial=0)
    if not scale:
        return 0.0
    matrix = problem.adjacency / scale
    if problem.n_spins <= _MAX_DENSE:
        lowest = np.linalg.eigvalsh(matrix.toarray())[0]
    else:
        start = np.random.default_rng(0).random(problem.n_spins) - 0.5
        lowest = eigsh(matrix, 1, which="SA", v0=start, tol=1e-7, return_eigenvectors=False)[0]
    return float(f"{-lowest:.5g}") * float(scale)


def step_cost(like: System, n_sites: float, n_bonds: float, length: float) -> float:
    """Nominal seconds for a measured step of such a system at another size.

    The constants are nanoseconds, fitted to the time of `Chain.run` on a Zen 5 core.
    """
    cost = 25 * n_sites + 3 * n_bonds if like.weights is None else 35 * n_sites + 18 * n_bonds
    if like.has_clusters:
        spreading = 8 + 0.7 * length * max(1, like.places.shape[1] - 1) ** 1.5
        cost += n_bonds * ((15 if like.strengths else 45) + spreading)
    return 1e-9 * (cost + 2000) + (like.regions.cost(n_sites, n_bonds) if like.regions else 0)


def _united(instances: Sequence[Problem], n_sites: int) -> tuple[Array, Array]:
    """The bonds of any of the instances, and their couplings (bonds, instances)."""
    keys, values = [], []
    for each in instances:
        fielded = np.flatnonzero(each.fields)
        own = each.pairs.astype(np.int64) @ [n_sites + 1, 1]
        keys.append(np.append(own, fielded * (n_sites + 1) + n_sites))
        values.append(np.append(each.couplings, each.fields[fielded]))
    united = np.unique(np.concatenate(keys))
    couplings = np.zeros((len(united), len(instances)))
    for column, theirs, terms in zip(couplings.T, keys, values, strict=True):
        column[np.searchsorted(united, theirs)] = terms
    return np.column_stack(np.divmod(united, n_sites + 1)), couplings


def _bits(flags: Array) -> Array:
    """(rows,): a word for each row of `flags` (rows, 1 or LANES)."""
    lanes = np.broadcast_to(flags, (len(flags), LANES))
    return np.ascontiguousarray(np.packbits(lanes, axis=1, bitorder="little")).view("<u8")[:, 0]


def _site_tables(bonds: Array, bond_signs: Array, places: Floats, length: float) -> SiteTables:
    n_sites, ends = len(places), bonds.ravel()
    degrees = np.bincount(ends, minlength=n_sites + 1)[:-1]
    entries = np.argsort(ends, kind="stable")[: degrees.sum()]
    width = next((most for most in (3, 4, MAX_PACKED_DEGREE) if degrees.max() <= most), 0)
    counts = np.full(n_sites, width) if width else degrees
    starts, sites = np.append(0, np.cumsum(counts)), ends[entries]
    filled = starts[sites] + np.arange(len(entries)) - (np.cumsum(degrees) - degrees)[sites]
    # A spare entry joins a site to itself, by a bond past the last that has no effect.
    neighbours, links = np.repeat(np.arange(n_sites), counts), np.full(starts[-1], len(bonds))
    neighbours[filled], links[filled] = ends[entries ^ 1], entries // 2
    return SiteTables(
        bonds=bonds.astype(np.uint32),
        bond_signs=bond_signs.astype(np.uint64),
        starts=starts.astype(np.uint32),
        neighbours=neighbours.astype(np.uint32),
        links=links.astype(np.uint32),
        signs=np.append(bond_signs, np.uint64(0))[links],
        degrees=degrees.astype(np.uint32),
        passes=layout.passes(places, length),
        roots=_ROOTS * (1 + (places.shape[1] > 2)),
        slots=tuple(range(width or 1)),
    )


def _weights(tables: SiteTables, couplings: Array) -> Weights:
    of_entries = np.pad(couplings, [(0, 1), (0, 0)])[tables.links]
    sums = np.pad(np.cumsum(of_entries, axis=0, dtype=np.float64), [(1, 0), (0, 0)])
    arrays: tuple[Array, ...] = (
        couplings,
        of_entries,
        np.diff(sums[tables.starts], axis=0).astype(np.float32),
    )
    return Weights(*(np.ascontiguousarray(a[:, 0] if a.shape[1] == 1 else a) for a in arrays))


def _strengths(couplings: Array) -> Strengths | None:
    magnitudes = abs(couplings)
    largest = magnitudes.max(axis=1)
    values, kinds = np.unique(largest, return_inverse=True)
    if len(values) > _MAX_STRENGTHS or ((magnitudes != largest[:, None]) & (magnitudes > 0)).any():
        return None
    present = _bits(magnitudes > 0).astype(np.uint64)
    return Strengths(values.astype(np.float64), kinds.astype(np.uint32), present)
