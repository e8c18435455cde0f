"""Read a trial's outcome, which some rows may lack."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hetmix._parse import match_levels
from hetmix._schema import Schema
from hetmix._stream import Whole
from hetmix._table import (
    BinaryOutcome,
    Outcome,
    codes_in_y,
    is_censored,
    read_outcome,
    warn_of_codes,
    without_missing,
)
from hetmix._utils import UNSEEN, BoolArray, HetmixError, Level, listing

# The event, where every row has one of these values.
_EVENT_OF: dict[str, Level] = {"0": 1, "1": 1, "false": True, "true": True}
_EVENT_OF |= {"no": "yes", "yes": "yes"}


@dataclass(frozen=True)
class Observed:
    """The `outcome` of the rows that are `known`: numbers, a censored time, or 1 for the event."""

    outcome: Outcome
    known: BoolArray
    positive_class: Level | None = None


def read_observed(y: Any, n_rows: int, schema: Schema, task: str | None) -> Observed:
    """`task` is that of the user's estimator, if there is one."""
    if is_censored(y, schema):
        if task == "classification":
            raise HetmixError("For a censored time, estimator must be a regressor.")
        y, known = without_missing(y, n_rows, schema)
        return Observed(read_outcome(y, len(y), schema, "survival"), known)
    y, known = without_missing(y, n_rows, schema)
    if "regression" not in (task, schema.task) and (event := _event_of(y, schema)) is not None:
        is_event = match_levels(y[:1].tolist(), [event])[0] != UNSEEN
        is_event |= str(y.iloc[0]).casefold() == event
        return Observed(BinaryOutcome(np.full(len(y), int(is_event)), np.arange(2)), known, event)
    outcome = read_outcome(y, len(y), schema, task, keep_codes=True)
    is_open = task is None and schema.task is None and schema.positive_class is None
    if is_open and _are_measurements(outcome.classes):
        outcome = read_outcome(y, len(y), schema, "regression", keep_codes=True)
    if outcome.is_numeric:
        if codes := codes_in_y(outcome, Whole(outcome.values), schema):
            warn_of_codes(codes)
            known[known] = is_true = ~np.isin(outcome.values, codes)
            outcome = replace(outcome, values=outcome.values[is_true])
        return Observed(outcome, known)
    if outcome.n_outputs > 1 and schema.positive_class is None:
        raise HetmixError(
            f"The outcome has the classes {listing(outcome.classes)}. Name the event of "
            "interest as the schema's positive_class or, for a score, set its task to "
            "regression."
        )
    events = BinaryOutcome((outcome.values == outcome.positive).astype(np.int64), np.arange(2))
    return Observed(events, known, outcome.classes.tolist()[outcome.positive])


def _event_of(y: pd.Series, schema: Schema) -> Level | None:
    """The event, if all rows have it or none has."""
    if y.nunique() > 1:
        return None
    plain = _EVENT_OF.get(str(y.iloc[0]).casefold().removesuffix(".0"))
    return plain if schema.positive_class is None else schema.positive_class


def _are_measurements(classes: Any) -> bool:
    """Whether a few whole numbers are not numbered as classes would be."""
    return len(classes) > 2 and classes.dtype.kind in "iu" and bool(np.diff(classes).max() > 1)
