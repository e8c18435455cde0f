"""Choose the columns to embed, where a graph of all of them would be too large."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from hetmix._space import Space
from hetmix._table import Column, TrainingData, sample_rows
from hetmix._utils import FloatVector, IntVector, spans, stage, track, warn
from hetmix.graph import MAX_LEVELS, NODE_BINS, node_space

# A memory bound: the sample has about this many values, and a band of its covariance a tenth.
_VALUES = 20_000_000
# The least size of the sample, however wide the table is.
_MIN_ROWS = 200
# The significance level: about the share of independent columns that are taken as dependent.
_LEVEL = 0.01


def screened(
    rows: TrainingData, max_nodes: int, column_weights: Mapping[str, float]
) -> TrainingData:
    """The training data, cut down to columns with at most `max_nodes` nodes (at least one column).

    Columns that depend on another come first. Both they and the rest are thinned evenly: keeping
    only the strongest would lose all patterns but one, or make a pattern of noise.
    """
    if sum(map(_most_nodes, rows.layout.columns)) <= max_nodes:
        return rows
    with stage("Counting levels and bins"):
        space = Space(tuple(block for block in node_space(rows).blocks if block.width))
    if space.width <= max_nodes or len(space.blocks) == 1:
        return rows
    strongest, mean = _links(space, rows)
    widths = np.array([block.width for block in space.blocks])
    # Both columns of a pair get the same score. Break the tie by mean score, not column order.
    order = np.lexsort((-mean, -strongest.round(6)))
    linked = order[strongest[order] > -special.ndtri(_LEVEL / len(order))]
    emphasis = np.array([max(column_weights.get(n, 1) for n in b.inputs) for b in space.blocks])
    upweighted = order[emphasis[order] > np.median(emphasis)]
    queue = np.concatenate([upweighted, _spread(linked), _spread(order)])
    first_occurrences = np.unique(queue, return_index=True)[1]
    queue = queue[np.sort(first_occurrences)]
    n_fitting = np.count_nonzero(np.cumsum(widths[queue]) <= max_nodes)
    kept = queue[: max(n_fitting, 1)]

    names = {name for index in kept for name in space.blocks[index].inputs}
    warn(
        f"The table has {space.width:,} levels and bins, and an embedding takes {max_nodes:,}, so "
        f"it uses {len(names):,} of the {len(rows.layout.columns):,} columns. First come those "
        f"that clearly depend on another: {np.isin(linked, kept).sum():,} of {len(linked):,}. To "
        "change that, leave out columns yourself, or raise GraphSpectralEmbedding's max_nodes."
    )
    return rows.select([name for name in rows.layout.features if name in names])


def _most_nodes(column: Column) -> int:
    """A cheap upper bound on a column's nodes, including those for missing and pooled levels."""
    if column.has_items or column.is_date:
        return MAX_LEVELS
    return NODE_BINS + 1 if column.has_numbers else min(len(column.levels), MAX_LEVELS) + 2


def _spread(items: IntVector) -> IntVector:
    """The items reordered so that every prefix is spread evenly over the original order."""
    golden_ratio = (1 + np.sqrt(5)) / 2
    return items[np.argsort(np.arange(len(items)) * golden_ratio % 1)]


def _links(space: Space, rows: TrainingData) -> tuple[FloatVector, FloatVector]:
    """Each column's highest and mean normal score for dependence on another.

    Without dependence, n ‖C_st‖² is a weighted sum of χ² variables. It is matched on two moments
    and made normal by a cube root (Wilson and Hilferty 1931).
    """
    sample = sample_rows(rows.tables, max(_VALUES // space.width, _MIN_ROWS), 0)
    shares = sample.row_weights() / sample.row_weights().sum()
    is_whole = sample.n_rows == rows.count.n_rows
    n_rows = rows.count.effective if is_whole else 1 / (shares @ shares)
    nodes = space.transform(sample)
    slices = space.slices
    nodes -= shares @ nodes
    nodes *= np.sqrt(shares)[:, None]
    covariances = [nodes[:, part].T @ nodes[:, part] for part in slices]
    traces = np.array([max(np.trace(block), 1e-100) for block in covariances])
    degrees_of_freedom = np.maximum(
        traces**2 / [max((block**2).sum(), 1e-200) for block in covariances], 1
    )

    starts = np.array([part.start for part in slices])
    n_columns = len(slices)
    strongest = np.full(n_columns, -np.inf)
    total = np.zeros(n_columns)
    bands = spans(n_columns, max(_VALUES // 10 * n_columns // space.width**2, 16))
    for band in track(bands, "Screening the columns", len(bands)):
        # Scores are symmetric, so a band is compared only with the columns up to its own end.
        first = starts[band.start]
        last = slices[band.stop - 1].stop
        compared = slice(band.stop)
        squares = nodes[:, first:last].T @ nodes[:, :last]
        squares = Space(space.blocks[band]).sum_by_column(np.square(squares, out=squares))
        squares = np.add.reduceat(squares, starts[compared], axis=1)
        np.fill_diagonal(squares[:, band], 0)
        variance = 2 / 9 / np.outer(degrees_of_freedom[band], degrees_of_freedom[compared])
        roots = np.cbrt(n_rows * squares / np.outer(traces[band], traces[compared]))
        scores = (roots - 1 + variance) / np.sqrt(variance)
        for columns, column_scores in (
            (band, scores),
            (slice(band.start), scores[:, : band.start].T),
        ):
            strongest[columns] = np.maximum(strongest[columns], column_scores.max(1))
            total[columns] += column_scores.sum(1)
    return strongest, total / n_columns
