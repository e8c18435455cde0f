"""Selection across several views of the same rows, with or without a target."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from hetmix._space import coordinates
from hetmix._table import TrainingData
from hetmix._utils import (
    HetmixError,
    IntVector,
    check_choice,
    check_int,
    check_real,
    seed_from,
    warn,
)
from hetmix.linear import SparseGroupPenalty
from hetmix.select._base import Feature, Selector, candidates, reached, wanted_count
from hetmix.select._penalized import PenalizedSelector
from hetmix.select._sampling import refuse_weights, rows_to_compare
from hetmix.select._views.neighbour_graphs import emphasis_of, view_graphs, views_of
from hetmix.select._views.pseudo_labels import Regression, minimize, normalized, spectral_labels

# "auto" drops features below this share of the largest weight. Reweighting leaves small weights
# where a sparse solver would leave zeros.
_MIN_SHARE = 0.05
# If the largest weight is below this, no feature predicts the clusters, and the fit warns.
_NO_WEIGHT = 1e-3


class MultiViewSelector(Selector):
    """Choose columns from all of the schema's `views` at once, and weigh the views.

    Without a target, the rows are clustered on every view's graph of nearest rows, and the
    cluster indicators F are regressed on few features. AUMFS (Feng et al. 2013) minimises

        Σ_v λ_v² tr(Fᵀ L_v F) + β (‖XW - F‖₂,₁ + α ‖W‖₂,₁),    F ≥ 0, FᵀF = I, Σ_v λ_v = 1,

    and MVFS (Tang et al. 2013) has such a regression for each view. With a target, the views are
    the groups of a sparse group lasso. Columns in no view make up the view "(other)".

    Parameters
    ----------
    n_features_to_select : int, float or "auto", default "auto"
        A number, or a share of the features. "auto" keeps those with at least 5% of the largest
        weight or, with a target, those at the strength that cross-validation picks.
    method : {"auto", "aumfs", "mvfs", "sparse_group"}, default "auto"
        "auto" is "sparse_group" with `y`, and "aumfs" without. The other two do not use `y`.
    alpha : float or "auto", default "auto"
        α: the strength of the penalty on features. Without a target, "auto" is √(2 log(2p) / n),
        about the most that noise can pull.
    l1_ratio : float, default 0.5
        For "sparse_group": the share of the penalty that is on single levels and bins.
    regression_weight : float, default 1
        β: how much the regression counts against the graphs.
    n_clusters : int or "auto", default "auto"
        The columns of F. "auto" takes the widest gap in the joint graph's spectrum, from 2 to 16.
    n_neighbors : int, default 10
        How many nearest rows each row is joined to in the graphs of rows.
    max_samples : int or None, default 10000
        Without a target, more rows than this are sampled, with a warning.
    max_iter : int, default 300
        The most iterations of the solver.
    tol : float, default 1e-5
        Stop when the objective falls by less than this share.
    random_state : int, default 0
        The seed of the starts, and of any sample of the rows.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.

    Attributes
    ----------
    order_, ranking_, stop_reason_
        As for `StructureSelector`.
    scores_ : ndarray of shape (n_features_in_,)
        The size of each column's part in the regression.
    view_weights_ : dict of str to float
        λ or, with a target, each view's share of the weights' norms. They add up to 1.
    alpha_ : float
    objectives_ : ndarray of shape (n_iter_,)
        The objective after each iteration; with a target, it is empty.
    n_iter_ : int

    See Also
    --------
    MultiSourceSelector : Chooses from one view only.

    References
    ----------
    H. Yan, "A Survey of Task-driven Heterogeneous Feature Embedding and Selection".

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> table = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 6)), columns=[*"abcdef"])
    >>> table[["a", "c"]] += 8 * (np.arange(150) % 2)[:, None]
    >>> views = {"scan": ["a", "b"], "blood": ["c", "d"], "noise": ["e", "f"]}
    >>> selector = MultiViewSelector(2, n_clusters=2, schema={"views": views}).fit(table)
    >>> sorted(selector.order_), min(views, key=selector.view_weights_.get)
    (['a', 'c'], 'noise')
    """

    def __init__(
        self,
        n_features_to_select: int | float | str = "auto",
        *,
        method: str = "auto",
        alpha: float | str = "auto",
        l1_ratio: float = 0.5,
        regression_weight: float = 1.0,
        n_clusters: int | str = "auto",
        n_neighbors: int = 10,
        max_samples: int | None = 10_000,
        max_iter: int = 300,
        tol: float = 1e-5,
        random_state: Any = 0,
        schema: Any = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.method = method
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.regression_weight = regression_weight
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.max_samples = max_samples
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.schema = schema

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.method == "sparse_group"
        return tags

    def _evidence(self) -> dict[str, Any]:
        return {"weight": self.scores_}

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the columns.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : array of shape (n_rows,), optional
            Each row's target: a class or a number.
        """
        self._check_parameters()
        rows = self._fit_rows(X, y=y)
        features = candidates(rows)
        views = views_of(rows.layout, features)
        wanted = wanted_count(self.n_features_to_select, len(features))
        if self.method == "sparse_group" or (self.method == "auto" and y is not None):
            self._fit_target(rows, y, features, views, wanted)
        else:
            self._fit_clusters(rows, features, views, wanted)
        return self

    def _check_parameters(self) -> None:
        check_choice("method", self.method, ("auto", "aumfs", "mvfs", "sparse_group"))
        if not (isinstance(self.alpha, str) and self.alpha == "auto"):
            check_real('alpha, unless it is "auto",', self.alpha, 0, above=True)
        check_real("l1_ratio", self.l1_ratio, 0, 1)
        check_real("regression_weight", self.regression_weight, 0, above=True)
        check_real("tol", self.tol, 0, 1, above=True)
        check_int("n_clusters", self.n_clusters, 1, also=("auto",))
        check_int("n_neighbors", self.n_neighbors, 1)
        check_int("max_samples", self.max_samples, 2, also=(None,))
        check_int("max_iter", self.max_iter, 1)

    def _fit_target(
        self,
        rows: TrainingData,
        y: Any,
        features: Sequence[Feature],
        views: Mapping[str, IntVector],
        wanted: int | None,
    ) -> None:
        refuse_weights(self, rows)
        groups = [[features[index].name for index in view] for view in views.values()]
        lasso = PenalizedSelector(
            SparseGroupPenalty(groups, l1_ratio=self.l1_ratio),
            n_features_to_select=wanted or "auto",
            alpha=self.alpha,
            tol=self.tol,
            max_iter=self.max_iter,
            random_state=self.random_state,
        ).fit(rows, y)
        weights = lasso.evidence_["weight"]
        norms = weights[[feature.columns[0] for feature in features]].to_numpy()
        sizes = np.array([np.hypot.reduce(norms[view]) for view in views.values()])
        shares = sizes / sizes.sum() if sizes.any() else sizes
        self.view_weights_ = dict(zip(views, shares.tolist(), strict=True))
        self.scores_ = self._by_column(features, norms, 0.0)
        self.alpha_ = lasso.alpha_
        self.n_iter_ = lasso.n_iter_
        self.objectives_ = np.zeros(0)
        self.order_ = lasso.order_
        self.ranking_ = lasso.ranking_
        self.stop_reason_ = lasso.stop_reason_

    def _fit_clusters(
        self,
        rows: TrainingData,
        features: Sequence[Feature],
        views: Mapping[str, IntVector],
        wanted: int | None,
    ) -> None:
        seed = seed_from(self.random_state)
        table = rows_to_compare(self, rows, self.max_samples, seed)[0]
        n_clusters = None if self.n_clusters == "auto" else int(self.n_clusters)
        if n_clusters is not None and n_clusters > table.n_rows:
            raise HetmixError(f"n_clusters is {n_clusters}, but there are {table.n_rows:,} rows.")
        data = coordinates(rows, table, [feature.name for feature in features])
        graphs = view_graphs(
            data, emphasis_of(rows, features), views.values(), self.n_neighbors, seed
        )
        labels = spectral_labels(normalized(sum(graphs)), n_clusters, seed)
        noise = np.sqrt(2 * np.log(2 * len(features)) / table.n_rows)
        self.alpha_ = float(noise if self.alpha == "auto" else self.alpha)
        parts = list(views.values()) if self.method == "mvfs" else [np.arange(len(features))]
        regressions = [Regression(data.take(part), self.alpha_) for part in parts]
        graphs = [normalized(graph) for graph in graphs]
        solution = minimize(
            graphs, regressions, labels, self.regression_weight, self.max_iter, self.tol
        )
        if not solution.has_converged:
            warn(
                f"MultiViewSelector has not converged in max_iter={self.max_iter} iterations, "
                "so its ranking is rough. In Python, a higher max_iter lets it go on."
            )
        self.view_weights_ = dict(zip(views, solution.view_weights.tolist(), strict=True))
        self.objectives_ = np.array(solution.objectives)
        self.n_iter_ = len(solution.objectives)
        norms = np.empty(len(features))
        norms[np.concatenate(parts)] = np.concatenate([r.effects() for r in regressions])
        self.scores_ = self._by_column(features, norms, 0.0)
        if norms.max() < _NO_WEIGHT:
            warn(
                f"No feature predicts the rows' clusters at alpha={self.alpha_:.3g}, so they are "
                "ranked by how near they come. Lower alpha, or use more rows."
            )
        reason = f"The other features have less than {_MIN_SHARE:.0%} of the largest weight."
        if wanted is None:
            wanted = int(np.count_nonzero(norms >= _MIN_SHARE * norms.max()))
            reason = reason if wanted < len(features) else "No feature is left."
        else:
            reason = reached(wanted)
        self._choose([features[f] for f in np.argsort(-norms, kind="stable")], wanted, reason)
