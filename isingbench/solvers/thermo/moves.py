"""Which moves suit a problem at each temperature. Each keeps the Boltzmann distribution."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.problems.model import Problem
from isingbench.solvers.kernels.replicas import Block, Model, prepare
from isingbench.solvers.kernels.temperatures import start_temperature
from isingbench.solvers.thermo.clusters import Pattern, flip_clusters
from isingbench.solvers.thermo.heat_bath import Terms, redraw_regions, work_area
from isingbench.solvers.thermo.regions import Regions, cover, rigid_groups

_SPARSE_WIDTH, _DENSE_WIDTH = 6, 8
_MAX_SPARSE_DEGREE = 12
_MAX_CLUSTER_DEGREE, _MAX_CLUSTER_FRUSTRATION = 32, 0.02
_MAX_COVERS, _MAX_COVERED_SPINS = 12, 40_000
_MIN_STIFFNESS = 0.8  # the typical local field over T, below which single flips are quick
_MAX_FLOAT32_FIELD = 4000.0  # in units of T: rounding then changes a probability by under 0.1%
_INFINITE = 1e30  # as a multiple of the couplings' unit, a temperature that float32 holds
_SWEEP_SHARE, _MAX_SWEEPS = 0.15, 16
_MIN_BLOCK_ROUNDS = 2000  # a move is left out where it would leave time for fewer
_COARSER = 0.85  # a new level has at most this share of the last one's groups, or a larger group
_MIN_NEW_GROUP = 16

# Seconds on one Zen 5 core for 64 lanes. To measure them again, time each call in `Moves.round`.
_ENTRY_SECONDS, _NEIGHBOUR_SECONDS = 2e-8, 3e-9
_CLUSTER_TERM_SECONDS = 2.5e-7
_ENERGY_TERM_SECONDS = 2e-9
_PYTHON_SECONDS = 4e-5


class Level(NamedTuple):
    """Regions of the groups that were rigid at an inverse temperature."""

    beta: float
    regions: Regions


@dataclass
class Moves:
    """A round is some sweeps of single flips, then perhaps clusters, then one cover of regions.

    The first level has single spins. `learn` adds coarser ones, and is not called once sampling
    has begun, so the moves never depend on the states that they act on.
    """

    model: Model
    terms: Terms
    field: float
    """The root mean square of the local field in a random state."""
    sweeps: int
    clusters: bool
    width: int
    seconds: float
    """Roughly, a round of one block with its energies."""
    levels: list[Level]

    @property
    def names(self) -> str:
        used = {"flips": True, "clusters": self.clusters, "regions": bool(self.levels)}
        return ", ".join(name for name, is_used in used.items() if is_used)

    @cached_property
    def _strongest_pull(self) -> float:
        """Of its neighbours on a spin. Above that temperature single flips mix fast (Dobrushin)."""
        return float(abs(self.model.problem.adjacency).sum(axis=1).max())

    def learn(
        self, words: Array, beta: float, random: np.random.Generator, stop: Callable[[], bool]
    ) -> None:
        """Add a level, if the 64 independent states at `beta` show larger groups than the last."""
        problem = self.model.problem
        if not self.width or beta * self.field < _MIN_STIFFNESS:
            return
        covers = min(_MAX_COVERS, max(2, _MAX_COVERED_SPINS // problem.n_spins))
        groups = np.arange(problem.n_spins)
        if self.levels:
            groups = rigid_groups(problem, words)
            sizes, last = np.bincount(groups), np.diff(self.levels[-1].regions.member_starts)
            has_grown = sizes.max() >= max(_MIN_NEW_GROUP, 2 * last.max())
            if len(sizes) == 1 or not (has_grown or len(sizes) <= _COARSER * len(last)):
                return
        if regions := cover(problem, groups, self.width, covers, random, stop):
            self.levels.append(Level(beta, regions))

    def work_area(self) -> Array:
        """For `round`. A thread needs its own."""
        return work_area(
            self.terms, max((one.regions.buckets.room for one in self.levels), default=0)
        )

    def cycle(self, hottest: float, coldest: float) -> list[Regions]:
        """What takes turns in a range of 1/T: single spins, and each nearby level."""
        if not self.levels or coldest < self.levels[0].beta:
            return []
        plain, *coarse = self.levels
        betas = [level.beta for level in coarse]
        first, last = np.searchsorted(betas, [hottest, coldest], side="right")
        near = coarse[max(0, first - 1) : last + 1] or [plain]
        return [regions for level in near for regions in (plain.regions, level.regions)]

    def round(
        self, block: Block, betas: Floats, cycle: list[Regions], number: int, area: Array
    ) -> None:
        """Move lane k of the block at the inverse temperature `betas[k]`."""
        problem, unit = self.model.problem, self.model.rows.unit
        scales = 1 / np.maximum(betas * unit, 1 / _INFINITE)
        # Metropolis in site order alone is periodic on some problems.
        heat_bath = not cycle and number % 2 == 0
        block.sweep(np.full(self.sweeps, unit), scales, heat_bath)
        state = block.words, block.streams, betas
        if self.clusters and number % 2 and betas.max() * self._strongest_pull > 1:
            coins = np.random.PCG64(block.streams[:2]).random_raw(problem.n_spins)
            flip_clusters(problem.pairs, problem.couplings, problem.fields, *state, coins)
        self.redraw(*state, cycle, number, area)

    def redraw(
        self,
        words: Array,
        streams: Array,
        betas: Floats,
        cycle: list[Regions],
        number: int,
        area: Array,
    ) -> None:
        """The cover of regions whose turn it is in round `number`."""
        if cycle:
            turn, place = divmod(number, len(cycle))
            regions = cycle[place]
            chosen = (turn + place // 2) % (len(regions.cover_starts) - 1)
            redraw_regions(self.terms, regions, chosen, words, streams, betas, area)


def cover_seconds(n_spins: float, n_pairs: float, width: int) -> float:
    """A cover visits a spin about twice, and its mean table is a quarter of the widest."""
    per_spin = _ENTRY_SECONDS * 2**width / 4 + _NEIGHBOUR_SECONDS * 2 * n_pairs / n_spins
    return 2 * n_spins * per_spin if width else 0.0


def typical_field(problem: Problem) -> float:
    """The root mean square of the local field in a random state; 1 if there is none."""
    return start_temperature(replace(problem, start_temperature=None))


def choose_moves(
    problem: Problem, pattern: Pattern, t_min: float, width: int | None, seconds: float
) -> Moves:
    """Clusters where little is frustrated; else regions, in an ice or on a sparse graph.

    `width` 0 leaves the regions out, and None leaves that to the problem and to `seconds`.
    """
    n_spins, degree = problem.n_spins, 2 * len(problem.pairs) / problem.n_spins
    reach = float((abs(problem.adjacency).sum(axis=1) + np.abs(problem.fields)).max()) or 1.0
    is_fine = reach > _MAX_FLOAT32_FIELD * t_min
    model = _with_float64(prepare(problem)) if is_fine else prepare(problem)
    size = n_spins + len(problem.pairs)
    cluster_seconds = _CLUSTER_TERM_SECONDS * size / 2  # they come in every other round
    clusters = pattern.frustration <= _MAX_CLUSTER_FRUSTRATION and degree <= _MAX_CLUSTER_DEGREE
    clusters &= _MIN_BLOCK_ROUNDS * cluster_seconds < seconds

    def region_seconds(width: int) -> float:
        return cover_seconds(n_spins, len(problem.pairs), width) * (1 + is_fine)

    if width is None:
        width = _SPARSE_WIDTH if degree <= _MAX_SPARSE_DEGREE else _DENSE_WIDTH
        suits = problem.ice is not None or degree <= _MAX_SPARSE_DEGREE
        needed = pattern.frustration > 0 or not clusters
        width *= suits and needed and _MIN_BLOCK_ROUNDS * region_seconds(width) < seconds
    others = region_seconds(width) + clusters * cluster_seconds
    overhead, each = _ENERGY_TERM_SECONDS * size + _PYTHON_SECONDS, model.typical_sweep_seconds
    sweeps = min(_MAX_SWEEPS, math.ceil(max(_SWEEP_SHARE * others, 2 * overhead) / each))
    return Moves(
        model=model,
        terms=Terms.of(problem, reach, np.float64 if is_fine else np.float32),
        field=typical_field(problem),
        sweeps=sweeps,
        clusters=clusters,
        width=width,
        seconds=others + overhead + sweeps * each,
        levels=[],
    )


def _with_float64(model: Model) -> Model:
    """The model with rows that tell ties apart at any temperature. Whole numbers do already."""
    problem, rows = model.problem, model.rows
    if rows.weights.dtype != np.float32:
        return model
    bases = (problem.fields - problem.adjacency @ np.ones(problem.n_spins)) / rows.unit
    rows = rows._replace(weights=problem.adjacency.data / (rows.unit / 2), bases=bases)
    return replace(model, rows=rows, rounding_pays=False, sweep_seconds=2 * model.sweep_seconds)
