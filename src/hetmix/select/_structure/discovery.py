"""Find the columns that each tell more than chance given the others, and their stand-ins."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector
from hetmix.graph import q_values
from hetmix.select._structure.sweep import Gains, Sweep

# The false discovery rate. A fifth of it is held back against selection bias.
FALSE_DISCOVERY = 0.05
# The share of that rate that is spent on main effects.
_SPENT_ALONE = 0.7
# The share of that rate that is spent on interactions.
_SPENT_IN_PAIRS = 0.1
# The look-ahead of the step-up test: so many columns may pass together where none does alone.
_STEP_UP = 5
# Bins fit a curve only so well. A column that depends on the chosen ones may pick up about this
# share of what they explain, however many rows there are.
_MISFIT = 1e-4
# A stand-in's Bayes factor is at least this share of the chosen column's.
_STAND_IN_ODDS = 0.005
# A term's possible replacements are this many of its closest neighbours in the graph.
_N_NEIGHBOURS = 20
# This many of each neighbour's own closest neighbours are possible replacements too.
_N_SECOND_NEIGHBOURS = 3
# The most rounds of adding, swapping and dropping terms.
_MAX_ROUNDS = 3


@dataclass(frozen=True)
class Discovery:
    """The terms that pass, each column's q-value, and each chosen term's stand-ins, best first."""

    terms: list[int]
    q_values: FloatVector
    stand_ins: dict[int, list[int]]


@dataclass
class Tests:
    """Stepwise selection of terms, with control of the false discovery rate.

    A term is a column or a pair, and its row of `members` has its one or two columns.

    `precision` is that of the prior under which a term is tested. `inflation(term)` is how much
    more its covariance with the targets varies by chance than independent, equally noisy rows
    would let it. `edges` joins the terms of columns that the graph joins.
    """

    start: Sweep
    precision: FloatMatrix
    n_rows: float
    members: Any
    n_columns: int
    inflation: Callable[[int], float]
    edges: sparse.csr_array
    kept: list[int]
    _inflations: FloatVector = field(init=False)

    def __post_init__(self) -> None:
        self._nearby: dict[int, IntVector] = {}
        self._inflations = np.full(len(self.members), np.nan)
        self._is_pair = self.members[:, 0] != self.members[:, 1]
        partners = max(self.n_columns - 1, 1)
        self._factors = np.where(self._is_pair, partners / _SPENT_IN_PAIRS, 1 / _SPENT_ALONE)
        self._variances = Gains.of(self.start, self.precision, self.n_rows).variances

    def run(self) -> Discovery:
        """Add the best term while one may pass, swap terms for better ones, and drop the weak."""
        sweep = self.start
        step = FALSE_DISCOVERY / self.n_columns
        for term in self.kept:
            sweep = _with(sweep, term)
        visited = set[frozenset[int]]()
        while len(visited) < _MAX_ROUNDS and frozenset(sweep.taken) not in visited:
            visited.add(frozenset(sweep.taken))
            sweep = self._grown(sweep, step)
            sweep = self._swapped(sweep)
            sweep, taken_p_values = self._pruned(sweep, step)
        level = step * (self._n_passed(sweep) + 1)
        # The search has turned these down, so none may pass after all.
        p_values = np.maximum(self._p_values(sweep), level * (1 + 1e-9))
        p_values[sweep.taken] = taken_p_values
        is_counted = ~self._is_pair | np.isin(np.arange(len(p_values)), sweep.taken)
        by_column = np.ones(self.n_columns)
        np.minimum.at(by_column, self.members[is_counted], p_values[is_counted, None])
        adjusted = q_values(by_column)
        is_chosen = self._columns(sweep)
        adjusted[~is_chosen] = np.maximum(adjusted[~is_chosen], FALSE_DISCOVERY * (1 + 1e-9))
        beside = self._gains(sweep).observed
        stand_ins = {
            t: self._stand_ins(t, rest, sweep, beside)
            for t, rest, _ in sweep.each_dropped(self._near)
        }
        return Discovery(sweep.taken, adjusted, stand_ins)

    def _grown(self, sweep: Sweep, step: float) -> Sweep:
        """The sweep after forward selection, which adds the best term while one may pass."""
        n_sure = self._n_passed(sweep)
        while self._n_passed(sweep) < n_sure + _STEP_UP:
            gains = self._gains(sweep)
            level = step * (n_sure + _STEP_UP)
            by_evidence = _best_first(self._evidence(gains, sweep))
            promising = by_evidence[self._adjusted(gains, sweep)[by_evidence] <= level]
            passing = (t for t in promising if self._inflated(gains, sweep, [t])[t] <= level)
            term = next(passing, None)
            if term is None:
                break
            p = self._adjusted(gains, sweep)[term]
            sweep = _with(sweep, int(term))
            n_sure = self._n_passed(sweep) if p <= step * self._n_passed(sweep) else n_sure
        return sweep

    def _swapped(self, sweep: Sweep) -> Sweep:
        """The sweep after giving each term one chance to be replaced by a better neighbour.

        Greedy selection tends to start with a column that is correlated with two true ones.
        """
        first = len(self.kept)
        n_left = len(sweep.taken) - len(self.kept)
        while n_left:
            for term, rest, whole in islice(sweep.each_dropped(self._near, first), n_left):
                n_left -= 1
                rival = self._better(term, rest, sweep)
                if rival is not None:
                    sweep = _with(whole(), rival)
                    break
                first += 1
        return sweep

    def _better(self, term: int, rest: Sweep, sweep: Sweep) -> int | None:
        """The neighbour that fits better than `term` given the `rest`, or None."""
        rivals = np.setdiff1d(self._near(term), sweep.taken)
        if not len(rivals):
            return None
        gains = self._gains(rest)
        evidence = self._evidence(gains, sweep)
        best = int(rivals[_best_first(evidence[rivals])[0]])
        if evidence[best] <= evidence[term] + 1e-6 * (1 + abs(evidence[term])):
            return None
        p = self._inflated(gains, rest, [term, best])
        return best if p[best] <= max(p[term], FALSE_DISCOVERY / self.n_columns) else None

    def _pruned(self, sweep: Sweep, step: float) -> tuple[Sweep, list[float]]:
        """The sweep after backward elimination, and the p-values of the terms that remain."""
        while True:
            p_values = []
            worst = None
            level = step * self._n_passed(sweep)
            for term, rest, whole in sweep.each_dropped(lambda term: term):
                p_values.append(self._inflated(self._gains(rest), rest, [term])[term])
                if term not in self.kept and p_values[-1] >= level:
                    level = p_values[-1]
                    worst = whole
            if worst is None:
                return sweep, p_values
            sweep = worst()

    def _stand_ins(self, term: int, rest: Sweep, sweep: Sweep, beside: FloatVector) -> list[int]:
        """The columns near `term` in the graph that would fit about as well in its place.

        They must carry the same information: their gain `beside` the term is less than half of
        their gain without it.
        """
        rivals = np.setdiff1d(self._near(term), sweep.taken)
        rivals = rivals[~self._columns(sweep)[self.members[rivals, 0]]]
        if self._is_pair[term] or not len(rivals):
            return []
        gains = self._gains(rest)
        dispersion = self._inflations[term] * (1 + self._misfit(sweep))
        evidence = self._evidence(gains, sweep, dispersion)
        is_close = evidence[rivals] >= evidence[term] + np.log(_STAND_IN_ODDS)
        is_close &= beside[rivals] < gains.observed[rivals] / 2
        rivals = rivals[is_close & (gains.p_values(self._inflations[term])[rivals] <= 0.05)]
        return rivals[_best_first(evidence[rivals])].tolist()  # type: ignore[no-any-return]

    def _near(self, term: int) -> IntVector:
        """The term, its closest neighbours in the graph, and the very closest of theirs."""
        if term not in self._nearby:
            first = self._joined(term, _N_NEIGHBOURS)
            second = (self._joined(other, _N_SECOND_NEIGHBOURS) for other in first)
            self._nearby[term] = np.unique(np.concatenate([[term], first, *second]))
        return self._nearby[term]

    def _joined(self, term: int, most: int) -> IntVector:
        """The term's `most` strongest neighbours in the graph."""
        span = slice(*self.edges.indptr[term : term + 2])
        return np.asarray(self.edges.indices[span][_best_first(self.edges.data[span])[:most]])

    def _columns(self, sweep: Sweep) -> BoolArray:
        return np.bincount(self.members[sweep.taken].ravel(), minlength=self.n_columns) > 0

    def _n_passed(self, sweep: Sweep) -> int:
        return int(self._columns(sweep).sum()) - len(self.kept)

    def _gains(self, sweep: Sweep) -> Gains:
        return Gains.of(sweep, self.precision, self.n_rows)

    def _evidence(self, gains: Gains, sweep: Sweep, dispersion: float = 1.0) -> FloatVector:
        """Log Bayes factors, for noise of the size that `sweep` leaves and alike in all targets."""
        noise = max(sweep.residual, 1e-9) / len(sweep.errors)
        odds = (gains.observed / noise / dispersion - len(sweep.errors) * gains.costs) / 2
        return np.asarray(odds - np.log(self._factors))

    def _misfit(self, sweep: Sweep) -> float:
        """The extra variance inflation that is due to approximating curves by bins."""
        return _MISFIT * self.n_rows * (sweep.total - sweep.residual) / max(sweep.residual, 1e-9)

    def _adjusted(self, gains: Gains, sweep: Sweep) -> FloatVector:
        """p-values over their share of the rate, with the inflations that are known so far."""
        explained = np.where(self._is_pair, 1, 1 - gains.variances / self._variances.clip(1e-12))
        inflation = np.nan_to_num(self._inflations, nan=1) + self._misfit(sweep) * explained
        return np.asarray(np.minimum(gains.p_values(inflation) * self._factors, 1))

    def _inflated(self, gains: Gains, sweep: Sweep, terms: Any) -> FloatVector:
        """Adjusted p-values, after estimating any unknown variance inflation of `terms`."""
        # An inflation takes a pass over rows, so it waits until it could matter.
        for term in terms:
            if np.isnan(self._inflations[term]):
                self._inflations[term] = self.inflation(int(term))
        return self._adjusted(gains, sweep)

    def _p_values(self, sweep: Sweep) -> FloatVector:
        gains = self._gains(sweep)
        low = np.flatnonzero(self._adjusted(gains, sweep) <= FALSE_DISCOVERY)
        return self._inflated(gains, sweep, low)


def _with(sweep: Sweep, term: int) -> Sweep:
    """A copy of the sweep with one more term taken."""
    sweep = copy.copy(sweep)
    sweep.take(term)
    return sweep


def _best_first(values: FloatVector) -> IntVector:
    """The positions by descending value. Near-ties, as between copies, keep the table's order."""
    return np.argsort(-values.astype(np.float32), kind="stable")
