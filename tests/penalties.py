"""QUBOs whose constraints are penalties, as their users write them, most with a known optimum."""

import math
from itertools import combinations

import numpy as np

from isingbench.problems.binary import from_binary
from isingbench.problems.model import Problem


def qubo(matrix, offset=0.0):
    """The problem `x' matrix x + offset`."""
    first, second = np.nonzero(upper := np.triu(matrix + matrix.T, 1))
    pairs, terms = np.column_stack([first, second]), upper[first, second]
    return from_binary(
        Problem.from_terms(len(matrix), pairs, terms, fields=np.diag(matrix), offset=offset)
    )


def dense_qubo(n, seed, density=0.5):
    """Beasley's and Palubeckis's kind, with no constraint: whole terms from -100 to 100."""
    random = np.random.default_rng(seed)
    terms = random.integers(-100, 101, (n, n), np.int8)
    upper = np.triu(terms * (random.random((n, n), np.float32) < density), 1)
    return qubo(2.0 * upper + np.diag(np.diag(terms)))


def constrained(costs, rows, totals, penalty):
    """`x' costs x + penalty |rows x - totals|^2`."""
    squares = rows.T @ rows - 2 * np.diag(totals @ rows)
    return qubo(costs + penalty * squares, penalty * totals @ totals)


def independent_set(n, edges, penalty=2, weights=1.0):
    edges = np.unique(np.sort(edges, axis=1), axis=0)
    return from_binary(Problem.from_terms(n, edges, penalty, fields=-weights))


def model_rb(groups, size, seed, penalty=2):
    """Xu and Li's model RB at its threshold, with a planted set, and the optimum -`groups`."""
    random, tightness = np.random.default_rng(seed), 0.25
    planted = random.integers(size, size=groups)
    within = np.array(list(combinations(range(size), 2)))
    edges = [within + size * group for group in range(groups)]
    for _ in range(round(-math.log(size) * groups / math.log(1 - tightness))):
        a, b = random.choice(groups, 2, replace=False)
        allowed = np.delete(np.arange(size**2), planted[a] * size + planted[b])
        banned = random.choice(allowed, round(tightness * size**2), replace=False)
        edges.append(np.column_stack([a * size + banned // size, b * size + banned % size]))
    shuffled = random.permutation(groups * size)[np.concatenate(edges)]
    return independent_set(groups * size, shuffled, penalty), -groups


def assignment(flows, distances, penalty=None):
    """The quadratic assignment problem: bit `i n + k` puts facility i in place k."""
    n = len(flows)
    rows = np.vstack([np.kron(np.eye(n), np.ones(n)), np.kron(np.ones(n), np.eye(n))])
    penalty = penalty or flows.sum(axis=1).max() * distances.max()
    return constrained(np.kron(flows, distances), rows, np.ones(2 * n), penalty)


def planted_assignment(n, seed):
    """Flows that fall as the planted distances rise, so no other order of them costs less."""
    random = np.random.default_rng(seed)
    distances = np.triu(random.integers(1, 100, (n, n)), 1)
    distances += distances.T
    flows = (100 - distances) // 10 * (distances > 0)
    order = random.permutation(n)
    return assignment(flows[order][:, order], distances), float((flows * distances).sum())


def colouring(n, colours, degree, seed, penalty=4):
    """A graph with a planted colouring. The energy counts the edges within a colour."""
    random = np.random.default_rng(seed)
    planted, edges = random.permutation(n) % colours, random.integers(n, size=(4 * n * degree, 2))
    edges = np.unique(np.sort(edges[planted[edges[:, 0]] != planted[edges[:, 1]]]), axis=0)
    edges = random.permutation(edges)[: n * degree // 2]
    clashes = (edges[:, None] * colours + np.arange(colours)[:, None]).reshape(-1, 2)
    one_hot = np.arange(n)[:, None, None] * colours + list(combinations(range(colours), 2))
    pairs = np.concatenate([clashes, one_hot.reshape(-1, 2)])
    terms = np.where(np.arange(len(pairs)) < len(clashes), 1, 2 * penalty)
    bits = Problem.from_terms(n * colours, pairs, terms, fields=-penalty, offset=penalty * n)
    return from_binary(bits), 0.0


def knapsack(n, seed, heaviest=100):
    """Items and binary slack, and the optimum by dynamic programming."""
    random = np.random.default_rng(seed)
    weights, values = random.integers(1, heaviest + 1, (2, n))
    capacity = int(weights.sum() // 2)
    best = np.zeros(capacity + 1)
    for weight, value in zip(weights, values, strict=True):
        best[weight:] = np.maximum(best[weight:], best[:-weight] + value)
    slack = 2 ** np.arange(capacity.bit_length())
    costs = np.diag(np.append(-values, 0 * slack)).astype(float)
    rows = np.append(weights, slack)[None].astype(float)
    return constrained(costs, rows, np.array([capacity]), values.max() + 1), -best[-1]
