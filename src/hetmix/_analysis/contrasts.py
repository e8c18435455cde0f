"""What sets each cluster apart from the other rows."""

from collections.abc import Collection, Iterator

import numpy as np

from hetmix._analysis.privacy import Pooled, has_enough_people, shown_numbers
from hetmix._report import Contrast, percent
from hetmix._space import AxesBlock, calendar
from hetmix._table import Column, Table
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector

_MAX_LINES = 8
_MIN_DIFFERENCE = 0.2
_SEASONS = ("Dec to Feb", "Mar to May", "Jun to Aug", "Sep to Nov")
_DAYS = ("Mon", "Tues", "Wednes", "Thurs", "Fri", "Satur", "Sun")


def standardised_difference(means: FloatVector, variances: FloatVector) -> FloatVector:
    """(m1 - m0) / √((v1 + v0) / 2), as in a trial's baseline table. Row 1 is the cluster."""
    # The floor keeps a perfect split finite.
    distance = means[1] - means[0]
    spread = np.maximum(np.sqrt(variances.mean(0)), np.abs(distance) / 100)
    return np.asarray(distance / np.where(spread > 0, spread, 1))


def cluster_contrasts(
    table: Table,
    labels: IntVector,
    n_clusters: int,
    names: Collection[str],
    composed: Collection[AxesBlock] = (),
) -> list[list[Contrast]]:
    """For each cluster, the columns with the largest standardised differences, largest first.

    `composed` are the blocks of free text and vectors, which get one line each.
    """
    found: list[list[Contrast]] = [[] for _ in range(n_clusters)]
    sides = [np.array([labels != label, labels == label]) for label in range(n_clusters)]
    inside = {name for block in composed for name in block.inputs}
    for block in composed:
        scores = block.values(table)
        for contrasts, side in zip(found, sides, strict=True):
            contrasts += _whole(table, block, scores, side * table.row_weights())
    for column in table.columns:
        if column.name not in names or column.name in inside or column.has_items:
            continue
        pooled = Pooled.of(table, column) if column.has_levels else None
        for contrasts, side in zip(found, sides, strict=True):
            options = list(_options(table, column, pooled, side))
            if options:
                # "Mostly this level" reads better than "seldom that one", so it wins near ties.
                contrasts.append(max(options, key=lambda o: max(o.difference, -0.7 * o.difference)))
    found = [sorted(contrasts, key=lambda line: -abs(line.difference)) for contrasts in found]
    return [[c for c in cs[:_MAX_LINES] if abs(c.difference) >= _MIN_DIFFERENCE] for cs in found]


def _options(
    table: Table, column: Column, pooled: Pooled | None, sides: BoolArray
) -> Iterator[Contrast]:
    weights, are_missing = sides * table.row_weights(), table.is_missing(column.name)
    if not has_enough_people(table, *weights):
        return
    if has_enough_people(table, are_missing):
        yield _share(column, ["is missing"], (weights @ are_missing / weights.sum(1))[:, None])
    if pooled is not None and pooled.n_named:
        shares = np.array([pooled.shares(side) for side in weights])[:, : pooled.n_named]
        yield _share(column, [f"is {name}" for name in pooled.names], shares)
        if column.has_ranks and pooled.n_named > 2:
            yield _ranks(table, column, pooled, weights)
    present = weights * ~are_missing
    if column.has_numbers and column.sd > 0 and has_enough_people(table, *present):
        scores = np.where(are_missing, 0, (table[column.name] - column.mean) / column.sd)
        means = present @ scores / present.sum(1)
        variances = np.maximum(present @ scores**2 / present.sum(1) - means**2, 0)
        outside, inside = shown_numbers(column, column.mean + column.sd * means)
        difference = float(standardised_difference(means, variances))
        yield Contrast(column.name, "mean", inside, outside, difference)
        if column.is_date:
            yield from _calendar_parts(table, column, present)


def _whole(
    table: Table, block: AxesBlock, scores: FloatMatrix, weights: FloatMatrix
) -> list[Contrast]:
    """The largest difference on one of its components, which have no units to show."""
    weights, scores = weights * ~np.isnan(scores).any(1), np.nan_to_num(scores)
    if not has_enough_people(table, *weights):
        return []
    means, squares = (weights @ scores**power / weights.sum(1)[:, None] for power in (1, 2))
    sizes = np.abs(standardised_difference(means, np.maximum(squares - means**2, 0)))
    return [Contrast(block.column, block.difference, "", "", float(sizes.max(initial=0)))]


def _calendar_parts(table: Table, column: Column, weights: FloatMatrix) -> Iterator[Contrast]:
    seconds = calendar.on_the_clock(table[column.name], calendar.zone_of(column))
    known, day = seconds[weights.any(0)], calendar.weekday(seconds)
    season, watch = (calendar.month(seconds) + 1) % 12 // 3, calendar.hour(seconds) // 6
    statements = {
        365.25: {f"is in {months}": season == i for i, months in enumerate(_SEASONS)},
        7: {"is at a weekend": day >= 5} | {f"is a {d}day": day == i for i, d in enumerate(_DAYS)},
        1: {f"is from {6 * i}:00 to {6 * i + 6}:00": watch == i for i in range(4)},
    }
    for days, holds in statements.items():
        if calendar.shows_cycle(known, days * calendar.DAY):
            shares = weights @ np.column_stack(list(holds.values())) / weights.sum(1)[:, None]
            yield _share(column, list(holds), shares)


def _ranks(table: Table, column: Column, pooled: Pooled, weights: FloatVector) -> Contrast:
    """The cut of an ordinal column that best parts the cluster from the rest."""
    codes, n_levels = table[column.name], len(column.levels)
    counts = np.array([np.bincount(codes[codes >= 0], w[codes >= 0], n_levels) for w in weights])
    named = np.unique(codes[pooled.codes < pooled.n_named])
    up_to = np.cumsum(counts, axis=1)
    from_on = counts.sum(1, keepdims=True) - up_to + counts
    names = pooled.names[: pooled.n_named]
    whats = [f"is {name} or lower" for name in names[1:-1]]
    whats += [f"is {name} or higher" for name in names[1:-1]]
    shares = np.hstack([up_to[:, named[1:-1]], from_on[:, named[1:-1]]])
    return _share(column, whats, shares / weights.sum(1, keepdims=True))


def _share(column: Column, whats: list[str], shares: FloatVector) -> Contrast:
    """The best of several yes-or-no statements, whose shares are the columns of `shares`."""
    differences = standardised_difference(shares, np.maximum(shares * (1 - shares), 0))
    best = int(np.maximum(differences, -0.7 * differences).argmax())
    outside, inside = (percent(share) for share in shares[:, best])
    return Contrast(column.name, whats[best], inside, outside, float(differences[best]))
