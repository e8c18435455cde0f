"""Let a mixture place the rows, where it describes the clusters that the embedding has found."""

from typing import NamedTuple

from hetmix._table import Table, TrainingData
from hetmix._utils import FloatVector, IntVector, sampled_positions
from hetmix.cluster._assign_labels import Placed
from hetmix.cluster._embedding.algorithms import MeanSearch
from hetmix.cluster._embedding.kmeans import Points
from hetmix.cluster._mixture.em import in_chunks, iterate, place_rows
from hetmix.cluster._mixture.model import Mixture
from hetmix.cluster._mixture.trial import Trial, mixture_stability
from hetmix.cluster._verdict.examined import Examined

_TRIAL_ROWS = 2000
_N_STARTS = 4
_MAX_ITER = 100
_TOL = 1e-4


class ByMixture(NamedTuple):
    mixture: Mixture
    placed: Placed
    stability: FloatVector
    n_iter: int


def by_mixture(
    examined: Examined,
    rows: TrainingData,
    sample: Table,
    points: Points,
    k: int,
    counts: list[int],
    seed: int,
) -> ByMixture | None:
    """`points` are the embedded `sample`. The embedding has chosen k among `counts`."""
    if k == 1 or (coding := examined.mixture_coding(rows)) is None:
        return None
    some = sampled_positions(sample.n_rows, _TRIAL_ROWS, seed)
    echoes = examined.echoes
    sample = echoes(sample.take(some))
    search = MeanSearch(points.take(some))
    unit = rows.count.unit

    def partition(k: int) -> IntVector:
        return search.run(k, _N_STARTS, seed).anchors.labels(search.points.coordinates)

    trial = Trial(coding, coding.code(sample), partition, unit, seed)
    if (start := trial.best(k, counts[0], counts[-1])) is None:
        return None
    # Asked for more clusters than there are, a mixture makes slivers, and k-means useful parts.
    if counts[0] > 2 and not trial.needs_all_classes(start):
        return None
    batches = rows.tables.map(lambda table: in_chunks(echoes(table), coding))
    fitted = iterate(batches, start.mixture, unit, _MAX_ITER, _TOL)
    mixture, placed = place_rows(rows, fitted, echoes)
    if not placed.sizes.all():
        return None
    return ByMixture(mixture, placed, mixture_stability(mixture, sample, unit, seed), fitted.n_iter)
