"""Planted clusters and edges

`analyze` with its defaults, on made-up tables whose truth is known
([how they are made](../../benchmarks/_planted_clusters.py)). The number of clusters is left open.
ARI is the adjusted Rand index with the truth, which is 1 for the same groups and 0 by chance. The
seeds start at 2,000, and none of them was used to choose a constant.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import hetmix
from benchmarks import _planted_clusters as made
from benchmarks._data import load
from benchmarks._page import table
from benchmarks._planted import visits

Make = Callable[[np.random.Generator, int], Any]


def runs(make: Make, n_runs: int) -> Iterator[tuple[hetmix.Analysis, Any]]:
    """Each run's analysis and truth. k goes from 2 to 8 in turn, for the tables that take one."""
    for run in range(n_runs):
        found = make(np.random.default_rng(2000 + run), 2 + run % 7)
        data, truth = found if isinstance(found, tuple) else (found, None)
        yield hetmix.analyze(data), truth


def _plain(make: Callable[..., Any], **options: Any) -> Make:
    return lambda random, k: make(random, **options)


def _classes() -> Iterator[list[object]]:
    hard = partial(made.classes, apart=2.5, smallest=1 / 6, n_noise=12)
    cases: dict[str, tuple[Make, int]] = {
        "classes beside a skip pattern": (_plain(made.skip_pattern), 10),
        "classes in one column": (_plain(made.one_column_classes), 10),
        "the same beside correlated columns": (_plain(made.one_column_classes, rho=0.5), 10),
        "2 to 8 classes": (made.classes, 14),
        "with four columns of correlated noise": (partial(made.classes, n_correlated=4), 14),
        "close, unequal, with twelve columns of noise": (hard, 21),
        "two classes of yes and no": (_plain(made.yes_no_classes), 10),
        "three classes of yes and no": (_plain(made.yes_no_classes, k=3), 10),
        "two classes, 3 standard deviations apart": (
            _plain(made.classes, k=2, apart=3, n_labels=0),
            40,
        ),
    }
    for name, (make, n_runs) in cases.items():
        figures = [
            (
                adjusted_rand_score(truth, found.rows["cluster"]),
                found.summary["has_clusters"],
                found.summary["n_clusters"] == truth.max() + 1,
                found.summary["cluster_method"] == "mixture",
            )
            for found, truth in runs(make, n_runs)
        ]
        ari, *shares = np.mean(figures, axis=0)
        yield [name, n_runs, ari, *(f"{share:.0%}" for share in shares)]


def _clouds() -> Iterator[list[object]]:
    german = load("german_credit").X
    cases = {
        "one correlated cloud": _plain(made.cloud),
        "the same in yes and no": _plain(made.yes_no_cloud),
        "spikes and rounding": _plain(made.spiked),
        "German Credit, each column shuffled": _plain(made.shuffled, table=german),
    }
    for name, make in cases.items():
        alarms = [found.summary["has_clusters"] for found, _ in runs(make, 30)]
        yield [f"{name}: says that it has clusters", 30, f"{np.mean(alarms):.1%}"]
    blanks = runs(lambda random, k: made.missing_together(random, made.cloud(random)), 10)
    scores = [adjusted_rand_score(truth, found.rows["cluster"]) for found, truth in blanks]
    yield ["a cloud with blank rows: ARI with those rows", 10, float(np.mean(scores))]


def _edges() -> Iterator[list[object]]:
    def pairs(make: Make, n_runs: int) -> list[set[str]]:
        edges = (found.tables.get("edges", pd.DataFrame()) for found, _ in runs(make, n_runs))
        return [{"".join(sorted(edge[:2])) for edge in own.to_numpy()} for own in edges]

    chains = pairs(_plain(made.chain), 40)
    yield ["a chain A, B, C: has A to C", 40, f"{np.mean(['AC' in own for own in chains]):.1%}"]
    yield ["has both true edges", 40, f"{np.mean([own >= {'AB', 'BC'} for own in chains]):.1%}"]
    cases: dict[str, Make] = {
        "independent columns, missing together": lambda r, k: made.missing_together(
            r, made.cloud(r, rho=0)
        ),
        "independent columns, five rows for each patient": lambda r, k: visits(r).drop(
            columns="outcome"
        ),
    }
    for name, make in cases.items():
        yield [f"{name}: has any edge", 20, f"{np.mean(list(map(bool, pairs(make, 20)))):.1%}"]


def run() -> Iterator[str]:
    warnings.simplefilter("ignore", hetmix.HetmixWarning)
    yield table(["table", "runs", "ARI", "has clusters", "right k", "by the mixture"], _classes())
    yield "## Tables without clusters"
    yield table(["table and measure", "runs", "result"], _clouds())
    yield "## Edges"
    yield table(["table and measure", "runs", "result"], _edges())
