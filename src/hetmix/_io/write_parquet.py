"""Write batches as one Parquet file, although pandas gives each batch types of its own."""

from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hetmix._io.batches.alignment import common_type
from hetmix._parse import with_int32_codes


def write_parquet(frames: Iterable[pd.DataFrame], path: Path) -> int:
    n_rows = 0
    writer = None
    filled = set[int]()
    with ExitStack() as closing:
        for table in map(_as_arrow, frames):
            if writer is None or (len(table) and not n_rows):
                closing.close()
                writer = closing.enter_context(_writer(path, table.schema))
            schema = _widened(writer.schema, table, filled)
            if not schema.equals(writer.schema):
                closing.close()
                writer = _rewritten(path, schema, closing)
            if len(table):
                writer.write_table(_cast(table, schema))
            filled.update(
                position for position, column in enumerate(table.columns) if not _is_empty(column)
            )
            n_rows += len(table)
    return n_rows


def _as_arrow(frame: pd.DataFrame) -> pa.Table:
    frame = frame.copy(deep=False)
    frame.attrs = {}  # what is known of the input file is no part of a result
    table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
    for position, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):  # the codes' width follows the batch's categories
            kind = with_int32_codes(field.type)
            table = table.set_column(
                position, field.with_type(kind), table.column(position).cast(kind)
            )
    return table


def _writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    # Computed floats seldom repeat, and trying a dictionary on them takes most of the time.
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    return pq.ParquetWriter(path, schema, use_dictionary=repeating)


def _is_empty(column: pa.ChunkedArray) -> bool:
    return bool(column.null_count == len(column))


def _widened(schema: pa.Schema, table: pa.Table, filled: set[int]) -> pa.Schema:
    """Types that also hold a new batch. Only the `filled` columns have had a value so far."""
    for position, (field, column) in enumerate(zip(schema, table.columns, strict=True)):
        if column.type == field.type or _is_empty(column):
            continue
        if (
            position in filled
            and pa.types.is_integer(field.type)
            and pa.types.is_floating(column.type)
        ):
            with suppress(pa.ArrowInvalid):
                # pandas makes floats of whole numbers beside a missing value.
                column.cast(field.type)
                continue
        kinds = {field.type: "earlier rows"} if position in filled else {}
        kind = common_type(field.name, kinds | {column.type: "later rows"})
        if kind != field.type:
            schema = schema.set(position, field.with_type(kind)).remove_metadata()
    return schema


def _cast(table: pa.Table, schema: pa.Schema) -> pa.Table:
    columns = [
        pa.nulls(len(table), kind) if _is_empty(column) else column.cast(kind, safe=False)
        for column, kind in zip(table.columns, schema.types, strict=True)
    ]
    return pa.Table.from_arrays(columns, schema=schema)


def _rewritten(path: Path, schema: pa.Schema, closing: ExitStack) -> pq.ParquetWriter:
    """A writer for the wider `schema`, into which the rows so far have been copied."""
    earlier = path.rename(path.with_name(f".earlier{path.name}"))
    try:
        writer = closing.enter_context(_writer(path, schema))
        with pq.ParquetFile(earlier) as file:
            for group in range(file.num_row_groups):
                writer.write_table(_cast(file.read_row_group(group), schema))
    finally:
        earlier.unlink()
    return writer
