"""The hidden state of a diffusion model, as an embedding."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hetmix._space import SAMPLE_ROWS, largest_entries
from hetmix._table import Table, TrainingData, rows_of
from hetmix._utils import FloatMatrix, HetmixError, check_int, spans
from hetmix.embed import Embedding
from hetmix.impute import as_matrix
from hetmix.nn._base import rows_in_memory
from hetmix.nn._diffusion.base import DiffusionNetwork


class DiffusionEmbedding(DiffusionNetwork, Embedding):
    """The principal components of the last hidden layer of `TableDiffusion`'s network.

    That layer holds what the network needs to predict any cell of a row from the others, so it
    needs no labels.

    Parameters
    ----------
    n_components : int, default 16
        How many coordinates a row gets.
    hidden_layer_sizes, n_estimators, dropout, learning_rate, weight_decay, batch_size, max_iter
        As for `TableDiffusion`.
    n_iter_no_change, time_limit, device, verbose, schema, random_state
        As for `TableDiffusion`.

    Attributes
    ----------
    n_components_ : int
    n_iter_, validation_losses_, best_loss_
        As for `HetMLPClassifier`.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [8, 9, 70, 80] * 10, "ward": list("aabb") * 10})
    >>> DiffusionEmbedding(2, n_estimators=1).fit_transform(table).shape
    (40, 2)
    """

    def __init__(
        self,
        n_components: int = 16,
        *,
        hidden_layer_sizes: Sequence[int] | str = "auto",
        n_estimators: int | str = "auto",
        dropout: float = 0.0,
        learning_rate: float = 0.005,
        weight_decay: float = 0.1,
        batch_size: int | str = "auto",
        max_iter: int = 300,
        n_iter_no_change: int = 5,
        time_limit: float | None = None,
        device: str = "auto",
        verbose: bool = False,
        schema: Any = None,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())

    def _learn(self, rows: TrainingData) -> None:
        schedule = self._schedule()
        check_int("n_components", self.n_components, 1)
        table = rows_in_memory(rows, schedule.seed)
        layout = replace(rows.layout, schema=replace(rows.layout.schema, vectors={}))
        rows = rows_of(layout, table)
        varied = [
            column
            for column in table.columns
            if column.has_items or np.count_nonzero(rows.distributions[column.name].weights) > 1
        ]
        columns = sorted((c for c in varied if not c.has_items), key=lambda column: column.name)
        if not columns:
            problem = "1 sample" if table.n_rows == 1 else "no labels, numbers or dates that vary"
            raise HetmixError(
                f"A diffusion model needs cells to predict, but the table has {problem}."
            )
        rows = rows.select([column.name for column in varied])
        self._train_diffusion(rows, columns, as_matrix(table, columns), schedule)

        sample = table.take(slice(None, None, table.n_rows // SAMPLE_ROWS + 1))
        states = self._trained.results(sample, self.device)
        if self.n_components > states.shape[1]:
            raise HetmixError(
                f"n_components is {self.n_components}, but the networks' last layers have "
                f"{states.shape[1]} units. Lower it, or widen hidden_layer_sizes."
            )
        self._mean = np.average(states, 0, sample.row_weights())
        centred = (states - self._mean) * np.sqrt(sample.row_weights())[:, None]
        axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, : self.n_components]
        self._axes = axes * np.sign(largest_entries(axes))
        self.n_components_ = int(self.n_components)

    def _embed(self, table: Table) -> FloatMatrix:
        parts = (table.take(rows) for rows in spans(table.n_rows, SAMPLE_ROWS) or [slice(0)])
        states = (self._trained.results(part, self.device) for part in parts)
        return np.concatenate([(state - self._mean) @ self._axes for state in states])
