"""Measure an imputer's guesses on known cells that are hidden from it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from hetmix._parse import Frame, as_frame
from hetmix._stream import Whole
from hetmix._table import Study, Table
from hetmix._utils import (
    FloatVector,
    HetmixError,
    IntVector,
    sampled_positions,
    seed_from,
    silenced,
    spans,
)
from hetmix.impute._base import Imputer
from hetmix.impute._learning_rows import MAX_ROWS, N_CHECKED_ROWS

# A time bound: complete columns are checked only until this many columns are.
_MAX_COMPLETE_COLUMNS = 40
# A time bound: the most copies of the checked rows. With more columns, each copy hides several.
_MAX_COPIES = 40
# A memory bound: the cells of the copies of the checked rows that are guessed together.
_MAX_CELLS = 1_000_000


def imputation_quality(imputer: Any, X: Any, *, use_outcomes: bool = False) -> pd.DataFrame:
    """The error of an imputer's best guesses in each column, beside that of the mean or the mode.

    A copy of the imputer is fitted on three quarters of the rows. In the others, one column at a
    time is hidden and guessed, or every 40th if there are more. A group's rows, and a row's copies,
    stay on one side. With a group, the cell is hidden in one row of each person.

    Parameters
    ----------
    imputer : ChainedImputer or TableDiffusion
        Its settings and seed are used. It need not be fitted.
    X : table
        Rows with columns of any scale and missing values anywhere.
    use_outcomes : bool, default False
        Read and guess the schema's outcomes too, as `draw` does and `transform` does not.

    Returns
    -------
    DataFrame
        By column: the number of cells that were `hidden`, the imputer's `error`, and the `plain`
        error of the mean or the mode. An error is the share that is wrong for labels, and the
        root mean square for numbers. It is empty if there are too few rows to fit on.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from hetmix.impute import ChainedImputer
    >>> cm = np.random.default_rng(0).normal(170, 10, 200)
    >>> table = pd.DataFrame({"cm": cm, "size": np.where(cm > 170, "large", "small")})
    >>> errors = imputation_quality(ChainedImputer(), table)
    >>> bool((errors["error"] < errors["plain"]).all())
    True
    """
    if not isinstance(imputer, Imputer):
        raise HetmixError(f"imputer must be one of hetmix's, not a {type(imputer).__name__}.")
    frame = as_frame(X)
    with silenced():
        train, test = people_holdout(imputer, frame, min(frame.n_rows // 4, N_CHECKED_ROWS))
        training = frame.take(np.sort(train[:MAX_ROWS]))  # a person's rows keep their order
        try:
            model = clone(imputer).fit(training)
        except HetmixError:  # too few rows are left
            return pd.DataFrame(columns=["hidden", "error", "plain"], dtype=float)
        tested = model._read(frame.take(np.sort(test)))
        learned = model._read(training)
    return _errors(model, tested, learned, frame.names, use_outcomes)


def fitted_quality(
    model: Imputer, frame: Frame, table: Table, *, use_outcomes: bool
) -> pd.DataFrame:
    """`imputation_quality` for a model of this frame, which it has read as `table`.

    If the model spared some rows, it is checked on those, and no second one is fitted.
    """
    if not len(model._spare_rows):
        return imputation_quality(model, frame, use_outcomes=use_outcomes)
    fitted = model._sampled(Whole(table))
    learned = np.delete(np.arange(fitted.n_rows), model._spare_rows)
    if any(family.functions for family in model._rules.families):
        model = copy(model)
        model._rules = model._rules.known_from(model._matrix(fitted.take(learned)))
    training = fitted.take(learned[sampled_positions(len(learned), MAX_ROWS, model._seed)])
    return _errors(model, fitted.take(model._spare_rows), training, frame.names, use_outcomes)


def _errors(
    model: Imputer, table: Table, training: Table, names: Sequence[str], use_outcomes: bool
) -> pd.DataFrame:
    """The errors in the rows of `table`. The mean or the mode is that of the `training` rows."""
    truth = model._as_written(model._matrix(table))
    fitted = model._as_written(model._matrix(training))
    unread = () if use_outcomes else model._outcomes
    columns = [notation.column for notation in model._written_notations()]
    missing_shares = {c.name: c.missing_share + table.is_missing(c.name).mean() for c in columns}
    most_missing_first = sorted(
        (name for name in names if name in missing_shares), key=lambda n: -missing_shares[n]
    )
    n_checked = max(sum(share > 0 for share in missing_shares.values()), _MAX_COMPLETE_COLUMNS)
    checked = set(most_missing_first[:n_checked]) - set(unread)
    hidden = {}
    for index, column in enumerate(columns):
        rows = np.flatnonzero(~np.isnan(truth[:, index]))
        if table.groups is not None:  # one row of each person, so that their others can inform it
            shuffled = np.random.default_rng(model._seed).permutation(rows)
            rows = shuffled[np.unique(table.groups[shuffled], return_index=True)[1]]
        if column.name in checked and len(rows) and not np.isnan(fitted[:, index]).all():
            hidden[index] = rows

    lines = {}
    for index, guesses in sorted(_hidden_guesses(model, table, hidden, unread), key=itemgetter(0)):
        has_levels = columns[index].has_levels
        known = fitted[~np.isnan(fitted[:, index]), index]
        plain = np.bincount(known.astype(int)).argmax() if has_levels else known.mean()
        guesses = np.where(np.isnan(guesses), plain, guesses)
        errors = [_error(g - truth[hidden[index], index], has_levels) for g in (guesses, plain)]
        lines[columns[index].name] = (len(guesses), *errors)
    return pd.DataFrame.from_dict(lines, "index", float, ["hidden", "error", "plain"])


def _hidden_guesses(
    model: Imputer, table: Table, hidden: Mapping[int, IntVector], unread: Collection[str]
) -> Iterator[tuple[int, FloatVector]]:
    """Each column's guesses in its `hidden` rows, from a copy of the table that lacks those."""
    parts = list(model._parts().values())
    n_rows = table.n_rows
    by_copy = [list(hidden)[first::_MAX_COPIES] for first in range(len(hidden))[:_MAX_COPIES]]
    for span in spans(len(by_copy), max(_MAX_CELLS // (n_rows * len(model._columns)), 1)):
        offsets = n_rows * np.arange(len(by_copy[span]))
        copies = table.take(np.tile(np.arange(n_rows), len(offsets)))
        if table.groups is not None:
            copies = replace(copies, groups=(offsets[:, None] + Study(table).units).ravel())
        pairs = zip(by_copy[span], offsets, strict=True)
        rows = {index: offset + hidden[index] for indices, offset in pairs for index in indices}
        is_hidden = np.zeros((copies.n_rows, len(model._columns)), bool)
        for index in rows:
            is_hidden[rows[index], parts[index]] = True
        guesses = model._as_written(model._best_guesses(copies, unread, is_hidden)[0])
        for index in rows:
            yield index, guesses[rows[index], index]


def people_holdout(imputer: Imputer, X: Any, n_rows: int) -> tuple[IntVector, IntVector]:
    """Training rows and about `n_rows` test rows, which share no group and no copies."""
    reader = clone(imputer)
    with silenced():
        table = reader._fit_rows(X).tables.whole()
    reader._identifying = {}
    return Study(reader._with_people(table)).holdout(n_rows, seed_from(imputer.random_state))


def _error(misses: FloatVector, are_labels: bool) -> float:
    """The error rate of labels, or the root mean square error of numbers."""
    if are_labels:
        return float((misses != 0).mean())
    return float(abs(np.hypot.reduce(misses)) / np.sqrt(len(misses)))
