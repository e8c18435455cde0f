"""The order of rows in time, and splits that train on the past and test on what follows."""

import numpy as np
import pandas as pd

from hetmix._parse import Frame, Labels, match_levels
from hetmix._schema import (
    SCALES,
    Schema,
    format_of,
    levels_of,
    missing_of,
    read_column,
    read_scale,
    scales_of,
)
from hetmix._stream import Distribution
from hetmix._utils import BoolArray, FloatVector, HetmixError, IntVector, count, quote, random_keys

# The test periods together hold this share of the rows, so the earliest trains on the rest.
_TESTED_SHARE = 0.5
# One period to learn from, and two to test on.
MIN_PERIODS = 3
# Where units span the periods, each split tests one of this many parts of them.
_N_UNIT_PARTS = 3


def read_time_order(frame: Frame, schema: Schema) -> FloatVector | None:
    """The schema's `time` as numbers that rise with it, with NaN for a blank."""
    name = schema.time
    if name is None or name not in frame:
        return None
    scale = scales_of(schema).get(name)
    scale = (
        scale or read_scale(frame[name], missing_of(schema, name), format_of(schema, name)).scale
    )
    levels = levels_of(schema, name)
    if not SCALES[scale].has_numbers and frame[name].kind == "number":
        scale = "interval"
    cells = read_column(frame, schema, name, scale)
    if not isinstance(cells, Labels):
        return cells
    if scale != "ordinal" or levels is None:
        raise HetmixError(
            f"The time {quote(name)} must hold dates, numbers or labels in a stated order. List "
            f'its labels from first to last, with --ordinal "{name}=FIRST,SECOND,...".'
        )
    return np.asarray(cells.spread(match_levels(cells.values, levels) * 1.0, np.nan))


def check_time_order(name: str, times: Distribution) -> None:
    """Refuse a time by which the rows cannot be split."""
    if times.missing > times.total:
        raise HetmixError(
            f"The time {quote(name)} is blank in more than half of the rows, so it cannot order "
            "them. Fill it in, or name no time."
        )
    if len(times.values) < MIN_PERIODS:
        raise HetmixError(
            f"The time {quote(name)} has {count(len(times.values), 'value')}, but testing on later "
            f"rows takes {MIN_PERIODS} periods or more. Name no time, or a finer one."
        )


def period_starts(times: Distribution, n_periods: int, share: float = _TESTED_SHARE) -> FloatVector:
    """The first times of up to `n_periods` of about equal weight, which end the table.

    Together they hold `share` of the rows. No time is divided, and the earliest is in no period.
    """
    before = (np.cumsum(times.weights) - times.weights) / times.total
    marks = 1 - share + share * np.arange(n_periods) / n_periods
    firsts = np.arange(0)
    if len(before) > 1:
        firsts = np.unique(np.abs(before[1:, None] - marks).argmin(0) + 1)
    if len(firsts) < min(2, n_periods):
        firsts = np.arange(len(before))[1:][-2:]
    return np.asarray(times.values[firsts])


def period_numbers(times: FloatVector, starts: FloatVector) -> IntVector:
    """0 before the first start, then 1, 2, ... for the periods, and -1 for a blank time."""
    return np.where(np.isnan(times), -1, np.searchsorted(starts, times, "right"))


def forward_splits(
    times: FloatVector, n_splits: int, groups: IntVector | None, seed: int
) -> list[tuple[IntVector, IntVector]]:
    """Each of the last periods as test rows, with all earlier rows to train on; the latest first.

    A row without a time is on neither side. No unit is on both: its earlier rows are left out.
    """
    periods = period_numbers(times, period_starts(Distribution.of(times), n_splits))
    splits = []
    for period in range(periods.max(), 0, -1):
        is_train = (periods >= 0) & (periods < period)
        is_test = periods == period
        if groups is not None:
            is_train, is_test = _with_units_apart(is_train, is_test, groups, period, seed)
        if is_train.any() and is_test.any():
            splits.append((np.flatnonzero(is_train), np.flatnonzero(is_test)))
    return splits


def _with_units_apart(
    is_train: BoolArray, is_test: BoolArray, groups: IntVector, period: int, seed: int
) -> tuple[BoolArray, BoolArray]:
    """If most earlier rows belong to tested units, as in a panel, only some units are tested."""
    units = pd.Series(groups)
    if units[is_train].isin(groups[is_test]).mean() > 1 / _N_UNIT_PARTS:
        ranks = np.unique(random_keys(groups, seed), return_inverse=True)[1]
        is_test = is_test & (ranks % _N_UNIT_PARTS == period % _N_UNIT_PARTS)
    return is_train & ~units.isin(groups[is_test]).to_numpy(), is_test


def time_blocks(times: FloatVector, n_blocks: int, groups: IntVector | None) -> IntVector:
    """Each row's block of successive times, from 0. A unit is in the block of its first row.

    This is for cross-fitting, which must hold out the earliest rows too. A blank time is earliest.
    """
    times = np.nan_to_num(times, nan=-np.inf)
    if groups is not None:
        times = pd.Series(times).groupby(groups).transform("min").to_numpy()
    n_earlier = np.searchsorted(np.sort(times), times)
    return np.unique(n_earlier * n_blocks // len(times), return_inverse=True)[1].astype(np.int32)
