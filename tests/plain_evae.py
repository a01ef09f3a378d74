"""The recipe of Kwon et al. (2022) in plain PyTorch: an oracle, and the peer in benchmarks."""

from itertools import pairwise

import torch
from torch import nn


def stack(widths, leak):
    layers = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.LeakyReLU(leak)]
    return nn.Sequential(*layers[:-2])


class PlainEvae(nn.Module):
    def __init__(self, problem, leak=0.2):
        super().__init__()
        self.encoder = stack([problem.n_spins, 512, 384, 256, 256], leak)
        self.decoder = stack([128, 256, 384, 512, problem.n_spins], leak)
        self.couplings = torch.tensor(problem.adjacency.toarray(), dtype=torch.float32)
        self.fields = torch.tensor(problem.fields, dtype=torch.float32)
        self.optimiser = torch.optim.Adam(self.parameters(), lr=0.001, betas=(0.9, 0.999))

    def terms(self, states, noise):
        """L_RC, L_KL and L_H of states (batch, spins), given standard normal noise (batch, 128)."""
        mean, log_variance = self.encoder(states).chunk(2, dim=1)
        output = torch.tanh(self.decoder(mean + noise * torch.exp(log_variance / 2)))
        energies = (output @ self.couplings * output).sum(dim=1) / 2 + output @ self.fields
        return (
            nn.functional.mse_loss(output, states),
            0.5 * (log_variance.exp() + mean**2 - log_variance - 1).sum(dim=1).mean(),
            energies.mean() / states.shape[1],
        )

    def step(self, states, noise, beta, gamma):
        reconstruction, divergence, energy = self.terms(states, noise)
        self.optimiser.zero_grad()
        (reconstruction + beta * divergence + gamma * energy).backward()
        self.optimiser.step()

    @torch.no_grad()
    def sample(self, count):
        self.eval()
        output = self.decoder(torch.randn(count, 128))
        self.train()
        return torch.where(output >= 0, 1, -1).numpy()
