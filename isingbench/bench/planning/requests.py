"""One run that is asked for, the key that identifies it, and whether the store answers it."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from isingbench.bench.planning.catalogue import Instance
from isingbench.bench.planning.methods import Setting
from isingbench.bench.running.context import RunBudget
from isingbench.bench.running.dependencies import Packages, Snapshot, why_unknown
from isingbench.bench.running.dispatch.jobs import Job
from isingbench.bench.running.outcome import FINISHED
from isingbench.bench.running.sizes import Origin
from isingbench.bench.statistics.seeds import is_starved
from isingbench.errors import InputError
from isingbench.outputs import check_outputs
from isingbench.sources import digest
from isingbench.store.folder import Store, oldest_first
from isingbench.store.packing import slices, unpacked


@dataclass(frozen=True, slots=True, eq=False)
class Request:
    instance: Instance
    setting: Setting
    budget: RunBudget
    study: str | None = None
    declined: str | None = None
    """Why the solver does not suit the problem."""

    @property
    def label(self) -> str:
        return f"{self.setting.spec} on {self.instance.source.label}, seed {self.budget.seed}"

    @property
    def origin(self) -> Origin | None:
        """The problem's family, for a solver that uses its other sizes."""
        return _origin(self.instance) if self.setting.method.solver.resizes else None

    def key(self, machine: str) -> str:
        budget = self.budget
        terms = [budget.seed, budget.time_limit, budget.target, budget.threads, self.study]
        terms += ["all states"] * budget.keep_states
        if origin := self.origin:
            terms.append(origin.identity)
        return digest(self.instance.problem_hash, self.setting.identity, terms, machine)

    def job(self, store: Store) -> Job:
        setting, method = self.setting, self.setting.method
        code = [method.solver.name, method.source_code, method.solver.version, setting.inputs]
        return Job(
            solver=method.locator or method.solver,
            source_code=method.source_code,
            has_version=method.solver.version is not None,
            params=json.loads(setting.params_json),
            inputs=setting.inputs,
            libraries=setting.libraries,
            origin=self.origin,
            budget=self.budget,
            scratch=store.path / "scratch" / self.key(""),
            cache=store.path / "cache" / digest(self.instance.problem_hash, code),
            directory=Path.cwd(),
        )


@lru_cache(maxsize=256)
def _origin(instance: Instance) -> Origin | None:
    return Origin.of(instance.source.member)


def files_read(requests: Sequence[Request]) -> Iterator[Path | None]:
    for instance in {request.instance for request in requests}:
        yield from instance.source.files
    for setting in {request.setting for request in requests}:
        yield from setting.files


def check_files(requests: Sequence[Request]) -> None:
    """Refuse runs that would write over each other's files, or over any input."""
    if outputs := [p for r in requests for p in r.setting.params.outputs(r.budget.seed)]:
        path, writers = Counter(outputs).most_common(1)[0]
        if writers > 1:
            raise InputError(
                f"several runs would overwrite {path}; put {{seed}} in its name, or run just one"
            )
        check_outputs(outputs, files_read(requests))


def stored_answers(
    requests: Sequence[Request], store: Store, machines: Mapping[str, Sequence[Packages]]
) -> dict[Request, str]:
    """The id of the run that answers each request, where there is one.

    That is the latest finished run of its key whose dependencies are unchanged, if it went well.
    `machines` has the packages of each worker, by machine type.
    """
    asking: dict[str, tuple[Request, ...]] = {}
    for request in requests:
        for key in map(request.key, machines):
            asking[key] = (*asking.get(key, ()), request)
    columns = ["key", "status", "machine", "dependencies", "cpu_share", "sequence"]
    stored = oldest_first(store.read("runs", columns, ("key", asking), packed=True))
    is_current, answers = _dependency_check(machines), {}
    for run in (run for some in slices(stored, 1024) for run in unpacked(some).to_pylist()):
        for request in asking[run["key"]]:
            is_fair = request.budget.time_limit is None or not is_starved(run["cpu_share"] or 1)
            is_done = is_fair and run["status"] in FINISHED
            if is_done and is_current(request.setting, run["machine"], run["dependencies"]):
                answers[request] = run["run_id"]
                if run["status"] != ("skipped" if request.declined else "ok"):
                    del answers[request]
    return answers


def _dependency_check(
    machines: Mapping[str, Sequence[Packages]],
) -> Callable[[Setting, str, str], bool]:
    snapshot = cache(Snapshot)

    @cache
    def explain(name: str, reason: str) -> None:
        advice = "so its runs are not reused; version= in its declaration allows that"
        logging.getLogger(__name__).info("%s %s, %s", name, reason, advice)

    @cache
    def is_current(setting: Setting, machine: str, text: str) -> bool:
        dependencies, file = json.loads(text), setting.method.file
        if reason := why_unknown(dependencies):
            explain(setting.method.name, reason)
            return False
        return any(snapshot(file, packages).matches(dependencies) for packages in machines[machine])

    return is_current
