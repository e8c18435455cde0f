"""Prediction: the additive models

`OccurrenceClassifier` and `OccurrenceRegressor` with default settings, on all rows of each table,
in five splits of 80% for training and 20% for testing (seeds 0 to 4, stratified for classes).
Times are the CPU seconds of the five fits, on one thread.

CatBoost has its defaults. The Explainable Boosting Machine does not: to keep the run short it has
2 bags in place of 14, 10 pairs, and at most 500 rounds at a rate of 0.05, so its defaults may score
higher.

hetmix's defaults were [chosen](../methods/linear.md#how-the-defaults-were-chosen) on 18 other
tables and on other splits of these seven. Those splits hold the same rows, so this is not a fully
held-out test.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks._data import PREDICTION, Public, load
from benchmarks._page import table
from benchmarks._prediction import SEEDS, estimators, measure, measured, peer, split
from hetmix.linear import OccurrenceClassifier, OccurrenceRegressor

PEERS = ("catboost", "interpret-core")


def run() -> Iterator[str]:
    default, ours = estimators(OccurrenceClassifier(), OccurrenceRegressor()), {}
    models: dict[str, list[Any]] = {name: [] for name in PREDICTION}
    default(load("titanic"), 0)  # loads the kernels
    for name, own in models.items():

        def fit(train: Public, seed: int, own: list[Any] = own) -> Any:
            own.append(default(train, seed))
            return own[-1]

        ours[name] = measured(name, fit)
    found = [ours, *({name: peer(package, name) for name in PREDICTION} for package in PEERS)]
    for results in found:
        each, seconds = zip(*results.values(), strict=True)
        results["**mean**"] = np.mean(each, axis=0), sum(seconds)
    rows = []
    for name in ours:
        change = ours[name][0] - found[1][name][0]
        n_pairs = [len(model.interactions_) for model in models.get(name, ())]
        rows.append(
            [
                name,
                measure(name) if name in PREDICTION else "",
                *(f"{results[name][0].mean():.4f}" for results in found),
                f"{change.mean():+.4f} ± {change.std(ddof=1) / np.sqrt(len(change)):.4f}",
                f"{np.mean(n_pairs):.1f}" if n_pairs else "",
                *(f"{results[name][1]:,.1f}" for results in found),
            ]
        )
    names = ["hetmix", "CatBoost", "EBM"]
    yield table(
        ["table", "score", *names, "over CatBoost", "pairs", *(f"{n}, s" for n in names)], rows
    )

    yield "## Intervals on Ames\n\nThe 90% intervals of the same five models, on their test rows."
    yield _coverage(models["ames_housing"], load("ames_housing"))


def _coverage(models: list[Any], ames: Public) -> str:
    found = []
    for seed, model in zip(SEEDS, models, strict=True):
        test = split(ames, seed)[1]
        (low, high), y = model.predict_interval(test.X).T, test.y.to_numpy()
        fifths = np.array_split(np.argsort(model.predict(test.X)), 5)
        is_inside, widths = (low <= y) & (y <= high), high - low
        found.append([[is_inside[r].mean(), widths[r].mean()] for r in (*fifths, slice(None))])
    names = ["cheapest fifth", "second", "third", "fourth", "dearest fifth", "**all**"]
    lines = zip(names, np.mean(found, axis=0), strict=True)
    rows = [[name, f"{share:.1%}", f"{width:,.0f}"] for name, (share, width) in lines]
    return table(["by prediction", "covered", "mean width, dollars"], rows)
