"""The table of a regression, and how to read it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hetmix._report.section import Listing, Note, Part, Section
from hetmix._table import MIN_PEOPLE, OrdinalOutcome, are_recurrent, has_entry
from hetmix._utils import count, digits_for, format_interval, format_p, listing, quote

if TYPE_CHECKING:
    from hetmix._analysis.paper_tables.coefficients import Coefficients
    from hetmix._report.page import Report

_MODELS = {
    "linear": "Linear regression",
    "logistic": "Logistic regression",
    "poisson": "Poisson regression",
    "gamma": "Gamma regression with a log link",
    "ordinal": "Proportional odds regression",
    "cox": "Cox regression",
}
# With fewer events for each coefficient, intervals fail often (Vittinghoff and McCulloch 2007).
_EVENTS_PER_COEFFICIENT = 5
_SIGNIFICANCE = 0.05


def regression_page(result: Coefficients, title: str) -> Report:
    """A page that holds nothing but the table and its notes."""
    from hetmix._report.page import Report  # it imports matplotlib

    table = Listing("regression", result.lines.reset_index(), regression_shown(result))
    parts: list[Part] = [table, Note(" ".join(regression_notes(result)))]
    section = Section(
        "regression", f"Regression of {_label(result, result.schema.target)}", [], parts
    )
    return Report(title, [section], regression_cautions(result), count(result.n_rows, "row"))


def regression_shown(result: Coefficients) -> pd.DataFrame:
    """The printed table, with a line for each reference level."""
    cells = []
    for name, lines in result.lines.groupby("column", sort=False):
        block = []
        if name in result.n_references:
            n_rows = f"{result.n_references[name]:,.0f}"
            block.append([lines["reference"].iloc[0], n_rows, "reference", ""])
        for (_, level), line in lines.iterrows():
            p_value = format_p(line["p_value"], is_bare=True)
            block.append([level, f"{line['n']:,}", _interval(line, result), p_value])
        cells += [["" if index else _label(result, name), *row] for index, row in enumerate(block)]
    measure = result.measure.capitalize()
    return pd.DataFrame(cells, columns=["Column", "Level", "n", f"{measure} (95% interval)", "p"])


def _interval(line: Any, result: Coefficients) -> str:
    """A ratio for one small unit is close to 1, and gets the digits that show its interval."""
    is_ratio = result.family != "linear"
    width = line["high"] - line["low"]
    digits = min(digits_for(width), 6) if is_ratio and width < 0.1 * line["estimate"] else None
    return format_interval(
        line["estimate"], line["low"], line["high"], is_ratio=is_ratio, digits=digits
    )


def _label(result: Coefficients, name: Any) -> str:
    return str(result.schema.column_labels.get(name, name))


def regression_notes(result: Coefficients) -> list[str]:
    """What was fitted to which rows, and how to read it."""
    schema = result.schema
    study = result.study
    events = "" if result.n_events is None else f" with {count(result.n_events, 'event')}"
    notes = [
        f"{_MODELS[result.family]} of {_outcome(result)}, in {count(result.n_rows, 'row')}{events}."
    ]
    if len(study.table.columns) > 1:
        notes.append("Each figure is adjusted for the other columns.")
    if result.variance == "robust":
        is_grouped = study.n_units() < study.n_rows
        groups = f" to the {study.n_units():,} groups of {quote(schema.group)}" * is_grouped
        notes.append(f"The variance is robust{groups}.")
    if result.variance == "serial":
        notes.append(
            f"The variance allows for rows that are near in {quote(schema.time)} (Newey-West)."
        )
    if result.copies is not None:
        notes.append(f"The intervals count copies once: {len(pd.unique(result.copies)):,} rows.")
    if study.table.weights is not None:
        kind = schema.weight_kind or "sampling"
        notes.append(f"{quote(schema.weight)} holds {kind} weights.")
    if result.n_imputations > 1:
        notes.append(f"{result.n_imputations} imputations are pooled by Rubin's rules.")
    return notes


def _outcome(result: Coefficients) -> str:
    schema = result.schema
    outcome = result.study.outcome
    target = quote(schema.target)
    if isinstance(outcome, OrdinalOutcome):
        ordered = outcome.classes[np.argsort(outcome.ranks)]
        return f"a higher {target}, from {quote(ordered[0])} to {quote(ordered[-1])}"
    if outcome.is_binary:
        return f"{target} being {quote(outcome.classes[outcome.positive])}"
    if not outcome.is_censored:
        return target + f" per unit of {quote(schema.exposure)}" * (outcome.exposure is not None)
    text = f"{quote(schema.event)} by {target}"
    text += f", from {quote(schema.entry or 'entry')}" * has_entry(outcome.values)
    text += ", with recurrences (Andersen-Gill)" * are_recurrent(outcome.values, result.study.units)
    return text + f", before {quote(schema.competing)}" * (schema.competing is not None)


def regression_cautions(result: Coefficients) -> list[str]:
    """The reasons to doubt a line, or why one is absent."""
    cautions = []
    lines = result.lines
    if result.n_hidden:
        cautions.append(
            f"Not shown: {count(sum(result.n_hidden.values()), 'level')} of "
            f"{listing(result.n_hidden)}, where the level or its reference has fewer than "
            f"{MIN_PEOPLE} people. The model still includes those rows."
        )
    unknown = lines.index[lines["low"].isna()].unique("column")
    if len(unknown):
        cautions.append(
            f"Some lines of {listing(unknown)} have no interval: they rest on one group, time or "
            "row, "
            "from which no variance can be estimated."
        )
    if result.n_events is not None:
        n_others = result.n_rows - result.n_events if result.family == "logistic" else np.inf
        n_rarer = min(result.n_events, n_others)
        share = 1 if result.copies is None else len(pd.unique(result.copies)) / result.n_rows
        if share * n_rarer < _EVENTS_PER_COEFFICIENT * result.n_coefficients:
            cautions.append(
                f"{count(n_rarer, 'event' if n_rarer == result.n_events else 'non-event')} are few "
                f"for {count(result.n_coefficients, 'coefficient')}, so the ratios may be too far "
                "from 1. Name fewer columns."
            )
    if "p_proportional" in lines:
        is_changing = lines["p_proportional"] < _SIGNIFICANCE / result.n_coefficients
        if is_changing.any():
            cautions.append(
                f"The hazard ratio of {listing(lines.index[is_changing].unique('column'))} changes "
                "over time, so its figure is an average over the follow-up."
            )
    return cautions
