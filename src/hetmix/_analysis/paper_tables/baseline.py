"""The baseline table of a paper: each column's figures in each arm."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hetmix._schema import Schema, Tags
from hetmix._stats import (
    difference_of_means,
    difference_of_shares,
    is_skewed,
    p_of_counts,
    p_of_numbers,
)
from hetmix._stream import Distribution
from hetmix._table import (
    NO_VALUE,
    Arms,
    Column,
    Table,
    commonest_levels,
    pool_columns,
    pooled_labels,
)
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector, in_threads, unique_names
from hetmix.trial import TrialDesign

# A column gets at most this many lines, which fill half a printed page.
MAX_LEVELS = 20
# A memory bound: up to this many people of a table of counts are written out as rows.
_MAX_WRITTEN_OUT = 2_000_000
# The median and the two other quartiles.
_QUARTILES = np.array([0.5, 0.25, 0.75])


@dataclass(frozen=True)
class LevelTotals:
    """The rows and their weight, for each part of the table by each level.

    A tag has two levels, of which the second, for the rows without it, has no name.
    """

    names: list[str | None]
    counts: FloatMatrix
    weights: FloatMatrix

    @property
    def shares(self) -> FloatMatrix:
        totals = self.weights.sum(1, keepdims=True)
        return np.asarray(self.weights / np.where(totals, totals, np.nan))

    def differences(self, n_arms: int) -> list[float]:
        """Each other arm's standardised difference from the control."""
        shares = self.shares
        return [difference_of_shares(shares[0], shares[arm]) for arm in range(1, n_arms)]

    def pooled(self, is_eligible: BoolArray) -> "LevelTotals":
        """With the commonest eligible levels, and all others as one."""
        named = commonest_levels(self.counts[-1], is_eligible, MAX_LEVELS)
        counts, weights = (pool_columns(sums, named) for sums in (self.counts, self.weights))
        return LevelTotals(list(pooled_labels(self.names, named)), counts, weights)

    def without(self, is_hidden: BoolArray) -> "LevelTotals":
        """With only the levels that occur, and no figures for the hidden parts."""
        occurs = self.counts[-1] > 0
        names = [name for name, is_kept in zip(self.names, occurs, strict=True) if is_kept]
        counts = self.counts[:, occurs]
        weights = self.weights[:, occurs]
        if is_hidden.any():
            counts, weights = np.where(is_hidden[:, None], np.nan, [counts, weights])
        return LevelTotals(names, counts, weights)


@dataclass(frozen=True)
class NumberFigures:
    """For each part of the table: the mean, the SD, the median and the two other quartiles."""

    figures: FloatMatrix
    has_median: bool

    def differences(self, n_arms: int) -> list[float]:
        """Each other arm's standardised difference from the control."""
        control = self.figures[0, :2]
        return [difference_of_means(*control, *arm[:2]) for arm in self.figures[1:n_arms]]


@dataclass(frozen=True)
class Characteristic:
    """A column's figures: one block for a number or for its levels, or one for each tag."""

    column: Column
    n_known: IntVector
    n_missing: IntVector
    blocks: list[LevelTotals | NumberFigures]
    p_values: list[float] | None = None


@dataclass(frozen=True)
class Baseline:
    """The `parts` are the arms with the control first, any rows without an arm, and all rows.

    `n_omitted` columns had no room. `has_unnamed` says if some may be from after the treatment.
    If it `is_of_first_rows`, people have further rows, which are not counted.
    """

    table: Table
    parts: dict[str, BoolArray]
    n_arms: int
    characteristics: list[Characteristic]
    labels: Mapping[str, str]
    n_omitted: int = 0
    has_unnamed: bool = False
    is_of_first_rows: bool = False

    @classmethod
    def of(cls, table: Table, arms: Arms | None, labels: Mapping[str, str]) -> "Baseline":
        """The table of all of its columns, with no level pooled."""
        names = [] if arms is None else list(map(str, arms.labels))
        masks = [] if arms is None else [arms.codes == code for code in range(len(names))]
        n_arms = len(names)
        if arms is not None and (arms.codes < 0).any():
            names.append(NO_VALUE)
            masks.append(arms.codes < 0)
        masks.append(np.ones(table.n_rows, bool))
        parts = dict(zip(unique_names([*names, "Overall"]), masks, strict=True))
        describe = partial(_characteristic, table, masks=masks)
        described = list(in_threads(describe, table.columns, worth=table.is_large))
        return cls(table, parts, n_arms, described, labels)

    def with_p_values(self) -> "Baseline":
        arms = list(self.parts.values())[: self.n_arms]

        def p_value(column: Column, block: LevelTotals | NumberFigures) -> float:
            if isinstance(block, LevelTotals):
                return p_of_counts(block.counts[: self.n_arms])
            is_known = ~self.table.is_missing(column.name)
            values = [self.table[column.name][rows & is_known] for rows in arms]
            return p_of_numbers(values, block.has_median)

        tested = [
            replace(line, p_values=[p_value(line.column, block) for block in line.blocks])
            for line in self.characteristics
        ]
        return replace(self, characteristics=tested)

    def summary(self) -> dict[str, Any]:
        return {}


def one_row_each(table: Table, arms: Arms | None, schema: Schema) -> tuple[Table, Arms | None]:
    """Each person's first row, and their arm unless people have several."""
    codes = np.zeros(table.n_rows, int) if arms is None else arms.codes
    design = TrialDesign.of(table, schema, codes)
    rows = design.first_rows()
    table = table.take(rows)
    arms = None if arms is None else replace(arms, codes=codes[rows])
    if design.grouping != "person":
        return table, arms
    return replace(table, groups=None), None if design.is_crossover else arms


def written_out(table: Table, arms: Arms | None, schema: Schema) -> tuple[Table, Arms | None]:
    """Under whole frequency weights, a row for each person that a line counts."""
    weights = table.weights
    if schema.weight_kind != "frequency" or weights is None:
        return table, arms
    if (weights % 1).any() or weights.sum() > _MAX_WRITTEN_OUT:
        return table, arms
    rows = np.repeat(np.arange(table.n_rows), weights.astype(int))
    table = replace(table.take(rows), weights=None, people=None)
    return table, None if arms is None else replace(arms, codes=arms.codes[rows])


def can_describe(column: Column) -> bool:
    return column.has_levels or column.has_numbers or isinstance(column.kind, Tags)


def _characteristic(table: Table, column: Column, masks: list[BoolArray]) -> Characteristic:
    is_known = ~table.is_missing(column.name)
    parts = [rows & is_known for rows in masks]
    n_known = np.array(list(map(np.count_nonzero, parts)))
    n_missing = np.array(list(map(np.count_nonzero, masks))) - n_known
    return Characteristic(column, n_known, n_missing, list(_blocks(table, column, parts)))


def _blocks(
    table: Table, column: Column, parts: list[BoolArray]
) -> Iterator[LevelTotals | NumberFigures]:
    values = table[column.name]
    if column.has_numbers and _is_constant_flag(values, parts[-1]):
        only = str(int(np.nanmax(values)))
        yield _counted(table, np.zeros(table.n_rows, int), [only], parts)
    elif column.has_numbers:
        figures = np.array([_figures(table, values, rows) for rows in parts])
        known = values if parts[-1].all() else values[parts[-1]]
        yield NumberFigures(figures, column.is_date or is_skewed(known))
    elif column.has_levels:
        yield _counted(table, values, list(map(str, column.levels)), parts)
    else:
        from hetmix._space import common_tags  # it brings numba, which no other column needs

        tags, ticks = common_tags(table, column.name, MAX_LEVELS)
        for tag, has_tag in zip(tags, ticks.T != 0, strict=True):
            yield _counted(table, ~has_tag * 1, [tag, None], parts)


def _counted(
    table: Table, codes: IntVector, names: list[Any], parts: list[BoolArray]
) -> LevelTotals:
    counts = np.array([np.bincount(codes.compress(rows), None, len(names)) for rows in parts])
    if table.weights is None:
        return LevelTotals(names, counts, counts * 1.0)
    sums = [np.bincount(codes[rows], table.weights[rows], len(names)) for rows in parts]
    return LevelTotals(names, counts, np.array(sums))


def _figures(table: Table, values: FloatVector, rows: BoolArray) -> list[float]:
    """The mean, the SD and the `_QUARTILES` of these rows."""
    weights = None if table.weights is None else table.weights[rows]
    n_rows = np.count_nonzero(rows if weights is None else weights)
    if not n_rows:
        return [np.nan] * 5
    if weights is None:
        mean, sd, quartiles = _unweighted_figures(values.compress(rows))
    else:
        distribution = Distribution.of(values.compress(rows), weights)
        mean, sd = distribution.mean_and_sd()
        quartiles = distribution.quantiles(_QUARTILES)
    return [mean, sd * np.sqrt(n_rows / (n_rows - 1)) if n_rows > 1 else np.nan, *quartiles]


def _unweighted_figures(values: FloatVector) -> tuple[float, float, FloatVector]:
    """The mean, the SD without Bessel's correction, and the quartiles. It overwrites `values`."""
    values.sort()
    fractions, below = np.modf(_QUARTILES * (len(values) - 1))
    lower = values[below.astype(int)]
    upper = values[np.minimum(below.astype(int) + 1, len(values) - 1)]
    # Squares of huge numbers would overflow. Dividing by a power of two changes no digit.
    scale = 2.0 ** (np.frexp(max(values[-1], -values[0]))[1] - 1)
    values /= scale
    mean = values.mean().clip(values[0], values[-1])
    values -= mean
    variance = np.square(values, out=values).mean()
    return scale * mean, scale * np.sqrt(variance), lower + fractions * (upper - lower)


def _is_constant_flag(values: FloatVector, is_known: BoolArray) -> bool:
    """Whether all values are 0, or all are 1, as in a flag that nobody or everybody has."""
    first = values[is_known.argmax()]
    if first not in (0, 1):
        return False
    return bool(1 < np.count_nonzero(values == first) == np.count_nonzero(is_known))
