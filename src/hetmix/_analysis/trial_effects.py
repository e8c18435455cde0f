"""The report's section on a treatment's effect."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.trial_survival import curves_figure, spelled_median, spelled_time
from hetmix._report import Listing, Note, Paragraph, Part, Section
from hetmix._schema import Schema
from hetmix._stats import digits_for, spelled_interval, spelled_number, spelled_p
from hetmix._utils import Level, count, listing, quote
from hetmix.trial import TrialModel

_NEEDED = "number needed to treat"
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


@dataclass(frozen=True)
class Study:
    """A fitted trial under the user's own schema. `event` is the label that counts as one."""

    model: TrialModel
    schema: Schema
    event: Level | None

    @property
    def is_censored(self) -> bool:
        return self.model.horizon_ is not None

    @property
    def horizon(self) -> str:
        return spelled_time(self.model.horizon_ or 0)

    @property
    def digits(self) -> int:
        """The decimals of a numeric outcome's means."""
        return digits_for(self.model.outcomes_["sd"].max() / 10)

    def label(self, name: str | None) -> str:
        return self.schema.column_labels.get(str(name), str(name))

    def spelled(self, line: Any, measure: str | None = None) -> str:
        """A line's `estimate` with its interval, as that measure is printed."""
        measure = measure or line["measure"]
        figures = [line[k] for k in ("estimate", "low", "high")]
        if measure == _NEEDED:
            return spelled_interval(*np.ceil(np.round(figures, 9)), digits=0)
        if measure == "risk difference":
            figures = [100 * value for value in figures]
            return spelled_interval(*figures, digits=max(digits_for(figures[2] - figures[1]), 1))
        return spelled_interval(*figures, is_ratio=measure.endswith("ratio"))

    @property
    def difference(self) -> str:
        """The measure that `effects_` holds."""
        return next(name for name in self.model.measures_["measure"] if "difference" in name)


def effects_section(study: Study) -> Section:
    model, measures = study.model, study.model.measures_
    by_arm = dict(list(measures.groupby("arm", sort=False)))
    clearest = sorted(
        by_arm, key=lambda arm: np.nan_to_num(_leading(by_arm[arm])["p_value"], nan=2)
    )
    findings = [_finding(study, clearest[0], by_arm[clearest[0]])]
    if others := [_briefly(study, arm, by_arm[arm]) for arm in clearest[1:]]:
        rest = [f"The tables give {count(len(others) - _MAX_OTHERS, 'more arm')}."]
        findings.append(" ".join(others[:_MAX_OTHERS] + rest * (len(others) > _MAX_OTHERS)))
    parts: list[Part] = [_outcomes(study)]
    if study.is_censored:
        title = f"Time to the event, by {study.label(study.schema.treatment)}"
        parts.append(curves_figure(model.curves_, title, study.label(study.schema.target)))
        parts.append(
            Listing("survival_curves", model.curves_.assign(column=study.schema.treatment), None)
        )
    for arm, own in by_arm.items():
        parts.append(_measures(study, arm, own))
        if study.is_censored:
            parts.append(Paragraph(_survival_tests(model.effects_.to_dict("index")[arm])))
    parts.append(Note(" ".join(_notes(study))))
    bounds = model.bounds_.reset_index().to_dict("records") if len(model.bounds_) else []
    parts += [Paragraph(_bounds(study, line)) for line in bounds]
    parts += [Listing("lost_outcomes", pd.DataFrame(bounds), None)] if bounds else []
    if fragile := [line for line in bounds if line["could_change"]]:
        findings.append(_bounds(study, min(fragile, key=lambda line: clearest.index(line["arm"]))))
    method = [_METHODS[measures["measure"][0]]]
    if model.baseline_:
        method.append(
            "Adjusted differences take out what a cross-validated model predicts from the baseline "
            "columns." + " The adjusted hazard ratio holds those columns fixed." * study.is_censored
        )
    if study.schema.group is not None:
        method.append(f"Intervals and tests take each {study.schema.group} as one unit.")
    title = f"The effect of {study.label(study.schema.treatment)}"
    return Section("trial", title, findings, parts, [" ".join(method)])


def _leading(measures: pd.DataFrame, name: str | None = None) -> pd.Series:
    """The adjusted line of a measure, by default the first, or else its only line."""
    return measures[measures["measure"] == (name or measures["measure"].iloc[0])].iloc[-1]


def _finding(study: Study, arm: Level, measures: pd.DataFrame) -> str:
    model, target = study.model, study.schema.target
    line, n_others = _leading(measures), len(model.arms_) - 1
    pair = f"Against {quote(model.arms_[0])}, the arm {quote(arm)}"
    outcomes = model.outcomes_.to_dict("index")
    seen = " against ".join(_observed(study, outcomes[side]) for side in (arm, model.arms_[0]))
    if np.isnan(line["low"]):
        return f"{pair} has too few groups for an interval: {seen}."
    if np.isnan(line["estimate"]):
        return f"{pair} has too few events for a {line['measure']}: {seen}."

    def estimate(line: pd.Series) -> str:
        value, _, interval = study.spelled(line).removesuffix(")").partition(" (")
        unit = " percentage points" * (study.event is not None)
        sign = "+" if line["estimate"] > 0 and not study.is_censored else ""
        p_value = "corrected " * (n_others > 1) + spelled_p(line["p_corrected"])
        return f"{sign}{value}{unit} (95% interval: {interval}; {p_value})"

    what = (
        f"the mean of {target}"
        if study.event is None
        else f"the risk that {target} is {study.event}"
    )
    change = "has a hazard ratio of" if study.is_censored else f"changes {what} by"
    is_clear = line["p_corrected"] < model.significance
    verdict = f"That is {'more' if is_clear else 'no more'} than chance would give."
    text = f"{pair} {change} {estimate(line)}: {seen}. {verdict}"
    if names := model.baseline_:
        columns = listing(names) if len(names) <= 3 else f"{len(names)} baseline columns"
        text = f"{pair} {change} {estimate(line)}, adjusted for {columns}. {verdict}"
        plain = study.spelled(measures.iloc[0])
        text += f" Unadjusted, it is {plain}: {seen}."
    if study.event is not None and is_clear:
        ratio, needed = (study.spelled(_leading(measures, m)) for m in ("risk ratio", _NEEDED))
        text += (
            f" The {'adjusted ' * bool(names)}risk ratio is {ratio}, and the {_NEEDED} {needed}."
        )
    if study.is_censored and model.effects_["p_proportional"].to_dict()[arm] < model.significance:
        text += (
            f" The ratio changes over time, so read the mean time without the event up to "
            f"{study.horizon}, which changes by "
            f"{study.spelled(_leading(measures, study.difference))}."
        )
    return text


def _briefly(study: Study, arm: Level, measures: pd.DataFrame) -> str:
    line = _leading(measures)
    is_clear = line["p_corrected"] < study.model.significance
    unit = " points" * (study.event is not None)
    verdict = "also has an effect" if is_clear else "shows no clear effect"
    return f"The arm {quote(arm)} {verdict}: {line['measure']} {study.spelled(line)}{unit}."


def _observed(study: Study, line: dict[str, Any]) -> str:
    if "events" not in line:
        mean = spelled_number(line["mean"], study.digits)
        return f"{mean} in {count(line['n_analysed'], 'row')}"
    events, n_rows = line["events"], line["n_analysed"]
    if study.is_censored:
        return f"{count(events, 'event')} in {n_rows:,}"
    return f"{events:,} of {n_rows:,} ({line['risk']:.1%})"


def _outcomes(study: Study) -> Listing:
    outcomes, horizon = study.model.outcomes_, study.model.horizon_
    lines = outcomes.to_dict("records")
    counts = {"Randomised": "n_randomised", "Outcome missing": "n_lost", "Analysed": "n_analysed"}
    shown = {name: [f"{line[key]:,}" for line in lines] for name, key in counts.items()}
    if "events" in outcomes:
        shares = outcomes["events"] / outcomes["n_analysed"]
        shown["Events, n (%)"] = list(map("{:,} ({:.1%})".format, outcomes["events"], shares))
    else:
        shown["Mean (SD)"] = [
            "{} ({})".format(*(spelled_number(line[key], study.digits) for key in ("mean", "sd")))
            for line in lines
        ]
    if horizon is not None:
        time, digits = spelled_time(horizon), digits_for(horizon / 10)
        shown[f"Censored before {time}"] = [f"{line['censored_early']:,}" for line in lines]
        shown["Median time (95% interval)"] = list(map(spelled_median, lines))
        shown[f"Free of the event at {time}"] = [f"{line['survival']:.1%}" for line in lines]
        means = [spelled_number(line["restricted_mean"], digits) for line in lines]
        shown[f"Mean time up to {time}"] = means
    cells = [[name, *own] for name, own in shown.items()]
    table = pd.DataFrame(cells, columns=["", *map(str, outcomes.index)])
    caption = study.label(study.schema.target) + f": {study.event}" * (study.event is not None)
    return Listing("outcomes", outcomes.reset_index(), table, f"Outcomes by arm ({caption})")


def _measures(study: Study, arm: Level, measures: pd.DataFrame) -> Listing:
    cells, is_adjusted = [], bool(study.model.baseline_)
    for name, own in measures.groupby("measure", sort=False):
        title = name.capitalize()
        if name == "risk difference":
            title += ", percentage points"
        elif name == "restricted mean difference":
            title += f", up to {study.horizon}"
        elif name == _NEEDED and (direction := _leading(measures)["estimate"]):
            title += f" for one event {'more' if direction > 0 else 'fewer'}"
        cells.append([title])
        for line in own.to_dict("records"):
            p_value = "" if name == _NEEDED else spelled_p(line["p_value"], is_bare=True)
            cells[-1] += [study.spelled(line), p_value]
    headings = ["Unadjusted (95% interval)", "p", "Adjusted (95% interval)", "p"]
    shown = pd.DataFrame(
        cells, columns=["", *(headings if is_adjusted else ["Estimate (95% interval)", "p"])]
    )
    return Listing("treatment_effects", measures, shown, f"{arm} against {study.model.arms_[0]}")


def _survival_tests(line: dict[str, Any]) -> str:
    text = f"The log-rank statistic is {line['logrank']:.2f} ({spelled_p(line['p_logrank'])})."
    if np.isnan(p_value := line["p_proportional"]):
        return text
    if p_value < 0.05:
        return (
            f"{text} The hazards are not proportional ({spelled_p(p_value)}): the ratio changes "
            "over time, and the restricted mean sums the effect up better."
        )
    return f"{text} Nothing shows that the hazard ratio changes over time ({spelled_p(p_value)})."


def _notes(study: Study) -> list[str]:
    model, notes = study.model, []
    if model.baseline_:
        notes.append(f"Adjusted for {', '.join(map(study.label, model.baseline_))}.")
    elif not study.schema.baseline:
        notes.append(_HOW_TO_ADJUST)
    if (n_others := len(model.arms_) - 1) > 1:
        notes.append(
            f"Each interval and p-value here is that of one comparison. A corrected p is "
            f"{n_others} times as large."
        )
    needed = model.measures_[model.measures_["measure"] == _NEEDED]
    if np.isinf(needed["high"]).any():
        notes.append(f"A {_NEEDED} that reaches ∞ allows no effect, or the opposite one.")
    return [*notes, "The effects are causal if everyone had the same chance of each arm."]


def _bounds(study: Study, line: dict[str, Any]) -> str:
    arm = line["arm"]
    control = study.model.arms_[0]
    lost = study.model.outcomes_["n_lost"].to_dict()
    scale, unit = (1, "") if study.event is None else (100, " percentage points")
    digits = max(digits_for(scale * (line["high"] - line["low"])), int(study.event is not None))
    lowest, highest, low, high = (
        spelled_number(scale * line[key], digits) for key in ("lowest", "highest", "low", "high")
    )
    within = ", within the range that was seen" * (study.difference == "mean difference")
    verdict = "could" if line["could_change"] else "could not"
    return (
        f"The outcome is missing for {lost[arm]:,} in {quote(arm)} and {lost[control]:,} in "
        f"{quote(control)}, which {verdict} change the conclusion. Whatever those outcomes were"
        f"{within}, the {study.difference} lies between {lowest} and {highest}{unit}"
        + ("." if np.isnan(line["low"]) else f" ({low} and {high}, allowing for chance).")
    )
