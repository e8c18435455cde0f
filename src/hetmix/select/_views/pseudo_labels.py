"""AUMFS and MVFS: cluster the rows over all views, and regress the clusters on few features.

Both minimise, over the cluster indicators F (n × c), view weights λ and coefficients W,

    m^(r-1) Σ_v λ_v^r tr(Fᵀ L_v F) / n + β mean_g (‖X_g W_g + b_g - F‖₂,₁ / n + α Σ_j ‖W_gj‖)

with λ on the simplex. AUMFS has one regression g on all m views, and MVFS one for each. Every step
below lowers the objective or changes nothing.

A column of F is constant on its cluster and 0 elsewhere, so F ≥ 0 and FᵀF = (n / c) I hold exactly.
Free of that, F would shrink onto a few rows, where W = 0 fits it well.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import lobpcg
from sklearn.exceptions import ConvergenceWarning

from hetmix._space import Coordinates
from hetmix._utils import FloatMatrix, FloatVector, IntVector, ignoring_warnings, track

# The power r of the view weights. At 1, the smoothest view would take all.
_POWER = 2
# The ε in a residual's norm √(‖·‖² + ε²), so that the reweighting never divides by zero.
_EPSILON_ROWS = 1e-3
# The same ε for the norm of a feature's coefficients.
_EPSILON_FEATURES = 1e-6
# The most clusters under n_clusters="auto".
_MAX_CLUSTERS = 16
# Rows that move at once can undo each other's gain. These shares of them are tried in turn.
_MOVED = (1, 1 / 4, 1 / 16)


class Regression:
    """‖XW + b - F‖₂,₁ / n + α Σ_j ‖W_j‖, by iteratively reweighted least squares."""

    def __init__(self, data: Coordinates, alpha: float) -> None:
        self._data = data
        self._alpha = alpha
        self.fitted = np.zeros((len(data.matrix), 1))
        self._coefficients = np.zeros((data.matrix.shape[1], 1))
        self._norms = np.ones(len(data.starts) - 1)

    def effects(self) -> FloatVector:
        """The root mean square of each X_j W_j. For a number, that is ‖W_j‖.

        For a label it is less: ‖W_j‖ would grow with the number of levels.
        """
        parts = (self._data.matrix[:, s] @ self._coefficients[s] for s in self._data.slices)
        return np.array([np.linalg.norm(part) for part in parts]) / np.sqrt(len(self.fitted))

    def row_weights(self, labels: FloatMatrix) -> FloatVector:
        return np.asarray(1 / np.sqrt(((self.fitted - labels) ** 2).sum(1) + _EPSILON_ROWS**2))

    def costs(self, heights: FloatVector) -> FloatMatrix:
        """Each row's residual in each cluster, where F's entries are `heights`."""
        squares = (self.fitted**2).sum(1)[:, None] + heights * (heights - 2 * self.fitted)
        return np.asarray(np.sqrt(np.maximum(squares, 0)))

    def objective(self, labels: FloatMatrix) -> float:
        penalty = np.hypot(self._norms, _EPSILON_FEATURES).sum()
        return float((1 / self.row_weights(labels)).mean() + self._alpha * penalty)

    def improve(self, labels: FloatMatrix) -> None:
        matrix = self._data.matrix
        weights = self.row_weights(labels) / len(labels)
        spread = np.sqrt(np.hypot(self._norms, _EPSILON_FEATURES) / self._alpha)[self._data.owners]
        centre, level = (weights @ part / weights.sum() for part in (matrix, labels))
        roots = np.sqrt(weights)[:, None]
        design = roots * (matrix - centre) * spread
        goal = roots * (labels - level)
        if design.shape[1] <= len(design):
            solution = _ridge(design.T @ design, design.T @ goal)
        else:
            solution = design.T @ _ridge(design @ design.T, goal)
        self._coefficients = coefficients = spread[:, None] * solution
        self.fitted = matrix @ coefficients + (level - centre @ coefficients)
        self._norms = np.sqrt(self._data.sum_by_feature((coefficients**2).sum(1)))


def _ridge(gram: FloatMatrix, goal: FloatMatrix) -> FloatMatrix:
    gram[np.diag_indices_from(gram)] += 1
    return np.asarray(linalg.cho_solve(linalg.cho_factor(gram, overwrite_a=True), goal))


@dataclass(frozen=True)
class PseudoLabelFit:
    """The cluster indicators F, the view weights λ, and the objective after each iteration."""

    labels: FloatMatrix
    view_weights: FloatVector
    objectives: list[float]
    has_converged: bool


def normalized(graph: sparse.csr_array) -> sparse.csr_array:
    """D^-½ S D^-½, so that the Laplacian L is the identity less this."""
    scale = sparse.diags_array(graph.sum(1) ** -0.5)
    return sparse.csr_array(scale @ graph @ scale)


def spectral_labels(graph: sparse.csr_array, n_clusters: int | None, seed: int) -> FloatMatrix:
    """A first F, by spectral clustering. Left open, the count is at the widest eigengap."""
    n_rows = graph.shape[0]
    n_vectors = min((n_clusters or _MAX_CLUSTERS) + 1, n_rows)
    if n_rows <= max(500, 10 * n_vectors):
        values, vectors = linalg.eigh(graph.toarray())
    else:
        # Separate clusters repeat the eigenvalue 1, of which Lanczos's method finds only some.
        start = np.random.default_rng(seed).normal(size=(n_rows, n_vectors + 4))
        with ignoring_warnings(UserWarning):  # rough vectors do for a start
            values, vectors = lobpcg(graph, start, tol=1e-4, maxiter=100)
    leading = np.argsort(-values)[:n_vectors]
    if n_clusters is None:
        gaps = -np.diff(values[leading])[1:].round(9)
        n_clusters = len(gaps) + 1 - int(gaps[::-1].argmax()) if len(gaps) else 2
    points = vectors[:, leading[:n_clusters]]
    points = points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)
    with ignoring_warnings(ConvergenceWarning):  # empty clusters are dropped below
        from sklearn.cluster import KMeans  # slow to import

        clusters = KMeans(n_clusters, n_init=10, random_state=seed).fit_predict(points)
    return _indicators(clusters)


def _indicators(clusters: IntVector) -> FloatMatrix:
    """F for these clusters: one scaled indicator column for each that is not empty."""
    members = clusters[:, None] == np.unique(clusters)
    return np.asarray(members * np.sqrt(len(members) / members.shape[1] / members.sum(0)))


def minimize(
    graphs: Sequence[sparse.csr_array],
    regressions: Sequence[Regression],
    labels: FloatMatrix,
    beta: float,
    max_iter: int,
    tol: float,
) -> PseudoLabelFit:
    """Improve W, F and λ in turn, from the indicators `labels`, on `normalized` graphs."""
    n_views = len(graphs)
    share = beta / len(regressions)

    def roughness(f: FloatMatrix) -> FloatVector:
        return np.array([max((f * (f - graph @ f)).sum() / len(f), 1e-12) for graph in graphs])

    def strengths(weights: FloatVector) -> FloatVector:
        return np.asarray(n_views ** (_POWER - 1) * weights**_POWER)

    def objective(f: FloatMatrix, weights: FloatVector) -> float:
        fit = share * sum(regression.objective(f) for regression in regressions)
        return float(strengths(weights) @ roughness(f)) + fit

    weights = np.full(n_views, 1 / n_views)
    objectives = []
    for _ in track(range(max_iter), "Fitting clusters and weights", None):
        for regression in regressions:
            regression.improve(labels)
        heights = labels.max(0)
        costs = share * np.sum([regression.costs(heights) for regression in regressions], axis=0)
        for strength, graph in zip(strengths(weights), graphs, strict=True):
            costs += strength * heights * (heights - 2 * (graph @ labels))
        current = objective(labels, weights)
        for moved in _moves(labels, costs):
            if objective(moved, weights) < current:
                labels = moved
                break
        weights = roughness(labels) ** (-1 / (_POWER - 1))
        weights /= weights.sum()
        objectives.append(objective(labels, weights))
        if len(objectives) > 1 and objectives[-2] - objectives[-1] <= tol * objectives[-1]:
            return PseudoLabelFit(labels, weights, objectives, True)
    return PseudoLabelFit(labels, weights, objectives, False)


def _moves(labels: FloatMatrix, costs: FloatMatrix) -> Iterator[FloatMatrix]:
    """F with the rows that gain most put in their cheapest clusters, and no cluster emptied."""
    clusters = labels.argmax(1)
    gains = (costs[np.arange(len(costs)), clusters] - costs.min(1)).round(9)
    movers = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains)]
    for share in _MOVED if len(movers) else ():
        rows = movers[: int(np.ceil(share * len(movers)))]
        moved = clusters.copy()
        moved[rows] = costs[rows].argmin(1)
        tried = _indicators(moved)
        if tried.shape == labels.shape:
            yield tried
