"""A censored time: its curve in all rows and in the subgroups."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.job import Job
from hetmix._schema import Schema
from hetmix._table import Study
from hetmix._utils import IntVector
from hetmix.survival import curves, logrank_of, median_survival
from hetmix.trial import subgroup_levels

_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class SurvivalCurves:
    """Kaplan and Meier's `curves` for some parts of the rows, and their log-rank test.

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
        rows = codes >= 0
        return cls(
            study, counted, names, lines, *logrank_of(y[rows], codes[rows], study.units[rows])
        )

    @property
    def medians(self) -> list[dict[str, Any]]:
        """For each curve: its `group`, `n`, `events`, and the median time with its interval."""
        return [
            {"group": name, "n": curve["at_risk"].iloc[0], "events": curve["events"].sum()}
            | median_survival(curve)
            for name, curve in self.curves.groupby("group", sort=False)
        ]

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

    def summary(self) -> dict[str, Any]:
        if not (medians := self.overall.medians):
            return {"survival": {}}
        figures = {"time": self.schema.target, "event": self.schema.event, **medians[0]}
        del figures["group"]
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
