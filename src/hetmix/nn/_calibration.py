"""Turn a network's logits into probabilities that hold on rows it has not seen."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from hetmix._utils import FloatMatrix, FloatVector, IntVector
from hetmix.linear import CumulativeLogit

# The prior precision of the log of the scale, and of each shift. A few validation rows, or
# rows that are all classified correctly, then change the logits little.
_PRECISION = 10.0


def all_logits(outputs: FloatMatrix) -> FloatMatrix:
    """Logits with a column for each class.

    A binary network has one output, the second class's log odds.
    """
    return np.hstack([np.zeros_like(outputs), outputs]) if outputs.shape[1] == 1 else outputs


def fit_calibration(
    logits: FloatMatrix, classes: IntVector, weights: FloatVector
) -> tuple[float, FloatVector]:
    """The maximum a posteriori scale a and shifts b of softmax(a·logits + b).

    This is temperature scaling with a bias, under a weak prior at a = 1 and b = 0.
    """
    observed = np.eye(logits.shape[1])[classes]
    weights = weights * weights.sum() / (weights @ weights)  # they sum to Kish's effective size

    def objective(point: FloatVector) -> tuple[float, FloatVector]:
        scaled = np.exp(point[0]) * logits
        logs = log_softmax(scaled + point[1:], axis=1)
        residuals = (np.exp(logs) - observed) * weights[:, None]
        value = _PRECISION * point @ point / 2 - weights @ (logs * observed).sum(1)
        return value, np.append((residuals * scaled).sum(), residuals.sum(0)) + _PRECISION * point

    start = np.zeros(logits.shape[1] + 1)
    point = minimize(
        objective, start, jac=True, method="L-BFGS-B", bounds=[(-20, 20)] * len(start)
    ).x
    return float(np.exp(point[0])), point[1:]


def fit_thresholds(
    scores: FloatVector, ranks: IntVector, weights: FloatVector, start: FloatVector
) -> tuple[float, FloatVector]:
    """The scale of the scores and the thresholds of a cumulative logit, under the same prior.

    The prior is centred on the thresholds `start`. Its terms are the log of the scale, a shift of
    all thresholds, and the log of the factor on each gap between them.
    """
    weights = weights * weights.sum() / (weights @ weights)

    def thresholds_at(point: FloatVector) -> FloatVector:
        steps = np.append(start[0], np.diff(start) * np.exp(point[2:]))
        return np.asarray(np.exp(point[0]) * steps.cumsum() + point[1])

    def objective(point: FloatVector) -> float:
        loss = CumulativeLogit(ranks, thresholds_at(point))
        losses = loss.evaluate(np.exp(point[0]) * scores[:, None])[0]
        return float(_PRECISION * point @ point / 2 + weights @ losses)

    bounds = [(-5, 5)] * (len(start) + 1)
    point = minimize(objective, np.zeros(len(bounds)), method="L-BFGS-B", bounds=bounds).x
    return float(np.exp(point[0])), thresholds_at(point)
