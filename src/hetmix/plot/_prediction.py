"""How well a model predicts held-out rows."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from hetmix._evaluation import calibration_of, predicted_rows
from hetmix._parse import in_one_order
from hetmix._stats import calibration_table
from hetmix._table import TableEstimator
from hetmix._utils import HetmixError
from hetmix.plot._style import SOFT, axes, colour, round_ticks


@in_one_order
def calibration(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    horizon: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw what was predicted against what happened, in up to ten groups of equal size.

    For more than two classes, that is the probability of the predicted class against the share
    of rows in which it was right.

    Parameters
    ----------
    model : fitted classifier, regressor or survival model, or Analysis
        An `Analysis` brings its own held-out rows, as does its table "calibration".
    X : table, optional
        For a model, rows that it has not seen.
    y : array of shape (n_rows,), optional
        Their targets. By default, the schema's target in X.
    horizon : float, optional
        For a censored time, when the risks are compared, as in `hetmix.evaluate`.
    ax : Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from hetmix.linear import OccurrenceRegressor
    >>> X, y = {"size": ["small", "large"] * 20}, [10, 30] * 20
    >>> ax = calibration(OccurrenceRegressor().fit(X, y), X, y, ax=Figure().add_subplot())
    >>> ax.lines[1].get_ydata().tolist()
    [10.0, 30.0]
    """
    if not hasattr(model, "predict"):
        table = _table(model, "calibration")
    elif X is None:
        raise HetmixError("A model's calibration needs held-out rows X, and a y for each.")
    elif isinstance(model, TableEstimator):
        table = calibration_of(predicted_rows(model, X, y, horizon=horizon)[0])
    else:
        table = _of_other_model(model, X, y)
    ax = axes(ax, (4.0, 3.6))
    (predicted, observed) = (table[key] for key in table.columns[:2])
    ends = [min(predicted.min(), observed.min()), max(predicted.max(), observed.max())]
    ax.plot(ends, ends, color=SOFT, linestyle="--", linewidth=1)
    ax.plot(predicted, observed, "o-", color=colour(0), markersize=4)
    for axis, key in zip((ax.xaxis, ax.yaxis), table.columns, strict=False):
        axis.set_label_text(key.replace("_", " ").capitalize())
        round_ticks(axis, as_percent="probability" in table.columns[0])
    ax.tick_params(labelsize=9, length=2)
    return ax


def _of_other_model(model: Any, X: Any, y: Any) -> pd.DataFrame:
    """The calibration table of a pipeline, or of any other estimator of scikit-learn's kind."""
    if y is None or len(y) != len(predicted := model.predict(X)):
        raise HetmixError("A model's calibration needs held-out rows X, and a y for each.")
    if not hasattr(model, "predict_proba"):
        return calibration_table(predicted[:, None], np.asarray(y, float), np.ones(len(y)))
    codes = pd.Index(model.classes_).get_indexer(np.asarray(y))
    if (codes < 0).any():
        raise HetmixError("y has a class that the model does not know, or a missing value.")
    return calibration_table(model.predict_proba(X), codes, np.ones(len(y)))


def score_by_count(analysis: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the held-out score of the best few columns, and mark that of the predictor.

    Parameters
    ----------
    analysis : Analysis
        One with a target, or its table "score_by_count".
    ax : Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import hetmix
    >>> from matplotlib.figure import Figure
    >>> table = {"ward": ["a", "b"] * 30, "pain": [n % 2 + n % 7 / 3 for n in range(60)]}
    >>> ax = score_by_count(hetmix.analyze(table, target="pain"), ax=Figure().add_subplot())
    >>> ax.get_ylabel()
    'Held-out R²'
    """
    table = _table(analysis, "score_by_count")
    ax = axes(ax, (4.0, 3.2))
    curve = table[~table["is_predictor"]]
    final = table[table["is_predictor"]]
    places = np.sqrt(curve["n_columns"].to_numpy())
    chance, *_ = curve["score"]
    means = curve["score"].to_numpy()[1:]
    spreads = curve["sd"].to_numpy()[1:]
    ax.axhline(chance, color=SOFT, linestyle="--", linewidth=1)
    ax.vlines(places[1:], means - spreads, means + spreads, color=colour(0), linewidth=1)
    ax.plot(places[1:], means, "o-", color=colour(0), markersize=4)
    ax.plot(np.sqrt(final["n_columns"]), final["score"], "D", color=colour(1), markersize=6)
    named = [1]
    for index in range(2, len(places)):
        if places[index] - places[named[-1]] > places[-1] / 7:  # room for another label
            named.append(index)
    ax.set_xticks(places[named], [str(count) for count in curve["n_columns"].iloc[named]])
    round_ticks(ax.yaxis)
    ax.set(xlabel="Columns, best first", ylabel=f"Held-out {table['metric'].iloc[0]}")
    ax.tick_params(labelsize=9, length=2)
    return ax


def _table(source: Any, name: str) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if name not in getattr(source, "tables", ()):
        raise HetmixError(
            f'This {type(source).__name__} has no table "{name}". It takes an analysis that '
            "predicts its target."
        )
    return source.tables[name]  # type: ignore[no-any-return]
