"""One step of Adam, and all the state that it carries to the next."""

import time
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from isingbench.solvers.evae.loss import Hamiltonian, output_gradient
from isingbench.solvers.evae.network import LATENTS, Network
from isingbench.solvers.evae.parameters import EvaeParams

_STEPS_BETWEEN_WAITS = 64  # a GPU is never further behind than this, so the clock tells the truth


def _forward(
    network: Network, hamiltonian: Hamiltonian, batch: Tensor, noise: Tensor, gamma: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The output, L_KL, and the gradient of the other two terms in the output."""
    states = batch.T.contiguous().to(network.precision)
    output, divergence = network(states, noise)
    return output, divergence, output_gradient(hamiltonian, states, output.detach(), gamma)


class Trainer:
    """Trains a network in place. A step uses only tensors made here, so a GPU can replay it."""

    def __init__(
        self, network: Network, hamiltonian: Hamiltonian, params: EvaeParams, seed: int
    ) -> None:
        self.network, self.hamiltonian, self.steps = network, hamiltonian, 0
        device = network.device
        self._generator = torch.Generator(device).manual_seed(seed)
        self._params = params
        self._weights: list[Tensor] = list(network.parameters())
        self._averages = [torch.zeros_like(weight) for weight in self._weights]
        self._squares = [torch.zeros_like(weight) for weight in self._weights]
        self._counts = [torch.zeros((), device=device) for _ in self._weights]
        self._beta, self._gamma, self._rate = (torch.zeros((), device=device) for _ in range(3))
        self._noise = torch.zeros(LATENTS, params.batch, device=device)
        self._batch = torch.ones(params.batch, network.n_spins, dtype=torch.int8, device=device)
        self._unseen = torch.empty(0, dtype=torch.int64, device=device)
        self._forward, self._update = _forward, self._descend
        if device.type == "cuda":
            if params.compile:
                # Tensor cores want sizes in multiples of 8, which batches of 500 are not.
                options: dict[str, Any] = {"force_shape_pad": True}
                self._forward = torch.compile(_forward, dynamic=False, options=options)
            self._capture()

    def set_weights(self, beta: float, gamma: float) -> None:
        """Set the weights of L_KL and L_H for the steps that follow."""
        self._beta.fill_(beta)
        self._gamma.fill_(gamma)
        self._rate.fill_(self._params.learning_rate)

    def step(self, training: Tensor) -> None:
        """Learn from the next batch of `training` (reads, spins), which is shuffled each epoch."""
        size = len(self._batch)
        while len(self._unseen) < size:
            epoch = torch.randperm(len(training), generator=self._generator, device=training.device)
            self._unseen = torch.cat([self._unseen, epoch])
        torch.index_select(training, 0, self._unseen[:size], out=self._batch)
        self._unseen = self._unseen[size:]
        self._noise.normal_(generator=self._generator)
        self._update()
        self.steps += 1
        if self.steps % _STEPS_BETWEEN_WAITS == 0:
            self._wait()

    def seconds_per_step(self) -> float:
        """Time a few idle steps. Call it before `set_weights`."""
        self._idle(1)
        start, repeats = time.perf_counter(), 100 if self._batch.is_cuda else 5
        self._idle(repeats)
        return (time.perf_counter() - start) / repeats

    def state(self) -> dict[str, Any]:
        """All that `restore` needs to carry on with the same steps."""
        return {
            "tensors": self._tensors(),
            "unseen": self._unseen,
            "generator": self._generator.get_state(),
            "steps": self.steps,
        }

    @torch.no_grad()
    def restore(self, state: dict[str, Any]) -> None:
        for tensor, saved in zip(self._tensors(), state["tensors"], strict=True):
            tensor.copy_(saved)
        self._unseen = state["unseen"].to(self._unseen.device)
        self._generator.set_state(state["generator"])
        self.steps = state["steps"]

    def _tensors(self) -> list[Tensor]:
        return [*self._weights, *self._averages, *self._squares, *self._counts]

    def _descend(self) -> None:
        output, divergence, gradient = self._forward(
            self.network, self.hamiltonian, self._batch, self._noise, self._gamma
        )
        gradients = torch.autograd.grad([output, divergence], self._weights, [gradient, self._beta])
        with torch.no_grad():
            adam(
                self._weights,
                [gradient.contiguous() for gradient in gradients],
                self._averages,
                self._squares,
                [],
                self._counts,
                fused=True,
                amsgrad=False,
                beta1=self._params.adam_beta1,
                beta2=self._params.adam_beta2,
                lr=self._rate,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )

    def _idle(self, steps: int) -> None:
        """Steps that leave no trace: the learning rate is still 0, and Adam forgets them."""
        for _ in range(steps):
            self._update()
        for tensor in (*self._averages, *self._squares, *self._counts):
            tensor.zero_()
        self._wait()

    def _capture(self) -> None:
        """Record a step as a CUDA graph, to be launched as one call instead of about 130."""
        self._wait()
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        with torch.cuda.stream(stream):
            self._idle(2)  # libraries allocate and compile on first use, which cannot be recorded
        with torch.cuda.graph(graph, stream=stream):
            self._descend()
        self._update = graph.replay

    def _wait(self) -> None:
        if self._batch.is_cuda:
            torch.cuda.current_stream().synchronize()
