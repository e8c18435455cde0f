"""Discretise any column, for tests and scores that need no fitted model."""

import numpy as np

from hetmix._space import quantile_cuts
from hetmix._stream import Distribution
from hetmix._table import Column, Table
from hetmix._utils import IntVector


def quantile_cells(table: Table, column: Column, n_bins: int) -> IntVector:
    """Each row's level or quantile bin, numbered from 0. Missing values share a cell."""
    values = table[column.name]
    are_missing = table.is_missing(column.name)
    if column.has_numbers and not are_missing.all():
        cuts = quantile_cuts(Distribution.of(values), n_bins)
        values = np.searchsorted(cuts, values, "right")
    return np.unique(np.where(are_missing, -1, values), return_inverse=True)[1]
