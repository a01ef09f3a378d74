"""Turning a colour-mapped picture back into numbers."""

from isingbench.arrays import Array, Floats
from isingbench.problems.mfm.formats.frame import Box


def values_of_colours(picture: Array, box: Box, colormap: str | None) -> tuple[Floats, str]:
    """The values in `box`, and how they were found."""
    return box.cut(picture) @ [0.299, 0.587, 0.114], "by their brightness"
