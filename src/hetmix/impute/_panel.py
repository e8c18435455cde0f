"""What a person's other rows say about a row: fixed columns, and each person's level and trend.

A person is a value of the schema's `group`. The functions take matrices of codes and numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from hetmix._table import MIN_PEOPLE, Column
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector, n_exceptions
from hetmix.impute._matrix import standard_scores
from hetmix.impute._rules.constraints import Order, differences

# The least -log P(a column is constant, or rises, within every person by chance).
_EVIDENCE = 15.0
# A person's other rows are used for a column if they remove this share of its squared error.
_MIN_GAIN = 0.05
# The ridge penalties that are tried on a person's level: within-person over between-person
# variance.
_LEVEL_PENALTIES = (0.02, 0.1, 0.4, 1.5, 6.0)
# The same for a person's slope. The first leaves everyone the common slope.
_SLOPE_PENALTIES = (1e9, 10.0, 2.0, 0.4, 0.05)


@dataclass(frozen=True)
class Timeline:
    """The rows in `order` of person and time. The other fields are in that order too."""

    order: IntVector
    people: IntVector
    positions: FloatVector
    elapsed: FloatVector

    @classmethod
    def of(cls, people: IntVector, times: FloatVector | None) -> "Timeline":
        """Without `times` the rows' order counts. An unknown time lies between its neighbours."""
        people = pd.factorize(people)[0]
        clock = np.zeros(len(people))
        if times is not None:
            by_person = pd.Series(times).groupby(people)
            earlier = by_person.ffill()
            later = by_person.bfill()
            clock = np.nan_to_num(
                (earlier.fillna(later) / 2 + later.fillna(earlier) / 2).to_numpy()
            )
        order = np.lexsort((clock, people))
        people = people[order]
        firsts = np.searchsorted(people, people)
        positions = np.arange(len(people)) - firsts * 1.0
        elapsed = positions if times is None else clock[order] - clock[order][firsts]
        return cls(order, people, positions, elapsed)

    def as_written(self) -> "Timeline":
        """The same people, with their rows in the table's own order."""
        return Timeline.of(self.people[np.argsort(self.order)], None)

    def sums(self, terms: FloatVector, only_earlier: bool) -> FloatVector:
        """For each row, the sum of the terms over the person's other, or earlier, rows."""
        if not only_earlier:
            return np.asarray(np.bincount(self.people, terms)[self.people] - terms)
        before = np.cumsum(terms) - terms
        return np.asarray(before - before[np.searchsorted(self.people, self.people)])

    def neighbours(self, cells: FloatVector, only_earlier: bool) -> FloatVector:
        """For each row, the person's last known value before it or, failing that, the next."""
        by_person = pd.Series(cells).groupby(self.people)
        earlier = by_person.shift(1).groupby(self.people).ffill()
        if only_earlier:
            return earlier.to_numpy()
        return earlier.fillna(by_person.shift(-1).groupby(self.people).bfill()).to_numpy()

    def last_values(self, cells: FloatVector) -> FloatVector:
        """A rising column in each row's previous one. Unknown values go on by the usual step."""
        is_known = ~np.isnan(cells)
        last_known = self.neighbours(np.where(is_known, self.positions, np.nan), only_earlier=True)
        steps = self.steps(cells)
        if not len(steps):
            return self.neighbours(cells, only_earlier=True)
        skipped = (self.positions - last_known - 1) * np.quantile(steps, 0.5, method="lower")
        return np.minimum(self.neighbours(cells, only_earlier=True) + skipped, np.nanmax(cells))

    def steps(self, cells: FloatVector) -> FloatVector:
        """The changes between a person's successive known values."""
        steps = cells - self.neighbours(cells, only_earlier=True)
        return steps[~np.isnan(steps)]


@dataclass(frozen=True)
class Trend:
    """A column as a `line` in time, from which each person departs by a level and a slope.

    The departure is its best linear unbiased prediction: a ridge regression, under `penalties`, on
    the person's other rows. Time is the number of earlier rows if it `counts_rows`, and is
    standardised by the mean and the standard deviation in `clock`.
    """

    counts_rows: bool
    clock: tuple[float, float]
    line: tuple[float, float]
    penalties: tuple[float, float]

    @classmethod
    def fitted(
        cls, cells: FloatVector, timeline: Timeline, counts_rows: bool, only_earlier: bool
    ) -> tuple["Trend", float]:
        """The trend with the least error on rows that are left out, and the share that it gains."""
        is_known = ~np.isnan(cells)
        times, *clock = standard_scores(timeline.positions if counts_rows else timeline.elapsed)
        scores, mean, sd = standard_scores(cells[is_known])
        design = np.column_stack([np.ones(len(scores)), times[is_known]])
        level, slope = np.linalg.lstsq(design, scores)[0].tolist()
        common = cls(counts_rows, (clock[0], clock[1]), (mean + sd * level, sd * slope), (1e9, 1e9))
        trends = [
            replace(common, penalties=pair) for pair in product(_LEVEL_PENALTIES, _SLOPE_PENALTIES)
        ]
        errors = [
            np.nansum(((trend.expected(cells, timeline, only_earlier) - cells) / sd) ** 2)
            for trend in (common, *trends)
        ]
        return trends[int(np.argmin(errors[1:]))], 1 - (min(errors[1:]) + 1e-9) / (errors[0] + 1e-9)

    def expected(self, cells: FloatVector, timeline: Timeline, only_earlier: bool) -> FloatVector:
        """Each row's value as the person's other rows predict it, or NaN if they have none."""
        times = timeline.positions if self.counts_rows else timeline.elapsed
        times = (times - self.clock[0]) / self.clock[1]
        common = self.line[0] + self.line[1] * times
        is_known = ~np.isnan(cells) * 1.0
        residuals = np.nan_to_num(cells - common)
        terms = (is_known, is_known * times, is_known * times**2, residuals, residuals * times)
        n, t, tt, r, rt = (timeline.sums(term, only_earlier) for term in terms)
        has_others = n > 0.5
        n = n + self.penalties[0]
        tt = tt + self.penalties[1]
        slopes = (rt - r * t / n) / (tt - t**2 / n)
        levels = (r - slopes * t) / n
        return np.where(has_others, common + levels + slopes * times, np.nan)


@dataclass(frozen=True)
class Panel:
    """How the rows of one person relate.

    `fixed` columns are the same in all of them, `rising` ones never fall, and `time` orders them.
    Each `followed` column gets a context column, with what the person's other rows predict for it:
    by its entry of `trends` or, if that is None, the neighbouring row's value.

    A panel that `is_sequential` is for drawing a person's rows one after another. Its context comes
    from the earlier rows, and it has further columns: the row's position, the person's number of
    rows, and the step of each rising column. The panel's columns begin at `start`.
    """

    time: int | None
    fixed: tuple[int, ...]
    rising: tuple[int, ...]
    followed: tuple[int, ...]
    trends: tuple[Trend | None, ...]
    is_sequential: bool
    start: int

    @classmethod
    def of(
        cls,
        columns: Sequence[Column],
        values: FloatMatrix,
        people: IntVector,
        time_name: str | None,
        candidates: Sequence[int],
        *,
        is_sequential: bool,
    ) -> "Panel | None":
        """The panel of the `candidates` among the columns, or None if too few people recur."""
        people = pd.factorize(people)[0]
        if np.count_nonzero(np.bincount(people) > 1) < MIN_PEOPLE:
            return None
        fixed = [index for index in candidates if is_fixed_column(values[:, index], people)]
        varying = [i for i in candidates if i not in fixed and _varies(values[:, i])]
        ordered = [index for index in varying if columns[index].kind.is_ordered]
        time = _time_column(columns, values, people, time_name, ordered)
        timeline = Timeline.of(people, None if time is None else values[:, time])
        rising = [index for index in ordered if _rises(values[timeline.order, index], timeline)]
        trends: dict[int, Trend | None] = {}
        for index in varying:
            cells = values[timeline.order, index]
            if is_sequential and index in rising:
                trends[index] = None
            elif columns[index].is_nominal and len(columns[index].levels) > 2:
                if _persistence(cells, timeline) >= _MIN_GAIN:
                    trends[index] = None
            else:
                rows = timeline.as_written() if index == time else timeline
                counts_rows = is_sequential or index == time
                trend, gain = Trend.fitted(
                    values[rows.order, index], rows, counts_rows, is_sequential
                )
                if gain >= _MIN_GAIN or index in rising:
                    trends[index] = trend
        followed = tuple(trends)
        return cls(
            time,
            tuple(fixed),
            tuple(rising),
            followed,
            tuple(trends.values()),
            is_sequential,
            len(columns),
        )

    @property
    def position(self) -> int:
        """The column of a row's position among its person's. That of their number follows."""
        return self.start + len(self.followed)

    @property
    def context(self) -> range:
        """The columns that inform the others, and are never themselves guessed."""
        return range(self.start, self.position + 2 * self.is_sequential)

    def columns(self, columns: Sequence[Column]) -> list[Column]:
        """The panel's own columns. A NUL keeps their names apart from the user's."""
        added = []
        for index in self.followed:
            column = columns[index]
            name = f"\0context {column.name}"
            is_label = column.is_nominal and len(column.levels) > 2
            added.append(replace(column, name=name) if is_label else Column(name, "interval"))
        if self.is_sequential:
            steps = (f"\0step {columns[index].name}" for index in self.rising)
            added += [Column(name, "interval") for name in ("\0position", "\0size", *steps)]
        return added

    def orders(self, values: FloatMatrix) -> list[Order]:
        """For a sequential panel, the rules that each rising column is a step above its last."""
        orders = []
        for step, index in enumerate(self.rising * self.is_sequential, self.context.stop):
            last = self.start + self.followed.index(index)
            least_gap = float(np.nanmin(differences(values[:, last], values[:, index])))
            orders.append(Order(last, index, least_gap, step))
        return orders

    def timeline(self, values: FloatMatrix, people: IntVector) -> Timeline:
        return Timeline.of(people, None if self.time is None else values[:, self.time])

    def copy_fixed(self, values: FloatMatrix, timeline: Timeline) -> None:
        """Fill in the unknown cells of the fixed columns from the person's other rows."""
        for index in self.fixed:
            cells = values[timeline.order, index]
            copies = timeline.neighbours(cells, only_earlier=False)
            values[timeline.order, index] = np.where(np.isnan(cells), copies, cells)

    def add_context(self, values: FloatMatrix, timeline: Timeline, *, only_earlier: bool) -> None:
        """Fill in the context columns. Position and size are known only for rows in sequence."""
        for place, (index, trend) in enumerate(zip(self.followed, self.trends, strict=True)):
            # A row's place in time would give its own time away.
            rows = timeline.as_written() if trend and index == self.time else timeline
            cells = values[rows.order, index]
            if trend is not None:
                context = trend.expected(cells, rows, only_earlier)
            elif index in self.rising and not only_earlier:
                context = rows.last_values(cells)
            else:
                context = rows.neighbours(cells, only_earlier)
            values[rows.order, self.start + place] = context
        if only_earlier:
            values[timeline.order, self.position] = timeline.positions
            values[timeline.order, self.position + 1] = np.bincount(timeline.people)[
                timeline.people
            ]

    def anchors(self, is_open: BoolArray, timeline: Timeline, *, are_draws: bool) -> BoolArray:
        """A person's first cell in each column that is open in all of their several rows.

        It must be filled in before the others, which then copy it or, in draws, vary around it.
        """
        is_anchor = np.zeros(is_open.shape, bool)
        sizes = np.bincount(timeline.people)
        firsts = timeline.order[timeline.positions == 0]
        for index in (*self.fixed, *(self.followed * are_draws)):
            n_open = np.bincount(timeline.people, is_open[timeline.order, index])
            is_anchor[firsts, index] = (n_open == sizes) & (sizes > 1)
        return is_anchor


def _varies(cells: FloatVector) -> bool:
    return bool(np.nanmin(cells) < np.nanmax(cells))


def is_fixed_column(cells: FloatVector, people: IntVector) -> bool:
    """Whether the person determines the column, and chance cannot explain that."""
    is_known = ~np.isnan(cells)
    codes = pd.factorize(cells[is_known])[0]
    shares = np.bincount(codes) / len(codes)
    n_repeats = len(codes) - len(np.unique(people[is_known]))
    evidence = -n_repeats * (shares @ np.log(shares))
    return bool(evidence >= _EVIDENCE and n_exceptions(people[is_known], codes) == 0)


def _rises(cells: FloatVector, timeline: Timeline) -> bool:
    steps = timeline.steps(cells)
    return bool((steps >= 0).all() and np.count_nonzero(steps) * np.log(2) >= _EVIDENCE)


def _persistence(cells: FloatVector, timeline: Timeline) -> float:
    """Cohen's kappa of a label with the person's previous one, in size."""
    steps = timeline.steps(cells)
    shares = np.unique(cells[~np.isnan(cells)], return_counts=True)[1] / (~np.isnan(cells)).sum()
    return abs(1 - np.mean(steps != 0) / (1 - shares @ shares)) if len(steps) else 0.0


def _time_column(
    columns: Sequence[Column],
    values: FloatMatrix,
    people: IntVector,
    time_name: str | None,
    ordered: Sequence[int],
) -> int | None:
    """The column that orders a person's rows, or None if only the table's own order does.

    It is the one named, or one that rises down the rows, or else a date or a visit number that no
    person has twice. Of several, a date is preferred, and then the one that changes most often.
    """
    as_written = Timeline.of(people, None)
    most_rows = np.bincount(people).max()
    scores = {}
    for index in ordered:
        cells = values[:, index]
        is_known = ~np.isnan(cells)
        pairs = pd.DataFrame({"person": people, "value": cells})[is_known]
        n_repeats = pairs.duplicated().sum()
        is_count = len(np.unique(cells[is_known])) <= 2 * most_rows
        is_occasion = n_repeats == 0 and (columns[index].is_date or is_count)
        rises = _rises(cells[as_written.order], as_written)
        is_named = columns[index].name == time_name
        if is_named or rises or is_occasion:
            scores[index] = (is_named, rises, columns[index].is_date, is_known.sum() - n_repeats)
    return max(scores, key=scores.__getitem__, default=None)
