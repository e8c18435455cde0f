"""What a count or an amount, and its exposure, must be."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from hetmix._parse import Frame, RawColumn
from hetmix._schema.queries import format_of, missing_of, read_exposure
from hetmix._utils import FloatVector, HetmixError, quote

if TYPE_CHECKING:
    from hetmix._schema.schema import Schema

RATE_TASKS = ("count", "amount")
EXPOSURE_RULE = "an exposure must be a number above 0. Correct the cell, or leave the row out."


def check_nonnegative(raw: RawColumn, values: FloatVector) -> None:
    """Refuse a negative value of a count or an amount."""
    for row in np.flatnonzero(values < 0)[:1]:
        raise raw.error(
            int(row),
            f"{values[row]:g} is negative, which a count or an amount never is. Correct the cell, "
            "list it in the schema as a missing code, or use the task regression.",
        )


def check_takes_exposure(schema: Schema, task: str) -> None:
    if schema.exposure is not None and task not in RATE_TASKS:
        raise HetmixError(
            f"The exposure {quote(schema.exposure)} goes with a count or an amount, but the task "
            f"is {task}. Make the task count or amount, or use that column as a feature."
        )


def task_with_exposure(frame: Frame, schema: Schema) -> str:
    """The task of a target that has an exposure: a count if its values are whole numbers."""
    values = _target_values(frame, schema)
    return "amount" if (values % 1 > 0).any() else "count"


def check_rates(frame: Frame, schema: Schema) -> None:
    """Check the target and the exposure against the schema's task, in the rows with a target."""
    check_takes_exposure(schema, str(schema.task))
    if schema.task not in RATE_TASKS:
        return
    values = _target_values(frame, schema)
    check_nonnegative(frame[str(schema.target)], values)
    exposure = read_exposure(frame, schema)
    if exposure is not None:
        for row in np.flatnonzero(~(exposure > 0) & ~np.isnan(values))[:1]:
            raise frame[str(schema.exposure)].error(int(row), EXPOSURE_RULE)


def _target_values(frame: Frame, schema: Schema) -> FloatVector:
    name = str(schema.target)
    return frame[name].numbers(missing_of(schema, name), format_of(schema, name))
