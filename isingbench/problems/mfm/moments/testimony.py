"""What the phase says of the places where islands may be: an island has a pole at each end."""

import numpy as np
from scipy import ndimage

from isingbench.arrays import Array, Floats
from isingbench.problems.mfm.images import sample
from isingbench.problems.mfm.layout import Bars
from isingbench.problems.mfm.moments.gibbs import local_gain
from isingbench.problems.mfm.moments.registration import Registration


class Testimony:
    """The strength of the poles at each of some `bars`, where a typical island has 1.

    By default they are the islands that were fitted.
    """

    def __init__(self, registration: Registration, bars: Bars | None = None) -> None:
        fitted, signs = registration.model, registration.signs
        seen = signs * fitted.project(registration.phase)
        self._model = model = fitted if bars is None else registration.model_of(bars)
        gain = local_gain(
            fitted.bars.centres, seen, signs * (fitted.overlaps @ signs), model.bars.centres
        )
        self._phase, self._gain = registration.phase, gain
        self._projections = model.project(registration.phase) / gain
        self._own = model.overlaps.diagonal()
        self.clearness: Floats = np.minimum(self._own / np.quantile(self._own, 0.75).clip(1e-12), 1)
        """(bars,): the share of each one's poles that neither dust nor the frame hides."""
        places = model.bars.grid(np.linspace(-1, 1, 5) * model.reach, np.zeros(1))[:, 0]
        self.buried: Floats = sample(registration.frame.dust * 1.0, places).mean(axis=1)
        """(bars,): the share of each one's length that lies under dust."""

    def unaided(self) -> Floats:
        """(bars,): the strengths that fit best, with nothing known of any island."""
        return np.abs(self._model.bounded_moments(self._projections, 1.1))

    def given(self, present: Array) -> Floats:
        """(bars,): each one's strength, if the others that are `present` have the usual one."""
        signs = self._model.signs(self._projections, present)
        left = self._projections - self._model.overlaps @ signs
        return np.asarray(np.abs(signs + left / np.maximum(self._own, 1e-12)))

    def lopsidedness(self, present: Array) -> Floats:
        """(bars,): what both ends show beyond the `present` islands. A speck is one lone pole."""
        model = self._model
        left = self._phase - model.render(model.signs(self._projections, present) * self._gain)
        return np.asarray(np.abs(model.pole_strengths(left, model.poles).mean(axis=1)) / self._gain)

    def is_borne_out(self, present: Array) -> Array:
        """(bars,): whether the phase at both ends has the pattern that the `present` ones give it.

        Dust, the stripes that flattening leaves, and closed loops of merged poles have not.
        """
        model = self._model
        drawn = model.render(model.signs(self._projections, present) * self._gain)
        seen, drawn = (
            (smooth := ndimage.gaussian_filter(image, model.width / 2))
            - ndimage.gaussian_filter1d(smooth, 2.5 * model.width, axis=1)
            for image in (self._phase, drawn)
        )
        shared, observed, expected = (
            sample(ndimage.gaussian_filter(product, model.width), model.poles)
            for product in (seen * drawn, seen**2, drawn**2)
        )
        is_alike = (shared > 0.55 * expected) & (shared**2 > 0.3 * observed * expected)
        return np.asarray(is_alike.all(axis=1))
