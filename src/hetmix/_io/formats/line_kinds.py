"""Classify a line as data, names, units or totals, by comparing it with rows of data."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from hetmix._parse import CURRENCY, UNIT, is_missing_word, is_value

_UNIT = re.compile(
    rf"[(\[].*[)\]]|(?:in |per )?(?:{UNIT}|{CURRENCY})|\S{{1,8}}/\S{{1,10}}|[ymdYMD/.-]{{6,}}"
    r"|(?i:n|y|count|score|points?|units?|text|date|number|numeric|integer|string|percent|ratio)"
)
_RULE = re.compile(r"(?::?[-=]+:?)?")
_TOTAL = re.compile(
    r"(?i)(?:(?:grand|overall|column) )?"
    r"(?:totals?|totale|totaal|sum|summe|gesamt|insgesamt|suma|итого|合计|合計)(?: ?\(.*\))?:?"
)
_STATISTIC = re.compile(r"(?i)(?:mean|average|avg|median|sd|std|min|max|count|all|overall):?")
_REMARK = re.compile(
    r"(?i)(?:sources?|notes?|nb|quelle|data|legend|n) ?[:=]|[*†‡©]+ ?\w|\(?\d+ (?:rows?|records?)\b"
    r"|(?:generated|exported|printed|created|downloaded)\b|end of (?:file|report|data)|copyright"
)
# Enough to judge a line by, however wide the table is.
_MAX_COLUMNS = 300


def _shape(cell: str) -> str:
    return re.sub(r"\d", "0", cell)


def _number(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return None


@dataclass(frozen=True)
class _SampleColumn:
    """The counts of a column's sampled cells, and whether most are numbers or dates."""

    cells: Counter[str]
    holds_values: bool

    @classmethod
    def of(cls, cells: Sequence[str]) -> "_SampleColumn":
        counts = Counter(cell for cell in cells if not is_missing_word(cell))
        n_values = sum(n for cell, n in counts.items() if is_value(cell))
        return cls(counts, 2 * n_values > counts.total())

    def vote(self, cell: str) -> float:
        """A score above 0 if the cell resembles the column's cells, and below 0 if not."""
        if is_missing_word(cell) or not self.cells:
            return 0
        if self.holds_values:
            return self._vote_among_values(cell) if is_value(cell) else -2
        if cell in self.cells or (_shape(cell) != cell and _shape(cell) in map(_shape, self.cells)):
            return 1
        return -1 if 2 * len(self.cells) <= self.cells.total() else 0

    def _vote_among_values(self, cell: str) -> float:
        number = _number(cell)
        others = [other for other in map(_number, self.cells) if other is not None]
        if number is None:
            return -0.5 if len(others) == len(self.cells) > 2 else 1
        low, high = min(others, default=number), max(others, default=number)
        excess = max(low - number, number - high)
        if excess <= high - low:
            return 1
        if len(others) > 1 and re.fullmatch(r"(19|20)\d\d", cell):
            return -1  # a year, as the name of a column
        return -0.5 if len(others) >= 10 and excess > 20 * (high - low) else 0.25


class Sample:
    """Some rows that are believed to be data. All cells are trimmed."""

    def __init__(self, rows: Sequence[Sequence[str]], width: int) -> None:
        self._rows = [row for row in rows if len(row) == width]
        self._columns = [
            _SampleColumn.of([row[position] for row in self._rows])
            for position in range(min(width, _MAX_COLUMNS))
        ]

    def _pairs(self, row: Sequence[str]) -> list[tuple[_SampleColumn, str]]:
        return [(c, cell) for c, cell in zip(self._columns, row, strict=False) if cell]

    def score(self, row: Sequence[str]) -> float:
        """A score above 0 if the line resembles data, below 0 for a header, and 0 if unclear."""
        if not self._rows:
            return sum(1 if is_value(cell) else -1 for cell in row if cell)
        if _is_series(row) and not any(map(_is_series, self._rows[:5])):
            return -1
        return sum(column.vote(cell) for column, cell in self._pairs(row))

    def stands_out(self, row: Sequence[str]) -> bool:
        """Whether some cell of a line is unlike its column, and no cell resembles its column."""
        votes = [column.vote(cell) for column, cell in self._pairs(row)]
        return min(votes, default=0) < 0 and max(votes) <= 0

    def is_units(self, row: Sequence[str]) -> bool:
        """Whether a line has words over the numbers, and nothing like data elsewhere."""
        pairs = [(column, cell) for column, cell in self._pairs(row) if not is_missing_word(cell)]
        words = [cell for column, cell in pairs if column.holds_values]
        labels = [cell for column, cell in pairs if not column.holds_values]
        if not (words and self.stands_out(row)):
            return False
        n_units = sum(bool(_UNIT.fullmatch(word)) for word in words)
        if not all(map(_UNIT.fullmatch, labels)):
            return n_units == len(words) > 1
        has_label_columns = not all(column.holds_values for column in self._columns)
        return has_label_columns or n_units > 0 or len(set(words)) > 1

    def is_annotation(self, row: Sequence[str]) -> bool:
        """Whether a line under the header holds units, a rule, or a description of each column."""
        return self.is_units(row) or self._is_rule(row) or self.is_description(row)

    def is_description(self, row: Sequence[str]) -> bool:
        if self.is_units(row) or self._is_rule(row):
            return False
        words = {cell for column, cell in self._pairs(row) if column.vote(cell) < -1}
        return len(words) >= 3 and self.stands_out(row)

    def _is_rule(self, row: Sequence[str]) -> bool:
        if not (any(row) and all(map(_RULE.fullmatch, row))):
            return False
        # A lone "-" is also a label, as in "+" and "-".
        columns = list(enumerate(self._columns))
        labels = {
            r[position]
            for position, column in columns
            if not column.holds_values
            for r in self._rows
        }
        has_values = any(column.holds_values for column in self._columns)
        return "-" not in row or (has_values and len(columns) > 1 and not labels & {"-", "+"})

    def is_total(self, row: Sequence[str]) -> bool:
        pairs = [(column, cell) for column, cell in self._pairs(row) if not is_missing_word(cell)]
        words = [(column, cell) for column, cell in pairs if not is_value(cell)]
        if not words or len(self._columns) == 1 or any(cell in c.cells for c, cell in words):
            return False
        if all(_TOTAL.fullmatch(cell) for _, cell in words):
            return True
        # "Average" may be a rating, so the rest of the line must be unlike data too.
        n_label_columns = sum(not column.holds_values for column in self._columns if column.cells)
        is_odd = words[0][0].holds_values or n_label_columns > 1
        return len(words) == 1 and is_odd and bool(_STATISTIC.fullmatch(words[0][1]))

    def is_remark(self, row: Sequence[str], width: int, is_set_apart: bool) -> bool:
        """Whether a line at the end is prose. A row of data that is cut short is not."""
        filled = [cell for cell in row if cell]
        if width == 1 or (len(row) == width and len(filled) > max(1, width // 3)):
            return False
        pairs = self._pairs(row)
        if not pairs or pairs[0][0].vote(pairs[0][1]) > 0:
            return False
        column, first = pairs[0]
        if _REMARK.match(first):
            return True
        most_words = max((len(cell.split()) for cell in column.cells), default=0)
        is_prose = len(first.split()) >= max(3, most_words + 2)
        is_prose &= len(row) != width or width > 2 or column.holds_values
        return is_prose or (is_set_apart and (len(filled) == 1 or column.holds_values))


def _is_series(row: Sequence[str]) -> bool:
    """Whether the numbers run in even steps, as years, wavelengths and positions do."""
    numbers = [number for number in map(_number, row[:_MAX_COLUMNS]) if number is not None]
    steps = {round(b - a, 6) for a, b in pairwise(numbers)}
    is_long = len(numbers) >= 5 or (len(numbers) >= 3 and (numbers[0] == 0 or numbers[0] > 1800))
    return is_long and len(steps) == 1 and steps.pop() > 0
