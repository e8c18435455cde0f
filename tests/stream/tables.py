"""A table that is awkward to cut up, and ways to cut it."""

from itertools import pairwise

import dask.dataframe as dd
import numpy as np

from tests.tables import planted

# The first partition and one other are empty, and one has a single row.
BOUNDS = [0, 0, 1, 130, 130, 420]


def awkward(n_rows=600):
    """Sorted by group, with a level in the last rows only and a column that starts empty."""
    table, group = planted(n_rows, missing=0.04)
    order = np.argsort(group, kind="stable")
    table, group = table.iloc[order].reset_index(drop=True), group[order]
    table.loc[n_rows - 30 :, "city"] = "Baku"
    table.loc[:200, "smoker"] = np.nan
    return table, group


def partitioned(table, bounds=BOUNDS):
    """Each partition's index starts at 0, as those of a folder of files do."""
    spans = pairwise([*bounds, len(table)])
    parts = [table.iloc[start:stop].reset_index(drop=True) for start, stop in spans]
    return dd.from_map(lambda index: parts[index], range(len(parts)), meta=table.iloc[:0])
