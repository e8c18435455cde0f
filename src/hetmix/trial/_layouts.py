"""Find a trial's visits, and stop at a layout that needs a role which nobody named."""

from dataclasses import replace

import numpy as np

from hetmix._checks import unnamed_layout, visit_column
from hetmix._parse import Frame
from hetmix._schema import Schema
from hetmix._table import Outcome
from hetmix._utils import BoolArray, note, quote, warn
from hetmix.trial._design import DesignError

_QUESTIONS = {
    "stacked imputations": "The table looks like {n_tables} imputations of one trial, numbered by "
    "{column}. Taken together they would count each person {n_tables} times. Analyse each on its "
    "own and combine the estimates with hetmix.impute.pool, or analyse the table from before the "
    "imputation. If {column} means something else, pass --keep {column}.",
    "clusters within arms": "The same labels of {column} occur in several arms. If whole clusters "
    "were randomised, and are numbered anew in each arm, their rows are not independent. Give each "
    "cluster a label of its own, or pass --group {column}, which is valid either way. If each "
    "label is one centre in which people were randomised, you may pass --baseline {column} or "
    "--keep {column} instead.",
}


def check_layout(frame: Frame, schema: Schema, outcome: Outcome, has_outcome: BoolArray) -> None:
    """Raise if the rows that have the `outcome` are in a layout that the schema does not name."""
    rows = frame if has_outcome.all() else frame.take(np.flatnonzero(has_outcome))
    finding = unnamed_layout(rows, schema, outcome)
    if finding is not None:
        fields = {**finding.figures, "column": quote(finding.columns[0])}
        raise DesignError(_QUESTIONS[finding.code].format_map(fields))


def with_visit(frame: Frame, schema: Schema) -> Schema:
    """The schema with its `visit`, if it has none and a person's rows plainly are visits."""
    is_open = schema.visit is None and schema.event is None and schema.entry is None
    finding = visit_column(frame, schema) if is_open else None
    if finding is None:
        return schema
    name = finding.columns[0]
    if finding.code == "irregular visits":
        warn(
            f"The rows of one person or group differ in {quote(name)}, and the effect is an "
            "average over all of them. For the effect at each planned visit, name a column of "
            "those with --visit."
        )
        return schema
    note(
        f"{quote(name)} is taken as the visit, as each person has one row for each of its values. "
        f"For one effect over all rows, pass --keep {quote(name)}."
    )
    return replace(schema, visit=name)
