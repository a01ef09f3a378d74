"""Refusing a phase image that does not belong to the islands that were found."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from skimage.transform import resize

from isingbench.arrays import Floats
from isingbench.errors import InputError
from isingbench.problems.mfm.images import inside, sample
from isingbench.problems.mfm.moments.frame import SPAN_PIXELS
from isingbench.problems.mfm.moments.offsets import end_contrasts
from isingbench.problems.mfm.moments.registration import Registration, register

MIN_EXPLAINED = 0.2
_SCREENED_ISLANDS = 400


def check_match(registration: Registration) -> None:
    """Refuse a phase image whose poles are not at these islands' ends."""
    centred = np.array([registration.frame.relief.ravel(), registration.frame.local_phase.ravel()])
    (heights, shared), (_, phases) = centred @ centred.T
    prominence, explained = _prominence(registration), registration.explained
    if shared**2 > 0.5 * heights * phases and (explained < 0.6 or prominence < 2):
        raise InputError(
            "the phase image repeats the height and shows no poles; "
            "give the lift pass as the phase, or choose it with --phase-channel"
        )
    needed = 1.2 + 2.5 / np.sqrt(len(registration.signs))
    if not (prominence > needed and explained > MIN_EXPLAINED):
        raise InputError(
            "the images do not match: the phase shows no poles at the ends of the islands in the "
            "height; give two channels of one scan, or choose another --phase-channel"
        )


def check_orientation(fitted: Registration) -> None:
    """Refuse a phase image that fits clearly better once it is mirrored or turned.

    A lattice is nearly its own mirror image, so such a phase still has poles at most islands' ends.
    """
    phase, layout = fitted.frame.phase, fitted.frame.layout
    smooth = ndimage.gaussian_filter(fitted.frame.local_phase, 0.1 * SPAN_PIXELS)
    scores = [end_contrasts(image, layout, _SCREENED_ISLANDS).max() for image in _turns(smooth)]
    if (best := int(np.argmax(scores))) == 0:
        return
    ours = fitted.explained
    channels = fitted.frame.channels
    channels = replace(channels, saturation=_turns(channels.saturation)[best])
    theirs = register(replace(fitted.frame, channels=channels, phase=_turns(phase)[best])).explained
    if theirs - ours > max(0.015, 0.15 * (1 - ours)):
        raise InputError(
            f"the images do not match: the poles explain {ours:.0%} of the phase, but {theirs:.0%} "
            "once it is mirrored or turned; export both channels the same way round"
        )


def _turns(image: Floats) -> list[Floats]:
    """The image, then the seven other ways to lay it in its frame."""
    transposed = resize(image.T, image.shape, order=1, mode="edge", anti_aliasing=False)
    return [each[::y, ::x] for each in (image, transposed) for y in (1, -1) for x in (1, -1)]


def _prominence(registration: Registration) -> float:
    """The contrast between the islands' ends, over that of islands dropped anywhere nearby."""
    model = registration.model
    smooth = ndimage.gaussian_filter(registration.frame.unfitted, 0.7 * model.width)
    ends = model.poles
    drops = np.random.default_rng(0).uniform(-2, 2, (1 + 8000 // len(ends), len(ends), 1, 2))

    def contrast(points: Floats) -> float:
        seen = points[inside(points, model.shape).all(axis=-1)]
        return float(np.abs(np.diff(sample(smooth, seen))).sum() / max(len(seen), 1))

    return contrast(ends) / (contrast(ends + drops * SPAN_PIXELS) or np.inf)
