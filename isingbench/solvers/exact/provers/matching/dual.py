"""The cheapest set of bonds to break, by minimum-weight matching on the graph of faces.

Every state breaks an odd number of the bonds around a frustrated face, and an even number around
any other. The cheapest such set is therefore a bound, and on a planar graph it is a state's.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_matrix, csr_array
from scipy.sparse.csgraph import connected_components, dijkstra, reverse_cuthill_mckee

from isingbench.arrays import Array, Spins
from isingbench.solvers.exact.budget import Budget
from isingbench.solvers.exact.graph import IntegerGraph, Links, join
from isingbench.solvers.exact.provers.matching.joining import joining_edges
from isingbench.solvers.exact.provers.matching.rounding import round_sizes

EDGE_STEPS, MATCHING_STEPS = 3000, 3e5
CLOSED_EDGES, CLOSED_STEPS = 45_000, 2.5e8
"""With no long boundary to end on, as on a torus, the last paths take these steps more at this
size, and the time grows steeply. To measure it again, time `spin-glass:L=150` and `L=300`."""
MAX_MATCHINGS, MAX_DISPUTED_EDGES = 16, 200
"""More disputed edges mean more ties than holding one at a time can settle."""
ICE_LIKE_SHARE, HEAD_START_MATCHINGS = 0.6, 30
"""A glass has half of its faces frustrated. With far more there are ties everywhere, which slow
matching down, and the LP is often tight at once. So it goes first."""
NO_EDGES = np.empty(0, np.int64)


@dataclass(frozen=True)
class Matched:
    broken: Array
    """(edges,): whether each bond is broken."""
    bound: int


@dataclass(frozen=True)
class Paths:
    """The edges that a matching may use."""

    edges: Array
    links: Links
    outlets: Array
    """(faces,): the largest face connected to each. Its parity follows from the others', so it can
    be PyMatching's boundary, which is many times faster than a node with so many edges."""
    radius: float
    """The furthest that a face is from its outlet, which no region of a matching outgrows."""


class Dual:
    """`faces` (edges, 2) may be any cycles, so long as each edge lies on two."""

    def __init__(self, graph: IntegerGraph, faces: Array, budget: Budget) -> None:
        faces = _renumbered(faces)
        self.graph, self.faces, self.budget = graph, faces, budget
        self.n_faces = int(faces.max()) + 1
        self.sizes = np.abs(graph.weights)
        self.steps = MATCHING_STEPS + EDGE_STEPS * len(faces) * (1 + len(faces) / 1e6)
        """What one matching takes."""
        self._frustrated = self._odd_faces(graph.weights > 0)
        is_ice_like = self._frustrated.sum() > ICE_LIKE_SHARE * self.n_faces + math.sqrt(
            self.n_faces
        )
        self.wait = HEAD_START_MATCHINGS * self.steps if is_ice_like else 0.0
        """Steps that other methods should have first."""
        keys = np.minimum(*faces.T) * self.n_faces + np.maximum(*faces.T)
        # Of the edges between two faces only the lightest is ever broken, and no bridge is.
        order = np.argsort(keys, kind="stable")
        firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        least = np.minimum.reduceat(self.sizes[order], firsts)
        order = order[self.sizes[order] == np.repeat(least, np.diff(firsts, append=len(order)))]
        order = order[np.diff(keys[order], prepend=-1) > 0]
        self._edges = order[faces[order, 0] != faces[order, 1]]
        if len(faces) > CLOSED_EDGES / 4:
            # By outlet, the edges of its piece: one piece's long boundary is no help to another.
            edges = np.bincount(self._all_paths.outlets[faces[:, 0]], minlength=self.n_faces)
            closed = edges[4 * np.bincount(faces.ravel()) ** 2 < edges]
            self.steps += CLOSED_STEPS * float(((closed / CLOSED_EDGES) ** 3.5).sum())

    def state(self, broken: Array, order: Array | slice = slice(None)) -> Spins:
        """The state that breaks these bonds; where none does, those first in `order` prevail."""
        graph = self.graph
        products = np.where((graph.weights > 0) ^ broken, -1, 1).astype(np.int8)
        return join(graph.n_nodes, graph.tails[order], graph.heads[order], products[order])[1]

    def broken_by(self, state: Spins) -> Array:
        return np.asarray((self.graph.weights > 0) == (self.graph.products(state) > 0))

    def energy(self, broken: Array) -> int:
        return self.graph.floor + 2 * int(self.sizes[broken].sum())

    def matchings(self, is_enough: Callable[[int], bool]) -> Iterator[Matched]:
        """Matchings with a rising bound on all states, until that is enough.

        Weights that do not fit are rounded in favour of every change to the last matching. If it
        still wins, it is exact. If not it has a near tie, and an edge of that is held each way.
        """
        waiting: list[tuple[int, Array, Array | None]] = [(self.graph.floor, NO_EDGES, None)]
        closed: list[int] = []
        for _ in range(MAX_MATCHINGS):
            if not waiting or not self.budget.can_afford(self.steps):
                return
            bound, held, rival = waiting.pop()
            if rival is not None and is_enough(bound):
                closed.append(bound)
                continue
            found = self.match(held, rival)
            if found is None:
                continue
            bound, broken = max(bound, found.bound), found.broken
            disputed = NO_EDGES if rival is None else np.flatnonzero(broken != rival)
            if bound >= self.energy(broken) or is_enough(bound):
                closed.append(bound)
            elif rival is None or self._is_far_lighter(broken, rival):
                waiting.append((bound, held, broken))
            elif 0 < len(disputed) <= MAX_DISPUTED_EDGES:
                held = np.append(held, disputed[self.sizes[disputed].argmax()])
                waiting += [(bound, held, broken), (bound, held, rival)]
            else:
                closed.append(bound)  # it stays on record, so nothing is claimed
            yield Matched(broken, min(closed + [entry[0] for entry in waiting]))

    def _is_far_lighter(self, broken: Array, rival: Array) -> bool:
        """Whether weights rounded for `broken` would be much finer than they were for `rival`."""
        return bool(4 * self.sizes[broken].max(initial=0) < self.sizes[rival].max(initial=0))

    def match(self, held: Array, rival: Array | None) -> Matched | None:
        """The cheapest set in which the edges `held` are as in `rival`; None if there is none."""
        self.budget.spent += self.steps
        broken = np.zeros(len(self.sizes), bool)
        if rival is not None:
            broken[held] = rival[held]
        odd = self._frustrated ^ self._odd_faces(broken)
        if not odd.any():
            return Matched(broken, self.energy(broken))
        paths = self._paths_without(held) if len(held) else self._all_paths
        if (np.bincount(paths.outlets[odd > 0]) & 1).any():
            return None
        edges = paths.edges
        raised = None if rival is None else rival[edges]
        rounded = round_sizes(self.sizes[edges], raised, paths.radius)
        used = self._cheapest(paths, rounded.weights, odd, raised)
        bound = self.energy(broken) + 2 * rounded.least_cost(used)
        broken[edges[used]] = True
        return Matched(broken, bound)

    def _cheapest(self, paths: Paths, weights: Array, odd: Array, guess: Array | None) -> Array:
        """Which of the paths' edges form the cheapest set whose loose ends are the `odd` faces."""
        from pymatching import Matching

        ends, is_inner = self.faces[paths.edges], paths.outlets != np.arange(self.n_faces)
        inner = is_inner[ends]
        starts = np.append(0, np.cumsum(inner.ravel())[1::2])
        entries = np.ones(starts[-1], np.uint8), ends[inner], starts
        matching = Matching.from_check_matrix(
            csc_matrix(entries, shape=(self.n_faces, len(ends))),
            weights=weights * 1.0,
            faults_matrix=csc_matrix((0, len(ends)), dtype=np.uint8),
            use_virtual_boundary_node=True,
        )
        defects = (odd * is_inner).astype(np.uint8)
        pairs = -np.sort(-matching.decode_to_matched_dets_array(defects))
        used = joining_edges(paths.links, weights, is_inner, pairs)
        assert (self._odd_faces(paths.edges[used]) == odd).all()
        is_candidate = guess is not None and (self._odd_faces(paths.edges[guess]) == odd).all()
        is_tie = is_candidate and weights[guess].sum() == weights[used].sum()
        return np.asarray(guess if is_tie else used)

    def _odd_faces(self, edges: Array) -> Array:
        return np.bincount(self.faces[edges].ravel(), minlength=self.n_faces) & 1

    @cached_property
    def _all_paths(self) -> Paths:
        return self._paths_without(NO_EDGES)

    def _paths_without(self, held: Array) -> Paths:
        edges = self._edges[~np.isin(self._edges, held)]
        ends = self.faces[edges]
        lengths = csr_array((self.sizes[edges] * 1.0, tuple(ends.T)), shape=(self.n_faces,) * 2)
        count, pieces = connected_components(lengths, directed=False)
        ranks, faces = np.zeros(count, np.int64), np.arange(self.n_faces)
        np.maximum.at(
            ranks, pieces, np.bincount(ends.ravel(), None, len(faces)) * len(faces) + faces
        )
        outlets = ranks % self.n_faces
        radius = dijkstra(lengths, directed=False, indices=outlets, min_only=True).max()
        links = IntegerGraph(self.n_faces, ends[:, 0], ends[:, 1], self.sizes[edges]).links
        return Paths(edges, links, outlets[pieces], float(radius))


def _renumbered(faces: Array) -> Array:
    """With neighbours near each other in memory, which saves a matching a quarter of its time."""
    lengths = np.bincount(faces.ravel())
    is_outer = faces == lengths.argmax()
    inner = faces[~(is_outer[:, 0] | is_outer[:, 1])]
    ends = inner.ravel(), inner[:, ::-1].ravel()
    links = csr_array((np.ones(inner.size, bool), ends), shape=(len(lengths),) * 2)
    return np.asarray(np.argsort(reverse_cuthill_mckee(links, symmetric_mode=True))[faces])
