"""An autoencoder with no hidden layers, which gets lower than the paper's, and sooner.

The paper's decoder settles a spin by driving its tanh to saturation for every code. No gradient
then reaches the spin, and a misplaced cluster stays. Here spin i is tanh(gain w_i . z), with w_i
of unit length and no bias, so a fixed share of the codes z always lies near its sign change.
Turning the w of a cluster through an angle t reverses the cluster in a share t / pi of the
samples, which changes the mean energy in proportion: there is no barrier on the way.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from isingbench.solvers.evae.network import Network

LATENTS = 3
"""With two, clusters cannot turn past each other. More add noise to the gradient."""
_BIAS_SCALE = 0.1  # the decoder's learning rate would make the variances swing
_MIN_LOGIT = -30.0  # changes no output, and spares the gradient subnormal numbers, which are slow


class _Encoder(nn.Module):
    """Means over the spins, so that its weights are of the decoder's size and share its rate."""

    def __init__(self, n_spins: int, generator: torch.Generator) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(2 * LATENTS, n_spins, generator=generator))
        self.bias = nn.Parameter(torch.zeros(2 * LATENTS, 1))

    def forward(self, states: Tensor) -> Tensor:
        overlaps = self.weight.to(states.dtype) @ states / len(states)
        return torch.add(overlaps, self.bias, alpha=_BIAS_SCALE)


class _Decoder(nn.Module):
    gain: Tensor

    def __init__(self, n_spins: int, generator: torch.Generator) -> None:
        super().__init__()
        directions = torch.randn(LATENTS, n_spins, generator=generator)
        self.weight = nn.Parameter(functional.normalize(directions, dim=0))
        self.register_buffer("gain", torch.ones(()))

    def forward(self, codes: Tensor) -> Tensor:
        # Were it odd in the code, every state would come with its reverse, and no field be felt.
        folded = torch.cat([codes[:1].abs(), codes[1:]])
        # Dividing by the length, which is 1, keeps the gradient at right angles to the weights.
        scaled = self.weight * (self.gain * self.weight.square().sum(0).rsqrt())
        return (scaled.to(codes.dtype).T @ folded).float()


class LinearAutoencoder(Network):
    """One linear layer each way."""

    latents = LATENTS
    decoder: _Decoder

    def __init__(self, n_spins: int, seed: int, precision: torch.dtype) -> None:
        super().__init__(n_spins, precision)
        generator = torch.Generator().manual_seed(seed)
        self.encoder, self.decoder = _Encoder(n_spins, generator), _Decoder(n_spins, generator)

    def decode(self, codes: Tensor) -> Tensor:
        """tanh x is 2 sigmoid(2 x) - 1, which some processors compute several times faster."""
        doubled = self.decoder(2 * codes.to(self.precision))
        if not doubled.is_cuda:
            doubled.detach().clamp_(min=_MIN_LOGIT)
        return torch.sigmoid(doubled).mul(2).sub_(1)

    def set_gain(self, gain: float) -> None:
        self.decoder.gain.fill_(gain)

    def reduce_noise(self, fields: Tensor, output: Tensor) -> None:
        """A control variate: take from each spin's `fields` the part in proportion to its `output`.

        That part is the gradient of the spin's mean square, which weights of unit length cannot
        change under the prior. It averages to nothing, yet is most of the noise in a batch.
        """
        overlaps, squares = (torch.linalg.vecdot(output, other) for other in (fields, output))
        fields.addcmul_(output, (overlaps / squares.clamp_min(1e-30))[:, None], value=-1)

    @torch.no_grad()
    def constrain(self, adam: torch.optim.Adam) -> None:
        """Bring each spin's weights back to unit length, and give them one step size.

        With a step size for each, the latent axes would be favoured directions.
        """
        weight = self.decoder.weight
        weight.mul_(weight.square().sum(0).rsqrt_())
        squares = adam.state[weight]["exp_avg_sq"]
        squares.copy_(squares.mean(0, keepdim=True))
