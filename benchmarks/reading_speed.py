"""Reading files: time and memory

`hetmix.read_table` against `pyarrow.csv.read_csv` with its defaults, on clean CSV files of the
made-up table with ten numeric and ten text columns. hetmix's time includes judging every column
and building the pandas frame; pyarrow's ends at its own table. Times are the least of three
runs. Memory is the peak above that of the process before reading. The wide files repeat the
twenty columns. JSON Lines is set against `pyarrow.json.read_json` in the same way; its times,
and those of the other forms, are the least of two.
"""

import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.csv
import pyarrow.json
import pyreadstat

import hetmix
from benchmarks._data import planted
from benchmarks._measure import megabytes, seconds
from benchmarks._page import table
from hetmix._io.write import write_tables

PEERS = ("pyarrow",)
SHAPES = ((100_000, 20), (1_000_000, 20), (2_000, 200), (2_000, 2_000))


def _reading(file: Path) -> Callable[[], object]:
    return partial(hetmix.read_table, file)


def _timed(file: Path) -> tuple[float, float]:
    return seconds(_reading(file)), seconds(partial(pyarrow.csv.read_csv, file))


def _traced(file: Path) -> float:
    tracemalloc.start()
    size = hetmix.read_table(file).memory_usage(deep=True).sum()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return float(peak + size)


def _arff(data: pd.DataFrame, file: Path) -> None:
    kinds = ("real" if kind.kind == "f" else "string" for kind in data.dtypes)
    header = "".join(f"@attribute {n} {kind}\n" for n, kind in zip(data, kinds, strict=True))
    file.write_text(f"@relation r\n{header}@data\n{data.to_csv(index=False, header=False)}")


def _csv(**how: Any) -> Callable[[pd.DataFrame, Path], object]:
    return lambda data, file: data.to_csv(file, index=False, **how)


FORMS: dict[str, tuple[int, Callable[[pd.DataFrame, Path], object]]] = {
    "every label quoted": (5_000, _csv(quoting=2)),
    "semicolons and decimal commas": (5_000, _csv(sep=";", decimal=",")),
    "UTF-16": (5_000, _csv(encoding="utf-16")),
    "gzip": (5_000, _csv(compression={"method": "gzip", "compresslevel": 1})),
    "separated by spaces": (2_000, _csv(sep=" ")),
    "Parquet": (10_000, pd.DataFrame.to_parquet),
    "one JSON array": (1_000, lambda data, file: data.to_json(file, orient="records")),
    "ARFF": (1_000, _arff),
    "SPSS": (1_000, pyreadstat.write_sav),
    "Stata": (1_000, pyreadstat.write_dta),
    "Excel": (500, lambda data, file: data.to_excel(file, index=False, engine="xlsxwriter")),
}


def run() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        # The content decides the format, but pandas wants this ending for a workbook.
        file, rows = Path(folder) / "table.xlsx", []
        for n_rows, n_columns in SHAPES:
            data = planted(n_rows)[0]
            copies = [data.add_suffix(f"_{copy}") for copy in range(n_columns // 20)]
            write_tables([pd.concat(copies, axis=1)], file)
            own, peer = _timed(file)
            size, memory = file.stat().st_size / 1e6, megabytes(_reading, file)[0]
            shape = [f"{number:,.0f}" for number in (n_rows, n_columns, size)]
            rows.append([*shape, own, peer, f"{own / peer:.2f}", f"{memory:,.0f}"])
        header = ["rows", "columns", "file (MB)", "hetmix (s)", "pyarrow (s)", "ratio", "peak (MB)"]
        yield table(header, rows)

        yield "JSON Lines, rounded to three decimals:"
        file.write_text(10 * planted(100_000)[0].round(3).to_json(orient="records", lines=True))
        own, peer = seconds(_reading(file), 2), seconds(partial(pyarrow.json.read_json, file), 2)
        yield table(["rows", *header[3:6]], [["1,000,000", own, peer, f"{own / peer:.2f}"]])

        rows = []
        for form, (n_rows, write) in FORMS.items():
            times, peaks = [], []
            for size in (n_rows, 10 * n_rows):
                write(planted(size)[0].round(3), file)
                times.append(seconds(_reading(file), 2))
                peaks.append(_traced(file))
            growth = [f"{large / small:.1f}" for small, large in (times, peaks)]
            rows.append([form, f"{10 * n_rows:,}", times[1], *growth])
        yield (
            "Other forms, and how time and memory grow from a tenth of the rows. Linear growth is "
            "10. Memory here is the peak of Python's and NumPy's allocations plus the table."
        )
        yield table(["form", "rows", "hetmix (s)", "time grows", "memory grows"], rows)
