"""Trying each plausible arrangement of islands, to keep the one that explains the scan."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
from scipy.spatial import KDTree

from isingbench.arrays import Floats
from isingbench.errors import InputError
from isingbench.problems.mfm.designs import Drawings, load_design
from isingbench.problems.mfm.layout import FLIP_Y, Bars, Layout, alignment, unit
from isingbench.problems.mfm.locate.design_fit import design_sites, match_design
from isingbench.problems.mfm.locate.lattice import lattice_sites
from isingbench.problems.mfm.locate.motif import PATTERNS, is_squashed
from isingbench.problems.mfm.locate.pairing import paired_poles
from isingbench.problems.mfm.locate.site_map import SiteMap
from isingbench.problems.mfm.locate.tracing import trace_bars
from isingbench.problems.mfm.locate.watershed import Segments, find_segments, segment_layout
from isingbench.problems.mfm.moments.frame import Channels
from isingbench.problems.mfm.options import ReadOptions
from isingbench.problems.mfm.search.fit import Fit, fit_layout, pole_image
from isingbench.problems.mfm.search.loose import fit_segments
from isingbench.problems.mfm.search.on_sites import fit_sites

_ALL_COVERED = 0.985
GOOD_FITS = (0.8, 0.93), (0.65, _ALL_COVERED)
"""With this much of the phase's signal explained and of the scan covered, the search ends."""
MAX_LATTICES = 3
_ALL_APART = 0.995  # of the raised area, in regions that are shaped like one island
_FAINT_REPEAT = 0.15  # of the height's variance; a Penrose tiling can repeat this much
_FIVEFOLD = 0.6  # the alignment of a Penrose ice's islands with five directions
_TRACED = "traced bars"
_MIN_TRACED = 0.35  # of the phase explained
_COST_OF_DETAIL = 0.15  # for each factor of e in the islands, since more explain any phase better
_COST_OF_SQUASHING = 1.8  # a factor on what is left unexplained, if a plain lattice is a rival
_MARGIN = 0.02  # by which a later fit must beat an earlier one, which assumes more order


def best_fit(channels: Channels, options: ReadOptions) -> tuple[Fit, list[Fit]]:
    """The fit to keep, and all that were tried."""
    drawings = None if options.design is None else load_design(options.design)
    tried: list[Fit] = []
    for fit in _fits(channels, options):
        tried.append(fit)
        signal = fit.registration.explained_signal
        # With no height, only a comparison shows that a lattice is finer than the sample.
        if channels.height is not None and any(
            signal >= share and fit.covered >= cover
            for share, cover in GOOD_FITS[: 1 if fit.is_squashed else None]
        ):
            break
    if not tried:
        raise InputError(_nothing_found(channels, options))
    best = tried[int(_merits(tried, channels).argmax())]
    if drawings is None:
        return best, tried
    levelled = best.registration.frame.channels
    designed = _with_design(best.layout, levelled, str(options.design), drawings)
    if designed is None or designed.registration.explained < 0.9 * best.registration.explained:
        raise InputError(
            f"the design {options.design} does not fit the {len(best.layout.bars)} islands that "
            f"the scan shows ({best.name}); give this sample's design, or read it without one"
        )
    return designed, [*tried, designed]


def _merits(tried: list[Fit], channels: Channels) -> Floats:
    merits = np.array([fit.merit for fit in tried])
    squashed = np.array([fit.is_squashed for fit in tried])
    is_lattice = np.array([fit.layout.fitted != "free" for fit in tried])
    if (merits[is_lattice & ~squashed] > merits.max() / 2).any():
        merits = np.where(squashed, 1 - _COST_OF_SQUASHING * (1 - merits), merits)
    if channels.height is None:
        merits -= _COST_OF_DETAIL * np.log([len(fit.layout.bars) for fit in tried])
    return np.asarray(merits - _MARGIN * np.arange(len(tried)))


def _fits(channels: Channels, options: ReadOptions) -> Iterator[Fit]:
    """The cheapest and the likeliest first."""
    patterns = [each for each in PATTERNS if options.lattice in ("auto", each.kind)]
    if (height := channels.height) is None:
        found = lattice_sites(pole_image(channels.phase), patterns, poles=True)
        yield from _lattice_fits(found, channels)
        # Poles alone may be paired wrongly, which only a design can put right.
        if options.lattice == "auto" and (layout := paired_poles(channels.phase)):
            if options.design:
                yield fit_layout("paired poles", layout, channels)
            else:
                yield from _penrose_fits(layout, channels)
        return
    if options.segmentation == "watershed":
        if segments := find_segments(height):
            yield fit_segments("separate islands", segments, channels)
        return
    may_be_free = options.segmentation == options.lattice == "auto"
    apart = find_segments(height, quick=True) if may_be_free else None
    unlikely: list[SiteMap] = []
    tried: list[SiteMap] = []

    def guided_sites() -> Iterator[SiteMap]:
        """Sunken lines can hide the lattice's period in the height, and leave it in the phase."""
        found = lattice_sites(height, patterns, guide=pole_image(channels.phase))
        yield from (
            each for each in islice(found, MAX_LATTICES) if not any(map(each.is_like, tried))
        )

    guided = _lattice_fits(guided_sites(), channels)
    for sites in islice(lattice_sites(height, patterns), MAX_LATTICES):
        if may_be_free and not _is_likely(sites, apart):
            unlikely.append(sites)
            continue
        if is_squashed(np.linalg.lstsq(sites.ideal.spans, sites.bars.spans)[0], sites.shape):
            yield from islice(guided, 1)
        for fit in _lattice_fits([sites], channels):
            if fit.covered >= _ALL_COVERED:
                tried.append(sites)
            yield fit
    for name, segments in _free_segments(height, apart) if may_be_free else ():
        if options.design is None and alignment(segments.axes[segments.regular], 5) > _FIVEFOLD:
            yield from _penrose_fits(segment_layout(segments), channels)
        fit = fit_segments(name, segments, channels)
        # Any texture can be traced as bars, so only the phase shows that they are islands.
        if name != _TRACED or fit.registration.explained > _MIN_TRACED:
            yield fit
    yield from _lattice_fits(unlikely, channels)
    yield from guided


def _lattice_fits(found: Iterable[SiteMap], channels: Channels) -> Iterator[Fit]:
    for sites in islice(found, MAX_LATTICES):
        if fit := fit_sites(f"lattice: {sites.fitted}", sites, channels):
            yield fit


def _free_segments(height: Floats, apart: Segments | None) -> Iterator[tuple[str, Segments]]:
    """`apart` holds what a threshold alone parts into islands."""
    if apart is not None and apart.regular_share > _ALL_APART:
        yield "separate islands", apart
    if traced := trace_bars(height):
        yield _TRACED, traced
    if (apart is None or apart.regular_share <= _ALL_APART) and (split := find_segments(height)):
        yield "separate islands", split


def _penrose_fits(found: Layout, channels: Channels) -> Iterator[Fit]:
    """The Penrose ice that free islands make up, if one does. It also places those under dust."""
    if alignment(found.ideal.spans, 5) > _FIVEFOLD:
        fit = _with_design(found, channels, "penrose", load_design("penrose"))
        if fit is None:
            return
        misses = KDTree((fit.layout.bars + fit.layout.clipped).centres).query(found.bars.centres)[0]
        if (misses < np.median(np.linalg.norm(found.bars.spans, axis=1)) / 4).mean() > 0.9:
            yield fit


def _with_design(layout: Layout, channels: Channels, design: str, drawings: Drawings) -> Fit | None:
    """The design, laid on the islands that were found without it."""
    edges = float(np.hypot(*np.ptp(layout.ideal.centres, axis=0)))
    best = None
    views = [layout.ideal]
    if layout.fitted != "free":  # a lattice may have taken the design's own bend for drift
        span = np.median(np.linalg.norm(layout.bars.spans, axis=1))
        views.append(Bars(layout.bars.centres * FLIP_Y / span, unit(layout.bars.spans) * FLIP_Y))
    for view, drawing in ((view, drawing) for view in views for drawing in drawings(edges)):
        if (match := match_design(view, drawing)) and (best is None or match.score > best.score):
            best = match
            if match.is_enough(len(view), drawing):
                break
    if best is None:
        return None
    return fit_sites(
        f"design: {design}", design_sites(layout, best, channels.phase.shape), channels
    )


def _nothing_found(channels: Channels, options: ReadOptions) -> str:
    kind = "honeycomb or square" if options.lattice == "auto" else options.lattice
    if channels.height is None:
        return (
            f"the image, taken for a phase, shows no lattice ({kind}); give the height file, "
            "then the phase file, or the sample's --design"
        )
    if options.segmentation == "watershed":
        return (
            "the height image shows no lattice of separate islands; if its bars merge, "
            "use --segmentation auto"
        )
    tried_both = options.lattice == options.segmentation == "auto"
    return (
        f"the height image shows no lattice ({kind}{', or separate islands' * tried_both}); give "
        "the height before the phase, choose another --height-channel, --crop to the array, or "
        "give the phase alone"
    )


def _is_likely(sites: SiteMap, segments: Segments | None) -> bool:
    """Whether the lattice stands out, and any separate islands lie on it and along it."""
    if (is_faint := sites.repeating < _FAINT_REPEAT) or segments is None:
        return not is_faint
    # An island that spans two edges is centred on a vertex.
    shortest = np.quantile(segments.lengths[segments.regular], 0.25)
    single = segments.regular & (segments.lengths < 1.5 * shortest)
    distances, nearest = KDTree(sites.bars.centres).query(segments.centres[single])
    spans, axes = sites.bars.spans[nearest], segments.axes[single]
    turns = np.degrees(np.angle((axes @ [1, 1j] / (spans @ [1, 1j])) ** 2)) / 2
    placed = distances < 0.2 * np.linalg.norm(spans, axis=1)
    # Unequal axes turn a stubby island's ellipse too, but as often one way as the other.
    return bool(placed.mean() > 0.85 and np.median(np.abs(turns)) < 18 and abs(turns.mean()) < 6)
