"""The report's section on who benefits: the named subgroups, and a search on held-out rows."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.trial_effects import Study
from hetmix._report import Figure, Listing, Note, Paragraph, Part, Section
from hetmix._stats import spelled_number, spelled_p
from hetmix._utils import Level, count, listing, quote
from hetmix.plot import forest, forest_size

_MAX_FORESTS = 4
_METHOD = (
    "A subgroup's effect is unadjusted. A column's test of interaction asks whether one {} fits "
    "all of its levels, and Holm's method corrects for the number of those tests."
)
_HOW_TO_JUDGE = (
    "Judge a difference by the corrected test of interaction, not by whether one level's interval "
    "excludes no effect. Rows without a value are not tested."
)
_HELD_BACK = (
    " An outcome of fewer than five people is not shown, nor any figure that would give it away."
)


def subgroups_section(study: Study) -> list[Section]:
    model, found = study.model, study.model.subgroup_effects_
    findings, parts, method = list[str](), list[Part](), list[str]()
    if len(found):
        findings.append(_finding(study, found))
        for index, (arm, own) in enumerate(found.groupby("arm", sort=False)):
            title = f"{arm} against {model.arms_[0]}, by subgroup"
            if index < _MAX_FORESTS:
                draw = partial(forest, model, arm=arm)
                caption = "Each level's number of rows is in brackets."
                parts.append(Figure(title, draw, caption, forest_size(model, arm)))
            parts.append(_listing(study, own, title))
        is_held_back = found.filter(regex="^(mean|events)").isna().any(axis=None)
        parts.append(Note(_HOW_TO_JUDGE + _HELD_BACK * bool(is_held_back)))
        method.append(_METHOD.format(found["measure"][0]))
    for arm, line in model.effects_.to_dict("index").items() if model.baseline_ else ():
        sentence = _variation(study, arm, line)
        parts.append(Paragraph(sentence))
        if line["varies"]:
            findings.append(sentence)
            parts.append(_thirds(study, arm))
    return [Section("subgroups", "Who benefits", findings[:3], parts, method)] if parts else []


def _finding(study: Study, found: pd.DataFrame) -> str:
    tests = found.drop_duplicates(["arm", "column"]).dropna(subset="p_corrected")
    if tests.empty:
        return "The subgroups have too few rows or events for a test of interaction."
    best, measure = tests.sort_values("p_interaction").iloc[0], tests["measure"].iloc[0]
    p_value = spelled_p(best["p_corrected"])
    p_value += f", corrected for {count(len(tests), 'test')}" * (len(tests) > 1)
    clear = tests[tests["p_corrected"] < study.model.significance]
    if clear.empty:
        names = listing(tests["column"].unique())
        return f"Nothing shows that the {measure} differs by {names} ({p_value})."
    whose = f" of {quote(best['arm'])}" * (len(study.model.arms_) > 2)
    text = f"The {measure}{whose} differs by {quote(best['column'])} ({p_value})."
    others = [name for name in clear["column"].unique() if name != best["column"]]
    return text + f" An effect also differs by {listing(others)}." * bool(others)


def _listing(study: Study, found: pd.DataFrame, caption: str) -> Listing:
    arms, measure = [found["arm"].iloc[0], study.model.arms_[0]], found["measure"].iloc[0]

    def tally(line: dict[str, Any], ending: str) -> str:
        if "events" in line:
            return f"{spelled_number(line[f'events{ending}'], 0)}/{line[f'n{ending}']:,}"
        return f"{spelled_number(line[f'mean{ending}'], study.digits)} ({line[f'n{ending}']:,})"

    cells = []
    for line, is_later in zip(found.to_dict("records"), found.duplicated("column"), strict=True):
        tests = [spelled_p(line[key], is_bare=True) for key in ("p_interaction", "p_corrected")]
        name = f"{study.label(line['column'])}: {line['level']}"
        figures = [tally(line, ""), tally(line, "_control"), study.spelled(line)]
        cells.append([name, *figures, *(["", ""] if is_later else tests)])
    unit = "events/n" if "events" in found else "mean (n)"
    headings = [*(f"{arm}, {unit}" for arm in arms), f"{measure.capitalize()} (95% interval)"]
    shown = pd.DataFrame(cells, columns=["", *headings, "Interaction p", "Corrected"])
    return Listing("subgroups", found, shown, caption)


def _variation(study: Study, arm: Level, line: dict[str, Any]) -> str:
    what, p_value = f"the {study.difference} of {quote(arm)}", spelled_p(line["p_varies"])
    if not line["varies"]:
        return (
            f"Held-out rows do not show that {what} differs with the baseline columns ({p_value}), "
            "so no further subgroup is claimed to benefit more."
        )
    learner = study.model.effect_estimators_[arm]
    sizes = pd.Series(learner.feature_importances_, learner.feature_names_in_).nlargest(3)
    leading = sizes.index[sizes >= sizes.iloc[0] / 4]
    names = ", ".join(leading.str.replace("expected_outcome", "the expected outcome"))
    return f"On held-out rows, {what} differs between people ({p_value}), mostly with {names}."


def _thirds(study: Study, arm: Level) -> Listing:
    found = study.model.subgroups_
    found = found[(found["arm"] == arm) & ~np.isnan(found["low"])]
    cells = [
        [
            f"{line['third'].capitalize()} third",
            f"{line['n_rows']:,}",
            study.spelled(line, study.difference),
        ]
        for line in found.rename(columns={"effect": "estimate"}).to_dict("records")
    ]
    unit = ", percentage points" * (study.event is not None)
    shown = pd.DataFrame(
        cells, columns=["Predicted effect", "Rows", f"Observed{unit} (95% interval)"]
    )
    return Listing(
        "effect_by_third", found, shown, f"{arm}: held-out rows, by their predicted effect"
    )
