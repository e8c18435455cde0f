"""A table as the commands and `analyze` take it: in memory or, if it is large, in batches."""

import operator
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from hetmix._io.batches.size import is_large
from hetmix._io.compression import path_origin, read_content
from hetmix._io.convert.as_fitted import schema_as_fitted
from hetmix._io.convert.typed_table import interpret
from hetmix._io.fill.original import Original
from hetmix._io.options import Options
from hetmix._io.read import cells_as_fitted, cells_in, read_cells
from hetmix._parse import Frame, as_frame
from hetmix._schema import Schema
from hetmix._stream import Batches, Stream, Whole
from hetmix._table import Layout
from hetmix._utils import count, is_folder

if TYPE_CHECKING:
    from hetmix._io.batches.large_table import LargeTable


@dataclass(frozen=True)
class OpenTable:
    """A table's `frames`, and the `sample` of rows to infer a schema from.

    The sample is all rows, or a draw that includes rare values. `index` is that of the user's
    pandas frame. `original` is kept for a filled-in copy.
    """

    frames: Stream[Frame]
    sample: Frame
    n_rows: int
    notes: Sequence[str]
    index: pd.Index | None = None
    original: Original | None = None

    @classmethod
    def in_memory(cls, data: Any) -> Self:
        frame = as_frame(data)
        index = data.index if isinstance(data, pd.DataFrame) else None
        return cls(Whole(frame), frame, frame.n_rows, list(frame.origin.get("notes", ())), index)

    @property
    def is_batched(self) -> bool:
        return not isinstance(self.frames, Whole)


def open_file(
    path: Any,
    options: Options,
    expected: Collection[str],
    schema_for: Callable[[Sequence[str]], Schema],
    driver: str = "auto",
    fitted: Layout | None = None,
) -> tuple[OpenTable, Schema]:
    """The table, and the schema that `schema_for` gave for its columns' names.

    `driver` is "memory", "dask", "auto" for batches if the table is large, or "original" to keep
    the file as it is too. `fitted` is the layout of a model that the rows are for.
    """
    if driver == "dask" or (driver == "auto" and not options.fill_down and is_large(path)):
        from hetmix._io.batches.large_table import LargeFile

        file = LargeFile(path, options, expected, fitted)
        schema = schema_for(file.names)
        return _in_batches(file.scan(schema), driver == "dask", fitted is None), schema
    content = read_content(path) if driver == "original" and not is_folder(path) else None
    if fitted is not None:
        cells = cells_as_fitted(path, options, fitted)
    elif content is not None:
        cells = cells_in(content, options, expected)
    else:
        cells = read_cells(path, options, expected)
    schema = schema_for(cells.table.column_names)
    known = None if fitted is None else schema_as_fitted(fitted)
    is_copied = driver == "original"
    typed = interpret(cells, schema, options, known, keeps_codes=is_copied, encodes=not is_copied)
    typed.origin.update(path_origin(path))
    opened = OpenTable.in_memory(typed.as_frame())
    if is_copied:
        opened = replace(opened, original=Original(content, cells, typed.table, options.encoding))
    return opened, schema


def _in_batches(table: "LargeTable", on_dask: bool, is_for_fit: bool) -> OpenTable:
    frames: Stream[Frame] = Batches(table.parts, operator.call)
    if on_dask:
        from hetmix._stream import OnDask

        frames = OnDask(table.parts, operator.call)
    elif table.is_text and is_for_fit:
        frames = frames.kept()
    note = f"The {count(table.n_rows, 'row')} are read in batches{' on Dask' * on_dask}."
    if is_for_fit and len(table.sample) < table.n_rows:
        note += (
            f" Scales are inferred from a sample of {len(table.sample):,}, drawn from the whole "
            "table with its rare values and extremes."
        )
    opened = OpenTable.in_memory(table.sample)
    return OpenTable(frames, opened.sample, table.n_rows, [*table.notes, note])
