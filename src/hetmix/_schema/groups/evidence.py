"""How alike the rows of one unit are, in the other columns."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hetmix._parse import Frame, Labels
from hetmix._parse import name_heuristics as heuristics
from hetmix._schema.groups.candidates import GroupCandidate
from hetmix._schema.queries import read_column, scales_of
from hetmix._schema.scales import SCALES
from hetmix._utils import FloatMatrix, FloatVector, IntVector, in_threads

if TYPE_CHECKING:
    from hetmix._schema.schema import Schema

# A bound on the time: the columns that are compared.
_MAX_COLUMNS = 30
# The fewest units if only the likeness of their rows suggests a group.
_MIN_UNITS = 15
# From this intraclass correlation on, a column counts as constant within units.
CONSTANT = 0.97


@dataclass(frozen=True)
class ComparedColumns:
    """Some columns as ranks from 0 to 1 or, for labels, as codes. A row of `values` is a column."""

    names: list[str]
    values: FloatMatrix
    are_labels: FloatVector

    @classmethod
    def of(cls, frame: Frame, schema: Schema, rows: IntVector) -> ComparedColumns:
        scales = {n: scale for n, scale in scales_of(schema).items() if not SCALES[scale].has_items}
        names = [name for name in frame.names if name in scales]
        step = max(math.ceil(len(names) / _MAX_COLUMNS), 1)
        names = names[::step]
        names += [n for n in scales if n in (schema.target, schema.treatment) and n not in names]

        def compared(name: str) -> tuple[FloatVector, bool]:
            cells = read_column(frame, schema, name, scales[name])
            if isinstance(cells, Labels):
                return np.where(cells.codes[rows] < 0, np.nan, cells.codes[rows]), True
            return pd.Series(cells[rows]).rank(pct=True).to_numpy(), False

        values = np.empty((len(names), len(rows)))
        are_labels = np.zeros(len(names))
        for index, column in enumerate(in_threads(compared, names, worth=frame.is_large)):
            values[index], are_labels[index] = column
        return cls(names, values, are_labels)

    def correlations(self, within: IntVector, between: IntVector) -> dict[str, float]:
        """Each column's intraclass correlation: 1 if constant in a unit, 0 if as between units."""

        def differences(pairs: IntVector) -> tuple[FloatVector, FloatVector]:
            squares = (self.values[:, pairs[0]] - self.values[:, pairs[1]]) ** 2
            squares = np.where(self.are_labels[:, None], np.sign(squares), squares)
            n_known = (~np.isnan(squares)).sum(1)
            return np.nansum(squares, axis=1) / np.maximum(n_known, 1), n_known

        inside, n_pairs = differences(within)
        outside, _ = differences(between)
        # A column that is nearly constant anyway is so in every unit by chance.
        n_expected = n_pairs * outside * np.where(self.are_labels, 1, 6)
        return {
            name: max(1 - inside[index] / outside[index], 0)
            for index, name in enumerate(self.names)
            if n_expected[index] >= 7
        }

    def has_occasions(self, within: IntVector, between: IntVector) -> bool:
        """Whether some column never repeats in a unit, as the number of a visit does not."""

        def counts(pairs: IntVector) -> tuple[IntVector, IntVector]:
            """For each column, the pairs that are equal and those that have both values."""
            differences = self.values[:, pairs[0]] - self.values[:, pairs[1]]
            return (differences == 0).sum(1), (~np.isnan(differences)).sum(1)

        n_repeats, n_within = counts(within)
        n_equal, n_between = counts(between)
        n_expected = n_within * n_equal / np.maximum(n_between, 1)
        return bool(((n_repeats == 0) & (n_expected >= 12)).any())

    def is_cut_from(self, name: str, units: GroupCandidate) -> bool:
        """Whether a column that is constant in each unit is bands or a rescaling of its number."""
        values = self.values[self.names.index(name)]
        is_known = (units.codes >= 0) & ~np.isnan(values)
        first_rows = np.unique(units.codes[is_known], return_index=True)[1]
        by_unit = values[is_known][first_rows]
        steps = np.diff(by_unit)
        n_bands = np.count_nonzero(steps) + 1
        # A normal range has the same label on either side.
        are_bands = n_bands <= min(len(pd.unique(by_unit)) + 1, len(by_unit) / 3)
        is_monotone = not self.n_levels(name) and ((steps >= 0).all() or (steps <= 0).all())
        return bool(are_bands or is_monotone)

    def n_levels(self, name: str) -> int:
        index = self.names.index(name)
        return len(pd.unique(self.values[index])) if self.are_labels[index] else 0


@dataclass
class GroupEvidence:
    """The statistics by which the rules judge one candidate, each computed when first needed."""

    units: GroupCandidate
    others: ComparedColumns
    schema: Schema
    random: np.random.Generator

    @cached_property
    def pairs(self) -> tuple[IntVector, IntVector]:
        return self.units.pairs(self.random)

    @cached_property
    def correlations(self) -> dict[str, float]:
        """The intraclass correlation of each other column."""
        correlations = self.others.correlations(*self.pairs)
        correlations.pop(self.units.name, None)
        return {
            name: correlation
            for name, correlation in correlations.items()
            if correlation < 1 or not self._restates(name)
        }

    def _restates(self, name: str) -> bool:
        """Whether a column that is constant in each unit follows from the candidate itself.

        So does a product's name from its code, and "preterm" from the days of gestation. Units
        that are listed in order may well have been numbered class by class, however.
        """
        units = self.units
        if self.others.n_levels(name) == units.n_units:
            return True
        return units.are_numbers and not units.are_sorted and self.others.is_cut_from(name, units)

    @cached_property
    def values(self) -> FloatVector:
        """The correlations as an array."""
        return np.array(list(self.correlations.values()))

    @property
    def is_repeated(self) -> bool:
        return self.units.rows_each >= 1.5

    @cached_property
    def may_be_people(self) -> bool:
        """Whether the units are many, and neither their name nor coordinates make them places."""
        has_coordinates = any(
            correlation >= CONSTANT and heuristics.names_coordinate(name)
            for name, correlation in self.correlations.items()
        )
        is_place = has_coordinates or heuristics.names_place_or_kind(self.units.name)
        return self.units.n_units >= _MIN_UNITS and not is_place
