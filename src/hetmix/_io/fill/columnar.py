"""Fill cells of Arrow's columns, and of Parquet files. Every column keeps its type."""

from collections.abc import Mapping
from decimal import Decimal

import numpy as np
import pyarrow as pa

from hetmix._io.fill.fill import Fill
from hetmix._io.formats.columnar import OLD_TIMESTAMPS
from hetmix._parse import is_text


def filled_column(column: pa.ChunkedArray, fill: Fill) -> pa.ChunkedArray:
    """The column with the fill's values in its rows.

    A type that cannot hold a new value, such as a category, gets the nearest observed one.
    """
    rows = np.arange(len(column))
    rows[fill.rows] = fill.donors
    new = None if fill.is_copy.all() else _new_cells(column, fill)
    if new is None:
        return column.take(rows)
    rows[fill.rows[~fill.is_copy]] = len(column) + np.flatnonzero(~fill.is_copy)
    return pa.chunked_array([*column.chunks, new], column.type).take(rows)


def filled_parquet(data: bytes, fills: Mapping[int, Fill]) -> bytes:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(pa.BufferReader(data), **OLD_TIMESTAMPS)
    table = file.read()
    for place, fill in fills.items():
        table = table.set_column(place, table.field(place), filled_column(table[place], fill))
    pq.write_table(table, copy := pa.BufferOutputStream())
    return bytes(copy.getvalue())


def _new_cells(column: pa.ChunkedArray, fill: Fill) -> pa.Array | None:
    kind = column.type
    types = pa.types
    if is_text(kind):
        return pa.array(fill.as_texts(), kind)
    if types.is_decimal(kind):
        return pa.array([Decimal(f"{value:.{kind.scale}f}") for value in fill.values], kind)
    if types.is_temporal(kind) and not types.is_interval(kind):
        ticks = pa.int32() if kind.bit_width == 32 else pa.int64()
        return _numbers(column.cast(ticks), fill).cast(kind)
    return _numbers(column, fill) if types.is_integer(kind) or types.is_floating(kind) else None


def _numbers(column: pa.ChunkedArray, fill: Fill) -> pa.Array:
    numbers = fill.as_numbers(column.cast(pa.float64(), safe=False).to_numpy())
    numbers = numbers.round() if pa.types.is_integer(column.type) else numbers
    return pa.array(numbers).cast(column.type, safe=False)
