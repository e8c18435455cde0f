"""Network quality

The default `HetMLPClassifier` or `HetMLPRegressor` and default CatBoost on seven public tables.
Each score is the mean of five 80/20 splits (seeds 0 to 4, stratified for classes), and the
difference has its standard error over those splits.

Times are the CPU seconds of the five fits, from a frame to a fitted model. Both libraries ran
on one thread. HetMLP's times include its additive model. The machine was busy with other work,
which raises CPU times too.

HetMLP has one setting for all tables. It was chosen on other splits of these tables and on other
tables (see the [method](../methods/networks.md#how-the-defaults-were-chosen)). Those splits hold
the same rows, so this is not a fully held-out test, least of all on the AKI trial.
"""

from collections.abc import Iterator

import numpy as np
import torch

from benchmarks._data import PREDICTION
from benchmarks._page import table
from benchmarks._prediction import estimators, measure, measured, peer
from hetmix import nn

PEERS = ("torch", "catboost")


def compared(ours: np.ndarray, theirs: np.ndarray) -> list[str]:
    change = ours - theirs
    error = change.std(ddof=1) / np.sqrt(len(change))
    return [f"{ours.mean():.4f}", f"{theirs.mean():.4f}", f"{change.mean():+.4f} ± {error:.4f}"]


def run() -> Iterator[str]:
    n_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    hetmlp = estimators(nn.HetMLPClassifier(device="cpu"), nn.HetMLPRegressor(device="cpu"))
    ours = {name: measured(name, hetmlp) for name in PREDICTION}
    theirs = {name: peer("catboost", name) for name in PREDICTION}
    for results in (ours, theirs):
        each, seconds = zip(*results.values(), strict=True)
        results["**all**"] = np.mean(each, axis=0), sum(seconds)
    yield table(
        ["table", "score", "HetMLP", "CatBoost", "difference", "HetMLP, s", "CatBoost, s"],
        [
            (
                name,
                measure(name) if name in PREDICTION else "mean",
                *compared(ours[name][0], theirs[name][0]),
                *(f"{results[name][1]:,.0f}" for results in (ours, theirs)),
            )
            for name in ours
        ],
    )

    torch.set_num_threads(n_threads)
