"""The embedding on Dask

`GraphSpectralEmbedding().fit` on `dask.dataframe.read_parquet` of 16 files of the planted table
(ten numeric and ten nominal columns), on a `LocalCluster` of worker processes with one thread each.
The time includes reading, and is the least of three fits after a first that loads the kernels.
Traffic is what the workers send during one fit, to each other and to the client.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
from distributed import Client, LocalCluster

from benchmarks._data import planted
from benchmarks._measure import seconds
from benchmarks._page import table
from hetmix.embed import GraphSpectralEmbedding

PEERS = ("dask",)
_N_PARTITIONS, _SIZES = 16, (25_000, 100_000, 400_000)


def _sent(dask_worker: Any) -> int:
    """The bytes on the wire since the last call."""
    n_bytes = sum(entry["compressed"] or 0 for entry in dask_worker.transfer_outgoing_log)
    dask_worker.transfer_outgoing_log.clear()
    return int(n_bytes)


def _measure(client: Any, folder: Path) -> tuple[float, float, GraphSpectralEmbedding]:
    frame, model = dd.read_parquet(folder), GraphSpectralEmbedding()
    model.fit(frame)
    client.run(_sent)
    taken = seconds(lambda: model.fit(frame))
    return taken, sum(client.run(_sent).values()) / 3e6, model


def run() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as name:
        folders = {size: Path(name, str(size)) for size in _SIZES}
        for size, folder in folders.items():
            folder.mkdir()
            for seed in range(_N_PARTITIONS):
                planted(size, seed)[0].to_parquet(folder / f"{seed:02}.parquet")
        found = {}
        for n_workers in (1, 2):
            options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
            with LocalCluster(n_workers=n_workers, **options) as cluster, Client(cluster) as client:
                found |= {(n_workers, size): _measure(client, folders[size]) for size in _SIZES}

        lines = []
        for size in _SIZES:
            (alone, _, _), (together, traffic, model) = found[1, size], found[2, size]
            rows = dd.read_parquet(folders[size]).compute(scheduler="synchronous")
            expected = GraphSpectralEmbedding().fit(rows).transform(rows[:100_000])
            errors = model.transform(rows[:100_000]) - expected
            difference = np.sqrt((errors**2).sum(1).mean() / expected.var(0).sum())
            figures = (f"{value:.2f}" for value in (alone, together, alone / together, traffic))
            lines.append([f"{size:,}", *figures, f"{difference:.2%}"])
    header = ["rows in a partition", "seconds, one worker", "two workers", "speed-up"]
    yield table([*header, "traffic of two, MB", "difference from memory"], lines)
    yield (
        "The difference is the root mean square distance between a row's coordinates after this "
        "fit and after one in memory, over that of the rows from their mean."
    )
