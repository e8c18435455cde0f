"""Decide which of a table's columns an imputer models, and what values each can take."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from hetmix._parse import Frame
from hetmix._schema import Schema, format_of, guess_scale, missing_of, personal_labels, scales_of
from hetmix._table import Column, Table
from hetmix._utils import (
    FloatMatrix,
    FloatVector,
    HetmixError,
    IntVector,
    in_threads,
    listing,
    note,
)
from hetmix.impute._notation import Notation
from hetmix.impute._possible import PossibleValues


def fillable_columns(table: Table) -> list[Column]:
    """The columns of levels, numbers and dates that have a value."""
    columns = [column for column in table.columns if not column.has_items]
    empty = [column.name for column in columns if table.is_missing(column.name).all()]
    if empty:
        note(f"No value is known of {listing(empty)}, so none will be filled in.")
    return [column for column in columns if column.name not in empty]


def modelled_columns(fillable: Sequence[Column], identifying: Collection[str]) -> list[Column]:
    """The columns in the order of their names, so that the table's own order changes nothing.

    Personal labels are left out, or one person's name could be imputed for another.
    """
    columns = [c for c in fillable if not (c.has_levels and c.name in identifying)]
    if not columns:
        raise HetmixError("No column holds labels, numbers or dates to learn from.")
    return sorted(columns, key=lambda column: column.name)


def possible_values(
    table: Table, columns: Sequence[Column], values: FloatMatrix, notations: Sequence[Notation]
) -> list[PossibleValues]:
    """What each column can take. The first ones are the user's, and have `notations`."""
    people = table.shared_people

    def of_column(index: int) -> PossibleValues:
        cells = _once_a_person(values[:, index], people)
        if index >= len(notations):
            return PossibleValues.of(columns[index], cells, only_seen=False)
        notation = notations[index]
        return PossibleValues.of(notation.column, cells, only_seen=bool(notation.cells))

    return list(in_threads(of_column, range(len(columns)), worth=table.is_large))


def _once_a_person(values: FloatVector, people: IntVector | None) -> FloatVector:
    """The known values, without a person's repeats of one."""
    is_kept = ~np.isnan(values)
    if people is not None:
        is_kept &= ~pd.DataFrame({"person": people, "value": values}).duplicated().to_numpy()
    return values[is_kept]


def identifying_columns(
    head: Frame, columns: Sequence[Column], given: Schema, fitted: Schema
) -> dict[str, tuple[bool, str]]:
    """The columns that point to single people: whether each is a row's identifier, and the reason.

    A scale that the user gave overrules a guess, except about labels that are personal.
    """
    identifying = {}
    for column in columns:
        name = column.name
        if column.has_levels and (reason := personal_labels(name, list(map(str, column.levels)))):
            identifying[name] = (False, str(reason))
        elif name == fitted.group:
            identifying[name] = (True, "it names the group")
        elif name not in (*scales_of(given), *given.keep):
            guess = guess_scale(head[name], missing_of(fitted, name), format_of(fitted, name))
            if guess.scale in ("id", "ignore"):
                identifying[name] = (guess.scale == "id", guess.reason)
    return identifying
