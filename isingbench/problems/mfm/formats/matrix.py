"""Text matrices, as Gwyddion exports them: the top row first, under an optional `#` header."""

import re
from itertools import groupby
from pathlib import Path

import numpy as np

from isingbench.arrays import Floats
from isingbench.errors import InputError
from isingbench.problems.mfm.formats.channel import Channel, check_pixels, length_nm, pixel_size

_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # a spreadsheet's #DIV/0! starts no comment
_Lines = list[tuple[int, str]]


def read(path: Path) -> list[Channel]:
    """The matrices in a file. Gwyddion can write several, each under its own header."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError("it is not UTF-8 text; save it as UTF-8")
    lines = [
        (number, content)
        for number, line in enumerate(text.splitlines(), 1)
        if (content := line.replace('"', "").strip().rstrip(",; \t"))
    ]
    channels: list[Channel] = []
    header: list[str] = []
    for is_header, group in groupby(lines, key=lambda line: bool(_COMMENT.match(line[1]))):
        if is_header:
            header = [line for _, line in group]
        else:
            channels.append(_described(_numbers(list(group)), header, path.name))
    return channels


def _described(values: Floats, header: list[str], file_name: str) -> Channel:
    # The keys are in the user's language, so only their order tells: name, width, height.
    entries = [line.partition(":")[2].strip() for line in header if ":" in line]
    lengths = [length_nm(entry) for entry in entries]
    for place in range(len(entries) - 1):
        if (width := lengths[place]) and (height := lengths[place + 1]):
            name = entries[place - 1] if place else ""
            return Channel(name or file_name, values, pixel_size(width, height, "nm", values.shape))
    return Channel(file_name, values)


def _numbers(lines: _Lines) -> Floats:
    # Between tabs, semicolons or bare spaces, a comma can only be a decimal mark.
    decimal_comma = re.search(r"[\t;]|[^,\s] +[^,\s]", lines[-1][1])
    marks = str.maketrans({",": "." if decimal_comma else " ", ";": " ", "\N{MINUS SIGN}": "-"})
    columns = len(lines[0][1].translate(marks).split())
    check_pixels(len(lines), columns)
    values = np.empty((len(lines), columns))
    for row, (number, line) in enumerate(lines):
        if "\t\t" in line or ";;" in line or ",," in line:
            raise InputError(f"line {number} has an empty cell; write NaN for a lost pixel")
        try:
            cells = np.array(line.translate(marks).split(), np.float64)
        except ValueError as error:
            raise InputError(
                f"line {number} holds {str(error).rpartition(': ')[2][:40]}, which is no number; "
                "export the channel as a text matrix, and start any other line with #"
            ) from None
        if len(cells) != columns:
            raise InputError(
                f"line {number} has {len(cells)} numbers and line {lines[0][0]} has {columns}; "
                "give every row the same length"
            )
        values[row] = cells
    return values
