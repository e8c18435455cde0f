"""The full search among the pool of likely columns, from sums that are gathered once."""

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hetmix._space import Space
from hetmix._table import ONE_FOLD, Folds
from hetmix._utils import FloatVector, IntVector, check_memory
from hetmix.graph import FeatureGraph
from hetmix.linear import PairBlock, Structure, Sums, Training
from hetmix.select._structure.discovery import Discovery, Tests
from hetmix.select._structure.inflation import Inflation
from hetmix.select._structure.problem import (
    RIDGE,
    block_weights,
    smooth_penalties,
    spectral_map,
    with_targets,
)
from hetmix.select._structure.search import BlockSearch, Shortlist, frequencies_of
from hetmix.select._structure.together import likely_pairs

# A resample is half of this many parts of the rows.
_N_PARTS = 10
# Tests have the most power against effects that are barely visible, whose prior is this much
# tighter than the fit's.
_TEST_PRIOR = 3.0
# So many runners-up are ordered by refits, and the rest as they entered the path.
_MIN_ORDERED = 12


@dataclass(frozen=True)
class Settings:
    smoothness: float
    graph_weight: float
    n_resamples: int
    seed: int
    has_tests: bool


@dataclass(frozen=True)
class PoolRanking:
    """Blocks of the whole space, best first, of which the first `n_passed` are selected.

    `explained`, without a target, is the share of the spectral coordinates that those account for.
    """

    ranked: IntVector
    n_passed: int
    frequencies: FloatVector
    q_values: FloatVector
    explained: float = 0.0
    stand_ins: dict[int, list[int]] = field(default_factory=dict)
    partners: dict[int, list[int]] = field(default_factory=dict)

    @classmethod
    def nothing(cls, n_blocks: int) -> "PoolRanking":
        return cls(np.zeros(0, np.intp), 0, np.zeros(n_blocks), np.full(n_blocks, np.nan))


@dataclass(frozen=True)
class Pool:
    """The candidate terms for the full search: some `blocks` of the `whole` space, then `pairs`."""

    training: Training
    whole: Space
    blocks: IntVector
    graph: FeatureGraph
    settings: Settings
    pairs: dict[tuple[int, int], PairBlock] = field(default_factory=dict)

    @cached_property
    def singles(self) -> Space:
        return Space(tuple(self.whole.blocks[block] for block in self.blocks))

    @cached_property
    def space(self) -> Space:
        return Space((*self.singles.blocks, *self.pairs.values()))

    @cached_property
    def members(self) -> Any:
        """Each term's two blocks, which for a single column are the same."""
        return np.array([*((block, block) for block in self.blocks), *self.pairs], np.intp)

    @cached_property
    def parts(self) -> list[Sums]:
        """The sufficient statistics of each part of the rows, from which resamples are merged."""
        training = self.training
        n_parts = _N_PARTS if self.settings.n_resamples else 1
        check_memory(
            8 * (10 + n_parts) * self.space.width**2,
            f"Refitting {len(self.blocks):,} columns",
            "Lower n_features_to_select, or use PenalizedSelector.",
        )
        folds = ONE_FOLD
        if n_parts > 1:
            folds = Folds.of(training.rows.tables, n_parts, self.settings.seed, training.outcome)
        parts = [part for part in training.sums(self.space, folds.rows) if part.weight > 0]
        if training.outcome is not None:
            return parts
        weights = block_weights(self.space, self.graph).toarray()
        theta = spectral_map(self.space, reduce(Sums.merge, parts), weights)
        return [with_targets(part, theta) for part in parts]

    @cached_property
    def sums(self) -> Sums:
        return reduce(Sums.merge, self.parts)

    def penalties(self, graph_weight: float) -> sparse.csr_array:
        structure = Structure(self.training.rows, self.singles)
        smooth = smooth_penalties(structure, self.graph, self.settings.smoothness, graph_weight)
        ridge = RIDGE * sparse.eye_array(self.space.width - self.singles.width)
        return sparse.csr_array(sparse.block_diag([smooth, ridge])) if self.pairs else smooth

    def columns(self, terms: Any) -> IntVector:
        """The blocks of some terms, each once and in their order."""
        return np.asarray(pd.unique(self.members[terms].ravel()))

    def tested(self, search: BlockSearch, inflation: Inflation) -> Discovery:
        """The terms that pass the stepwise tests, with q-values and stand-ins."""
        n_rows = self.training.rows.count.effective / inflation.baseline
        n_terms = len(self.members)
        edges = block_weights(self.space, self.graph)
        precision = (
            self.penalties(0) * (_TEST_PRIOR * _tightness(self.training) / n_rows)
        ).toarray()
        sweep = search.sweep(self.sums, range(n_terms))
        n_columns = len(self.whole.blocks)
        return Tests(
            sweep, precision, n_rows, self.members, n_columns, inflation, edges, search.kept
        ).run()


def _tightness(training: Training) -> float:
    """How much smaller than usual the effects are expected to be, as a ratio of variances.

    Those on a rare count or a skewed amount are a share of its mean, which is far below its spread.
    """
    is_numeric = training.outcome is not None and training.outcome.is_numeric
    if not is_numeric or training.lowest < 0 or not 0 < training.centre < training.scale:
        return 1.0
    return (training.scale / training.centre) ** 2


def find(pool: Pool, ranked: IntVector, kept: list[int], wanted: int | None) -> PoolRanking:
    """The ranking of the pool's blocks, with the evidence for each.

    `ranked` holds all the blocks of the whole space, in a preliminary order.
    """
    training = pool.training
    settings = pool.settings
    n_rows = pool.training.rows.count.effective
    kept_terms = np.searchsorted(pool.blocks, kept).tolist()

    def shortlisted(pool: Pool) -> tuple[BlockSearch, Shortlist]:
        search = BlockSearch(pool.space, pool.penalties(settings.graph_weight), kept_terms)
        return search, search.shortlist(pool.sums, n_rows)

    search, shortlist = shortlisted(pool)
    ranking = PoolRanking.nothing(len(ranked))
    if training.outcome is None or not settings.has_tests:
        terms = search.order(
            pool.sums, n_rows, shortlist, wanted or max(shortlist.n_taken, _MIN_ORDERED)
        )
        n_passed, explained = (wanted, 0.0) if wanted else search.sufficient(pool.sums, terms)
        ranking = replace(ranking, n_passed=n_passed, explained=explained)
    else:
        inflation = Inflation.of(training, pool.space, shortlist.theta)
        discovery = pool.tested(search, inflation)
        chosen = pool.columns(discovery.terms)
        pairs = likely_pairs(training.rows, pool.whole, ranked, chosen, inflation, settings.seed)
        if not np.isin(list(pairs), chosen).all():
            pool = replace(pool, pairs=pairs)
            search, shortlist = shortlisted(pool)
            discovery = pool.tested(search, replace(inflation, space=pool.space))
        # The best few need not be among the best many: one column may sum up several of those.
        is_short = wanted is not None and wanted < len(pool.columns(discovery.terms))
        passed = () if is_short else discovery.terms
        terms = search.order(pool.sums, n_rows, shortlist, wanted or _MIN_ORDERED, passed)
        # A pair that has not passed gives its columns no place.
        terms = terms[(terms < len(pool.blocks)) | np.isin(terms, discovery.terms)]
        ranking = _with_evidence(ranking, pool, discovery)
    n_chosen = wanted or ranking.n_passed

    def choose(half: Sums) -> IntVector:
        """The columns chosen on half of the rows. If all candidates are, none needs ordering."""
        candidates = pool.columns(slice(None))
        if len(candidates) > n_chosen:
            n_half = n_rows * half.weight / pool.sums.weight
            half_list = search.shortlist(half, n_half)
            candidates = pool.columns(search.listed(half_list, n_chosen))
            if len(candidates) != n_chosen:
                candidates = pool.columns(search.order(half, n_half, half_list, n_chosen))
        return candidates[:n_chosen]

    n_resamples = settings.n_resamples * (n_chosen > 0)
    frequencies = frequencies_of(choose, pool.parts, n_resamples, len(ranked), settings.seed)
    return replace(ranking, ranked=pool.columns(terms), frequencies=frequencies)


def _with_evidence(ranking: PoolRanking, pool: Pool, discovery: Discovery) -> PoolRanking:
    """The ranking with the q-values, stand-ins and interaction partners that the tests gave."""
    blocks = pool.members[:, 0].tolist()
    partners = dict[int, list[int]]()
    members = pool.members[discovery.terms].tolist()
    for first, second in members:
        if [first, first] not in members or [second, second] not in members:
            partners.setdefault(first, []).append(second)
            partners.setdefault(second, []).append(first)
    stand_ins = {
        blocks[term]: [blocks[other] for other in others]
        for term, others in discovery.stand_ins.items()
        if others
    }
    n_passed = len(pool.columns(discovery.terms))
    q_values = discovery.q_values
    return replace(
        ranking, n_passed=n_passed, q_values=q_values, stand_ins=stand_ins, partners=partners
    )
