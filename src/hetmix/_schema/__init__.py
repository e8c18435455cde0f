"""Scales, roles and inference: the one place that decides what a column is."""

from hetmix._schema.converters import Reading, is_numeric
from hetmix._schema.guess import Extent, Guess, guess_scale, known_order, read_scale
from hetmix._schema.infer import inferred_for_fit, missing_codes, note_left_out
from hetmix._schema.infer_types import Judge
from hetmix._schema.missing_codes import codes_in, may_hold_codes, note_on_codes, without_new_codes
from hetmix._schema.personal import is_contact, personal_labels
from hetmix._schema.queries import (
    format_of,
    held_out,
    left_out,
    levels_of,
    members,
    missing_of,
    read_column,
    roles_of,
    scales_of,
    with_formats,
    with_missing,
    with_scales,
)
from hetmix._schema.roles import with_roles
from hetmix._schema.schema import Schema, as_schema, is_inferred
from hetmix._schema.validate_schema import check_levels, for_columns, ordinal_order
