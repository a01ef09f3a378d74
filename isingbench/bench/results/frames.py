"""Frames of up to millions of runs. Packed columns are categories, numbers too.

pandas's own grouping and filtering hold several copies of such a frame at once.
"""

import json
import sys
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from isingbench.arrays import Array
from isingbench.store import packing
from isingbench.store.packing import Column, is_packed, pack, release_memory


def as_frame(columns: dict[str, Column], rows: Array) -> pd.DataFrame:
    """These rows. It empties `columns`, so that each is freed as it is converted."""
    converted = {}
    for name in list(columns):
        column = columns.pop(name).take(rows)
        if is_packed(column):
            column = pack(column)
            values = column.dictionary.to_pandas().array
            converted[name] = categories(values, column.indices.fill_null(-1).to_numpy())
        else:
            converted[name] = column.to_pandas()
        release_memory()
    return pd.DataFrame(converted, copy=False)


def as_series(column: Column) -> pd.Series:
    """A column of a frame for users, in which equal texts are one object."""
    if not (is_packed(column) and column.type.value_type == pa.string()):
        return packing.plain(column).to_pandas().copy()  # Arrow's own memory is read-only
    column = pack(column)
    texts = column.dictionary.to_pandas()
    if isinstance(texts.dtype, pd.StringDtype):  # from pandas 3, which would repeat each text
        texts = texts.astype(pd.StringDtype("python", texts.dtype.na_value))
    missing: Any = getattr(texts.dtype, "na_value", None)
    values = np.append(texts.to_numpy(object), missing)[column.indices.fill_null(-1).to_numpy()]
    return pd.Series(values, dtype=texts.dtype, copy=False)


def json_reader() -> Callable[[str], dict[str, Any]]:
    """Reads JSON objects. Each is a dict of its own, but they share their keys and plain values."""

    @lru_cache(maxsize=4096)
    def read(text: str) -> tuple[dict[str, Any], bool]:
        values = {sys.intern(key): value for key, value in json.loads(text).items()}
        return values, any(isinstance(value, list | dict) for value in values.values())

    def fresh(text: str) -> dict[str, Any]:
        values, is_nested = read(text)
        return deepcopy(values) if is_nested else values.copy()

    return fresh


def categories(values: ArrayLike, places: Array) -> pd.Categorical:
    """`values[places]`, and missing where a place is -1."""
    codes, distinct = pd.factorize(pd.Series(values))
    narrow = np.append(codes, -1).astype(np.min_scalar_type(-1 - len(distinct)))
    return pd.Categorical.from_codes(narrow[places], distinct)


def plain(column: pd.Series) -> pd.Series:
    """Categories as the numbers that they stand for, or as objects that share their text."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    if column.cat.categories.dtype.kind not in "if":
        return column.astype(object)
    return column.astype(float if column.hasnans else column.cat.categories.dtype)


def plain_frame(runs: pd.DataFrame) -> pd.DataFrame:
    return runs.assign(**{name: plain(runs[name]) for name in runs})


def numbered(runs: pd.DataFrame, keys: Sequence[str]) -> Array:
    """By run, the number of its group, in the order in which the groups first appear."""
    groups, count = np.zeros(len(runs), np.int64), 1
    for key in keys:
        column = runs[key]
        is_coded = isinstance(column.dtype, pd.CategoricalDtype)
        codes = column.array.codes if is_coded else pd.factorize(column)[0]
        low, high = (int(codes.min()), int(codes.max())) if len(codes) else (0, 0)
        if low < high:
            if count * (high - low + 1) >= 2**62:
                groups, count = pd.factorize(groups)[0], len(runs)
            groups *= high - low + 1
            groups += codes
            count *= high - low + 1
    return np.asarray(pd.factorize(groups)[0])


def lasts(groups: Array) -> Array:
    """For each of the `numbered` groups, the position of its last run."""
    last = np.zeros(groups.max(initial=-1) + 1, np.int64)
    np.maximum.at(last, groups, np.arange(len(groups)))
    return last


def distinct(runs: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """The last run of each group, with only the keys, in the runs' order."""
    return runs[list(keys)].iloc[np.sort(lasts(numbered(runs, keys)))]


def only(runs: pd.DataFrame, rows: Array) -> pd.DataFrame:
    """`runs.iloc[rows]`, numbered afresh. It empties `runs`, a column at a time."""
    return pd.DataFrame({name: runs.pop(name).array[rows] for name in list(runs)}, copy=False)
