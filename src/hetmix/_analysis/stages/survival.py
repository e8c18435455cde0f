"""A censored time: its curve in all rows and in the subgroups."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.job import Job
from hetmix._schema import Schema
from hetmix._table import (
    Study,
    are_recurrent,
    are_spells,
    has_competing,
    has_entry,
    until_first_event,
)
from hetmix._utils import IntVector
from hetmix.survival import as_incidence, curves, logrank_of, median_survival, n_followed
from hetmix.trial import subgroup_levels

_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class SurvivalCurves:
    """The `curves` of the time to a first event in some parts of the rows, and their log-rank test.

    `codes` gives each row of the `study` its part, as a position in `names`, or -1.
    """

    study: Study
    codes: IntVector
    names: list[str]
    curves: pd.DataFrame
    logrank: float = np.nan
    p_value: float = np.nan

    @classmethod
    def of(cls, study: Study, codes: IntVector, names: list[str]) -> "SurvivalCurves":
        y = study.outcome.values
        counted = np.where(study.weights > 0, codes, -1)
        if counted.max() < 0:
            return cls(study, counted, names, pd.DataFrame({"group": []}))
        lines = curves(y, counted, names, _SIGNIFICANCE, study.units, study.table.weights)
        if lines["group"].nunique() < 2:
            return cls(study, counted, names, lines)
        rows = (codes >= 0) & until_first_event(y, study.units)
        return cls(
            study, counted, names, lines, *logrank_of(y[rows], codes[rows], study.units[rows])
        )

    @property
    def medians(self) -> list[dict[str, Any]]:
        """For each curve: its `group`, `n`, `events`, and the median time with its interval."""
        return [
            {"group": name, "n": n_followed(curve), "events": curve["events"].sum()}
            | median_survival(curve)
            for name, curve in self.curves.groupby("group", sort=False)
        ]

    @property
    def has_competing(self) -> bool:
        return has_competing(self.study.outcome.values)

    @property
    def counts_people(self) -> bool:
        """Whether several rows are one person's spells, which the curves count once."""
        study = self.study
        return study.n_units() < study.n_rows and are_spells(study.outcome.values, study.units)

    @property
    def incidence_curves(self) -> pd.DataFrame:
        return as_incidence(self.curves)

    def incidences(self, horizon: float | None) -> list[dict[str, Any]]:
        """For each curve: its cumulative incidence at the horizon, or at the end of follow-up."""
        lines = []
        for name, curve in self.incidence_curves.groupby("group", sort=False):
            time = min(curve["time"].iloc[-1], np.inf if horizon is None else horizon)
            last = curve[curve["time"] <= time].iloc[-1]
            line = {"group": name, "time": time} | last[["incidence", "low", "high"]].to_dict()
            line["at_risk"] = curve["at_risk"][curve["time"] >= time].iloc[0]
            if self.has_competing:
                line["competing"] = curve["competing"].sum()
                line["competing_incidence"] = last["competing_incidence"]
            lines.append(line)
        return lines

    def test(self) -> dict[str, float | None]:
        """The log-rank test, for `summary.json`, if there are two curves to show."""
        if self.curves["group"].nunique() < 2:
            return {"logrank": None, "p_value": None}
        return {"logrank": self.logrank, "p_value": self.p_value}


@dataclass(frozen=True)
class SurvivalSummary:
    """If it `is_in_trial`, the treatment's own section shows the curves, by arm."""

    schema: Schema
    overall: SurvivalCurves
    subgroups: dict[str, SurvivalCurves]
    is_in_trial: bool

    @property
    def has_entry(self) -> bool:
        return has_entry(self.overall.study.outcome.values)

    @property
    def recurrence(self) -> dict[str, float] | None:
        """If events recur: the number of `all_events`, and their `rate` in one unit of time."""
        study = self.overall.study
        y = study.outcome.values
        if not are_recurrent(y, study.units):
            return None
        rate = study.weights @ y["event"] / (study.weights @ (y["time"] - y["entry"]))
        return {"all_events": int(y["event"][study.weights > 0].sum()), "rate": float(rate)}

    def summary(self) -> dict[str, Any]:
        if not (medians := self.overall.medians):
            return {"survival": {}}
        figures = {"time": self.schema.target, "event": self.schema.event, **medians[0]}
        del figures["group"]
        (line,) = self.overall.incidences(self.schema.horizon)
        figures["cumulative_incidence"] = line["incidence"]
        figures |= {f"cumulative_incidence_{key}": line[key] for key in ("low", "high", "time")}
        if self.overall.has_competing:
            figures["competing_events"] = line["competing"]
        if self.recurrence is not None:
            figures |= self.recurrence
        return {"survival": figures}


def run(job: Job) -> SurvivalSummary | None:
    if job.schema.event is None:
        return None
    study, rows = job.labelled
    overall = SurvivalCurves.of(study, np.zeros(study.n_rows, np.intp), ["All"])
    is_in_trial = "treatment" in job.results
    subgroups = {}
    for column in () if is_in_trial else study.table.columns:
        if column.name in job.schema.subgroups:
            codes, names = subgroup_levels(job.study.table, column, job.study.units)
            subgroups[column.name] = SurvivalCurves.of(study, codes[rows], names)
    return SurvivalSummary(job.schema, overall, subgroups, is_in_trial)
