"""What was read: how each column was understood, and what it holds."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hetmix._report.section import (
    Listing,
    Section,
)
from hetmix._report.values import format_values
from hetmix._schema import Schema, left_out_by_reason, left_out_sentence
from hetmix._utils import (
    count,
    format_percent,
    listing,
)

if TYPE_CHECKING:
    from hetmix._analysis.stages.columns import ColumnSummaries, ColumnSummary

_ROLES = {"id": "identifier", "ignore": "ignored", "post_treatment": "post-treatment"}
_MAX_LINES = 150
_MAX_REASONS = 4


def sections(result: ColumnSummaries) -> list[Section]:
    schema = result.schema
    lines = result.columns
    values = pd.DataFrame(
        {
            "column": [line.name for line in lines],
            "scale": [line.scale for line in lines],
            "use": [_ROLES.get(line.role, line.role) for line in lines],
            "reason": [schema.reasons[line.name] for line in lines],
            "n_missing": [line.n_missing for line in lines],
            "summary": list(map(_values, lines)),
        }
    )
    is_feature = values["use"] == "feature"
    ordering = {schema.time: " (time)", schema.visit: " (visit)"}
    scales = pd.Series([line.scale + ordering.get(line.name, "") for line in lines])
    shown = pd.DataFrame(
        {
            "Column": values["column"],
            "Taken as": scales.where(is_feature, values["use"]),
            "Why": values["reason"],
            "Missing": [f"{line.n_missing:,}" if line.n_missing else "–" for line in lines],
            "Values": values["summary"],
        }
    )
    if schema.column_labels:
        labels = [schema.column_labels.get(line.name, "") for line in lines]
        values.insert(1, "label", labels)
        shown.insert(1, "Label", labels)
    caption = ""
    if len(lines) > _MAX_LINES:
        features_last = np.argsort(is_feature.to_numpy(), kind="stable")
        shown = shown.iloc[np.sort(features_last[:_MAX_LINES])]
        caption = f"{_MAX_LINES} of {len(lines):,} columns. All are in tables/columns.csv."
    table = Listing("columns", values, shown, caption)
    return [Section("columns", "What was read", _left_out(schema), [table])]


def _values(line: ColumnSummary) -> str:
    if line.column is not None and line.quartiles is not None:
        low, median, high = format_values(line.column, line.quartiles)
        if line.quartiles[0] == line.quartiles[-1]:
            return f"{median} in at least half"
        return f"median {median}; middle half {low} to {high}"
    if line.column is None or line.shares is None:
        return ""
    shares = line.shares
    if line.column.is_nominal:
        shares = shares.sort_values(ascending=False, kind="stable")
    parts = [f"{label} ({format_percent(share)})" for label, share in shares.items()]
    if line.n_levels > len(shares):
        others = count(line.n_levels - len(shares), "other level")
        parts.append(f"{others} ({format_percent(1 - shares.sum())})" if parts else "not shown")
    return ", ".join(parts)


def _left_out(schema: Schema) -> list[str]:
    """The columns that reach no model, those with one reason together."""
    by_reason = {
        r: names for r, names in left_out_by_reason(schema).items() if names != [schema.group]
    }
    sentences = [left_out_sentence(schema, names, reason, 6) for reason, names in by_reason.items()]
    if len(sentences) > _MAX_REASONS:
        rest = [name for names in list(by_reason.values())[_MAX_REASONS - 1 :] for name in names]
        sentences[_MAX_REASONS - 1 :] = [f"Also left out: {listing(rest, 12)}."]
    if schema.group is not None:
        reason = schema.reasons[schema.group]
        sentences.insert(0, left_out_sentence(schema, [schema.group], reason, 1))
    return sentences
