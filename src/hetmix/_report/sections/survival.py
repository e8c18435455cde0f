"""A censored time: curves, medians and the log-rank test."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hetmix import plot
from hetmix._report.section import (
    Figure,
    Heading,
    Listing,
    Paragraph,
    Part,
    Section,
)
from hetmix._utils import (
    count,
    digits_for,
    format_number,
    format_p,
    quote,
)

if TYPE_CHECKING:
    from hetmix._analysis.stages.survival import SurvivalCurves, SurvivalSummary

_METHOD = (
    "Survival curves are Kaplan and Meier's, with Greenwood's 95% intervals on the log-log scale "
    "where rows are independent. They take those who were censored to be like those who stayed."
)


def sections(result: SurvivalSummary) -> list[Section]:
    if result.is_in_trial:
        return []
    if not result.overall.medians:
        return [Section("survival", "Survival", [], [Paragraph("Too few people have a time.")])]
    labels = result.schema.column_labels
    time = labels.get(str(result.schema.target), str(result.schema.target))
    curve = result.overall.curves
    parts: list[Part] = [
        curves_figure(curve, "Time to the event", time),
        Listing("survival_curves", curve.assign(column=""), None),
    ]
    for name, curves in result.subgroups.items():
        figures, sentence = compared(curves, name, time)
        parts += [Heading(f"By {labels.get(name, name)}"), *figures, Paragraph(sentence)]
    return [Section("survival", "Survival", [_finding(result)], parts, [_METHOD])]


def _finding(result: SurvivalSummary) -> str:
    (line,) = result.overall.medians
    middle = f"The median time to the event is {format_median(line, '95% interval: ')}."
    if np.isinf(line["median"]):
        last = result.overall.curves.iloc[-1]
        middle = f"At {format_time(last['time'])}, {last['survival']:.0%} were still free of it."
    return (
        f"{line['events']:,} of {count(line['n'], 'row')} had the event "
        f"({quote(result.schema.event)}), and the rest are censored. {middle}"
    )


def compared(result: SurvivalCurves, by: str, time: str) -> tuple[list[Part], str]:
    """The figure and the tables of several curves, and a sentence on their log-rank test."""
    medians = result.medians
    if len(medians) < 2:
        return [], "There are no two curves to compare."
    verdict = "differs" if result.p_value < 0.05 else "does not clearly differ"
    caveat = "" if result.study.table.weights is None else ", unweighted"
    sentence = f"Survival {verdict} by {by} (log-rank {format_p(result.p_value)}{caveat})."
    cells = [[m["group"], f"{m['n']:,}", f"{m['events']:,}", format_median(m)] for m in medians]
    shown = pd.DataFrame(cells, columns=["", "Rows", "Events", "Median time (95% interval)"])
    parts: list[Part] = [
        curves_figure(result.curves, f"Time to the event, by {by}", time),
        Listing("survival", pd.DataFrame(medians).assign(column=by), shown),
        Listing("survival_curves", result.curves.assign(column=by), None),
    ]
    return parts, sentence


def curves_figure(curves: pd.DataFrame, title: str, time: str) -> Figure:
    caption = "Any shading is the 95% interval. Censored times are ticked, unless they are many."
    draw = partial(plot.survival_curves, curves, label=time)
    size = plot.curves_size(curves["group"].nunique())
    return Figure(title, draw, caption, size, "survival_curves")


def format_time(time: float) -> str:
    if np.isinf(time):
        return "not reached"
    return format_number(time, 0 if time == np.round(time) else digits_for(time / 10))


def format_median(line: Any, interval_name: str = "") -> str:
    """A median time, with its interval where that has a lower end."""
    median = format_time(line["median"])
    if not np.isfinite(line["median_low"]):
        return median
    high = "or more" if np.isinf(line["median_high"]) else f"to {format_time(line['median_high'])}"
    return f"{median} ({interval_name}{format_time(line['median_low'])} {high})"
