"""Columns of levels and numbers as one matrix of codes and numbers, with NaN for the unknown."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hetmix._table import Column, Table
from hetmix._utils import MISSING, FloatMatrix


def as_matrix(table: Table, columns: Sequence[Column]) -> FloatMatrix:
    """The columns' codes and numbers as a matrix of shape (n_rows, n_columns).

    Missing values, unseen levels and columns that the table lacks are NaN.
    """
    values = np.full((table.n_rows, len(columns)), np.nan)
    for index, column in enumerate(columns):
        cells = table.data.get(column.name)
        if cells is not None:
            values[:, index] = np.where(cells < 0, np.nan, cells) if column.has_levels else cells
    return values


def with_values(table: Table, columns: Sequence[Column], values: FloatMatrix) -> Table:
    """The table's texts and other items, beside these columns with their cells from a matrix."""
    data = dict(table.data)
    for column, column_values in zip(columns, values.T, strict=True):
        cells = (
            np.nan_to_num(column_values, nan=MISSING).astype(np.int32)
            if column.has_levels
            else column_values
        )
        data[column.name] = np.ascontiguousarray(cells)
    items = (column for column in table.columns if column.has_items)
    return replace(table, columns=(*columns, *items), data=data)
