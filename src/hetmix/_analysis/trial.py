"""The report's section on a trial's treatment."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.privacy import shown_numbers
from hetmix._parse import match_levels
from hetmix._report import ArmView, Axis, Chart, Series, TrialView
from hetmix._table import Column, Layout, Table, rows_of
from hetmix._utils import BoolArray, FloatVector, HetmixError, Level, count, listing, quote, warn
from hetmix.trial import TrialModel

_FIGURES = ["effect", "low", "high", "p_value"]
_HOW_TO_ADJUST = (
    "The effect is not adjusted. To adjust it and to search for who benefits, name the columns "
    "that were measured before treatment with --baseline."
)


def describe_trial(
    layout: Layout, table: Table, target: Column, seed: int
) -> tuple[TrialView | None, Any]:
    """The section and the figures for `summary.json`, or a warning of why there are none."""
    schema, is_known = layout.schema, ~table.is_missing(target.name)
    treatment, table = str(schema.treatment), table.take(np.flatnonzero(is_known))
    try:
        y, event = _outcome(table, target, schema.positive_class)
        task = "regression" if event is None else "binary"
        # These 0 and 1 are neither the user's labels nor their codes for a missing value.
        own = replace(schema, target=None, task=task, positive_class=None, missing=())
        rows = rows_of(replace(layout, schema=own), table.select([treatment, *schema.baseline]))
        model = TrialModel(schema=own, random_state=seed).fit(rows, y)
    except HetmixError as error:
        warn(f"The treatment's effect is not estimated. {error}")
        return None, None
    levels = next(column.levels for column in table.columns if column.name == treatment)
    in_arm = {arm: table[treatment] == levels.index(arm) for arm in model.arms_}
    arms = [_arm(model, arm, target, event, y, in_arm) for arm in model.arms_[1:]]
    lost = f"{quote(target.name)} is missing in {count((~is_known).sum(), 'row')}, left out here."
    notes = [_HOW_TO_ADJUST] * (not model.baseline_) + [lost] * (not is_known.all())
    effects = [_figures(model, arm) for arm in model.arms_[1:]]
    figures = {"treatment": treatment, "control": model.arms_[0], "effects": effects}
    return TrialView(treatment, arms, notes), figures


def _outcome(table: Table, target: Column, positive: Level | None) -> tuple[Any, Level | None]:
    """Numbers, or else 0 and 1 with the label of the event."""
    values, levels = table[target.name], target.levels
    if table.n_rows == 0 or values.min() == values.max():
        raise HetmixError(f"{quote(target.name)} does not vary.")
    if not target.has_levels:
        return values, None
    seen = np.unique(values)
    if positive is not None or len(seen) == 2:
        code = seen[1] if positive is None else match_levels([positive], levels)[0]
        return (values == code) * 1, levels[code]
    if target.has_ranks and not any(isinstance(level, str) for level in levels):
        return np.array(levels, float)[values], None  # a score
    raise HetmixError(
        f"The target has {len(seen)} classes. Name the event of interest with --positive-class "
        "(in a schema: positive_class)."
    )


def _figures(model: TrialModel, arm: Level) -> dict[str, Any]:
    def plain(frame: pd.DataFrame) -> dict[str, Any]:
        line = frame.to_dict("index")[arm]
        return {key: None if pd.isna(value) else value for key, value in line.items()}

    unadjusted = plain(model.unadjusted_effects_[_FIGURES])
    adjustment = {"adjusted_for": model.baseline_, "unadjusted": unadjusted}
    return {"arm": arm, **plain(model.effects_), **adjustment}


def _arm(
    model: TrialModel,
    arm: Level,
    target: Column,
    event: Level | None,
    y: FloatVector,
    in_arm: dict[Level, BoolArray],
) -> ArmView:
    line, control = model.effects_.loc[arm], model.arms_[0]
    pair = f"Against {quote(control)}, the arm {quote(arm)}"
    if np.isnan(line["low"]):
        return ArmView(f"{pair} has too few groups for an interval.", "", None)
    # An interval's width gives the figures that are worth showing.
    spread = replace(target, scale="interval", sd=line["high"] - line["low"], low=0)

    def estimate(line: pd.Series) -> str:
        numbers = line[_FIGURES[:3]].to_numpy(float)
        (effect, low, high), unit = shown_numbers(spread, numbers), ""
        if event is not None:
            effect, low, high = (f"{100 * value:+z.1f}".replace("-", "−") for value in numbers)
            unit = " percentage points"
        return f"{effect}{unit} (95% interval: {low} to {high}; {_p(line['p_value'])})"

    sides = [y[in_arm[arm]], y[in_arm[control]]]
    if event is None:
        outcome = f"the mean of {target.name}"
        means = zip(shown_numbers(spread, map(np.mean, sides)), sides, strict=True)
        seen = [f"{mean} in {count(len(side), 'row')}" for mean, side in means]
    else:
        outcome = f"the risk that {target.name} is {event}"
        seen = [f"{side.sum():,} of {len(side):,} ({side.mean():.1%})" for side in sides]
    verdict = "is more than" if line["p_value"] < model.significance else "is no more than"
    average = f"{pair} changes {outcome} by {estimate(line)}"
    observed = f"{seen[0]} against {seen[1]}"
    if not model.baseline_:
        return ArmView(f"{average}: {observed}. That {verdict} chance would give.", "", None)
    average += (
        f", adjusted for {listing(model.baseline_, 50)}. That {verdict} chance would give. "
        f"Unadjusted, it is {estimate(model.unadjusted_effects_.loc[arm])}: {observed}."
    )
    if not line["varies"]:
        variation = (
            f"Held-out rows do not show that the effect differs between people "
            f"({_p(line['p_varies'])}), so no subgroup is claimed to benefit more."
        )
        return ArmView(average, variation, None)
    learner = model.effect_estimators_[arm]
    sizes = pd.Series(learner.feature_importances_, learner.feature_names_in_).nlargest(3)
    leading = sizes.index[sizes > sizes.iloc[0] / 4].str.replace(
        "expected_outcome", "the expected outcome"
    )
    variation = (
        f"The effect differs between people ({_p(line['p_varies'])} on held-out rows), "
        f"mostly with {', '.join(leading)}."
    )
    return ArmView(average, variation, _thirds(model, arm, event is not None))


def _thirds(model: TrialModel, arm: Any, is_risk: bool) -> Chart:
    parts = model.subgroups_.dropna()
    parts = parts[parts["arm"] == arm].reset_index()
    series = Series(
        dots=[(part.effect, -part.Index) for part in parts.itertuples()],
        intervals=[((p.low, -p.Index), (p.high, -p.Index)) for p in parts.itertuples()],
    )
    ends = [0.0, *parts["low"], *parts["high"]]
    x = Axis(min(ends), max(ends), "Observed effect, with its 95% interval", is_percent=is_risk)
    y = Axis.of_names([f"{third} third" for third in parts["third"]])
    title = "Held-out rows, by their predicted effect"
    return Chart(title, x, y, [series], ((0, y.low), (0, y.high)))


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.{3 if value < 0.1 else 2}f}"
