"""Check that a schema and a table agree."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

from hetmix._parse import Frame, Labels, RawColumn, find_order, match_levels
from hetmix._schema.queries import held_out, members, roles_of, scales_of, with_scales
from hetmix._utils import UNSEEN, HetmixError, Level, listing, name_key, quote, warn

if TYPE_CHECKING:
    from hetmix._schema.schema import Schema


def check_columns(schema: Schema, frame: Frame) -> None:
    """Require all the columns that the schema names."""
    for key in ("views", "vectors"):
        for title, columns in getattr(schema, key).items():
            if not members(columns, frame.names):
                raise HetmixError(f"No column belongs to {quote(title)} in the schema's {key}.")
    for name, key in _named(schema, frame).items():
        frame.require(name, f", which is given as {key}")


def for_columns(schema: Schema, frame: Frame) -> Schema:
    """The schema without the features that a step of a pipeline does not receive.

    A name that differs from an unnamed column's only by a slip is still an error.
    """
    named = _named(schema, frame)
    absent = [name for name in named if name not in frame]
    if not absent:
        return schema
    unnamed = {name_key(name): name for name in frame.names if name not in named}
    for name in absent:
        digits = re.findall(r"\d+", name)
        alike = [key for key in unnamed if re.findall(r"\d+", key) == digits]
        if name_key(name) in unnamed:
            frame.require(name, f", which is given as {named[name]}")
        elif near := get_close_matches(name_key(name), alike, 1, 0.8):
            warn(
                f"The table has no column {quote(name)}, which is given as {named[name]}. If "
                f"{quote(unnamed[near[0]])} was meant, correct the schema."
            )
    if schema.group in absent:
        warn(f"The group {quote(schema.group)} is not in this table, so rows count as independent.")
    gone = set(absent) - held_out(schema) - {schema.treatment}
    sets: dict[str, Any] = {"views": {}, "vectors": {}}
    for key, kept in sets.items():
        for title, columns in getattr(schema, key).items():
            present = [name for name in members(columns, frame.names) if name in frame]
            if present:
                kept[title] = columns if isinstance(columns, str) else present
    return with_scales(schema, dict.fromkeys(gone, "ignore"), **sets)


def _named(schema: Schema, frame: Frame) -> dict[str, str]:
    """Each column that the schema names, with one of the keys that do."""
    named = {
        name: key for key in ("keep", "baseline", "subgroups") for name in getattr(schema, key)
    }
    for key in ("missing", "formats", "models"):
        if isinstance(by_column := getattr(schema, key), Mapping):
            named |= dict.fromkeys(by_column, key)
    for key in ("views", "vectors"):
        for columns in getattr(schema, key).values():
            named |= dict.fromkeys(members(columns, frame.names), key)
    return named | scales_of(schema) | roles_of(schema)


def check_levels(raw: RawColumn, cells: Labels, declared: Sequence[Level] | None) -> None:
    """Require every value of a training column to be among the levels that the schema lists."""
    if declared is None:
        return
    unlisted = match_levels(cells.values, declared) == UNSEEN
    if not unlisted.any():
        return
    rows = cells.spread(unlisted, False)
    if rows.any():
        row = int(rows.argmax())
        raise raw.error(
            row,
            f"{quote(cells.values[cells.codes[row]])} is not among the schema's levels "
            f"({listing(declared, 8)}). Add it to them, or to the missing codes.",
        )


def ordinal_order(raw: RawColumn, labels: list[Level], missing: Sequence[Level]) -> list[Level]:
    """The order of an ordinal column whose levels the schema does not list."""
    if raw.kind == "ordered":
        return list(raw.labels(missing).values)
    order = find_order(labels)
    if order is not None:
        return order
    if len(labels) <= 2:
        return sorted(labels, key=str)
    raise HetmixError(
        f"Column {quote(raw.name)} is ordinal, but the order of {listing(labels)} is not known. "
        f"List its levels from low to high in the schema, or with "
        f'--ordinal "{raw.name}=LOW,MIDDLE,HIGH".'
    )
