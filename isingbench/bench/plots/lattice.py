"""Drawing spins where they lie."""

import numpy as np
from matplotlib.axes import Axes

from isingbench.arrays import Array, Spins
from isingbench.bench.plots.style import BLUE, RED
from isingbench.problems.geometry import Geometry
from isingbench.problems.model import Problem


def draw_state(axes: Axes, problem: Problem, state: Spins, colours: Array | None = None) -> None:
    """Arrows for islands, dots for sites, or a raster where there is no geometry.

    `colours` has one matplotlib colour for each spin.
    """
    geometry = problem.geometry or _raster(problem.n_spins)
    extent = float(np.ptp(geometry.centres, axis=0).max()) + 2
    if geometry.axes is not None:
        moments = geometry.axes * state[:, None]
        axes.quiver(
            *geometry.centres.T,
            *moments.T,
            color="#222222" if colours is None else colours,
            pivot="middle",
            angles="xy",
            scale_units="xy",
            scale=1.2,
            units="xy",
            width=0.11,
            headwidth=3.4,
            headlength=3.6,
            headaxislength=3.2,
            minlength=0,
            rasterized=problem.n_spins > 20_000,
        )
    else:
        axes.scatter(
            geometry.centres[:, 0],
            geometry.centres[:, 1],
            c=np.where(state > 0, RED, BLUE) if colours is None else colours,
            s=(280 / extent) ** 2,
            linewidths=0,
            rasterized=problem.n_spins > 20_000,
        )
    low, high = geometry.centres.min(axis=0) - 1, geometry.centres.max(axis=0) + 1
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    axes.set_axis_off()


def _raster(n_spins: int) -> Geometry:
    row, column = np.divmod(np.arange(n_spins), int(np.ceil(np.sqrt(n_spins))))
    return Geometry(np.column_stack([column, -row]).astype(np.float64))
