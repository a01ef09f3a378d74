"""The shortest paths between matched faces. PyMatching's own take as long as its matching."""

import numpy as np

from isingbench.arrays import Array
from isingbench.jit import kernel
from isingbench.solvers.exact.graph import Links
from isingbench.solvers.exact.heap import pop, push


@kernel()
def joining_edges(links: Links, lengths: Array, is_inner: Array, pairs: Array) -> Array:
    """(edges,): which lie on an odd number of the paths, each found by Dijkstra's method.

    A pair's second face is -1 for the nearest that is not inner. No path passes through those.
    """
    starts, neighbours, edges = links
    size = len(is_inner)
    used, seen = np.zeros(len(lengths), np.bool_), np.zeros(size, np.int64)
    parents, arrivals = np.empty(size, np.int64), np.empty(size, np.int64)
    distances = np.empty(size, np.float64)
    keys, items = np.empty(len(edges) + 1, np.float64), np.empty(len(edges) + 1, np.int64)
    for pair in range(len(pairs)):
        first, last, mark = pairs[pair, 0], pairs[pair, 1], pair + 1
        seen[first], distances[first], keys[0], items[0], count = mark, 0.0, 0.0, first, 1
        face = first
        while count:
            distance, face = keys[0], items[0]
            if face == last or (last < 0 and not is_inner[face]):
                break
            count -= 1
            pop(keys, items, count)
            if distance > distances[face] or not is_inner[face]:
                continue
            for slot in range(starts[face], starts[face + 1]):
                other, onward = neighbours[slot], distance + lengths[edges[slot]]
                if seen[other] != mark or onward < distances[other]:
                    seen[other], distances[other] = mark, onward
                    parents[other], arrivals[other] = face, edges[slot]
                    push(keys, items, count, onward, other)
                    count += 1
        while face != first:
            used[arrivals[face]] ^= True
            face = parents[face]
    return used
