"""Refusing a reading that explains too little of its scan."""

import numpy as np
from scipy import ndimage

from isingbench.errors import InputError
from isingbench.problems.ice.vertices import group_means
from isingbench.problems.mfm.images import sample
from isingbench.problems.mfm.layout import across
from isingbench.problems.mfm.moments.frame import SPAN_PIXELS
from isingbench.problems.mfm.reading import Reading
from isingbench.problems.mfm.search.fit import Fit

POOR_FIT = 0.7
"""A share of the phase's variance. Real scans that read right have 0.8 or more explained."""
MIN_EXPLAINED_SIGNAL = 0.55
"""Of the variance that is not noise."""
MAX_DOUBTFUL_SHARE = 0.1
"""Of the islands, if the fit is poor. If it is good, the default method allows twice as many."""
MAX_ODD_SHARE = 0.12
"""Of the islands, with no height. Gaps that were taken for islands have weak poles too."""
MIN_EXPLAINED_ALONE = 0.65
"""The same, for a phase with no height."""
_MAX_POLE_REACH, _MAX_POLE_WIDTH = 0.46, 0.175  # in edges; neighbours' poles are then one spot
_MAX_WIDTH_OVER_REACH = 0.53  # and then an island's own two are
_FREEDOM = 0.07  # more is asked of islands that no lattice holds in place
_DOUBTFUL_FROM_DUST = 5  # so many islands may be doubtful in however small a scan


def check_fit(reading: Reading, fit: Fit, tried: list[Fit], odd_share: float) -> None:
    """`odd_share` is that of the islands whose poles are not as the model has them."""
    has_height = fit.registration.frame.channels.height is not None
    # Noise alone lowers the share explained and leaves the moments certain. A wrong fit does not.
    explained, signal = fit.registration.explained, fit.registration.explained_signal
    is_poor = explained < POOR_FIT
    allowed = MAX_DOUBTFUL_SHARE * (1 if is_poor else 2) * len(reading.state)
    is_doubtful = reading.doubtful.sum() > max(allowed, _DOUBTFUL_FROM_DUST)
    if has_height:
        is_explained = signal >= MIN_EXPLAINED_SIGNAL + _FREEDOM * (fit.layout.fitted == "free")
    else:  # nothing else vouches for the islands
        is_explained = (
            signal >= MIN_EXPLAINED_ALONE
            and explained >= MIN_EXPLAINED_SIGNAL
            and odd_share <= MAX_ODD_SHARE
        )
    if is_explained and not (is_doubtful and (is_poor or reading.method == "poles")):
        return
    shares = (
        f"{each.name}, {each.registration.explained:.0%}" for each in tried if each is not fit
    )
    others = f" (also tried: {'; '.join(shares)})" if len(tried) > 1 else ""
    fix = (
        "give a sharper scan of bar-shaped islands, or --crop to a clean part"
        if has_height
        else "give the height file, then the phase file"
    )
    raise InputError(
        f"the islands found ({fit.name}) explain {reading.explained:.0%} of the phase, and "
        f"{reading.doubtful.mean():.0%} of them are doubtful{others}; {fix}"
    )


def check_poles_apart(fit: Fit) -> None:
    """Refuse a lattice that a phase alone suggests, unless each of its poles is a spot of its own.

    Broad or coinciding spots on a lattice of some size can draw any ordered picture, even a height.
    """
    frame, model = fit.registration.frame, fit.registration.model
    if frame.channels.height is not None or fit.layout.fitted == "free":
        return
    reach, width = model.reach * frame.share, model.width / SPAN_PIXELS * frame.share
    is_merged = reach > _MAX_POLE_REACH or width > min(
        _MAX_POLE_WIDTH, _MAX_WIDTH_OVER_REACH * reach
    )
    if is_merged or fit.is_squashed:
        fault = "have no separate poles" if is_merged else "are squashed, unless --size-um says why"
        raise InputError(
            f"the image was taken for a phase, and the islands found ({fit.name}) {fault}; "
            "give the height file, then the phase file"
        )


def check_shape(fit: Fit) -> None:
    """Refuse bars that are the arms of Y-shaped islands: joined in threes, and otherwise apart."""
    frame = fit.registration.frame
    if frame.channels.height is None:
        return
    bars, height = frame.layout.bars, ndimage.gaussian_filter(frame.height, 0.7)
    labels = ndimage.label(height > 0.6 * np.median(sample(height, bars.centres)))[0]
    owners = np.unique(sample(labels, bars.centres, order=0), return_inverse=True)[1]
    # Twice their angles cancel where three bars part evenly.
    doubled = np.column_stack([f(2 * np.arctan2(*bars.spans.T)) for f in (np.cos, np.sin)])
    sums = np.hypot(*(np.bincount(owners, each) for each in doubled.T))
    # So they do around a triangle, whose sides point past its middle.
    outward = bars.centres - group_means(bars.centres, owners)[owners]
    along, aside = (
        np.abs((outward * axes).sum(axis=1)) for axes in (bars.spans, across(bars.spans))
    )
    if (((np.bincount(owners) == 3) & (sums < 1))[owners] & (along > aside)).mean() > 0.5:
        raise InputError(
            f"the bars found ({fit.name}) are the arms of Y-shaped islands, which have no one "
            "moment; give a scan of bar-shaped islands"
        )
