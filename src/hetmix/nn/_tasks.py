"""Any network as a classifier, or as a regressor."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from torch import Tensor
from torch.nn import functional

from hetmix._parse import match_levels
from hetmix._stats import caps_for_wild
from hetmix._stream import Distribution
from hetmix._table import OrdinalOutcome, Outcome, new_exposures, rows_of
from hetmix._utils import (
    UNSEEN,
    FloatMatrix,
    FloatVector,
    HetmixError,
    IntVector,
    check_real,
    listing,
    quote,
    silenced,
)
from hetmix.linear import MIN_ROWS_FOR_RANGE, OccurrenceClassifier, class_probabilities
from hetmix.nn._calibration import all_logits, fit_calibration, fit_thresholds
from hetmix.nn._examples import SET_ASIDE, Examples
from hetmix.nn._loop import Schedule
from hetmix.nn._supervised import SupervisedNetwork
from hetmix.nn._trained import Design

# Under a log link, no prediction is further from the mean than exp of this, which float32 holds.
_MAX_LOG = 30.0


class NetworkClassifier(ClassifierMixin, SupervisedNetwork):
    _task = "classification"
    class_weight: Any
    # For ordered classes: the rank of each, and the thresholds of the cumulative logit.
    _ranks: IntVector | None = None
    _thresholds: FloatVector

    def predict_proba(self, X: Any) -> FloatMatrix:
        """Calibrated probabilities of shape (n_rows, n_classes), in the order of `classes_`.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        outputs = self._outputs(X)
        if self._ranks is not None:
            by_rank = class_probabilities(outputs[:, 0] * self._logit_scale, self._thresholds)
            return by_rank[:, self._ranks]
        logits = all_logits(outputs) * self._logit_scale + self._logit_shifts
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
        self.classes_ = outcome.classes
        self._ranks = None
        if isinstance(outcome, OrdinalOutcome):
            self._learn_order(design, weighted, examples.weights, outcome.ranks, schedule)
            return
        best = self._train(design, weighted, baseline, schedule, _cross_entropy)

        # A loss that counts class k w_k times raises its best logit by log w_k.
        logits = all_logits(best.outputs) - np.log(class_weights)
        scale, shifts = fit_calibration(logits, codes[best.rows], examples.weights[best.rows])
        self._logit_scale = scale
        self._logit_shifts = shifts - scale * np.log(class_weights)

    def _learn_order(
        self,
        design: Design,
        examples: Examples,
        weights: FloatVector,
        ranks: IntVector,
        schedule: Schedule,
    ) -> None:
        """Learn one score between an additive model's thresholds, then fit those anew.

        `weights` are those of the rows without their classes' own.
        """
        codes: Any = examples.targets
        rising = np.arange(len(ranks))
        outcome = OrdinalOutcome(ranks[codes], rising, ranks=rising)
        examples = replace(examples, targets=outcome.values, outcome=outcome)
        learned = np.flatnonzero(examples.folds != SET_ASIDE)
        table = replace(examples.table, weights=examples.weights).take(learned)
        start = OccurrenceClassifier(interactions=0, tol=1e-3, random_state=schedule.seed)
        with silenced():
            start.fit(rows_of(self._layout, table), outcome.take(learned))
        loss = partial(_cumulative_logit, thresholds=start.thresholds_)
        best = self._train(design, examples, start.intercept_, schedule, loss)
        scale, thresholds = fit_thresholds(
            best.outputs[:, 0], outcome.values[best.rows], weights[best.rows], start.thresholds_
        )
        self._logit_scale = scale
        self._thresholds = thresholds
        self._ranks = ranks


class NetworkRegressor(RegressorMixin, SupervisedNetwork):
    _task = "regression"
    # Defaults for model files that were saved before these attributes existed.
    _has_log_link = False
    _has_exposure = False
    _floor = -np.inf

    def predict(self, X: Any) -> FloatVector:
        """The predicted number of each row, over its own exposure if the model has one.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        table = self._read(X)
        outputs = self._outputs(table)[:, 0]
        if not self._has_log_link:
            return np.maximum(outputs * self._target_sd + self._target_mean, self._floor)
        rates = np.exp(outputs.clip(max=_MAX_LOG)) * self._target_mean
        return rates * new_exposures(table, self._layout.schema) if self._has_exposure else rates

    def _learn(
        self, design: Design, examples: Examples, outcome: Outcome, schedule: Schedule
    ) -> None:
        values: Any = examples.targets
        learned = examples.weights * (examples.folds != SET_ASIDE)
        self._has_exposure = outcome.exposure is not None
        if not self._has_exposure and (
            caps := caps_for_wild(Distribution.of(values, examples.weights), len(values))
        ):
            values = caps(values)
        mean, sd = Distribution.of(values, learned).mean_and_sd()
        self._has_log_link = outcome.is_nonnegative and mean > 0
        if self._has_log_link:
            kind = replace(outcome, exposure=None)
            multiples = replace(examples, targets=values / mean, outcome=kind)
            deviance = _poisson if outcome.task == "count" else _tweedie
            self._train(design, multiples, np.zeros(1), schedule, deviance)
            # The total of the predictions is made that of the training rows.
            outputs = self._outputs(examples.table)[:, 0].clip(max=_MAX_LOG)
            self._target_mean = mean / np.average(np.exp(outputs), weights=learned)
            return
        known = values[learned > 0]
        is_bounded = outcome.is_nonnegative or (
            len(known) >= MIN_ROWS_FOR_RANGE and known.min() >= 0
        )
        self._floor = 0.0 if is_bounded else -np.inf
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


def _poisson(outputs: Tensor, targets: Tensor) -> Tensor:
    """The deviance from the mean exp(output)."""
    logs = outputs[:, :, 0].clamp(-_MAX_LOG, _MAX_LOG)
    return 2 * (logs.exp() - targets * (logs + 1) + targets.xlogy(targets))


def _tweedie(outputs: Tensor, targets: Tensor) -> Tensor:
    """The deviance of power 1.5 from the mean exp(output)."""
    roots = (outputs[:, :, 0].clamp(-_MAX_LOG, _MAX_LOG) / 2).exp()
    return 4 * (roots - targets.sqrt()).square() / roots


def _cumulative_logit(outputs: Tensor, ranks: Tensor, thresholds: FloatVector) -> Tensor:
    bounds = outputs.new_tensor([-np.inf, *thresholds, np.inf])
    lower = bounds[ranks]
    upper = bounds[ranks + 1]
    scores = outputs[:, :, 0]
    tails = functional.softplus(scores - upper) + functional.softplus(lower - scores)
    return tails - (-(lower - upper).expm1()).log()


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
