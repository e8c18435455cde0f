"""What each column adds to a model's score, in the user's own levels and units."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hetmix._space import Block, Sampled, Space, cells_of
from hetmix._table import Column, Layout, Table, TrainingData, to_pandas
from hetmix._utils import FloatMatrix, FloatVector, IntVector, in_threads, spans, unique_names
from hetmix.linear._pairs import PairBlock

# The number of a cycle's first knot, and its length: months and weekdays from 1, hours from 0.
_CYCLES = {"month": (1, 12), "weekday": (1, 7), "hour": (0, 24)}
# A 95% band reaches this many standard errors to each side.
_Z_95 = 1.96
# Pairs are summarised over this many rows at a time, which stay in the CPU cache.
_ROWS_AT_ONCE = 2**15


def effect_space(space: Space, weights: FloatMatrix) -> Space:
    """The space with the weights multiplied in, so that each block gives its column's effect."""
    suffixes = [""] * weights.shape[1]
    return Space(tuple(b.with_codebook(b.codebook @ weights[part], suffixes) for b, part in space))


def effect_spreads(effects: Space, rows: TrainingData) -> FloatVector:
    """For each input column, the root mean square of its effect over the training rows."""
    data = Sampled(rows)
    spreads = dict[str, float]()
    for block in effects.blocks:
        size = np.abs(block.codebook).max()
        if size > 0:
            points, shares = data.support(block)
            spread = size * np.sqrt(shares @ ((points / size) ** 2).mean(1))
            spreads |= dict.fromkeys(block.inputs, spread)
    return np.array([spreads.get(name, 0.0) for name in rows.layout.names])


def value_shares(space: Space, rows: TrainingData) -> dict[str, FloatVector]:
    """The share of the rows at each level, or nearest to each knot, and last the missing share."""
    shares = {}
    for block in space.blocks:
        if not block.has_axes:
            distribution = rows.distributions[block.column]
            weights = np.append(block.weights_at(distribution), distribution.missing)
            shares[block.column] = weights / rows.count.total
    return shares


def listed_rows(block: Block, column: Column) -> dict[str, FloatMatrix]:
    """The block's coordinates at each line of its frames: the column's own, then its cycles'."""
    cycles = block.cycle_steps()
    lines = block.codebook[block.listed(column)[1]]
    # A cycle is shown around zero, and the trend takes its mean.
    lines[:-1] += sum(part.mean(0) for part in cycles.values())
    centred = {f"{block.column} ({cycle})": part - part.mean(0) for cycle, part in cycles.items()}
    return {block.column: lines[: len(lines) - 1 + block.has_missing], **centred}


def effect_frames(
    blocks: Sequence[Block], layout: Layout, shares: Mapping[str, FloatVector], names: Sequence[str]
) -> Iterator[tuple[str, pd.DataFrame]]:
    """A frame for each column of levels, numbers or dates, and for each cycle of a date."""
    columns = {column.name: column for column in layout.columns}
    for block in (block for block in blocks if block.column in shares):
        column = columns[block.column]
        (name, amounts), *cycles = listed_rows(block, column).items()
        cells = to_pandas([column], {name: block.listed(column)[0][: len(amounts)]})
        yield name, _frame(cells[name], amounts, names).assign(share=shares[name][: len(cells)])
        for cycle, (name, amounts) in zip(block.cycle_steps(), cycles, strict=True):
            first, length = _CYCLES[cycle]
            places = first + np.arange(len(amounts)) * length // len(amounts)
            yield name, _frame(places, amounts, names).assign(share=np.nan)


def _frame(values: Any, amounts: FloatMatrix, names: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame({"value": values, **dict(zip(names, amounts.T + 0.0, strict=True))})


def with_band(frame: pd.DataFrame, names: Sequence[str], errors: FloatMatrix) -> pd.DataFrame:
    """The frame with `low` and `high`, or with `low_<class>` and `high_<class>` for each class."""
    ends = {}
    for name, error in zip(names, errors.T, strict=True):
        ending = name.removeprefix("effect") if len(names) > 1 else ""
        ends[f"low{ending}"] = frame[name] - _Z_95 * error
        ends[f"high{ending}"] = frame[name] + _Z_95 * error
    return frame.assign(**ends)


def centred_pairs(
    pairs: Sequence[PairBlock], rows: TrainingData
) -> tuple[tuple[PairBlock, ...], Any, FloatVector, dict[str, FloatVector]]:
    """Centre the pairs' effects, sort them by size, and give them names that no column has.

    Returns the pairs, the sum of their former means, their standard deviations, and the share of
    the rows that is nearest to each row of their codebooks.
    """
    if not pairs:
        return (), 0.0, np.zeros(0), {}
    table = rows.tables.whole()
    names = unique_names([*rows.layout.names, *(pair.column for pair in pairs)])
    moments = in_threads(partial(_moments, table=table), pairs, worth=table.is_large)
    centred = []
    total: Any = 0.0
    for pair, name, (mean, spread, shares) in zip(
        pairs, names[-len(pairs) :], moments, strict=True
    ):
        codebook = pair.codebook - mean * pair.codebook.any(1, keepdims=True)
        block = replace(pair.with_codebook(codebook, [""] * len(mean)), column=name)
        centred.append((block, spread, shares))
        total += mean
    centred.sort(key=lambda item: -item[1])
    blocks = tuple(item[0] for item in centred)
    spreads = np.array([item[1] for item in centred])
    return blocks, total, spreads, {block.column: shares for block, _, shares in centred}


def _moments(pair: PairBlock, table: Table) -> tuple[FloatVector, float, FloatVector]:
    """A pair's mean, its standard deviation, and the share of rows nearest to each codebook row."""
    size = np.abs(pair.codebook).max()  # squares of huge effects would overflow
    scaled = pair.with_codebook(pair.codebook / size)
    sums = np.zeros((2, pair.width))
    totals = np.zeros(len(pair.codebook))
    for rows in spans(table.n_rows, _ROWS_AT_ONCE):
        piece = table.take(rows)
        weights = piece.row_weights()
        cells = cells_of(scaled, piece)
        sums += [weights @ cells, weights @ cells**2]
        totals += np.bincount(pair.nearest_rows(piece), weights, len(totals))
    mean, squares = sums / totals.sum()
    return size * mean, size * max((squares - mean**2).mean(), 0) ** 0.5, totals / totals.sum()


def pair_frame(
    pair: PairBlock, layout: Layout, shares: FloatVector, names: Sequence[str]
) -> pd.DataFrame:
    """A pair's effects, with a row for each combination of its columns' levels or knots."""
    columns = {column.name: column for column in layout.columns}
    first, across = _axis(pair.first, columns[pair.first.column])
    second, down = _axis(pair.second, columns[pair.second.column])
    left, right = np.divmod(np.arange(len(first) * len(second)), len(second))
    places = across[left] * len(pair.second.codebook) + down[right]
    values = {"value_1": first.take(left), "value_2": second.take(right)}
    values = {name: cells.reset_index(drop=True) for name, cells in values.items()}
    effects = dict(zip(names, pair.codebook[places].T + 0.0, strict=True))
    return pd.DataFrame({**values, **effects, "share": shares[places]})


def _axis(side: Block, column: Column) -> tuple[pd.Series, IntVector]:
    """One column's values and their codebook rows. Pooled levels appear once, as "(other)"."""
    values, rows = side.listed(column)
    rows, firsts, sizes = np.unique(
        rows % len(side.codebook), return_index=True, return_counts=True
    )
    n_listed = len(rows) - 1 + side.has_missing
    cells = to_pandas([column], {column.name: values[firsts[:n_listed]]})[column.name]
    if side.is_nominal and (sizes > 1).any():
        cells = cells.astype(object).mask(sizes[:n_listed] > 1, "(other)")
    return cells, rows[:n_listed]
