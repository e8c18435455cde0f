"""A trial's baseline table, with one row counted for each person."""

from dataclasses import replace

import numpy as np

from hetmix._analysis.job import Job
from hetmix._analysis.paper_tables.baseline import (
    Baseline,
    can_describe,
    one_row_each,
    written_out,
)
from hetmix._analysis.stages.treatment import trial_table
from hetmix._table import read_arms
from hetmix._utils import HetmixError

# A longer table is no longer read. `describe` has no limit.
_MAX_COLUMNS = 60


def run(job: Job) -> Baseline | None:
    schema = job.schema
    if schema.treatment is None:
        return None
    table = trial_table(job)
    try:
        arms = read_arms(table, schema)
    except HetmixError:  # the treatment's stage has said what is wrong
        return None
    roles = (schema.treatment, schema.target, schema.visit)
    columns = [c for c in table.columns if can_describe(c) and c.name not in roles]
    columns = [c for c in columns if c.name in schema.baseline or not schema.baseline]
    named = (*schema.baseline, *schema.subgroups)
    columns.sort(key=lambda column: column.name not in named)
    if len(arms.labels) < 2 or not columns:
        return None
    rows = np.flatnonzero(arms.codes >= 0)
    people, their_arms = one_row_each(
        table.take(rows), replace(arms, codes=arms.codes[rows]), schema
    )
    is_of_first_rows = people.n_rows < len(rows)
    people = replace(people, columns=tuple(columns[:_MAX_COLUMNS]))
    people, their_arms = written_out(people, their_arms, schema)
    return replace(
        Baseline.of(people, their_arms, schema.column_labels),
        n_omitted=max(len(columns) - _MAX_COLUMNS, 0),
        has_unnamed=any(column.name not in named for column in columns),
        is_of_first_rows=is_of_first_rows,
    )
