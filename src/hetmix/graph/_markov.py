"""The feature graph of a Gaussian pseudo-likelihood."""

from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from hetmix._space import add_transpose
from hetmix._stream import Whole
from hetmix._table import TrainingData
from hetmix._utils import FloatMatrix, check_int, check_memory, check_real
from hetmix.graph._base import GraphEstimator, check_significance, dense_graph
from hetmix.graph._direct import design_effects, direct_edges, graph_sample
from hetmix.graph._evidence import block_squares, pair_evidence
from hetmix.graph._feature_graph import FeatureGraph
from hetmix.graph._nodes import Nodes, fit_nodes


class MarkovGraph(GraphEstimator):
    """Learn which columns depend on which, given all the others.

    It maximises Besag's pseudo-likelihood with Gaussian conditionals. Each column's block x_s
    of centred, scaled occurrences is regressed on all other blocks,

        B_s = argmin E‖x_s - B x_rest‖² + alpha ‖B‖²,        Θ = (B + Bᵀ) / 2,

    which needs only their covariance. An edge's weight is the Frobenius norm of its block of Θ.

    An edge stays only if it holds given the other columns, with a partial correlation of at
    least 0.08. Where near-copies hide each other's edges, the strongest stays, so that no column
    is cut off from those that it depends on. The tests allow for rows that share the schema's
    `group`, and edges join values: being blank in the same rows makes none.

    Parameters
    ----------
    alpha : float, default 0.3
        The ridge penalty. A block's largest variance is 1.
    significance : float or None, default 0.01
        Columns are fitted together only if a chain of pairwise tests joins them, at this level
        for the whole table. Among those, it is the expected share of false edges. An edge is
        shrunk by the share that noise would explain. None keeps Θ as the formula gives it.
    n_bins : int, default 3
        The bins of a numeric column, which lie between its natural breaks.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.

    Attributes
    ----------
    graph_ : FeatureGraph
    missing_together_ : list of list of str
        Sets of columns that tend to be missing in the same rows: their indicators have a
        correlation above 0.5, and beyond chance.

    See Also
    --------
    WassersteinGraph : Each pair's own link, for thousands of columns.
    FeatureGraph : The fitted graph.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> dose, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> effect = np.where(abs(dose) > 1, "strong", "weak")
    >>> table = pd.DataFrame({"dose": dose, "noise": noise, "effect": effect})
    >>> MarkovGraph().fit(table).graph_.connected_components()
    [['dose', 'effect'], ['noise']]
    """

    _fits_on_dask = True

    def __init__(
        self,
        alpha: float = 0.3,
        *,
        significance: float | None = 0.01,
        n_bins: int = 3,
        schema: Any = None,
    ) -> None:
        self.alpha = alpha
        self.significance = significance
        self.n_bins = n_bins
        self.schema = schema

    def _learn(self, rows: TrainingData) -> tuple[FeatureGraph, Nodes]:
        check_real("alpha", self.alpha, 1e-9)
        check_int("n_bins", self.n_bins, 1)
        check_significance(self.significance)
        nodes = fit_nodes(rows, self.n_bins)
        n_columns = len(nodes.space.blocks)
        width = nodes.space.width
        check_memory(
            8 * (7 * width**2 + 9 * n_columns**2),
            f"A MarkovGraph of {n_columns:,} columns ({width:,} levels and bins)",
            "Leave out or select columns first. WassersteinGraph alone takes wider tables.",
        )
        if self.significance is None or nodes.space.width == 0:
            theta = _regress(nodes, _precision(nodes.covariance, self.alpha))
        else:
            theta = _tested_theta(
                nodes, self.alpha, self.significance, _effective_rows(nodes, rows)
            )
        weights = np.sqrt(block_squares(nodes, theta))
        self.missing_together_ = _missing_together(nodes, rows.count.effective)
        return dense_graph(nodes, theta, weights, rows.count.effective), nodes

    def _direct(self, dense: FeatureGraph, nodes: Nodes, rows: TrainingData) -> FeatureGraph:
        if self.significance is None or not dense.weights.any():
            return dense
        return dense._with_edges(direct_edges(dense.weights, nodes, rows, self.significance))


def pair_p_values(nodes: Nodes, rows: TrainingData) -> FloatMatrix:
    """For each pair of columns, the p-value of their values' dependence, by itself."""
    covariance = nodes.covariance * np.outer(~nodes.is_indicator, ~nodes.is_indicator)
    spreads = [covariance[part, part] for part in nodes.space.slices]
    return pair_evidence(nodes, covariance, spreads, _effective_rows(nodes, rows))[0]


def _effective_rows(nodes: Nodes, rows: TrainingData) -> FloatMatrix:
    """The effective sample size of each pair of columns, given blanks, groups and copies.

    Values that are missing together vary together in size, which widens their covariance.
    """
    both = nodes.presence()
    n_rows = rows.count.effective * np.outer(*[both.diagonal()] * 2) / np.maximum(both, 1e-9)
    n_rows = np.minimum(n_rows, rows.count.effective)
    has_copies = isinstance(rows.tables, Whole) and rows.tables.whole().groups is not None
    has_groups = has_copies or rows.layout.schema.group is not None
    sample = graph_sample(rows, nodes) if has_groups else None
    if sample is not None and sample.groups is not None:
        points = nodes.space.transform(sample) * ~nodes.is_indicator
        parts = [points[:, part] for part in nodes.space.slices]
        n_rows /= design_effects(parts, sample.groups, sample.n_rows / rows.count.n_rows)
    return np.asarray(n_rows)


def _missing_together(nodes: Nodes, n_rows: float) -> list[list[str]]:
    """The sets of columns whose missing-value indicators are strongly correlated."""
    indicators = np.flatnonzero(nodes.is_indicator)
    covariance = nodes.covariance[np.ix_(indicators, indicators)]
    names = np.array(nodes.space.columns, object)
    threshold = max(0.5, 4 / np.sqrt(n_rows)) * np.sqrt(np.outer(*[covariance.diagonal()] * 2))
    labels = connected_components(covariance > threshold)[1]
    names = names[nodes.space.owners[indicators]]
    return [names[labels == label].tolist() for label in np.flatnonzero(np.bincount(labels) > 1)]


def _precision(covariance: FloatMatrix, alpha: float) -> FloatMatrix:
    """(C + αI)⁻¹, by Cholesky's factor, which takes three eighths of the work of LU."""
    shifted = covariance.copy()
    shifted.flat[:: len(shifted) + 1] += alpha
    factor, failed = lapack.dpotrf(shifted.T, overwrite_a=True)
    if failed or not len(factor):  # a tiny α may not outweigh rounding
        return np.asarray(np.linalg.inv(covariance + alpha * np.eye(len(covariance))))
    half = lapack.dpotri(factor, overwrite_c=True)[0].T
    half.flat[:: len(half) + 1] /= 2
    return add_transpose(half)


def _regress(nodes: Nodes, precision: FloatMatrix) -> FloatMatrix:
    """All the ridge regressions at once, in the place of P = (C + αI)⁻¹: B_s = -P_ss⁻¹ P_s,rest."""
    for part in nodes.space.slices:
        precision[part] = -np.linalg.inv(precision[part, part]) / 2 @ precision[part]
        precision[part, part] = 0
    return add_transpose(precision)


def _tested_theta(nodes: Nodes, alpha: float, level: float, n_rows: FloatMatrix) -> FloatMatrix:
    """Θ with only the blocks that pass a test, each shrunk by the share that noise explains."""
    owners = nodes.space.owners
    n_columns = len(nodes.space.blocks)
    n_varying = len(set(owners))
    table_level = level / max(n_varying * (n_varying - 1) / 2, 1)  # Bonferroni
    slices = nodes.space.slices
    covariance = nodes.covariance
    is_indicator = nodes.is_indicator
    if is_indicator.any():
        covariance = covariance * np.outer(~is_indicator, ~is_indicator)
    p_values, noise = pair_evidence(nodes, covariance, [covariance[s, s] for s in slices], n_rows)

    # Independent sets of columns are fitted apart, so noise columns change nothing for the rest.
    component = connected_components(p_values < table_level, directed=False)[1]
    precision = np.zeros(covariance.shape)
    for label in range(n_columns):
        inside = np.flatnonzero(component[owners] == label)
        if inside.size:
            cells = np.ix_(inside, inside)
            precision[cells] = _precision(covariance[cells], alpha)

    # Two causes of one effect are independent, yet joined given it. The precision shows those.
    spreads = [precision[s, s] - alpha * precision[s] @ precision[s].T for s in slices]
    partial_p_values, partial_noise = pair_evidence(nodes, precision, spreads, n_rows)
    kept = np.where(partial_p_values < table_level, 1 - partial_noise, 0)
    kept = np.where(p_values < level, 1 - noise, kept)
    kept = np.minimum(kept, kept.T)
    theta = _regress(nodes, precision)
    for part, shares in zip(slices, kept, strict=True):
        theta[part] *= shares[owners]
    return theta
