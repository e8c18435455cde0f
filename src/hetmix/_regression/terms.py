"""A table's columns as the terms of a regression, in the user's own levels and units."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hetmix._parse import DAY, match_levels
from hetmix._table import MIN_PEOPLE, Column, Table, likely_control
from hetmix._utils import UNSEEN, FloatVector, HetmixError, IntVector, Level, listing, quote

# A column with more levels is a list of units, whose effects no table of a paper shows.
_MAX_LEVELS = 200
_SECONDS = {"hour": 3600.0, "year": 365.25 * DAY}


@dataclass(frozen=True)
class Term:
    """A number's slope, or the level with this `code` against the one with the code `reference`."""

    column: Column
    code: int | None = None
    reference: int | None = None

    @property
    def level(self) -> str:
        """The level, or the step of a number."""
        return f"per {self._unit}" if self.code is None else str(self.column.levels[self.code])

    @property
    def reference_level(self) -> str:
        return "" if self.reference is None else str(self.column.levels[self.reference])

    @property
    def name(self) -> str:
        return self.column.name + ("" if self.code is None else f": {self.level}")

    def values(self, table: Table) -> FloatVector:
        cells = table[self.column.name]
        if self.code is None:
            return np.asarray(cells / _SECONDS.get(self._unit, 1.0))
        return np.asarray((cells == self.code) * 1.0)

    @property
    def _unit(self) -> str:
        if not self.column.is_date:
            return "unit"
        return "hour" if self.column.is_time_of_day else "year"


def terms_of(
    table: Table, n_people: Mapping[str, IntVector], references: Mapping[str, Level]
) -> list[Term]:
    """The terms of all columns, in rows without a gap. `n_people` counts those of each level."""
    terms = []
    for column in table.columns:
        if not column.has_levels:
            terms.append(Term(column))
            continue
        codes = np.unique(table[column.name]).tolist()
        name = quote(column.name)
        if len(codes) < 2:
            raise HetmixError(f"{name} has one level in the rows that are analysed. Leave it out.")
        if len(codes) > _MAX_LEVELS:
            raise HetmixError(
                f"{name} has {len(codes):,} levels, and a table takes {_MAX_LEVELS}. If it says "
                "which rows belong together, give it as the group."
            )
        reference = _reference(column, codes, n_people[column.name], references.get(column.name))
        terms += [Term(column, code, reference) for code in codes if code != reference]
    return terms


def _reference(column: Column, codes: list[int], n_people: IntVector, given: Level | None) -> int:
    """The `given` level; or else one that is named like a control; or else the first.

    A default is a level with enough people, if there is one.
    """
    if given is not None:
        levels = [column.levels[code] for code in codes]
        position = int(match_levels([given], levels)[0])
        if position == UNSEEN:
            raise HetmixError(
                f"The reference {quote(given)} is no level of {quote(column.name)} in the rows "
                f"that are analysed. Choose from {listing(levels, 12)}."
            )
        return codes[position]
    common = [code for code in codes if n_people[code] >= MIN_PEOPLE] or codes
    control = None if column.has_ranks else likely_control([column.levels[code] for code in common])
    return common[control or 0]
