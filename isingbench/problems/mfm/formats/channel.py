"""One image of a scan file, and the limits on its size."""

import re
from dataclasses import dataclass

from isingbench.arrays import Array
from isingbench.errors import InputError

MAX_PIXELS = 4096 * 4096
MAX_FILE_BYTES = 2**30

_NANOMETRES = {"pm": 1e-3, "Å": 0.1, "nm": 1.0, "mm": 1e6, "m": 1e9} | {
    # Bruker writes "~m", and a micro sign from a Windows code page decodes as U+FFFD.
    f"{micro}m": 1e3
    for micro in "u~\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}\N{REPLACEMENT CHARACTER}"
}


@dataclass(frozen=True, eq=False)
class Channel:
    """An image as Gwyddion shows it: row 0 on top, column 0 on the left."""

    name: str
    values: Array
    """(rows, columns), or (rows, columns, 3) for a picture in colour."""
    pixel_nm: tuple[float, float] | None = None
    """A pixel's width and height."""
    is_picture: bool = False
    """Whether it may have a border, rulers or a colour bar."""
    is_lossy: bool = False


def check_pixels(rows: int, columns: int) -> None:
    """Refuse an image that is empty or past the limit. Call it before decoding."""
    if min(rows, columns) < 1:
        raise InputError("it holds an empty image; export it again")
    if rows * columns > MAX_PIXELS:
        raise InputError(
            f"{columns:,} x {rows:,} pixels is past the limit of {MAX_PIXELS:,}; "
            "export a part of it, or fewer pixels"
        )


def pixel_size(
    width: float, height: float, unit: str, shape: tuple[int, ...]
) -> tuple[float, float] | None:
    """A pixel's sides in nm, for a field of `shape` (rows, columns). None if it is no length."""
    scale = _NANOMETRES.get(unit.strip())
    if scale is None or not (0 < width < float("inf") and 0 < height < float("inf")):
        return None
    return width * scale / shape[1], height * scale / shape[0]


def length_nm(text: str) -> float | None:
    """The length in a text such as `12.5 µm`, or None."""
    found = re.fullmatch(r"\s*(\d*[.,]?\d+(?:[eE][-+]?\d+)?)\s*(\S+)\s*", text)
    if not found or found[2] not in _NANOMETRES:
        return None
    return float(found[1].replace(",", ".")) * _NANOMETRES[found[2]]
