"""Choose each column's reading from all of its cells, the schema and the other columns."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import pyarrow.compute as pc

from hetmix._parse import (
    ISO,
    LABELS,
    PLAIN,
    SERIAL,
    StringColumn,
    TextFormat,
    detect_text_format,
    is_date_format,
    names_birth,
    names_date,
    names_identifier,
)
from hetmix._schema.conventions import Conventions, has_same_unit
from hetmix._schema.converters import Converter, is_numeric, stray_variants
from hetmix._schema.queries import format_of, levels_of, roles_of, scales_of
from hetmix._schema.scales import SCALES
from hetmix._schema.schema import Schema
from hetmix._utils import ROWS_WORTH_THREADS, HetmixError, count, in_threads, listing, quote

_TYPED = TextFormat("typed")
_TOTALS = ("Total", "TOTAL", "Subtotal", "SUBTOTAL", "Sub-total", "Grand Total")
# Whole numbers that stand for the days from 1927 to 2050, and from 1900 to 2100.
_DATES_AS_NUMBERS = {SERIAL: (10_000, 55_000), "%Y%m%d": (19_000_101, 21_001_231)}

_NA_AS_MISSING = (
    '"NA" is taken as missing, as in the file\'s numeric columns, in {}. --verbatim keeps it.'
)
_NA_AS_LABEL = '"NA" is taken as a label, not missing, in {}. --missing NA makes it missing.'
_TOTALS_KEPT = (
    "Some rows are labelled as totals in {}, and are kept. If they sum up other rows, delete "
    "them from the file."
)
_MIXED_LABELS = (
    "Numbers stand beside other text in {}, so all are taken as labels. If the text stands for "
    "missing values, give it with --missing."
)
_SAMPLED = "There are so many labels in {} that some stray spellings may have been missed."
_MIXED_DATES = (
    "Some dates in {} are spelled unlike the rest. If a spreadsheet converted those, check that "
    "it did not swap their days and months."
)


class TypeInference:
    """The readings of a file's columns, with notes on what was guessed.

    `fitted` is the schema of a model that the rows are for. Its formats describe another file,
    so they only settle doubts. A file `is_typed` if its format tells text from numbers.
    """

    def __init__(
        self,
        schema: Schema,
        *,
        separator: str | None,
        is_typed: bool,
        verbatim: bool,
        fitted: Schema | None,
    ) -> None:
        self._schema, self._separator, self._is_typed = schema, separator, is_typed
        self._verbatim = verbatim
        self._fitted = fitted
        self._roles = roles_of(schema)
        self._kinds = {name: SCALES[scale].converts_to for name, scale in scales_of(schema).items()}
        self._columns_of: dict[str, list[str]] = defaultdict(list)

    def notes(self) -> list[str]:
        return [note.replace("{}", listing(at, 20)) for note, at in self._columns_of.items()]

    def converters(self, columns: Sequence[StringColumn]) -> list[Converter]:
        is_large = (
            max((len(column.raw.array) for column in columns), default=0) >= ROWS_WORTH_THREADS
        )
        spelled = list(in_threads(self._spelled, columns, worth=is_large))
        pairs = list(zip(columns, spelled, strict=True))
        conventions = Conventions(pairs, self._separator, self._fitted)
        converters = {}
        for column, found in pairs:
            if found.kind in ("number", "date"):
                try:
                    converters[column.name] = self._values(column, found, conventions)
                except HetmixError:
                    if self._is_used(column.name):
                        raise
        numbers = [
            c for c in columns if c.name in converters and converters[c.name].kind == "number"
        ]
        missing_words = {column.name: column.missing_words() for column in numbers}
        self._note_missing(missing_words)
        writes_na = any("NA" in words for words in missing_words.values())
        for column, found in pairs:
            if found is _TYPED:
                converters[column.name] = Converter("typed")
            elif column.name not in converters:
                converters[column.name] = self._labels(column, found, writes_na)
        return [self._with_dates(column, converters[column.name]) for column in columns]

    def _is_used(self, name: str) -> bool:
        role = self._roles.get(name)
        if self._fitted is not None:
            return name in self._kinds and role != "target"
        return role not in ("ignore", "post_treatment")

    def _is_as_written(self, name: str) -> bool:
        return name in (self._schema.id, self._schema.group) or self._kinds.get(name, "") is None

    def _spelled(self, column: StringColumn) -> TextFormat:
        name, wanted = column.name, self._kinds.get(column.name)
        if not column.raw.is_text:
            return _TYPED
        kind = "number" if name == self._schema.weight else None if wanted == "label" else wanted
        if kind is None and (self._is_typed or self._is_as_written(name)):
            return LABELS
        if any(isinstance(level, str) for level in levels_of(self._schema, name) or ()):
            return LABELS
        given = format_of(self._schema, name)
        try:
            if kind == "date" and column.plain_numbers is not None and not is_date_format(given):
                kind = "number" if _date_format_of(column.plain_numbers) else kind
            found = self._under_format(column, given, kind)
        except HetmixError:
            if self._is_used(name) and wanted != "label":
                raise
            return LABELS
        if wanted != "label":
            return found
        is_wanted = given or levels_of(self._schema, name) or found.formats[:1] == (PLAIN,)
        if found.kind != "number" or not is_wanted or (self._verbatim and column.missing_words()):
            return LABELS
        return found if _stay_apart(column, found) else LABELS

    def _under_format(
        self, column: StringColumn, given: str | None, kind: str | None
    ) -> TextFormat:
        if self._fitted is None or given is not None:
            return detect_text_format(column, given, kind)
        given = format_of(self._fitted, column.name)
        try:
            found = detect_text_format(column, None, kind)
            if has_same_unit(found, given):
                return found
        except HetmixError:
            if given is None:
                raise
        return detect_text_format(column, given or PLAIN, kind)

    def _note(self, name: str, note: str) -> None:
        """Say something of a column. Those with the same note are listed together at its {}."""
        self._columns_of[note].append(name)

    def _values(
        self, column: StringColumn, found: TextFormat, conventions: Conventions
    ) -> Converter:
        name, text_format = column.name, conventions.choose(column, found)
        known = [format_of(schema, name) for schema in (self._schema, self._fitted) if schema]
        if text_format not in (PLAIN, ISO, *known):
            what = f"{found.kind.title()}s in {{}} are read in the format {quote(text_format)}"
            self._note(name, f"{what}. --format overrides this.")
        if "%y" in text_format:
            span = "the last hundred years" if names_birth(name) else "1969 to 2068"
            self._note(name, f"Years in {{}} have two digits, which are read as {span}.")
        if found.kind == "date" and text_format[:2] in ("%d", "%m") and _mixes_iso(column):
            self._note(name, _MIXED_DATES)
        return Converter(found.kind, text_format)

    def _note_missing(self, missing_words: Mapping[str, set[str]]) -> None:
        words = listing(sorted(set().union(*missing_words.values())))
        for name in filter(missing_words.get, missing_words):
            what = f"Cells of {words} are taken as missing among the numbers of {{}}"
            self._note(name, f"{what}. --nominal with --verbatim keeps them.")

    def _labels(self, column: StringColumn, found: TextFormat, writes_na: bool) -> Converter:
        if self._verbatim:
            return Converter("label")
        name, declared = column.name, levels_of(self._schema, column.name) or ()
        levels = [str(level) for level in declared]
        is_na_missing = not self._is_typed and (writes_na or bool(levels))
        blanks = tuple(blank for blank in ("", "?", *["NA"] * is_na_missing) if blank not in levels)
        if declared and not any(isinstance(level, str | bool) for level in declared):
            blanks += tuple(column.texts.filter(column.is_missing_word).to_pylist())
        if not self._is_used(name):
            return Converter("label", blanks=blanks)
        if not levels and (column.is_among(["NA"]) & ~column.is_missing_code).any():
            self._note(name, _NA_AS_MISSING if is_na_missing else _NA_AS_LABEL)
        if "?" in blanks and column.is_among(["?"]).any():
            self._note(name, '"?" is taken as missing in {}. --verbatim keeps it.')
        if column.is_among(_TOTALS).any():
            self._note(name, _TOTALS_KEPT)
        if found.kind == "mixed":
            self._note(name, _MIXED_LABELS)
        if self._is_as_written(name) or (names_identifier(name) and not levels):
            return Converter("label", blanks=blanks)
        if column.is_sample and (levels or column.counts[~column.is_missing].max(initial=0) > 1):
            self._note(name, _SAMPLED)
        if merged := stray_variants(column, levels):
            what = f"In {{}}, {count(len(merged), 'stray spelling')} joined the usual label"
            self._note(name, f"{what} (by case, spaces or a full stop). --verbatim keeps all.")
        return Converter("label", blanks=blanks, merged=merged)

    def _with_dates(self, column: StringColumn, converter: Converter) -> Converter:
        """Take numbers as dates if the schema says so, or their name and their range both do."""
        name, wanted = column.name, self._kinds.get(column.name)
        given = format_of(self._schema, name)
        has_own_format = isinstance(self._schema.formats, Mapping) and is_date_format(given)
        is_suggested = has_own_format or (not self._is_typed and names_date(name))
        is_wanted = wanted == "date" or (name not in self._kinds and is_suggested)
        if not (is_wanted and converter.kind in ("number", "typed")):
            return converter
        if not is_numeric(numbers := converter.read(column)):
            return converter
        for text_format in filter(is_date_format, (given, _date_format_of(numbers))):
            as_dates = Converter("date", str(text_format))
            with suppress(HetmixError):
                as_dates.read(column)
                if text_format != given:
                    what = (
                        f"The numbers in {{}} are read as dates in the format {quote(text_format)}"
                    )
                    self._note(name, f"{what}. The schema's interval key keeps them numbers.")
                return as_dates
        return converter


def _date_format_of(numbers: object) -> str | None:
    least, most = pc.min_max(numbers).as_py().values()
    for text_format, (low, high) in _DATES_AS_NUMBERS.items():
        if least is not None and low <= least <= most <= high:
            return text_format
    return None


def _stay_apart(column: StringColumn, found: TextFormat) -> bool:
    """Whether distinct labels are distinct numbers, as 1.1 and 1.10 are not."""
    n_labels = len(pc.unique(column.texts.filter(~column.is_missing)))
    return bool(pc.count_distinct(column.numbers(found.formats[0])).as_py() == n_labels)


def _mixes_iso(column: StringColumn) -> bool:
    is_iso = np.asarray(pc.match_substring_regex(column.texts, r"^\d{4}-"))
    return bool(is_iso.any() and not (is_iso | column.is_missing).all())
