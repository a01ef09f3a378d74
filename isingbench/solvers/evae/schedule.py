"""How long training lasts, and how a loss term's weight moves from stage to stage."""

from dataclasses import dataclass
from typing import Literal

Shape = Literal["linear", "cubic", "geometric"]


@dataclass(frozen=True)
class Ramp:
    """`levels` values from `start` to `end`, each held equally long. A single level is `end`."""

    start: float
    end: float
    shape: Shape
    levels: int

    def at(self, stage: int, stages: int) -> float:
        """The value in `stage`, counted from 0, of a training with `stages` of them."""
        level = stage * self.levels // stages
        if level == self.levels - 1 or self.start == self.end:
            return self.end
        done = level / (self.levels - 1)
        if self.shape == "geometric":
            return float(self.start ** (1 - done) * self.end**done)
        return self.start + (self.end - self.start) * (done if self.shape == "linear" else done**3)


def default_steps(n_spins: int) -> int:
    """From 640 to 2150 spins, the same work: the inner layers weigh as much as 650 spins do."""
    return min(12_000, max(5400, 5400 * (2150 + 650) // (n_spins + 650)))
