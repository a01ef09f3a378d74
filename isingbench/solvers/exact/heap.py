"""A binary heap in two arrays, for shortest paths. numba's `heapq` would slow them by half."""

from isingbench.arrays import Array, Floats
from isingbench.solvers.exact.subroutines import subroutine


@subroutine()
def push(keys: Floats, items: Array, size: int, key: float, item: int) -> None:
    """Add to a heap that has `size` entries."""
    while size and keys[(size - 1) >> 1] > key:
        keys[size], items[size] = keys[(size - 1) >> 1], items[(size - 1) >> 1]
        size = (size - 1) >> 1
    keys[size], items[size] = key, item


@subroutine()
def pop(keys: Floats, items: Array, size: int) -> None:
    """Remove the top of a heap that then has `size` entries."""
    key, place = keys[size], 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += keys[child + 1] < keys[child]
        if keys[child] >= key:
            break
        keys[place], items[place] = keys[child], items[child]
        place = child
    keys[place], items[place] = key, items[size]
