"""What a synthetic table may carry, and how it is given back.

It carries no identifier, personal detail, free text, rare level or real row.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hetmix._parse import Frame, as_frame
from hetmix._schema import left_out
from hetmix._table import MIN_PEOPLE, Table, may_be_shown, n_people, people_by_code, training_table
from hetmix._utils import (
    BoolArray,
    FloatMatrix,
    HetmixError,
    IntVector,
    count,
    listing,
    quote,
    suggest,
)
from hetmix.impute._base import Imputer
from hetmix.impute._matrix import as_matrix
from hetmix.impute._notation import in_library
from hetmix.impute._tags import OTHER


@dataclass(frozen=True)
class Release:
    """The disclosure rules for the synthetic tables of one fitted model.

    `withheld` has the reason for each column that is not drawn, and `dtypes` its type.

    Those in `numbered` get new identifiers: from that number on, or as text if it is 0. Each
    modelled column `is_drawn` or not, and has the codes of its `rare` levels. `hashes` are those of
    the real rows that few people share. In the `pooled` columns, enough people have some rare level
    for all those to be drawn as one.
    """

    withheld: Mapping[str, str]
    dtypes: Mapping[str, str]
    numbered: Mapping[str, int]
    is_drawn: BoolArray
    rare: tuple[IntVector, ...]
    hashes: IntVector
    pooled: tuple[int, ...] = ()

    @classmethod
    def of(cls, model: Imputer, table: Table, values: FloatMatrix, head: Frame) -> "Release":
        layout = model._layout
        rare = []
        reasons = dict.fromkeys(layout.names, "it is left out of the model")
        reasons |= left_out(layout.schema)
        for column in layout.columns:
            reasons[column.name] = (
                "its cells are people's own" if column.has_items else "it is empty"
            )
        for tags in model._tags:
            del reasons[tags.name]
        pooled = []
        for index, column in enumerate(model._columns[: len(model._notations)]):
            is_rare = ~may_be_shown(table, column) if column.has_levels else np.zeros(0, bool)
            rare.append(np.flatnonzero(is_rare))
            reasons[column.name] = "five people share none of its levels"
            if not column.has_levels:
                reasons[column.name] = "fewer than five people have a value"
            is_known = ~table.is_missing(column.name)
            if not (is_rare.all() if column.has_levels else n_people(table, is_known) < MIN_PEOPLE):
                del reasons[column.name]
                has_rare = np.isin(values[:, index], rare[index])
                if column.is_nominal and n_people(table, has_rare) >= MIN_PEOPLE:
                    pooled.append(index)
        reasons |= {name: reason for name, (_, reason) in model._identifying.items()}
        keys = [name for name, (is_key, _) in model._identifying.items() if is_key]
        keys += [name for name in (layout.schema.id, layout.schema.group) if name and name in head]
        reasons |= dict.fromkeys(keys, "it identifies rows or people, so it gets new values")
        withheld = {name: reasons[name] for name in layout.names if name in reasons}
        is_drawn = np.array([column.name not in withheld for column in model._columns])
        is_drawn[model._n_written :] = False
        rare += [np.zeros(0, np.int64)] * (len(is_drawn) - len(rare))
        release = cls(
            withheld,
            {name: _nullable(head[name].dtype) for name in withheld},
            {name: _first_number(head, name) for name in keys},
            is_drawn,
            tuple(rare),
            np.zeros(0, np.int64),
            tuple(index for index in pooled if is_drawn[index]),
        )
        return replace(release, hashes=_rare_rows(table, release._as_shown(values)))

    def avoiding(self, real: Any, model: Imputer) -> "Release":
        """The release that avoids the rows of a larger table than the fitted one."""
        table = model._with_people(training_table(model._layout, model._aligned(real)))
        return replace(self, hashes=_rare_rows(table, self._as_shown(model._matrix(table))))

    @property
    def pooled_levels(self) -> dict[int, IntVector]:
        return {index: self.rare[index] for index in self.pooled}

    def _as_shown(self, values: FloatMatrix) -> FloatMatrix:
        """The drawn columns, with pooled levels as NaN, which is how they are read back."""
        values = values.copy()
        for index, codes in self.pooled_levels.items():
            values[np.isin(values[:, index], codes), index] = np.nan
        return values[:, self.is_drawn]

    def check_no_copies(self, synthetic: Any, model: Imputer) -> None:
        """Read a drawn table as a file would be read, and refuse if it holds a person's row."""
        drawn = [name for name in model._parts() if name not in self.withheld]
        table = model._layout.select(drawn).read(model._aligned(synthetic), are_new=False)
        n_copies = int(self.are_copies(model._matrix(table)).sum())
        if n_copies:
            raise HetmixError(
                f"Nothing is written, since {count(n_copies, 'drawn row')} would equal a real one "
                "that fewer than five people share. Try another --seed, or more columns."
            )

    def are_copies(self, values: FloatMatrix) -> BoolArray:
        """Which rows equal a real one that few people share."""
        return np.isin(_hashes(self._as_shown(values)), self.hashes)

    def gives_away(self, values: FloatMatrix) -> BoolArray:
        """Which rows equal a real one, or hold a rare level that is not pooled."""
        discloses = self.are_copies(values)
        for index in np.setdiff1d(np.flatnonzero(self.is_drawn), self.pooled):
            discloses |= np.isin(values[:, index], self.rare[index])
        return discloses

    def read_given(self, given: Any, n_rows: int, model: Imputer) -> tuple[FloatMatrix, BoolArray]:
        """The values that are held fixed, and the cells that are held empty."""
        if not self.is_drawn.any():
            name, reason = next(iter(self.withheld.items()))
            raise HetmixError(f"No column can be drawn. {quote(name)}, for one: {reason}.")
        shape = (n_rows, len(model._columns))
        if given is None:
            return np.full(shape, np.nan), np.zeros(shape, bool)
        frame = _as_rows(given, n_rows)
        layout = model._layout
        for name in frame.names:
            if name not in layout.names:
                hint = suggest(name, layout.names)
                raise HetmixError(f"given names {quote(name)}, which is not a column. {hint}")
            if name in self.withheld:
                raise HetmixError(f"{quote(name)} cannot be given: {self.withheld[name]}.")
            if name in (tags.name for tags in model._tags):
                raise HetmixError(f"{quote(name)} cannot be given: it holds tags.")
        table = replace(layout.select(frame.names), finds_codes=False).read(frame)
        values = as_matrix(table, model._columns)
        is_blank = np.zeros(shape, bool)
        for index, column in enumerate(model._columns):
            if column.name not in frame:
                continue
            cells = values[:, index]
            possible = model._rules.possible[index]
            is_blank[:, index] = table.is_missing(column.name)
            if column.has_levels:
                shared = np.setdiff1d(np.arange(len(column.levels)), self.rare[index])
                is_fine = np.isin(cells, shared)
                levels = listing((column.levels[code] for code in shared), 12)
                rule = f"the model was not fitted on five people with it. Choose from {levels}"
            else:
                is_fine = (possible.low <= cells) & (cells <= possible.high)
                low, high = model._notations[index].written(np.array([possible.low, possible.high]))
                rule = f"the model has seen only values from {low} to {high}"
            for row in np.flatnonzero(~is_fine & ~is_blank[:, index])[:1]:
                value = frame[column.name].to_pandas().iloc[row]
                raise HetmixError(f"given has {quote(value)} for {quote(column.name)}, but {rule}.")
        return values, is_blank

    def table(self, values: FloatMatrix, people: IntVector, model: Imputer) -> Any:
        """The drawn rows, with all the columns of the real table. `people` count from 0."""
        columns = {tags.name: tags.written(values[:, tags.part]) for tags in model._tags}
        for index in np.flatnonzero(self.is_drawn[: len(model._notations)]):
            notation = model._notations[index].without(self.rare[index])
            is_rare = np.isin(values[:, index], self.rare[index])
            cells = notation.written(np.where(is_rare, np.nan, values[:, index]))
            if index in self.pooled and all(isinstance(cell, str) for cell in notation.cells):
                cells = _with_other(cells, is_rare)
            columns[notation.column.name] = cells
        for name, dtype in self.dtypes.items():
            numbers = people if name == model._layout.schema.group else np.arange(len(values))
            if name not in self.numbered:
                columns[name] = pd.Series([None] * len(values), dtype=dtype)
            elif first := self.numbered[name]:
                columns[name] = pd.Series(first + numbers)
            else:
                columns[name] = "synthetic-" + pd.Series(numbers + 1).astype(str)
        table = pd.DataFrame({name: columns[name] for name in model._layout.names})
        if not model._layout.is_named:
            table.columns = range(table.shape[1])
        return in_library(table, model._library)


def _with_other(cells: pd.Series, is_rare: BoolArray) -> pd.Series:
    if isinstance(cells.dtype, pd.CategoricalDtype) and OTHER not in cells.cat.categories:
        cells = cells.cat.add_categories([OTHER])
    return cells.mask(is_rare, OTHER)


def _as_rows(given: Any, n_rows: int) -> Frame:
    if not isinstance(given, Mapping | pd.DataFrame):
        raise HetmixError('given must map column names to values, as {"sex": "f"} does.')
    columns = {}
    for name, cells in given.items():
        is_one = np.ndim(cells) == 0
        if not is_one and len(cells) != n_rows:
            raise HetmixError(
                f"given has {len(cells):,} values for {quote(name)}. Give one, or one for each of "
                f"the {n_rows:,} rows."
            )
        columns[name] = pd.Series([cells] * n_rows if is_one else cells).reset_index(drop=True)
    return as_frame(pd.DataFrame(columns, range(n_rows)))


def _first_number(head: Frame, name: str) -> int:
    """The power of ten above a column's numbers, so that no new one is a real one. 0 for text."""
    if head[name].kind != "number":
        return 0
    largest = np.nanmax(np.abs(head[name].numbers()), initial=1)
    return 10 ** len(str(int(largest))) if largest < 1e17 else 1


def _nullable(dtype: str) -> str:
    """A type like this one that holds empty cells, and no category's name."""
    if dtype.lower().lstrip("u").removeprefix("int").isdigit():
        return "Int64"
    is_kept = dtype.startswith(("float", "Float", "str", "datetime64", "timedelta64", "category"))
    return dtype if is_kept and "tzfile" not in dtype else "object"


def _rare_rows(table: Table, values: FloatMatrix) -> IntVector:
    """The hashes of the rows that fewer than five people share."""
    codes, hashes = pd.factorize(_hashes(values))
    return np.asarray(hashes[people_by_code(table, codes, len(hashes)) < MIN_PEOPLE])


def _hashes(values: FloatMatrix) -> IntVector:
    """A 64-bit hash of each row, in which all NaNs are equal and -0.0 equals 0.0."""
    hashes = np.zeros(len(values), np.uint64)
    for column in values.T:
        cells = np.where(np.isnan(column), np.inf, column + 0.0)
        hashes = pd.util.hash_array(hashes) ^ pd.util.hash_array(cells)
    return hashes.view(np.int64)
