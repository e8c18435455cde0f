"""Fill in a file's missing values, and measure the guesses on cells that were hidden for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from hetmix._io import Fill, OpenTable, Original
from hetmix._parse import Frame
from hetmix._persist import write_model
from hetmix._schema import format_of
from hetmix._table import Table, fold_numbers, people_of, with_people
from hetmix._utils import FloatVector, HetmixError, IntVector, Outputs, silenced, stage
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
    `unfilled` counts the empty cells of the columns that no model fills. `codes` may stand for
    missing values, but nobody has declared them, so they are left as they are.
    """

    n_rows: int
    columns: pd.DataFrame
    unfilled: dict[str, int]
    codes: dict[str, Any]


def impute_and_write(
    model: Any, opened: OpenTable, n_imputations: int | None, outputs: Outputs
) -> Imputed:
    """Write the best guesses or, one below the other, several completed tables."""
    frame, original, out = opened.sample, opened.original, outputs.paths[0]
    assert original is not None
    original.check_ending(out, is_stacked=bool(n_imputations))
    with stage("Fitting"):
        model.fit(frame)
    with stage("Filling in"):
        table = model._read(frame)
        if n_imputations:
            known, is_blank = model._known(table, ())
            completed = model._imputations(table, known, is_blank, n_imputations)
        else:
            guesses, is_blank = model._best_guesses(table, model._outcomes)
            completed = [guesses]
        fills = [
            _in_file(model, table, original, model._fills(frame, values, is_blank))
            for values in completed
        ]
    lines = {}
    for column in model._columns:
        n_filled = len(fills[0][column.name].rows) if column.name in fills[0] else 0
        n_left = int(table.is_missing(column.name).sum()) - n_filled
        lines[column.name] = {"filled": n_filled, "left": n_left, "has_levels": column.has_levels}
    columns = pd.DataFrame.from_dict(lines, "index").loc[[n for n in frame.names if n in lines]]
    with stage("Checking on hidden cells"), silenced():
        columns = columns.join(_errors(model, frame, columns, bool(n_imputations)))
    with stage(f"Writing {out.name}"), outputs.drafts() as (rows, *saved):
        for draft in saved:
            write_model(model, draft)
        if n_imputations:
            original.write_stacked(fills, rows, out.suffix)
        else:
            original.write(fills[0], rows, out.suffix)
    n_blanks = {name: original.typed[name].null_count for name in frame.names if name not in lines}
    unfilled = {name: n_blank for name, n_blank in n_blanks.items() if n_blank}
    codes = {c.name: c.doubtful for c in model._columns if c.doubtful}
    codes = {name: [f"{code:.15g}" for code in listed] for name, listed in codes.items()}
    for name, guessed in model.schema_.guessed_codes.items():
        codes[name] = [*guessed, *codes.get(name, ())]
    return Imputed(frame.n_rows * len(fills), columns, unfilled, codes)


def _in_file(
    model: Any, table: Table, original: Original, cells: Mapping[str, tuple[IntVector, FloatVector]]
) -> dict[str, Fill]:
    fills = {}
    for column in (column for column in model._columns if column.name in cells):
        observed = as_matrix(table, [column])[:, 0]
        stored = original.cells.table[column.name][: table.n_rows]
        text_format = format_of(model.schema_, column.name)
        fills[column.name] = Fill(column, *cells[column.name], observed, stored, text_format)
    return fills


def split_rows(model: Any, frame: Frame, n_held_out: int) -> tuple[IntVector, IntVector]:
    """Shuffled rows to fit on, and about so many to hold out. No group or person is split."""
    seed, reader = model.random_state, clone(model)
    with silenced():
        table = with_people(reader._fit_rows(frame).tables.whole(), model.schema.group)
    groups = people_of(table) if table.groups is None else table.groups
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
