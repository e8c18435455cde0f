"""Read each row's arm and outcome in a trial. Either may be missing."""

from typing import Any

import numpy as np

from hetmix._checks import find_leaks, unbalanced_columns
from hetmix._parse import match_levels
from hetmix._schema import Schema
from hetmix._table import (
    MAX_ARMS,
    MIN_PEOPLE,
    Arms,
    BinaryOutcome,
    Outcome,
    Study,
    Table,
    is_censored,
    observed_outcome,
    read_arms,
)
from hetmix._utils import UNSEEN, BoolArray, HetmixError, Level, count, listing, note, quote, warn
from hetmix.trial._endpoints import Endpoint, Event, Survival
from hetmix.trial._tables import Trial

# An arm with fewer rows is refused.
_MIN_PER_ARM = 10
# The event's label for an outcome that is constant, by that constant's text.
_EVENT_OF: dict[str, Level] = {"0": 1, "1": 1, "false": True, "true": True}
_EVENT_OF |= {"no": "yes", "yes": "yes"}


def read_trial(
    table: Table, y: Any, schema: Schema, task: str | None, significance: float
) -> tuple[Table, Trial, Level | None]:
    """Return the analysed rows without the treatment column, the trial, and the event's label.

    The analysed rows are those with an arm and an outcome. `task` is that of the user's estimator,
    if there is one.
    """
    if table.weights is not None:
        raise HetmixError("TrialModel cannot honour row weights. Remove the schema's weight.")
    outcome, has_outcome, event = _read_endpoint(y, table.n_rows, schema, task)
    arms = _checked_arms(table, schema)
    has_arm = arms.codes >= 0
    analysed = np.flatnonzero(has_arm & has_outcome)
    lost = np.flatnonzero(has_arm & ~has_outcome)
    sizes = np.bincount(arms.codes[analysed], minlength=len(arms.labels))
    if sizes.min() < 2:
        raise HetmixError(
            f"The arm {quote(arms.labels[sizes.argmin()])} has an outcome in "
            f"{count(sizes.min(), 'row')}, too few to compare."
        )

    values = outcome.values[has_arm[has_outcome]]
    units = Study(table).units
    codes = arms.codes[analysed]
    if outcome.is_censored:
        endpoint: Endpoint = Survival.of(values, codes, units[analysed], schema.horizon)
    else:
        kind = Event if outcome.is_binary else Endpoint
        endpoint = kind(values * 1.0, codes, units[analysed])
    others = table.select([name for name in table.data if name != schema.treatment])
    trial = Trial(endpoint, arms.labels, arms.codes[lost], units[lost], significance)
    return others.take(analysed), trial, event


def warn_of_columns(study: Study) -> None:
    """Warn of columns that are unbalanced between the arms, or that leak the outcome."""
    unbalanced = unbalanced_columns(study)
    if unbalanced:
        warn(
            f"The arms differ in {listing(unbalanced)} more than random assignment would give. "
            "List a column that was measured after the treatment under post_treatment. If the "
            "treatment was not random, with the same chances for all, the effects are not causal."
        )
    leaks = [finding.columns[0] for finding in find_leaks(study)]
    if leaks:
        warn(
            f"The outcome follows exactly from {listing(leaks)}, which leaves nothing for the "
            "treatment to explain. Drop the outcome from X, or list what was measured after the "
            "treatment under post_treatment."
        )


def _checked_arms(table: Table, schema: Schema) -> Arms:
    arms = read_arms(table, schema)
    name = quote(schema.treatment)
    if len(arms.labels) < 2:
        raise HetmixError(
            f"The treatment {name} has 1 value, but a trial needs from 2 to {MAX_ARMS} arms."
        )
    for label, size in zip(arms.labels, np.bincount(arms.codes[arms.codes >= 0]), strict=True):
        if size < _MIN_PER_ARM:
            raise HetmixError(
                f"The arm {quote(label) if size >= MIN_PEOPLE else 'with the fewest rows'} of "
                f"{name} has {count(size, 'row')}, and each needs {_MIN_PER_ARM}. Leave it out, or "
                "merge it with another."
            )
    if not arms.is_control_known:
        warn(
            f"The arm {quote(arms.labels[0])} is taken as the control, because it comes first. "
            "Name the right one with --control (in a schema: control)."
        )
    n_without = int(np.count_nonzero(arms.codes < 0))
    if n_without:
        warn(f"{name} is missing in {count(n_without, 'row')}, left out.")
    return arms


def _read_endpoint(
    y: Any, n_rows: int, schema: Schema, task: str | None
) -> tuple[Outcome, BoolArray, Level | None]:
    """Return the outcome, a mask of the rows that have one, and the event's label if binary."""
    if is_censored(y, schema) and task == "classification":
        raise HetmixError("For a censored time, estimator must be a regressor.")
    outcome, has_outcome = observed_outcome(y, n_rows, schema, task)
    if outcome.is_censored:
        return outcome, has_outcome, None
    if task != "regression" and np.ptp(outcome.values) == 0:
        value = (outcome.classes if outcome.has_classes else outcome.values[:1]).tolist()[0]
        event = _event_of(value, schema)
        if event is not None:
            is_event = match_levels([value], [event])[0] != UNSEEN or str(value).casefold() == event
            events = np.full(len(outcome.values), int(is_event))
            return BinaryOutcome(events, np.arange(2)), has_outcome, event
    if task is None and _is_score(outcome, schema):
        outcome, has_outcome = observed_outcome(y, n_rows, schema, "regression")
    if outcome.is_numeric:
        return outcome, has_outcome, None
    if len(outcome.classes) < 2:
        raise HetmixError(
            f"The outcome does not vary: it has one class only, {listing(outcome.classes)}."
        )
    if len(outcome.classes) > 2 and schema.positive_class is None:
        raise HetmixError(
            f"The outcome has the classes {listing(outcome.classes)}. Name the event of interest "
            "with --positive-class (in a schema: positive_class) or, for a score, set the "
            "schema's task to regression."
        )
    events = (outcome.values == outcome.positive).astype(np.int64)
    return (
        BinaryOutcome(events, np.arange(2)),
        has_outcome,
        outcome.classes.tolist()[outcome.positive],
    )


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
    if schema.target in schema.ordinal:
        return True
    is_open = schema.task is None and schema.target not in schema.nominal
    if is_open and np.diff(classes).max() == 1:
        note(
            f"The outcome's values, {classes[0]} to {classes[-1]}, are taken as a score. If they "
            "are classes, name the event of interest as the schema's positive_class."
        )
    return is_open
