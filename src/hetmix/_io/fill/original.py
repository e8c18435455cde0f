"""A file as it was read, and its filled-in copies in the same format or another."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._io.cells import Cells
from hetmix._io.content import Content
from hetmix._io.fill.columnar import filled_column, filled_parquet
from hetmix._io.fill.fill import Fill
from hetmix._io.fill.packages import filled_stata, write_filled_spss
from hetmix._io.fill.text import filled_text
from hetmix._io.fill.workbook import filled_workbook
from hetmix._io.write import check_table_ending, write_tables
from hetmix._parse import is_text
from hetmix._utils import unique_names

_ENDINGS = {
    "text": (".tsv", ".txt", ".tab", ".dat", ".data"),
    "workbook": (".xlsx",),
    "parquet": (".parquet",),
    "sav": (".sav", ".zsav"),
    "dta": (".dta",),
}


@dataclass(frozen=True)
class Original:
    """A file as it was read: its bytes (None for a folder), `cells` and `typed` columns."""

    content: Content | None
    cells: Cells
    typed: pa.Table
    encoding: str | None

    def check_ending(self, path: Path, *, is_stacked: bool) -> None:
        if is_stacked or not self._is_own_format(path.suffix):
            check_table_ending(path)

    def write(self, fills: Mapping[str, Fill], path: Path, ending: str) -> None:
        """Write a copy with the `fills`. In the file's own format, nothing else changes."""
        cells = self.cells
        write_back = self.cells.write_back
        if self.content is None or write_back is None or not self._is_own_format(ending):
            return self._write_frames([self._converted(fills, ending)], path, ending)
        places = dict(zip(cells.table.column_names, cells.places, strict=True))
        by_place = {places[name]: fill for name, fill in fills.items()}
        data = self.content.data
        lines = np.asarray(cells.lines)
        if write_back.format == "sav":
            return write_filled_spss(data, write_back.details, by_place, path)
        if write_back.format == "text":
            data = filled_text(data, self.encoding, write_back.details, lines, by_place)
        elif write_back.format == "workbook":
            part, left = write_back.details
            data = filled_workbook(data, part, lines, {left + p: f for p, f in by_place.items()})
        elif write_back.format == "parquet":
            data = filled_parquet(data, by_place)
        else:
            data = filled_stata(data, by_place)
        path.write_bytes(data)

    def write_stacked(
        self, imputations: Iterable[Mapping[str, Fill]], path: Path, ending: str
    ) -> None:
        """Write completed tables one below the other, numbered by `imputation` and `row`."""
        names = unique_names([*self.typed.column_names, "imputation", "row"])[-2:]

        def numbered(number: int, fills: Mapping[str, Fill]) -> pd.DataFrame:
            frame = self._converted(fills, ending)
            front = pd.DataFrame({names[0]: number, names[1]: np.arange(len(frame))})
            return pd.concat([front, frame], axis=1)

        self._write_frames((numbered(*pair) for pair in enumerate(imputations, 1)), path, ending)

    def _is_own_format(self, ending: str) -> bool:
        if self.content is None or self.cells.write_back is None:
            return False
        if ending.lower() == ".csv":
            return self.cells.separator not in (None, "\t", " ", "  ")
        return ending.lower() in _ENDINGS.get(self.cells.write_back.format, ())

    def _is_text_to_text(self, ending: str) -> bool:
        return self.cells.separator is not None and ending.lower() == ".csv"

    def _converted(self, fills: Mapping[str, Fill], ending: str) -> pd.DataFrame:
        """The filled table as a frame, for writing in another format.

        Labels stay as they were written. From text to text, so do numbers and dates.
        """
        columns = {}
        for name, typed in zip(self.typed.column_names, self.typed.columns, strict=True):
            column = self.cells.table[name][: len(typed)]
            if not self._is_text_to_text(ending):
                is_label = is_text(typed.type) and is_text(column.type)
                column = pc.if_else(typed.is_valid(), column, None) if is_label else typed
            if name in fills:
                column = filled_column(column, replace(fills[name], stored=column))
            has_gaps = pa.types.is_integer(column.type) and column.null_count
            columns[name] = column.to_pandas(types_mapper=pd.ArrowDtype if has_gaps else None)
        return pd.DataFrame(columns)

    def _write_frames(self, frames: Iterable[pd.DataFrame], path: Path, ending: str) -> None:
        if not self._is_text_to_text(ending):
            write_tables(frames, path, ending)
            return
        separator = self.cells.separator if self.cells.separator in (";", "|") else ","
        with path.open("w", encoding="utf-8", newline="") as file:
            for frame in frames:
                frame.to_csv(file, sep=separator, index=False, header=not file.tell())
