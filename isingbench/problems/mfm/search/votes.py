"""Whether each site holds an island, by the votes of the height, the phase and the lattice.

A clear height has a vote of 1 either way, and clear poles half of that: an island may have lost
its poles to a vortex, and still be there.
"""

from dataclasses import dataclass, replace

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.problems.mfm.images import sample
from isingbench.problems.mfm.layout import MIN_ISLANDS, Bars
from isingbench.problems.mfm.levelling import relevelled
from isingbench.problems.mfm.locate import presence
from isingbench.problems.mfm.locate.drawing import nearest_bars
from isingbench.problems.mfm.locate.dust import votes_under_dust
from isingbench.problems.mfm.locate.gaps import designed_gaps
from isingbench.problems.mfm.locate.site_map import SiteMap, centred, enclosed
from isingbench.problems.mfm.moments.frame import Channels
from isingbench.problems.mfm.moments.registration import Registration
from isingbench.problems.mfm.moments.testimony import Testimony

_DESIGNED_GAP_VOTE = -1.1
_AMID_VOTE = 0.15  # for a buried site with islands at both ends, and against any other
_CLOSE_VOTE = 0.7  # a total nearer to zero has the height looked at again
_MIN_INNER_STRENGTH = 0.35  # of the poles of an island that no height shows
_DANGLING_VOTE = 0.2
_NO_POLES = 0.2
_VOUCHING_POLE = 0.5  # of the usual strength, at an island's weaker end
MAX_SECOND_LOOKS = 40
_STRAIGHT, _REACH = 0.75, 0.45  # a centre line, in bar lengths; the profile beside it, in edges
_PATCH_PIXELS = 12  # to an edge


@dataclass(frozen=True, eq=False)
class Verdict:
    """The sites, moved onto the ridges of a height that is levelled against their islands."""

    sites: SiteMap
    channels: Channels
    present: Array
    gaps: Array
    """(sites,): those that the design leaves empty."""
    buried: Array
    """(sites,): those that lie largely under a speck."""


def witnessed(
    sites: SiteMap, present: Array, channels: Channels, registration: Registration
) -> Verdict:
    """The islands once the phase has testified, given those thought to be `present` so far.

    Flattening can sink a whole line of islands in the height, and leaves their poles. So the phase
    names the islands against which each line is levelled, and then both channels vote.
    """
    near = sites.near(present)
    testimony = Testimony(registration, sites.stretched[near])

    def on_all(values: Array) -> Floats:
        spread = np.zeros(len(near))
        spread[near] = values
        return spread

    clearness, buried = on_all(testimony.clearness), on_all(testimony.buried)
    unaided = on_all(testimony.unaided())
    likely, votes = unaided > 0.5, np.zeros(len(near))
    smooth = profile = None
    if channels.height is not None:
        likely = present | (likely & (clearness > 0.5))
        height, profile = levelled_against(sites, likely, channels.height)
        channels, smooth = replace(channels, height=height), presence.smoothed(height, sites)
        sites = centred(sites, smooth, likely & (sites.shares(smooth) > presence.PRESENT_SHARE))
        shares = sites.shares(smooth)
        likely = near & (shares > presence.PRESENT_SHARE)
        votes = 2 * (np.clip(shares, 0, 1) - presence.PRESENT_SHARE) * (1 - buried)
        votes = np.where(votes < 0, votes * _lowness(sites, smooth, likely), votes)
        amid = (sites.meeting(likely & (buried < 0.9)) > 0).all(axis=1)
        votes += buried * np.where(amid, _AMID_VOTE, -_AMID_VOTE)
    for _ in range(2):
        if likely.sum() < MIN_ISLANDS:
            return Verdict(sites, channels, likely, likely, likely)
        strengths = on_all(testimony.given(likely[near]))
        totals = votes + (np.clip(strengths, 0, 1) - 0.5) * clearness
        likely = near & (totals > 0)
    gaps = designed_gaps(sites, presence.tidied(sites, likely, smooth))
    if profile is None and not gaps.any():  # merged poles leave a gap half an island's strength
        gaps = designed_gaps(sites, presence.tidied(sites, likely & (unaided > 0.65), None))
    totals += _DESIGNED_GAP_VOTE * gaps
    inner = enclosed(sites, likely) & sites.whole & ~gaps if likely.any() else likely
    if profile is None:
        # A weak island is commoner than none, and one left out is soon made up for by others.
        likely |= inner
        # The halo around a pole on the rim passes for half of an island that points outward.
        totals -= _DANGLING_VOTE * (sites.meeting(likely) == 0).any(axis=1)
        for _ in range(2):
            strengths = on_all(testimony.given(likely[near]))
            likely = np.where(inner, strengths > _MIN_INNER_STRENGTH, totals > 0)
        totals = np.where(inner, likely - 0.5, totals)
        sure = presence.tidied(
            sites, likely & (on_all(testimony.is_borne_out(likely[near])) > 0), None
        )
        if (sure & sites.whole).sum() >= MIN_ISLANDS:
            totals[~(sure | enclosed(sites, sure, 0.05) | ~sites.whole)] = -1
    else:
        close = near & sites.whole & ~gaps & ((np.abs(totals) < _CLOSE_VOTE) | (buried > 0.3))
        # A speck may pass for a ridge, but hardly for a north and a south pole as well.
        weaker = strengths - on_all(testimony.lopsidedness(likely[near]))
        vouched = inner & (weaker > _VOUCHING_POLE) & (clearness > 0.9)
        # A blunt tip can half fill a vacancy, which is still without poles.
        denied = (strengths < _NO_POLES) & (clearness > 0.9) & (buried == 0) & (shares < 0.75)
        # What sticks out from under a speck should show a pole, or else a ridge of full height.
        poleless = (strengths < _NO_POLES) & (clearness > 0.25) & (buried > 0.3)
        totals += (close & inner & (buried > 0.3) & ~poleless) * _intact_vote(totals[inner])
        for site in np.flatnonzero(close)[np.argsort(np.abs(totals[close]))[:MAX_SECOND_LOOKS]]:
            others = near & (totals > 0) & (np.arange(len(near)) != site)
            vote = _second_look(sites, site, others, channels, profile)
            totals[site] += np.clip(vote, vouched[site] - 1.0, 1.0 - denied[site])
        totals[poleless & (shares < 0.75)] = -1
        # A speck beside the array is one pole, on a low ridge that leads nowhere.
        dangling = (sites.meeting(near & (totals > 0)) == 0).any(axis=1)
        totals[dangling & (weaker < strengths / 3) & (clearness > 0.9) & (shares < 0.9)] = -1
    present = presence.tidied(sites, near & (totals > 0), smooth, trusted=buried > 0)
    return Verdict(sites, channels, present & (sites.whole | ~gaps), gaps, buried > 0.3)


def levelled_against(sites: SiteMap, islands: Array, height: Floats) -> tuple[Floats, Floats]:
    """The height with each line's baseline fitted along with these islands, and their profile."""
    return relevelled(height, _distances(sites, sites.stretched[islands], sites.shape, 1))


def _lowness(sites: SiteMap, smooth: Floats, likely: Array) -> Floats:
    """(sites,): 0 where as high as the islands. A blunt tip can fill in both flanks of a ridge."""
    levels = sample(smooth, sites.bars.grid(np.array([-0.15, 0, 0.15]), np.zeros(1))).min(
        axis=(1, 2)
    )
    top = np.median(levels[likely]) if likely.any() else 0
    return np.clip(2 - 2 * levels / top, 0, 1) if top > 0 else np.ones(len(levels))


def _intact_vote(totals: Floats) -> float:
    """The fewer islands an array clearly lacks, the likelier is one under a speck."""
    lacking = ((totals < -_CLOSE_VOTE).sum() + 0.5) / max(len(totals), 1)
    return float(np.clip(0.42 * np.log(0.02 / lacking), 0, 1.3))


def _distances(sites: SiteMap, bars: Bars, shape: tuple[int, ...], stride: int) -> Floats:
    """Of each pixel from the nearest centre line, as a share of the profile's reach."""
    reach = _REACH * sites.pitch / stride
    return nearest_bars(shape, bars, _STRAIGHT * sites.bar_length, reach)[0] / reach


def _second_look(
    sites: SiteMap, site: int, others: Array, channels: Channels, profile: Floats
) -> float:
    """The height's vote, once a speck is allowed for."""
    assert channels.height is not None
    stride, centre = max(round(sites.pitch / _PATCH_PIXELS), 1), sites.bars.centres[site]
    left, top = corner = np.maximum(centre - 0.7 * sites.pitch, 0).astype(int)
    right, bottom = (centre + 0.7 * sites.pitch + 1).astype(int)
    patch = np.s_[top:bottom:stride, left:right:stride]
    height = channels.height[patch]
    bars = Bars((sites.bars.centres - corner) / stride, sites.stretched.spans / stride)
    islands, added = (
        np.interp(
            _distances(sites, each, height.shape, stride), np.linspace(0, 1, len(profile)), profile
        )
        for each in (bars[others], bars[site : site + 1])
    )
    ceiling = height + channels.headroom[patch]
    return votes_under_dust(
        height, ceiling, islands, added, bars.centres[site], sites.pitch / stride
    )
