"""Refine the embedding's clusters with a latent class mixture."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from hetmix._space import Space
from hetmix._stream import Whole
from hetmix._table import Table, TrainingData
from hetmix._utils import BoolArray, FloatVector, sampled_positions
from hetmix.cluster._assign_labels import Placed
from hetmix.cluster._echoes import SAME_ROWS
from hetmix.cluster._embedding.kmeans import WeightedPoints
from hetmix.cluster._embedding.mixture_search import MixtureSearch
from hetmix.cluster._mixture.coding import MixtureCoding, is_tags
from hetmix.cluster._mixture.em import in_chunks, iterate, place_rows
from hetmix.cluster._mixture.model import Mixture
from hetmix.cluster._verdict.examined import Examined
from hetmix.cluster._verdict.structure import everything
from hetmix.graph import NODE_BINS, pair_p_values

# Time bounds: the search has at most this many rows, and this many numbers and levels.
_SEARCH_ROWS = 2000
_MAX_WIDTH = 1000
# The most iterations on the whole sample, and the gain in mean log-likelihood at which they stop.
# Both are those of k-means in `ClusterSearch`.
_MAX_ITER = 100
_TOL = 1e-4
# Where more clusters are wanted than the table has, k-means cuts more evenly than a mixture whose
# mean confidence is below this. On tables with real classes it was always above.
_MIN_CONFIDENCE = 0.85
# The chance that an independent column joins the mixture. It is the graph's default level.
_LEVEL = 0.01
# Being blank counts where another column's values explain this share of its variance, beyond
# chance. That is Cohen's "medium" correlation of 0.3.
_MIN_EXPLAINED = 0.1
# Chance explains 1 / n of a variance on average, and this many times that once in 100,000 tries.
_CHANCE = 20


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
    coding = _coding(examined, rows, sample)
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


def _coding(examined: Examined, rows: TrainingData, sample: Table) -> MixtureCoding | None:
    """The coding of the columns that have clusters or, if none has, of those that are embedded.

    Columns that depend on one of those join them. The graph's own test is stricter in a wider
    table, so without this, columns of noise would push real ones out.

    None if a mixture cannot represent one of them, or if the user has set column weights.
    """
    learned = examined.learned
    is_used = examined.structure.carries
    if not is_used.any():
        axis_shares = np.asarray(everything(examined.structure, learned)[1])
        is_used = np.asarray(learned.graph.weights.any(1) | (axis_shares > 0))
    deduplicated = examined.echoes.without(rows)
    if is_used.any() and not examined.structure.is_in_lone_numbers:
        p_values = pair_p_values(learned.nodes, deduplicated)[is_used]
        is_used = is_used | (p_values.min(0) * len(p_values) < _LEVEL)
    blocks = list(compress(learned.nodes.space.blocks, is_used))
    dates = {column.name for column in rows.layout.columns if column.is_date}
    composed = Space(tuple(blocks)).composed
    has_words = any(not (block.is_vector or is_tags(block)) for block in composed)
    has_cycles = any(b.width - b.has_missing > NODE_BINS for b in blocks if b.column in dates)
    if not blocks or has_words or has_cycles or (learned.emphasis != 1).any():
        return None
    names = [name for block in blocks for name in block.inputs]
    return MixtureCoding.of(
        deduplicated.select(names),
        examined.echoes(sample),
        composed,
        # On one number, the rows at a limit would make a class.
        winsorise=not examined.structure.is_in_lone_numbers,
        blanks=_informative_blanks(examined, is_used),
    )


def _informative_blanks(examined: Examined, is_used: BoolArray) -> list[str]:
    """The columns whose being blank depends on the values of another column that `is_used`.

    Of columns that are blank in the same rows, only one is listed. None is if one other column
    says which those rows are, as the filter question of a skip pattern does.
    """
    nodes = examined.learned.nodes
    space = nodes.space
    indicators = np.flatnonzero(nodes.is_indicator)
    owners = space.owners[indicators]
    spreads = np.sqrt(nodes.covariance.diagonal()[indicators])
    covariances = nodes.covariance[:, indicators] / spreads
    explained = np.zeros(len(indicators))
    for j in np.flatnonzero(is_used):
        is_value = (space.owners == j) & ~nodes.is_indicator
        shared = covariances[is_value]
        slopes = np.linalg.pinv(nodes.covariance[np.ix_(is_value, is_value)], 1e-9) @ shared
        beyond_chance = (slopes * shared).sum(0) - (_CHANCE + len(shared)) / examined.sample.n_rows
        explained = np.maximum(explained, beyond_chance * (owners != j))
        is_repeated = (slopes * shared).sum(0) >= SAME_ROWS**2
        explained[is_repeated & (owners != j)] = np.inf

    correlations = covariances[indicators] / spreads[:, None]
    chosen: list[int] = []
    for index in np.argsort(-explained, kind="stable"):
        block = space.blocks[owners[index]]
        is_plain = (
            list(block.inputs) == [block.column] and block.column not in examined.echoes.cells
        )
        is_new = (abs(correlations[index, chosen]) < SAME_ROWS).all()
        if is_plain and is_new and _MIN_EXPLAINED <= explained[index] < np.inf:
            chosen.append(int(index))
    return [space.blocks[owners[index]].column for index in sorted(chosen)]
