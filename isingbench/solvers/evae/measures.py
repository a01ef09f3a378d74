"""What is measured after each stage, and the tables and scores that are stored."""

from typing import NamedTuple

import numpy as np
import torch

from isingbench.arrays import Floats, Spins, Table
from isingbench.problems.model import Problem
from isingbench.solvers.evae.dataset import Dataset
from isingbench.solvers.evae.loss import Hamiltonian, hamiltonian_loss, reconstruction_loss
from isingbench.solvers.evae.network import FEWEST_FOR_STATISTICS, LATENTS, Network

_PEAK_WIDTH = 0.1  # in standard deviations of the training set
STORED_SAMPLES = 512


class Stage(NamedTuple):
    """One stage's record, in plain values that a checkpoint can hold."""

    row: dict[str, float]
    energies: list[float]
    """Totals, of the decoder's first samples."""


@torch.no_grad()
def loss_terms(
    name: str, network: Network, hamiltonian: Hamiltonian, spins: Spins, generator: torch.Generator
) -> dict[str, float]:
    """The three unweighted terms on the first states of the set called `name`."""
    rows = spins[np.arange(FEWEST_FOR_STATISTICS) % len(spins)]
    states = torch.from_numpy(rows).to(network.device).T.contiguous()
    noise = torch.randn(LATENTS, len(rows), generator=generator, device=network.device)
    output, divergence = network(states, noise)
    return {
        f"{name}_reconstruction": float(reconstruction_loss(states, output)),
        f"{name}_kl": float(divergence),
        f"{name}_hamiltonian": float(hamiltonian_loss(hamiltonian, output)),
    }


def summarise_samples(problem: Problem, energies: Floats, data: Dataset) -> dict[str, float]:
    """The samples' energies per spin, and whether most lie in one sharp peak, or are identical."""
    ordered = np.sort(energies)
    most = len(ordered) // 2 + 1
    narrowest = (ordered[most - 1 :] - ordered[: len(ordered) - most + 1]).min()
    annealed = _energy_statistics("", problem, data.training.energies)["std_energy_per_spin"]
    peak = _PEAK_WIDTH * annealed * problem.n_spins + problem.tolerance
    return _energy_statistics("", problem, energies) | {
        "collapsed": bool(len(ordered) > 1 and narrowest <= peak),
        "identical": bool(len(ordered) > 1 and narrowest <= problem.tolerance),
    }


def tables(problem: Problem, stages: list[Stage], data: Dataset) -> dict[str, Table]:
    """`stages`: a row for each; `samples`: each one's energies; `test_set`: the SA energies."""
    rows = {key: np.array([stage.row[key] for stage in stages]) for key in stages[0].row}
    energies = np.array([stage.energies for stage in stages])
    return {
        "stages": rows,
        "samples": {
            "stage": rows["stage"].repeat(energies.shape[1]),
            "energy_per_spin": energies.ravel() / problem.n_spins,
        },
        "test_set": {"energy_per_spin": data.test.energies / problem.n_spins},
    }


def scores(problem: Problem, stages: list[Stage], data: Dataset) -> dict[str, float]:
    """The best sample's score against the training set, as the paper gives it, and that set's."""
    metrics = _energy_statistics("training_", problem, data.training.energies)
    best = min(stage.row["best_energy_per_spin"] for stage in stages)
    mean, deviation = (metrics[f"training_{key}_energy_per_spin"] for key in ("mean", "std"))
    if deviation * problem.n_spins > problem.tolerance:
        metrics["training_delta_over_sigma"] = (mean - best) / deviation
    if collapsed := [stage.row["gamma"] for stage in stages if stage.row["collapsed"]]:
        metrics["collapse_gamma"] = collapsed[0]
    return metrics | {
        "training_states": len(data.training.spins),
        "training_sweeps": data.sweeps,
        "steps": stages[-1].row["steps"],
    }


def _energy_statistics(prefix: str, problem: Problem, energies: Floats) -> dict[str, float]:
    scale = problem.magnitude or 1.0  # the squares of huge energies would overflow
    deviation = scale * ((energies - problem.offset) / scale).std()
    values = {"best": energies.min(), "mean": energies.mean(), "std": deviation}
    return {
        f"{prefix}{key}_energy_per_spin": float(value) / problem.n_spins
        for key, value in values.items()
    }
