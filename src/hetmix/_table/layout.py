"""The fitted schema, which turns any frame into a typed table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hetmix._parse import Frame, Labels, match_levels, match_variants, parse_numbers
from hetmix._schema import Schema, members, missing_of, read_column, without_new_codes
from hetmix._table.table import Column, Table
from hetmix._utils import (
    MISSING,
    UNSEEN,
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
    `finds_codes` for a missing value that fitting did not see. Older model files have neither.
    """

    names: tuple[str, ...]
    is_named: bool
    columns: tuple[Column, ...]
    schema: Schema
    matches_variants: bool = False
    finds_codes: bool = False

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

        def read_one(column: Column) -> tuple[Any, Labels | None]:
            cells = read_column(frame, self.schema, column.name, column.scale)
            if not isinstance(cells, Labels):
                is_open = self.finds_codes and are_new and column.name not in self.schema.keep
                seen, is_date = (column.low, column.mean, column.high), column.is_date
                if is_open:
                    cells = without_new_codes(cells, column.name, *seen, are_dates=is_date)
                return cells, None
            if not column.has_levels:
                return cells.codes, cells
            codes = match(cells.values, column.levels)
            if self.finds_codes and (codes == UNSEEN).any():
                is_blank = [str(value).strip() in ("", "?", "NA") for value in cells.values]
                codes = np.where((codes == UNSEEN) & is_blank, MISSING, codes)
                codes = _beyond_ranks(codes, cells.values, column)
            return cells.spread(codes, MISSING), cells

        results = list(in_threads(read_one, self.columns, worth=frame.is_large))
        pairs = list(zip(self.features, results, strict=True))
        data = {name: values for name, (values, _) in pairs}
        labels = {name: cells for name, (_, cells) in pairs if cells is not None}
        return Table(self.columns, data, frame.n_rows, labels, frame.weights, None, frame.offset)


def weights_by_column(
    given: Mapping[str, float], names: Sequence[str], schema: Schema
) -> dict[str, float]:
    """The user's `column_weights`, with that of a vector given to each of its columns."""
    weights = {name: weight for name, weight in given.items() if name not in schema.vectors}
    for vector in (name for name in given if name in schema.vectors):
        for name in members(schema.vectors[vector], names):
            weights[name] = weights.get(name, 1) * given[vector]
    return weights


def _beyond_ranks(codes: IntVector, values: Sequence[Level], column: Column) -> IntVector:
    """Where the ranks are rising numbers, one beyond them is the nearest rank, or a code."""
    if not column.has_ranks or any(isinstance(level, str | bool) for level in column.levels):
        return codes
    levels, numbers = np.array(column.levels, float), parse_numbers(values, None)
    if len(levels) < 3 or (np.diff(levels) <= 0).any():
        return codes
    kept = without_new_codes(numbers, column.name, levels[0], levels.mean(), levels[-1])
    is_code = np.isnan(kept) & ~np.isnan(numbers)
    reach = levels[-1] - levels[0]
    is_above = (levels[-1] < numbers) & (numbers <= levels[-1] + reach)
    is_below = (max(levels[0] - reach, min(levels[0], 0)) <= numbers) & (numbers < levels[0])
    return np.select([is_code, is_above, is_below], [MISSING, len(levels) - 1, 0], codes).astype(
        np.int32
    )


def read_groups(frame: Frame, schema: Schema) -> IntVector | None:
    """A number per row that is equal within a group, in any batch. A row without one is alone."""
    if schema.group is None or schema.group not in frame:
        return None
    labels = frame[schema.group].labels(missing_of(schema, schema.group))
    texts = np.array([str(value) for value in labels.values], dtype=object)
    groups = labels.spread(pd.util.hash_array(texts).view(np.int64), 0)
    return np.where(labels.codes == MISSING, frame.offset + np.arange(frame.n_rows), groups)
