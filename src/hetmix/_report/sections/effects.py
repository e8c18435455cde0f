"""A predictor's effects, as figures and as tables. A frame of a pair has no column `value`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hetmix import plot
from hetmix._report.section import Figure, Heading, Listing, Note, Panels, Part
from hetmix._report.sections.drivers import by_horizon
from hetmix._utils import quote

if TYPE_CHECKING:
    from hetmix._analysis.drivers import Drivers
    from hetmix._analysis.gauge import Gauge
    from hetmix._schema import Schema

_MAX_PANELS = 6
_MAX_CLASSES = 6
# A value with less than this share of the rows is rare.
_MIN_SHARE = 0.02
# A panel whose effects vary by less than this share of the largest one's would look flat.
_MIN_SPREAD = 0.05
# The scale leaves the bands at most this share of the curves' own range on each side.
_BAND_ROOM = 0.4


def parts(drivers: Drivers, schema: Schema, *, has_pair: bool) -> list[Part]:
    """A panel for each of the largest effects, in the target's units, and their table."""
    responses = drivers.responses
    singles = {name: frame for name, frame in responses.items() if "value" in frame}
    pairs = [name for name in responses if name not in singles and has_pair]
    if not singles and not pairs:
        return []
    gauge = drivers.gauge
    note = (
        f"{_measure(gauge, schema)} that the model expects at each value of a column, with the "
        "other columns held fixed. "
    )
    if len(gauge.labels) == 1:
        note += "The dotted line is the figure for the whole table. "
    elif len(gauge.labels) > _MAX_CLASSES:
        note += f"The {_MAX_CLASSES} commonest classes are drawn. "
    note += (
        "Bands and bars are 95% intervals of the column's effect. Grey histograms and grey shares "
        "show where the rows lie. All panels share one scale, and show association, not cause."
    )
    figures = _figures(drivers, _largest(singles, _MAX_PANELS - len(pairs)), pairs)
    tables = [Listing("responses", effects_table(singles), None)] if singles else []
    return [Heading("The largest effects"), Note(note), Panels(figures), *tables]


def _measure(gauge: Gauge, schema: Schema) -> str:
    target = quote(schema.target)
    label = quote(gauge.labels[0]) if len(gauge.labels) == 1 else "each class"
    if gauge.kind == "risk":
        return f"The risk of the event {by_horizon(gauge, schema)}"
    measures = {
        "share": f"The probability of {label} in {target}",
        "share from": f"The probability of {label} or higher in {target}",
        "mean": f"The mean of {target}",
        "rate": f"The rate of {target} per unit of {quote(schema.exposure)}",
    }
    return measures[gauge.kind]


def _largest(frames: dict[str, pd.DataFrame], most: int) -> list[str]:
    """The few effects that vary most over the rows, in their order, unless they would look flat."""
    spreads = {name: _spread(frame) for name, frame in frames.items()}
    largest = sorted(spreads, key=lambda name: -spreads[name])[:most]
    least = _MIN_SPREAD * max(spreads.values(), default=0)
    return [name for name in frames if name in largest and spreads[name] >= least]


def _spread(frame: pd.DataFrame) -> float:
    """The mean distance of a row's effect from the average one."""
    effects = frame.filter(regex="^effect").to_numpy()
    shares = frame["share"].fillna(0).to_numpy()
    shares = shares / (shares.sum() or 1)
    return float((shares @ np.abs(effects - shares @ effects)).max())


def _figures(drivers: Drivers, singles: list[str], pairs: list[str]) -> list[Figure]:
    """All on one scale. The first has the classes' legend."""
    gauge = drivers.gauge
    rarest = np.argsort(-drivers.overall, kind="stable")[_MAX_CLASSES:]
    unshown = [f"{key}_{gauge.labels[i]}" for key in ("effect", "low", "high") for i in rarest]
    frames = {
        name: drivers.responses[name].drop(columns=unshown, errors="ignore")
        for name in singles + pairs
    }
    # The bands of rare values may run off the scale, which would otherwise flatten every curve.
    ends = [frame.filter(regex="^effect").to_numpy().ravel() for frame in frames.values()]
    lowest = min(map(np.min, ends))
    highest = max(map(np.max, ends))
    for frame in (frames[name] for name in singles):
        is_common = frame["share"] >= _MIN_SHARE
        ends.append(frame[is_common].filter(regex="^(low|high)").to_numpy().ravel())
    every = np.concatenate(ends)
    room = _BAND_ROOM * (highest - lowest or np.inf)
    limits = (max(every.min(), lowest - room), min(every.max(), highest + room))
    draw = partial(
        plot.effect,
        frames,
        limits=limits,
        label="",
        reference=drivers.overall[0] if len(gauge.labels) == 1 else None,
        as_percent=gauge.is_probability,
    )
    return [
        Figure(name, partial(draw, name, legend=name in (*singles[:1], *pairs)), size=_size(frame))
        for name, frame in frames.items()
    ]


def _size(frame: pd.DataFrame) -> tuple[float, float]:
    """Long names of levels need a wide panel, and many levels a tall one."""
    levels = [level for level in frame.get("value", ()) if isinstance(level, str)]
    is_wordy = any(len(level) > (18 if len(levels) > 5 else 28) for level in levels)
    return 5.2 if is_wordy else 3.0, 2.4 if len(levels) > 9 else 2.1


def effects_table(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """The columns' frames, one under the other, with their values as text."""

    def as_text(values: pd.Series) -> pd.Series:
        texts = values.map("{:.6g}".format) if values.dtype.kind in "iuf" else values.astype(str)
        return texts.where(values.notna(), "(missing)")

    singles = {n: f.assign(value=as_text(f["value"])) for n, f in frames.items() if "value" in f}
    return pd.concat(singles, names=["column"]).reset_index(0).reset_index(drop=True)
