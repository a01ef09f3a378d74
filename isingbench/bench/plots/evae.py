"""An E-VAE run: the collapse, as in Fig. 2f of Kwon et al. (2022), the losses and the state."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from isingbench.arrays import Floats, Table
from isingbench.bench.plots.lattice import draw_state
from isingbench.bench.plots.panels import is_narrow
from isingbench.bench.plots.style import BLUE, GREY, RED, literal, new_figure
from isingbench.bench.results.lookup import StoredRun

_MAX_RIDGES = 12
_BINS = 90
_LOSSES = {
    "reconstruction": r"$L_\mathrm{RC}$",
    "kl": r"$L_\mathrm{KL}$",
    "hamiltonian": r"$L_\mathcal{H}$",
}


def draw(run: StoredRun, width: float | None = None) -> Figure:
    """Saved weights that were sampled again have no stages, and show their state alone."""
    if "stages" in run.tables:
        if is_narrow(width := width or 12):
            figure, names = new_figure(width, 2.5 * width), ["collapse", *_LOSSES, "state"]
            panels = figure.subplot_mosaic([[n] for n in names], height_ratios=(4, 1, 1, 1, 4))
        else:
            figure = new_figure(width, max(3.4, 0.4 * width))
            panels = figure.subplot_mosaic(
                [["collapse", name, "state"] for name in _LOSSES], width_ratios=(1, 0.8, 1.1)
            )
        _draw_collapse(panels["collapse"], run)
        _draw_losses([panels[name] for name in _LOSSES], run.tables["stages"])
        lattice = panels["state"]
    else:
        figure = new_figure(width or 5, width or 5)
        lattice = figure.subplots()
    if run.state is not None:
        draw_state(lattice, run.problem, run.state)
        energy = run.problem.energy(run.state) / run.problem.n_spins
        kind = "polished sample" if "unpolished_energy_per_spin" in run.row["metrics"] else "sample"
        lattice.set_title(rf"Best {kind}, $\varepsilon={energy:.6g}$")
    name = "E-VAE" if run.row["solver"] == "evae" else run.row["solver"]
    figure.suptitle(literal(f"{name} on {run.row['problem']}"))
    return figure


def _draw_collapse(axes: Axes, run: StoredRun) -> None:
    """One histogram above another, each scaled to its own peak, with gamma rising downwards."""
    stages, samples = run.tables["stages"], run.tables["samples"]
    annealed = run.tables["test_set"]["energy_per_spin"]
    shown = np.unique(np.linspace(0, len(stages["stage"]) - 1, _MAX_RIDGES).round().astype(int))
    ridges = [samples["energy_per_spin"][samples["stage"] == stages["stage"][k]] for k in shown]
    lowest = samples["energy_per_spin"].min()
    edges = _bin_edges(min(lowest, annealed.min()), annealed, ridges)
    colours = [GREY, *colormaps["viridis"](np.linspace(0.85, 0, len(ridges)))]
    for row, (energies, colour) in enumerate(zip([annealed, *ridges], colours, strict=True)):
        counts = np.histogram(energies, edges)[0]
        heights = 0.92 * counts / max(1, counts.max())
        axes.stairs(heights - row, edges, baseline=-row, fill=True, color=colour)
        axes.axhline(-row, color=GREY, linewidth=0.4)
        if counts.sum() < len(energies) / 2:
            mean = f"mean {energies.mean():.3g}, off the scale →"
            axes.text(edges[_BINS // 10], 0.3 - row, mean, fontsize="small", color=GREY)
    axes.axvline(lowest, color=RED, linewidth=0.8, linestyle="--")
    rounded = (float(f"{gamma:.2g}") for gamma in stages["gamma"][shown])  # 170, not 1.7e+02
    labels = ["SA test set", *(f"γ = {gamma:g}" for gamma in rounded)]
    axes.set_yticks(0.4 - np.arange(len(labels)), labels)
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=4)
    axes.set(xlim=edges[[0, -1]], xlabel=r"energy per spin $\varepsilon$", title="Decoded samples")


def _bin_edges(lowest: float, annealed: Floats, ridges: list[Floats]) -> Floats:
    """The first, barely trained stages may lie far off to the right; they do not set the scale."""
    highest = max(annealed.max(), np.quantile(ridges[min(1, len(ridges) - 1)], 0.98))
    margin = 0.04 * max(highest - lowest, 1e-3 * abs(lowest)) or 0.5
    return np.linspace(lowest - margin, highest + margin, _BINS + 1)


def _draw_losses(panels: list[Axes], stages: Table) -> None:
    for axes, (name, label) in zip(panels, _LOSSES.items(), strict=True):
        for subset, colour, line in (("training", BLUE, "-"), ("validation", RED, "--")):
            axes.plot(stages["steps"], stages[f"{subset}_{name}"], line, color=colour, label=subset)
        axes.set_ylabel(label)
        axes.locator_params(axis="x", nbins=4)
        axes.tick_params(labelbottom=axes is panels[-1])
    panels[0].set_title("Loss terms")
    panels[0].legend(frameon=False, fontsize="small")
    panels[-1].set_xlabel("steps")
