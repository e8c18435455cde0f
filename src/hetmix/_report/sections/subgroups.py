"""Who benefits: the named subgroups, and a search on held-out rows."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hetmix import plot
from hetmix._report.section import (
    Figure,
    Listing,
    Note,
    Paragraph,
    Part,
    Section,
)
from hetmix._report.sections.measures import (
    format_mean,
    format_measure,
    is_clinical,
    label_of,
    name_of,
)
from hetmix._utils import (
    Level,
    count,
    format_number,
    format_p,
    listing,
    quote,
)

if TYPE_CHECKING:
    from hetmix._analysis.stages.treatment import Treatment

_MAX_FORESTS = 4
_METHOD = (
    "A subgroup's effect is unadjusted. A column's test of interaction asks whether one {} fits "
    "all of its levels, and Holm's method corrects for the number of those tests."
)
_SEARCH = (
    "The search for variation in the effect is exploratory. It tests, on held-out rows, what an "
    "additive model of the baseline columns predicts, and its folds depend on the seed."
)
_HOW_TO_JUDGE = (
    "Judge a difference by the corrected test of interaction, not by whether one level's interval "
    "excludes no effect. Rows without a value are not tested."
)
_HELD_BACK = (
    " An outcome of fewer than five people is not shown, nor any figure that would give it away."
)


def subgroups_section(result: Treatment) -> list[Section]:
    lines = result.subgroups
    findings = list[str]()
    parts = list[Part]()
    method = list[str]()
    if len(lines):
        findings.append(_finding(result, lines))
        for index, (arm, of_arm) in enumerate(lines.groupby("arm", sort=False)):
            title = f"{arm} against {result.arms[0]}, by subgroup"
            if index < _MAX_FORESTS:
                n_rows = result.unadjusted["n_rows"].to_dict()[arm]
                labels = result.schema.column_labels
                name = name_of(result, lines["measure"][0])
                tables = (result.measures, lines)
                forest = plot.Forest(arm, result.arms[0], n_rows, *tables, labels, name)
                draw = partial(plot.draw_forest, forest)
                caption = "Each level's number of rows is in brackets."
                parts.append(Figure(title, draw, caption, forest.size, "forest"))
            parts.append(_listing(result, of_arm, title))
        is_held_back = lines.filter(regex="^(mean|events)").isna().any(axis=None)
        parts.append(Note(_HOW_TO_JUDGE + _HELD_BACK * bool(is_held_back)))
        method.append(_METHOD.format(name_of(result, lines["measure"][0])))
    is_searched = bool(result.adjusted_for) and result.model is not None
    for arm, line in result.effects.to_dict("index").items() if is_searched else ():
        sentence = _variation(result, arm, line)
        parts.append(Paragraph(sentence))
        if line["varies"]:
            findings.append(sentence)
            parts.append(_thirds(result, arm))
    method += [_SEARCH] * is_searched
    title = "Who benefits" if is_clinical(result) else "Who responds"
    return [Section("subgroups", title, findings[:3], parts, method)] if parts else []


def _finding(result: Treatment, lines: pd.DataFrame) -> str:
    tests = lines.drop_duplicates(["arm", "column"]).dropna(subset="p_corrected")
    if tests.empty:
        return "The subgroups have too few rows or events for a test of interaction."
    best = tests.sort_values("p_interaction").iloc[0]
    measure = name_of(result, tests["measure"].iloc[0])
    p_value = format_p(best["p_corrected"])
    p_value += f", corrected for {count(len(tests), 'test')}" * (len(tests) > 1)
    clear = tests[tests["p_corrected"] < result.significance]
    if clear.empty:
        names = listing(tests["column"].unique())
        return f"Nothing shows that the {measure} differs by {names} ({p_value})."
    whose = f" of {quote(best['arm'])}" * (len(result.arms) > 2)
    text = f"The {measure}{whose} differs by {quote(best['column'])} ({p_value})."
    others = [name for name in clear["column"].unique() if name != best["column"]]
    return text + f" An effect also differs by {listing(others)}." * bool(others)


def _listing(result: Treatment, lines: pd.DataFrame, caption: str) -> Listing:
    arms = [lines["arm"].iloc[0], result.arms[0]]
    measure = name_of(result, lines["measure"].iloc[0])

    def tally(line: dict[str, Any], ending: str) -> str:
        if "events" in line:
            return f"{format_number(line[f'events{ending}'], 0)}/{line[f'n{ending}']:,}"
        return f"{format_mean(result, line[f'mean{ending}'])} ({line[f'n{ending}']:,})"

    cells = []
    for line, is_later in zip(lines.to_dict("records"), lines.duplicated("column"), strict=True):
        tests = [format_p(line[key], is_bare=True) for key in ("p_interaction", "p_corrected")]
        name = f"{label_of(result, line['column'])}: {line['level']}"
        figures = [tally(line, ""), tally(line, "_control"), format_measure(line)]
        cells.append([name, *figures, *(["", ""] if is_later else tests)])
    unit = "events/n" if "events" in lines else "mean (n)"
    headings = [*(f"{arm}, {unit}" for arm in arms), f"{measure.capitalize()} (95% interval)"]
    shown = pd.DataFrame(cells, columns=["", *headings, "Interaction p", "Corrected"])
    return Listing("subgroups", lines, shown, caption)


def _variation(result: Treatment, arm: Level, line: dict[str, Any]) -> str:
    what = f"the {name_of(result, result.difference)} of {quote(arm)}"
    p_value = format_p(line["p_varies"])
    if not line["varies"]:
        return (
            f"Held-out rows do not show that {what} differs with the baseline columns ({p_value}), "
            "so no further subgroup is claimed to respond more."
        )
    modifiers = result.modifiers[arm]
    names = ", ".join("the expected outcome" if n == "expected_outcome" else n for n in modifiers)
    return f"On held-out rows, {what} differs between people ({p_value}), mostly with {names}."


def _thirds(result: Treatment, arm: Level) -> Listing:
    lines = result.thirds
    lines = lines[(lines["arm"] == arm) & ~np.isnan(lines["low"])]
    cells = [
        [
            f"{line['third'].capitalize()} third",
            f"{line['n_rows']:,}",
            format_measure(line, result.difference),
        ]
        for line in lines.rename(columns={"effect": "estimate"}).to_dict("records")
    ]
    unit = ", percentage points" * (result.difference == "risk difference")
    shown = pd.DataFrame(
        cells, columns=["Predicted effect", "Rows", f"Observed{unit} (95% interval)"]
    )
    return Listing(
        "effect_by_third", lines, shown, f"{arm}: held-out rows, by their predicted effect"
    )
