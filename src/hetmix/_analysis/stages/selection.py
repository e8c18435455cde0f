"""Without a target: the columns that best stand for the table."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from hetmix._analysis.job import Job
from hetmix._checks import Finding
from hetmix._utils import HetmixError, stage
from hetmix.select import StructureSelector


@dataclass(frozen=True)
class Selection:
    """`chosen` has each `column`, best first, and its `frequency` in resamples."""

    chosen: pd.DataFrame
    stop_reason: str

    def summary(self) -> dict[str, Any]:
        return {"selected": self.chosen["column"].tolist()}


def run(job: Job) -> Selection | None:
    if job.schema.target is not None:
        return None
    names = [name for name in job.layout.features if name != job.schema.treatment]
    selector = StructureSelector(random_state=job.seed)
    try:
        with stage("Selecting columns"):
            selector.fit(job.training_rows(job.study.table.select(names)))
    except HetmixError as error:
        job.warn(Finding("no selection", figures={"error": error}))
        return None
    chosen = selector.evidence_.loc[selector.order_, ["frequency"]].reset_index()
    return Selection(chosen, selector.stop_reason_)
