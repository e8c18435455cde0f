"""A treatment's effect: overall, at each visit, in subgroups and on further outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.doubtful_codes import inferred_for_summary
from hetmix._analysis.job import Job
from hetmix._checks import Finding, unbalanced_columns
from hetmix._parse import Frame
from hetmix._schema import Schema, with_roles
from hetmix._stats import holm
from hetmix._table import Study, Table, observed_outcome, people_by_code
from hetmix._utils import HetmixError, Level, listing, silenced, stage
from hetmix.survival import as_incidence
from hetmix.trial import (
    RATIO_KEYS,
    DesignError,
    Trial,
    TrialModel,
    check_layout,
    read_trial,
    with_identified_people,
    with_visit,
)

_N_MODIFIERS = 3
# Rows that are copies count as one person if they make the people fewer by this share. A few equal
# rows may be chance, and must not change the number randomised.
_MANY_COPIES = 0.2


@dataclass(frozen=True)
class Treatment:
    """A `TrialModel`'s tables, under the names of its attributes. The first arm is the control.

    `study` holds the analysed rows. `event` is the label that counts as one, if the outcome is a
    class. `modifiers` are, for each arm whose effect varies, the columns that it varies with most.
    `several` has the leading line of each outcome, if there are several. The arms differ in the
    `unbalanced` columns more than chance allows. `model` is None if it predicts nothing.
    """

    schema: Schema
    study: Study
    model: TrialModel | None
    arms: list[Level]
    event: Level | None
    horizon: float | None
    significance: float
    adjusted_for: list[str]
    design: dict[str, Any]
    effects: pd.DataFrame
    unadjusted: pd.DataFrame
    measures: pd.DataFrame
    outcomes: pd.DataFrame
    bounds: pd.DataFrame
    curves: pd.DataFrame
    subgroups: pd.DataFrame
    thirds: pd.DataFrame
    visits: pd.DataFrame
    levels: pd.DataFrame
    balance: pd.DataFrame
    overlap: pd.DataFrame
    several: pd.DataFrame
    modifiers: dict[Level, list[str]]
    unbalanced: Sequence[str]

    @property
    def difference(self) -> str:
        """The measure that `effects` holds."""
        return str(self.design["difference"])

    @property
    def saved_curves(self) -> pd.DataFrame:
        """The `curves` as a table: of the incidence, if there is a competing event."""
        lines = self.curves if self.schema.competing is None else as_incidence(self.curves)
        return lines.assign(column=self.schema.treatment)

    def summary(self) -> dict[str, Any]:
        visits = self.visits.rename(columns={"estimate": "effect"})
        trial = {
            "treatment": self.schema.treatment,
            "control": self.arms[0],
            "effects": [self._effect(line) for line in _records(self.effects)],
            "horizon": self.horizon,
            "arms": _records(self.outcomes),
            "subgroups": _records(self.subgroups),
            "bounds": _records(self.bounds),
            "visits": _records(visits),
            "outcomes": _records(self.several),
            "balance": _records(self.balance),
            "design": self.design,
        }
        return {"trial": trial}

    def _effect(self, line: dict[str, Any]) -> dict[str, Any]:
        """An arm's line of `effects`, with its ratios and its unadjusted effect."""
        measures = self.measures[self.measures["arm"] == line["arm"]]
        adjusted = measures.drop_duplicates("measure", keep="last").set_index("measure")
        for name, measure in adjusted.drop(self.difference, errors="ignore").iterrows():
            key = RATIO_KEYS.get(str(name)) or str(name).replace(" ", "_")
            line |= {key: measure["estimate"]}
            line |= {f"{key}_{end}": measure[end] for end in ("low", "high")}
        line["estimator"] = adjusted["estimator"][measures["measure"].iloc[0]]
        if self.design["visit"] is not None:
            line["visit"] = self.design["visit"]
        unadjusted = self.unadjusted[["effect", "low", "high", "p_value"]].to_dict("index")
        return line | {"adjusted_for": self.adjusted_for, "unadjusted": unadjusted[line["arm"]]}


def split_targets(frame: Frame, given: Schema, targets: Any) -> tuple[Any, list[str], Schema]:
    """The primary outcome, the others, and the schema in which those come after the treatment.

    A name that is no column may be several, with commas between them.
    """
    if not isinstance(targets, list | tuple) or not all(isinstance(t, str) for t in targets):
        return targets, [], given
    parts = (part for text in targets for part in ([text] if text in frame else text.split(",")))
    primary, *others = list(dict.fromkeys(parts)) or [None]
    if others and given.treatment is None:
        raise HetmixError(
            f"Only a trial takes several targets, such as {listing([primary, *others])}. Name its "
            "arm with --treatment, or analyse one target at a time."
        )
    if not others:
        return primary, [], given
    secondary = list(map(str, others))
    for name in secondary:
        frame.require(name, " to use as a target")
    schema = with_roles(given, {"post_treatment": secondary})
    reasons = {**schema.reasons, **dict.fromkeys(secondary, "a secondary outcome, so no feature")}
    return primary, secondary, replace(schema, reasons=reasons)


def with_layout(frame: Frame, schema: Schema) -> Schema:
    """A trial's schema with its visit. A layout that needs another role is an error."""
    if schema.treatment is None:
        return schema
    if frame.n_whole_rows < frame.n_rows:
        frame = frame.take(np.arange(frame.n_whole_rows))
    if schema.target is not None:
        check_layout(frame, schema, *observed_outcome(frame, frame.n_rows, schema))
    return with_visit(frame, schema)


def trial_table(job: Job) -> Table:
    """The study's rows, with the groups that a trial's figures respect."""
    study = job.study
    if job.schema.group is not None:
        return with_identified_people(study.table, job.frame, job.schema)
    n_rows = np.count_nonzero(study.weights)
    if job.schema.id is not None or study.n_units() > (1 - _MANY_COPIES) * n_rows:
        return replace(study.table, groups=None)
    job.warn(Finding("copies in a trial", figures={"n_people": study.n_units()}))
    return study.table


def run(job: Job) -> Treatment | None:
    schema = job.schema
    if schema.treatment is None:
        if schema.subgroups and schema.event is None:
            job.warn(Finding("subgroups without treatment"))
        return None
    if schema.target is None:
        job.warn(Finding("treatment without target"))
        return None

    names = [schema.treatment, *schema.baseline, *schema.subgroups]
    table = trial_table(job).select([*names, *filter(None, [schema.visit])])
    model = TrialModel(schema=schema, random_state=job.random_state)
    try:
        with stage("Estimating the effect"):
            model.fit(job.training_rows(table), job.frame)
    except DesignError:
        raise
    except HetmixError as error:
        job.warn(Finding("no effect estimate", figures={"error": error}))
        return None
    with silenced():  # the model has given the warnings
        trial, by_visit = read_trial(table, job.frame, schema)
    visits = model.visits_
    if by_visit:
        sizes = {label: _fewest_people(at_visit) for label, at_visit in by_visit.items()}
        visits["n_people"] = visits["visit"].map(sizes)
    return Treatment(
        schema=schema,
        study=trial.study(),
        model=None if model.estimator_ is None else model,
        arms=model.arms_,
        event=model.positive_class_,
        horizon=model.horizon_,
        significance=model.significance,
        adjusted_for=model.baseline_,
        design=model.design_,
        effects=model.effects_,
        unadjusted=model.unadjusted_effects_,
        measures=model.measures_,
        outcomes=model.outcomes_,
        bounds=model.bounds_,
        curves=model.curves_,
        subgroups=model.subgroup_effects_,
        thirds=model.subgroups_,
        visits=visits,
        levels=model.levels_,
        balance=model.balance_,
        overlap=model.overlap_,
        several=_several_outcomes(job, table, trial),
        modifiers={arm: _modifiers(learner) for arm, learner in model.effect_estimators_.items()},
        unbalanced=[*job.unbalanced, *_unbalanced_baseline(trial, schema)],
    )


def _unbalanced_baseline(trial: Trial, schema: Schema) -> list[str]:
    """The named columns in which the arms differ, though not so far as to stop the analysis."""
    names = [] if schema.observational else [n for n in schema.baseline if n not in schema.keep]
    return unbalanced_columns(replace(trial.study(), table=trial.table.select(names)))


def _several_outcomes(job: Job, table: Table, primary: Trial) -> pd.DataFrame:
    """Each outcome's leading line. Holm's method corrects the secondary ones over all arms."""
    trials = {str(job.schema.target): primary}
    for name in job.other_targets:
        try:
            with silenced():
                schema = _schema_of_secondary(job, name)
                trials[name] = read_trial(replace(table, exposure=None), job.frame, schema)[0]
        except HetmixError as error:
            job.warn(Finding("no secondary outcome", (name,), {"error": error}))
    if len(trials) == 1:
        return pd.DataFrame()
    lines = pd.DataFrame(
        {"outcome": name, "is_primary": trial is primary, "event": trial.event}
        | {"visit": trial.primary_visit, **line, "n_people": _fewest_people(trial)}
        for name, trial in trials.items()
        for line in trial.leading_lines()
    )
    lines["event"] = pd.Series([trials[name].event for name in lines["outcome"]], dtype=object)
    is_secondary = ~lines["is_primary"]
    lines.loc[is_secondary, "p_corrected"] = holm(lines["p_value"][is_secondary].to_numpy())
    return lines


def _schema_of_secondary(job: Job, name: str) -> Schema:
    """The trial's schema without what it says of the primary outcome."""
    schema = job.schema
    horizon = schema.horizon if schema.event is None else None
    unused = [name for name in (schema.entry, schema.exposure) if name is not None]
    schema = replace(schema, entry=None, competing=None, exposure=None, horizon=horizon)
    return inferred_for_summary(job.frame, with_roles(schema, {"ignore": unused}), name, ())


def _fewest_people(trial: Trial) -> int:
    """The people with an outcome in the arm that has fewest."""
    return int(people_by_code(trial.table, trial.endpoint.arms, len(trial.arms)).min())


def _modifiers(learner: Any) -> list[str]:
    """The columns with at least a quarter of the largest importance."""
    sizes = pd.Series(learner.feature_importances_, learner.feature_names_in_).nlargest(
        _N_MODIFIERS
    )
    return list(sizes.index[sizes >= sizes.iloc[0] / 4])


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return list(frame.reset_index(drop=frame.index.name is None).to_dict("records"))
