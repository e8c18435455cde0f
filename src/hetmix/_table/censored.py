"""A censored time: reading it, the risk sets that its methods count, and the outcome."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hetmix._parse import Frame, RawColumn, as_frame, is_dask
from hetmix._schema import (
    Schema,
    has_competing_label,
    read_competing,
    read_entries,
    read_events,
    read_times,
)
from hetmix._table.outcomes import NumericOutcome, Outcome
from hetmix._utils import (
    BoolArray,
    FloatMatrix,
    FloatVector,
    HetmixError,
    IntVector,
    listing,
    note,
    quote,
)


def censored_times(event: Any, time: Any, entry: Any = None, competing: Any = None) -> Any:
    """The record array that scikit-survival uses, with two more fields if they are given.

    A row is at risk after its `entry`, up to and including its `time`. `competing` marks the rows
    whose follow-up ended in another event, which rules out the one of interest.
    """
    fields = {"event": event, "time": time, "entry": entry, "competing": competing}
    fields = {name: field for name, field in fields.items() if field is not None}
    types = [(name, bool if name in ("event", "competing") else np.float64) for name in fields]
    values = np.empty(len(time), types)
    for name, field in fields.items():
        values[name] = field
    return values


def has_entry(values: Any) -> bool:
    """Whether some `censored_times` say when each row's follow-up starts."""
    return "entry" in values.dtype.names


def has_competing(values: Any) -> bool:
    """Whether some `censored_times` mark a competing event."""
    return "competing" in values.dtype.names


def are_spells(values: Any, units: IntVector) -> bool:
    """Whether each unit's rows follow one another in time, as one person's do."""
    if not has_entry(values):
        return bool(np.bincount(units).max(initial=0) <= 1)
    order = np.lexsort((values["time"], values["entry"], units))
    is_after = values["entry"][order][1:] >= values["time"][order][:-1]
    return bool((is_after | (np.diff(units[order]) != 0)).all())


def until_first_event(values: Any, units: IntVector) -> BoolArray:
    """Which rows end no later than their person's first event. Unless rows are spells, all do."""
    if not are_spells(values, units):
        return np.ones(len(values), bool)
    firsts = np.full(units.max(initial=0) + 1, np.inf)
    np.minimum.at(firsts, units[values["event"]], values["time"][values["event"]])
    return np.asarray(values["time"] <= firsts[units])


def are_recurrent(values: Any, units: IntVector) -> bool:
    """Whether anyone is followed on after an event."""
    return not until_first_event(values, units).all()


def are_independent(values: Any, units: IntVector) -> bool:
    """Whether the rows may be analysed as independent ones, although some may share a unit.

    So they may if they are spells up to a first event: the likelihood is then that of one row a
    person (Therneau and Grambsch 2000, 3.7).
    """
    return are_spells(values, units) and not are_recurrent(values, units)


def is_censored(y: Any, schema: Schema, task: str | None = None) -> bool:
    """Whether `y` is an event and a time, or the schema says that it should be."""
    is_declared = schema.task == "survival" or (schema.task is None and schema.event is not None)
    return bool(censored_columns(y, schema)) or (is_declared and task != "classification")


def censored_columns(y: Any, schema: Schema | None = None) -> tuple[str, ...]:
    """The two names of a `y` that may be an event and a time. No model takes them as features.

    Beside them, `y` may hold the schema's `entry` and `competing`, or fields of those two names.
    """
    fields = getattr(getattr(y, "dtype", None), "names", None)
    names = list(map(str, fields or getattr(y, "column_names", getattr(y, "columns", ()))))
    if len(names) > 2:
        roles = ("entry", "competing") if fields else ()
        given = () if schema is None else (schema.entry, schema.competing)
        names = [name for name in names if name not in (*roles, *given)]
    return tuple(names) if len(names) == 2 else ()


def with_follow_up(y: Any, X: Any, schema: Schema) -> Any:
    """`y`, with the schema's `entry` and `competing` if it names them. They may stand in X."""
    if (schema.entry is None and schema.competing is None) or not censored_columns(y, schema):
        return y
    return read_censored(y, schema, as_frame(X) if hasattr(X, "shape") else None)


def without_absent_competing(y: Any, X: Any, schema: Schema) -> Schema:
    """The schema for scoring new rows, of which none need hold the competing event's label.

    `y` is None if X holds the event.
    """
    name = schema.competing
    if name is None or name in schema.ignore or isinstance(y, np.ndarray | Outcome):
        return schema
    if y is not None and not censored_columns(y, schema):
        return schema
    frame = as_frame(X if y is None else y)
    event = schema.event if y is None else event_and_time(frame, schema)[0]
    if name in frame or name in getattr(X, "columns", ()) or event is None or event not in frame:
        return schema
    if has_competing_label(frame[event], schema):
        return schema
    note(f"No row has the competing event, {quote(name)}.")
    return replace(schema, competing=None)


def read_censored(y: Any, schema: Schema, X: Frame | None = None) -> Any:
    """`y` as `censored_times`, with the time NaN where it, the event or the entry is missing."""
    if isinstance(y, Frame):
        frame = y
        event, time = str(schema.event), str(schema.target)
    elif not censored_columns(y, schema) or is_dask(y):
        raise HetmixError(
            "A censored time takes two columns in memory. Give y as a frame of the event and the "
            'time, such as table[["status", "time"]], or as scikit-survival\'s record array.'
        )
    else:
        frame = as_frame(pd.DataFrame(y) if isinstance(y, np.ndarray) else y)
        event, time = censored_columns(y, schema)
    fields = (y.dtype.names or ()) if isinstance(y, np.ndarray) else ()
    if fields and y.dtype[event].kind == "b":
        # In scikit-survival's form, true is the event whatever the field is called.
        events = y[event] * 1.0
    else:
        event, time = (event, time) if frame is y else event_and_time(frame, schema)
        events = read_events(frame[event], schema)
    is_event = events == 1
    times = np.where(np.isnan(events), np.nan, read_times(frame[time], schema))

    def column(name: Any) -> RawColumn | None:
        """The column of that name in y, or else in X."""
        tables = (table for table in (frame, X) if table is not None and name in table)
        return next((table[name] for table in tables if table.n_rows == frame.n_rows), None)

    entries = None
    if "entry" in fields or schema.entry is not None:
        starts = column("entry" if "entry" in fields else schema.entry)
        if starts is None:
            raise HetmixError(
                f"Follow-up starts at {quote(schema.entry)}, but that column is not among those of "
                "the event and the time. Add it to them (in Python: to y)."
            )
        entries = read_entries(starts, times, is_event, schema)
        times[np.isnan(entries)] = np.nan
    competing = None
    if "competing" in fields:
        competing = y["competing"].astype(bool) & ~is_event
    elif schema.competing is not None:
        competing = read_competing(frame[event], column(schema.competing), is_event, schema)
    return censored_times(is_event, times, entries, competing)


def event_and_time(frame: Frame, schema: Schema) -> tuple[str, str]:
    """The event is the schema's, or else the column with fewer values, or else the first."""

    def is_time(name: str) -> tuple[bool, bool, int]:
        cells = frame[name]
        n_values = len(cells.labels().values) if cells.kind == "number" else 0
        return name != schema.event, name == schema.target, n_values

    names = [name for name in frame.names if name not in (schema.entry, schema.competing)]
    names = list(frame.names) if len(frame.names) == 2 else names
    if len(names) != 2:
        raise HetmixError(
            f"y has the columns {listing(frame.names)}. A censored time takes the event and the "
            "time, and beside them only the columns that are named as entry and competing."
        )
    event, time = sorted(names, key=is_time)
    return event, time


@dataclass(frozen=True)
class RiskSets:
    """The rising `times` of the events. A row is at risk at those from `start` up to `reach`.

    Without late entry, `start` is None and every row is at risk from the first time.
    """

    times: FloatVector
    reach: IntVector
    is_event: BoolArray
    start: IntVector | None = None

    @classmethod
    def of(cls, y: Any) -> "RiskSets":
        times = np.unique(y["time"][y["event"]])
        start = np.searchsorted(times, y["entry"], "right") if has_entry(y) else None
        return cls(times, np.searchsorted(times, y["time"], "right"), y["event"].copy(), start)

    def at_risk(self, values: Any) -> FloatVector:
        """At each time, the sum over the rows that are being followed."""
        changes = np.bincount(self.reach, values, len(self.times) + 1)
        if self.start is not None:
            changes = changes - np.bincount(self.start, values, len(self.times) + 1)
        return changes[:0:-1].cumsum()[::-1] * 1.0

    def events(self, values: Any) -> FloatVector:
        """At each time, the sum over the rows whose event it is."""
        return np.bincount(self.reach, values * self.is_event, len(self.times) + 1)[1:] * 1.0

    def hazards(self, weights: FloatVector) -> FloatVector:
        """At each time, the share of those at risk who have the event."""
        return np.asarray(self.events(weights) / np.maximum(self.at_risk(weights), 1e-300))

    def accumulated(self, per_time: FloatVector) -> FloatVector:
        """For each row, the sum over the times at which it is at risk."""
        sums = np.append(0.0, np.cumsum(per_time))
        return sums[self.reach] if self.start is None else sums[self.reach] - sums[self.start]

    def at_event(self, per_time: FloatVector) -> FloatVector:
        """For each row, the value at the time of its event, or 0."""
        return np.asarray(np.append(0.0, per_time)[self.reach] * self.is_event)


class CensoredOutcome(Outcome):
    """`values` are `censored_times`. What is predicted is a risk, which is higher if sooner."""

    task = "survival"
    metric = "concordance"
    metric_key = "concordance"
    chance = 0.5
    is_censored = True

    @property
    def strata(self) -> IntVector:
        return np.asarray(self.values["event"], np.int64)

    def average(self, weights: FloatVector) -> FloatVector:
        return np.zeros(1)

    def score(self, predicted: FloatMatrix, weights: FloatVector) -> float:
        """Harrell's C: how often a row has a higher risk than one at risk at its event's time."""
        is_event = self.values["event"]
        times = self.values["time"]
        ranks = np.unique(predicted[:, 0], return_inverse=True)[1]
        if has_entry(self.values):
            # A copy that is censored at the entry, with the opposite weight, cancels earlier pairs.
            is_event = np.append(is_event, np.zeros_like(is_event))
            times = np.append(times, self.values["entry"])
            ranks = np.tile(ranks, 2)
            weights = np.append(weights, -weights)
        # A row that is censored at the time of an event has outlasted it.
        order = np.unique(times, return_inverse=True)[1] * 2 + ~is_event
        right = pairs = 0.0
        # Each pair is counted at the highest bit in which its two places in that order differ.
        for bit in range(int(order.max(initial=0)).bit_length()):
            is_later = (order >> bit) % 2 == 1
            start = (order >> bit + 1) * len(ranks)
            first = is_event & ~is_later
            keys = start + ranks
            later = np.flatnonzero(is_later)[np.argsort(keys[is_later])]
            sums = np.append(0, weights[later].cumsum())
            least, lower, tied, every = (
                weights[first] @ sums[np.searchsorted(keys[later], bound[first])]
                for bound in (start, keys, keys + 1, start + len(ranks))
            )
            right = right + (lower + tied) / 2 - least
            pairs = pairs + every - least
        return float(right / pairs) if pairs > 0 else np.nan

    def residuals(self, weights: FloatVector) -> NumericOutcome:
        """Each row's events less those expected in its time: its martingale residual.

        A column's covariance with them is its log-rank score, so they stand in for a censored time
        in every method that takes a number.
        """
        sets = RiskSets.of(self.values)
        return NumericOutcome(sets.is_event - sets.accumulated(sets.hazards(weights)))
