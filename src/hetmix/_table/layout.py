"""The fitted schema, which turns any frame into a typed table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hetmix._aggregate import Aggregation
from hetmix._parse import LOCAL, Frame, Labels, match_levels, match_variants, parse_numbers
from hetmix._schema import (
    Schema,
    far_codes,
    format_of,
    members,
    missing_of,
    new_codes,
    read_column,
    read_exposure,
    without_new_codes,
)
from hetmix._table.table import Column, Table
from hetmix._table.value_labels import labelled_as_fitted
from hetmix._utils import (
    MISSING,
    UNSEEN,
    FloatVector,
    HetmixError,
    IntVector,
    Level,
    in_threads,
    listing,
    respelled,
)


@dataclass(frozen=True)
class Layout:
    """The names of all input columns, the features among them, and the schema that says why.

    New rows are read as a file's are if it `matches_variants` of names and labels. It
    `finds_codes` for a missing value that fitting did not see: with `codes_by_sign`, only those
    that are beyond doubt. `aggregation` made the training rows from a log, if `per` was given.
    If it `blanks_doubtful`, a number that may be a code is read as missing. Older model files lack
    these.
    """

    names: tuple[str, ...]
    is_named: bool
    columns: tuple[Column, ...]
    schema: Schema
    matches_variants: bool = False
    finds_codes: bool = False
    codes_by_sign: bool = False
    aggregation: Aggregation | None = None
    blanks_doubtful: bool = False

    @property
    def features(self) -> list[str]:
        return [column.name for column in self.columns]

    def select(self, names: Sequence[str]) -> "Layout":
        wanted = set(names)
        return replace(self, columns=tuple(c for c in self.columns if c.name in wanted))

    def weights(self, column_weights: Mapping[str, float] | None) -> dict[str, float]:
        return weights_by_column(column_weights or {}, self.names, self.schema)

    def align(self, frame: Frame, owner: str) -> Frame:
        """Match columns by name or, where one side has no names, by position."""
        is_plain = frame.names == tuple(f"x{index}" for index in range(len(frame.names)))
        has_all = all(name in frame for name in self.features)
        if (not frame.is_named and is_plain) or (not self.is_named and not has_all):
            for names in (self.names, tuple(self.features)):
                if len(frame.names) == len(names):
                    return replace(frame, names=names)
            raise HetmixError(
                f"X has {len(frame.names)} features, but {owner} is expecting "
                f"{len(self.names)} features as input."
            )
        if self.matches_variants and not has_all:
            renamed = respelled(frame.names, set(self.names))
            frame = replace(frame, names=tuple(renamed.get(name, name) for name in frame.names))
        absent = [name for name in self.features if name not in frame]
        if len(absent) > 1:
            raise HetmixError(
                f"{frame.title} lacks the columns {listing(absent)}, on which the model was fitted."
            )
        for name in absent:
            frame.require(name, ", on which the model was fitted")
        return frame

    def read(self, frame: Frame, *, are_new: bool = True) -> Table:
        """The frame's feature columns as codes and floats."""
        match = match_variants if self.matches_variants and are_new else match_levels
        if are_new and frame.origin.get("value_labels"):
            frame = labelled_as_fitted(frame, self.columns)

        def read_one(column: Column) -> tuple[Any, Labels | None]:
            cells = read_column(frame, self.schema, column.name, column.scale)
            if not isinstance(cells, Labels):
                if are_new and column.is_date and _lost_its_offsets(frame, self.schema, column):
                    cells = _in_utc(cells, column)
                if self.blanks_doubtful:
                    cells = column.ordinary(cells)
                if self.finds_codes and are_new and column.name not in self.schema.keep:
                    cells = self._without_codes(cells, column)
                return cells, None
            if not column.has_levels:
                return cells.codes, cells
            codes = match(cells.values, column.levels)
            if self.finds_codes and (codes == UNSEEN).any():
                is_blank = [str(value).strip() in ("", "?", "NA") for value in cells.values]
                codes = np.where((codes == UNSEEN) & is_blank, MISSING, codes)
                codes = self._beyond_ranks(codes, cells.values, column)
            return cells.spread(codes, MISSING), cells

        results = list(in_threads(read_one, self.columns, worth=frame.is_large))
        pairs = list(zip(self.features, results, strict=True))
        data = {name: values for name, (values, _) in pairs}
        labels = {name: cells for name, (_, cells) in pairs if cells is not None}
        table = Table(self.columns, data, frame.n_rows, labels, frame.weights, None, frame.offset)
        return replace(table, exposure=read_exposure(frame, self.schema))

    def _without_codes(self, cells: FloatVector, column: Column) -> FloatVector:
        if not column.high > column.low:
            return cells
        if self.codes_by_sign or column.is_date:
            codes = new_codes(cells, column.low, column.high, are_dates=column.is_date)
        else:
            codes = far_codes(cells, column.low, column.mean, column.high)
        return without_new_codes(cells, column.name, codes, are_dates=column.is_date)

    def _beyond_ranks(self, codes: IntVector, values: Sequence[Level], column: Column) -> IntVector:
        """Where the ranks are rising numbers, one beyond them is the nearest rank, or a code."""
        if not column.has_ranks or any(isinstance(level, str | bool) for level in column.levels):
            return codes
        levels = np.array(column.levels, float)
        if len(levels) < 3 or (np.diff(levels) <= 0).any():
            return codes
        numbers = parse_numbers(values, None)
        ranks = replace(column, low=levels[0], mean=levels.mean(), high=levels[-1])
        is_code = np.isnan(self._without_codes(numbers, ranks)) & ~np.isnan(numbers)
        reach = levels[-1] - levels[0]
        is_above = (levels[-1] < numbers) & (numbers <= levels[-1] + reach)
        is_below = (max(levels[0] - reach, min(levels[0], 0)) <= numbers) & (numbers < levels[0])
        nearest = np.select([is_code, is_above, is_below], [MISSING, len(levels) - 1, 0], codes)
        return nearest.astype(np.int32)


def _lost_its_offsets(frame: Frame, schema: Schema, column: Column) -> bool:
    """Whether `read_table` gave clock times, where the model was fitted with a time zone."""
    is_local = frame.origin.get("formats", {}).get(column.name) == LOCAL
    has_zone = "," in column.dtype and format_of(schema, column.name) != LOCAL
    return is_local and has_zone and "," not in frame[column.name].dtype


def _in_utc(seconds: FloatVector, column: Column) -> FloatVector:
    """Of the hour that autumn repeats, a time's first appearance is taken as the summer one."""
    clock = pd.to_datetime(seconds, unit="s")
    zone = pd.api.types.pandas_dtype(column.dtype).tz
    moments = clock.tz_localize(zone, ambiguous=~clock.duplicated(), nonexistent="shift_forward")
    return np.asarray(seconds + (moments.tz_convert(None) - clock).total_seconds())


def weights_by_column(
    given: Mapping[str, float], names: Sequence[str], schema: Schema
) -> dict[str, float]:
    """The user's `column_weights`, with that of a vector given to each of its columns."""
    weights = {name: weight for name, weight in given.items() if name not in schema.vectors}
    for vector in (name for name in given if name in schema.vectors):
        for name in members(schema.vectors[vector], names):
            weights[name] = weights.get(name, 1) * given[vector]
    return weights


def read_groups(frame: Frame, schema: Schema) -> IntVector | None:
    """A number per row that is equal within a group, in any batch. A row without one is alone."""
    if schema.group is None or schema.group not in frame:
        return None
    labels = frame[schema.group].labels(missing_of(schema, schema.group))
    texts = np.array([str(value) for value in labels.values], dtype=object)
    groups = labels.spread(pd.util.hash_array(texts).view(np.int64), 0)
    return np.where(labels.codes == MISSING, frame.offset + np.arange(frame.n_rows), groups)


def as_units(model: Any, X: Any) -> Any:
    """The table X, or its units if it is a log and the model was fitted on a log's units."""
    layout = getattr(model, "_layout", None)
    if layout is None or layout.aggregation is None or isinstance(X, Table):
        return X
    return layout.aggregation.as_units(X, layout.features)
