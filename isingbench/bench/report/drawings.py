"""Drawing a report's figures: as files beside the page, and as copies inside it."""

import base64
import gzip
import io
import logging
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib
from matplotlib.figure import Figure
from PIL import Image

from isingbench.bench.plots import Drawing
from isingbench.bench.plots.journal import EMBEDDED_FONTS, WIDTHS, numbers_of
from isingbench.errors import BenchError

if TYPE_CHECKING:
    from isingbench.bench.report.page import Section

logger = logging.getLogger(__name__)

_MAX_INLINE_SVG_BYTES = 120_000
_MIN_SCALE = 0.75
"""A figure that would shrink further to fit a screen is scrolled instead."""


@dataclass(frozen=True)
class Picture:
    """A drawn figure. Its sources are data URIs, and its widths are in CSS pixels."""

    source: str
    width: int
    narrow_source: str | None
    """The same a column wide, for a phone."""
    packed: Mapping[str, str]
    """By suffix, each of its files, gzipped and in base64."""

    @property
    def min_width(self) -> int:
        return round(_MIN_SCALE * self.width)


def draw_all(
    sections: Sequence["Section"], folder: Path, width: float | None
) -> dict[str, Picture]:
    """The pictures by name. One that cannot be drawn is taken out of its section."""
    pictures: dict[str, Picture] = {}
    # The salt and the absent dates make the same runs give the same files.
    settings: Any = {"svg.hashsalt": "isingbench"} | (EMBEDDED_FONTS if width else {})
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
        for section in sections:
            for item in list(section.items):
                if not isinstance(item, Drawing) or item.name in pictures:
                    continue
                try:
                    pictures[item.name] = _draw(item, folder, width)
                except (BenchError, LookupError, ValueError) as error:
                    # A run by older code may lack a table, and a damaged store a state.
                    logger.warning("%s cannot be drawn: %s", item.caption, error)
                    section.items.remove(item)
                    section.left_out.append(f"{item.caption}, which cannot be drawn")
    return pictures


def _draw(drawing: Drawing, folder: Path, width: float | None) -> Picture:
    """Save the figure as SVG and PDF, and its numbers as CSV."""
    figure = _laid_out(drawing.draw(width=width) if drawing.resizable else drawing.draw())
    files = {"svg": _svg(figure)}
    figure.savefig(pdf := io.BytesIO(), format="pdf", dpi=200, metadata={"CreationDate": None})
    files["pdf"] = pdf.getvalue()
    if numbers := numbers_of(figure):
        files["csv"] = numbers.encode()
    folder.mkdir(exist_ok=True)
    for suffix, content in files.items():
        (folder / f"{drawing.name}.{suffix}").write_bytes(content)
    narrow = None
    if drawing.resizable and figure.get_figwidth() > WIDTHS["column"]:
        narrow = _pixels(_laid_out(drawing.draw(width=WIDTHS["column"])), dpi=230)
    packed = {suffix: _text(gzip.compress(data, 6, mtime=0)) for suffix, data in files.items()}
    return Picture(_source(figure, files["svg"]), round(96 * figure.get_figwidth()), narrow, packed)


def _laid_out(figure: Figure) -> Figure:
    """With its layout fixed. While it has an engine, each saving draws it twice."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    return figure


def _svg(figure: Figure) -> bytes:
    figure.savefig(image := io.BytesIO(), format="svg", dpi=200, metadata={"Date": None})
    return image.getvalue()


def _source(figure: Figure, svg: bytes) -> str:
    if len(svg) <= _MAX_INLINE_SVG_BYTES:
        return f"data:image/svg+xml;base64,{_text(svg)}"
    return _pixels(figure, dpi=150 if figure.get_figwidth() > WIDTHS["column"] else 250)


def _pixels(figure: Figure, dpi: int) -> str:
    """Of 256 colours: a quarter of the size, and alike."""
    figure.savefig(plain := io.BytesIO(), format="tiff", dpi=dpi)
    pixels = Image.open(plain).convert("RGB")
    pixels.quantize(method=Image.Quantize.MAXCOVERAGE).save(packed := io.BytesIO(), "png")
    return f"data:image/png;base64,{_text(packed.getvalue())}"


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()
