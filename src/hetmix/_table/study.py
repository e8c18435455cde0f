"""How the rows of a table relate. Every split, resample and count of people comes from here."""

from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from hetmix._table import folds, people
from hetmix._table.arms import Arms
from hetmix._table.copies import with_copies_as_groups
from hetmix._table.outcomes import NoOutcome, Outcome
from hetmix._table.table import Table
from hetmix._table.time_order import forward_splits, time_blocks
from hetmix._utils import (
    BoolArray,
    FloatMatrix,
    FloatVector,
    IntVector,
    check_int,
    sampled_positions,
)

# As many rows as the main job selects columns on.
_MAX_SPREAD = 20_000


@dataclass(frozen=True)
class Study:
    """Rows in memory, with their `outcome` and their `arms`, if they have those.

    A unit is a group of rows that are not independent, such as one patient's visits. Without a
    group, each row is a unit. The weights, groups, times and people are held by the `table`, so
    that they stay with the rows in an estimator.
    """

    table: Table
    outcome: Outcome = field(default_factory=NoOutcome)
    arms: Arms | None = None

    @property
    def n_rows(self) -> int:
        return self.table.n_rows

    @property
    def weights(self) -> FloatVector:
        return self.table.row_weights()

    @property
    def units(self) -> IntVector:
        """Each row's unit, numbered from 0 in the order of appearance."""
        groups = self.table.groups
        return np.arange(self.n_rows) if groups is None else pd.factorize(groups)[0]

    @property
    def event_share(self) -> float:
        """The share of rows with an event, outside the commonest class, or with a number not 0."""
        outcome = self.outcome
        if outcome.is_censored:
            return float(outcome.strata.mean())
        usual = np.bincount(outcome.values).argmax() if outcome.has_classes else 0
        return max(int(np.count_nonzero(outcome.values != usual)), 1) / self.n_rows

    def n_units(self, rows: BoolArray | None = None) -> int:
        """The number of units among some rows, by default those with a weight above 0."""
        rows = self.weights > 0 if rows is None else rows
        groups = self.table.groups
        return int(rows.sum()) if groups is None else len(pd.unique(groups[rows]))

    def n_people(self, rows: BoolArray | FloatVector | None = None) -> int:
        """The number of people among some rows, which are given as a mask or as weights."""
        return people.n_people(self.table, np.ones(self.n_rows) if rows is None else rows)

    def take(self, rows: IntVector) -> "Study":
        """Some rows, by position."""
        arms = None if self.arms is None else replace(self.arms, codes=self.arms.codes[rows])
        return Study(self.table.take(rows), self.outcome.take(rows), arms)

    def where(self, is_kept: BoolArray) -> "Study":
        """Some rows, by a mask. If it keeps all, nothing is copied."""
        return self if is_kept.all() else self.take(np.flatnonzero(is_kept))

    def sample(self, size: int, seed: int) -> "Study":
        """At most `size` rows, drawn without replacement and kept in their order."""
        if self.n_rows <= size:
            return self
        return self.take(sampled_positions(self.n_rows, size, seed))

    def without_times(self) -> "Study":
        """The same rows, to be split at random."""
        return replace(self, table=replace(self.table, times=None))

    def with_copies_as_units(self) -> "Study":
        """The study in which, if it has no group, rows that are copies make one unit."""
        return replace(self, table=with_copies_as_groups(self.table, self.outcome.values))

    def spread_frequencies(self) -> tuple["Study", IntVector]:
        """For weights that count equal rows: those rows, and the position that each comes from.

        A split can then divide a line's count. Beyond `_MAX_SPREAD`, a row stands for several.
        """
        if self.table.weights is None or self.table.groups is not None:
            return self, np.arange(self.n_rows)
        per_row = max(self.weights.sum() / _MAX_SPREAD, 1)
        n_pieces = np.ceil(self.weights / per_row).astype(np.intp)
        positions = np.repeat(np.arange(self.n_rows), n_pieces)
        spread = self.take(positions)
        table = replace(spread.table, weights=spread.weights / n_pieces[positions], people=None)
        return replace(spread, table=table), positions

    def one_row_per_unit(self, seed: int) -> "Study":
        """A random row of each unit, for a test that needs independent rows."""
        if self.table.groups is None:
            return self
        order = np.random.default_rng(seed).permutation(self.n_rows)
        firsts = np.unique(self.table.groups[order], return_index=True)[1]
        return self.take(order[firsts])

    def bootstrap_weights(self, random: np.random.Generator) -> FloatVector:
        """The row weights of one Bayesian bootstrap resample of the units (Rubin 1981)."""
        groups = self.table.groups
        units = self.units if groups is None else np.unique(groups, return_inverse=True)[1]
        return np.asarray(self.weights * random.exponential(size=units.max() + 1)[units])

    def splits(self, cv: Any, seed: int) -> folds.Splits:
        """Pairs of training and test rows. Units stay whole, and classes in proportion.

        `cv` is a number of folds, a scikit-learn splitter, or pairs of positions or masks.
        With times, a number gives successive periods, each with all earlier rows to train on.
        """
        if self.table.times is not None and isinstance(cv, Integral):
            check_int("cv", cv, 2)
            pairs = forward_splits(self.table.times, int(cv), self.table.groups, seed)
            if pairs:
                return pairs
        return folds.splits(cv, self.n_rows, seed, self._stratifier, self.table.groups)

    def fold_numbers(self, n_folds: int, seed: int) -> IntVector:
        """Each row's fold, for cross-fitting, in which every row must be held out once.

        With times, the folds are blocks of successive rows.
        """
        if self.table.times is not None:
            blocks = time_blocks(self.table.times, n_folds, self.table.groups)
            if blocks.any():
                return blocks
        return folds.fold_numbers(n_folds, self.n_rows, seed, self._stratifier, self.table.groups)

    def holdout(self, n_rows: int, seed: int) -> tuple[IntVector, IntVector]:
        """Training rows and about `n_rows` test rows, each in a random order."""
        n_folds = max(round(self.n_rows / max(n_rows, 1)), 2)
        order = np.random.default_rng(seed).permutation(self.n_rows)
        is_test = (self.without_times().fold_numbers(n_folds, seed) == 0)[order]
        return order[~is_test], order[is_test]

    def score(self, predictions: FloatMatrix) -> float:
        """The outcome's own score of these predictions, under the row weights."""
        return self.outcome.score(predictions, self.weights)

    @property
    def _stratifier(self) -> Outcome | None:
        return None if self.outcome.values is None else self.outcome
