"""Any column as a few cells, for tests and scores that need no fitted model."""

import numpy as np

from hetmix._table import Column, Table
from hetmix._utils import IntVector


def quantile_cells(table: Table, column: Column, n_bins: int) -> IntVector:
    """Each row's level or quantile bin, numbered from 0. Gaps share a cell."""
    values, gaps = table[column.name], table.is_missing(column.name)
    if column.has_numbers and not gaps.all():
        edges = np.unique(np.quantile(values[~gaps], np.arange(1, n_bins) / n_bins))
        # A value that is an edge, as a common one is, gets a cell of its own.
        values = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
    return np.unique(np.where(gaps, -1, values), return_inverse=True)[1]
