"""Compare a regression on synthetic rows with the same regression on the real ones."""

import numpy as np
import pandas as pd
from scipy import linalg, special

from hetmix._table import MIN_PEOPLE, Column, Table, may_be_shown, n_people
from hetmix._utils import FloatMatrix, FloatVector
from hetmix.impute._matrix import as_matrix

# The usual rule of thumb for the people that each term of a regression needs.
_PEOPLE_PER_TERM = 10
# A time bound: the most terms.
_MAX_TERMS = 100
# A term is dropped if the others leave less than this share of its standard deviation.
_COLLINEAR = 0.01


def compared_coefficients(real: Table, drawn: Table, target: Column) -> pd.DataFrame:
    """Least-squares coefficients of the `target` on the other columns, by term.

    The columns are the `real` estimate, its robust 95% interval from `low` to `high`, and the
    `drawn` estimate. A label is 1 or 0, so that a target of labels has a linear probability model.
    Ranks count by their position, and a missing number is its column's real mean.
    """
    lines = pd.DataFrame(columns=["real", "low", "high", "drawn"], dtype=float)
    real, drawn = (
        t.take(np.flatnonzero(~np.isnan(as_matrix(t, [target])[:, 0]))) for t in (real, drawn)
    )
    outcomes = _terms(real, drawn, target)
    terms: dict[str, FloatVector] = {}
    for column in real.columns:
        if column.name != target.name:
            terms |= _terms(real, drawn, column)
    n_terms = min(n_people(real, np.ones(real.n_rows)) // _PEOPLE_PER_TERM, _MAX_TERMS)
    if not (outcomes and terms and n_terms and drawn.n_rows):
        return lines
    both = np.column_stack([next(iter(outcomes.values())), *terms.values()])
    sizes = np.abs(both[: real.n_rows]).max(0)
    both = both / sizes
    sds = both[: real.n_rows].std(0)
    scores = (both - both[: real.n_rows].mean(0)) / sds
    real_scores, drawn_scores = np.split(scores, [real.n_rows])
    kept = _chosen_terms(real_scores, n_terms)
    real_slopes, errors = _regression(real_scores[:, kept], real_scores[:, 0], real)
    drawn_slopes = _regression(drawn_scores[:, kept], drawn_scores[:, 0], drawn)[0]
    reach = special.ndtri(0.975) * errors
    units = sizes[0] * sds[0] / (sizes * sds)[kept]
    figures = np.column_stack([real_slopes, real_slopes - reach, real_slopes + reach, drawn_slopes])
    return pd.DataFrame(figures * units[:, None], np.array(list(terms))[kept - 1], lines.columns)


def _terms(real: Table, drawn: Table, column: Column) -> dict[str, FloatVector]:
    """A column's terms, in the real rows and then the drawn ones. Each rests on five people."""
    cells = np.concatenate([as_matrix(table, [column])[:, 0] for table in (real, drawn)])
    known = cells[: real.n_rows][~np.isnan(cells[: real.n_rows])]
    if not len(known):
        return {}
    if column.is_nominal:
        counts = np.bincount(known.astype(int), minlength=len(column.levels))
        commonest_first = np.argsort(-counts, kind="stable")
        shown = commonest_first[may_be_shown(real, column)[commonest_first]]
        return {
            f"{column.name} = {column.levels[code]}": (cells == code) * 1.0 for code in shown[1:]
        }
    differs = np.abs(cells[: real.n_rows] - np.median(known)) > 0
    if n_people(real, differs) < MIN_PEOPLE or known.min() == known.max():
        return {}
    return {column.name: np.where(np.isnan(cells), (known / len(known)).sum(), cells)}


def _chosen_terms(scores: FloatMatrix, n_terms: int) -> np.ndarray:
    """The columns most correlated with the first, without those that the others determine."""
    strengths = np.abs(scores[:, 0] @ scores[:, 1:])
    strongest = 1 + np.argsort(-strengths, kind="stable")[:n_terms]
    triangle, order = linalg.qr(scores[:, strongest], mode="r", pivoting=True)
    is_free = np.abs(triangle.diagonal()) > _COLLINEAR * np.sqrt(len(scores))
    return np.sort(strongest[order[is_free]])


def _regression(x: FloatMatrix, y: FloatVector, table: Table) -> tuple[FloatVector, FloatVector]:
    """The slopes, and their sandwich standard errors, in which a person's rows are one cluster."""
    x = x - x.mean(0)
    y = y - y.mean()
    inverse = np.linalg.pinv(x.T @ x)
    slopes = inverse @ (x.T @ y)
    influences = (x * (y - x @ slopes)[:, None]) @ inverse
    people = table.shared_people
    if people is not None:
        influences = pd.DataFrame(influences).groupby(people).sum().to_numpy()
    correction = len(influences) / max(len(influences) - x.shape[1] - 1, 1)
    return slopes, np.sqrt(correction * np.square(influences).sum(0))
