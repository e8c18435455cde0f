"""Compare the clusters with a target that they were not made from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.privacy import Pooled, has_enough_people, shown_numbers
from hetmix._analysis.trial_survival import survival_by
from hetmix._report import Listing, Paragraph, Part, percent
from hetmix._stats import caps_for_tail
from hetmix._stream import Distribution
from hetmix._table import Column, Table, may_be_summarised, safe_parts
from hetmix._utils import FloatVector, IntVector, count, unique_names

_MAX_CLASSES = 10
_AMOUNTS = ((0.5, "a lot"), (0.1, "something"), (0.02, "little"), (0, "next to nothing"))
_HELD_OUT = "The target was held out, and played no part in dividing the rows."


@dataclass(frozen=True)
class Comparison:
    """Parts of the report, one sentence for its first screen, and `figures` for the summary."""

    parts: list[Part]
    finding: str
    figures: dict[str, Any]


def compare_survival(
    table: Table, column: Column, labels: IntVector, names: list[str], n_missing: int, word: str
) -> Comparison:
    titles = [f"{label}: {name}" for label, name in enumerate(names)]
    parts, finding, figures = survival_by(table, labels, titles, word, column.name)
    figures = {"name": column.name, "n_missing": n_missing, **figures}
    return Comparison([Paragraph(f"{_HELD_OUT} {finding}"), *parts], finding, figures)


def compare_target(
    table: Table, column: Column, labels: IntVector, names: list[str], n_missing: int
) -> Comparison:
    known = ~table.is_missing(column.name)
    weights = table.row_weights() * known
    if column.has_levels:
        pooled = Pooled.of(table, column, _MAX_CLASSES)
        n_shown = pooled.n_named + bool(pooled.shares(weights)[pooled.n_named])
        headings = pooled.names[:n_shown]
        score = _mutual_information(labels, np.maximum(table[column.name], 0), weights)
        figures: dict[str, Any] = {"nmi": score}
        amount = next(words for least, words in _AMOUNTS if score >= least)
        finding = f"They tell {amount} about {column.name} "
        finding += f"(normalised mutual information {score:.2f} of 1)."

        def measure(part: FloatVector) -> tuple[Any, list[str]]:
            shares = pooled.shares(part)[:n_shown]
            return shares, list(map(percent, shares))
    else:
        headings = ["Mean", "Lower quartile", "Median", "Upper quartile"]
        caps = caps_for_tail(Distribution.of(table[column.name], weights))
        numbers = np.nan_to_num(caps(table[column.name]) if caps else table[column.name])
        score = _variance_explained(labels, numbers / (np.abs(numbers).max() or 1), weights)
        figures = {"variance_explained": score}
        finding = f"They account for {percent(score)} of the variance of {column.name}"
        finding += ", with its extreme values capped." if caps else "."

        def measure(part: FloatVector) -> tuple[Any, list[str]]:
            values = Distribution.of(table[column.name], part)
            numbers = [values.mean_and_sd()[0], *values.quantiles(np.arange(1, 4) / 4)]
            return numbers, shown_numbers(column, numbers)

    lines, shown = [], []
    members = {f"{label}: {name}": labels == label for label, name in enumerate(names)}
    is_shown = np.array(
        [has_enough_people(table, weights * rows) for rows in (*members.values(), known)]
    )
    if column.has_numbers:
        is_shown &= [
            may_be_summarised(table, table[column.name], weights * r)
            for r in (*members.values(), known)
        ]
    is_shown[:-1] = safe_parts(table, np.where(weights > 0, labels, -1), is_shown[:-1])
    for (name, rows), may_show in zip((members | {"All": known}).items(), is_shown, strict=True):
        values, cells = [np.nan] * len(headings), ["–"] * len(headings)
        if may_show:
            values, cells = measure(weights * rows)
        size = int((rows & known).sum())
        lines.append([name, size, *values])
        shown.append([name, f"{size:,}", *cells])
    text = f"{_HELD_OUT} {finding}"
    if n_missing:
        text += f" It is missing in {count(n_missing, 'row')}, left out here."
    by_cluster = Listing(
        "target_by_cluster",
        pd.DataFrame(lines, columns=unique_names(["cluster", "rows", *headings])),
        pd.DataFrame(shown, columns=unique_names(["", "Rows", *headings])),
    )
    figures = {"name": column.name, "n_missing": n_missing, **figures}
    return Comparison([Paragraph(text), by_cluster], finding, figures)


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
