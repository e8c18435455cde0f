"""Read the formats that store typed columns: Parquet, Feather and Stata."""

import io
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._io.cells import Cells, named
from hetmix._io.compression import TOO_LARGE
from hetmix._parse import as_usual_text
from hetmix._utils import HetmixError, check_memory, check_width, listing

_STATA = re.compile(rb"<stata_dta>|[\x69\x6c\x6e\x6f\x71-\x73][\x01\x02]\x01\x00")
# What pandas and Dask call an index that has no name.
_NAMELESS_INDEX = ("__index_level_", "__null_dask_index__")


def columnar_kind(head: bytes) -> str | None:
    if head.startswith(b"PAR1") and b"\0" in head[:4096]:
        return "Parquet"
    if head.startswith((b"ARROW1\0", b"FEA1\0", b"\xff\xff\xff\xff")):
        return "Feather"
    return "Stata" if _STATA.match(head) else None


def read_columnar(content: bytes, source: str) -> Cells | None:
    """The table, or None if the content is in none of these formats."""
    if (kind := columnar_kind(content)) is None:
        return None
    with damage_named(source, kind):
        cells = {"Parquet": _parquet, "Feather": _feather, "Stata": _stata}[kind](content, source)
        cells.table.validate(full=True)
        return named(cells, cells.table.column_names, verbatim=True)


@contextmanager
def damage_named(source: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (HetmixError, MemoryError):
        raise
    except Exception as error:  # damage can fail anywhere in the parsers
        raise HetmixError(f"{source} is a damaged or cut-off {kind} file.") from error


def _parquet(content: bytes, source: str) -> Cells:
    import pyarrow.parquet as pq

    with pq.ParquetFile(pa.BufferReader(content)) as file:
        about = file.metadata
        check_width(about.num_columns, source)
        n_bytes = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
        n_bytes = max(n_bytes, 8 * about.num_rows * about.num_columns)
        check_memory(n_bytes, f"Reading {source}", TOO_LARGE)
        return _from_arrow(file.read(), source)


def _feather(content: bytes, source: str) -> Cells:
    import pyarrow.feather as feather

    if content.startswith(b"FEA1"):
        return _from_arrow(feather.read_table(pa.BufferReader(content)), source)
    if content.startswith(b"ARROW1"):
        reader = pa.ipc.open_file(content)
        batches = map(reader.get_batch, range(reader.num_record_batches))
    else:
        reader = batches = pa.ipc.open_stream(content)
    kept, n_bytes = [], 0
    for batch in batches:
        kept.append(batch)
        n_bytes += batch.nbytes
        check_memory(n_bytes, f"Reading {source}", TOO_LARGE)
    return _from_arrow(pa.Table.from_batches(kept, reader.schema), source)


def _from_arrow(table: pa.Table, source: str) -> Cells:
    return Cells(source, as_noted(table, 0, table.num_rows), is_typed=True)


def as_noted(table: pa.Table, start: int, n_rows: int) -> pa.Table:
    """Use what pandas noted of its frame: which columns were its index, and which categories.

    The table holds the rows from `start` on, of a file that has `n_rows`.
    """
    noted = json.loads((table.schema.metadata or {}).get(b"pandas", "{}"))
    categories = {
        about["field_name"]: bool(about["metadata"]["ordered"])
        for about in noted.get("columns", ())
        if about["pandas_type"] == "categorical"
    }
    index = [name for name in noted.get("index_columns", ()) if isinstance(name, str)]
    pairs = [
        (name, _plain(column, categories.get(name)))
        for name, column in zip(table.column_names, table.columns, strict=True)
        if not name.startswith(_NAMELESS_INDEX)
    ]
    # A named index holds data, usually the identifier.
    pairs.sort(key=lambda pair: pair[0] not in index)
    for span in noted.get("index_columns", ()):
        if isinstance(span, dict) and span["name"] not in (None, *table.column_names):
            numbers = range(span["start"], span["stop"], span["step"])
            if len(numbers) == n_rows:
                own = numbers.start + numbers.step * np.arange(start, start + table.num_rows)
                pairs.insert(0, (str(span["name"]), pa.array(own, pa.int64())))
    return pa.table([column for _, column in pairs], [name for name, _ in pairs])


def _plain(column: pa.ChunkedArray, is_ordered: bool | None) -> pa.ChunkedArray:
    kind = column.type
    if (text := as_usual_text(column)) is not column:
        return text
    if pa.types.is_dictionary(kind):
        labels = pa.large_string() if pa.types.is_string_view(kind.value_type) else kind.value_type
        return column.cast(pa.dictionary(pa.int32(), labels, kind.ordered))
    if is_ordered is None or pa.types.is_nested(kind) or isinstance(kind, pa.ExtensionType):
        return column
    # Parquet keeps the categories of text only.
    levels = pc.unique(column).drop_null().sort()
    codes = pc.index_in(column, levels).combine_chunks()
    return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, levels, ordered=is_ordered)])


def _stata(content: bytes, source: str) -> Cells:
    """Value labels become labels. Stata does not say whether they have an order."""

    def read(**options: Any) -> pd.DataFrame:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return pd.read_stata(io.BytesIO(content), order_categoricals=False, **options)

    frame, notes = read(convert_categoricals=False), []
    try:
        labelled = read()
    except ValueError:
        labelled = frame
        notes.append("The value labels are not used, because one label stands for several values.")
    scales, partly = {}, []
    for name in labelled.select_dtypes("category"):
        if all(isinstance(label, str) for label in labelled[name].cat.categories):
            frame[name], scales[name] = labelled[name], "nominal"
        else:
            partly.append(name)
    if partly:
        notes.append(
            f"Only some values of {listing(partly)} have labels, so the numbers are kept. If the "
            "labelled ones stand for missing values, give them with --missing."
        )
    cells = _from_arrow(pa.Table.from_pandas(frame, preserve_index=False), source)
    return replace(cells, notes=notes, scales=scales)
