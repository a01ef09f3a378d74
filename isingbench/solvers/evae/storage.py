"""Weights and checkpoints on disk. They hold tensors and plain values, and no code."""

import os
import uuid
from pathlib import Path
from typing import Any

import torch

from isingbench.errors import InputError
from isingbench.problems.model import Problem
from isingbench.solvers.evae.network import Network

_FORMAT = "isingbench evae weights 1"


def write(path: Path, contents: dict[str, Any]) -> None:
    """Replace the file whole or not at all."""
    partial = path.with_name(f"{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as stream:
            torch.save(contents, stream)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read(path: Path) -> Any:
    return torch.load(path, map_location="cpu", weights_only=True)


def weights_destination(template: str, seed: int) -> Path:
    """The file to save weights in, checked before the training that would be lost."""
    path = Path(template.replace("{seed}", str(seed))).expanduser()
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)) or path.is_dir():
        raise InputError(f"cannot write {str(path)!r}; save to a file in a writable folder")
    if path.exists():
        _read_weights(path, "it would be overwritten, so save under another name")
    return path


def save_weights(path: Path, network: Network, problem: Problem) -> None:
    details = {"format": _FORMAT, "model_hash": problem.model_hash, "n_spins": problem.n_spins}
    write(path, details | {"leak": network.leak, "weights": dict(network.state_dict())})


def load_weights(path: Path, problem: Problem, precision: torch.dtype) -> tuple[Network, bool]:
    """The saved network, and whether it was trained on this problem."""
    saved = _read_weights(path, "give a file that evae:save=... wrote")
    if saved["n_spins"] != problem.n_spins:
        raise InputError(
            f"{path} was trained on {saved['n_spins']:,} spins, not {problem.n_spins:,}; "
            "sample it on its own problem"
        )
    network = Network(problem.n_spins, saved["leak"], 0, precision)
    network.load_state_dict(saved["weights"])
    return network, saved["model_hash"] == problem.model_hash


def _read_weights(path: Path, mend: str) -> dict[str, Any]:
    refusal = InputError(f"{path} does not hold evae weights; {mend}")
    try:
        saved = read(path)
    except Exception as error:  # torch raises half a dozen kinds on a foreign or damaged file
        raise refusal from error
    if not isinstance(saved, dict) or saved.get("format") != _FORMAT:
        raise refusal
    return saved
