"""The protocol for comparing predictors, and the peers.

A predictor is a function from training rows and a seed to a fitted model that takes a table's `X`.
"""

import time
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any, TypeAlias

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import average_precision_score, r2_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_limits

from benchmarks._data import Public, load
from benchmarks._page import ROOT
from hetmix._schema.queries import levels_of

Fit: TypeAlias = Callable[[Public, int], Any]

SEEDS = (0, 1, 2, 3, 4)


def is_regression(table: Public) -> bool:
    return table.schema.task == "regression" or bool(table.y.nunique() > 10)


def measure(name: str) -> str:
    return {"aki_alert": "PR-AUC", "ames_housing": "R²"}.get(name, "ROC-AUC")


def split(table: Public, seed: int, test_size: float = 0.2) -> tuple[Public, Public]:
    """The rows for training and for testing, stratified for classes."""
    classes = None if is_regression(table) else table.y
    X_train, X_test, y_train, y_test = train_test_split(
        table.X, table.y, test_size=test_size, random_state=seed, stratify=classes
    )
    return Public(X_train, y_train, table.schema), Public(X_test, y_test, table.schema)


def score(name: str, model: Any, X: Any, y: pd.Series) -> float:
    if measure(name) == "R²":
        return float(r2_score(y, model.predict(X)))
    area = average_precision_score if measure(name) == "PR-AUC" else roc_auc_score
    return float(area(y == model.classes_[1], model.predict_proba(X)[:, 1]))


def scores(name: str, fit: Fit, seeds: Sequence[int] = SEEDS) -> list[float]:
    """The test score on each split of all of a table's rows."""
    table = load(name)
    splits = ((seed, *split(table, seed)) for seed in seeds)
    return [score(name, fit(train, seed), test.X, test.y) for seed, train, test in splits]


def measured(name: str, fit: Fit) -> tuple[np.ndarray, float]:
    """The score on each split, and the CPU seconds of all the fits, on one thread."""
    times = []

    def timed(train: Public, seed: int) -> Any:
        start = time.process_time()
        model = fit(train, seed)
        times.append(time.process_time() - start)
        return model

    with threadpool_limits(1):
        return np.array(scores(name, timed)), sum(times)


def peer(package: str, name: str) -> tuple[np.ndarray, float]:
    """`measured`, once for each version of the peer. Delete `.peer_cache` to measure anew."""
    file = ROOT / ".peer_cache" / f"{package}-{version(package)}-{name}"
    if not file.exists():
        file.parent.mkdir(exist_ok=True)
        joblib.dump(measured(name, {"catboost": catboost}[package]), file)
    return joblib.load(file)


def estimators(classifier: Any, regressor: Any) -> Fit:
    """A pair of hetmix's estimators, with the table's schema and the split's seed."""

    def fit(train: Public, seed: int) -> Any:
        model = clone(regressor if is_regression(train) else classifier)
        return model.set_params(schema=train.schema, random_state=seed).fit(train.X, train.y)

    return fit


def _ranked(X: pd.DataFrame, schema: Any) -> pd.DataFrame:
    """Labels as labels, and ordinal columns as ranks."""
    columns = {name: X[name].astype(object).fillna("(missing)").map(str) for name in schema.nominal}
    for name in schema.ordinal:
        ranks = {level: rank for rank, level in enumerate(levels_of(schema, name) or ())}
        columns[name] = X[name].astype(object).map(ranks).astype(float)
    return X.assign(**columns)


def _fitted(model: Any, train: Public) -> Any:
    ranks = FunctionTransformer(_ranked, kw_args={"schema": train.schema})
    return make_pipeline(ranks, model).fit(train.X, train.y)


def catboost(train: Public, seed: int) -> Any:
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostRegressor if is_regression(train) else CatBoostClassifier
    quiet = {"verbose": False, "allow_writing_files": False}
    labels = list(train.schema.nominal)
    return _fitted(kind(cat_features=labels, random_seed=seed, thread_count=1, **quiet), train)


def lightgbm(train: Public, seed: int) -> Any:
    from lightgbm import LGBMClassifier, LGBMRegressor

    def plain(X: pd.DataFrame) -> pd.DataFrame:
        X = _ranked(X, train.schema).astype(dict.fromkeys(train.schema.nominal, "category"))
        return X.set_axis([f"x{index}" for index in range(X.shape[1])], axis=1)

    kind = LGBMRegressor if is_regression(train) else LGBMClassifier
    model = kind(random_state=seed, n_jobs=1, verbose=-1)
    return make_pipeline(FunctionTransformer(plain), model).fit(train.X, train.y)


def ebm(train: Public, seed: int) -> Any:
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    kind = ExplainableBoostingRegressor if is_regression(train) else ExplainableBoostingClassifier
    types = ["nominal" if name in train.schema.nominal else "continuous" for name in train.X]
    return _fitted(kind(feature_types=types, random_state=seed, n_jobs=1), train)
