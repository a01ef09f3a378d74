"""Islands on the sites of a lattice or a design, as both channels testify to them."""

from dataclasses import replace

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.problems.mfm.layout import MIN_ISLANDS
from isingbench.problems.mfm.locate import presence
from isingbench.problems.mfm.locate.gaps import bridged
from isingbench.problems.mfm.locate.site_map import SiteMap, layout_of
from isingbench.problems.mfm.moments.frame import Channels
from isingbench.problems.mfm.moments.registration import Registration
from isingbench.problems.mfm.search.fit import Fit, fit_layout
from isingbench.problems.mfm.search.votes import levelled_against, witnessed

_REFITTED_SHARE = 0.03
"""Of the islands. If the phase adds or removes more, the poles are fitted again."""
_MAX_ROUNDS = 5  # each can add one ring of islands around the array
_SURE = 0.65  # of the phase explained, which vouches for bars that look uneven
_DOT_LENGTH = 0.35  # in edges
_HOPELESS = 0.25  # of the phase explained; the right sites have more even with half left out


def fit_sites(name: str, sites: SiteMap, channels: Channels) -> Fit | None:
    """The islands that the height and the phase show on these sites, unless they are no bars."""
    if channels.height is None:
        present, is_guessed = presence.tidied(sites, sites.core, None), False
    else:
        height = channels.height
        if sites.fitted == "honeycomb":
            channels = replace(channels, height=(height := _with_zigzags(sites, height)))
        sites, present = presence.on_ridges(sites, height)
        sunken = _sunken(sites, present) & ~present
        present, is_guessed = present | sunken, bool(sunken.any())
    if (present & sites.whole).sum() < MIN_ISLANDS:
        return None
    # An island that is left out of the fit leaves stray poles, which would confirm a false speck.
    covered = np.zeros_like(present)
    for done in range(_MAX_ROUNDS):
        fit = fit_layout(
            name, layout_of(sites, present | covered, np.zeros_like(present)), channels
        )
        earlier, registration = present, fit.registration
        if channels.height is None:
            sites, registration = _on_poles(sites, present, registration)
        verdict = witnessed(sites, present, channels, registration)
        sites, channels, present, gaps = (
            verdict.sites,
            verdict.channels,
            verdict.present,
            verdict.gaps,
        )
        if (present & sites.whole).sum() < MIN_ISLANDS:
            return None
        covered = earlier & verdict.buried
        changed = (present != earlier)[sites.whole].sum() / present.sum()
        has_grown = present.sum() > (1 + _REFITTED_SHARE) * earlier.sum()
        is_settled = not has_grown if done else changed <= _REFITTED_SHARE
        if is_settled or registration.explained < _HOPELESS:
            break
    if is_guessed and registration.explained < 2 * _HOPELESS:
        return None
    is_sure = registration.explained > _SURE and sites.bar_length > _DOT_LENGTH
    if not (
        is_sure or channels.height is None or presence.shows_bars(sites, present, channels.height)
    ):
        return None
    layout = layout_of(sites, present, gaps)
    fit = Fit(name, layout, registration.with_layout(layout))
    # Shakti ice looks like a square lattice with gaps, but has no poles amid its long islands.
    if gaps.any() and (longer := bridged(sites, present, gaps)):
        layout = layout_of(*longer)
        if registration.with_layout(layout).explained > fit.registration.explained:
            return fit_layout(name, layout, channels)
    return fit


def _with_zigzags(sites: SiteMap, height: Floats) -> Floats:
    """A honeycomb's height, levelled as if an island joined each two that are seen.

    A scan line along a zigzag of fat bars meets no substrate, and so sinks. That would leave the
    bars across the lines apart, as if in many small arrays, and draw the lattice off its place.
    """
    seen = sites.core & (sites.shares(presence.smoothed(height, sites)) > presence.PRESENT_SHARE)
    joined = seen | (sites.meeting(seen) > 0).all(axis=1)
    return levelled_against(sites, joined, height)[0] if joined.sum() >= MIN_ISLANDS else height


def _sunken(sites: SiteMap, present: Array) -> Array:
    """(sites,): those amid the array, in a family that lies along the lines and has vanished."""
    counts = np.bincount(sites.families, present)
    is_rare = (counts < 0.4 * counts.max())[sites.families]
    is_level = np.abs(sites.bars.spans[:, 1]) < 0.1 * sites.pitch
    return np.asarray(is_rare & is_level & (sites.meeting(present) > 0).all(axis=1))


def _on_poles(sites: SiteMap, present: Array, fitted: Registration) -> tuple[SiteMap, Registration]:
    """With no height, the islands lie where their poles do."""
    offsets = (
        fitted.model_of(sites.bars).bars.zoomed(1 / fitted.frame.zoom).centres - sites.bars.centres
    )
    length = min(2 * fitted.model.reach * fitted.frame.share + 0.1, 1)
    sites = replace(sites, rigid=sites.rigid + offsets[:, None], bar_length=length)
    layout = fitted.frame.layout
    count = len(layout.bars)
    layout = replace(layout, bars=fitted.model.bars[:count], clipped=fitted.model.bars[count:])
    return sites, replace(fitted, frame=replace(fitted.frame, layout=layout))
