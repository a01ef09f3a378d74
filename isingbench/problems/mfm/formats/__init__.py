"""Scan files: each module reads one maker's format into channels."""

import importlib
import re
from pathlib import Path

from isingbench.errors import InputError
from isingbench.problems.mfm.formats.channel import MAX_FILE_BYTES, Channel

_MODULES = {
    "nanosurf": r"nid",
    "gwyddion": r"gwy|gsf",
    "asylum": r"ibw",
    "bruker": r"spm|\d{3}",
    "matrix": r"txt|asc|dat|csv|tsv",
    "picture": r"png|tiff?|bmp|jpe?g",
}


def format_of(path: Path) -> str | None:
    """The format that a file's suffix names, if any."""
    suffix = path.suffix[1:].lower()
    return next((name for name, ends in _MODULES.items() if re.fullmatch(ends, suffix)), None)


def read_channels(path: Path) -> list[Channel]:
    """Every image in a scan file."""
    if not path.is_file():
        raise InputError(f"there is no file {str(path)!r}; check the path")
    if (name := format_of(path)) is None:
        raise InputError(
            f"{path} is not a known kind of scan; give a .nid, .gwy, .gsf, .ibw, .spm or .001 "
            "file, a .txt matrix, or a PNG, TIFF, BMP or JPEG picture"
        )
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is past the limit of 1 GiB; export the two channels alone")
    try:
        channels: list[Channel] = importlib.import_module(f"{__name__}.{name}").read(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except PermissionError:
        raise InputError(f"{path} may not be read; check its permissions") from None
    except Exception as error:  # the makers' libraries raise anything at all on a damaged file
        raise InputError(
            f"{path} is damaged, cut short or not a {path.suffix} scan; copy or export it again"
        ) from error
    if not channels:
        raise InputError(f"{path} holds no image; give a scan, not a spectrum")
    return channels
