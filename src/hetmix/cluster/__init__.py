"""Clusterers for mixed tables."""

from hetmix.cluster._choose import SCORED_ROWS as SCORED_ROWS
from hetmix.cluster._embedding.clusterer import EmbeddingClustering
from hetmix.cluster._latent_classes import MixtureClustering
from hetmix.cluster._medoids.kmedoids import KMedoids
from hetmix.cluster._prototypes.kprototypes import KPrototypes
from hetmix.cluster._prototypes.ocil import OCIL
from hetmix.cluster._prototypes.weighted import EntropyWeightedKMeans, WeightedKMeans
from hetmix.cluster._second_division import SecondDivision as SecondDivision
from hetmix.cluster._second_division import second_division as second_division

__all__ = [
    "OCIL",
    "EmbeddingClustering",
    "EntropyWeightedKMeans",
    "KMedoids",
    "KPrototypes",
    "MixtureClustering",
    "WeightedKMeans",
]
