"""What each column adds to a model's score, in the user's own levels and units."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hetmix._space import Block, Sampled, Space
from hetmix._table import Layout, TrainingData, to_pandas
from hetmix._utils import FloatMatrix, FloatVector

# The number of a cycle's first knot, and its length: months and weekdays from 1, hours from 0.
_CYCLES = {"month": (1, 12), "weekday": (1, 7), "hour": (0, 24)}


def effect_space(space: Space, weights: FloatMatrix) -> Space:
    """Blocks whose coordinates are their column's part of each output."""
    suffixes = [""] * weights.shape[1]
    return Space(tuple(b.with_codebook(b.codebook @ weights[part], suffixes) for b, part in space))


def effect_spreads(effects: Space, rows: TrainingData) -> FloatVector:
    """For each input column, the root mean square of its effect over the training rows."""
    data, spreads = Sampled(rows), dict[str, float]()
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
            seen = rows.distributions[block.column]
            weights = np.append(block.weights_at(seen), seen.missing)
            shares[block.column] = weights / rows.count.total
    return shares


def effect_frames(
    blocks: Sequence[Block], layout: Layout, shares: Mapping[str, FloatVector], names: Sequence[str]
) -> Iterator[tuple[str, pd.DataFrame]]:
    """A frame for each column of levels, numbers or dates, and for each cycle of a date."""
    columns = {column.name: column for column in layout.columns}
    for block in (block for block in blocks if block.column in shares):
        values, rows = block.listed(columns[block.column])
        cycles = block.cycle_steps()
        # A cycle is shown around zero, and the trend takes its mean.
        amounts = block.codebook[rows]
        amounts[:-1] += sum(part.mean(0) for part in cycles.values())
        cells = to_pandas(
            [columns[block.column]], {block.column: values[: len(values) - 1 + block.has_missing]}
        )
        frame = _frame(cells[block.column], amounts[: len(cells)], names)
        yield block.column, frame.assign(share=shares[block.column][: len(cells)])
        for cycle, part in cycles.items():
            first, length = _CYCLES[cycle]
            places = first + np.arange(len(part)) * length // len(part)
            frame = _frame(places, part - part.mean(0), names)
            yield f"{block.column} ({cycle})", frame.assign(share=np.nan)


def _frame(values: Any, amounts: FloatMatrix, names: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame({"value": values, **dict(zip(names, amounts.T + 0.0, strict=True))})
