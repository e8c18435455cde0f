"""Read the input of a paper's table, and write the table as text, a workbook or a page."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from hetmix._io import read_table, write_tables, write_workbook
from hetmix._parse import Frame, as_frame
from hetmix._schema import Schema, as_schema
from hetmix._utils import HetmixError, Outputs

if TYPE_CHECKING:
    from hetmix._report import Report


def opened(
    data: Any, schema: Any, out: str | os.PathLike[str] | None, force: bool
) -> tuple[Frame, Schema, Outputs | None]:
    """A Python caller's table and schema, and any output, which may replace neither file."""
    given = as_schema(schema)
    is_file = isinstance(data, str | os.PathLike)
    frame = as_frame(read_table(data, schema=given) if is_file else data)
    paths = (frame.origin.get("path"), schema)
    inputs = [Path(path) for path in paths if isinstance(path, str | os.PathLike)]
    return frame, given, None if out is None else Outputs([Path(out)], inputs, force)


def check_ending(outputs: Outputs | None) -> None:
    if outputs is not None and outputs.paths[0].suffix.lower() not in (".csv", ".html", ".xlsx"):
        raise HetmixError(f"The output {outputs.paths[0]} must end in .csv, .html or .xlsx.")


def write_table(
    outputs: Outputs,
    table: pd.DataFrame,
    sheets: Mapping[str, Sequence[pd.DataFrame | str]],
    page: Callable[[], "Report"],
) -> None:
    """Write the `table`, the `sheets` or the `page`, whichever the output's ending asks for."""
    ending = outputs.paths[0].suffix.lower()
    with outputs.drafts() as (draft,):
        if ending == ".csv":
            write_tables([table], draft)
        elif ending == ".xlsx":
            write_workbook(sheets, draft)
        else:
            draft.write_text(page().html(), "utf-8")
