"""`read_table`: from a user's file to a pandas frame."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetmix.io._cells import Cells
from hetmix.io._formats import read_cells
from hetmix.io._judge import Judge
from hetmix.io._options import Options
from hetmix.io._readings import Reading
from hetmix.io._sums import are_sums, note_on_sums
from hetmix.table._dates import ISO
from hetmix.table._errors import HetmixError, listing
from hetmix.table._frame import ORIGIN, as_frame
from hetmix.table._guess import Guess, guess_scale
from hetmix.table._infer import missing_codes
from hetmix.table._layout import Layout
from hetmix.table._missing_codes import may_hold_codes, note_on_codes
from hetmix.table._names import respelled
from hetmix.table._numbers import PLAIN
from hetmix.table._schema import (
    Schema,
    as_schema,
    held_out,
    missing_of,
    roles_of,
    scales_of,
    with_scales,
)
from hetmix.table._spelled import convention_of
from hetmix.table._threads import ROWS_WORTH_THREADS, in_threads
from hetmix.table._written import Written


def read_table(
    path: str | os.PathLike[str] | IO[Any],
    *,
    schema: Any = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    header: int | None = None,
    first_line: int | None = None,
    last_line: int | None = None,
    verbatim: bool = False,
) -> pd.DataFrame:
    """Read delimited text, Excel, Parquet, Feather, JSON Lines, ARFF or Stata, packed or not.

    The separator, the encoding, the header and the spelling of numbers and dates are worked out
    from the content. Whatever is left out, merged or guessed is listed in
    ``frame.attrs["hetmix"]["notes"]``. A file that is ambiguous raises an error that names the
    parameter or schema key which settles it.

    Parameters
    ----------
    path : str, path or open file
        ``"-"`` is standard input. The content, not the ending, decides the format. A folder's
        CSV or Parquet files are read as one table.
    schema : Schema, dict or path, optional
        Its `missing` codes become gaps, and its `formats` say how numbers and dates are
        spelled. Columns that it gives as labels, text or identifiers are not converted.
    sheet : str or int, optional
        A workbook's sheet, by name or by number from 1. By default, the first with a table.
    separator : str, optional
        One character, ``"tab"``, or ``"spaces"`` for runs of spaces.
    encoding : str, optional
        Such as ``"cp1250"``.
    header : int, optional
        The line with the column names, counted from 1 as in an editor. 0 means that there is
        none, and the columns are called ``column_1``, ``column_2``, ...
    first_line, last_line : int, optional
        The first and the last line of data.
    verbatim : bool, default False
        Keep empty rows and columns, repeated headers, the empty parts of merged cells, and
        labels such as ``?``, ``NA`` and ``MALE`` beside ``male``, and codes such as -99.

    Returns
    -------
    pandas.DataFrame
        Numbers, dates and labels, with gaps as missing values.

    Examples
    --------
    >>> import io
    >>> text = "Ward 3\\n\\nname;weight\\nAda;61,5\\nBo;n/a\\n"
    >>> table = read_table(io.StringIO(text))
    >>> table["weight"].tolist()
    [61.5, nan]
    >>> table.attrs["hetmix"]["notes"][0][:48]
    'Lines 1-2 are left out, as standing above the ta'
    """
    options = Options(sheet, separator, encoding, header, first_line, last_line, verbatim)
    schema = as_schema(schema)
    known = names_in(schema)
    table, origin = interpret(read_cells(path, options, known), schema, verbatim=verbatim)
    if isinstance(path, str | os.PathLike):
        origin["path"] = str(Path(path).expanduser().absolute())
    return as_pandas(table if verbatim else _without_codes(table, schema, origin), origin)


def _without_codes(table: pa.Table, schema: Schema, origin: dict[str, Any]) -> pa.Table:
    """Empty the cells that hold a code for a missing value, and record those in `origin`."""
    frame, scales, unused = as_frame(table), scales_of(schema), held_out(schema) - {schema.target}
    for at, name in enumerate(frame.names):
        raw = frame[name]
        if raw.kind not in ("number", "date") or name in unused or not may_hold_codes(raw):
            continue
        scale = scales.get(name)
        guess = Guess(scale, "") if scale else guess_scale(raw, (), None)
        if codes := missing_codes(raw, schema, guess, is_declared=scale is not None):
            cells = raw.dates(codes) if raw.kind == "date" else raw.numbers(codes)
            table = table.set_column(at, name, pc.if_else(np.isnan(cells), None, table[name]))
            origin.setdefault("missing", {})[name] = codes
            origin["notes"].append(note_on_codes(name, codes))
    return table


def names_in(schema: Schema) -> Collection[str]:
    return scales_of(schema).keys() | roles_of(schema).keys()


def cells_as_fitted(path: Any, options: Options, layout: Layout) -> Cells:
    """A new file's cells, under the names that a model's own file had."""
    cells = read_cells(path, options_as_fitted(options, layout), set(layout.names))
    names, notes = names_as_fitted(cells.table.column_names, layout)
    return replace(cells, table=cells.table.rename_columns(names), notes=[*cells.notes, *notes])


def options_as_fitted(options: Options, layout: Layout) -> Options:
    """A model that was fitted on a file without a header expects none."""
    is_numbered = layout.names == tuple(f"column_{at + 1}" for at in range(len(layout.names)))
    return replace(options, header=0) if is_numbered and options.header is None else options


def names_as_fitted(names: Sequence[str], layout: Layout) -> tuple[list[str], list[str]]:
    """The model's own spelling of each name, and a note if any differs."""
    renamed = respelled(names, set(layout.names))
    note = f"The columns {listing(renamed)} are taken for the model's {listing(renamed.values())}."
    return [renamed.get(name, name) for name in names], [note] if renamed else []


def schema_as_fitted(layout: Layout) -> Schema:
    """A model's schema with all its levels, so that a few rows are read as its own were."""
    levels = {column.name: column.levels for column in layout.columns if column.has_levels}
    return with_scales(layout.schema, {}, levels)


def interpret(
    cells: Cells, schema: Schema, *, verbatim: bool = False, fitted: Schema | None = None
) -> tuple[pa.Table, dict[str, Any]]:
    """Typed columns, and their origin. `fitted` is a model's schema, if they are new rows."""
    names = cells.table.column_names
    columns = [Written(cells.column(at, n), missing_of(schema, n)) for at, n in enumerate(names)]
    judge = Judge(cells, schema, verbatim=verbatim, fitted=fitted)
    readings = judge.readings(columns)
    pairs = zip(readings, columns, strict=True)
    is_large = cells.table.num_rows >= ROWS_WORTH_THREADS
    table = pa.table(list(in_threads(lambda p: p[0].read(p[1]), pairs, worth=is_large)), names)
    cells = replace(cells, table=table, notes=[*cells.notes, *judge.notes()])
    if cells.may_end_in_sums and are_sums(table.slice(len(table) - 1), [table[:-1]]):
        assert cells.lines is not None
        cells = cells.without_rows(np.array([-1]), note_on_sums(cells.lines[-1]))
    origin = cells.origin() | {"notes": [*cells.notes]}
    found = {"formats": formats_found(table, readings), "scales": dict(cells.scales)}
    return cells.table, origin | {key: value for key, value in found.items() if value}


def formats_found(table: pa.Table, readings: Sequence[Reading]) -> dict[str, str]:
    """The formats that a later file, which may have too few rows to tell, is likely to share."""
    pairs = zip(table.column_names, readings, strict=True)
    formats = {name: r.format for name, r in pairs if r.kind in ("number", "date")}
    has_comma = any(convention_of(spelling) == "comma" for spelling in formats.values())
    return {
        name: spelling
        for name, spelling in formats.items()
        if spelling not in (PLAIN, ISO)
        or (has_comma and spelling == PLAIN and pa.types.is_floating(table[name].type))
    }


def as_pandas(table: pa.Table, origin: dict[str, Any]) -> pd.DataFrame:
    try:
        frame = table.to_pandas(types_mapper=_nullable(table).get, date_as_object=False)
    except (pa.ArrowException, ValueError, KeyError, OverflowError) as error:
        raise HetmixError(f"{origin['source']} has a column that cannot be read: {error}") from None
    frame.attrs[ORIGIN] = origin
    return frame


def _nullable(table: pa.Table) -> dict[pa.DataType, Any]:
    """Keep whole numbers exact where a gap would turn long ones into rounded floats."""
    kinds = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    return {
        column.type: kinds[column.type]
        for column in table.columns
        if column.type in kinds
        and 0 < column.null_count < len(column)
        and max(map(abs, pc.min_max(column).as_py().values())) > 2**53
    }
