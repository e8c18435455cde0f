"""Rubin's rules."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from hetmix._utils import HetmixError, check_real


def pool(
    estimates: Any, variances: Any, *, df: float | None = None, significance: float = 0.05
) -> pd.DataFrame:
    """Combine one analysis of m completed tables into one estimate and interval.

    The estimate is the mean of the m estimates. Its variance is T = W + (1 + 1/m) B, where W is
    the mean of the variances and B the variance between the estimates. The interval uses
    Student's t with Barnard and Rubin's degrees of freedom.

    Parameters
    ----------
    estimates : array of shape (m,) or (m, n_terms), frame, or list of Series
        A row for each completed table. Named terms keep their names. Pool a ratio as its logarithm.
        A frame for each table, as from a multinomial model, has a term in each cell.
    variances : like `estimates`
        The squared standard errors. A covariance matrix for each table will also do.
    df : float, optional
        The analysis's degrees of freedom on a complete table, such as the rows less the terms.
        Without it they are infinite, which is right for all but small tables.
    significance : float, default 0.05
        The share of intervals that may miss.

    Returns
    -------
    pandas.DataFrame
        A row for each term: `estimate`, `low`, `high`, `p_value` (of the term being 0),
        `std_error`, `df`, and `missing_share`, the share of T that the missing values cause.

    See Also
    --------
    ChainedImputer : Its `draw` gives the completed tables.

    References
    ----------
    J. Barnard and D. B. Rubin, "Small-sample degrees of freedom with multiple imputation",
    Biometrika 86, 1999.

    Examples
    --------
    >>> pool([1.0, 1.2, 1.4], [0.04, 0.05, 0.06])[["estimate", "low", "high"]].round(2)
       estimate   low  high
    0       1.2  0.45  1.95
    """
    check_real("significance", significance, 0, 0.5, above=True)
    if df is not None and df != np.inf:
        check_real("df", df, 0, above=True)
    by_table = _by_table("estimates", estimates)
    within = _by_table("variances", variances, n_terms=by_table.shape[1])
    if by_table.shape != within.shape or len(by_table) < 2:
        raise HetmixError(
            "pool takes an estimate and a variance of each term from each of at least two tables, "
            f"but got the shapes {by_table.shape} and {within.shape}."
        )
    if set(within.columns) == set(by_table.columns):
        within = within[by_table.columns]
    if (within.to_numpy() < 0).any():
        raise HetmixError("variances are squared standard errors, so none can be negative.")

    m = len(by_table)
    estimate = by_table.to_numpy().mean(0)
    between = (1 + 1 / m) * by_table.to_numpy().var(0, ddof=1)
    total = within.to_numpy().mean(0) + between
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.where(total > 0, between / total, 0.0)
        inverse = share**2 / (m - 1)
        if df is not None and df != np.inf:
            inverse = inverse + (df + 3) / (df * (df + 1) * (1 - share))
        freedom = np.maximum(1 / inverse, 0.1)
        error = np.sqrt(total)
        ratio = np.where(estimate == 0, 0.0, np.abs(estimate) / error)
    half_width = special.stdtrit(freedom.clip(max=1e12), 1 - significance / 2) * error
    columns = {"estimate": estimate, "low": estimate - half_width, "high": estimate + half_width}
    columns["p_value"] = 2 * special.stdtr(freedom.clip(max=1e12), -ratio)
    columns |= {"std_error": error, "df": freedom, "missing_share": share}
    return pd.DataFrame(columns, index=by_table.columns)


def _by_table(name: str, values: Any, n_terms: int = 0) -> pd.DataFrame:
    """The values as a frame with a row for each completed table and a column for each term."""
    try:
        if not isinstance(values, pd.DataFrame):
            values = [_terms(one, n_terms) if np.ndim(one) == 2 else one for one in values]
        frame = pd.DataFrame(values).astype(float)
    except (TypeError, ValueError):
        raise HetmixError(f"{name} must hold numbers, with a row for each table.") from None
    if not np.isfinite(frame.to_numpy()).all():
        raise HetmixError(f"{name} must be finite, and have the same terms for each table.")
    return frame


def _terms(matrix: Any, n_terms: int) -> pd.Series:
    """The diagonal of a covariance matrix. Any other matrix has a term in each cell."""
    if np.shape(matrix) == (n_terms, n_terms):
        return pd.Series(np.diag(matrix), getattr(matrix, "columns", None))
    frame = pd.DataFrame(matrix)
    names = pd.MultiIndex.from_product([frame.columns, frame.index])
    return pd.Series(frame.to_numpy().ravel(order="F"), names)
