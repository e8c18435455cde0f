"""The objectives of one fit: that of all the rows, and those of the folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from scipy import special

from hetmix._space import Space
from hetmix._stats import Caps, caps_for_wild
from hetmix._stream import Distribution, Whole, collect, merge_all, total
from hetmix._table import (
    ONE_FOLD,
    Folds,
    NoOutcome,
    Outcome,
    Splits,
    Study,
    Table,
    TrainingData,
    as_rates,
    has_exposure,
)
from hetmix._utils import (
    FloatMatrix,
    FloatVector,
    HetmixError,
    IntVector,
    check_memory,
    in_threads,
    memory_limit,
    sampled_positions,
)
from hetmix.linear._solver.cox import Cox, CoxObjective
from hetmix.linear._solver.design import Design, bytes_per_row, is_plain
from hetmix.linear._solver.log_link import LOG_LINKS, LogLink
from hetmix.linear._solver.losses import Logistic, Loss, Multinomial, Squared, loss_of
from hetmix.linear._solver.objectives import (
    GramObjective,
    Objective,
    PartialGramObjective,
    RowObjective,
    Sums,
)
from hetmix.linear._solver.ordinal import CumulativeLogit, OrdinalObjective

# Beyond this width, the Gram matrix costs more than the passes over the rows that it saves.
_WIDEST_GRAM = 4096
# From this width, it pays to hold the coordinates and compute the Gram matrix on demand.
_NARROWEST_PARTIAL = 256
# The most memory that those coordinates may take: 512 MiB.
_MAX_PARTIAL_BYTES = 2**29
# cv="auto" uses only as many folds as hold out this many rows or groups. It holds out more if under
# a fifth of the rows are events, or are outside the commonest class.
_ENOUGH_HELD_OUT = 5000
# It tunes a large table on a sample of at least this many rows, counted in the same way, and of
# this many for each weight and for the rarest class. The strength then follows the number of rows.
_MIN_TUNED = 50_000
_TUNED_PER_WEIGHT = 50
_MIN_TUNED_PER_CLASS = 200
# Only a target whose kurtosis is above this is searched for extreme outliers.
_OUTLIER_KURTOSIS = 10
# A target with up to this many classes is never taken for an identifier or a number.
_MANY_CLASSES = 100
# One with more is refused if it has fewer than this many rows per class.
_MIN_PER_CLASS = 3


@dataclass(frozen=True)
class Training:
    """The training rows and their loss. A numeric y is fitted as (y - `centre`) / `scale`.

    `targets` gives a batch's targets if the loss is the squared error, the only loss that can be
    fitted from sums over the rows. Under a `log_link`, the log of y's mean is `centre` plus the
    score. With an exposure, y is the rate, and the rows' weights are multiplied by it.
    """

    rows: TrainingData
    outcome: Outcome | None
    targets: Callable[[Table], FloatMatrix] | None
    centre: float = 0.0
    scale: float = 1.0
    log_link: type[LogLink] | None = None

    @classmethod
    def of(cls, rows: TrainingData, outcome: Outcome) -> "Training":
        if outcome.is_censored:
            return cls(rows, outcome, None)
        if outcome.has_classes:
            if np.count_nonzero(class_weights(rows, outcome)) < 2:
                raise HetmixError(
                    "The rows with a weight above 0 are of one class. Two are needed."
                )
            _check_classes(len(outcome.classes), rows)
            return cls(rows, outcome, None)
        training = cls.squared(rows, outcome, checks_outliers=True)
        if not has_exposure(rows):
            return training
        return cls.squared(as_rates(training.rows), outcome, checks_outliers=False)

    @classmethod
    def squared(cls, rows: TrainingData, outcome: Outcome, *, checks_outliers: bool) -> "Training":
        """Least squares on the rows' standardised outcome."""
        # Squares of huge numbers would overflow.
        size = max(collect(rows.tables, lambda t: np.abs(t.outcome).max(initial=0))) or 1.0
        mean = total(rows.tables, lambda t: t.row_weights() @ (t.outcome / size)) / rows.count.total
        squares, fourths = total(rows.tables, lambda t: _even_moments(t, size, mean))
        spread = np.sqrt(squares / rows.count.total)
        if checks_outliers and fourths * rows.count.total > _OUTLIER_KURTOSIS * squares**2:
            caps = caps_for_wild(target_distribution(rows), rows.count.effective)
            if caps:
                return cls.squared(with_caps(rows, caps), outcome, checks_outliers=True)
        spread = spread if spread > 1e-14 else 1.0

        def targets(table: Table) -> FloatMatrix:
            return np.asarray((table.outcome / size - mean) / spread)[:, None]

        return cls(rows, outcome, targets, float(mean * size), float(spread * size))

    def with_loss(self, name: str) -> "Training":
        """These rows, which are under the squared error, under the loss of that name."""
        if name == "squared" or self.centre <= 0:  # a fold of a rare count may hold only zeros
            return self
        return Training(self.rows, self.outcome, None, np.log(self.centre), 1.0, LOG_LINKS[name])

    @cached_property
    def lowest(self) -> float:
        """The least value of a numeric y, in the rows that have a weight."""

        def least(table: Table) -> float:
            return float(table.outcome.min(initial=np.inf, where=table.row_weights() > 0))

        return min(collect(self.rows.tables, least))

    def means(self, scores: FloatMatrix) -> FloatVector:
        """The numeric y that each row's score, in the loss's units, predicts."""
        in_units = scores[:, 0] * self.scale + self.centre
        return np.asarray(in_units if self.log_link is None else np.exp(in_units))

    def shift_to_total(self, logs: FloatVector) -> float:
        """What must be added to the log of each row's prediction for their total to be y's."""
        weights = self.rows.tables.whole().row_weights()
        return -float(special.logsumexp(logs - self.centre, b=weights / weights.sum()))

    @cached_property
    def loss(self) -> Loss:
        """The loss function over the rows, which must be in memory."""
        table = self.rows.tables.whole()
        if self.targets is not None:
            return Squared(self.targets(table))
        if self.log_link is not None:
            multiples = table.outcome / np.exp(self.centre)
            return self.log_link(np.where(table.row_weights() > 0, multiples, 1))
        assert self.outcome is not None
        return loss_of(replace(self.outcome, values=table.outcome))

    def in_units(self, theta: FloatMatrix, *, has_intercept: bool = False) -> FloatMatrix:
        """Convert weights from the loss's units to y's, or from contrasts to class logits."""
        theta = theta * self.scale
        theta[0] += self.centre * has_intercept
        loss = None if self.targets else self.loss
        return theta @ loss.contrasts if isinstance(loss, Multinomial) else theta

    def splits(self, cv: Any, seed: int) -> Splits | Folds:
        """The splits of `cv`. "auto" is as many of five folds as it takes to compare strengths."""
        is_auto = isinstance(cv, str) and cv == "auto"
        cv = 5 if is_auto else cv
        if not isinstance(self.rows.tables, Whole):
            folds = Folds.of(self.rows.tables, cv, seed, self.outcome)
            times = self.rows.times()
            return folds if times is None else Folds.forward(times, folds.n_folds)
        table = self.rows.tables.value
        splits = Study(table, self.outcome or NoOutcome()).splits(cv, seed)
        if not is_auto:
            return splits
        return splits[: int(np.ceil(5 * _ENOUGH_HELD_OUT / self._n_informative()))]

    def _n_informative(self) -> float:
        """The number of independent rows in memory, counting for less if events are rare."""
        table = self.rows.tables.whole()
        n_effective = min(float(np.count_nonzero(table.row_weights())), self.rows.count.effective)
        if table.groups is not None:
            n_effective = min(n_effective, len(np.unique(table.groups)))
        if self.outcome is not None and (self.targets is None or self.outcome.is_nonnegative):
            strata = replace(self.outcome, values=table.outcome).strata
            n_events = strata.sum() or 1
            if self.outcome.has_classes:
                n_events = table.n_rows - np.bincount(strata).max()
            n_effective *= min(1, 5 * n_events / table.n_rows)
        return n_effective

    def tuning_rows(self, n_weights: Callable[[], int], seed: int) -> IntVector | None:
        """A sample of whole groups that is enough to tune a model, or None if that takes most rows.

        Rows in an order of time are not sampled, as drift limits a model however many there are.
        """
        if not isinstance(self.rows.tables, Whole) or self.rows.count.n_rows < 2 * _MIN_TUNED:
            return None
        table = self.rows.tables.value
        share = max(_MIN_TUNED, _TUNED_PER_WEIGHT * n_weights()) / self._n_informative()
        if self.outcome is not None and self.outcome.has_classes:
            counts = np.bincount(table.outcome[table.row_weights() > 0])
            share = max(share, _MIN_TUNED_PER_CLASS / counts[counts > 0].min())
        if table.times is not None or share > 0.5:
            return None
        units = Study(table).units
        is_drawn = np.zeros(units.max() + 1, bool)
        is_drawn[sampled_positions(len(is_drawn), int(share * len(is_drawn)), seed)] = True
        return np.flatnonzero(is_drawn[units])

    def take(self, rows: IntVector | None) -> "Training":
        """Some of the rows in memory, in the same units and with the same bins. None takes all."""
        if rows is None:
            return self
        sample = self.rows.fold(self.rows.tables.whole().take(rows))
        return replace(self, rows=sample, outcome=self.outcome and self.outcome.take(rows))

    def objectives(self, space: Space, splits: Splits | Folds = ()) -> list[Objective]:
        """The objective on all rows, then one for each split with train and test weight."""
        if isinstance(self.rows.tables, Whole) and not isinstance(splits, Folds):
            objectives = self._in_memory(space, splits)
        else:
            folds = splits if isinstance(splits, Folds) else ONE_FOLD
            check_memory(
                8 * (4 + 4 * folds.n_folds) * space.width**2,
                f"The sums of {space.width:,} levels and bins",
                "Leave out columns, or fit in memory (for a command, set HETMIX_BATCH_ROWS=0).",
            )
            tested = self.sums(space, folds.rows)
            if folds.are_periods:
                objectives = _from_periods(tested)
            else:
                objectives = _from_folds(tested if len(tested) > 1 else [], merge_all(tested))
        return [objectives[0], *(fold for fold in objectives[1:] if fold.test_weight > 0)]

    def sums(self, space: Space, parts: Callable[[Table], Sequence[IntVector]]) -> list[Sums]:
        """The squared loss's sums over each of the `parts` of every batch, in one pass."""
        targets = self.targets
        assert targets is not None

        def summarize(table: Table) -> _Parts:
            def sums_of(rows: IntVector) -> Sums:
                piece = _take(table, rows)
                return Sums.of(space, piece, targets(piece))

            return _Parts(list(in_threads(sums_of, parts(table), worth=table.is_large)))

        return self.rows.tables.reduce(summarize).sums

    def _in_memory(self, space: Space, splits: Splits) -> list[Objective]:
        weights = self.rows.tables.whole().row_weights()
        splits = [(train, test) for train, test in splits if weights[train].any()]
        if not (isinstance(self.loss, Squared) and self._has_gram(space, 2 * len(splits))):
            return self._from_rows(space, splits)
        if not splits and _suits_partial_gram(space, len(weights)):
            return [PartialGramObjective(self._design(space).plain, self.loss.targets, weights)]
        return self._from_sums(space, splits)

    def _has_gram(self, space: Space, n_parts: int) -> bool:
        fits = 8 * (4 + 2 * n_parts) * space.width**2 < memory_limit()
        return fits and space.width <= min(max(self.rows.count.n_rows, 256), _WIDEST_GRAM)

    def _design(self, space: Space) -> Design:
        check_memory(
            3 * bytes_per_row(space) * self.rows.count.n_rows,
            f"A model of {self.rows.count.n_rows:,} rows by {len(space.blocks):,} columns",
            "Fit it on a sample of the rows, or select columns first.",
        )
        return Design.of(space, self.rows.tables.whole())

    def _from_sums(self, space: Space, splits: Splits) -> list[Objective]:
        n_rows = self.rows.count.n_rows
        tests = [test for _, test in splits]
        parts = [*tests, np.setdiff1d(np.arange(n_rows), np.concatenate([[], *tests]))]
        if all(_is_partition(sides, n_rows) for sides in (parts, *splits)):
            *tested, rest = self.sums(space, lambda table: parts)
            return _from_folds(tested, merge_all([rest, *tested]))
        sides = [np.arange(n_rows), *(side for split in splits for side in split)]
        whole, *both = self.sums(space, lambda table: sides)
        return [GramObjective(whole), *map(GramObjective, both[::2], both[1::2])]

    def _from_rows(self, space: Space, splits: Splits) -> list[Objective]:
        design = self._design(space)
        weights = self.rows.tables.whole().row_weights()
        return [
            on_rows(design, self.loss, *side) for side in ((weights, None), *self.sides(splits))
        ]

    def row_objective(self, space: Space) -> Objective:
        """The objective on all rows in memory, without a precomputed Gram matrix."""
        return self._from_rows(space, ())[0]

    def sides(self, splits: Splits) -> list[tuple[FloatVector, FloatVector]]:
        """The rows' weights in training and in testing, for each split that has some of both."""
        weights = self.rows.tables.whole().row_weights()
        sides = []
        for split in splits:
            train, test = (weights * np.bincount(side, minlength=len(weights)) for side in split)
            if isinstance(self.loss, Logistic | Multinomial | CumulativeLogit):
                # No strength can predict a class that the fold has not seen.
                test = test * (np.bincount(self.loss.codes, train) > 0)[self.loss.codes]
            if train.any() and test.any():
                sides.append((train, test))
        return sides


def on_rows(design: Design, loss: Loss, weights: FloatVector, test_weights: Any) -> Objective:
    """The objective that is evaluated from the rows themselves, for any loss."""
    kind: Any = {Cox: CoxObjective, CumulativeLogit: OrdinalObjective}.get(type(loss), RowObjective)
    return kind(design, loss, weights, test_weights)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class _Parts:
    sums: list[Sums]

    def merge(self, other: "_Parts") -> "_Parts":
        return _Parts(list(map(Sums.merge, self.sums, other.sums)))


def _even_moments(table: Table, size: float, mean: float) -> FloatVector:
    squares = (table.outcome / size - mean) ** 2
    return np.array([table.row_weights() @ squares, table.row_weights() @ squares**2])


def target_distribution(rows: TrainingData) -> Distribution:
    return rows.tables.reduce(lambda table: Distribution.of(table.outcome, table.weights))


def with_caps(rows: TrainingData, caps: Caps) -> TrainingData:
    tables = rows.tables.map(lambda table: replace(table, outcome=caps(table.outcome)))
    return replace(rows, tables=tables)


def class_weights(rows: TrainingData, outcome: Outcome) -> FloatVector:
    n_classes = len(outcome.classes)
    return np.asarray(total(rows.tables, lambda t: np.bincount(t.outcome, t.weights, n_classes)))


def _from_folds(tested: Sequence[Sums], whole: Sums) -> list[Objective]:
    """The objective on all rows, then each fold's, whose sums are the total less its test part."""
    pairs = [(whole.without(part), part) for part in tested if part.weight < whole.weight]
    return [GramObjective(whole), *(GramObjective(*pair) for pair in pairs)]


def _from_periods(periods: Sequence[Sums]) -> list[Objective]:
    """The objective on all rows, then each period's, which is fitted on the earlier ones."""
    dated = periods[:-1]
    pairs = zip(accumulate(dated, Sums.merge), dated[1:], strict=False)
    tested = (GramObjective(past, period) for past, period in pairs if past.weight > 0)
    return [GramObjective(merge_all(periods)), *tested]


def _check_classes(n_classes: int, rows: TrainingData) -> None:
    n_rows = rows.count.n_rows
    way_out = "If y is a number, use a regressor or the schema's task. Otherwise merge classes."
    if n_classes > max(_MANY_CLASSES, n_rows / _MIN_PER_CLASS):
        raise HetmixError(
            f"y has {n_classes:,} classes in {n_rows:,} rows, too many to learn. {way_out}"
        )
    if isinstance(rows.tables, Whole):
        check_memory(32 * n_rows * n_classes, f"{n_classes:,} classes on {n_rows:,} rows", way_out)


def _suits_partial_gram(space: Space, n_rows: int) -> bool:
    is_wide = space.width >= _NARROWEST_PARTIAL
    return is_wide and is_plain(space) and bytes_per_row(space) * n_rows <= _MAX_PARTIAL_BYTES


def _take(table: Table, rows: IntVector) -> Table:
    return table if np.array_equal(rows, np.arange(table.n_rows)) else table.take(rows)


def _is_partition(parts: Sequence[IntVector], n_rows: int) -> bool:
    return bool((np.bincount(np.concatenate(parts), minlength=n_rows) == 1).all())
