"""Gibbs sampling of the islands' moments, given the phase image."""

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.jit import kernel


@kernel()
def north_probabilities(
    starts: Array,
    neighbours: Array,
    overlaps: Floats,
    projections: Floats,
    first: Floats,
    noise: float,
    scatter: float,
    ends: Array,
    ice_prior: float,
    heats: Floats,
    generator: np.random.Generator,
) -> Floats:
    """(islands,): the chance of spin +1, averaged over the sweeps of one chain at heat 1.

    A strength is its spin plus normal scatter of variance `scatter`. The projections are
    `overlaps @ strengths` (a CSR matrix) plus noise of covariance `noise * overlaps`. A vertex of
    charge q has the prior weight exp(-ice_prior q^2 / 8). `heats` scales the noise in each sweep.
    """
    strengths, spins = first.copy(), np.sign(first)
    charges = np.zeros(2 * len(ends))
    for island in range(len(ends)):
        charges[ends[island, 0]] -= spins[island]
        charges[ends[island, 1]] += spins[island]
    totals, counted = np.zeros(len(first)), 0
    for heat in heats:
        counted += heat == 1
        for island in range(len(first)):
            own, left = 1e-12, projections[island]
            for slot in range(starts[island], starts[island + 1]):
                if neighbours[slot] == island:
                    own += overlaps[slot]
                else:
                    left -= overlaps[slot] * strengths[neighbours[slot]]
            estimate, variance = left / own, heat * noise / own
            odds = 2 * estimate / (variance + scatter)
            if island < len(ends):
                tail, head = ends[island, 0], ends[island, 1]
                odds += ice_prior * (charges[tail] - charges[head] + 2 * spins[island]) / 2
            chance = 1 / (1 + np.exp(-odds))
            spin = 1.0 if generator.random() < chance else -1.0
            if island < len(ends):
                charges[ends[island, 0]] -= spin - spins[island]
                charges[ends[island, 1]] += spin - spins[island]
            trust = scatter / (variance + scatter)
            deviation = np.sqrt(trust * variance) * generator.standard_normal()
            spins[island], strengths[island] = spin, spin + trust * (estimate - spin) + deviation
            totals[island] += chance * (heat == 1)
    return totals / counted
