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
from hetmix._table import MIN_PEOPLE
from hetmix._utils import (
    count,
    digits_for,
    format_number,
    format_p,
    quote,
)

if TYPE_CHECKING:
    from hetmix._analysis.stages.survival import SurvivalCurves, SurvivalSummary
    from hetmix._schema import Schema

_METHOD = (
    "Survival curves are Kaplan and Meier's, with Greenwood's 95% intervals on the log-log scale "
    "where rows are independent. They take those who were censored to be like those who stayed."
)
_COMPETING_METHOD = (
    "The cumulative incidence is Aalen and Johansen's, with the delta method's 95% intervals on "
    "the log-log scale where rows are independent. It takes those who were censored to be like "
    "those who stayed. The log-rank test and any model's effects are of the cause-specific hazard."
)
_ENTRY_METHOD = "Each row is at risk from its entry to its end, and at no other time."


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
        _curve_listing(result.overall, ""),
    ]
    for name, curves in result.subgroups.items():
        figures, sentence = compared(curves, name, time, result.schema.horizon)
        parts += [Heading(f"By {labels.get(name, name)}"), *figures, Paragraph(sentence)]
    method = [_COMPETING_METHOD if result.overall.has_competing else _METHOD]
    method += [_ENTRY_METHOD] * result.has_entry
    return [Section("survival", "Survival", [_finding(result)], parts, method)]


def _finding(result: SurvivalSummary) -> str:
    (line,) = result.overall.medians
    among = f"{line['n']:,} people" if result.overall.counts_people else count(line["n"], "row")
    counts = f"{line['events']:,} of {among} had the event ({quote(result.schema.event)})"
    first = "the event"
    recurrence = ""
    if result.recurrence is not None:
        first = "the first event"
        recurrence = (
            f" With recurrences there were {result.recurrence['all_events']:,} events, one in "
            f"every {format_time(1 / result.recurrence['rate'])} of time at risk."
        )
    if result.overall.has_competing:
        (end,) = result.overall.incidences(result.schema.horizon)
        is_few = end["at_risk"] < MIN_PEOPLE
        caveat = ", though few were followed that long" * int(is_few)
        incidence = _format_incidence(end, "95% interval: ")
        return (
            f"{counts}, and {end['competing']:,} had the competing one first "
            f"({_competing_name(result.schema)}). By {format_time(end['time'])}, the event's "
            f"cumulative incidence is {incidence}{caveat}.{recurrence}"
        )
    middle = f"The median time to {first} is {format_median(line, '95% interval: ')}."
    if np.isinf(line["median"]):
        last = result.overall.curves.iloc[-1]
        middle = f"At {format_time(last['time'])}, {last['survival']:.0%} were still free of it."
    return f"{counts}, and the rest are censored. {middle}{recurrence}"


def _competing_name(schema: Schema) -> str:
    is_column = schema.competing in schema.ignore
    return f"{quote(schema.event)} is " * (not is_column) + quote(schema.competing)


def compared(
    result: SurvivalCurves, by: str, time: str, horizon: float | None = None
) -> tuple[list[Part], str]:
    """The figure and the tables of several curves, and a sentence on their log-rank test."""
    medians = result.medians
    if len(medians) < 2:
        return [], "There are no two curves to compare."
    verdict = "differs" if result.p_value < 0.05 else "does not clearly differ"
    caveat = "" if result.study.table.weights is None else ", unweighted"
    subject = "The event's cause-specific hazard" if result.has_competing else "Survival"
    sentence = f"{subject} {verdict} by {by} (log-rank {format_p(result.p_value)}{caveat})."
    values = pd.DataFrame(medians)
    cells = [[line["group"], f"{line['n']:,}", f"{line['events']:,}"] for line in medians]
    shown = pd.DataFrame(
        cells, columns=["", "People" if result.counts_people else "Rows", "Events"]
    )
    if result.has_competing:
        # All curves are read at one time, which each of them reaches.
        ends = [line["time"] for line in result.incidences(horizon)]
        lines = result.incidences(min(ends))
        values = values.merge(pd.DataFrame(lines), on="group")
        shown["Competing events"] = [f"{line['competing']:,}" for line in lines]
        heading = f"Incidence by {format_time(min(ends))} (95% interval)"
        shown[heading] = [_format_incidence(line) for line in lines]
    else:
        shown["Median time (95% interval)"] = [format_median(line) for line in medians]
    parts: list[Part] = [
        curves_figure(result.curves, f"Time to the event, by {by}", time),
        Listing("survival", values.assign(column=by), shown),
        _curve_listing(result, by),
    ]
    return parts, sentence


def _curve_listing(result: SurvivalCurves, by: str) -> Listing:
    lines = result.incidence_curves if result.has_competing else result.curves
    return Listing("survival_curves", lines.assign(column=by), None)


def _format_incidence(line: Any, interval_name: str = "") -> str:
    interval = f" ({interval_name}{line['low']:.1%} to {line['high']:.1%})"
    return f"{line['incidence']:.1%}" + ("" if np.isnan(line["low"]) else interval)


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
