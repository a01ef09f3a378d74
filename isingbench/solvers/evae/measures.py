"""The verdicts on a stage's samples, and the tables and scores that a run stores."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import norm

from isingbench.arrays import Floats, Table
from isingbench.problems.model import Problem
from isingbench.scores import delta_over_sigma

_PEAK_WIDTH = 0.1  # in standard deviations of the training set
STORED_SAMPLES = 512


@dataclass
class History:
    """The stages so far, in plain values that a checkpoint can hold."""

    rows: list[dict[str, float]] = field(default_factory=list)
    energies: list[list[float]] = field(default_factory=list)
    """Totals, of each stage's first samples."""
    best_state: list[int] = field(default_factory=list)
    """As the decoder gave it."""
    best_polished: list[int] = field(default_factory=list)

    def tables(self, n_spins: int, test_set: Floats) -> dict[str, Table]:
        stages = {key: np.array([row[key] for row in self.rows]) for key in self.rows[0]}
        samples = {
            "stage": stages["stage"].repeat(list(map(len, self.energies))),
            "energy_per_spin": np.concatenate(self.energies) / n_spins,
        }
        annealed = {"energy_per_spin": test_set / n_spins}
        return {"stages": stages, "samples": samples, "test_set": annealed}

    def scores(self, problem: Problem, annealed: Floats) -> dict[str, float]:
        """The best sample's score against the training set, as in the paper, and that set's own."""
        metrics = statistics(annealed / problem.n_spins, "training_")
        if np.ptp(annealed) > problem.tolerance:
            best, spread = problem.energy(self.best_state), _deviation(annealed)
            metrics["training_delta_over_sigma"] = delta_over_sigma(best, annealed.mean(), spread)
        for index, row in enumerate(self.rows):
            # A decoder that has barely trained may also give one state, but a high one, briefly.
            if row["collapsed"] and (
                row["mean_energy_per_spin"] <= metrics["training_mean_energy_per_spin"]
                or all(later["collapsed"] for later in self.rows[index:])
            ):
                metrics["collapse_gamma"] = row["gamma"]
                break
        return metrics | {"training_states": len(annealed), "steps": self.rows[-1]["steps"]}


def verdicts(energies: Floats, annealed: Floats, tolerance: float) -> dict[str, bool]:
    """Whether most of the samples' energies lie in a sharp peak, and whether most are identical.

    Where levels are discrete, most `annealed` states may share one. Learning that is no collapse.
    """
    peak, sharp = _peak_width(energies), _PEAK_WIDTH * _deviation(annealed) + tolerance
    is_new = _peak_width(annealed) > sharp or np.median(energies) < np.median(annealed) - sharp
    return {"collapsed": bool(peak <= sharp and is_new), "identical": bool(peak <= tolerance)}


def statistics(per_spin: Floats, prefix: str = "") -> dict[str, float]:
    values = {"best": per_spin.min(), "mean": per_spin.mean(), "std": _deviation(per_spin)}
    return {f"{prefix}{key}_energy_per_spin": float(value) for key, value in values.items()}


def _deviation(energies: Floats) -> float:
    """Exactly 0 for equal energies, and with no overflow for huge ones."""
    shifted = energies - energies[0]
    return float(norm(shifted - shifted.mean())) / math.sqrt(len(energies))


def _peak_width(energies: Floats) -> float:
    """The narrowest range that holds over half of them."""
    ordered, half = np.sort(energies), len(energies) // 2
    return float((ordered[half:] - ordered[: len(ordered) - half]).min())
