"""The faces of a planar graph, in linear time, by the left-right criterion.

A depth-first search makes each edge a tree edge, pointing away from the root, or a back edge. The
graph is planar if the back edges can be dealt to the left and right of the tree without crossing.
-1 stands for no edge throughout.
"""

from typing import NamedTuple

import numpy as np

from isingbench.arrays import Array
from isingbench.jit import kernel
from isingbench.solvers.exact.graph import IntegerGraph, Links
from isingbench.solvers.exact.subroutines import subroutine
from isingbench.solvers.kernels.vectors import inlined


class Oriented(NamedTuple):
    heights: Array
    parents: Array
    """(nodes,): the tree edge that leads to each."""
    sources: Array
    targets: Array
    lowpoints: Array
    """(edges,): the least height that a back edge from it, or from beyond it, returns to."""


def planar_faces(graph: IntegerGraph) -> Array | None:
    """(edges, 2): the faces on the two sides of each edge. None if the graph is not planar."""
    if len(graph.weights) > max(3, 3 * graph.n_nodes - 6):
        return None
    tree, nesting = _orient(graph.links, len(graph.weights))
    sides = _choose_sides(tree, *_outgoing(tree, nesting))
    if not len(sides):
        return None
    return _trace_faces(_embed(tree, sides, *_outgoing(tree, nesting * sides))).reshape(-1, 2)


@kernel()
def _orient(links: Links, n_edges: int) -> tuple[Oriented, Array]:
    """The search's tree, and each edge's nesting depth: those that return lowest go outermost."""
    starts, neighbours, edges = links
    heights, parents = np.full((2, len(starts) - 1), -1, np.int32)
    sources, targets, lows, seconds, nesting = np.full((5, n_edges), -1, np.int32)
    cursors = starts.copy()
    for root in range(len(heights)):
        if heights[root] >= 0:
            continue
        node, heights[root] = root, 0
        while node != root or cursors[node] < starts[node + 1]:
            if cursors[node] < starts[node + 1]:
                edge, other = edges[cursors[node]], neighbours[cursors[node]]
                cursors[node] += 1
                if sources[edge] >= 0:
                    continue
                sources[edge], targets[edge] = node, other
                lows[edge] = seconds[edge] = heights[node]
                if heights[other] < 0:
                    parents[other], heights[other] = edge, heights[node] + 1
                    node = other
                    continue
                lows[edge] = heights[other]
            else:
                edge = parents[node]
                node = sources[edge]
            nesting[edge] = 2 * lows[edge] + (seconds[edge] < heights[node])
            if node != root:
                above = parents[node]
                second = min(seconds[above], seconds[edge])
                if lows[edge] != lows[above]:
                    second = min(second, max(lows[edge], lows[above]))
                lows[above], seconds[above] = min(lows[above], lows[edge]), second
    return Oriented(heights, parents, sources, targets, lows), nesting


@kernel()
def _outgoing(tree: Oriented, keys: Array) -> tuple[Array, Array]:
    """Where each node's outgoing edges start, and those edges in the order of their `keys`."""
    size = len(tree.heights)
    order = _counting_sort(np.arange(len(keys)), keys, 2 * size, 4 * size + 1)[1]
    return _counting_sort(order, tree.sources, 0, size)


@subroutine()
def _counting_sort(items: Array, keys: Array, shift: int, count: int) -> tuple[Array, Array]:
    starts, result = np.zeros(count + 2, np.int64), np.empty_like(items)
    for key in keys:
        starts[key + shift + 2] += 1
    for key in range(count):
        starts[key + 2] += starts[key + 1]
    for item in items:
        result[starts[keys[item] + shift + 1]] = item
        starts[keys[item] + shift + 1] += 1
    return starts[:-1], result


@kernel()
def _choose_sides(tree: Oriented, starts: Array, outgoing: Array) -> Array:
    """(edges,): -1 for left and 1 for right; empty if there is no way.

    The stack holds pairs of intervals of back edges that must lie on opposite sides, each as its
    lowest and its highest edge. An edge's side is relative to that of its reference.
    """
    heights, parents, sources, targets, lows = tree
    references, lowest, bottoms = np.full((3, len(outgoing)), -1, np.int32)
    sides, stack = np.ones(len(outgoing), np.int32), np.empty((len(outgoing) + 1, 2, 2), np.int32)
    cursors, top = starts.copy(), 0
    for root in range(len(heights)):
        node = root
        while parents[root] < 0 and (node != root or cursors[node] < starts[node + 1]):
            if cursors[node] < starts[node + 1]:
                edge = outgoing[cursors[node]]
                bottoms[edge] = top
                if parents[targets[edge]] == edge:
                    node = targets[edge]
                    continue
                stack[top, 0, 0] = stack[top, 0, 1] = -1
                stack[top, 1, 0] = stack[top, 1, 1] = lowest[edge] = edge
                top += 1
            else:
                edge = parents[node]
                node = sources[edge]
                top = _trim(tree, stack, top, references, sides, edge)
            if lows[edge] < heights[node]:
                above = parents[node]
                if cursors[node] == starts[node]:
                    lowest[above] = lowest[edge]
                else:
                    top = _constrain(
                        lows, stack, top, bottoms[edge], references, edge, lowest[above]
                    )
                    if top < 0:
                        return sides[:0]
            cursors[node] += 1
    for edge in range(len(sides)):
        length, last = 0, edge
        while references[last] >= 0:
            bottoms[length], length, last = last, length + 1, references[last]
        for place in range(length - 1, -1, -1):
            sides[bottoms[place]] *= sides[references[bottoms[place]]]
            references[bottoms[place]] = -1
    return sides


@inlined
def _conflicts(lows: Array, high: int, edge: int) -> bool:
    return high >= 0 and lows[high] > lows[edge]


@subroutine(_nrt=False)
def _constrain(
    lows: Array, stack: Array, top: int, bottom: int, references: Array, edge: int, lowest: int
) -> int:
    """Put `edge`'s back edges on one side, and those they would cross on the other.

    `lowest` is the lowest back edge of the edges before it. Returns the new top, or -1.
    """
    left_low = left_high = right_low = right_high = -1
    while top > bottom:
        top -= 1
        if stack[top, 0, 0] >= 0 and stack[top, 1, 0] >= 0:
            return -1
        side = 0 if stack[top, 0, 0] >= 0 else 1
        low, high = stack[top, side, 0], stack[top, side, 1]
        if lows[low] <= lows[lowest]:
            references[low] = lowest
            continue
        if right_low < 0:
            right_high = high
        else:
            references[right_low] = high
        right_low = low
    while top:
        on_left = _conflicts(lows, stack[top - 1, 0, 1], edge)
        on_right = _conflicts(lows, stack[top - 1, 1, 1], edge)
        if on_left and on_right:
            return -1
        if not (on_left or on_right):
            break
        top, side = top - 1, 1 if on_right else 0
        if right_low >= 0:
            references[right_low] = stack[top, 1 - side, 1]
        if stack[top, 1 - side, 0] >= 0:
            right_low = stack[top, 1 - side, 0]
        if left_low < 0:
            left_high = stack[top, side, 1]
        else:
            references[left_low] = stack[top, side, 1]
        left_low = stack[top, side, 0]
    stack[top, 0, 0], stack[top, 0, 1] = left_low, left_high
    stack[top, 1, 0], stack[top, 1, 1] = right_low, right_high
    return top + (left_low >= 0 or right_low >= 0)


@subroutine(_nrt=False)
def _trim(
    tree: Oriented, stack: Array, top: int, references: Array, sides: Array, edge: int
) -> int:
    """Drop the back edges that end where the tree edge `edge` starts. Returns the new top."""
    node, lows = tree.sources[edge], tree.lowpoints
    height = tree.heights[node]
    while top:
        left, right = stack[top - 1, 0, 0], stack[top - 1, 1, 0]
        if (left >= 0 and lows[left] < height) or (right >= 0 and lows[right] < height):
            break
        if left >= 0:
            sides[left] = -1
        top -= 1
    for side in range(2 if top else 0):
        low, high = stack[top - 1, side, 0], stack[top - 1, side, 1]
        while high >= 0 and tree.targets[high] == node:
            high = references[high]
        if high < 0 and low >= 0:
            references[low], sides[low], low = stack[top - 1, 1 - side, 0], -1, -1
        stack[top - 1, side, 0], stack[top - 1, side, 1] = low, high
    if lows[edge] < height:  # a tree edge takes the side of its highest back edge
        left, right = stack[top - 1, 0, 1], stack[top - 1, 1, 1]
        references[edge] = left if right < 0 or _conflicts(lows, left, right) else right
    return top


@inlined
def _insert(ring: Array, before: int, end: int) -> None:
    """Put `end` after `before`, in a ring of each end's successor and predecessor."""
    after = ring[before, 0]
    ring[end, 0], ring[end, 1] = after, before
    ring[before, 0] = ring[after, 1] = end


@kernel()
def _embed(tree: Oriented, sides: Array, starts: Array, outgoing: Array) -> Array:
    """The next edge end clockwise around its node. `2 * edge` is at the source, and + 1 not."""
    parents, targets = tree.parents, tree.targets
    ring = np.empty((2 * len(outgoing), 2), np.int32)
    for node in range(len(parents)):
        last = 2 * parents[node] + 1
        if last >= 0:
            ring[last, 0] = ring[last, 1] = last
        for edge in outgoing[starts[node] : starts[node + 1]]:
            ring[2 * edge, 0] = ring[2 * edge, 1] = 2 * edge
            if last >= 0:
                _insert(ring, last, 2 * edge)
            last = 2 * edge
    lefts, rights = np.empty((2, len(parents)), np.int32)
    cursors = starts.copy()
    for root in range(len(parents)):
        node = root
        while parents[root] < 0 and (node != root or cursors[node] < starts[node + 1]):
            if cursors[node] == starts[node + 1]:
                node = tree.sources[parents[node]]
                continue
            edge = outgoing[cursors[node]]
            cursors[node] += 1
            other = targets[edge]
            if parents[other] == edge:
                lefts[node] = rights[node] = 2 * edge
                node = other
            elif sides[edge] > 0:
                _insert(ring, rights[other], 2 * edge + 1)
            else:
                _insert(ring, ring[lefts[other], 1], 2 * edge + 1)
                lefts[other] = 2 * edge + 1
    return ring[:, 0].copy()


@kernel()
def _trace_faces(successors: Array) -> Array:
    faces, count = np.full(len(successors), -1), 0
    for first in range(len(faces)):
        end, is_new = first, faces[first] < 0
        while faces[end] < 0:
            faces[end], end = count, successors[end ^ 1]
        count += is_new
    return faces
