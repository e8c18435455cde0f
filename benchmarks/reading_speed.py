"""Reading files: time and memory

`hetmix.read_table` against `pyarrow.csv.read_csv` with its defaults, on clean CSV files of the
made-up table with ten numeric and ten text columns. hetmix's time includes judging every column
and building the pandas frame; pyarrow's ends at its own table. Times are the least of three
runs. Memory is the peak above that of the process before reading. The wide files repeat the
twenty columns.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow.csv

import hetmix
from benchmarks._data import planted
from benchmarks._measure import megabytes, seconds
from benchmarks._page import table
from hetmix._io.write import write_tables

PEERS = ("pyarrow",)
SHAPES = ((100_000, 20), (1_000_000, 20), (10_000, 200), (10_000, 2_000))


def _reading(file: Path) -> Callable[[], object]:
    return partial(hetmix.read_table, file)


def _timed(file: Path) -> tuple[float, float]:
    return seconds(_reading(file)), seconds(partial(pyarrow.csv.read_csv, file))


def run() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        file, rows = Path(folder) / "table.csv", []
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

        data, rows = planted(100_000)[0].round(3), []
        forms: dict[str, Callable[[], object]] = {
            "clean": lambda: data.to_csv(file, index=False),
            "every label quoted": lambda: data.to_csv(file, index=False, quoting=2),
            "semicolons and decimal commas": lambda: data.to_csv(
                file, index=False, sep=";", decimal=","
            ),
            "UTF-16": lambda: data.to_csv(file, index=False, encoding="utf-16"),
            "gzip": lambda: data.to_csv(file, index=False, compression="gzip"),
            "separated by spaces": lambda: data.to_csv(file, index=False, sep=" "),
            "JSON Lines": lambda: data.to_json(file, orient="records", lines=True),
            "Parquet": lambda: data.to_parquet(file),
        }
        for form, write in forms.items():
            write()
            rows.append([form, seconds(_reading(file))])
        yield "Other forms of 100,000 rows, rounded to three decimals:"
        yield table(["form", "hetmix (s)"], rows)
