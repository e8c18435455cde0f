"""The base class of the embeddings, which is also the interface that a clusterer uses."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from hetmix._table import Table, TableTransformer, TrainingData
from hetmix._utils import FloatMatrix


class Embedding(TableTransformer):
    """Base class of embeddings.

    A subclass implements `_learn`, which sets `n_components_`, and `_embed`.
    """

    n_components_: int

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the embedding.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : ignored
            Accepted so that the estimator fits in a pipeline.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts. By default the schema's `weight` column, if it names one.
        """
        self._fit(X, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """`fit`, then `transform`, reading the table once.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : ignored
            Accepted so that the estimator fits in a pipeline.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts. By default the schema's `weight` column, if it names one.
        """
        return self._embed(self._fit(X, sample_weight).tables.whole())

    def transform(self, X: Any) -> Any:
        """The rows' coordinates, of shape (n_rows, n_components_).

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        return self._embed(self._read(X))

    def _fit(self, X: Any, sample_weight: Any) -> TrainingData:
        rows = self._fit_rows(X, sample_weight, getattr(self, "column_weights", None))
        self._learn(rows)
        return rows

    def _learn(self, rows: TrainingData) -> None:
        raise NotImplementedError

    def _embed(self, table: Table) -> FloatMatrix:
        raise NotImplementedError

    def _output_names(self, rename: Mapping[str, str]) -> Iterable[str]:
        return (f"z{index + 1}" for index in range(self.n_components_))
