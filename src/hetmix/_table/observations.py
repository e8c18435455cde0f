"""Make the rows of a supervised fit what a split may deal out: independent observations."""

from dataclasses import replace

from hetmix._stream import Whole
from hetmix._table.copies import note_on_copies
from hetmix._table.outcomes import Outcome
from hetmix._table.study import Study
from hetmix._table.training_data import TrainingData
from hetmix._utils import note


def as_observations(
    rows: TrainingData, outcome: Outcome, *, keeps_rows: bool = False
) -> tuple[TrainingData, Outcome]:
    """Rows in memory with their copies as groups, or with their frequencies spread over rows.

    A fit that `keeps_rows`, because it gives a result for each, does without the second.
    """
    if not isinstance(rows.tables, Whole) or rows.tables.value.groups is not None:
        return rows, outcome
    study = Study(rows.tables.value, outcome)
    if rows.count.are_frequencies:
        study = study if keeps_rows else study.spread_frequencies()[0]
    else:
        study = study.with_copies_as_units()
    if study.table.groups is not None:
        note(note_on_copies(study.table))
    count = rows.count.like(study.n_rows, study.table.weights)
    return replace(rows, tables=Whole(study.table), count=count), study.outcome
