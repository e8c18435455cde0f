"""k-prototypes with a learned weight for each column."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from hetmix._utils import FloatMatrix, check_real
from hetmix.cluster._prototypes.base import PrototypeClusterer
from hetmix.cluster._prototypes.costs import Prototypes, PrototypeSums
from hetmix.cluster._prototypes.dissimilarity import Basis
from hetmix.cluster._prototypes.iterate import PrototypeFit


class _Weighing(PrototypeClusterer):
    """A subclass implements `_shares`, the columns' weights for some clusters."""

    gamma: float

    @property
    def _mismatch_cost(self) -> float:
        return self.gamma

    def _shares(self, sums: PrototypeSums, basis: Basis) -> FloatMatrix:
        raise NotImplementedError

    def _keep(self, best: PrototypeFit, basis: Basis, n_rows: int) -> None:
        super()._keep(best, basis, n_rows)
        self._learned = self._shares(best.sums, basis)

    def _learned_frame(self) -> pd.DataFrame:
        check_is_fitted(self)
        names = [name for name in self._layout.features if name in self._coding.names]
        return pd.DataFrame(self._learned, columns=self._coding.names)[names]


class WeightedKMeans(_Weighing):
    """k-prototypes that learns how much each column counts (Huang, Ng, Rong and Li 2005).

    With D_j the dissimilarity of `KPrototypes` summed in column j, it minimises
    Σ_j w_j^beta (D_j + s_j) over the clusters and over weights w that add up to 1. The constants
    s_j put all columns level before clustering, so a column gains weight by what the clusters
    explain of it, not by being nearly constant or mostly missing.

    Parameters
    ----------
    beta : float, default 2
        Above 1. The higher it is, the more even are the weights.
    gamma : float, default 2
        The cost of a mismatch. At 2, two equally common levels can earn as much as a number.
    n_clusters, column_weights, min_clusters, max_clusters
        As for `KPrototypes`.
    n_init, max_iter, tol, schema, random_state
        As for `KPrototypes`.

    Attributes
    ----------
    column_weights_ : Series
        The learned w, by column.
    labels_, n_clusters_, cluster_centers_, scores_, inertia_, n_iter_
        As for `KPrototypes`.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"kg": [3, 4, 5, 30, 34, 32], "age": [2, 9, 5, 3, 8, 6]})
    >>> table["pet"] = ["cat"] * 3 + ["dog"] * 3
    >>> WeightedKMeans(2, random_state=0).fit(table).column_weights_.idxmin()
    'age'
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        beta: float = 2.0,
        gamma: float = 2.0,
        column_weights: Mapping[str, float] | None = None,
        min_clusters: int = 2,
        max_clusters: int = 10,
        n_init: int = 10,
        max_iter: int = 100,
        tol: float = 1e-6,
        schema: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.beta = beta
        self.gamma = gamma
        self.column_weights = column_weights
        self.min_clusters = min_clusters
        self.max_clusters = max_clusters
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.schema = schema
        self.random_state = random_state

    @property
    def column_weights_(self) -> pd.Series:
        return self._learned_frame().iloc[0].rename("weight")

    def _check_parameters(self) -> None:
        check_real("beta", self.beta, 1, above=True)
        check_real("gamma", self.gamma, 0, above=True)

    def _shares(self, sums: PrototypeSums, basis: Basis) -> FloatMatrix:
        left = basis.dispersions(sums).sum(0, keepdims=True) + _dispersion_offsets(basis)
        return _softmax(-np.log(np.maximum(left, 1e-300)) / (self.beta - 1), basis)

    def _update(self, sums: PrototypeSums, basis: Basis) -> Prototypes:
        # Scaled so that even weights give the dissimilarity of k-prototypes.
        weights = (self._shares(sums, basis) * basis.varies.sum()) ** self.beta
        penalty = float(weights[0] @ _dispersion_offsets(basis))
        return replace(basis.around(sums, weights), penalty=penalty)


class EntropyWeightedKMeans(_Weighing):
    """k-prototypes that learns the columns' weights in each cluster (Jing, Ng and Huang 2007).

    Each cluster has weights w that add up to 1. With d_j the dissimilarity of `KPrototypes` in
    column j, a row costs Σ_j w_j d_j + τ Σ_j w_j log(w_j / p_j) in it. So w_j is proportional to
    exp((t_j - mean d_j) / τ), where t_j is the mean of d_j before clustering, which is also what
    a missing value costs. p is proportional to exp(t / τ), and τ is `temperature` times the mean
    t_j.

    Parameters
    ----------
    temperature : float, default 1
        The higher it is, the more even are the weights.
    gamma : float, default 2
        The cost of a mismatch. At 2, two equally common levels can earn as much as a number.
    n_clusters, column_weights, min_clusters, max_clusters
        As for `KPrototypes`.
    n_init, max_iter, tol, schema, random_state
        As for `KPrototypes`.

    Attributes
    ----------
    column_weights_ : DataFrame of shape (n_clusters_, n_columns)
        The learned w.
    labels_, n_clusters_, cluster_centers_, scores_, inertia_, n_iter_
        As for `KPrototypes`.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"kg": [3, 4, 5, 30, 34, 32], "age": [2, 9, 5, 3, 8, 6]})
    >>> table["pet"] = ["cat"] * 3 + ["dog"] * 3
    >>> model = EntropyWeightedKMeans(2, random_state=0).fit(table)
    >>> model.column_weights_.idxmin(axis=1).tolist()
    ['age', 'age']
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        temperature: float = 1.0,
        gamma: float = 2.0,
        column_weights: Mapping[str, float] | None = None,
        min_clusters: int = 2,
        max_clusters: int = 10,
        n_init: int = 10,
        max_iter: int = 100,
        tol: float = 1e-6,
        schema: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.temperature = temperature
        self.gamma = gamma
        self.column_weights = column_weights
        self.min_clusters = min_clusters
        self.max_clusters = max_clusters
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.schema = schema
        self.random_state = random_state

    @property
    def column_weights_(self) -> pd.DataFrame:
        return self._learned_frame()

    def _check_parameters(self) -> None:
        check_real("temperature", self.temperature, 0, above=True)
        check_real("gamma", self.gamma, 0, above=True)

    def _tau(self, basis: Basis) -> float:
        return self.temperature * (float(basis.typical.sum()) / max(basis.varies.sum(), 1) or 1)

    def _shares(self, sums: PrototypeSums, basis: Basis) -> FloatMatrix:
        explained = basis.present(sums) * basis.typical - basis.dispersions(sums)
        sizes = np.maximum(sums.sizes, 1e-300)[:, None]
        return _softmax(explained / sizes / self._tau(basis), basis)

    def _update(self, sums: PrototypeSums, basis: Basis) -> Prototypes:
        shares = self._shares(sums, basis)
        tau = self._tau(basis)
        n_columns = basis.varies.sum()
        # Scaled so that even weights give the dissimilarity of k-prototypes.
        prototypes = basis.around(sums, shares * n_columns)
        missing_costs = shares * n_columns * basis.typical
        n_numeric = len(basis.coding.numeric)
        prototypes.missing_costs[:] = missing_costs[:, :n_numeric]
        prototypes.slot_costs[:, basis.coding.missing_slots] = missing_costs[:, n_numeric:]
        scores = basis.typical / tau
        log_priors = scores - np.logaddexp.reduce(scores[basis.varies], initial=-1e300)
        divergences = (shares * (np.log(np.maximum(shares, 1e-300)) - log_priors)).sum(1)
        return replace(prototypes, offsets=n_columns * tau * np.maximum(divergences, 0))


def _dispersion_offsets(basis: Basis) -> FloatMatrix:
    """The constants s_j that raise each column's dispersion to the largest plus the mean.

    Without the mean, one column that the clusters explain fully would take all the weight.
    """
    totals = basis.totals
    return np.asarray(totals.max() - totals + totals.sum() / max(basis.varies.sum(), 1))


def _softmax(scores: FloatMatrix, basis: Basis) -> FloatMatrix:
    """The softmax of `scores` over the columns that vary, and 0 for constant columns."""
    scores = np.where(basis.varies, scores, -1e300)
    odds = np.exp(scores - scores.max(1, keepdims=True)) * basis.varies
    return np.asarray(odds / np.maximum(odds.sum(1, keepdims=True), 1e-300))
