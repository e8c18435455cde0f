"""How the columns depend on each other."""

from dataclasses import dataclass
from typing import Any

from hetmix._analysis.job import Job
from hetmix.graph import FeatureGraph, MarkovGraph

# A wider graph takes long to fit again, and is not drawn in full.
_MAX_REFITTED = 100


@dataclass(frozen=True)
class Dependence:
    graph: FeatureGraph
    has_features: bool

    @property
    def unlinked(self) -> list[str]:
        """The columns without an edge."""
        has_edge = [row.any() for row in self.graph.weights]
        return [
            name for name, linked in zip(self.graph.columns, has_edge, strict=True) if not linked
        ]

    def summary(self) -> dict[str, Any]:
        return {"unlinked": self.unlinked}


def run(job: Job) -> Dependence:
    model = job.clustering
    graph: FeatureGraph = model.embedding_.graph_  # type: ignore[attr-defined]
    # The embedding's graph lacks the redundant columns, whose links a reader should see. It also
    # takes copies of a row for evidence.
    has_copies = job.schema.group is None and job.study.table.groups is not None
    if (model.repeated_ or has_copies) and len(graph.columns) <= _MAX_REFITTED:
        table = job.study.table.select([*model.embedding_.features_, *model.repeated_])
        graph = MarkovGraph().fit(job.training_rows(table)).graph_
    return Dependence(graph, has_features=job.layout.features != [job.schema.treatment])
