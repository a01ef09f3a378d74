"""The rows of each table, from which its schema follows. docs/store.md explains the columns.

A record's first field identifies it. To add a column, add a field with a default: files that lack
it read as that default, and merging files keeps the columns that it does not know.
"""

import uuid
from dataclasses import MISSING, dataclass, field, fields
from datetime import UTC, datetime
from types import NoneType, UnionType
from typing import Any, ClassVar, get_args, get_origin

import pyarrow as pa

FORMAT_VERSION = 2
"""Raised only where an older release would misread or damage what a newer one writes."""


def now() -> datetime:
    """The time as the store keeps it: UTC, with no zone attached."""
    return datetime.now(UTC).replace(tzinfo=None)


def new_id() -> str:
    return uuid.uuid4().hex


@dataclass(kw_only=True)
class Record:
    table: ClassVar[str]


@dataclass(kw_only=True)
class Dated(Record):
    """A record of which a later one may take the place."""

    created_utc: datetime = field(default_factory=now)
    sequence: int | None = None
    """Set by the store: above that of every row it held, whatever the writers' clocks say."""


@dataclass(kw_only=True)
class Run(Dated):
    table = "runs"
    run_id: str
    key: str
    problem: str
    problem_file: str | None = None
    problem_hash: str
    model_hash: str
    n_spins: int
    tolerance: float = 0.0
    unresolved: str | None = None
    family: str | None = None
    family_params: str | None = None
    ensemble: str | None = None
    size: float | None = None
    known_optimum: float | None = None
    published_energy: float | None = None
    solver: str
    solver_spec: str
    solver_source: str = ""
    params: str
    code: str
    source_code: str | None = None
    dependencies: str = "{}"
    task: str
    ranked: bool = True
    seed: int
    time_limit: float | None = None
    target: float | None = None
    threads: int
    study: str | None = None
    status: str
    reason: str | None = None
    seconds: float
    setup_seconds: float | None = None
    cpu_seconds: float | None = None
    cpu_share: float | None = None
    time_to_best: float | None = None
    time_to_target: float | None = None
    rounds: int | None = None
    reads: int | None = None
    energy: float | None = None
    mean_energy_per_spin: float | None = None
    std_energy_per_spin: float | None = None
    lower_bound: float | None = None
    proven: bool | None = None
    objective: float | None = None
    objective_name: str | None = None
    objective_scale: float | None = None
    tc: float | None = None
    tc_error: float | None = None
    tc_exact: float | None = None
    toggles: int | None = None
    metrics: str = "{}"
    curves: int | None = None
    notes: str | None = None
    machine: str
    cores: int | None = None
    jobs: int | None = None
    load: float | None = None
    version: str | None = None
    libraries: str = "{}"
    git_commit: str | None = None
    git_dirty: bool | None = None


@dataclass(kw_only=True)
class State(Record):
    table = "states"
    run_id: str
    bits: bytes
    trace_seconds: list[float]
    trace_energies: list[float]
    energies: list[float]
    all_bits: bytes | None = None


@dataclass(kw_only=True)
class Curve(Record):
    """One column of one of a solver's tables."""

    table = "curves"
    id: str
    run_id: str
    table_name: str
    column_name: str
    dtype: str
    numbers: list[float] | None = None
    integers: list[int] | None = None
    texts: list[str] | None = None


@dataclass(kw_only=True)
class StoredProblem(Record):
    table = "problems"
    problem_hash: str
    npz: bytes


@dataclass(kw_only=True)
class Name(Dated):
    table = "names"
    id: str = field(default_factory=new_id)
    name: str
    problem_hash: str
    model_hash: str
    n_spins: int
    best_known_energy: float | None = None
    file_hash: str | None = None


@dataclass(kw_only=True)
class Baseline(Dated):
    table = "baselines"
    id: str = field(default_factory=new_id)
    model_hash: str
    protocol: int
    reads: int
    mu: float
    sigma: float
    quantiles: list[float]
    lowest_energy: float | None = None


@dataclass(kw_only=True)
class Trial(Dated):
    table = "trials"
    id: str = field(default_factory=new_id)
    study: str
    setup: str
    solver_spec: str
    params: str
    status: str
    value: float | None = None
    stages: str = "{}"
    run_ids: list[str]


@dataclass(kw_only=True)
class SeriesRow(Dated):
    table = "series"
    id: str = field(default_factory=new_id)
    name: str
    position: int
    cells: str


@dataclass(kw_only=True)
class Mark(Dated):
    """A run's tag, or without one its retraction.

    A row that `undoes` a mark names it, so no merge can undo a mark that its writer never saw.
    """

    table = "marks"
    id: str = field(default_factory=new_id)
    run_id: str
    tag: str | None = None
    reason: str | None = None
    undoes: str | None = None


@dataclass(kw_only=True)
class StoredScan(Dated):
    """The reading behind a named problem, with small pictures of its scan."""

    table = "scans"
    id: str = field(default_factory=new_id)
    name: str
    problem_hash: str
    cells: str
    npz: bytes


RECORDS: dict[str, type[Record]] = {
    kind.table: kind
    for kind in (
        *(StoredProblem, State, Curve, Baseline, Run),
        *(Name, Trial, SeriesRow, StoredScan, Mark),
    )
}
"""In the order of writing: a row follows what it refers to."""

_ARROW_TYPES = {
    str: pa.string(),
    float: pa.float64(),
    int: pa.int64(),
    bool: pa.bool_(),
    bytes: pa.large_binary(),
    datetime: pa.timestamp("us"),
}


def _arrow_type(annotation: Any) -> pa.DataType:
    if isinstance(annotation, UnionType):
        (annotation,) = set(get_args(annotation)) - {NoneType}
    if get_origin(annotation) is list:
        return pa.list_(_arrow_type(get_args(annotation)[0]))
    return _ARROW_TYPES[annotation]


def _schema(kind: type[Record]) -> pa.Schema:
    own_first = sorted(fields(kind), key=lambda column: column.name in Dated.__annotations__)
    columns = {column.name: _arrow_type(column.type) for column in own_first}
    return pa.schema(columns, metadata={"isingbench_format": str(FORMAT_VERSION)})


SCHEMAS = {table: _schema(kind) for table, kind in RECORDS.items()}
DEFAULTS = {
    table: {
        column.name: None if column.default is MISSING else column.default
        for column in fields(kind)
        if (column.default is not MISSING or column.name == "created_utc")
    }
    for table, kind in RECORDS.items()
}
"""By table, the columns that a file may lack, and what they then read as."""
_OF_ONE_RUN = {
    *("run_id", "key", "seed", "seconds", "setup_seconds", "cpu_seconds", "cpu_share", "energy"),
    *("time_to_best", "time_to_target", "mean_energy_per_spin", "std_energy_per_spin"),
    *("objective", "metrics", "created_utc", "sequence"),
}
PACKED = {table: frozenset[str]() for table in RECORDS} | {
    "runs": frozenset(f.name for f in SCHEMAS["runs"] if f.type != pa.bool_()) - _OF_ONE_RUN
}
"""By table, the columns whose values many rows share."""
