"""The harness's side of a solver's context: the budget, the best state, the shared cache."""

import json
import logging
import math
import shutil
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from isingbench.arrays import Array, Floats, Spins, Table
from isingbench.bench.running.dependencies import why_unknown
from isingbench.bench.running.metering import Clock
from isingbench.bench.running.observer import Observer
from isingbench.errors import BadResult, InputError, require_between
from isingbench.outputs import replacing
from isingbench.problems.model import Problem
from isingbench.solvers.interface import Sizes
from isingbench.sources import digest

MAX_THREADS = 1024
MAX_KEPT_SPINS = 2**30


@dataclass(frozen=True, kw_only=True, slots=True)
class RunBudget:
    """The seed, the cores and the stopping conditions of one run."""

    seed: int = 0
    threads: int = 1
    time_limit: float | None = None
    target: float | None = None
    keep_states: bool = False
    """Whether every returned state is kept, and not only the best."""
    prune_above: Mapping[int, float] | None = None
    """By stage, the energy above which a tuning study gives the run up."""

    def __post_init__(self) -> None:
        require_between("seed", self.seed, 0, 2**63 - 1)
        require_between("threads", self.threads, 1, MAX_THREADS)
        if self.time_limit is not None and not 0 < self.time_limit < math.inf:
            raise InputError(f"time_limit={self.time_limit} is not valid; give positive seconds")
        if self.target is not None and not math.isfinite(self.target):
            raise InputError(f"the target {self.target} is not valid; give a total energy")

    @property
    def cutoff(self) -> float:
        """The seconds after which a run has ignored its time limit, and fails."""
        return math.inf if self.time_limit is None else 1.1 * self.time_limit + 1


class Monitor:
    """Hears from a running solver, and can stop it. This one only logs notes."""

    def __init__(self) -> None:
        self.interrupted = threading.Event()

    def clock_switched(self, seconds: float | None) -> None:
        """The run's clock is running on from `seconds`, or has paused if that is None."""

    def progress(self, fraction: float) -> None:
        """The solver has done this share of its work."""

    def note(self, text: str) -> None:
        """The solver has something to tell the user."""
        logging.getLogger(__name__).info("%s", text)


def rounding_of(typed: float) -> float:
    """How far an energy that was printed to ten digits or more may be from the true one."""
    _, digits, exponent = Decimal(repr(float(typed))).as_tuple()
    return 0.5 * 10.0 ** int(exponent) if len(digits) >= 10 and int(exponent) <= -4 else 0.0


@dataclass
class Scorer:
    """Scores and timestamps states, and keeps the best."""

    problem: Problem
    clock: Clock
    target: float | None
    kept: list[Spins] | None = None
    """Every returned state, if they are wanted."""
    state: Spins | None = None
    energy: float = math.inf
    trace: list[tuple[float, float]] = field(default_factory=list)
    time_to_target: float | None = None
    _kept_spins: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        target, self._low_enough = self.target, -math.inf
        if target is not None:
            self._low_enough = target + max(self.problem.tolerance, rounding_of(target))

    def score(self, states: Array, *, returned: bool = False) -> Floats:
        """The energies of states (reads, spins) or (spins,), which are checked first.

        A `returned` state wins a tie, since threads report equal states in any order.
        """
        now = self.clock.elapsed()
        rows = self._checked(states)
        energies = self.problem.energies(rows)
        best = int(energies.argmin())
        if returned and self.kept is not None:
            self._kept_spins += rows.size
            if self._kept_spins > MAX_KEPT_SPINS:
                raise BadResult(f"its states hold over {MAX_KEPT_SPINS:,} spins, too many to keep")
            self.kept.append(rows.astype(np.int8))
        with self._lock:
            if returned and energies[best] == self.energy:
                self.state = rows[best].astype(np.int8)
            elif energies[best] < self.energy:
                self.energy, self.state = float(energies[best]), rows[best].astype(np.int8)
                self.trace.append((now, self.energy))
                if self.energy <= self._low_enough and self.time_to_target is None:
                    self.time_to_target = now
        return energies

    def _checked(self, states: Any) -> Array:
        # As a plain array: a subclass, such as a masked one, could hide its values from the check.
        rows, n_spins = np.atleast_2d(np.asarray(states)), self.problem.n_spins
        if rows.ndim != 2 or rows.shape[1] != n_spins or not len(rows):
            raise BadResult(f"states have shape {np.shape(states)}, not (reads, {n_spins})")
        is_masked = type(states) is not np.ndarray and np.ma.is_masked(states)
        if rows.dtype.kind not in "if" or is_masked or (np.abs(rows) != 1).any():
            raise BadResult("states hold values other than +1 and -1")
        return rows


@dataclass
class Workspace:
    """The folders in which a solver keeps work for later runs, with what that work depended on."""

    scratch: Path
    cache: Path
    observer: Observer
    has_version: bool = False
    _is_open: bool = False

    def open_scratch(self) -> Path:
        """The folder for checkpoints, emptied if they were made from files that have changed."""
        record = self.scratch.with_suffix(".json")
        if not self._is_open and record.exists() and not self._is_good(record.read_text()):
            shutil.rmtree(self.scratch, ignore_errors=True)
        self._is_open = True
        self.scratch.mkdir(parents=True, exist_ok=True)
        record.write_text(json.dumps(dict(self.observer.seen)))
        return self.scratch

    def close(self, is_finished: bool) -> None:
        if is_finished and self._is_open:
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.scratch.with_suffix(".json").unlink(missing_ok=True)
        elif self._is_open:
            with suppress(OSError):
                self.open_scratch()

    def load(self, key: str) -> tuple[dict[str, Array], float] | None:
        """The arrays and the seconds that they took. A damaged file is as good as none."""
        with suppress(OSError, EOFError, ValueError, KeyError, BadZipFile):
            with self._file(key).open("rb") as stream:
                seconds, dependencies, names, *arrays = dict(np.load(stream)).values()
            if self._is_good(str(dependencies)):
                return dict(zip(names.tolist(), arrays, strict=True)), float(seconds)
        return None

    def save(self, key: str, arrays: Mapping[str, Any], seconds: float) -> None:
        seen = json.dumps(dict(self.observer.seen))
        # A full disk costs the cache, not the run.
        with suppress(OSError), replacing(self._file(key)) as partial, partial.open("wb") as stream:
            np.savez(stream, seconds, seen, list(arrays), *arrays.values())

    def _file(self, key: str) -> Path:
        return self.cache / f"{digest(key)}.npz"

    def _is_good(self, recorded: str) -> bool:
        with suppress(ValueError):
            dependencies = json.loads(recorded)
            is_known = self.has_version or not why_unknown(dependencies)
            return is_known and self.observer.adopt(dependencies)
        return False


@dataclass
class RunContext:
    """The `Context` that solvers get."""

    seed: int
    _budget: RunBudget
    _scorer: Scorer
    _monitor: Monitor
    _workspace: Workspace
    sizes: Callable[[], Sizes | None] = lambda: None
    restarts: int = 0
    pruned: bool = False
    stages: list[tuple[int, float]] = field(default_factory=list)

    @property
    def threads(self) -> int:
        return self._budget.threads

    @property
    def scratch(self) -> Path:
        return self._workspace.open_scratch()

    def elapsed(self) -> float:
        return self._scorer.clock.elapsed()

    def remaining(self) -> float:
        limit = self._budget.time_limit
        return math.inf if limit is None else max(0, limit - self.elapsed())

    def should_stop(self) -> bool:
        return (
            self.pruned
            or self._scorer.time_to_target is not None
            or self._monitor.interrupted.is_set()
            or self.remaining() == 0
        )

    def report(self, states: Array) -> None:
        self._scorer.score(states)

    def progress(self, fraction: float) -> None:
        self._monitor.progress(float(fraction))

    def note(self, text: str) -> None:
        self._monitor.note(str(text))

    def stage(self, index: int) -> None:
        if self._scorer.state is not None:
            self.stages.append((int(index), self._scorer.energy))
            levels = self._budget.prune_above or {}
            self.pruned |= self._scorer.energy > levels.get(index, math.inf)

    def untimed(self) -> AbstractContextManager[None]:
        return self._scorer.clock.untimed()

    def charge(self, seconds: float) -> None:
        if not 0 <= float(seconds) < 1e15:
            raise BadResult(f"it charged {seconds} s; a charge is finite, and not negative")
        self._scorer.clock.charged += float(seconds)

    def cached(self, key: str, compute: Callable[[], Table]) -> Table:
        with self.untimed():
            found = self._workspace.load(key)
        if found is not None:
            self.charge(found[1])
            return found[0]
        start, arrays = self.elapsed(), dict(compute())
        if not self.should_stop():
            with self.untimed():
                self._workspace.save(key, arrays, self.elapsed() - start)
        return arrays
