"""Telling a solver's versions apart in the stored runs, and choosing the one to show."""

import json
import logging
from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from isingbench.bench.planning.methods import source_code_on_disk
from isingbench.bench.results.frames import categories, distinct, lasts, numbered
from isingbench.bench.running.dependencies import Snapshot
from isingbench.sources import digest
from isingbench.specs import Locator

_SETTING = ["machine", "solver_name", "params"]


def told_apart(runs: pd.DataFrame) -> pd.Series:
    """Each run's `code`, made different where runs of one setting saw different dependencies.

    Runs need not have seen the same things. They are one version unless they disagree on one.
    """
    keys = [*_SETTING, "code"]
    seen = distinct(runs, [*keys, "dependencies"])
    renamed: dict[tuple[str, ...], str] = {}
    for key, theirs in seen[seen.duplicated(keys, keep=False)].groupby(keys, observed=True):
        versions: list[dict[str, str]] = []
        chosen = {}
        for text in theirs["dependencies"][::-1]:
            states = {k: v for k, v in json.loads(text).items() if not k.startswith("output:")}
            agreeing = (v for v in versions if all(v.get(n, s) == s for n, s in states.items()))
            if (version := next(agreeing, None)) is None:
                versions.append(version := {})
            version |= states
            chosen[text] = version
        if len(versions) > 1:
            renamed |= {(*key, text): digest(key[-1], v)[:12] for text, v in chosen.items()}
    if not renamed:
        return runs["code"]
    kind = numbered(runs, list(seen))
    every = runs[list(seen)].iloc[lasts(kind)].itertuples(index=False, name=None)
    return pd.Series(categories([renamed.get(run, run[-2]) for run in every], kind), runs.index)


def older_entries(runs: pd.DataFrame) -> set[int]:
    """The leaderboard rows of all code but that on disk, if that has run, or else the last."""
    version = ["solver_source", "source_code", "code", "dependencies"]
    kinds = distinct(runs, [*_SETTING, "problem_hash", "entry", *version])
    solvers = numbered(kinds, ["problem_hash", "solver_source"])
    versions_of = np.bincount(solvers[lasts(numbered(kinds, ["problem_hash", *version[:3]]))])
    # A row whose solver's file has moved is kept if it is the newest in either place.
    settled = set(kinds["entry"][versions_of[solvers] == 1])
    rows = list(kinds[versions_of[solvers] > 1].itertuples(index=False))
    by_solver: dict[tuple[str, str], list[Any]] = defaultdict(list)
    for row in rows:
        by_solver[row.problem_hash, row.solver_source].append(row)
    on_disk, snapshot, entries = cache(source_code_on_disk), cache(Snapshot), set()
    for (_, source), theirs in by_solver.items():
        sources = [row.source_code for row in theirs]
        is_on_disk = len(set(sources)) > 1 and on_disk(source) in sources
        newest = on_disk(source) if is_on_disk else sources[-1]
        # One source may have run with other libraries, inputs or data. Those go by setting.
        by_setting: dict[tuple[str, str], list[Any]] = defaultdict(list)
        for row in (row for row in theirs if row.source_code == newest):
            by_setting[row.params, row.machine].append(row)
        for versions in by_setting.values():
            current = versions
            if len({row.code for row in versions}) > 1:
                matches = snapshot(Locator.parse(source).file).matches
                current = [r for r in versions if matches(json.loads(r.dependencies))] or versions
            entries |= {row.entry for row in versions if row.code == current[-1].code}
    if older := {row.entry for row in rows} - entries - settled:
        advice = "runs of solvers' older code are left out; --all-versions shows them"
        logging.getLogger(__name__).info(advice)
    return older
