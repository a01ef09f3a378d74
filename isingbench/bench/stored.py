"""A run as it comes back from the store."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from isingbench.arrays import Spins, Table
from isingbench.problems.model import Problem


@dataclass(frozen=True)
class StoredRun:
    """A run's row, with what was stored beside it."""

    row: Mapping[str, Any]
    """As `bench show --json` prints it: `params` and `metrics` are dicts."""
    problem: Problem
    state: Spins | None
    tables: Mapping[str, Table]
