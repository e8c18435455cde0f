"""The clusters, and how they compare with a target that they were not made from."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.census import Census
from hetmix._analysis.job import Job
from hetmix._analysis.stages.survival import SurvivalCurves
from hetmix._checks import Finding
from hetmix._parse import Frame
from hetmix._stats import caps_for_tail
from hetmix._stream import Distribution
from hetmix._table import Column, Table
from hetmix._utils import FloatVector, IntVector, sampled_positions
from hetmix.cluster import SCORED_ROWS, EmbeddingClustering, SecondDivision, second_division

# Hennig (2007) calls a cluster with a lower mean Jaccard overlap untrustworthy.
_UNSTABLE = 0.6
# More dots would hide each other, and make the page large.
_MAX_MAPPED = 1500


@dataclass(frozen=True)
class TargetByCluster:
    """The target in each cluster and then in all rows.

    `figures` has the share of each class or, for a number, the mean and the quartiles. `sizes`
    count the rows with a target. `score` is the normalised mutual information or the variance
    explained.
    """

    sizes: IntVector
    figures: pd.DataFrame
    score: float
    is_capped: bool = False


@dataclass(frozen=True)
class Clusters:
    """The fitted `model`, the `census` of all rows, and the rows to draw on the map."""

    model: EmbeddingClustering
    census: Census
    columns: dict[str, Column]
    mapped: Frame | None
    target: Column | None
    by_cluster: TargetByCluster | SurvivalCurves | None
    second: SecondDivision | None

    @property
    def shares(self) -> FloatVector:
        """Each cluster's share of the row weights."""
        return np.asarray(self.census.weights / self.census.weights.sum())

    @property
    def weighted_sizes(self) -> IntVector:
        """Each cluster's summed frequencies or, for other weights, its share of the rows."""
        are_frequencies = self.model.schema_.weight_kind == "frequency"
        total = self.census.weights.sum() if are_frequencies else self.census.sizes.sum()
        bounds = np.rint(np.cumsum(self.shares) * total).astype(int)
        return np.diff(bounds, prepend=0)

    def summary(self) -> dict[str, Any]:
        model = self.model
        return {
            "n_components": model.embedding_.n_components_,
            "n_clusters": model.n_clusters_,
            "cluster_sizes": self.weighted_sizes.tolist(),
            "cluster_names": model.names_,
            "cluster_scores": {str(count): score for count, score in model.scores_.items()},
            "cluster_method": model.method_,
            "has_clusters": model.has_clusters_,
            "cluster_p_value": model.p_value_,
            "second_division": None if self.second is None else asdict(self.second),
            "repeated": model.repeated_,
            "stability": model.stability_ if model.has_clusters_ else None,
            "cluster_stability": model.cluster_stability_.tolist() if model.has_clusters_ else None,
            "target": self._target_summary(),
        }

    def _target_summary(self) -> dict[str, Any] | None:
        if self.target is None or self.by_cluster is None:
            return None
        name = self.target.name
        summary = {"name": name, "n_missing": self.census.n_missing[name]}
        if isinstance(self.by_cluster, SurvivalCurves):
            return summary | self.by_cluster.test()
        measure = "nmi" if self.target.has_levels else "variance_explained"
        return summary | {measure: self.by_cluster.score}


def run(job: Job) -> Clusters:
    model = job.clustering
    table = job.study.table
    labels = job.census.labels
    if model.has_clusters_ and (model.cluster_stability_ < _UNSTABLE).any():
        unstable = np.flatnonzero(model.cluster_stability_ < _UNSTABLE).tolist()
        job.warn(Finding("unstable clusters", figures={"clusters": unstable}))

    columns = {column.name: column for column in table.columns}
    target = columns.get(job.schema.target or "")
    by_cluster: TargetByCluster | SurvivalCurves | None = None
    if job.schema.event is not None:
        study, rows = job.labelled
        numbers = list(map(str, range(model.n_clusters_)))
        by_cluster = SurvivalCurves.of(study, labels[rows], numbers)
    elif target is not None:
        compare = _classes_by_cluster if target.has_levels else _numbers_by_cluster
        by_cluster = compare(table, target, labels, model.n_clusters_)
    mapped = job.frame.take(sampled_positions(table.n_rows, _MAX_MAPPED, 0))
    return Clusters(model, job.census, columns, mapped, target, by_cluster, _second_division(job))


def _second_division(job: Job) -> SecondDivision | None:
    model = job.clustering
    if model.n_clusters_ == 1:
        return None
    sample = job.study.sample(SCORED_ROWS, job.seed).table
    if not sample.row_weights().any():
        return None
    return second_division(model, job.training_rows(sample.select(model.features_)))


def _classes_by_cluster(table: Table, target: Column, labels: IntVector, k: int) -> TargetByCluster:
    is_known = ~table.is_missing(target.name)
    n_levels = len(target.levels)
    cells = labels * n_levels + np.maximum(table[target.name], 0)
    counts = np.bincount(cells, table.row_weights() * is_known, k * n_levels).reshape(k, n_levels)
    lines = np.vstack([counts, counts.sum(0)])
    shares = lines / np.maximum(lines.sum(1, keepdims=True), 1e-300)
    figures = pd.DataFrame(shares, columns=list(map(str, target.levels)))
    return TargetByCluster(_sizes(labels[is_known], k), figures, _mutual_information(counts))


def _numbers_by_cluster(table: Table, target: Column, labels: IntVector, k: int) -> TargetByCluster:
    values = table[target.name]
    is_known = ~np.isnan(values)
    weights = table.row_weights() * is_known
    lines = np.full((k + 1, 4), np.nan)
    for line, rows in zip(lines, [*(labels == label for label in range(k)), is_known], strict=True):
        if (weights * rows).any():
            distribution = Distribution.of(values, weights * rows)
            line[:] = [distribution.mean_and_sd()[0], *distribution.quantiles(np.arange(1, 4) / 4)]

    caps = caps_for_tail(Distribution.of(values, weights))
    numbers = np.nan_to_num(caps(values) if caps else values)
    score = _variance_explained(labels, numbers / (np.abs(numbers).max() or 1), weights)
    figures = pd.DataFrame(lines, columns=["mean", "q1", "median", "q3"])
    return TargetByCluster(_sizes(labels[is_known], k), figures, score, is_capped=bool(caps))


def _sizes(labels: IntVector, k: int) -> IntVector:
    return np.append(np.bincount(labels, minlength=k), len(labels))


def _mutual_information(counts: np.ndarray) -> float:
    """Normalised by the mean of the two entropies, as scikit-learn's is, which takes no weights."""

    def entropy(sizes: np.ndarray) -> float:
        shares = sizes[sizes > 0] / sizes.sum()
        return float(-shares @ np.log(shares))

    apart = entropy(counts.sum(0)) + entropy(counts.sum(1))
    return float(np.clip(2 * (apart - entropy(counts)) / apart, 0, 1)) if apart > 0 else 0.0


def _variance_explained(labels: IntVector, values: FloatVector, weights: FloatVector) -> float:
    if not weights.any():
        return 0.0
    values = values - np.average(values, weights=weights)
    sizes = np.bincount(labels, weights)
    sums = np.bincount(labels, weights * values)
    total = weights @ values**2
    return float((sums[sizes > 0] ** 2 / sizes[sizes > 0]).sum() / total) if total > 0 else 0.0
