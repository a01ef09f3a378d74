"""Bruker NanoScope `.spm` and `.001`: a text header, then integers, the bottom row first."""

import re
from pathlib import Path

import numpy as np

from isingbench.errors import InputError
from isingbench.problems.mfm.formats.channel import Channel, check_pixels, length_nm, pixel_size

_Section = dict[str, str]


def read(path: Path) -> list[Channel]:
    """Channels named like `Phase (interleave retrace)`. The interleave is the lift pass.

    Values are the converter's counts: reading a scan needs their sign, not their unit.
    """
    content = path.read_bytes()
    if not re.match(rb"\\\*(EC )?File list", content):
        raise InputError("it does not start as a binary NanoScope image; export it from Gwyddion")
    header = content[: content.index(b"\\*File list end")].decode("latin-1")
    settings: _Section = {}
    images = []
    for block in header.split("\\*")[1:]:
        title, *lines = block.splitlines()
        entries = (line.removeprefix("\\").partition(": ") for line in lines)
        section = {key.lower(): value.strip() for key, _, value in entries}
        if re.fullmatch(r"(ciao|afm|ncafm|stm) image list", title.strip().lower()):
            images.append(section)
        elif "scan list" in title.lower() or "scanner list" in title.lower():
            settings |= section
    return [_channel(content, image, settings) for image in images]


def _channel(content: bytes, image: _Section, settings: _Section) -> Channel:
    shape = rows, columns = int(image["number of lines"]), int(image["samps/line"])
    check_pixels(rows, columns)
    # From version 9.2 a pixel takes four bytes, whatever "Bytes/pixel" says.
    wide = int(image["data length"]) >= 4 * rows * columns
    if int(image["data length"]) < 2 * rows * columns:
        raise InputError("an image holds fewer pixels than its header says; export it again")
    counts = np.frombuffer(
        content, "<i4" if wide else "<i2", rows * columns, int(image["data offset"])
    ).reshape(shape)[::-1]
    key = next(key for key in image if key.endswith("image data"))
    name = image[key].split('"')[1] if '"' in image[key] else image[key]
    lifted = key.startswith("@3:") or image.get("scan line", "Main") != "Main"
    how = f"{'interleave ' * lifted}{image.get('line direction', '').lower()}".strip()
    return Channel(
        f"{name} ({how})" if how else name,
        counts if _sign(image, settings) > 0 else -counts.astype(np.int64),
        _pixel_nm(image, settings, shape),
    )


def _sign(image: _Section, settings: _Section) -> int:
    """Counts are scaled by `V [Sens. Name] (step) range`, and then by that sensitivity."""
    scale = next((value for key, value in image.items() if key.endswith("z scale")), "")
    named = re.search(r"\[(.+?)\]", scale)
    sensitivity = settings.get(f"@{named[1].lower()}", "") if named else ""
    negatives = [re.search(r"(^V|\)) +-", text) is not None for text in (scale, sensitivity)]
    return -1 if negatives[0] != negatives[1] else 1


def _pixel_nm(
    image: _Section, settings: _Section, shape: tuple[int, int]
) -> tuple[float, float] | None:
    *sides, unit = image["scan size"].split()
    width, height = (length_nm(f"{side} {unit}") or 0 for side in (sides[0], sides[-1]))
    fast, _, slow = image.get("aspect ratio", "1:1").partition(":")
    ratio = float(fast) / float(slow or 1)
    planned_rows = max(shape[0], int(settings.get("lines", 0)))
    if slow_size := length_nm(settings.get("slow axis size", "")):
        return pixel_size(width, slow_size, "nm", (planned_rows, shape[1]))
    if height == width:
        # That is the frame before its aspect ratio, and before any early stop.
        return pixel_size(width, width / ratio, "nm", (planned_rows, shape[1]))
    return pixel_size(width, height, "nm", shape)
