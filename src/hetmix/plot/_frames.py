"""An additive model's effects, as frames that are ready to draw."""

from typing import Any

import numpy as np
import pandas as pd

from hetmix._utils import FloatVector, HetmixError


def effect_frames(model: Any) -> dict[str, pd.DataFrame]:
    """`effects_` with levels as strings, so that codes are not drawn as numbers.

    In a frame's `attrs`, "columns" are a pair's two or None, and "doubtful" maps each of its
    columns of values to the numbers in it that may be codes for a missing value.
    """
    frames: dict[str, pd.DataFrame] = checked_additive(model).effects_
    columns = {column.name: column for column in model._layout.columns}
    pairs = dict(zip(list(frames)[::-1], model.interactions_[::-1], strict=False))
    for name, frame in frames.items():
        doubtful = {}
        for key, input_name in zip(frame.columns, pairs.get(name, [name]), strict=False):
            column = columns.get(input_name)
            if column is not None and column.has_levels:
                texts = {level: str(level) for level in column.levels}
                cells = frame[key].astype(object)
                levels = [texts.get(cell, cell) if pd.notna(cell) else None for cell in cells]
                frame[key] = pd.Series(levels, dtype=object)
            elif column is not None and column.doubtful:
                doubtful[key] = column.doubtful
        frame.attrs |= {"columns": pairs.get(name), "doubtful": doubtful}
    return frames


def as_numbers(values: pd.Series) -> FloatVector:
    """Dates, times of day and durations as seconds."""
    if values.dtype.kind == "M":
        values = pd.to_datetime(values, utc=True) - pd.Timestamp("1970", tz="UTC").as_unit("s")
    elif values.dtype == object:
        values = pd.to_timedelta(values.map(str, na_action="ignore"))
    seconds = values.dt.total_seconds() if values.dtype.kind == "m" else values
    return np.asarray(seconds.to_numpy(float, na_value=np.nan))


def checked_additive(model: Any) -> Any:
    if not hasattr(model, "explain"):
        raise HetmixError(f"A {type(model).__name__} is not one of hetmix's additive models.")
    return model
