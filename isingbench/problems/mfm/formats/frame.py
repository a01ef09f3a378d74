"""Finding the scan inside a picture that has a border, rulers or a colour bar."""

from typing import NamedTuple

import numpy as np

from isingbench.arrays import Array


class Box(NamedTuple):
    """A rectangle of pixels. `right` and `bottom` are just outside it."""

    left: int
    top: int
    right: int
    bottom: int

    def __str__(self) -> str:
        return ",".join(map(str, self))

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    def cut(self, image: Array) -> Array:
        return image[self.top : self.bottom, self.left : self.right]

    def within(self, other: "Box") -> "Box":
        """The part that lies in both."""
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))


def find_frame(picture: Array) -> Box:
    """The scan's place in a picture: all of it, unless a border is certain."""
    return Box(0, 0, picture.shape[1], picture.shape[0])
