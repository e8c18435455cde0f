"""Columns of levels and numbers as one matrix of codes and numbers, with NaN for the unknown."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hetmix._table import Column, Table
from hetmix._utils import MISSING, FloatMatrix, FloatVector


def as_matrix(table: Table, columns: Sequence[Column]) -> FloatMatrix:
    """The columns' codes and numbers as a matrix of shape (n_rows, n_columns).

    Missing values, unseen levels and columns that the table lacks are NaN. Each column's cells
    lie together in memory.
    """
    values = np.empty((table.n_rows, len(columns)), order="F")
    for index, column in enumerate(columns):
        values[:, index] = table.data.get(column.name, np.nan)
        if column.has_levels:
            np.putmask(values[:, index], values[:, index] < 0, np.nan)
    return values


def with_values(table: Table, columns: Sequence[Column], values: FloatMatrix) -> Table:
    """The table's texts and other items, beside these columns with their cells from a matrix."""
    data = dict(table.data)
    for column, column_values in zip(columns, values.T, strict=True):
        cells = column_values
        if column.has_levels:
            cells = np.where(np.isnan(cells), MISSING, cells).astype(np.int32)
        data[column.name] = np.ascontiguousarray(cells)
    items = (column for column in table.columns if column.has_items)
    return replace(table, columns=(*columns, *items), data=data)


def standard_scores(values: FloatVector) -> tuple[FloatVector, float, float]:
    """The z-scores, the mean and the standard deviation, without overflow or underflow."""
    size = float(np.abs(values).max()) or 1.0
    scaled = values / size
    mean = float(scaled.mean())
    sd = float(scaled.std()) or 1.0
    return (scaled - mean) / sd, mean * size, sd * size
