"""`describe`: the baseline table of a paper, as a frame or a file."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.doubtful_codes import inferred_for_summary
from hetmix._analysis.paper_tables.baseline import (
    MAX_LEVELS,
    Baseline,
    LevelTotals,
    can_describe,
    one_row_each,
    written_out,
)
from hetmix._analysis.paper_tables.files import check_ending, opened, write_table
from hetmix._checks import stacked_imputations
from hetmix._parse import Frame
from hetmix._report import baseline_frames, baseline_notes, baseline_page, without_repeats
from hetmix._schema import Schema, infer_with_doubts, left_out, note_left_out, with_roles
from hetmix._table import fit_rows, read_arms
from hetmix._utils import HetmixError, Level, Outputs, listing, note, quote, silenced
from hetmix.trial import with_visit


def describe(
    data: Any,
    by: str | None = None,
    *,
    columns: Sequence[str] | None = None,
    control: Level | None = None,
    p_values: bool = False,
    formatted: bool = True,
    schema: Any = None,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
) -> pd.DataFrame:
    """The baseline table of a paper: each column's figures, by arm and overall.

    Levels get counts and percentages. A number gets its mean and SD or, if it is skewed, its median
    and quartiles. Missing values are counted, and each arm is compared with the control by its
    standardised difference (SMD). Identifiers, free text and the schema's target are left out.
    Where a person's rows are visits, only the first counts.

    Parameters
    ----------
    data : table or path
        A pandas, polars or Arrow table, or a file for `read_table`.
    by : str, optional
        The column of the arms, by default the schema's `treatment`.
    columns : list of str, optional
        The columns to describe, in order. By default, the schema's `baseline`, or else all.
    control : label, optional
        The arm that comes first. By default the schema's, or one that is named like a control.
    p_values : bool, default False
        Also test each column. Between randomised arms, any difference is known to be chance.
    formatted : bool, default True
        False gives the unrounded figures instead, with a line for each column, level and arm.
        Dates are then seconds since 1970.
    schema : Schema, dict or path, optional
        Columns that it does not name are inferred. Its `column_labels` name the lines, and its
        `weight` is honoured. Under frequency weights, n counts the people.
    out : str or path, optional
        Also write the table, as .csv, .html or .xlsx. No text becomes a formula or markup.
    force : bool, default False
        Replace a file that was edited, or that hetmix did not write.

    Returns
    -------
    DataFrame
        Text, indexed by characteristic and level, with a column for each arm.

    See Also
    --------
    analyze : Gives this table beside a trial's effects.

    Examples
    --------
    >>> import pandas as pd
    >>> trial = pd.DataFrame({"arm": ["placebo", "drug"] * 4, "kg": [61, 72, 80, 64.5] * 2})
    >>> describe(trial, by="arm").loc["kg"]  # doctest: +NORMALIZE_WHITESPACE
                   placebo        drug     Overall   SMD
    Level
    mean (SD)  70.5 (11.0)  68.2 (4.3)  69.4 (7.8)  0.27
    """
    frame, given, outputs = opened(data, schema, out, force)
    given = with_roles(given, {"control": control}) if by is None else by_column(given, by, control)
    return described(frame, given, columns, p_values, formatted, outputs)


def by_column(schema: Schema, by: str, control: Level | None) -> Schema:
    """The schema with that column as the arm, whatever its role was."""
    if not isinstance(by, str):
        raise HetmixError(f"by takes the name of one column, not a {type(by).__name__}.")
    if by == schema.event:
        schema = with_roles(schema, {"ignore": schema.target})
    return with_roles(schema, {"treatment": by, "control": control})


def described(
    frame: Frame,
    given: Schema,
    columns: Sequence[str] | None,
    has_p_values: bool,
    is_formatted: bool,
    outputs: Outputs | None,
) -> pd.DataFrame:
    """What `describe` returns, after writing any output."""
    check_ending(outputs)
    _check_not_stacked(frame, given)
    baseline = _baseline(frame, given, [columns] if isinstance(columns, str) else columns)
    if has_p_values and baseline.n_arms < 2:
        raise HetmixError("A p-value compares arms. Name their column with --by (in Python: by).")
    if has_p_values and not (baseline.table.groups is None and baseline.table.weights is None):
        raise HetmixError("The tests take rows as independent and unweighted, and these are not.")
    if has_p_values:
        baseline = baseline.with_p_values()
    values, shown = baseline_frames(baseline)
    if outputs is not None:
        printed = without_repeats(shown) if is_formatted else values
        sheets = {"baseline": [printed, *baseline_notes(baseline)]}
        page = partial(baseline_page, baseline, printed, frame.title, given.treatment)
        write_table(outputs, shown if is_formatted else values, sheets, page)
    return shown.set_index(list(shown.columns[:2])) if is_formatted else values


def _check_not_stacked(frame: Frame, given: Schema) -> None:
    stack = stacked_imputations(frame, given)
    if stack is not None and not stack.is_doubtful:
        name = quote(stack.columns[0])
        raise HetmixError(
            f"The table looks like {len(stack.rows)} imputations, numbered by {name}, which "
            f"together count each person {len(stack.rows)} times. Describe the table from before "
            f"the imputation. To describe all these rows, pass --keep {name} (in a schema: keep)."
        )


def _baseline(frame: Frame, given: Schema, columns: Sequence[str] | None) -> Baseline:
    for name in (*(columns or ()), *filter(None, [given.treatment])):
        frame.require(name, "")
    if columns is not None:
        if given.target in columns or given.event in columns:
            given = replace(given, target=None, event=None, task=None, positive_class=None)
        # A named column is described even if a guess would leave it out.
        with silenced():
            unused = left_out(infer_with_doubts(frame, given, None)[0])
        given = with_roles(
            given, {"keep": [name for name in dict.fromkeys(columns) if name in unused]}
        )
    schema = inferred_for_summary(frame, given, None, columns or frame.names)
    if columns is None:
        note_left_out(schema)
    if columns is None and schema.baseline:
        columns = schema.baseline
    schema = with_visit(frame, schema)
    table = fit_rows(frame, schema).tables.whole()
    arms = None if schema.treatment is None else read_arms(table, schema)
    if schema.visit is not None:
        table, arms = one_row_each(table, arms, schema)
    by_name = {c.name: c for c in table.columns if c.name not in (schema.treatment, schema.visit)}
    wanted = [by_name[name] for name in dict.fromkeys(columns or by_name) if name in by_name]
    if others := [c.name for c in wanted if not can_describe(c)]:
        note(f"Left out {listing(others)}: only levels, numbers and tags are described.")
    table = replace(table, columns=tuple(c for c in wanted if c.name not in others))
    is_of_first_rows = table.n_rows < frame.n_rows
    baseline = Baseline.of(*written_out(table, arms, schema), schema.column_labels)
    lines = [
        replace(line, blocks=list(map(_commonest, line.blocks)))
        for line in baseline.characteristics
    ]
    return replace(baseline, characteristics=lines, is_of_first_rows=is_of_first_rows)


def _commonest(block: Any) -> Any:
    """Counts of the levels that occur, with those beyond the commonest pooled."""
    if not isinstance(block, LevelTotals):
        return block
    if len(block.names) > MAX_LEVELS:
        block = block.pooled(np.ones(len(block.names), bool))
    return block.without(np.zeros(len(block.counts), bool))
