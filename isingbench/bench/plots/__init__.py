"""Figures. A module with `draw(run, width)` is a run's picture, which a solver or a task names."""

import importlib
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from isingbench.bench.tables.cells import Row, without_folders
from isingbench.bench.tables.labels import Labels, labelled
from isingbench.bench.tasks.interface import stored_task
from isingbench.errors import unknown
from isingbench.solvers.interface import SOLVERS
from isingbench.sources import digest

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from isingbench.bench.plots.style import Plot
    from isingbench.bench.results.lookup import StoredRun
    from isingbench.store.folder import Store

OF_TABLE = "of_table"
"""The first column of a run's numbers."""


@dataclass(frozen=True)
class Drawing:
    """A figure that is drawn only when its turn comes, so that one is in memory at a time."""

    kind: str
    caption: str
    draw: Callable[..., "Figure"]
    resizable: bool = False
    """Whether `draw` takes a `width` in inches, and lays itself out for it."""
    invertible: bool = True
    """Whether a dark page may swap its light and dark, which in a map carry meaning."""

    @property
    def name(self) -> str:
        """Safe as a file name whatever the caption holds, and the same in the next report."""
        words = re.sub(r"[^a-z0-9]+", "-", without_folders(self.caption).lower())[:48].strip("-")
        return f"{self.kind}-{words}-{digest(self.caption)[:6]}"


def picture_format(path: Path | str) -> str:
    """The format that the suffix names. Call it before the work, to refuse one that is unknown."""
    from matplotlib.backend_bases import FigureCanvasBase

    suffix = Path(path).suffix
    if suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise unknown("picture type", suffix, [".png", ".svg", ".pdf"])
    return suffix[1:].lower()


def own_figure(solver: str) -> str | None:
    """The figure that a stored run's solver declares. A user's file is not run to find out."""
    return SOLVERS.built_in[solver].figure if solver in SOLVERS.built_in else None


def _figure_name(run: Row) -> str:
    own = own_figure(run["solver"]) if run.get("status", "ok") == "ok" else None
    return own or stored_task(run["task"]).figure or "state"


def run_figure(run: "StoredRun", width: float | None = None, label: Labels = ()) -> "Plot":
    """`width` is in inches."""
    import matplotlib
    import pandas as pd

    from isingbench.bench.plots.panels import fit_text

    module, spec = _figure_name(run.row), run.row["solver_spec"]
    draw = importlib.import_module(f"{__name__}.{module}").draw
    if (name := labelled(pd.Series([spec]), label, strict=False)[0]) != spec:
        run = replace(run, row={**run.row, "solver": name, "solver_spec": name})
    with matplotlib.rc_context({"font.size": 9} if width else {}):
        figure: Plot = draw(run, width)
    fit_text(figure, is_for_print=bool(width))
    figure.numbers = _numbers(run, with_histogram=module == "state")
    return figure


def _numbers(run: "StoredRun", with_histogram: bool) -> "pd.DataFrame | None":
    """The run's tables and state, one below another."""
    import pandas as pd

    tables = {name: pd.DataFrame(dict(table)) for name, table in run.tables.items()}
    if run.state is not None:
        tables.setdefault("state", pd.DataFrame({"spin": run.state}, dtype="Int8"))
    if with_histogram:
        energies = {"reads": run.energies / run.problem.n_spins, "baseline": run.baseline}
        for name, values in energies.items():
            tables.setdefault(name, pd.DataFrame({"energy_per_spin": values}))
    return pd.concat(tables, names=[OF_TABLE]).reset_index(level=0) if tables else None


@lru_cache(maxsize=1)
def _stored(run_id: str, store: "Store") -> "StoredRun":
    """A report draws a run at two widths."""
    from isingbench.bench.results.lookup import load_runs

    return next(load_runs([run_id], store))


def run_drawing(run: Row, store: "Store", label: Labels = ()) -> Drawing:
    caption = f"{run['problem']}: {run['solver_spec']}, run {run['run_id'][:8]}"

    def draw(width: float | None = None) -> "Figure":
        return run_figure(_stored(run["run_id"], store), width, label)

    return Drawing("run", caption, draw, resizable=True, invertible=_figure_name(run) == "state")
