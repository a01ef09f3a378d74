"""`run`: do the part of a grid that the store lacks, and return all of it."""

import json
import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from isingbench.arrays import Array
from isingbench.bench.planning.catalogue import Instance, ProblemLike
from isingbench.bench.planning.grid import Grid, Target, parse_shard, suite_grids
from isingbench.bench.planning.methods import SolverLike
from isingbench.bench.planning.requests import Request, check_files, stored_answers
from isingbench.bench.results.frames import as_series
from isingbench.bench.results.published import announce_records
from isingbench.bench.results.references import baselines, new_contradictions
from isingbench.bench.results.views import mark_cached, runs_frame
from isingbench.bench.running.dispatch.backends import Backend, open_backend
from isingbench.bench.running.dispatch.jobs import Done
from isingbench.bench.running.driver import Work, drive, work_for_baseline, work_for_request
from isingbench.errors import BenchError, InputError
from isingbench.solvers.interface import Solver
from isingbench.specs import as_list
from isingbench.store.folder import Store, StoreLike
from isingbench.store.packing import Column, pack
from isingbench.store.records import Record, Run

logger = logging.getLogger(__name__)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped a grid. `runs` holds what was recorded."""

    def __init__(self, runs: pd.DataFrame) -> None:
        self.runs = runs


class Contradiction(BenchError):
    """A state lies below a proven bound. `runs` holds what was recorded."""

    def __init__(self, message: str, runs: pd.DataFrame) -> None:
        super().__init__(message)
        self.runs = runs


@dataclass(frozen=True)
class _Answered:
    """The requests that have a run, in their order."""

    run_ids: pa.Array
    labels: pa.Array
    cached: Array
    instances: Collection[Instance]
    is_complete: bool


def run(
    problem: ProblemLike | Sequence[ProblemLike] = (),
    solver: SolverLike | Sequence[SolverLike] = (),
    *,
    suite: str | Path | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    time_limit: float | None = None,
    target: Target = None,
    threads: int | None = None,
    keep_states: bool = False,
    rerun: bool = False,
    baseline: bool | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    shard: str | None = None,
    in_process: bool = False,
    dry_run: bool = False,
    store: StoreLike = None,
) -> pd.DataFrame:
    """Run every solver on every problem, or a suite, and return one row for each run.

    A request that the store has answered is not run again, unless `rerun` is set. `baseline`
    forces or forbids computing missing SA baselines; by default the cheap ones are computed.
    `keep_states` stores every state that a solver returns, for `load_run(...).states`.
    `dry_run` returns the runs that would be made. Options given here override a suite's.
    """
    opened, part = Store(store), parse_shard(shard)
    problems, solvers = as_list(problem), as_list(solver)
    grids = [] if suite is None else suite_grids(suite)
    if grids and solvers and not problems:  # the suite's problems and budgets, for these solvers
        grids = [replace(grid, solvers=solvers, values={}) for grid in grids]
    elif suite is None or problems or solvers:
        grids.append(Grid(problems=problems, solvers=solvers))
    options = {"seed": seed, "seeds": seeds, "target": target, "threads": threads}
    given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    given |= {} if time_limit is None else {"time_limits": [time_limit]}
    grids = [replace(grid, keep_states=keep_states, **given) for grid in grids]
    in_process |= any(isinstance(entry, Solver) for entry in solvers)
    widest = max(grid.threads or 1 for grid in grids)
    with open_backend(jobs, widest, scheduler, in_process) as backend:
        whole = _requests(grids, opened, backend.default_threads)
        requests = whole[part]
        answers = {} if rerun else stored_answers(requests, opened, backend.machines)
        if dry_run:
            return _plan_frame([r for r in requests if r not in answers and not r.declined])
        unscored = _lacking_baselines(whole, requests, opened, baseline)
        answered = _complete(requests, answers, opened, backend, unscored)
    del whole, requests, answers  # they take half as much room as the frame
    return _checked_frame(answered, opened)


def _requests(grids: Sequence[Grid], store: Store, default_threads: int) -> list[Request]:
    """Each once. Bad input is refused here."""
    by_key: dict[object, Request] = {}
    for grid in grids:
        for request in grid.requests(store, default_threads):
            by_key.setdefault((request.key(""), request.setting.method.locator), request)
    whole = list(by_key.values())
    if whole and all(request.declined for request in whole):
        spec, label = whole[0].setting.spec, whole[0].instance.source.label
        raise InputError(f"{spec} declines {label}: {whole[0].declined}")
    check_files(whole)
    return whole


def runs_for(
    requests: Sequence[Request], store: Store, backend: Backend, *, rerun: bool = False
) -> list[Run]:
    """The run of each request, from the store or made now."""
    check_files(requests)
    answers = {} if rerun else stored_answers(requests, store, backend.machines)
    run_ids = _checked_frame(_complete(requests, answers, store, backend), store)["run_id"].tolist()
    by_id = {run.run_id: run for run in store.records(Run, ("run_id", run_ids))}
    return [by_id[run_id] for run_id in run_ids]


def _complete(
    requests: Sequence[Request],
    answers: dict[Request, str],
    store: Store,
    backend: Backend,
    unscored: Sequence[Instance] = (),
) -> _Answered:
    """Run the requests that `answers` has no run id for, then the baselines of `unscored`."""
    missing = [request for request in requests if request not in answers]
    made: dict[Request, str] = {}

    def remember(request: Request, done: Done, run: Run) -> list[Record]:
        made[request] = run.run_id
        return []

    def work() -> Iterator[Work]:
        for request in missing:
            yield work_for_request(request, store, backend, remember)
        for instance in unscored:
            item = work_for_baseline(instance, backend.default_threads, store)
            if len(unscored) <= 3:
                logger.info("computing %s, once (--no-baseline skips it)", item.label)
            yield item

    finished = drive(work(), len(missing) + len(unscored), store, backend)
    answered = [request for request in requests if request in answers or request in made]
    return _Answered(
        pa.array([answers.get(request) or made[request] for request in answered], pa.string()),
        pack(pa.array([request.instance.source.label for request in answered], pa.string())),
        np.array([request in answers for request in answered], bool),
        {request.instance for request in requests},
        finished,
    )


def _checked_frame(answered: _Answered, store: Store) -> pd.DataFrame:
    # This reads the runs too, so it comes before the frame takes its room.
    refuted = refuted_bound(answered.instances, answered.run_ids.filter(~answered.cached), store)
    runs = runs_frame(store, answered.run_ids)
    # A name is only an alias: a stored run answers under the name that was asked for.
    runs["problem"] = as_series(answered.labels)
    mark_cached(runs, answered.cached)
    if starved := int((runs["starved"] & runs["time_limit"].notna()).sum()):
        logger.warning(
            "%d timed runs had to wait for a core, and are not ranked; the same command repeats "
            "them, so stop other work first, or give fewer --threads",
            starved,
        )
    if not answered.is_complete:
        raise Interrupted(runs)
    check_references(runs, answered.instances, refuted, store)
    return runs


def refuted_bound(
    instances: Collection[Instance], made: Sequence[str] | Column, store: Store
) -> str | None:
    """How the runs just `made` contradict a bound, if they do."""
    labels = {instance.model_hash: instance.source.label for instance in instances}
    for model, reference in new_contradictions(store, labels, made).items() if len(made) else ():
        return reference.contradiction(labels[model])
    return None


def check_references(
    runs: pd.DataFrame, instances: Collection[Instance], refuted: str | None, store: Store
) -> None:
    """Announce a beaten published value, and raise if there is a `refuted_bound`."""
    announce_records(runs, instances, store)
    if refuted:
        raise Contradiction(refuted, runs)


def _lacking_baselines(
    whole: Sequence[Request], ours: Sequence[Request], store: Store, wanted: bool | None
) -> list[Instance]:
    """Each baseline falls to the shard that holds its problem's first run."""
    if wanted is False:
        return []
    first: dict[str, Request] = {}
    for request in whole:
        if request.setting.method.task.has_states and not request.declined:
            first.setdefault(request.instance.model_hash, request)
    known, held = baselines(store), set(ours)
    lacking = [r.instance for model, r in first.items() if model not in known and r in held]
    if not wanted and not all(instance.cheap_baseline for instance in lacking):
        logger.info("a problem is too large for an automatic SA baseline; --baseline computes it")
    return [instance for instance in lacking if wanted or instance.cheap_baseline]


def _plan_frame(requests: Sequence[Request]) -> pd.DataFrame:
    columns = ["problem", "solver", "solver_spec", "params", "seed", "time_limit", "threads"]
    rows = []
    for request in requests:
        setting, budget = request.setting, request.budget
        solver = setting.method.name, setting.spec, json.loads(setting.params_json)
        terms = budget.seed, budget.time_limit, budget.threads
        rows.append((request.instance.source.label, *solver, *terms))
    return pd.DataFrame(rows, columns=columns)
