"""Leave out, before anything is fitted, the columns that follow from the target or the arm."""

from dataclasses import replace

import numpy as np

from hetmix._analysis.labelled import labelled_rows
from hetmix._analysis.leaks import find_leaks
from hetmix._parse import Frame
from hetmix._schema import (
    Schema,
    follow_up_times,
    held_out,
    left_out,
    members,
    scales_of,
    with_scales,
)
from hetmix._stream import Whole
from hetmix._table import TrainingData, fit_rows, read_censored
from hetmix._utils import HetmixError, listing, quote, sampled_positions, silenced, warn
from hetmix.trial import uneven_columns

_MAX_ROWS = 20_000
_WAY_BACK = " (--keep brings it back)"


def with_target(frame: Frame, schema: Schema) -> TrainingData:
    """The features and the target as one typed table, with the schema's missing codes only.

    A censored time is also the table's `outcome`, with its event.
    """
    later = [name for name in schema.post_treatment if name != schema.target]
    rows = fit_rows(
        frame, replace(schema, target=None, post_treatment=later), by_type=True, describing=True
    )
    if schema.event is None:
        return rows
    table, outcome = rows.tables.whole(), read_censored(frame, schema)
    data = {**table.data, str(schema.target): outcome["time"].copy()}
    return replace(rows, tables=Whole(replace(table, data=data, outcome=outcome)))


def screened(frame: Frame, schema: Schema) -> Schema:
    """The schema with leaks under `ignore`, and what the arm has moved under `post_treatment`."""
    if schema.target is None and schema.treatment is None:
        return schema
    if (n_rows := frame.n_whole_rows) > _MAX_ROWS or n_rows < frame.n_rows:
        frame = frame.take(sampled_positions(n_rows, _MAX_ROWS, 0))
    rows = with_target(frame, schema)
    table, columns = rows.tables.whole(), {column.name: column for column in rows.layout.columns}
    settled = {schema.target, schema.treatment, schema.group, *schema.keep, *schema.baseline}
    settled.update(schema.describe)
    settled.update(schema.subgroups)
    settled.update(n for listed in schema.vectors.values() for n in members(listed, frame.names))
    names = [name for name in columns if name not in settled]

    leaks: dict[str, str] = {}
    if schema.target is not None:
        layout = rows.layout.select(names)
        with silenced():  # what cannot be predicted is said later
            data = labelled_rows(layout, table, columns[schema.target])
        leaks = {} if data is None else find_leaks(data, names)
        why = f"it looks like the time of follow-up, which {quote(schema.target)} ends; see --event"
        leaks |= {name: why for name in follow_up_times(frame, schema) if name in names}
    moved: list[str] = []
    if schema.treatment is not None and columns[schema.treatment].has_levels:
        has_arm = np.flatnonzero(table[schema.treatment] >= 0)
        others = table.select([name for name in names if name not in leaks]).take(has_arm)
        moved = uneven_columns(others, table[schema.treatment][has_arm]) if len(has_arm) else []
    if moved:
        warn(
            f"The arms differ in {listing(moved)} more than random assignment would give, so that "
            "is taken as measured after the treatment. If it was measured before, the assignment "
            "was not random, and a difference between the arms is no effect of the treatment."
        )
    reasons = {name: reason + _WAY_BACK for name, reason in leaks.items()}
    reasons |= dict.fromkeys(moved, f"it differs between the arms of {quote(schema.treatment)}")
    uses = dict.fromkeys(leaks, "ignore") | dict.fromkeys(moved, "post_treatment")
    schema = with_scales(schema, uses, reasons={**schema.reasons, **reasons})
    if leaks and not scales_of(schema).keys() - held_out(schema):
        why = "; ".join(f"{quote(name)}: {reason}" for name, reason in left_out(schema).items())
        raise HetmixError(f"No column is left to work on. {why}.")
    return schema
