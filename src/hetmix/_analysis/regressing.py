"""`regression_table`: each column's difference or ratio, as a frame or a file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.screening import screened
from hetmix._analysis.stages.regression import Coefficients, coefficients
from hetmix._analysis.task_choice import are_few_whole_numbers, with_chosen_task
from hetmix._checks import likely_time
from hetmix._io import read_table, write_tables, write_workbook
from hetmix._parse import Frame, as_frame, in_one_order, name_heuristics
from hetmix._report import (
    regression_cautions,
    regression_notes,
    regression_page,
    regression_shown,
)
from hetmix._schema import (
    Schema,
    as_schema,
    ask_about_codes,
    held_out,
    infer_with_doubts,
    left_out,
    missing_of,
    note_left_out,
    roles_of,
    scales_of,
    with_roles,
    with_scales,
)
from hetmix._table import (
    Study,
    Table,
    event_and_time,
    fit_rows,
    note_on_copies,
    observed_outcome,
    with_people,
)
from hetmix._utils import (
    HetmixError,
    IntVector,
    Level,
    Outputs,
    count,
    listing,
    note,
    quote,
    silenced,
    warn,
)

_ENDINGS = (".csv", ".html", ".xlsx")
# The column that numbers stacked imputations, and the one that numbers their rows, as written by
# `hetmix impute`, R's mice, Stata, SAS and SPSS. The number 0 marks the table with its gaps.
_STACKS = {
    "imputation": "row",
    ".imp": ".id",
    "_mi_m": "_mi_id",
    "_Imputation_": None,
    "Imputation_": None,
}
# A name with one of these words numbers imputations only if its copies are alike.
_IMPUTATION_WORDS = name_heuristics.WORD_LISTS["trial"]["imputation"]


@in_one_order
def regression_table(
    X: Any,
    y: Any = None,
    schema: Any = None,
    *,
    columns: Sequence[str] | None = None,
    reference: Mapping[str, Level] | None = None,
    robust: bool = False,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
) -> pd.DataFrame:
    """Each column's difference or ratio, adjusted for the others, with its 95% interval.

    The model is unpenalised, and follows the outcome: least squares for a number, and logistic,
    Poisson, proportional odds or Cox regression. A number enters as a straight line, and each level
    is compared with a reference. Rows with a missing value are left out, with a warning. Stacked
    imputations, as `hetmix impute --imputations` writes them, are pooled by Rubin's rules. Rows
    that are copies count once, and in a time series the variance allows for serial correlation.

    Parameters
    ----------
    X : table or path
        A pandas, polars or Arrow table, or a file for `read_table`.
    y : array, frame or str, optional
        The outcome, or the name of its column in X. By default the schema's target. A censored time
        is a frame of the event and the time, as for `OccurrenceCox`.
    schema : Schema, dict or path, optional
        Columns that it does not name are inferred. Its `task`, `positive_class`, `group`, `weight`,
        `weight_kind`, `time`, `exposure`, `entry` and `competing` are honoured, and name columns
        of X.
    columns : list of str, optional
        The columns of the model, in order. By default, all that have no other role and do not give
        the outcome away (see `find_leaks`).
    reference : dict of str to label, optional
        A column's reference level. By default it is one that is named like a control, or the first.
    robust : bool, default False
        Always use a robust variance. Counts, amounts, groups and sampling weights get one anyway.
    out : str or path, optional
        Also write the table, as .csv, .html or .xlsx.
    force : bool, default False
        Replace a file that was edited, or that hetmix did not write.

    Returns
    -------
    DataFrame
        Indexed by column and level, as text; a number's level is "per unit". `estimate`, `low` and
        `high` are on the scale of the `measure`, so a ratio is given as the ratio. Then `p_value`,
        the `reference` level, and the `n` rows of the level. For a censored time, `p_proportional`
        tests that the ratio is constant over time. A level of fewer than five people has no line.

    See Also
    --------
    describe : The baseline table of a paper.
    hetmix.linear.OccurrenceClassifier : Shrunk curves, for prediction.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"smokes": ["no"] * 100 + ["yes"] * 100})
    >>> is_ill = [1] * 10 + [0] * 90 + [1] * 25 + [0] * 75
    >>> line = regression_table(X, is_ill).loc["smokes", "yes"]
    >>> print("{measure}: {estimate:.2f} ({low:.2f} to {high:.2f})".format(**line))
    odds ratio: 3.00 (1.36 to 6.64)
    """
    given = as_schema(schema)
    frame = as_frame(read_table(X, schema=given) if isinstance(X, str | os.PathLike) else X)
    paths = (frame.origin.get("path"), schema)
    inputs = [Path(path) for path in paths if isinstance(path, str | os.PathLike)]
    outputs = None if out is None else Outputs([Path(out)], inputs, force)
    target = y
    if not isinstance(y, str | None):
        frame, given = _with_outcome(frame, y, given)
        target = None
    columns = [columns] if isinstance(columns, str) else columns
    return regressed(frame, given, target, columns, reference or {}, robust, outputs).lines


def _with_outcome(frame: Frame, y: Any, given: Schema) -> tuple[Frame, Schema]:
    """One table of X and y, and the schema with y's roles. A column of y replaces its namesake."""
    is_record = isinstance(y, np.ndarray) and y.dtype.names is not None
    if is_record or np.ndim(y) != 2:
        name = given.target or getattr(y, "name", None)
        if not isinstance(name, str) or not name:
            name = "y" if "y" not in frame else "outcome of y"
        y = pd.DataFrame(y) if is_record else pd.DataFrame({name: pd.Series(y)})
    outcome = as_frame(pd.DataFrame(y).add_prefix("y") if isinstance(y, np.ndarray) else y)
    if outcome.n_rows != frame.n_rows:
        raise HetmixError(
            f"y has {count(outcome.n_rows, 'value')}, but X has {count(frame.n_rows, 'row')}."
        )
    roles = {"target": outcome.names[0]}
    if len(outcome.names) > 1:
        roles["event"], roles["target"] = event_and_time(outcome, given)
    kept = [index for index, name in enumerate(frame.names) if name not in outcome]
    names = (*(frame.names[index] for index in kept), *outcome.names)
    cells = [*map(frame.fetch, kept), *map(outcome.fetch, range(len(outcome.names)))]
    joined = replace(frame, names=names, fetch=cells.__getitem__, is_named=True)
    if given.target not in (None, roles["target"]):
        raise HetmixError(
            f"The schema's target is {quote(given.target)}, but y is {listing(outcome.names)}."
        )
    return joined, with_roles(given, roles)


def regressed(
    frame: Frame,
    given: Schema,
    target: str | None,
    columns: Sequence[str] | None,
    references: Mapping[str, Level],
    is_robust: bool,
    outputs: Outputs | None,
) -> Coefficients:
    """The fitted table, after writing any output."""
    if outputs is not None and outputs.paths[0].suffix.lower() not in _ENDINGS:
        raise HetmixError(f"The output {outputs.paths[0]} must end in .csv, .html or .xlsx.")
    for name in (*(columns or ()), *references):
        frame.require(name, "")
    imputations, given = _imputations(frame, given)
    first = frame if len(imputations) == 1 else frame.take(imputations[0])
    unscreened = _inferred(first, given, target, columns)
    schema = screened(first, unscreened) if columns is None else unscreened
    _note_guesses(schema, given, columns)
    schema = _with_task(first, schema, given)

    # The columns that are not in the model still tell copies from rows that are equal by chance.
    leaks = held_out(schema) - held_out(unscreened)
    also = (schema.target, *(name for name in columns or () if name in schema.describe))
    table = fit_rows(frame, unscreened, by_type=True, also=also).tables.whole()
    schema, table = _in_time(schema, table, imputations[0])
    names = _model_columns(table, schema, columns, leaks)
    studies = _complete_studies(frame, table, schema, names, imputations)
    copies = _copies(studies, schema)
    studies = [replace(study, table=_selected(study.table, names)) for study in studies]
    for name in references:
        if name not in studies[0].table.data or not studies[0].table.column(name).has_levels:
            raise HetmixError(f"{quote(name)} has no levels in this model, and so no reference.")
    if schema.treatment is not None and schema.control is not None:
        references = {schema.treatment: schema.control, **references}
    result = coefficients(studies, schema, references, is_robust, copies)
    if result.copies is not None:
        note(note_on_copies(replace(result.study.table, groups=result.copies)))
    for caution in regression_cautions(result):
        warn(caution)
    if outputs is not None:
        _write(result, frame.title, outputs)
    return result


def _imputations(frame: Frame, given: Schema) -> tuple[list[IntVector], Schema]:
    """The rows of each stacked imputation, or all rows; and the schema without their numbers."""
    for name in frame.names:
        is_named = name in _STACKS or name_heuristics.words_in(name) & _IMPUTATION_WORDS
        is_free = roles_of(given).get(name, "ignore") == "ignore" and name not in given.keep
        if not is_named or not is_free or frame[name].kind != "number":
            continue
        numbers = frame[name].numbers(())
        labels, sizes = np.unique(numbers[numbers > 0], return_counts=True)
        if len(labels) < 2 or (name not in _STACKS and np.ptp(sizes)):
            continue
        copies = [np.flatnonzero(numbers == label) for label in labels]
        if name not in _STACKS and not _are_alike(frame, copies):
            continue
        row_name = _STACKS.get(name)
        if np.ptp(sizes) and row_name not in frame:
            raise HetmixError(
                f"{quote(name)} seems to number stacked imputations, but they differ in length. "
                f"Keep the same rows in each or, if it is an ordinary column, pass --keep {name}."
            )
        helpers = [column for column in (name, row_name) if column in frame]
        return copies, with_roles(given, {"ignore": helpers})
    return [np.arange(frame.n_rows)], given


def _are_alike(frame: Frame, copies: list[IntVector]) -> bool:
    """Whether most columns agree, row by row, between the first two copies.

    Two rows agree by chance in a column of few values, so the agreement is Cohen's kappa.
    """
    kappas = []
    for name in frame.names:
        codes = (
            frame[name].labels().codes if frame[name].kind != "other" else np.zeros(frame.n_rows)
        )
        first, second = codes[copies[0]], codes[copies[1]]
        chance = (pd.Series(first).value_counts(normalize=True) ** 2).sum()
        if chance < 1:
            kappas.append(((first == second).mean() - chance) / (1 - chance))
    return bool(kappas and np.median(kappas) > 0.5)


def _inferred(
    frame: Frame, given: Schema, target: str | None, columns: Sequence[str] | None
) -> Schema:
    """The complete schema, in which no guess leaves out a column that the user names."""
    if columns is not None:
        with silenced():
            guess = infer_with_doubts(frame, given, target)[0]
        unused = left_out(guess).keys() - roles_of(given).keys()
        guessed = [name for name in dict.fromkeys(columns) if name in unused]
        given = with_roles(given, {"keep": guessed})
        if guess.group in guessed:  # each of its labels then gets a coefficient
            given = with_scales(given, {str(guess.group): "nominal"})
    schema, doubtful = infer_with_doubts(frame, given, target)
    if schema.target is None:
        raise HetmixError("Name the outcome with --target (in Python: y), or in the schema.")
    unused = held_out(schema) - set(schema.describe)
    for name in columns or ():
        if name in unused:
            role = roles_of(schema).get(name, "competing")
            raise HetmixError(
                f"{quote(name)} is given as {role}, so it cannot be in the model too."
            )
    used = {schema.target, *(columns or scales_of(schema).keys() - held_out(schema))}
    ask_about_codes({name: codes for name, codes in doubtful.items() if name in used})
    return schema


def _note_guesses(schema: Schema, given: Schema, columns: Sequence[str] | None) -> None:
    """Name the group and, unless the user has chosen the columns, those that are left out."""
    guesses = set(schema.reasons if columns is None else [schema.group]) - roles_of(given).keys()
    reasons = {name: reason for name, reason in schema.reasons.items() if name in guesses}
    note_left_out(replace(schema, reasons=reasons))


def _with_task(frame: Frame, schema: Schema, given: Schema) -> Schema:
    """Several classes need an order, or to be a count. Many numbers stay numbers, unless told."""
    name = str(schema.target)
    if schema.task == "multiclass" and given.task is None:
        has_order = frame[name].kind != "number" or name in given.ordinal
        if name in schema.ordinal and has_order:
            return replace(schema, task="ordinal")
        schema = with_chosen_task(frame, schema, given)
    is_open = given.task is None and name not in scales_of(given)
    if schema.task == "regression" and is_open and frame[name].kind == "number":
        values = frame[name].numbers(missing_of(schema, name))
        if are_few_whole_numbers(values[~np.isnan(values)]):
            schema = with_chosen_task(frame, schema, given)
            if schema.task == "regression":
                note(f"{quote(name)} is taken as a number. --task count or ordinal gives ratios.")
    if schema.task == "multiclass":
        raise HetmixError(
            f"The target {quote(name)} has the classes {listing(frame[name].labels().values)}, "
            "and no one ratio describes them unless they have an order. Give it with --ordinal "
            f'"{name}=low,mid,high"; or for numbers pass --task ordinal, count or regression (in a '
            "schema: ordinal, task); or make a column of one class against the rest."
        )
    return schema


def _in_time(schema: Schema, table: Table, rows: IntVector) -> tuple[Schema, Table]:
    """Take a date that sorts the `rows` as the time, unless there is a time, an arm or a group."""
    if any(role is not None for role in (schema.time, schema.treatment, schema.group)):
        return schema, table
    features = [name for name in table.data if name not in held_out(schema)]
    time = likely_time(table.select(features).take(rows))
    if time is None:
        return schema, table
    note(
        f"The rows are sorted by {quote(time)}, so it is taken as the time, and the intervals "
        "allow for serial correlation. --time names another column."
    )
    return replace(schema, time=time), replace(table, times=table[time])


def _model_columns(
    whole: Table, schema: Schema, columns: Sequence[str] | None, leaks: set[str]
) -> list[str]:
    """The named columns, or else all that can have a coefficient and are no `leaks`."""
    unused = {schema.target, *leaks}
    names = [name for name in dict.fromkeys(columns or whole.data) if name not in unused]
    others = [name for name in names if whole.column(name).has_items]
    if others and columns is not None:
        raise HetmixError(f"Only levels and numbers have a coefficient, unlike {listing(others)}.")
    if others:
        note(f"Left out {listing(others)}: only levels and numbers have a coefficient.")
    names = [name for name in names if name not in others]
    if not names:
        raise HetmixError("No column is left for the model. Name some with --columns.")
    return names


def _complete_studies(
    frame: Frame, whole: Table, schema: Schema, names: list[str], imputations: list[IntVector]
) -> list[Study]:
    """For each imputation, the rows that have an outcome and all of the named columns."""
    outcome, has_outcome = observed_outcome(frame, frame.n_rows, schema)
    gaps = {name: whole.is_missing(name) for name in names} | {str(schema.target): ~has_outcome}
    is_complete = ~np.any(list(gaps.values()), axis=0)
    n_incomplete = int((~is_complete[imputations[0]]).sum())
    sizes = {name: int(rows[imputations[0]].sum()) for name, rows in gaps.items()}
    with_gaps = listing(
        name for name in sorted(sizes, key=lambda name: -sizes[name]) if sizes[name]
    )
    if n_incomplete == len(imputations[0]):
        raise HetmixError(f"Every row lacks one of {with_gaps}. Name fewer columns, or impute.")
    if n_incomplete:
        warn(
            f"Left out {n_incomplete:,} of {count(len(imputations[0]), 'row')} for a missing value "
            "in "
            f"{with_gaps}. To keep them, first run `hetmix impute --imputations 20`."
        )

    studies: list[Study] = []
    for rows in imputations:
        rows = rows[(is_complete & (whole.row_weights() > 0))[rows]]
        table = whole.take(rows)
        table = table if studies else with_people(table, schema.group)
        studies.append(Study(table, outcome.take(has_outcome.cumsum()[rows] - 1)))
    return studies


def _copies(studies: list[Study], schema: Schema) -> IntVector | None:
    """A number that a row shares with its copies, unless the table says how its rows repeat."""
    if len(studies) > 1 or schema.weight_kind == "frequency" or schema.group is not None:
        return None
    return studies[0].with_copies_as_units().table.groups


def _selected(table: Table, names: list[str]) -> Table:
    """The named columns, in that order."""
    return replace(table.select(names), columns=tuple(map(table.column, names)))


def _write(result: Coefficients, title: str, outputs: Outputs) -> None:
    ending = outputs.paths[0].suffix.lower()
    values = result.lines.reset_index()
    with outputs.drafts() as (draft,):
        if ending == ".csv":
            write_tables([values], draft)
        elif ending == ".xlsx":
            printed = [regression_shown(result), *regression_notes(result)]
            write_workbook({"regression": printed, "figures": [values]}, draft)
        else:
            draft.write_text(regression_page(result, title).html(), "utf-8")
