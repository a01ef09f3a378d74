"""Tc from a neural network that has learnt to tell ordered states from disordered ones."""

from isingbench.problems.model import Problem
from isingbench.solvers.classifier.settings import ClassifierParams, declines
from isingbench.solvers.interface import Context, Result, solver


@solver(
    params=ClassifierParams,
    task="critical-temperature",
    declines=declines,
    ranked=lambda params: params.preset != "tutorial",
)
def classifier(problem: Problem, params: ClassifierParams, context: Context) -> Result:
    """A network trained on plainly ordered and disordered states, read off in between."""
    from isingbench.solvers.classifier import scaling, tutorial

    method = tutorial.on_one_lattice if params.preset == "tutorial" else scaling.across_sizes
    return method(problem, params, context)
