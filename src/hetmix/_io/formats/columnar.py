"""Read Parquet and Feather, with their pandas metadata."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._io.cells import Cells, WriteBack, named
from hetmix._io.content import Content, allowed_bytes, damage_named
from hetmix._io.formats.signatures import columnar_kind
from hetmix._parse import as_usual_text, is_text
from hetmix._utils import check_width, listing

# What pandas and Dask call an index that has no name.
_NAMELESS_INDEX = ("__index_level_", "__null_dask_index__")
# Nanoseconds, the default, end in the year 2262.
OLD_TIMESTAMPS = {"coerce_int96_timestamp_unit": "us"}
# A compressed buffer of Feather starts with its length, and then the mark of Zstandard or LZ4.
_BUFFER = re.compile(rb"\0\0\0(?:\x28\xb5\x2f\xfd|\x04\x22\x4d\x18)")
# The rows that are read between two checks of the expansion limit.
_PROBED_ROWS = 100
# The earliest INT96 timestamp, in microseconds since 1970.
_JULIAN_DAY_0 = -2_440_588 * 86_400 * 10**6
# The error, in microseconds, of an INT96 timestamp whose day was read as unsigned.
_WRAP = (2**32 * 86_400 * 10**6 + 2**64 // 1000) % 2**64


def read_columnar(content: Content) -> Cells:
    kind = str(columnar_kind(content.data))
    with damage_named(content.name, kind):
        stored = (_parquet if kind == "Parquet" else _feather)(content)
        stored.validate(full=True)
        table = as_noted(stored, 0, stored.num_rows)
        cells = Cells(
            content.name, table, notes=lost_orders(stored.schema, table.schema), is_typed=True
        )
        cells = named(cells, table.column_names, verbatim=True)
        # An index that pandas noted as a range is not stored.
        places = [stored.schema.get_field_index(name) for name in table.column_names]
        return replace(cells, places=places, write_back=WriteBack(kind.lower()))


def chunks_of(metadata: Any, position: int) -> Iterator[Any]:
    return (metadata.row_group(group).column(position) for group in range(metadata.num_row_groups))


def stated_bytes(metadata: Any) -> int:
    """The size of a Parquet file's cells by its footer, without decoding dictionaries."""
    chunks = (
        chunk for position in range(metadata.num_columns) for chunk in chunks_of(metadata, position)
    )
    return sum(max(chunk.total_uncompressed_size, 8 * chunk.num_values) for chunk in chunks)


def coded_columns(metadata: Any, schema: pa.Schema) -> list[str]:
    """The text columns that are dictionary-encoded throughout, and small on disk."""
    kinds = (is_text, pa.types.is_binary, pa.types.is_large_binary)
    texts = {field.name for field in schema if any(test(field.type) for test in kinds)}
    return [
        name
        for position in range(metadata.num_columns)
        if (name := metadata.schema.column(position).path) in texts
        and all(chunk.has_dictionary_page for chunk in chunks_of(metadata, position))
        and sum(c.total_compressed_size for c in chunks_of(metadata, position))
        < 4 * metadata.num_rows + 2e6
    ]


def decoded_bytes(column: pa.ChunkedArray) -> int:
    """The size that the text of a dictionary column would have if it were decoded."""
    lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in column.chunks)
    return sum(pc.sum(chunk_lengths, min_count=0).as_py() for chunk_lengths in lengths)


def _parquet(content: Content) -> pa.Table:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(pa.BufferReader(content.data), **OLD_TIMESTAMPS)
    metadata = file.metadata
    schema = file.schema_arrow
    check_width(metadata.num_columns, content.name)
    n_bytes = stated_bytes(metadata)
    content.check_size(n_bytes)
    coded = coded_columns(metadata, schema) if len({*schema.names}) == len(schema) else []
    _check_repeats(file, content, set(coded))
    how = {"metadata": metadata, "read_dictionary": coded, **OLD_TIMESTAMPS}
    table = pq.ParquetFile(pa.BufferReader(content.data), **how).read()
    categories = _categories(schema)
    columns = table.columns
    plain = set(coded) - categories.keys()
    for position, field in enumerate(schema):
        # Text that would outgrow the limit stays a category.
        size = decoded_bytes(columns[position]) if field.name in plain else None
        if size is not None and n_bytes + size <= allowed_bytes(content.n_stored):
            columns[position] = columns[position].cast(
                pa.large_string() if is_text(field.type) else field.type
            )
            n_bytes += size
    content.check_size(n_bytes)
    fields = [
        field.with_type(column.type) for field, column in zip(table.schema, columns, strict=True)
    ]
    table = pa.Table.from_arrays(columns, schema=pa.schema(fields, table.schema.metadata))
    return unwrapped(table, metadata)


def unwrapped(table: pa.Table, metadata: Any) -> pa.Table:
    """The table with overflowed INT96 timestamps corrected.

    Spark writes the farthest dates as negative days, which Arrow reads as unsigned.
    """
    for leaf in map(metadata.schema.column, range(metadata.num_columns)):
        if leaf.physical_type == "INT96" and leaf.path in table.column_names:
            ticks = table[leaf.path].cast(pa.int64())
            ticks = pc.if_else(pc.less(ticks, _JULIAN_DAY_0), pc.subtract(ticks, _WRAP), ticks)
            position = table.column_names.index(leaf.path)
            table = table.set_column(position, leaf.path, ticks.cast(pa.timestamp("us")))
    return table


def _check_repeats(file: Any, content: Content, coded: set[str]) -> None:
    """Raise if a small file's text, outside the `coded` columns, expands beyond the limit."""
    metadata = file.metadata
    n_bytes = 0
    if len(content.data) > 1 << 23:
        return
    leaves = {
        position: metadata.schema.column(position) for position in range(metadata.num_columns)
    }
    paths = [
        leaf.path
        for position, leaf in leaves.items()
        if leaf.physical_type.endswith("BYTE_ARRAY")
        and leaf.path not in coded
        and (leaf.length <= 0 or leaf.length > 32)
        and any(c.encodings != ("PLAIN", "RLE") for c in chunks_of(metadata, position))
    ]
    for batch in file.iter_batches(_PROBED_ROWS, columns=paths) if paths else ():
        n_bytes += sum(c.nbytes for c in batch.columns if not pa.types.is_dictionary(c.type))
        content.check_size(n_bytes)


def _feather(content: Content) -> pa.Table:
    import pyarrow.feather as feather

    data = content.data
    if len(data) < 1 << 24:
        starts = (match.start() - 5 for match in _BUFFER.finditer(data))
        content.check_size(
            sum(int.from_bytes(data[start : start + 8], "little") for start in starts)
        )
    if data.startswith(b"\xff"):
        table = pa.ipc.open_stream(data).read_all()
    else:
        table = feather.read_table(pa.BufferReader(data))
    check_width(table.num_columns, content.name)
    content.check_size(max(table.nbytes, 8 * table.num_rows * table.num_columns))
    return table


def _noted(schema: pa.Schema) -> dict[str, Any]:
    """The schema's pandas metadata."""
    return dict(json.loads((schema.metadata or {}).get(b"pandas", "{}")))


def _categories(schema: pa.Schema) -> dict[str, dict[str, Any]]:
    columns = _noted(schema).get("columns", ())
    return {c["field_name"]: c["metadata"] for c in columns if c["pandas_type"] == "categorical"}


def text_categories(metadata: Any, schema: pa.Schema) -> list[str]:
    """The categories whose order only the file's dictionary holds, as fastparquet writes them."""
    categories = _categories(schema)
    return [name for name in coded_columns(metadata, schema) if name in categories]


def lost_orders(stored: pa.Schema, read: pa.Schema) -> list[str]:
    """A note on the ordered categories that come back without an order."""
    ordered = {name for name, metadata in _categories(stored).items() if metadata["ordered"]}
    lost = [f.name for f in read if f.name in ordered and not getattr(f.type, "ordered", True)]
    note = f"The file does not hold the order of the categories of {listing(lost)}."
    return [f"{note} --ordinal gives one."] if lost else []


def as_noted(table: pa.Table, start: int, n_rows: int) -> pa.Table:
    """The table with its pandas metadata applied: index columns and categories.

    The table holds the rows from `start` on, of a file that has `n_rows`.
    """
    noted = _noted(table.schema)
    categories = _categories(table.schema)
    index = [name for name in noted.get("index_columns", ()) if isinstance(name, str)]
    pairs = [
        (field.name, _plain(column, field, categories.get(field.name)))
        for field, column in zip(table.schema, table.columns, strict=True)
        if not field.name.startswith(_NAMELESS_INDEX)
    ]
    # A named index holds data, usually the identifier.
    pairs.sort(key=lambda pair: pair[0] not in index)
    for span in noted.get("index_columns", ()):
        if isinstance(span, dict) and span["name"] not in (None, *table.column_names):
            numbers = range(span["start"], span["stop"], span["step"])
            if len(numbers) == n_rows:
                index_values = numbers.start + numbers.step * np.arange(
                    start, start + table.num_rows
                )
                pairs.insert(0, (str(span["name"]), pa.array(index_values, pa.int64())))
    return pa.table([column for _, column in pairs], [name for name, _ in pairs])


def _plain(
    column: pa.ChunkedArray, field: pa.Field, category: dict[str, Any] | None
) -> pa.ChunkedArray:
    """The column in the types that hetmix uses for text, categories and pandas extensions."""
    kind = column.type
    text = as_usual_text(column)
    if text is not column:
        return text
    special = _of_pandas(column, field, category)
    if special is not None:
        return special
    if pa.types.is_dictionary(kind):
        labels = pa.large_string() if pa.types.is_string_view(kind.value_type) else kind.value_type
        column = column.cast(pa.dictionary(pa.int32(), labels, kind.ordered))
        if kind.ordered or not (category and category["ordered"]):
            return column
        chunks = [(chunk.indices, chunk.dictionary) for chunk in column.chunks]
        ordered = [pa.DictionaryArray.from_arrays(*parts, ordered=True) for parts in chunks]
        return pa.chunked_array(ordered, pa.dictionary(pa.int32(), labels, True))
    if category is None or pa.types.is_nested(kind) or isinstance(kind, pa.ExtensionType):
        return column
    # Parquet keeps the categories of text only, so these have lost any order.
    levels = pc.unique(column).drop_null().sort()
    codes = pc.index_in(column, levels).combine_chunks()
    return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, levels)])


def _of_pandas(
    column: pa.ChunkedArray, field: pa.Field, category: dict[str, Any] | None
) -> pa.ChunkedArray | None:
    """Periods as dates and intervals as ordered labels, whether or not Arrow knows their types."""
    kind = column.type
    noted = field.metadata or {}
    name = noted.get(b"ARROW:extension:name", b"").decode()
    metadata = noted.get(b"ARROW:extension:metadata", "{}")
    if getattr(kind, "extension_name", "").startswith("pandas."):
        name = kind.extension_name
        metadata = kind.__arrow_ext_serialize__()
        column = pa.chunked_array([chunk.storage for chunk in column.chunks], kind.storage_type)
    if name == "pandas.period":
        counts = np.asarray(column.fill_null(np.iinfo(np.int64).min))
        periods = pd.PeriodIndex.from_ordinals(counts, freq=json.loads(metadata)["freq"])
        return pa.chunked_array([pa.array(periods.to_timestamp())]).cast(pa.timestamp("us"), False)
    ends = [f.name for f in column.type] if pa.types.is_struct(column.type) else []
    if ends != ["left", "right"] or not (name == "pandas.interval" or category):
        return None
    left, right = (end.to_pandas() for end in column.filter(column.is_valid()).flatten())
    spans = pd.arrays.IntervalArray.from_arrays(
        left, right, json.loads(metadata).get("closed", "right")
    )
    codes, distinct = pd.factorize(spans, sort=True)
    indices = np.full(len(column), -1, np.int32)
    indices[np.asarray(column.is_valid())] = codes
    levels = pa.array(map(str, distinct), pa.string())
    return pa.chunked_array(
        [pa.DictionaryArray.from_arrays(pa.array(indices, mask=indices < 0), levels, ordered=True)]
    )
