"""Dates as calendar parts."""

from collections.abc import Sequence
from typing import Any

from hetmix._parse import RawColumn
from hetmix._space import Code
from hetmix._table import Column
from hetmix._utils import HetmixError, check_choice
from hetmix.encode._base import FitInputs, Invertible
from hetmix.encode._defaults import calendar_code
from hetmix.encode._formulas import PARTS
from hetmix.encode._numbers import some_texts


class DatetimeEncoder(Invertible):
    """Encode each date by its place in time and in the calendar.

    A periodic part is encoded as the cosine and sine of its phase in the cycle, so
    that December lies next to January. Strings are read as ISO 8601 dates, or by the schema's
    `formats`. Columns on other scales get the default code of `TableEncoder`.

    Parameters
    ----------
    parts : "auto" or list of str, default "auto"
        Any of "time" (the moment's z-score), "year", "month", "day" (of the month), "weekday"
        and "hour" (with its fraction). "auto" is the time, and each of the last four whose cycle
        the training rows cover and resolve.
    periodic : bool, default True
        If False, the parts are plain numbers, which suit trees. Monday is 0.
    handle_missing, schema
        As for `OneHotEncoder`.

    Attributes
    ----------
    blocks_ : dict of str to slice

    Examples
    --------
    >>> encoder = DatetimeEncoder(["year", "month", "weekday"], periodic=False)
    >>> encoder.fit_transform([["2024-02-29"], ["2025-12-01"]]).tolist()
    [[2024.0, 2.0, 3.0], [2025.0, 12.0, 0.0]]
    """

    _scales = ("datetime",)

    def __init__(
        self,
        parts: str | Sequence[str] = "auto",
        *,
        periodic: bool = True,
        handle_missing: str = "auto",
        schema: Any = None,
    ) -> None:
        self.parts = parts
        self.periodic = periodic
        self.handle_missing = handle_missing
        self.schema = schema

    def _check(self) -> None:
        super()._check()
        if isinstance(self.parts, list | tuple) and self.parts:
            for part in self.parts:
                check_choice("Each of parts", part, PARTS)
        elif not (isinstance(self.parts, str) and self.parts == "auto"):
            raise HetmixError(f'parts must be "auto" or a list from {PARTS}, not {self.parts!r}.')

    def _claims(self, raw: RawColumn) -> bool:
        # A date in an unknown format must be an error, not a level.
        texts = some_texts(raw)
        return 2 * sum(sum(map(str.isdigit, text)) >= 4 for text in texts) > len(texts)

    def _code(self, column: Column, training: FitInputs) -> Code:
        parts = None if self.parts == "auto" else list(dict.fromkeys(self.parts))
        periodic = bool(self.periodic)
        return calendar_code(column, training, self.handle_missing, parts, periodic=periodic)
