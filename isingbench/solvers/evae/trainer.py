"""The loss L_RC + beta L_KL + gamma L_H of Kwon et al. (2022), Eq. 2, and a step of Adam on it.

L_RC is the squared error per spin, and L_H the output's energy per spin without the offset.
"""

import math
from typing import Any

import torch
from scipy.linalg import norm
from torch import Tensor
from torch.nn import functional

from isingbench.problems.model import Problem
from isingbench.solvers.evae import EvaeParams
from isingbench.solvers.evae.network import Network

PENROSE_FIELD = 33.0
"""The root mean square local field of Penrose ice in a random state, rounded."""
_STEPS_BETWEEN_WAITS = 64  # a GPU is never further behind than this, so the clock tells the truth


def energy_unit(problem: Problem) -> float:
    """The unit of energy in which the problem's local fields are as strong as Penrose ice's."""
    strength = math.hypot(norm(problem.fields), norm(problem.adjacency.data))
    return strength / math.sqrt(problem.n_spins) / PENROSE_FIELD or 1.0


class Loss:
    """A network's loss on a problem, whose energies are divided by `unit`."""

    def __init__(self, network: Network, problem: Problem, unit: float) -> None:
        self.network, matrix, device = network, problem.adjacency, network.device
        self._fields = torch.tensor(problem.fields[:, None] / unit).to(device, torch.float32)
        self._couplings = torch.tensor(matrix.data / unit).to(device, torch.float32)
        self._row_starts = torch.tensor(matrix.indptr[:-1]).to(device, torch.int32)
        self._columns = torch.tensor(matrix.indices).to(device, torch.int32)

    @torch.no_grad()
    def terms(self, states: Tensor, noise: Tensor) -> dict[str, float]:
        """The three unweighted terms, as means over `states` (spins, batch)."""
        output, divergence = self.network(states, noise)
        error = float(((output - states) ** 2).mean())
        energy = float((output * (self._local_fields(output) + self._fields)).mean() / 2)
        return {"reconstruction": error, "kl": float(divergence), "hamiltonian": energy}

    def forward(self, batch: Tensor, noise: Tensor, gamma: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For `batch` (batch, spins): the output, L_KL, and the other two's gradient in the output.

        Written out, that gradient costs a third of autograd's.
        """
        states = batch.T.contiguous().to(self.network.precision)
        output, divergence = self.network(states, noise)
        gradient = self._local_fields(output.detach())
        self.network.reduce_noise(gradient, output.detach())
        gradient.mul_(gamma / output.numel())
        return output, divergence, gradient.add_(output.detach() - states, alpha=2 / output.numel())

    def _local_fields(self, output: Tensor) -> Tensor:
        """h + J m, the energy's gradient, for moments m (spins, batch)."""
        # A weighted bag of rows is a sparse product, on every device and inside a CUDA graph.
        product = functional.embedding_bag(
            self._columns, output, self._row_starts, mode="sum", per_sample_weights=self._couplings
        )
        return product.add_(self._fields)


class Trainer:
    """Trains a network in place. A step uses only tensors made here, so a GPU can replay it."""

    def __init__(self, loss: Loss, params: EvaeParams, seed: int) -> None:
        network, device, self.steps = loss.network, loss.network.device, 0
        self._generator = torch.Generator(device).manual_seed(seed)
        self._params, self._network = params, network
        self._weights: list[Tensor] = list(network.parameters())
        self._beta, self._gamma, self._rate = (torch.zeros((), device=device) for _ in range(3))
        decays = params.adam_beta1, params.adam_beta2
        self._adam = torch.optim.Adam(self._weights, self._rate, decays, fused=True)
        self._noise = torch.zeros(network.latents, params.batch, device=device)
        self._batch = torch.ones(params.batch, network.n_spins, dtype=torch.int8, device=device)
        self._unseen = torch.empty(0, dtype=torch.int64, device=device)
        self._forward, self._update = loss.forward, self._descend
        if device.type == "cuda":
            if params.compile:
                # Tensor cores want sizes in multiples of 8, which batches of 500 are not.
                options: dict[str, Any] = {"force_shape_pad": True}
                self._forward = torch.compile(loss.forward, dynamic=False, options=options)
            self._capture()

    def begin_stage(self, stage: int, beta: float, gamma: float) -> None:
        """Take the stage's learning rate and gain, and these weights of L_KL and L_H."""
        params = self._params
        self._beta.fill_(beta)
        self._gamma.fill_(gamma)
        self._rate.fill_(params.rate_ramp.at(stage, params.stages))
        self._network.set_gain(params.gain_ramp.at(stage, params.stages))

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

    def state(self) -> list[Any]:
        """All that `restore` needs to carry on with the same steps."""
        return [self.steps, self._unseen, self._generator.get_state(), self._tensors()]

    def restore(self, steps: int, unseen: Tensor, random: Tensor, tensors: list[Tensor]) -> None:
        """Copy in place, as a CUDA graph holds the addresses. Call it before `begin_stage`."""
        self._idle(1)  # Adam makes its tensors in its first step
        for tensor, saved in zip(self._tensors(), tensors, strict=True):
            tensor.detach().copy_(saved)
        self.steps, self._unseen = steps, unseen.to(self._unseen.device)
        self._generator.set_state(random)

    def _tensors(self) -> list[Tensor]:
        return self._weights + [t for state in self._adam.state.values() for t in state.values()]

    def _descend(self) -> None:
        output, divergence, gradient = self._forward(self._batch, self._noise, self._gamma)
        gradients = torch.autograd.grad([output, divergence], self._weights, [gradient, self._beta])
        for weight, gradient in zip(self._weights, gradients, strict=True):
            weight.grad = gradient.contiguous()
        self._adam.step()
        self._adam.zero_grad()
        self._network.constrain(self._adam)

    def _idle(self, steps: int) -> None:
        """Steps that leave no trace: the learning rate is still 0, and Adam forgets them."""
        for _ in range(steps):
            self._update()
        for tensor in self._tensors()[len(self._weights) :]:
            tensor.zero_()
        self._wait()

    def _capture(self) -> None:
        """Record a step as a CUDA graph, to be launched as one call instead of about 130."""
        self._wait()
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        with torch.cuda.stream(stream):
            self._idle(2)  # libraries allocate and compile on first use, which cannot be recorded
        self._adam.param_groups[0]["capturable"] = True  # set earlier, it warns in the idle steps
        with torch.cuda.graph(graph, stream=stream):
            self._descend()
        self._update = graph.replay

    def _wait(self) -> None:
        if self._batch.is_cuda:
            torch.cuda.current_stream().synchronize()
