"""Turn a network's logits into probabilities that hold on rows it has not seen."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from hetmix._utils import FloatMatrix, FloatVector, IntVector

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
