"""Settle what kind of outcome a target is, where its values leave that open."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from hetmix._parse import Frame
from hetmix._schema import Schema, format_of, held_out, missing_of, scales_of, with_scales
from hetmix._table import (
    NumericOutcome,
    OrdinalOutcome,
    Outcome,
    TrainingData,
    fit_rows,
    has_outcome,
    read_outcome,
)
from hetmix._utils import (
    FloatVector,
    HetmixError,
    note,
    quote,
    sampled_positions,
    silenced,
    stage,
)
from hetmix.linear import OccurrenceRegressor, TaskLosses
from hetmix.select import StructureSelector

# The choice is made on at most so many rows, and on the most telling columns.
_MAX_ROWS = 5000
_MAX_COLUMNS = 12
# It needs as many rows as `analyze` needs for a predictor.
_MIN_ROWS = 30
# A scale from 0 to 10 has this many values. More are a number.
_MAX_LEVELS = 11
# Values that fewer rows share, on average, are not levels.
_MIN_ROWS_PER_LEVEL = 4
# A difference in the log-likelihood of all rows from this up is strong evidence (Kass and Raftery
# 1995).
_STRONG = 3.0
# The simpler reading is as good if its mean loss is within this of the other's.
_NEGLIGIBLE = 0.002
# Real ratings never follow one score exactly. An order may cost this share of the classes' loss,
# if it keeps this share of what they gain from the columns.
_ORDER_COST = 0.03
_ORDER_GAIN = 0.75
_REASONS = {
    "multiclass": "unordered classes: held-out rows favour neither an order nor a count",
    "ordinal": "ordered classes, which fit held-out rows about as well as any reading, or better",
    "count": "a count, which fits held-out rows about as well as any reading, or better",
    "amount": "an amount: it is never negative, and on held-out rows its effects multiply",
}
_SCALES = {"multiclass": "nominal", "ordinal": "ordinal", "count": "ratio", "amount": "ratio"}


def with_chosen_task(frame: Frame, schema: Schema, given: Schema, seed: int = 0) -> Schema:
    """The inferred `schema`, with the task that fits held-out rows. A note says which that is.

    It does not overrule the task, the target's scale or the event that the user has `given`.
    """
    name = schema.target
    is_settled = given.task is not None and given.target in (None, name)
    if name is None or is_settled or schema.positive_class is not None:
        return schema
    scale = scales_of(schema)[name]
    if schema.task not in ("multiclass", "regression") or scale == "nominal":
        return schema
    task = None
    # Whatever is wrong with the table, the fit that follows will say so.
    with stage("Reading the target"), silenced(), suppress(HetmixError):
        task = _chosen_task(frame, schema, name in scales_of(given), seed)
    if task is None:
        return schema
    note(f"{quote(name)} is taken as {_REASONS[task]}. --task settles it otherwise.")
    if scale == _SCALES[task] or name in scales_of(given) or task == schema.task:
        return replace(schema, task=task)
    reasons = {**schema.reasons, name: _REASONS[task]}
    levels = {name: sorted(frame[name].labels(missing_of(schema, name)).values, key=float)}
    return with_scales(
        schema,
        {name: _SCALES[task]},
        levels if task == "ordinal" else None,
        task=task,
        reasons=reasons,
    )


def _chosen_task(frame: Frame, schema: Schema, is_declared: bool, seed: int) -> str | None:
    """The task, or None if there is nothing to choose or the target is a plain number."""
    name = str(schema.target)
    known = np.flatnonzero(has_outcome(frame, schema))
    if len(known) < _MIN_ROWS or not scales_of(schema).keys() - held_out(schema):
        return None
    sample = frame.take(known[sampled_positions(len(known), _MAX_ROWS, seed)])
    values = None
    if schema.task == "regression":
        values = frame[name].numbers(missing_of(schema, name), format_of(schema, name))[known]
        # How a trial's outcome is analysed should not depend on how it turned out.
        if schema.treatment is not None:
            return None
        if is_declared or frame[name].kind != "number" or not are_few_whole_numbers(values):
            return _task_of_number(sample, schema, values, seed) if values.min() >= 0 else None

    outcome = read_outcome(sample, sample.n_rows, schema, "ordinal")
    if not isinstance(outcome, OrdinalOutcome) or len(outcome.classes) > _MAX_LEVELS:
        return None
    rows = _telling_columns(sample, schema, outcome, seed)
    has_order = is_declared or frame[name].kind == "ordered" or outcome.classes.dtype == object
    losses = TaskLosses.of(rows, outcome, seed)
    return _task_of_levels(losses, len(outcome.classes), rows.count.effective, has_order)


def are_few_whole_numbers(values: FloatVector) -> bool:
    """Whether known values may be ordered classes or a count, as well as a plain number."""
    n_levels = len(np.unique(values))
    is_few = 2 < n_levels <= min(_MAX_LEVELS, len(values) / _MIN_ROWS_PER_LEVEL)
    return is_few and not (values % 1).any()


def _task_of_levels(losses: TaskLosses, n_levels: int, n_rows: float, has_order: bool) -> str:
    """The simplest reading that held-out rows do not speak against."""
    margin = max(_STRONG / n_rows, _NEGLIGIBLE)
    if not has_order and losses.count <= min(losses.classes, losses.order) + margin:
        return "count"
    # A third of all codings of three classes fall in order by chance, so those need evidence.
    if n_levels == 3 and not has_order:
        return "ordinal" if losses.order < losses.classes - _STRONG / n_rows else "multiclass"
    gain = losses.nothing - losses.classes
    allowed = min(_ORDER_COST * losses.classes, (1 - _ORDER_GAIN) * gain)
    return "ordinal" if losses.order <= losses.classes + max(allowed, margin) else "multiclass"


def _task_of_number(sample: Frame, schema: Schema, values: FloatVector, seed: int) -> str | None:
    """A count or an amount if effects multiply. A count is whole, and comes near to 0."""
    outcome = NumericOutcome(read_outcome(sample, sample.n_rows, schema).values)
    model = OccurrenceRegressor(
        n_bins=16, interactions=0, intervals=False, tol=0.01, random_state=seed
    )
    model.fit(_telling_columns(sample, schema, outcome, seed), outcome)
    if model.loss_ == "squared":
        return None
    is_small = 1 in values or (model.loss_ == "poisson" and values.min() <= _MAX_LEVELS)
    return "count" if is_small and not (values % 1).any() else "amount"


def _telling_columns(sample: Frame, schema: Schema, outcome: Outcome, seed: int) -> TrainingData:
    """The rows with their best few columns, of those that are not texts or images."""
    slow = [*schema.text, *schema.image]
    rows = fit_rows(sample, schema, exclude=slow, by_type=True)
    if len(rows.layout.columns) <= _MAX_COLUMNS:
        return rows
    if isinstance(outcome, OrdinalOutcome):  # the columns must not favour an order
        outcome = outcome.of(outcome.values, outcome.classes)
    selector = StructureSelector(_MAX_COLUMNS, n_resamples=0, tests=False, random_state=seed)
    return rows.select(list(selector.fit(rows, outcome).order_))
