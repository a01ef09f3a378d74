"""The energy-minimising variational autoencoder of Kwon et al. (2022)."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, FilePath, model_validator

from isingbench.params import Params, Search
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Context, Result, solver

MAX_SPINS = 50_000
MAX_SPINS_IN_ALL = {"states": 2 * 10**9, "batch": 10**8, "samples": 10**8}
"""Each of these parameters times the problem's spins. Each limit comes to about 2 GB."""
Shape = Literal["linear", "cubic", "geometric"]
_SHAPES = Search(choices=("linear", "cubic", "geometric"))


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


class EvaeParams(Params):
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "quick": {
            "beta": 9.3e-5,
            "beta_end": 0.0025,
            "gamma_start": 0.0029,
            "gamma_end": 22.0,
            "stages": 30,
            "steps": 1600,
            "batch": 192,
            "learning_rate": 0.002,
            "states": 16_384,
            "samples": 1024,
        },
        "best": {
            "network": "linear",
            "beta": 0.005,
            "beta_end": 1000.0,
            "beta_shape": "cubic",
            "gamma_end": 1000.0,
            "until_collapse": False,
            "batch": 128,
            "learning_rate": 0.12,
            "learning_rate_end": 0.012,
            "adam_beta1": 0.98,
            "states": 4096,
            "samples": 1024,
        },
        "paper": {
            "beta": 0.005,
            "gamma_start": 0.0,
            "gamma_end": 5.0,
            "gamma_shape": "linear",
            "stages": 101,
            "steps": 101 * 200 * 30_000 // 500,
            "until_collapse": False,
            "scale_energy": False,
            "batch": 500,
            "learning_rate": 0.001,
            "adam_beta1": 0.9,
            "adam_beta2": 0.999,
            "leak": 0.2,
            "states": 50_000,
            "held_out": 0.2,
            "sweeps": 1000,
            "samples": 1000,
            "compile": True,
        },
    }

    preset: Literal["quick", "default", "best", "paper"] = Field(
        "default", description="a set of values for the other parameters"
    )
    network: Literal["deep", "linear"] = Field(
        "deep", description="deep: the paper's; linear: no hidden layers, and 3 latent dimensions"
    )
    beta: Annotated[float, Search(1e-5, 1e-2, log=True)] = Field(
        2e-4, ge=0, le=1e6, description="weight of the KL loss in the first stage"
    )
    beta_end: Annotated[float | None, Search(1e-5, 1e-2, log=True)] = Field(
        None, ge=0, le=1e6, description="the same in the last stage; none: beta throughout"
    )
    beta_shape: Shape = Field("geometric", description="how beta moves between its ends")
    beta_stages: int | None = Field(
        None, ge=1, le=1000, description="values that beta takes; none: one for each stage"
    )
    gamma_start: Annotated[float, Search(2e-3, 0.05, log=True)] = Field(
        0.008, ge=0, le=1e6, description="weight of the Hamiltonian loss in the first stage"
    )
    gamma_end: Annotated[float, Search(3, 40, log=True)] = Field(
        7.0, ge=0, le=1e6, description="the same in the last stage"
    )
    gamma_shape: Annotated[Shape, _SHAPES] = Field("cubic", description="how gamma rises")
    stages: int = Field(
        50, ge=1, le=1000, description="values that gamma takes; the decoder is sampled after each"
    )
    steps: int | None = Field(
        None, ge=1, le=10**10, description="Adam steps; none: fill a time limit, or 5,400 to 20,000"
    )
    until_collapse: bool = Field(
        True, description="stop at the collapse; without steps or a time limit, go on until it"
    )
    scale_energy: bool = Field(True, description="scale the couplings to Penrose ice's strength")
    batch: int = Field(384, ge=2, le=8192, description="states in a step")
    learning_rate: float = Field(0.0015, gt=0, le=1, description="Adam's step size")
    learning_rate_end: float | None = Field(
        None, gt=0, le=1, description="the same in the last stage; none: learning_rate throughout"
    )
    adam_beta1: float = Field(0.95, ge=0, lt=1, description="Adam's decay of gradients")
    adam_beta2: float = Field(0.99, ge=0, lt=1, description="Adam's decay of squared gradients")
    leak: float = Field(0.6, ge=0, le=1, description="slope of the leaky ReLU below zero")
    gain_start: float = Field(
        1.5, gt=0, le=1e4, description="the linear decoder's factor before tanh, in the first stage"
    )
    gain_end: float = Field(40.0, gt=0, le=1e4, description="the same in the last stage")
    states: int = Field(50_000, ge=1, le=10**6, description="distinct SA states, in all three sets")
    held_out: float = Field(
        0.02, ge=0, le=0.4, description="share of the states for validation, and again for testing"
    )
    sweeps: int = Field(1000, ge=1, le=10**7, description="SA sweeps for each state")
    data_seed: int = Field(0, ge=0, lt=2**63, description="seed of the SA states that runs share")
    samples: int = Field(4096, ge=1, le=10**5, description="codes decoded after each stage")
    polish: bool = Field(False, description="flip single spins of each sample while that lowers it")
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="auto: a GPU if any")
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        "auto", description="of matrix products; auto: bfloat16 where that is faster"
    )
    compile: bool = Field(False, description="torch.compile on a GPU, which pays on long runs")
    checkpoint_seconds: float = Field(60.0, ge=0, description="time between checkpoints")
    save: str | None = Field(
        None, description="a .pt file for the trained weights; {seed} stands for the run's seed"
    )
    weights: FilePath | None = Field(
        None, description="a file written by save, to be sampled with no training"
    )

    @property
    def beta_ramp(self) -> Ramp:
        end = self.beta if self.beta_end is None else self.beta_end
        return Ramp(self.beta, end, self.beta_shape, self.beta_stages or self.stages)

    @property
    def gamma_ramp(self) -> Ramp:
        return Ramp(self.gamma_start, self.gamma_end, self.gamma_shape, self.stages)

    @property
    def rate_ramp(self) -> Ramp:
        end = self.learning_rate_end or self.learning_rate
        return Ramp(self.learning_rate, end, "geometric", self.stages)

    @property
    def gain_ramp(self) -> Ramp:
        return Ramp(self.gain_start, self.gain_end, "geometric", self.stages)

    def outputs(self, seed: int) -> list[Path]:
        """The files that a run with this seed writes."""
        return [Path(self.save.replace("{seed}", str(seed))).expanduser()] if self.save else []

    @model_validator(mode="after")
    def _agree(self) -> Self:
        for name, ramp in (("beta", self.beta_ramp), ("gamma", self.gamma_ramp)):
            if ramp.shape == "geometric" and (ramp.start == 0) != (ramp.end == 0):
                raise ValueError(f"a geometric {name} cannot touch 0; give {name}_shape=linear")
        if self.beta_ramp.levels > self.stages:
            raise ValueError(f"beta_stages is above stages; give at most {self.stages}")
        if self.save is not None and Path(self.save).suffix != ".pt":
            raise ValueError(f"save={self.save} is not a weights file; end its name in .pt")
        if self.save is not None and self.weights is not None:
            raise ValueError("weights are sampled with no training; leave out save")
        return self


def _declines(problem: Problem, params: EvaeParams) -> str | None:
    if problem.n_spins > MAX_SPINS:
        return f"it takes at most {MAX_SPINS:,} spins; try memetic"
    for key, spins in MAX_SPINS_IN_ALL.items():
        if getattr(params, key) > (limit := spins // problem.n_spins):
            return f"that would take over 2 GB of memory; ask for at most {key}={limit}"
    if params.device == "cuda":
        import torch

        if not torch.cuda.is_available():
            return "torch finds no CUDA device; use device=cpu"
    return None


@solver(
    params=EvaeParams,
    declines=_declines,
    restarts=False,
    ranked=lambda params: params.weights is None,
    libraries=lambda params: ("torch",),
    figure="evae",
)
def evae(problem: Problem, params: EvaeParams, context: Context) -> Result:
    """A variational autoencoder of annealed states, trained until it collapses to a low energy."""
    from isingbench.solvers.evae.course import Course, sample_saved

    if params.weights is not None:
        return sample_saved(params.weights, problem, params, context)
    return Course(problem, params, context).run()
