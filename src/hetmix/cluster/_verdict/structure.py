"""Test each connected set of columns for clusters, against a null model of one population."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from hetmix._table import Table, TrainingData
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector, in_threads, stage
from hetmix.cluster._verdict.copula import Copula
from hetmix.cluster._verdict.kernels import split_in_turn
from hetmix.cluster._verdict.valley_test import valley_p_value
from hetmix.embed import GraphSpectralEmbedding, Learned, column_shares

# Smaller samples are not tested: with two clusters of 15 rows, a silhouette is mostly noise.
MIN_ROWS = 30

# Time bounds. The sample has at most so many rows and cells, but is never cut below `_WIDE_ROWS`.
_MAX_ROWS = 2000
_MAX_CELLS = 80_000
_WIDE_ROWS = 400
# So many null samples are drawn, for each of so many sets of columns, in so many components.
_N_DRAWS = 20
_MAX_SETS = 6
_MAX_COMPONENTS = 16

# The familywise significance levels over the sets of columns, and over the valley tests of single
# numbers. Together they stay under the customary 5%.
_LEVEL = 0.03
VALLEY_LEVEL = 0.01

# The rest were tuned on planted tables and on 40 public ones: see docs/methods/clustering.md.
# A multimodal number has clusters by itself unless another column explains this share of it.
_MAX_EXPLAINED = 0.2
# No real table is exactly a copula, and with enough rows any departure is significant. So the
# log sum of squares must also be this far below the null's.
_MIN_GAP = 0.05
# For the same reason, the silhouette must exceed the null's by _MIN_EXCESS × (1 - 1.5 / k).
_MIN_EXCESS = 0.1
# The penalty per cluster on the silhouette plus its excess, when choosing k.
_COST = 0.02
# The floor on the standard deviation of the null samples' log sums of squares.
_MIN_SPREAD = 0.003
# With at most this many linked columns, up to as many independent numbers are embedded too.
_FEW_COLUMNS = 3
# The weight of the other columns, when they are embedded beside those that matter most.
_BACKGROUND_WEIGHT = 0.25


@dataclass(frozen=True)
class ClusterEvidence:
    """The test's statistics, with one entry for each k from 2.

    `excess` is the silhouette minus the null's mean. `gaps` is the gap statistic: the null's mean
    log sum of squares minus that of the rows.
    """

    silhouettes: FloatVector
    excess: FloatVector
    gaps: FloatVector
    p_values: FloatVector

    @property
    def counts(self) -> IntVector:
        return np.arange(len(self.excess)) + 2

    @property
    def is_large(self) -> BoolArray:
        """For each k, whether the effect is large enough to matter."""
        least = _MIN_EXCESS * (1 - 1.5 / self.counts)
        return np.asarray((self.gaps >= _MIN_GAP) & (self.excess >= least))

    @property
    def p_value(self) -> float:
        return float(self.p_values[self.is_large].min(initial=1))

    def best_count(self, least: int = 2) -> int:
        """The k from `least` up with the best penalised silhouette, favouring those that pass."""
        merits = self.silhouettes + self.excess - _COST * self.counts
        merits += self.is_large & (self.p_values < _LEVEL)
        return least + int(merits[least - 2 :].argmax()) if least <= self.counts[-1] else least


@dataclass(frozen=True)
class ClusterStructure:
    """The result of `examine`. The arrays have an entry for each column of the graph.

    `carries` marks the columns in which there are clusters, and `alone` those among them that
    are not in a linked set with clusters. `evidence` is on all of them together.
    """

    carries: BoolArray
    alone: BoolArray
    evidence: ClusterEvidence | None
    p_value: float
    n_rows: int

    @property
    def has_clusters(self) -> bool:
        return bool(self.carries.any())

    @property
    def is_in_lone_numbers(self) -> bool:
        """Whether there are clusters, but only in numbers that no other column explains."""
        return self.has_clusters and bool((self.carries == self.alone).all())


def even_sample(rows: TrainingData, sample: Table, seed: int) -> Table:
    """An unweighted sample, drawn by row weight, without the copies of a row.

    It has one row of each group, if there are enough groups.
    """
    random = np.random.default_rng(seed)
    weights = sample.row_weights()
    order = random.permutation(sample.n_rows)
    most = np.clip(_MAX_CELLS // max(len(sample.columns), 1), _WIDE_ROWS, _MAX_ROWS)
    size = int(min(most, round(weights.sum() * rows.count.effective / rows.count.total)))
    cumulative = np.cumsum(weights[order])
    drawn = order[np.searchsorted(cumulative, (np.arange(size) + 0.5) / size * cumulative[-1])]
    if rows.count.effective != rows.count.total:  # such weights do not count repeats
        drawn = drawn[np.diff(drawn, prepend=-1) != 0]
    if sample.groups is not None:
        first = np.sort(np.unique(sample.groups[drawn], return_index=True)[1])
        are_copies = rows.layout.schema.group is None
        drawn = drawn[first] if are_copies or len(first) >= MIN_ROWS else drawn
    return replace(sample.take(drawn), weights=None)


def examine(
    embedding: GraphSpectralEmbedding,
    learned: Learned,
    sample: Table,
    most: int,
    n_allowed: int,
    seed: int,
) -> ClusterStructure:
    """The columns that have clusters, and the evidence for each k up to `most`.

    Independent sets of columns only blur each other's clusters, so each is tested separately.
    Each independent number with two modes doubles the clusters of the linked columns, so such
    numbers join only if that makes at most `n_allowed`.
    """
    blocks = learned.nodes.space.blocks
    n_rows = sample.n_rows
    carries = np.zeros(len(blocks), bool)
    if n_rows < MIN_ROWS or not learned.nodes.space.width:
        return ClusterStructure(carries, carries, None, 1.0, n_rows)
    numbers = [j for j, b in enumerate(blocks) if b.width and (b.has_knots or b.is_vector)]
    valley_p_values = np.ones(len(blocks))
    for j in numbers:
        first_axis = blocks[j].values(sample).reshape(n_rows, -1)[:, 0]
        valley_p_values[j] = valley_p_value(first_axis) * len(numbers)  # Bonferroni
    has_groups = valley_p_values < VALLEY_LEVEL
    sets = _testable_sets(learned)

    def evidence_for(kept: BoolArray, axis_shares: FloatVector | None = None) -> ClusterEvidence:
        projection = embedding._spectrum(learned, kept, axis_shares).projection[:, :_MAX_COMPONENTS]
        shares = column_shares(learned.nodes, projection)
        copula = Copula.of(learned.nodes, projection, shares, sample, has_groups)
        return _against_draws(copula, max(min(most, n_rows // 5), 2), seed)

    with stage("Testing for clusters"):
        by_set = [evidence_for(kept) for kept in sets]
        p_values = [evidence.p_value * len(sets) for evidence in by_set]
        passed = [index for index, p_value in enumerate(p_values) if p_value < _LEVEL]
        carries = np.any([carries, *(sets[index] for index in passed)], axis=0)
        alone = has_groups & ~carries
        alone[alone] = [_explained(learned, int(j)) < _MAX_EXPLAINED for j in np.flatnonzero(alone)]
        p_value = float(min([1, *p_values, *valley_p_values[alone]]))
        if alone.any():
            # Two modes that other columns share count for more than two that stand alone.
            components = _components(learned)
            carries |= np.isin(components, components[has_groups & ~alone])
            alone &= ~carries
            n_linked = max((by_set[index].best_count() for index in passed), default=2)
            if carries.any() and n_linked * 2 ** int(alone.sum()) > n_allowed:
                alone &= learned.emphasis > 1
        structure = ClusterStructure(carries | alone, alone, None, p_value, n_rows)
        if not structure.has_clusters:
            return structure
        kept, axis_shares = focus(structure, learned)
        if len(passed) == 1 and axis_shares is None and (kept == sets[passed[0]]).all():
            return replace(structure, evidence=by_set[passed[0]])
        return replace(structure, evidence=evidence_for(kept, axis_shares))


def focus(structure: ClusterStructure, learned: Learned) -> tuple[BoolArray, FloatVector | None]:
    """The columns to embed for the natural clusters, and the `axis_shares` of the embedding.

    They are the columns with clusters, and the connected sets in which the user raised a weight. A
    column with a positive axis share gets a separate component. None means that no column does.
    """
    labels = _components(learned)
    stressed = np.isin(labels, labels[learned.emphasis > 1]) & ~structure.alone
    linked = (structure.carries & ~structure.alone) | stressed
    if not linked.any():
        return structure.alone, None
    return linked, structure.alone * 1.0 if structure.alone.any() else None


def everything(
    structure: ClusterStructure, learned: Learned
) -> tuple[FloatVector, FloatVector | None]:
    """The weight and the axis share (see `focus`) of every column, for embedding them all.

    They serve for segments, or for more clusters than the natural number.
    """
    is_linked = learned.graph.weights.any(1)
    blocks = learned.nodes.space.blocks
    kept = np.ones(len(blocks))
    axis_shares = structure.alone * 1.0
    is_graded = np.array([b.is_ordered and b.width > 1 + b.has_missing for b in blocks], bool)
    if not is_linked.any():
        # Segments by independent labels would only list their levels.
        is_label = ~is_graded & (learned.emphasis <= 1) & (is_graded.sum() > 1)
        return np.where(is_label, _BACKGROUND_WEIGHT, kept), axis_shares
    if (structure.carries & ~structure.alone).any():
        matters = structure.carries | (learned.emphasis > 1)
        return np.where(matters, 1, _BACKGROUND_WEIGHT), axis_shares
    if is_linked.sum() <= _FEW_COLUMNS:
        joins = is_graded & ~is_linked & ~structure.alone & (learned.emphasis <= 1)
        if joins.sum() <= _FEW_COLUMNS:
            axis_shares[joins] = 1 / max(is_linked.sum(), joins.sum())
    return kept, axis_shares


def _explained(learned: Learned, j: int) -> float:
    """The most that any one other column explains of column j, along its main axis."""
    nodes = learned.nodes
    part = nodes.space.slices[j]
    axis = np.linalg.eigh(nodes.shapes[j])[1][:, -1]
    shared = axis @ nodes.covariance[part] * ~nodes.is_indicator
    squares = nodes.space.sum_by_column(shared**2) / (shared[part] @ axis)
    return float(squares[learned.graph.weights[j] > 0].max(initial=0))


def _components(learned: Learned) -> IntVector:
    return np.asarray(connected_components(sparse.csr_array(learned.graph.weights))[1])


def _testable_sets(learned: Learned) -> list[BoolArray]:
    """The largest sets of linked columns in which clusters can be told from mere dependence.

    Any two labels are explained by classes, so they prove nothing (Goodman 1974).
    """
    labels = _components(learned)
    # A set is tested from a size of three labels. A number counts as two, and a vector as four.
    counts_as = [4 if b.is_vector else 2 if b.has_knots else 1 for b in learned.nodes.space.blocks]
    sizes = np.bincount(labels, counts_as)
    largest = np.argsort(-sizes, kind="stable")[:_MAX_SETS]
    return [labels == label for label in largest if sizes[label] >= 3]


def _search(points: FloatMatrix, most: int) -> FloatMatrix:
    """The sums of squares and the silhouettes, for k from 2."""
    results = np.zeros((2, most + 1))
    split_in_turn(np.ascontiguousarray(points.T), results[0], results[1])
    return results[:, 2:]


def _against_draws(copula: Copula, most: int, seed: int) -> ClusterEvidence:
    """The evidence from k-means on the real rows and on `_N_DRAWS` null samples."""
    tables = [copula.points, *copula.draws(_N_DRAWS, seed)]
    results = np.array(
        list(in_threads(partial(_search, most=most), tables, worth=len(tables[0]) > 500))
    )
    costs = np.log(results[:, 0] + 1e-3 * results[0, 0, 0] + 1e-300)
    silhouettes = results[:, 1]
    # Compare the rows with the null samples by Student's prediction interval.
    spreads = np.maximum(costs[1:].std(0, ddof=1), _MIN_SPREAD) * np.sqrt(1 + 1 / _N_DRAWS)
    gaps = costs[1:].mean(0) - costs[0]
    excess = silhouettes[0] - silhouettes[1:].mean(0)
    p_values = special.stdtr(_N_DRAWS - 1, -gaps / spreads)
    # A weighted Bonferroni correction: small k is likelier, and gets more of the level.
    shares = 1 / np.arange(1, most) ** 2
    return ClusterEvidence(silhouettes[0], excess, gaps, p_values * shares.sum() / shares)
