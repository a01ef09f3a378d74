"""Metropolis sweeps in bit operations alone, for couplings and fields of a few units, such as +-1.

A vector holds 512 spins: 64 replicas of a group's eight sites. Numbers are bit-sliced, with a
vector for each binary digit. Every spin has random bits of its own, so replicas are independent.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.jit import kernel
from isingbench.solvers.annealing.groups import Groups, Plan, count_bonds, fill_groups, plan_groups
from isingbench.solvers.kernels.lanes import LANES
from isingbench.solvers.kernels.randomness import (
    ALL,
    DIGITS,
    WORDS,
    biased_bits,
    no_bits,
    open_stream,
    row,
    save_stream,
    write_digits,
)
from isingbench.solvers.kernels.replicas import Block, Model
from isingbench.solvers.kernels.vectors import (
    Vector,
    aligned_zeros,
    any_bit,
    count_bits,
    gather,
    inlined,
    repeat,
    store,
)

_MAX_PLANES = 18  # a site has under 2^15 bonds; and a parity, a sign and one to spare
# Nanoseconds on the core of `replicas`' constants; tests/benchmarks/test_sa.py times the kernel.
_LINE_NS, _DRAW_NS, _SWEEP_NS = 6, 22, 400
_PLAN_NS, _PLAN_SITE_NS, _PLAN_WEIGHT_NS = 100_000, 50, 5
_MIN_SWEEPING_PER_PLAN = 5  # a ratio of times


class Packing(NamedTuple):
    """A problem's groups, and its model with their pace. Blocks and threads can share one."""

    model: Model
    groups: Groups
    digit_planes: tuple[int, int, int]
    """The range of the planes at which a cost's base 4 digits may begin."""


def pack_if_faster(model: Model, lanes: int, sweeps: int, seconds: float) -> Packing | None:
    """None unless it speeds up `sweeps` sweeps of `lanes` replicas, or those that fit `seconds`.

    `model` is of whole numbers. The choice ignores the processor, as a seed's states must.
    """
    rows, general = model.rows, min(model.sweep_seconds, model.kept_sweep_seconds(lanes, 0.25))
    plan_ns = _PLAN_NS + _PLAN_SITE_NS * len(rows.bases) + _PLAN_WEIGHT_NS * len(rows.weights)
    is_long = min(seconds, sweeps * general) > _MIN_SWEEPING_PER_PLAN * 1e-9 * plan_ns
    is_sparse = 1e-9 * _LINE_NS * len(rows.weights) / WORDS < general
    if not (is_long and is_sparse):
        return None
    # With no padding, a sweep takes an eighth of what a group for each site would.
    bonds = count_bonds(model.problem, rows.unit)
    if _sweep_seconds(bonds, bonds % 2 == 1, 1 / WORDS) >= general:
        return None
    plan = plan_groups(rows, bonds)
    return pack_by(model, plan) if _sweep_seconds(plan.depths, plan.is_odd) < general else None


def pack_by(model: Model, plan: Plan) -> Packing:
    """Whatever its speed."""
    end = max(2, int(plan.depths.max()).bit_length())
    digit_planes = (0, end, 1) if plan.is_odd.any() else (1, end, 2)
    paced = replace(model, sweep_seconds=_sweep_seconds(plan.depths, plan.is_odd))
    return Packing(paced, fill_groups(model.rows, plan), digit_planes)


def _sweep_seconds(depths: Array, is_odd: Array, share: float = 1.0) -> float:
    """Roughly, a sweep of this `share` of the groups."""
    draws = np.maximum(1, (np.frexp(depths)[1] + is_odd) // 2)
    return 1e-9 * float(_SWEEP_NS + share * (_LINE_NS * depths.sum() + _DRAW_NS * draws.sum()))


class PackedBlock(Block):
    """A `Block` for Metropolis sweeps at one temperature in all lanes: no heat bath, no scales.

    The spins stay in the groups' table until `words` is asked for, since on a large problem
    moving them takes longer than a sweep.
    """

    _words: Array | None

    def __init__(self, packing: Packing, seed: np.random.SeedSequence, lanes: int) -> None:
        super().__init__(packing.model, seed, lanes)
        self._packing, word = packing, np.dtype(np.uint64)
        self._random = np.random.PCG64(seed.spawn(1)[0]).random_raw((4, WORDS))
        self._table = aligned_zeros((2, len(packing.groups.odd)), word)
        self._table[0, -1] = ALL  # the spin that is always up
        self._planes = aligned_zeros((_MAX_PLANES, WORDS), word)
        self._digits = np.zeros((packing.digit_planes[1], DIGITS, 3), word)

    @property
    def words(self) -> Array:
        if self._words is None:
            self._words = self._table[0].take(self._packing.groups.slots)
        return self._words

    @words.setter
    def words(self, words: Array) -> None:
        self._words = words

    def _sweep_all_lanes(self, temperatures: Floats, lane_scales: Floats, heat_bath: bool) -> float:
        (_, groups, digit_planes), table = self._packing, self._table
        if self._words is not None:
            table[0, groups.slots], self._words = self._words, None
            np.invert(table[0], out=table[1])
        scratch = self._planes, self._digits, digit_planes
        flips = _sweep_packed(groups, table.reshape(-1), self._random, temperatures, *scratch)
        return flips / LANES / max(1, len(temperatures) * (len(groups.starts) - 1))


@inlined
def _add(total: Vector, first: Vector, second: Vector) -> tuple[Vector, Vector]:
    """A full adder: the sum's bit, and its carry."""
    either = first ^ second
    return total ^ either, first & second | total & either


@inlined
def _all_if(bit: int) -> Vector:
    return repeat(np.uint64(-(bit & 1)), WORDS)


@inlined
def _half_costs(groups: Groups, table: Array, group: int, planes: Array) -> int:
    """Put the group's satisfied bonds less its broken ones in `planes`; give the sign's plane."""
    first, last, own = groups.starts[group], groups.starts[group + 1], row(table, group)
    # Plane 0 is the parity. The rest count satisfied bonds, from minus half of all.
    start, sign = (first - last) >> 1, 3
    ones, twos, fours = _all_if(start), _all_if(start >> 1), _all_if(start >> 2)
    while last - first >> sign:
        sign += 1
        store(planes, sign * WORDS, _all_if(start >> sign - 1))
    line = first
    while line < last:
        carry, end = no_bits(), min(last, line + 8)  # eight bonds carry beyond the fours only once
        while line < end:
            one = own ^ gather(table, groups.lines, line * WORDS, WORDS)
            other = own ^ gather(table, groups.lines, (line + 1) * WORDS, WORDS)
            ones, two = _add(ones, one, other)
            twos, four = twos ^ two, twos & two
            fours, carry, line = fours ^ four, carry | fours & four, line + 2
        plane = 4
        while plane <= sign:
            before = row(planes, plane)
            store(planes, plane * WORDS, before ^ carry)
            carry, plane = before & carry, plane + 1
    store(planes, 0, row(groups.odd, group))
    store(planes, WORDS, ones)
    store(planes, 2 * WORDS, twos)
    store(planes, 3 * WORDS, fours)
    return sign


@kernel(_nrt=False)
def _sweep_packed(
    groups: Groups,
    table: Array,
    random: Array,
    temperatures: Floats,
    planes: Array,
    digits: Array,
    digit_planes: tuple[int, int, int],
) -> int:
    """Sweep at each of `temperatures`. Returns the number of flips at the groups' first sites.

    A flip of half cost x > 0 has the probability p^x, where p = exp(-2 / T). That is a product over
    the base 4 digits of x, so each digit has its own draw, and all must succeed. Where every x in
    a group is even, the digits begin at the second plane.
    """
    half, stream, flips = len(groups.odd), open_stream(random), 0
    for sweep in range(len(temperatures)):
        for plane in range(digit_planes[0], digit_planes[1], digit_planes[2]):
            chance, power = math.exp(-(2 << plane) * (groups.unit / temperatures[sweep])), 1.0
            for column in range(digits.shape[2]):
                power *= chance
                write_digits(digits[plane], column, power)
        for group in range(len(groups.starts) - 1):
            sign = _half_costs(groups, table, group, planes)
            downhill = row(planes, sign)
            accepted = downhill ^ ALL
            plane = 0 if any_bit(row(groups.odd, group)) else 1
            while plane < min(sign, len(digits)):
                low, high = row(planes, plane), row(planes, plane + 1)
                if plane < 2 or any_bit(accepted & (low | high)):
                    stream, if_1, if_2, if_3 = biased_bits(stream, digits[plane])
                    if_even, if_odd = if_2 | high ^ ALL, if_1 ^ (if_1 ^ if_3) & high
                    accepted = accepted & (if_even ^ (if_even ^ if_odd) & low)
                plane += 2
            spins, first = row(table, group) ^ (accepted | downhill), table[group * WORDS]
            store(table, group * WORDS, spins)
            store(table, half + group * WORDS, spins ^ ALL)
            flips += count_bits(first ^ table[group * WORDS])
    save_stream(random, stream)
    return flips
