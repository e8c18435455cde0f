"""Test, for every pair of columns, whether a block of a matrix is more than noise."""

import numpy as np
from scipy import special

from hetmix._utils import FloatMatrix, FloatVector, spans
from hetmix.graph._nodes import Nodes

# The test has a dozen intermediate results for each pair, which should not all exist at once.
_COLUMNS_AT_ONCE = 32


def block_squares(nodes: Nodes, matrix: FloatMatrix) -> FloatMatrix:
    """For each pair of columns, the sum of the squares of `matrix` between their nodes."""
    by_row = np.empty((len(nodes.space.blocks), len(matrix)))
    for sums, part in zip(by_row, nodes.space.slices, strict=True):
        np.einsum("ij,ij->j", matrix[part], matrix[part], out=sums)
    return np.asarray(nodes.space.sum_by_column(by_row.T))


def pair_evidence(
    nodes: Nodes, estimate: FloatMatrix, spreads: list[FloatMatrix], n_rows: FloatMatrix
) -> tuple[FloatMatrix, FloatMatrix]:
    """P-values for the blocks of `estimate`, and the share of each that noise would explain.

    Without dependence, block (s, t) has covariance spreads[s] ⊗ spreads[t] / n. So n times its
    squared norm is a weighted sum of χ² variables, whose tail is matched on three cumulants
    (Pearson 1959). That is optimistic for rare events, where one coincidence looks like much;
    Bennett's function brings such pairs back to their Poisson tail.
    """
    spectra = [np.linalg.eigvalsh(spread).clip(0) for spread in spreads]
    varies = np.array([spectrum.sum() > 1e-12 for spectrum in spectra], dtype=bool)
    spectra = [s if live else np.ones(1) for s, live in zip(spectra, varies, strict=True)]
    sums = [np.array([(spectrum**power).sum() for spectrum in spectra]) for power in (1, 2, 3)]
    largest = np.array([spectrum.max() for spectrum in spectra])

    squares = block_squares(nodes, estimate)
    p_values = np.ones_like(squares)
    noise = np.empty_like(squares)
    for band in spans(len(squares), _COLUMNS_AT_ONCE):
        first, second, third = (np.outer(part[band], part) for part in sums)
        observed = np.maximum(n_rows[band] * squares[band], first)
        excess = observed - first
        noise[band] = first / observed
        correlation = np.sqrt(excess / n_rows[band] / np.outer(largest[band], largest))
        u = np.maximum(np.outer(nodes.spikiness[band], nodes.spikiness) * correlation, 1e-4)
        excess *= 2 * ((1 + u) * np.log1p(u) - u) / u**2

        freedom = second**3 / third**2
        is_tested = np.outer(varies[band], varies) & (excess > 0)
        statistic = freedom + excess * np.sqrt(freedom / second)
        p_values[band][is_tested] = special.chdtrc(freedom[is_tested], statistic[is_tested])
    np.fill_diagonal(p_values, 1)
    return p_values, noise


def q_values(p_values: FloatVector, *, any_dependence: bool = False) -> FloatVector:
    """The least false discovery rate at which each test passes (Benjamini and Hochberg 1995).

    With `any_dependence`, it holds however the tests are correlated (Benjamini and Yekutieli 2001).
    SciPy has the same, but `scipy.stats` takes longer to import than a graph takes to learn.
    """
    order = np.argsort(p_values)
    ranks = np.arange(1, len(order) + 1)
    scaled = p_values[order] * (len(order) / ranks)
    if any_dependence:
        scaled *= (1 / ranks).sum()
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return np.minimum(adjusted, 1)
