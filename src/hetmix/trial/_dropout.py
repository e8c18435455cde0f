"""The difference at a later visit, where who stays may depend on the outcomes so far."""

import numpy as np

from hetmix._regression import fit_regression
from hetmix._stats import Contrast
from hetmix._utils import BoolArray, FloatMatrix
from hetmix.trial._adjustment import MIN_PER_COEFFICIENT

AFTER_DROPOUT = "mean difference allowing for dropout"


def sequential_difference(
    outcomes: FloatMatrix, treated: BoolArray, X: FloatMatrix
) -> Contrast | None:
    """The mean difference at the last visit, or None if too few people stayed.

    `outcomes` has a row for each person and a column for each visit, with NaN where they missed it.
    Each visit's outcome is regressed on the arm, the covariates X and the earlier outcomes, among
    those who have missed none. The arm's difference is its coefficient plus what the earlier
    differences carry over. That is the estimate of a mixed model for repeated measures with an
    unstructured covariance, if nobody returns after a gap (Little and Rubin 2002, 7.4).
    """
    n_people, n_visits = outcomes.shape
    has_stayed = np.cumprod(~np.isnan(outcomes), axis=1, dtype=bool)
    sizes = np.bincount(treated[has_stayed[:, -1]], minlength=2)
    n_coefficients = X.shape[1] + n_visits
    if sizes.min() < MIN_PER_COEFFICIENT or sizes.sum() < MIN_PER_COEFFICIENT * n_coefficients:
        return None
    scale = float(np.nanmax(np.abs(outcomes))) or 1.0  # squares of huge numbers would overflow
    outcomes = outcomes / scale
    differences = np.zeros(n_visits)
    influence = np.zeros((n_people, n_visits))
    for visit in range(n_visits):
        rows = has_stayed[:, visit]
        design = np.column_stack([treated, X, outcomes[:, :visit]])[rows]
        fit = fit_regression("linear", design, outcomes[rows, visit], strict=False)
        gradient = np.concatenate([[1], np.zeros(X.shape[1]), differences[:visit], [0]])
        differences[visit] = fit.parameters @ gradient
        influence[:, visit] = influence[:, :visit] @ fit.coefficients[1 + X.shape[1] :]
        influence[rows, visit] += fit.influence("jackknife") @ gradient
    error = scale * float(np.linalg.norm(influence[:, -1]))
    df = min(sizes.sum() - n_coefficients - 1.0, 2 * (sizes.min() - 1.0))
    contrast = Contrast.wald(n_people, scale * float(differences[-1]), error, df)
    return contrast.by("sequential regression")
