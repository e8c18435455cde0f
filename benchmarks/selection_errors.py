"""Selection and pairs: error rates on planted tables

`StructureSelector()` without resamples, on the made-up tables of `benchmarks/_planted_targets.py`,
over 200 seeds. `sparse_target` has 500 rows and 30 columns, of which five make the target. A
selected column is right if it or one of its stand-ins is true; the strict figures leave the
stand-ins out. "No graph" passes a graph without edges, and has 80 seeds.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from benchmarks._page import table
from benchmarks._planted_targets import exclusive_or, judged, sparse_target
from hetmix.graph import WassersteinGraph
from hetmix.linear import OccurrenceRegressor
from hetmix.select import StructureSelector

N_RUNS, N_FITS = 200, 40


def run() -> Iterator[str]:
    lines = {
        "rho 0.5": _sparse(0.5),
        "rho 0.9": _sparse(0.9),
        "rho 0.9, no graph": _sparse(0.9, 2 * N_FITS, has_graph=False),
    }
    yield table(["table", *lines["rho 0.5"].index], [[k, *line] for k, line in lines.items()])

    chosen = [set(_fitted(*exclusive_or(random)).order_) for random in _randoms(N_RUNS)]
    noise = [
        len(_fitted(sparse_target(random)[0], random.normal(size=500)).order_) > 0
        for random in _randoms(N_RUNS)
    ]
    paired = [
        len(OccurrenceRegressor().fit(*sparse_target(random)[:2]).interactions_) > 0
        for random in _randoms(N_FITS)
    ]
    rates = {
        "`exclusive_or`: both columns are selected": [{"x0", "x4"} <= own for own in chosen],
        "`exclusive_or`: another column is selected": [bool(own - {"x0", "x4"}) for own in chosen],
        "a target of noise: any column is selected": noise,
        "`sparse_target`, which has no pair: `OccurrenceRegressor` keeps one": paired,
    }
    yield "## Pairs and noise"
    yield table(
        ["event", "runs", "share"], [[k, len(v), f"{np.mean(v):.1%}"] for k, v in rates.items()]
    )


def _randoms(n: int) -> Iterator[np.random.Generator]:
    return map(np.random.default_rng, range(n))


def _fitted(X: pd.DataFrame, y: np.ndarray, graph: Any = None) -> StructureSelector:
    return StructureSelector(graph=graph, n_resamples=0).fit(X, y)


def _sparse(rho: float, n_runs: int = N_RUNS, *, has_graph: bool = True) -> pd.Series:
    found, graph = [], None
    for random in _randoms(n_runs):
        X, y, true = sparse_target(random, rho=rho)
        if not has_graph and graph is None:
            graph = WassersteinGraph().fit(X).graph_
            graph = replace(graph, weights=0 * graph.weights)
        found.append(judged(_fitted(X, y, graph).evidence_, true))
    return pd.DataFrame(found).mean()
