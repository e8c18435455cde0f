"""Keep the columns to which a penalised linear model gives any weight."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from hetmix._space import Space, bins_for
from hetmix._stream import Whole
from hetmix._table import with_outcome
from hetmix._utils import FloatVector, HetmixError, IntVector, seed_from, track, unique_names
from hetmix.linear import (
    GroupPenalty,
    NoiseLevel,
    Path,
    Training,
    check_solver,
    entry_order,
    given_strengths,
    plain_space,
    with_word_scores,
)
from hetmix.select._base import Selector, block_features, reached, wanted_count

# Each strength of the path is this share of the one before.
_STEP = 0.75


class PenalizedSelector(Selector):
    """Choose columns by the lasso or one of its structured forms (Yan's survey, equations 3 to 8).

    It minimises mean(loss) + alpha · penalty(w) along falling strengths, and keeps each column
    that has a weight other than zero. The loss is half the squared error for a number, and the
    log loss for classes. Weights multiply each column's centred occurrences, scaled to a total
    variance of 1. With `n_bins=1` that is the standardised number.

    Parameters
    ----------
    penalty : a penalty of hetmix.linear, optional
        By default `GroupPenalty()`, with one group for each column.
    n_features_to_select : "auto", int or float, default "auto"
        How many, or what share, to keep: the first to enter the path. "auto" leaves it to alpha.
    alpha : "auto", float or list of float, default "auto"
        The strength, or the strengths of the path. Of several, cross-validation takes the largest
        whose loss is within one standard error of the least. "auto" also stays above the strength
        that keeps noise out in 95% of tables, since the best prediction takes in some noise.
    n_bins : int or "auto", default "auto"
        The most bins for a number. 1 gives a straight line. "auto" is a quarter of the root of the
        number of rows, at most 48, and fewer in a wide table.
    cv : int, splitter, list of splits or None, default 5
        Folds keep the schema's `group` together. None takes the least of the given strengths.
    tol, max_iter, column_weights, random_state
        As for `hetmix.linear.OccurrenceClassifier`.
    schema : Schema, dict or path, optional
        Its `task` says whether y holds classes. Otherwise labels and a few whole numbers do.

    Attributes
    ----------
    order_, ranking_, stop_reason_
        The chosen columns in the order in which they entered, every column's rank, and why no
        more were chosen.
    evidence_ : DataFrame
        By column: `selected`, `rank`, the norm of its weights as `weight`, and `entry_alpha`, the
        strength at which it entered the path.
    alpha_ : float
    coordinates_ : array of str
        The names of the levels and bins.
    coef_ : ndarray of shape (n_outputs, n_coordinates)
        The weights at `alpha_`. There is one output for a number or for the second of two
        classes, and otherwise one for each class, in sorted order.
    intercept_ : ndarray of shape (n_outputs,)
    alphas_ : ndarray of shape (n_alphas,)
    coef_path_ : ndarray of shape (n_alphas, n_outputs, n_coordinates)
    n_iter_ : int

    See Also
    --------
    StructureSelector : The default, which needs no settings.
    GroupPenalty, TreePenalty, GraphPenalty : Some of the penalties.

    References
    ----------
    H. Yan, "A Survey of Task-driven Heterogeneous Feature Embedding and Selection".

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from hetmix.linear import GroupPenalty
    >>> table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=[*"abc"])
    >>> selector = PenalizedSelector(GroupPenalty([["a", "b"], ["b", "c"]]))
    >>> selector.fit(table, 2 * table["a"] + table["b"]).order_.tolist()
    ['a', 'b']
    """

    _fits_on_dask = True
    # Files from before there was `evidence_` have neither.
    _weights: Any = np.nan
    _entries: Any = np.nan

    def __init__(
        self,
        penalty: Any = None,
        *,
        n_features_to_select: int | float | str = "auto",
        alpha: Any = "auto",
        n_bins: int | str = "auto",
        cv: Any = 5,
        tol: float = 1e-6,
        max_iter: int = 200,
        column_weights: Mapping[str, float] | None = None,
        random_state: Any = 0,
        schema: Any = None,
    ) -> None:
        self.penalty = penalty
        self.n_features_to_select = n_features_to_select
        self.alpha = alpha
        self.n_bins = n_bins
        self.cv = cv
        self.tol = tol
        self.max_iter = max_iter
        self.column_weights = column_weights
        self.random_state = random_state
        self.schema = schema

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _evidence(self) -> dict[str, Any]:
        return {"weight": self._weights, "entry_alpha": self._entries}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Follow the path, and choose the columns.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : array of shape (n_rows,)
            Each row's target: a class or a number.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts. By default the schema's `weight` column, if it names one.
        """
        check_solver(self.penalty, self.tol, self.max_iter)
        given = given_strengths(self.alpha)
        seed = seed_from(self.random_state)
        rows = self._fit_rows(X, sample_weight, self.column_weights, y=y)
        rows, outcome = with_outcome(rows, y)
        rows = with_word_scores(rows, outcome, seed)
        if outcome.has_classes and not isinstance(rows.tables, Whole):
            raise HetmixError(
                "For classes, PenalizedSelector has the log loss, which needs all rows in memory. "
                "Use StructureSelector, or fit on a sample. If y is a quantity, set the schema's "
                'task to "regression".'
            )
        n_bins = bins_for(self.n_bins, rows, outcome.n_curves)
        space = plain_space(rows, n_bins, self.column_weights)
        training = Training.of(rows, outcome)
        if outcome.is_nonnegative and isinstance(rows.tables, Whole):
            training = training.with_loss("poisson" if outcome.task == "count" else "tweedie")
        features = block_features(space, rows)
        wanted = wanted_count(self.n_features_to_select, len(features))
        if wanted is None and given is None and self.cv is None:
            raise HetmixError("Without cv, give alpha or n_features_to_select.")
        validates = wanted is None and self.cv is not None and (given is None or len(given) > 1)
        splits = training.splits(self.cv, seed) if validates else ()
        path = Path(
            training, space, self.penalty or GroupPenalty(), splits, self.tol, self.max_iter
        )

        alphas = path.strengths(_STEP) if given is None else given
        alpha = alphas[-1]
        if validates:
            validation = path.validate(alphas, may_stop=given is None)
            alpha = validation.best(n_errors=1)
            alphas = alphas[alphas >= alpha] if given is None else alphas
        noise = NoiseLevel(path.solver, rows, space, seed) if validates and given is None else None
        ranked, n_used = self._follow(path, space, alphas, alpha, wanted, noise)
        path.warn_if_unfinished(self)

        reason = f"No other column has a weight at the strength {self.alpha_:.3g}"
        if self.alpha_ > alpha and wanted is None:
            reason += ", below which noise would enter."
        else:
            reason += ", which cross-validation chose." if validates else "."
        if wanted is not None:
            reason = reached(wanted)
        if wanted is not None and n_used < wanted:
            reason += f" Only {n_used:,} entered the path; the rest came nearest to entering."
        used = space.sum_by_column(self.coef_path_.any(1).T * 1.0) > 0
        entries = np.where(used.any(1), self.alphas_[used.argmax(1)], np.nan)
        size = np.abs(self.coef_).max() or 1.0  # squares of huge numbers would overflow
        weights = size * np.sqrt(space.sum_by_column(((self.coef_ / size) ** 2).sum(0)))
        self._weights = self._by_column(features, weights, 0)
        self._entries = self._by_column(features, entries, np.nan)
        self._choose([features[b] for b in ranked], wanted or n_used, reason)
        return self

    def _follow(
        self,
        path: Path,
        space: Space,
        alphas: FloatVector,
        last: float,
        wanted: int | None,
        noise: NoiseLevel | None,
    ) -> tuple[IntVector, int]:
        """Fit the path. Return all blocks, best first, and how many are used at `alpha_`."""
        owners = space.owners
        scale = path.training.scale

        def gradient_squares() -> FloatVector:
            return np.bincount(owners, (path.solver.point.gradient[1:] ** 2).sum(1))

        thetas = []
        used = []
        gradient_sizes = [gradient_squares()]
        fits = track(path.fits(alphas), "Following the path", len(alphas))
        for alpha, theta in zip(alphas, fits, strict=True):
            thetas.append(theta.T)
            if alpha >= last:
                self.alpha_ = float(alpha)
                self.intercept_ = theta[0]
                self.coef_ = theta[1:].T
                used.append(np.bincount(owners, theta[1:].any(1)) > 0)
                gradient_sizes.append(gradient_squares())
            if wanted is not None and used[-1].sum() >= wanted:
                break
            if noise is not None and _STEP * alpha < noise() * scale:
                break
        self.alphas_ = alphas[: len(thetas)].copy()
        self.coef_path_ = np.stack(thetas)[:, :, 1:]
        self.coordinates_ = np.array(unique_names(space.names()), dtype=object)
        self.n_iter_ = max(path.solver.n_iter, 1)
        return entry_order(used, gradient_sizes), int(used[-1].sum())
