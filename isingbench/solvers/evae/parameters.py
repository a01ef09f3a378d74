"""What `evae` can be told, and its presets."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, FilePath, model_validator

from isingbench.params import Params, Search
from isingbench.solvers.evae.schedule import Ramp, Shape

_SHAPES = Search(choices=("linear", "cubic", "geometric"))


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

    preset: Literal["quick", "default", "paper"] = Field(
        "default", description="a set of values for the other parameters"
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
    gamma_shape: Annotated[Shape, _SHAPES] = Field(
        "cubic", description="how gamma moves between its ends"
    )
    stages: int = Field(
        50, ge=1, le=1000, description="values that gamma takes; the decoder is sampled after each"
    )
    steps: int | None = Field(
        None,
        ge=1,
        le=10**10,
        description="in all; none: fill the time limit, or 5,400 to 12,000 by size without one",
    )
    until_collapse: bool = Field(
        True, description="stop at the collapse; without steps or a time limit, go on until it"
    )
    scale_energy: bool = Field(
        True, description="scale the Hamiltonian loss to the strength of Penrose ice's couplings"
    )
    batch: int = Field(384, ge=2, le=8192, description="states in a step")
    learning_rate: float = Field(0.0015, gt=0, le=1, description="Adam's step size")
    adam_beta1: float = Field(0.95, ge=0, lt=1, description="Adam's decay of gradients")
    adam_beta2: float = Field(0.99, ge=0, lt=1, description="Adam's decay of squared gradients")
    leak: float = Field(0.6, ge=0, le=1, description="slope of the leaky ReLU below zero")
    states: int = Field(50_000, ge=1, le=10**6, description="distinct SA states, in all three sets")
    held_out: float = Field(
        0.02, ge=0, le=0.4, description="share of the states for validation, and again for testing"
    )
    sweeps: int = Field(1000, ge=1, le=10**7, description="SA sweeps for each state")
    data_seed: int = Field(
        0, ge=0, lt=2**63, description="seed of the SA states, which runs with any seed share"
    )
    samples: int = Field(4096, ge=1, le=10**5, description="codes decoded after each stage")
    device: Literal["auto", "cpu", "cuda"] = Field(
        "auto", description="auto: a GPU if there is one"
    )
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        "auto", description="of the layers' products; auto: bfloat16 where the hardware has it"
    )
    compile: bool = Field(
        False, description="on a GPU, fuse kernels with torch.compile, which pays on long runs"
    )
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
