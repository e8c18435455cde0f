"""The feature graph of Sahoo and Chakraborty's pairwise Markov model."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from hetmix._table import Table, TrainingData, sample_rows
from hetmix._utils import (
    FloatMatrix,
    HetmixError,
    IntVector,
    check_choice,
    check_int,
    check_memory,
    check_real,
    listing,
    seed_from,
    track,
    warn,
)
from hetmix.graph._base import GraphEstimator, dense_graph
from hetmix.graph._conditionals import (
    SIMILARITIES,
    LevelConditional,
    NodeConditional,
    NumberConditional,
)
from hetmix.graph._factorization import factorize
from hetmix.graph._feature_graph import FeatureGraph
from hetmix.graph._nodes import Nodes
from hetmix.graph._signed_nodes import SignedNodes, fit_signed_nodes

# The time grows with the cube of the number of nodes, and is many minutes here.
_MAX_NODES = 1500


class FactorizedGraph(GraphEstimator):
    """Learn the pairwise Markov model of Sahoo and Chakraborty (2020) by pseudo-likelihood.

    Levels are ±1 nodes and numbers are scaled to [-1, 1]. Given the other columns,

        p(x_s | rest) ∝ exp(f_s(x_s) + Σ_t θ_st g(x_s, u_t)),

    where u_t is x_t if s and t are both levels or both numbers. Otherwise it is x_t as
    `CollectiveFactorization` reconstructs it, from the row without s's column. Each node's θ
    minimises its mean negative log-likelihood plus alpha Σ_t (σ_s σ_t θ_st)² / 2, where σ is the
    greatest standard deviation of a node's column, and Θ = (θ + θᵀ) / 2.

    The graph is complete, with faint edges between unrelated columns. `MarkovGraph` answers the
    same question much faster, and tests its edges.

    Parameters
    ----------
    alpha : float, default 0.01
        The ridge penalty.
    similarity : {"product", "absolute"}, default "product"
        g(a, b) is a·b, or 1 - |a - b|. The two agree where either is a level.
    n_components : int, float or None, default 0.95
        The rank of the factorisation, as in `CollectiveFactorization`.
    max_samples : int or None, default 50000
        A longer table's edges are fitted on this many random rows, with a warning.
    max_iter : int, default 500
        The most iterations for one column's edges. A fit that reaches it warns.
    tol : float, default 1e-6
        Stop when no entry of the preconditioned gradient exceeds this.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.
    random_state : int, default 0
        For the sample of rows only.

    Attributes
    ----------
    graph_ : FeatureGraph
        An edge's weight is the standard deviation of x_sᵀ Θ_st x_t over all pairings of the
        two columns' values, so that numbers and levels compare.
    n_components_ : int
    n_iter_ : int
        The most iterations that any conditional took.

    See Also
    --------
    CollectiveFactorization : Its first step.
    MarkovGraph : The default graph.

    References
    ----------
    S. Sahoo and S. Chakraborty, "Graph Spectral Feature Learning for Mixed Data of Categorical and
    Numerical Type".

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> dose, noise, luck = np.random.default_rng(0).normal(size=(3, 500))
    >>> effect = np.where(dose + luck > 0, "strong", "weak")
    >>> table = pd.DataFrame({"dose": dose, "noise": noise, "effect": effect})
    >>> FactorizedGraph().fit(table).graph_.edges().loc[0, ["source", "target"]].tolist()
    ['dose', 'effect']
    """

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        similarity: str = "product",
        n_components: float | None = 0.95,
        max_samples: int | None = 50_000,
        max_iter: int = 500,
        tol: float = 1e-6,
        schema: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.alpha = alpha
        self.similarity = similarity
        self.n_components = n_components
        self.max_samples = max_samples
        self.max_iter = max_iter
        self.tol = tol
        self.schema = schema
        self.random_state = random_state

    def _learn(self, rows: TrainingData) -> tuple[FeatureGraph, Nodes]:
        check_real("alpha", self.alpha, 1e-9)
        check_choice("similarity", self.similarity, SIMILARITIES)
        check_int("max_samples", self.max_samples, 1, also=(None,))
        check_int("max_iter", self.max_iter, 1)
        check_real("tol", self.tol, 0)
        signed = fit_signed_nodes(rows)
        nodes = signed.nodes
        width = signed.nodes.space.width
        sample = self._sample(rows, width)
        factors = factorize(signed, self.n_components)[1]
        self.n_components_ = len(factors)
        self.n_iter_ = 1

        blocks = (nodes.covariance[part, part] for part in nodes.space.slices)
        units = np.sqrt([np.linalg.eigvalsh(block).max(initial=1e-12) for block in blocks])
        owners = nodes.space.owners
        theta = np.zeros((width, width))
        unfinished = {}
        for responses, others, conditional in conditionals(
            signed, factors, sample, self.similarity
        ):
            penalties = self.alpha * (units[owners[responses[0]]] * units[owners[others]]) ** 2
            edges, n_iter, converged = conditional.solve(penalties, self.max_iter, self.tol)
            theta[np.ix_(others, responses)] = edges
            self.n_iter_ = max(self.n_iter_, n_iter)
            if not converged:
                unfinished[nodes.space.columns[owners[responses[0]]]] = True
        if unfinished:
            warn(
                f"The edges of {listing(unfinished)} did not converge in {self.max_iter} "
                "iterations, so their strengths are rough. In Python, a higher max_iter lets it "
                "go on."
            )
        theta = (theta + theta.T) / 2
        graph = dense_graph(nodes, theta, _strengths(nodes, theta), rows.count.effective)
        return replace(graph, _units=units), nodes

    def _sample(self, rows: TrainingData, width: int) -> Table:
        if width > _MAX_NODES:
            raise HetmixError(
                f"FactorizedGraph takes up to {_MAX_NODES:,} levels and numbers, and this table "
                f"has {width:,}. Use MarkovGraph or WassersteinGraph, or select columns first."
            )
        size = min(self.max_samples or rows.count.n_rows, rows.count.n_rows)
        check_memory(
            8 * 12 * size * width, f"Fitting FactorizedGraph on {size:,} rows", "Lower max_samples."
        )
        if size < rows.count.n_rows:
            warn(
                f"FactorizedGraph fits its edges on {size:,} of the {rows.count.n_rows:,} rows. "
                "Raise max_samples to use more."
            )
        return sample_rows(rows.tables, size, seed_from(self.random_state))


def _strengths(nodes: Nodes, theta: FloatMatrix) -> FloatMatrix:
    """The standard deviation of x_sᵀ Θ_st x_t for independent columns: √tr(C_s Θ_st C_t Θ_ts)."""
    blocks = [nodes.covariance[part, part] for part in nodes.space.slices]
    weighted = sparse.block_diag([np.zeros((0, 0)), *blocks], "csr") @ theta
    squares = nodes.space.sum_by_column(nodes.space.sum_by_column(weighted * weighted.T).T)
    return np.asarray(np.sqrt(np.maximum(squares, 0)))


def conditionals(
    signed: SignedNodes, factors: FloatMatrix, table: Table, similarity: str
) -> Iterator[tuple[IntVector, IntVector, NodeConditional]]:
    """Yield each term of the pseudo-likelihood as (its nodes, their neighbours, conditional)."""
    space = signed.nodes.space
    is_number = signed.is_number
    centred = space.transform(table)
    values = centred + signed.mean
    latent = centred @ factors.T
    shares = table.row_weights() / table.row_weights().sum()
    owners = space.owners
    for index, block in enumerate(track(space.blocks, "Fitting edges", len(space.blocks))):
        responses = np.flatnonzero(owners == index)
        others = np.flatnonzero(owners != index)
        if len(responses) == 0 or len(others) == 0:
            continue
        # Least squares for w on the other columns alone, or the reconstruction would carry x_s.
        rest = factors[:, others]
        rebuild = np.linalg.pinv(rest @ rest.T, 1e-9, hermitian=True) @ rest
        rebuilt = (latent - centred[:, responses] @ factors[:, responses].T) @ rebuild
        rebuilt = np.clip(rebuilt + signed.mean[others], -1, 1, out=rebuilt)
        is_missing = table.all_missing(block.inputs)
        levels = responses[~is_number[responses]]
        if len(levels):
            neighbours = np.where(is_number[others], rebuilt, values[:, others])
            weights = shares[:, None] * ~(is_missing[:, None] & signed.is_measured[levels])
            yield levels, others, LevelConditional(values[:, levels], neighbours, weights)
        known = ~is_missing
        if is_number[responses].any() and known.any():
            neighbours = np.where(is_number[others], values[:, others], rebuilt)[known]
            for node in responses[is_number[responses]]:
                term = NumberConditional(values[known, node], neighbours, shares[known], similarity)
                yield np.array([node]), others, term
