"""Refine the embedding's clusters with a latent class mixture."""

from typing import NamedTuple

from hetmix._stream import Whole
from hetmix._table import Table, TrainingData
from hetmix._utils import FloatVector, sampled_positions
from hetmix.cluster._assign_labels import Placed
from hetmix.cluster._embedding.kmeans import WeightedPoints
from hetmix.cluster._embedding.mixture_columns import mixture_coding
from hetmix.cluster._embedding.mixture_search import MixtureSearch
from hetmix.cluster._mixture.em import in_chunks, iterate, place_rows
from hetmix.cluster._mixture.model import Mixture
from hetmix.cluster._verdict.examined import Examined

# Time bounds: the search has at most this many rows, and this many numbers and levels.
_SEARCH_ROWS = 2000
_MAX_WIDTH = 1000
# The most iterations on the whole sample, and the gain in mean log-likelihood at which they stop.
_MAX_ITER = 100
_TOL = 1e-4
# Where more clusters are wanted than the table has, k-means cuts more evenly than a mixture whose
# mean confidence is below this. On tables with real classes it was always above.
_MIN_CONFIDENCE = 0.85


class ByMixture(NamedTuple):
    """A mixture, with the labels of all rows and its bootstrap stability."""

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
    """The mixture's clustering of all rows, or None if k-means should place them.

    `points` are the embedded `sample`, and k is the number that the embedding chose from `counts`.
    """
    structure = examined.structure
    is_natural = structure.evidence is not None and k <= structure.evidence.best_count()
    if k == 1 or (structure.is_in_lone_numbers and not is_natural):
        return None
    coding = mixture_coding(examined, rows, sample)
    if coding is None or not 0 < coding.n_numbers + coding.sizes.sum() <= _MAX_WIDTH:
        return None
    echoes = examined.echoes
    sample = echoes(sample)
    unit = rows.count.unit
    positions = sampled_positions(sample.n_rows, _SEARCH_ROWS, seed)
    search = MixtureSearch(
        coding,
        sample.take(positions),
        points.take(positions),
        structure.is_in_lone_numbers,
        unit,
        seed,
    )
    best = search.fit_near(k, counts[0], counts[-1]) if is_natural else search.fit(k)
    start = search.with_label_weights(best).mixture
    if not is_natural and search.confidence(start) < _MIN_CONFIDENCE:
        return None
    fitted = iterate(Whole(in_chunks(sample, coding)), start, unit, _MAX_ITER, _TOL)
    mixture, placed = place_rows(rows, fitted, echoes)
    if not placed.sizes.all():
        return None
    return ByMixture(mixture, placed, search.stability(mixture), fitted.n_iter)
