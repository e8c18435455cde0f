"""The protocol for comparing predictors, and the peer.

A predictor is a function from training rows and a seed to a fitted model that takes a table's `X`.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import pandas as pd
from sklearn.base import clone
from sklearn.metrics import average_precision_score, r2_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks._data import Public, load
from hetmix._schema.queries import levels_of

Fit: TypeAlias = Callable[[Public, int], Any]

SEEDS = (0, 1, 2, 3, 4)


def is_regression(table: Public) -> bool:
    return bool(table.y.nunique() > 10)


def measure(name: str) -> str:
    return {"aki_alert": "PR-AUC", "ames_housing": "R²"}.get(name, "ROC-AUC")


def split(table: Public, seed: int) -> tuple[Public, Public]:
    """Four fifths of the rows for training and the rest for testing, stratified for classes."""
    classes = None if is_regression(table) else table.y
    X_train, X_test, y_train, y_test = train_test_split(
        table.X, table.y, test_size=0.2, random_state=seed, stratify=classes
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


def estimators(classifier: Any, regressor: Any) -> Fit:
    """A pair of hetmix's estimators, with the table's schema and the split's seed."""

    def fit(train: Public, seed: int) -> Any:
        model = clone(regressor if is_regression(train) else classifier)
        return model.set_params(schema=train.schema, random_state=seed).fit(train.X, train.y)

    return fit


def catboost(train: Public, seed: int, n_threads: int = -1) -> Any:
    """CatBoost's defaults, on labels as labels and ordinal columns as ranks."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    nominal = list(train.schema.nominal)

    def prepared(X: pd.DataFrame) -> pd.DataFrame:
        columns = {name: X[name].astype(object).fillna("(missing)").map(str) for name in nominal}
        for name in train.schema.ordinal:
            ranks = {level: rank for rank, level in enumerate(levels_of(train.schema, name) or ())}
            columns[name] = X[name].astype(object).map(ranks).astype(float)
        return X.assign(**columns)

    kind = CatBoostRegressor if is_regression(train) else CatBoostClassifier
    model = kind(
        cat_features=nominal,
        random_seed=seed,
        verbose=False,
        thread_count=n_threads,
        allow_writing_files=False,
    )
    return make_pipeline(FunctionTransformer(prepared), model).fit(train.X, train.y)
