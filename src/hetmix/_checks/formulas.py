"""Find the few columns of which a numeric outcome is exactly the sum or the product."""

import numpy as np

from hetmix._table import Study
from hetmix._utils import FloatMatrix

_MAX_TERMS = 4
_MIN_ROWS = 20
_MAX_ROWS = 2000
# A formula leaves at most this share of the outcome's variance, which allows for rounding.
_UNEXPLAINED = 1e-5


def formula_terms(study: Study, names: list[str]) -> list[str]:
    """Those of the named numbers that, added, subtracted, multiplied or divided, give y."""
    table = study.table
    names = [name for name in names if table.is_missing(name).mean() < 0.01]
    if len(names) < 2:
        return []
    cells = np.column_stack([study.outcome.values, *(table[name] for name in names)])
    cells = cells[~np.isnan(cells).any(1)][:_MAX_ROWS]
    terms = _signed_sum(cells)
    is_positive = (cells > 0).all(0)
    if not terms and is_positive[0] and is_positive.sum() > 2:
        factors = _signed_sum(np.log(cells[:, is_positive]))
        terms = np.flatnonzero(is_positive)[factors].tolist()
    return [names[position - 1] for position in sorted(terms)]


def _signed_sum(cells: FloatMatrix) -> list[int]:
    """The columns that, added or subtracted, give the first, by forward selection."""
    if len(cells) < _MIN_ROWS or cells[:, 0].min() == cells[:, 0].max():
        return []
    size = np.abs(cells[:, 0]).max()
    limit = 1e9 * min(size, 1e290)  # squares of larger numbers would overflow
    cells = np.clip(cells, -limit, limit) / size
    cells = cells - cells.mean(0)
    squares = (cells**2).sum(0)
    residuals = cells.copy()
    chosen: list[int] = []
    for _ in range(min(_MAX_TERMS + 2, cells.shape[1] - 1)):
        remaining = np.maximum((residuals**2).sum(0), 1e-9 * squares + 1e-300)
        gains = (residuals[:, 0] @ residuals) ** 2 / remaining
        gains[[0, *chosen]] = -1
        chosen.append(int(gains.argmax()))
        direction = residuals[:, chosen[-1]].copy()
        residuals -= np.outer(direction, direction @ residuals / max(direction @ direction, 1e-300))
        if residuals[:, 0] @ residuals[:, 0] < _UNEXPLAINED * squares[0]:
            weights = np.abs(np.linalg.lstsq(cells[:, chosen], cells[:, 0])[0])
            terms = [
                column for column, weight in zip(chosen, weights, strict=True) if weight > 0.01
            ]
            are_ones = np.allclose(weights[weights > 0.01], 1, atol=0.01)
            return terms if are_ones and 2 <= len(terms) <= _MAX_TERMS else []
    return []
