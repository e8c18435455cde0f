"""`regression_table`: each column's difference or ratio, as a frame or a file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.paper_tables.coefficients import Coefficients, coefficients
from hetmix._analysis.paper_tables.files import check_ending, opened, write_table
from hetmix._analysis.paper_tables.model_rows import model_rows
from hetmix._parse import Frame, as_frame, in_one_order
from hetmix._report import regression_cautions, regression_notes, regression_page, regression_shown
from hetmix._schema import Schema, meaning_of, with_roles
from hetmix._table import event_and_time, note_on_copies
from hetmix._utils import HetmixError, Level, Outputs, count, listing, note, quote, warn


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
    frame, given, outputs = opened(X, schema, out, force)
    target = y
    if not isinstance(y, str | None):
        frame, given = _with_outcome(frame, y, given)
        target = None
    columns = [columns] if isinstance(columns, str) else columns
    result = regressed(frame, given, target, columns, reference or {}, robust, outputs)
    _note_event(result)
    return result.lines


def _note_event(result: Coefficients) -> None:
    """Say whose odds the frame gives, unless that is plain. The files and the command always do."""
    outcome = result.study.outcome
    if not outcome.is_binary or result.schema.positive_class is not None:
        return
    event = outcome.classes.tolist()[outcome.positive]
    if meaning_of(event) != 1:
        note(
            f"The odds are those of {quote(result.schema.target)} being {quote(event)}. For the "
            "other class, name it as the schema's positive_class."
        )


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
    check_ending(outputs)
    for name in (*(columns or ()), *references):
        frame.require(name, "")
    studies, schema, copies = model_rows(frame, given, target, columns)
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
        values = result.lines.reset_index()
        printed = [regression_shown(result), *regression_notes(result)]
        page = partial(regression_page, result, frame.title)
        write_table(outputs, values, {"regression": printed, "figures": [values]}, page)
    return result
