"""Infer from all its cells whether a column of text holds numbers or dates, and their format."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._parse.bad_cells import BadCells, bad_cells
from hetmix._parse.dates import (
    DATE_LIKE,
    HAS_OFFSET,
    ISO,
    LOCAL,
    MONTH_LIKE,
    STAMP_LIKE,
    is_date_format,
    patterns_for,
    read_dates,
    without_zones,
)
from hetmix._parse.day_counts import COUNTS
from hetmix._parse.detect_time import time_format
from hetmix._parse.durations import TIME_LIKE, TIME_OF_DAY, day_start
from hetmix._parse.level_order import find_order
from hetmix._parse.name_heuristics import names_numbered
from hetmix._parse.numbers import (
    ABBREVIATED,
    CURRENCY,
    DURATIONS,
    LOOKALIKES,
    MARKS,
    PAST_LIMIT,
    PLAIN,
    QUANTITY,
    common_unit,
    in_ascii,
    matches,
    numbers_by_format,
    read_numbers,
    split_format,
)
from hetmix._parse.string_column import StringColumn, are_whole
from hetmix._utils import BoolArray, FloatVector

# Leading zeros, or more digits than a float holds, mark a code whose spelling matters.
_CODE = r"\+?0[0-9]+|[+-]?[0-9]{16,}"
# A cell whose point may stand between thousands, or which has none.
_OPEN = r"[+-]?(?:[1-9][0-9]{0,2}\.[0-9]{3}|[0-9]+)|[^0-9]*"
# Up to this many distinct values may be labels. Also the most date shapes that are tried.
_FEW = 12
# Above this many texts, Arrow's faster matching repays compiling its pattern.
_COMPILING_PAYS = 500
_VALUE = rf"{QUANTITY}|{DATE_LIKE}|\d\d?:\d\d(?::\d\d)?|[+-]?[Ii]nf"
_LOOSE_VALUE = "|".join([ABBREVIATED, MONTH_LIKE, STAMP_LIKE, TIME_LIKE])
# These take long to compile, and a table of typed numbers needs neither.
_compiled = cache(re.compile)
# A number with a series' letter, such as a cancelled invoice's.
_LETTERED = r"[A-Z]{1,3}[-/]?[0-9]{4,}[A-Z]?|[0-9]{4,}[-/]?[A-Z]{1,2}"


@dataclass(frozen=True)
class TextFormat:
    """The inferred kind and format of a column of text.

    `kind` is "number", "date", "label", or "mixed" for labels that are mostly numbers. Several
    `formats` mean that all of them fit, with different results. `proves` is the convention that the
    cells establish, such as a decimal comma. It resolves the file's ambiguous columns.
    """

    kind: str
    formats: tuple[str, ...] = ()
    proves: str | None = None


LABELS = TextFormat("label")


def is_value(text: str) -> bool:
    """Whether a text is a number, a date or a time, in any spelling."""
    return len(text) < 80 and _compiled(_VALUE).fullmatch(_plain(text)) is not None


def _plain(text: str) -> str:
    return text if text.isascii() else text.translate(LOOKALIKES)


def may_be_value(text: str) -> bool:
    """`is_value`, plus looser spellings that only a whole column can confirm, such as months."""
    if len(text) >= 100:
        return False
    text = _plain(text)
    return bool(_compiled(_VALUE).fullmatch(text) or _compiled(_LOOSE_VALUE).fullmatch(text))


def convention_of(text_format: str) -> str | None:
    """The format's decimal mark ("point", "comma") or first field ("day", "month"), or None."""
    number = split_format(text_format)
    if number is not None:
        return {".": "point", ",": "comma"}[MARKS[number[0]][1]]
    return {"%d": "day", "%m": "month"}.get(text_format[:2]) if "%m" in text_format else None


def detect_text_format(
    column: StringColumn, given: str | None, kind: str | None = None, limits: str | None = None
) -> TextFormat:
    """Infer a column's kind and format, subject to the schema's `given` format and `kind`.

    A few cells that do not fit the rest are an error. `limits` is the rule for values beyond a
    detection limit, such as "<0.1".
    """
    number_format = given if split_format(given) else None
    date_format = given if is_date_format(given) else None
    date_format = date_format if day_start(given) is None else TIME_OF_DAY
    if kind != "date" and number_format is None and column.plain_numbers is not None:
        is_whole = pa.types.is_integer(column.plain_numbers.type)
        if is_whole or kind or not column.is_named_as_code:
            return TextFormat("number", (PLAIN,)) if is_whole else _with_points(column)
    if kind != "number" and date_format is None and column.plain_dates is not None:
        return TextFormat("date", (ISO,))
    if kind is None and given is None and not _has_values(column.texts):
        return LABELS
    may_be_dates = kind != "number"
    if may_be_dates and date_format:
        detected = _dates(column, date_format, kind == "date")
        if detected is not LABELS:
            return detected
    if number_format not in DURATIONS:
        pattern = time_format(column, kind)
        if pattern:
            return TextFormat("number" if pattern in DURATIONS else "date", (pattern,))
    if may_be_dates and not date_format:
        detected = _dates(column, None, kind == "date")
        if detected is not LABELS:
            return detected
    if limits is None or not matches(column.texts, f"{PAST_LIMIT}.*").any():
        return _numbers(column, number_format, kind == "number")
    with suppress(BadCells):
        detected = _numbers(column, number_format, kind == "number")
        present = column.texts.filter(~column.is_missing)
        if detected.kind != "mixed" or (len(present) <= _FEW and find_order(present.to_pylist())):
            return detected  # ordered labels, such as 1, 2 and >2
    return _numbers(column, number_format, kind == "number", f" <{limits}")


def ambiguous(column: StringColumn, detected: TextFormat) -> BadCells:
    """The error that asks which of several formats is meant."""
    read = read_dates if detected.kind == "date" else read_numbers
    readings = [read(column.texts, text_format) for text_format in detected.formats]
    differs = (readings[0] != readings[1]) & ~column.is_missing
    index = int(differs.argmax())
    options = list(detected.formats)
    if detected.kind == "number":
        shown = [f"{numbers[index]:.15g}" for numbers in readings[:2]]
        cause = "no cell shows which mark is the decimal one"
    else:
        shown = [f"{dates[index].item().day} {dates[index].item():%B %Y}" for dates in readings]
        cause = "the dates fit both the day first and the month first"
    if options[0] in COUNTS:
        cause = "the origin of days is 1900 in Excel, 1960 in Stata and SAS, and 1970 in R"
        options.append(PLAIN)
    flags = " or ".join(f'--format "{column.name}={option}"' for option in options)
    finding = column.error(differs, f"may be {' or '.join(shown)}: {cause}.")
    return bad_cells(column.name, str(finding), f"Say which with {flags} (in a schema: formats).")


def _has_values(texts: pa.Array) -> bool:
    # Arrow compiles a pattern anew at each call, which a wide table of labels would pay dearly.
    if len(texts) <= _COMPILING_PAYS:
        return any(map(may_be_value, texts.to_pylist()))
    return bool(matches(in_ascii(texts), f"{_VALUE}|{_LOOSE_VALUE}").any())


def _with_points(column: StringColumn) -> TextFormat:
    """The format of plain decimals, which is ambiguous if every point may mark thousands."""
    is_open = all(re.fullmatch(_OPEN, cell) for cell in column.first_cells)
    if is_open and matches(column.cells.drop_null(), _OPEN).all():
        return TextFormat("number", (PLAIN, "1.234,5"))
    return TextFormat("number", (PLAIN,), "point")


def _dates(column: StringColumn, given: str | None, is_declared: bool) -> TextFormat:
    """The date formats that fit every cell, or `LABELS`. A few misfits among dates raise."""
    texts = column.texts
    counts = column.counts * ~column.is_missing
    bare = without_zones(texts) if matches(texts, STAMP_LIKE).any() else texts
    is_like = matches(bare, DATE_LIKE) & ~column.is_missing
    is_mostly = 2 * counts[is_like].sum() > counts.sum() and not column.is_named_as_code
    if not (is_mostly or is_declared or given):
        return LABELS
    patterns = [given] if given else _likely_patterns(bare.filter(is_like))
    if not given and patterns == [ISO] and matches(texts, HAS_OFFSET).any():
        patterns = [LOCAL]
    moments = {pattern: read_dates(texts, pattern) for pattern in patterns}
    best = max(patterns, key=lambda pattern: counts[~np.isnat(moments[pattern])].sum())
    fits = ~np.isnat(moments[best])
    if not (fits | column.is_missing).all():
        # Triples such as 45-67-89 have the shape of a date, and are none.
        if is_declared or (is_mostly and (given or 4 * counts[fits].sum() > counts.sum())):
            raise column.stray(fits, "a date", best)
        return LABELS
    if not (is_declared or counts.any()):
        return LABELS
    results = {moments[p][fits].tobytes(): p for p in reversed(patterns)}
    fitting = [
        p for p in patterns if p in results.values() and not np.isnat(moments[p][fits]).any()
    ]
    is_proof = sum(not np.isnat(dates[fits]).any() for dates in moments.values()) == 1
    return TextFormat("date", tuple(fitting), convention_of(best) if is_proof else None)


def _likely_patterns(dates: pa.Array) -> list[str]:
    """Candidate `strptime` patterns, from one example of each of the commonest shapes."""
    shapes = np.asarray(pc.replace_substring_regex(dates, "[0-9]", "0").dictionary_encode().indices)
    _, firsts, sizes = np.unique(shapes, return_index=True, return_counts=True)
    examples = dates.take(firsts[np.argsort(-sizes, kind="stable")[:_FEW]]).to_pylist()
    return list(dict.fromkeys(p for text in examples for p in patterns_for(text))) or [ISO]


def _numbers(
    column: StringColumn, given: str | None, is_declared: bool, rule: str = ""
) -> TextFormat:
    """The number formats that fit every cell, or else labels. A few misfits raise."""
    texts = in_ascii(column.texts)
    counts = column.counts * ~column.is_missing
    is_like = matches(texts, QUANTITY) | matches(texts, "[+-]?(?i:inf|infinity)")
    if given in DURATIONS:
        is_like = matches(texts, TIME_LIKE)
    is_abbreviated = _are_abbreviated(texts, is_like | column.is_missing)
    if is_abbreviated:
        is_like = ~column.is_missing
    if not is_declared:
        if not counts.any() or (not given and 2 * counts[is_like].sum() < counts.sum()):
            return LABELS
        if _are_codes(column, texts):
            return LABELS
    unit = "" if given else common_unit(texts, counts)
    if is_abbreviated:
        unit = f"{unit if re.fullmatch(CURRENCY, unit) else ''}k"
    formats = [given] if given else [f"{marks} {unit}".strip() for marks in MARKS]
    formats = [text_format + rule for text_format in formats]
    numbers = dict(zip(formats, numbers_by_format(texts, formats), strict=True))
    sizes = {
        text_format: counts[~np.isnan(values)].sum() for text_format, values in numbers.items()
    }
    best = max(formats, key=sizes.__getitem__)
    fits = ~np.isnan(numbers[best]) & ~column.is_missing
    if sizes[best] < counts.sum():
        is_misspelled = given and 2 * counts[is_like].sum() > counts.sum()
        if is_declared or is_misspelled or _are_strays(column, numbers[best], is_like, unit):
            raise column.stray(fits, "a number", best)
        return TextFormat("mixed") if 2 * sizes[best] >= counts.sum() and not unit else LABELS
    if not (is_declared or given) and _none_may_be_zero(column, numbers[best][fits], unit):
        if fits.sum() <= _FEW:
            return LABELS
        is_none = np.asarray(pc.equal(pc.ascii_lower(texts), "none"))
        word = texts.filter(is_none)[0].as_py()
        finding = column.error(is_none, f"may mean 0 {unit}, or a missing value.")
        advice = f'Write 0 there, or pass --missing "{column.name}={word}" (in a schema: missing).'
        raise bad_cells(column.name, str(finding), advice)
    by_convention = {convention_of(s): s for s in reversed(formats) if sizes[s] == sizes[best]}
    if len(by_convention) == 1:
        return TextFormat("number", (best,), convention_of(best))
    point = by_convention["point"]
    comma = by_convention["comma"]
    agree = np.array_equal(numbers[point][fits], numbers[comma][fits])
    return TextFormat("number", (point,) if agree else (point, comma))


def _none_may_be_zero(column: StringColumn, numbers: FloatVector, unit: str) -> bool:
    """Whether "None" stands beside doses: positive numbers with a unit, or a few that recur."""
    has_none = column.is_among(["None", "none", "NONE"]) & ~column.is_missing_code
    is_short_list = len(numbers) <= _FEW and column.n_rows >= 4 * len(column.texts)
    return bool(has_none.any() and (numbers > 0).all() and (unit or is_short_list))


def _are_abbreviated(texts: pa.Array, are_others: BoolArray) -> bool:
    """Whether some cells are like 36.9k, and all others numbers. Alone, 1B and 2B are labels."""
    if are_others.all() or not (matches(texts, ABBREVIATED) | are_others).all():
        return False
    short = texts.filter(~are_others)
    return bool(matches(short, f".*(?:[k.,]|0K|{CURRENCY}).*").any() or matches(short, ".*K").all())


def _are_codes(column: StringColumn, texts: pa.Array) -> bool:
    """Whether numeric-looking cells are codes, which would lose their spelling as numbers."""
    if column.is_named_as_code:
        return not (matches(texts, r"(?:[1-9][0-9]{0,14}|0)(?:\.0)?") | column.is_missing).all()
    has_fractions = matches(texts, ".*[0-9][.,][0-9].*").any()
    return bool((matches(texts, _CODE) & ~column.is_missing).any() and not has_fractions)


def _are_strays(column: StringColumn, numbers: FloatVector, is_like: BoolArray, unit: str) -> bool:
    """Whether the non-numeric cells are data-entry errors, rather than valid labels."""
    present = ~column.is_missing
    fits = present & ~np.isnan(numbers)
    strays = present & np.isnan(numbers)
    n_fitting = column.counts[fits].sum()
    n_strays = column.counts[strays].sum()
    n_distinct = present.sum()
    are_counts = are_whole(numbers[fits])
    repeats = n_fitting + n_strays >= 2 * n_distinct
    if column.is_stored and not matches(column.texts.filter(strays), ".*[0-9].*").any():
        return False
    n_lettered = column.counts[strays & matches(column.texts, _LETTERED)].sum()
    if are_counts and (2 * n_lettered > n_strays or names_numbered(column.name)):
        return False
    if n_fitting < n_strays:
        is_ordered = n_distinct <= 30 and find_order(column.texts.filter(present).to_pylist())
        is_varied = n_distinct > _FEW or not repeats
        return bool(is_like[strays].all() and fits.any() and is_varied and not is_ordered)
    if are_counts and n_distinct <= 30:
        is_run = np.ptp(numbers[fits]) < n_distinct
        is_scale = (repeats or is_run) if n_distinct <= _FEW else (repeats and is_run)
        if is_scale and (unit or find_order(column.texts.filter(present).to_pylist())):
            return False  # "0", "1", "2", "3+"
        if repeats and matches(column.texts.filter(strays), "[A-Z]{1,2}").all():
            return False  # chromosomes, decks, grades
    is_rare = n_strays <= max(0.05 * n_fitting, min(2, n_fitting / 2))
    return bool(is_rare or is_like[strays].all() or (fits.sum() > 10 and strays.sum() <= 3))
