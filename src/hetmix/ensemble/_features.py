"""The matrix of numbers that the trees and the neighbours learn from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from hetmix._parse import DAY
from hetmix._space import Block, ScoredData, calendar, cells_of, features_of, model_space
from hetmix._table import Column, Table, TrainingData
from hetmix._utils import UNSEEN, FloatMatrix, FloatVector, IntVector, sampled_positions

# A number's distribution is read from this many rows, at this many quantiles.
_SAMPLE_ROWS = 50_000
_N_KNOTS = 129
# A z-score is clipped here, or one outlier would be far from every other row.
_MAX_Z = 4.0
# A text gives its scores for the target and its first principal components: this many in all.
_MAX_TEXT_FEATURES = 16
# A feature of two columns is first taken to have this share of a typical column's importance.
_DERIVED_IMPORTANCE = 0.3
# Each calendar feature, and the period in days that the dates must show for it to be used.
_CYCLES = {"season": 365.25, "day": 30.5, "weekday": 7, "hour": 1}


@dataclass(frozen=True)
class NumberFormula:
    """A number that is computed from one or two `inputs`, by the rule that `kind` names.

    | kind | value |
    | --- | --- |
    | value | The number, date or rank itself |
    | season, day, weekday, hour | That part of a date |
    | share | a / (a + b), which rises with the ratio a / b |
    | difference | a / constants[0] - b / constants[1] |
    | deviation | a - constants[b], where b is a label |
    """

    kind: str
    inputs: tuple[str, ...]
    constants: FloatVector = field(default_factory=lambda: np.zeros(0))

    @property
    def name(self) -> str:
        patterns = {"share": "{} / {}", "difference": "{} - {}", "deviation": "{} within {}"}
        pattern = "{}" if self.kind == "value" else patterns.get(self.kind, f"{{}} ({self.kind})")
        return pattern.format(*self.inputs)

    def __call__(self, table: Table) -> FloatVector:
        first = table[self.inputs[0]]
        if self.kind == "value":
            return np.asarray(
                first if first.dtype.kind == "f" else np.where(first < 0, np.nan, first)
            )
        if self.kind in _CYCLES:
            zone = calendar.zone_of(table.column(self.inputs[0]))
            part = _calendar_part(self.kind, calendar.on_the_clock(first, zone))
            return np.where(np.isnan(first), np.nan, part)
        second = table[self.inputs[1]]
        with np.errstate(all="ignore"):
            if self.kind == "share":
                values = first / (first + second)
            elif self.kind == "difference":
                values = first / self.constants[0] - second / self.constants[1]
            else:
                values = first - self.constants[second]
        return np.where(np.isfinite(values), values, np.nan)


def _calendar_part(kind: str, seconds: FloatVector) -> FloatVector:
    if kind == "weekday":
        return calendar.weekday(seconds)
    if kind == "hour":
        return calendar.hour(seconds)
    days, length = calendar.days_into_month(seconds)
    return days if kind == "day" else calendar.month(seconds) + days / length


@dataclass(frozen=True)
class NumberFeature:
    """A formula's value on a standard scale: `scores` at the `knots`, and flat beyond them.

    A score is the mean of the z-score and the normal score, so it keeps the order of the values,
    and does not depend on their unit.
    """

    formula: NumberFormula
    knots: FloatVector
    scores: FloatVector

    @classmethod
    def of(cls, formula: NumberFormula, sample: Table) -> "NumberFeature | None":
        """The feature, or None if it is the same in all rows."""
        values = formula(sample)
        known = np.sort(values[~np.isnan(values)])
        knots = np.unique(known)
        if len(knots) + (0 < len(known) < len(values)) < 2:
            return None
        if len(knots) > _N_KNOTS:
            knots = np.unique(known[np.linspace(0, len(known) - 1, _N_KNOTS).astype(int)])
        ranks = np.searchsorted(known, knots) + np.searchsorted(known, knots, "right") + 1
        normal = special.ndtri(ranks / (2 * len(known) + 2))
        size = np.abs(knots).max() or 1  # squares of huge numbers would overflow
        known = known / size
        normal_scores = np.interp(known, knots / size, normal)
        normal = (normal - normal_scores.mean()) / (normal_scores.std() or 1)
        z = (knots / size - known.mean()) / (known.std() or 1)
        return cls(formula, knots, (normal + z.clip(-_MAX_Z, _MAX_Z)) / 2)

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.formula.inputs

    def __call__(self, table: Table) -> FloatVector:
        size = np.abs(self.knots).max() or 1
        values = self.formula(table).clip(self.knots[0], self.knots[-1])
        scores = np.interp(values / size, self.knots / size, self.scores)
        return np.where(np.isnan(values), np.nan, scores)


@dataclass(frozen=True)
class LabelFeature:
    """A nominal column as the `ranks` of its codes by frequency, from 0 for the commonest.

    A missing value is a level if training had any. Any new level has the rank `n_levels`.
    """

    column: str
    ranks: IntVector
    n_levels: int

    @classmethod
    def of(cls, column: Column, table: Table) -> "LabelFeature | None":
        """The feature, or None if it is the same in all rows."""
        # Ties go by first appearance, so that the ranks do not depend on the labels' spelling.
        places, codes = pd.factorize(table[column.name])
        if len(codes) < 2:
            return None
        ranks = np.full(len(column.levels) - UNSEEN, len(codes), np.int32)
        ranks[codes[np.argsort(-np.bincount(places), kind="stable")]] = np.arange(len(codes))
        return cls(column.name, ranks, len(codes))

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.column,)

    def __call__(self, table: Table) -> IntVector:
        return np.asarray(self.ranks[table[self.column]])


@dataclass(frozen=True)
class FeatureSet:
    """The `plain` features, one a column of the matrix, and after them the `blocks`' coordinates.

    The blocks stand for texts, tags, images and vectors.
    """

    plain: tuple[NumberFeature | LabelFeature, ...]
    blocks: tuple[Block, ...]

    @classmethod
    def of(cls, rows: TrainingData, derived: Sequence[NumberFormula], seed: int) -> "FeatureSet":
        """The features of every column that varies, and those of the `derived` formulas."""
        table = rows.tables.whole()
        size = min(table.n_rows, _SAMPLE_ROWS)
        sample = table.take(sampled_positions(table.n_rows, size, seed))
        plain: list[NumberFeature | LabelFeature | None] = []
        composite = []
        for _, column in features_of(rows.layout):
            if not isinstance(column, Column):
                composite += [member.name for member in column]
            elif column.has_items:
                composite.append(column.name)
            elif column.is_nominal:
                plain.append(LabelFeature.of(column, table))
            else:
                plain += [NumberFeature.of(part, sample) for part in _formulas(column, sample)]
        plain += [NumberFeature.of(formula, sample) for formula in derived]
        blocks = tuple(_blocks(rows, composite, sample)) if composite else ()
        return cls(tuple(filter(None, plain)), blocks)

    @property
    def inputs(self) -> list[tuple[str, ...]]:
        """For each column of the matrix, the table's columns that it is computed from."""
        of_blocks = [block.inputs for block in self.blocks for _ in range(block.width)]
        return [feature.inputs for feature in self.plain] + of_blocks

    @property
    def n_levels(self) -> IntVector:
        """For each column of the matrix, its number of levels, or 0 for a number."""
        counts = [getattr(feature, "n_levels", 0) for feature in self.plain]
        return np.array(counts + [0] * sum(block.width for block in self.blocks), np.intp)

    @property
    def derived_names(self) -> list[str]:
        return [f.formula.name for f in self.plain if isinstance(f, NumberFeature) and f.inputs[1:]]

    def importances(self, by_column: Mapping[str, float]) -> FloatVector:
        """A first guess at each feature's importance: its column's, or a low one if it has two."""
        low = _DERIVED_IMPORTANCE * np.median([size for size in by_column.values() if size] or 0)
        return np.array(
            [low if len(names) == 2 else by_column.get(names[0], low) for names in self.inputs]
        )

    def __call__(self, table: Table) -> FloatMatrix:
        """The matrix, in single precision, with NaN for a missing number."""
        matrix: Any = np.empty((table.n_rows, len(self.inputs)), np.float32)
        for index, feature in enumerate(self.plain):
            matrix[:, index] = feature(table)
        start = len(self.plain)
        for block in self.blocks:
            matrix[:, start : start + block.width] = cells_of(block, table)
            start += block.width
        return np.asarray(matrix)


def _formulas(column: Column, sample: Table) -> Iterator[NumberFormula]:
    """An ordered column's value and, for a date, each cycle that its rows show."""
    yield NumberFormula("value", (column.name,))
    if column.is_date and not column.is_time_of_day:
        known = sample[column.name][~sample.is_missing(column.name)]
        seconds = calendar.on_the_clock(known, calendar.zone_of(column))
        for kind, days in _CYCLES.items():
            if calendar.shows_cycle(seconds, days * DAY):
                yield NumberFormula(kind, (column.name,))


def _blocks(rows: TrainingData, names: Sequence[str], sample: Table) -> Iterator[Block]:
    """The blocks of the named columns, scaled so that the widest coordinate has a spread of 1."""
    if isinstance(rows, ScoredData):
        rows = replace(rows, keeps_axes=True)
    for block in model_space(rows.select(names), 1).blocks:
        is_text = block.column in (*rows.layout.schema.text, *rows.layout.schema.image)
        codebook = block.codebook[:, : _MAX_TEXT_FEATURES if is_text else None]
        block = block.with_codebook(codebook, [""] * codebook.shape[1])
        yield block.with_codebook(codebook / (cells_of(block, sample).std(0).max() or 1))
