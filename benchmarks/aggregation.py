"""One row for each customer

A planted log has the orders of three kinds of customer, with a date, one of six aisles and an
amount. Its rows are in the order of time, so a customer's lie far apart.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import hetmix
from benchmarks._measure import megabytes, seconds
from benchmarks._page import table
from benchmarks._planted_logs import AISLES, order_log

PEERS = ("polars", "pyarrow")
_N_SEEDS = 10
_N_CUSTOMERS = 682_000

_ON_SPEED = """## Speed

The log has {n_rows:,} rows of {n_units:,} customers. polars' `group_by` computes the same eleven
columns, sorted by the customer, and the two results are checked to agree. It is told what to
compute, while hetmix also infers the scales, and reads a file twice to do so. In memory, each gets
its own kind of frame. Times are the least of two runs, in CPU seconds over all threads,
which other work on the machine disturbs less than the clock. polars finds the groups on all
cores and hetmix on one, so by the clock its lead grows with their number. Memory is the peak of the
whole process, which includes a log in memory."""


def _by_polars(log: Any) -> Any:
    import polars as pl

    end = pl.col("last").max()
    shares = [(pl.col("aisle") == aisle).mean().alias(f"share_aisle_{aisle}") for aisle in AISLES]
    units = log.group_by("customer").agg(
        *shares,
        n_rows=pl.len(),
        last=pl.col("date").max(),
        first=pl.col("date").min(),
        total_amount=pl.col("amount").sum(),
        mean_amount=pl.col("amount").mean(),
    )
    units = units.with_columns(
        recency_days=(end - pl.col("last")).dt.total_days(),
        tenure_days=(end - pl.col("first")).dt.total_days(),
    )
    return units.drop("last", "first").sort("customer").collect()


def _work(library: str, source: str, file: Path) -> Callable[[], object]:
    if library == "hetmix":
        log = pd.read_parquet(file) if source == "memory" else file
        return partial(hetmix.aggregate, log, "customer")
    import polars as pl

    if source == "memory":
        return partial(_by_polars, pl.read_parquet(file).lazy())
    return partial(_by_polars, pl.scan_parquet(file))


def _speed() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "orders.parquet"
        log = order_log(np.random.default_rng(0), _N_CUSTOMERS)[0]
        log.to_parquet(file)
        yield _ON_SPEED.format(n_rows=len(log), n_units=_N_CUSTOMERS)
        del log
        ours = _work("hetmix", "Parquet", file)()
        theirs = _work("polars", "Parquet", file)().to_pandas().set_index("customer")
        pd.testing.assert_frame_equal(ours, theirs[ours.columns], check_dtype=False)
        rows = []
        for source in ("memory", "Parquet"):
            jobs = [(library, source, file) for library in ("hetmix", "polars")]
            times = [seconds(_work(*job), 2, time.process_time) for job in jobs]
            peaks = [f"{megabytes(_work, *job)[1]:,.0f}" for job in jobs]
            rows.append([source, *(f"{t:.2f}" for t in (*times, times[0] / times[1])), *peaks])
    yield table(["from", "hetmix, s", "polars, s", "ratio", "hetmix, MB", "polars, MB"], rows)


def _recovery() -> Iterator[str]:
    yield (
        "## The kinds that are found\n\n"
        f'`analyze(log, per="customer")` on 600 customers, over {_N_SEEDS} seeds. The score is the '
        "adjusted Rand index against the planted kinds."
    )
    scores = []
    n_right = 0
    for seed in range(_N_SEEDS):
        log, kinds = order_log(np.random.default_rng(seed))
        analysis = hetmix.analyze(log, per="customer")
        scores.append(adjusted_rand_score(kinds, analysis.rows["cluster"]))
        n_right += analysis.summary["n_clusters"] == 3
    row = [float(np.median(scores)), min(scores), f"{n_right} of {_N_SEEDS}"]
    yield table(["median", "lowest", "three clusters"], [row])


def run() -> Iterator[str]:
    yield from _recovery()
    yield from _speed()
