"""Improve a state of a sparse graph by removing its spins one at a time.

A spin with at most three neighbours is removed exactly: its best response to them is a sum of
pair terms (the star-triangle map at zero temperature). When there is none, a spin is tied to the
neighbour that holds it most firmly. Ties keep the starting state within reach, so the result is
the best of exponentially many states, the start among them.
"""

import numpy as np

from isingbench.arrays import Array, Floats, Indices, Spins
from isingbench.jit import kernel
from isingbench.solvers.kernels.randomness import random_below
from isingbench.solvers.kernels.vectors import inlined

# Edge e is the links 2e and 2e + 1, each in the doubly linked list of one of its ends.
_TARGET, _NEXT, _PREVIOUS = 0, 1, 2
_HEAD, _DEGREE = 0, 1
_NONE = -1
_SHUFFLE_WINDOW = 2048  # a wider shuffle would leave the cache on large graphs
# `inlined` would compile these once for each kind of caller.
_shared = kernel(_nrt=False, no_cpython_wrapper=True, forceinline=True)


@_shared
def _attach(nodes: Indices, links: Indices, link: int, owner: int, target: int) -> None:
    head = nodes[owner, _HEAD]
    links[link, _TARGET], links[link, _NEXT], links[link, _PREVIOUS] = target, head, _NONE
    links[head, _PREVIOUS] = link  # _NONE lands in a spare last row
    nodes[owner, _HEAD] = link
    nodes[owner, _DEGREE] += 1


@_shared
def _detach(nodes: Indices, links: Indices, link: int, owner: int) -> None:
    before, after = links[link, _PREVIOUS], links[link, _NEXT]
    links[before, _NEXT], links[after, _PREVIOUS] = after, before
    nodes[owner, _HEAD] = after if before == _NONE else nodes[owner, _HEAD]
    nodes[owner, _DEGREE] -= 1


@kernel(_nrt=False, no_cpython_wrapper=True)
def _add_bond(
    nodes: Indices, links: Indices, bonds: Floats, spare: int, a: int, b: int, bond: float
) -> None:
    """Add to the bond between a and b, which takes over the edge `spare` if it is new.

    Nodes are passed as int32 and edges as int64, since each other mix is compiled anew.
    """
    if bond == 0:
        return
    if nodes[a, _DEGREE] > nodes[b, _DEGREE]:
        a, b = b, a
    link = int(np.int64(nodes[a, _HEAD]))
    while link != _NONE and links[link, _TARGET] != b:
        link = links[link, _NEXT]
    if link == _NONE:
        link, bonds[spare] = 2 * spare, bond
    else:
        bonds[link >> 1] += bond
        _detach(nodes, links, link, a)
        _detach(nodes, links, link ^ 1, b)
    if bonds[link >> 1] != 0:  # to the front, where two hubs find it again at once
        _attach(nodes, links, link, a, b)
        _attach(nodes, links, link ^ 1, b, a)


@inlined
def _eliminate(
    nodes: Indices, links: Indices, bonds: Floats, node: int, leaders: Indices, pulls: Floats
) -> None:
    """Replace a node of at most three neighbours by bonds among them, and record its rule."""
    link, degree = nodes[node, _HEAD], nodes[node, _DEGREE]
    edges = 0, 0, 0
    for slot in range(degree):
        edges = edges[1], edges[2], link >> 1
        leaders[node, slot], pulls[node, slot] = links[link, _TARGET], bonds[link >> 1]
        _detach(nodes, links, link ^ 1, links[link, _TARGET])
        link = links[link, _NEXT]
    nodes[node, _DEGREE] = _NONE
    for pair in range(degree * (degree - 1) // 2):
        i, j, k = pair >> 1, 1 + (pair > 0), 2 - pair
        bond = _mediated(pulls[node, i], pulls[node, j], pulls[node, k])
        _add_bond(nodes, links, bonds, edges[k], leaders[node, i], leaders[node, j], bond)


@inlined
def _mediated(a: float, b: float, c: float) -> float:
    """The coefficient of s t in |a s + b t + c u|, in a form that never subtracts large terms."""
    small, large, third = min(abs(a), abs(b)), max(abs(a), abs(b)), abs(c)
    size = min(small, max(0.0, (large - third + small) / 2))
    return size if (a > 0) == (b > 0) else -size


@inlined
def _firmest(
    nodes: Indices, links: Indices, bonds: Floats, spins: Spins, node: int
) -> tuple[int, float]:
    """The neighbour with the strongest satisfied bond, and that bond's share of the strength.

    A node that gains by flipping is flipped first, so it has such a bond.
    """
    total = field = highest = lowest = 0.0
    up = down = link = nodes[node, _HEAD]
    while link != _NONE:
        pull = bonds[link >> 1] * spins[links[link, _TARGET]]
        total += abs(pull)
        field += pull
        up, highest = (link, pull) if pull > highest else (up, highest)
        down, lowest = (link, pull) if pull < lowest else (down, lowest)
        link = links[link, _NEXT]
    if field * spins[node] < 0:
        spins[node] = -spins[node]
    if spins[node] > 0:
        return links[up, _TARGET], highest / total
    return links[down, _TARGET], -lowest / total


@kernel()
def decimate(n_nodes: int, ends: Indices, strengths: Floats, random: Array) -> Spins:
    """Spins with `sum strengths s s` over the distinct edges `ends` at least that of all up.

    Edges of no strength are passed over.
    """
    # Loops fill the arrays, as np.zeros and its kind would each be compiled too.
    nodes, links = np.empty((n_nodes, 2), np.int32), np.empty((2 * len(ends) + 1, 3), np.int32)
    leaders, pulls = np.empty((n_nodes, 3), np.int32), np.empty((n_nodes, 3))
    spins, bonds = np.empty(n_nodes, np.int8), np.empty(len(ends))
    removed, n_removed = np.empty(n_nodes, np.int32), 0
    waiting, n_waiting = np.empty(n_nodes, np.int32), n_nodes
    for new in range(n_nodes):
        nodes[new, _HEAD], nodes[new, _DEGREE], spins[new] = _NONE, 0, 1
        for slot in range(3):
            leaders[new, slot], pulls[new, slot] = 0, 0
        slot = new - random_below(random, min(new + 1, _SHUFFLE_WINDOW))
        waiting[new] = waiting[slot]
        waiting[slot] = new
    for edge in range(len(ends)):
        bonds[edge] = strengths[edge]
        if bonds[edge] != 0:
            _attach(nodes, links, 2 * edge, ends[edge, 0], ends[edge, 1])
            _attach(nodes, links, 2 * edge + 1, ends[edge, 1], ends[edge, 0])
    touched = np.empty(3 * n_nodes + 2 * len(ends) + 1, np.int32)
    needed = 2.0  # the first pass makes exact steps only
    while n_waiting:
        n_left = 0
        for place in range(n_waiting):
            node = waiting[place]
            if nodes[node, _DEGREE] == _NONE:
                continue
            touched[0], n_touched = node, 1
            if nodes[node, _DEGREE] > 3:
                leader, share = node, 0.0
                if needed < 1 and nodes[node, _DEGREE] * needed < 8:
                    leader, share = _firmest(nodes, links, bonds, spins, node)
                if share < needed:
                    waiting[n_left] = node
                    n_left += 1
                    continue
                sign = spins[node] * spins[leader]
                leaders[node, 0], pulls[node, 0] = leader, sign
                link = nodes[node, _HEAD]
                while link != _NONE:
                    other, following = links[link, _TARGET], links[link, _NEXT]
                    _detach(nodes, links, link ^ 1, other)
                    if other != leader:
                        edge = link >> 1
                        _add_bond(nodes, links, bonds, edge, leader, other, sign * bonds[edge])
                    touched[n_touched] = other
                    n_touched += 1
                    link = following
                nodes[node, _DEGREE] = _NONE
                removed[n_removed] = node
                n_removed += 1
            while n_touched:
                n_touched -= 1
                other = touched[n_touched]
                degree = nodes[other, _DEGREE]
                if 0 <= degree <= 3:
                    _eliminate(nodes, links, bonds, other, leaders, pulls)
                    removed[n_removed] = other
                    n_removed += 1
                    for slot in range(degree):
                        touched[n_touched] = leaders[other, slot]
                        n_touched += 1
        n_waiting = n_left
        needed = min(0.5, 0.85 * needed)
    for place in range(n_nodes - 1, -1, -1):
        node, field = removed[place], 0.0
        for slot in range(3):
            field += pulls[node, slot] * spins[leaders[node, slot]]
        spins[node] = 1 if field > 0 or (field == 0 and random_below(random, 2)) else -1
    return spins
