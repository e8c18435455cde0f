"""A treatment's effect."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hetmix._report.section import (
    Listing,
    Note,
    Paragraph,
    Part,
    Section,
)
from hetmix._report.sections.measures import (
    NUMBER_NEEDED,
    format_mean,
    format_measure,
    label_of,
    measure_parts,
)
from hetmix._report.sections.subgroups import subgroups_section
from hetmix._report.sections.survival import curves_figure, format_median, format_time
from hetmix._utils import (
    Level,
    count,
    digits_for,
    format_number,
    format_p,
    listing,
    quote,
)

if TYPE_CHECKING:
    from hetmix._analysis.stages.treatment import Treatment

_MAX_OTHERS = 2
_HOW_TO_ADJUST = (
    "The effect is not adjusted. To adjust it and to search for who benefits, name the columns "
    "that were measured before treatment with --baseline."
)
_METHODS = {
    "mean difference": "A mean difference has Welch's interval, with at least the pooled variance.",
    "risk difference": "Risks are compared by Miettinen and Nurminen's score intervals. The number "
    "needed to treat is one over the risk difference.",
    "hazard ratio": "Survival curves are Kaplan and Meier's. Each hazard ratio is from Cox's model "
    "of its two arms, with Efron's rule for ties, and is checked by Grambsch and Therneau's test. "
    "The restricted mean is the area under a curve up to the horizon.",
}


def sections(result: Treatment) -> list[Section]:
    return [_effects_section(result), *subgroups_section(result)]


def _effects_section(result: Treatment) -> Section:
    measures = result.measures
    by_arm = dict(list(measures.groupby("arm", sort=False)))
    clearest = sorted(
        by_arm, key=lambda arm: np.nan_to_num(_leading(by_arm[arm])["p_value"], nan=2)
    )
    findings = [_finding(result, clearest[0], by_arm[clearest[0]])]
    if others := [_briefly(result, arm, by_arm[arm]) for arm in clearest[1:]]:
        rest = [f"The tables give {count(len(others) - _MAX_OTHERS, 'more arm')}."]
        findings.append(" ".join(others[:_MAX_OTHERS] + rest * (len(others) > _MAX_OTHERS)))
    parts: list[Part] = [_outcomes(result)]
    if result.horizon is not None:
        title = f"Time to the event, by {label_of(result, result.schema.treatment)}"
        parts.append(curves_figure(result.curves, title, label_of(result, result.schema.target)))
        parts.append(
            Listing("survival_curves", result.curves.assign(column=result.schema.treatment), None)
        )
    for arm, of_arm in by_arm.items():
        parts.append(_measures(result, arm, of_arm))
        if result.horizon is not None:
            parts.append(Paragraph(_survival_tests(result.effects.to_dict("index")[arm])))
    parts.append(Note(" ".join(_notes(result))))
    bounds = result.bounds.reset_index().to_dict("records") if len(result.bounds) else []
    parts += [Paragraph(_bounds(result, line)) for line in bounds]
    parts += [Listing("lost_outcomes", pd.DataFrame(bounds), None)] if bounds else []
    if fragile := [line for line in bounds if line["could_change"]]:
        findings.append(_bounds(result, min(fragile, key=lambda line: clearest.index(line["arm"]))))
    method = [_METHODS[measures["measure"][0]]]
    if result.adjusted_for:
        method.append(
            "Adjusted differences take out what a cross-validated model predicts from the baseline "
            "columns."
            + " The adjusted hazard ratio holds those columns fixed."
            * (result.horizon is not None)
        )
    if result.schema.group is not None:
        method.append(f"Intervals and tests take each {result.schema.group} as one unit.")
    title = f"The effect of {label_of(result, result.schema.treatment)}"
    return Section("trial", title, findings, parts, [" ".join(method)])


def _leading(measures: pd.DataFrame, name: str | None = None) -> pd.Series:
    """The adjusted line of a measure, by default the first, or else its only line."""
    return measures[measures["measure"] == (name or measures["measure"].iloc[0])].iloc[-1]


def _finding(result: Treatment, arm: Level, measures: pd.DataFrame) -> str:
    target = result.schema.target
    line = _leading(measures)
    n_others = len(result.arms) - 1
    pair = f"Against {quote(result.arms[0])}, the arm {quote(arm)}"
    outcomes = result.outcomes.to_dict("index")
    observed = " against ".join(_observed(result, outcomes[side]) for side in (arm, result.arms[0]))
    if np.isnan(line["low"]):
        return f"{pair} has too few groups for an interval: {observed}."
    if np.isnan(line["estimate"]):
        return f"{pair} has too few events for a {line['measure']}: {observed}."

    def estimate(line: pd.Series) -> str:
        value, interval = measure_parts(line)
        unit = " percentage points" * (result.event is not None)
        sign = "+" if line["estimate"] > 0 and not (result.horizon is not None) else ""
        p_value = "corrected " * (n_others > 1) + format_p(line["p_corrected"])
        return f"{sign}{value}{unit} (95% interval: {interval}; {p_value})"

    what = (
        f"the mean of {target}"
        if result.event is None
        else f"the risk that {target} is {result.event}"
    )
    change = "has a hazard ratio of" if (result.horizon is not None) else f"changes {what} by"
    is_clear = line["p_corrected"] < result.significance
    verdict = f"That is {'more' if is_clear else 'no more'} than chance would give."
    text = f"{pair} {change} {estimate(line)}: {observed}. {verdict}"
    if names := result.adjusted_for:
        columns = listing(names) if len(names) <= 3 else f"{len(names)} baseline columns"
        text = f"{pair} {change} {estimate(line)}, adjusted for {columns}. {verdict}"
        plain = format_measure(measures.iloc[0])
        text += f" Unadjusted, it is {plain}: {observed}."
    if result.event is not None and is_clear:
        ratio, needed = (
            format_measure(_leading(measures, m)) for m in ("risk ratio", NUMBER_NEEDED)
        )
        kind = "adjusted risk ratio" if names else "risk ratio"
        text += f" The {kind} is {ratio}, and the {NUMBER_NEEDED} {needed}."
    if (result.horizon is not None) and result.effects["p_proportional"].to_dict()[
        arm
    ] < result.significance:
        text += (
            f" The ratio changes over time, so read the mean time without the event up to "
            f"{format_time(result.horizon or 0)}, which changes by "
            f"{format_measure(_leading(measures, result.difference))}."
        )
    return text


def _briefly(result: Treatment, arm: Level, measures: pd.DataFrame) -> str:
    line = _leading(measures)
    is_clear = line["p_corrected"] < result.significance
    unit = " points" * (result.event is not None)
    verdict = "also has an effect" if is_clear else "shows no clear effect"
    return f"The arm {quote(arm)} {verdict}: {line['measure']} {format_measure(line)}{unit}."


def _observed(result: Treatment, line: dict[str, Any]) -> str:
    if "events" not in line:
        mean = format_mean(result, line["mean"])
        return f"{mean} in {count(line['n_analysed'], 'row')}"
    events = line["events"]
    n_rows = line["n_analysed"]
    if result.horizon is not None:
        return f"{count(events, 'event')} in {n_rows:,}"
    return f"{events:,} of {n_rows:,} ({line['risk']:.1%})"


def _outcomes(result: Treatment) -> Listing:
    outcomes = result.outcomes
    horizon = result.horizon
    lines = outcomes.to_dict("records")
    counts = {"Randomised": "n_randomised", "Outcome missing": "n_lost", "Analysed": "n_analysed"}
    shown = {name: [f"{line[key]:,}" for line in lines] for name, key in counts.items()}
    if "events" in outcomes:
        shares = outcomes["events"] / outcomes["n_analysed"]
        shown["Events, n (%)"] = list(map("{:,} ({:.1%})".format, outcomes["events"], shares))
    else:
        shown["Mean (SD)"] = [
            "{} ({})".format(*(format_mean(result, line[key]) for key in ("mean", "sd")))
            for line in lines
        ]
    if horizon is not None:
        time = format_time(horizon)
        digits = digits_for(horizon / 10)
        shown[f"Censored before {time}"] = [f"{line['censored_early']:,}" for line in lines]
        shown["Median time (95% interval)"] = list(map(format_median, lines))
        shown[f"Free of the event at {time}"] = [f"{line['survival']:.1%}" for line in lines]
        means = [format_number(line["restricted_mean"], digits) for line in lines]
        shown[f"Mean time up to {time}"] = means
    cells = [[name, *figures] for name, figures in shown.items()]
    table = pd.DataFrame(cells, columns=["", *map(str, outcomes.index)])
    caption = label_of(result, result.schema.target) + f": {result.event}" * (
        result.event is not None
    )
    return Listing("outcomes", outcomes.reset_index(), table, f"Outcomes by arm ({caption})")


def _measures(result: Treatment, arm: Level, measures: pd.DataFrame) -> Listing:
    cells = []
    is_adjusted = bool(result.adjusted_for)
    for name, lines in measures.groupby("measure", sort=False):
        title = name.capitalize()
        if name == "risk difference":
            title += ", percentage points"
        elif name == "restricted mean difference":
            title += f", up to {format_time(result.horizon or 0)}"
        elif name == NUMBER_NEEDED and (direction := _leading(measures)["estimate"]):
            title += f" for one event {'more' if direction > 0 else 'fewer'}"
        cells.append([title])
        for line in lines.to_dict("records"):
            p_value = "" if name == NUMBER_NEEDED else format_p(line["p_value"], is_bare=True)
            cells[-1] += [format_measure(line), p_value]
    headings = ["Unadjusted (95% interval)", "p", "Adjusted (95% interval)", "p"]
    shown = pd.DataFrame(
        cells, columns=["", *(headings if is_adjusted else ["Estimate (95% interval)", "p"])]
    )
    return Listing("treatment_effects", measures, shown, f"{arm} against {result.arms[0]}")


def _survival_tests(line: dict[str, Any]) -> str:
    text = f"The log-rank statistic is {line['logrank']:.2f} ({format_p(line['p_logrank'])})."
    if np.isnan(p_value := line["p_proportional"]):
        return text
    if p_value < 0.05:
        return (
            f"{text} The hazards are not proportional ({format_p(p_value)}): the ratio changes "
            "over time, and the restricted mean sums the effect up better."
        )
    return f"{text} Nothing shows that the hazard ratio changes over time ({format_p(p_value)})."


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
        notes.append(f"A {NUMBER_NEEDED} that reaches ∞ allows no effect, or the opposite one.")
    return [*notes, "The effects are causal if everyone had the same chance of each arm."]


def _bounds(result: Treatment, line: dict[str, Any]) -> str:
    arm = line["arm"]
    control = result.arms[0]
    lost = result.outcomes["n_lost"].to_dict()
    scale, unit = (1, "") if result.event is None else (100, " percentage points")
    digits = max(digits_for(scale * (line["high"] - line["low"])), int(result.event is not None))
    lowest, highest, low, high = (
        format_number(scale * line[key], digits) for key in ("lowest", "highest", "low", "high")
    )
    within = ", within the range that was seen" * (result.difference == "mean difference")
    verdict = "could" if line["could_change"] else "could not"
    return (
        f"The outcome is missing for {lost[arm]:,} in {quote(arm)} and {lost[control]:,} in "
        f"{quote(control)}, which {verdict} change the conclusion. Whatever those outcomes were"
        f"{within}, the {result.difference} lies between {lowest} and {highest}{unit}"
        + ("." if np.isnan(line["low"]) else f" ({low} and {high}, allowing for chance).")
    )
