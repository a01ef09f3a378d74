"""`record`: states and times from another device, stored as runs."""

import hashlib
import itertools
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from isingbench.arrays import Floats, Spins
from isingbench.bench.planning.catalogue import Instance, ProblemLike, one_source
from isingbench.bench.planning.methods import Method, Setting
from isingbench.bench.planning.requests import Request
from isingbench.bench.planning.stored_problems import keep_problem
from isingbench.bench.results.references import read_runs
from isingbench.bench.results.views import mark_cached, runs_frame
from isingbench.bench.running.context import RunBudget
from isingbench.bench.running.dispatch.jobs import Done
from isingbench.bench.running.outcome import Outcome
from isingbench.bench.running.records import run_records
from isingbench.bench.running.run import check_references, refuted_bound
from isingbench.bench.tasks.ground_state import ground_state
from isingbench.errors import InputError
from isingbench.params import Params
from isingbench.problems.files.state_files import States, read_states
from isingbench.solvers.interface import SOLVERS, Result, solver
from isingbench.sources import digest
from isingbench.specs import Locator, format_spec, split_spec, typed_values
from isingbench.store.folder import Store, StoreLike
from isingbench.store.records import Record

CODE = "recorded"
"""In place of the hash of a solver's code."""


def record(
    problem: ProblemLike,
    states: Any,
    *,
    name: str,
    machine: str,
    seconds: float | None = None,
    time_limit: float | None = None,
    threads: int = 1,
    first_index: int | None = None,
    store: StoreLike = None,
) -> pd.DataFrame:
    """Store the states of a file, an array or a dimod SampleSet as runs of the solver `name`.

    Each state is a run, unless a column `run` groups them. Energies are computed here, and times
    are kept as given. `seconds` is each run's, where the file has none.
    """
    opened, setting = Store(store), _setting(name)
    budget = RunBudget(threads=threads, time_limit=time_limit)
    if not (machine := machine.strip()):
        raise InputError("--machine is empty; name the device, since times compare only on one")
    instance = Instance.of(one_source(problem, opened))
    given = read_states(states, instance.problem, first_index)
    if (given.seconds is None) == (seconds is None):
        fault = "no times; give --seconds" if seconds is None else "times; leave --seconds out"
        raise InputError(f"the states have {fault}")
    times = np.full(len(given.states), seconds, float) if given.seconds is None else given.seconds
    given = replace(given, seconds=times)  # which checks them
    request = Request(instance, setting, budget)
    content = hashlib.sha256(given.states.tobytes() + times.tobytes()).hexdigest()
    keys = (digest(request.key(machine), content, index) for index in itertools.count())
    outcomes = dict(zip(keys, _outcomes(instance, given, times), strict=False))

    columns = ["key", "seed", "solver_spec", "machine"]
    earlier = read_runs(opened, columns, ("problem_hash", [instance.problem_hash])).to_pylist()
    ours = [
        run for run in earlier if (run["solver_spec"], run["machine"]) == (setting.spec, machine)
    ]
    run_ids = {run["key"]: run["run_id"] for run in ours}
    # A leaderboard counts one run for each seed, so a second file's go on from the first's.
    seeds = itertools.count(1 + max((run["seed"] for run in ours), default=-1))
    new, records = [key for key in outcomes if key not in run_ids], list[Record]()
    for key, seed in zip(new, seeds, strict=False):
        seeded = replace(request, budget=replace(budget, seed=seed))
        run, details = run_records(seeded, Done(outcomes[key], {}, machine, 0, 0, None), 1)
        unknown: dict[str, Any] = dict.fromkeys(
            ("cores", "jobs", "load", "cpu_seconds", "setup_seconds")
        )
        records += [*details, replace(run, key=key, **unknown)]
        run_ids[key] = run.run_id
    if not instance.source.built_in:
        keep_problem(instance.problem, opened)
    opened.add(records)
    runs = runs_frame(opened, [run_ids[key] for key in outcomes])
    is_new = set(new)
    mark_cached(runs, [k not in is_new for k in outcomes])
    refuted = refuted_bound([instance], [run_ids[key] for key in new], opened)
    check_references(runs, [instance], refuted, opened)
    return runs


def _setting(spec: str) -> Setting:
    """A solver that cannot be run here. Its spec's settings only label it."""
    name, values = split_spec(spec)
    if not name or name in SOLVERS.names or Locator.parse(name).file:
        raise InputError(f"--name {name!r} is empty or means a solver that runs here; give another")
    declared = solver(name)(lambda problem, params, context: Result())
    method = Method(declared, ground_state, name, None, CODE)
    text = json.dumps(typed_values(values), sort_keys=True)
    spec = format_spec(name, dict(sorted(values.items())))
    return Setting(method, Params(), spec, text, (), {}, {}, True, digest(name, text))


def _outcomes(instance: Instance, given: States, times: Floats) -> Iterator[Outcome]:
    energies = instance.problem.energies(given.states)
    runs = np.arange(len(times)) if given.runs is None else pd.factorize(given.runs)[0]
    order = np.lexsort((energies, times, runs))
    for reads in np.split(order, np.flatnonzero(np.diff(runs[order])) + 1):
        yield _outcome(given.states[reads], energies[reads], times[reads])


def _outcome(states: Spins, energies: Floats, times: Floats) -> Outcome:
    """Of one run's states, in the order of their times since its start."""
    is_gain = np.append(True, np.diff(np.minimum.accumulate(energies)) < 0)
    return Outcome(
        status="ok",
        seconds=float(times[-1]),
        rounds=1,
        state=states[energies.argmin()],
        energy=float(energies.min()),
        energies=energies,
        trace=tuple(zip(times[is_gain].tolist(), energies[is_gain].tolist(), strict=True)),
    )
