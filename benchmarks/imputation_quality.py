"""Imputation

Six public tables of at most 2,000 rows, each with its target as one more column. A fifth of the
cells is hidden at random, and each imputer is fitted on what is left. A number's error is its RMSE
over that of the mean. Each column of labels gets the wrong guesses in all such columns over those
of the modes. A table's error is the mean over its columns, so 1 is no better than means and modes.

There is one pattern of hidden cells (seed 0). Another moves the mean by about 0.01, for all methods
alike. hetmix's defaults were chosen on other patterns in the same tables. missForest has 100 trees
and three rounds, and unlike hetmix it is free to guess 0.4 siblings. Times are CPU seconds on one
thread.
"""

import time
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from benchmarks import _imputation as protocol
from benchmarks._data import CLUSTERING
from benchmarks._page import table
from hetmix.impute import ChainedImputer
from hetmix.nn import TableDiffusion

PEERS = ("torch",)
N_RUNS, N_IMPUTATIONS = 500, 10


def timed(work: Callable[..., pd.DataFrame], *arguments: object) -> tuple[pd.DataFrame, float]:
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def forest(whole: protocol.Whole, holed: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    return timed(protocol.miss_forest, whole, holed, 0)


def errors() -> str:
    torch.set_num_threads(1)
    protocol.pooled_slope(0, 2)  # compiles the kernels
    rows = []
    for name in CLUSTERING:
        whole = protocol.whole(name, 2000)
        holed = protocol.with_holes(whole, 0)
        models = (
            TableDiffusion(device="cpu", schema=whole.schema),
            ChainedImputer(schema=whole.schema),
        )
        found = [*(timed(model.fit_transform, holed) for model in models), forest(whole, holed)]
        scores = [protocol.column_errors(whole, holed, filled).mean() for filled, _ in found]
        rows.append((name, *scores, *(seconds for _, seconds in found)))
    columns = list(zip(*rows, strict=True))
    rows.append(("**all**", *map(np.mean, columns[1:4]), *map(sum, columns[4:])))
    methods = ["`TableDiffusion`", "`ChainedImputer`", "missForest"]
    return table(
        ["table", *methods, "diffusion, s", "chained, s", "missForest, s"],
        [(*row[:4], *(f"{seconds:.1f}" for seconds in row[4:])) for row in rows],
    )


def coverage() -> str:
    pooled = pd.DataFrame([protocol.pooled_slope(seed, N_IMPUTATIONS) for seed in range(N_RUNS)])
    complete = np.array(
        [protocol.slope(protocol.missing_at_random(seed).dropna()) for seed in range(N_RUNS)]
    )
    reach = 1.97 * np.sqrt(complete[:, 1])
    found = {
        f"{N_IMPUTATIONS} draws, pooled": (pooled["estimate"], pooled["low"], pooled["high"]),
        "complete rows only": (complete[:, 0], complete[:, 0] - reach, complete[:, 0] + reach),
    }
    return table(
        ["analysis", "mean estimate", "mean width", "covers"],
        [
            (
                name,
                np.mean(estimate),
                np.mean(high - low),
                f"{np.mean((low <= 0.5) & (high >= 0.5)):.1%}",
            )
            for name, (estimate, low, high) in found.items()
        ],
    )


def run() -> Iterator[str]:
    with threadpool_limits(1):
        yield errors()
        yield (
            "## Intervals\n\nIn 400 rows, y = 0.5 x + 0.5 z + 0.5 [g is one of three labels] + "
            "noise. x is missing in about 40% of them, more often where y is high. The table gives "
            f"the share of {N_RUNS} runs in which the 95% interval for x's slope holds 0.5; its "
            "standard error is about 1 point. The draws are `ChainedImputer`'s."
        )
        yield coverage()
