import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

from hetmix.graph._top_eigenpairs import _iterated, highest


def with_spectrum(leading, size, seed=0):
    random = np.random.default_rng(seed)
    axes = np.linalg.qr(random.normal(size=(size, size)))[0]
    matrix = axes * np.append(leading, random.uniform(-1, 1, size - len(leading))) @ axes.T
    return (matrix + matrix.T) / 2


def check(matrix, n, n_with_ties):
    values, vectors = highest(matrix, n, 1e-8)
    values, vectors = values[:n_with_ties], vectors[:, :n_with_ties]
    assert_allclose(values, np.linalg.eigvalsh(matrix)[::-1][:n_with_ties], atol=1e-11)
    assert_allclose(matrix @ vectors, vectors * values, atol=1e-11)
    assert_allclose(vectors.T @ vectors, np.eye(n_with_ties), atol=1e-11)


@pytest.mark.parametrize(
    ("leading", "n_with_ties"),
    [([9, 7, 5, 3], 3), ([9, 9, 9, 3], 3), ([9, 7, 5, 5, 5], 5), ([], 3)],
    ids=["apart", "repeated", "tied beyond the cut", "crowded"],
)
def test_a_large_matrix_gives_what_the_direct_way_does(leading, n_with_ties):
    check(with_spectrum(leading, 520), 3, n_with_ties)


def test_iterating_is_trusted_only_if_nothing_else_comes_near():
    assert_allclose(_iterated(with_spectrum([9, 7, 5], 520), 2, 1e-8)[0], [7, 9])
    assert _iterated(with_spectrum([9, 7, 7], 520), 2, 1e-8) is None


def test_ties_between_unconnected_parts_are_kept_whole():
    parts = [with_spectrum([9, 5], 510), with_spectrum([7, 5, 5], 9), [[5.0]], np.zeros((3, 3))]
    order = np.random.default_rng(0).permutation(523)
    check(linalg.block_diag(*parts)[order][:, order], 3, 6)
