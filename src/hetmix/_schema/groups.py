"""Find the column that identifies people, or other units, over several rows.

Rows of one unit are alike in most other columns. Rows of one district are alike in few.
Each candidate column goes through `GROUP_RULES`, and the first rule with a verdict decides.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from hetmix._parse import Frame, Labels
from hetmix._parse import name_heuristics as heuristics
from hetmix._schema.by_values import Guess
from hetmix._schema.queries import format_of, missing_of, read_column, scales_of
from hetmix._schema.scales import SCALES
from hetmix._utils import (
    FloatMatrix,
    FloatVector,
    IntVector,
    count,
    n_exceptions,
    quote,
    sampled_positions,
)

if TYPE_CHECKING:
    from hetmix._schema.schema import Schema

# Bounds on the time: the rows sampled, the pairs of rows compared, and the columns compared.
_MAX_ROWS = 50_000
_MAX_PAIRS = 4000
_MAX_COLUMNS = 30
# The fewest units of any group.
_MIN_NAMED_UNITS = 5
# The fewest units if only the likeness of their rows suggests a group.
_MIN_UNITS = 15
# Above this many rows each, levels are likelier to be places or kinds than people.
_FEW_ROWS_EACH = 15
# The candidate and two others, which are too few to tell a copy.
_FEW_COLUMNS = 3
# From this intraclass correlation on, a column counts as constant within units.
_CONSTANT = 0.97
# The 1% point of Kolmogorov's distribution, and the least distance from an even spread that counts.
_KOLMOGOROV = 1.63
_UNEVEN = 0.1


@dataclass(frozen=True)
class Group:
    """The column that was chosen as the group. `aliases` are other labels for the same units."""

    name: str
    reason: str
    aliases: tuple[str, ...]
    seldom_repeats: bool


def find_group(frame: Frame, schema: Schema, open_columns: Mapping[str, Guess]) -> Group | None:
    """The likeliest group among `open_columns`, if any, judged by the columns with a scale."""
    if frame.n_rows < 2 * _MIN_NAMED_UNITS:
        return None
    random = np.random.default_rng(0)
    rows = sampled_positions(frame.n_whole_rows, _MAX_ROWS, 0)
    readings = (_Units.of(frame, schema, name, guess, rows) for name, guess in open_columns.items())
    candidates = [units for units in readings if units is not None]
    if not candidates:
        return None
    others = _ComparedColumns.of(frame, schema, rows)
    verdicts = [(_judge(_Evidence(units, others, schema, random)), units) for units in candidates]
    verdicts = [
        (_NO_GROUP if verdict.score and _rests_on_copies(units, others, schema) else verdict, units)
        for verdict, units in verdicts
    ]
    verdict, best = max(verdicts, key=lambda pair: (pair[0].score, -pair[1].n_units))
    if verdict is _NO_GROUP:
        return None
    if best.are_numbers and not best.are_dense:
        # A quantity with one value for each unit is no better a label than the units' own.
        labels = (units for verdict, units in verdicts if verdict.score and units.is_alias_of(best))
        best = next(labels, best)
    aliases = [other.name for other in candidates if other is not best and other.is_alias_of(best)]
    reason = f"it repeats, and {verdict.reason}, so its rows stay together"
    return Group(best.name, reason, tuple(aliases), best.rows_each < 1.1)


@dataclass(frozen=True)
class _Units:
    """A column that may be the group. `codes` rank its values in the sample; -1 is missing.

    `numbers` are its distinct values, if it would otherwise be a quantity. `are_dense`: those fill
    most of their range, as serial numbers do. `are_codes`: its values have digits, or it is an
    identifier.
    """

    name: str
    codes: IntVector
    n_units: int
    rows_each: float
    identifies: str | None
    numbers: FloatVector | None
    are_dense: bool
    are_codes: bool

    @classmethod
    def of(
        cls, frame: Frame, schema: Schema, name: str, guess: Guess, rows: IntVector
    ) -> _Units | None:
        """The column as a candidate, or None if its values cannot label repeated units."""
        raw = frame[name]
        scale = SCALES.get(guess.scale)
        is_text = raw.kind == "label" and scale is not None and scale.converts_to != "number"
        if raw.kind not in ("number", "label") or (is_text and scale and scale.has_numbers):
            return None
        if pa.types.is_temporal(raw.array.type):
            return None
        is_written = raw.kind == "label" and scale is not None and not is_text
        text_format = guess.format or format_of(schema, name)
        if raw.kind == "number":
            first = raw.numbers(missing_of(schema, name))[rows[:200]]
            if (first % 1 > 0).any():
                return None
            cells = raw.array.take(rows).to_numpy(zero_copy_only=False)
            codes, values = pd.factorize(cells, sort=True)
        elif is_written:
            written = raw.numbers(missing_of(schema, name), text_format)[rows]
            if (written % 1 > 0).any():
                return None
            codes, values = pd.factorize(written, sort=True)
        else:
            labels = raw.labels()
            codes, used = pd.factorize(np.where(labels.codes < 0, np.nan, labels.codes)[rows])
            values = [labels.values[int(code)] for code in used]
        n_units = len(values)
        n_present = int((codes >= 0).sum())
        if n_units < _MIN_NAMED_UNITS or n_units == n_present or n_present < 0.7 * len(rows):
            return None
        whole = frame.origin.get("extents", {}).get(name)
        n_all, n_rows = (whole and whole.counts) or (n_units, n_present)
        rows_each = n_rows / n_all * (1 if whole else (frame.n_rows / len(rows)) ** 0.5)
        are_numbers = scale is not None and scale.is_ordered and not is_text
        are_dense = False
        if are_numbers:
            low, high = float(values[0]), float(values[-1])
            are_dense = low >= 0 and n_units >= 0.7 * (high - low + 1)
            if low < 0 or (not are_dense and high < 100):
                return None
        has_digits = np.mean([any(map(str.isdigit, str(value))) for value in values[:100]]) > 0.8
        are_codes = bool(has_digits) or guess.identifies is not None
        numbers = np.asarray(values, float) if are_numbers else None
        return cls(name, codes, n_units, rows_each, guess.identifies, numbers, are_dense, are_codes)

    @property
    def are_numbers(self) -> bool:
        return self.numbers is not None

    @cached_property
    def sizes(self) -> IntVector:
        """The number of rows of each unit."""
        return np.bincount(self.codes[self.codes >= 0])

    @cached_property
    def are_sorted(self) -> bool:
        """Whether the table lists the units in rising order, or does so in a few long blocks."""
        steps = np.diff(self.codes[self.codes >= 0])
        return bool(np.count_nonzero(steps < 0) <= 0.05 * np.count_nonzero(steps))

    @property
    def are_serial(self) -> bool:
        """Whether the units are listed in order, or numbered from 0 or 1 with few gaps."""
        starts_low = self.numbers is not None and self.numbers[0] <= 1
        return self.are_sorted or bool(self.are_dense and starts_low)

    @cached_property
    def pile_up(self) -> bool:
        """Whether the rows crowd around typical numbers, as a measurement's do.

        Identifiers spread the rows evenly over their range. They may come in blocks, so only their
        ranks count if most are consecutive or the table is sorted by them. This is Kolmogorov's
        test, with the variance of the units' sizes estimated from neighbours.
        """
        if self.numbers is None or heuristics.names_identifier(self.name, are_distinct=True):
            return False
        by_rank = self.are_sorted or np.median(np.diff(self.numbers)) == 1
        places = np.arange(self.n_units) if by_rank else self.numbers - self.numbers[0]
        shares = (np.cumsum(self.sizes) - self.sizes / 2) / self.sizes.sum()
        distance = np.abs(shares - places / places[-1]).max() - 1 / self.n_units
        variance = np.mean(np.diff(self.sizes) ** 2) / 2 / self.sizes.mean() ** 2
        variance += 0 if by_rank else 1
        return bool(distance > max(_KOLMOGOROV * np.sqrt(variance / self.n_units), _UNEVEN))

    def is_alias_of(self, other: _Units) -> bool:
        """Whether this column and the other determine each other, and this one is no quantity."""
        if self.n_units != other.n_units or (self.are_numbers and not self.are_dense):
            return False
        # Missing counts as a value, with the code 0.
        first = self.codes + 1
        second = other.codes + 1
        return n_exceptions(first, second) == 0 and n_exceptions(second, first) == 0

    def pairs(self, random: np.random.Generator) -> tuple[IntVector, IntVector]:
        """Pairs of rows of one unit, and pairs to compare those with, each of shape (2, n).

        Rows with the same quantity are alike if it goes with the other columns, but then so are
        rows with the next quantity. Only an identifier's neighbours are strangers.
        """
        order = random.permutation(np.flatnonzero(self.codes >= 0))
        order = order[np.argsort(self.codes[order], kind="stable")]
        codes = self.codes[order]
        starts = random.permutation(np.flatnonzero(codes[1:] == codes[:-1]))[:_MAX_PAIRS]
        anchors = random.integers(len(order), size=min(4 * len(order), _MAX_PAIRS))
        strangers = random.integers(len(order), size=len(anchors))
        if self.are_numbers:
            following = np.where(codes[anchors] == codes[-1], codes[-1] - 1, codes[anchors] + 1)
            start, stop = (np.searchsorted(codes, following, side) for side in ("left", "right"))
            strangers = random.integers(start, stop)
        return order[np.array([starts, starts + 1])], order[np.array([anchors, strangers])]


@dataclass(frozen=True)
class _ComparedColumns:
    """Some columns as ranks from 0 to 1 or, for labels, as codes. A row of `values` is a column."""

    names: list[str]
    values: FloatMatrix
    are_labels: FloatVector

    @classmethod
    def of(cls, frame: Frame, schema: Schema, rows: IntVector) -> _ComparedColumns:
        scales = {n: scale for n, scale in scales_of(schema).items() if not SCALES[scale].has_items}
        names = [name for name in frame.names if name in scales]
        step = max(math.ceil(len(names) / _MAX_COLUMNS), 1)
        names = names[::step]
        names += [n for n in scales if n in (schema.target, schema.treatment) and n not in names]
        values = np.empty((len(names), len(rows)))
        are_labels = np.zeros(len(names))
        for index, name in enumerate(names):
            cells = read_column(frame, schema, name, scales[name])
            if isinstance(cells, Labels):
                values[index] = np.where(cells.codes[rows] < 0, np.nan, cells.codes[rows])
                are_labels[index] = 1
            else:
                values[index] = pd.Series(cells[rows]).rank(pct=True)
        return cls(names, values, are_labels)

    def correlations(self, within: IntVector, between: IntVector) -> dict[str, float]:
        """Each column's intraclass correlation: 1 if constant in a unit, 0 if as between units."""

        def differences(pairs: IntVector) -> tuple[FloatVector, FloatVector]:
            squares = (self.values[:, pairs[0]] - self.values[:, pairs[1]]) ** 2
            squares = np.where(self.are_labels[:, None], np.sign(squares), squares)
            n_known = (~np.isnan(squares)).sum(1)
            return np.nansum(squares, axis=1) / np.maximum(n_known, 1), n_known

        inside, n_pairs = differences(within)
        outside, _ = differences(between)
        # A column that is nearly constant anyway is so in every unit by chance.
        n_expected = n_pairs * outside * np.where(self.are_labels, 1, 6)
        return {
            name: max(1 - inside[index] / outside[index], 0)
            for index, name in enumerate(self.names)
            if n_expected[index] >= 7
        }

    def has_occasions(self, within: IntVector, between: IntVector) -> bool:
        """Whether some column never repeats in a unit, as the number of a visit does not."""
        inside, outside = (
            (self.values[:, pairs[0]] == self.values[:, pairs[1]]).mean(1)
            for pairs in (within, between)
        )
        return bool(((inside == 0) & (outside * within.shape[1] >= 12)).any())

    def is_cut_from(self, name: str, units: _Units) -> bool:
        """Whether a column that is constant in each unit is bands or a rescaling of its number."""
        values = self.values[self.names.index(name)]
        is_known = (units.codes >= 0) & ~np.isnan(values)
        first_rows = np.unique(units.codes[is_known], return_index=True)[1]
        by_unit = values[is_known][first_rows]
        steps = np.diff(by_unit)
        n_bands = np.count_nonzero(steps) + 1
        # A normal range has the same label on either side.
        are_bands = n_bands <= min(len(pd.unique(by_unit)) + 1, len(by_unit) / 3)
        is_monotone = not self.n_levels(name) and ((steps >= 0).all() or (steps <= 0).all())
        return bool(are_bands or is_monotone)

    def n_levels(self, name: str) -> int:
        index = self.names.index(name)
        return len(pd.unique(self.values[index])) if self.are_labels[index] else 0


@dataclass(frozen=True)
class _Verdict:
    """Why a column is the group. Of several such columns, the highest `score` wins."""

    score: float
    reason: str


_NO_GROUP = _Verdict(0, "")


@dataclass
class _Evidence:
    """The statistics by which the rules judge one candidate, each computed when first needed."""

    units: _Units
    others: _ComparedColumns
    schema: Schema
    random: np.random.Generator

    @cached_property
    def pairs(self) -> tuple[IntVector, IntVector]:
        return self.units.pairs(self.random)

    @cached_property
    def correlations(self) -> dict[str, float]:
        """The intraclass correlation of each other column."""
        correlations = self.others.correlations(*self.pairs)
        correlations.pop(self.units.name, None)
        return {
            name: correlation
            for name, correlation in correlations.items()
            if correlation < 1 or not self._restates(name)
        }

    def _restates(self, name: str) -> bool:
        """Whether a column that is constant in each unit follows from the candidate itself.

        So does a product's name from its code, and "preterm" from the days of gestation. Units
        that are listed in order may well have been numbered class by class, however.
        """
        units = self.units
        if self.others.n_levels(name) == units.n_units:
            return True
        return units.are_numbers and not units.are_sorted and self.others.is_cut_from(name, units)

    @cached_property
    def values(self) -> FloatVector:
        """The correlations as an array."""
        return np.array(list(self.correlations.values()))

    @property
    def is_repeated(self) -> bool:
        return self.units.rows_each >= 1.5

    @cached_property
    def may_be_people(self) -> bool:
        """Whether the units are many, and neither their name nor coordinates make them places."""
        has_coordinates = any(
            correlation >= _CONSTANT and heuristics.names_coordinate(name)
            for name, correlation in self.correlations.items()
        )
        is_place = has_coordinates or heuristics.names_place_or_kind(self.units.name)
        return self.units.n_units >= _MIN_UNITS and not is_place


def _judge(evidence: _Evidence) -> _Verdict:
    """The verdict of the first rule that has one."""
    verdicts = (rule(evidence) for rule in GROUP_RULES)
    return next((verdict for verdict in verdicts if verdict is not None), _NO_GROUP)


def _rests_on_copies(units: _Units, others: _ComparedColumns, schema: Schema) -> bool:
    """Whether a number that may be a quantity is no group once equal rows count as one."""
    if units.numbers is None or units.identifies or (units.are_dense and units.are_serial):
        return False
    # Rows that are equal in a few columns may well be so by chance.
    if len(others.names) <= _FEW_COLUMNS:
        return False
    is_first = ~pd.DataFrame(np.vstack([others.values, units.codes]).T).duplicated().to_numpy()
    if is_first.all():
        return False
    rows_each = units.rows_each * is_first[units.codes >= 0].mean()
    distinct = replace(units, codes=units.codes[is_first], rows_each=rows_each)
    compared = replace(others, values=others.values[:, is_first])
    evidence = _Evidence(distinct, compared, schema, np.random.default_rng(0))
    return distinct.sizes.max() == 1 or _judge(evidence) is _NO_GROUP


def _person(evidence: _Evidence) -> _Verdict | None:
    """Accept a column whose name or values identify a person."""
    if evidence.units.identifies == "person":
        return _Verdict(3 + evidence.units.rows_each / 1e6, "points to a person")
    return None


def _randomised_cluster(evidence: _Evidence) -> _Verdict | None:
    """Accept the clusters of a cluster trial."""
    units = evidence.units
    treatment = evidence.schema.treatment
    if evidence.is_repeated and _was_randomised(units, evidence.others, treatment):
        return _Verdict(4 + 1 / units.n_units, f"all its rows are in one arm of {quote(treatment)}")
    return None


def _measurement(evidence: _Evidence) -> _Verdict | None:
    """Reject a quantity. Rows that share one are alike if they are copies, or of one make."""
    units = evidence.units
    if units.numbers is None or _panel(evidence):
        return None
    if units.pile_up:
        return _NO_GROUP
    is_constant = evidence.values >= _CONSTANT
    are_copies = len(is_constant) > 2 and is_constant.all()
    if not units.are_dense and (are_copies or not evidence.is_repeated):
        return _NO_GROUP
    # Some values of a quantity are far commoner than others, and no other column is fixed by it.
    are_uneven = units.sizes.std() > units.sizes.mean() / 2
    return _NO_GROUP if are_uneven and not (units.are_serial or is_constant.any()) else None


def _constant_target(evidence: _Evidence) -> _Verdict | None:
    """Accept units that each have one value of the target."""
    correlation = evidence.correlations.get(str(evidence.schema.target), 0)
    is_constant = correlation >= _CONSTANT
    sizes = evidence.units.sizes
    are_small = sizes.max() <= sizes.sum() / 5
    if not (evidence.is_repeated and is_constant and are_small):
        return None
    # Without further evidence, the column may only be the target in finer classes.
    if (evidence.may_be_people and evidence.units.are_codes) or (evidence.values >= 0.4).sum() > 1:
        same = "the same" if correlation == 1 else "nearly the same"
        return _Verdict(1 + evidence.values.mean(), f"the target is {same} in its rows")
    return None


def _place_or_kind(evidence: _Evidence) -> _Verdict | None:
    """Reject districts, products and the like, which are features."""
    return None if evidence.may_be_people else _NO_GROUP


def _panel(evidence: _Evidence) -> _Verdict | None:
    """Accept units that are all measured on the same occasions."""
    units = evidence.units
    if not (evidence.is_repeated and units.are_codes and (evidence.values >= 0.3).any()):
        return None
    # Of the two columns that span a panel, the units are the one with more values.
    if units.n_units > units.rows_each and evidence.others.has_occasions(*evidence.pairs):
        return _Verdict(1 + evidence.values.mean(), "each value is measured on the same occasions")
    return None


def _similar_rows(evidence: _Evidence) -> _Verdict | None:
    """Accept units whose rows are alike in many other columns."""
    # Leave the target out: a column that goes with it is just a good feature.
    target = evidence.schema.target
    values = np.array([value for name, value in evidence.correlations.items() if name != target])
    min_sum = 0.7 if evidence.units.identifies == "name" else 1.75
    if values.sum() < min_sum or values.mean() < _min_mean_correlation(evidence):
        return None
    alike = count(int((values >= 0.25).sum()), "other column")
    return _Verdict(1 + values.mean(), f"its rows are alike in {alike} of {len(values)}")


# A column that no rule accepts is not the group.
GROUP_RULES: tuple[Callable[[_Evidence], _Verdict | None], ...] = (
    _person,
    _randomised_cluster,
    _measurement,
    _constant_target,
    _place_or_kind,
    _panel,
    _similar_rows,
)


def _min_mean_correlation(evidence: _Evidence) -> float:
    """The mean correlation that makes a group: higher, the less the units look like people."""
    if not evidence.is_repeated:
        return 0.75
    units = evidence.units
    sizes = units.sizes
    are_uneven = sizes @ sizes / sizes.sum() > 3 * sizes.mean()
    are_large = units.rows_each > _FEW_ROWS_EACH and units.identifies != "name"
    is_quantity = units.are_numbers and not units.are_dense
    base = 0.25 if units.are_codes else 0.35
    return float(base + 0.25 * are_uneven + 0.25 * are_large + 0.1 * is_quantity)


def _was_randomised(units: _Units, others: _ComparedColumns, treatment: str | None) -> bool:
    """Whether each of several units in every arm got one treatment, as in a cluster trial."""
    if treatment not in others.names:
        return False
    treatments = others.values[others.names.index(treatment)]
    known = (units.codes >= 0) & ~np.isnan(treatments)
    codes = units.codes[known]
    arms = pd.factorize(treatments[known])[0]
    if n_exceptions(codes, arms) > 0:
        return False
    first_rows = np.unique(codes, return_index=True)[1]
    n_units_by_arm = np.bincount(arms[first_rows])
    if len(n_units_by_arm) < 2 or n_units_by_arm.min() < 3:
        return False
    n_repeats = len(codes) - len(first_rows)
    # A quantity that the treatment moves far is nested in the arms too.
    is_quantity = units.are_numbers and np.quantile(np.bincount(codes), 0.2) < 3
    return n_repeats >= 12 and not is_quantity
