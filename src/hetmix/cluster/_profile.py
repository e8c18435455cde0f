"""What sets each cluster apart from the whole table, column by column."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from hetmix._parse import DAY
from hetmix._space import AxesBlock, calendar
from hetmix._table import Column, Table, to_pandas
from hetmix._utils import MISSING, BoolArray, FloatMatrix, FloatVector, IntVector
from hetmix.cluster._names import Line, cluster_names
from hetmix.cluster._tally import Tally, typical

_SEASONS = ("Dec to Feb", "Mar to May", "Jun to Aug", "Sep to Nov")
_DAYS = ("Mon", "Tues", "Wednes", "Thurs", "Fri", "Satur", "Sun")
# The discount on a level's absence: "mostly this" reads better than "seldom that".
_ABSENCE = 0.7
# Shares within this distance of each other look alike in the plot's grid.
_SAME = 0.03


@dataclass(frozen=True)
class Profile:
    """The summary statistics from which clusters are described and named.

    `flags` maps a date or tag column to statements about it and each cluster's share of them.
    `wholes` maps a text or vector to a phrase and each cluster's difference. `features` are in
    table order, and only those in `naming` enter names. `echoes` are redundant levels, which are
    never used as traits. `column_labels` are the schema's, for the names.

    Two masks limit what a shared report discloses. `shown[name]` marks the levels or tags that may
    be named, followed by the missing value. `described[name]` marks the clusters that may be
    described.
    """

    columns: tuple[Column, ...]
    features: tuple[str, ...]
    naming: tuple[str, ...]
    tally: Tally
    flags: Mapping[str, tuple[tuple[str, ...], FloatMatrix]]
    wholes: Mapping[str, tuple[str, FloatVector]]
    echoes: Mapping[str, tuple[float, ...]]
    shown: Mapping[str, BoolArray] = field(default_factory=dict)
    described: Mapping[str, BoolArray] = field(default_factory=dict)
    column_labels: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        tally: Tally,
        sample: Table,
        labels: IntVector,
        blocks: Sequence[AxesBlock],
        naming: Sequence[str],
        echoes: Mapping[str, tuple[float, ...]],
    ) -> "Profile":
        """The profile from the `tally` of all rows and a labelled sample.

        The sample supplies calendar parts, tags, texts and vectors.
        """
        flags = {}
        wholes = {}
        k = len(tally.sizes)
        dates = [column for column in sample.columns if column.is_date]
        members = np.eye(k)[labels].T * sample.row_weights() if blocks or dates else np.empty(0)
        for column in dates:
            statements = _calendar_parts(sample, column)
            holds = np.array(list(statements.values()), float).reshape(-1, sample.n_rows).T
            holds[sample.is_missing(column.name)] = np.nan
            flags[column.name] = tuple(statements), _means(members, holds)
        for block in blocks:
            scores = block.values(sample)
            if tags := getattr(block, "tags", ()):
                traits = tuple(map(_tag_trait, tags))
                flags[block.column] = traits, _means(members, scores[:, : len(tags)])
            else:
                wholes[block.column] = block.difference, _largest_difference(members, scores)
        owners = {name: block.column for block in blocks for name in block.inputs}
        names = [c.name for c in sample.columns if c.name in owners or not c.has_items]
        features = tuple(dict.fromkeys(owners.get(name, name) for name in names))
        made = tuple(dict.fromkeys(owners.get(name, name) for name in naming))
        return cls(sample.columns, features, made, tally, flags, wholes, echoes)

    def limited(
        self,
        clusters: Sequence[int],
        clusters_by_column: Mapping[str, Sequence[int]],
        labels: Mapping[str, Collection[Any]],
    ) -> "Profile":
        """The profile that describes only these clusters, and names only these levels and tags."""
        every = np.arange(len(self.tally.sizes))
        described = {
            name: np.isin(every, clusters_by_column.get(name, clusters)) for name in self.features
        }
        shown = {}
        for column in self.columns:
            if column.name not in labels or column.name not in self.features:
                continue
            allowed = set(labels[column.name])
            is_shown = [level in allowed for level in column.levels]
            if column.has_items and column.name in self.flags:
                traits = {_tag_trait(tag) for tag in allowed - {None}}
                is_shown = [trait in traits for trait in self.flags[column.name][0]]
            shown[column.name] = np.array([*is_shown, None in allowed])
        return replace(self, shown=shown, described=described)

    @cached_property
    def names(self) -> list[str]:
        naming_lines = [
            [line for line in lines if line.column in self.naming] for lines in self.lines
        ]
        columns = {column.name: column for column in self.columns}
        return cluster_names(naming_lines, columns, self.column_labels)

    @cached_property
    def lines(self) -> list[list[Line]]:
        """For each cluster, a line for each feature, from the largest difference."""
        by_cluster: list[list[Line]] = [[] for _ in self.tally.sizes]
        columns = {column.name: column for column in self.columns}
        for name in self.features:
            for line in self._lines(name, columns.get(name)):
                if name not in self.described or self.described[name][line.cluster]:
                    by_cluster[line.cluster].append(line)
        return [
            sorted(lines, key=lambda line: -round(abs(line.difference), 9)) for lines in by_cluster
        ]

    def frame(self) -> pd.DataFrame:
        lines = [line for cluster_lines in self.lines for line in cluster_lines]
        frame = pd.DataFrame(lines, columns=Line._fields, dtype=object)
        kinds = dict.fromkeys(("difference", "share", "overall_share"), float)
        return frame.astype({"cluster": int, "column": str, "trait": str, **kinds})

    def grid(self, most: int) -> list[tuple[str, FloatVector, FloatVector | None]]:
        """Up to `most` leading traits, each as (title, differences, shares or None) by cluster.

        A trait whose shares equal or complement an earlier one's is skipped, unless it is the first
        from a column in `naming`.
        """
        columns = {column.name: column for column in self.columns}
        entries: dict[str, tuple[str, FloatVector, FloatVector | None]] = {}
        for line in chain.from_iterable(zip_longest(*self.lines)):  # each cluster's best first
            if line is None or len(entries) == most or line.column in self.wholes or not line.trait:
                continue
            column = columns[line.column]
            is_shown = self.described.get(line.column, True)
            title = f"{line.column} {line.trait}"
            shares = None
            if line.trait == "mean":
                title = line.column
                differences = self._typical(column)[1]
            else:
                traits, table = self._statements(column)
                is_listed = any(f"{line.column} {trait}" in entries for trait in traits)
                if is_listed and len(column.levels) == 2:
                    continue
                trait_shares = table[:, traits.index(line.trait)]
                shares = trait_shares[:-1]
                differences = _cohens_h(trait_shares)
                earlier = [other for _, _, other in entries.values() if other is not None]
                is_new_feature = line.column in self.naming and not is_listed
                if not is_new_feature and any(_is_same_split(shares, other) for other in earlier):
                    continue
            entries[title] = title, np.where(is_shown, differences, np.nan), shares
        return list(entries.values())

    def _lines(self, name: str, column: Column | None) -> Iterator[Line]:
        clusters = range(len(self.tally.sizes))
        if name in self.wholes:
            phrase, differences = self.wholes[name]
            yield from (Line(c, name, None, None, differences[c], phrase) for c in clusters)
            return
        assert column is not None
        values, differences = self._typical(column)
        traits, shares = self._statements(column)
        apart = np.nan_to_num(_cohens_h(shares))
        absence = 0 if len(column.levels) == 2 and len(traits) > 1 else _ABSENCE
        merits = np.round(np.maximum(apart, -absence * apart), 9)
        for c in clusters:
            line = Line(c, name, values[c], values[-1], differences[c], "mean" * column.has_numbers)
            best = int(merits[c].argmax()) if traits else None
            if best is not None and (
                not column.has_numbers or merits[c, best] > abs(line.difference)
            ):
                line = Line(*line[:4], apart[c, best], traits[best], *shares[[c, -1], best])
            yield line

    def centres(self, column: Column) -> np.ndarray:
        """Each cluster's typical code or number, and then the table's."""
        sums = self.tally.sums[column.name]
        return typical(column, np.vstack([sums, sums.sum(0)]))

    def _typical(self, column: Column) -> tuple[list[Any], FloatVector]:
        """The typical value in each cluster and then overall, and the standardised differences.

        The differences are 0 unless the column is numeric.
        """
        differences = np.zeros(len(self.tally.sizes))
        if column.has_items:
            return [None] * (len(differences) + 1), differences
        values = self.centres(column)
        if column.has_numbers:
            differences = np.nan_to_num((values[:-1] - values[-1]) / (column.sd or 1))
        elif column.name in self.shown:
            values[~self.shown[column.name][values]] = MISSING
        # A narrow type, such as float32, would round a mean, and a missing level must stay None.
        plain = (
            column
            if column.is_date or "timedelta" in column.dtype
            else replace(column, dtype="object")
        )
        if column.has_numbers and plain is not column:
            return values.tolist(), differences
        return to_pandas([plain], {column.name: values})[column.name].tolist(), differences

    def _statements(self, column: Column) -> tuple[list[str], FloatMatrix]:
        """Statements such as "is Oslo", and their shares in each cluster and then overall."""
        name = column.name
        sizes = np.append(self.tally.sizes, self.tally.sizes.sum())
        traits, shares = self.flags.get(name, ((), np.empty((len(sizes), 0))))
        if column.has_items:
            kept = np.flatnonzero(self.shown.get(name, np.ones(len(traits) + 1))[:-1])
            return [traits[index] for index in kept], shares[:, kept]
        sums = self.tally.sums[name]
        counts = np.vstack([sums, sums.sum(0)]) / np.maximum(sizes, 1e-300)[:, None]
        shown = self.shown.get(name, np.ones(len(column.levels) + 1, bool))
        statements = list(traits)
        parts = [shares]
        missing = 1 - (counts[:, :1] if column.has_numbers else counts.sum(1, keepdims=True))
        if column.has_levels:
            named = np.flatnonzero(shown[:-1] & (counts[-1, : len(column.levels)] > 0))
            named = np.setdiff1d(named, self.echoes.get(name, ()))
            statements += [f"is {column.levels[code]}" for code in named]
            parts.append(counts[:, named])
            if column.has_ranks:
                inner = named[1:-1]
                up_to = np.cumsum(counts, axis=1)
                for side, cumulative in (
                    ("lower", up_to),
                    ("higher", up_to[:, -1:] - up_to + counts),
                ):
                    statements += [f"is {column.levels[code]} or {side}" for code in inner]
                    parts.append(cumulative[:, inner])
        if shown[MISSING] and missing[-1] > 1e-9:
            values = ["missing", *(f"{code:.12g}" for code in column.doubtful)]
            statements = [*statements, f"is {' or '.join(values)}"]
            parts = [*parts, missing]
        return statements, np.hstack(parts)


def _tag_trait(tag: str) -> str:
    return f"has {tag}"


def _cohens_h(shares: FloatMatrix) -> FloatMatrix:
    """Cohen's h, the effect size for proportions, between each row of `shares` and the last."""
    angles = 2 * np.arcsin(np.sqrt(np.clip(shares, 0, 1)))
    return np.asarray(angles[:-1] - angles[-1])


def _means(members: FloatMatrix, values: FloatMatrix) -> FloatMatrix:
    """Each cluster's means and then the table's, over the rows that are not missing."""
    weights = np.vstack([members, members.sum(0)]) * ~np.isnan(values).any(1)
    totals = weights.sum(1, keepdims=True)
    return np.asarray(weights @ np.nan_to_num(values) / np.where(totals > 0, totals, np.nan))


def _largest_difference(members: FloatMatrix, scores: FloatMatrix) -> FloatVector:
    """Each cluster's largest standardised difference from the overall mean, over components."""
    means = _means(members, scores)
    squares = _means(members, scores**2)
    spreads = np.sqrt(np.maximum(squares[-1] - means[-1] ** 2, 1e-24))
    return np.asarray(np.nan_to_num(np.abs(means[:-1] - means[-1]) / spreads).max(1, initial=0))


def _calendar_parts(table: Table, column: Column) -> dict[str, BoolArray]:
    """Indicators of season, weekday and time of day, for the cycles that the dates show."""
    seconds = calendar.on_the_clock(table[column.name], calendar.zone_of(column))
    known = seconds[~table.is_missing(column.name)]
    day = calendar.weekday(seconds)
    season = (calendar.month(seconds) + 1) % 12 // 3
    quarter_day = calendar.hour(seconds) // 6
    by_period = {
        365.25: {f"is in {months}": season == i for i, months in enumerate(_SEASONS)},
        7: {"is at a weekend": day >= 5} | {f"is a {d}day": day == i for i, d in enumerate(_DAYS)},
        1: {f"is from {6 * i}:00 to {6 * i + 6}:00": quarter_day == i for i in range(4)},
    }
    shown = (parts for days, parts in by_period.items() if calendar.shows_cycle(known, days * DAY))
    return {trait: holds for parts in shown for trait, holds in parts.items()}


def _is_same_split(shares: FloatVector, others: FloatVector) -> bool:
    return np.allclose(shares, others, 0, _SAME) or np.allclose(1 - shares, others, 0, _SAME)
