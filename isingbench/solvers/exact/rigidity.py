"""Proving which spins keep their relative sign in every ground state.

The spins are held in classes that no known ground state splits. A small reward goes to every
broken pair within a class. If even that cannot lower the minimum, the classes are rigid.
Otherwise the minimum is a new ground state, which splits them further, or shows that the
reward was too large.
"""

import numpy as np

from isingbench.arrays import Array, Spins
from isingbench.solvers.exact.budget import Budget
from isingbench.solvers.exact.graph import Graph
from isingbench.solvers.exact.minimisation import Minimum, minimise

FIRST_REWARD = 1e-3
"""Of the mean weight."""


def rigid_classes(
    graph: Graph, ground: Spins, bound: int, tolerance: int, budget: Budget
) -> Array | None:
    """(nodes,): each node's class, or None if that could not be proven.

    Ground states are those within `tolerance` of the minimum, which lies between `bound` and the
    energy of `ground`, itself one of them. Only a state that is sure to be one splits a class.
    """
    lowest, known = graph.energy(ground), [ground]
    classes = graph.clusters(np.arange(len(graph.weights)))
    least_reward = 2 * tolerance + 2
    mean_weight = int(np.abs(graph.weights).sum()) / max(1, len(graph.weights))
    reward = max(least_reward, 2 * int(FIRST_REWARD * mean_weight / 2))
    while not budget.exhausted():
        tails, heads = _pairs_within(graph, classes)
        if not len(tails):
            return classes
        products = ground[tails] * ground[heads]
        rewarded = Graph.from_terms(
            graph.n_nodes,
            np.concatenate([graph.tails, tails]),
            np.concatenate([graph.heads, heads]),
            np.concatenate([graph.weights, products.astype(np.int64) * (reward // 2)]),
            graph.constant - len(tails) * (reward // 2),
        )
        ceiling = lowest + tolerance - reward  # for a ground state that breaks a pair
        minimum = _look_below(rewarded, ceiling, ground, budget)
        if minimum.bound > ceiling:
            return classes
        state = minimum.state
        broken = int((state[tails] * state[heads] != products).sum())
        excess = graph.energy(state) - lowest
        if not broken or rewarded.energy(state) > ceiling:
            break
        if lowest + excess <= bound + tolerance:
            for other in known:
                classes = _split(classes, graph, state, other)
            known.append(state)
        elif reward > least_reward:
            reward = max(least_reward, 2 * (excess // (8 * broken)))
        else:
            break
    return None


def _look_below(graph: Graph, ceiling: int, start: Spins, budget: Budget) -> Minimum:
    """A bound above `ceiling`, or a state below it that is at least a quarter of the way down."""

    def enough(energy: int) -> int:
        return min(ceiling + 1, ceiling - 4 * (ceiling - energy))

    return minimise(graph, enough, budget, start=start)


def _split(classes: Array, graph: Graph, first: Spins, second: Spins) -> Array:
    """Each region in which two ground states agree, or are opposite, flips alone at no cost."""
    regions = graph.clusters(graph.products(first) == graph.products(second))
    return np.unique(classes * graph.n_nodes + regions, return_inverse=True)[1]


def _pairs_within(graph: Graph, classes: Array) -> tuple[Array, Array]:
    """Pairs that hold each class together: its edges, and links between its separate pieces."""
    inside = classes[graph.tails] == classes[graph.heads]
    pieces = np.unique(graph.clusters(inside), return_index=True)[1]
    pieces = pieces[np.argsort(classes[pieces], kind="stable")]
    linked = classes[pieces[:-1]] == classes[pieces[1:]]
    return (
        np.concatenate([graph.tails[inside], pieces[:-1][linked]]),
        np.concatenate([graph.heads[inside], pieces[1:][linked]]),
    )
