"""`bench mfm read`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from isingbench.cli import scan_options as images
from isingbench.cli.common import JsonOption, StoreOption, mfm, print_json, print_table


@mfm.command()
def read(
    file: Annotated[
        Path, typer.Argument(help="A scan, a height image, or a corrected islands.csv.")
    ],
    name: Annotated[str, typer.Option(help="Store the problem under this name.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the tables and overlay go.")],
    phase_file: Annotated[Path | None, typer.Argument(help="The phase image.")] = None,
    method: Annotated[
        Literal["poles", "contrast", "vae"],
        typer.Option(help="Fit neighbours' poles together, compare halves, or denoise first."),
    ] = "poles",
    segmentation: Annotated[
        Literal["auto", "lattice", "watershed"],
        typer.Option(help="Fit a lattice, or cut out separate islands; auto takes what fits."),
    ] = "auto",
    lattice: Annotated[
        Literal["auto", "honeycomb", "square"], typer.Option(help="The only lattice to try.")
    ] = "auto",
    ice_prior: Annotated[
        float, typer.Option(help="Log odds against a ±3q vertex. It erases real monopoles.")
    ] = 0,
    moment_range: Annotated[
        str | None,
        typer.Option(metavar="MIN,MAX", help="The measured range that scales the net moment."),
    ] = None,
    vae_epochs: Annotated[
        int | None, typer.Option(help="The paper has 100. Default: enough for 300 batches.")
    ] = None,
    vae_beta: Annotated[float, typer.Option(help="The weight of the VAE's KL term.")] = 1,
    seed: Annotated[int, typer.Option(help="Of the VAE's training.")] = 0,
    islands: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take this corrected table, and draw it on the scan."),
    ] = None,
    reach: Annotated[
        str | None,
        typer.Option("--range", metavar="vertex|all|RADIUS", help="The pairs that interact."),
    ] = None,
    height_channel: images.HeightChannelOption = None,
    phase_channel: images.PhaseChannelOption = None,
    crop: images.CropOption = None,
    invert: images.InvertOption = False,
    size_um: images.SizeOption = None,
    colormap: images.ColormapOption = None,
    replace: Annotated[bool, typer.Option("--replace", help="Rebind a name in use.")] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Read every island's moment and every vertex's charge, and store the lattice as a problem."""
    from isingbench.bench.mfm_read import read_scan

    summary = read_scan(
        file,
        phase_file,
        name=name,
        out=out,
        islands=islands,
        range=reach,
        scan_options=images.scan_options(
            height_channel, phase_channel, crop, invert, size_um, colormap
        ),
        replace=replace,
        store=store,
        method=method,
        segmentation=segmentation,
        lattice=lattice,
        ice_prior=ice_prior,
        moment_range=moment_range and moment_range.replace(",", "/"),
        vae_epochs=vae_epochs,
        vae_beta=vae_beta,
        seed=seed,
    )
    if as_json:
        print_json([summary])
    else:
        rows = [(key, _text(value)) for key, value in summary.items() if value is not None]
        print_table(["reading", "value"], [row for row in rows if row[0] != "n_spins"])


def _text(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)
