"""Find rows that are copies of each other, as opposed to rows that are equal by chance."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy  # its submodules load on first use

from hetmix._table.table import Column, Table
from hetmix._utils import FloatVector, IntVector

# Of the repeated rows that are called copies, about this share may be equal by chance.
_FALSE_DISCOVERY_RATE = 0.05
# If chance gives a row this many equals, any excess may come from dependence between the columns.
_MAX_CHANCE_EQUALS = 0.5
# So many columns often tell all rows apart, and the rest of a wide table then need no hashing.
_N_FIRST_COLUMNS = 25
_MAX_NEIGHBOUR_COLUMNS = 40
# In a column with so few values, none is taken to be rarer than an equal share.
_MAX_COARSE_VALUES = 20
# A larger table is searched in full only if a part of about this size holds copies.
_TRIAL_ROWS = 20_000
_HEAD_ROWS = 1000


def with_copies_as_groups(table: Table, outcome: Any = None) -> Table:
    """The table with each row and its copies as a group. Given groups hold their copies already.

    Rows that differ in the `outcome`, a value for each row, are repeated trials and no copies.
    """
    if table.groups is not None:
        return table
    compared = table if outcome is None else _with_outcome_columns(table, outcome)
    if table.n_rows > 2 * _TRIAL_ROWS and copy_numbers(_part_with_its_copies(compared)) is None:
        return table
    return replace(table, groups=copy_numbers(compared))


def note_on_copies(table: Table) -> str:
    """The line for a table whose groups are rows with their copies."""
    n_copies = table.n_rows - len(pd.unique(table.groups))
    return (
        f"{n_copies:,} of the {table.n_rows:,} rows "
        f"{'is a copy' if n_copies == 1 else 'are copies'}"
        " of others. A row and its copies count as one in splits, tests and intervals."
    )


def _with_outcome_columns(table: Table, outcome: Any) -> Table:
    parts = [outcome[name] for name in outcome.dtype.names] if outcome.dtype.names else [outcome]
    # No column's name starts with a null character.
    data = {f"\0{index}": part.astype(np.float64) for index, part in enumerate(parts)}
    columns = (Column(name, "interval") for name in data)
    return replace(table, columns=(*table.columns, *columns), data={**table.data, **data})


def _part_with_its_copies(table: Table) -> Table:
    """Rows chosen by their value in the most varied column, which their copies share."""
    name = max(table.data, key=lambda name: len(pd.unique(table[name][:_HEAD_ROWS])))
    hashes = pd.util.hash_array(table[name])
    is_low = hashes < np.uint64(2**64 * _TRIAL_ROWS // table.n_rows)
    return table.take(np.flatnonzero(is_low | (hashes == hashes.min())))


def copy_numbers(table: Table) -> IntVector | None:
    """A number for each row that only its copies share, or None if the table has no copies.

    The equals that chance gives a row are taken as Poisson. Rows with more than that are copies,
    under Benjamini and Hochberg's control of the false discovery rate.
    """
    hashes = np.zeros(table.n_rows, np.uint64)
    for index, column in enumerate(table.columns):
        hashes += _cell_hashes(table[column.name], index)
        if index + 1 == _N_FIRST_COLUMNS and len(pd.unique(hashes)) == table.n_rows:
            return None
    patterns, distinct = pd.factorize(hashes)
    if len(distinct) == table.n_rows or not table.columns:
        return None
    counts = np.bincount(patterns)
    firsts = np.empty(len(distinct), np.intp)
    firsts[patterns[::-1]] = np.arange(table.n_rows)[::-1]
    repeated = np.flatnonzero(counts > 1)
    expected = _chance_equals(table.take(firsts), distinct, counts, repeated)
    p_values = scipy.special.pdtrc(counts[repeated] - 2, expected)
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
        shares = np.maximum(shares, _least_share(codes))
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


def _least_share(codes: IntVector) -> float:
    """The share of a value that no other row has: Good and Turing's estimate (Good 1953)."""
    counts = np.bincount(codes)
    if len(counts) <= _MAX_COARSE_VALUES:
        return 1 / len(counts)
    n_once = np.count_nonzero(counts == 1)
    n_twice = np.count_nonzero(counts == 2)
    return min(float(2 * n_twice / max(int(n_once), 1)), 1.0) / len(codes)


def _cell_hashes(values: np.ndarray, column_index: int) -> np.ndarray:
    """Their sum over the columns tells rows apart."""
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    return np.asarray(pd.util.hash_array(pd.util.hash_array(bits) + np.uint64(column_index + 1)))
