"""The survey's baseline: a multilayer perceptron on conventional encodings."""

from collections.abc import Sequence
from typing import Any, ClassVar

from hetmix._table import TrainingData
from hetmix._utils import check_int
from hetmix.nn._base import layer_widths
from hetmix.nn._inputs import fit_inputs
from hetmix.nn._survey import SurveyNetwork
from hetmix.nn._tasks import NetworkClassifier, NetworkRegressor
from hetmix.nn._trained import Design


class _VanillaMLP(SurveyNetwork):
    _search_space: ClassVar = {
        "hidden_layer_sizes": [(64, 64), (256, 128), (256, 256, 256), (512, 256)],
        "numeric": ["fourier", "piecewise_linear", "linear"],
        "d_token": [None, 8, 16],
        "dropout": (0.0, 0.5),
        "learning_rate": (1e-4, 5e-3),
        "weight_decay": (1e-6, 1.0),
    }

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (256, 128),
        *,
        numeric: str = "fourier",
        n_bins: int = 16,
        n_frequencies: int = 16,
        d_token: int | None = None,
        dropout: float = 0.1,
        learning_rate: float = 0.001,
        weight_decay: float = 1e-6,
        batch_size: int | str = "auto",
        max_iter: int = 200,
        n_iter_no_change: int = 12,
        time_limit: float | None = None,
        device: str = "auto",
        verbose: bool = False,
        schema: Any = None,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())

    def _design(self, rows: TrainingData, d_out: int) -> Design:
        check_int("d_token", self.d_token, 1, also=(None,))
        inputs = fit_inputs(
            rows,
            numeric=self.numeric,
            ordinal="rank",
            n_bins=self.n_bins,
            n_frequencies=self.n_frequencies,
        )
        arguments = {
            "inputs": inputs,
            "widths": layer_widths(self.hidden_layer_sizes),
            "d_out": d_out,
            "dropout": self.dropout,
            "d_token": self.d_token,
        }
        return Design("plain", arguments)


class VanillaMLPClassifier(NetworkClassifier, _VanillaMLP):
    """One ReLU network on one-hot levels, ranks and Fourier features: the survey's "VilliaMLP".

    With `d_token`, each column passes through ReLU(Linear(·)) of its own first. That gives the
    MLPs of Gorishniy et al. (2022): PLR with "fourier", and Q-LR with "piecewise_linear".
    `VanillaMLPClassifier.survey()` has the survey's sizes.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default (256, 128)
        The width of each hidden layer.
    numeric : {"fourier", "piecewise_linear", "linear"}, default "fourier"
        How a number enters: as sines and cosines, by piecewise-linear bins, or as one value.
    n_bins, n_frequencies : int, default 16
        As in `OccurrenceEmbedding`.
    d_token : int, optional
        The width to which each column is mapped first.
    learning_rate : float, default 0.001
        The optimiser's step size.
    weight_decay : float, default 1e-6
        How strongly each step shrinks the weights towards zero.
    n_iter_no_change : int, default 12
        Stop after this many epochs without a lower validation loss.
    dropout, batch_size, max_iter, class_weight, time_limit, device, verbose, schema, random_state
        As for `HetMLPClassifier`.

    Attributes
    ----------
    classes_, n_iter_, validation_losses_, best_loss_
        As for `HetMLPClassifier`.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"dose": range(200), "ward": ["a", "b"] * 100})
    >>> model = VanillaMLPClassifier().fit(table, table["dose"] > 99)
    >>> model.predict(pd.DataFrame({"dose": [10, 190], "ward": ["a", None]})).tolist()
    [False, True]
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (256, 128),
        *,
        numeric: str = "fourier",
        n_bins: int = 16,
        n_frequencies: int = 16,
        d_token: int | None = None,
        dropout: float = 0.1,
        learning_rate: float = 0.001,
        weight_decay: float = 1e-6,
        batch_size: int | str = "auto",
        max_iter: int = 200,
        n_iter_no_change: int = 12,
        class_weight: Any = None,
        time_limit: float | None = None,
        device: str = "auto",
        verbose: bool = False,
        schema: Any = None,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())


class VanillaMLPRegressor(NetworkRegressor, _VanillaMLP):
    """`VanillaMLPClassifier`'s network, for a number.

    The loss is the squared error, or Poisson's for a count and Tweedie's for an amount.
    Its attributes are those of `VanillaMLPClassifier`, less those about classes.

    Parameters
    ----------
    hidden_layer_sizes, numeric, n_bins, n_frequencies, d_token, dropout, learning_rate
        As for `VanillaMLPClassifier`.
    weight_decay, batch_size, max_iter, n_iter_no_change, time_limit, device, verbose, schema
        As for `VanillaMLPClassifier`.
    random_state
        As for `VanillaMLPClassifier`.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"dose": range(200), "ward": ["a", "b"] * 100})
    >>> model = VanillaMLPRegressor().fit(table, table["dose"] / 100)
    >>> model.predict(pd.DataFrame({"dose": [100], "ward": ["a"]})).round().tolist()
    [1.0]
    """
