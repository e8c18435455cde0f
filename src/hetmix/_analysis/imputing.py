"""Fill in a file's missing values, and measure the guesses on cells that were hidden for it."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from hetmix._io import Fill, OpenTable, Original
from hetmix._persist import write_model
from hetmix._schema import Schema, format_of
from hetmix._utils import Outputs, stage
from hetmix.impute import FilledCells, Fills, filled_cells, fitted_quality


@dataclass(frozen=True)
class Imputed:
    """What was filled in.

    `columns` has a line for each modelled column: the cells `filled` and those `left` empty,
    whether it `has_levels` or `is_date`, and the figures of `imputation_quality`. `outcomes` were
    neither read nor filled. `unfilled` counts the empty cells of the columns that no model fills.
    `codes` may stand for missing values, but nobody has declared them, so they are left alone.
    `rules` are those that the filled cells keep, in words.
    """

    n_rows: int
    columns: pd.DataFrame
    outcomes: list[str]
    unfilled: dict[str, int]
    codes: dict[str, list[Any]]
    rules: list[str]


def impute_and_write(
    model: Any, opened: OpenTable, n_imputations: int | None, outputs: Outputs
) -> Imputed:
    """Write the best guesses or, one below the other, several completed tables."""
    frame = opened.sample
    original = opened.original
    assert original is not None
    out = outputs.paths[0]
    original.check_ending(out, is_stacked=bool(n_imputations))
    with stage("Fitting"):
        model.fit(frame)
    with stage("Filling in"):
        cells = filled_cells(model, frame, n_imputations)
        fills = [_in_file(cells, completed, original, model.schema_) for completed in cells.fills]
    counts = _counts(cells)
    counts = counts.loc[[name for name in frame.names if name in counts.index]]
    with stage("Checking on hidden cells"):
        errors = fitted_quality(model, frame, cells.table, use_outcomes=bool(n_imputations))
    with stage(f"Writing {out.name}"), outputs.drafts() as (rows, *saved):
        for draft in saved:
            write_model(model, draft)
        if n_imputations:
            original.write_stacked(fills, rows, out.suffix)
        else:
            original.write(fills[0], rows, out.suffix)

    outcomes = [] if n_imputations else [name for name in cells.outcomes if name in counts.index]
    n_blank = {n: original.typed[n].null_count for n in frame.names if n not in counts.index}
    unfilled = {name: n_cells for name, n_cells in n_blank.items() if n_cells}
    codes = _undeclared_codes(cells, model.schema_)
    n_rows = frame.n_rows * len(fills)
    return Imputed(n_rows, counts.join(errors), outcomes, unfilled, codes, model.rules_)


def _in_file(
    cells: FilledCells, fills: Fills, original: Original, schema: Schema
) -> dict[str, Fill]:
    """The filled cells of one completed table, with what the writer needs to match their format."""
    in_file = {}
    for column, observed in zip(cells.columns, cells.observed.T, strict=True):
        if column.name not in fills:
            continue
        stored = original.cells.table[column.name][: cells.table.n_rows]
        text_format = format_of(schema, column.name)
        in_file[column.name] = Fill(column, *fills[column.name], observed, stored, text_format)
    return in_file


def _counts(cells: FilledCells) -> pd.DataFrame:
    lines = {}
    for column in cells.columns:
        n_filled = len(cells.fills[0][column.name][0]) if column.name in cells.fills[0] else 0
        n_left = int(cells.table.is_missing(column.name).sum()) - n_filled
        lines[column.name] = (n_filled, n_left, column.has_levels, column.is_date)
    return pd.DataFrame.from_dict(
        lines, "index", columns=["filled", "left", "has_levels", "is_date"]
    )


def _undeclared_codes(cells: FilledCells, schema: Schema) -> dict[str, list[Any]]:
    doubtful = {column.name: column.doubtful for column in cells.columns if column.doubtful}
    codes: dict[str, list[Any]] = {n: [f"{code:.15g}" for code in doubtful[n]] for n in doubtful}
    for name, guessed in schema.guessed_codes.items():
        codes[name] = [*guessed, *codes.get(name, ())]
    return codes
