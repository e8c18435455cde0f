"""Selection: five columns among shuffled copies

Each table has at most 8,000 rows, and gets three shuffled copies of every column. On each of three
splits (seeds 0 to 2) a selector picks five columns from the 80% of training rows, and
`HistGradientBoosting(max_depth=3, learning_rate=0.07)` on those five is scored on the other 20%:
PR-AUC on the AKI trial, R² on Ames and ROC-AUC elsewhere. One table's mean moves by about 0.01
with the splits, so smaller differences between selectors say little.
"""

from collections.abc import Iterator

import numpy as np

from benchmarks._data import CLUSTERING, PREDICTION, load, with_shuffled_copies
from benchmarks._page import table
from benchmarks._selection import (
    MAX_ROWS,
    N_COLUMNS,
    SEEDS,
    Select,
    is_copy,
    lightgbm_gain,
    mean_score,
    mutual_information,
    rows_with_copies,
    supervised,
)
from hetmix.select import PenalizedSelector, StructureSelector

PEERS = ("lightgbm",)


def run() -> Iterator[str]:
    default = StructureSelector(N_COLUMNS, n_resamples=0)
    selectors = {
        "`StructureSelector`": supervised(default),
        "LightGBM gain": lightgbm_gain,
        "mutual information": mutual_information,
    }
    yield _scores(selectors)

    yield (
        "## What the graph adds\n\nThe same protocol. Plain group lasso is "
        "`PenalizedSelector(n_features_to_select=5)`: the first five columns on the path. The "
        "refit adds the ridge, the smoothness and the ordering by refits, with `graph_weight=0`. "
        "The graph's other work is [naming stand-ins](selection_errors.md)."
    )
    steps = {
        "plain group lasso": supervised(PenalizedSelector(n_features_to_select=N_COLUMNS)),
        "with the refit": supervised(default, graph_weight=0),
        "with the refit and the graph": supervised(default),
    }
    yield _scores(steps)

    yield (
        "## The count left open\n\nThe columns that `StructureSelector()` chooses on the same "
        "training rows, summed over the three splits."
    )
    yield _copies_with_target()

    yield (
        "## Without a target\n\nThe top five of `StructureSelector(5)` on all rows, for three "
        "draws of the copies."
    )
    yield _copies_without_target()


def _scores(selectors: dict[str, Select]) -> str:
    found = [[mean_score(name, select) for select in selectors.values()] for name in PREDICTION]
    rows = [[name, *scores] for name, scores in zip(PREDICTION, found, strict=True)]
    means = [f"{mean:.4f}" for mean in np.mean(found, axis=0)]
    return table(["table", *selectors], [*rows, ["**mean**", *means]])


def _copies_with_target() -> str:
    select, counts = supervised(StructureSelector(n_resamples=0)), {}
    for name in PREDICTION:
        chosen = [c for seed in SEEDS for c in select(rows_with_copies(name, seed)[0], seed)]
        counts[name] = len(chosen), sum(map(is_copy, chosen))
    counts["**all**"] = tuple(map(sum, zip(*counts.values(), strict=True)))
    rows = [[name, n, copies, f"{copies / max(n, 1):.1%}"] for name, (n, copies) in counts.items()]
    return table(["table", "chosen", "shuffled copies", "share"], rows)


def _copies_without_target() -> str:
    rows = []
    for name in CLUSTERING:
        tables = [with_shuffled_copies(load(name, MAX_ROWS), seed) for seed in SEEDS]
        selector = StructureSelector(N_COLUMNS, n_resamples=0)
        tops = [selector.set_params(schema=t.schema).fit(t.X).order_ for t in tables]
        rows.append([name, sum(is_copy(c) for top in tops for c in top), ", ".join(tops[0])])
    return table(["table", "shuffled copies among 15", "top five of the first draw"], rows)
