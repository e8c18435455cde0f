"""The sentences on a treatment's effect that the first screen holds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hetmix._report.sections.measures import (
    AFTER_DROPOUT,
    NUMBER_NEEDED,
    format_mean,
    format_measure,
    is_clinical,
    is_ratio,
    leading,
    measure_parts,
    name_of,
    visit_name,
)
from hetmix._report.sections.survival import format_time
from hetmix._utils import Level, count, digits_for, format_number, format_p, listing, quote

if TYPE_CHECKING:
    from hetmix._analysis.stages.treatment import Treatment

_MAX_OTHERS = 2


def effect_findings(result: Treatment) -> list[str]:
    """The clearest comparison in full, then the other arms, the design and the lost outcomes."""
    by_arm = dict(list(result.measures.groupby("arm", sort=False)))
    clearest = sorted(by_arm, key=lambda arm: np.nan_to_num(leading(by_arm[arm])["p_value"], nan=2))
    findings = [_headline(result, clearest[0], by_arm[clearest[0]]) + _condition(result)]
    if others := [_briefly(result, arm, by_arm[arm]) for arm in clearest[1:]]:
        rest = [f"The tables give {count(len(others) - _MAX_OTHERS, 'more arm')}."]
        findings.append(" ".join(others[:_MAX_OTHERS] + rest * (len(others) > _MAX_OTHERS)))
    if result.design["grouping"] == "cluster":
        findings.append(clusters_sentence(result))
    bounds = result.bounds.reset_index().to_dict("records") if len(result.bounds) else []
    if fragile := [line for line in bounds if line["could_change"]]:
        line = min(fragile, key=lambda line: clearest.index(line["arm"]))
        findings.append(bounds_sentences(result, line))
    if len(result.several):
        findings.append(_secondary(result))
    return findings


def _may_be_confounded(result: Treatment) -> bool:
    return bool(result.design["is_observational"] or result.unbalanced or _are_switching(result))


def _are_switching(result: Treatment) -> bool:
    """Whether people change arms in the course of their follow-up."""
    return bool(result.design["is_crossover"] and result.schema.event is not None)


def _headline(result: Treatment, arm: Level, measures: pd.DataFrame) -> str:
    line = leading(measures)
    visit = result.design["visit"]
    start = "Against" if visit is None else f"At {visit_name(result, visit)}, against"
    noun = result.schema.treatment if result.design["is_observational"] else "the arm"
    pair = f"{start} {quote(result.arms[0])}, {noun} {quote(arm)}"
    outcomes = result.outcomes.to_dict("index")
    observed = " against ".join(_observed(result, outcomes[side]) for side in (arm, result.arms[0]))
    if np.isnan(line["estimate"]):
        return f"{pair} has too few events for a {name_of(result, line['measure'])}: {observed}."
    if np.isnan(line["low"]):
        cause = "too few groups" if np.isfinite(line["estimate"]) else "too little overlap"
        return f"{pair} has {cause} for an interval: {observed}."

    is_clear = line["p_corrected"] < result.significance
    verdict = "That is statistically significant."
    if not is_clear:
        verdict = (
            "That is not statistically significant, which does not show that the arms are equal."
        )
    text = f"{pair} {_estimate(result, line)}"
    if line["adjusted"]:
        text += f", adjusted for {_adjustment(result)}. {verdict}"
        text += f" Unadjusted, it is {format_measure(measures.iloc[0])}: {observed}."
    else:
        text += f": {observed}. {verdict}"
    if result.event is not None and is_clear:
        ratio = name_of(result, "risk ratio")
        kind = f"adjusted {ratio}" if line["adjusted"] else ratio
        text += f" The {kind} is {format_measure(leading(measures, 'risk ratio'))}"
        if is_clinical(result) and not _may_be_confounded(result):
            text += f", and the {NUMBER_NEEDED} {format_measure(leading(measures, NUMBER_NEEDED))}"
        text += "."
    if AFTER_DROPOUT in set(measures["measure"]):
        difference = format_measure(leading(measures, AFTER_DROPOUT))
        allowance = "Allowing for dropout that follows from earlier outcomes"
        text += f" {allowance}, the difference is {difference}."
    return text + _over_time(result, arm, measures)


def _estimate(result: Treatment, line: pd.Series) -> str:
    value, interval = measure_parts(line)
    p_value = "corrected " * (len(result.arms) > 2) + format_p(line["p_corrected"])
    interval = f"(95% interval: {interval}; {p_value})"
    target = result.schema.target
    if is_ratio(line["measure"]):
        of = {"rate ratio": f" for {target}", "common odds ratio": f" for a higher {target}"}
        name = name_of(result, line["measure"])
        return f"has a {name} of {value} {interval}{of.get(line['measure'], '')}"
    what = f"the mean of {target}"
    if result.event is not None:
        what = f"the probability that {target} is {result.event}"
        value += " percentage points"
    verb = "differs in" if _may_be_confounded(result) else "changes"
    return f"{verb} {what} by {'+' * int(line['estimate'] > 0)}{value} {interval}"


def _adjustment(result: Treatment) -> str:
    names = result.adjusted_for
    parts = [listing(names) if len(names) <= 3 else f"{len(names)} baseline columns"] * bool(names)
    return " and ".join(parts + ["the period"] * result.design["is_adjusted_for_period"])


def _over_time(result: Treatment, arm: Level, measures: pd.DataFrame) -> str:
    """What a hazard ratio leaves out: a competing event, or a change over time."""
    if result.schema.event is None:
        return ""
    is_changing = result.effects["p_proportional"].to_dict()[arm] < result.significance
    if result.horizon is None:
        return " The ratio changes over time, so it is an average." * int(is_changing)
    difference = format_measure(leading(measures, result.difference))
    time = format_time(result.horizon)
    if result.schema.competing is not None:
        return f" By {time}, the cumulative incidence differs by {difference} percentage points."
    return (
        f" The ratio changes over time, so read the mean time without the event up to {time}, "
        f"which differs by {difference}."
    ) * int(is_changing)


def _condition(result: Treatment) -> str:
    """What must hold for the figure to be an effect, where that is in doubt."""
    if result.design["is_observational"]:
        return (
            f" As {result.schema.treatment} was not randomised, the adjusted figure is an effect "
            "only if the baseline columns hold every cause of both it and the outcome."
        )
    if _are_switching(result):
        return (
            " People change arms during follow-up, so this is an effect only if those changes "
            "were randomised."
        )
    if result.unbalanced:
        return (
            " This is an effect only if the arms were randomised: they also differ in "
            f"{listing(result.unbalanced, 3)}."
        )
    return ""


def _briefly(result: Treatment, arm: Level, measures: pd.DataFrame) -> str:
    line = leading(measures)
    verdicts = ("shows no clear effect", "also has an effect")
    if _may_be_confounded(result):
        verdicts = ("does not clearly differ", "also differs")
    verdict = verdicts[int(line["p_corrected"] < result.significance)]
    unit = " points" * (result.event is not None)
    name = name_of(result, line["measure"])
    return f"The arm {quote(arm)} {verdict}: {name} {format_measure(line)}{unit}."


def _observed(result: Treatment, line: dict[str, Any]) -> str:
    n_analysed = line["n_analysed"]
    if "exposure" in line:
        total = format_number(line["total"], 0 if line["total"] % 1 == 0 else 1)
        return f"{total} in {format_time(line['exposure'])} {result.schema.exposure}"
    if "time_at_risk" in line:
        time = format_time(line["time_at_risk"])
        return f"{count(line['events'], 'event')} in a time at risk of {time}"
    n_rows = line.get("n_rows", n_analysed)
    if result.schema.event is not None:
        return f"{count(line['events'], 'event')} in {n_rows:,}"
    is_weighted = result.study.table.weights is not None
    if "events" in line:
        return f"{line['events']:,} of {n_rows:,} ({line['risk']:.1%}{' weighted' * is_weighted})"
    are_people = result.design["grouping"] == "person" or result.design["visit"] is not None
    among = f"{n_analysed:,} people" if are_people else count(n_analysed, "row")
    mean = "mean " * is_ratio(result.measures["measure"][0]) + "score " * (len(result.levels) > 0)
    return f"{mean}{format_mean(result, line['mean'])} in {among}"


def clusters_sentence(result: Treatment) -> str:
    design = result.design
    sizes = [f"{n:,} in {quote(arm)}" for arm, n in result.outcomes["n_clusters"].items()]
    text = f"The arms hold whole clusters of {quote(result.schema.group)}: {design['n_groups']:,}"
    text += f" in all ({', '.join(sizes)})." if len(sizes) <= 3 else " in all."
    correlation = design["intracluster_correlation"]
    if np.isnan(correlation):
        return text
    return (
        f"{text} The intracluster correlation is {correlation:.3f}, which the interval allows for."
    )


def bounds_sentences(result: Treatment, line: dict[str, Any]) -> str:
    arm = line["arm"]
    control = result.arms[0]
    lost = result.outcomes["n_lost"].to_dict()
    is_share = result.difference == "risk difference"
    scale, unit = (100, " percentage points") if is_share else (1, "")
    digits = max(digits_for(scale * (line["high"] - line["low"])), int(is_share))
    lowest, highest, low, high = (
        format_number(scale * line[key], digits) for key in ("lowest", "highest", "low", "high")
    )
    within = ", within the range that was seen" * (result.difference == "mean difference")
    verdict = "could" if line["could_change"] else "could not"
    return (
        f"The outcome is missing for {lost[arm]:,} in {quote(arm)} and {lost[control]:,} in "
        f"{quote(control)}, which {verdict} change the conclusion. Whatever those outcomes were"
        f"{within}, the {name_of(result, result.difference)} lies between {lowest} and "
        f"{highest}{unit}"
        + ("." if np.isnan(line["low"]) else f" ({low} and {high}, allowing for chance).")
    )


def _secondary(result: Treatment) -> str:
    lines = result.several[~result.several["is_primary"]]
    among = count(lines["outcome"].nunique(), "secondary outcome")
    clear = lines["outcome"][lines["p_corrected"] < result.significance].unique()
    which = f"significantly in {listing(clear)}" if len(clear) else "significantly in none"
    correction = ", after correction" * (len(lines) > 1)
    return f"Of {among}, the arms differ {which}{correction}."
