"""Compare the clusters with a target that they were not made from."""

from typing import Any

import numpy as np

from hetmix._analysis.privacy import Pooled, has_enough_people, shown_numbers
from hetmix._report import TargetView, percent
from hetmix._stats import caps_for_tail
from hetmix._stream import Distribution
from hetmix._table import Column, Table
from hetmix._utils import FloatVector, IntVector

_MAX_CLASSES = 10


def compare_target(
    table: Table, column: Column, labels: IntVector, n_clusters: int, n_missing: int
) -> tuple[TargetView, dict[str, Any]]:
    """The report's section, and the figures for `summary.json`."""
    known = ~table.is_missing(column.name)
    weights = table.row_weights() * known
    if column.has_levels:
        pooled = Pooled.of(table, column, _MAX_CLASSES)
        n_shown = pooled.n_named + bool(pooled.shares(weights)[pooled.n_named])
        headings = pooled.names[:n_shown]
        score = _mutual_information(labels, np.maximum(table[column.name], 0), weights)
        figures = {"nmi": score}
        agreement = (
            f"Its agreement with the clusters (normalised mutual information) is {score:.2f}, "
            "where 0 means unrelated and 1 the same groups."
        )

        def cells(part: FloatVector) -> list[str]:
            return [percent(share) for share in pooled.shares(part)[:n_shown]]
    else:
        headings = ["Mean", "Lower quartile", "Median", "Upper quartile"]
        caps = caps_for_tail(Distribution.of(table[column.name], weights))
        numbers = np.nan_to_num(caps(table[column.name]) if caps else table[column.name])
        score = _variance_explained(labels, numbers / (np.abs(numbers).max() or 1), weights)
        figures = {"variance_explained": score}
        agreement = f"The clusters account for {percent(score)} of its variance"
        agreement += ", with its extreme values capped." if caps else "."

        def cells(part: FloatVector) -> list[str]:
            values = Distribution.of(table[column.name], part)
            numbers = [values.mean_and_sd()[0], *values.quantiles(np.arange(1, 4) / 4)]
            return shown_numbers(column, numbers)

    lines = []
    parts = {f"Cluster {label}": labels == label for label in range(n_clusters)}
    for name, rows in (parts | {"All": known}).items():
        is_enough = has_enough_people(table, weights * rows)
        shown = cells(weights * rows) if is_enough else ["–"] * len(headings)
        lines.append((name, int((rows & known).sum()), shown))
    view = TargetView(column.name, headings, lines, agreement, n_missing)
    return view, {"name": column.name, "n_missing": n_missing, **figures}


def _mutual_information(first: IntVector, second: IntVector, weights: FloatVector) -> float:
    """Normalised by the mean of the two entropies, as scikit-learn's is, but with row weights."""

    def entropy(codes: IntVector) -> float:
        shares = np.bincount(np.unique(codes, return_inverse=True)[1], weights)
        shares = shares[shares > 0] / shares.sum()
        return float(-shares @ np.log(shares))

    apart, joint = entropy(first) + entropy(second), entropy(first * (second.max() + 1) + second)
    return float(np.clip(2 * (apart - joint) / apart, 0, 1)) if apart > 0 else 0.0


def _variance_explained(labels: IntVector, values: FloatVector, weights: FloatVector) -> float:
    if not weights.any():
        return 0.0
    values = values - np.average(values, weights=weights)
    sizes, sums = np.bincount(labels, weights), np.bincount(labels, weights * values)
    total = weights @ values**2
    return float((sums[sizes > 0] ** 2 / sizes[sizes > 0]).sum() / total) if total > 0 else 0.0
