"""Columns of levels and numbers as one matrix of codes and numbers, with NaN for the unknown."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hetmix._table import Column, Table
from hetmix._utils import MISSING, FloatMatrix


def as_matrix(table: Table, columns: Sequence[Column]) -> FloatMatrix:
    """An unseen level is unknown, and so is a column that the table lacks."""
    values = np.full((table.n_rows, len(columns)), np.nan)
    for at, column in enumerate(columns):
        if (own := table.data.get(column.name)) is not None:
            values[:, at] = np.where(own < 0, np.nan, own) if column.has_levels else own
    return values


def with_values(table: Table, columns: Sequence[Column], values: FloatMatrix) -> Table:
    """The table's texts and other items, beside these columns with their cells from a matrix."""
    data = dict(table.data)
    for column, own in zip(columns, values.T, strict=True):
        cells = np.nan_to_num(own, nan=MISSING).astype(np.int32) if column.has_levels else own
        data[column.name] = np.ascontiguousarray(cells)
    items = (column for column in table.columns if column.has_items)
    return replace(table, columns=(*columns, *items), data=data)
