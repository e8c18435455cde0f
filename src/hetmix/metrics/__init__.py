"""Distances between mixed rows, and indices of a clustering's quality."""

from hetmix.metrics._distances import nearest_neighbors, pairwise_distances
from hetmix.metrics._indices import cluster_separability, eigen_diffusion
from hetmix.metrics._mixed_metric import METRICS as METRICS
from hetmix.metrics._mixed_metric import MixedMetric as MixedMetric
from hetmix.metrics._mixed_metric import comparable as comparable
from hetmix.metrics._silhouette import silhouette_score
from hetmix.metrics._silhouette import silhouettes as silhouettes

__all__ = [
    "cluster_separability",
    "eigen_diffusion",
    "nearest_neighbors",
    "pairwise_distances",
    "silhouette_score",
]
