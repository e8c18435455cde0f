"""Infer the column types of a large table from the sample that its scan kept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._io.batches.blocks import Locator
from hetmix._io.batches.column_stats import ColumnStats
from hetmix._io.batches.multi_file import MultiFile
from hetmix._io.batches.parts import Recipe, read_columns
from hetmix._io.options import Options
from hetmix._parse import RawColumn, StringColumn, is_text
from hetmix._schema import Extent, Schema, TypeInference, is_numeric, missing_of
from hetmix._utils import BoolArray, IntVector, Level


@dataclass(frozen=True)
class TableSample:
    """A uniform sample of rows in table order, followed by each column's witnesses.

    Witnesses are the rare cells that `ColumnStats` keeps. The sampled rows have these `places`, and
    the numbers `rows` among all `n_rows`. The cells in a later row need not come from one row of
    the table, since whole rows for all columns' witnesses would grow with the square of the width.
    `tails` has their places, column by column.
    """

    stack: MultiFile
    table: pa.Table
    places: IntVector
    rows: IntVector
    tails: Sequence[IntVector]
    column_stats: Sequence[ColumnStats]
    n_rows: int

    @property
    def is_whole(self) -> bool:
        return len(self.rows) == self.n_rows

    def recipes(
        self, positions: Mapping[str, int], schema: Schema, options: Options, fitted: Schema | None
    ) -> tuple[list[Recipe], list[str]]:
        """How to read the columns at these positions, and the inference's notes."""
        stack = self.stack
        columns = [
            self._written(name, position, missing_of(schema, name))
            for name, position in positions.items()
        ]
        inference = TypeInference(
            schema,
            separator=stack.separator,
            is_typed=stack.is_typed,
            verbatim=options.verbatim,
            limits=options.limits,
            fitted=fitted,
        )
        recipes = []
        for column, converter in zip(columns, inference.converters(columns), strict=True):
            position = positions[column.name]
            kind = converter.read(column).type
            recipes.append(
                Recipe(
                    column.name,
                    position,
                    converter,
                    column.missing,
                    kind,
                    stack.levels.get(position),
                )
            )
        return recipes, inference.notes()

    def _written(self, name: str, position: int, missing: Sequence[Level]) -> StringColumn:
        """A column's unconverted cells: all distinct ones if known, or else the sample's."""
        stack = self.stack
        stats = self.column_stats[position]
        if stats.is_complete and not self.is_whole and is_text(stack.schema.field(position).type):
            cells = pa.chunked_array([stats.values, pa.nulls(1, stats.kind)])
            repeats = np.append(stats.counts, self.n_rows - stats.counts.sum())
            raw = RawColumn(name, cells, Locator(stack.sources, stats.places))
            return StringColumn(raw, missing, repeats=repeats)
        places = np.append(self.places, self.tails[position])
        order = np.argsort(places, kind="stable")
        cells = stack.as_stored(position, self.table.column(position).take(order))
        raw = RawColumn(name, cells, Locator(stack.sources, places[order]))
        return StringColumn(raw, missing, is_sample=not self.is_whole)

    def encoding(self, recipe: Recipe) -> Recipe:
        """The recipe, with repeated labels dictionary-encoded to save memory and time."""
        stats = self.column_stats[recipe.position]
        repeats = stats.is_complete and 2 * len(stats.values) <= self.n_rows
        if recipe.converter.kind == "label" and repeats:
            return replace(recipe, kind=pa.dictionary(pa.int32(), recipe.kind))
        return recipe

    def locator(self, recipes: Sequence[Recipe]) -> Locator:
        tails = {recipe.name: self.tails[recipe.position] for recipe in recipes}
        return Locator(self.stack.sources, self.places, tails=tails)

    def read(self, recipes: Sequence[Recipe]) -> pa.Table:
        return read_columns(self.table, recipes, {"locate": self.locator(recipes)})

    def extent(self, recipe: Recipe, values: pa.ChunkedArray) -> Extent:
        """The whole column's counts that inference needs, given the sample's `values`."""
        stats = self.column_stats[recipe.position]
        is_exact = stats.is_shown or (stats.is_complete and recipe.converter.kind == "label")
        counts = _counted(stats, recipe) if is_exact else self._estimated(recipe, values)
        return Extent(counts, is_exact, self._numbers_rows(values))

    def _estimated(self, recipe: Recipe, values: pa.ChunkedArray) -> tuple[int, int] | None:
        """The estimated numbers of distinct values and of non-missing rows, or None.

        The two are equal only if no value was seen twice.
        """
        stats = self.column_stats[recipe.position]
        is_missing = _are_missing(values)
        if stats.is_complete:
            return None if recipe.converter.kind == "date" else _counted(stats, recipe)
        if stats.distinct is None:
            return None
        kept = stats.distinct.counts(self.table.column(recipe.position).filter(is_missing))
        if stats.distinct.share == 1:
            return len(kept), int(kept.sum())
        present_share = np.mean(~is_missing[: len(self.rows)])
        n_present = max(round(self.n_rows * present_share), int(kept.sum()))
        if kept.sum() == len(kept):
            n_distinct = len(pc.unique(values.filter(~is_missing)))
            if n_distinct == (~is_missing).sum():
                return n_present, n_present
        return min(round(len(kept) / stats.distinct.share), n_present - 1), n_present

    def _numbers_rows(self, values: pa.ChunkedArray) -> bool:
        """Whether the column holds the row numbers, counted from 0 or 1."""
        if not is_numeric(values) or values.null_count:
            return False
        low, high = pc.min_max(values).as_py().values()
        spans_rows = low in (0, 1) and high == low + self.n_rows - 1
        return spans_rows and np.array_equal(values[: len(self.rows)], self.rows + low)


def _counted(stats: ColumnStats, recipe: Recipe) -> tuple[int, int]:
    """The exact numbers of distinct values and of non-missing rows."""
    values = recipe.read(RawColumn(recipe.name, pa.chunked_array([stats.values]), str))
    is_present = ~_are_missing(values)
    return len(pc.unique(values.filter(is_present))), int(stats.counts[is_present].sum())


def _are_missing(values: pa.ChunkedArray) -> BoolArray:
    return np.asarray(values.is_null(nan_is_null=True))
