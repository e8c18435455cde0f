"""A treatment's effect, overall and in subgroups."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from hetmix._analysis.job import Job
from hetmix._checks import Finding
from hetmix._schema import Schema
from hetmix._utils import HetmixError, Level, stage
from hetmix.trial import TrialModel

_N_MODIFIERS = 3


@dataclass(frozen=True)
class Treatment:
    """A `TrialModel`'s tables, under the names of its attributes. The first arm is the control.

    `event` is the label that counts as one, if the outcome is a class. `modifiers` are, for each
    arm whose effect varies, the columns that it varies with most.
    """

    schema: Schema
    arms: list[Level]
    event: Level | None
    horizon: float | None
    significance: float
    adjusted_for: list[str]
    effects: pd.DataFrame
    unadjusted: pd.DataFrame
    measures: pd.DataFrame
    outcomes: pd.DataFrame
    bounds: pd.DataFrame
    curves: pd.DataFrame
    subgroups: pd.DataFrame
    thirds: pd.DataFrame
    modifiers: dict[Level, list[str]]

    @property
    def difference(self) -> str:
        """The measure that `effects` holds."""
        if self.horizon is not None:
            return "restricted mean difference"
        return "mean difference" if self.event is None else "risk difference"

    def summary(self) -> dict[str, Any]:
        trial = {
            "treatment": self.schema.treatment,
            "control": self.arms[0],
            "effects": [self._effect(line) for line in _records(self.effects)],
            "horizon": self.horizon,
            "arms": _records(self.outcomes),
            "subgroups": _records(self.subgroups),
            "bounds": _records(self.bounds),
        }
        return {"trial": trial}

    def _effect(self, line: dict[str, Any]) -> dict[str, Any]:
        """An arm's line of `effects`, with its ratios and its unadjusted effect."""
        measures = self.measures[self.measures["arm"] == line["arm"]]
        leading = measures.drop_duplicates("measure", keep="last")
        for measure in leading[leading["measure"] != self.difference].itertuples():
            key = measure.measure.replace(" ", "_")
            line |= {key: measure.estimate, f"{key}_low": measure.low, f"{key}_high": measure.high}
        unadjusted = self.unadjusted[["effect", "low", "high", "p_value"]].to_dict("index")
        return line | {"adjusted_for": self.adjusted_for, "unadjusted": unadjusted[line["arm"]]}


def run(job: Job) -> Treatment | None:
    schema = job.schema
    if schema.treatment is None:
        if schema.subgroups and schema.event is None:
            job.warn(Finding("subgroups without treatment"))
        return None
    if schema.target is None:
        job.warn(Finding("treatment without target"))
        return None

    table = job.study.table.select([schema.treatment, *schema.baseline, *schema.subgroups])
    model = TrialModel(schema=schema, random_state=job.seed)
    try:
        with stage("Estimating the effect"):
            model.fit(job.training_rows(table), job.frame)
    except HetmixError as error:
        job.warn(Finding("no effect estimate", figures={"error": error}))
        return None
    return Treatment(
        schema,
        model.arms_,
        model.positive_class_,
        model.horizon_,
        model.significance,
        model.baseline_,
        model.effects_,
        model.unadjusted_effects_,
        model.measures_,
        model.outcomes_,
        model.bounds_,
        model.curves_,
        model.subgroup_effects_,
        model.subgroups_,
        {arm: _modifiers(learner) for arm, learner in model.effect_estimators_.items()},
    )


def _modifiers(learner: Any) -> list[str]:
    """The columns with at least a quarter of the largest importance."""
    sizes = pd.Series(learner.feature_importances_, learner.feature_names_in_).nlargest(
        _N_MODIFIERS
    )
    return list(sizes.index[sizes >= sizes.iloc[0] / 4])


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return list(frame.reset_index(drop=frame.index.name is None).to_dict("records"))
