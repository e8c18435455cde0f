"""Recovering a planted graph

Each table has 20 columns (8 numeric, 8 nominal with 2 to 8 levels, 4 ordinal) and 30 random
edges. Rows are drawn by Gibbs sampling from a pairwise Markov model, in which an edge's potential
is ±0.15 to ±0.3 times the product of a standardised score of each column. A nominal column has
new random scores for each edge. In the `curved` tables, a number's score is a U shape in half of
its edges. In the `skewed` ones, numbers are reported as exp(x) and 5% of all cells are missing.

Edge AUC is the chance that a true edge outweighs a pair without one, as a mean of three tables.
`WassersteinGraph` and mutual information (on 8 bins) judge pairs alone, so they also find columns
that are joined through a third, which counts against them here. A graph that tests
its edges gives 0 to those that it cannot tell from chance, which costs it AUC on short tables.
`FactorizedGraph` has one node for a number, and so cannot see a U shape.
"""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import mutual_info_score, roc_auc_score

from benchmarks._data import ALL, load
from benchmarks._page import table
from hetmix.graph import FactorizedGraph, MarkovGraph, WassersteinGraph

KINDS = ("plain", "curved", "skewed")
# A number is drawn on this grid, under a standard normal, and then moved within its step.
_GRID = np.linspace(-3, 3, 25)
_SIZES = (*[len(_GRID)] * 8, 2, 2, 3, 3, 4, 5, 6, 8, 3, 4, 5, 7)
_NUMERIC, _NOMINAL = range(8), range(8, 16)
_N_EDGES, _N_SWEEPS = 30, 25


def planted_graph(n_rows: int, seed: int, kind: str = "plain") -> tuple[pd.DataFrame, np.ndarray]:
    """A table, and whether each pair of its columns is joined."""
    random, n_columns = np.random.default_rng(seed), len(_SIZES)
    shares = [
        np.exp(-(_GRID**2) / 2) if column in _NUMERIC else random.dirichlet(np.full(size, 4))
        for column, size in enumerate(_SIZES)
    ]

    def score(column: int) -> np.ndarray:
        values = np.linspace(-1, 1, _SIZES[column])
        if column in _NOMINAL:
            values = random.permutation(values)
        elif column in _NUMERIC and kind == "curved" and random.random() < 0.5:
            values = np.abs(values)
        values = values - np.average(values, weights=shares[column])
        return values / np.sqrt(np.average(values**2, weights=shares[column]))

    is_joined = np.zeros((n_columns, n_columns), bool)
    potentials: list[dict[int, np.ndarray]] = [{} for _ in _SIZES]
    for s, t in random.permutation(list(combinations(range(n_columns), 2)))[:_N_EDGES]:
        strength = random.choice([-1, 1]) * random.uniform(0.15, 0.3)
        potentials[t][s] = strength * np.outer(score(s), score(t))
        potentials[s][t], is_joined[[s, t], [t, s]] = potentials[t][s].T, True

    codes = np.array([random.choice(len(p), n_rows, p=p / p.sum()) for p in shares])
    for s in list(range(n_columns)) * _N_SWEEPS:
        energy = sum((edge[codes[t]] for t, edge in potentials[s].items()), np.zeros((n_rows, 1)))
        below = np.cumsum(shares[s] * np.exp(energy), axis=1)
        codes[s] = (below < random.random((n_rows, 1)) * below[:, -1:]).sum(1)

    columns: dict[str, Any] = {}
    for s, values in enumerate(codes):
        if s in _NUMERIC:
            numbers = _GRID[values] + random.uniform(-0.125, 0.125, n_rows)
            columns[f"number{s}"] = np.exp(numbers) if kind == "skewed" else numbers
        else:
            name = "label" if s in _NOMINAL else "rank"
            columns[f"{name}{s}"] = pd.Categorical(values, ordered=s not in _NOMINAL)
    X = pd.DataFrame(columns)
    return X.mask(random.random(X.shape) < 0.05) if kind == "skewed" else X, is_joined


def edge_auc(weights: np.ndarray, is_joined: np.ndarray) -> float:
    pairs = np.triu_indices(len(weights), 1)
    return float(roc_auc_score(is_joined[pairs], weights[pairs]))


def _mutual_information(X: pd.DataFrame) -> np.ndarray:
    binned = (pd.qcut(v, 8) if v.dtype == float else v for _, v in X.items())
    codes = [values.cat.codes for values in binned]
    weights = np.zeros((len(codes), len(codes)))
    for s, t in combinations(range(len(codes)), 2):
        weights[s, t] = mutual_info_score(codes[s], codes[t])
    return weights


def _weights_of(estimator: Any) -> Callable[[pd.DataFrame], np.ndarray]:
    return lambda X: estimator.fit(X).graph_.weights


def run() -> Iterator[str]:
    estimators = [MarkovGraph(), MarkovGraph(significance=None), WassersteinGraph()]
    estimators += [FactorizedGraph(), FactorizedGraph(similarity="absolute")]
    methods = {f"`{e!r}`": _weights_of(e) for e in estimators}
    methods["mutual information"] = _mutual_information
    lines = []
    for kind, n_rows in [(kind, n_rows) for n_rows in (5000, 500) for kind in KINDS]:
        tables = [planted_graph(n_rows, seed, kind) for seed in range(3)]
        scores = [
            np.mean([edge_auc(fit(X), truth) for X, truth in tables]) for fit in methods.values()
        ]
        lines.append([kind, f"{n_rows:,}", *scores])
    yield table(["table", "rows", *methods], lines)

    yield (
        "## Edges between independent columns\n\nEach column of a public table (at most 5,000 "
        "rows) is shuffled on its own, ten times over. Every edge found is then false. The "
        "figures are the edges in all ten tables together."
    )
    lines = []
    for name in (name for name in ALL if name != "mfeat"):
        public, found = load(name, 5000), np.zeros(2, int)
        for random in map(np.random.default_rng, range(10)):
            X = public.X.apply(lambda v, r=random: v.iloc[r.permutation(len(v))].set_axis(v.index))
            graphs = [
                cls(schema=public.schema).fit(X).graph_ for cls in (MarkovGraph, WassersteinGraph)
            ]
            found += [len(graph.edges()) for graph in graphs]
        n_columns = public.X.shape[1]
        lines.append([name, f"{10 * n_columns * (n_columns - 1) // 2:,}", *found])
    yield table(["table", "pairs tested", "`MarkovGraph()`", "`WassersteinGraph()`"], lines)
