"""Draw a fitted model's effects, without rare levels or the extremes of a column."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hetmix import plot
from hetmix._analysis.privacy import has_enough_people
from hetmix._report import Figure
from hetmix._table import Column, Table, inner_range, may_be_counted
from hetmix._utils import BoolArray

_MAX_COLUMNS = 4


def shareable_effects(model: Any, table: Table, hidden: str | None) -> dict[str, pd.DataFrame]:
    """The model's `effects_`, as far as they may be shown."""
    columns = {c.name: c for c in table.columns if not c.has_items and c.name != hidden}
    frames, shown = plot.effect_frames(model), dict[str, pd.DataFrame]()
    pairs = dict(zip(list(frames)[::-1], model.interactions_[::-1], strict=False))
    for name, frame in frames.items():
        inputs = pairs.get(name, (name,))
        own = [columns[column] for column in inputs if column in columns]
        if len(own) == len(inputs) and (kept := _shareable(frame, table, own)) is not None:
            shown[name] = kept
    return shown


def effect_figures(frames: dict[str, pd.DataFrame], n_pairs: int) -> list[Figure]:
    """One for each of the largest effects, all on one scale. The first has the classes' legend."""
    singles = [name for name, frame in frames.items() if "value" in frame][:_MAX_COLUMNS]
    pairs = [name for name, frame in frames.items() if "value" not in frame][:n_pairs]
    effects = [frames[name].filter(regex="^effect").to_numpy().ravel() for name in singles + pairs]
    every = np.concatenate([[0.0], *effects])
    draw = partial(plot.effect, frames, limits=(every.min(), every.max()), label="")
    return [
        Figure(
            name,
            partial(draw, name, legend=name in (*singles[:1], *pairs)),
            size=_size(frames[name]),
        )
        for name in singles + pairs
    ]


def _size(frame: pd.DataFrame) -> tuple[float, float]:
    """Long names of levels need a wide panel."""
    is_wordy = any(isinstance(level, str) and len(level) > 18 for level in frame.get("value", ()))
    return 5.2 if is_wordy else 3.0, 2.1


def effects_table(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """The columns' frames, one under the other, with their values as text."""

    def spelled(values: pd.Series) -> pd.Series:
        texts = values.map("{:.6g}".format) if values.dtype.kind in "iuf" else values.astype(str)
        return texts.where(values.notna(), "(missing)")

    own = {n: f.assign(value=spelled(f["value"])) for n, f in frames.items() if "value" in f}
    return pd.concat(own, names=["column"]).reset_index(0).reset_index(drop=True)


def _shareable(frame: pd.DataFrame, table: Table, columns: list[Column]) -> pd.DataFrame | None:
    for key, column in zip(frame.columns, columns, strict=False):
        are_missing, values = table.is_missing(column.name), frame[key]
        if column.has_levels:
            allowed = np.array(column.levels, object)[may_be_counted(table, column)]
            is_shown = values.isin(list(map(str, allowed))).to_numpy()
        elif has_enough_people(table, ~are_missing):
            is_shown = _are_inner(values, table, column)
        else:
            return None
        if values[is_shown].nunique() < 2 - column.has_levels:
            return None
        frame = frame[is_shown | (values.isna() & has_enough_people(table, are_missing))]
    return frame if frame.filter(regex="^effect").to_numpy().any() else None


def _are_inner(values: pd.Series, table: Table, column: Column) -> BoolArray:
    """Which values have enough people, and a two-hundredth of the rows, on either side."""
    cells = table[column.name]
    low, high = inner_range(table, cells)
    ordered = np.sort(cells[~np.isnan(cells)])
    low, high = max(low, ordered[len(ordered) // 200]), min(high, ordered[-1 - len(ordered) // 200])
    numbers, slack = plot.as_numbers(values), 1e-3 * column.is_date
    return np.asarray((low - slack <= numbers) & (numbers <= high + slack))
