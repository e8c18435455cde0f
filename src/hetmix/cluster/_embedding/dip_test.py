"""Whether clusters are real: is there a sparse stretch between any two of them?

k-means cuts any cloud into parts, and often the same parts each time, so neither a score nor
stability can tell. But every straight projection of one population (of a log-concave density,
such as the normal or the uniform) has a single peak. A dip between two peaks shows several.
The test looks at the columns as they are, since an embedding's bends can make peaks of their own.
"""

from collections.abc import Collection, Iterator
from itertools import combinations

import numpy as np
from scipy import special

from hetmix._space import AxesBlock
from hetmix._table import Column, Table
from hetmix._utils import FloatMatrix, FloatVector, IntVector

_LEVEL = 0.05
# A dip counts if it has at most this share of the density at the lower of the peaks beside it.
_DEPTH = 0.85
_MAX_PAIRS = 45
_MAX_LEVELS = 64


def has_valley(
    sample: Table,
    labels: IntVector,
    linked: Collection[str],
    n_effective: float,
    seed: int,
    composed: Collection[AxesBlock] = (),
) -> bool:
    """Test the lines between cluster means, over the `linked` columns, that depend on others.

    With no such columns, only a numeric column's own modes can be clusters. Levels alone are
    separate by their nature, and prove nothing. A text or a vector, `composed`, counts by its
    principal components.
    """
    weights = sample.row_weights()
    weights = weights * min(n_effective / weights.sum(), _evidence_per_weight(sample))
    random = np.random.default_rng(seed)
    taken = {name for block in composed for name in block.inputs}
    plain = [c for c in sample.columns if c.name not in taken]
    parts = {c.name: _linear(sample, c, random) for c in plain}
    parts |= {block.column: _components(block.values(sample), random) for block in composed}
    # A word is there or not, so a text has modes by its nature, as levels do.
    vectors = [block.column for block in composed if block.is_vector]
    numeric = [c.name for c in plain if c.has_numbers] + vectors
    lines = [parts[name][:, 0] for name in numeric if not linked or name in linked]
    p_values = [_least_p_value([(line, weights) for line in lines])]
    if linked:
        points = np.hstack([part for name, part in parts.items() if name in linked])
        p_values.append(_least_p_value(list(_between_means(points, labels, weights))))
    return min(p_values) * len(p_values) < _LEVEL


def _evidence_per_weight(sample: Table) -> float:
    """A weight is a count of rows at most; in a large sample, rows themselves are the limit."""
    weights = sample.row_weights()
    return 1.0 if sample.n_rows < 1000 else float(weights.sum() / (weights @ weights))


def _linear(sample: Table, column: Column, random: np.random.Generator) -> FloatMatrix:
    """A column as one-hot levels, or as z-scores with the steps of rounding or rank smoothed."""
    values, are_missing = sample[column.name], sample.is_missing(column.name)
    if column.has_items or are_missing.all():
        return np.zeros((sample.n_rows, 1))
    if column.is_nominal:
        codes, counts = np.unique(values, return_counts=True)
        common = codes[counts > (np.sort(counts)[-_MAX_LEVELS] if len(codes) > _MAX_LEVELS else 0)]
        return np.asarray(values[:, None] == common) * np.sqrt(2.0)
    present = values[~are_missing] / (np.abs(values[~are_missing]).max() or 1)
    present = np.clip(present, *np.quantile(present, [0.005, 0.995]))
    steps = np.diff(np.unique(present))
    if len(steps) == 0:
        return np.zeros((sample.n_rows, 1))
    line = np.empty(sample.n_rows)
    line[~are_missing] = present
    line[are_missing] = random.choice(
        present, are_missing.sum()
    )  # missing values at the mean would make a peak
    line += np.median(steps) * random.uniform(-0.5, 0.5, sample.n_rows)
    return np.asarray((line - line.mean()) / line.std())[:, None]


def _components(scores: FloatMatrix, random: np.random.Generator) -> FloatMatrix:
    """Scores with the first at a variance of 1. Missing ones are drawn, to make no peak."""
    are_missing = np.isnan(scores[:, 0])
    if are_missing.all():
        return np.zeros((len(scores), 1))
    scores[are_missing] = random.choice(scores[~are_missing], are_missing.sum())
    return np.asarray(scores / (scores[:, 0].std() or 1))


def _between_means(
    points: FloatMatrix, labels: IntVector, weights: FloatVector
) -> Iterator[tuple[FloatVector, FloatVector]]:
    """Rows projected on the line between two clusters' means, with their weights.

    Other clusters would fill the dip, so each line is also taken with only the rows on its side
    of them. That region is convex, which keeps the single peak of one population.
    """
    members = (labels[:, None] == np.unique(labels)) * weights[:, None]
    sizes = members.sum(0)
    points = points - np.average(points, axis=0, weights=weights)
    means = members.T @ points / sizes[:, None]
    # A row's own pull on its cluster's mean is taken out, or it would part them by itself.
    toward = points @ means.T - members * (points**2).sum(1)[:, None] / sizes
    nearness = toward - (means**2).sum(1) / 2
    for a, b in list(combinations(np.argsort(-sizes, kind="stable"), 2))[:_MAX_PAIRS]:
        line = toward[:, a] - toward[:, b]
        yield line, weights
        if len(sizes) > 2:
            middle = (means[a] + means[b]) / 2
            inside = (toward[:, a] + toward[:, b] - middle @ middle) / 2
            inside = inside >= np.delete(nearness, [a, b], axis=1).max(1)
            yield line[inside], weights[inside]


def _least_p_value(lines: list[tuple[FloatVector, FloatVector]]) -> float:
    return min((_dip(*line) * len(lines) for line in lines if len(line[0])), default=1.0)


def _dip(line: FloatVector, weights: FloatVector) -> float:
    """A p-value for the deepest window between two fuller ones, over a few window widths."""
    low, high = np.quantile(line, [0.005, 0.995])
    if not high - low > 1e-9:
        return 1.0
    n_cells, inside = 48, (line >= low) & (line <= high)
    cells = np.minimum((line[inside] - low) / (high - low) * n_cells, n_cells - 1).astype(np.intp)
    below = np.append(0, np.cumsum(np.bincount(cells, weights[inside], n_cells)))
    least = 1.0
    for width in (3, 6, 12):
        counts = below[width:] - below[:-width]
        left = np.maximum.accumulate(counts)[: -2 * width]
        right = np.maximum.accumulate(counts[::-1])[::-1][2 * width :]
        middle, peak = counts[width:-width], np.minimum(left, right)
        # Without a dip, the middle holds at least this share of its own and the peak's rows.
        p_values = special.betainc(np.maximum(peak, 1e-9), middle + 1, 1 / (1 + _DEPTH))
        least = min(least, float(p_values.min()) * (n_cells / width - 2))
    return least


def no_clusters_message(n_clusters: int, any_linked: bool, n_rows: float) -> str:
    if n_clusters == 1:
        return "The table shows no real clusters: its rows do not differ."
    if n_rows < 30:
        cause = "there are too few rows to tell clusters from chance"
    elif any_linked:
        cause = "its rows form one cloud, with no sparse stretch between the parts"
    else:
        cause = "its columns do not depend on each other"
    return (
        f"The table shows no real clusters: {cause}. Read the {n_clusters} clusters as a way to "
        "divide the rows, not as separate kinds."
    )
