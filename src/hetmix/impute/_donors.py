"""One step of the chained equations: draw a column's missing cells from similar observed rows."""

import numpy as np

from hetmix._table import Column
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector
from hetmix.impute._conditional import Response
from hetmix.impute._possible import PossibleValues
from hetmix.impute._trees import Growth, Tree, as_features, leaves_of

# The tree from whose leaves a value is drawn. `benchmarks/imputation_quality.py` has its coverage.
_GROWTH = Growth(n_tries=6, min_leaf=4)
# A time bound: with more coordinates than the first number, a regression uses the second.
_MAX_PREDICTORS = 400
_WIDE_PREDICTORS = 100
# A drawn value that this share of the rows have is a point mass, and is not shifted.
_POINT_MASS_SHARE = 0.05
# Among a leaf's five or so rows, a bootstrap gives their mean only two thirds of its variance.
# Weights to this power are uneven enough to restore it.
_DONOR_POWER = 1.4


def drawn_cells(
    column: Column,
    possible: PossibleValues,
    observed: FloatVector,
    weights: FloatVector,
    x: FloatMatrix,
    part: slice,
    blanks: BoolArray,
    candidates: IntVector,
    random: np.random.Generator,
) -> FloatVector:
    """Draws of one column, whose coordinates are the `part` of `x`, which is overwritten.

    The first rows of `x` have the `observed` values and their `weights`. The rest get a draw.
    """
    n_observed = len(observed)
    if part.start == part.stop:
        return random.choice(observed, len(x) - n_observed, p=weights / weights.sum())
    response = Response.of(column, observed, x[:n_observed, part], possible)
    x[:, part] = _ridge_predictions(x, part, weights)
    features = as_features(x, blanks)
    tree = Tree.grown(
        features, response.targets, np.arange(n_observed), candidates, _GROWTH, random
    )
    leaves = leaves_of([tree], features, np.arange(n_observed, len(x)))[0]
    donors = tree.donors(leaves, weights**_DONOR_POWER, random)
    drawn = observed[donors]
    if len(response.levels):
        return drawn
    predictions = response.linear(x[:, part])[:, 0] * response.scale
    shifted = drawn + predictions[n_observed:] - predictions[donors]
    distinct, counts = np.unique(observed, return_counts=True)
    is_point_mass = np.isin(drawn, distinct[counts >= max(_POINT_MASS_SHARE * n_observed, 5)])
    moved = possible.nearest(shifted)
    is_out_of_range = (shifted < possible.low) | (shifted > possible.high)
    lands_on_spike = (len(possible.spike) > 0) & (moved == 0)
    return np.where(is_point_mass | is_out_of_range | lands_on_spike, drawn, moved)


def _ridge_predictions(x: FloatMatrix, part: slice, weights: FloatVector) -> FloatMatrix:
    """Ridge predictions of the coordinates in `part` from the others.

    The regression is fitted on the first rows, which have `weights`. In a wide table it uses the
    coordinates that are most correlated with those in `part`.
    """
    fitted = x[: len(weights)]
    is_other = np.ones(x.shape[1], bool)
    is_other[part] = False
    mean = weights @ fitted / weights.sum()
    scaled = (fitted - mean) * np.sqrt(weights)[:, None]
    cross = scaled.T @ scaled[:, part]
    if is_other.sum() > _MAX_PREDICTORS:
        strengths = np.where(
            is_other, np.square(cross).sum(1) / np.square(scaled).sum(0).clip(1e-9), -1
        )
        is_other[np.argsort(-strengths, kind="stable")[_WIDE_PREDICTORS:]] = False
    others = scaled[:, is_other]
    ridge = (1 + is_other.sum() / 4) * np.eye(is_other.sum())
    slopes = np.zeros((x.shape[1], part.stop - part.start))
    slopes[is_other] = np.linalg.solve(others.T @ others + ridge, cross[is_other])
    return np.asarray(x @ slopes + (mean[part] - mean @ slopes))
