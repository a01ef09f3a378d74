"""Finding odd-clique inequalities that the vectors violate: triangles by pairs, more by search."""

import numpy as np

from isingbench.arrays import Array
from isingbench.jit import kernel
from isingbench.solvers.exact.provers.semidefinite.descent import SIGNS, ZERO, aligned_rows
from isingbench.solvers.exact.subroutines import subroutine
from isingbench.solvers.kernels.randomness import random_below
from isingbench.solvers.kernels.vectors import (
    inlined,
    largest,
    load,
    multiply_add,
    repeat,
    store,
    view,
)

MAX_CLIQUE = 7
WIDTH = MAX_CLIQUE + 1
SEARCHES, NEW_CUTS = 8, 4
"""For each node, in one round."""
MIN_DEPTH = 0.02
"""A cut's depth is its violation, scaled down by the root of its size over a triangle's."""
INDEX_BITS = 10
"""A node's number replaces the last bits of its field's size, so one maximum finds both."""
BLOCK = 64
_INDEX_MASK = 2**INDEX_BITS - 1
_SIZE_MASK = 2**31 - 1 - _INDEX_MASK


@subroutine()
def overlaps(vectors: Array) -> Array:
    """(nodes, nodes padded to a whole block): the products of the vectors."""
    size, width = len(vectors), -(-len(vectors) // BLOCK) * BLOCK
    columns, products = aligned_rows(vectors.shape[1], width), aligned_rows(size, width)
    for node in range(size):
        for axis in range(len(columns)):
            columns[axis, node] = vectors[node, axis]
    for block in range(0, width, BLOCK):
        for node in range(size):
            sums = repeat(ZERO, BLOCK)
            for axis in range(len(columns)):
                column = load(columns, axis * width + block, BLOCK)
                sums = multiply_add(column, vectors[node, axis], sums)
            store(products, node * width + block, sums)
    return products


@inlined
def _strongest(fields: Array, start: int, products: Array, member: int, keys: Array) -> int:
    """The free node with the largest field, once `member`'s row is added to `fields[start:]`."""
    width, best = products.shape[1], 0
    for block in range(0, width, BLOCK):
        row = load(products, (member >> 1) * width + block, BLOCK)
        sums = multiply_add(row, SIGNS[member & 1], load(fields, start + block, BLOCK))
        sizes = view(sums, np.int32) & load(keys, block, BLOCK)
        best = max(best, largest(sizes | load(keys, width + block, BLOCK)))
    return int(best & _INDEX_MASK)


@inlined
def _add_row(fields: Array, products: Array, member: int) -> None:
    width = products.shape[1]
    for block in range(0, width, BLOCK):
        row = load(products, (member >> 1) * width + block, BLOCK)
        store(fields, block, multiply_add(row, SIGNS[member & 1], load(fields, block, BLOCK)))


@inlined
def _is_new(seen: Array, cuts: Array, cut: int) -> bool:
    """Enter a cut in a hash table, unless it or its mirror image is there."""
    code = 0
    for place in range(1, cuts[cut, 0] + 1):
        member = int(np.int64(cuts[cut, place]))
        mixed = ((member >> 1) + 1) * 0x2545F4914F6CDD1D
        mixed = (mixed ^ mixed >> 29) * 0x3F58476D1CE4E5B9
        code += (mixed ^ mixed >> 32) * (1 - 2 * (member & 1))
    code = abs(code) | 1
    slot = code >> 20 & len(seen) - 1
    while seen[slot] and seen[slot] != code:
        slot = slot + 1 & len(seen) - 1
    is_new, seen[slot] = seen[slot] == 0, code
    return bool(is_new)


@inlined
def _copy(source: Array, row: int, target: Array, to: int) -> None:
    store(target, to * WIDTH, load(source, row * WIDTH, WIDTH))


@subroutine(_nrt=False)
def _triangles(
    products: Array, keys: Array, seen: Array, cuts: Array, depths: Array, count: int
) -> int:
    """Append the most violated triangle through each pair. Returns the new count."""
    size, width = products.shape
    for first in range(size):
        keys[0, first] = 0
        for second in range(first + 1, size):
            # A violated triangle has an obtuse pair, so only the sign that makes one is tried.
            member = 2 * second + (products[first, second] > 0)
            keys[0, second] = 0
            third = _strongest(products, first * width, products, member, keys)
            keys[0, second] = _SIZE_MASK
            field = products[first, third] + SIGNS[member & 1] * products[second, third]
            depth = 2 * (abs(products[first, second]) + abs(field) - 1)
            if depth > MIN_DEPTH and third != first and third != second:
                cuts[count, 0], cuts[count, 1], cuts[count, 2] = 3, 2 * first, member
                cuts[count, 3], depths[count] = 2 * third + (field > 0), depth
                count += _is_new(seen, cuts, count)
    for node in range(size):
        keys[0, node] = _SIZE_MASK
    return count


@subroutine(_nrt=False)
def _shorten(products: Array, keys: Array, fields: Array, cut: Array, size: int) -> float:
    """Grow a cut to `size`, then swap members while that shortens their sum. Returns its square."""
    for block in range(0, len(fields), BLOCK):
        store(fields, block, repeat(ZERO, BLOCK))
    for place in range(1, size + 1):
        keys[0, cut[place] >> 1] = 0
        if place + 1 == size > cut[0]:
            node = _strongest(fields, 0, products, cut[place], keys)
            field = fields[node] + SIGNS[cut[place] & 1] * products[cut[place] >> 1, node]
            cut[size] = 2 * node + (field > 0)
        _add_row(fields, products, cut[place])
    cut[0], place, unchanged = size, 0, 0
    for _ in range(3 * size):
        place = place + 1 if place < size else 1
        member = int(np.int64(cut[place]))
        old, sign = member >> 1, SIGNS[member & 1]
        new = _strongest(fields, 0, products, member ^ 1, keys)
        field = fields[new] - sign * products[old, new]
        if abs(field) > 1.001 - sign * fields[old] and keys[0, new]:
            cut[place], keys[0, old], keys[0, new] = 2 * new + (field > 0), _SIZE_MASK, 0
            _add_row(fields, products, member ^ 1)
            _add_row(fields, products, cut[place])
            unchanged = 0
        if (unchanged := unchanged + 1) == size:
            break
    square = 0.0
    for place in range(1, size + 1):
        square += SIGNS[cut[place] & 1] * fields[cut[place] >> 1]
        keys[0, cut[place] >> 1] = _SIZE_MASK
    return square


@kernel()
def renew_cuts(
    vectors: Array, old: Array, multipliers: Array, random: Array
) -> tuple[Array, Array]:
    """The cuts that have a multiplier and the most violated others, with their multipliers."""
    size, products = len(vectors), overlaps(vectors)
    searches = SEARCHES * size
    keys = np.zeros((2, products.shape[1]), np.int32)
    for node in range(size):
        keys[0, node], keys[1, node] = _SIZE_MASK, node  # a member's mask is zero
    capacity = len(old) + size * size // 2 + searches + 1
    cuts, depths = np.empty((capacity, WIDTH), np.uint16), np.empty(capacity, np.float32)
    seen = np.zeros(2 << int(np.log2(capacity)), np.int64)
    kept = 0
    for cut in range(len(old)):
        if multipliers[cut] > 0:
            _is_new(seen, old, cut)
            _copy(old, cut, cuts, kept)
            depths[kept] = multipliers[cut]
            kept += 1
    count = _triangles(products, keys, seen, cuts, depths, kept)
    fields = aligned_rows(1, products.shape[1])[0]
    for _ in range(searches if kept and size > MAX_CLIQUE else 0):
        _copy(cuts, random_below(random, kept), cuts, count)
        length = int(np.int64(cuts[count, 0]))
        place = 1 + random_below(random, length)
        if length < MAX_CLIQUE and random_below(random, 2):
            place, length = length + 1, length + 2
        cuts[count, place] = random_below(random, 2 * size)
        depth = 1 - _shorten(products, keys, fields, cuts[count], length)
        depths[count] = depth * np.sqrt(3 / length)
        if depths[count] > MIN_DEPTH:
            count += _is_new(seen, cuts, count)
    return _select(cuts, depths, kept, count, NEW_CUTS * size)


@subroutine()
def _select(cuts: Array, depths: Array, kept: int, count: int, room: int) -> tuple[Array, Array]:
    """The first `kept` cuts, whose `depths` are multipliers, and the deepest others; by size."""
    # A histogram finds the depth that about `room` of them exceed, far sooner than a sort.
    tally, level, taken = np.zeros(257, np.int64), 256, 0
    for cut in range(kept, count):
        tally[min(256, int(256 * depths[cut]))] += 1
    while level and taken + tally[level] < room:
        taken, level = taken + tally[level], level - 1
    places = np.zeros(MAX_CLIQUE + 2, np.int64)
    for cut in range(count):
        if cut >= kept:
            rank = min(256, int(256 * depths[cut]))
            taken, depths[cut] = taken + (rank == level), 0
            if rank < level or (rank == level and taken > room):
                cuts[cut, 0] = 0
        places[cuts[cut, 0] + 1] += cuts[cut, 0] > 0
    for length in range(MAX_CLIQUE + 1):
        places[length + 1] += places[length]
    chosen, weights = np.empty((places[-1], WIDTH), np.uint16), np.empty(places[-1], np.float32)
    for cut in range(count):
        length = int(np.int64(cuts[cut, 0]))
        if length:
            _copy(cuts, cut, chosen, places[length])
            weights[places[length]] = depths[cut]
            places[length] += 1
    return chosen, weights


@kernel()
def merged_cuts(cuts: Array, multipliers: Array, renamed: Array) -> tuple[Array, Array]:
    """The cuts with each member m as `renamed[m]`. Opposite members cancel; equal ones stay."""
    result, weights = np.empty_like(cuts), np.empty_like(multipliers)
    count = 0
    for cut in range(len(cuts)):
        size = 0
        for place in range(1, cuts[cut, 0] + 1):
            size += 1
            result[count, size] = renamed[cuts[cut, place]]
            for earlier in range(1, size):
                if result[count, earlier] == result[count, size] ^ 1:
                    result[count, earlier] = result[count, size - 1]
                    size -= 2
                    break
        result[count, 0], weights[count] = size, multipliers[cut]
        is_trivial = size == 1 or (size == 3 and _has_twins(result[count]))
        count += multipliers[cut] > 0 and not is_trivial
    return result[:count], weights[:count]


@inlined
def _has_twins(triangle: Array) -> bool:
    first, second, third = triangle[1], triangle[2], triangle[3]
    return bool((first == second) | (first == third) | (second == third))
