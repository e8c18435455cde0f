"""How far to trust a synthetic table: can it be told apart, does it teach, and does it copy?

The tables are frames of floats, with levels as their codes. `labels` names the columns of levels
without an order.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from hetmix._utils import FloatMatrix
from hetmix.metrics import nearest_neighbors

N_NEAREST = 2000
_MAX_CATEGORIES = 255
# The judge of what a table teaches.
_JUDGE = {"max_depth": 3, "learning_rate": 0.07}


def detection(real: pd.DataFrame, drawn: pd.DataFrame, labels: Collection[str], seed: int) -> float:
    """The 3-fold ROC-AUC of boosted trees at telling the two apart. 0.5 is best."""
    X, y = pd.concat([real, drawn]), np.repeat([0, 1], [len(real), len(drawn)])
    scores = []
    for train, test in StratifiedKFold(3, shuffle=True, random_state=seed).split(X, y):
        model = HistGradientBoostingClassifier(random_state=seed)
        inputs = _fitted(model, X.iloc[train], y[train], X.iloc[test], labels)
        scores.append(roc_auc_score(y[test], model.predict_proba(inputs)[:, 1]))
    return float(np.mean(scores))


def taught_score(
    teacher: pd.DataFrame,
    real: pd.DataFrame,
    target: str,
    labels: Collection[str],
    is_class: bool,
    seed: int,
) -> float:
    """The ROC-AUC or R² on real rows of a model that learns a column from the teacher's rows.

    Of several classes it is the mean of each against the rest. NaN means too few rows or classes.
    """
    teacher, real = (rows.dropna(subset=target) for rows in (teacher, real))
    if min(teacher[target].nunique(), real[target].nunique()) < 2:
        return np.nan
    kind = HistGradientBoostingClassifier if is_class else HistGradientBoostingRegressor
    can_stop = not is_class or teacher[target].value_counts().min() > 1
    model = kind(**_JUDGE, early_stopping="auto" if can_stop else False, random_state=seed)
    X, others = teacher.drop(columns=target), real.drop(columns=target)
    inputs = _fitted(model, X, teacher[target], others, labels)
    if not is_class:
        return float(r2_score(real[target], model.predict(inputs)))
    chances = dict(zip(model.classes_, model.predict_proba(inputs).T, strict=True))
    each = [
        roc_auc_score(real[target] == level, chances[level]) if level in chances else 0.5
        for level in real[target].unique()
    ]
    return float(np.mean(each))


def nearer(
    training: pd.DataFrame, held_out: pd.DataFrame, drawn: pd.DataFrame, labels: Collection[str]
) -> tuple[float, float]:
    """The share of drawn rows whose nearest real row, by Gower's distance, is a training row.

    The two real tables are cut to one length, and a tie counts half. 0.5 is best. With it comes
    its standard error if nothing is copied. Each real row then falls on either side by chance, with
    all the drawn rows that are nearest to it, and a row with many blanks can have very many.
    """
    size, real = min(len(training), len(held_out)), pd.concat([training, held_out])
    numbers = [name for name in real if name not in labels]
    schema = {"nominal": [name for name in real if name in labels], "interval": numbers}
    how = {"n_neighbors": 1, "reference": real, "schema": schema | {"keep": list(real)}}
    (own, at_own), (other, at_other) = (
        nearest_neighbors(drawn[:N_NEAREST], rows[:size], **how)  # type: ignore[arg-type]
        for rows in (training, held_out)
    )
    own, other = own.round(9), other.round(9)
    pulls = np.bincount(np.where(own < other, at_own, size + at_other)[own != other]) / len(own)
    error = max(float(np.linalg.norm(pulls)), size**-0.5) / 2
    return float(np.mean((own < other) + (own == other) / 2)), error


def _fitted(
    model: HistGradientBoostingClassifier,
    X: pd.DataFrame,
    y: object,
    others: pd.DataFrame,
    labels: Collection[str],
) -> FloatMatrix:
    """Fit the model, and give the other rows as it takes them."""
    used = X.columns[X.notna().any()]
    are_levels = [name in labels and X[name].nunique() <= _MAX_CATEGORIES for name in used]
    model.set_params(categorical_features=np.array(are_levels)).fit(X[used].to_numpy(), y)
    return np.asarray(others[used].to_numpy())
