"""Refine the embedding's clusters with a latent class mixture, if one fits."""

from typing import NamedTuple

from hetmix._table import Table, TrainingData
from hetmix._utils import FloatVector, IntVector, sampled_positions
from hetmix.cluster._assign_labels import Placed
from hetmix.cluster._embedding.algorithms import MeanSearch
from hetmix.cluster._embedding.kmeans import WeightedPoints
from hetmix.cluster._mixture.em import in_chunks, iterate, place_rows
from hetmix.cluster._mixture.model import Mixture
from hetmix.cluster._mixture.selection import MixtureSelector, mixture_stability
from hetmix.cluster._verdict.examined import Examined

# The mixture is selected on at most this many rows, to bound the time.
_TRIAL_ROWS = 2000
# k-means starts for each partition that initialises a mixture.
_N_STARTS = 4
# The most EM iterations on all rows.
_MAX_ITER = 100
# EM stops when the mean log-likelihood gains less than this.
_TOL = 1e-4


class ByMixture(NamedTuple):
    """A mixture fitted to all rows, with their labels and its bootstrap stability."""

    mixture: Mixture
    placed: Placed
    stability: FloatVector
    n_iter: int


def by_mixture(
    examined: Examined,
    rows: TrainingData,
    sample: Table,
    points: WeightedPoints,
    k: int,
    counts: list[int],
    seed: int,
) -> ByMixture | None:
    """The mixture's clustering of all rows, or None if no mixture fits the clusters.

    `points` are the embedded `sample`, and k is the number that the embedding chose from `counts`.
    """
    if k == 1:
        return None
    coding = examined.mixture_coding(rows)
    if coding is None:
        return None
    positions = sampled_positions(sample.n_rows, _TRIAL_ROWS, seed)
    echoes = examined.echoes
    sample = echoes(sample.take(positions))
    search = MeanSearch(points.take(positions))
    unit = rows.count.unit

    def partition(k: int) -> IntVector:
        return search.run(k, _N_STARTS, seed).anchors.labels(search.points.coordinates)

    selector = MixtureSelector(coding, coding.code(sample), partition, unit, seed)
    start = selector.best(k, counts[0], counts[-1])
    if start is None:
        return None
    # With too many clusters, a mixture makes tiny classes, while k-means makes usable segments.
    if counts[0] > 2 and not selector.needs_all_classes(start):
        return None
    batches = rows.tables.map(lambda table: in_chunks(echoes(table), coding))
    fitted = iterate(batches, start.mixture, unit, _MAX_ITER, _TOL)
    mixture, placed = place_rows(rows, fitted, echoes)
    if not placed.sizes.all():
        return None
    stability = mixture_stability(mixture, sample, unit, seed)
    return ByMixture(mixture, placed, stability, fitted.n_iter)
