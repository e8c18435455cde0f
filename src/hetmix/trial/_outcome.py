"""Read a trial's outcome, and decide which kind of endpoint it is."""

from typing import Any

import numpy as np

from hetmix._parse import match_levels
from hetmix._schema import Schema, known_order, levels_of
from hetmix._table import (
    BinaryOutcome,
    OrdinalOutcome,
    Outcome,
    Table,
    is_censored,
    observed_outcome,
)
from hetmix._utils import UNSEEN, BoolArray, HetmixError, IntVector, Level, listing, note
from hetmix.trial._endpoints import Amount, Count, Endpoint, Event, Ordered, Score
from hetmix.trial._follow_up import follow_up_endpoint

# The event's label for an outcome that is constant, by that constant's text.
_EVENT_OF: dict[str, Level] = {"0": 1, "1": 1, "false": True, "true": True}
_EVENT_OF |= {"no": "yes", "yes": "yes"}


def read_trial_outcome(
    y: Any, table: Table, schema: Schema, task: str | None
) -> tuple[Outcome, BoolArray, Level | None]:
    """Return the outcome, a mask of the rows that have one, and the event's label if binary."""
    if is_censored(y, schema) and task == "classification":
        raise HetmixError("For a censored time, estimator must be a regressor.")
    outcome, has_outcome = observed_outcome(y, table.n_rows, schema, task, exposure=table.exposure)
    if outcome.is_censored:
        return outcome, has_outcome, None
    if task != "regression" and outcome.exposure is None and np.ptp(outcome.values) == 0:
        value = (outcome.classes if outcome.has_classes else outcome.values[:1]).tolist()[0]
        event = _event_of(value, schema)
        if event is not None:
            is_event = match_levels([value], [event])[0] != UNSEEN or str(value).casefold() == event
            events = np.full(len(outcome.values), int(is_event))
            return BinaryOutcome(events, np.arange(2)), has_outcome, event
    # A table of frequencies may have too few rows for 0 and 1 to be inferred as classes.
    is_counted = task is None and schema.weight_kind == "frequency" and outcome.task == "regression"
    if is_counted and set(outcome.values.tolist()) == {0, 1}:
        outcome = BinaryOutcome(outcome.values.astype(np.int64), np.arange(2))
    if task is None and _is_score(outcome, schema):
        outcome = OrdinalOutcome.in_order(outcome.values, outcome.classes, outcome.classes)
    if task is None and schema.positive_class is None:
        outcome = _with_known_order(outcome, schema)
    is_ordered = outcome.is_ordinal and schema.positive_class is None and task is None
    if outcome.is_numeric or is_ordered:
        return outcome, has_outcome, None
    if len(outcome.classes) < 2:
        raise HetmixError(
            f"The outcome does not vary: it has one class only, {listing(outcome.classes)}."
        )
    if len(outcome.classes) > 2 and schema.positive_class is None:
        raise HetmixError(
            f"The outcome has the classes {listing(outcome.classes)}. Name the event of interest "
            "with --positive-class (in a schema: positive_class). If they have an order, list them "
            "from low to high under ordinal in a schema."
        )
    events = (outcome.values == outcome.positive).astype(np.int64)
    return (
        BinaryOutcome(events, np.arange(2)),
        has_outcome,
        outcome.classes.tolist()[outcome.positive],
    )


def _with_known_order(outcome: Outcome, schema: Schema) -> Outcome:
    """Classes as ordered ones, if the schema lists their order or their labels have one."""
    if not outcome.has_classes or outcome.is_ordinal or schema.target in schema.nominal:
        return outcome
    classes = outcome.classes.tolist()
    order = levels_of(schema, schema.target or "y") or known_order(classes)
    if order is None or len(classes) <= 2:
        return outcome
    return OrdinalOutcome.in_order(outcome.values, outcome.classes, match_levels(classes, order))


def _event_of(value: Any, schema: Schema) -> Level | None:
    """The label of the event, in a trial where every row has this value."""
    if schema.positive_class is not None:
        return schema.positive_class
    return _EVENT_OF.get(str(value).casefold().removesuffix(".0"))


def _is_score(outcome: Outcome, schema: Schema) -> bool:
    """Whether an outcome of three or more integer classes is a score: yes, unless declared not."""
    classes = outcome.classes
    if len(classes) <= 2 or classes.dtype.kind not in "iu" or schema.positive_class is not None:
        return False
    if outcome.is_ordinal:
        return False
    if schema.target in schema.ordinal:
        return True
    is_open = schema.task is None and schema.target not in schema.nominal
    if is_open and np.diff(classes).max() == 1:
        note(
            f"The outcome's values, {classes[0]} to {classes[-1]}, are taken as a score. If they "
            "are classes, name the event of interest as the schema's positive_class."
        )
    return is_open


def endpoint_of(
    outcome: Outcome, arms: IntVector, units: IntVector, table: Table, schema: Schema
) -> Endpoint:
    weights = table.weights
    if outcome.is_censored:
        return follow_up_endpoint(outcome.values, arms, units, weights, schema.horizon)
    values = outcome.values * 1.0
    if outcome.is_binary:
        return Event(values, arms, units, weights=weights)
    if isinstance(outcome, OrdinalOutcome):
        order = np.argsort(outcome.ranks)
        labels = outcome.classes[order]
        are_scores = labels.dtype.kind in "iuf" and (np.diff(labels) > 0).all()
        scores = labels * 1.0 if are_scores else np.arange(len(labels)) * 1.0
        levels = dict(zip(labels.tolist(), scores.tolist(), strict=True))
        kind = Score if are_scores and schema.task != "ordinal" else Ordered
        return kind(scores[outcome.row_ranks], arms, units, levels, weights=weights)
    if outcome.task == "count" or outcome.exposure is not None:
        rates = values if outcome.exposure is None else values / outcome.exposure
        return Count(rates, arms, units, outcome.exposure, weights=weights)
    has_true_zero = outcome.task == "amount" or values.min() == 0 < values.max()
    return (Amount if has_true_zero else Endpoint)(values, arms, units, weights=weights)
