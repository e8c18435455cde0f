"""What a stage of the main job is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from hetmix._checks import Finding
from hetmix._parse import Frame
from hetmix._schema import Schema
from hetmix._table import (
    Layout,
    Study,
    Table,
    TrainingData,
    fit_rows,
    observed_outcome,
    read_censored,
    rows_of,
)
from hetmix._utils import IntVector

if TYPE_CHECKING:
    from hetmix._analysis.census import Census
    from hetmix.cluster import EmbeddingClustering


class Result(Protocol):
    """A stage's frames and numbers, in a frozen dataclass."""

    def summary(self) -> dict[str, Any]:
        """Its keys of `summary.json`."""


@dataclass(frozen=True)
class Job:
    """One table under analysis.

    `frame` holds the rows that the report describes: all, or a sample of a file in batches. `study`
    is the same rows, typed, with the features, the target and the columns that only describe.
    `layout` is that of the features alone. `clustering` and `census` come from all rows. `results`
    are those of the earlier stages, by name. `warn` passes a finding on to the user.
    """

    schema: Schema
    layout: Layout
    frame: Frame
    study: Study
    clustering: "EmbeddingClustering"
    census: "Census"
    seed: int
    warn: Callable[[Finding], None]
    results: dict[str, Result] = field(default_factory=dict)
    # For a trial: the user's own seed, the secondary outcomes, and the columns that were left out
    # because the arms differ in them.
    random_state: Any = 0
    other_targets: tuple[str, ...] = ()
    unbalanced: tuple[str, ...] = ()

    @cached_property
    def labelled(self) -> tuple[Study, IntVector]:
        """The study of the rows that have an outcome, and their positions. It needs a target."""
        return labelled_study(self.study, self.frame, self.schema)

    def training_rows(self, table: Table) -> TrainingData:
        """Some of the study's rows and columns, as an estimator's `fit` takes them."""
        return rows_of(self.layout, table)


def described_table(frame: Frame, schema: Schema) -> Table:
    """The features, the target and the columns that only describe, under a complete schema."""
    also = (schema.target, *schema.describe)
    table = fit_rows(frame, schema, by_type=True, also=also).tables.whole()
    if schema.event is None:
        return table
    times = read_censored(frame, schema)["time"].copy()
    return replace(table, data={**table.data, str(schema.target): times})


def labelled_study(study: Study, frame: Frame, schema: Schema) -> tuple[Study, IntVector]:
    """The study of those rows of `frame` that have an outcome, and their positions."""
    outcome, is_known = observed_outcome(frame, frame.n_rows, schema)
    return replace(study.where(is_known), outcome=outcome), np.flatnonzero(is_known)
