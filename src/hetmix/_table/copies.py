"""Find rows that are copies of each other, as opposed to rows that are equal by chance."""

import numpy as np
import pandas as pd
from scipy import special

from hetmix._table.table import Table
from hetmix._utils import FloatVector, IntVector

# Of the repeated rows that are called copies, about this share may be equal by chance.
_FALSE_DISCOVERY_RATE = 0.05
# If chance gives a row this many equals, any excess may come from dependence between the columns.
_MAX_CHANCE_EQUALS = 0.5
_MAX_NEIGHBOUR_COLUMNS = 40
# In a column with so few values, none is taken to be rarer than an equal share.
_MAX_COARSE_VALUES = 20


def copy_numbers(table: Table) -> IntVector | None:
    """A number for each row that only its copies share, or None if the table has no copies.

    The equals that chance gives a row are taken as Poisson. Rows with more than that are copies,
    under Benjamini and Hochberg's control of the false discovery rate.
    """
    hashes = np.zeros(table.n_rows, np.uint64)
    for index, column in enumerate(table.columns):
        hashes += _cell_hashes(table[column.name], index)
    patterns, distinct = pd.factorize(hashes)
    if len(distinct) == table.n_rows or not table.columns:
        return None
    counts = np.bincount(patterns)
    firsts = np.empty(len(distinct), np.intp)
    firsts[patterns[::-1]] = np.arange(table.n_rows)[::-1]
    repeated = np.flatnonzero(counts > 1)
    expected = _chance_equals(table.take(firsts), distinct, counts, repeated)
    p_values = special.pdtrc(counts[repeated] - 2, expected)
    p_values[expected > _MAX_CHANCE_EQUALS] = 1
    ordered = np.sort(p_values)
    limits = _FALSE_DISCOVERY_RATE * np.arange(1, len(ordered) + 1) / len(distinct)
    if not (ordered <= limits).any():
        return None
    is_copy = np.zeros(len(distinct), bool)
    is_copy[repeated] = p_values <= ordered[ordered <= limits].max()
    return np.where(is_copy[patterns], firsts[patterns], np.arange(table.n_rows))


def _chance_equals(
    distinct: Table, hashes: np.ndarray, counts: IntVector, repeated: IntVector
) -> FloatVector:
    """For each `repeated` one of the `distinct` rows, how many equals chance would give it.

    It is the greater of two estimates: that of independent columns, and that from the rows which
    differ from it in one column only.
    """
    n_others = np.maximum(counts.sum() - counts[repeated], 1)
    if_independent = n_others * 1.0
    from_neighbours = np.zeros(len(repeated))
    n_telling = np.zeros(len(repeated), int)
    for index, column in enumerate(distinct.columns):
        values = distinct[column.name]
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        shares = (np.bincount(codes, counts)[codes[repeated]] - counts[repeated]) / n_others
        if (n_values := codes.max() + 1) <= _MAX_COARSE_VALUES:
            shares = np.maximum(shares, 1 / n_values)
        # Blanks and zeros come together, as when a part of a form does not apply.
        is_empty = distinct.is_missing(column.name) | ((values == 0) & column.has_numbers)
        is_telling = ~is_empty[repeated] & (shares <= 0.5)
        if_independent *= np.where(is_telling, shares, 1)
        n_telling += is_telling
        if index < _MAX_NEIGHBOUR_COLUMNS:
            rest = pd.factorize(hashes - _cell_hashes(values, index))[0]
            n_neighbours = np.bincount(rest, counts)[rest[repeated]] - counts[repeated]
            odds = shares / np.maximum(1 - shares, 1 / n_others)
            from_neighbours = np.maximum(from_neighbours, n_neighbours * odds)
    # Any one value may simply be common. It takes a second to show that a row was copied.
    return np.where(n_telling > 1, np.maximum(if_independent, from_neighbours), np.inf)


def _cell_hashes(values: np.ndarray, column_index: int) -> np.ndarray:
    """Their sum over the columns tells rows apart."""
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    return np.asarray(pd.util.hash_array(pd.util.hash_array(bits) + np.uint64(column_index + 1)))
