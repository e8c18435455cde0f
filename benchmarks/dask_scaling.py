"""The embedding on Dask

`GraphSpectralEmbedding().fit` on `dask.dataframe.read_parquet` of 16 files of the planted table
(ten numeric and ten nominal columns), on a `LocalCluster` of worker processes with one thread each.
The time includes reading. A shared machine's pace drifts, so one worker and two take turns seven
times, and times and speed-ups are medians of those turns. Each turn has a new cluster, and a first
fit that loads the kernels. The scheduler and the client share the machine's cores with the workers.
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
_N_PARTITIONS, _N_TURNS, _SIZES = 16, 7, (25_000, 100_000, 400_000)


def _sent(dask_worker: Any) -> int:
    """The bytes on the wire since the last call."""
    n_bytes = sum(entry["compressed"] or 0 for entry in dask_worker.transfer_outgoing_log)
    dask_worker.transfer_outgoing_log.clear()
    return int(n_bytes)


def _fit(client: Any, folder: Path) -> tuple[float, float]:
    """The seconds and the megabytes sent."""
    frame = dd.read_parquet(folder)
    client.run(_sent)
    taken = seconds(lambda: GraphSpectralEmbedding().fit(frame), 1)
    return taken, sum(client.run(_sent).values()) / 1e6


def _turn(n_workers: int, folders: list[Path]) -> list[tuple[float, float]]:
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=n_workers, **options) as cluster, Client(cluster) as client:
        _fit(client, folders[0])
        return [_fit(client, folder) for folder in folders]


def _difference(folder: Path) -> float:
    frame = dd.read_parquet(folder)
    model, rows = GraphSpectralEmbedding().fit(frame), frame.compute()
    expected = GraphSpectralEmbedding().fit(rows).transform(rows[:100_000])
    errors = model.transform(rows[:100_000]) - expected
    return float(np.sqrt((errors**2).sum(1).mean() / expected.var(0).sum()))


def _line(size: int, turns: np.ndarray, difference: float) -> list[str]:
    (alone, together), (_, traffic) = turns.T
    gains = alone / together
    medians = [f"{np.median(values):.2f}" for values in (alone, together, gains, traffic)]
    spread = f"{gains.min():.2f} to {gains.max():.2f}"
    return [f"{size:,}", *medians[:3], spread, medians[3], f"{difference:.2%}"]


def run() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name, str(size)) for size in _SIZES]
        for size, folder in zip(_SIZES, folders, strict=True):
            folder.mkdir()
            for seed in range(_N_PARTITIONS):
                planted(size, seed)[0].to_parquet(folder / f"{seed:02}.parquet")
        turns = np.array([[_turn(1, folders), _turn(2, folders)] for _ in range(_N_TURNS)])
        lines = [
            _line(size, turns[:, :, at], _difference(folders[at])) for at, size in enumerate(_SIZES)
        ]
    header = ["rows in a partition", "seconds, one worker", "two workers", "speed-up", "its range"]
    yield table([*header, "traffic of two, MB", "difference from memory"], lines)
    yield (
        "The difference is the root mean square distance between a row's coordinates after a fit "
        "on Dask's local threads and after one in memory, over that of the rows from their mean."
    )
