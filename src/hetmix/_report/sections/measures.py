"""The measures of a treatment's effect, and the words for a trial, as they are printed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hetmix._parse import name_heuristics
from hetmix._utils import (
    digits_for,
    format_interval,
    format_number,
    interval_parts,
)

if TYPE_CHECKING:
    from hetmix._analysis.stages.treatment import Treatment

NUMBER_NEEDED = "number needed to treat"
AFTER_DROPOUT = "mean difference allowing for dropout"
_CLINICAL = name_heuristics.WORD_LISTS["trial"]["clinical"]
# Outside medicine, an event is often welcome, and nobody is treated.
_NEUTRAL = {
    "risk difference": "difference in shares",
    "risk ratio": "ratio of shares",
    NUMBER_NEEDED: "number needed to assign",
}


def is_ratio(measure: str) -> bool:
    return "ratio" in measure.split()


def is_clinical(result: Treatment) -> bool:
    """Whether a heading or an arm is named as in medicine. Neutral words are right either way."""
    names = [*result.schema.reasons, result.schema.target, result.schema.treatment, *result.arms]
    return any(name_heuristics.words_in(str(name)) & _CLINICAL for name in names)


def name_of(result: Treatment, measure: str) -> str:
    """What the report calls a measure."""
    if result.schema.competing is not None and measure == "hazard ratio":
        return "cause-specific hazard ratio"
    if result.schema.competing is not None and measure == "risk difference":
        return "difference in cumulative incidence"
    if result.schema.exposure is not None and measure == result.difference:
        return "rate difference"
    return measure if is_clinical(result) else _NEUTRAL.get(measure, measure)


def leading(measures: pd.DataFrame, name: str | None = None) -> pd.Series:
    """The adjusted line of one arm's measure, by default the first, or else its only line."""
    return measures[measures["measure"] == (name or measures["measure"].iloc[0])].iloc[-1]


def format_measure(line: Any, measure: str | None = None) -> str:
    """A line's `estimate` with its interval. The measure is by default the line's own."""
    figures, options = _as_printed(line, measure or line["measure"])
    return format_interval(*figures, **options)


def format_measures(lines: pd.DataFrame) -> list[str]:
    """Lines of one measure. Differences of means get equal decimals, to be read as a column."""
    records = lines.to_dict("records")
    if lines["measure"].iloc[0] != "mean difference":
        return list(map(format_measure, records))
    digits = digits_for((lines["high"] - lines["low"]).min())
    return [
        format_interval(line["estimate"], line["low"], line["high"], digits=digits)
        for line in records
    ]


def measure_parts(line: Any) -> tuple[str, str]:
    """A line's estimate, and its interval."""
    figures, options = _as_printed(line, line["measure"])
    return interval_parts(*figures, **options)


def _as_printed(line: Any, measure: str) -> tuple[Any, dict[str, Any]]:
    figures = np.array([line[key] for key in ("estimate", "low", "high")], float)
    if measure == NUMBER_NEEDED:
        return np.ceil(np.round(figures, 9)), {"digits": 0}
    if measure == "risk difference":
        points = 100 * figures
        return points, {"digits": max(digits_for(points[2] - points[1]), 1)}
    return figures, {"is_ratio": is_ratio(measure)}


def format_mean(result: Treatment, value: float) -> str:
    """A numeric outcome's mean or SD, to a tenth of the largest SD."""
    return format_number(value, digits_for(result.outcomes["sd"].max() / 10))


def label_of(result: Treatment, name: str | None) -> str:
    return result.schema.column_labels.get(str(name), str(name))


def visit_name(result: Treatment, visit: Any) -> str:
    """A visit's label or, for a number, its column and the number, as in "week 12"."""
    if isinstance(visit, str) and not visit.isdigit():
        return visit
    number = visit if isinstance(visit, str) else f"{visit:g}"
    return f"{label_of(result, result.schema.visit)} {number}"
