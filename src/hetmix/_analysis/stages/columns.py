"""How each input column was read, and what it holds."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.job import Job
from hetmix._checks import Finding
from hetmix._schema import Schema, Tags, held_out, roles_of, scales_of
from hetmix._space import common_tags
from hetmix._stream import Distribution
from hetmix._table import Column, Table, note_on_copies
from hetmix._utils import FloatVector, in_threads, note

_N_TAGS = 5


@dataclass(frozen=True)
class ColumnSummary:
    """One input column. `role` is "feature" or a key of the schema.

    A column that was read has its `column`, and either `quartiles` or the `shares` of its levels or
    commonest tags. `n_levels` counts the levels that occur, including those that `shares` omits.
    """

    name: str
    scale: str
    role: str
    n_missing: int
    column: Column | None = None
    quartiles: FloatVector | None = None
    shares: pd.Series | None = None
    n_levels: int = 0


@dataclass(frozen=True)
class ColumnSummaries:
    schema: Schema
    columns: list[ColumnSummary]

    def summary(self) -> dict[str, Any]:
        return {
            "n_columns": len(self.columns),
            "scales": {line.name: line.scale for line in self.columns},
            "reasons": {line.name: self.schema.reasons[line.name] for line in self.columns},
            "n_missing": {line.name: line.n_missing for line in self.columns},
        }


def run(job: Job) -> ColumnSummaries:
    schema = job.schema
    table = job.study.table
    scales = scales_of(schema)
    roles = roles_of(schema)
    others = held_out(schema) | {schema.treatment}
    typed = {column.name: column for column in table.columns if column.name != schema.group}
    of_columns = in_threads(partial(_values, table), typed.values(), worth=table.is_large)
    values = dict(zip(typed, of_columns, strict=True))
    lines = []
    for name, n_missing in job.census.n_missing.items():
        role = roles.get(name, "ignore") if name in others else "feature"
        scale = scales.get(name, "ignore")
        lines.append(ColumnSummary(name, scale, role, int(n_missing), **values.get(name, {})))

    half = job.census.sizes.sum() / 2
    sparse = [line.name for line in lines if line.role == "feature" and line.n_missing > half]
    if sparse:
        job.warn(Finding("mostly missing", tuple(sparse)))
    if schema.group is None and table.groups is not None:
        note(note_on_copies(table))
    return ColumnSummaries(schema, lines)


def _values(table: Table, column: Column) -> dict[str, Any]:
    """The fields of a `ColumnSummary` that tell of the values. Extremes would be single rows'."""
    weights = table.row_weights() * ~table.is_missing(column.name)
    if not weights.any():
        return {}
    values = table[column.name]
    if isinstance(column.kind, Tags):
        tags, ticks = common_tags(table, column.name, _N_TAGS)
        return {"column": column, "shares": pd.Series(weights @ ticks / weights.sum(), tags)}
    if column.has_numbers:
        quartiles = Distribution.of(values, table.weights).quantiles(np.arange(1, 4) / 4)
        return {"column": column, "quartiles": quartiles}
    if column.has_levels:
        sizes = np.bincount(np.maximum(values, 0), weights, len(column.levels))
        shares = pd.Series(sizes / sizes.sum(), list(map(str, column.levels)))
        return {"column": column, "shares": shares, "n_levels": np.count_nonzero(sizes)}
    return {}
