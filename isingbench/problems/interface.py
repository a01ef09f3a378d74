"""What a family of problems declares, and the registry of them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from isingbench.params import Params
from isingbench.plugins import Registry
from isingbench.problems.model import Problem

P = TypeVar("P", bound=Params)


@dataclass(frozen=True)
class Family:
    """A function from parameters to a problem."""

    name: str
    summary: str
    params: type[Params]
    build: Callable[[Any], Problem]

    def __call__(self, **values: Any) -> Problem:
        return self.build(self.params.parse(self.name, values))


def problem(
    name: str | None = None, *, params: type[Params] = Params
) -> Callable[[Callable[[P], Problem]], Family]:
    """Declare a family of problems. The first line of the docstring describes it."""

    def declare(build: Callable[[P], Problem]) -> Family:
        summary = (inspect.getdoc(build) or "").partition("\n")[0]
        return Family(name or build.__name__, summary, params, build)

    return declare


FAMILIES = Registry("problem", Family, "isingbench.problems.lattices", "isingbench.problems")
