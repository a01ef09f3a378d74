"""PNG, TIFF, BMP and JPEG pictures."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from isingbench.arrays import Array
from isingbench.errors import InputError
from isingbench.problems.mfm.formats.channel import MAX_PIXELS, Channel, check_pixels

MAX_PAGES = 16


def read(path: Path) -> list[Channel]:
    """The picture, or each page of a TIFF. Its dots per inch say nothing of the sample."""
    with warnings.catch_warnings(action="ignore"):
        try:
            image = Image.open(path, formats=["PNG", "TIFF", "BMP", "JPEG"])
        except Image.DecompressionBombError:
            raise InputError(
                f"it is past the limit of {MAX_PIXELS:,} pixels; export a part of it"
            ) from None
        with image:
            pages = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
            if pages == 1:
                lossy = image.format in ("JPEG", "MPO")
                return [Channel(path.name, _pixels(image), is_picture=True, is_lossy=lossy)]
            if pages > MAX_PAGES:
                raise InputError(f"{pages} pages is past the limit of {MAX_PAGES}; split the file")
            return [
                Channel(f"page {number}", _pixels(page), is_picture=True)
                for number, page in enumerate(ImageSequence.Iterator(image), 1)
            ]


def _pixels(image: Image.Image) -> Array:
    check_pixels(image.height, image.width)
    upright = ImageOps.exif_transpose(image)
    if upright.mode in ("L", "F") or upright.mode.startswith("I"):
        return np.asarray(upright)
    colours = np.asarray(upright.convert("RGBA"))[..., :3]
    return colours[..., 0] if (colours == colours[..., :1]).all() else colours
