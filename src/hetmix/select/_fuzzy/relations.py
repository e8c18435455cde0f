"""The four fuzzy relations, as one shape: 1 - slope·distance within a reach, and 0 beyond it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hetmix._space import Block, Space, plain_blocks, quantile_knots
from hetmix._stream import Distribution
from hetmix._table import Column, OrdinalOutcome, Outcome, Table, TrainingData
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntMatrix, IntVector
from hetmix.select._base import Feature

# Numbers lie in [0, 1] and no reach is above 1, so a missing value here is related to missing
# values only.
_MISSING = -2.0
# Values exactly a radius apart are related, whatever rounding did to them.
_SLACK = 2.5e-7
# The minimum over many columns relates no two rows, so a text or a vector has this many axes.
_N_AXES = 3
# Two values of a numeric target agree if at most this share of the rows lies between them.
_TARGET_REACH = 0.15
# The resolution of the quantile scaling, which is linear between its knots.
_N_QUANTILES = 16


@dataclass(frozen=True)
class ScaledFeatures:
    """The features as codes, or as numbers in [0, 1].

    `values[c]` is column c, and `bounds[f]` is the range of feature f's columns.
    """

    values: FloatMatrix
    is_number: BoolArray
    bounds: IntMatrix


def scale_features(
    rows: TrainingData, table: Table, features: Sequence[Feature], scaling: str
) -> ScaledFeatures:
    plain = {column.name: column for column in table.columns if not column.has_items}
    wide = [f for f in features if f.columns != (f.name,) or f.name not in plain]
    blocks = dict(zip(wide, plain_blocks(rows, [f.name for f in wide], _N_AXES), strict=True))
    parts: list[list[tuple[FloatVector, bool]]] = []
    for feature in features:
        if feature in blocks:
            parts.append([(_unit(axis, scaling), True) for axis in _axes(blocks[feature], table)])
        else:
            column = plain[feature.name]
            parts.append([(_scaled(table, column, scaling), not column.is_nominal)])
    values, is_number = zip(*(column for part in parts for column in part), strict=True)
    ends = np.cumsum([0, *map(len, parts)])
    return ScaledFeatures(
        np.array(values), np.array(is_number), np.column_stack([ends[:-1], ends[1:]])
    )


def _axes(block: Block, table: Table) -> FloatMatrix:
    """A text's or a vector's coordinates, one to a line, with NaN for a missing value."""
    # Rounding keeps equal rows equal.
    axes = Space((block,)).transform(table).T[: max(block.width - block.has_missing, 1)].round(9)
    is_missing = table.all_missing(block.inputs)
    return np.where(is_missing, np.nan, axes)


def _scaled(table: Table, column: Column, scaling: str) -> FloatVector:
    cells = np.where(table.is_missing(column.name), np.nan, table[column.name])
    if column.is_nominal:
        return np.nan_to_num(cells, nan=_MISSING)
    return _unit(cells, "range" if column.has_ranks else scaling)


def _unit(numbers: FloatVector, scaling: str) -> FloatVector:
    """Numbers in [0, 1]: in proportion, or so that their quantiles are evenly spaced."""
    numbers = numbers / 2  # the range of huge numbers would overflow
    distribution = Distribution.of(numbers)
    if len(distribution.values) < 2:
        return np.where(np.isnan(numbers), _MISSING, 0.0)
    knots = (
        distribution.values[[0, -1]]
        if scaling == "range"
        else quantile_knots(distribution, _N_QUANTILES)
    )
    return np.nan_to_num(np.interp(numbers, knots, np.linspace(0, 1, len(knots))), nan=_MISSING)


@dataclass(frozen=True)
class Relations:
    """Every feature's relation. `shapes[c]` holds column c's reach and slope.

    Relations combine by the minimum where `top` is 1, and otherwise each mismatch takes 1 / `top`
    away. Rows with equal `groups` are not related to each other.
    """

    values: FloatMatrix
    shapes: FloatMatrix
    bounds: IntMatrix
    top: int = 1
    groups: IntVector | None = None

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[1])

    @property
    def n_features(self) -> int:
        return len(self.bounds)

    def columns(self, features: Sequence[int]) -> IntVector:
        return np.array([c for f in features for c in range(*self.bounds[f])], dtype=np.int64)

    def only(self, feature: int) -> "Relations":
        part = slice(*self.bounds[feature])
        bounds = self.bounds[[feature]] - part.start
        return replace(self, values=self.values[part], shapes=self.shapes[part], bounds=bounds)

    def take(self, rows: IntVector) -> "Relations":
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, values=self.values.take(rows, axis=1), groups=groups)

    def joined(self, other: "Relations") -> "Relations":
        """These features, then the other's."""
        return replace(
            self,
            values=np.vstack([self.values, other.values]),
            shapes=np.vstack([self.shapes, other.shapes]),
            bounds=np.vstack([self.bounds, other.bounds + len(self.values)]),
        )


def relations_of(
    scaled: ScaledFeatures, relation: str, radius: float, groups: IntVector | None
) -> Relations:
    """Each feature's fuzzy relation of the named kind, at this radius."""
    values = scaled.values
    is_number = scaled.is_number
    reach = np.full(len(values), float(radius))
    slope = 0.0
    if relation == "yuan":
        observed = (row[row != _MISSING] for row in values)
        spreads = [np.std(numbers) if len(numbers) else 0.0 for numbers in observed]
        reach = np.array(spreads) / radius
        slope = 1.0
    if relation == "hu":
        slope = 1 / radius  # the triangle ends at 0, so its edge needs no slack
    elif radius > 0:
        reach += _SLACK
    else:
        values = np.array([np.unique(row, return_inverse=True)[1] for row in values])
    shapes = np.column_stack([np.minimum(reach, 1) * is_number, slope * is_number])
    if groups is not None:
        groups = np.unique(groups, return_inverse=True)[1].astype(np.int32)
    top = len(values) if relation == "wang" else 1
    return Relations(
        values.astype(np.float32), shapes.astype(np.float32), scaled.bounds, top, groups
    )


def target_relation(outcome: Outcome) -> Relations:
    """The target's relation: rows agree if they have the same class, or nearly the same rank."""
    is_number = outcome.is_numeric or outcome.is_ordinal
    values = outcome.row_ranks if isinstance(outcome, OrdinalOutcome) else outcome.values
    values = values if outcome.exposure is None else values / outcome.exposure
    values = pd.Series(values).rank(pct=True).to_numpy() if is_number else values
    scaled = ScaledFeatures(values[None], np.array([is_number]), np.array([[0, 1]]))
    return relations_of(scaled, "zhang", _TARGET_REACH, None)
