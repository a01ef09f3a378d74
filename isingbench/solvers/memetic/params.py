"""The parameters of `memetic`."""

from typing import Annotated, Literal

from pydantic import Field

from isingbench.params import Params, Search

Method = Literal["merge", "cross", "tabu", "loops"]


class MemeticParams(Params):
    method: Literal["auto"] | Method = Field(
        "auto", description="one kind of round only; auto chooses by the problem's structure"
    )
    rounds: int | None = Field(
        None, ge=1, le=20, description="rounds of doubling effort; by default 6, or the time limit"
    )
    sweeps: Annotated[int, Search(5, 200, log=True)] = Field(
        20, ge=1, le=10**6, description="annealing sweeps before the first merge"
    )
    parents: Annotated[int, Search(2, 16, log=True)] = Field(
        6, ge=2, le=64, description="states that are merged into one"
    )
    reheat: Annotated[float, Search(0.3, 2.0, log=True)] = Field(
        0.56, gt=0, le=100, description="a child's first temperature, in weak local fields"
    )
    suitors: Annotated[int, Search(1, 32, log=True)] = Field(
        10, ge=1, le=64, description="candidates, of which a state mates with the nearest"
    )
    spacing: Annotated[float, Search(0.03, 0.8, log=True)] = Field(
        0.2, ge=0, le=1, description="least distance between survivors, as a share of the mean"
    )
