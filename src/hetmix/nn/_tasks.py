"""Any network as a classifier, or as a regressor."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from torch import Tensor
from torch.nn import functional

from hetmix._parse import match_levels
from hetmix._stats import caps_for_wild
from hetmix._stream import Distribution
from hetmix._table import Outcome
from hetmix._utils import UNSEEN, FloatMatrix, FloatVector, HetmixError, check_real, listing, quote
from hetmix.nn._calibration import all_logits, fit_calibration
from hetmix.nn._examples import SET_ASIDE, Examples
from hetmix.nn._loop import Schedule
from hetmix.nn._supervised import SupervisedNetwork
from hetmix.nn._trained import Design


class NetworkClassifier(ClassifierMixin, SupervisedNetwork):
    _task = "classification"
    class_weight: Any

    def predict_proba(self, X: Any) -> FloatMatrix:
        """Calibrated probabilities of shape (n_rows, n_classes), in the order of `classes_`.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        logits = all_logits(self._outputs(X)) * self._logit_scale + self._logit_shifts
        return np.asarray(softmax(logits, axis=1)) if len(logits) else logits

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def _learn(
        self, design: Design, examples: Examples, outcome: Outcome, schedule: Schedule
    ) -> None:
        codes: Any = examples.targets
        learned = examples.weights * (examples.folds != SET_ASIDE)
        totals = np.bincount(codes, learned, len(outcome.classes))
        totals = np.maximum(totals, 1e-6)  # a class may have no row of any weight
        class_weights = _class_weights(self.class_weight, outcome.classes, totals)
        class_weights /= np.average(class_weights, weights=totals)
        logs = np.log(totals * class_weights)
        baseline = np.diff(logs) if outcome.is_binary else logs - logs.mean()
        weighted = replace(examples, weights=examples.weights * class_weights[codes])
        best = self._train(design, weighted, baseline, schedule, _cross_entropy)

        # A loss that counts class k w_k times raises its best logit by log w_k.
        logits = all_logits(best.outputs) - np.log(class_weights)
        scale, shifts = fit_calibration(logits, codes[best.rows], examples.weights[best.rows])
        self._logit_scale = scale
        self._logit_shifts = shifts - scale * np.log(class_weights)
        self.classes_ = outcome.classes


class NetworkRegressor(RegressorMixin, SupervisedNetwork):
    _task = "regression"

    def predict(self, X: Any) -> FloatVector:
        """The predicted number of each row.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        return self._outputs(X)[:, 0] * self._target_sd + self._target_mean

    def _learn(
        self, design: Design, examples: Examples, outcome: Outcome, schedule: Schedule
    ) -> None:
        values: Any = examples.targets
        learned = examples.weights * (examples.folds != SET_ASIDE)
        caps = caps_for_wild(Distribution.of(values, examples.weights), len(values))
        if caps:
            values = caps(values)
        mean, sd = Distribution.of(values, learned).mean_and_sd()
        standardised = replace(examples, targets=(values - mean) / (sd or 1))
        self._train(design, standardised, np.zeros(1), schedule, _squared_error)
        self._target_mean = mean
        self._target_sd = sd


def _cross_entropy(outputs: Tensor, codes: Tensor) -> Tensor:
    if outputs.shape[2] == 1:
        return functional.softplus(outputs[:, :, 0] * (1 - 2 * codes))
    return -outputs.log_softmax(2).gather(2, codes.expand(len(outputs), -1)[:, :, None])[:, :, 0]


def _squared_error(outputs: Tensor, targets: Tensor) -> Tensor:
    return (outputs[:, :, 0] - targets).square()


def _class_weights(class_weight: Any, classes: Any, totals: FloatVector) -> FloatVector:
    if isinstance(class_weight, str) and class_weight == "balanced":
        return 1 / totals
    if not isinstance(class_weight, Mapping | None):
        raise HetmixError(
            f"class_weight must be None, 'balanced' or a dict from class to weight, not "
            f"{class_weight!r}."
        )
    weights = np.ones(len(classes))
    for label, weight in (class_weight or {}).items():
        code = match_levels([label], classes.tolist())[0]
        if code == UNSEEN:
            raise HetmixError(
                f"class_weight names {quote(label)}, but y's classes are {listing(classes)}."
            )
        check_real(f"The weight of class {quote(label)}", weight, 0, above=True)
        weights[code] = weight
    return weights
