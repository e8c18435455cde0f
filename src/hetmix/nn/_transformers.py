"""FT-Transformer and TabTransformer as estimators."""

from typing import Any, ClassVar

from hetmix._table import TrainingData
from hetmix._utils import HetmixError, check_choice, check_int
from hetmix.nn._inputs import fit_inputs
from hetmix.nn._supervised import SupervisedNetwork
from hetmix.nn._tasks import NetworkClassifier, NetworkRegressor
from hetmix.nn._trained import Design

_TOKENIZERS: dict[str, dict[str, Any]] = {
    "occurrence": {"numeric": "piecewise_linear", "ordinal": "rank_hot"},
    "original": {"numeric": "linear", "ordinal": "one_hot"},
}


class _Transformer(SupervisedNetwork):
    _kind: ClassVar[str]
    _search_space: ClassVar = {
        "d_token": [16, 32, 64],
        "n_layers": (1, 4),
        "n_heads": [2, 4, 8],
        "n_bins": [8, 16, 32, 64],
        "dropout": (0.0, 0.4),
        "learning_rate": (2e-4, 5e-3),
        "weight_decay": (1e-4, 1.0),
    }

    def __init__(
        self,
        d_token: int = 32,
        *,
        n_layers: int = 2,
        n_heads: int = 4,
        tokenizer: str = "occurrence",
        n_bins: int = 16,
        dropout: float = 0.1,
        learning_rate: float = 0.002,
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

    def _design(self, rows: TrainingData, d_out: int) -> Design:
        sizes = {"d_token": self.d_token, "n_layers": self.n_layers, "n_heads": self.n_heads}
        for name, size in sizes.items():
            check_int(name, size, 1)
        if self.d_token % self.n_heads:
            raise HetmixError(
                f"d_token must be a multiple of n_heads, but they are {self.d_token} and "
                f"{self.n_heads}."
            )
        check_choice("tokenizer", self.tokenizer, _TOKENIZERS)
        inputs = fit_inputs(rows, n_bins=self.n_bins, **_TOKENIZERS[self.tokenizer])
        return Design(
            self._kind, {"inputs": inputs, **sizes, "d_out": d_out, "dropout": self.dropout}
        )


class _TransformerClassifier(NetworkClassifier, _Transformer):
    def __init__(
        self,
        d_token: int = 32,
        *,
        n_layers: int = 2,
        n_heads: int = 4,
        tokenizer: str = "occurrence",
        n_bins: int = 16,
        dropout: float = 0.1,
        learning_rate: float = 0.002,
        weight_decay: float = 0.01,
        batch_size: int | str = "auto",
        max_iter: int = 200,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        time_limit: float | None = None,
        device: str = "auto",
        verbose: bool = False,
        schema: Any = None,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())


class FTTransformerClassifier(_TransformerClassifier):
    """Self-attention over a token for each column (Gorishniy et al. 2021).

    Column j's token is b_j + x_j W_j, where x_j are its coordinates. A learned summary token
    joins them, and the logits are Linear(ReLU(LayerNorm(·))) of that token's last state. Time
    grows with the square of the number of columns.

    Parameters
    ----------
    d_token : int, default 32
        The width of a token, which must be a multiple of `n_heads`.
    n_layers : int, default 2
        The number of transformer layers.
    n_heads : int, default 4
        The number of attention heads in a layer.
    tokenizer : {"occurrence", "original"}, default "occurrence"
        x_j are the column's occurrences or, as in the paper, a one-hot level or a number's
        normal score.
    n_bins : int, default 16
        The most bins of a number's occurrences.
    learning_rate : float, default 0.002
        The optimiser's step size.
    weight_decay : float, default 0.01
        How strongly each step shrinks the weights towards zero.
    dropout, batch_size, max_iter, n_iter_no_change, class_weight
        As for `HetMLPClassifier`.
    time_limit, device, verbose, schema, random_state
        As for `HetMLPClassifier`.

    Attributes
    ----------
    classes_, n_iter_, validation_losses_, best_loss_
        As for `HetMLPClassifier`.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"dose": range(200), "ward": ["a", "b"] * 100})
    >>> model = FTTransformerClassifier().fit(table, table["dose"] > 99)
    >>> model.predict(pd.DataFrame({"dose": [10, 190], "ward": ["a", None]})).tolist()
    [False, True]
    """

    _kind = "ft_transformer"


class FTTransformerRegressor(NetworkRegressor, _Transformer):
    """`FTTransformerClassifier`'s network, for a number.

    The loss is the squared error, or Poisson's for a count and Tweedie's for an amount.
    Its attributes are those of `FTTransformerClassifier`, less those about classes.

    Parameters
    ----------
    d_token, n_layers, n_heads, tokenizer, n_bins, dropout, learning_rate, weight_decay
        As for `FTTransformerClassifier`.
    batch_size, max_iter, n_iter_no_change, time_limit, device, verbose, schema, random_state
        As for `FTTransformerClassifier`.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"dose": range(200), "ward": ["a", "b"] * 100})
    >>> model = FTTransformerRegressor().fit(table, table["dose"] / 100)
    >>> model.predict(pd.DataFrame({"dose": [100], "ward": ["a"]})).round().tolist()
    [1.0]
    """

    _kind = "ft_transformer"


class TabTransformerClassifier(_TransformerClassifier):
    """Self-attention over the nominal and ordinal columns alone (Huang et al. 2020).

    The logits are MLP([their tokens after attention, the other columns' coordinates]), with
    hidden layers of 128 and 64 units.

    Its attributes are those of `FTTransformerClassifier`.

    Parameters
    ----------
    d_token, n_layers, n_heads, tokenizer, n_bins, dropout, learning_rate, weight_decay
        As for `FTTransformerClassifier`.
    batch_size, max_iter, n_iter_no_change, class_weight, time_limit, device, verbose, schema
        As for `FTTransformerClassifier`.
    random_state
        As for `FTTransformerClassifier`.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"dose": range(200), "ward": ["a", "b"] * 100})
    >>> model = TabTransformerClassifier().fit(table, table["dose"] > 99)
    >>> model.predict(pd.DataFrame({"dose": [10, 190], "ward": ["a", None]})).tolist()
    [False, True]
    """

    _kind = "tab_transformer"


class TabTransformerRegressor(NetworkRegressor, _Transformer):
    """`TabTransformerClassifier`'s network, for a number.

    The loss is the squared error, or Poisson's for a count and Tweedie's for an amount.
    Its attributes are those of `FTTransformerClassifier`, less those about classes.

    Parameters
    ----------
    d_token, n_layers, n_heads, tokenizer, n_bins, dropout, learning_rate, weight_decay
        As for `FTTransformerClassifier`.
    batch_size, max_iter, n_iter_no_change, time_limit, device, verbose, schema, random_state
        As for `FTTransformerClassifier`.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"dose": range(200), "ward": ["a", "b"] * 100})
    >>> model = TabTransformerRegressor().fit(table, table["dose"] / 100)
    >>> model.predict(pd.DataFrame({"dose": [100], "ward": ["a"]})).round().tolist()
    [1.0]
    """

    _kind = "tab_transformer"
