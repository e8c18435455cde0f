"""Write a table of results as CSV or Parquet, or for Excel, SPSS or Stata."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from hetmix._io.workbook import write_sheet
from hetmix._io.write_csv import write_csv
from hetmix._utils import HetmixError

_ENDINGS = (".csv", ".parquet", ".xlsx", ".sav", ".dta")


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
    return write_csv(frames, path)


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
