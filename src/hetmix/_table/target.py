"""The `y` of a supervised fit, read once for every estimator."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hetmix._parse import Frame, RawColumn, is_dask, locator, match_levels
from hetmix._schema import (
    RATE_TASKS,
    Codes,
    Schema,
    check_nonnegative,
    check_takes_exposure,
    format_of,
    has_numeric_target,
    judge_codes,
    levels_of,
    may_hold_codes,
    missing_of,
    ordinal_order,
    read_exposure,
    scales_of,
)
from hetmix._stream import Distribution, LevelCounts, Stream, Whole, collect
from hetmix._table.censored import CensoredOutcome, is_censored, read_censored
from hetmix._table.exposure import checked_exposure
from hetmix._table.observations import as_observations
from hetmix._table.outcomes import (
    AmountOutcome,
    ClassOutcome,
    CountOutcome,
    NumericOutcome,
    OrdinalOutcome,
    Outcome,
)
from hetmix._table.table import Table
from hetmix._table.training_data import TrainingData
from hetmix._utils import (
    MAX_LEVELS,
    MISSING,
    UNSEEN,
    BoolArray,
    FloatVector,
    HetmixError,
    Level,
    count,
    listing,
    quote,
    warn,
)

# Whole numbers are classes if there are at most this many, and rows repeat them.
_MAX_NUMBERED_CLASSES = 10
# The tasks by which a schema narrows an estimator's own.
_KINDS_OF = {"classification": ("ordinal",), "regression": RATE_TASKS}
_IF_TRUE = "If the values are true, set the schema's task to regression."


def read_outcome(
    y: Any,
    n_rows: int,
    schema: Schema,
    task: str | None = None,
    *,
    exposure: FloatVector | None = None,
) -> Outcome:
    """Read `y` by position. `task` is "classification", "regression", or None to find out.

    Left open, it is the schema's; failing that, labels and a few whole numbers are classes. A
    censored time stays one for the task "survival", and is otherwise given as its residuals. `y`
    may also be a frame that holds the schema's target, or an `Outcome`, which is taken as it is.

    The schema makes classes ordinal, and a number a count or an amount, unless `task` names one of
    those three. `exposure` is that of the rows' table. A frame has its own.
    """
    outcome = _read(y, np.ones(n_rows), schema, task)
    outcome = _with_exposure(outcome, y, exposure, schema)
    _check_classes(outcome)
    if codes := _codes_in(y, outcome, Whole(outcome.values), schema):
        raise HetmixError(f"{_on_codes(codes)} Leave those rows out. {_IF_TRUE}")
    return outcome


def observed_outcome(
    y: Any,
    n_rows: int,
    schema: Schema,
    task: str | None = None,
    *,
    exposure: FloatVector | None = None,
) -> tuple[Outcome, BoolArray]:
    """As `read_outcome`, for a `y` with missing values: the outcome, and the rows that have one.

    A censored time stays one, and a single class is allowed.
    """
    is_known = has_outcome(y, schema)
    _check_length(len(is_known), n_rows)
    if not is_known.any():
        raise HetmixError("y is missing in every row.")
    if is_censored(y, schema, task):
        outcome = _censored(read_censored(y, schema)[is_known], schema, "survival", None)
        return outcome, is_known
    cells = _cells(y, schema, 0)
    if not is_known.all():
        cells = _cells(cells.raw.to_pandas()[is_known], schema, 0)
    outcome = _from_cells(cells, int(is_known.sum()), task)
    outcome = _with_exposure(outcome, y, exposure, schema, is_known)
    if codes := _codes_in(y, outcome, Whole(outcome.values), schema):
        _warn_of_codes(codes)
        is_true = ~np.isin(outcome.values, codes)
        is_known[is_known] = is_true
        outcome = outcome.take(np.flatnonzero(is_true))
    return outcome, is_known


def has_outcome(y: Any, schema: Schema) -> BoolArray:
    """Which rows of `y`, or of a frame that holds the schema's target, have a value."""
    if is_censored(y, schema):
        return np.asarray(~np.isnan(read_censored(y, schema)["time"]))
    cells = _cells(_required(y), schema, 0)
    if has_numeric_target(schema):
        return ~np.isnan(cells.numbers())
    return np.asarray(cells.labels().codes != MISSING)


def labelled_frames(frames: Stream[Frame], schema: Schema) -> tuple[Stream[Frame], Any]:
    """X and y for a fit, from the rows of a file that have the schema's target."""

    def labelled(frame: Frame) -> Frame:
        is_known = has_outcome(frame, schema)
        return frame if is_known.all() else frame.take(np.flatnonzero(is_known))

    X = frames.map(labelled)
    if isinstance(X, Whole) or schema.event is not None:
        return X, X.whole()
    return X, X.map(lambda frame: frame[str(schema.target)].to_pandas())


def _read(y: Any, weights: FloatVector, schema: Schema, task: str | None) -> Outcome:
    if isinstance(y, CensoredOutcome):
        return _censored(y.values, schema, task, weights)
    if isinstance(y, Outcome):
        return y
    if task == "survival" or is_censored(y, schema, task):
        return _censored(y, schema, task, weights)
    cells = _cells(_required(y), schema, 0)
    _check_length(len(cells.raw.array), len(weights))
    return _from_cells(cells, len(weights), task)


def _with_exposure(
    outcome: Outcome,
    y: Any,
    exposure: FloatVector | None,
    schema: Schema,
    is_known: BoolArray | None = None,
) -> Outcome:
    """A count or an amount with the exposure of its rows, which are those that `is_known`."""
    if not outcome.is_nonnegative or outcome.exposure is not None:
        return outcome
    is_known = np.ones(len(outcome.values), bool) if is_known is None else is_known
    exposure = read_exposure(y, schema) if exposure is None and isinstance(y, Frame) else exposure
    exposure = checked_exposure(exposure, schema, is_used=is_known)
    return outcome if exposure is None else replace(outcome, exposure=exposure[is_known])


def _from_cells(cells: "_TargetBatch", n_rows: int, task: str | None) -> Outcome:
    outcome, values_of = _fit(Whole(cells), n_rows, cells.schema, task)
    return replace(outcome, values=values_of(cells))


def _check_classes(outcome: Outcome) -> None:
    if outcome.has_classes and len(outcome.classes) < 2:
        raise HetmixError(
            f"y has one class only, {listing(outcome.classes)}. At least two are needed."
        )


def _censored(y: Any, schema: Schema, task: str | None, weights: FloatVector | None) -> Outcome:
    if task not in (None, "survival"):
        raise HetmixError(
            "This model takes one number or class a row, and y is a censored time or has two "
            "columns. For a censored time, use hetmix.survival.OccurrenceCox."
        )
    values = read_censored(_required(y), schema)
    weights = np.ones(len(values)) if weights is None else weights
    _check_length(len(values), len(weights))
    _TargetSummary(*_missing_rows(np.isnan(values["time"]), 0), frozenset()).complete()
    if not weights @ values["event"]:
        which = "row" if weights.all() else "row with a weight above 0"
        raise HetmixError(f"y has no events: the time of every {which} is censored.")
    outcome = CensoredOutcome(values)
    return outcome if task == "survival" else outcome.residuals(weights)


def _check_length(n_values: int, n_rows: int) -> None:
    if n_values != n_rows:
        raise HetmixError(f"y has {count(n_values, 'value')}, but X has {count(n_rows, 'row')}.")


def _codes_in(y: Any, outcome: Outcome, values: Stream[Any], schema: Schema) -> list[Level]:
    """The certain codes for a missing value in a `y` that no inference has seen.

    A doubtful code is an error, which asks what it means.
    """
    name = schema.target or "y"
    is_settled = isinstance(y, Outcome) or schema.task is not None or name in schema.keep
    if is_settled or not outcome.is_numeric or is_censored(y, schema):
        return []
    if isinstance(values, Whole) and not may_hold_codes(values.value):
        return []
    declared = scales_of(_of_outcome(schema))
    codes = judge_codes({name: values.reduce(Distribution.of)}, scales=declared).get(name, Codes())
    if codes.doubtful and name not in declared:
        raise HetmixError(
            f"y holds {', '.join(map(str, codes.doubtful))}, which stands apart from its other "
            "values, and may be a true value or a code for a missing one. If it is a code, leave "
            f"those rows out. {_IF_TRUE}"
        )
    return list(codes.certain)


def _warn_of_codes(codes: list[Level]) -> None:
    warn(f"{_on_codes(codes)} Those rows are left out. {_IF_TRUE}")


def _on_codes(codes: list[Level]) -> str:
    return (
        f"y holds {', '.join(map(str, codes))}, far from its other values, as if for missing ones."
    )


def with_outcome(
    rows: TrainingData, y: Any, task: str | None = None, *, keeps_rows: bool = False
) -> tuple[TrainingData, Outcome]:
    """As `read_outcome`, for rows anywhere. Each batch then has its values as its `outcome`.

    Rows whose outcome is a code for a missing value get the weight 0. See `as_observations`
    for copies, frequencies and `keeps_rows`.
    """
    rows, outcome = _with_values(rows, y, task)
    _check_classes(outcome)
    if not isinstance(y, Outcome):  # whoever read an outcome has seen to the rows too
        rows, outcome = as_observations(rows, outcome, keeps_rows=keeps_rows)
    codes = _codes_in(y, outcome, rows.tables.map(lambda table: table.outcome), rows.layout.schema)
    if not codes:
        return rows, outcome
    _warn_of_codes(codes)
    distribution = rows.tables.reduce(lambda table: Distribution.of(table.outcome))
    usual = np.median(distribution.values[~np.isin(distribution.values, codes)])

    def without_codes(table: Table) -> Table:
        is_code = np.isin(table.outcome, codes)
        values = np.where(is_code, usual, table.outcome)
        return replace(table, weights=table.row_weights() * ~is_code, outcome=values)

    tables = rows.tables.map(without_codes)
    counted = tables.reduce(lambda table: rows.count.like(table.n_rows, table.weights))
    return replace(rows, tables=tables, count=counted), outcome


def _with_values(rows: TrainingData, y: Any, task: str | None) -> tuple[TrainingData, Outcome]:
    schema = rows.layout.schema
    n_rows = rows.count.n_rows
    if isinstance(rows.tables, Whole):
        table = rows.tables.value
        outcome = _read(y, table.row_weights(), schema, task)
        outcome = _with_exposure(outcome, y, table.exposure, schema)
        tables = Whole(replace(table, outcome=outcome.values, exposure=outcome.exposure))
        return replace(rows, tables=tables), outcome
    if task == "survival" or is_censored(y, schema, task):
        raise HetmixError("A censored time needs all rows in memory. Call compute() on X and y.")
    pairs = rows.tables.paired(_required(y), "y")

    def cells_of(pair: tuple[Table, Any]) -> _TargetBatch:
        return _cells(pair[1], schema, pair[0].offset)

    outcome, values_of = _fit(pairs.map(cells_of), n_rows, _of_outcome(schema), task)

    def labelled(pair: tuple[Table, Any]) -> Table:
        checked_exposure(pair[0].exposure, schema, pair[0].offset)
        return replace(pair[0], outcome=values_of(cells_of(pair)))

    return replace(rows, tables=pairs.map(labelled)), outcome


@dataclass(frozen=True)
class _TargetBatch:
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
    def of_numbers(cls, cells: _TargetBatch) -> "_TargetSummary":
        numbers = cells.numbers()
        some = frozenset(pd.unique(numbers)[: _MAX_NUMBERED_CLASSES + 1].tolist())
        is_whole = bool((numbers == np.round(numbers)).all())
        return cls(*_missing_rows(np.isnan(numbers), cells.offset), some, is_whole)

    @classmethod
    def of_labels(cls, cells: _TargetBatch) -> "_TargetSummary":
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


def _missing_rows(is_missing: BoolArray, offset: int) -> tuple[int, int]:
    rows = np.flatnonzero(is_missing)
    return len(rows), offset + int(rows[0]) if len(rows) else 0


def _fit(
    cells: Stream[_TargetBatch], n_rows: int, schema: Schema, task: str | None
) -> tuple[Outcome, Callable[[_TargetBatch], Any]]:
    """The outcome without its values, and the function that gives them."""
    if task is None and schema.task is not None:
        task = "regression" if has_numeric_target(schema) else "classification"
    if schema.task in _KINDS_OF.get(str(task), ()):
        task = schema.task
    has_rates = schema.exposure is not None and schema.task is None
    if task in RATE_TASKS or (has_rates and task in (None, "regression")):
        is_whole = cells.reduce(_TargetSummary.of_numbers).complete().is_whole
        is_count = task == "count" or (task != "amount" and is_whole)
        return (CountOutcome if is_count else AmountOutcome)(None), _TargetBatch.amounts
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
            return NumericOutcome(None), _TargetBatch.numbers

    classes = _classes(cells.reduce(_TargetSummary.of_labels).complete().values, schema)
    code_of = {label: code for code, label in enumerate(classes)}

    def codes(part: _TargetBatch) -> Any:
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


def _are_numbers(cells: Stream[_TargetBatch]) -> bool:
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


def _required(y: Any) -> Any:
    if y is None:
        raise HetmixError("This estimator requires y to be passed, but the target y is None.")
    return y


def _cells(y: Any, schema: Schema, offset: int) -> _TargetBatch:
    if isinstance(y, Frame):
        return _TargetBatch(y[str(schema.target)], schema, offset)
    raw = RawColumn(schema.target or "y", _as_series(y), locator({}, offset))
    return _TargetBatch(raw, _of_outcome(schema), offset)


def _of_outcome(schema: Schema) -> Schema:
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
