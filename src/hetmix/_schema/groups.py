"""Find the column that identifies people, or other units, over several rows.

Rows of one unit are alike in most other columns. Rows of one district are alike in few.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from hetmix._parse import Frame, Labels
from hetmix._parse import name_heuristics as heuristics
from hetmix._schema.by_values import Guess
from hetmix._schema.queries import missing_of, read_column, scales_of
from hetmix._schema.scales import SCALES
from hetmix._utils import FloatMatrix, FloatVector, IntVector, count, quote, sampled_positions

if TYPE_CHECKING:
    from hetmix._schema.schema import Schema

_MAX_ROWS = 50_000
_MAX_PAIRS = 4000
_MAX_COLUMNS = 30
# The fewest units if something says that they are people, and if only the data does.
_MIN_NAMED_UNITS = 5
_MIN_UNITS = 15
# Above this many rows each, levels are likelier to be places or kinds than people.
_FEW_ROWS_EACH = 15
_CONSTANT = 0.97


@dataclass(frozen=True)
class Group:
    """`aliases` are other columns of labels for the same units."""

    name: str
    reason: str
    aliases: tuple[str, ...]
    seldom_repeats: bool


def find_group(frame: Frame, schema: Schema, open_columns: Mapping[str, Guess]) -> Group | None:
    """The best of `open_columns`. `schema` has the scales of the columns to judge them by."""
    if frame.n_rows < 2 * _MIN_NAMED_UNITS:
        return None
    random = np.random.default_rng(0)
    rows = sampled_positions(frame.n_whole_rows, _MAX_ROWS, 0)
    candidates = [
        units
        for name, guess in open_columns.items()
        if (units := _Units.of(frame, schema, name, guess, rows)) is not None
    ]
    if not candidates:
        return None
    others = _Others.of(frame, schema, rows)
    found = []
    for units in candidates:
        if verdict := _judge(units, others, schema, random):
            found.append((verdict[0], -units.n_units, verdict[1], units))
    if not found:
        return None
    _, _, why, best = max(found, key=lambda line: line[:2])
    aliases = [
        other.name
        for other in candidates
        if other is not best
        and (not other.are_numbers or other.are_dense)
        and other.n_units == best.n_units == len(np.unique(best.codes * len(rows) + other.codes))
    ]
    reason = f"it repeats, and {why}, so its rows stay together"
    return Group(best.name, reason, tuple(aliases), best.rows_each < 1.1)


@dataclass(frozen=True)
class _Units:
    """A column that may be the group. `codes` rank its values in the sample; -1 is missing."""

    name: str
    codes: IntVector
    n_units: int
    rows_each: float
    identifies: str | None
    are_numbers: bool
    are_dense: bool
    are_codes: bool

    @classmethod
    def of(
        cls, frame: Frame, schema: Schema, name: str, guess: Guess, rows: IntVector
    ) -> _Units | None:
        raw = frame[name]
        scale = SCALES.get(guess.scale)
        is_spelled = raw.kind == "label" and scale is not None and scale.converts_to != "number"
        if raw.kind not in ("number", "label") or (is_spelled and scale and scale.has_numbers):
            return None
        if pa.types.is_temporal(raw.array.type):
            return None
        if raw.kind == "number":
            first = raw.numbers(missing_of(schema, name))[rows[:200]]
            if (first % 1 > 0).any():
                return None
            cells = raw.array.take(rows).to_numpy(zero_copy_only=False)
            codes, values = pd.factorize(cells, sort=True)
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
        are_numbers = scale is not None and scale.is_ordered and raw.kind == "number"
        are_dense = False
        if are_numbers:
            low, high = float(values[0]), float(values[-1])
            are_dense = low >= 0 and n_units >= 0.7 * (high - low + 1)
            if low < 0 or (not are_dense and high < 100):
                return None
        has_digits = np.mean([any(map(str.isdigit, str(value))) for value in values[:100]]) > 0.8
        are_codes = bool(has_digits) or guess.identifies is not None
        return cls(
            name, codes, n_units, rows_each, guess.identifies, are_numbers, are_dense, are_codes
        )

    def pairs(self, random: np.random.Generator) -> tuple[IntVector, IntVector]:
        """Pairs of rows of one unit, and pairs to compare those with, each of shape (2, n).

        Rows with the same quantity are alike if it goes with the other columns, but then so are
        rows with the next quantity. Only an identifier's neighbours are strangers.
        """
        order = random.permutation(np.flatnonzero(self.codes >= 0))
        order = order[np.argsort(self.codes[order], kind="stable")]
        codes = self.codes[order]
        at = random.permutation(np.flatnonzero(codes[1:] == codes[:-1]))[:_MAX_PAIRS]
        some = random.integers(len(order), size=min(4 * len(order), _MAX_PAIRS))
        strangers = random.integers(len(order), size=len(some))
        if self.are_numbers:
            following = np.where(codes[some] == codes[-1], codes[-1] - 1, codes[some] + 1)
            start, stop = (np.searchsorted(codes, following, side) for side in ("left", "right"))
            strangers = random.integers(start, stop)
        return order[np.array([at, at + 1])], order[np.array([some, strangers])]


@dataclass(frozen=True)
class _Others:
    """Some columns as ranks from 0 to 1 or, for labels, as codes. A row of `values` is a column."""

    names: list[str]
    values: FloatMatrix
    are_labels: FloatVector

    @classmethod
    def of(cls, frame: Frame, schema: Schema, rows: IntVector) -> _Others:
        scales = {n: scale for n, scale in scales_of(schema).items() if not SCALES[scale].has_items}
        names = [name for name in frame.names if name in scales]
        names = names[:: -(-len(names) // _MAX_COLUMNS) or 1]
        names += [n for n in scales if n in (schema.target, schema.treatment) and n not in names]
        values = np.empty((len(names), len(rows)))
        are_labels = np.zeros(len(names))
        for at, name in enumerate(names):
            cells = read_column(frame, schema, name, scales[name])
            if isinstance(cells, Labels):
                values[at] = np.where(cells.codes[rows] < 0, np.nan, cells.codes[rows])
                are_labels[at] = 1
            else:
                values[at] = pd.Series(cells[rows]).rank(pct=True)
        return cls(names, values, are_labels)

    def alikeness(self, within: IntVector, between: IntVector) -> dict[str, float]:
        """By column, 1 if it is constant in a unit, and 0 if it differs as between strangers."""

        def differences(pairs: IntVector) -> tuple[FloatVector, FloatVector]:
            squares = (self.values[:, pairs[0]] - self.values[:, pairs[1]]) ** 2
            squares = np.where(self.are_labels[:, None], np.sign(squares), squares)
            n_known = (~np.isnan(squares)).sum(1)
            return np.nansum(squares, axis=1) / np.maximum(n_known, 1), n_known

        (inside, n_pairs) = differences(within)
        (outside, _) = differences(between)
        # A column that is nearly constant anyway is so in every unit by chance.
        n_expected = n_pairs * outside * np.where(self.are_labels, 1, 6)
        return {
            name: max(1 - inside[at] / outside[at], 0)
            for at, name in enumerate(self.names)
            if n_expected[at] >= 7
        }

    def has_occasions(self, within: IntVector, between: IntVector) -> bool:
        """Whether some column never repeats in a unit, as the number of a visit does not."""
        inside, outside = (
            (self.values[:, pairs[0]] == self.values[:, pairs[1]]).mean(1)
            for pairs in (within, between)
        )
        return bool(((inside == 0) & (outside * within.shape[1] >= 12)).any())

    def n_levels(self, name: str) -> int:
        at = self.names.index(name)
        return len(pd.unique(self.values[at])) if self.are_labels[at] else 0


def _judge(
    units: _Units, others: _Others, schema: Schema, random: np.random.Generator
) -> tuple[float, str] | None:
    """How sure it is that these are units, and why."""
    if units.identifies == "person":
        return 3 + units.rows_each / 1e6, "points to a person"
    pairs = units.pairs(random)
    alike = others.alikeness(*pairs)
    alike.pop(units.name, None)
    is_repeated = units.rows_each >= 1.5
    if is_repeated and _was_randomised(units, others, schema.treatment, alike):
        return 4 + 1 / units.n_units, f"all its rows are in one arm of {quote(schema.treatment)}"
    # Another label for the same thing, such as a product's name beside its code, proves nothing.
    alike = {
        name: share
        for name, share in alike.items()
        if share < 1 or others.n_levels(name) != units.n_units
    }
    shares = np.array(list(alike.values()))
    if not len(shares) or (units.are_numbers and not units.are_dense and shares.min() > _CONSTANT):
        return None  # copies of whole rows
    sizes = np.bincount(units.codes[units.codes >= 0])
    is_even = sizes @ sizes / sizes.sum() <= 3 * sizes.mean()
    is_place = heuristics.names_place_or_kind(units.name) or any(
        share >= _CONSTANT and heuristics.names_coordinate(name) for name, share in alike.items()
    )
    is_likely = units.n_units >= _MIN_UNITS and not is_place
    # With nothing else to show for it, such a column may only be the target in finer classes.
    has_target = alike.get(str(schema.target), 0) >= _CONSTANT and sizes.max() <= sizes.sum() / 5
    if (
        is_repeated
        and has_target
        and ((is_likely and units.are_codes) or (shares >= 0.4).sum() > 1)
    ):
        return 1 + shares.mean(), "the target is the same in all its rows"
    if not is_likely:
        return None
    if is_repeated and units.are_codes and shares.max() >= 0.3 and _is_panel(units, others, pairs):
        return 1 + shares.mean(), "each value is measured on the same occasions"
    # That a column goes with the target is what makes it a good feature.
    shares = np.array([share for name, share in alike.items() if name != schema.target] or [0])
    mean = float(shares.mean())
    n_alike = int((shares >= 0.25).sum())
    needed = (0.25 if units.are_codes else 0.35) + 0.25 * (not is_even)
    needed += 0.25 * (units.rows_each > _FEW_ROWS_EACH and units.identifies != "name")
    needed += 0.1 * (units.are_numbers and not units.are_dense)
    enough = 0.7 if units.identifies == "name" else 1.75
    if mean < (needed if is_repeated else 0.75) or shares.sum() < enough:
        return None
    return 1 + mean, f"its rows are alike in {count(n_alike, 'other column')} of {len(shares)}"


def _is_panel(units: _Units, others: _Others, pairs: tuple[IntVector, IntVector]) -> bool:
    """Of the two columns that span a panel, the units are that with more values."""
    return units.n_units > units.rows_each and others.has_occasions(*pairs)


def _was_randomised(
    units: _Units, others: _Others, treatment: str | None, alike: Mapping[str, float]
) -> bool:
    """Whether each of several units in every arm got one treatment, as in a cluster trial."""
    if treatment not in others.names:
        return False
    arms = others.values[others.names.index(treatment)]
    known = (units.codes >= 0) & ~np.isnan(arms)
    pairs = np.unique([units.codes[known], arms[known]], axis=1)
    n_by_arm = np.unique(pairs[1], return_counts=True)[1]
    if len(n_by_arm) < 2 or n_by_arm.min() < 3 or pairs.shape[1] > len(np.unique(pairs[0])):
        return False
    # A quantity that the treatment moves far is nested in the arms too.
    is_no_quantity = np.quantile(np.bincount(units.codes[known]), 0.2) >= 3
    return bool(known.sum() - pairs.shape[1] >= 12 and (not units.are_numbers or is_no_quantity))
