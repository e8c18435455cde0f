"""Read a trial: each row's arm and its outcome, either of which it may lack."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hetmix._parse import match_levels
from hetmix._schema import Schema
from hetmix._stats import unit_numbers
from hetmix._stream import Whole
from hetmix._table import (
    BinaryOutcome,
    Outcome,
    Table,
    codes_in_y,
    is_censored,
    read_outcome,
    warn_of_codes,
    without_missing,
)
from hetmix._utils import (
    UNSEEN,
    BoolArray,
    HetmixError,
    IntVector,
    Level,
    count,
    listing,
    quote,
    warn,
)
from hetmix.trial._arms import arm_codes
from hetmix.trial._endpoints import Endpoint, Event, Survival
from hetmix.trial._tables import Trial

# The event, where every row has one of these values.
_EVENT_OF: dict[str, Level] = {"0": 1, "1": 1, "false": True, "true": True}
_EVENT_OF |= {"no": "yes", "yes": "yes"}


@dataclass(frozen=True)
class _Observed:
    """The `outcome` of the rows that are `known`: numbers, a censored time, or 1 for the event."""

    outcome: Outcome
    known: BoolArray
    positive_class: Level | None = None


def read_trial(
    table: Table, y: Any, schema: Schema, task: str | None, significance: float
) -> tuple[Table, Trial, Level | None]:
    """The other columns of the rows with an arm and an outcome; the trial; and the event's label.

    `task` is that of the user's estimator, if there is one.
    """
    if table.weights is not None:
        raise HetmixError("TrialModel cannot honour row weights. Remove the schema's weight.")
    seen = _observed(y, table.n_rows, schema, task)
    arms, names = _arms(table, schema)
    units = unit_numbers(table)
    kept, lost = (np.flatnonzero((arms >= 0) & side) for side in (seen.known, ~seen.known))
    sizes = np.bincount(arms[kept], minlength=len(names))
    if sizes.min() < 2:
        raise HetmixError(
            f"The arm {quote(names[sizes.argmin()])} has an outcome in "
            f"{count(sizes.min(), 'row')}, too few to compare."
        )
    values = seen.outcome.values[arms[seen.known] >= 0]
    if seen.outcome.is_censored:
        endpoint: Endpoint = Survival.of(values, arms[kept], units[kept], schema.horizon)
    else:
        kind = Event if seen.outcome.is_binary else Endpoint
        endpoint = kind(values * 1.0, arms[kept], units[kept])
    others = table.select([name for name in table.data if name != schema.treatment])
    trial = Trial(endpoint, names, arms[lost], units[lost], significance)
    return others.take(kept), trial, seen.positive_class


def _arms(table: Table, schema: Schema) -> tuple[IntVector, list[Level]]:
    """Each row's arm or -1, and the arms' labels, with the control first."""
    name = str(schema.treatment)
    if (column := next((c for c in table.columns if c.name == name), None)) is None:
        raise HetmixError(f"The treatment {quote(name)} is listed under ignore.")
    if not column.has_levels:
        raise HetmixError(f"The treatment {quote(name)} must be nominal or ordinal.")
    codes = arm_codes(column, table[name], schema.control)
    arms = np.select([table[name] == code for code in codes], range(len(codes)), -1)
    if n_without := int(np.count_nonzero(arms < 0)):
        warn(f"{quote(name)} is missing in {count(n_without, 'row')}, left out.")
    return arms, [column.levels[code] for code in codes]


def _observed(y: Any, n_rows: int, schema: Schema, task: str | None) -> _Observed:
    if is_censored(y, schema):
        if task == "classification":
            raise HetmixError("For a censored time, estimator must be a regressor.")
        y, known = without_missing(y, n_rows, schema)
        return _Observed(read_outcome(y, len(y), schema, "survival"), known)
    y, known = without_missing(y, n_rows, schema)
    if "regression" not in (task, schema.task) and (event := _event_of(y, schema)) is not None:
        is_event = match_levels(y[:1].tolist(), [event])[0] != UNSEEN
        is_event |= str(y.iloc[0]).casefold() == event
        return _Observed(BinaryOutcome(np.full(len(y), int(is_event)), np.arange(2)), known, event)
    outcome = read_outcome(y, len(y), schema, task, keep_codes=True)
    is_open = task is None and schema.task is None and schema.positive_class is None
    if is_open and _are_measurements(outcome.classes):
        outcome = read_outcome(y, len(y), schema, "regression", keep_codes=True)
    if outcome.is_numeric:
        if codes := codes_in_y(outcome, Whole(outcome.values), schema):
            warn_of_codes(codes)
            known[known] = is_true = ~np.isin(outcome.values, codes)
            outcome = replace(outcome, values=outcome.values[is_true])
        return _Observed(outcome, known)
    if outcome.n_outputs > 1 and schema.positive_class is None:
        raise HetmixError(
            f"The outcome has the classes {listing(outcome.classes)}. Name the event of "
            "interest as the schema's positive_class or, for a score, set its task to "
            "regression."
        )
    events = BinaryOutcome((outcome.values == outcome.positive).astype(np.int64), np.arange(2))
    return _Observed(events, known, outcome.classes.tolist()[outcome.positive])


def _event_of(y: pd.Series, schema: Schema) -> Level | None:
    """The event, if all rows have it or none has."""
    if y.nunique() > 1:
        return None
    plain = _EVENT_OF.get(str(y.iloc[0]).casefold().removesuffix(".0"))
    return plain if schema.positive_class is None else schema.positive_class


def _are_measurements(classes: Any) -> bool:
    """Whether a few whole numbers are not numbered as classes would be."""
    return len(classes) > 2 and classes.dtype.kind in "iu" and bool(np.diff(classes).max() > 1)
