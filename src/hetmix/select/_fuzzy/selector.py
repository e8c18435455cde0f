"""Greedy selection by fuzzy rough sets."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np

from hetmix._table import NoOutcome, Study, read_outcome
from hetmix._utils import (
    check_choice,
    check_int,
    check_real,
    seed_from,
    warn,
)
from hetmix.select._base import Selector, candidates, kept_positions, wanted_count
from hetmix.select._fuzzy.criteria import supervised_steps, unsupervised_steps
from hetmix.select._fuzzy.relations import relations_of, scale_features, target_relation
from hetmix.select._fuzzy.search import GreedyPath, Scorer, follow_to_best, follow_to_count
from hetmix.select._sampling import rows_to_compare

# The relation that each criterion's paper uses.
_PAIRED = {
    "dependency": "wang",
    "entropy": "hu",
    "mutual_information": "yuan",
    "combination_entropy": "zhang",
}
_SUPERVISED = ("dependency", "entropy", "combination_entropy")
# The radius of each relation under "auto".
_RADII = {"hu": 0.25, "wang": 0.2, "yuan": 1.0, "zhang": 0.25}
# The radii that "search" tries, as shares of a column's span.
_SEARCHED_SHARES = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)
# The values of λ that "search" tries under "yuan".
_SEARCHED_LAMBDAS = tuple(step / 10 for step in range(1, 21))
# The most rows under max_samples="auto", since time is quadratic in them.
_MAX_ROWS = 50_000
# The most pairs of rows, times columns or pairs of columns, that one pass compares.
_MAX_WORK = 2.6e11


class FuzzyRoughSelector(Selector):
    """Add columns one at a time, by how well they set apart rows that should differ.

    A relation R_B says how alike two rows are in the columns B, from 0 to 1, and |[x]_B| is the
    sum of row x in it. A candidate is judged together with the columns already chosen, so
    interactions are found and copies are passed over. Time is quadratic in the rows, and memory
    linear. Missing values are related only to each other, and rows of one of the schema's
    groups not at all.

    Parameters
    ----------
    n_features_to_select : int, float or "auto", default "auto"
        A number, or a share of the features. "auto" scores each prefix by cross-validation, and
        keeps at least one.
    criterion : str, default "auto"
        "auto" is "entropy" with `y`, and "mutual_information" without.

        - "dependency" (Wang et al. 2019): the mean of 1 - R_B to the nearest rows of another class.
        - "entropy" (Hu et al. 2006): H(B ∪ y) - H(B), with H(B) = -mean log2(|[x]_B| / n).
        - "combination_entropy" (Zhang et al. 2022): likewise, of 1 - C(|[x]_B|, 2) / C(n, 2).
        - "mutual_information" (Yuan et al. 2021): the mean H(a) + H(b) - H(a, b) over all columns
          b, less the redundancy with those chosen. It does not use `y`.
    relation : str, default "auto"
        How alike two numbers or ranks at a distance d are. "auto" is the one from the criterion's
        paper. Labels are alike or not, and columns combine by the minimum, except under "wang".

        - "hu": max(1 - d / radius, 0).
        - "yuan": 1 - d up to the column's standard deviation divided by `radius`, then 0.
        - "zhang": 1 up to `radius`, then 0.
        - "wang": 1 less the share of all columns that are in B and differ by more than `radius`.
    radius : float, list of float, "auto" or "search", default "auto"
        A share of a column's span, or λ under "yuan". "auto" is 0.25 ("hu", "zhang"), 0.2 ("wang")
        or 1 ("yuan"). Of a list, the one with the best cross-validated score is used. "search"
        tries 0.05 to 0.5, or λ from 0.1 to 2.
    scaling : {"quantile", "range"}, default "quantile"
        How numbers are put in [0, 1]. Under "range", as in the papers, one outlier makes all
        other rows alike.
    n_neighbors : int or float, default 0.5
        How many of the nearest rows of another class "dependency" averages, or what share of
        them. The papers use 1.
    adjust : bool, default True
        Take from each gain what shuffled labels give. The papers do not.
    keep : str or list of str, optional
        Columns or vectors that are chosen first, in this order. They count towards the number.
    cv : int, default 5
        The number of folds.
    max_samples : int, "auto" or None, default "auto"
        More rows than this are sampled, with a warning. "auto" is 50,000, or fewer for a wide
        table. None uses all.
    random_state : int, default 0
        The seed of the folds, and of any sample of the rows.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.

    Attributes
    ----------
    order_, ranking_, stop_reason_
        As for `StructureSelector`.
    gains_ : ndarray of shape (n_features_in_,)
        What each column gained when it was added; NaN if it never was.
    cv_scores_ : ndarray
        The held-out log score of each prefix, in bits above that of no column. It is empty unless
        the count or the radius was searched.
    radius_ : float

    See Also
    --------
    StructureSelector : The default, for additive effects.

    References
    ----------
    H. Yan, "A Survey of Task-driven Heterogeneous Feature Embedding and Selection".

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"ward": list("ab") * 20, "dose": [1, 1, 9, 9] * 10})
    >>> selector = FuzzyRoughSelector().fit(table, table["dose"] > 5)
    >>> selector.order_.tolist(), selector.stop_reason_
    (['dose'], 'No other feature brings a gain.')
    """

    def __init__(
        self,
        n_features_to_select: int | float | str = "auto",
        *,
        criterion: str = "auto",
        relation: str = "auto",
        radius: float | Sequence[float] | str = "auto",
        scaling: str = "quantile",
        n_neighbors: int | float = 0.5,
        adjust: bool = True,
        keep: str | Sequence[str] | None = None,
        cv: int = 5,
        max_samples: int | str | None = "auto",
        random_state: Any = 0,
        schema: Any = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.criterion = criterion
        self.relation = relation
        self.radius = radius
        self.scaling = scaling
        self.n_neighbors = n_neighbors
        self.adjust = adjust
        self.keep = keep
        self.cv = cv
        self.max_samples = max_samples
        self.random_state = random_state
        self.schema = schema

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.criterion in _SUPERVISED
        return tags

    def _evidence(self) -> dict[str, Any]:
        return {"gain": self.gains_}

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the columns.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : array of shape (n_rows,), optional
            Each row's target: a class or a number.
        """
        criterion, relation = self._method(y)
        radii = _radii(self.radius, relation)
        n_neighbors = _neighbors(self.n_neighbors)
        rows = self._fit_rows(X, y=y)
        seed = seed_from(self.random_state)
        features = candidates(rows)
        wanted = wanted_count(self.n_features_to_select, len(features))
        keep = kept_positions(self.keep, features, rows, wanted)
        outcome = None
        if criterion in _SUPERVISED:
            exposure = rows.tables.whole().exposure if rows.layout.schema.exposure else None
            outcome = read_outcome(y, rows.count.n_rows, rows.layout.schema, exposure=exposure)
        table, used = rows_to_compare(self, rows, self._most_rows(criterion, len(features)), seed)
        outcome = None if outcome is None else outcome.take(used)
        scaled = scale_features(rows, table, features, self.scaling)
        if outcome is None:  # the same for every radius, so that their scores compare
            target = relations_of(scaled, "zhang", _RADII["zhang"], None)
        else:
            target = target_relation(outcome)
        folds = Study(table, outcome or NoOutcome()).fold_numbers(self.cv, seed)

        def search(radius: float) -> GreedyPath:
            relations = relations_of(scaled, relation, radius, table.groups)
            shuffling = seed if self.adjust else None
            if outcome is None:
                steps = unsupervised_steps(relations, keep, shuffling)
            else:
                steps = supervised_steps(relations, target, criterion, n_neighbors, keep, shuffling)
            if wanted is not None and len(radii) == 1:
                return follow_to_count(steps, wanted, None)
            scorer = Scorer(relations, target, folds, are_features=outcome is None)
            if wanted is None:
                return follow_to_best(steps, max(len(keep), 1), scorer)
            return follow_to_count(steps, wanted, scorer)

        paths = [search(radius) for radius in radii]
        best = int(np.argmax(np.round([p.score for p in paths], 6))) if len(paths) > 1 else 0
        path = paths[best]
        self.radius_ = radii[best]
        ranked = [features[index] for index in path.features]
        self.gains_ = self._by_column(ranked, path.gains, np.nan)
        self.cv_scores_ = np.array(path.scores)
        self._choose(ranked, path.n_chosen, path.reason)
        if path.scores and path.score <= 0 and len(features) > 1:
            warn("The chosen columns predict held-out rows no better than chance.")
        return self

    def _method(self, y: Any) -> tuple[str, str]:
        """The criterion and the relation, with "auto" resolved. Also checks simple parameters."""
        check_choice("criterion", self.criterion, ("auto", *_PAIRED))
        check_choice("relation", self.relation, ("auto", *_RADII))
        check_choice("scaling", self.scaling, ("quantile", "range"))
        check_choice("adjust", self.adjust, (True, False))
        check_int("cv", self.cv, 2)
        check_int("max_samples", self.max_samples, 2, also=("auto", None))
        criterion = self.criterion
        if criterion == "auto":
            criterion = "mutual_information" if y is None else "entropy"
        return criterion, _PAIRED[criterion] if self.relation == "auto" else self.relation

    def _most_rows(self, criterion: str, n_features: int) -> int | None:
        if self.max_samples != "auto":
            return None if self.max_samples is None else int(self.max_samples)
        # A supervised search costs about five passes over all columns.
        n_passes = 5 * n_features if criterion in _SUPERVISED else n_features * (n_features + 1) / 2
        return int(np.clip(np.sqrt(_MAX_WORK / n_passes), 200, _MAX_ROWS))


def _radii(radius: Any, relation: str) -> list[float]:
    """The radii to try, from the `radius` parameter."""
    if isinstance(radius, str | None):
        check_choice("radius, if it is no number or list,", radius, ("auto", "search"))
        if radius == "auto":
            return [_RADII[relation]]
        return list(_SEARCHED_LAMBDAS if relation == "yuan" else _SEARCHED_SHARES)
    radii = list(radius) if np.ndim(radius) == 1 and len(radius) else [radius]
    for value in radii:
        high = np.inf if relation == "yuan" else 1
        check_real("radius", value, 0, high, above=relation in ("hu", "yuan"))
    return [float(value) for value in radii]


def _neighbors(n_neighbors: Any) -> int | float:
    if isinstance(n_neighbors, Integral):
        check_int("n_neighbors", n_neighbors, 1)
        return int(n_neighbors)
    check_real("n_neighbors, as a share,", n_neighbors, 0, 1, above=True)
    return float(n_neighbors)
