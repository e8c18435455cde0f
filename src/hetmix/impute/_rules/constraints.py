"""Rules that tie a few cells of a row: sums, products, orders, and one choice of several.

Each works in place on a matrix of numbers, with NaN for what is not known. A cell `is_open` if a
rule may change it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector
from hetmix.impute._possible import PossibleValues

# The relative error that a formula may have beyond its rounding. Single precision needs this much.
_RELATIVE_ERROR = 1e-6
# A time bound: the steps to either side of its guess at which a factor is tried.
_MAX_STEPS = 64


@dataclass(frozen=True)
class LinearSum:
    """Columns whose weighted sum is a `constant`, such as a total and its parts.

    The first is the one to solve for, and the others follow in that order of preference.
    """

    columns: IntVector
    weights: FloatVector
    constant: float

    def solved(self, values: FloatMatrix, place: int) -> FloatVector:
        """What the column at this place must be, given the others."""
        others = np.delete(values[:, self.columns], place, 1) @ np.delete(self.weights, place)
        return np.asarray((self.constant - others) / self.weights[place])

    def deduce(self, values: FloatMatrix, possible: Sequence[PossibleValues]) -> None:
        """Fill in the rows that lack one of the columns."""
        for place, column in enumerate(self.columns):
            rows = np.isnan(values[:, column])
            values[rows, column] = possible[column].tidied(self.solved(values[rows], place))

    def enforce(
        self, values: FloatMatrix, is_open: BoolArray, possible: Sequence[PossibleValues]
    ) -> None:
        """Move open cells until each row adds up. What one's range cannot take goes to the next."""
        for place, column in enumerate(self.columns):
            allowed = possible[column]
            needed = self.solved(values, place)
            rows = is_open[:, column] & ~np.isnan(needed + values[:, column])
            values[rows, column] = allowed.tidied(needed[rows].clip(allowed.low, allowed.high))

    def is_broken(self, values: FloatMatrix) -> BoolArray:
        terms = values[:, self.columns] * self.weights
        # Dates are large numbers, so the error is relative to the result and not to the terms.
        tolerance = 1e-12 * np.abs(terms).sum(1) + _RELATIVE_ERROR * np.abs(terms).min(1)
        return np.asarray(np.abs(terms.sum(1) - self.constant) > tolerance)


@dataclass(frozen=True)
class Product:
    """The first of `columns` is a `factor` times the product of the others to their `powers`.

    It is rounded to `decimals` places, unless that is None.
    """

    columns: IntVector
    powers: FloatVector
    factor: float
    decimals: int | None

    def exact(self, values: FloatMatrix) -> FloatVector:
        """The formula's value before rounding, or NaN where it has none."""
        terms = values[:, self.columns[1:]]
        is_above = self.powers > 0
        with np.errstate(all="ignore"):
            above = (terms[:, is_above] ** self.powers[is_above]).prod(1)
            below = (terms[:, ~is_above] ** -self.powers[~is_above]).prod(1)
            results = self.factor * above / below
        return np.where(np.isfinite(results), results, np.nan)

    def tolerance(self, results: FloatVector) -> FloatVector:
        """How far the formula's value may lie from each of these results."""
        half_step = 0.0 if self.decimals is None else 0.5 / 10**self.decimals
        return half_step + _RELATIVE_ERROR * np.abs(results)

    def is_broken(self, values: FloatMatrix) -> BoolArray:
        results = values[:, self.columns[0]]
        holds = np.abs(self.exact(values) - results) <= self.tolerance(results)
        return np.asarray(~holds & ~np.isnan(values[:, self.columns]).any(1))

    def deduce(self, values: FloatMatrix, possible: Sequence[PossibleValues]) -> None:
        """Fill in the rows that lack one of the columns, if a possible value fits."""
        for place, column in enumerate(self.columns):
            rows = np.flatnonzero(np.isnan(values[:, column]))
            self._solve(values, rows, place, possible[column].rounded)

    def enforce(
        self, values: FloatMatrix, is_open: BoolArray, possible: Sequence[PossibleValues]
    ) -> None:
        """Work out the result or, if that is fixed, one of its terms."""
        is_complete = ~np.isnan(values[:, self.columns]).any(1)
        for place, column in enumerate(self.columns):
            is_due = self.is_broken(values) if place else is_complete
            rows = np.flatnonzero(is_due & is_open[:, column])
            self._solve(values, rows, place, possible[column].nearest)
        # Whole numbers may not divide the result, so one term is varied and another solved for.
        for place in range(1, len(self.columns)):
            for varied in np.delete(self.columns, [0, place]):
                is_free = is_open[:, varied] & is_open[:, self.columns[place]]
                rows = np.flatnonzero(self.is_broken(values) & is_free)
                self._search(values, rows, place, varied, possible)

    def _search(
        self,
        values: FloatMatrix,
        rows: IntVector,
        place: int,
        varied: int,
        possible: Sequence[PossibleValues],
    ) -> None:
        for n_steps in sorted(range(-_MAX_STEPS, _MAX_STEPS + 1), key=abs):
            if not len(rows):
                return
            tried = values[rows]
            tried[:, varied] = possible[varied].stepped(tried[:, varied], n_steps)
            self._solve(tried, np.arange(len(rows)), place, possible[self.columns[place]].nearest)
            fits = ~self.is_broken(tried)
            values[rows[fits]] = tried[fits]
            rows = rows[~fits]

    def _solve(
        self,
        values: FloatMatrix,
        rows: IntVector,
        place: int,
        rounded: Callable[[FloatVector], FloatVector],
    ) -> None:
        """Set the column at this place, in those of the rows where the formula then holds.

        A term is `rounded` to a value that its column can take.
        """
        column = self.columns[place]
        tried = values[rows]
        if place == 0:
            results = self.exact(tried)
            tried[:, column] = results if self.decimals is None else results.round(self.decimals)
        else:
            tried[:, column] = 1.0
            with np.errstate(all="ignore"):
                ratios = tried[:, self.columns[0]] / self.exact(tried)
                needed = ratios ** (1 / self.powers[place - 1])
            needed[~np.isfinite(needed)] = np.nan
            tried[:, column] = rounded(needed)
        fits = ~np.isnan(tried[:, column]) & ~self.is_broken(tried)
        values[rows[fits], column] = tried[fits, column]


@dataclass(frozen=True)
class Order:
    """The `second` column is never below the `first`, and above it if the `least_gap` is not 0.

    If their difference is modelled, as a length of stay is, `gap_column` holds it.
    """

    first: int
    second: int
    least_gap: float
    gap_column: int | None = None

    def is_broken(self, values: FloatMatrix) -> BoolArray:
        gaps = values[:, self.second] - values[:, self.first]
        return np.asarray(gaps <= 0 if self.least_gap else gaps < 0)

    def deduce(self, values: FloatMatrix) -> None:
        if self.gap_column is not None:
            values[:, self.gap_column] = differences(values[:, self.first], values[:, self.second])

    def place_second(
        self, values: FloatMatrix, is_open: BoolArray, possible: Sequence[PossibleValues]
    ) -> None:
        """Move an open second cell to its gap above the first, or as far as the order needs."""
        rows, gaps = self._gaps(values, is_open[:, self.second])
        values[rows, self.second] = possible[self.second].nearest(values[rows, self.first] + gaps)
        rows = self.is_broken(values) & is_open[:, self.second]  # rounding went the wrong way
        values[rows, self.second] = possible[self.second].stepped(values[rows, self.second], 1)

    def place_first(
        self, values: FloatMatrix, is_open: BoolArray, possible: Sequence[PossibleValues]
    ) -> None:
        """The same for an open first cell, where the second is fixed or could not be moved."""
        may_move = is_open[:, self.first] & (~is_open[:, self.second] | self.is_broken(values))
        rows, gaps = self._gaps(values, may_move)
        values[rows, self.first] = possible[self.first].nearest(values[rows, self.second] - gaps)
        rows = self.is_broken(values) & is_open[:, self.first]
        values[rows, self.first] = possible[self.first].stepped(values[rows, self.first], -1)

    def leave_range(self, values: FloatMatrix, is_open: BoolArray) -> None:
        """Keep the order where no value in range can, as after the table's last admission."""
        for moved, held, sign in ((self.second, self.first, 1), (self.first, self.second, -1)):
            rows = self.is_broken(values) & is_open[:, moved]
            gaps = np.full(rows.sum(), sign * self.least_gap)
            values[rows, moved] = differences(-gaps, values[rows, held])

    def _gaps(self, values: FloatMatrix, may_move: BoolArray) -> tuple[BoolArray, FloatVector]:
        """The rows that must move, and the gap that each must have."""
        gaps = np.where(self.is_broken(values), self.least_gap, np.nan)
        if self.gap_column is not None:
            gaps = np.where(np.isnan(values[:, self.gap_column]), gaps, values[:, self.gap_column])
        rows = may_move & ~np.isnan(gaps + values[:, self.first] + values[:, self.second])
        return rows, gaps[rows]


@dataclass(frozen=True)
class OneOf:
    """Two-valued columns, of which at most one is `on` in a row, and exactly one if it `is_exact`.

    `counts` are the people in whose rows each is on.
    """

    columns: IntVector
    off: FloatVector
    on: FloatVector
    counts: IntVector
    is_exact: bool

    def is_broken(self, values: FloatMatrix) -> BoolArray:
        cells = values[:, self.columns]
        are_all_off = (cells == self.off).all(1)
        return np.asarray(((cells == self.on).sum(1) > 1) | (are_all_off & self.is_exact))

    def deduce(self, values: FloatMatrix) -> None:
        cells = values[:, self.columns]
        is_unknown = np.isnan(cells)
        has_on = (cells == self.on).any(1, keepdims=True)
        is_last = self.is_exact & ((cells == self.off).sum(1, keepdims=True) == len(self.on) - 1)
        implied = np.where(has_on, self.off, np.where(is_last, self.on, np.nan))
        values[:, self.columns] = np.where(is_unknown, implied, cells)

    def enforce(
        self,
        values: FloatMatrix,
        is_open: BoolArray,
        random: np.random.Generator | None,
        min_count: int,
    ) -> None:
        """Choose one column by its count: among those that are on, or else among the open ones."""
        rows = np.flatnonzero(self.is_broken(values))
        cells = values[np.ix_(rows, self.columns)]
        may_change = is_open[np.ix_(rows, self.columns)] & ~np.isnan(cells)
        is_on = cells == self.on
        is_eligible = np.where(is_on.any(1, keepdims=True), is_on, self.counts >= min_count)
        scores = self.counts * (is_eligible & may_change) * 1.0
        if random is not None:  # the largest is then drawn in proportion to its count
            scores /= random.exponential(size=scores.shape)
        is_chosen = np.arange(len(self.on)) == scores.argmax(1)[:, None]
        is_chosen &= (scores > 0) & ~(is_on & ~may_change).any(1, keepdims=True)
        chosen = np.where(is_chosen, self.on, self.off)
        values[np.ix_(rows, self.columns)] = np.where(may_change, chosen, cells)


def differences(first: FloatVector, second: FloatVector) -> FloatVector:
    """`second - first` without floating-point error, so that equal gaps are equal numbers."""
    size = np.nanmax(np.abs([first, second]), initial=0) or 1.0
    decimals = 13 - int(np.ceil(np.log10(size)))
    return np.round(second - first, decimals) if abs(decimals) < 22 else second - first
