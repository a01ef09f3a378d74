"""The options that say how to load a scan, shared by `bench mfm read` and `bench mfm series`."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from isingbench.errors import InputError

if TYPE_CHECKING:
    from isingbench.problems.mfm.scan import ScanOptions

HeightChannelOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The channel that holds the height.")
]
PhaseChannelOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The channel that holds the magnetic signal.")
]
CropOption = Annotated[
    str | None, typer.Option(metavar="LEFT,TOP,RIGHT,BOTTOM", help="The pixels to read.")
]
InvertOption = Annotated[bool, typer.Option("--invert", help="Dark is north, not bright.")]
SizeOption = Annotated[
    str | None, typer.Option(metavar="WIDTH[xHEIGHT]", help="The scanned field, in micrometres.")
]
ColormapOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The phase picture's matplotlib colour map.")
]


def scan_options(
    height_channel: str | None,
    phase_channel: str | None,
    crop: str | None,
    invert: bool,
    size_um: str | None,
    colormap: str | None,
) -> "ScanOptions":
    """Parse the options above."""
    from isingbench.problems.mfm.scan import ScanOptions

    return ScanOptions(
        height_channel=height_channel,
        phase_channel=phase_channel,
        crop=None if crop is None else _crop(crop),
        invert=invert,
        size_um=None if size_um is None else _size(size_um),
        colormap=colormap,
    )


def _crop(text: str) -> tuple[int, int, int, int]:
    try:
        left, top, right, bottom = map(int, re.split("[,/]", text))
    except ValueError:
        raise InputError(
            f"--crop {text} is not four whole numbers; give LEFT,TOP,RIGHT,BOTTOM in pixels"
        ) from None
    return left, top, right, bottom


def _size(text: str) -> tuple[float, float]:
    width, _, height = text.lower().partition("x")
    try:
        return float(width), float(height or width)
    except ValueError:
        raise InputError(f"--size-um {text} is not a size; write it as 10 or 10x5") from None
