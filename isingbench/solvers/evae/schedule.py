"""How a loss term's weight moves from the first stage to the last."""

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
