"""Choose how to convert each column's text, from its cells, the schema and the other columns."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import attrgetter

import numpy as np
import pyarrow.compute as pc

from hetmix._parse import (
    HOURS,
    ISO,
    LABELS,
    LOCAL,
    MINUTES,
    PLAIN,
    TIME_OF_DAY,
    BadCells,
    StringColumn,
    TextFormat,
    ambiguous,
    are_ticked_codes,
    detect_text_format,
    is_date_format,
    limit_rule,
    matches,
    raise_together,
)
from hetmix._parse import name_heuristics as heuristics
from hetmix._schema.conventions import Conventions, has_same_unit
from hetmix._schema.converters import Converter, is_numeric, stray_variants
from hetmix._schema.label_codes import codes_among_labels, marks_among_labels
from hetmix._schema.numeric_dates import count_formats, may_count_time, reads_as_dates
from hetmix._schema.queries import format_of, levels_of, roles_of, scales_of
from hetmix._schema.scales import SCALES
from hetmix._schema.schema import Schema
from hetmix._utils import (
    ROWS_WORTH_THREADS,
    HetmixError,
    count,
    in_threads,
    listing,
    quote,
    run_in_threads,
)

_TYPED = TextFormat("typed")
_TOTALS = ("Total", "TOTAL", "Subtotal", "SUBTOTAL", "Sub-total", "Grand Total")
# Among labels, these are missing only where something else shows it.
_DOUBTFUL = ("NA", "NULL", "null")
# Checks that loop over distinct cells in Python stop at this many, which bounds the time.
_FEW_TEXTS = 2000

_ON_FORMATS = {
    LOCAL: "Times in {} are read as the local clock showed them, without their offsets",
    TIME_OF_DAY: "The values of {} are read as times of day",
    HOURS: "The values of {} are read as durations, with 1:30 for an hour and a half",
    MINUTES: "The values of {} are read as durations, with 1:30 for a minute and a half",
}
_ON_LIMITS = {
    "limit": "Values past a detection limit in {} are taken as that limit.",
    "half": "Values below a detection limit in {} are taken as half of it, and those above as it.",
}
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
    """The converters of a file's columns, with notes on what was guessed.

    `fitted` is the schema of a model that the rows are for. Its formats describe another file,
    so they only break ties. A file `is_typed` if its format tells text from numbers.
    `limits` is the rule for values past a detection limit. If it `keeps_codes`, -99 among words
    stays for inference to judge.
    """

    def __init__(
        self,
        schema: Schema,
        *,
        separator: str | None,
        is_typed: bool,
        verbatim: bool,
        fitted: Schema | None,
        limits: str | None = None,
        keeps_codes: bool = False,
    ) -> None:
        self._keeps_codes = keeps_codes
        self._schema = schema
        self._separator = separator
        self._is_typed = is_typed
        self._verbatim = verbatim
        self._limits = limits
        self._errors: dict[str, BadCells] = {}
        self._fitted = fitted
        self._roles = roles_of(schema)
        self._kinds = {name: SCALES[scale].converts_to for name, scale in scales_of(schema).items()}
        self._columns_of: dict[str, list[str]] = defaultdict(list)

    def notes(self) -> list[str]:
        return [note.replace("{}", listing(names, 20)) for note, names in self._columns_of.items()]

    def converters(self, columns: Sequence[StringColumn]) -> list[Converter]:
        is_large = (
            max((len(column.raw.array) for column in columns), default=0) >= ROWS_WORTH_THREADS
        )
        formats = list(in_threads(self._detect_format, columns, worth=is_large))
        labels = [c for c, detected in zip(columns, formats, strict=True) if detected is LABELS]
        run_in_threads(attrgetter("texts"), labels, worth=is_large)  # cached for what follows
        pairs = self._with_ticked(list(zip(columns, formats, strict=True)))
        conventions = Conventions(pairs, self._separator, self._fitted)
        converters = {}
        for column, detected in pairs:
            if detected.kind in ("number", "date"):
                with self._collecting(column.name):
                    converters[column.name] = self._values(column, detected, conventions)
        numbers = [
            c for c in columns if c.name in converters and converters[c.name].kind == "number"
        ]
        missing_words = {column.name: column.missing_words() for column in numbers}
        self._note_missing(missing_words)
        written = set[str]().union(*missing_words.values())
        has_na = any(f.kind in ("label", "mixed") and c.is_among(["NA"]).any() for c, f in pairs)
        written |= {""} if has_na and any(map(_has_empty_cells, columns)) else set()
        for column, detected in pairs:
            if detected is _TYPED:
                converters[column.name] = Converter("typed")
            elif column.name not in converters:
                converters[column.name] = self._labels(column, detected, written)
            with self._collecting(column.name):
                converters[column.name] = self._with_dates(column, converters[column.name])
        raise_together([self._errors[c.name] for c in columns if c.name in self._errors])
        return [converters[column.name] for column in columns]

    @contextmanager
    def _collecting(self, name: str) -> Iterator[None]:
        """Keep a column's error for the one message, unless nothing uses the column."""
        try:
            yield
        except BadCells as error:
            if self._is_used(name) and self._kinds.get(name) != "label":
                self._errors[name] = error

    def _with_ticked(
        self, pairs: list[tuple[StringColumn, TextFormat]]
    ) -> list[tuple[StringColumn, TextFormat]]:
        """The formats, with cells such as "1,3" as tags unless the file has decimal commas."""

        def is_ticked(column: StringColumn, detected: TextFormat) -> bool:
            is_open = column.name not in self._kinds and not format_of(self._schema, column.name)
            if detected.proves != "comma" or not is_open or len(column.texts) > _FEW_TEXTS:
                return False
            return are_ticked_codes(column.texts.filter(~column.is_missing).to_pylist())

        ticked = [is_ticked(*pair) for pair in pairs]
        commas = sum(detected.proves == "comma" for _, detected in pairs)
        if self._separator == ";" or commas > sum(ticked):
            return pairs
        return [
            (c, LABELS if is_tags else f) for (c, f), is_tags in zip(pairs, ticked, strict=True)
        ]

    def _is_used(self, name: str) -> bool:
        role = self._roles.get(name)
        if self._fitted is not None:
            return name in self._kinds and role != "target"
        return role not in ("ignore", "post_treatment")

    def _is_as_written(self, name: str) -> bool:
        return name in (self._schema.id, self._schema.group) or self._kinds.get(name, "") is None

    def _detect_format(self, column: StringColumn) -> TextFormat:
        name = column.name
        wanted = self._kinds.get(column.name)
        if not column.raw.is_text:
            return _TYPED
        kind = None if wanted == "label" else wanted
        if name == self._schema.weight:
            kind = "number"
        if kind is None and (self._is_typed or self._is_as_written(name)):
            return LABELS
        if any(isinstance(level, str) for level in levels_of(self._schema, name) or ()):
            return LABELS
        given = format_of(self._schema, name)
        if kind is None and _lists_codes(column):
            return LABELS
        if kind == "date" and column.plain_numbers is not None and not is_date_format(given):
            counts = count_formats(name, column.plain_numbers, self._fitted, are_dates=True)
            kind = "number" if counts else kind
        detected = LABELS
        with self._collecting(name):
            detected = self._under_format(column, given, kind)
        if wanted != "label":
            return detected
        is_wanted = given or levels_of(self._schema, name) or detected.formats[:1] == (PLAIN,)
        if (
            detected.kind != "number"
            or not is_wanted
            or (self._verbatim and column.missing_words())
        ):
            return LABELS
        return detected if _stay_apart(column, detected) else LABELS

    def _under_format(
        self, column: StringColumn, given: str | None, kind: str | None
    ) -> TextFormat:
        if self._fitted is None or given is not None:
            return detect_text_format(column, given, kind, self._limits)
        given = format_of(self._fitted, column.name)
        limits = self._limits or limit_rule(given)
        try:
            detected = detect_text_format(column, None, kind, limits)
            if detected.formats == (LOCAL,) and given != LOCAL:
                return TextFormat("date", (ISO,))  # the model's own moments were in UTC
            if has_same_unit(detected, given):
                return detected
        except HetmixError:
            if given is None:
                raise
        return detect_text_format(column, given or PLAIN, kind, self._limits)

    def _note(self, name: str, note: str) -> None:
        """Record a note on a column. Columns with the same note are listed together at its {}."""
        self._columns_of[note].append(name)

    def _values(
        self, column: StringColumn, detected: TextFormat, conventions: Conventions
    ) -> Converter:
        name = column.name
        text_format = conventions.choose(column, detected)
        known = [format_of(schema, name) for schema in (self._schema, self._fitted) if schema]
        rule = limit_rule(text_format)
        if rule:
            self._note(name, _ON_LIMITS[rule])
        spelling = text_format.removesuffix(f" <{rule}")
        if spelling not in (PLAIN, ISO, *known):
            what = f"{detected.kind.title()}s in {{}} are read in the format {quote(spelling)}"
            self._note(name, f"{_ON_FORMATS.get(spelling, what)}. --format overrides this.")
        if "%y" in text_format:
            span = "the last hundred years" if heuristics.names_birth(name) else "1969 to 2068"
            self._note(name, f"Years in {{}} have two digits, which are read as {span}.")
        if detected.kind == "date" and text_format[:2] in ("%d", "%m") and _mixes_iso(column):
            self._note(name, _MIXED_DATES)
        return Converter(detected.kind, text_format)

    def _note_missing(self, missing_words: Mapping[str, set[str]]) -> None:
        words = listing(sorted(set().union(*missing_words.values())))
        for name in filter(missing_words.get, missing_words):
            what = f"Cells of {words} are taken as missing among the numbers of {{}}"
            self._note(name, f"{what}. --nominal with --verbatim keeps them.")

    def _blanks(self, column: StringColumn, written: set[str]) -> tuple[str, ...]:
        """The texts that mean missing among labels. `written` are those of other columns."""
        name = column.name
        declared = levels_of(self._schema, column.name) or ()
        levels = [str(level) for level in declared]
        blanks = ["", "?"]
        words = column.texts.filter(column.is_missing_word).to_pylist()
        if declared and not any(isinstance(level, str | bool) for level in declared):
            return (*blanks, *words)
        if not self._is_typed:
            blanks += [word for word in _DOUBTFUL if word in written and word != "NA"]
            is_open = "NA" in words and "NA" not in column.missing
            if is_open and self._is_na_missing(column, written, has_levels=bool(levels)):
                blanks.append("NA")
            if name not in self._schema.keep:
                is_few = len(column.texts) <= _FEW_TEXTS and not self._is_as_written(name)
                texts = column.texts.to_pylist() if is_few else words
                texts = list(dict.fromkeys([*levels, *texts]))
                blanks += marks_among_labels(texts)
                blanks += [] if self._keeps_codes else codes_among_labels(texts)
        return tuple(blank for blank in dict.fromkeys(blanks) if blank not in levels)

    def _is_na_missing(self, column: StringColumn, written: set[str], has_levels: bool) -> bool:
        """Whether "NA" among a column's labels means missing.

        Beside words it is no abbreviation, but beside empty cells it may mean "has none".
        """
        labels = column.texts.filter(~column.is_missing)
        has_role = self._roles.get(column.name) in ("treatment", "target", "event")
        if has_levels:
            return True
        if len(labels) > 1 and matches(labels, "[A-Z]{2}").all():  # as Namibia among countries
            if has_role and column.name not in self._schema.keep:
                raise HetmixError(
                    f'Column {quote(column.name)} holds "NA" among other codes of two letters. If '
                    f"it is a label, pass --keep {quote(column.name)}, and if it is missing, "
                    "--missing NA (in a schema: keep, missing)."
                )
            return False
        is_beside_words = "" not in written and matches(labels, ".*[a-z].*").sum() > 1
        return bool(has_role or "NA" in written or is_beside_words)

    def _labels(self, column: StringColumn, detected: TextFormat, written: set[str]) -> Converter:
        if self._verbatim:
            return Converter("label")
        name = column.name
        blanks = self._blanks(column, written)
        levels = [str(level) for level in levels_of(self._schema, name) or ()]
        if not self._is_used(name):
            return Converter("label", blanks=blanks)
        open_texts = column.texts.filter(column.is_among([*blanks, "NA"]) & ~column.is_missing_code)
        for text in sorted({*open_texts.to_pylist()} - {"", *levels}):
            as_missing = f"{quote(text)} is taken as missing in {{}}. --verbatim keeps it."
            self._note(name, as_missing if text in blanks else _NA_AS_LABEL)
        if column.is_among(_TOTALS).any():
            self._note(name, _TOTALS_KEPT)
        if detected.kind == "mixed":
            self._note(name, _MIXED_LABELS)
        if self._is_as_written(name) or (heuristics.names_identifier(name) and not levels):
            return Converter("label", blanks=blanks)
        if column.is_sample and (levels or column.counts[~column.is_missing].max(initial=0) > 1):
            self._note(name, _SAMPLED)
        merged = stray_variants(column, levels)
        if merged:
            what = f"In {{}}, {count(len(merged), 'stray spelling')} joined the usual label"
            self._note(name, f"{what} (by case, spaces or a full stop). --verbatim keeps all.")
        return Converter("label", blanks=blanks, merged=merged)

    def _with_dates(self, column: StringColumn, converter: Converter) -> Converter:
        """Take numbers as dates if the schema says so, or their name and their range both do."""
        name = column.name
        wanted = self._kinds.get(column.name)
        given = format_of(self._schema, name)
        has_column_format = given is not None and isinstance(self._schema.formats, Mapping)
        is_open = name not in self._kinds and name not in self._roles
        is_wanted = wanted == "date" or (
            name not in self._kinds and has_column_format and is_date_format(given)
        )
        may_be = is_open and not has_column_format and not self._is_typed and may_count_time(column)
        if not ((is_wanted or may_be) and converter.kind in ("number", "typed")):
            return converter
        numbers = converter.read(column)
        if not is_numeric(numbers):
            return converter
        options = count_formats(name, numbers, self._fitted, are_dates=is_wanted)
        if is_date_format(given) and (is_wanted or options) and reads_as_dates(column, str(given)):
            return Converter("date", str(given))
        options = [option for option in options if reads_as_dates(column, option)]
        if len(options) > 1:
            raise ambiguous(column, TextFormat("date", tuple(options)))
        for text_format in options:
            what = f"The numbers in {{}} are read as dates in the format {quote(text_format)}"
            self._note(
                name, f"{what}. --format overrides this, and with {PLAIN} they stay numbers."
            )
        return Converter("date", options[0]) if options else converter


def _has_empty_cells(column: StringColumn) -> bool:
    if column.raw.array.null_count or not column.raw.is_text:
        return bool(column.raw.array.null_count)
    return bool(pc.min(pc.binary_length(column.cells)).as_py() == 0)


def _lists_codes(column: StringColumn) -> bool:
    """Whether cells such as "1,2,5" can only be ticked options."""
    if not all(re.fullmatch("[0-9,]+", cell) for cell in column.first_cells):
        return False
    if column.plain_numbers is not None or not matches(column.texts, r"(\d\d?,){2}.*").any():
        return False
    return are_ticked_codes(column.texts.filter(~column.is_missing)[:_FEW_TEXTS].to_pylist())


def _stay_apart(column: StringColumn, detected: TextFormat) -> bool:
    """Whether distinct labels are distinct numbers, as 1.1 and 1.10 are not."""
    n_labels = len(pc.unique(column.texts.filter(~column.is_missing)))
    return bool(pc.count_distinct(column.numbers(detected.formats[0])).as_py() == n_labels)


def _mixes_iso(column: StringColumn) -> bool:
    is_iso = np.asarray(pc.match_substring_regex(column.texts, r"^\d{4}-"))
    return bool(is_iso.any() and not (is_iso | column.is_missing).all())
