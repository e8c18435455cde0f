"""The `y` of a supervised fit, read once for every estimator."""

from dataclasses import replace
from typing import Any

import numpy as np

from hetmix._parse import Frame
from hetmix._schema import (
    Codes,
    Schema,
    has_numeric_target,
    judge_codes,
    may_hold_codes,
    read_exposure,
    scales_of,
)
from hetmix._stream import Distribution, Stream, Whole
from hetmix._table.censored import CensoredOutcome, is_censored, read_censored
from hetmix._table.exposure import checked_exposure
from hetmix._table.observations import as_observations
from hetmix._table.outcomes import (
    Outcome,
)
from hetmix._table.outcomes.reading import (
    TargetBatch,
    check_complete,
    fit_outcome,
    outcome_schema,
    required_target,
    target_cells,
)
from hetmix._table.table import Table
from hetmix._table.training_data import TrainingData
from hetmix._utils import (
    MISSING,
    BoolArray,
    FloatVector,
    HetmixError,
    Level,
    count,
    listing,
    warn,
)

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
    cells = target_cells(y, schema, 0)
    if not is_known.all():
        cells = target_cells(cells.raw.to_pandas()[is_known], schema, 0)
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
    cells = target_cells(required_target(y), schema, 0)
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
    cells = target_cells(required_target(y), schema, 0)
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


def _from_cells(cells: TargetBatch, n_rows: int, task: str | None) -> Outcome:
    outcome, values_of = fit_outcome(Whole(cells), n_rows, cells.schema, task)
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
    values = read_censored(required_target(y), schema)
    weights = np.ones(len(values)) if weights is None else weights
    _check_length(len(values), len(weights))
    check_complete(np.isnan(values["time"]))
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
    declared = scales_of(outcome_schema(schema))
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
    pairs = rows.tables.paired(required_target(y), "y")

    def cells_of(pair: tuple[Table, Any]) -> TargetBatch:
        return target_cells(pair[1], schema, pair[0].offset)

    outcome, values_of = fit_outcome(pairs.map(cells_of), n_rows, outcome_schema(schema), task)

    def labelled(pair: tuple[Table, Any]) -> Table:
        checked_exposure(pair[0].exposure, schema, pair[0].offset)
        return replace(pair[0], outcome=values_of(cells_of(pair)))

    return replace(rows, tables=pairs.map(labelled)), outcome
