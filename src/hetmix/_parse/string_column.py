"""A column of text, seen through its distinct values, and read under a given format."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._parse.bad_cells import BadCells, bad_cells
from hetmix._parse.cached import cached_property
from hetmix._parse.dates import contradicts_iso, read_dates
from hetmix._parse.durations import TIME_OF_DAY
from hetmix._parse.level_matching import MISSING_WORDS
from hetmix._parse.name_heuristics import names_no_quantity
from hetmix._parse.numbers import DURATIONS, PAST_LIMIT, PLAIN, limit_rule, matches, read_numbers
from hetmix._parse.raw_column import RawColumn, is_text
from hetmix._utils import (
    BoolArray,
    FloatVector,
    HetmixError,
    IntVector,
    Level,
    count,
    listing,
    quote,
)

_MISSING_WORDS = pa.array(sorted(MISSING_WORDS))
_USUAL_MISSING = pa.array(["", "NA", "?", "NaN", "nan", "N/A", "NULL", "null", "."])
# Spaces of all kinds, and what copying from the web or a fixed-width export leaves.
PADDING = " \t\r\n\v\f\0\u00a0\u2009\u202f\u3000\u200b\ufeff"
# The number of leading cells that are checked before a whole column is converted.
_N_PROBED = 32
# A float64 holds every integer of this many digits exactly. Longer ones are taken for codes.
_LONGEST_WHOLE = 15


class StringColumn:
    """A column of text, which caches what format detection computes for parsing to reuse.

    A long column may be given as its distinct cells, with their counts in `repeats`, or as a sample
    or a batch (`is_sample`). The name counts as evidence only if `is_named`. `is_stored` means that
    the file stored the cells as text although its format could have held numbers.
    """

    def __init__(
        self,
        raw: RawColumn,
        missing: Sequence[Level] = (),
        *,
        repeats: IntVector | None = None,
        is_sample: bool = False,
        is_named: bool = True,
        is_stored: bool = False,
    ) -> None:
        self.raw = raw
        self.name = raw.name
        self.missing = missing
        self._repeats = repeats
        self.is_sample = is_sample
        self.is_stored = is_stored
        self.is_named_as_code = is_named and names_no_quantity(raw.name)
        self.n_rows = len(raw.array) if repeats is None else int(repeats.sum())

    @cached_property
    def cells(self) -> pa.ChunkedArray:
        array = self.raw.array
        if pa.types.is_dictionary(array.type):
            array = array.cast(array.type.value_type)
        return array if is_text(array.type) else array.cast(pa.large_string())

    @cached_property
    def first_cells(self) -> list[str]:
        """The first few cells that are not missing, which rule out most readings at no cost."""
        cells = self.cells.slice(0, _N_PROBED).to_pylist()
        return [cell for cell in cells if cell is not None and cell.casefold() not in MISSING_WORDS]

    @cached_property
    def _encoded(self) -> tuple[pa.Array, pa.ChunkedArray]:
        is_encoded = pa.types.is_dictionary(self.raw.array.type)
        return distinct_cells(self.raw.array if is_encoded else self.cells)

    @cached_property
    def texts(self) -> pa.Array:
        """The distinct cells, trimmed, in order of first appearance."""
        return pc.utf8_trim(self._encoded[0], PADDING)

    @property
    def codes(self) -> pa.ChunkedArray:
        """Each row's index into `texts`."""
        return self._encoded[1]

    @cached_property
    def counts(self) -> IntVector:
        codes = self.codes
        repeats = self._repeats
        repeats = None if repeats is None else repeats[np.asarray(codes.is_valid())]
        counts = np.bincount(codes.drop_null().to_numpy(), repeats, minlength=len(self.texts))
        return counts.astype(np.int64, copy=False)

    @cached_property
    def is_missing_word(self) -> BoolArray:
        return np.asarray(pc.is_in(pc.ascii_lower(self.texts), _MISSING_WORDS))

    @cached_property
    def is_missing_code(self) -> BoolArray:
        return self.is_among([str(code) for code in self.missing])

    @property
    def is_missing(self) -> BoolArray:
        """Which distinct texts are missing, if the column holds numbers or dates."""
        return self.is_missing_word | self.is_missing_code

    def is_among(self, texts: Sequence[str]) -> BoolArray:
        if not texts:
            return np.zeros(len(self.texts), dtype=bool)
        return np.asarray(pc.is_in(self.texts, pa.array(texts, self.texts.type)))

    def spread(self, per_text: pa.Array) -> pa.ChunkedArray:
        """Turn one entry per distinct text into one per row."""
        if per_text.type == self._encoded[0].type and per_text.equals(self._encoded[0]):
            return self.cells
        return pa.chunked_array([per_text]).take(self.codes)

    @cached_property
    def plain_numbers(self) -> pa.ChunkedArray | None:
        """The column by Arrow's fast conversion, if it is plain numbers and the usual blanks."""
        try:
            [float(cell) for cell in self.first_cells]
        except ValueError:
            return None
        start_whole = all(cell.lstrip("-").isdigit() for cell in self.first_cells)
        whole = self._cast(pa.int64()) if start_whole else None
        if whole is not None:
            return whole if self._are_quantities(whole) else None
        numbers = self._cast(pa.float64())
        if numbers is None or not pc.all(pc.is_finite(numbers)).as_py():
            return None
        # Whole numbers that failed above are signed or very long, and need a closer look.
        has_point = any("." in cell for cell in self.first_cells)
        return numbers if has_point or pc.any(pc.match_substring(self.cells, ".")).as_py() else None

    def _are_quantities(self, whole: pa.ChunkedArray) -> bool:
        """Whether no cell is a code: very long, with a leading zero, or in hexadecimal."""
        lengths = pc.if_else(whole.is_valid(), pc.binary_length(self.cells), None)
        if not 0 < (pc.max(lengths).as_py() or 0) <= _LONGEST_WHOLE:
            return False
        is_padded = pc.and_(pc.starts_with(self.cells, "0"), pc.greater(lengths, 1))
        return not pc.any(is_padded).as_py()

    @cached_property
    def plain_dates(self) -> pa.ChunkedArray | None:
        """The column by Arrow's fast conversion, if it is ISO dates without offsets, or blanks."""
        if not self.first_cells or any(cell[4:5] != "-" for cell in self.first_cells):
            return None
        dates = self._cast(pa.timestamp("us"))
        if dates is not None:
            return dates
        dates = self._cast(pa.timestamp("us", "UTC"))
        if (
            dates is None
            or not pc.all(pc.ends_with(self.cells.filter(dates.is_valid()), "Z")).as_py()
        ):
            return None
        return dates.cast(pa.timestamp("us"))

    def _cast(self, kind: pa.DataType) -> pa.ChunkedArray | None:
        """Cast the cells, with the usual missing markers as nulls. Return None if that fails."""
        try:
            return self.cells.cast(kind)
        except pa.ArrowInvalid:
            pass
        try:
            return pc.if_else(pc.is_in(self.cells, _USUAL_MISSING), None, self.cells).cast(kind)
        except pa.ArrowInvalid:
            return None

    def missing_words(self) -> set[str]:
        """The words that stand for missing values in a column of numbers or dates."""
        plain = self.plain_numbers
        if plain is None:
            return set(self.texts.filter(self.is_missing_word).to_pylist()) - {""}
        if not plain.null_count:
            return set()
        return set(pc.unique(self.cells.filter(plain.is_null())).to_pylist()) - {"", None}

    def numbers(self, text_format: str) -> pa.ChunkedArray:
        """Parse the cells as durations, as integers if none has a fraction, or as floats."""
        if text_format in DURATIONS:
            seconds = read_numbers(self.texts, text_format)
            self._require(np.abs(seconds) < 1e12, "a duration", text_format)
            ticks = np.round(np.where(self.is_missing, np.nan, seconds) * 1e6)
            return self.spread(pa.array(ticks.astype("timedelta64[us]")))
        if self.plain_numbers is not None and (
            text_format == PLAIN or pa.types.is_integer(self.plain_numbers.type)
        ):
            return self.plain_numbers
        numbers = read_numbers(self.texts, text_format)
        self._require(~np.isnan(numbers), "a number", text_format)
        decimal = "," if ",5" in text_format else "."
        has_fraction = np.asarray(pc.match_substring(self.texts, decimal)) & ~self.is_missing
        has_fraction |= limit_rule(text_format) is not None  # half of a later limit may have one
        numbers = pa.array(numbers, mask=self.is_missing)
        if not has_fraction.any() and are_whole(np.asarray(numbers.drop_null())):
            numbers = numbers.cast(pa.int64())
        return self.spread(numbers)

    def dates(self, pattern: str) -> pa.ChunkedArray:
        is_plain = pattern != TIME_OF_DAY and not contradicts_iso(pattern)
        if is_plain and not self.missing and self.plain_dates is not None:
            return self.plain_dates
        moments = read_dates(self.texts, pattern, self.name)
        self._require(~np.isnat(moments), "a date", pattern)
        dates = pa.array(moments, mask=self.is_missing)
        return self.spread(dates.cast(pa.time64("us")) if pattern == TIME_OF_DAY else dates)

    def _require(self, fits: BoolArray, what: str, text_format: str) -> None:
        if not (fits | self.is_missing).all():
            raise self.stray(fits, what, text_format)

    def stray(self, fits: BoolArray, what: str, text_format: str) -> BadCells:
        """The error for the cells that are not missing and do not fit the column's format."""
        n_fitting = self.counts[fits & ~self.is_missing].sum()
        is_bad = ~(fits | self.is_missing)
        verb = "is" if n_fitting == 1 else "are"
        at_least = "at least " * self.is_sample
        counted = at_least + count(n_fitting, "other value")
        others = f", as {counted} in the column {verb}" if n_fitting else ""
        what = "a time of day" if text_format == TIME_OF_DAY else what
        is_usual = text_format in (PLAIN, TIME_OF_DAY)
        in_format = "" if is_usual else f" in the format {quote(text_format)}"
        finding = str(self.error(is_bad, f"is not {what}{in_format}{others}."))
        bad = self.texts.filter(is_bad)
        n_bad = self.counts[is_bad].sum()
        if n_bad > 1:
            shown = listing(pc.unique(bad).to_pylist(), 8)
            finding += f" In all, {at_least}{n_bad:,} cells are not: {shown}."
        are_past_limit = what == "a number" and matches(bad, f"{PAST_LIMIT}[-.,0-9].*").any()
        return bad_cells(self.name, finding, are_past_limit=bool(are_past_limit))

    def error(self, is_wrong: Any, problem: str) -> HetmixError:
        """An error that gives the place and the value of the first wrong cell."""
        row = pc.index(self.spread(pa.array(is_wrong)), True).as_py()
        return self.raw.error(row, f"{quote(self.cells[row].as_py().strip())} {problem}")


def distinct_cells(cells: pa.ChunkedArray) -> tuple[pa.Array, pa.ChunkedArray]:
    """The distinct cells in order of first appearance, and each row's index into them."""
    if pa.types.is_dictionary(cells.type):
        # A file's dictionary has an order of its own, and may have entries that no row uses.
        whole = cells.combine_chunks()
        used, codes = distinct_cells(pa.chunked_array([whole.indices]))
        return whole.dictionary.take(used), codes
    chunks = pc.dictionary_encode(cells).chunks
    if not chunks:
        return pa.array([], cells.type), pa.chunked_array([], pa.int32())
    return chunks[-1].dictionary, pa.chunked_array([chunk.indices for chunk in chunks])


def are_whole(numbers: FloatVector) -> bool:
    """Whether all are whole numbers that a float holds exactly."""
    return bool(((np.abs(numbers) < 2**53) & (numbers == np.round(numbers))).all())


# The apostrophe that `write_tables` puts before text which a spreadsheet would run.
GUARDED = r"^'('*\s*[-=+@])"
