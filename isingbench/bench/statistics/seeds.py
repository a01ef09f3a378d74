"""Runs grouped into leaderboard rows, and medians over each row's seeds."""

import json
import math
from functools import lru_cache
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from isingbench.arrays import Array, Floats

if TYPE_CHECKING:
    import pandas as pd

MIN_SEEDS = 5
"""For an interval. The whole range of five values holds their median 94 times in 100."""
MIN_CPU_SHARE = 0.75


def is_starved(cpu_share: Any) -> Any:
    """Whether other work kept a run waiting for a core, for so long that its time is unfair."""
    return cpu_share < MIN_CPU_SHARE


def is_late(time_to_best: Any, time_limit: Any) -> Any:
    """Whether a run's best state came too long after its limit to count. It is then a miss."""
    return time_to_best > 1.1 * time_limit + 0.05


def lateness(time_to_best: float, time_limit: float) -> str:
    """The reason of a run that `is_late`."""
    return f"late: its best state came at {time_to_best:.4g} s, past the {time_limit:g} s limit"


class Seeds:
    """Runs whose column `entry` names the row to which each belongs.

    Arrays by row are in the order of `entries`.
    """

    def __init__(self, runs: "pd.DataFrame") -> None:
        self.runs = runs
        self.entries, self._first, self.row, self.counts = np.unique(
            runs["entry"].to_numpy(),
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        self._narrow_row = self.row.astype(np.min_scalar_type(len(self.entries)))
        self.starts = np.cumsum(self.counts) - self.counts
        self.missed: Array = runs["missed"].to_numpy()

    def __getitem__(self, name: str) -> Floats:
        """By run, a column or else a metric. What is absent is NaN."""
        if name in self.runs:
            return np.asarray(self.runs[name].to_numpy(np.float64, na_value=np.nan))
        return self.metric(name)

    def metric(self, name: str) -> Floats:
        """By run, a number that its solver gave, or NaN."""
        codes, texts = self.runs["metrics"].factorize()
        key = json.dumps(name)
        values = (json.loads(text).get(name) if key in text else None for text in texts)
        numbers = [value if isinstance(value, int | float) else np.nan for value in values]
        return np.asarray(np.array(numbers, np.float64)[codes])

    def of_row(self, name: str) -> Floats:
        """By row, a column on which its runs agree."""
        return np.asarray(self[name][self._first])

    def or_miss(self, values: Floats) -> Floats:
        """The values, lower being better, with a miss as infinity."""
        return np.where(self.missed, np.inf, values)

    def mean(self, values: Array) -> Floats:
        """By row, over the values that are not NaN."""
        known = ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            sums = np.bincount(self.row, np.where(known, values, 0))
            return np.asarray(sums / np.bincount(self.row, known))

    def order(self, values: Floats) -> Array:
        """The runs' indices, row by row and from the lowest value."""
        by_value = np.argsort(values)  # numpy sorts floats by vector, and small integers by radix
        return by_value[np.argsort(self._narrow_row[by_value], kind="stable")]

    def lowest(self, values: Floats) -> Array:
        """By row, the first run that has its lowest value."""
        least = np.full(len(self.entries), np.inf)
        np.fmin.at(least, self.row, values)
        first, reaching = self._first.copy(), np.flatnonzero(values == least[self.row])
        rows, earliest = np.unique(self.row[reaching], return_index=True)
        first[rows] = reaching[earliest]
        return np.asarray(first)

    def median(self, values: Floats) -> Floats:
        """By row, over the values that are not NaN."""
        return self.median_and_interval(values)[0]

    def median_and_interval(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """By row: the median, and the ends of the sign test's 95% interval."""
        ordered = values[self.order(values)]
        known = np.bincount(self.row, ~np.isnan(values)).astype(np.int64).clip(1)
        middle = (ordered[self.starts + (known - 1) // 2] + ordered[self.starts + known // 2]) / 2
        counts, kind = np.unique(known, return_inverse=True)
        outside = np.array([outside_the_interval(int(count)) for count in counts], np.int64)[kind]
        ends = ordered[[self.starts + outside, self.starts + known - 1 - outside]]
        low, high = np.where(known >= MIN_SEEDS, ends, np.nan)
        return middle, low, high

    def split(self, values: Array) -> list[Array]:
        """Each row's values."""
        return np.split(values[np.argsort(self._narrow_row, kind="stable")], self.starts[1:])


@lru_cache(maxsize=1024)
def outside_the_interval(count: int) -> int:
    """How many values the sign test lets an interval leave out at each end."""
    if count > 1000:
        return int((count - 1 - NormalDist().inv_cdf(0.975) * math.sqrt(count)) / 2)
    outside, ways = 0, 1
    while (ways := ways + math.comb(count, outside + 1)) * 40 <= 2**count:
        outside += 1
    return outside
