"""A treatment's effect: the flow of people, the outcomes and the effects."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hetmix import plot
from hetmix._report.section import Figure, Listing, Note, Paragraph, Part, Section
from hetmix._report.sections.effect_findings import bounds_sentences, effect_findings
from hetmix._report.sections.measures import (
    NUMBER_NEEDED,
    format_mean,
    format_measure,
    format_measures,
    is_ratio,
    label_of,
    leading,
    name_of,
    visit_name,
)
from hetmix._report.sections.subgroups import subgroups_section
from hetmix._report.sections.survival import curves_figure, format_median, format_time
from hetmix._report.sections.trial_methods import methods_paragraph
from hetmix._utils import Level, count, digits_for, format_number, format_p

if TYPE_CHECKING:
    from hetmix._analysis.stages.treatment import Treatment

_HOW_TO_ADJUST = (
    "The effect is not adjusted. To adjust it and to search for who responds most, name the "
    "columns that were measured before assignment with --baseline."
)
_BALANCED = "A difference under 0.1 is commonly taken as balanced."
_OVERLAP = (
    "Where one side has nobody, the estimate rests on the outcome's model. Bins of fewer than five "
    "people are not drawn."
)
# The sections of a trial's page. The others may rest on columns from after the assignment.
_OF_A_TRIAL = ("trial", "subgroups", "baseline", "columns")
# A cohort's histograms are drawn for this many arms.
_MAX_HISTOGRAMS = 4


def trial_page(sections: list[Section]) -> list[Section]:
    """Only a trial's own sections. The tables of the others are still saved, but not shown."""
    kept = [section for section in sections if section.id in _OF_A_TRIAL]
    others = [
        part for section in sections if section.id not in _OF_A_TRIAL for part in section.parts
    ]
    unshown = [replace(part, shown=None) for part in others if isinstance(part, Listing)]
    return [*kept[:-1], replace(kept[-1], parts=[*kept[-1].parts, *unshown])]


def sections(result: Treatment) -> list[Section]:
    parts: list[Part] = [_outcomes(result), *_levels(result), *_curves(result)]
    for arm, of_arm in result.measures.groupby("arm", sort=False):
        parts.append(_measures(result, arm, of_arm))
        if result.schema.event is not None:
            parts.append(Paragraph(_survival_tests(result, result.effects.to_dict("index")[arm])))
    parts.append(Note(" ".join(_notes(result))))
    parts += [*_visits(result), *_several_outcomes(result), *_cohort(result), _flow(result)]
    bounds = result.bounds.reset_index().to_dict("records") if len(result.bounds) else []
    parts += [Paragraph(bounds_sentences(result, line)) for line in bounds]
    parts += [Listing("lost_outcomes", pd.DataFrame(bounds), None)] if bounds else []
    treatment = label_of(result, result.schema.treatment)
    title = f"The effect of {treatment}"
    if result.design["is_observational"]:
        title = f"{label_of(result, result.schema.target)} by {treatment}"
    section = Section("trial", title, effect_findings(result), parts, [methods_paragraph(result)])
    return [section, *subgroups_section(result)]


def _assigned(result: Treatment) -> str:
    """The word for all the people of an arm."""
    if result.design["is_observational"]:
        return "Included"
    if result.design["is_crossover"]:
        return "Ever in the arm"
    return "In the arm" if result.unbalanced else "Randomised"


def _flow(result: Treatment) -> Figure:
    design = result.design
    is_randomised = not (design["is_observational"] or result.schema.entry or result.unbalanced)
    top = f"{'Randomised' if is_randomised else 'Included'}: {design['n_people']:,}"
    if design["grouping"] == "cluster":
        top += f"\nin {count(design['n_groups'], 'cluster')}"
    when = ""
    if design["visit"] is not None:
        when = f"\nat {plot.plain(visit_name(result, design['visit']), 18)}"
    columns = []
    for arm, line in result.outcomes.to_dict("index").items():
        name = arm if isinstance(arm, str) else f"{result.schema.treatment} {arm}"
        first = f"{plot.plain(name, 18)}\nn = {line['n_randomised']:,}"
        first += f"\nin {count(line['n_clusters'], 'cluster')}" if "n_clusters" in line else ""
        lost = f"No outcome{when}: {line['n_lost']:,}"
        columns.append([first, lost, f"Analysed: {line['n_analysed']:,}"])
    draw = partial(plot.draw_flow, top, columns)
    caption = "Anyone who was screened or assigned, and has no arm in the table, is not counted."
    size = max(5.2, 1.5 * len(columns)), 3.2
    return Figure("The flow of participants", draw, caption, size, "flow")


def _outcomes(result: Treatment) -> Listing:
    outcomes = result.outcomes
    lines = outcomes.to_dict("records")
    counts = {"Clusters": "n_clusters", _assigned(result): "n_randomised"}
    counts |= {"Outcome missing": "n_lost", "Analysed": "n_analysed", "Their rows": "n_rows"}
    shown = {
        name: [f"{line[key]:,}" for line in lines]
        for name, key in counts.items()
        if key in outcomes
    }
    if result.schema.event is not None:
        shown |= _follow_up(result, lines)
    elif "events" in outcomes:
        shown["Events, n (%)"] = [f"{line['events']:,} ({line['risk']:.1%})" for line in lines]
    elif "exposure" in outcomes:
        exposure = label_of(result, result.schema.exposure)
        shown["Total"] = [format_time(line["total"]) for line in lines]
        shown[f"Total {exposure}"] = [format_time(line["exposure"]) for line in lines]
        shown[f"Rate per unit of {exposure}"] = [format_mean(result, ln["mean"]) for ln in lines]
    else:
        shown["Mean score (SD)" if len(result.levels) else "Mean (SD)"] = [
            f"{format_mean(result, line['mean'])} ({format_mean(result, line['sd'])})"
            for line in lines
        ]
    cells = [[name, *figures] for name, figures in shown.items()]
    table = pd.DataFrame(cells, columns=["", *map(str, outcomes.index)])
    caption = label_of(result, result.schema.target)
    caption += "" if result.event is None else f": {result.event}"
    visit = result.design["visit"]
    caption += "" if visit is None else f", at {visit_name(result, visit)}"
    return Listing("outcomes", outcomes.reset_index(), table, f"Outcomes by arm ({caption})")


def _follow_up(result: Treatment, lines: list[Any]) -> dict[str, list[str]]:
    """The lines of the table of outcomes that a censored time has."""

    def cells(key: str, form: Any) -> list[str]:
        return [form(line[key]) for line in lines]

    shown = {"Events": cells("events", "{:,}".format)}
    if "competing_events" in lines[0]:
        shown["Competing events"] = cells("competing_events", "{:,}".format)
    if result.horizon is None:
        return shown | {"Time at risk": cells("time_at_risk", format_time)}
    time = format_time(result.horizon)
    shown[f"Censored before {time}"] = cells("censored_early", "{:,}".format)
    if "cumulative_incidence" in lines[0]:
        incidences = cells("cumulative_incidence", "{:.1%}".format)
        return shown | {f"Cumulative incidence by {time}": incidences}
    digits = digits_for(result.horizon / 10)
    return shown | {
        "Median time (95% interval)": list(map(format_median, lines)),
        f"Free of the event at {time}": cells("survival", "{:.1%}".format),
        f"Mean time up to {time}": cells("restricted_mean", partial(format_number, digits=digits)),
    }


def _levels(result: Treatment) -> list[Part]:
    """The share of each arm at each level of an ordered outcome."""
    if result.levels.empty:
        return []
    cells = [
        [str(level), f"{lines['score'].iloc[0]:g}"]
        + [f"{n:,} ({share:.1%})" for n, share in zip(lines["n"], lines["share"], strict=True)]
        for level, lines in result.levels.groupby("level", sort=False)
    ]
    shown = pd.DataFrame(cells, columns=["Level", "Score", *map(str, result.arms)])
    caption = f"{label_of(result, result.schema.target)}, from low to high, n (%)"
    return [Listing("outcome_levels", result.levels, shown, caption)]


def _curves(result: Treatment) -> list[Part]:
    if result.curves.empty:
        return []
    schema = result.schema
    title = f"Time to the event, by {label_of(result, schema.treatment)}"
    title += ", unadjusted" * result.design["is_observational"]
    figure = curves_figure(result.curves, title, label_of(result, schema.target))
    return [figure, Listing("survival_curves", result.saved_curves, None)]


def _title(result: Treatment, measure: str) -> str:
    """A measure's name with its unit, at the start of a line."""
    unit = ", percentage points" if measure == "risk difference" else ""
    return name_of(result, measure).capitalize() + unit


def _measures(result: Treatment, arm: Any, measures: pd.DataFrame) -> Listing:
    headings = ["Estimate (95% interval)", "p"]
    if measures["adjusted"].any():
        headings = ["Unadjusted (95% interval)", "p", "Adjusted (95% interval)", "p"]
    cells = []
    for name, lines in measures.groupby("measure", sort=False):
        title = _title(result, str(name))
        if name == result.difference and result.horizon is not None:
            title += f", up to {format_time(result.horizon)}"
        elif name == NUMBER_NEEDED and (direction := leading(measures)["estimate"]):
            title += f" for one event {'more' if direction > 0 else 'fewer'}"
        figures = []
        for line in lines.to_dict("records"):
            p_value = "" if name == NUMBER_NEEDED else format_p(line["p_value"], is_bare=True)
            figures += [format_measure(line), p_value]
        cells.append([title, *figures, *["–"] * (len(headings) - len(figures))])
    shown = pd.DataFrame(cells, columns=["", *headings])
    return Listing("treatment_effects", measures, shown, f"{arm} against {result.arms[0]}")


def _survival_tests(result: Treatment, line: dict[Any, Any]) -> str:
    kind = "unadjusted " * result.design["is_observational"]
    kind += "cause-specific " * (result.schema.competing is not None)
    text = (
        f"The {kind}log-rank statistic is {line['logrank']:.2f} ({format_p(line['p_logrank'])}). "
    )
    text = "" if np.isnan(line["logrank"]) else text
    p_value = line["p_proportional"]
    if np.isnan(p_value):
        return text.strip()
    if p_value >= result.significance:
        return f"{text}Nothing shows that the hazard ratio changes over time ({format_p(p_value)})."
    text += f"The hazards are not proportional ({format_p(p_value)}): the ratio changes over time"
    if result.horizon is None:
        return f"{text}."
    return f"{text}, and the {name_of(result, result.difference)} sums the effect up better."


def _notes(result: Treatment) -> list[str]:
    notes = []
    if result.adjusted_for:
        labels = [label_of(result, name) for name in result.adjusted_for]
        notes.append(f"Adjusted for {', '.join(labels)}.")
    elif not result.schema.baseline:
        notes.append(_HOW_TO_ADJUST)
    if (n_others := len(result.arms) - 1) > 1:
        notes.append(
            f"Each interval and p-value here is that of one comparison. A corrected p is "
            f"{n_others} times as large."
        )
    needed = result.measures[result.measures["measure"] == NUMBER_NEEDED]
    if np.isinf(needed["high"]).any():
        name = name_of(result, NUMBER_NEEDED)
        notes.append(f"A {name} that reaches ∞ allows no effect, or the opposite one.")
    if result.design["is_observational"]:
        return [*notes, "The unadjusted figures compare unlike people, and are no effects."]
    return [*notes, "The effects are causal if everyone had the same chance of each arm."]


def _tallies(result: Treatment, line: dict[Any, Any]) -> list[str]:
    """The outcome of the arm and of the control, as events/n or as mean (n)."""
    endings = ("", "_control")
    if not np.isnan(line.get("events", np.nan)):
        return [f"{line[f'events{end}']:,.0f}/{line[f'n{end}']:,}" for end in endings]
    if line.get("is_primary", True) and "sd" in result.outcomes:
        return [
            f"{format_mean(result, line[f'mean{end}'])} ({line[f'n{end}']:,})" for end in endings
        ]
    width = line["high"] - line["low"]
    digits = digits_for(abs(line["mean_control"]) / 10 if is_ratio(line["measure"]) else width)
    return [f"{format_number(line[f'mean{end}'], digits)} ({line[f'n{end}']:,})" for end in endings]


def _visits(result: Treatment) -> list[Part]:
    if result.visits.empty:
        return []
    measure = result.visits["measure"].iloc[0]
    unit = "events/n" if "events" in result.visits else "mean (n)"
    kind = "Adjusted " if result.visits["adjusted"].any() else ""
    title = (kind + _title(result, measure)).capitalize()
    parts: list[Part] = []
    for arm, lines in result.visits.groupby("arm", sort=False):
        cells = []
        for line, effect in zip(lines.to_dict("records"), format_measures(lines), strict=True):
            name = visit_name(result, line["visit"])
            name += " (primary)" * (line["visit"] == result.design["visit"])
            name += " (unadjusted)" * (bool(kind) and not line["adjusted"])
            p_value = format_p(line["p_value"], is_bare=True)
            cells.append([name, *_tallies(result, line), effect, p_value])
        headings = [f"{side}, {unit}" for side in (arm, result.arms[0])]
        shown = pd.DataFrame(cells, columns=["", *headings, f"{title} (95% interval)", "p"])
        parts.append(Listing("visits", lines, shown, f"{arm} against {result.arms[0]}, by visit"))
    axis = label_of(result, result.schema.visit)
    draw = partial(plot.draw_visits, result.visits, axis, title)
    caption = f"Against {result.arms[0]}, with 95% intervals."
    figure = Figure("The difference at each visit", draw, caption, file_name="visits")
    note = Note(
        "The verdict is that of the primary visit. The others are not corrected for their number."
    )
    return [figure, *parts, note]


def _several_outcomes(result: Treatment) -> list[Part]:
    parts: list[Part] = []
    for arm, lines in result.several.groupby("arm", sort=False) if len(result.several) else ():
        cells = []
        for line in lines.to_dict("records"):
            name = label_of(result, line["outcome"])
            name += "" if line["event"] is None else f": {line['event']}"
            if result.design["visit"] not in (None, line["visit"]):
                name += f", at {visit_name(result, line['visit'])}"
            is_plain = not line["is_primary"] and line["measure"] == "mean difference"
            measure = "Mean difference" if is_plain else _title(result, line["measure"])
            measure = f"Adjusted {measure.lower()}" if line["adjusted"] else measure
            tests = [format_p(line[key], is_bare=True) for key in ("p_value", "p_corrected")]
            name += " (primary)" * line["is_primary"]
            cells.append([name, *_tallies(result, line), measure, format_measure(line), *tests])
        arms: list[Level] = [str(arm), str(result.arms[0])]
        headings = ["Outcome", *arms, "Measure", "Estimate (95% interval)", "p", "Corrected"]
        caption = f"{arm} against {result.arms[0]}, by outcome"
        parts.append(Listing("all_outcomes", lines, pd.DataFrame(cells, columns=headings), caption))
    note = "An arm has its events/n or its mean (n). Holm's method corrects the secondary outcomes."
    return [*parts, Note(note)] if parts else []


def _cohort(result: Treatment) -> list[Part]:
    """The balance and the overlap of arms that were not randomised."""
    if result.balance.empty:
        return []
    parts: list[Part] = []
    control = result.arms[0]
    for index, (arm, lines) in enumerate(result.balance.groupby("arm", sort=False)):
        cells = [
            [label_of(result, line["column"])]
            + [format_number(line[key], 2) for key in ("before", "after")]
            for line in lines.to_dict("records")
        ]
        shown = pd.DataFrame(cells, columns=["", "Before weighting", "After weighting"])
        caption = f"Balance: standardised differences of {arm} against {control}"
        parts += [Listing("balance", lines, shown, caption), Note(_BALANCED)]
        bins = result.overlap[result.overlap["arm"] == arm]
        parts.append(Listing("overlap", bins, None))
        if index < _MAX_HISTOGRAMS and len(bins):
            names = [
                f"{label_of(result, result.schema.treatment)} {side}" for side in (arm, control)
            ]
            draw = partial(plot.draw_overlap, bins, *names)
            parts.append(Figure("Overlap of the propensities", draw, _OVERLAP, file_name="overlap"))
    return parts
