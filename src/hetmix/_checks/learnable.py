"""Which rows of a study a predictor can be fitted and scored on."""

from dataclasses import replace

import numpy as np

from hetmix._checks.finding import Finding
from hetmix._table import MIN_PEOPLE, ClassOutcome, Study, people_by_code

# Five folds of fewer rows give a score that is mostly noise.
_MIN_ROWS = 30
# The work of selecting and scoring grows with the cube of the number of classes.
_MAX_CLASSES = 20


def learnable_rows(study: Study) -> tuple[Study | None, list[Finding]]:
    """The rows with a weight and a class of enough people, or None; and what was left out."""
    findings = []
    study = study.where(study.weights > 0)
    outcome = study.outcome
    if outcome.is_censored and outcome.strata.sum() < MIN_PEOPLE:
        return None, [Finding("few events", figures={"minimum": MIN_PEOPLE})]
    if isinstance(outcome, ClassOutcome):
        sizes = people_by_code(study.table, outcome.values, len(outcome.classes))
        common = np.flatnonzero(sizes >= MIN_PEOPLE)
        rows = np.flatnonzero(np.isin(outcome.values, common))
        if len(rows) < study.n_rows:
            figures = {"minimum": MIN_PEOPLE, "n_rows": study.n_rows - len(rows)}
            findings.append(Finding("rare classes", figures=figures))
            study = study.take(rows)
        study = replace(study, outcome=outcome.take(rows).with_classes(common))

    values = study.outcome.values["time"] if outcome.is_censored else study.outcome.values
    if study.n_rows < _MIN_ROWS or study.n_people() < MIN_PEOPLE or np.ptp(values) == 0:
        return None, [*findings, Finding("few rows", figures={"minimum": _MIN_ROWS})]
    if len(study.outcome.classes) > _MAX_CLASSES:
        return None, [*findings, Finding("many classes", figures={"maximum": _MAX_CLASSES})]
    return study, findings
