"""Test each independent set of columns against one population, and keep those with clusters."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from hetmix._table import Table, TrainingData
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector, in_threads, stage
from hetmix.cluster._verdict.copula import Copula
from hetmix.cluster._verdict.dip_test import dip_p_value
from hetmix.cluster._verdict.kernels import split_in_turn
from hetmix.embed import GraphSpectralEmbedding, Learned, column_shares

MIN_ROWS = 30
_MAX_ROWS = 2000
# A wide table is tested on fewer rows, which its many columns make up for.
_MAX_CELLS = 80_000
_WIDE_ROWS = 400
N_DRAWS = 20
# The chances of a false alarm: from all sets of columns together, and from all single numbers.
_LEVEL = 0.03
_DIP_LEVEL = 0.01
_MAX_SETS = 6
# A number's own peaks are clusters by themselves, unless they follow another column this much.
_MAX_EXPLAINED = 0.2
_MAX_COMPONENTS = 16
# No real table is exactly a copula, and with enough rows any departure is significant. So k
# clusters must also leave this much less of the sum of squares, and have a silhouette that exceeds
# one population's by _MIN_EXCESS × (1 - 1.5 / k).
_MIN_GAP = 0.05
_MIN_EXCESS = 0.1
# What one more cluster must add to the silhouette and its excess together.
_COST = 0.02
_MIN_SPREAD = 0.003
# Among at most this many linked columns, a number that depends on none still counts.
_FEW_COLUMNS = 3
# Beside a set of columns with clusters, the others have this weight.
_BESIDE = 0.25
# Segments of one cloud are the fewest in this range that account for half of its variance.
_SEGMENTS = (3, 5)
_EXPLAINED = 0.5


@dataclass(frozen=True)
class Evidence:
    """For k from 2: the silhouette, its excess over one population's, and the test.

    `gaps` are the logarithms of one population's sum of squares over that of the rows.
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
        least = _MIN_EXCESS * (1 - 1.5 / self.counts)
        return np.asarray((self.gaps >= _MIN_GAP) & (self.excess >= least))

    @property
    def p_value(self) -> float:
        return float(self.p_values[self.is_large].min(initial=1))

    def best_count(self, least: int = 2) -> int:
        """A k that passes the test comes before any that does not."""
        merits = self.silhouettes + self.excess - _COST * self.counts
        merits += self.is_large & (self.p_values < _LEVEL)
        return least + int(merits[least - 2 :].argmax()) if least <= self.counts[-1] else least


@dataclass(frozen=True)
class Structure:
    """What `examine` found. The arrays have an entry for each column of the graph.

    `carries` marks the columns in which there are clusters, and `alone` those among them that
    are not in a linked set with clusters. `evidence` is on all of them together.
    """

    carries: BoolArray
    alone: BoolArray
    evidence: Evidence | None
    p_value: float
    n_rows: int

    @property
    def has_clusters(self) -> bool:
        return bool(self.carries.any())


def even_sample(rows: TrainingData, sample: Table, seed: int) -> Table:
    """Rows that count equally and are independent: one of each group, drawn by their weights."""
    random = np.random.default_rng(seed)
    weights = sample.row_weights()
    order = random.permutation(sample.n_rows)
    most = np.clip(_MAX_CELLS // max(len(sample.columns), 1), _WIDE_ROWS, _MAX_ROWS)
    size = int(min(most, round(weights.sum() * rows.count.effective / rows.count.total)))
    below = np.cumsum(weights[order])
    drawn = order[np.searchsorted(below, (np.arange(size) + 0.5) / size * below[-1])]
    if rows.count.effective != rows.count.total:  # such weights do not count repeats
        drawn = drawn[np.diff(drawn, prepend=-1) != 0]
    if sample.groups is not None:
        first = np.sort(np.unique(sample.groups[drawn], return_index=True)[1])
        drawn = drawn[first] if len(first) >= MIN_ROWS else drawn
    return replace(sample.take(drawn), weights=None)


def examine(
    embedding: GraphSpectralEmbedding, learned: Learned, sample: Table, most: int, seed: int
) -> Structure:
    """Independent sets of columns can only blur each other's clusters, so each is tested apart."""
    blocks = learned.nodes.space.blocks
    n_rows = sample.n_rows
    carries = np.zeros(len(blocks), bool)
    if n_rows < MIN_ROWS or not learned.nodes.space.width:
        return Structure(carries, carries, None, 1.0, n_rows)
    numbers = [j for j, b in enumerate(blocks) if b.width and (b.has_knots or b.is_vector)]
    dips = np.ones(len(blocks))
    for j in numbers:
        dips[j] = dip_p_value(blocks[j].values(sample).reshape(n_rows, -1)[:, 0]) * len(numbers)
    has_groups = dips < _DIP_LEVEL
    sets = _testable_sets(learned)

    def weigh(kept: BoolArray, own: FloatVector | None = None) -> Evidence:
        projection = embedding._spectrum(learned, kept, own).projection[:, :_MAX_COMPONENTS]
        shares = column_shares(learned.nodes, projection)
        copula = Copula.of(learned.nodes, projection, shares, sample, has_groups)
        return _against_draws(copula, max(min(most, n_rows // 5), 2), seed)

    with stage("Testing for clusters"):
        found = [weigh(kept) for kept in sets]
        p_values = [own.p_value * len(sets) for own in found]
        passed = [index for index, p_value in enumerate(p_values) if p_value < _LEVEL]
        carries = np.any([carries, *(sets[index] for index in passed)], axis=0)
        alone = has_groups & ~carries
        alone[alone] = [_explained(learned, int(j)) < _MAX_EXPLAINED for j in np.flatnonzero(alone)]
        p_value = float(min([1, *p_values, *dips[alone]]))
        structure = Structure(carries | alone, alone, None, p_value, n_rows)
        if not structure.has_clusters:
            return structure
        kept, own = focus(structure, learned)
        if len(passed) == 1 and own is None and (kept == sets[passed[0]]).all():
            return replace(structure, evidence=found[passed[0]])
        return replace(structure, evidence=weigh(kept, own))


def focus(structure: Structure, learned: Learned) -> tuple[BoolArray, FloatVector | None]:
    """What to embed for the natural clusters: their columns, and any that the user weighed up."""
    labels = _components(learned)
    stressed = np.isin(labels, labels[learned.emphasis > 1]) & ~structure.alone
    linked = (structure.carries & ~structure.alone) | stressed
    if not linked.any():
        return structure.alone, None
    return linked, structure.alone * 1.0 if structure.alone.any() else None


def everything(structure: Structure, learned: Learned) -> tuple[FloatVector, FloatVector | None]:
    """What to embed for segments, or for more clusters than there are natural ones."""
    is_linked = learned.graph.weights.any(1)
    blocks = learned.nodes.space.blocks
    kept = np.ones(len(blocks))
    own = structure.alone * 1.0
    is_graded = np.array([b.is_ordered and b.width > 1 + b.has_missing for b in blocks], bool)
    if not is_linked.any():
        # Segments by independent labels would only list their levels.
        is_label = ~is_graded & (learned.emphasis <= 1) & (is_graded.sum() > 1)
        return np.where(is_label, _BESIDE, kept), own
    if (structure.carries & ~structure.alone).any():
        return np.where(structure.carries | (learned.emphasis > 1), 1, _BESIDE), own
    if is_linked.sum() <= _FEW_COLUMNS:
        joins = is_graded & ~is_linked & ~structure.alone & (learned.emphasis <= 1)
        own[joins] = 1 / max(is_linked.sum(), joins.sum())
    return kept, own


def segment_count(points: FloatMatrix, least: int, most: int) -> int:
    """How many parts to cut one cloud into: enough to be of use, and few enough to act on."""
    low, high = (int(np.clip(bound, least, most)) for bound in _SEGMENTS)
    costs = _search(points, high)[0]
    is_enough = costs[low - 2 :] <= (1 - _EXPLAINED) * len(points) * points.var(0).sum()
    return low + int(is_enough.argmax()) if is_enough.any() else high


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
    evidence = [4 if b.is_vector else 2 if b.has_knots else 1 for b in learned.nodes.space.blocks]
    sizes = np.bincount(labels, evidence)
    largest = np.argsort(-sizes, kind="stable")[:_MAX_SETS]
    return [labels == label for label in largest if sizes[label] >= 3]


def _search(points: FloatMatrix, most: int) -> FloatMatrix:
    """The sums of squares and the silhouettes, for k from 2."""
    found = np.zeros((2, most + 1))
    split_in_turn(np.ascontiguousarray(points.T), found[0], found[1])
    return found[:, 2:]


def _against_draws(copula: Copula, most: int, seed: int) -> Evidence:
    tables = [copula.points, *copula.draws(N_DRAWS, seed)]
    found = np.array(
        list(in_threads(partial(_search, most=most), tables, worth=len(tables[0]) > 500))
    )
    costs = np.log(found[:, 0] + 1e-3 * found[0, 0, 0] + 1e-300)
    silhouettes = found[:, 1]
    # The rows are held against the draws by Student's interval for one more draw.
    spreads = np.maximum(costs[1:].std(0, ddof=1), _MIN_SPREAD) * np.sqrt(1 + 1 / N_DRAWS)
    gaps = costs[1:].mean(0) - costs[0]
    excess = silhouettes[0] - silhouettes[1:].mean(0)
    p_values = special.stdtr(N_DRAWS - 1, -gaps / spreads)
    # Few clusters are likelier than many, and get more of the level.
    shares = 1 / np.arange(1, most) ** 2
    return Evidence(silhouettes[0], excess, gaps, p_values * shares.sum() / shares)
