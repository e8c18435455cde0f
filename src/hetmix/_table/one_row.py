"""Read a pandas frame of one row, as a web service sends it, without converting each column."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hetmix._parse import ORIGIN, Labels
from hetmix._schema import missing_of
from hetmix._table.layout import Layout
from hetmix._table.table import Column, Table
from hetmix._utils import MISSING

_PLAIN_LEVELS = ("nominal", "ordinal")
_PLAIN_NUMBERS = ("interval", "ratio")


def plain_cells(layout: Layout, X: Any) -> Table | None:
    """The columns of a frame of one row whose cell is blank, a fitted level or in the fitted range.

    Such a cell needs no parsing and gives no warning. It returns None for any other input.
    """
    if not (isinstance(X, pd.DataFrame) and len(X) == 1 and layout.is_named):
        return None
    if X.attrs.get(ORIGIN, {}).get("value_labels"):
        return None
    cells = dict(zip(X.columns.tolist(), X.to_numpy(object)[0].tolist(), strict=True))
    if len(cells) < len(X.columns) or not all(column.name in cells for column in layout.columns):
        return None
    data: dict[str, Any] = {}
    labels = {}
    for column in layout.columns:
        name = column.name
        cell = cells[name]
        if layout.schema.missing and missing_of(layout.schema, name):
            continue
        is_blank = cell is None or cell is pd.NA or (type(cell) is float and cell != cell)
        if column.scale in _PLAIN_NUMBERS:
            if is_blank or (type(cell) in (float, int) and column.low <= cell <= column.high):
                data[name] = np.array([np.nan if is_blank else cell], np.float64)
        elif column.scale in _PLAIN_LEVELS and (is_blank or _is_level(cell, column)):
            code = MISSING if is_blank else column.levels.index(cell)
            data[name] = np.array([code], np.int32)
            levels = [] if is_blank else [column.levels[code]]
            labels[name] = Labels(np.array([min(code, 0)], np.int32), levels)
    columns = tuple(column for column in layout.columns if column.name in data)
    return Table(columns, data, 1, labels)


def with_other_columns(plain: Table, others: Table, layout: Layout) -> Table:
    """The row with all of the layout's columns, from its `plain_cells` and the `others`."""
    data = {**plain.data, **others.data}
    in_order = {name: data[name] for name in layout.features}
    labels = {**plain.labels, **others.labels}
    return replace(others, columns=layout.columns, data=in_order, labels=labels)


def _is_level(cell: Any, column: Column) -> bool:
    return type(cell) in (str, int, float, bool) and cell in column.levels
