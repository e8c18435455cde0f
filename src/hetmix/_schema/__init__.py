"""Scales, roles and inference: the one place that decides what a column is."""

from hetmix._schema.by_values import Guess, known_order, read_scale, scale_of_type
from hetmix._schema.column_codes import (
    ask_about_codes,
    codes_in_frame,
    is_declared_missing,
    missing_flags,
    new_codes,
    note_on_codes,
    note_on_doubt,
    without_new_codes,
)
from hetmix._schema.converters import Converter, is_numeric
from hetmix._schema.follow_up import (
    event_reading,
    has_competing_label,
    meaning_of,
    read_competing,
    read_entries,
    read_events,
    read_times,
)
from hetmix._schema.follow_up_checks import follow_up_times
from hetmix._schema.guess import Extent, guess_scale
from hetmix._schema.infer import (
    infer_with_doubts,
    inferred_for_fit,
    left_out_sentence,
    note_left_out,
)
from hetmix._schema.infer_types import TypeInference
from hetmix._schema.label_codes import with_label_codes
from hetmix._schema.missing_codes import (
    Codes,
    ends_of,
    judge_codes,
    may_hold_codes,
    placeholder_dates,
)
from hetmix._schema.older_codes import far_codes
from hetmix._schema.personal import may_be_personal, personal_labels
from hetmix._schema.queries import (
    format_of,
    has_numeric_target,
    held_out,
    left_out,
    left_out_by_reason,
    levels_of,
    members,
    missing_of,
    read_column,
    read_exposure,
    roles_of,
    scales_of,
    target_scale,
    with_formats,
    with_guessed,
    with_missing,
    with_scales,
    without_guessed,
)
from hetmix._schema.rates import EXPOSURE_RULE, RATE_TASKS, check_nonnegative, check_takes_exposure
from hetmix._schema.roles import with_roles
from hetmix._schema.scales import QUANTITIES, SCALES, Tags
from hetmix._schema.scales.base import Items, Levels, Numbers, Scale
from hetmix._schema.scales.image import needs_model, scale_for_model
from hetmix._schema.schema import Schema, as_schema, is_inferred
from hetmix._schema.validate_schema import check_levels, for_columns, ordinal_order
