"""The null model of one population: a Gaussian copula (Hennig and Lin 2015).

A draw permutes each column's values to follow the ranks of correlated normal variables. That keeps
the margins (spikes, rounding, skew and level shares) and the correlations, and removes any
grouping.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from hetmix._space import Block, cells_of
from hetmix._table import Table
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector
from hetmix.embed import prorated
from hetmix.graph import Nodes

# The terms kept of the Hermite series in Mehler's formula. Term m shrinks with ρ to the power m.
_N_TERMS = 16
# Missingness is tied to another column if that explains most of its variance.
_FOLLOWS = 0.5
# The most bins into which that other column is cut, as for a column's levels in the graph.
_MAX_LEVELS = 64


class _Margin(NamedTuple):
    """One variable of the copula: a column, or one axis of a column.

    `keys` order its values, and are NaN where it is missing. `parts` are each row's contribution to
    the embedding. `smooth` is the same, with a multimodal margin replaced by a normal one.
    """

    owner: int
    keys: FloatVector
    parts: FloatMatrix
    smooth: FloatMatrix


@dataclass(frozen=True)
class Copula:
    """A Gaussian copula fitted to a sample, whose embedded rows are `points`.

    `root` is the square root of the latent correlation matrix. In a draw, variable j's missingness
    follows the value of variable `leaders[j]`, or stays in its rows if that is -1.
    """

    points: FloatMatrix
    variables: list[_Margin]
    root: FloatMatrix
    leaders: IntVector
    shares: FloatMatrix

    @classmethod
    def of(
        cls,
        nodes: Nodes,
        projection: FloatMatrix,
        shares: FloatMatrix,
        sample: Table,
        has_groups: BoolArray,
    ) -> "Copula":
        """The copula of `sample`. Columns marked in `has_groups` get a normal margin."""
        variables = list(_variables(nodes, projection, sample, has_groups))
        points = sum((v.parts for v in variables), np.zeros((sample.n_rows, projection.shape[1])))
        # The draws must not depend on the order of the columns, or on the spelling of levels.
        sort_keys = [
            round(float(v.parts[:, 0] @ points[:, 0] + (v.parts**2).sum()), 6) for v in variables
        ]
        variables = [variables[index] for index in np.argsort(sort_keys, kind="stable")]
        keys = np.array([variable.keys for variable in variables]).reshape(-1, sample.n_rows)
        owners = np.array([variable.owner for variable in variables], int)
        shares = shares[owners] / np.bincount(owners, minlength=len(shares))[owners, None]
        values, axes = np.linalg.eigh(_hidden_correlations(keys))
        root = (axes * np.sqrt(np.maximum(values, 1e-6))) @ axes.T
        return cls(
            prorated(points, np.isnan(keys), shares),
            variables,
            root,
            _missingness_predictors(keys),
            shares,
        )

    def draws(self, n_draws: int, seed: int) -> Iterator[FloatMatrix]:
        """Yield embedded null samples, each transformed to the real rows' covariance."""
        n_rows = len(self.points)
        covariance_root = _power(self.points, 0.5)
        orders = [np.argsort(variable.keys, kind="stable") for variable in self.variables]
        missing = np.array([np.isnan(variable.keys) for variable in self.variables])
        ranked = [v.smooth[order] for v, order in zip(self.variables, orders, strict=True)]
        for draw in range(n_draws):
            latent = self.root @ np.random.default_rng([seed, draw]).normal(size=missing.shape)
            are_missing = missing.copy()
            for j in np.flatnonzero(self.leaders >= 0):
                leader = self.leaders[j]
                are_missing[j, np.argsort(latent[leader])] = missing[j, orders[leader]]
            latent[are_missing] = np.inf
            points = np.zeros(self.points.shape)
            ranks = np.empty(n_rows, np.intp)
            for order, parts in zip(np.argsort(latent, axis=1), ranked, strict=True):
                ranks[order] = np.arange(n_rows)
                points += parts.take(ranks, axis=0)
            points = prorated(points, are_missing, self.shares)
            yield points @ (_power(points, -0.5) @ covariance_root)


def _power(points: FloatMatrix, power: float) -> FloatMatrix:
    """The points' covariance matrix raised to `power`, ignoring its null space."""
    values, axes = np.linalg.eigh(np.atleast_2d(np.cov(points.T)))
    varies = values > 1e-12 * values[-1]
    return np.asarray((axes[:, varies] * values[varies] ** power) @ axes[:, varies].T)


def _variables(
    nodes: Nodes, projection: FloatMatrix, sample: Table, has_groups: BoolArray
) -> Iterator[_Margin]:
    """Yield a margin for each column or axis that contributes to `projection`."""
    projection = projection * ~nodes.is_indicator[:, None]
    least = 1e-9 * np.abs(projection).max(initial=0)
    used = [
        j for j, part in enumerate(nodes.space.slices) if (np.abs(projection[part]) > least).any()
    ]
    slices = nodes.space.slices
    is_used = np.isin(nodes.space.owners, used) & ~nodes.is_indicator
    for j in used:
        block = nodes.space.blocks[j]
        part = slices[j]
        mapped = block.with_codebook(block.codebook @ projection[part])
        if block.has_axes:
            scores = block.values(sample)
            for axis, (keys, step) in enumerate(zip(scores.T, mapped.codebook[1:], strict=False)):
                step = step - mapped.codebook[0]
                smooth = _normal(keys) if has_groups[j] and axis == 0 else keys
                yield _Margin(
                    j, keys, *(np.outer(_centred(values), step) for values in (keys, smooth))
                )
            continue
        parts = smooth = cells_of(mapped, sample)
        if block.is_ordered:
            keys = block.values(sample).astype(float)
        else:
            others = is_used & (nodes.space.owners != j)
            keys = _best_order(block, sample, nodes.covariance[part], part, others)
            keys *= np.sign(keys @ parts[:, 0]) or 1
        keys[sample.all_missing(block.inputs)] = np.nan
        if has_groups[j]:
            smooth = mapped.support_at(_normal(keys), np.ones(len(keys)), 0)[0][:-1]
        yield _Margin(j, keys, parts, smooth)


def _centred(values: FloatVector) -> FloatVector:
    present = values[~np.isnan(values)]
    return np.nan_to_num(values - (present.mean() if len(present) else 0))


def _normal(values: FloatVector) -> FloatVector:
    """Normal scores with the order of `values`, and their winsorised mean and spread."""
    order = np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
    present = np.clip(values[order], *np.quantile(values[order], [0.01, 0.99]))
    normal = values.copy()
    unit = np.ptp(present) or 1
    scores = special.ndtri((np.arange(len(order)) + 0.5) / len(order))
    normal[order] = present.mean() + (present / unit).std() * unit * scores
    return normal


def _best_order(
    block: Block, sample: Table, covariance: FloatMatrix, part: slice, others: BoolArray
) -> FloatVector:
    """A score for each row's level, such that it correlates most with the other columns."""
    values, axes = np.linalg.eigh(covariance[:, part])
    whitener = axes[:, values > 1e-9] / np.sqrt(values[values > 1e-9])
    shared = whitener.T @ covariance[:, others]
    direction = np.linalg.eigh(shared @ shared.T + 1e-6 * np.diag(values[values > 1e-9]))[1][:, -1]
    return np.asarray(np.round(cells_of(block, sample) @ (whitener @ direction), 9))


def _hidden_correlations(keys: FloatMatrix) -> FloatMatrix:
    """The latent normal correlations that reproduce those of the keys' normal scores.

    Ties weaken a correlation. By Mehler's formula, rising functions of two normals with
    correlation ρ have the covariance Σ a_m b_m ρ^m, in their Hermite coefficients a and b.
    """
    present = ~np.isnan(keys)
    scores = np.zeros(keys.shape)
    terms = np.zeros((_N_TERMS, len(keys)))
    for j, has in enumerate(present):
        _, codes, counts = np.unique(keys[j, has], return_inverse=True, return_counts=True)
        if len(counts) < 2:
            continue
        shares = counts / counts.sum()
        cuts = special.ndtri(np.cumsum(shares)[:-1])
        heights = np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi)
        means = -np.diff(heights, prepend=0, append=0) / shares
        means /= np.sqrt(shares @ means**2)
        scores[j, has] = means[codes]
        jumps = np.diff(means) * heights
        before = 0 * cuts
        polynomial = np.ones(len(cuts))
        for m in range(_N_TERMS):
            terms[m, j] = jumps @ polynomial / np.sqrt(m + 1)
            before, polynomial = (
                polynomial,
                (cuts * polynomial - np.sqrt(m) * before) / np.sqrt(m + 1),
            )
    both = present * 1.0 @ present.T
    observed = scores @ scores.T / np.maximum(both, 10)
    first, second = np.triu_indices(len(keys), 1)
    wanted = observed[first, second]
    products = terms[:, first] * terms[:, second]
    rho = np.zeros(len(wanted))
    for step in 0.5 ** np.arange(1, 11):  # bisection
        implied = rho * np.polynomial.polynomial.polyval(rho, products, False)
        rho += step * np.sign(wanted - implied)
    correlations = np.eye(len(keys))
    correlations[first, second] = correlations[second, first] = rho
    return correlations


def _missingness_predictors(keys: FloatMatrix) -> IntVector:
    """For each variable, the complete variable that best predicts its missingness, or -1."""
    missing = np.isnan(keys)
    leaders = np.full(len(keys), -1)
    incomplete = np.flatnonzero(missing.any(1) & ~missing.all(1))
    if not len(incomplete):
        return leaders
    indicators = missing[incomplete] - missing[incomplete].mean(1, keepdims=True)
    best = np.full(len(incomplete), _FOLLOWS)
    for j in np.flatnonzero(~missing.any(1)):
        order = np.argsort(keys[j], kind="stable")
        starts = np.flatnonzero(np.diff(keys[j, order], prepend=-np.inf))
        starts = starts[:: -(-len(starts) // min(_MAX_LEVELS, max(len(order) // 10, 2)))]
        sums = np.add.reduceat(indicators[:, order], starts, axis=1)
        explained = (sums**2 / np.diff(starts, append=len(order))).sum(1) / (indicators**2).sum(1)
        leaders[incomplete[explained > best]] = j
        best = np.maximum(best, explained)
    return leaders
