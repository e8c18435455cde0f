"""The scale on which the members' scores are averaged, for each kind of outcome.

Every link is canonical for its loss, so a loss's gradient is always `means(scores) - targets`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from hetmix._utils import FloatMatrix, FloatVector
from hetmix.linear import Training

# Before its log is taken, a probability, or a rate over the mean rate, is at least this.
_LEAST_MEAN = 1e-7
# A log rate is at most this far above that of the mean rate, so that its exponential is finite.
_MAX_LOG_RATE = 30.0


class ScoreLink(ABC):
    """The maps between scores, the means of the targets, and predictions as users get them.

    All three have the shape (n_rows, n_outputs), but two classes have two probabilities.
    """

    # LightGBM's name of the loss.
    objective: ClassVar[str]
    # Whether a mean may be any number, and the loss is the squared error.
    is_linear: ClassVar[bool] = False

    @abstractmethod
    def targets(self, values: Any) -> FloatMatrix:
        """An outcome's values, on the scale of the means."""

    @abstractmethod
    def means(self, scores: FloatMatrix) -> FloatMatrix: ...

    @abstractmethod
    def scores(self, predictions: FloatMatrix) -> FloatMatrix: ...

    @abstractmethod
    def predictions(self, scores: FloatMatrix) -> FloatMatrix: ...

    @abstractmethod
    def losses(self, scores: FloatMatrix, targets: FloatMatrix) -> FloatVector:
        """Each row's negative log-likelihood at a dispersion of 1, up to a constant."""

    @abstractmethod
    def variances(self, means: FloatMatrix) -> FloatVector:
        """The variance of each row's targets at a dispersion of 1, averaged over the outputs."""

    def scores_of_means(self, means: FloatMatrix) -> FloatMatrix:
        return self.scores(means)


@dataclass(frozen=True)
class IdentityLink(ScoreLink):
    """A score is (y - `centre`) / `scale`, under the squared error."""

    centre: float
    scale: float

    objective: ClassVar[str] = "regression"
    is_linear: ClassVar[bool] = True

    def targets(self, values: Any) -> FloatMatrix:
        return self.scores(values[:, None])

    def means(self, scores: FloatMatrix) -> FloatMatrix:
        return scores

    def scores(self, predictions: FloatMatrix) -> FloatMatrix:
        return (predictions - self.centre) / self.scale

    def predictions(self, scores: FloatMatrix) -> FloatMatrix:
        return scores * self.scale + self.centre

    def losses(self, scores: FloatMatrix, targets: FloatMatrix) -> FloatVector:
        return np.asarray((scores - targets)[:, 0] ** 2 / 2)

    def variances(self, means: FloatMatrix) -> FloatVector:
        return np.ones(len(means))

    def scores_of_means(self, means: FloatMatrix) -> FloatMatrix:
        return means


@dataclass(frozen=True)
class LogRateLink(ScoreLink):
    """A score is log(y / `scale`), under Poisson's loss, which suits any y of at least 0."""

    scale: float

    objective: ClassVar[str] = "poisson"

    def targets(self, values: Any) -> FloatMatrix:
        return np.asarray(values[:, None] / self.scale)

    def means(self, scores: FloatMatrix) -> FloatMatrix:
        return np.asarray(np.exp(np.minimum(scores, _MAX_LOG_RATE)))

    def scores(self, predictions: FloatMatrix) -> FloatMatrix:
        return self.scores_of_means(predictions / self.scale)

    def predictions(self, scores: FloatMatrix) -> FloatMatrix:
        return self.means(scores) * self.scale

    def losses(self, scores: FloatMatrix, targets: FloatMatrix) -> FloatVector:
        return np.asarray((self.means(scores) - targets * scores)[:, 0])

    def variances(self, means: FloatMatrix) -> FloatVector:
        return means[:, 0]

    def scores_of_means(self, means: FloatMatrix) -> FloatMatrix:
        return np.asarray(np.log(np.maximum(means, _LEAST_MEAN)))


@dataclass(frozen=True)
class LogitLink(ScoreLink):
    """A score is the log-odds of the second of two classes."""

    objective: ClassVar[str] = "binary"

    def targets(self, values: Any) -> FloatMatrix:
        return np.asarray(values[:, None] * 1.0)

    def means(self, scores: FloatMatrix) -> FloatMatrix:
        return np.asarray(special.expit(scores))

    def scores(self, predictions: FloatMatrix) -> FloatMatrix:
        return np.diff(np.log(np.maximum(predictions, _LEAST_MEAN)), axis=1)

    def predictions(self, scores: FloatMatrix) -> FloatMatrix:
        return self.means(np.hstack([-scores, scores]))

    def losses(self, scores: FloatMatrix, targets: FloatMatrix) -> FloatVector:
        return np.asarray((np.logaddexp(0, scores) - targets * scores)[:, 0])

    def variances(self, means: FloatMatrix) -> FloatVector:
        return np.asarray((means * (1 - means))[:, 0])

    def scores_of_means(self, means: FloatMatrix) -> FloatMatrix:
        return self.scores(np.hstack([1 - means, means]))


@dataclass(frozen=True)
class SoftmaxLink(ScoreLink):
    """A row's scores are the logits of `n_classes` classes."""

    n_classes: int

    objective: ClassVar[str] = "multiclass"

    def targets(self, values: Any) -> FloatMatrix:
        return np.asarray(np.eye(self.n_classes)[values])

    def means(self, scores: FloatMatrix) -> FloatMatrix:
        odds = np.exp(scores - scores.max(1, keepdims=True))
        return np.asarray(odds / odds.sum(1, keepdims=True))

    def scores(self, predictions: FloatMatrix) -> FloatMatrix:
        logs = np.log(np.maximum(predictions, _LEAST_MEAN))
        return np.asarray(logs - logs.mean(1, keepdims=True))

    def predictions(self, scores: FloatMatrix) -> FloatMatrix:
        return self.means(scores)

    def losses(self, scores: FloatMatrix, targets: FloatMatrix) -> FloatVector:
        scores = scores - scores.max(1, keepdims=True)
        return np.asarray(np.log(np.exp(scores).sum(1)) - (targets * scores).sum(1))

    def variances(self, means: FloatMatrix) -> FloatVector:
        return np.asarray((means * (1 - means)).mean(1))


def link_for(training: Training, multiplies: bool) -> ScoreLink:
    """The link of an outcome. A numeric one's effects add up, unless it `multiplies` them."""
    outcome = training.outcome
    assert outcome is not None
    if outcome.has_classes:
        return LogitLink() if outcome.is_binary else SoftmaxLink(len(outcome.classes))
    return (
        LogRateLink(training.centre)
        if multiplies
        else IdentityLink(training.centre, training.scale)
    )
