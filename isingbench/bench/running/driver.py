"""The one loop that runs work, wherever it runs, and records what comes back."""

import logging
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from isingbench.bench.planning.catalogue import Instance
from isingbench.bench.planning.requests import Request
from isingbench.bench.planning.stored_problems import keep_problem
from isingbench.bench.results import baseline
from isingbench.bench.running.context import Monitor, RunBudget
from isingbench.bench.running.dependencies import Snapshot
from isingbench.bench.running.dispatch.backends import Backend, finished
from isingbench.bench.running.dispatch.jobs import Done, Job
from isingbench.bench.running.outcome import Outcome
from isingbench.bench.running.records import baseline_record, run_records
from isingbench.specs import Locator
from isingbench.store.folder import Store
from isingbench.store.records import Record, Run

logger = logging.getLogger(__name__)
_SECONDS_TO_WIND_DOWN = 3
_SECONDS_BETWEEN_WRITES = 0.2


@dataclass(frozen=True)
class Work:
    """A job, and what to record when it is done."""

    label: str
    instance: Instance
    job: Job
    finish: Callable[[Done], Sequence[Record]]
    declined: str | None = None


def work_for_request(
    request: Request,
    store: Store,
    backend: Backend,
    then: Callable[[Request, Done, Run], Sequence[Record]],
) -> Work:
    """`then` sees the run before it is recorded, and gives any records to go with it."""

    def finish(done: Done) -> list[Record]:
        run, details = run_records(request, done, backend.jobs)
        return [*details, run, *then(request, done, run)]

    return Work(request.label, request.instance, request.job(store), finish, request.declined)


def work_for_baseline(instance: Instance, threads: int, store: Store) -> Work:
    label = f"the SA baseline of {instance.source.label}"

    def finish(done: Done) -> list[Record]:
        if done.outcome.status == "failed":
            logger.warning("%s failed: %s", label, done.outcome.reason)
        is_ok = done.outcome.status == "ok"
        return [baseline_record(instance, done.outcome.energies)] if is_ok else []

    unused = store.path / "scratch" / instance.model_hash
    job = Job(
        solver=Locator(baseline.protocol.name),
        params={},
        inputs={},
        budget=RunBudget(threads=threads),
        scratch=unused,
        cache=unused,
        directory=Path.cwd(),
    )
    return Work(label, instance, job, finish)


class _JobMonitor(Monitor):
    """Follows one job. A note that many runs give is passed on once."""

    def __init__(self, label: str, interrupted: threading.Event, said: set[str]) -> None:
        self.label, self.interrupted, self.fraction, self._said = label, interrupted, 0.0, said

    def progress(self, fraction: float) -> None:
        self.fraction = min(fraction, 1.0) if fraction > 0 else 0.0

    def note(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            logger.info("%s: %s", self.label, text)


def drive(work: Iterable[Work | None], total: int, store: Store, backend: Backend) -> bool:
    """Run and record the work. False if Ctrl-C or SIGTERM cut it short.

    Work is drawn only when there is room for it, so it may depend on what has finished.
    None says that there is none until something has.
    """
    waiting, stop = iter(work), threading.Event()
    running: dict[Future[Done], tuple[Work, _JobMonitor]] = {}
    kept: set[str] = set()
    said: set[str] = set()
    done, give_up = 0, float("inf")
    snapshot = Snapshot(None, backend.machines[min(backend.machines)][0])
    with (
        _stopping_on_signals(stop, raising=backend.in_process),
        _progress_bar(total) as show,
        _recording(store) as record,
    ):
        while time.monotonic() < give_up:
            record(())
            while len(running) < backend.window and not stop.is_set():
                if (item := next(waiting, None)) is None:
                    break
                store.create("runs")  # an unwritable store fails before the work, not after it
                if not item.instance.source.built_in and item.instance.problem_hash not in kept:
                    keep_problem(item.instance.problem, store)
                    kept.add(item.instance.problem_hash)
                monitor = _JobMonitor(item.label, stop, said)
                show(done, [monitor])
                running[_submit(item, monitor, backend, snapshot)] = (item, monitor)
            if not running:
                break
            for future in wait(running, timeout=0.2, return_when=FIRST_COMPLETED).done:
                record(running.pop(future)[0].finish(future.result()))
                done += 1
            show(done, [monitor for _, monitor in running.values()])
            if stop.is_set():
                give_up = min(give_up, time.monotonic() + _SECONDS_TO_WIND_DOWN)
        interrupted = stop.is_set()
    return not interrupted


def _submit(work: Work, monitor: _JobMonitor, backend: Backend, snapshot: Snapshot) -> Future[Done]:
    if work.declined is None:
        return backend.submit(work.job, work.instance.problem, monitor)
    refusal = Outcome(status="skipped", reason=work.declined)
    done = Done.here(work.job, refusal, work.job.declared(snapshot))
    return finished(replace(done, machine=min(backend.machines)))


@contextmanager
def _recording(store: Store) -> Iterator[Callable[[Sequence[Record]], None]]:
    """Writes records in a thread, so that many quick runs share one file.

    All are on disk once the block ends. Adding more raises whatever has stopped the writing.
    """
    waiting: queue.SimpleQueue[Sequence[Record]] = queue.SimpleQueue()
    closing = threading.Event()

    def write() -> None:
        is_last = False
        while not is_last:
            is_last = closing.wait(_SECONDS_BETWEEN_WRITES)
            store.add(record for _ in range(waiting.qsize()) for record in waiting.get())

    def add(records: Sequence[Record]) -> None:
        if writing.done():
            writing.result()
        waiting.put(records)

    with ThreadPoolExecutor(1) as writer:
        writing = writer.submit(write)
        try:
            yield add
        finally:
            closing.set()
            writing.result()


@contextmanager
def _progress_bar(total: int) -> Iterator[Callable[[int, Sequence[_JobMonitor]], None]]:
    """On stderr, and only at a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, running: None
        return
    from rich import progress
    from rich.console import Console
    from rich.table import Column

    label = progress.TextColumn(
        "{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)
    )
    columns = progress.BarColumn(20), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    with progress.Progress(
        *columns,
        label,
        console=Console(stderr=True),
        transient=True,
        expand=True,
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task("", total=total)

        def show(done: int, running: Sequence[_JobMonitor]) -> None:
            if running:
                completed = done + sum(monitor.fraction for monitor in running)
                bar.update(task, completed=completed, description=running[0].label)

        yield show


@contextmanager
def _stopping_on_signals(stop: threading.Event, raising: bool) -> Iterator[None]:
    """The first signal asks the solvers to stop, and so does an error. A second does not wait."""

    def handle(*_: object) -> None:
        again = stop.is_set()
        stop.set()
        if again or raising:
            raise KeyboardInterrupt

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        stop.set()
        for number, handler in previous.items():
            signal.signal(number, handler)
