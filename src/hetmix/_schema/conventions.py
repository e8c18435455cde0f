"""Choose between two readings of a column's numbers or dates, by the rest of the file."""

import re
from collections.abc import Sequence

from hetmix._parse import (
    CURRENCY,
    DURATIONS,
    PLAIN,
    StringColumn,
    TextFormat,
    ambiguous,
    convention_of,
    split_format,
)
from hetmix._schema.queries import format_of
from hetmix._schema.schema import Schema


class Conventions:
    """A file's decimal mark and order of day and month, as far as its columns prove them."""

    def __init__(
        self,
        columns: Sequence[tuple[StringColumn, TextFormat]],
        separator: str | None,
        fitted: Schema | None,
    ) -> None:
        self._separator = separator
        self._proven = {detected.proves for _, detected in columns} - {None}
        self._fitted: dict[str, str | None] = {}
        if fitted is not None:
            formats = {column.name: format_of(fitted, column.name) for column, _ in columns}
            known = {
                name: convention_of(text_format)
                for name, text_format in formats.items()
                if text_format
            }
            usual = "comma" if {*known.values()} & {"point", "comma"} == {"comma"} else "point"
            before = {
                column.name: known.get(column.name, usual if detected.kind == "number" else None)
                for column, detected in columns
            }
            # A model's formats count only where nothing shows this file to be written otherwise.
            changed = {f.kind for c, f in columns if f.proves not in (None, before[c.name])}
            self._fitted = {c.name: before[c.name] for c, f in columns if f.kind not in changed}

    def choose(self, column: StringColumn, detected: TextFormat) -> str:
        """The column's format. If it stays ambiguous, an error asks the user."""
        if len(detected.formats) == 1:
            return detected.formats[0]
        by_convention = {
            convention_of(text_format): text_format for text_format in detected.formats
        }
        fitted = self._fitted.get(column.name)
        is_new_spelling = (
            fitted == "point" and detected.formats[0] != PLAIN and self._separator == ";"
        )
        if fitted is not None and fitted in by_convention and not is_new_spelling:
            return by_convention[fitted]
        shown = self._proven & by_convention.keys()
        if len(shown) == 1:
            return by_convention[shown.pop()]
        if detected.kind == "number" and "comma" not in self._proven:
            point = by_convention["point"]
            # Semicolons are the separator of the countries that write a decimal comma.
            is_usual = point.startswith(PLAIN) and self._separator != ";"
            if is_usual or self._separator == "," or re.search(" [$£]", point):
                return point
        raise ambiguous(column, detected)


def has_same_unit(detected: TextFormat, fitted: str | None) -> bool:
    """Whether numbers carry the unit that a model was fitted on, or none."""
    if detected.kind != "number":
        return True
    unit, before = ((split_format(s) or ("", ""))[1] for s in (detected.formats[0], fitted))
    if unit in DURATIONS:
        return before in ("", unit)
    is_same = unit in ("", before, before.removesuffix("k"))
    return is_same or (not before and bool(re.fullmatch(CURRENCY, unit)))
