"""A censored time in the report: curves, medians and the log-rank test."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hetmix._report import Figure, Heading, Listing, Paragraph, Part, Section
from hetmix._schema import Schema
from hetmix._stats import digits_for, spelled_number, spelled_p, unit_numbers
from hetmix._table import Table, safe_parts
from hetmix._utils import IntVector, count, quote
from hetmix.plot import curves_size, survival_curves
from hetmix.survival import curves, logrank_of, median_survival
from hetmix.trial import subgroup_levels

_METHOD = (
    "Survival curves are Kaplan and Meier's, with Greenwood's 95% intervals on the log-log scale "
    "where rows are independent. They take those who were censored to be like those who stayed."
)


def survival_section(table: Table, schema: Schema) -> tuple[Section, dict[str, Any]]:
    """The curve of all rows, and those of any subgroups."""
    label = schema.column_labels.get(str(schema.target), str(schema.target))
    found, lines = _curves(table, np.zeros(table.n_rows, np.intp), ["All"])
    if found is None:
        return Section("survival", "Survival", [], [Paragraph("Too few people have a time.")]), {}
    (line,) = lines
    median = spelled_median(line).replace("(", "(95% interval: ")
    middle = f"The median time to the event is {median}."
    if np.isinf(line["median"]):
        last = found.iloc[-1]
        middle = f"At {spelled_time(last['time'])}, {last['survival']:.0%} were still free of it."
    findings = [
        f"{line['events']:,} of {count(line['n'], 'row')} had the event "
        f"({quote(schema.event)}), and the rest are censored. {middle}"
    ]
    parts: list[Part] = [curves_figure(found, "Time to the event", label)]
    parts.append(Listing("survival_curves", found.assign(column=""), None))
    for column in (c for c in table.columns if c.name in schema.subgroups):
        codes, names = subgroup_levels(table, column, unit_numbers(table))
        own, sentence, _ = survival_by(table, codes, names, column.name, label)
        parts += [Heading(f"By {schema.column_labels.get(column.name, column.name)}"), *own]
        parts.append(Paragraph(sentence))
    figures = {"time": schema.target, "event": schema.event, **line}
    del figures["group"]
    return Section("survival", "Survival", findings, parts, [_METHOD]), plain_values(figures)


def survival_by(
    table: Table, codes: IntVector, names: list[str], column: str = "cluster", label: str = "Time"
) -> tuple[list[Part], str, dict[str, Any]]:
    """Parts, a sentence and figures for the rows of each code. A negative code is none."""
    found, lines = _curves(table, codes, names)
    if found is None or len(lines) < 2:
        return [], "There are no two curves to compare.", {"logrank": None, "p_value": None}
    rows = np.flatnonzero((codes >= 0) & ~np.isnan(table.outcome["time"]))
    statistic, p_value = logrank_of(table.outcome[rows], codes[rows], unit_numbers(table)[rows])
    verdict = "differs" if p_value < 0.05 else "does not clearly differ"
    sentence = f"Survival {verdict} by {column} (log-rank {spelled_p(p_value)}"
    sentence += ")." if table.weights is None else ", unweighted)."
    shown = pd.DataFrame(
        [
            [own["group"], f"{own['n']:,}", f"{own['events']:,}", spelled_median(own)]
            for own in lines
        ],
        columns=["", "Rows", "Events", "Median time (95% interval)"],
    )
    parts: list[Part] = [
        curves_figure(found, f"Time to the event, by {column}", label),
        Listing("survival", pd.DataFrame(lines).assign(column=column), shown),
        Listing("survival_curves", found.assign(column=column), None),
    ]
    return parts, sentence, plain_values({"logrank": statistic, "p_value": p_value})


def curves_figure(found: pd.DataFrame, title: str, label: str) -> Figure:
    size = curves_size(found["group"].nunique())
    caption = "Any shading is the 95% interval. Censored times are ticked, unless they are many."
    return Figure(title, partial(survival_curves, found, label=label), caption, size)


def spelled_time(time: float) -> str:
    if np.isinf(time):
        return "not reached"
    return spelled_number(time, 0 if time == np.round(time) else digits_for(time / 10))


def spelled_median(line: Any) -> str:
    if np.isinf(line["median_low"]) or np.isnan(line["median_low"]):
        return spelled_time(line["median"])
    median, low, high = (spelled_time(line[f"median{end}"]) for end in ("", "_low", "_high"))
    return (
        f"{median} ({low} or more)"
        if np.isinf(line["median_high"])
        else f"{median} ({low} to {high})"
    )


def plain_values(value: Any) -> Any:
    """As JSON holds them, with None for what is not finite."""
    if isinstance(value, dict):
        return {key: plain_values(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(plain_values, value))
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not np.isfinite(value) else value


def _curves(
    table: Table, codes: IntVector, names: list[str]
) -> tuple[pd.DataFrame | None, list[dict[str, Any]]]:
    """The curves of the codes that enough people have, and a line of figures for each."""
    codes = np.where(np.isnan(table.outcome["time"]) | (table.row_weights() == 0), -1, codes)
    codes[~safe_parts(table, codes, np.ones(len(names), bool))[codes]] = -1
    if codes.max() < 0:
        return None, []
    found = curves(table.outcome, codes, names, 0.05, unit_numbers(table), table.weights)
    return found, [
        {"group": name, "n": own["at_risk"].iloc[0], "events": own["events"].sum()}
        | median_survival(own)
        for name, own in found.groupby("group", sort=False)
    ]
