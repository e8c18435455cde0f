"""HetMLP: multilayer perceptrons on the occurrence space."""

import time
from collections.abc import Sequence
from typing import Any, ClassVar

from sklearn.utils.validation import check_is_fitted

from hetmix._table import TrainingData
from hetmix._utils import FloatMatrix, FloatVector, check_choice, check_int
from hetmix.nn._base import layer_widths
from hetmix.nn._blend import Blend
from hetmix.nn._examples import Examples
from hetmix.nn._inputs import fit_inputs
from hetmix.nn._loop import Epoch, Loss, Schedule
from hetmix.nn._modules.additive import scores_and_steps
from hetmix.nn._survey import SETTING, SurveyNetwork
from hetmix.nn._tasks import NetworkClassifier, NetworkRegressor
from hetmix.nn._trained import Design

# Scales the additive path's learning rates and penalty in regression, since effects on a
# standardised target are smaller than effects on log odds.
_REGRESSION_PACE = 0.3
# With more classes than this, the additive model is not blended in.
_MAX_BLENDED_CLASSES = 20


class _HetMLP(SurveyNetwork):
    _blend: Blend | None = None
    _setting: ClassVar = SETTING | {"n_estimators": 1, "backbone": "plain", "power": 1.0}
    _search_space: ClassVar = {
        "hidden_layer_sizes": [(32, 32), (64, 64), (128, 128), (64, 64, 64), (128, 128, 128)],
        "n_bins": [4, 8, 16, 32],
        "power": (0.0, 0.5),
        "dropout": (0.0, 0.4),
        "learning_rate": (5e-4, 1e-2),
        "weight_decay": (1e-3, 1.0),
    }

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (64, 64),
        *,
        n_estimators: int = 10,
        backbone: str = "gated",
        blend: bool = True,
        numeric: str = "piecewise_linear",
        n_bins: int = 8,
        n_frequencies: int = 16,
        power: float = 0.0,
        dropout: float = 0.1,
        learning_rate: float = 0.003,
        weight_decay: float = 0.05,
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
        check_int("n_estimators", self.n_estimators, 1)
        check_choice("backbone", self.backbone, ("gated", "plain"))
        check_choice("blend", self.blend, (True, False))
        inputs = fit_inputs(
            rows,
            numeric=self.numeric,
            n_bins=self.n_bins,
            n_frequencies=self.n_frequencies,
            power=self.power,
        )
        arguments: dict[str, Any] = {
            "inputs": inputs,
            "widths": layer_widths(self.hidden_layer_sizes),
            "d_out": d_out,
            "dropout": self.dropout,
            "n_members": self.n_estimators,
        }
        if self.backbone == "gated":
            scores, steps = scores_and_steps(rows, inputs.occurrences.columns, d_out)
            pace = _REGRESSION_PACE if self._task == "regression" else 1.0
            arguments |= {"scores": scores, "steps": steps, "pace": pace}
        return Design(self.backbone, arguments)

    @property
    def additive_share_(self) -> float:
        check_is_fitted(self)
        return 0.0 if self._blend is None else self._blend.share

    def _train(
        self,
        design: Design,
        examples: Examples,
        baseline: FloatVector,
        schedule: Schedule,
        loss: Loss | None = None,
    ) -> Epoch:
        start = time.monotonic()
        self._blend = None
        best = super()._train(design, examples, baseline, schedule, loss)
        # The additive model cannot stop early, so it needs as much time left as training took.
        has_time = 2 * time.monotonic() - start < schedule.deadline
        is_wanted = (
            self.blend and self.backbone == "gated" and len(baseline) <= _MAX_BLENDED_CLASSES
        )
        if is_wanted and has_time and loss is not None:
            self._blend, best = Blend.of(self._layout, examples, best, loss, schedule.seed)
        return best

    def _outputs(self, X: Any) -> FloatMatrix:
        table = self._read(X)
        outputs = super()._outputs(table)
        return outputs if self._blend is None else self._blend(table, outputs)


class HetMLPClassifier(NetworkClassifier, _HetMLP):
    """An ensemble of small networks on the occurrence space, which needs no tuning.

    Member m gives the logits

        MLP_m(g_m ⊙ [h, s]) + a_m·s + c_m·h⁺,

    where h are a row's occurrences, s its ordered columns as standardised numbers, g_m a
    learned gate for each column, and h⁺ occurrences in up to 128 bins, whose weights c_m are
    penalised towards 0. s and h⁺ also hold the differences between strongly correlated numbers.
    Each member holds out a different tenth of the rows. Those rows stop the training and
    calibrate the members' mean logits.

    `HetMLPClassifier.survey()` is the single plain network of Yan's survey (section 3.3).

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default (64, 64)
        The width of each hidden layer.
    n_estimators : int, default 10
        The members, which are trained together.
    backbone : {"gated", "plain"}, default "gated"
        "plain" is MLP_m(h) alone.
    blend : bool, default True
        Mix the gated members' mean with a default `OccurrenceClassifier`, which has pairs of
        columns and reads a text by its words. Held-out rows set the shares. It is left out with
        over 20 classes, or when training has used over half of `time_limit`.
    numeric : {"piecewise_linear", "fourier", "linear"}, default "piecewise_linear"
        How numbers enter h, as in `OccurrenceEmbedding`.
    n_bins, n_frequencies, power
        As for `OccurrenceEmbedding`.
    dropout : float, default 0.1
        The share of hidden units that each training step leaves out.
    learning_rate : float, default 0.003
        The optimiser's step size.
    weight_decay : float, default 0.05
        As in AdamW, which is the optimiser.
    batch_size : int or "auto", default "auto"
        "auto" is a sixteenth of the rows, but from 32 to 512.
    max_iter : int, default 200
        The most epochs.
    n_iter_no_change : int, default 5
        Stop after this many epochs without a lower validation loss.
    class_weight : "balanced" or dict, optional
        How much each class counts in the loss. The probabilities are corrected for it.
    time_limit : float, optional
        Stop training this many seconds after `fit` began, and keep the best epoch so far.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default "auto"
        Where to train and predict. "auto" takes a CUDA GPU if there is one.
    verbose : bool, default False
        Show a progress bar on standard error.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.
    random_state : int, default 0
        The seed of the validation split, the starting weights, the batches and dropout.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    additive_share_ : float
        The additive model's share of the logits.
    n_iter_ : int
        The epochs that were run.
    validation_losses_ : ndarray of shape (n_iter_,)
    best_loss_ : float
        The least of those, at the epoch that was kept.

    See Also
    --------
    tune : Search for its settings.
    OccurrenceClassifier : An additive model that can be read.

    References
    ----------
    H. Yan, "A Survey of Task-driven Heterogeneous Feature Embedding and Selection".

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"dose": range(200), "ward": ["a", "b"] * 100})
    >>> model = HetMLPClassifier().fit(table, table["dose"] > 99)
    >>> model.predict(pd.DataFrame({"dose": [10, 190], "ward": ["a", None]})).tolist()
    [False, True]
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (64, 64),
        *,
        n_estimators: int = 10,
        backbone: str = "gated",
        blend: bool = True,
        numeric: str = "piecewise_linear",
        n_bins: int = 8,
        n_frequencies: int = 16,
        power: float = 0.0,
        dropout: float = 0.1,
        learning_rate: float = 0.003,
        weight_decay: float = 0.05,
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


class HetMLPRegressor(NetworkRegressor, _HetMLP):
    """`HetMLPClassifier`'s network, for a number.

    The loss is the squared error, or Poisson's for a count and Tweedie's for an amount.
    Its attributes are those of `HetMLPClassifier`, less those about classes.

    Parameters
    ----------
    hidden_layer_sizes, n_estimators, backbone, numeric, n_bins, n_frequencies, power, dropout
        As for `HetMLPClassifier`.
    learning_rate, weight_decay, batch_size, max_iter, n_iter_no_change, time_limit, device
        As for `HetMLPClassifier`.
    blend, verbose, schema, random_state
        As for `HetMLPClassifier`.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"dose": range(200), "ward": ["a", "b"] * 100})
    >>> model = HetMLPRegressor().fit(table, table["dose"] / 100)
    >>> model.predict(pd.DataFrame({"dose": [100], "ward": ["a"]})).round().tolist()
    [1.0]
    """
