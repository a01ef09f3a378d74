"""Gwyddion's own `.gwy` and its simple field `.gsf`. Both store the top row first."""

import re
from pathlib import Path

import numpy as np

from isingbench.errors import InputError, require_extra
from isingbench.problems.mfm.formats.channel import Channel, check_pixels, pixel_size


def read(path: Path) -> list[Channel]:
    return [_simple_field(path)] if path.suffix.lower() == ".gsf" else _container(path)


def _container(path: Path) -> list[Channel]:
    require_extra("scans", "gwyfile")
    import gwyfile

    container = gwyfile.load(str(path))
    # gwyfile's own listing drops untitled channels, and all but one of a repeated title.
    numbers = [int(found[1]) for key in container if (found := re.fullmatch(r"/(\d+)/data", key))]
    channels = []
    for number in sorted(numbers):
        field = container[f"/{number}/data"]
        check_pixels(*field.data.shape)
        unit = field.get("si_unit_xy", {}).get("unitstr", "")
        channels.append(
            Channel(
                container.get(f"/{number}/data/title") or f"channel {number}",
                field.data,
                pixel_size(field.get("xreal", 0), field.get("yreal", 0), unit, field.data.shape),
            )
        )
    return channels


def _simple_field(path: Path) -> Channel:
    content = path.read_bytes()
    if not content.startswith(b"Gwyddion Simple Field 1.0"):
        raise InputError("it does not start as a Gwyddion Simple Field; export it again")
    end = content.index(b"\0")
    lines = (line.partition("=") for line in content[:end].decode(errors="replace").splitlines())
    header = {key.strip(): value.strip() for key, _, value in lines}
    shape = int(header["YRes"]), int(header["XRes"])
    check_pixels(*shape)
    start = end // 4 * 4 + 4  # one to four NULs pad the header
    width, height = float(header.get("XReal", 0)), float(header.get("YReal", 0))
    return Channel(
        header.get("Title") or path.name,
        np.frombuffer(content, "<f4", offset=start).reshape(shape),
        pixel_size(width, height, header.get("XYUnits", ""), shape),
    )
