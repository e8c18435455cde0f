"""The transformers on Adult

The splits of [network quality](network_quality.md) and the default settings, but for `max_iter=4`.
That keeps the benchmark short, and stops them before they converge.
"""

from collections.abc import Iterator

import torch

from benchmarks._page import table
from benchmarks._prediction import estimators, measured, peer
from benchmarks.network_quality import compared
from hetmix import nn

PEERS = ("torch", "catboost")


def run() -> Iterator[str]:
    torch.set_num_threads(1)
    rows, theirs = [], peer("catboost", "adult")[0]
    for kind in (nn.FTTransformerClassifier, nn.TabTransformerClassifier):
        each, seconds = measured("adult", estimators(kind(max_iter=4, device="cpu"), None))
        rows.append((f"`{kind.__name__}`", *compared(each, theirs), f"{seconds:,.0f}"))
    yield table(["model", "ROC-AUC", "CatBoost", "difference", "CPU seconds"], rows)
