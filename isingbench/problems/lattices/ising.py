"""The Ising model on hypercubic, triangular, honeycomb and kagome lattices."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Self, get_args

import numpy as np
from pydantic import Field, model_validator

from isingbench.arrays import Array
from isingbench.params import Params
from isingbench.problems.geometry import Geometry
from isingbench.problems.interface import MAX_GUESSED_SEED, Known, problem
from isingbench.problems.lattices.crystals import Boundary, Crystal, CrystalKind
from isingbench.problems.model import Lattice, Problem

MAX_DIM = 6
CUBIC_TC_OVER_J = 4.511523
"""Ferrenberg, Xu and Landau (2018)."""


class IsingParams(Params):
    L: int = Field(32, ge=2, description="Unit cells along each side")
    J: float = Field(1.0, description="Exchange; positive aligns neighbours")
    h: float = Field(0.0, description="Field; positive favours spin +1")
    lattice: CrystalKind = Field(
        "square", description="A honeycomb cell holds two spins, and a kagome cell three"
    )
    dim: int = Field(2, ge=1, le=MAX_DIM, description="Dimensions, of the square lattice only")
    Jy: float | None = Field(None, description="Exchange along the second axis, if it is not J")
    J2: float = Field(0.0, description="Exchange of next-nearest neighbours; positive aligns them")
    dilution: float = Field(0.0, ge=0, le=1, description="The share of bonds removed at random")
    seed: int = Field(0, ge=0, description="Which bonds are removed; 0..19 is an ensemble")
    boundary: Boundary = Field("periodic", description="Whether opposite edges are joined")

    @model_validator(mode="after")
    def _has_these_axes(self) -> Self:
        if self.dim != 2 and self.lattice != "square":
            raise ValueError(f"the {self.lattice} lattice is planar; drop dim={self.dim}")
        if self.dim == 1 and self.Jy is not None:
            raise ValueError("a chain has no second axis; drop Jy")
        return self

    @property
    def crystal(self) -> Crystal:
        return Crystal(self.lattice, self.L, self.dim, self.boundary)

    @property
    def exchanges(self) -> tuple[float, float, float]:
        """By kind of bond."""
        return self.J, self.J if self.Jy is None else self.Jy, self.J2


_TC_OVER_J = {
    "square": 2 / math.log(1 + math.sqrt(2)),
    "triangular": 4 / math.log(3),
    "honeycomb": 2 / math.log(2 + math.sqrt(3)),
    "kagome": 4 / math.log(3 + 2 * math.sqrt(3)),
}
_IS_ORDERED: dict[str, Callable[[float, float], bool]] = {
    "square": lambda t, u: t + u + t * u > 1,
    "honeycomb": lambda t, u: t * t + 2 * t * u > 1,
    "triangular": lambda t, u: (
        (1 - t) * ((1 - t) * (1 + u) + 2 * (1 + t) * (1 - u)) < (1 + t) ** 2 * (1 + u)
    ),
}
"""The exact criteria, in t = tanh(|J| / T) and u = tanh(|Jy| / T)."""


def _known(params: IsingParams) -> Known:
    """Tc where it is exact or published. At L = 2 the bonds double up: the lattice is another."""
    first, second, further = params.exchanges
    if params.h or further or params.dilution or params.L == 2 or not (first and second):
        return Known()
    # A triangle has one bond along the second axis, whose sign alone decides if it is frustrated.
    if params.lattice in ("triangular", "kagome") and second < 0:
        return Known()
    first, second = abs(first), abs(second)
    if first == second:
        ratio = {2: _TC_OVER_J[params.lattice], 3: CUBIC_TC_OVER_J}.get(params.dim)
        return Known(tc=ratio and first * ratio)
    if params.dim != 2 or params.lattice not in _IS_ORDERED:
        return Known()
    low, high = 0.0, 6 * max(first, second)
    while low < (middle := (low + high) / 2) < high:
        is_ordered = _IS_ORDERED[params.lattice](*(math.tanh(j / middle) for j in (first, second)))
        low, high = (middle, high) if is_ordered else (low, middle)
    return Known(tc=high)


def _recognise(problem: Problem) -> Iterator[IsingParams]:
    """A guess for each lattice that has all of the problem's bonds, or as many of each kind."""
    values = np.unique(problem.couplings[:1000])
    if not 0 < len(values) <= 3 or np.ptp(problem.fields):
        return
    shapes = [(kind, 2) for kind in get_args(CrystalKind)]
    shapes += [("square", dim) for dim in range(1, MAX_DIM + 1) if dim != 2]
    for (kind, dim), boundary in itertools.product(shapes, get_args(Boundary)):
        size = round((problem.n_spins / Crystal(kind, 1, dim).n_sites) ** (1 / dim))
        if size > 2 and (crystal := Crystal(kind, size, dim, boundary)).n_sites == problem.n_spins:
            yield from _guesses(problem, crystal)


def _guesses(problem: Problem, crystal: Crystal) -> Iterator[IsingParams]:
    keys = problem.pairs.astype(np.int64) @ [problem.n_spins, 1]
    for next_nearest in (False, True)[: 1 + (crystal.dim < 4)]:
        pairs, kinds = crystal.bonds(next_nearest)
        wanted = np.sort(pairs, axis=1) @ [problem.n_spins, 1]
        places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        present = keys[places] == wanted
        if np.bincount(places[present], minlength=len(keys)).all():
            break
        yield from _in_any_order(problem, crystal, kinds)
    else:
        return
    found = [-problem.couplings[places[present & (kinds == kind)]][:1].sum() for kind in range(3)]
    plain = _params(problem, crystal, found)
    if present[np.array(found)[kinds] != 0].all():
        yield plain
        return
    for seed in range(MAX_GUESSED_SEED + 1):
        draws, kept = _draws(seed, min(200, len(pairs))), present[:200]
        if draws[~kept].max(initial=0) < draws[kept].min(initial=2**64 - 1):
            shares = (round(float(np.mean(~present)), digits) for digits in range(1, 9))
            share = next(each for each in shares if round(each * len(pairs)) == np.sum(~present))
            yield plain.model_copy(update={"dilution": share, "seed": seed})


def _in_any_order(problem: Problem, crystal: Crystal, kinds: Array) -> Iterator[IsingParams]:
    """Each way to give the problem's couplings to bonds of these kinds."""
    if len(kinds) != len(problem.pairs):
        return
    values, counts = np.unique(-problem.couplings, return_counts=True)
    wanted = np.bincount(kinds)
    for chosen in itertools.product(range(min(3, len(values))), repeat=len(wanted)):
        if np.array_equal(np.bincount(chosen, wanted), counts):
            yield _params(problem, crystal, [*values[list(chosen)], 0, 0])


def _params(problem: Problem, crystal: Crystal, exchanges: Sequence[float]) -> IsingParams:
    return IsingParams(
        L=crystal.size,
        J=exchanges[0] + 0.0,
        h=-problem.fields[0] + 0.0,
        lattice=crystal.kind,
        dim=crystal.dim,
        Jy=None if exchanges[1] == exchanges[0] or crystal.dim == 1 else exchanges[1] + 0.0,
        J2=exchanges[2] + 0.0,
        boundary=crystal.boundary,
    )


@problem(params=IsingParams, known=_known, recognise=_recognise)
def ising(params: IsingParams) -> Problem:
    """Ising model of L cells along each side, E = -J sum s_i s_j - h sum s_i."""
    crystal, exchanges = params.crystal, np.array(params.exchanges)
    pairs, kinds = crystal.bonds(next_nearest=params.J2 != 0)
    if params.dilution:
        ranked = np.argsort(_draws(params.seed, len(pairs)), kind="stable")
        kept = ranked[round(params.dilution * len(pairs)) :]
        pairs, kinds = pairs[kept], kinds[kept]
    lattice = None
    is_uniform = exchanges[0] == exchanges[1] and not (params.J2 or params.dilution)
    if is_uniform and params.lattice != "kagome" and crystal == Crystal(params.lattice, params.L):
        lattice = Lattice(params.lattice, params.L)
    return Problem.from_terms(
        crystal.n_sites,
        pairs,
        -exchanges[kinds],
        fields=-params.h,
        geometry=Geometry(crystal.centres()) if params.dim == 2 else None,
        lattice=lattice,
    )


def _draws(seed: int, count: int) -> Array:
    """A number for each bond, of which the lowest are removed. numpy keeps this stream fixed."""
    return np.asarray(np.random.PCG64(seed).random_raw(count))
