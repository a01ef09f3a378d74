"""Verifying, compacting and merging stores. Each returns a row for each table."""

from pathlib import Path

import pandas as pd

from isingbench.store.folder import Store, StoreLike


def verify_store(store: StoreLike = None) -> pd.DataFrame:
    """Read every file. Damaged ones are counted, and named in the log."""
    return pd.DataFrame(Store(store).require().verify())


def compact_store(store: StoreLike = None) -> pd.DataFrame:
    """Merge small files now, then verify."""
    Store(store).require().compact()
    return verify_store(store)


def merge_stores(*others: Path | str, store: StoreLike = None) -> pd.DataFrame:
    """Add to `store` the rows of `others` that it lacks."""
    opened, sources = Store(store), [Store(other).require() for other in others]
    rows = [
        {"table": table, "added": added, "damaged": source.damaged_in(table)}
        for source in sources
        for table, added in opened.merge(source).items()
    ]
    return pd.DataFrame(rows).groupby("table", sort=False, as_index=False).sum()
