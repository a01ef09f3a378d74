"""Reading all moments at once, from the poles that neighbouring islands show together."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import logit

from isingbench.arrays import Array, Floats
from isingbench.problems.mfm.confidence import heavy_tailed_odds
from isingbench.problems.mfm.levelling import robust_spread
from isingbench.problems.mfm.registration import Registration
from isingbench.problems.mfm.sampling import north_probabilities
from isingbench.problems.mfm.splines import sample

_CHAINS = 12
_HEATS = np.concatenate([np.geomspace(2, 1.05, 15), np.ones(15)])
_MIN_VARIANCE = 0.01
_SCATTER_SHARE = 0.2


def joint_odds(registration: Registration, ends: Array | None, ice_prior: float) -> Floats:
    """(islands,): the log odds that each points along its span.

    `ends` holds the whole islands' vertices, which only `ice_prior` uses.
    """
    model, signs = registration.model, registration.signs
    overlaps, own = model.overlaps, model.overlaps.diagonal()
    projections = model.project(registration.phase)
    gain = _local_gain(model.bars.centres, signs * projections, signs * (overlaps @ signs))
    projections = projections / gain
    typical = float(np.median(own))
    signs = model.signs(projections)
    variance = max(robust_spread((projections - overlaps @ signs) / typical) ** 2, _MIN_VARIANCE)
    noise = (1 - _SCATTER_SHARE) * variance * typical
    generator = np.random.default_rng(0)
    chances = np.zeros(len(signs))
    for _ in range(_CHAINS):
        # Single flips cannot reverse a loop, so each chain starts from its own noisy fit.
        shaken = projections + np.sqrt(noise) * model.project(
            generator.standard_normal(model.shape)
        )
        chances += north_probabilities(
            overlaps.indptr.astype(np.int64),
            overlaps.indices.astype(np.int64),
            overlaps.data,
            projections,
            model.signs(shaken),
            noise,
            _SCATTER_SHARE * variance,
            np.array(np.empty((0, 2)) if ends is None else ends, np.int64),
            ice_prior,
            _HEATS,
            generator,
        )
    chances /= _CHAINS
    signs = np.where(chances < 0.5, -1.0, 1.0)
    odds = np.abs(logit(np.clip(chances, 1e-12, 1 - 1e-12)))
    alone = 1 + signs * (projections - overlaps @ signs) / np.maximum(own, typical / 2)
    disturbance = _disturbance(registration, signs * gain)
    cautious = np.maximum(heavy_tailed_odds(alone, variance * disturbance), 1e-6)
    return np.asarray(signs * np.minimum(odds / disturbance, cautious))


def _local_gain(centres: Floats, seen: Floats, expected: Floats) -> Floats:
    """(islands,): the strength of the islands around each. A tip's response changes as it wears."""
    neighbours = KDTree(centres).query(centres, min(80, len(centres)))[1]
    overall = max(seen.sum() / expected.sum(), 1e-300)
    local = seen[neighbours].sum(axis=1) / np.maximum(expected[neighbours].sum(axis=1), 1e-300)
    return np.asarray(np.clip(local, overall / 2, 2 * overall))


def _disturbance(registration: Registration, moments: Floats) -> Floats:
    """(islands,): the misfit around each, over the usual. It is 1 away from dust and streaks."""
    model = registration.model
    residual = (registration.phase - model.render(moments)) * ~model.hidden
    residual = ndimage.gaussian_filter(residual, model.width / 2)
    power = ndimage.gaussian_filter(residual**2, 1.5 * model.width)
    local = sample(power, model.bars.ends(model.reach)).mean(axis=1)
    return np.asarray(np.maximum(local / (1.5 * np.median(local) + 1e-300), 1))
