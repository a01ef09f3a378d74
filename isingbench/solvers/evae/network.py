"""The network of Kwon et al. (2022), Fig. 1.

Tensors are (features, batch), the transpose of torch's convention. The sparse Hamiltonian then adds
whole rows, and batch norm reduces over contiguous memory. Batch norm always uses the statistics
of the batch in hand: running averages would describe encoded states, not codes from the prior.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from llvmlite.binding import get_host_cpu_features
from torch import Tensor, nn
from torch.nn import functional

from isingbench.arrays import Spins
from isingbench.solvers.evae import EvaeParams

HIDDEN = (512, 384, 256)
LATENTS = 128
MIN_DECODED = 256
"""Outside training, the smallest batch whose statistics stand in for the population's."""


def choose_hardware(params: EvaeParams) -> tuple[torch.device, torch.dtype]:
    """bfloat16 is about twice as fast as float32 with instructions for it, and slower without."""
    on_gpu = params.device == "cuda" or (params.device == "auto" and torch.cuda.is_available())
    if params.precision != "auto":
        halved = params.precision == "bfloat16"
    elif params.network == "linear":  # its products are too small to gain
        halved = False
    elif on_gpu:
        halved = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        halved = get_host_cpu_features().get("avx512bf16", False)
    return torch.device("cuda" if on_gpu else "cpu"), torch.bfloat16 if halved else torch.float32


def _uniform(generator: torch.Generator, fan_in: int, *shape: int) -> nn.Parameter:
    """`nn.Linear`'s initial values, drawn without touching torch's global generator."""
    bound = fan_in**-0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound, generator=generator))


class _HiddenLayer(nn.Module):
    """Linear, batch norm, leaky ReLU. Batch norm would cancel a bias, so there is none."""

    def __init__(self, inputs: int, outputs: int, leak: float, generator: torch.Generator) -> None:
        super().__init__()
        self.leak = leak
        self.weight = _uniform(generator, inputs, outputs, inputs)
        self.gain = nn.Parameter(torch.ones(outputs))
        self.shift = nn.Parameter(torch.zeros(outputs))

    def forward(self, values: Tensor) -> Tensor:
        mixed = (self.weight.to(values.dtype) @ values)[None]
        normal = functional.batch_norm(mixed, None, None, self.gain, self.shift, training=True)
        return functional.leaky_relu(normal.squeeze(0), self.leak)


class _Stack(nn.Module):
    """Hidden layers and a linear one. Products are in the input's precision; it returns float32."""

    def __init__(self, widths: Sequence[int], leak: float, generator: torch.Generator) -> None:
        super().__init__()
        *hidden, (inputs, outputs) = pairwise(widths)
        self.hidden = nn.Sequential(*(_HiddenLayer(*shape, leak, generator) for shape in hidden))
        self.weight = _uniform(generator, inputs, outputs, inputs)
        self.bias = _uniform(generator, inputs, outputs, 1)

    def forward(self, values: Tensor) -> Tensor:
        product: Tensor = self.weight.to(values.dtype) @ self.hidden(values)
        return product + self.bias


class Network(nn.Module):
    """A variational autoencoder of spins. Weights are float32 whatever the `precision`."""

    latents: int
    encoder: nn.Module
    """From states to their codes' means, and below those their log variances."""
    decoder: nn.Module
    """From codes to what tanh turns into the output."""

    def __init__(self, n_spins: int, precision: torch.dtype) -> None:
        super().__init__()
        self.n_spins, self.precision = n_spins, precision

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def decode(self, codes: Tensor) -> Tensor:
        """(spins, batch) in [-1, 1], from codes (latents, batch)."""
        return torch.tanh(self.decoder(codes.to(self.precision)))

    def forward(self, states: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The output for states (spins, batch), and L_KL: a sum over latents, a mean over states.

        `noise` (latents, batch) is standard normal.
        """
        mean, log_variance = self.encoder(states.to(self.precision)).chunk(2)
        deviation = torch.exp(log_variance / 2)
        divergence = (deviation**2 + mean**2 - log_variance - 1).sum() / (2 * states.shape[1])
        return self.decode(torch.addcmul(mean, deviation, noise)), divergence

    @torch.no_grad()
    def sample(self, count: int, generator: torch.Generator) -> Spins:
        """(count, spins), or `MIN_DECODED` if more: the output's signs for codes from the prior."""
        shape = self.latents, max(count, MIN_DECODED)
        codes = torch.randn(shape, generator=generator, device=self.device)
        up = (self.decode(codes) >= 0).to(torch.int8)
        return (2 * up - 1).T.contiguous().cpu().numpy()

    # A trainer calls these three, of which the paper's network needs none. They work in place and
    # wait for no result, so that a GPU can replay them.

    def set_gain(self, gain: float) -> None:
        """Before each stage."""

    def reduce_noise(self, fields: Tensor, output: Tensor) -> None:
        """In each step, on the `output`'s local `fields`. Both are (spins, batch)."""

    def constrain(self, adam: torch.optim.Adam) -> None:
        """After each step."""


class Autoencoder(Network):
    """The paper's encoder, and its mirror decoder."""

    latents = LATENTS

    def __init__(self, n_spins: int, leak: float, seed: int, precision: torch.dtype) -> None:
        super().__init__(n_spins, precision)
        generator, self.leak = torch.Generator().manual_seed(seed), leak
        self.encoder = _Stack((n_spins, *HIDDEN, 2 * LATENTS), leak, generator)
        self.decoder = _Stack((LATENTS, *reversed(HIDDEN), n_spins), leak, generator)
