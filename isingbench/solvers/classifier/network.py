"""The phase classifier: one hidden layer of ReLU units and a softmax over the two phases."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from isingbench.arrays import Array
from isingbench.solvers.classifier.settings import ClassifierParams
from isingbench.solvers.interface import Declined
from isingbench.solvers.sampling.chain import Stopped


@dataclass(frozen=True)
class Network:
    """Trained weights, in float32. A softmax of two depends only on their difference."""

    hidden_weights: Array
    """(hidden, inputs)."""
    hidden_biases: Array
    """(hidden,)."""
    output_weights: Array
    """(hidden,): the ordered phase's less the disordered one's."""
    output_bias: Array
    """(1,)."""

    def confidence(self, inputs: Array) -> Array:
        """The probability of order, (..., states), for `inputs` (..., inputs, states)."""
        hidden = self.hidden_weights @ inputs
        hidden += self.hidden_biases[:, None]
        logits = self.output_weights @ np.maximum(hidden, 0, out=hidden) + self.output_bias
        probabilities: Array = 0.5 + 0.5 * np.tanh(logits / 2)
        return probabilities


def with_flipped(states: Array) -> Array:
    """The rows of `states` and their spin-flipped images, in float32."""
    return np.concatenate([states, -states], dtype=np.float32)


@contextmanager
def _one_thread() -> Iterator[None]:
    """More threads would reorder sums, and so change the result of a seed."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def train(
    ordered: Array,
    disordered: Array,
    params: ClassifierParams,
    seed: np.random.SeedSequence,
    should_stop: Callable[[], bool],
) -> Network:
    """Train on the states (states, inputs) and their flipped images.

    Full-batch Adam lowers the cross-entropy, from Glorot-uniform weights and zero biases.
    """
    random = np.random.default_rng(seed)

    def layer(n_outputs: int, n_inputs: int) -> list[torch.Tensor]:
        bound = np.sqrt(6 / (n_outputs + n_inputs))
        weights = random.uniform(-bound, bound, (n_outputs, n_inputs))
        arrays = weights, np.zeros((n_outputs, 1))
        return [torch.tensor(array, dtype=torch.float32, requires_grad=True) for array in arrays]

    inputs, labels, shares = _distinct_examples(ordered, disordered)
    first, first_biases = layer(params.hidden, len(inputs))
    second, second_biases = layer(2, params.hidden)
    groups: list[dict[str, Any]] = [
        {"params": [first, second], "weight_decay": params.weight_decay},
        {"params": [first_biases, second_biases]},
    ]
    optimiser = torch.optim.Adam(groups, lr=params.learning_rate)
    # Adam's first use imports modules, after which the harness sets torch's threads again.
    with _one_thread():
        for _ in range(params.steps):
            if should_stop():
                raise Stopped
            optimiser.zero_grad()
            hidden = torch.addmm(first_biases, first, inputs).relu_()
            disorder, order = torch.addmm(second_biases, second, hidden)
            torch.nn.functional.binary_cross_entropy_with_logits(
                order - disorder, labels, shares, reduction="sum"
            ).backward()
            optimiser.step()
    trained = first, first_biases[:, 0], second[1] - second[0], second_biases[1] - second_biases[0]
    return Network(*(tensor.numpy(force=True) for tensor in trained))


def require_learning(confidence_when_cold: float, confidence_when_hot: float) -> None:
    """A network that cannot tell the phases apart gives no Tc."""
    if not (confidence_when_cold > 0.7 and confidence_when_hot < 0.3):
        raise Declined("the network did not learn the phases; give it more steps or hidden units")


def _distinct_examples(ordered: Array, disordered: Array) -> list[torch.Tensor]:
    """Inputs (inputs, examples), labels and shares of the data. Most cold states are alike."""
    states = np.vstack([with_flipped(ordered), with_flipped(disordered)])
    rows = np.column_stack([states, np.arange(len(states)) < 2 * len(ordered)])
    _, kept, repeats = np.unique(
        np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}"), return_index=True, return_counts=True
    )
    arrays = states[kept].T, rows[kept, -1], repeats / len(rows)
    return [torch.from_numpy(np.ascontiguousarray(array, np.float32)) for array in arrays]
