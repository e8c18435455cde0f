"""Fill in a file's missing values, and measure the guesses on cells that were hidden for it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from hetmix._analysis.fitting import write_results
from hetmix._parse import Frame, as_frame
from hetmix._table import fold_numbers
from hetmix._utils import HetmixError, IntVector, Outputs, silenced, stage, unique_names
from hetmix.impute import as_matrix

# The check hides each column in a quarter of the rows, and in at most this many.
_CHECKED_ROWS = 1000
# It is fitted on at most this many other rows, and takes complete columns only up to this many.
_FITTED_ROWS, _CHECKED_COLUMNS = 20_000, 40


@dataclass(frozen=True)
class Imputed:
    """`columns` has a row for each modelled column: the cells `filled` and those `left` empty, and
    how many were `hidden` to find the `error`, beside the `plain` error of the mean or the mode.

    An error is the share that is wrong if the column `has_levels`, and otherwise the RMSE.
    `unfilled` counts the empty cells of the columns that no model fills.
    """

    n_rows: int
    columns: pd.DataFrame
    unfilled: dict[str, int]


def impute_and_write(
    model: Any, frame: Frame, n_imputations: int | None, outputs: Outputs
) -> Imputed:
    """Write the best guesses or, one below the other, several completed tables."""
    with stage("Fitting"):
        model.fit(frame)
    with stage("Filling in"):
        tables = model.draw(frame, n_imputations) if n_imputations else [model.transform(frame)]
    with silenced():
        before = model._read(frame)
        after = model._read(replace(as_frame(tables[0]), origin=frame.origin))
    lines = {}
    for column in model._columns:
        n_missing, left = (int(table.is_missing(column.name).sum()) for table in (before, after))
        lines[column.name] = {
            "filled": n_missing - left,
            "left": left,
            "has_levels": column.has_levels,
        }
    columns = pd.DataFrame.from_dict(lines, "index").loc[[n for n in frame.names if n in lines]]
    with stage("Checking on hidden cells"), silenced():
        columns = columns.join(_errors(model, frame, columns, bool(n_imputations)))

    def numbered() -> Iterator[pd.DataFrame]:
        names = unique_names([*frame.names, "imputation", "row"])[-2:]
        for number, table in enumerate(tables, 1):
            front = pd.DataFrame(dict(zip(names, (number, np.arange(len(table))), strict=True)))
            yield pd.concat([front, table], axis=1)

    n_rows = write_results(numbered() if n_imputations else tables, outputs, model)
    blanks = tables[0].drop(columns=list(lines)).isna().sum()
    return Imputed(n_rows, columns, blanks[blanks > 0].to_dict())


def split_rows(model: Any, frame: Frame, n_held_out: int) -> tuple[IntVector, IntVector]:
    """Shuffled rows to fit on, and about so many to hold out. A group stays on one side."""
    group, seed = model.schema.group, model.random_state
    groups = None if group is None else frame[group].labels().codes
    n_folds = max(round(frame.n_rows / max(n_held_out, 1)), 2)
    order = np.random.default_rng(seed).permutation(frame.n_rows)
    is_held_out = (fold_numbers(n_folds, frame.n_rows, seed, None, groups) == 0)[order]
    return order[~is_held_out], order[is_held_out]


def _errors(model: Any, frame: Frame, columns: pd.DataFrame, uses_outcomes: bool) -> pd.DataFrame:
    """Of a second fit, on rows that it did not see, with one column hidden at a time."""
    training, held_out = split_rows(model, frame, min(frame.n_rows // 4, _CHECKED_ROWS))
    lines: dict[str, tuple[int, float, float]] = {}
    fitted_rows = frame.take(training[:_FITTED_ROWS])
    try:
        check = clone(model).fit(fitted_rows)
    except HetmixError:  # too few rows are left
        return pd.DataFrame(columns=["hidden", "error", "plain"], dtype=float)
    table = check._read(frame.take(held_out))
    truth, seen = (as_matrix(own, check._columns) for own in (table, check._read(fitted_rows)))
    unread = () if uses_outcomes else check._outcomes
    needy = columns["filled"].sort_values(ascending=False, kind="stable")
    wanted = set(needy.index[: max(np.count_nonzero(needy), _CHECKED_COLUMNS)]) - set(unread)
    for at, column in enumerate(check._columns):
        rows = np.flatnonzero(~np.isnan(truth[:, at]))
        if column.name not in wanted or not len(rows):
            continue
        real, known = truth[rows, at], seen[~np.isnan(seen[:, at]), at]
        plain = np.bincount(known.astype(int)).argmax() if column.has_levels else known.mean()
        guesses = check._best_guesses(table.take(rows), [*unread, column.name])[0][:, at]
        misses = np.stack([np.where(np.isnan(guesses), plain, guesses) - real, plain - real])
        errors = (
            (misses != 0).mean(1)
            if column.has_levels
            else np.hypot.reduce(misses, 1) / np.sqrt(len(rows))
        )
        lines[column.name] = (len(rows), abs(errors[0]), abs(errors[1]))
    return pd.DataFrame.from_dict(lines, "index", float, ["hidden", "error", "plain"])
