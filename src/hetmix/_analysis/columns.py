"""Describe each input column, and warn of those that need a second look."""

from collections.abc import Mapping

import numpy as np

from hetmix._analysis.privacy import Pooled, has_enough_people, shown_numbers
from hetmix._report import ColumnLine, percent
from hetmix._schema import Schema, held_out, roles_of, scales_of
from hetmix._stream import Distribution
from hetmix._table import Column, Table
from hetmix._utils import count, listing

_USES = {"id": "identifier", "ignore": "ignored", "post_treatment": "post-treatment"}


def column_lines(
    missing_counts: Mapping[str, int], schema: Schema, table: Table, unlinked: set[str]
) -> list[ColumnLine]:
    """A line for each counted column. `table` holds the features and the target."""
    scales, roles, unused = scales_of(schema), roles_of(schema), held_out(schema)
    typed = {column.name: column for column in table.columns}
    lines = []
    for name, n_missing in missing_counts.items():
        use = "unlinked" if name in unlinked else "feature"
        if name in unused or name == schema.treatment:
            use = _USES.get(roles[name], roles[name])
        is_shown = name in typed and name != schema.group
        summary = _summary(table, typed[name]) if is_shown else ""
        scale = scales.get(name, "ignore")
        lines.append(ColumnLine(name, scale, use, schema.reasons[name], n_missing, summary))
    return lines


def _summary(table: Table, column: Column) -> str:
    """Quartiles rather than extremes, which belong to single rows."""
    weights = table.row_weights() * ~table.is_missing(column.name)
    if column.has_items or not has_enough_people(table, weights):
        return ""
    if column.has_numbers:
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
        others = count(n_occurring - pooled.n_named, "other level" if parts else "rare level")
        parts.append(f"{others} ({percent(shares[pooled.n_named])})")
    return ", ".join(parts)


def column_warnings(lines: list[ColumnLine], n_rows: int) -> list[str]:
    used = [line for line in lines if line.use in ("feature", "unlinked")]
    sparse = [line.name for line in used if line.n_missing > n_rows / 2]
    if not sparse:
        return []
    return [
        f"More than half of the values are missing in {listing(sparse)}. Whether a value is "
        "there counts as information, and can shape the clusters."
    ]
