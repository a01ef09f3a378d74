"""Leaderboard rows as curves of TTS99 against size, each with its fits."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from isingbench.bench.results.comparison import OTHERS
from isingbench.bench.statistics.attempts import Attempts
from isingbench.bench.statistics.scaling import Level, fit, level_at_best_setting
from isingbench.bench.tables.cells import Row, plain_rows
from isingbench.errors import InputError, unknown
from isingbench.specs import Locator, format_spec, split_spec

MODELS = ("exponential", "power")
MIN_COVERAGE = 0.8
"""A setting competes at a size if it ran on this share of the instances that any other did."""
_NUMBERS = (int, float, type(None))
_COLUMNS = [
    *("problem_hash", "family", "ensemble", "size", "n_spins", "reference", "seconds", "solver"),
    *("solver_spec", "params", "source_code", "time_limit", "target", "threads", "machine"),
]
"""Of a leaderboard, those that a curve reads. Whole rows, as dicts, would take 4 kB each."""
Setting = tuple[str, float | None, bool]
"""A spec, its time limit, and whether it was stopped at the target."""


@dataclass(frozen=True)
class Question:
    model: str = "exponential"
    quantile: float = 0.5
    cost: str = "wall"
    min_spins: int = 0

    def __post_init__(self) -> None:
        if self.model not in MODELS:
            raise unknown("model", self.model, MODELS)
        if not 0 < self.quantile < 1:
            raise InputError(f"quantile={self.quantile} is not valid; give a share, such as 0.9")

    @property
    def min_instances(self) -> int:
        """So that one lies beyond the quantile. A lone instance is its own median."""
        rarer = min(self.quantile, 1 - self.quantile)
        return 1 if rarer == 0.5 else math.ceil(round(1 / rarer, 6))


@dataclass(frozen=True)
class Size:
    """One point of a curve. docs/studies.md explains the fields."""

    n_spins: int
    instances: int
    unsolved: int
    unproven: int
    tts99: float
    tts99_low: float
    tts99_high: float
    setting: str
    time_limit: float | None
    settings: int
    edge: str | None


def curves(
    board: pd.DataFrame, tried: Mapping[int, Attempts], question: Question
) -> Iterator[dict[str, Any]]:
    """A row of `scaling` for each ensemble and solver that has two sizes."""
    board = board.loc[list(tried), _COLUMNS]
    board = board.assign(
        entry=board.index,
        ensemble=board["ensemble"].fillna(OTHERS),
        solver_name=[Locator.parse(name).short for name in board["solver"]],
        size=board["size"].fillna(board["n_spins"]),
        variant=list(map(_variant, board["params"])),
    )
    keys = ["ensemble", "solver_name", "variant", "source_code", "threads", "machine"]
    for _, members in board.groupby(keys, dropna=False):
        grids = [_grid(plain_rows(rows)) for _, rows in members.groupby("size")]
        grids = [grid for grid in grids if len(grid) >= question.min_instances]
        if len(grids) > 1:
            yield _curve(grids, tried, question)


def _variant(params: Mapping[str, Any]) -> str:
    """Numbers, such as a run's length, are chosen at each size. Other values make a new curve."""
    return repr([(k, v) for k, v in sorted(params.items()) if type(v) not in _NUMBERS])


def _grid(rows: Sequence[Row]) -> list[list[Row]]:
    """One size's rows as (instances, settings), with no gaps and the longest run last."""
    by_setting: dict[Setting, dict[str, Row]] = defaultdict(dict)
    for row in rows:
        setting = row["solver_spec"], row["time_limit"], row["target"] is not None
        by_setting[setting][row["problem_hash"]] = row
    widest = max(by_setting.values(), key=len)
    kept, common = [], set(widest)
    for theirs in sorted(by_setting.values(), key=len, reverse=True):
        if len(common & theirs.keys()) >= MIN_COVERAGE * len(widest):
            kept.append(theirs)
            common &= theirs.keys()
    kept.sort(key=lambda theirs: sum(theirs[instance]["seconds"] for instance in common))
    return [[theirs[instance] for theirs in kept] for instance in sorted(common)]


def _curve(
    grids: Sequence[Sequence[Sequence[Row]]], tried: Mapping[int, Attempts], question: Question
) -> dict[str, Any]:
    random, points = np.random.default_rng(0), []
    for grid in grids:
        cells = [[tried[row["entry"]] for row in rows] for rows in grid]
        level = level_at_best_setting(cells, question.quantile, random)
        points.append((_size(grid, level), level))
    points.sort(key=lambda point: point[0].n_spins)
    fits = list(_fits([point for point in points if math.isfinite(point[0].tts99)], question))
    whole = next((each for each in fits if each["min_spins"] >= question.min_spins), {})
    first = grids[0][0][0]
    specs = {row["solver_spec"] for grid in grids for row in grid[0]}
    return {
        **{key: first[key] for key in ("family", "solver")},
        "model": question.model,
        **{key: whole.get(key) for key in ("exponent", "exponent_low", "exponent_high")},
        **{key: whole.get(key) for key in ("log10_prefactor", "min_spins")},
        "quantile": question.quantile,
        "cost": question.cost,
        "solver_spec": _shared_spec(specs),
        **{key: first[key] for key in ("ensemble", "source_code", "threads", "machine")},
        "at_edge": any(size.edge for size, _ in points),
        "sizes": [asdict(size) for size, _ in points],
        "fits": fits,
    }


def _size(grid: Sequence[Sequence[Row]], level: Level) -> Size:
    best = grid[0][level.setting]
    return Size(
        round(float(np.median([rows[0]["n_spins"] for rows in grid]))),
        level.instances,
        level.unsolved,
        sum(rows[0]["reference"] != "proven" for rows in grid),
        *level.tts99,
        best["solver_spec"],
        best["time_limit"],
        len(grid[0]),
        _edge(best, grid[0]),
    )


def _edge(best: Row, settings: Sequence[Row]) -> str | None:
    """The parameters of which the best value is the least or the greatest that was tried."""
    values = [{**row["params"], "time limit": row["time_limit"]} for row in (best, *settings)]
    ends = []
    for key, value in values[0].items():
        tried = {each[key] for each in values if type(each.get(key)) in (int, float)}
        if len(tried) > 1 and value in (min(tried), max(tried)):
            ends.append(f"{'least' if value == min(tried) else 'greatest'} {key}")
    return ", ".join(ends) or None


def _fits(points: Sequence[tuple[Size, Level]], question: Question) -> Iterator[dict[str, Any]]:
    """The fit to all the points, then without the smallest, and so on down to two."""
    for first in range(len(points)):
        spins = np.array([size.n_spins for size, _ in points[first:]], float)
        if spins[0] < spins[-1]:
            x = spins if question.model == "exponential" else np.log10(spins)
            exponent, height = fit(x, [level for _, level in points[first:]])
            yield {
                "min_spins": int(spins[0]),
                "sizes": len(spins),
                "exponent": exponent.value,
                "exponent_low": exponent.low,
                "exponent_high": exponent.high,
                "log10_prefactor": height,
            }


def _shared_spec(specs: set[str]) -> str:
    """The solver's name, with the settings that all of these agree in."""
    split = [split_spec(spec.partition(" @")[0]) for spec in sorted(specs)]
    name, first = split[0]
    name = Locator.parse(name).short
    return format_spec(
        name, {k: v for k, v in first.items() if all(s.get(k) == v for _, s in split)}
    )
