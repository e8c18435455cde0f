"""The protocol for comparing selectors, and the two peers.

A selector is a function from training rows and a seed to the names of the columns that it picks.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

from benchmarks._data import Public, for_peers, load, with_shuffled_copies
from benchmarks._prediction import is_regression, score, split

Select: TypeAlias = Callable[[Public, int], Sequence[str]]

N_COLUMNS = 5
MAX_ROWS = 8000
SEEDS = (0, 1, 2)


@cache
def _table(name: str) -> Public:
    return load(name, MAX_ROWS)


@cache
def rows_with_copies(name: str, seed: int) -> tuple[Public, Public]:
    """The training and test rows of a table with three shuffled copies of every column."""
    return split(with_shuffled_copies(_table(name), seed), seed)


def is_copy(column: str) -> bool:
    return "~" in column


def mean_score(name: str, select: Select, seeds: Sequence[int] = SEEDS) -> float:
    """The test score of boosted trees on the columns that `select` picks from the training rows."""
    picks = {seed: select(rows_with_copies(name, seed)[0], seed) for seed in seeds}
    return float(np.mean([score_of(name, seed, tuple(sorted(picks[seed]))) for seed in seeds]))


@cache
def score_of(name: str, seed: int, columns: tuple[str, ...]) -> float:
    train, test = rows_with_copies(name, seed)
    both = pd.concat([train.X[list(columns)], test.X[list(columns)]])
    X, n_train = _coded(Public(both, train.y, train.schema)), len(train.X)
    kind = HistGradientBoostingRegressor if is_regression(train) else HistGradientBoostingClassifier
    model = kind(max_depth=3, learning_rate=0.07, random_state=0).fit(X[:n_train], train.y)
    return score(name, model, X[n_train:], test.y)


def supervised(selector: Any, **params: Any) -> Select:
    """One of hetmix's selectors, with the table's schema and the split's seed."""

    def select(train: Public, seed: int) -> Sequence[str]:
        model = clone(selector).set_params(schema=train.schema, **params)
        if "random_state" in model.get_params():
            model.set_params(random_state=seed)
        return list(model.fit(train.X, train.y).order_)

    return select


def mutual_information(train: Public, seed: int) -> Sequence[str]:
    X = _coded(train)
    is_label = (X.dtypes == "category").to_numpy()
    X = X.apply(lambda values: values.cat.codes if values.dtype == "category" else values)
    measure = mutual_info_regression if is_regression(train) else mutual_info_classif
    return _top(X, measure(X, train.y, discrete_features=is_label, random_state=seed))


def lightgbm_gain(train: Public, seed: int) -> Sequence[str]:
    from lightgbm import LGBMClassifier, LGBMRegressor

    X, kind = _coded(train), LGBMRegressor if is_regression(train) else LGBMClassifier
    model = kind(importance_type="gain", random_state=seed, n_jobs=1, verbose=-1)
    # LightGBM refuses some characters in names.
    return _top(X, model.fit(X.set_axis(range(X.shape[1]), axis=1), train.y).feature_importances_)


def _coded(table: Public) -> pd.DataFrame:
    numbers, labels = for_peers(table)
    return pd.concat([numbers, labels.astype("category")], axis=1)[table.X.columns]


def _top(X: pd.DataFrame, scores: Any) -> Sequence[str]:
    return list(X.columns[np.argsort(-scores, kind="stable")[:N_COLUMNS]])
