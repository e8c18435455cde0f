"""Read and change what a schema says of its columns."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from hetmix._parse import Frame, Labels
from hetmix._schema.keys import FEATURE_ROLES, KEYS, ROLES
from hetmix._schema.scales import SCALES
from hetmix._schema.scales.image import image_files
from hetmix._utils import FloatVector, Level

if TYPE_CHECKING:
    from hetmix._schema.schema import Schema

_TARGET_SCALES = {
    "ordinal": "ordinal",
    "regression": "interval",
    "count": "ratio",
    "amount": "ratio",
    "survival": "interval",
}


def as_dict(schema: Schema) -> dict[str, Any]:
    """The fields that are set."""
    fields = {key: getattr(schema, key) for key in KEYS}
    return {key: value for key, value in fields.items() if value not in (None, [], {})}


def scales_of(schema: Schema) -> dict[str, str]:
    """The scale of every column that has one."""
    return {name: scale for scale in SCALES for name in getattr(schema, scale)}


def roles_of(schema: Schema) -> dict[str, str]:
    """Each column with a role or without a use, and the key that says so."""
    keys = ("ignore", "post_treatment", "describe")
    unused = {name: key for key in keys for name in getattr(schema, key)}
    roles = {name: role for role in ROLES if (name := getattr(schema, role)) is not None}
    # A column that only orders the rows keeps the key that leaves it out.
    ordering = (schema.time, schema.visit)
    return unused | roles | {name: key for name, key in unused.items() if name in ordering}


def held_out(schema: Schema) -> set[str]:
    """The columns that are not features. A group is one only if it also has a scale."""
    names = {name for name, role in roles_of(schema).items() if role not in FEATURE_ROLES}
    names -= {schema.group} & scales_of(schema).keys()
    if isinstance(schema.competing, str):  # it names a column, or else a label
        names.add(schema.competing)
    return names | set(schema.ignore) | (set(schema.image) - schema.models.keys())


def levels_of(schema: Schema, name: str) -> Sequence[Level] | None:
    """The levels that the schema lists for a column, if it does."""
    for scale in SCALES:
        columns = getattr(schema, scale)
        if isinstance(columns, dict) and name in columns:
            return columns[name]  # type: ignore[no-any-return]
    return None


def missing_of(schema: Schema, name: str) -> tuple[Level, ...]:
    codes = schema.missing
    return tuple(codes.get(name, ()) if isinstance(codes, Mapping) else codes)


def with_missing(
    schema: Schema, codes: Mapping[str, Sequence[Level]], names: Sequence[str]
) -> Schema:
    """A copy with more missing codes for some of the columns `names`."""
    if not any(codes.values()):
        return schema
    before = schema.missing if isinstance(schema.missing, Mapping) else {}
    merged = {
        name: list(dict.fromkeys([*missing_of(schema, name), *codes.get(name, ())]))
        for name in (*names, *before)
    }
    return dataclasses.replace(
        schema, missing={n: listed for n, listed in merged.items() if listed}
    )


def with_guessed(
    schema: Schema, codes: Mapping[str, Sequence[Level]], names: Sequence[str]
) -> Schema:
    """As `with_missing`, for codes that nobody declared. No imputer overwrites those."""
    more = {name: listed for name, listed in codes.items() if listed}
    if not more:
        return schema
    before = schema.guessed_codes
    guessed = {name: [*before.get(name, ()), *more.get(name, ())] for name in (*before, *more)}
    return dataclasses.replace(with_missing(schema, more, names), guessed_codes=guessed)


def without_guessed(schema: Schema, name: str) -> tuple[Level, ...]:
    """The column's missing codes that are declared, or spelled as missing."""
    guessed = schema.guessed_codes.get(name, ())
    return tuple(code for code in missing_of(schema, name) if code not in guessed)


def with_formats(schema: Schema, formats: Mapping[str, str], names: Sequence[str]) -> Schema:
    """A copy with these formats for some of the columns `names`."""
    if all(format_of(schema, name) == text_format for name, text_format in formats.items()):
        return schema
    before = schema.formats or {}
    before = dict.fromkeys(names, before) if isinstance(before, str) else before
    return dataclasses.replace(schema, formats={**before, **formats})


def format_of(schema: Schema, name: str) -> str | None:
    return schema.formats.get(name) if isinstance(schema.formats, Mapping) else schema.formats


def members(columns: Sequence[str] | str, names: Sequence[str]) -> list[str]:
    """The columns of a view or a vector, which is a list or a prefix."""
    return [n for n in names if n.startswith(columns)] if isinstance(columns, str) else [*columns]


def with_scales(
    schema: Schema,
    scales: Mapping[str, str],
    levels: Mapping[str, Sequence[Level] | None] | None = None,
    **changes: Any,
) -> Schema:
    """A copy in which each column of `scales` has that scale, or "ignore", whatever it had."""
    fields: dict[str, Any] = {}
    for key in (*SCALES, "ignore", "post_treatment"):
        names = [name for name in getattr(schema, key) if scales.get(name, key) == key]
        names = list(dict.fromkeys(names + [name for name in scales if scales[name] == key]))
        fields[key] = names
        if key in SCALES and SCALES[key].has_levels:
            fields[key] = {n: (levels or {}).get(n) or levels_of(schema, n) for n in names}
    for key in ("baseline", "subgroups", "describe", "keep"):
        fields[key] = [name for name in getattr(schema, key) if scales.get(name) != "ignore"]
    if schema.id is not None and scales.get(schema.id, "ignore") != "ignore":
        fields["id"] = None
    return dataclasses.replace(schema, **{**fields, **changes})


def left_out(schema: Schema) -> dict[str, str]:
    """Each column of an inferred schema that is neither a feature nor the target, and why."""
    outcome = {schema.target, schema.event, schema.entry, schema.competing}
    unused = held_out(schema) - outcome - set(schema.describe)
    return {name: reason for name, reason in schema.reasons.items() if name in unused}


def left_out_by_reason(schema: Schema) -> dict[str, list[str]]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in left_out(schema).items():
        by_reason.setdefault(reason, []).append(name)
    return by_reason


def read_column(frame: Frame, schema: Schema, name: str, scale: str) -> Labels | FloatVector:
    """One column on a scale, under the schema's missing codes and formats."""
    cells = SCALES[scale].read(frame[name], missing_of(schema, name), format_of(schema, name))
    if scale == "image" and name in schema.models and isinstance(cells, Labels):
        return image_files(frame, name, cells)
    return cells


def target_scale(schema: Schema) -> str:
    """The scale on which the schema's task reads its target."""
    return _TARGET_SCALES.get(str(schema.task), "nominal")


def has_numeric_target(schema: Schema) -> bool:
    return schema.task in ("regression", "count", "amount")


def read_exposure(frame: Frame, schema: Schema) -> FloatVector | None:
    """The schema's exposure, with NaN where it is missing, or None if the frame lacks it."""
    name = schema.exposure
    if name is None or name not in frame:
        return None
    return frame[name].numbers(missing_of(schema, name), format_of(schema, name))
