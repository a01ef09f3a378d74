"""The best state of a graph found so far."""

from collections.abc import Callable

import numpy as np

from isingbench.arrays import Floats, Spins
from isingbench.solvers.exact.forests import descend, join
from isingbench.solvers.exact.graph import Graph


def rounded(graph: Graph, cut: Floats) -> Spins:
    """The state that agrees with a fractional cut on a tree of its most certain edges."""
    order = np.lexsort((-np.abs(graph.weights), -np.abs(cut - 0.5).round(6)))
    products = np.where(cut[order] > 0.5, -1, 1).astype(np.int8)
    return join(graph.n_nodes, graph.tails[order], graph.heads[order], products)[1]


class Incumbent:
    """Starts from the state that satisfies the heaviest spanning tree."""

    def __init__(self, graph: Graph, on_improvement: Callable[[Spins], None]) -> None:
        self._graph, self._on_improvement = graph, on_improvement
        self._keep(_settled(graph, rounded(graph, np.where(graph.weights > 0, 1.0, 0.0))))

    def offer(self, state: Spins) -> None:
        """Take from `state` every region in which it does better."""
        graph, state = self._graph, _settled(self._graph, state)
        labels = graph.clusters(graph.products(state) == graph.products(self.state))
        base = min(self.state, state, key=graph.energy)
        regions = graph.contracted(labels, base)
        child = base * _settled(regions, np.ones(regions.n_nodes, np.int8))[labels]
        if graph.energy(child) < self.energy:
            self._keep(child)

    def _keep(self, state: Spins) -> None:
        self.state, self.energy = state, self._graph.energy(state)
        self._on_improvement(state)


def _settled(graph: Graph, state: Spins) -> Spins:
    state = state.copy()
    descend(*graph.links, graph.weights, state)
    return state
