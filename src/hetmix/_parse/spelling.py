"""Format numbers and dates to match a column's existing text: the inverse of parsing."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from hetmix._parse.dates import ISO, LOCAL
from hetmix._parse.day_counts import COUNTS
from hetmix._parse.durations import DAY, MINUTES, day_start
from hetmix._parse.numbers import DURATIONS, LOOKALIKES, MARKS, PLAIN, split_format
from hetmix._utils import FloatVector

# About this many evenly spaced cells are examined to infer a spelling.
_N_EXAMPLES = 200
_NUMBER = re.compile(r"(?P<before>[^\d<>≤≥]*?)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?P<after>\D*)")
# Fractions of a second, and a zone.
_TAIL = re.compile(r"(?<=:\d\d)(\.\d+)?( ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?))?$")
_CLOCKS = ("%H:%M:%S", "%H:%M", "%-H:%M:%S", "%-H:%M")
_CLOCKS_OF_12 = ("%I:%M:%S %p", "%I:%M %p", "%-I:%M:%S %p", "%-I:%M %p")


@dataclass(frozen=True)
class Spelling:
    """How a column writes its values: a `pattern`, and templates for each sign of a number.

    A date's pattern is a count such as "excel", or one for `strftime`, in which "%-d" has no
    leading zero and "%^b" is in capitals. A number's is a duration's format, or a Python format
    followed by the marks for thousands and decimals, as in ",.2f.,". In `positive` and `negative`,
    "{}" stands for the digits.
    """

    pattern: str
    is_date: bool = False
    positive: str = "{}"
    negative: str = "-{}"

    @classmethod
    def of(
        cls, texts: Sequence[str], values: FloatVector, text_format: str | None, *, is_date: bool
    ) -> "Spelling":
        """The spelling that best reproduces the `texts`, which were read as the `values`."""
        step = max(len(texts) // _N_EXAMPLES, 1)
        texts = [text.strip().translate(LOOKALIKES) for text in texts[::step]]
        values = values[::step]
        if text_format in DURATIONS or text_format in COUNTS:
            return cls(str(text_format), is_date)
        if not is_date:
            return _of_numbers(texts, values, text_format)

        def n_reproduced(spelling: Spelling) -> int:
            written = map(_without_tail, spelling.write(values[:20]))
            return sum(a == _without_tail(b) for a, b in zip(written, texts, strict=False))

        has_times = bool((values % DAY).any())
        patterns = _date_patterns(texts, text_format, has_times)
        return max((cls(pattern, is_date=True) for pattern in patterns), key=n_reproduced)

    def write(self, values: FloatVector) -> list[str]:
        """Format the values as text. Dates and durations are given in seconds."""
        if self.pattern in COUNTS:
            origin, unit, *_ = COUNTS[self.pattern]
            counts = (values - np.datetime64(origin, "s").astype(float)) / unit
            return [f"{count:.6f}".rstrip("0").removesuffix(".") for count in counts.tolist()]
        if self.is_date:
            return _write_dates(values, self.pattern)
        if self.pattern in DURATIONS:
            return [_write_duration(value, self.pattern) for value in values.tolist()]
        marks = str.maketrans(",.", self.pattern[-2:])
        return [
            (self.negative if value < 0 else self.positive).replace(
                "{}", format(abs(value), self.pattern[:-2]).translate(marks)
            )
            for value in values.tolist()
        ]


def _of_numbers(texts: Sequence[str], values: FloatVector, text_format: str | None) -> Spelling:
    """Infer the precision, padding, grouping and affixes of numbers from their texts."""
    marks, unit = split_format(text_format) or (PLAIN, "")
    thousands, decimal = MARKS[marks]
    matches = [(_NUMBER.fullmatch(text), value) for text, value in zip(texts, values, strict=True)]
    # In "36.9k", the letter is a part of the number.
    parts = [
        (match, value)
        for match, value in matches
        if match and not (unit.endswith("k") and re.search("[kKMB]|bn|mn", match["after"]))
    ]
    digits = [match["digits"] for match, _ in parts]
    n_decimals = {len(text.partition(decimal)[2]) for text in digits}
    is_fixed = len(n_decimals) == 1 and len(parts) == len(texts)
    precision = f".{n_decimals.pop()}f" if is_fixed else ".15g"
    is_grouped = bool(thousands) and any(thousands in text for text in digits)
    is_padded = len(set(map(len, digits))) == 1 and any(re.match(r"0\d", text) for text in digits)
    width = f"0{len(digits[0])}" if is_padded else ""
    pattern = f"{width}{',' * is_grouped}{precision}{thousands or ' '}{decimal}"

    def usual_shape(sign: int) -> str | None:
        shapes = Counter(f"{m['before']}{{}}{m['after']}" for m, v in parts if np.sign(v) == sign)
        return shapes.most_common(1)[0][0] if shapes else None

    positive = usual_shape(1) or "{}"
    negative = usual_shape(-1) or "-" + positive.removeprefix("+")
    return Spelling(pattern, positive=positive, negative=negative)


def _date_patterns(texts: Sequence[str], text_format: str | None, has_times: bool) -> Iterator[str]:
    """Patterns that `text_format` reads, the plainest first."""
    clocks = (*_CLOCKS, *_CLOCKS_OF_12)
    if day_start(text_format) is not None:
        yield from clocks
        return
    day = ISO if text_format in (None, LOCAL) else str(text_format)
    unpadded = day.replace("%d", "%-d").replace("%m", "%-m")
    months = ("%b", "%B", "%^b") if "%b" in day else ("%b",)
    days = dict.fromkeys(d.replace("%b", month) for d in (day, unpadded) for month in months)
    if re.search("%[HIX]", day) or not (has_times or ":" in texts[0]):
        yield from days
        return
    tails = Counter(match.groups("") for match in map(_TAIL.search, texts) if match)
    fraction, zone = tails.most_common(1)[0][0] if tails else ("", "")
    # Only the local format drops an offset. Under any other, the values are in UTC.
    zone = zone if text_format == LOCAL or not re.search("[1-9]", zone) else "Z"
    for start, joint, clock in product(days, (" ", "T", ", "), clocks):
        zeros = re.sub(r"\d", "0", fraction) if clock.endswith("%S") else ""
        yield f"{start}{joint}{clock}{zeros}{zone}"
    yield from days


def _without_tail(text: str) -> str:
    return _TAIL.sub("", text)


def _write_dates(seconds: FloatVector, pattern: str) -> list[str]:
    """Format dates one field at a time, since the flags "-" and "^" are not portable."""
    moments = pd.DatetimeIndex(seconds.round().astype("datetime64[s]"))
    fields = []
    for flag, code, literal in re.findall(r"%([-^]?)(.)|([^%]+)", pattern):
        if code == "q":
            texts = moments.quarter.astype(str)
        else:
            texts = moments.strftime(f"%{code}") if code else pd.Index([literal] * len(moments))
        if flag == "-":
            texts = texts.str.removeprefix("0")
        fields.append(texts.str.upper() if flag == "^" else texts)
    return list(map("".join, zip(*fields, strict=True)))


def _write_duration(value: float, pattern: str) -> str:
    minutes, seconds = divmod(round(abs(value), 3), 60)
    hours, rest = divmod(int(minutes), 60)
    start = f"{minutes:.0f}" if pattern == MINUTES else f"{hours}:{rest:02}"
    end = f"{seconds:06.3f}".rstrip("0").removesuffix(".")
    return f"{'-' * (value < 0)}{start}:{end}"
