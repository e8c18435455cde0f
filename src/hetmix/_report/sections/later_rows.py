"""The score on later rows, by period and beside a naive forecast."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from hetmix._report.section import Listing, Note, Part
from hetmix._table import Outcome
from hetmix._utils import count, format_number, quote

if TYPE_CHECKING:
    from hetmix._analysis.later_rows import LaterRows


def span(later: LaterRows) -> str:
    """The times of the rows that were scored."""
    first = _times(later.periods["first"]).iloc[0]
    last = _times(later.periods["last"]).iloc[-1]
    return f"{quote(later.time)} from {first} to {last}"


def finding(later: LaterRows, outcome: Outcome, score: str) -> str:
    """`score` is the score on later rows, in words."""
    other = f"guessing gives {outcome.chance:g}"
    if outcome.is_numeric:
        other = f"the mean of the period before gives {format_number(later.naive_score, 2)}"
    return (
        f"Its {outcome.metric} on later rows is {score}, where {other}. Within the period that it "
        f"was fitted on, it is {format_number(later.same_period_score, 2)}."
    )


def parts(later: LaterRows, outcome: Outcome) -> list[Part]:
    periods = later.periods
    shown = pd.DataFrame(
        {
            "From": _times(periods["first"]),
            "To": _times(periods["last"]),
            "Rows": periods["n_rows"].map("{:,}".format),
            outcome.metric: periods["score"].map("{:z.2f}".format),
        }
    )
    note = "Each period is predicted from all rows before it."
    if outcome.is_numeric:
        shown["Naive forecast"] = periods["naive_score"].map("{:z.2f}".format)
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
