"""Prediction on 30 tables

Every method has its defaults, and one setting for all tables. A third of each table is held out,
stratified for classes, in three splits (seeds 0 to 2) under 3,000 rows and in one above. The error
is 1 - ROC-AUC for two classes, the log loss for more, and the RMSE for a number. A figure is a
method's mean error over CatBoost's, less 1, so lower is better. Columns get the types that their
schemas give, and hetmix gets no schema.

Times are the CPU seconds of one fit on one thread, with every method in the same run. The machine
was busy with other work, so wall times would mean nothing. The time of `analyze` includes all else
that it does, with one cluster.

hetmix's settings were [chosen](../methods/ensemble.md#how-the-defaults-were-chosen) on other
tables, and on another split of the twelve that are marked †. The other 18 were first used here.
"""

import json
import time
import tracemalloc
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, r2_score, roc_auc_score, root_mean_squared_error
from threadpoolctl import threadpool_limits

import hetmix
from benchmarks._data import FOLDER, Public, load, planted
from benchmarks._page import table
from benchmarks._prediction import (
    Fit,
    catboost,
    ebm,
    estimators,
    is_regression,
    lightgbm,
    scores,
    split,
)
from hetmix.ensemble import TableClassifier, TableRegressor
from hetmix.linear import OccurrenceClassifier, OccurrenceRegressor

PEERS = ("catboost", "lightgbm", "interpret-core")
SUITE = FOLDER.parent / "suite"
SMALL = 3000
DEVELOPED_ON = """california_housing chemistry_score concrete coupon credit_scoring diamonds
email_spam eucalyptus fishing_mode hpc_jobs marketing_campaign vietnam_spending"""


def _ours(classifier: Any, regressor: Any, **settings: Any) -> Fit:
    def fit(train: Public, seed: int) -> Any:
        kind = regressor if is_regression(train) else classifier
        return kind(random_state=seed, **settings).fit(train.X, train.y)

    return fit


def _analyzed(train: Public, seed: int) -> Any:
    classes = "binary" if train.y.nunique() == 2 else "multiclass"
    task = "regression" if is_regression(train) else classes
    rows = pd.concat([train.X, train.y], axis=1)
    return hetmix.analyze(
        rows, target=train.y.name, task=task, n_clusters=1, random_state=seed
    ).predictor


METHODS: dict[str, Fit] = {
    "ensemble": _ours(TableClassifier, TableRegressor),
    "no graph": _ours(TableClassifier, TableRegressor, graph=False),
    "no neighbours": _ours(TableClassifier, TableRegressor, neighbours=False),
    "additive": _ours(OccurrenceClassifier, OccurrenceRegressor),
    "`analyze`": _analyzed,
    "LightGBM": lightgbm,
    "CatBoost": catboost,
}


def run() -> Iterator[str]:
    tables = {name: _suite_table("prediction", name) for name in _names("prediction")}
    warm_up = split(load("titanic"), 0)[0]
    for fit in METHODS.values():
        fit(warm_up, 0)
    runs = pd.DataFrame(
        (name, method, seed, *measured(name, method, seed))
        for name, rows in tables.items()
        for method in METHODS
        for seed in range(3 if len(rows.y) < SMALL else 1)
    ).set_axis(["table", "method", "seed", "error", "seconds"], axis=1)
    errors = runs.pivot_table("error", "table", "method")[list(METHODS)]
    seconds = runs.pivot_table("seconds", "table", "method")
    excess = errors.div(errors.pop("CatBoost"), axis=0) - 1

    yield from _summary(excess, seconds)
    yield from _ablations(errors, seconds)
    yield "## Each table"
    marked = {name: name + " †" * (name in DEVELOPED_ON.split()) for name in tables}
    yield table(
        ["table", "rows", *excess, "ensemble, s", "additive, s", "CatBoost, s"],
        [
            [
                marked[name],
                f"{len(tables[name].y):,}",
                *map(_percent, excess.loc[name]),
                *(
                    f"{value:.1f}"
                    for value in seconds.loc[name, ["ensemble", "additive", "CatBoost"]]
                ),
            ]
            for name in tables
        ],
    )
    yield from _against_ebm(runs, [name for name in tables if len(tables[name].y) < SMALL])
    yield from _later_rows()
    yield from _aki_and_intervals()
    yield from _growth()


def _names(part: str) -> list[str]:
    names = sorted(file.name.split(".")[0] for file in SUITE.glob(f"{part}/*.csv.gz"))
    if not names:
        raise SystemExit(f"{SUITE / part} has no tables. It lies beside the folder HETMIX_DATA.")
    return names


def _suite_table(part: str, name: str) -> Public:
    """The schema that comes with it is for the peers, and names any time."""
    given = json.loads((SUITE / part / f"{name}.schema.json").read_text())
    X = pd.read_csv(SUITE / part / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
    y = X.pop(given["target"])
    types = dict.fromkeys(given["nominal"], "category")
    types |= {key: pd.CategoricalDtype(order, True) for key, order in given["ordinal"].items()}
    keys = ("task", "time", "nominal", "ordinal")
    return Public(X.astype(types), y, hetmix.Schema(**{k: given[k] for k in keys if k in given}))


def _timed(fit: Fit, train: Public, seed: int) -> tuple[Any, float]:
    with threadpool_limits(1):
        start = time.process_time()
        model = fit(train, seed)
        return model, time.process_time() - start


def measured(name: str, method: str, seed: int) -> tuple[float, float]:
    """A method's error on one split of a table, and its seconds."""
    train, test = split(_suite_table("prediction", name), seed, 1 / 3)
    model, seconds = _timed((METHODS | {"EBM": ebm})[method], train, seed)
    if is_regression(train):
        return root_mean_squared_error(test.y, model.predict(test.X)), seconds
    risks = model.predict_proba(test.X)
    if risks.shape[1] == 2:
        return 1 - roc_auc_score(test.y == model.classes_[1], risks[:, 1]), seconds
    return log_loss(test.y, risks, labels=model.classes_), seconds


def _percent(share: float) -> str:
    return f"{share:+z.1%}"


def _figures(excess: pd.Series) -> list[str]:
    wins = f"{(excess < 0).sum()} of {len(excess)}"
    return [*map(_percent, excess.agg(["median", "mean", "max"])), wins]


def _summary(excess: pd.DataFrame, seconds: pd.DataFrame) -> Iterator[str]:
    header = ["method", "median", "mean", "worst", "wins"]
    lines = [
        [
            method,
            *(_figures(excess[method]) if method in excess else [""] * 4),
            f"{seconds[method].sum():.0f}",
            f"{seconds[method].sum() / seconds['CatBoost'].sum():.2f}",
            f"{(seconds[method] / seconds['CatBoost']).median():.2f}",
        ]
        for method in METHODS
    ]
    yield table([*header, "seconds", "over CatBoost's", "on the median table"], lines)
    yield "On the 18 tables that had no part in choosing the settings:"
    untouched = excess.drop(DEVELOPED_ON.split())
    yield table(header, [[name, *_figures(untouched[name])] for name in ("ensemble", "additive")])


def _ablations(errors: pd.DataFrame, seconds: pd.DataFrame) -> Iterator[str]:
    yield (
        "## What the graph and the neighbours add\n\nThe ensemble's error over its own without "
        "that "
        "part, less 1. A table that is neither helped nor harmed is within 0.1%."
    )
    lines = []
    for part in ("graph", "neighbours"):
        change = errors["ensemble"] / errors[f"no {part}"] - 1
        counts = (change < -0.001).sum(), (change > 0.001).sum()
        extremes = (
            f"{_percent(change[name])}, {name}" for name in (change.idxmin(), change.idxmax())
        )
        cost = seconds["ensemble"].sum() / seconds[f"no {part}"].sum() - 1
        lines.append([part, *_figures(change)[:2], *counts, *extremes, f"{cost:+.0%}"])
    yield table(["part", "median", "mean", "helped", "harmed", "best", "worst", "time"], lines)


def _against_ebm(runs: pd.DataFrame, names: list[str]) -> Iterator[str]:
    yield (
        "## The Explainable Boosting Machine\n\nWith its defaults, on the first split of the "
        "tables "
        "under 3,000 rows. The figure is the additive model's error over its own, less 1."
    )
    ours = runs.query("method == 'additive' and seed == 0").set_index("table").loc[names]
    theirs = pd.DataFrame([measured(name, "EBM", 0) for name in names], names, ["error", "seconds"])
    excess = ours["error"] / theirs["error"] - 1
    lines = [
        [name, _percent(excess[name]), *(f"{side['seconds'][name]:.1f}" for side in (ours, theirs))]
        for name in names
    ]
    yield table(["table", "additive over EBM", "additive, s", "EBM, s"], lines)
    yield "Median {}, mean {}, worst {}. The additive model wins {}.".format(*_figures(excess))


def later_scores(name: str) -> list[float]:
    """The scores of the ensemble, the additive model and LightGBM on a table's last rows."""
    rows = _suite_table("temporal", name)
    order = str(rows.schema.time)
    cut = int(0.85 * len(rows.y))
    as_number = rows.X[order]
    if as_number.dtype.kind not in "if":
        as_number = pd.to_datetime(as_number).astype("int64")
    schema = {"time": order}
    results = []
    for fit, X in (
        (_ours(TableClassifier, TableRegressor, schema=schema), rows.X),
        (_ours(OccurrenceClassifier, OccurrenceRegressor, schema=schema), rows.X),
        (lightgbm, rows.X.assign(**{order: as_number})),
    ):
        model = fit(Public(X[:cut], rows.y[:cut], rows.schema), 0)
        if is_regression(rows):
            results.append(r2_score(rows.y[cut:], model.predict(X[cut:])))
        else:
            results.append(roc_auc_score(rows.y[cut:], model.predict_proba(X[cut:])[:, 1]))
    return results


def _later_rows() -> Iterator[str]:
    yield (
        "## Later rows\n\nR² or ROC-AUC on the last 15% of each table of the temporal suite, after "
        "a fit to the rest. hetmix is told which column is the `time`. Its rules for a time were "
        "chosen on the earlier rows of these four tables."
    )
    results = {name: later_scores(name) for name in _names("temporal")}
    results["**mean**"] = np.mean(list(results.values()), axis=0).tolist()
    lines = [[name, *values] for name, values in results.items()]
    yield table(["later rows of", "ensemble", "additive", "LightGBM"], lines)


def aki_and_coverage(method: str) -> list[str]:
    kinds = {"ensemble": (TableClassifier(), TableRegressor())}
    fit = estimators(*kinds.get(method, (OccurrenceClassifier(), OccurrenceRegressor())))
    coverages = []
    for seed in range(3):
        train, test = split(load("ames_housing"), seed)
        low, high = fit(train, seed).predict_interval(test.X).T
        coverages.append([np.mean((low <= test.y) & (test.y <= high)), np.mean(high - low)])
    covered, width = np.mean(coverages, axis=0)
    return [f"{np.mean(scores('aki_alert', fit)):.3f}", f"{covered:.1%}", f"{width:,.0f}"]


def _aki_and_intervals() -> Iterator[str]:
    yield (
        "## A rare event, and intervals\n\nThe mean PR-AUC in five 80/20 splits of the AKI trial, "
        "and the 90% intervals of the house prices of Ames in three."
    )
    lines = [[method, *aki_and_coverage(method)] for method in ("ensemble", "additive")]
    yield table(["model", "AKI trial", "covered", "mean width, dollars"], lines)


def cost(n_rows: int) -> list[str]:
    X, group = planted(n_rows)
    y = (group % 2 == 1) ^ (X["number0"] * X["number1"] > 1)
    tracemalloc.start()
    model, seconds = _timed(
        lambda *_: TableClassifier().fit(X, y), Public(X, y, hetmix.Schema()), 0
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    predicting = _timed(lambda *_: model.predict(X[:10_000]), Public(X, y, hetmix.Schema()), 0)[1]
    return [f"{seconds:.0f}", f"{peak / 1e6:,.0f}", f"{predicting:.1f}"]


def _growth() -> Iterator[str]:
    yield (
        "## Large tables\n\n`TableClassifier` on ten numbers and ten labels, with a planted "
        "interaction. The memory is the peak of what Python and NumPy hold beyond the table, "
        "without LightGBM's own. Tracing it slows the fit a little."
    )
    lines = [[f"{n_rows:,}", *cost(n_rows)] for n_rows in (10_000, 100_000, 1_000_000)]
    yield table(["rows", "fit, s", "peak MB", "predicting 10,000 rows, s"], lines)
