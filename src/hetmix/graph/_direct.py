"""Test each edge given all other columns, on a sample of the rows."""

import numpy as np
from scipy import linalg, sparse, special
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from hetmix._space import Block, cells_of
from hetmix._table import Table, TrainingData, sample_rows
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector
from hetmix.graph._evidence import q_values
from hetmix.graph._nodes import Nodes

# The most rows in the sample.
_MAX_ROWS = 10_000
# The sample is never cut below this many rows.
_MIN_ROWS = 4000
# Within those limits, the sample has about this many values (rows times nodes).
_MAX_CELLS = 500_000
# In a large table every pair passes a test, so an edge also needs this partial correlation.
_MIN_CORRELATION = 0.08
# With more nodes than this, nonlinear terms would cost much time and most of the tests' power.
_MAX_NONLINEAR_NODES = 600


def graph_sample(rows: TrainingData, nodes: Nodes) -> Table:
    """A fixed random sample of the rows, which is smaller for a wide table."""
    size = np.clip(_MAX_CELLS // max(nodes.space.width, 1), _MIN_ROWS, _MAX_ROWS)
    return sample_rows(rows.tables, int(size), 0)


def direct_edges(dense: FloatMatrix, nodes: Nodes, rows: TrainingData, level: float) -> BoolArray:
    """A mask of the edges in `dense` that hold given the other columns.

    `level` is the false discovery rate. Near-copies hide each other's edges, so where dropping
    edges would cut a column off from all that it depends on, the strongest edge across the cut
    stays.
    """
    kept = np.zeros(dense.shape, bool)
    sample = graph_sample(rows, nodes)
    weights = sample.row_weights() * rows.count.effective / rows.count.total
    component = connected_components(sparse.csr_array(dense), directed=False)[1]
    for label in np.flatnonzero(np.bincount(component) > 2):
        inside = np.flatnonzero(component == label)
        degree = 3 if np.isin(nodes.space.owners, inside).sum() <= _MAX_NONLINEAR_NODES else 1
        bases = [_basis(nodes.space.blocks[j], sample, weights, degree) for j in inside]
        p_values, sizes = _partial_tests(bases, weights, sample.groups)
        first, second = np.nonzero(np.triu(dense[np.ix_(inside, inside)]))
        passes = q_values(p_values[first, second], any_dependence=True) <= level
        passes &= sizes[first, second] >= _MIN_CORRELATION
        kept[inside[first[passes]], inside[second[passes]]] = True
    costs = np.where(kept, 1, np.triu(dense > 0) * (3 - dense / (dense.max() or 1)))
    kept |= minimum_spanning_tree(sparse.csr_array(costs)).toarray() > 0
    return np.asarray(kept | kept.T)


def design_effects(parts: list[FloatMatrix], groups: IntVector, sampled: float = 1) -> FloatMatrix:
    """The factor by which groups widen the variance of two centred blocks' covariance.

    It is 1 + m ρ_s ρ_t (Moulton 1990), where a row has m others in its group, and ρ is a block's
    largest correlation between two such rows. The rows are the share `sampled` of the table.
    """
    codes = np.unique(groups, return_inverse=True)[1]
    n_rows = len(groups)
    n_pairs = (np.bincount(codes) ** 2).sum() - n_rows
    if n_pairs == 0:
        return np.ones((len(parts), len(parts)))
    members = sparse.csr_array((np.ones(n_rows), (codes, np.arange(n_rows))))
    intraclass = []
    for part in parts:
        sums = members @ part
        gram = part.T @ part
        between, whole = (
            np.linalg.eigvalsh(m).max(initial=0) for m in (sums.T @ sums - gram, gram)
        )
        intraclass.append(min(between / n_pairs / max(whole / n_rows, 1e-300), 1))
    return np.asarray(1 + n_pairs / n_rows / sampled * np.outer(intraclass, intraclass))


def _basis(
    block: Block, sample: Table, weights: FloatVector, degree: int
) -> tuple[FloatMatrix, BoolArray]:
    """An orthonormal basis of functions of a column, and a mask of the rows that have a value.

    The functions are 0 where the value is missing. Nodes are flat in a number's tails, and what
    they lose there would pass for a direct edge. So a number's linear term is its normal score, and
    its nonlinear terms use its rank, whose tails are too short to mislead.
    """
    cells = cells_of(block, sample)
    present = np.ones(sample.n_rows, bool)
    if block.has_missing:
        present = cells[:, -1] < 0
        cells = cells[:, :-1]
    row_shares = weights[present] / (weights[present].sum() or 1)
    cells = cells[present]
    if block.has_knots:
        codes = np.unique(sample[block.column][present], return_inverse=True)[1]
        shares = np.bincount(codes, row_shares)
        ranks = np.cumsum(shares) - shares / 2
        scores = special.ndtri(ranks)[codes]
        ranks = 2 * ranks[codes] - 1
        powers = np.array([scores, ranks**2, ranks][:degree]).T
        has_cycles = any(c.is_date and c.name == block.column for c in sample.columns)
        cells = np.column_stack([cells, scores]) if has_cycles else powers
    cells = cells - row_shares @ cells
    variances, axes = np.linalg.eigh((cells.T * row_shares) @ cells)
    varies = variances > 1e-9 * max(variances.max(initial=0), 1e-3)
    cells = cells @ (axes[:, varies] / np.sqrt(variances[varies]))
    if block.has_knots and varies.any():  # rotate so that the linear term comes first, unmixed
        cells = cells @ np.linalg.svd((row_shares * scores @ cells)[:, None])[0]
    basis = np.zeros((sample.n_rows, max(varies.sum(), 1)))
    basis[present, : varies.sum()] = cells
    return basis, present


def _partial_tests(
    bases: list[tuple[FloatMatrix, BoolArray]], weights: FloatVector, groups: IntVector | None
) -> tuple[FloatMatrix, FloatMatrix]:
    """For each pair, a p-value and the root of its summed squared partial canonical correlations.

    Each entry is divided by a variance that is taken from the residuals' products, so that rare
    levels and unequal spread give no false edges.
    """
    widths = np.array([basis.shape[1] for basis, _ in bases])
    starts = np.cumsum(widths) - widths
    n_rows = weights.sum()
    slices = [slice(start, start + width) for start, width in zip(starts, widths, strict=True)]
    roots = np.sqrt(weights / n_rows)
    points = np.hstack([b for b, _ in bases])
    present = np.array([p for _, p in bases], float)
    points *= roots[:, None]
    # Each correlation is over the rows that have both values, so that a column with missing values
    # still accounts for all that passes through it.
    spreads = np.sqrt(np.maximum((present @ points**2).repeat(widths, 0), 1e-12))
    shares = np.maximum(present @ roots**2, 1 / n_rows).repeat(widths)
    correlations = points.T @ points / spreads / spreads.T
    precision = _ridge_inverse(correlations, 1e-4 + (len(shares) / n_rows) ** 2)
    whiteners = [_inverse_root(precision[part, part]) for part in slices]
    for part, whitener in zip(slices, whiteners, strict=True):
        precision[:, part] = precision[:, part] @ whitener
    residuals = points / shares @ precision
    for part, whitener in zip(slices, whiteners, strict=True):
        precision[part] = whitener @ precision[part]

    squares = residuals**2
    variances = np.maximum(squares.T / roots**2 @ squares, np.outer(*[squares.sum(0)] * 2)) + 1e-300
    variances /= max(n_rows - len(shares), n_rows / 2)

    def by_pair(cells: FloatMatrix) -> FloatMatrix:
        return np.asarray(np.add.reduceat(np.add.reduceat(cells, starts), starts, axis=1))

    statistics = by_pair(precision**2 / variances)
    if groups is not None:
        statistics /= design_effects([residuals[:, part] for part in slices], groups)
    sizes = np.sqrt(np.maximum(by_pair(precision**2 - variances), 0))
    return special.chdtrc(np.outer(widths, widths), statistics), sizes


def _ridge_inverse(covariance: FloatMatrix, ridge: float) -> FloatMatrix:
    """(covariance + ridge · I)⁻¹, with the ridge raised until that is safely positive definite.

    Pairwise-complete covariances need not be positive definite themselves.
    """
    identity = np.eye(len(covariance))
    while linalg.lapack.dpotrf(covariance + ridge / 2 * identity, overwrite_a=True)[1]:
        ridge *= 4
    return np.asarray(np.linalg.inv(covariance + ridge * identity))


def _inverse_root(matrix: FloatMatrix) -> FloatMatrix:
    values, axes = np.linalg.eigh(matrix)
    return np.asarray((axes / np.sqrt(values)) @ axes.T)
