"""Write a table of results as CSV or Parquet, or for Excel, SPSS or Stata."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from hetmix._io.workbook import write_sheet
from hetmix._parse import NUMBER, matches
from hetmix._utils import HetmixError, in_threads, spans

_ENDINGS = (".csv", ".parquet", ".xlsx", ".sav", ".dta")
# The cells that one thread formats at a time.
_CELLS_PER_PIECE = 1 << 17
# Apostrophes count too, so that removing one on reading gives back exactly what was written.
_FORMULA = r"(?s)'*\s*[-=+@].*"
_HARMLESS = rf"{NUMBER}|[-+/]+"


def check_table_ending(path: Path) -> None:
    if path.suffix.lower() not in _ENDINGS:
        raise HetmixError(f"The output {path} must end in one of {', '.join(_ENDINGS)}.")


def write_tables(frames: Iterable[pd.DataFrame], path: Path, ending: str = ".csv") -> int:
    """Write batches as one file in the format that the ending names, and count their rows.

    Callers give it a draft from `Outputs`.
    """
    if ending.lower() == ".parquet":
        from hetmix._io.write_parquet import write_parquet

        return write_parquet(frames, path)
    if ending.lower() != ".csv":
        frame = pd.concat(frames, ignore_index=True)
        if ending.lower() == ".xlsx":
            write_sheet(frame, path)
        else:
            _write_for_package(frame, path, ending.lower())
        return len(frame)
    n_rows = 0
    with path.open("wb") as file:
        for frame in frames:
            if not file.tell():
                file.write(_header(frame))
            file.writelines(_lines(frame))
            n_rows += len(frame)
    return n_rows


def _write_for_package(frame: pd.DataFrame, path: Path, ending: str) -> None:
    import pyreadstat

    # pyreadstat knows NumPy's types best.
    columns = {name: values.infer_objects() for name, values in frame.items()}
    for name, values in columns.items():
        if isinstance(values.dtype, pd.ArrowDtype) and values.dtype.kind in "iu":
            columns[name] = values.astype(float)
        elif values.dtype.kind == "m":
            columns[name] = values.dt.total_seconds()
    write = pyreadstat.write_sav if ending == ".sav" else pyreadstat.write_dta
    try:
        write(pd.DataFrame(columns), str(path))
    except (pyreadstat.PyreadstatError, pyreadstat.ReadstatError) as error:
        raise HetmixError(
            f"The table cannot be a {ending} file: {str(error).rstrip('.')}. Write .csv or .xlsx."
        ) from None


def _header(frame: pd.DataFrame) -> bytes:
    names = _guarded(pa.array(map(str, frame.columns), pa.string()))
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(names.to_pylist())
    return line.getvalue().encode()


def _lines(frame: pd.DataFrame) -> Iterator[pa.Buffer]:
    table = pa.table([_cells(values) for _, values in frame.items()], [""] * frame.shape[1])
    texts = [column for column in table.columns if pa.types.is_large_string(column.type)]
    needs_quotes = any(matches(column, '(?s).*[",;\t\n].*').any() for column in texts)
    options = arrow_csv.WriteOptions(
        include_header=False, quoting_style="needed" if needs_quotes else "none"
    )

    def as_csv(rows: slice) -> pa.Buffer:
        text = pa.BufferOutputStream()
        arrow_csv.write_csv(table[rows], text, options)
        return text.getvalue()

    n_rows = max(1024, _CELLS_PER_PIECE // max(table.num_columns, 1))
    return in_threads(as_csv, spans(len(table), n_rows))


def _cells(values: pd.Series) -> pa.Array:
    if values.dtype.kind in "iuf" and not isinstance(values.dtype, pd.SparseDtype):
        return _without_exponents(pa.array(values, from_pandas=True))
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes = values.cat.codes.to_numpy()
        return _cells(values.cat.categories.to_series()).take(pa.array(codes, mask=codes < 0))
    if values.dtype == object:
        values = values.map(_as_text, na_action="ignore")
    texts = values.astype(str).to_numpy(object)
    return _guarded(pa.array(texts, pa.large_string(), mask=values.isna().to_numpy()))


def _without_exponents(numbers: pa.Array) -> pa.Array:
    """Large whole floats as integers, so that identifiers are written without an exponent.

    pandas holds such a column as floats if one value is missing.
    """
    if pa.types.is_float64(numbers.type) and (pc.max(pc.abs(numbers)).as_py() or 0) >= 1e9:
        with suppress(pa.ArrowInvalid):
            return numbers.cast(pa.int64())
    return numbers


def _as_text(cell: object) -> str:
    """A cell as text. Bytes that are not printable UTF-8 are written in hexadecimal."""
    if not isinstance(cell, bytes):
        return str(cell)
    with suppress(UnicodeError):
        text = cell.decode()
        if text.isprintable():
            return text
    return cell.hex()


def _guarded(texts: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    texts = pc.replace_substring_regex(texts, "\r\n?", "\n")
    is_formula = matches(texts, _FORMULA) & ~matches(texts, _HARMLESS)
    return pc.if_else(is_formula, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)
