"""Spins relaxed to unit vectors, lowered under an augmented Lagrangian of odd-clique inequalities.

An odd number of signed spins never sums to zero, so `|u|^2 >= 1` for the sum u of their vectors.
All of this is in float32, and only suggests the multipliers that `certificate` checks.
"""

from typing import Any

import numpy as np

from isingbench.arrays import Array
from isingbench.jit import kernel
from isingbench.solvers.exact.subroutines import subroutine
from isingbench.solvers.kernels.vectors import (
    Vector,
    inlined,
    load,
    multiply_add,
    repeat,
    store,
    total,
)

AXES = 32
"""Vectors have this many components, or twice as many."""
MEMORY = 4
"""Steps that L-BFGS remembers."""
SIGNS = np.array([1, -1], np.float32)
"""A row of `cuts` holds its size, then its members as `2 * node + (1 if negated)`."""
ZERO: Any = np.float32(0)
ONE: Any = np.float32(1)
NOISE = 2e-6
"""For each node: a rise in the Lagrangian that float32's rounding can explain."""
CUT_STIFFNESS = 0.3
"""What a cut adds to the curvature at each of its members, as a share of its penalty."""


@subroutine()
def aligned_rows(count: int, width: int) -> Array:
    """(count, width): float32 zeros that start on a cache line."""
    memory = np.zeros(count * width + 16, np.float32)
    start = -np.int64(memory.ctypes.data) % 64 // 4
    return memory[start : start + count * width].reshape(count, width)


@kernel(_nrt=False)
def multiply(matrix: Array, vectors: Array, product: Array) -> None:
    """`product = matrix @ vectors`, four rows at a time so that the sums stay in registers."""
    size, rank = vectors.shape
    for first in range(0, size, 4):
        second, third = min(first + 1, size - 1), min(first + 2, size - 1)
        fourth = min(first + 3, size - 1)
        for axis in range(0, rank, AXES):
            a = b = c = d = repeat(ZERO, AXES)
            for other in range(size):
                vector = load(vectors, other * rank + axis, AXES)
                a = multiply_add(vector, matrix[first, other], a)
                b = multiply_add(vector, matrix[second, other], b)
                c = multiply_add(vector, matrix[third, other], c)
                d = multiply_add(vector, matrix[fourth, other], d)
            store(product, first * rank + axis, a)
            store(product, second * rank + axis, b)
            store(product, third * rank + axis, c)
            store(product, fourth * rank + axis, d)


@inlined
def _sum_members(cuts: Array, cut: int, size: int, vectors: Array, axis: int) -> Vector:
    vector, rank = repeat(ZERO, AXES), vectors.shape[1]
    for place in range(1, size + 1):
        member = np.int64(cuts[cut, place])
        part = load(vectors, (member >> 1) * rank + axis, AXES)
        vector = multiply_add(part, SIGNS[member & 1], vector)
    return vector


@inlined
def _add_to_members(
    cuts: Array, cut: int, size: int, gradient: Array, axis: int, force: Vector
) -> None:
    for place in range(1, size + 1):
        member = np.int64(cuts[cut, place])
        start = (member >> 1) * gradient.shape[1] + axis
        store(gradient, start, multiply_add(force, SIGNS[member & 1], load(gradient, start, AXES)))


@inlined
def _pull(
    cuts: Array, cut: int, size: int, old: float, penalty: float, vectors: Array, gradient: Array
) -> float:
    """Add one inequality's force to the gradient, and return its next multiplier."""
    is_wide = vectors.shape[1] > AXES
    low = _sum_members(cuts, cut, size, vectors, 0)
    high = _sum_members(cuts, cut, size, vectors, AXES) if is_wide else repeat(ZERO, AXES)
    new: float = max(ZERO, old + penalty * (ONE - total(multiply_add(low, low, high * high))))
    _add_to_members(cuts, cut, size, gradient, 0, low * -new)
    if is_wide:
        _add_to_members(cuts, cut, size, gradient, AXES, high * -new)
    return new


@inlined
def row_product(left: Array, right: Array, node: int) -> float:
    """`left[node] @ right[node]`."""
    sums, rank = repeat(ZERO, AXES), left.shape[1]
    for start in range(node * rank, (node + 1) * rank, AXES):
        sums = multiply_add(load(left, start, AXES), load(right, start, AXES), sums)
    product: float = total(sums)
    return product


@inlined
def _scale_row(result: Array, rows: Array, node: int, factor: float) -> None:
    for start in range(node * rows.shape[1], (node + 1) * rows.shape[1], AXES):
        store(result, start, load(rows, start, AXES) * factor)


@subroutine(_nrt=False)
def _evaluate(
    matrix: Array,
    cuts: Array,
    multipliers: Array,
    penalties: Array,
    vectors: Array,
    gradient: Array,
    updated: Array,
) -> float:
    """The augmented Lagrangian. Fills in half its gradient along the spheres, and `updated`."""
    multiply(matrix, vectors, gradient)
    value, rank = 0.0, vectors.shape[1]
    for node in range(len(vectors)):
        value += row_product(vectors, gradient, node)
    for cut in range(len(cuts)):
        size, old = cuts[cut, 0], multipliers[cut]
        penalty = penalties[size]
        if size == 3:  # a constant size lets the compiler unroll
            new = _pull(cuts, cut, 3, old, penalty, vectors, gradient)
        elif size == 5:
            new = _pull(cuts, cut, 5, old, penalty, vectors, gradient)
        else:
            new = _pull(cuts, cut, 7, old, penalty, vectors, gradient)
        updated[cut] = new
        value += (new - old) * (new + old) / (penalty + penalty)
    for node in range(len(vectors)):
        along = row_product(vectors, gradient, node)
        for start in range(node * rank, (node + 1) * rank, AXES):
            vector, force = load(vectors, start, AXES), load(gradient, start, AXES)
            store(gradient, start, multiply_add(vector, -along, force))
    return value


@subroutine(_nrt=False)
def _dot(left: Array, right: Array) -> float:
    sums = repeat(ZERO, AXES)
    for start in range(0, left.size, AXES):
        sums = multiply_add(load(left, start, AXES), load(right, start, AXES), sums)
    return float(total(sums))


@subroutine(_nrt=False)
def _combine(result: Array, base: Array, factor: float, step: Array) -> None:
    """`result = base + factor * step`."""
    for at in range(0, result.size, AXES):
        store(result, at, multiply_add(load(step, at, AXES), factor, load(base, at, AXES)))


@subroutine(_nrt=False)
def _scale_rows(result: Array, rows: Array, factors: Array, factor: float) -> None:
    for node in range(len(factors)):
        _scale_row(result, rows, node, factor * factors[node])


@subroutine(_nrt=False)
def _normalise(vectors: Array) -> None:
    for node in range(len(vectors)):
        _scale_row(vectors, vectors, node, 1 / np.sqrt(row_product(vectors, vectors, node) + 1e-30))


@subroutine()
def _compliances(matrix: Array, cuts: Array, penalties: Array) -> Array:
    """(nodes,): about how far each vector moves under a unit force."""
    stiffness = np.full(len(matrix), 1e-3, np.float32)
    for node in range(len(matrix)):
        squares = ZERO
        for other in range(len(matrix)):
            squares += matrix[node, other] * matrix[node, other]
        stiffness[node] += np.sqrt(squares)
    for cut in range(len(cuts)):
        for place in range(1, cuts[cut, 0] + 1):
            stiffness[cuts[cut, place] >> 1] += CUT_STIFFNESS * penalties[cuts[cut, 0]]
    for node in range(len(matrix)):
        stiffness[node] = 1 / stiffness[node]
    return stiffness


@kernel()
def descend(
    matrix: Array,
    start: Array,
    cuts: Array,
    multipliers: Array,
    penalties: Array,
    updates: int,
    steps: int,
) -> tuple[Array, Array, float]:
    """Take `steps` of L-BFGS and then update the multipliers, `updates` times over.

    Returns the vectors, the multipliers, and the value that a bound from them would approach.
    """
    size, rank = start.shape
    rows = aligned_rows((5 + 2 * MEMORY) * size, rank).reshape(-1, size, rank)
    vectors, gradient, direction = rows[0], rows[1], rows[2]
    trial, trial_gradient = rows[3], rows[4]
    moves, changes = rows[5 : 5 + MEMORY], rows[5 + MEMORY :]
    curvatures, shares = np.zeros(MEMORY), np.zeros(MEMORY)
    compliances = _compliances(matrix, cuts, penalties)
    _combine(vectors, start, 0.0, start)
    _normalise(vectors)
    updated, trial_updated = multipliers.copy(), multipliers.copy()
    known, reach, value = 0, 0.3, 0.0
    for _update in range(updates):
        multipliers = updated.copy()
        value = _evaluate(matrix, cuts, multipliers, penalties, vectors, gradient, updated)
        length = 1.0
        for _ in range(steps):
            if length == 1:  # otherwise the last step was too long, and is tried again shorter
                oldest = max(0, known - MEMORY)
                _combine(direction, gradient, 0.0, gradient)
                for age in range(known - 1, oldest - 1, -1):
                    slot = age % MEMORY
                    shares[slot] = _dot(moves[slot], direction) / curvatures[slot]
                    _combine(direction, direction, -shares[slot], changes[slot])
                _scale_rows(direction, direction, compliances, reach)
                for age in range(oldest, known):
                    slot = age % MEMORY
                    share = shares[slot] - _dot(changes[slot], direction) / curvatures[slot]
                    _combine(direction, direction, share, moves[slot])
            _combine(trial, vectors, -length, direction)
            _normalise(trial)
            found = _evaluate(
                matrix, cuts, multipliers, penalties, trial, trial_gradient, trial_updated
            )
            if not found <= value + NOISE * size:
                length *= 0.3
                continue
            slot, length, value = known % MEMORY, 1.0, found
            _combine(moves[slot], trial, -1.0, vectors)
            _combine(changes[slot], trial_gradient, -1.0, gradient)
            curvatures[slot] = _dot(moves[slot], changes[slot])
            if curvatures[slot] > 1e-15:
                _scale_rows(direction, changes[slot], compliances, 1.0)
                known, reach = known + 1, curvatures[slot] / _dot(direction, changes[slot])
            else:
                known = 0
            vectors, trial, gradient, trial_gradient = trial, vectors, trial_gradient, gradient
            updated, trial_updated = trial_updated, updated
    return vectors.copy(), updated, value
