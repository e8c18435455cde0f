"""Maximum likelihood by Newton's method, and the two ways in which it can have no answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hetmix._regression.likelihoods import (
    CoxLikelihood,
    Family,
    GeneralisedLinear,
    Likelihood,
    ProportionalOdds,
)
from hetmix._regression.result import Regression
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, HetmixError, IntVector, listing

# Under separation each step gains a factor of e, so 30 reach the tolerance. This leaves room.
_MAX_STEPS = 100
# Stop when a step would gain this share of the information. The step after it is exact to rounding.
_TOLERANCE = 1e-12
# A column is collinear if earlier ones leave this share of its variance, which is rounding.
_MIN_NEW_SHARE = 1e-9
# At a maximum the last step moves η by about 1e-6, and under separation by about 1.
_DIVERGING_STEP = 0.05
# No step moves a standardised parameter by more, so that exp(η) cannot overflow.
_MAX_MOVE = 3.0
# Cox's rule for ties depends on the number of rows, so up to this many copies are written out.
_MAX_COPIES = 2_000_000


class CollinearityError(HetmixError):
    """The `column` of X is a linear function of its `partners`, or has no variation to use."""

    def __init__(self, column: int, partners: list[int], names: Sequence[str]) -> None:
        name = listing([names[column]])
        if partners:
            others = listing(dict.fromkeys(names[index] for index in partners))
            cause = f"{name} is collinear with {others}, so their effects cannot be told apart"
        else:
            cause = f"{name} does not vary among the rows that are compared, so it has no effect"
        super().__init__(f"{cause}. Leave it out.")
        self.column = column
        self.partners = partners


class SeparationError(HetmixError):
    """The coefficients of these `columns` of X are infinite."""

    def __init__(self, columns: list[int], names: Sequence[str]) -> None:
        super().__init__(
            "Separation: the outcome of some rows follows exactly from "
            f"{listing(names[index] for index in columns)}, so a ratio would be 0 or infinite. "
            "Leave out a column, or merge rare levels."
        )
        self.columns = columns


def fit_regression(
    family: Family,
    X: FloatMatrix,
    y: Any,
    *,
    names: Sequence[str] | None = None,
    offset: FloatVector | None = None,
    weights: FloatVector | None = None,
    are_frequencies: bool = False,
    units: IntVector | None = None,
    strict: bool = True,
) -> Regression:
    """Fit `y` on the columns of X, which has no constant column and no missing value.

    `y` is a number, 0 or 1 for "logistic", a rank for "ordinal", or `censored_times` for "cox".
    The `weights` are sampling weights unless they `are_frequencies`. Rows that share a code in
    `units` are not independent. `names` are the columns' names in errors.

    With `strict=False`, a column that is collinear with earlier ones gets a coefficient of 0, and
    separation is only recorded in `is_infinite`. The other coefficients and the predictions hold.
    """
    n_rows, n_columns = X.shape
    names = names or [f"x{index}" for index in range(n_columns)]
    weights = np.ones(n_rows) if weights is None else weights
    rows = np.flatnonzero(weights > 0)
    if are_frequencies and family == "cox" and _can_be_copied(weights):
        rows = np.repeat(np.arange(n_rows), weights.astype(int))
        weights = np.ones(n_rows)
    weights = weights[rows] if are_frequencies else weights[rows] / weights[rows].mean()
    offset = np.zeros(len(rows)) if offset is None else offset[rows]
    units = np.arange(len(rows)) if units is None else _ranks(units[rows])

    standardised, centres, scales = _standardised(X[rows])
    likelihood = _likelihood(family, standardised, y[rows], weights, offset)
    is_kept = _independent_columns(likelihood, names, strict)
    likelihood = replace(likelihood, X=standardised[:, is_kept])
    parameters, information, last_step = _maximise(likelihood)

    is_infinite = np.zeros(n_columns, bool)
    is_infinite[is_kept] = _is_diverging(likelihood, last_step)
    if strict and is_infinite.any():
        raise SeparationError(np.flatnonzero(is_infinite).tolist(), names)
    unscale = _unscaling(centres, scales, is_kept, len(parameters) - int(is_kept.sum()))
    return Regression(
        likelihood, parameters, information, unscale, units, are_frequencies, is_kept, is_infinite
    )


def _ranks(values: Any) -> IntVector:
    """Each value's position among the distinct ones."""
    return np.asarray(np.unique(values, return_inverse=True)[1])


def _can_be_copied(weights: FloatVector) -> bool:
    return bool((weights % 1 == 0).all() and weights.sum() <= _MAX_COPIES)


def _standardised(X: FloatMatrix) -> tuple[FloatMatrix, FloatVector, FloatVector]:
    """X with means of 0 and variances of 1, and its centres and scales. A constant becomes 0."""
    ranges = np.ptp(X, axis=0)
    centres = np.where(ranges > 0, X.mean(0), X[0])
    ranges = np.where(ranges > 0, ranges, 1.0)
    scales = ranges * ((X - centres) / ranges).std(0)  # squares of huge numbers would overflow
    scales = np.where(scales > 0, scales, 1.0)
    return (X - centres) / scales, centres, scales


def _likelihood(
    family: Family, X: FloatMatrix, y: Any, weights: FloatVector, offset: FloatVector
) -> Likelihood:
    if family == "cox":
        if not y["event"].any():
            raise HetmixError("No row has the event, so there is nothing to estimate.")
        return CoxLikelihood(family, X, y, weights, offset)
    if family in ("logistic", "ordinal") and y.min() == y.max():
        raise HetmixError("Every row has the same outcome, so there is nothing to estimate.")
    if family in ("poisson", "gamma") and not y.any():
        raise HetmixError("The outcome is 0 in every row, so there is nothing to estimate.")
    if family == "ordinal":
        return ProportionalOdds(family, X, _ranks(y), weights, offset)
    return GeneralisedLinear(family, X, np.asarray(y, float), weights, offset)


def _start(likelihood: Likelihood) -> FloatVector:
    return np.append(np.zeros(likelihood.X.shape[1]), likelihood.intercepts())


def _independent_columns(likelihood: Likelihood, names: Sequence[str], strict: bool) -> BoolArray:
    """Which columns add information to the intercepts and to the columns before them."""
    n_columns = likelihood.X.shape[1]
    start = _start(likelihood)
    information = likelihood.evaluate(start)[2]
    floor = _MIN_NEW_SHARE * (likelihood.weights @ likelihood.curvatures(start))
    remainder = information.copy()
    is_kept = np.zeros(len(start), bool)
    for index in [*range(n_columns, len(start)), *range(n_columns)]:
        if index >= n_columns or remainder[index, index] > floor:
            is_kept[index] = True
            remainder -= np.outer(remainder[index], remainder[index] / remainder[index, index])
        elif strict:
            kept = np.flatnonzero(is_kept)
            slopes = np.linalg.solve(information[np.ix_(kept, kept)], information[kept, index])
            partners = kept[(np.abs(slopes) > 1e-4) & (kept < n_columns)]
            raise CollinearityError(index, partners.tolist(), names)
    return is_kept[:n_columns]


def _maximise(likelihood: Likelihood) -> tuple[FloatVector, FloatMatrix, FloatVector]:
    """The parameters, the information at them, and the last Newton step."""
    parameters = _start(likelihood)
    value, score, information = likelihood.evaluate(parameters)
    if likelihood.family == "linear":
        return parameters + np.linalg.solve(information, score), information, 0 * parameters
    tolerance = _TOLERANCE * (likelihood.weights @ likelihood.curvatures(parameters))
    for _ in range(_MAX_STEPS):
        step = np.linalg.lstsq(information, score, rcond=1e-15)[0]
        has_converged = step @ score <= tolerance
        move = step / max(np.abs(step).max(initial=0) / _MAX_MOVE, 1)
        highest = value + 1e-10 * (1 + abs(value))
        value, score, information = likelihood.evaluate(parameters + move)
        while not value <= highest and move.any():
            move /= 2
            value, score, information = likelihood.evaluate(parameters + move)
        parameters = parameters + move
        if has_converged:
            break
    return parameters, information, step


def _is_diverging(likelihood: Likelihood, step: FloatVector) -> BoolArray:
    """Which coefficients still move after the likelihood has stopped rising."""
    moves = np.abs(step[: likelihood.X.shape[1]]) * np.ptp(likelihood.X, axis=0)
    return np.asarray(moves > _DIVERGING_STEP)


def _unscaling(
    centres: FloatVector, scales: FloatVector, is_kept: BoolArray, n_intercepts: int
) -> FloatMatrix:
    """The matrix that turns the parameters of the kept, standardised columns into those of X."""
    n_columns = len(centres)
    matrix = np.diag(np.append(1 / scales, np.ones(n_intercepts)))
    matrix[n_columns:, :n_columns] = -centres / scales
    return matrix[:, np.append(is_kept, np.ones(n_intercepts, bool))]
