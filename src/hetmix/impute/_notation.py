"""Write codes and numbers as the user's table writes them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from hetmix._parse import DAY, Frame, RawColumn, Spelling
from hetmix._table import Column, to_pandas
from hetmix._utils import MISSING, FloatVector, IntVector, Level
from hetmix.impute._possible import nearest

# Ticks per second, for each Arrow time unit.
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass(frozen=True)
class Notation:
    """How one column is written.

    A level is written as its entry of `cells`, by its code in `values`. Numbers and dates that came
    as text have the `pattern`, `positive` and `negative` of a `Spelling`. `categories` are those of
    a categorical type, and `clock` is the Arrow type of days or times that are no time stamps.
    """

    column: Column
    values: FloatVector
    cells: tuple[Level, ...]
    categories: tuple[Level, ...] = ()
    is_ordered: bool = False
    clock: str = ""
    pattern: str = ""
    positive: str = "{}"
    negative: str = "-{}"

    @classmethod
    def of(
        cls, column: Column, raw: RawColumn, values: FloatVector, text_format: str | None
    ) -> "Notation":
        kind = raw.array.type
        pandas = raw.array.slice(0, 0).to_pandas()
        column = replace(column, dtype=column.dtype or str(pandas.dtype))
        if not column.has_levels and (raw.kind in ("number", "date") or raw.is_mixed):
            is_clock = pa.types.is_temporal(kind) and not pa.types.is_timestamp(kind)
            is_clock = is_clock and not column.dtype.startswith("timedelta")
            if column.dtype == "object" and pa.types.is_integer(kind):
                column = replace(column, dtype="Int64")
            return cls(column, np.empty(0), (), clock=str(kind) if is_clock else "")
        labels = raw.labels()
        firsts = pd.Series(values).drop_duplicates().dropna().sort_values()
        distinct = firsts.to_numpy(copy=True)
        cells = tuple(labels.values[code] for code in labels.codes[firsts.index])
        has_own_notation = getattr(column.kind, "parse", None) is not None
        if column.has_numbers and raw.is_text and not has_own_notation:
            spelling = Spelling.of(
                list(map(str, cells)), distinct, text_format, is_date=column.is_date
            )
            signs = {"positive": spelling.positive, "negative": spelling.negative}
            return cls(column, np.empty(0), (), (), False, "", spelling.pattern, **signs)
        categories = tuple(labels.values) if pa.types.is_dictionary(kind) else ()
        return cls(column, distinct, cells, categories, raw.kind == "ordered")

    def without(self, codes: IntVector) -> "Notation":
        """A copy without the categories of these levels, or any that no row had."""
        kept = {c for v, c in zip(self.values, self.cells, strict=True) if v not in codes}
        return replace(self, categories=tuple(c for c in self.categories if c in kept))

    def written(self, values: FloatVector) -> pd.Series:
        """The codes or numbers as cells in the column's notation. NaN gives an empty cell."""
        if self.pattern:
            spelling = Spelling(self.pattern, self.column.is_date, self.positive, self.negative)
            texts = spelling.write(np.nan_to_num(values))
            return pd.Series(texts, dtype=self.column.dtype).mask(np.isnan(values))
        if not self.cells:
            return self.typed(values)
        codes = np.where(np.isnan(values), MISSING, nearest(self.values, values))
        if self.categories:
            cells = np.array([*self.cells, None], object)[codes]
            return pd.Series(pd.Categorical(cells, list(self.categories), self.is_ordered))
        nominal = replace(self.column, scale="nominal", levels=self.cells)
        return to_pandas([nominal], {nominal.name: codes})[nominal.name]

    def typed(self, values: FloatVector) -> pd.Series:
        """The values with a numeric or temporal type, even if the column came as text."""
        if self.clock:
            kind = pa.type_for_alias(self.clock)
            values = values % DAY if pa.types.is_time(kind) else values
            ticks = np.round(values * _TICKS[getattr(kind, "unit", "ms")])
            whole = pa.array(np.nan_to_num(ticks).astype(np.int64), mask=np.isnan(values))
            if pa.types.is_date(kind):
                whole = whole.cast(pa.timestamp("ms"))
            elif kind.bit_width == 32:
                whole = whole.cast(pa.int32())
            return pd.Series(whole.cast(kind, safe=False).to_pylist(), dtype=object)
        series = to_pandas([self.column], {self.column.name: values})[self.column.name]
        return series.astype(self.column.dtype) if "period" in self.column.dtype else series

    def put(self, old: pd.Series, raw: RawColumn, rows: IntVector, values: Any) -> pd.Series:
        """`old` with new values in some rows. Its type stays, if it can hold them."""
        is_typed = self.column.has_numbers and raw.kind in ("number", "date")
        new = self.typed(values) if is_typed else self.written(values)
        # A column without any value has a type only by accident.
        is_open = old.dtype == object or (old.dtype.kind == "f" and new.dtype.kind not in "iuf")
        if is_open and old.isna().all():
            return new.set_axis(rows).reindex(range(len(old))).set_axis(old.index)
        cells = new.astype(object).to_numpy()
        if raw.is_text and not raw.is_mixed:
            cells = np.array([str(cell) for cell in cells], object)
        elif pa.types.is_decimal(raw.array.type):
            cells = np.array([Decimal(f"{c:.{raw.array.type.scale}f}") for c in cells], object)
        elif raw.kind == "number" and self.column.has_levels and old.dtype.kind in "iuf":
            cells = pd.to_numeric(cells)
        if isinstance(old.dtype, pd.CategoricalDtype):
            known = {str(category): category for category in old.cat.categories}
            cells = np.array([known.get(str(cell), cell) for cell in cells], object)
            old = old.cat.add_categories(
                [c for c in pd.unique(cells) if c not in old.cat.categories]
            )
        merged = old.to_numpy(object, copy=True)
        merged[rows] = cells
        filled = pd.Series(merged, old.index, object)
        if old.dtype.kind in "iu" and (pd.to_numeric(cells) % 1).any():
            return filled.astype("Float64" if filled.isna().any() else float)
        if isinstance(old.dtype, np.dtype) and old.dtype.kind == "f":
            return pd.to_numeric(filled).astype(old.dtype)
        return filled.astype(old.dtype)


Changes = Mapping[str, tuple[Notation, IntVector, FloatVector]]


def with_changes(X: Any, frame: Frame, changes: Changes) -> Any:
    """A copy of the user's table, of its own kind, with new values in some rows of some columns.

    `frame` is X under the model's names. A `Frame` as X gives a pandas frame.
    """

    def changed(name: str, old: pd.Series) -> pd.Series:
        if name not in changes:
            return old
        notation, rows, values = changes[name]
        return notation.put(old, frame[name], rows, values)

    if isinstance(X, Frame):
        return pd.DataFrame({name: changed(name, frame[name].to_pandas()) for name in frame.names})
    if library_of(X) in ("pandas", "numpy"):
        is_frame = isinstance(X, pd.DataFrame | Mapping | np.ma.MaskedArray)
        plain = X if is_frame else np.asarray(X, object if isinstance(X, list | tuple) else None)
        table = pd.DataFrame(plain, copy=True) if not isinstance(X, pd.DataFrame) else X.copy()
        for position, name in enumerate(frame.names):
            if name in changes:
                table.isetitem(position, changed(name, table.iloc[:, position]))
        if isinstance(X, list | tuple):
            table = table.infer_objects()
        return table if library_of(X) == "pandas" else table.to_numpy()
    given = nw.from_native(X, eager_only=True)
    for native_name, name in zip(given.columns, frame.names, strict=True):
        if name in changes:
            raw = frame[name]
            cells = pa.array(changed(name, raw.to_pandas()), from_pandas=True)
            cells = cells if raw.kind == "empty" else cells.cast(raw.array.type)
            new = nw.from_arrow(pa.table({native_name: cells}), backend=given.implementation)[
                native_name
            ]
            is_alike = new.dtype == given.schema[native_name] or raw.kind == "empty"
            given = given.with_columns(new if is_alike else new.cast(given.schema[native_name]))
    return given.to_native()


def library_of(X: Any) -> str:
    """The name of the table library that X comes from, such as "pandas" or "numpy"."""
    if isinstance(X, pd.DataFrame | Mapping | Frame):
        return "pandas"
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return str(frame.implementation.value) if isinstance(frame, nw.DataFrame) else "numpy"


def in_library(table: pd.DataFrame, library: Any) -> Any:
    """A pandas frame converted to the named table library."""
    if library in ("pandas", "numpy"):
        return table if library == "pandas" else table.to_numpy()
    return nw.from_arrow(pa.table(table), backend=library).to_native()
