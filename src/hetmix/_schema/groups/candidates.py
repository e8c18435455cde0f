"""A column whose values may label the units of a group."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from hetmix._parse import Frame
from hetmix._parse import name_heuristics as heuristics
from hetmix._schema.by_values import Guess
from hetmix._schema.queries import format_of, missing_of
from hetmix._schema.scales import SCALES
from hetmix._utils import FloatVector, IntVector, n_exceptions

if TYPE_CHECKING:
    from hetmix._schema.schema import Schema

# A bound on the time: the pairs of rows that are compared.
_MAX_PAIRS = 4000
# The fewest units of any group.
MIN_NAMED_UNITS = 5
# The 1% point of Kolmogorov's distribution, and the least distance from an even spread that counts.
_KOLMOGOROV = 1.63
_UNEVEN = 0.1


@dataclass(frozen=True)
class GroupCandidate:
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
    ) -> GroupCandidate | None:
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
        if n_units < MIN_NAMED_UNITS or n_units == n_present or n_present < 0.7 * len(rows):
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

    @property
    def are_uneven(self) -> bool:
        """Whether some values are far commoner than others."""
        return bool(self.sizes.std() > self.sizes.mean() / 2)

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

    def is_alias_of(self, other: GroupCandidate) -> bool:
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
