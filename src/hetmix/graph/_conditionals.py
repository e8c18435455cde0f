"""The terms of the pseudo-likelihood: the distribution of a node given its neighbours.

A conditional's parameters are its unary terms, which are not penalised, and then its edges θ.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from scipy import sparse

from hetmix._stream import Distribution
from hetmix._utils import FloatMatrix, FloatVector
from hetmix.graph._cells import rank_cuts

SIMILARITIES: dict[str, Callable[..., FloatMatrix]] = {
    "product": np.multiply,
    "absolute": lambda a, b: 1 - np.abs(a - b),
}
# The most bins over which a number's conditional density is normalised.
_QUADRATURE_POINTS = 32


class NodeConditional(ABC):
    """The mean negative log-likelihood of some nodes, with its approximate Hessian at θ = 0.

    The Hessian is `curvature` for the unary terms, and `gains[s] * covariance` for node s's edges.
    `unary` holds the optimal unary terms at θ = 0.
    """

    unary: FloatVector
    curvature: FloatVector
    gains: FloatVector
    covariance: FloatMatrix

    @abstractmethod
    def loss(
        self, unary: FloatVector, theta: FloatMatrix
    ) -> tuple[float, FloatVector, FloatMatrix]:
        """The loss and its two gradients, for θ of shape (n_neighbours, n_nodes)."""

    def solve(
        self, penalties: FloatVector, max_iter: int, tol: float
    ) -> tuple[FloatMatrix, int, bool]:
        """The θ that minimises loss + Σ_t penalties_t ‖θ_t‖² / 2.

        Also returns the number of iterations, and whether the solver converged.
        """
        from scipy import optimize  # slow to import, and the default graphs do without

        # Precondition so that the approximate Hessian is the identity: L-BFGS needs few steps.
        roots = np.sqrt(penalties)[:, None]
        variances, axes = np.linalg.eigh(self.covariance / roots / roots.T)
        axes = axes / roots
        steps = (np.outer(np.maximum(variances, 0), self.gains) + 1) ** -0.5
        unary_steps = self.curvature**-0.5
        n_unary = len(self.unary)

        def parameters(point: FloatVector) -> tuple[FloatVector, FloatMatrix]:
            theta = axes @ (steps * point[n_unary:].reshape(steps.shape))
            return self.unary + unary_steps * point[:n_unary], theta

        def objective(point: FloatVector) -> tuple[float, FloatVector]:
            unary, theta = parameters(point)
            loss, by_unary, by_theta = self.loss(unary, theta)
            by_theta = steps * (axes.T @ (by_theta + roots**2 * theta))
            return loss + ((roots * theta) ** 2).sum() / 2, np.append(
                unary_steps * by_unary, by_theta
            )

        options = {"maxiter": max_iter, "gtol": tol, "ftol": 0, "maxcor": 20}
        start = np.zeros(n_unary + steps.size)
        result = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        # Status 1 is the limit on iterations. Any other stop is at the limit of precision.
        return parameters(result.x)[1], result.nit, result.status != 1


class LevelConditional(NodeConditional):
    """p(x_s | u) ∝ exp(x_s (b_s + Σ_t θ_st u_t)) for nodes x_s = ±1: a logistic regression each.

    Both similarities give x_s u_t here. `weights` is the rows' shares for each node.
    """

    def __init__(self, values: FloatMatrix, neighbours: FloatMatrix, weights: FloatMatrix) -> None:
        self._values = values
        self._weights = weights
        self._neighbours, self.covariance = _centred(neighbours, weights.mean(1))
        total = np.maximum(weights.sum(0), 1e-12)
        mean = np.clip((weights * values).sum(0) / total, 1e-9 - 1, 1 - 1e-9)
        self.unary = np.arctanh(mean)
        self.gains = total * (1 - mean**2)
        self.curvature = self.gains

    def loss(
        self, unary: FloatVector, theta: FloatMatrix
    ) -> tuple[float, FloatVector, FloatMatrix]:
        margins = 2 * self._values * (unary + self._neighbours @ theta)
        # One exponential serves for both results. No solution has odds anywhere near the cap.
        against = np.exp(np.minimum(-margins, 700))
        residuals = -2 * self._weights * self._values * (against / (1 + against))
        loss = np.vdot(self._weights, np.log1p(against))
        return float(loss), residuals.sum(0), self._neighbours.T @ residuals


class NumberConditional(NodeConditional):
    """p(x | u) ∝ exp(f(x) + Σ_t θ_t g(x, u_t)) for one number, normalised by quadrature.

    The points are the means of bins of equal weight, and a row's x is taken as its bin's point.
    With f free at each point, no edge is needed to explain x's unary skew, modes or ties.
    """

    def __init__(
        self, values: FloatVector, neighbours: FloatMatrix, weights: FloatVector, similarity: str
    ) -> None:
        cuts = rank_cuts(Distribution.of(values, weights), _QUADRATURE_POINTS)
        self._bins = np.unique(np.searchsorted(cuts, values), return_inverse=True)[1]
        self._weights = weights
        masses = np.bincount(self._bins, weights)
        self.points = np.bincount(self._bins, weights * values) / masses
        shares = masses / masses.sum()
        self.unary = np.log(shares)
        self.curvature = masses
        self.gains = masses.sum(keepdims=True)

        # Between these knots g is linear in u, so interpolation gives it exactly. The sum over
        # neighbours is then taken once for each row, not once for each row and point.
        is_product = similarity == "product"
        knots = np.unique(np.append([] if is_product else self.points, [-1, 1]))
        knot_values = SIMILARITIES[similarity](self.points, knots[:, None])
        knot_values -= (knot_values @ shares)[:, None]
        self._mix = neighbours if is_product else _interpolation(neighbours, knots)
        self._knot_values = knot_values[1:] if is_product else knot_values

        # Each neighbour's mean effect is left to f, which keeps the two kinds of term apart.
        n_rows = len(values)
        n_knots = len(self._knot_values)
        by_knot = sparse.kron(weights[None] / weights.sum(), sparse.eye_array(n_knots), "csr")
        self._mean_mix = by_knot @ self._mix
        offsets = self.points - shares @ self.points
        trend = knot_values @ (shares * offsets) / (np.sqrt(shares @ offsets**2) or 1)
        self.covariance = _centred(np.interp(neighbours, knots, trend), weights)[1]
        self._rows = np.arange(n_rows)

    def loss(
        self, unary: FloatVector, theta: FloatMatrix
    ) -> tuple[float, FloatVector, FloatMatrix]:
        mixed = (self._mix @ theta).reshape(len(self._rows), -1) - (self._mean_mix @ theta).T
        energies = unary + mixed @ self._knot_values
        energies -= energies.max(1, keepdims=True)
        probabilities = np.exp(energies)
        totals = probabilities.sum(1)
        loss = self._weights @ (np.log(totals) - energies[self._rows, self._bins])
        probabilities *= (self._weights / totals)[:, None]
        probabilities[self._rows, self._bins] -= self._weights
        by_mixed = probabilities @ self._knot_values.T
        by_theta = self._mix.T @ by_mixed.ravel() - self._mean_mix.T @ by_mixed.sum(0)
        return float(loss), probabilities.sum(0), by_theta[:, None]


def _interpolation(values: FloatMatrix, knots: FloatVector) -> sparse.csc_array:
    """Entry (i * n_knots + j, t) is the weight of knot j in the interpolation at values[i, t]."""
    n_rows, n_columns = values.shape
    lower = np.searchsorted(knots[1:-1], values.T)
    share = (values.T - knots[lower]) / np.diff(knots)[lower]
    places = (lower + np.arange(n_rows) * len(knots)).astype(np.int32)
    entries = np.stack([1 - share, share], 2).ravel(), np.stack([places, places + 1], 2).ravel()
    bounds = np.arange(n_columns + 1, dtype=np.int32) * 2 * n_rows
    return sparse.csc_array((*entries, bounds), (n_rows * len(knots), n_columns))


def _centred(values: FloatMatrix, weights: FloatVector) -> tuple[FloatMatrix, FloatMatrix]:
    """The columns less their weighted means, and their covariance."""
    shares = weights / (weights.sum() or 1)
    centred = values - shares @ values
    scaled = centred * np.sqrt(shares)[:, None]
    return centred, scaled.T @ scaled
