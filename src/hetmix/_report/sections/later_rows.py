"""The score on later rows, by period and beside a naive forecast."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from hetmix._report.section import Listing, Note, Part
from hetmix._table import Outcome
from hetmix._utils import count, format_number, quote

if TYPE_CHECKING:
    from hetmix._analysis.later_rows import LaterRows

# The median score of the periods is given too if it is higher than their mean by this much.
_OUTWEIGHED = 0.1


def span(later: LaterRows) -> str:
    """The times of the rows that were scored."""
    first = _times(later.periods["first"]).iloc[0]
    last = _times(later.periods["last"]).iloc[-1]
    return f"{quote(later.time)} from {first} to {last}"


def finding(later: LaterRows, outcome: Outcome) -> str:
    """The score on later rows with its range, as one poor period can pull the mean far down."""
    scores = later.periods["score"]
    mean, low, high = (format_number(s, 2) for s in (scores.mean(), scores.min(), scores.max()))
    score = mean if low == high else f"{mean} (from {low} to {high} by period)"
    other = f"guessing gives {outcome.chance:g}"
    if outcome.is_numeric:
        other = f"the mean of the period before gives {format_number(later.naive_score, 2)}"
    text = f"Its {outcome.metric} on later rows is {score}, where {other}."
    if scores.median() - scores.mean() >= _OUTWEIGHED:
        n_rows = count(later.periods["n_rows"][scores.idxmin()], "row")
        median = format_number(scores.median(), 2)
        text += f" One period, of {n_rows}, weighs heavily on that: the median is {median}."
    same_period = format_number(later.same_period_score, 2)
    return f"{text} On held-out rows of the period that it was fitted on, it is {same_period}."


def parts(later: LaterRows, outcome: Outcome) -> list[Part]:
    periods = later.periods
    shown = pd.DataFrame(
        {
            "From": _times(periods["first"]),
            "To": _times(periods["last"]),
            "Rows": periods["n_rows"].map("{:,}".format),
            outcome.metric: [format_number(score, 2) for score in periods["score"]],
        }
    )
    note = "Each period is predicted from all rows before it."
    if outcome.is_numeric:
        shown["Naive forecast"] = [format_number(score, 2) for score in periods["naive_score"]]
        note += " The naive forecast is the mean of the period before."
    if not later.is_given:
        note += f" {quote(later.time)} was taken as the time; --time names another."
    if later.n_undated:
        note += f" The score leaves out {count(later.n_undated, 'row')} without a time."
    return [Listing("periods", periods, shown, "The score by period"), Note(note)]


def _times(times: pd.Series) -> pd.Series:
    """Dates without the hour, unless the periods are too short to tell apart by the day."""
    if times.dtype.kind == "M" and times.dt.normalize().is_unique:
        return times.dt.strftime("%Y-%m-%d")
    return times.astype(str).str.removesuffix(".0")
