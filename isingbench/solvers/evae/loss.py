"""The loss L_RC + beta L_KL + gamma L_H of Kwon et al. (2022), Eq. 2."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from isingbench.problems.model import Problem

PENROSE_FIELD = 33.0
"""The root mean square local field of Penrose ice in a random state, rounded."""


def energy_unit(problem: Problem) -> float:
    """The unit of energy in which the problem's local fields are as strong as Penrose ice's."""
    terms = np.concatenate([problem.fields, problem.couplings, problem.couplings])
    largest = float(np.abs(terms).max())
    if largest == 0:
        return 1.0
    return largest * math.sqrt(((terms / largest) ** 2).sum() / problem.n_spins) / PENROSE_FIELD


@dataclass(frozen=True)
class Hamiltonian:
    """A problem's fields and sparse couplings on a device, divided by a unit of energy."""

    fields: Tensor
    row_starts: Tensor
    columns: Tensor
    couplings: Tensor

    @classmethod
    def of(cls, problem: Problem, unit: float, device: torch.device) -> "Hamiltonian":
        matrix = problem.adjacency
        return cls(
            torch.tensor(problem.fields[:, None] / unit, dtype=torch.float32, device=device),
            torch.tensor(matrix.indptr[:-1], dtype=torch.int32, device=device),
            torch.tensor(matrix.indices, dtype=torch.int32, device=device),
            torch.tensor(matrix.data / unit, dtype=torch.float32, device=device),
        )

    def local_fields(self, output: Tensor) -> Tensor:
        """h + J m, the energy's gradient, for moments m (spins, batch)."""
        # A weighted bag of rows is a sparse product, on every device and inside a CUDA graph.
        product = functional.embedding_bag(
            self.columns, output, self.row_starts, mode="sum", per_sample_weights=self.couplings
        )
        return product.add_(self.fields)


def reconstruction_loss(states: Tensor, output: Tensor) -> Tensor:
    """L_RC: the squared error, a mean over spins and states."""
    return ((output - states) ** 2).mean()


def hamiltonian_loss(hamiltonian: Hamiltonian, output: Tensor) -> Tensor:
    """L_H: the output's energy per spin without the offset, a mean over states."""
    return (output * (hamiltonian.local_fields(output) + hamiltonian.fields)).mean() / 2


def output_gradient(
    hamiltonian: Hamiltonian, states: Tensor, output: Tensor, gamma: Tensor
) -> Tensor:
    """The gradient of L_RC + gamma L_H in the output, at a third of autograd's cost."""
    gradient = hamiltonian.local_fields(output).mul_(gamma / output.numel())
    return gradient.add_(output - states, alpha=2 / output.numel())
