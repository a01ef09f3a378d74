"""The trials of a study: asking Optuna, running, and recording their values."""

import itertools
import json
import logging
import math
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import median_high
from typing import Any

import optuna

from isingbench.bench.planning.catalogue import Instance
from isingbench.bench.planning.methods import Method, Setting
from isingbench.bench.planning.requests import Request
from isingbench.bench.running.context import RunBudget
from isingbench.bench.running.dispatch.backends import Backend
from isingbench.bench.running.dispatch.jobs import Done
from isingbench.bench.running.driver import Work, drive, work_for_request
from isingbench.bench.statistics.seeds import is_late, is_starved
from isingbench.bench.tasks.interface import TuningObjective
from isingbench.bench.tuning import studies
from isingbench.errors import InputError
from isingbench.sources import digest
from isingbench.specs import format_spec
from isingbench.store.folder import Store
from isingbench.store.records import Record, Run, Trial

logger = logging.getLogger(__name__)
MIN_TRIALS_TO_PRUNE = 4
MAX_REPEATS = 5
"""For each of a trial's runs, how often one that was starved is made again."""
_SHARES_REMEMBERED = 9


@dataclass(frozen=True)
class TrialPlan:
    """What a study's trials have in common."""

    study: str
    setup: Mapping[str, Any]
    """What must not change when it resumes."""
    method: Method
    fixed: Mapping[str, str]
    objective: TuningObjective
    instances: Sequence[Instance]
    targets: Mapping[Instance, float | None]
    store: Store
    backend: Backend

    def setting(self, values: Mapping[str, Any]) -> Setting:
        # Four digits are finer than any trial can tell apart, and make a spec fit to paste.
        short = {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in values.items()}
        params = self.method.solver.params.parse(self.method.name, {**self.fixed, **short})
        return Setting.of(self.method, params)

    def value(self, runs: Sequence[Run], instances: Sequence[Instance]) -> float:
        """The objective, lower being better. NaN if any run is a miss."""
        late = (is_late(run.time_to_best or 0, run.time_limit or math.inf) for run in runs)
        is_complete = runs and all(run.status == "ok" for run in runs) and not any(late)
        return self.objective.value(runs, instances) if is_complete else math.nan

    def requests(
        self, setting: Setting, instances: Sequence[Instance], seeds: range
    ) -> list[Request]:
        threads, limit = self.setup["threads"], self.setup["time_limit"]
        requests = []
        for seed, instance in itertools.product(seeds, instances):
            target, declined = self.targets[instance], setting.declines(instance.problem)
            budget = RunBudget(seed=seed, threads=threads, time_limit=limit, target=target)
            requests.append(Request(instance, setting, budget, self.study, declined))
        return requests


@dataclass
class _Attempt:
    """A trial under way."""

    asked: optuna.Trial
    spec: str
    unfinished: int = 0
    repeats: int = 0
    runs: list[Run] = field(default_factory=list)
    stages: dict[str, list[tuple[int, float]]] = field(default_factory=dict)

    @property
    def lost(self) -> bool:
        return any(run.status != "ok" for run in self.runs)


def search(plan: TrialPlan, total: int) -> bool:
    """Run trials until the study has `total`. False if it was interrupted."""
    store, backend, first_seed = plan.store, plan.backend, plan.setup["seed"]
    finished = studies.stored_trials(store, plan.study)
    # The seed depends on how far the study is, or a resumed one would repeat its first trials.
    seed = int(digest(first_seed, len(finished))[:8], 16)
    sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True)
    study, space = studies.rebuild(finished, sampler=sampler), studies.space_of(plan.setup)
    seeds = range(first_seed, first_seed + plan.setup["seeds"])
    wanted, runs_in_a_trial = max(0, total - len(finished)), len(seeds) * len(plan.instances)
    shares, repeats = deque([1.0], _SHARES_REMEMBERED), list[Work]()

    def conclude(attempt: _Attempt) -> Trial:
        finished.append(trial := _trial(plan, attempt))
        study.tell(attempt.asked, trial.value, studies.state_of(trial))
        result = trial.status if trial.value is None else f"{trial.value:.7g}"
        logger.info("trial %d of %d: %s  %s", len(finished), total, result, attempt.spec)
        return trial

    def collect(attempt: _Attempt, request: Request, done: Done, run: Run) -> list[Record]:
        if _is_unfair(run, shares) and attempt.repeats < MAX_REPEATS * runs_in_a_trial:
            attempt.repeats += 1
            repeats.append(work_for_request(request, store, backend, partial(collect, attempt)))
            return []
        attempt.runs.append(run)
        attempt.stages.setdefault(request.instance.problem_hash, []).extend(done.outcome.stages)
        attempt.unfinished -= 1
        interrupted = any(run.status == "interrupted" for run in attempt.runs)
        complete = len(attempt.runs) == runs_in_a_trial
        is_over = not attempt.unfinished and (complete or attempt.lost) and not interrupted
        return [conclude(attempt)] if is_over else []

    def work() -> Iterator[Work]:
        for _ in range(wanted):
            asked = study.ask(space)
            try:
                setting = plan.setting(asked.params)
            except InputError as error:
                logger.info("%s", error)
                spec = format_spec(plan.method.name, {**plan.fixed, **asked.params})
                store.add([conclude(_Attempt(asked, spec))])
                continue
            attempt = _Attempt(asked, setting.spec)
            for request in plan.requests(setting, plan.instances, seeds):
                if attempt.lost:
                    break
                if plan.objective.prunes:
                    levels = pruning_levels(finished, request.instance)
                    request = replace(request, budget=replace(request.budget, prune_above=levels))
                attempt.unfinished += 1
                yield work_for_request(request, store, backend, partial(collect, attempt))

    def repeats_first() -> Iterator[Work | None]:
        new = work()
        while True:
            yield repeats.pop() if repeats else next(new, None)

    runs = wanted * runs_in_a_trial
    return drive(repeats_first(), runs, store, replace(backend, window=backend.jobs))


def _is_unfair(run: Run, shares: deque[float]) -> bool:
    """Whether it was starved beside the latest runs, whose `shares` of a core it joins.

    Under a steady load all trials are slowed alike, and repeating them would gain nothing.
    """
    usual = median_high(shares)
    shares.append(run.cpu_share or 1.0)
    return run.status != "interrupted" and bool(is_starved(shares[-1] / usual))


def pruning_levels(finished: Sequence[Trial], instance: Instance) -> dict[int, float]:
    """By stage, the worst energy that any trial of the better half had on this problem.

    A run above that is given up. The first third of the stages is spared: a slow start says
    little, since the schedules that end lowest often start slowest.
    """
    ranked = sorted((trial.value, trial.stages) for trial in finished if trial.value is not None)
    if len(ranked) < MIN_TRIALS_TO_PRUNE:
        return {}
    levels: dict[int, float] = defaultdict(lambda: -math.inf)
    for _, stages in ranked[: (len(ranked) + 1) // 2]:
        for stage, energy in json.loads(stages).get(instance.problem_hash, ()):
            levels[stage] = max(levels[stage], energy + instance.tolerance)
    return dict(sorted(levels.items())[len(levels) // 3 :])


def _trial(plan: TrialPlan, attempt: _Attempt) -> Trial:
    value = plan.value(attempt.runs, plan.instances)
    pruned = any(run.status == "pruned" for run in attempt.runs)
    return Trial(
        study=plan.study,
        setup=json.dumps(plan.setup),
        solver_spec=attempt.spec,
        params=json.dumps(attempt.asked.params),
        status="ok" if math.isfinite(value) else "pruned" if pruned else "failed",
        value=value if math.isfinite(value) else None,
        stages=json.dumps(attempt.stages),
        run_ids=[run.run_id for run in attempt.runs],
    )
