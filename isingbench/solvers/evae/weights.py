"""Weights and checkpoints on disk. They hold tensors and plain values, and no code."""

import hashlib
import io
import os
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from isingbench.errors import InputError
from isingbench.outputs import replacing
from isingbench.problems.model import Problem
from isingbench.solvers.evae.linear import LinearAutoencoder
from isingbench.solvers.evae.network import Autoencoder, Network

_FORMAT = "isingbench evae weights 1"


def write(path: Path, contents: object, keep_earlier: bool = False) -> Path | None:
    """Replace the file whole or not at all. Gives the name under which an earlier one is kept."""
    torch.save(contents, buffer := io.BytesIO())
    path, kept = path.resolve(), None
    with replacing(path, sync=True) as partial:
        partial.write_bytes(buffer.getbuffer())
        if keep_earlier and path.exists() and (earlier := path.read_bytes()) != buffer.getvalue():
            digest = hashlib.sha256(earlier).hexdigest()[:8]
            kept = path.replace(path.with_suffix(f".{digest}.pt"))
    return kept


def read(path: Path) -> Any:
    """The contents, or None if the file is missing, damaged or foreign."""
    # torch raises half a dozen kinds of error, and does not test the archive's checksums.
    with suppress(Exception), zipfile.ZipFile(path) as archive:
        if archive.testzip() is None:
            return torch.load(path, map_location="cpu", weights_only=True)
    return None


def check_destination(path: Path) -> None:
    """Call it before the training that would be lost."""
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)) or path.is_dir():
        raise InputError(f"cannot write {str(path)!r}; save to a file in a writable folder")
    if path.exists():
        _read_weights(path, "it would be overwritten, so save under another name")


def save(path: Path, network: Network, problem: Problem) -> list[str]:
    """Write the weights, and give a note if another run's were there."""
    contents = {"format": _FORMAT, "model_hash": problem.model_hash, "n_spins": problem.n_spins}
    contents |= {"leak": network.leak} if isinstance(network, Autoencoder) else {"linear": True}
    contents |= {"weights": dict(network.state_dict())}
    kept = write(path, contents, keep_earlier=True)
    return [f"the weights that were in {path.name} are kept as {kept.name}"] if kept else []


def load(path: Path, problem: Problem, precision: torch.dtype) -> tuple[Network, bool]:
    """The saved network, and whether it was trained on this problem."""
    saved = _read_weights(path, "give a whole file that evae:save=... wrote")
    if saved["n_spins"] != problem.n_spins:
        raise InputError(
            f"{path} was trained on {saved['n_spins']:,} spins, not {problem.n_spins:,}; "
            "sample it on its own problem"
        )
    network: Network
    if saved.get("linear"):
        network = LinearAutoencoder(problem.n_spins, 0, torch.float32)
    else:
        network = Autoencoder(problem.n_spins, saved["leak"], 0, precision)
    network.load_state_dict(saved["weights"])
    return network, saved["model_hash"] == problem.model_hash


def _read_weights(path: Path, fix: str) -> dict[str, Any]:
    if not isinstance(saved := read(path), dict) or saved.get("format") != _FORMAT:
        raise InputError(f"{path} does not hold evae weights; {fix}")
    return saved
