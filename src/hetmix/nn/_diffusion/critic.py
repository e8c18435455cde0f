"""Models that tell drawn rows from real ones, to correct what the network gets wrong.

Their log odds estimate log p(x) / q(x), the ratio of the real density to the network's. To accept
draws in proportion to that ratio is discriminator rejection sampling.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntMatrix, IntVector, spans
from hetmix.impute import nearest
from hetmix.nn._bins import Bins

# The trees are fitted without each of this many folds of the real rows, and then averaged.
N_FOLDS = 3
# These four were chosen on tables that the benchmarks of synthesis do not report.
_N_LEAVES = 16
_LEARNING_RATE = 0.15
# Each split chooses among this share of the columns.
_COLUMN_SHARE = 0.4
# The least weight of a leaf's rows, as a number of real people and their weight in drawn rows.
_LEAF_PEOPLE = 5
# The factors that are tried on the log odds.
_FACTORS = np.linspace(0, 1, 21)
# The folds' average is less noisy than one of them, and bears a larger factor.
_AVERAGING_GAIN = 1.5
# A time bound: draws whose ratio is above this quantile are all accepted.
_TOP_QUANTILE = 0.98
# Newton's method has converged well within this many steps.
_N_NEWTON_STEPS = 6
# A label has a term in the tilt if this share of the rows have it.
_COMMON_SHARE = 0.03
# A time bound: a wider table gets no tilt.
_MAX_TILTED_COLUMNS = 100
# Rows scored at a time, to bound memory.
_CHUNK_ROWS = 2048


@dataclass(frozen=True)
class CriticTrees:
    """Boosted trees over the ranks of some `columns`, as arrays with a row for each tree.

    A node sends a row to its first or second entry of `children`, by its feature and threshold. A
    leaf is its own child, and has a term of the log odds.
    """

    columns: IntVector
    features: IntMatrix
    thresholds: FloatMatrix
    children: IntMatrix
    terms: FloatMatrix

    @classmethod
    def fitted(
        cls,
        real: FloatMatrix,
        drawn: FloatMatrix,
        folds: IntVector,
        bins: Sequence[Bins],
        columns: IntVector,
        n_trees: int,
        seed: int,
    ) -> "CriticTrees | None":
        """None if the trees tell nothing about real rows that they have not seen.

        The log odds are shrunk by the factor that suits those rows best. Otherwise the critic would
        lead the draws towards the chance features of the rows that it has seen.
        """
        drawn_folds = np.arange(len(drawn)) % N_FOLDS
        members = []
        losses = np.zeros(len(_FACTORS))
        for fold in range(N_FOLDS):
            rows = (real[folds != fold], drawn[drawn_folds == fold])
            member = cls._boosted(*rows, bins, columns, -(-n_trees // N_FOLDS), seed + fold)
            members.append(member)
            of_real = member.log_odds(real[folds == fold], bins)
            of_drawn = member.log_odds(drawn[drawn_folds == (fold + 1) % N_FOLDS], bins)
            # The fall in the log likelihood of the real rows, under draws with these weights.
            losses += (
                np.log(np.exp(np.outer(_FACTORS, of_drawn)).mean(1)) - _FACTORS * of_real.mean()
            )
        factor = _FACTORS[losses.argmin()] * _AVERAGING_GAIN
        if not factor:
            return None
        features, thresholds, children, terms = (
            np.concatenate([getattr(member, name) for member in members])
            for name in ("features", "thresholds", "children", "terms")
        )
        return cls(columns, features, thresholds, children, terms * factor / N_FOLDS)

    @classmethod
    def _boosted(
        cls,
        real: FloatMatrix,
        drawn: FloatMatrix,
        bins: Sequence[Bins],
        columns: IntVector,
        n_trees: int,
        seed: int,
    ) -> "CriticTrees":
        from sklearn.ensemble import GradientBoostingClassifier  # slow to import

        model = GradientBoostingClassifier(
            n_estimators=n_trees,
            learning_rate=_LEARNING_RATE,
            max_depth=None,
            max_leaf_nodes=_N_LEAVES,
            max_features=_COLUMN_SHARE,
            min_weight_fraction_leaf=min(_LEAF_PEOPLE / len(real), 0.25),
            random_state=seed % 2**32,
        )
        is_real = np.repeat([True, False], [len(real), len(drawn)])
        ranks = _ranks(np.vstack([real, drawn]), bins, columns)
        model.fit(ranks, is_real, np.where(is_real, 1, len(real) / len(drawn)))
        shape = (n_trees, 2 * _N_LEAVES)
        features = np.zeros(shape, np.int32)
        thresholds = np.zeros(shape)
        children = np.zeros((*shape, 2), np.int32)
        terms = np.zeros(shape)
        for index, estimator in enumerate(model.estimators_[:, 0]):
            tree = estimator.tree_
            nodes = np.arange(tree.node_count)
            both = np.column_stack([tree.children_left, tree.children_right])
            features[index, nodes] = tree.feature.clip(0)
            thresholds[index, nodes] = tree.threshold
            children[index, nodes] = np.where(both < 0, nodes[:, None], both)
            terms[index, nodes] = _LEARNING_RATE * tree.value[:, 0, 0]
        return cls(columns, features, thresholds, children, terms)

    def log_odds(self, values: FloatMatrix, bins: Sequence[Bins]) -> FloatVector:
        """The log odds that each row is real."""
        ranks = _ranks(values, bins, self.columns)
        n_trees, n_nodes = self.terms.shape
        roots = np.arange(n_trees) * n_nodes
        children = (self.children + roots[:, None, None]).ravel()
        log_odds = np.zeros(len(values))
        for rows in spans(len(values), _CHUNK_ROWS):
            nodes = np.tile(roots, (len(ranks[rows]), 1))
            while True:
                cells = np.take_along_axis(ranks[rows], self.features.take(nodes), 1)
                reached = children.take(2 * nodes + (cells > self.thresholds.take(nodes)))
                if np.array_equal(reached, nodes):
                    break
                nodes = reached
            log_odds[rows] = self.terms.take(nodes).sum(1)
        return log_odds


@dataclass(frozen=True)
class OutcomeTilt:
    """Log odds that are linear in the products of the `outcomes` with all the `columns`.

    The network shrinks weak links towards zero, which would bias a regression on the drawn rows.
    Under the weights of this exponential tilt, those products have their real means.
    """

    outcomes: IntVector
    columns: IntVector
    slopes: FloatVector

    @classmethod
    def fitted(
        cls,
        real: FloatMatrix,
        drawn: FloatMatrix,
        log_weights: FloatVector,
        bins: Sequence[Bins],
        outcomes: IntVector,
        columns: IntVector,
    ) -> "OutcomeTilt":
        """Newton's method on the drawn rows, which already have these `log_weights`."""
        tilt = cls(outcomes, columns, np.empty(0))
        terms = tilt._terms(drawn, bins) - tilt._terms(real, bins).mean(0)
        slopes = np.zeros(terms.shape[1])
        # This hardly acts on a few terms, and keeps many from fitting the real rows' noise.
        ridge = 2 * (len(slopes) / len(real)) ** 2 + 1e-3
        for _ in range(_N_NEWTON_STEPS):
            weights = softmax(log_weights + terms @ slopes)
            means = weights @ terms
            covariance = (terms - means).T @ ((terms - means) * weights[:, None])
            gradient = means + ridge * slopes
            step = np.linalg.solve(covariance + ridge * np.eye(len(slopes)), gradient)
            slopes -= step / max(np.sqrt(step @ gradient), 1)
        return replace(tilt, slopes=slopes)

    def log_odds(self, values: FloatMatrix, bins: Sequence[Bins]) -> FloatVector:
        chunks = (values[rows] for rows in spans(len(values), _CHUNK_ROWS))
        return np.concatenate([self._terms(chunk, bins) @ self.slopes for chunk in chunks])

    def _terms(self, values: FloatMatrix, bins: Sequence[Bins]) -> FloatMatrix:
        scores = {index: _scores(values[:, index], bins[index]) for index in self.columns.tolist()}
        terms = list(scores.values())
        for outcome in self.outcomes.tolist():
            first_score = scores.pop(outcome)[:, :1]
            terms += [first_score * other for other in scores.values() if first_score.size]
        return np.hstack(terms)


@dataclass(frozen=True)
class Critic:
    """Rejects draws by the sum of its `parts`' log odds. From `top` on, all are accepted."""

    parts: tuple[CriticTrees | OutcomeTilt, ...]
    top: float

    @classmethod
    def fitted(
        cls,
        real: FloatMatrix,
        drawn: FloatMatrix,
        folds: IntVector,
        bins: Sequence[Bins],
        columns: IntVector,
        outcomes: IntVector,
        n_trees: int,
        seed: int,
    ) -> "Critic | None":
        """None if there is nothing to correct."""
        parts: list[CriticTrees | OutcomeTilt] = []
        log_odds = np.zeros(len(drawn))
        trees = CriticTrees.fitted(real, drawn, folds, bins, columns, n_trees, seed)
        if trees is not None:
            parts.append(trees)
            log_odds += trees.log_odds(drawn, bins)
        if len(outcomes) and len(columns) <= _MAX_TILTED_COLUMNS:
            parts.append(OutcomeTilt.fitted(real, drawn, log_odds, bins, outcomes, columns))
            log_odds += parts[-1].log_odds(drawn, bins)
        top = float(np.quantile(log_odds[:_CHUNK_ROWS], _TOP_QUANTILE))
        return cls(tuple(parts), top) if parts else None

    def rejects(
        self, values: FloatMatrix, bins: Sequence[Bins], random: np.random.Generator
    ) -> BoolArray:
        log_odds = sum(part.log_odds(values, bins) for part in self.parts)
        return np.asarray(log_odds + random.exponential(size=len(values)) < self.top)


def _scores(cells: FloatVector, bins: Bins) -> FloatMatrix:
    """A number's normal score, or a centred indicator of each common label. A blank has zeros."""
    codes = bins.codes(cells)
    if bins.scores.any():
        by_bin = bins.scores[:, None]
    else:  # the bins are in order of frequency, and the first is the reference
        shares = bins.shares
        common = np.flatnonzero(shares >= _COMMON_SHARE)[1:]
        by_bin = (np.eye(len(shares)) - shares)[:, common] / np.sqrt(shares * (1 - shares))[common]
    return np.asarray(by_bin[codes] * (codes >= 0)[:, None])


def _ranks(values: FloatMatrix, bins: Sequence[Bins], columns: IntVector) -> FloatMatrix:
    """Each cell's rank among its column's real values, or -1 if it is blank.

    Labels are ranked by frequency, with the rare ones as one. Numbers stop where drawn ones do, so
    that the trees do not try to make up for what is withheld.
    """
    ranks = np.empty((len(values), len(columns)))
    for place, index in enumerate(columns):
        column = bins[index]
        cells = values[:, index]
        if column.tails:
            cells = cells.clip(column.tails[0], column.tails[-1])
        positions = nearest(column.values, cells)
        if column.has_levels and not column.scores.any():
            positions = np.where(column.n_people > 0, column.bin_of, len(column.values))[positions]
        ranks[:, place] = np.where(np.isnan(cells), -1, positions)
    return ranks
