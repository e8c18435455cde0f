"""A predictor's effects, as figures and as one table. A frame of a pair has no column `value`."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd

from hetmix import plot
from hetmix._report.section import (
    Figure,
)

_MAX_COLUMNS = 4
# A value with less than this share of the rows is rare.
_MIN_SHARE = 0.02


def effect_figures(frames: dict[str, pd.DataFrame], n_pairs: int) -> list[Figure]:
    """One for each of the largest effects, all on one scale. The first has the classes' legend."""
    singles = [name for name, frame in frames.items() if "value" in frame][:_MAX_COLUMNS]
    pairs = [name for name, frame in frames.items() if "value" not in frame][:n_pairs]
    # The bands of rare values may run off the scale, which would otherwise flatten every curve.
    effects = [frames[name].filter(regex="^effect").to_numpy().ravel() for name in singles + pairs]
    for frame in (frames[name] for name in singles if "low" in frames[name]):
        effects.append(frame.loc[frame["share"] >= _MIN_SHARE, ["low", "high"]].to_numpy().ravel())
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

    def as_text(values: pd.Series) -> pd.Series:
        texts = values.map("{:.6g}".format) if values.dtype.kind in "iuf" else values.astype(str)
        return texts.where(values.notna(), "(missing)")

    singles = {n: f.assign(value=as_text(f["value"])) for n, f in frames.items() if "value" in f}
    return pd.concat(singles, names=["column"]).reset_index(0).reset_index(drop=True)
