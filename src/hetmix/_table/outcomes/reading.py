"""Read the cells of a target, batch by batch, as classes or numbers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hetmix._parse import Frame, RawColumn, is_dask, locator, match_levels
from hetmix._schema import (
    RATE_TASKS,
    Schema,
    check_nonnegative,
    check_takes_exposure,
    format_of,
    has_numeric_target,
    levels_of,
    missing_of,
    ordinal_order,
)
from hetmix._stream import LevelCounts, Stream, collect
from hetmix._table.outcomes.amount import AmountOutcome
from hetmix._table.outcomes.base import Outcome
from hetmix._table.outcomes.classes import ClassOutcome
from hetmix._table.outcomes.count import CountOutcome
from hetmix._table.outcomes.numeric import NumericOutcome
from hetmix._table.outcomes.ordinal import OrdinalOutcome
from hetmix._utils import (
    MAX_LEVELS,
    MISSING,
    UNSEEN,
    BoolArray,
    HetmixError,
    count,
    listing,
    quote,
)

# Whole numbers are classes if there are at most this many, and rows repeat them.
_MAX_NUMBERED_CLASSES = 10
# The tasks by which a schema narrows an estimator's own.
_KINDS_OF = {"classification": ("ordinal",), "regression": RATE_TASKS}


@dataclass(frozen=True)
class TargetBatch:
    """One batch of y."""

    raw: RawColumn
    schema: Schema
    offset: int

    def numbers(self) -> Any:
        name = self.raw.name
        return self.raw.numbers(missing_of(self.schema, name), format_of(self.schema, name))

    def amounts(self) -> Any:
        numbers = self.numbers()
        check_nonnegative(self.raw, numbers)
        return numbers

    def labels(self) -> Any:
        return self.raw.labels(missing_of(self.schema, self.raw.name))


@dataclass(frozen=True)
class _TargetSummary:
    """The missing values and the values of y. Of numbers, only a few distinct ones are kept."""

    n_missing: int
    first_missing: int
    values: frozenset[Any]
    is_whole: bool = True

    @classmethod
    def of_numbers(cls, cells: TargetBatch) -> "_TargetSummary":
        numbers = cells.numbers()
        some = frozenset(pd.unique(numbers)[: _MAX_NUMBERED_CLASSES + 1].tolist())
        is_whole = bool((numbers == np.round(numbers)).all())
        return cls(*_missing_rows(np.isnan(numbers), cells.offset), some, is_whole)

    @classmethod
    def of_labels(cls, cells: TargetBatch) -> "_TargetSummary":
        labels = cells.labels()
        distinct = frozenset(LevelCounts.of(labels, None).counts)
        return cls(*_missing_rows(labels.codes == MISSING, cells.offset), distinct)

    def merge(self, other: "_TargetSummary") -> "_TargetSummary":
        values = self.values if len(self.values) > MAX_LEVELS else self.values | other.values
        first = self.first_missing if self.n_missing else other.first_missing
        return _TargetSummary(
            self.n_missing + other.n_missing, first, values, self.is_whole and other.is_whole
        )

    def complete(self) -> "_TargetSummary":
        if self.n_missing:
            raise HetmixError(
                f"y is missing (NaN) in {count(self.n_missing, 'row')}, first in row "
                f"{self.first_missing:,} (counted from 0). Leave those rows out."
            )
        return self


def check_complete(is_missing: BoolArray) -> None:
    _TargetSummary(*_missing_rows(is_missing, 0), frozenset()).complete()


def _missing_rows(is_missing: BoolArray, offset: int) -> tuple[int, int]:
    rows = np.flatnonzero(is_missing)
    return len(rows), offset + int(rows[0]) if len(rows) else 0


def fit_outcome(
    cells: Stream[TargetBatch], n_rows: int, schema: Schema, task: str | None
) -> tuple[Outcome, Callable[[TargetBatch], Any]]:
    """The outcome without its values, and the function that gives them."""
    if task is None and schema.task is not None:
        task = "regression" if has_numeric_target(schema) else "classification"
    if schema.task in _KINDS_OF.get(str(task), ()):
        task = schema.task
    has_rates = schema.exposure is not None and schema.task is None
    if task in RATE_TASKS or (has_rates and task in (None, "regression")):
        is_whole = cells.reduce(_TargetSummary.of_numbers).complete().is_whole
        is_count = task == "count" or (task != "amount" and is_whole)
        return (CountOutcome if is_count else AmountOutcome)(None), TargetBatch.amounts
    check_takes_exposure(schema, str(task))
    if task == "regression" or (schema.task is None and _are_numbers(cells)):
        summary = cells.reduce(_TargetSummary.of_numbers).complete()
        n_values = len(summary.values)
        if task == "classification" and not summary.is_whole and n_values > 2:
            raise HetmixError(
                "Unknown label type: y is continuous, but classes are needed. Use a regressor, "
                "or give the classes as strings."
            )
        most = min(_MAX_NUMBERED_CLASSES, n_rows / 2)
        is_few = n_values == 2 or (summary.is_whole and n_values <= most)
        if task == "regression" or (task is None and not is_few):
            return NumericOutcome(None), TargetBatch.numbers

    classes = _classes(cells.reduce(_TargetSummary.of_labels).complete().values, schema)
    code_of = {label: code for code, label in enumerate(classes)}

    def codes(part: TargetBatch) -> Any:
        labels = part.labels()
        known = [code_of.get(value, 0) for value in labels.values]
        return np.array(known, np.int64)[labels.codes]

    typed = np.array(classes, dtype=object if isinstance(classes[0], str) else None)
    positive = _positive(classes, schema)
    if task != "ordinal":
        return ClassOutcome.of(None, typed, positive), codes
    name = schema.target or "y"
    order = levels_of(schema, name)
    order = order or ordinal_order(cells.first().raw, classes, missing_of(schema, name))
    return OrdinalOutcome.in_order(None, typed, match_levels(classes, order), positive), codes


def _are_numbers(cells: Stream[TargetBatch]) -> bool:
    kinds = cells.map(lambda part: part.raw.kind)
    kind = kinds.first()
    return "number" in (collect(kinds, str) if kind == "empty" else [kind])


def _classes(distinct: frozenset[Any], schema: Schema) -> list[Any]:
    if len({isinstance(label, str) for label in distinct}) > 1:
        raise HetmixError(
            "y holds text in some partitions and numbers in others. Give it one type."
        )
    if len(distinct) > MAX_LEVELS:
        raise HetmixError(f"y has over {MAX_LEVELS:,} classes, which is the limit.")
    classes = sorted(distinct)
    if (declared := levels_of(schema, schema.target or "y")) is not None:
        for stray in np.flatnonzero(match_levels(classes, declared) == UNSEEN):
            raise HetmixError(f"y has the class {quote(classes[stray])}, which the schema lacks.")
    return classes


def required_target(y: Any) -> Any:
    if y is None:
        raise HetmixError("This estimator requires y to be passed, but the target y is None.")
    return y


def target_cells(y: Any, schema: Schema, offset: int) -> TargetBatch:
    if isinstance(y, Frame):
        return TargetBatch(y[str(schema.target)], schema, offset)
    raw = RawColumn(schema.target or "y", _as_series(y), locator({}, offset))
    return TargetBatch(raw, outcome_schema(schema), offset)


def outcome_schema(schema: Schema) -> Schema:
    """Without a target, what it says of columns is not about y: a feature may be called y too."""
    if schema.target is not None:
        return schema
    return Schema(
        task=schema.task,
        exposure=schema.exposure,
        positive_class=schema.positive_class,
        missing=() if isinstance(schema.missing, Mapping) else schema.missing,
        formats=None if isinstance(schema.formats, Mapping) else schema.formats,
    )


def _as_series(y: Any) -> pd.Series:
    if is_dask(y):
        raise HetmixError("y is on Dask, but X is in memory. Call compute() on y.")
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if isinstance(y, pd.Series):
        return y.reset_index(drop=True)
    array = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise HetmixError(f"y should be a 1d array, one value a row, but has shape {array.shape}.")
    if array.ndim == 2:
        from sklearn.utils.validation import column_or_1d  # reading a file does without it

        array = column_or_1d(array, warn=True)
    return pd.Series(array)


def _positive(classes: list[Any], schema: Schema) -> int:
    """The code of the event: the schema's, or else the later of two in the schema's order."""
    if schema.positive_class is None:
        declared = levels_of(schema, schema.target or "y")
        is_ordered = declared is not None and len(classes) == 2
        return int(match_levels(classes, declared or ()).argmax()) if is_ordered else 1
    code = int(match_levels([schema.positive_class], classes)[0])
    if code == UNSEEN and len(classes) > 1:
        raise HetmixError(
            f"The schema's positive_class, {quote(schema.positive_class)}, is not among the "
            f"target's classes: {listing(classes)}."
        )
    return code
