"""`compare`: two solvers, paired over the instances and budgets that both have run."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from isingbench.arrays import Array
from isingbench.bench.results.comparison import energy_rows
from isingbench.bench.results.costs import attempts, columns_for, no_cost
from isingbench.bench.results.counted import RIVALS, counted_runs
from isingbench.bench.results.leaderboard import summarise
from isingbench.bench.statistics import paired
from isingbench.bench.statistics.attempts import Attempts
from isingbench.bench.statistics.ranks import DRIFT, Standings
from isingbench.bench.statistics.seeds import Seeds
from isingbench.bench.tables.cells import Row, plain_rows
from isingbench.bench.tasks.ground_state import ground_state
from isingbench.errors import InputError
from isingbench.specs import Locator, split_spec
from isingbench.store.folder import Store, StoreLike

RowPair = tuple[Row, Row]
_VERSION = re.compile(r" ?@([0-9a-f]{6,12})$")


def compare(
    first: str,
    second: str,
    problem: str | Sequence[str] = (),
    *,
    cost: str = "wall",
    suite: str | Path | None = None,
    tag: str | Sequence[str] = (),
    store: StoreLike = None,
) -> pd.DataFrame:
    """One row: the wins, ties, losses and speed-up of the first solver against the second."""
    opened = Store.to_read(store)
    parts = [_runs_of(spec, problem, suite, tag, cost, opened) for spec in (first, second)]
    # Each part numbers its own entries.
    parts = [runs.assign(entry=2 * runs["entry"] + side) for side, runs in enumerate(parts)]
    ours, theirs = (
        _one_setting(energy_rows(summarise(runs)), spec)
        for runs, spec in zip(parts, (first, second), strict=True)
    )
    if not (result := duel(ours, theirs, pd.concat(parts, ignore_index=True), cost)):
        raise InputError(
            f"{first} and {second} have no instance and budget in common; run both in one "
            "command, with the same --time-limit, --target and --threads"
        )
    return pd.DataFrame([{"first": first, "second": second} | result])


def _runs_of(
    text: str,
    problem: str | Sequence[str],
    suite: str | Path | None,
    tag: str | Sequence[str],
    cost: str,
    store: Store,
) -> pd.DataFrame:
    """`SPEC@HASH` is one version. Of files with one name, the one in the given folder is meant."""
    spec, version = _VERSION.sub("", text), _VERSION.search(text)
    runs = counted_runs(
        problem, spec, suite, bool(version), tag=tag, more=columns_for(cost), store=store
    )
    if version:
        return runs[runs["code"].astype(str).str.startswith(version[1])]
    own = runs["solver_source"] == str(Locator.parse(split_spec(spec)[0]).resolved())
    return runs[runs["entry"].isin(runs.loc[own, "entry"])] if own.any() else runs


def _one_setting(rows: pd.DataFrame, spec: str) -> pd.DataFrame:
    """Where several settings agree with a spec, it means the one that gives nothing more."""
    if rows.empty:
        raise InputError(f"no stored run of {spec} seeks a ground state there; try bench run")
    given = split_spec(_VERSION.sub("", spec))[1].keys()
    extra = [split_spec(_VERSION.sub("", text))[1].keys() - given for text in rows["solver_spec"]]
    if not all(extra):
        rows = rows[[not keys for keys in extra]]
    if (twice := rows.duplicated(RIVALS, keep=False)).any():
        choices = sorted({Locator.parse(text).short for text in rows.loc[twice, "solver_spec"]})
        raise InputError(
            f"{spec} means several settings; give one, such as {', '.join(choices[:4])}"
        )
    return rows


def duel(
    ours: pd.DataFrame, theirs: pd.DataFrame, runs: pd.DataFrame, cost: str = "wall"
) -> dict[str, Any] | None:
    """Of two solvers' leaderboard rows, whose index is the `entry` of `runs`. None if none pair."""
    by_instance: dict[str, list[RowPair]] = defaultdict(list)
    for pair in _pairs(*(plain_rows(rows.assign(entry=rows.index)) for rows in (ours, theirs))):
        by_instance[pair[0]["problem_hash"]].append(pair)
    if not (instances := list(by_instance.values())):
        return None
    rows = [row for pairs in instances for pair in pairs for row in pair]
    runs = runs[runs["entry"].isin([row["entry"] for row in rows])]
    tried = attempts(runs, cost)
    if lacking := [row["solver_spec"] for row in rows if row["entry"] not in tried]:
        raise InputError(no_cost(lacking[0], cost))
    outcomes = np.sign([sum(_outcome(*pair, tried) for pair in pairs) for pairs in instances])
    wins, losses = int((outcomes > 0).sum()), int((outcomes < 0).sum())
    costs = [[(tried[a["entry"]], tried[b["entry"]]) for a, b in pairs] for pairs in instances]
    speedup, by_instances = paired.speedup(costs), len(instances) >= paired.MIN_INSTANCES
    return {
        "instances": len(instances),
        "wins": wins,
        "ties": len(instances) - wins - losses,
        "losses": losses,
        "speedup": speedup.value,
        "speedup_low": speedup.low,
        "speedup_high": speedup.high,
        "p_value": paired.sign_test(wins, losses)
        if by_instances
        else _by_seeds(instances, outcomes, runs),
        "tested_over": "instances" if by_instances else "seeds",
        "measure": "TTS99" if paired.has_tts99(costs) else "cost per hit",
        "cost": cost,
        "pairs": len(rows) // 2,
        "solved_first": sum(any(a.hit.any() for a, _ in pairs) for pairs in costs),
        "solved_second": sum(any(b.hit.any() for _, b in pairs) for pairs in costs),
        "machine_first": ", ".join(sorted({row["machine"] for row in rows[::2]})),
        "machine_second": ", ".join(sorted({row["machine"] for row in rows[1::2]})),
    }


def _pairs(ours: Sequence[Row], theirs: Sequence[Row]) -> Iterator[RowPair]:
    """Rows of one table; or for solvers that share no machine, of one problem and reference."""
    if {row["machine"] for row in ours} & {row["machine"] for row in theirs}:
        table = itemgetter(*RIVALS)
        by_table = {table(row): row for row in theirs}
        yield from ((row, by_table[table(row)]) for row in ours if table(row) in by_table)
        return
    goal, by_goal = itemgetter("problem_hash", "reference_energy_per_spin"), defaultdict(list)
    for row in theirs:
        by_goal[goal(row)].append(row)
    for row in ours:
        # Another device has its own kind of budget: take the same limit, or else the longest run.
        if rivals := by_goal[goal(row)]:
            limit = row["time_limit"]
            yield row, max(rivals, key=lambda r: (r["time_limit"] == limit, r["seconds"]))


def _outcome(ours: Row, theirs: Row, tried: Mapping[int, Attempts]) -> int:
    """1 for a win, -1 for a loss. Where both hit the cost decides, and otherwise the energy."""
    first, second = (tried[row["entry"]].typical for row in (ours, theirs))
    gaps = [math.inf if row["gap"] is None else row["gap"] for row in (ours, theirs)]
    if (
        max(first, second) == math.inf
        and abs(gaps[0] - gaps[1]) > ours["tolerance"] / ours["n_spins"]
    ):
        return 1 if gaps[0] < gaps[1] else -1
    return (DRIFT * first < second) - (DRIFT * second < first)


def _by_seeds(instances: Sequence[Sequence[RowPair]], outcomes: Array, runs: pd.DataFrame) -> float:
    """The ranks' test on each instance, combined. It counts where it bears out the outcome."""
    seeds = Seeds(runs)
    standings = Standings(seeds, ground_state.criteria(seeds), ground_state.certain(seeds))
    place = {entry: index for index, entry in enumerate(seeds.entries)}
    scores = [
        np.mean([standings.evidence(place[a["entry"]], place[b["entry"]]) for a, b in pairs])
        for pairs in instances
    ]
    return paired.combined_test(np.where(np.sign(scores) == outcomes, scores, 0))
