"""Copies of a ladder of temperatures, with a replica on each rung."""

import math
from collections.abc import Iterator

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.solvers.kernels.exchanges import flip_overlap_clusters, gather, swap_neighbours
from isingbench.solvers.kernels.lanes import LANES
from isingbench.solvers.kernels.replicas import Block, Model

_ROUNDS_PER_HEAT_BATH = 8  # Metropolis in site order alone is periodic on some small problems
_CLUSTER_SITES_PER_STEP = 2**20


class Ensemble:
    """Parallel tempering. Its moves keep the Boltzmann distribution at every rung."""

    def __init__(
        self, model: Model, ladder: Floats, seed: np.random.SeedSequence, houdayer: bool
    ) -> None:
        """`ladder` holds rising temperatures. Copies come in pairs, as many as fill a block."""
        self.model, self.ladder, self._houdayer = model, ladder, houdayer
        rungs = len(ladder)
        replicas = rungs * max(2, LANES // rungs // 2 * 2)
        self.seats = np.arange(replicas).reshape(rungs, -1)
        self.blocks = [
            Block(model, seed.spawn(1)[0], min(LANES, replicas - first))
            for first in range(0, replicas, LANES)
        ]
        self.words = np.array([block.words for block in self.blocks])
        for block, row in zip(self.blocks, self.words, strict=True):
            block.words = row
        self.energies = np.zeros(replicas)
        self.rounds = 0
        # Enough sweeps to outweigh the energies that the swaps need, and Python's own time.
        overhead = 2 * self.blocks[0].energy_seconds + 3e-5
        self.sweeps_per_round = math.ceil(overhead / model.typical_sweep_seconds)
        self._random = np.random.default_rng(seed)
        self._symmetric = not model.problem.fields.any()
        self._scales = np.ones((len(self.blocks), LANES))
        self._refusals, self._offers = np.zeros(rungs - 1), 0

    def round(self, sweeps: int) -> Iterator[None]:
        """Sweeps, cluster moves and swaps. It yields between steps, where it may be dropped."""
        hottest = self.ladder[-1]
        self._scales.reshape(-1)[self.seats] = self.ladder[:, None] / hottest
        self.rounds += 1
        for block, scales in zip(self.blocks, self._scales, strict=True):
            block.sweep(np.full(sweeps, hottest), scales, self.rounds % _ROUNDS_PER_HEAT_BATH == 0)
            yield
        if self._houdayer:
            yield from self._flip_clusters()
        self.energies = np.concatenate([block.energies() for block in self.blocks])
        # Even and odd gaps take turns, so a replica tends to keep its direction on the ladder.
        uniforms, parity = self._random.random(self.seats.shape), self.rounds % 2
        betas, energies = hottest / self.ladder, self.energies / hottest
        swap_neighbours(self.seats, betas, energies, parity, uniforms, self._refusals)
        self._offers += self.seats.shape[1]

    def swap_rates(self) -> Floats:
        """(rungs - 1,): the share of swaps accepted at each gap, since the rungs last moved."""
        return 1 - self._refusals / self._offers if self._offers else self._refusals * np.nan

    def respace(self) -> None:
        """Move the inner rungs so that all gaps refuse alike, after Syed et al. (2022)."""
        barrier = np.concatenate([[0], np.cumsum(1.02 - self.swap_rates())])  # no gap is free
        even = np.linspace(0, barrier[-1], len(barrier))
        inner = np.exp(np.interp(even[1:-1], barrier, np.log(self.ladder)))
        self.ladder = np.concatenate([self.ladder[:1], inner, self.ladder[-1:]])
        self._refusals[:], self._offers = 0, 0

    def coldest_words(self, count: int) -> Array:
        """The words of the `count` coldest replicas, up to 64, in order of temperature."""
        return gather(self.words, self.seats.reshape(-1)[:count])

    def _flip_clusters(self) -> Iterator[None]:
        """On the colder half of the ladder; higher up, the clusters span the graph."""
        colder, rows = self.seats[: (len(self.seats) + 1) // 2], self.model.rows
        pairs = self._random.permuted(colder, axis=1).reshape(-1, 2)
        n_spins = self.words.shape[1]
        step = _CLUSTER_SITES_PER_STEP // n_spins + 1
        for first in range(0, len(pairs), step):
            some = pairs[first : first + step]
            coins = self._random.bit_generator.random_raw((len(some), n_spins // 64 + 1))
            flip_overlap_clusters(
                rows.starts, rows.neighbours, self.words, some, coins, self._symmetric
            )
            yield
