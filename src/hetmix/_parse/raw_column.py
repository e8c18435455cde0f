"""One column of the user's table, in Arrow, before any scale is put on it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._parse.cached import cached_property
from hetmix._parse.dates import LOCAL, parse_dates
from hetmix._parse.durations import DAY, day_start
from hetmix._parse.level_matching import is_missing_word, match_levels
from hetmix._parse.numbers import parse_numbers
from hetmix._parse.tags import LIST_END
from hetmix._utils import (
    MISSING,
    UNSEEN,
    BoolArray,
    FloatVector,
    HetmixError,
    IntVector,
    Level,
    quote,
)

_TICKS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


class _LocalCache(dict[Any, Any]):
    """A dictionary that arrives empty when it is sent to a worker or stored on disk."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


@dataclass(frozen=True)
class Labels:
    """A column as a dictionary: `values[codes[i]]` is row i, unless that code is MISSING.

    `cache` is for what has been computed from the `values`, and is shared with each `take`.
    """

    codes: IntVector
    values: Sequence[Level]
    cache: dict[Any, Any] = field(default_factory=_LocalCache, compare=False, repr=False)

    def take(self, rows: slice | IntVector) -> "Labels":
        return Labels(self.codes[rows], self.values, self.cache)

    def spread(self, per_value: Any, if_missing: Any) -> Any:
        """Turn one entry per value into one per row."""
        per_value = np.asarray(per_value)
        return np.append(per_value, np.array([if_missing], dtype=per_value.dtype)).take(self.codes)

    def without(self, drop: Any) -> "Labels":
        """The same rows, with the values marked in `drop` turned into missing values."""
        keep = ~np.asarray(drop, dtype=bool)
        if keep.all():
            return self
        renumbered = np.where(keep, np.cumsum(keep) - 1, MISSING).astype(np.int32)
        values = [value for value, kept in zip(self.values, keep, strict=True) if kept]
        return Labels(self.spread(renumbered, MISSING), values)

    def counts(self, weights: FloatVector | None = None) -> FloatVector:
        """The weighted count of each value. The last entry counts the missing values."""
        if weights is None:
            counts = self._tally
        else:
            counts = np.bincount(self.codes + 1, weights, minlength=len(self.values) + 1)
        return np.concatenate([counts[1:], counts[:1]], dtype=np.float64)

    @cached_property
    def _tally(self) -> IntVector:
        """Unweighted counts, with missing values first.

        Counting copies the codes, so it runs in chunks that fit the processor's cache.
        """
        tally = np.zeros(len(self.values) + 1, np.intp)
        size = max(1 << 15, 8 * len(tally))
        for start in range(0, len(self.codes), size):
            places = np.add(self.codes[start : start + size], 1, dtype=np.intp)
            tally += np.bincount(places, minlength=len(tally))
        return tally


@dataclass(frozen=True)
class EncodedText:
    """A file's `cells` of text with the `encoded` form that reading made, kept for reuse."""

    cells: pa.ChunkedArray
    encoded: pa.ChunkedArray

    def take(self, rows: IntVector) -> pa.ChunkedArray:
        return self.encoded.take(rows).cast(self.cells.type)


class RawColumn:
    """A column that can be read as labels, numbers or dates. Each reading is made once.

    `kind` is what its type says: "number", "label", "ordered", "date", "empty" or "other".
    """

    def __init__(self, name: str, data: Any, locate: Callable[[int], str]) -> None:
        self.name = name
        self._encoded = data.encoded if isinstance(data, EncodedText) else None
        data = data.cells if isinstance(data, EncodedText) else data
        self.dtype = _name_of(data.dtype) if isinstance(data, pd.Series) else ""
        try:
            self.array, self.is_mixed = _to_arrow(data)
        except UnicodeEncodeError as error:
            raise broken_text(f"Column {quote(name)}", error) from None
        self.kind = _kind(self.array)
        if not self.dtype and getattr(self.array.type, "tz", None):  # the calendar needs the zone
            self.dtype = f"datetime64[{self.array.type.unit}, {self.array.type.tz}]"
        self.is_text = is_text(self.array.type)
        self._locate = locate
        self._readings: dict[tuple[Any, ...], FloatVector] = {}

    def error(self, row: int, problem: str) -> HetmixError:
        return HetmixError(f"{self._locate(row)}, column {quote(self.name)}: {problem}")

    def to_pandas(self, rows: slice = slice(None)) -> pd.Series:
        """The cells as they are. Whole numbers stay whole beside missing values, in any rows."""
        array = self.array[rows]
        kind = self.array.type
        if pa.types.is_dictionary(kind):  # before version 23, Arrow refuses polars' unsigned codes
            array = array.cast(with_int32_codes(kind))
        has_missing = self.array.null_count and pa.types.is_integer(kind)
        return array.to_pandas(types_mapper=pd.ArrowDtype if has_missing else None)

    def joined_lists(self) -> "RawColumn":
        """Join each list of labels into text, with `LIST_END` after every item.

        A column of any other type is returned unchanged.
        """
        item = getattr(self.array.type, "value_type", None) if self.kind == "other" else None
        if item is None or pa.types.is_nested(item) or pa.types.is_floating(item):
            return self
        cells = self.array.cast(pa.large_list(pa.large_string())).to_pylist()
        texts = [c if c is None else LIST_END.join(filter(None, c)) + LIST_END for c in cells]
        return RawColumn(self.name, pa.chunked_array([texts], pa.large_string()), self._locate)

    def labels(self, missing: Sequence[Level] = ()) -> Labels:
        labels = self._labels
        return labels.without(match_levels(labels.values, missing) != UNSEEN) if missing else labels

    def numbers(self, missing: Sequence[Level] = (), text_format: str | None = None) -> FloatVector:
        """Finite floats, with NaN for missing values."""
        if self.kind == "date":
            raise HetmixError(
                f"Column {quote(self.name)} holds dates, not numbers. List it under datetime."
            )
        key = ("number", *missing, text_format)
        if key not in self._readings:
            if self.kind == "number":
                numbers = floats(self.array)
            else:
                numbers = self.parsed(missing, lambda v: parse_numbers(v, text_format), "a number")
            if missing:
                numbers = np.where(is_code(numbers, missing), np.nan, numbers)
            infinite = np.isinf(numbers)
            if infinite.any():
                raise self.error(
                    int(infinite.argmax()), "the value is infinite. Correct it, or leave it empty."
                )
            self._readings[key] = numbers
        return self._readings[key]

    def dates(self, missing: Sequence[Level] = (), pattern: str | None = None) -> FloatVector:
        """Seconds since 1970, or since midnight, with NaN for missing values.

        Where there is a time zone they are in UTC, unless the format is "local".
        """
        key = ("date", *missing, pattern)
        if key not in self._readings:
            if self.kind == "date" or pa.types.is_temporal(self.array.type):
                is_local = pattern == LOCAL and getattr(self.array.type, "tz", None)
                seconds = floats(pc.local_timestamp(self.array) if is_local else self.array)
                seconds = np.where(np.isin(seconds, parse_dates(missing, pattern)), np.nan, seconds)
            else:
                seconds = self.parsed(
                    missing, lambda v: parse_dates(v, pattern, self.name), "a date"
                )
            start = day_start(pattern)
            if start:
                seconds = np.where(seconds < start, seconds + DAY, seconds)
            self._readings[key] = seconds
        return self._readings[key]

    def parsed(
        self, missing: Sequence[Level], parse: Callable[[Sequence[Level]], Any], what: str
    ) -> FloatVector:
        """Apply `parse` to the distinct cells, and return a value for each row.

        A cell that is not missing but parses to NaN is an error.
        """
        labels = self.labels(missing)
        labels = labels.without([is_missing_word(value) for value in labels.values])
        parsed = np.asarray(parse(labels.values), np.float64)
        unread = labels.spread(np.isnan(parsed), False)
        if unread.any():
            row = int(unread.argmax())
            raise self.error(
                row,
                f"{quote(labels.values[labels.codes[row]])} is not {what}. Correct the cell, or "
                "change the column's scale, missing codes or format in the schema.",
            )
        return np.asarray(labels.spread(parsed, np.nan))

    @property
    def maybe_encoded(self) -> pa.ChunkedArray:
        """The cells, as a dictionary if reading the file has made one."""
        return self.array if self._encoded is None else self._encoded

    @cached_property
    def _labels(self) -> Labels:
        array = self.maybe_encoded
        if self.kind == "other":
            raise HetmixError(
                f"Column {quote(self.name)} holds {array.type}, but a cell must be one label, "
                "number or date. Split the column, or list it under ignore."
            )
        if self.kind == "empty" or len(array) == 0:
            return Labels(np.full(len(array), MISSING, np.int32), [])
        if not pa.types.is_dictionary(array.type):
            if pa.types.is_floating(array.type):
                # Adding zero makes one value of 0.0 and -0.0.
                array = pc.add(array.cast(pa.float64()), 0.0)
            array = pc.dictionary_encode(array)
        encoded = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
        codes = encoded.indices
        codes = codes if codes.type == pa.int32() else codes.cast(pa.int32())
        codes = (codes.fill_null(MISSING) if codes.null_count else codes).to_numpy()
        values = encoded.dictionary.to_pylist()
        if not is_text(encoded.dictionary.type) or encoded.dictionary.null_count:
            values = [_level(value) for value in values]
            return Labels(codes, values).without([value is None for value in values])
        return Labels(codes, values)


def broken_text(place: str, error: UnicodeEncodeError) -> HetmixError:
    """The error for text that holds an unpaired surrogate."""
    around = error.object[max(error.start - 20, 0) : error.end]
    return HetmixError(
        f"{place} holds half of a character, such as an emoji that was cut in two: "
        f"{quote(around)}. Correct or remove it."
    )


def is_code(numbers: FloatVector, missing: Sequence[Level]) -> BoolArray:
    """Which numbers are `missing` codes. As a 32-bit float, 99.9 is 99.90000153."""
    codes = parse_numbers(missing, None)
    fractions = codes[(np.abs(codes) < 1e7) & (codes != codes.round())]
    return np.isin(numbers, np.append(codes, fractions.astype(np.float32)))


def _name_of(dtype: Any) -> str:
    """`str(dtype)`, which is slow, with a shortcut for float64, the usual type in a wide table."""
    return "float64" if dtype is np.dtype(np.float64) else str(dtype)


def _level(value: Any) -> Level | None:
    """A cell as a plain value, such that 1 and 1.0 are one level."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Real) or hasattr(value, "is_nan"):
        number = float(value)  # type: ignore[arg-type]
        if math.isnan(number):
            return None
        return int(number) if number.is_integer() else number
    if isinstance(value, bytes):
        return value.decode("utf-8", "backslashreplace")
    return str(value).removesuffix(" 00:00:00")


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def with_int32_codes(kind: pa.DictionaryType) -> pa.DictionaryType:
    return pa.dictionary(pa.int32(), kind.value_type, kind.ordered)


def _to_arrow(data: Any) -> tuple[pa.ChunkedArray, bool]:
    """The column in Arrow, and whether it mixed text with other types and so became text."""
    is_mixed = False
    if not isinstance(data, pa.ChunkedArray):
        if isinstance(data.dtype, pd.SparseDtype):
            data = data.sparse.to_dense()
        if data.dtype.kind == "c":
            raise HetmixError("Complex data not supported. Split it into two real columns.")
        if isinstance(data.dtype, pd.PeriodDtype):
            data = data.dt.to_timestamp()
        elif isinstance(data.dtype, pd.IntervalDtype):
            data = data.astype("category").cat.as_ordered()
        if isinstance(data.dtype, pd.CategoricalDtype):
            data = _from_categorical(data.array)
        elif isinstance(data.dtype, np.dtype) and data.dtype.kind == "f":
            data = data.to_numpy() if isinstance(data, pd.Series) else data
            data = pa.array(np.ascontiguousarray(data, dtype=np.float64))
        elif isinstance(getattr(data, "array", None), pd.arrays.ArrowExtensionArray):
            data = data.array.__arrow_array__()
        else:
            try:
                data = pa.array(data, from_pandas=True)
            except (pa.ArrowException, OverflowError, TypeError):
                data, is_mixed = _from_objects(np.asarray(data, dtype=object))
    array = data if isinstance(data, pa.ChunkedArray) else pa.chunked_array([data])
    return as_usual_text(array), is_mixed


def as_usual_text(array: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert string views and UUIDs, which few Arrow functions take, to plain strings."""
    if pa.types.is_string_view(array.type):
        return array.cast(pa.large_string())
    if getattr(array.type, "extension_name", "") == "arrow.uuid":
        return pa.chunked_array([_format_uuids(c.storage) for c in array.chunks], pa.string())
    return array


def _format_uuids(cells: pa.Array) -> pa.Array:
    digits = b"".join(cells.fill_null(bytes(16)).to_pylist()).hex().encode()
    rows = np.insert(np.frombuffer(digits, "S1").reshape(-1, 32), [8, 12, 16, 20], b"-", axis=1)
    return pa.array(
        np.ascontiguousarray(rows).view("S36").ravel(),
        pa.string(),
        mask=np.asarray(cells.is_null()),
    )


def _from_categorical(data: pd.Categorical) -> pa.DictionaryArray:
    levels, _ = _from_objects(np.asarray(data.categories, dtype=object), as_levels=True)
    codes = pa.array(data.codes.astype(np.int32), mask=data.codes < 0)
    return pa.DictionaryArray.from_arrays(codes, levels, ordered=bool(data.ordered))


def _from_objects(cells: Any, *, as_levels: bool = False) -> tuple[pa.Array, bool]:
    plain = [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
    plain = [
        None if is_missing else cell for cell, is_missing in zip(plain, pd.isna(cells), strict=True)
    ]
    if as_levels:
        plain = [_level(cell) for cell in plain]
    try:
        return pa.array(plain), False
    except (pa.ArrowException, OverflowError, TypeError):
        texts = [None if cell is None else str(_level(cell)) for cell in plain]
        return pa.array(texts, pa.large_string()), True


def _kind(array: pa.ChunkedArray) -> str:
    kind = array.type
    types = pa.types
    if types.is_dictionary(kind):
        return "ordered" if kind.ordered else "label"
    if types.is_null(kind):
        return "empty"
    if types.is_timestamp(kind) or types.is_date(kind):
        return "date"
    numeric = (types.is_integer, types.is_floating, types.is_decimal, types.is_temporal)
    if any(test(kind) for test in numeric) and not types.is_interval(kind):
        return "number"
    labelled = (types.is_boolean, types.is_binary, types.is_large_binary, is_text)
    return "label" if any(test(kind) for test in labelled) else "other"


def floats(array: pa.ChunkedArray) -> FloatVector:
    """Numbers as they are; dates, times of day and durations in seconds."""
    ticks = 1.0
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("ms"))
    if pa.types.is_temporal(array.type):
        ticks = _TICKS_PER_SECOND[array.type.unit]
        array = array.cast(pa.int32() if pa.types.is_time32(array.type) else pa.int64())
    if array.type != pa.float64():
        array = array.cast(pa.float64(), safe=False)
    numbers = (array.chunk(0) if array.num_chunks == 1 else array).to_numpy(zero_copy_only=False)
    return np.asarray(numbers if ticks == 1 else numbers / ticks)
