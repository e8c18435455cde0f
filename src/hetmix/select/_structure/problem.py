"""What `StructureSelector` fits: its targets, its pool of columns, and its smooth penalties."""

from dataclasses import replace

import numpy as np
from scipy import linalg, sparse

from hetmix._space import Space, model_space
from hetmix._stats import caps_for_tail
from hetmix._stream import Whole
from hetmix._table import OrdinalOutcome, Outcome, TrainingData, has_exposure, sample_rows
from hetmix._utils import FloatMatrix, FloatVector, IntVector, warn
from hetmix.graph import FeatureGraph
from hetmix.linear import (
    Edges,
    Structure,
    Sums,
    Training,
    class_weights,
    target_distribution,
    with_caps,
)

# The ridge penalty. Like the other two smooth penalties, its unit is the information in one row.
RIDGE = 10.0
# The pool has a coordinate for every four rows of the table, within these limits.
_POOL = 1000, 2400
# A memory bound: a streamed table is screened on a sample of about this many values.
_SCREENED_CELLS = 10_000_000
# The most levels of a column that get their own coordinate.
_MAX_LEVELS = 64
# The most spectral coordinates that serve as targets when there is no y.
_MAX_COMPONENTS = 8
# A spectral coordinate is left out if its eigenvalue is below this share of the first.
_MIN_EIGENVALUE = 0.1


def squared_training(rows: TrainingData, outcome: Outcome) -> Training:
    """Least squares on the target, or on its classes' indicators, at a total variance of 1.

    Ordered classes count by their mid-ranks, which give the score test of proportional odds.
    """
    # Caps would take more from short exposures, and so favour the columns that go with those.
    may_cap = outcome.is_numeric and not has_exposure(rows)
    caps = caps_for_tail(target_distribution(rows)) if may_cap else None
    if caps:
        rows = with_caps(rows, caps)
    training = Training.of(rows, outcome)
    if training.targets is not None:
        return training
    corners = linalg.helmert(len(outcome.classes)).T
    shares = class_weights(rows, outcome) / rows.count.total
    if isinstance(outcome, OrdinalOutcome):
        by_rank = np.bincount(outcome.ranks, shares)
        corners = (by_rank.cumsum() - by_rank / 2)[outcome.ranks, None]
    corners -= shares @ corners
    corners /= np.sqrt(shares @ (corners**2).sum(1))
    return replace(training, targets=lambda table: corners[table.outcome])


def in_memory(training: Training) -> Training:
    """The training data in memory, sampled if need be, to screen a table too wide for its sums."""
    rows = training.rows
    if isinstance(rows.tables, Whole):
        return training
    sample = sample_rows(rows.tables, max(_SCREENED_CELLS // len(rows.layout.columns), 1000), 0)
    if sample.n_rows < rows.count.n_rows:
        warn(f"The columns are first screened on a sample of {sample.n_rows:,} rows.")
    count = rows.count.like(sample.n_rows, sample.weights)
    return replace(training, rows=replace(rows, tables=Whole(sample), count=count))


def pool_size(rows: TrainingData) -> int:
    return int(np.clip(rows.count.effective / 4, *_POOL))


def selection_space(rows: TrainingData) -> Space:
    """The space in which columns are tested: fewer bins than a model's, since each costs power."""
    # A fold takes the bins of all rows. The scores of words come from the target, so not those.
    if rows.whole is not None and not any(column.has_items for column in rows.layout.columns):
        rows = rows.whole
    n_numbers = sum(column.has_numbers for column in rows.layout.columns)
    most = np.clip(_POOL[0] // max(n_numbers, 1), 4, 16)
    n_bins = int(np.clip(0.7 * np.cbrt(rows.count.effective), 2, most))
    return model_space(rows, n_bins, max_levels=_MAX_LEVELS)


def pool_of(space: Space, ranked: IntVector, most_coordinates: int, fewest: int) -> IntVector:
    """The first of the ranked blocks that fit in so many coordinates, in the space's order."""
    widths = np.cumsum([space.blocks[block].width for block in ranked])
    return np.sort(ranked[: max(np.count_nonzero(widths <= most_coordinates), fewest)])


def block_weights(space: Space, graph: FeatureGraph) -> sparse.csr_array:
    """The graph's edges between the space's blocks."""
    places = {name: index for index, name in enumerate(graph.columns)}
    pairs = [(index, places[name]) for index, name in enumerate(space.columns) if name in places]
    rows, columns = np.reshape(pairs, (-1, 2)).astype(np.intp).T
    chosen = sparse.csr_array(
        (np.ones(len(rows)), (rows, columns)), (len(space.blocks), len(places))
    )
    return sparse.csr_array(chosen @ sparse.csr_array(graph.weights) @ chosen.T)


def smooth_penalties(
    structure: Structure, graph: FeatureGraph, smoothness: float, graph_weight: float
) -> sparse.csr_array:
    """The matrix of ridge + smoothness·Σ (w_b+1 - w_b)² + graph_weight·wᵀΔw."""
    space = structure.space
    lower = [np.zeros(0, np.intp)]
    for block, part in space:
        # A date's cycles follow its bins, and are not neighbours in that sense.
        if block.is_ordered and not block.needs_rows:
            lower.append(np.arange(part.start, part.stop - 1 - block.has_missing))
    bins = np.concatenate(lower)
    neighbours = Edges(np.column_stack([bins, bins + 1]), np.full(len(bins), float(smoothness)))
    matrix = RIDGE * sparse.eye_array(space.width) + neighbours.laplacian(space.width)
    if graph_weight > 0:
        matrix = matrix + graph_weight * structure.edges(graph).laplacian(space.width)
    return sparse.csr_array(matrix)


def spectral_map(space: Space, sums: Sums, weights: FloatMatrix) -> FloatMatrix:
    """The θ that gives the rows' leading spectral coordinates, at a total variance of 1.

    They are those of the matrix whose block for two joined columns is their covariance, scaled
    to the weight of their edge. Each coordinate's variance is in proportion to its eigenvalue.
    """
    mean, covariance = moments(sums)
    owners = np.ix_(space.owners, space.owners)
    norms = np.sqrt(space.sum_by_column(space.sum_by_column(covariance**2).T))
    adjacency = covariance * (weights / np.maximum(norms, 1e-9))[owners]
    first = max(space.width - _MAX_COMPONENTS, 0)
    values, vectors = linalg.eigh(adjacency, subset_by_index=[first, space.width - 1])
    is_kept = values >= _MIN_EIGENVALUE * values[-1]
    values = np.maximum(values[is_kept], 1e-300)
    vectors = vectors[:, is_kept]
    variances = np.maximum((vectors * (covariance @ vectors)).sum(0), 1e-12)
    vectors = vectors * np.sqrt(values / values.sum() / variances)
    return np.vstack([-mean @ vectors, vectors])


def with_targets(sums: Sums, theta: FloatMatrix) -> Sums:
    """The sums for the targets Xθ."""
    cross = sums.gram @ theta
    return Sums(sums.gram, cross, theta.T @ cross)


def moments(sums: Sums) -> tuple[FloatVector, FloatMatrix]:
    """The mean and the covariance of the coordinates."""
    mean = sums.gram[0, 1:] / sums.weight
    return mean, sums.gram[1:, 1:] / sums.weight - np.outer(mean, mean)
