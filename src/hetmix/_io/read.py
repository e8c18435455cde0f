"""`read_table`: from a user's file to a pandas frame."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import compress
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._io.cells import Cells, check_size
from hetmix._io.compression import path_origin, read_content
from hetmix._io.content import Content
from hetmix._io.convert.as_fitted import names_as_fitted, options_as_fitted
from hetmix._io.convert.typed_table import as_pandas, interpret
from hetmix._io.formats.detect import read_by_format
from hetmix._io.options import Options
from hetmix._parse import as_frame
from hetmix._schema import (
    Guess,
    Schema,
    as_schema,
    codes_in_frame,
    ends_of,
    guess_scale,
    held_out,
    may_hold_codes,
    note_on_codes,
    roles_of,
    scales_of,
)
from hetmix._table import Layout
from hetmix._utils import HetmixError, in_threads, is_folder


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
    limits: str | None = None,
    fill_down: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Read delimited text, Excel, SPSS, SAS, Stata, R, Parquet, Feather, JSON or ARFF.

    The separator, the encoding, the header and the spelling of numbers and dates are worked out
    from the content. Whatever is left out, merged or guessed is listed in
    ``frame.attrs["hetmix"]["notes"]``. A file that is ambiguous raises an error that names the
    parameter or schema key which settles it. Variable labels and the wordings of a survey's
    questions are in ``frame.attrs["hetmix"]["labels"]``, from where `Schema.infer` takes them.

    Parameters
    ----------
    path : str, path or open file
        ``"-"`` is standard input. The content, not the ending, decides the format. A folder's
        CSV or Parquet files are read as one table.
    schema : Schema, dict or path, optional
        Its `missing` codes become missing, and its `formats` say how numbers and dates are
        spelled. Columns that it gives as labels, text or identifiers are not converted.
    sheet : str or int, optional
        A workbook's sheet, or a table of an R or SAS file, by name or by number from 1. A
        workbook's default is the first sheet with a table.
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
    limits : {"limit", "half"}, optional
        Read values past a detection limit, such as ``<0.01`` and ``>500``, as that limit, or
        those below one as half of it.
    fill_down : list of str, optional
        Columns in which an empty cell stands for the value above it.

    Returns
    -------
    pandas.DataFrame
        Numbers, dates and labels, with missing values marked as pandas marks them.

    See Also
    --------
    Schema : Say how the columns are to be understood.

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
    options = Options(
        sheet, separator, encoding, header, first_line, last_line, verbatim, limits, fill_down
    )
    schema = as_schema(schema)
    known = names_in(schema)
    table, origin, _ = interpret(read_cells(path, options, known), schema, options)
    origin |= path_origin(path)
    return as_pandas(table if verbatim else _without_codes(table, schema, origin), origin)


def _without_codes(table: pa.Table, schema: Schema, origin: dict[str, Any]) -> pa.Table:
    """Empty the cells that hold a code for a missing value, and record those in `origin`."""
    frame = as_frame(table)
    scales = scales_of(schema)
    unused = held_out(schema) - {schema.target}

    def is_open(name: str) -> bool:
        raw = frame[name]
        is_typed = name not in unused and raw.kind in ("number", "date")
        return is_typed and may_hold_codes(ends_of(raw), are_dates=raw.kind == "date")

    names = compress(frame.names, in_threads(is_open, frame.names, worth=frame.is_large))
    guesses = {
        name: Guess(scales[name], "") if name in scales else guess_scale(frame[name], (), None)
        for name in names
    }
    for name, codes in codes_in_frame(frame, schema, guesses).items():
        if not codes.certain:
            continue
        raw = frame[name]
        cells = raw.dates(codes.certain) if raw.kind == "date" else raw.numbers(codes.certain)
        emptied = pc.if_else(np.isnan(cells), None, table[name])
        table = table.set_column(frame.names.index(name), name, emptied)
        origin.setdefault("missing", {})[name] = list(codes.certain)
        origin["notes"].append(note_on_codes(name, codes.certain))
    return table


def names_in(schema: Schema) -> Collection[str]:
    return scales_of(schema).keys() | roles_of(schema).keys()


def cells_as_fitted(path: Any, options: Options, layout: Layout) -> Cells:
    """A new file's cells, under the names that a model's own file had."""
    cells = read_cells(path, options_as_fitted(options, layout), set(layout.names))
    names, notes = names_as_fitted(cells.table.column_names, layout)
    return replace(cells, table=cells.table.rename_columns(names), notes=[*cells.notes, *notes])


def read_cells(path: Any, options: Options, expected: Collection[str]) -> Cells:
    """The table in a file. `expected` are column names that help to find its header."""
    if is_folder(path):
        from hetmix._io.batches.multi_file import read_folder

        return read_folder(path, options, expected)
    return cells_in(read_content(path), options, expected)


def cells_in(content: Content, options: Options, expected: Collection[str]) -> Cells:
    cells = read_by_format(content, options, expected)
    if cells.table.num_rows == 0 or cells.table.num_columns == 0:
        raise HetmixError(f"{cells.source} has a header but no rows.")
    check_size(cells)
    return cells
