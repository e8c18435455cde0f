"""Cut numeric columns where a decision tree on each alone would (Gorishniy et al. 2022)."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from hetmix._space import between
from hetmix._table import Table, TrainingData
from hetmix._utils import FloatMatrix, FloatVector, in_threads
from hetmix.encode._target_sums import TargetRule, TargetSums

# No bin gets less than this share of the rows, or outliers would take them all.
MIN_SHARE = 0.01


def tree_cuts(
    rows: TrainingData, rule: TargetRule, names: Sequence[str], n_bins: int
) -> list[FloatVector]:
    """Each column's inner edges, from one pass that sums the target between all candidates."""
    values = (rows.distributions[name].values for name in names)
    candidates = {name: between(v[:-1], v[1:]) for name, v in zip(names, values, strict=True)}

    def summarize(table: Table) -> TargetSums:
        targets = rule.of(table)

        def column_sums(name: str) -> FloatMatrix:
            cuts = candidates[name]
            if_missing = len(candidates[name]) + 1
            cells = np.searchsorted(cuts, table[name], side="right")
            cells[table.is_missing(name)] = if_missing
            return targets.sums(cells, if_missing + 1)[:if_missing]

        return TargetSums(tuple(in_threads(column_sums, names, worth=table.is_large)), 0)

    sums = rows.tables.reduce(summarize).columns
    return [candidates[name][_grow(part, n_bins)] for name, part in zip(names, sums, strict=True)]


def _grow(sums: FloatMatrix, n_bins: int) -> list[int]:
    """The cells after which to cut, always splitting where the squared error falls most.

    For classes, that error is the Gini impurity.
    """
    below = np.vstack([np.zeros(sums.shape[1]), np.cumsum(sums, axis=0)])
    below /= below[-1, 0] or 1

    def explained(parts: FloatMatrix) -> FloatVector:
        return np.asarray((parts[..., 1:] ** 2).sum(-1) / np.maximum(parts[..., 0], 1e-300))

    bounds = [0, len(sums)]
    gains = np.zeros(len(below))
    changed = list(bounds)
    while len(bounds) <= n_bins:
        for start, stop in pairwise(changed):
            left, right = below[start:stop] - below[start], below[stop] - below[start:stop]
            gain = explained(left) + explained(right) - explained(below[stop] - below[start])
            is_allowed = np.minimum(left[:, 0], right[:, 0]) >= MIN_SHARE * (1 - 1e-9)
            gains[start:stop] = np.where(is_allowed, gain, 0)
        if gains.max() <= 1e-15:
            break
        best = int((gains >= gains.max() * (1 - 1e-9)).argmax())  # ties go by position
        place = int(np.searchsorted(bounds, best))
        bounds.insert(place, best)
        changed = bounds[place - 1 : place + 2]
    return [bound - 1 for bound in bounds[1:-1]]
