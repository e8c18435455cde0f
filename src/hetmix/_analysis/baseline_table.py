"""The baseline table of a paper: each column's figures in each arm."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.privacy import Pooled, is_shared_flag, shown_numbers
from hetmix._schema import Tags, may_be_personal
from hetmix._space import common_tags
from hetmix._stats import (
    difference_of_means,
    difference_of_shares,
    p_of_counts,
    p_of_numbers,
    spelled_number,
    spelled_p,
)
from hetmix._stream import Distribution
from hetmix._table import MIN_PEOPLE, Column, Table, may_be_summarised, n_people
from hetmix._utils import BoolArray, FloatVector, IntVector, unique_names

NO_VALUE = "(missing)"
_MEAN, _MEDIAN = "mean (SD)", "median [Q1, Q3]"
_FIGURES = ["mean", "sd", "median", "q1", "q3"]
_MAX_LEVELS = 20
# Beyond either, a mean and an SD no longer tell where most values lie.
_MAX_SKEWNESS, _MAX_KURTOSIS = 1, 8
METHOD = (
    "A number is given by its mean and SD or, if it is a date, its skewness exceeds "
    f"{_MAX_SKEWNESS} in size or its kurtosis {_MAX_KURTOSIS}, by its median and quartiles."
)


def can_describe(column: Column) -> bool:
    return column.has_levels or column.has_numbers or isinstance(column.kind, Tags)


@dataclass(frozen=True)
class _Compared:
    """A number, a column's levels, or one tag. Each of `lines` has its heading's position."""

    lines: list[tuple[int, dict[str, Any]]]
    cells: list[list[str]]
    differences: list[float]
    p_value: float


@dataclass(frozen=True)
class BaselineTable:
    """`arms` are codes into `names`, with the reference first. A row without an arm has -1.

    A table that `is_shared` gives no label or statistic of too few people.
    """

    table: Table
    arms: IntVector
    names: list[str]
    labels: Mapping[str, str]
    has_p_values: bool = False
    is_shared: bool = False

    @property
    def parts(self) -> dict[str, BoolArray]:
        """The rows under each heading."""
        found = [(name, self.arms == code) for code, name in enumerate(self.names)]
        if self.names and (self.arms < 0).any():
            found.append((NO_VALUE, self.arms < 0))
        names, rows = zip(*found, ("Overall", np.ones(len(self.arms), bool)), strict=True)
        return dict(zip(unique_names(names), rows, strict=True))

    def frames(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The unrounded figures, with a line for each column, level and arm; and the table."""
        parts, values, shown = self.parts, [], []
        shown.append(["n", "", *(f"{rows.sum():,}" for rows in parts.values())])
        if (groups := self.table.groups) is not None:
            shown.append(["groups", "", *(f"{len(set(groups[r])):,}" for r in parts.values())])
        for column in self.table.columns:
            known = ~self.table.is_missing(column.name)
            label = self.labels.get(column.name, column.name)
            sizes = [
                {"arm": name, "n": (rows & known).sum(), "missing": (rows & ~known).sum()}
                for name, rows in parts.items()
            ]
            for found in self._compared(column, [known & rows for rows in parts.values()]):
                smds = dict(enumerate(found.differences, 1))
                line = {"column": column.name, "p_value": found.p_value}
                values += [
                    line | sizes[at] | own | {"smd": smds.get(at)} for at, own in found.lines
                ]
                tests = [spelled_number(abs(smd), 2) for smd in found.differences]
                tests += [spelled_p(found.p_value, is_bare=True)] * self.has_p_values
                shown += [[label, *own, *tests * (not at)] for at, own in enumerate(found.cells)]
            if not known.all():
                shown.append([label, NO_VALUE, *(f"{own['missing']:,}" for own in sizes)])
        compared = ["SMD"] if len(self.names) == 2 else [f"SMD, {n}" for n in self.names[1:]]
        headings = [*parts, *compared, *["p"] * self.has_p_values]
        *headings, first, second = unique_names([*headings, "Characteristic", "Level"])
        order = ["column", "level", "arm", "n", "missing", "count", "share", *_FIGURES, "smd"]
        lines = [line + [""] * (len(headings) + 2 - len(line)) for line in shown]
        return (
            pd.DataFrame(values, columns=order + ["p_value"] * self.has_p_values),
            pd.DataFrame(lines, columns=[first, second, *headings]),
        )

    def notes(self) -> list[str]:
        """How to read it."""
        notes = ["Levels are given as n (%), out of the rows that have a value."]
        if self.table.weights is not None:
            notes.append("Percentages and statistics use the row weights, and counts do not.")
        if len(self.names) > 1:
            notes.append(
                f"SMD is the standardised difference from {self.names[0]}: that of the means in "
                "standard deviations, or its counterpart for shares."
            )
        if self.has_p_values:
            notes.append(
                "p is that of Welch's test or an analysis of variance for a mean, the "
                "Kruskal-Wallis test for a median, and the χ² or an exact test for levels."
            )
        return notes

    def _compared(self, column: Column, parts: list[BoolArray]) -> Iterator[_Compared]:
        if column.has_numbers and _is_constant_flag(self.table[column.name]):
            value = int(np.nanmax(self.table[column.name]))
            yield self._shares(np.zeros(self.table.n_rows, int), [str(value)], parts)
        elif column.has_numbers:
            yield self._numbers(column, parts)
        elif column.has_levels:
            yield self._shares(*self._levels(column), parts)
        else:
            tags, ticks = common_tags(self.table, column.name, _MAX_LEVELS)
            for tag, own in zip(tags, ticks.T, strict=True):
                is_private = may_be_personal(tag) or not is_shared_flag(
                    self.table, own != 0, parts[-1]
                )
                if not (self.is_shared and is_private):
                    yield self._shares((own == 0) * 1, [tag, None], parts)

    def _levels(self, column: Column) -> tuple[IntVector, Sequence[str]]:
        codes, names = self.table[column.name], list(map(str, column.levels))
        if self.is_shared or len(names) > _MAX_LEVELS:
            pooled = Pooled.of(self.table, column, _MAX_LEVELS)
            codes, names = pooled.codes, pooled.names
        return codes, names

    def _shares(
        self, codes: IntVector, names: Sequence[str | None], parts: list[BoolArray]
    ) -> _Compared:
        """A level without a name is compared, but not shown."""
        weights, seen = self.table.row_weights(), np.unique(codes[parts[-1]])
        counts = np.array([np.bincount(codes[rows], None, len(names))[seen] for rows in parts])
        sums = np.array([np.bincount(codes[r], weights[r], len(names))[seen] for r in parts])
        is_hidden = ~self._are_shown(parts)
        counts, sums = (
            np.where(is_hidden[:, None], np.nan, [counts, sums])
            if is_hidden.any()
            else (counts, sums)
        )
        totals = sums.sum(1, keepdims=True)
        shares, arms = sums / np.where(totals, totals, np.nan), range(1, len(self.names))
        lines, cells = list[Any](), []
        for code, numbers, own in zip(seen, counts.T, shares.T, strict=True):
            if (name := names[code]) is not None:
                pairs = list(zip(numbers, own, strict=True))
                lines += enumerate({"level": name, "count": n, "share": s} for n, s in pairs)
                cells.append([name, *(_count_and_share(*pair) for pair in pairs)])
        p_value = p_of_counts(counts[: len(self.names)]) if self.has_p_values else np.nan
        differences = [difference_of_shares(shares[0], shares[arm]) for arm in arms]
        return _Compared(lines, cells, differences, p_value)

    def _are_shown(self, parts: list[BoolArray]) -> BoolArray:
        """Which parts have enough people. The last is the total, which would give a hidden one."""
        sizes = np.array([n_people(self.table, rows) for rows in parts] if self.is_shared else [])
        is_shown = np.ones(len(parts), bool)
        if ((sizes > 0) & (sizes < MIN_PEOPLE)).any():
            is_shown = (sizes >= MIN_PEOPLE) & (np.arange(len(parts)) < len(parts) - 1)
        return is_shown

    def _numbers(self, column: Column, parts: list[BoolArray]) -> _Compared:
        values = self.table[column.name]
        figures = np.array([self._figures(values, rows) for rows in parts])
        if self.is_shared:
            is_shown = np.array([may_be_summarised(self.table, values, rows) for rows in parts])
            is_shown[-1] &= all(
                shown or not r.any() for shown, r in zip(is_shown, parts, strict=True)
            )
            figures[~is_shown] = np.nan
        has_median = column.is_date or is_skewed(values[parts[-1]])
        wanted = figures[:, 2:] if has_median else figures[:, :2]
        texts = np.full(wanted.shape, "–", object)
        if (is_known := ~np.isnan(wanted)).any():
            texts[is_known] = shown_numbers(column, wanted[is_known])
        pattern = "{} [{}, {}]" if has_median else "{} ({})"
        cells = [pattern.format(*line) if line[0] != "–" else "–" for line in texts]
        lines = [(at, dict(zip(_FIGURES, own, strict=True))) for at, own in enumerate(figures)]
        differences = [
            difference_of_means(*figures[0, :2], *own[:2]) for own in figures[1 : len(self.names)]
        ]
        p_value = np.nan
        if self.has_p_values:
            p_value = p_of_numbers([values[rows] for rows in parts[: len(self.names)]], has_median)
        return _Compared(lines, [[_MEDIAN if has_median else _MEAN, *cells]], differences, p_value)

    def _figures(self, values: FloatVector, rows: BoolArray) -> list[float]:
        weights = self.table.row_weights() * rows
        if not weights.any():
            return [np.nan] * len(_FIGURES)
        seen, n_rows = Distribution.of(values[rows], weights[rows]), np.count_nonzero(weights)
        mean, sd = seen.mean_and_sd()
        shares = np.array([0.5, 0.25, 0.75])
        is_plain = self.table.weights is None
        quartiles = np.quantile(values[rows], shares) if is_plain else seen.quantiles(shares)
        return [mean, sd * np.sqrt(n_rows / (n_rows - 1)) if n_rows > 1 else np.nan, *quartiles]


def without_repeats(shown: pd.DataFrame) -> pd.DataFrame:
    """With each characteristic named on its first line only, as on a printed page."""
    names = shown.iloc[:, 0]
    return shown.assign(**{names.name: names.mask(names == names.shift(), "")})


def _count_and_share(n_rows: float, share: float) -> str:
    return "–" if np.isnan(n_rows) else f"{n_rows:,.0f} ({spelled_number(100 * share, 1)})"


def _is_constant_flag(values: FloatVector) -> bool:
    """Whether all values are 0, or all are 1, as in a flag that nobody or everybody has."""
    known = values[~np.isnan(values)]
    return len(known) > 1 and bool((known == 0).all() or (known == 1).all())


def is_skewed(values: FloatVector) -> bool:
    if len(values) < 3 or values.min() == values.max():
        return False
    scaled = values / np.abs(values).max()
    scores = (scaled - scaled.mean()) / scaled.std()
    return bool(abs(np.mean(scores**3)) > _MAX_SKEWNESS or np.mean(scores**4) > _MAX_KURTOSIS)
