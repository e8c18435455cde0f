"""Latent classes: speed and likelihood

Four classes on 100,000 rows of the planted table, which has ten numbers and ten labels. Both tools
fit the same model: normal numbers with a variance for each class, and a probability for each level.
hetmix is timed from the pandas frame to the labels and profiles, with compiled kernels. StepMix
gets an array that is already coded, and keeps its own rule for stopping.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks._data import planted
from benchmarks._measure import seconds
from benchmarks._page import table
from hetmix.cluster import MixtureClustering

PEERS = ("stepmix",)


def peer(X: pd.DataFrame, k: int, n_init: int) -> tuple[Any, np.ndarray]:
    """StepMix's form of the model, and the table as it takes it."""
    from stepmix.stepmix import StepMix

    numbers, labels = X.select_dtypes("number"), X.select_dtypes(exclude="number")
    codes = [
        pd.Series(pd.factorize(labels[name])[0]).where(labels[name].notna()) for name in labels
    ]
    ending = "_nan" if X.isna().any(axis=None) else ""
    parts = {
        "numbers": {"model": f"gaussian_diag{ending}", "n_columns": numbers.shape[1]},
        "labels": {"model": f"categorical{ending}", "n_columns": labels.shape[1]},
    }
    model = StepMix(k, measurement=parts, n_init=n_init, random_state=0, verbose=0, progress_bar=0)
    return model, np.column_stack([numbers, *codes]).astype(float)


def run() -> Iterator[str]:
    warnings.simplefilter("ignore", FutureWarning)
    X = planted(100_000)[0]
    other, cells = peer(X, 4, 1)
    theirs = seconds(partial(other.fit, cells), 1)
    lines = [["StepMix, 1 start", f"{theirs:.2f}", "1", f"{other.score(cells):.4f}"]]
    for n_init, tool in ((1, "hetmix, 1 start"), (10, "hetmix, 10 starts (the default)")):
        model = MixtureClustering(4, n_init=n_init)
        ours = seconds(partial(model.fit, X), 4)
        likelihood = f"{model.log_likelihood_ / len(X):.4f}"
        lines.append([tool, f"{ours:.3f}", f"{theirs / ours:.0f}", likelihood])
    yield table(["tool", "seconds", "times as fast", "log-likelihood of a row"], lines)
