"""Union-find. `parents` starts as 0, 1, 2..., and the root of a set is its lowest node."""

from isingbench.arrays import Array
from isingbench.solvers.kernels.vectors import inlined


@inlined
def find(parents: Array, node: int) -> int:
    """The root of a node's set. It halves the path on the way."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@inlined
def unite(parents: Array, root: int, other_root: int) -> None:
    parents[max(root, other_root)] = min(root, other_root)


@inlined
def number_sets(parents: Array) -> int:
    """Replace each entry by the number of its set, in the order of their roots. Gives the count."""
    count = 0
    for node in range(len(parents)):  # a parent comes before its child, so it is numbered already
        is_root = parents[node] == node
        parents[node] = count if is_root else parents[parents[node]]
        count += is_root
    return count
