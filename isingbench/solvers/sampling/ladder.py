"""A family as finite-size scaling needs it: the sizes that suit its order, and their systems."""

import math
from collections.abc import Sequence
from copy import copy
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import connected_components, dijkstra, minimum_spanning_tree

from isingbench.errors import InputError
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Declined, Sizes
from isingbench.solvers.sampling import layout
from isingbench.solvers.sampling.suitability import MIN_SIZE, TOO_SMALL
from isingbench.solvers.sampling.system import LANES, Order, System, mean_field_temperature

_MIN_COUNTED_LENGTH = 6  # where the size counts spins, which come in no whole cells
_MIN_PATCH = 500  # spins: smaller ones differ more by their edges than by their size
_PATCHES_PER_DOUBLING = 7  # of the length: enough to measure their scatter, and average it
_MIN_WIDTH, _ASPECT_EXPONENT = 2.5, 0.65
"""A size needs that many cells across, once correlations are made isotropic. Their aspect goes as
that power of the couplings' ratio: within 15% of Onsager's sinh(2 J / Tc), for ratios up to 50."""
_MAX_TRIES = 12  # sizes tried near one that the family lacks
_NO_SIZES = "the family has too few small sizes for scaling; let it make those from L=4 to 16"


class Ladder:
    """Sizes are the family's own. A length is the size, or its root where that counts spins."""

    def __init__(self, problem: Problem, sizes: Sizes) -> None:
        self.unit = float(abs(problem.couplings).max())
        self._build = sizes.build
        # A copy's spins may be in another order, or lack their places, so it is built anew too.
        self._members: dict[int, Problem | None] = {}
        self._systems: dict[tuple[int, Order], System] = {}
        self.counts_spins = self.is_raised = False
        small = self._near(MIN_SIZE) or sizes.size
        large = self._near(2 * small, above=small) or sizes.size
        if _count_copies(self.member(large)) > _count_copies(self.member(small)) > 1:
            # Uncoupled layers order one by one, and their sum would show nothing of it.
            self._build = lambda size, instance: _first_piece(sizes.build(size, instance))
            self._members = {}
        spins = self.member(large).n_spins / self.member(small).n_spins
        self.dim = round(math.log(spins) / math.log(large / small)) if large != small else 0
        """0 where the size does not change the number of spins."""
        if self.dim == 1 and not self._is_a_chain():
            self.counts_spins, self.dim = True, 2
        elif self.dim and sizes.size < MIN_SIZE:
            raise Declined(TOO_SMALL)
        self.own_length, self._first = self.length(sizes.size), small

    def member(self, size: int) -> Problem:
        """The problem's own instance, at a size that the family has."""
        if (found := self._members.get(size)) is None:
            found = self._members[size] = self._build(size, 0)
        return found

    def length(self, size: int) -> float:
        return math.sqrt(size) if self.counts_spins else size

    @property
    def size_name(self) -> str:
        return "n" if self.counts_spins else "L"

    def label(self, size: int) -> str:
        return f"{self.size_name}={size}"

    @cached_property
    def is_ensemble(self) -> bool:
        size = self._near(max(self._first, 36)) if self.counts_spins else self._first
        size = size or self._first
        return self._build(size, 1).model_hash != self.member(size).model_hash

    @cached_property
    def is_patchy(self) -> bool:
        """Whether each size has an edge of another shape, which scatters it about the trend."""
        degrees = np.diff(self.member(self.probes[1]).adjacency.indptr)
        return self.counts_spins and not self.is_ensemble and bool(np.ptp(degrees))

    @cached_property
    def period(self) -> int:
        """What a side must be a multiple of, for the order to fit on the torus.

        The mean-field temperature is lower at the sizes on which it does not fit.
        """
        if self.counts_spins or not all(map(self._has, range(4, 7))):
            return 1
        if self.is_ensemble or self.dim > 3:
            return 2
        if all(self.member(size).couplings.max() < 0 for size in (4, 5)):
            return 1
        at = {n: mean_field_temperature(self.member(n)) for n in range(4, 10) if self._has(n)}
        slack = 1e-4 * at[6]
        if all(at[6] > at.get(size, math.inf) + slack for size in (4, 5, 7, 8)):
            return 3 if at.get(9, 0) > (at[6] + at[8]) / 2 else 6
        if at[5] < min(at[4], at[6]) - slack:
            return 4 if at[6] < min(at[4], at.get(8, 0)) - slack else 2
        return 1

    @cached_property
    def probes(self) -> tuple[int, int]:
        """The two small sizes on which a crossing is first looked for."""
        step = self.period if self.period > 1 else 2
        first = _MIN_COUNTED_LENGTH if self.counts_spins else math.ceil(MIN_SIZE / step) * step
        small = self._near(self._size(first), self.period) or self._first
        if (large := self._larger(small)) is None:
            raise Declined(_NO_SIZES)
        return small, large

    @cached_property
    def least_length(self) -> float:
        """For scaling to hold, where strong bonds make chains or layers that weak ones join."""
        if self.counts_spins or self.dim < 2:
            return 0
        (_, small), (ratio, large) = (_strong_pieces(self.member(size)) for size in self.probes)
        is_extended = large > 1.4 * small and not self.is_ensemble
        return _MIN_WIDTH * ratio**_ASPECT_EXPONENT if is_extended else 0

    def stretched(self, at_most: float) -> "Ladder":
        """Starting from `least_length`, as far as that is `at_most`."""
        if (wanted := min(self.least_length, at_most)) <= self.probes[0]:
            return self
        step = max(2, self.period)
        small = self._near(math.ceil(wanted / step) * step, self.period)
        return (small and self._starting_at(small, math.inf)) or self

    def raised(self, max_length: float) -> "Ladder | None":
        """Without its smallest sizes: it starts from the larger of the `probes`, or above."""
        small = self.probes[1]
        if self.is_patchy:
            small = self._near(max(small, _MIN_PATCH)) or small
        return self._starting_at(small, max_length)

    def _starting_at(self, small: int, max_length: float) -> "Ladder | None":
        if (large := self._larger(small)) is None or self.length(large) > max_length:
            return None
        ladder = copy(self)
        ladder.probes, ladder.is_raised = (small, large), True
        return ladder

    def _larger(self, size: int) -> int | None:
        wanted = self._size(self.length(size) * (2 if self.dim < 3 else 1.5))
        return self._near(wanted, self.period, above=size)

    def rungs(self, largest: float, multiple: int) -> list[int]:
        """Sizes up to that length, each about 1.4 times the last unless `is_patchy`; 3 at least."""
        step = 1 if self.counts_spins else math.lcm(multiple, self.period)
        first = math.ceil(self.probes[0] / step) * step
        last = max(self._size(largest) // step * step, first + 2 * step)
        doublings = math.log2(self.length(last) / self.length(first))
        count = max(5, round((_PATCHES_PER_DOUBLING if self.is_patchy else 2) * doublings) + 1)
        sizes = {round(size / step) * step for size in np.geomspace(first, last, count)}
        return sorted(sizes) if len(sizes) > 4 else list(range(first, last + 1, step))

    def nearest(self, size: int, multiple: int, above: int) -> int | None:
        """That size of `rungs`, or the closest one that the family has."""
        return self._near(size, 1 if self.counts_spins else math.lcm(multiple, self.period), above)

    def system(self, size: int, order: Order, first_instance: int) -> System:
        """Of an ensemble, `LANES` instances from the one given."""
        if (size, order) in self._systems:
            return self._systems[size, order]
        instances: Sequence[Problem] = [self.member(size)]
        if self.is_ensemble:
            instances = [self._build(size, first_instance + lane) for lane in range(LANES)]
        places = self._locate(instances[0], size)
        system = System.of(instances, self.unit, order, places, self.length(size))
        if not self.is_ensemble:
            self._systems[size, order] = system
        return system

    @cached_property
    def _locate(self) -> layout.Locate:
        size = self.probes[1]
        if self.counts_spins or self.member(size).n_spins % size**self.dim:
            return layout.by_geometry
        return layout.way_to_locate(self.member(size), size, self.dim)

    def _size(self, length: float) -> int:
        return round(length**2 if self.counts_spins else length)

    def _has(self, size: int) -> bool:
        if size not in self._members:
            try:
                self._members[size] = self._build(size, 0)
            except InputError:
                self._members[size] = None
        return self._members[size] is not None

    def _near(self, size: int, step: int = 1, above: int = MIN_SIZE - 1) -> int | None:
        middle = round(size / step) * step
        shifts = sorted(range(-_MAX_TRIES, _MAX_TRIES + 1), key=abs)
        tried = (middle + shift * step for shift in shifts)
        return next((each for each in tried if each > above and self._has(each)), None)

    def _is_a_chain(self) -> bool:
        """Whether the way from end to end grows as fast as the number of spins."""
        depths = []
        for size in list(filter(None, map(self._near, (32, 128, 512))))[-2:]:
            steps = dijkstra(abs(self.member(size).adjacency), indices=0, unweighted=True)
            depths.append(steps[np.isfinite(steps)].max() / size)
        return len(depths) == 2 and bool(depths[1] > 0.75 * depths[0])


def _strong_pieces(problem: Problem) -> tuple[float, int]:
    """The strongest bond over the weakest needed to join the spins, and the most joined without."""
    strengths = abs(problem.adjacency)
    needed = -minimum_spanning_tree(-strengths).data.max()
    labels = connected_components(strengths > 1.01 * needed, directed=False)[1]
    return float(strengths.max() / needed), int(np.bincount(labels).max())


def _count_copies(problem: Problem) -> int:
    """The problem's uncoupled pieces, if they all have the same number of spins; or else 1."""
    count, labels = connected_components(problem.adjacency, directed=False)
    return 1 if np.ptp(np.bincount(labels)) else int(count)


def _first_piece(problem: Problem) -> Problem:
    labels = connected_components(problem.adjacency, directed=False)[1]
    kept = labels == labels[0]
    inside, numbers = kept[problem.pairs[:, 0]], np.cumsum(kept) - 1
    pairs, couplings = numbers[problem.pairs[inside]], problem.couplings[inside]
    return Problem.from_terms(int(kept.sum()), pairs, couplings, fields=problem.fields[kept])
