"""How far to trust a synthetic table: its detectability, its utility, and whether it copies.

The measures take frames of floats, with levels as their codes. `labels` names the columns of levels
without an order.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hetmix._parse import as_frame
from hetmix._schema import as_schema
from hetmix._table import (
    BinaryOutcome,
    Column,
    Study,
    Table,
    fit_rows,
    may_be_shown,
    training_table,
    with_people,
)
from hetmix._utils import UNSEEN, FloatMatrix, HetmixError, IntVector, seed_from, silenced
from hetmix.impute._coefficients import compared_coefficients
from hetmix.impute._matrix import as_matrix
from hetmix.impute._rule_checks import broken_rules
from hetmix.metrics import nearest_neighbors

# A time bound: the most synthetic rows whose nearest real row is sought.
N_NEAREST = 2000
# A time bound: the most rows that a utility model is trained on.
N_TEACHING = 20_000
# Without a named target, utility is measured on this many columns.
_N_TARGETS = 4
# A column of more levels than this is not used as a target.
_MAX_CLASSES = 10
# Detection keeps a group's rows in one fold if there are this many groups: five for each fold.
_MIN_UNITS = 15
_MAX_CATEGORIES = 255  # scikit-learn's limit
# The model that learns from either table, as in `benchmarks/synthesis_quality.py`.
_UTILITY_MODEL = {"max_depth": 3, "learning_rate": 0.07}


@dataclass(frozen=True)
class SynthesisQuality:
    """What `synthesis_quality` returns. `n_people` are the people among the held-out rows."""

    n_held_out: int
    detection: float
    nearer: float
    nearer_error: float
    scores: pd.DataFrame
    broken_rules: pd.Series
    coefficients: pd.DataFrame
    giveaways: pd.Series
    n_people: int

    @property
    def lost(self) -> float:
        return float((self.scores["real"] - self.scores["drawn"]).mean())


def synthesis_quality(
    synthetic: Any,
    training: Any,
    held_out: Any,
    *,
    target: str | None = None,
    schema: Any = None,
    random_state: Any = 0,
) -> SynthesisQuality:
    """Compare a synthetic table, from any generator, with real rows that it has not seen.

    Parameters
    ----------
    synthetic : table
        The drawn rows. Only its columns of levels, numbers and dates that have values count.
    training, held_out : table
        The real rows that the generator learned from, and other real rows.
    target : str, optional
        The column whose lost score to measure. By default, four spread over the table.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from `training`.
    random_state : int, default 0
        The seed of the folds and the trees.

    Returns
    -------
    detection : float
        The 3-fold ROC-AUC of boosted trees at telling drawn rows from held-out ones. 0.5 is best.
    nearer, nearer_error : float
        The share of drawn rows whose nearest real row is a training row, and its standard error.
        0.5 is best, and 1 is copying.
    scores : DataFrame
        For each target: the `measure`, and a model's score on the held-out rows if it learns from
        the `real` training rows or from the `drawn` ones.
    lost : float
        The mean difference of those two scores. 0 is best.
    broken_rules : Series
        For each rule that the training rows keep, in words, the share of drawn rows that break it.
    coefficients : DataFrame
        By target and term, of a least-squares regression on the other columns: the `real` estimate,
        its 95% interval from `low` to `high`, the `drawn` one, and whether that `is_inside`.
    giveaways : Series
        By column, the fall in `detection` when it is shuffled, with the largest first.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> real = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    >>> synthesis_quality(real[:100], real[:100], real[100:]).nearer
    1.0
    """
    seed = seed_from(random_state)
    frames = [as_frame(table) for table in (training, held_out, synthetic)]
    with silenced():
        layout = fit_rows(frames[0], as_schema(schema), also=[target]).layout
        names = [c.name for c in layout.columns if not c.has_items and c.name in frames[2]]
        layout = layout.select([name for name in names if name != layout.schema.group])
        tables = [training_table(layout, frame) for frame in frames]
    columns = [c for c in layout.columns if not tables[2].is_missing(c.name).all()]
    if not columns:
        raise HetmixError("The synthetic table has values in none of the real table's columns.")
    columns.sort(key=lambda column: column.name)
    names = [column.name for column in columns]
    tables = [table.select(names) for table in tables]
    tables[0] = with_people(tables[0], layout.schema.group)
    fitted, real, drawn = _as_frames(tables, columns)
    labels = [column.name for column in columns if column.is_nominal]

    n_teaching = min(len(fitted), N_TEACHING)
    scores = {}
    coefficients = {}
    for column in _targets(columns, target):
        both = [
            taught_score(rows[:n_teaching], real, column.name, labels, column.has_levels, seed)
            for rows in (fitted, drawn)
        ]
        scores[column.name] = ("ROC-AUC" if column.has_levels else "R²", *both)
        head = slice(N_TEACHING)
        coefficients[column.name] = compared_coefficients(
            tables[0].take(head), tables[2].take(head), column
        )
    n_compared = min(len(real), len(drawn))
    real_units, drawn_units = (Study(table).units[:n_compared] for table in tables[1:])
    units = np.append(real_units, n_compared + drawn_units)
    if len(np.unique(real_units)) < _MIN_UNITS:  # a few sites, say, which no fold could spare
        real_units = np.arange(n_compared)
        units = np.arange(2 * n_compared)
    auc, giveaways = _detected(real[:n_compared], drawn[:n_compared], labels, seed, units, names)
    return SynthesisQuality(
        n_compared,
        auc,
        *nearer(fitted, real, drawn, labels),
        pd.DataFrame.from_dict(scores, "index", columns=["measure", "real", "drawn"]).dropna(),
        broken_rules(tables[0], tables[2], layout.schema),
        _stacked(coefficients),
        giveaways.sort_values(ascending=False, kind="stable"),
        len(np.unique(real_units)),
    )


def _as_frames(tables: Sequence[Table], columns: Sequence[Column]) -> list[pd.DataFrame]:
    """The training, held-out and drawn rows as codes and numbers.

    Where the drawn rows have a new level, such as "(other)", the real rare levels join it.
    """
    matrices = [as_matrix(table, columns) for table in tables]
    for index, column in enumerate(columns):
        if column.is_nominal and (tables[2][column.name] == UNSEEN).any():
            pooled = [UNSEEN, *np.flatnonzero(~may_be_shown(tables[0], column))]
            for table, values in zip(tables, matrices, strict=True):
                values[np.isin(table[column.name], pooled), index] = len(column.levels)
    return [pd.DataFrame(values, columns=[c.name for c in columns]) for values in matrices]


def _stacked(coefficients: dict[str, pd.DataFrame]) -> pd.DataFrame:
    no_lines = pd.DataFrame(columns=["real", "low", "high", "drawn"], dtype=float)
    lines = pd.concat(coefficients or {"": no_lines}, names=["target", "term"])
    # An exact formula leaves an interval of no width, which rounding alone could miss.
    slack = 1e-9 * lines["real"].abs().max()
    return lines.assign(
        is_inside=lines["drawn"].between(lines["low"] - slack, lines["high"] + slack)
    )


def _targets(columns: Sequence[Column], target: str | None) -> list[Column]:
    """The named column if it can be predicted, or else a few that can."""
    able = [c for c in columns if len(c.levels) <= _MAX_CLASSES and len(columns) > 1]
    named = [column for column in able if column.name == target]
    return named or able[:: max(len(able) // _N_TARGETS, 1)][:_N_TARGETS]


def detection(real: pd.DataFrame, drawn: pd.DataFrame, labels: Collection[str], seed: int) -> float:
    """The 3-fold ROC-AUC of boosted trees at telling the two apart. 0.5 is best."""
    return _detected(real, drawn, labels, seed, np.arange(len(real) + len(drawn)), ())[0]


def _detected(
    real: pd.DataFrame,
    drawn: pd.DataFrame,
    labels: Collection[str],
    seed: int,
    units: IntVector,
    shuffled: Sequence[str],
) -> tuple[float, pd.Series]:
    """The ROC-AUC, and its fall when each `shuffled` column is. Folds keep `units` whole."""
    from sklearn.ensemble import HistGradientBoostingClassifier  # slow to import
    from sklearn.metrics import roc_auc_score

    X = pd.concat([real, drawn])
    y = np.repeat([0, 1], [len(real), len(drawn)])
    groups = units if len(np.unique(units)) < len(units) else None
    study = Study(Table((), {}, len(y), groups=groups), BinaryOutcome(y, np.arange(2)))
    random = np.random.default_rng(seed)
    scores = []
    falls = pd.Series(0.0, list(shuffled))
    for train, test in study.splits(3, seed):
        model = HistGradientBoostingClassifier(random_state=seed)
        inputs = _fitted(model, X.iloc[train], y[train], X.iloc[test], labels)
        scores.append(roc_auc_score(y[test], model.decision_function(inputs)))
        for place, name in enumerate(X.columns[X.iloc[train].notna().any()]):
            if name in falls.index:
                mixed = inputs.copy()
                mixed[:, place] = random.permutation(mixed[:, place])
                falls[name] += scores[-1] - roc_auc_score(y[test], model.decision_function(mixed))
    return float(np.mean(scores)), falls / len(scores)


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
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from sklearn.metrics import r2_score, roc_auc_score

    teacher, real = (rows.dropna(subset=target) for rows in (teacher, real))
    if min(teacher[target].nunique(), real[target].nunique()) < 2:
        return np.nan
    kind = HistGradientBoostingClassifier if is_class else HistGradientBoostingRegressor
    can_stop = not is_class or teacher[target].value_counts().min() > 1
    model = kind(**_UTILITY_MODEL, early_stopping="auto" if can_stop else False, random_state=seed)
    X = teacher.drop(columns=target)
    others = real.drop(columns=target)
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

    The two real tables are cut to one length, and a tie counts half. 0.5 is best. The second
    result is its standard error if nothing is copied. Each real row then falls on either side by
    chance, with all the drawn rows nearest to it, and a row with many blanks can have very many.
    """
    size = min(len(training), len(held_out))
    real = pd.concat([training, held_out])
    numbers = [name for name in real if name not in labels]
    schema = {"nominal": [name for name in real if name in labels], "interval": numbers}
    options = {"n_neighbors": 1, "reference": real, "schema": schema | {"keep": list(real)}}
    (to_training, training_rows), (to_held_out, held_out_rows) = (
        nearest_neighbors(drawn[:N_NEAREST], rows[:size], **options)  # type: ignore[arg-type]
        for rows in (training, held_out)
    )
    to_training = to_training.round(9)
    to_held_out = to_held_out.round(9)
    nearest_rows = np.where(to_training < to_held_out, training_rows, size + held_out_rows)
    shares_by_row = np.bincount(nearest_rows[to_training != to_held_out]) / len(to_training)
    error = max(float(np.linalg.norm(shares_by_row)), size**-0.5) / 2
    return float(np.mean((to_training < to_held_out) + (to_training == to_held_out) / 2)), error


def _fitted(
    model: Any,
    X: pd.DataFrame,
    y: object,
    others: pd.DataFrame,
    labels: Collection[str],
) -> FloatMatrix:
    """Fit the model to X and y, and return `others` as a matrix of the columns that it used."""
    used = X.columns[X.notna().any()]
    are_levels = [name in labels and X[name].nunique() <= _MAX_CATEGORIES for name in used]
    model.set_params(categorical_features=np.array(are_levels)).fit(X[used].to_numpy(), y)
    return np.asarray(others[used].to_numpy())
