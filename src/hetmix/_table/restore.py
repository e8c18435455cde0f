"""Give codes and floats back as a frame in the user's own names, labels and types."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hetmix._table.table import Column


def to_pandas(columns: Sequence[Column], data: Mapping[str, Any], like: Any = None) -> pd.DataFrame:
    """The columns that `data` holds. Integers stay integers where the values are whole.

    No model keeps free text, so such a column is always there, and all missing values. The frame is
    then one that the model can read again. It has the index of `like`, if that is a pandas frame.
    """
    n_rows = max(map(len, data.values()), default=0)
    no_text = pd.Series([None] * n_rows, dtype=object)
    held = (c for c in columns if c.name in data or c.has_items)
    frame = pd.DataFrame(
        {c.name: no_text if c.has_items else _series(c, data[c.name]) for c in held}
    )
    return frame.set_axis(like.index) if isinstance(like, pd.DataFrame) else frame


def _series(column: Column, values: Any) -> pd.Series:
    if column.has_levels:
        cells = np.array([*column.levels, None, None], dtype=object)[values]
        if column.dtype == "category":
            ordered = column.has_ranks
            return pd.Series(pd.Categorical(cells, categories=column.levels, ordered=ordered))
        series = pd.Series(cells, dtype=object)
        if column.dtype == "object":
            return series
        series = series.infer_objects()
        return _as(series, column.dtype) if (values >= 0).all() or _is_nullable(column) else series
    if column.is_date:
        series = pd.Series(_moments(values, "datetime64[us]"))
        if column.is_time_of_day and not column.dtype.startswith("datetime"):
            return series.dt.time
        if "," in column.dtype:
            series = series.dt.tz_localize("UTC")
        return _as(series, column.dtype) if column.dtype.startswith("datetime") else series
    if column.dtype.startswith("timedelta"):
        return _as(pd.Series(_moments(values, "timedelta64[us]")), column.dtype)
    if "int" in column.dtype.lower():
        whole = np.round(values)
        close = np.isclose(values, whole, rtol=1e-12, atol=1e-6, equal_nan=_is_nullable(column))
        return _as(pd.Series(whole), column.dtype) if close.all() else pd.Series(values)
    is_float = column.dtype.lower().startswith(("float", "double"))
    return _as(pd.Series(values), column.dtype) if is_float else pd.Series(values)


def _is_nullable(column: Column) -> bool:
    return not (column.dtype == "bool" or column.dtype.lstrip("u")[3:].isdigit())


def _moments(seconds: Any, unit: str) -> Any:
    are_missing = np.isnan(seconds)
    ticks = np.round(np.where(are_missing, 0, seconds) * 1e3).astype(np.int64) * 1000
    return np.where(are_missing, np.iinfo(np.int64).min, ticks).view(unit)


def _as(series: pd.Series, dtype: str) -> pd.Series:
    try:
        return series.astype(dtype) if dtype else series
    except (TypeError, ValueError, NotImplementedError):
        return series
