"""An imputer's guesses as single cells, for writing into the user's own file."""

from collections.abc import Iterable
from dataclasses import dataclass

from hetmix._parse import Frame
from hetmix._table import Column, Table
from hetmix._utils import FloatMatrix
from hetmix.impute._base import Fills, Imputer


@dataclass(frozen=True)
class FilledCells:
    """The rows as they were read, the modelled `columns`, and the `fills` of each completed table.

    `observed` has each column's codes or numbers. A column of tags has a level for each set.

    Best guesses neither read nor fill the `outcomes`.
    """

    table: Table
    columns: list[Column]
    observed: FloatMatrix
    outcomes: list[str]
    fills: list[Fills]


def filled_cells(model: Imputer, frame: Frame, n_imputations: int | None) -> FilledCells:
    """The cells that `draw` writes or, without `n_imputations`, those that `transform` does."""
    table = model._read(frame)
    if n_imputations:
        known, is_blank = model._known(table, ())
        completed: Iterable[FloatMatrix] = model._imputations(table, known, is_blank, n_imputations)
    else:
        guesses, is_blank = model._best_guesses(table, model._outcomes)
        completed = [guesses]
    fills = [model._fills(frame, values, is_blank) for values in completed]
    columns = [*model._columns[: len(model._notations)], *(t.notation.column for t in model._tags)]
    observed = model._as_written(model._matrix(table), is_exact=True)
    return FilledCells(table, columns, observed, model._outcomes, fills)
