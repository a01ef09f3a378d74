"""A task: all that the harness must know to check, score, rank, gate, tune and draw a run."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

from isingbench.arrays import Array, Floats, Spins
from isingbench.bench.statistics.ranks import Criterion, by_time
from isingbench.bench.statistics.seeds import Seeds
from isingbench.bench.tables.cells import Column, Row, duration, formatted
from isingbench.plugins import Registry
from isingbench.problems.interface import Known
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Result

if TYPE_CHECKING:
    from isingbench.bench.planning.catalogue import Instance
    from isingbench.store.records import Run


@dataclass(frozen=True)
class TuningObjective:
    """What `bench tune` minimises."""

    name: str
    value: Callable[[Sequence["Run"], Sequence["Instance"]], float]
    """Of one setting's runs, on several problems and seeds."""
    seeds: int = 1
    fresh_seeds: int = 5
    min_seeds: int = 1
    stops_at_optimum: bool = False
    prunes: bool = False
    """Whether a run that lags in energy may be given up."""
    lacks: Callable[[Known], str | None] = lambda known: None
    """What must be known of a problem, if it is not."""


@dataclass(frozen=True)
class Task:
    """As it stands, this ranks by `scores` and then by time. A subclass changes what it needs."""

    name: str
    scores: tuple[str, ...] = ()
    """The run's columns or metrics to minimise, the most important first."""
    has_states: bool = True
    """Whether a result holds states. Only then are there restarts, targets and a baseline."""
    seeks_ground_state: bool = False
    """Whether its runs belong in comparisons of energy and time to solution."""
    reads_metrics: bool = True
    """Whether its leaderboard needs the runs' metrics, which take room."""
    figure: str | None = "state"
    """The module of `bench/plots/` that draws a run."""

    def judge(self, problem: Problem, result: Result, state: Spins | None) -> Result:
        """The result with the scores that the harness computes. Raises `BadResult`."""
        return result

    @property
    def keys(self) -> Sequence[str]:
        """The columns that it adds to a leaderboard."""
        return self.scores

    def summarise(self, seeds: Seeds) -> Mapping[str, Any]:
        """For each of `keys`, an array by row."""
        return {name: seeds.median(seeds.or_miss(seeds[name])) for name in self.scores}

    def criteria(self, seeds: Seeds) -> list[Criterion]:
        """What rows are ranked by."""
        scores = [Criterion(seeds.or_miss(seeds[name])) for name in self.scores]
        return [*scores, by_time(seeds["seconds"])]

    def certain(self, seeds: Seeds) -> Array:
        """By row, whether nothing can do better in the first criterion."""
        return np.zeros(len(seeds.entries), bool)

    def columns(self, rows: Sequence[Row], wide: bool) -> list[Column]:
        """How one table of the leaderboard is shown."""
        return [*(formatted(name, name, ".7g") for name in self.scores), TIME]

    def reference(self, rows: Sequence[Row]) -> str | None:
        """The reference value of that table, for its title."""
        return None

    @property
    def quantity(self) -> str:
        """The column or metric that `bench check` records."""
        return self.scores[0]

    def losses(self, values: Floats, recorded: Floats, known: Known) -> Floats:
        """Values of the `quantity`, as numbers of which lower is better."""
        return values

    def objective(self, name: str) -> TuningObjective:
        """What `--objective name` means here. A task with a single objective ignores the name."""
        return TuningObjective(
            self.quantity, lambda runs, _: fmean(value_of(run, self.quantity) for run in runs)
        )


TIME = Column("time", lambda row: duration(row["seconds"]))
TASKS = Registry("task", Task, "isingbench.bench.tasks", "isingbench.tasks")


def task(declared: Task) -> str:
    """Make a task of your own known, and give its name, as in `@solver(task=task(Mine(...)))`."""
    return TASKS.add(declared).name


def stored_task(name: str) -> Task:
    """The task of a stored run. One that is not installed has no scores, and ranks nothing."""
    is_known = name in TASKS.built_in or name in TASKS.names
    return TASKS.get(name) if is_known else Task(name, has_states=False)


def value_of(run: "Run", name: str) -> float:
    """A run's column, energy per spin or metric; NaN if it has none."""
    if name == "energy_per_spin" and run.energy is not None:
        return run.energy / run.n_spins
    value = getattr(run, name, None) if hasattr(run, name) else json.loads(run.metrics).get(name)
    return math.nan if value is None else float(value)
