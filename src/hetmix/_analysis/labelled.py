"""The rows that a supervised fit can use, and how predictions of them are scored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hetmix._parse import match_levels
from hetmix._stats import caps_for_tail
from hetmix._stream import Distribution
from hetmix._table import (
    MIN_PEOPLE,
    BinaryOutcome,
    CensoredOutcome,
    ClassOutcome,
    Column,
    Layout,
    NumericOutcome,
    Outcome,
    Table,
    TrainingData,
    n_people,
    people_by_code,
    rows_of,
)
from hetmix._utils import BoolArray, FloatMatrix, IntVector, count, quote, warn

_MIN_LABELLED = 30
_MAX_CLASSES = 20


@dataclass(frozen=True)
class Labelled:
    """Features with an outcome. Models are given its codes, so their classes are 0, 1, ...

    `n_capped` counts the numbers that were moved in from a long tail.
    """

    layout: Layout
    table: Table
    target: Column
    outcome: Outcome
    n_capped: int = 0

    @property
    def is_numeric(self) -> bool:
        return self.outcome.is_numeric

    @property
    def y(self) -> Any:
        return self.outcome.values

    def n_units(self, rows: BoolArray) -> int:
        """The independent rows or groups among some rows."""
        return int(rows.sum()) if self.table.groups is None else len(set(self.table.groups[rows]))

    def capped(self) -> "Labelled":
        """With no long tail, whose few rows would decide both a fit and its score."""
        caps = self.is_numeric and caps_for_tail(Distribution.of(self.y, self.table.weights))
        if not caps:
            return self
        outcome = replace(self.outcome, values=caps(self.y))
        return replace(self, outcome=outcome, n_capped=int((outcome.values != self.y).sum()))

    def as_numbers(self) -> "Labelled":
        """With a censored time as each row's events less those expected."""
        if not isinstance(self.outcome, CensoredOutcome):
            return self
        layout = replace(self.layout, schema=replace(self.layout.schema, task="regression"))
        outcome = self.outcome.residuals(self.table.row_weights())
        return replace(self, layout=layout, outcome=outcome)

    def parts(self) -> list["Labelled"]:
        """A censored time's event as a class, and its time as a number. Other outcomes are one."""
        if not self.outcome.is_censored:
            return [self]
        events, times = BinaryOutcome(self.outcome.strata, np.arange(2)), self.y["time"]
        parts = [events] * bool(np.ptp(events.values)) + [NumericOutcome(times)]
        return [replace(self, outcome=part) for part in parts]

    def take(self, rows: IntVector) -> "Labelled":
        outcome = replace(self.outcome, values=self.y[rows])
        return replace(self, table=self.table.take(rows), outcome=outcome)

    def rows(self, names: Sequence[str] | None = None) -> TrainingData:
        return rows_of(self.layout, self.table if names is None else self.table.select(names))

    def score(self, predicted: FloatMatrix) -> float:
        return self.outcome.score(predicted, self.table.row_weights())


def labelled_rows(layout: Layout, table: Table, target: Column) -> Labelled | None:
    """The rows with a target and a weight. A binary outcome's event gets the code 1."""
    values, name = table[target.name], quote(target.name)
    usable = ~table.is_missing(target.name) & (table.row_weights() > 0)
    outcome: Outcome = NumericOutcome(values)
    if layout.schema.event is not None:
        outcome = CensoredOutcome(table.outcome)
        if outcome.strata[usable].sum() < MIN_PEOPLE:
            warn(f"{name} is not predicted: that takes {MIN_PEOPLE} events.")
            return None
    elif target.has_levels:
        sizes = np.bincount(values[usable], minlength=len(target.levels))
        people = people_by_code(table, np.where(usable, values, -1), len(target.levels))
        codes = np.flatnonzero(people >= MIN_PEOPLE)
        if n_rare := sizes.sum() - sizes[codes].sum():
            warn(
                f"Classes of {name} that fewer than {MIN_PEOPLE} people have are left out of the "
                f"prediction: {count(n_rare, 'row')}."
            )
        usable &= np.isin(values, codes)
        if len(codes) == 2 and layout.schema.positive_class is not None:
            is_event = codes == match_levels([layout.schema.positive_class], target.levels)
            codes = codes[np.argsort(is_event, kind="stable")]
        renumbered = np.zeros(len(target.levels), np.int64)
        renumbered[codes] = np.arange(len(codes))
        classes = np.array(target.levels, dtype=object)[codes]
        outcome = ClassOutcome.of(renumbered[values], classes)

    if (
        n_people(table, usable) < MIN_PEOPLE
        or usable.sum() < _MIN_LABELLED
        or np.ptp(values[usable]) == 0
    ):
        warn(f"{name} is not predicted: that takes {_MIN_LABELLED} rows and two common values.")
        return None
    if len(outcome.classes) > _MAX_CLASSES:
        warn(f"{name} is not predicted here, as it has over {_MAX_CLASSES} classes. Use train.")
        return None
    # The codes of the classes must not be taken for the user's codes of missing values.
    unset: dict[str, Any] = {"target": None, "event": None, "positive_class": None, "missing": ()}
    schema = replace(layout.schema, task=outcome.task, **unset)
    features = replace(table.select(layout.features), outcome=None)
    whole = Labelled(replace(layout, schema=schema), features, target, outcome)
    return whole.take(np.flatnonzero(usable))
