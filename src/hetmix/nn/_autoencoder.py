"""An embedding that is learned by rebuilding rows."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from sklearn.utils.validation import check_is_fitted

from hetmix._space import as_coordinates
from hetmix._table import Table, TrainingData, to_pandas
from hetmix._utils import FloatMatrix, check_int
from hetmix.embed import Embedding
from hetmix.nn._base import NetworkEstimator, layer_widths, rows_in_memory
from hetmix.nn._examples import Examples, in_folds
from hetmix.nn._inputs import fit_inputs
from hetmix.nn._scores import clipped_score
from hetmix.nn._trained import Design


class AutoencoderEmbedding(NetworkEstimator, Embedding):
    """The code of a denoising autoencoder, with a loss for each scale.

    The network sees rows with some columns hidden, and minimises Σ_j weight_j · loss_j of the
    whole row. loss_j is the cross-entropy of a nominal column, the mean binary cross-entropy
    over an ordinal one's thresholds, and half the squared error of a standardised number. A missing
    value has no value to rebuild, so only the fact that it is missing counts.

    `EmbeddingClustering(embedding=AutoencoderEmbedding())` is Sahoo and Chakraborty's AE-KMeans.

    Parameters
    ----------
    n_components : int, default 8
        The width of a row's code.
    hidden_layer_sizes : sequence of int, default (64,)
        The encoder's. The decoder mirrors them.
    column_weights : dict of str to float, optional
        How much each column counts; 1 if not named. 0 is the same as leaving it out.
    dropout : float, default 0.2
        The share of cells that are hidden in training.
    learning_rate : float, default 0.005
        The optimiser's step size.
    weight_decay : float, default 0.01
        How strongly each step shrinks the weights towards zero.
    batch_size, max_iter, n_iter_no_change, time_limit, device, verbose, schema, random_state
        As for `HetMLPClassifier`.

    Attributes
    ----------
    n_components_ : int
    n_iter_, validation_losses_, best_loss_
        As for `HetMLPClassifier`. A tenth of the rows is held out for them.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [10, 70] * 50, "ward": ["children", "geriatrics"] * 50})
    >>> embedding = AutoencoderEmbedding(2).fit(table)
    >>> embedding.inverse_transform(embedding.transform(table[:2]))["ward"].tolist()
    ['children', 'geriatrics']
    """

    _search_space: ClassVar = {
        "hidden_layer_sizes": [(32,), (64,), (128,), (64, 64), (128, 64)],
        "learning_rate": (5e-4, 2e-2),
        "weight_decay": (1e-4, 1.0),
    }

    def __init__(
        self,
        n_components: int = 8,
        *,
        hidden_layer_sizes: Sequence[int] = (64,),
        column_weights: Mapping[str, float] | None = None,
        dropout: float = 0.2,
        learning_rate: float = 0.005,
        weight_decay: float = 0.01,
        batch_size: int | str = "auto",
        max_iter: int = 200,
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
        inputs = fit_inputs(rows, numeric="linear", score=clipped_score)
        given = self.column_weights or {}
        weights = [
            np.mean([given.get(c, 1.0) for c in b.inputs]) for b in inputs.occurrences.blocks
        ]
        arguments = {
            "inputs": inputs,
            "feature_weights": np.array(weights),
            "widths": layer_widths(self.hidden_layer_sizes),
            "d_code": self.n_components,
            "dropout": self.dropout,
        }
        table = rows_in_memory(rows, schedule.seed)
        row_weights = table.row_weights() / table.row_weights().mean()
        examples = Examples(table, None, row_weights, in_folds(table, None, schedule.seed))
        self._train(Design("autoencoder", arguments), examples, np.zeros(0), schedule)
        self.n_components_ = int(self.n_components)

    def _embed(self, table: Table) -> FloatMatrix:
        return self._trained.results(table, self.device)

    def inverse_transform(self, X: Any) -> pd.DataFrame:
        """The decoder's rows for these codes, complete and in the input's names and units.

        Columns that were the same in all training rows are left out.

        Parameters
        ----------
        X : array of shape (n_rows, n_outputs)
            Rows as `transform` gives them.
        """
        check_is_fitted(self)
        network: Any = self._trained.network()
        codes = torch.tensor(as_coordinates(X, self.n_components_), device="cpu")
        expected = network.loss.expected(network.decoder(codes)[0]).numpy()
        # A number has two blocks. That of its value comes last, and replaces its missing indicator.
        return to_pandas(
            self._layout.columns, network.space.decode(expected, allow_missing=False), X
        )
