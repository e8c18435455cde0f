"""The embedding inside a clusterer, and the rows that it has embedded."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone

from hetmix._table import Table
from hetmix._utils import FloatMatrix, HetmixError, has_open_seed
from hetmix.cluster._embedding.kmeans import WeightedPoints
from hetmix.embed import Embedding, GraphSpectralEmbedding


@dataclass(frozen=True)
class Embedded:
    """Rows with their coordinates."""

    table: Table
    coordinates: FloatMatrix

    @property
    def n_rows(self) -> int:
        return self.table.n_rows

    @property
    def points(self) -> WeightedPoints:
        return WeightedPoints(self.coordinates, self.table.row_weights().copy())

    def take(self, rows: slice) -> "Embedded":
        return Embedded(self.table.take(rows), self.coordinates[rows])


def new_embedding(
    given: Any, column_weights: Mapping[str, float] | None, random_state: Any
) -> Embedding:
    """An unfitted copy of the user's embedding, or the default, with the clusterer's settings."""
    if not isinstance(given, Embedding | None):
        raise HetmixError(f"embedding must be one of hetmix's embeddings, not {given!r}.")
    embedding = GraphSpectralEmbedding() if given is None else clone(given)
    if column_weights is not None:
        if getattr(embedding, "column_weights", True) is not None:
            raise HetmixError(
                "column_weights needs an embedding that takes them and has none of its own."
            )
        embedding.set_params(column_weights=column_weights)
    if has_open_seed(embedding):
        embedding.set_params(random_state=random_state)
    return embedding
