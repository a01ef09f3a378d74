"""Choosing the cycle inequalities to add to the relaxation."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from isingbench.arrays import Array, Floats
from isingbench.solvers.exact.budget import Budget
from isingbench.solvers.exact.cycles import violated_cycles
from isingbench.solvers.exact.graph import Graph

EDGES_BETWEEN_CHECKS = 1_000_000
TOLL = 0.02


@dataclass(frozen=True)
class Cuts:
    """`matrix @ x >= limits` holds for every state, where x is 1 on the edges that it cuts."""

    matrix: csr_array
    limits: Array


def separate(graph: Graph, cut: Floats, suspects: Array, budget: Budget) -> Cuts:
    """Violated inequalities through the nodes `suspects`: short ones, then longer if too few."""
    n_links = 2 * len(graph.weights)
    reach = 8 * max(1, n_links // graph.n_nodes)
    lengths, terms = [np.zeros(1, np.int64)], [np.empty(0, np.int64)]
    while True:
        everywhere = reach >= 2 * n_links
        toll = 1e-9 if everywhere else TOLL  # with next to no toll, the search misses nothing
        waiting, found, effort = suspects, 0, 0
        while len(waiting) and not (found and effort > 100 * n_links) and not budget.exhausted():
            bounds, more, done, looked = violated_cycles(
                *graph.links, cut, waiting, reach, toll, min(EDGES_BETWEEN_CHECKS, 100 * n_links)
            )
            waiting, found, effort = waiting[done:], found + len(bounds) - 1, effort + looked
            budget.spent += 30 * looked
            lengths.append(np.diff(bounds))
            terms.append(more)
        cuts = _distinct(np.cumsum(np.concatenate(lengths)), np.concatenate(terms), len(cut))
        if everywhere or len(waiting) or 10 * len(cuts.limits) >= len(suspects):
            return cuts
        reach *= 4


def _distinct(bounds: Array, terms: Array, n_edges: int) -> Cuts:
    """One row for each cycle, which was found once from each of its nodes."""
    odd = terms & 1
    mixed = (terms.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    rows = np.sort(np.unique(np.add.reduceat(mixed, bounds[:-1]), return_index=True)[1])
    matrix = csr_array((1 - 2 * odd, terms >> 1, bounds), shape=(len(bounds) - 1, n_edges))[rows]
    matrix.sum_duplicates()
    return Cuts(matrix, 1 - np.add.reduceat(odd, bounds[:-1])[rows])
