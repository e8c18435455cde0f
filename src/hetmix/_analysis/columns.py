"""Describe each input column, and warn of those that need a second look."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hetmix._analysis.privacy import Pooled, has_enough_people, shown_numbers, tags_may_be_shown
from hetmix._report import Listing, Paragraph, Part, Points, Section, percent
from hetmix._schema import (
    Schema,
    Tags,
    held_out,
    left_out_by_reason,
    roles_of,
    scales_of,
)
from hetmix._space import common_tags
from hetmix._stream import Distribution
from hetmix._table import MIN_PEOPLE, Column, Table, may_be_summarised, n_people
from hetmix._utils import FloatVector, count, listing, quote

_USES = {"id": "identifier", "ignore": "ignored", "post_treatment": "post-treatment"}
_MAX_LINES = 150
_MAX_REASONS = 4


@dataclass(frozen=True)
class ColumnLine:
    """How one input column was understood. `use` is "feature" or a role."""

    name: str
    scale: str
    use: str
    reason: str
    n_missing: int
    summary: str


def column_lines(
    missing_counts: Mapping[str, int], schema: Schema, table: Table
) -> list[ColumnLine]:
    """A line for each counted column. `table` holds the features and the target."""
    scales, roles, unused = scales_of(schema), roles_of(schema), held_out(schema)
    typed = {column.name: column for column in table.columns}
    lines = []
    for name, n_missing in missing_counts.items():
        use = "feature"
        if name in unused or name == schema.treatment:
            role = roles.get(name, "ignore")  # images without a model have none
            use = _USES.get(role, role)
        is_shown = name in typed and name != schema.group
        summary = _summary(table, typed[name]) if is_shown else ""
        scale = scales.get(name, "ignore")
        lines.append(ColumnLine(name, scale, use, schema.reasons[name], n_missing, summary))
    return lines


def columns_section(lines: list[ColumnLine], schema: Schema, notes: Sequence[str]) -> Section:
    values = pd.DataFrame(map(vars, lines)).rename(columns={"name": "column"})
    is_feature = values["use"] == "feature"
    shown = pd.DataFrame(
        {
            "Column": values["column"],
            "Taken as": values["scale"].where(is_feature, values["use"]),
            "Why": values["reason"],
            "Missing": [f"{line.n_missing:,}" if line.n_missing else "–" for line in lines],
            "Values": values["summary"],
        }
    )
    if schema.column_labels:
        labels = [schema.column_labels.get(line.name, "") for line in lines]
        values.insert(1, "label", labels)
        shown.insert(1, "Label", labels)
    advice = "If a column was misunderstood, correct schema.json and pass it back with --schema."
    parts: list[Part] = [Paragraph(advice), *([Points(notes)] if notes else [])]
    caption = ""
    if len(lines) > _MAX_LINES:
        shown = shown.iloc[np.sort(np.argsort(is_feature.to_numpy(), kind="stable")[:_MAX_LINES])]
        caption = f"{_MAX_LINES} of {len(lines):,} columns. All are in tables/columns.csv."
    parts.append(Listing("columns", values, shown, caption))
    return Section("columns", "What was read", _left_out(schema), parts)


def _left_out(schema: Schema) -> list[str]:
    """The columns that reach no model, those with one reason together."""
    by_reason = {
        r: names for r, names in left_out_by_reason(schema).items() if names != [schema.group]
    }
    said = [f"Left out {listing(names, 6)}: {reason}." for reason, names in by_reason.items()]
    if len(said) > _MAX_REASONS:
        rest = [name for names in list(by_reason.values())[_MAX_REASONS - 1 :] for name in names]
        said[_MAX_REASONS - 1 :] = [f"Also left out: {listing(rest, 12)}."]
    if schema.group is not None:
        reason = schema.reasons[schema.group]
        said.insert(0, f"The group is {quote(schema.group)}: {reason}.")
    return said


def _summary(table: Table, column: Column) -> str:
    """Quartiles rather than extremes, which belong to single rows."""
    weights = table.row_weights() * ~table.is_missing(column.name)
    if isinstance(column.kind, Tags):
        return _common_tags(table, column.name, weights)
    if column.has_items or not has_enough_people(table, weights):
        return ""
    if column.has_numbers:
        if (
            not may_be_summarised(table, table[column.name], weights)
            and n_people(table, weights) < 4 * MIN_PEOPLE
        ):
            return ""  # among so few, a quartile may be the one odd value
        quartiles = Distribution.of(table[column.name], weights).quantiles(np.arange(1, 4) / 4)
        low, median, high = shown_numbers(column, quartiles)
        return f"median {median}; middle half {low} to {high}"
    n_occurring = len(np.unique(table[column.name][weights > 0]))
    pooled = Pooled.of(table, column, 5 if n_occurring <= 5 else 3)
    shares = pooled.shares(weights)
    order = np.arange(pooled.n_named)
    if column.is_nominal:
        order = np.argsort(-shares[order], kind="stable")
    parts = [f"{pooled.names[index]} ({percent(shares[index])})" for index in order]
    if n_occurring > pooled.n_named:
        others = count(n_occurring - pooled.n_named, "other level")
        parts.append(f"{others} ({percent(shares[pooled.n_named])})" if parts else "not shown")
    return ", ".join(parts)


def _common_tags(table: Table, name: str, weights: FloatVector) -> str:
    tags, ticks = common_tags(table, name, 5)
    shares, are_shown = weights @ ticks / weights.sum(), tags_may_be_shown(table, name, tags)
    return ", ".join(f"{tags[at]} ({percent(shares[at])})" for at in np.flatnonzero(are_shown))


def column_warnings(lines: list[ColumnLine], n_rows: int) -> list[str]:
    used = [line for line in lines if line.use == "feature"]
    sparse = [line.name for line in used if line.n_missing > n_rows / 2]
    if not sparse:
        return []
    return [
        f"More than half of the values are missing in {listing(sparse)}. Whether a value is "
        "there can count in a prediction, but does not shape the clusters."
    ]
