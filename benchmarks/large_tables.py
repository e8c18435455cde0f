"""Tables larger than memory

Whole commands, each in a new process, on files of the planted table: four groups in ten numeric
and ten nominal columns. The Parquet files have row groups of a million rows, in each of which the
rows are sorted by group. `cluster` chooses the number of clusters, and writes each row's cluster,
its name, coordinates, confidence and typicality to Parquet.
The adjusted Rand index (ARI) compares all rows' clusters
with the planted groups. Peak is the process's resident memory. Kernels are compiled beforehand.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
from sklearn.metrics import adjusted_rand_score

from benchmarks._data import planted
from benchmarks._page import table

PEERS = ("pyarrow",)
_MILLION = 1_000_000
# Linux carries a parent's peak over to its child, so the command reports its own.
_COMMAND = """
import atexit, re
from hetmix._cli import main
atexit.register(lambda: print(re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0]))
main()
"""


def write_planted(file: Path, n_millions: int) -> np.ndarray:
    """Write a million rows at a time, and give the groups."""
    groups, writer = [], None
    for seed in range(n_millions):
        rows, group = planted(_MILLION, seed)
        order = np.argsort(group, kind="stable")
        part = pa.Table.from_pandas(rows.iloc[order], preserve_index=False)
        kind = pq.ParquetWriter if file.suffix == ".parquet" else arrow_csv.CSVWriter
        writer = writer or kind(file, part.schema)
        writer.write_table(part)
        groups.append(group[order].astype(np.int8))
    assert writer is not None
    writer.close()
    return np.concatenate(groups)


def measured(*arguments: object, **environment: str) -> tuple[float, float]:
    """A command's seconds and peak gigabytes."""
    command, start = [sys.executable, "-c", _COMMAND, *map(str, arguments)], time.perf_counter()
    result = subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)
    return time.perf_counter() - start, int(result.stdout.split()[-1]) * 1024 / 1e9


def _recovery(out: Path, groups: np.ndarray) -> str:
    labels = pq.read_table(out, columns=["cluster"])["cluster"].to_numpy()
    return f"{adjusted_rand_score(groups, labels):.3f}"


def run() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        out, model = folder / "out.parquet", folder / "model.hetmix"
        small, large, text = (folder / n for n in ("3.parquet", "30.parquet", "3.csv"))
        groups = {file: write_planted(file, int(file.stem)) for file in (small, large, text)}
        measured("analyze", small, "-o", folder / "report")

        lines, times = [], []
        for file, how in (
            (small, {}),
            (large, {}),
            (text, {}),
            (small, {"HETMIX_BATCH_ROWS": "0"}),
        ):
            taken, peak = measured("cluster", file, "-o", out, "--save", model, **how)
            kind = ("CSV" if file is text else "Parquet") + ", held in memory" * bool(how)
            size = f"{file.stat().st_size / 1e9:.2f}"
            found = _recovery(out, groups[file])
            lines.append(
                [f"{len(groups[file]):,}", kind, size, f"{taken:.1f}", f"{peak:.2f}", found]
            )
            times.append(taken)
        yield table(["rows", "file", "GB on disk", "seconds", "peak GB", "ARI"], lines)
        yield f"Ten times the rows take {times[1] / times[0]:.1f} times as long."

        others = {
            "encode": ("encode", small, "-o", out),
            "embed": ("embed", small, "-o", out),
            "apply": ("apply", model, small, "-o", out),
            "cluster --method kprototypes": (
                "cluster",
                small,
                "-o",
                out,
                "--method",
                "kprototypes",
            ),
            "select": ("select", small),
            "analyze": ("analyze", small, "-o", folder / "report"),
        }
        found_by_name = {name: measured(*arguments) for name, arguments in others.items()}
        yield table(
            ["on 3,000,000 rows of Parquet", "seconds", "peak GB"],
            [
                [f"`{n}`", f"{taken:.1f}", f"{peak:.2f}"]
                for n, (taken, peak) in found_by_name.items()
            ],
        )
