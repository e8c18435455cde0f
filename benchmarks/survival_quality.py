"""Survival: concordance and speed

Harrell's concordance on four public tables, as the mean of five 80/20 splits that are stratified by
the event. `OccurrenceCox` has its defaults. The peers are scikit-survival's Cox model with a ridge
of 1, and its random survival forest of 100 trees with leaves of 15. They get standardised numbers
and ranks, medians for missing values, and an indicator for each level.

The times are CPU seconds for one strength on 100,000 made-up rows, with ten numbers and ten columns
of levels. lifelines gets the coordinates of the same model as a ready matrix, with the same
ridge, and hetmix starts from the frame.
"""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from sklearn.model_selection import train_test_split
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from threadpoolctl import threadpool_limits

import hetmix
from benchmarks._data import for_peers, load, paths, planted
from benchmarks._measure import seconds
from benchmarks._page import table
from hetmix._space import cells_of
from hetmix._table import censored_times, fit_rows
from hetmix.linear import GroupPenalty
from hetmix.linear._curves import smooth_space
from hetmix.survival import OccurrenceCox

PEERS = ("scikit-survival", "lifelines")
TABLES = ("gbsg2", "pbc", "colon", "flchain")
N_BINS, ALPHA = 4, 1e-3


def concordances(name: str) -> list[float]:
    data, (file, schema) = load(name), paths(name)
    y = censored_times(pd.read_csv(file)[hetmix.Schema.load(schema).event] == 1, data.y)
    numbers, labels = for_peers(data)
    plain = numbers.join(pd.get_dummies(labels, dtype=float))
    scores = []
    for seed in range(5):
        rows = np.arange(len(y))
        train, test = train_test_split(rows, test_size=0.2, stratify=y["event"], random_state=seed)
        forest = RandomSurvivalForest(100, min_samples_leaf=15, low_memory=True, random_state=seed)
        models = [
            (OccurrenceCox(schema=data.schema), data.X),
            (CoxPHSurvivalAnalysis(alpha=1), plain),
            (forest, plain),
        ]
        risks = (model.fit(X.iloc[train], y[train]).predict(X.iloc[test]) for model, X in models)
        scores.append(
            [concordance_index_censored(y["event"][test], y["time"][test], r)[0] for r in risks]
        )
    return list(np.mean(scores, 0))


def speed(n_rows: int = 100_000) -> list[object]:
    X, group = planted(n_rows)
    random = np.random.default_rng(0)
    times = random.exponential(np.exp(-0.4 * group - 0.3 * X["number0"]))
    ends = random.uniform(0, 2, n_rows)
    y = censored_times(times < ends, np.ceil(1000 * np.minimum(times, ends)))
    ridge = GroupPenalty(l1_ratio=1e-3)
    model = OccurrenceCox(ridge, alpha=ALPHA, n_bins=N_BINS, interactions=0)
    own = seconds(lambda: model.fit(X, y), clock=time.process_time)

    rows = fit_rows(X, hetmix.Schema())
    blocks = smooth_space(rows, N_BINS).blocks
    cells = pd.DataFrame(np.hstack([cells_of(block, rows.tables.whole()) for block in blocks]))
    # lifelines penalises the weights of standardised columns.
    peer = CoxPHFitter(penalizer=ALPHA / cells.var().to_numpy())
    frame = cells.assign(time=y["time"], event=y["event"])
    other = seconds(lambda: peer.fit(frame, "time", "event"), 1, time.process_time)
    gap = np.ptp(model.predict(X) - peer.predict_log_partial_hazard(cells)) / 2
    return [
        f"{n_rows:,}",
        cells.shape[1],
        f"{own:.2f}",
        f"{other:.1f}",
        f"{other / own:.0f}",
        f"{gap:.1g}",
    ]


def run() -> Iterator[str]:
    scores = [concordances(name) for name in TABLES]
    lines = [[name, *own] for name, own in zip(TABLES, scores, strict=True)]
    means = [f"{mean:.4f}" for mean in np.mean(scores, 0)]
    yield table(["table", "`OccurrenceCox`", "Cox", "forest"], [*lines, ["**mean**", *means]])
    headings = ["rows", "coordinates", "hetmix (s)", "lifelines (s)", "times as fast"]
    with threadpool_limits(1):
        yield table([*headings, "largest gap in log hazard"], [speed()])
