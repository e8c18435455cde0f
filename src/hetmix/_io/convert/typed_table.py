"""Convert a file's cells as the schema's rules decide."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._io.cells import Cells
from hetmix._io.convert.fill_down import check_filled, filled_down
from hetmix._io.convert.totals import are_sums, note_on_sums
from hetmix._io.options import Options
from hetmix._parse import (
    ISO,
    ORIGIN,
    PLAIN,
    EncodedText,
    Frame,
    StringColumn,
    as_frame,
    convention_of,
)
from hetmix._schema import Converter, Schema, TypeInference, missing_of
from hetmix._utils import ROWS_WORTH_THREADS, HetmixError, in_threads


class TypedTable(NamedTuple):
    """A file's typed columns and their origin. `encoded` has dictionaries of some text columns."""

    table: pa.Table
    origin: dict[str, Any]
    encoded: dict[str, pa.ChunkedArray]

    def as_frame(self) -> Frame:
        """The frame of what `read_table` would give, sharing what memory it can with the table."""
        others = self.table.drop_columns(list(self.encoded))
        frame = as_frame(as_pandas(others, self.origin, is_read_only=True))
        columns = dict(zip(frame.names, map(frame.fetch, range(len(frame.names))), strict=True))
        for name, encoded in self.encoded.items():
            columns[name] = EncodedText(self.table[name], encoded)
        names = tuple(self.table.column_names)
        fetch = [columns[name] for name in names].__getitem__
        return Frame(names, self.table.num_rows, fetch, origin=self.origin)


def interpret(
    cells: Cells,
    schema: Schema,
    options: Options,
    fitted: Schema | None = None,
    *,
    keeps_codes: bool = False,
    encodes: bool = False,
) -> TypedTable:
    """Type the columns. `fitted` is a model's schema, if they are new rows.

    If it `encodes`, labels that repeat keep the dictionary that typing them has made.
    """
    names = cells.table.column_names
    columns = [
        StringColumn(cells.column(position, n), missing_of(schema, n), is_stored=n in cells.texts)
        for position, n in enumerate(names)
    ]
    inference = TypeInference(
        schema,
        separator=cells.separator,
        is_typed=cells.is_typed,
        verbatim=options.verbatim,
        fitted=fitted,
        limits=options.limits,
        keeps_codes=keeps_codes,
    )
    converters = inference.converters(columns)
    pairs = list(zip(converters, columns, strict=True))
    is_large = cells.table.num_rows >= ROWS_WORTH_THREADS
    table = pa.table(list(in_threads(_converted, pairs, worth=is_large)), names)
    written = cells.table
    table = filled_down(table, options.fill_down or (), cells.source)
    cells = replace(cells, table=table, notes=[*cells.notes, *inference.notes()])
    if not (cells.is_typed or options.verbatim or fitted):
        check_filled(cells, written, schema)
    if cells.may_end_in_sums and are_sums(table.slice(len(table) - 1), [table[:-1]]):
        assert cells.lines is not None
        cells = cells.without_rows(np.array([-1]), note_on_sums(cells.lines[-1]))
    texts = (n for n, c in zip(names, converters, strict=True) if c.kind == "label")
    scales = {name: "stored text" for name in texts if name in cells.texts} | dict(cells.scales)
    origin = cells.origin() | {"notes": [*cells.notes]}
    details: dict[str, Any] = {
        "formats": formats_found(table, converters),
        "scales": scales,
        "value_labels": dict(cells.value_labels),
    }
    details |= {"labels": dict(cells.labels), "verbatim": options.verbatim}
    origin |= {key: value for key, value in details.items() if value}
    is_unchanged = cells.table.num_rows == written.num_rows and not options.fill_down
    labels = [pair for pair in pairs if encodes and is_unchanged and _repeats_labels(*pair)]
    encoded = dict(in_threads(_encoded, labels, worth=is_large))
    return TypedTable(cells.table, origin, encoded)


def _converted(pair: tuple[Converter, StringColumn]) -> pa.ChunkedArray:
    """A column's values. Numbers come in one chunk, which NumPy can share."""
    converter, column = pair
    values = converter.read(column)
    return pa.chunked_array([values.combine_chunks()]) if converter.kind == "number" else values


def _repeats_labels(converter: Converter, column: StringColumn) -> bool:
    return converter.kind == "label" and 2 * len(column.texts) <= column.n_rows


def _encoded(pair: tuple[Converter, StringColumn]) -> tuple[str, pa.ChunkedArray]:
    converter, column = pair
    return column.name, converter.read_encoded(column)


def formats_found(table: pa.Table, converters: Sequence[Converter]) -> dict[str, str]:
    """The number and date formats to remember, since a later file may be too short to show them."""
    pairs = zip(table.column_names, converters, strict=True)
    formats = {name: r.format for name, r in pairs if r.kind in ("number", "date")}
    has_comma = any(convention_of(text_format) == "comma" for text_format in formats.values())
    return {
        name: text_format
        for name, text_format in formats.items()
        if text_format not in (PLAIN, ISO)
        or (has_comma and text_format == PLAIN and pa.types.is_floating(table[name].type))
    }


def as_pandas(
    table: pa.Table, origin: dict[str, Any], *, is_read_only: bool = False
) -> pd.DataFrame:
    """The table as a frame. One that `is_read_only` shares what memory it can with the table."""
    try:
        frame = table.to_pandas(
            types_mapper=_nullable(table).get, date_as_object=False, split_blocks=is_read_only
        )
    except (pa.ArrowException, ValueError, KeyError, OverflowError) as error:
        raise HetmixError(f"{origin['source']} has a column that cannot be read: {error}") from None
    frame.attrs[ORIGIN] = origin
    return frame


def _nullable(table: pa.Table) -> dict[pa.DataType, Any]:
    """Nullable pandas dtypes for integers with missing values that floats would round."""
    kinds = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    return {
        column.type: kinds[column.type]
        for column in table.columns
        if column.type in kinds
        and 0 < column.null_count < len(column)
        and max(map(abs, pc.min_max(column).as_py().values())) > 2**53
    }
