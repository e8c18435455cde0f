"""Bootstrap stability of clusters."""

from collections.abc import Callable

import numpy as np

from hetmix._table import Study, Table
from hetmix._utils import FloatVector, IntVector, in_threads, track

# A time bound, since each bootstrap refit is a clustering of the sample. Hennig's default is 100.
N_RESAMPLES = 20


def cluster_stability(
    sample: Table,
    labels: IntVector,
    n_clusters: int,
    relabel: Callable[[FloatVector, int], IntVector],
    seed: int,
) -> FloatVector:
    """Each cluster's mean Jaccard overlap with its best match in bootstrap refits (Hennig 2007).

    `relabel(weights, seed)` fits on the sample under those row weights and labels all of it.
    The weights are those of the Bayesian bootstrap, with one draw for each group of rows.
    """
    study = Study(sample)
    weights = study.weights

    def overlaps(resample: int) -> FloatVector:
        random = np.random.default_rng([seed, resample])
        new_labels = relabel(study.bootstrap_weights(random), int(random.integers(2**31)))
        intersection = np.bincount(labels * n_clusters + new_labels, weights, n_clusters**2)
        intersection = intersection.reshape(n_clusters, n_clusters)
        union = intersection.sum(1)[:, None] + intersection.sum(0) - intersection
        return np.asarray((intersection / np.maximum(union, 1e-300)).max(1))

    refits = in_threads(overlaps, range(N_RESAMPLES), worth=sample.n_rows > 1000)
    return np.asarray(np.mean(list(track(refits, "Checking stability", N_RESAMPLES)), axis=0))
