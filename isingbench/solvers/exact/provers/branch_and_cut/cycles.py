"""Finding the odd-cycle inequalities that a fractional cut violates.

No state cuts an odd number of a cycle's edges. So for any odd set F of them,
`sum over F of (1 - x) + sum over the rest of x >= 1`. A violation is a path shorter than 1
between the two copies of a node in the doubled graph, where an edge either stays in its copy,
at length x, or crosses, at length 1 - x.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from isingbench.arrays import Array, Floats
from isingbench.jit import kernel
from isingbench.solvers.exact.budget import Budget
from isingbench.solvers.exact.graph import IntegerGraph, Links
from isingbench.solvers.exact.heap import pop, push

MIN_VIOLATION = 1e-5
SHORT_CYCLE = 8
"""A longer cycle is slow to find, so it is not looked for again from its further nodes."""
EDGE_STEPS, EDGES_BETWEEN_CHECKS = 30, 1_000_000
TOLL = 0.02  # added to each edge's length, so that cycles of few edges are found first


@dataclass(frozen=True)
class Cuts:
    """`matrix @ x >= limits` holds for every state, where x is 1 on the edges that it cuts."""

    matrix: csr_array
    limits: Array


def separate(graph: IntegerGraph, cut: Floats, sources: Array, budget: Budget) -> Cuts:
    """Violated inequalities through the nodes `sources`: short ones, then longer if too few."""
    n_links = 2 * len(graph.weights)
    reach = 8 * max(1, n_links // graph.n_nodes)
    lengths, terms = [np.zeros(1, np.int64)], [np.empty(0, np.int64)]
    while True:
        everywhere = reach >= 2 * n_links
        toll = 1e-9 if everywhere else TOLL  # with next to no toll, the search misses nothing
        waiting, found, effort = sources, 0, 0
        while len(waiting) and not (found and effort > 100 * n_links) and not budget.exhausted():
            bounds, more, done, looked = _violated_cycles(
                graph.links, cut, waiting, reach, toll, min(EDGES_BETWEEN_CHECKS, 100 * n_links)
            )
            waiting, found, effort = waiting[done:], found + len(bounds) - 1, effort + looked
            budget.spent += EDGE_STEPS * looked
            lengths.append(np.diff(bounds))
            terms.append(more)
        cuts = _distinct(np.cumsum(np.concatenate(lengths)), np.concatenate(terms), len(cut))
        if everywhere or len(waiting) or 10 * len(cuts.limits) >= len(sources):
            return cuts
        reach *= 4


def _distinct(bounds: Array, terms: Array, n_edges: int) -> Cuts:
    """One row for each cycle, which was found once from each of its nodes."""
    odd = terms & 1
    # Equal cycles have equal sums of their terms' SplitMix64 hashes.
    mixed = (terms.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    rows = np.sort(np.unique(np.add.reduceat(mixed, bounds[:-1]), return_index=True)[1])
    matrix = csr_array((1 - 2 * odd, terms >> 1, bounds), shape=(len(bounds) - 1, n_edges))[rows]
    matrix.sum_duplicates()
    return Cuts(matrix, 1 - np.add.reduceat(odd, bounds[:-1])[rows])


@kernel()
def _violated_cycles(
    links: Links, cut: Floats, sources: Array, reach: int, toll: float, effort: int
) -> tuple[Array, Array, int, int]:
    """Dijkstra from each source, until a cycle is found or `reach` edges have been looked at.

    The search prefers few edges, by adding `toll` to each. It ends early after `effort` edges.
    Returns where each cycle starts; their terms, as `2 * edge + (1 if in F)`; the number of
    sources done; and the number of edges looked at.
    """
    starts, neighbours, edges = links
    n_copies = 2 * (len(starts) - 1)
    keys, lengths = np.empty(n_copies), np.empty(n_copies)
    parents, arrivals = np.empty(n_copies, np.int64), np.empty(n_copies, np.int64)
    seen, marked = np.zeros(n_copies, np.int64), np.zeros(n_copies, np.int64)
    heap_keys, heap_items = np.empty(2 * reach + 2), np.empty(2 * reach + 2, np.int64)
    terms = np.empty(16 * len(sources) + 2 * n_copies, np.int64)
    covered = np.zeros(len(starts) - 1, np.bool_)
    bounds = np.zeros(len(sources) + 1, np.int64)
    n_cycles = looked = done = 0
    while done < len(sources) and looked < effort and bounds[n_cycles] + n_copies < len(terms):
        origin = 2 * sources[done]
        done += 1
        if covered[origin >> 1]:
            continue
        seen[origin], keys[origin], lengths[origin], parents[origin] = done, 0.0, 0.0, -1
        heap_keys[0], heap_items[0], size = 0.0, origin, 1
        left, best, near, far, bridge = reach, np.inf, -1, -1, -1
        while size and left > 0 and 2 * heap_keys[0] < best:
            key, copy = heap_keys[0], heap_items[0]
            size -= 1
            pop(heap_keys, heap_items, size)
            first, last = starts[copy >> 1], starts[(copy >> 1) + 1]
            if key > keys[copy] or last - first > left:
                continue
            left -= last - first
            for slot in range(first, last):
                for crossing in range(2):
                    step = 1 - cut[edges[slot]] if crossing else cut[edges[slot]]
                    length, onward = lengths[copy] + step, key + step + toll
                    target = 2 * neighbours[slot] + ((copy & 1) ^ crossing)
                    # By symmetry, the way on from here is the mirror of a way already found.
                    if (
                        seen[target ^ 1] == done
                        and length + lengths[target ^ 1] < 1 - MIN_VIOLATION
                        and onward + keys[target ^ 1] < best
                    ):
                        best, near, far = onward + keys[target ^ 1], copy, target ^ 1
                        bridge = 2 * edges[slot] + crossing
                    if length < 0.5 and (seen[target] != done or onward < keys[target]):
                        seen[target], keys[target], lengths[target] = done, onward, length
                        parents[target], arrivals[target] = copy, 2 * edges[slot] + crossing
                        push(heap_keys, heap_items, size, onward, target)
                        size += 1
        looked += reach - left
        if near < 0:
            continue
        # The two ways share their beginning, which is no part of the cycle.
        copy = near
        while copy >= 0:
            marked[copy], copy = done, parents[copy]
        end = bounds[n_cycles]
        terms[end] = bridge
        while marked[far] != done:
            end += 1
            covered[far >> 1] |= end - bounds[n_cycles] > SHORT_CYCLE
            terms[end], far = arrivals[far], parents[far]
        while near != far:
            end += 1
            covered[near >> 1] |= end - bounds[n_cycles] > SHORT_CYCLE
            terms[end], near = arrivals[near], parents[near]
        n_cycles += 1
        bounds[n_cycles] = end + 1
    return bounds[: n_cycles + 1], terms[: bounds[n_cycles]], done, looked
