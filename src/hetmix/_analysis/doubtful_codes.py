"""Ask, once, about the numbers such as 999 that would change a printed figure."""

from collections.abc import Collection, Sequence

import numpy as np

from hetmix._parse import Frame, Labels
from hetmix._schema import (
    Schema,
    ask_about_codes,
    infer_with_doubts,
    note_on_doubt,
    read_column,
    scales_of,
)
from hetmix._stats import is_skewed
from hetmix._utils import Level, note


def inferred_for_summary(
    frame: Frame, given: Schema, target: str | None, described: Collection[str] | None = None
) -> Schema:
    """The complete schema. By default a trial has all columns `described`, and others none."""
    schema, doubtful = infer_with_doubts(frame, given, target)
    if described is None:
        described = () if schema.treatment is None else frame.names
    ask_about_codes(
        {
            name: codes
            for name, codes in doubtful.items()
            if name == schema.target
            or (name in described and _changes_summary(frame, schema, name, codes))
        }
    )
    for name, codes in doubtful.items():
        note(note_on_doubt(name, codes))
    return schema


def _changes_summary(frame: Frame, schema: Schema, name: str, codes: Sequence[Level]) -> bool:
    """A mean always changes. The quartiles of a skewed column may not."""
    values = read_column(frame, schema, name, scales_of(schema)[name])
    if isinstance(values, Labels):
        return False
    is_known = ~np.isnan(values)
    is_ordinary = is_known & ~np.isin(values, np.array(codes, float))
    if not (is_skewed(values[is_known]) and is_skewed(values[is_ordinary])):
        return True
    arms = frame[schema.treatment].labels().codes if schema.treatment else np.zeros(len(values))
    for rows in (is_known, *(arms == arm for arm in np.unique(arms[is_ordinary]))):
        with_codes, without = (
            np.quantile(values[rows & kept], [0.25, 0.5, 0.75]) for kept in (is_known, is_ordinary)
        )
        if (with_codes != without).any():
            return True
    return False
