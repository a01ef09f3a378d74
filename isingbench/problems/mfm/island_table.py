"""A reading as the tables `islands.csv` and `vertices.csv`, and a corrected table read back."""

from pathlib import Path

import numpy as np

from isingbench.arrays import Array, Floats, Table
from isingbench.errors import InputError
from isingbench.problems.files import read_table
from isingbench.problems.files.csv_table import CsvTable
from isingbench.problems.geometry import Geometry
from isingbench.problems.mfm.arrangement import arrange, connected
from isingbench.problems.mfm.layout import Bars, unit
from isingbench.problems.mfm.reading import Arrows, Reading

MAX_ROWS = 500_000
_REQUIRED = ("x_px", "y_px", "dx", "dy")
_IDEAL = ("ideal_x", "ideal_y", "ideal_axis_x", "ideal_axis_y")


def island_columns(reading: Reading) -> Table:
    """A row for each spin. The ideal columns keep every bit, so that the problem can be remade."""
    measured = np.hstack([reading.positions_px.round(2), reading.directions_px.round(6)]) + 0.0
    columns: dict[str, Array] = dict(zip(_REQUIRED, measured.T, strict=True))
    columns["confidence"] = np.floor(reading.confidences * 1e4) / 1e4
    columns["doubtful"] = reading.doubtful.astype(int)
    columns["index"] = np.arange(len(reading.state))
    if reading.arrows is not None:
        columns["contrast"] = reading.arrows.contrasts.round(4)
        columns["arrow_px"] = reading.arrows.lengths_px.round(3)
    assert reading.geometry.axes is not None
    ideal = np.hstack([reading.geometry.centres, reading.geometry.axes])
    return columns | dict(zip(_IDEAL, ideal.T, strict=True))


def vertex_columns(reading: Reading) -> Table:
    """A row for each of the problem's vertices, complete or not."""
    x, y = reading.vertex_positions_px.round(2).T
    return {
        "x_px": x,
        "y_px": y,
        "islands": reading.coordination,
        "charge": reading.charges,
        "complete": reading.complete.astype(int),
        "vertex": np.arange(len(x)),
    }


def is_island_table(path: Path) -> bool:
    """Whether the file is a table of islands. A matrix of heights may be a .csv too."""
    if path.suffix.lower() != ".csv" or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(1024).lower()
    return any(name.encode() in start for name in (*_REQUIRED, "confidence"))


def read_island_table(path: str | Path, moment_range: tuple[float, float] | None = None) -> Reading:
    """The islands of a table, whose rows may have been reversed, removed or added."""
    from scipy.spatial import KDTree

    table = read_table(Path(path), required=list(_REQUIRED), max_rows=MAX_ROWS)
    if len(table) < 2:
        raise InputError(f"{path} lists {len(table)} islands; give at least two")
    x, y, dx, dy = (table.numbers(name) for name in _REQUIRED)
    centres, directions = np.column_stack([x, y]), np.column_stack([dx, dy])
    sure = table.numbers("confidence", empty=1.0) if "confidence" in table else np.ones(len(x))
    gaps = KDTree(centres).query(centres, 2)[0][:, 1]
    _refuse(table, np.abs(centres).max(axis=1) > 1e9, "the position is past 1e9; give pixels")
    _refuse(table, np.hypot(dx, dy) < 1e-9, "dx and dy are 0; give a direction, or remove the row")
    _refuse(table, (sure < 0) | (sure > 1), "the confidence is not from 0 to 1; correct it")
    _refuse(table, gaps <= np.median(gaps) / 10, "another island lies here too; remove one")
    directions = unit(directions)
    bars, geometry = _as_written(table, centres) or arrange(centres, directions)
    along = (unit(bars.spans) * directions).sum(axis=1)
    _refuse(
        table,
        np.abs(along) < 0.75,
        "dx,dy does not lie along the island; to reverse an island, change the signs of both",
    )
    state = np.where(along < 0, -1, 1).astype(np.int8)
    return Reading(bars, geometry, state, sure, "table", _arrows(table), moment_range)


def _refuse(table: CsvTable, faulty: Array, message: str) -> None:
    if faulty.any():
        raise table.error(int(faulty.argmax()), message)


def _optional(table: CsvTable, names: tuple[str, ...]) -> Floats | None:
    """(rows, names), if every row has them all."""
    if not all(name in table for name in names):
        return None
    values = np.column_stack([table.numbers(name, empty=np.nan) for name in names])
    return values if np.isfinite(values).all() else None


def _as_written(table: CsvTable, centres_px: Floats) -> tuple[Bars, Geometry] | None:
    """The ideal geometry in the table, unless rows were added or moved since it was written."""
    from scipy.spatial import KDTree

    if (ideal := _optional(table, _IDEAL)) is None:
        return None
    centres, axes = ideal[:, :2], ideal[:, 2:]
    if np.abs(centres).max() > 1e9 or np.abs(np.hypot(*axes.T) - 1).max() > 1e-3:
        return None
    design = np.column_stack([centres - centres.mean(axis=0), np.ones(len(centres))])
    affine, _, rank, _ = np.linalg.lstsq(design, centres_px, rcond=1e-3)
    if rank < 3 or len(np.unique(centres.round(3), axis=0)) < len(centres):
        return None
    spans, misfits = axes @ affine[:2], design @ affine - centres_px
    neighbours = KDTree(centres).query(centres, 2)[1][:, 1]
    jumps = np.linalg.norm(misfits - misfits[neighbours], axis=1)
    if (jumps >= 0.5 * np.linalg.norm(spans, axis=1)).any():
        return None
    return Bars(centres_px, spans), connected(centres, axes)


def _arrows(table: CsvTable) -> Arrows | None:
    if (values := _optional(table, ("contrast", "arrow_px"))) is None or values[:, 1].min() <= 0:
        return None
    contrasts = np.clip(values[:, 0], 0, 1)
    return Arrows(contrasts, values[:, 1] / Arrows(contrasts, np.ones(len(values))).lengths_px)
