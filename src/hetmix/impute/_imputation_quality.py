"""Measure an imputer's guesses on known cells that are hidden from it."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from hetmix._parse import as_frame
from hetmix._table import Study
from hetmix._utils import FloatVector, HetmixError, IntVector, seed_from, silenced
from hetmix.impute._base import Imputer

# A time bound: the most rows whose cells are hidden and guessed.
_MAX_HIDDEN_ROWS = 1000
# A time bound: the most rows that the imputer is fitted on.
_MAX_FITTED_ROWS = 20_000
# A time bound: complete columns are checked only until this many columns are.
_MAX_COMPLETE_COLUMNS = 40


def imputation_quality(imputer: Any, X: Any, *, use_outcomes: bool = False) -> pd.DataFrame:
    """The error of an imputer's best guesses in each column, beside that of the mean or the mode.

    A copy of the imputer is fitted on three quarters of the rows. In the others, one column at a
    time is hidden and guessed. A group's rows, and a row's copies, stay on one side. With a
    group, the cell is hidden in one row of each person.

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
        train, test = people_holdout(imputer, frame, min(frame.n_rows // 4, _MAX_HIDDEN_ROWS))
        training = frame.take(np.sort(train[:_MAX_FITTED_ROWS]))  # a person's rows keep their order
        try:
            model = clone(imputer).fit(training)
        except HetmixError:  # too few rows are left
            return pd.DataFrame(columns=["hidden", "error", "plain"], dtype=float)
        table = model._read(frame.take(np.sort(test)))
        truth = model._as_written(model._matrix(table))
        fitted = model._as_written(model._matrix(model._read(training)))

    unread = () if use_outcomes else model._outcomes
    columns = [notation.column for notation in model._written_notations()]
    missing_shares = {c.name: c.missing_share + table.is_missing(c.name).mean() for c in columns}
    most_missing_first = sorted(
        (name for name in frame.names if name in missing_shares), key=lambda n: -missing_shares[n]
    )
    n_checked = max(sum(share > 0 for share in missing_shares.values()), _MAX_COMPLETE_COLUMNS)
    checked = set(most_missing_first[:n_checked]) - set(unread)
    lines = {}
    for index, column in enumerate(columns):
        rows = np.flatnonzero(~np.isnan(truth[:, index]))
        if column.name not in checked or not len(rows):
            continue
        known = fitted[~np.isnan(fitted[:, index]), index]
        plain = np.bincount(known.astype(int)).argmax() if column.has_levels else known.mean()
        if table.groups is not None:  # one row of each person, so that their others can inform it
            shuffled = np.random.default_rng(model._seed).permutation(rows)
            rows = shuffled[np.unique(table.groups[shuffled], return_index=True)[1]]
        is_hidden = np.zeros((table.n_rows, len(model._columns)), bool)
        is_hidden[rows, model._parts()[column.name]] = True
        guesses = model._as_written(model._best_guesses(table, unread, is_hidden)[0])[rows, index]
        guesses = np.where(np.isnan(guesses), plain, guesses)
        errors = [_error(g - truth[rows, index], column.has_levels) for g in (guesses, plain)]
        lines[column.name] = (len(rows), *errors)
    return pd.DataFrame.from_dict(lines, "index", float, ["hidden", "error", "plain"])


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
