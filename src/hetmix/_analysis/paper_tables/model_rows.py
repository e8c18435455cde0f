"""Choose the outcome's kind, the columns and the rows of a regression table's model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hetmix._analysis.screening import screened
from hetmix._analysis.task_choice import are_few_whole_numbers, with_chosen_task
from hetmix._checks import likely_time, stacked_imputations
from hetmix._parse import Frame
from hetmix._schema import (
    Schema,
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
from hetmix._table import Study, Table, fit_rows, observed_outcome, with_people
from hetmix._utils import HetmixError, IntVector, count, listing, note, quote, silenced, warn


def model_rows(
    frame: Frame, given: Schema, target: str | None, columns: Sequence[str] | None
) -> tuple[list[Study], Schema, IntVector | None]:
    """Each imputation's complete rows in the model's columns, the full schema, and the copies."""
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
    return studies, schema, copies


def _imputations(frame: Frame, given: Schema) -> tuple[list[IntVector], Schema]:
    """The rows of each stacked imputation, or all rows; and the schema without their numbers."""
    stack = stacked_imputations(frame, given)
    if stack is None:
        return [np.arange(frame.n_rows)], given
    if stack.is_doubtful:
        name = stack.columns[0]
        raise HetmixError(
            f"{quote(name)} seems to number stacked imputations, but they differ in length. "
            f"Keep the same rows in each or, if it is an ordinary column, pass --keep {name}."
        )
    return stack.rows, with_roles(given, {"ignore": list(stack.columns)})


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
            f"in {with_gaps}. To keep them, first run `hetmix impute --imputations 20`."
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
