"""Read JSON Lines by Arrow's parser, where every record has the keys and types of the first few."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._io.content import Content
from hetmix._parse import are_whole
from hetmix._utils import check_width, n_threads

# Arrow keeps a cell for every key in every row, so it is left to find the keys of this much only.
_HEAD_BYTES = 1 << 15


def read_regular_lines(content: Content) -> pa.Table | None:
    """The table, or None if the text needs a closer look. Line i holds row i."""
    import pyarrow.json as arrow_json

    data = content.data
    stop = data.find(b"\n", _HEAD_BYTES)
    if stop < 0 or data.count(b"\n", 0, stop) < 2:
        return None
    try:
        head = arrow_json.read_json(pa.BufferReader(data[:stop]))
        schema = pa.schema(_as_read(field) for field in head.schema)
        n_lines = _count_lines(data)
        n_keys = _flat(head).num_columns
        check_width(n_keys, content.name)
        content.check_size(8 * n_lines * n_keys, "Give its records the same few keys.")
        table = _flat(
            arrow_json.read_json(
                pa.BufferReader(data),
                arrow_json.ReadOptions(use_threads=n_threads() > 1, block_size=1 << 22),
                arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
            )
        )
        if b"\\" in data:  # an escape may stand for half a character
            table.validate(full=True)
    except (pa.ArrowException, UnicodeError, RecursionError):
        return None
    columns = [_with_whole_numbers(column) for column in table.columns]
    is_plain = len(table) == n_lines and len({*table.column_names}) == len(columns)
    if not is_plain or any(column is None for column in columns):
        return None
    return pa.table(columns, table.column_names)


def _count_lines(data: bytes) -> int:
    text = np.frombuffer(data, np.uint8)
    blocks = (text[start : start + (1 << 18)] for start in range(0, len(text), 1 << 18))
    return sum(int(np.count_nonzero(block == 10)) for block in blocks) + (data[-1:] != b"\n")


def _as_read(field: pa.Field) -> pa.Field:
    """The field to parse with: dates stay text for inference, and integers become floats.

    A later record may have a fraction where the first ones have whole numbers.
    """
    kind = field.type
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct([_as_read(inner) for inner in kind]))
    if pa.types.is_list(kind):
        return field.with_type(pa.list_(pa.string()))
    if pa.types.is_integer(kind):
        return field.with_type(pa.float64())
    is_text = pa.types.is_timestamp(kind) or pa.types.is_null(kind)
    return field.with_type(pa.string()) if is_text else field


def _flat(table: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def _with_whole_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The column, as integers if all are whole, or None if floats may have lost digits."""
    if not pa.types.is_floating(column.type):
        return column
    first = np.asarray(column[:100].drop_null())
    if (first[np.isfinite(first)] % 1).any():
        return column
    column = pc.if_else(pc.is_nan(column), None, column)
    numbers = np.asarray(column.drop_null())
    if are_whole(numbers):
        return column.cast(pa.int64())
    return None if (np.abs(numbers) >= 2**53).any() else column
