"""A problem's family at its other sizes, lent to a solver without what is known of it."""

import json
import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from isingbench.bench.running.dependencies import file_state
from isingbench.errors import BenchError, InputError
from isingbench.params import Params
from isingbench.problems.interface import FAMILIES, Family
from isingbench.problems.model import Problem
from isingbench.problems.renumbering import renumbered
from isingbench.solvers.interface import Sizes
from isingbench.sources import digest, fingerprint
from isingbench.specs import Locator

if TYPE_CHECKING:
    from isingbench.bench.planning.catalogue import Member

_FILE_ROUNDING = 1e-5  # of the strongest coupling: what a file of six digits loses


@dataclass(frozen=True)
class Origin:
    """The family that a problem comes from, in a form that can travel to another process."""

    family: Locator
    params: Mapping[str, Any]
    source_code: str
    """The fingerprint of a user's family, whose other sizes the problem's hash says nothing of."""
    inputs: Mapping[str, str]
    """By parameter, the hash that its file must have."""

    @classmethod
    def of(cls, member: "Member | None") -> "Origin | None":
        if member is None or member.family.size is None:
            return None
        locator, code = Locator.parse(member.name).resolved(), ""
        if member.name not in FAMILIES.built_in:
            file = locator.file or Path(member.family.build.__code__.co_filename)
            code = fingerprint(file) if file.is_file() else ""
        inputs = {key: file_state(path) for key, path in member.params.inputs().items()}
        return cls(locator, member.params.model_dump(mode="json"), code, inputs)

    @property
    def identity(self) -> str:
        values = json.dumps(self.params, sort_keys=True)
        return digest(self.family.name, values, self.source_code, self.inputs)

    def member(self) -> "Member":
        from isingbench.bench.planning.catalogue import Member

        family = FAMILIES.get(str(self.family))
        member = Member(str(self.family), family, family.params.parse(family.name, self.params))
        now = Origin.of(member)
        if now is None or (now.source_code, now.inputs) != (self.source_code, self.inputs):
            raise BenchError(f"{self.family} was edited after the command started; run it again")
        return member


def sizes_of(problem: Problem, origin: Origin | None) -> Sizes | None:
    """From the problem's own family, or else from a built-in one of which it is a copy."""
    from isingbench.bench.planning.catalogue import Member

    if origin is not None:
        return _sizes(origin.member(), 1.0)
    for name, family in FAMILIES.built_in.items():
        for params in chain(family.guesses(problem), _ices(family, problem)) if family.size else ():
            if scale := _ratio(problem, family.build(params)):
                return _sizes(Member(name, family, params), scale)
    return None


def _ices(family: Family, problem: Problem) -> Iterator[Params]:
    """Guesses for a family of ices, whose number of islands alone tells the size."""
    fields, key = family.params.model_fields, str(family.size)
    if "range" not in fields or problem.fields.any():
        return
    n_spins, n_pairs = problem.n_spins, len(problem.pairs)
    for boundary in family.params.kinds("boundary") if "boundary" in fields else [None]:
        values = {"boundary": boundary} if boundary else {}

        def islands(size: int, values: dict[str, Any] = values) -> int:
            return family(**values, **{key: size}).n_spins

        size = n_spins
        with suppress(InputError):
            if islands(10) != 10:
                size = 2 + bisect_left(range(2, math.isqrt(n_spins) + 2), n_spins, key=islands)
            if islands(size) == n_spins:
                reach = {"range": "all"} if n_pairs > n_spins**2 / 4 > 25 else {}
                yield family.params.parse(family.name, values | reach | {key: size})


def _ratio(copy: Problem, original: Problem) -> float | None:
    """The positive factor between the terms of the two, if one is a multiple of the other."""
    if not (len(copy.pairs) and copy.n_spins == original.n_spins):
        return None
    if len(copy.pairs) == len(original.pairs) and not np.array_equal(copy.pairs, original.pairs):
        copy, original = renumbered(copy), renumbered(original)
    if not np.array_equal(copy.pairs, original.pairs):
        return None
    ours, theirs = (np.append(each.couplings, each.fields) for each in (copy, original))
    scale = float(abs(ours).max() / abs(theirs).max())
    is_multiple = abs(ours - scale * theirs).max() <= _FILE_ROUNDING * abs(ours).max()
    return scale if is_multiple else None


def _sizes(member: "Member", scale: float) -> Sizes:
    family, values = member.family, member.params.model_dump()
    size_key, instance_key = str(family.size), family.instance
    is_numbered = isinstance(values.get(instance_key or ""), int)

    def build(size: int, instance: int) -> Problem:
        changed = values | {size_key: size}
        if instance_key and is_numbered:
            changed[instance_key] += instance
        built = replace(member, params=family.params.parse(member.name, changed)).build()
        if scale == 1:
            return built
        return replace(built, couplings=scale * built.couplings, fields=scale * built.fields)

    return Sizes(int(values[size_key]), build)
