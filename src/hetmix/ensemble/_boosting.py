"""Boosted trees, grown by LightGBM on all splits in step, and stopped by their pooled loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hetmix._table import Table
from hetmix._utils import FloatMatrix, HetmixError, IntVector, in_threads, run_in_threads, stage
from hetmix.ensemble._forest import N_LEVEL_BITS, TreeArrays
from hetmix.ensemble._members import Candidate, EnsembleMember, SharedFolds

# The learning rate starts low, for tables with little to learn, and grows with the rounds, so that
# those with much to learn need few.
_FIRST_RATE = 0.08
_LAST_RATE = 0.2
_ROUNDS_TO_DOUBLE = 100
_MAX_ROUNDS = 300
# A quick check takes as many as LightGBM does by default.
_QUICK_ROUNDS = 100
# The held-out loss is read after this many rounds. It must fall by this share to count.
_ROUNDS_AT_ONCE = 10
_MIN_GAIN = 3e-4
# Boosting stops this many rounds after the best, and a tenth as many again as it has taken.
_PATIENCE = 20
# A tree has this many leaves for each root of the number of rows, within these bounds.
_LEAVES_PER_ROOT = 0.4
_LEAF_RANGE = (12, 255)
# A node chooses among this share of the features. Drawing them once for each tree saves time, but a
# tree gets at least this many, so that it can follow an interaction of several.
_FEATURE_SHARE = 0.6
_MIN_TREE_FEATURES = 8
_SETTINGS = {
    "min_data_in_bin": 1,
    "max_bin": 127,
    # No leaf moves a score further than this, times the rate, however little curvature it has.
    "max_delta_step": 5.0,
    "poisson_max_delta_step": 0.1,
    # One thread keeps the results the same on any machine, and a fork safe.
    "num_threads": 1,
    "force_col_wise": True,
    "feature_pre_filter": False,
    "verbose": -1,
}
# A label with more levels also enters by its levels' mean targets (Micci-Barreca 2001), for at most
# this many classes. A mean is shrunk towards the overall one as if by this many rows.
_MANY_LEVELS = 12
_MAX_MEANS = 4
_PRIOR_ROWS = 10.0
_N_INNER_FOLDS = 5


@dataclass(frozen=True)
class BoostedTrees(EnsembleMember):
    """A forest that starts from the `baseline` scores or, if that is None, from the additive ones.

    It reads the features, then the `level_means` of some of them, then any additive scores.
    """

    forest: TreeArrays
    level_means: dict[int, FloatMatrix]
    baseline: Any

    def scores(self, table: Table, features: FloatMatrix, additive: FloatMatrix) -> FloatMatrix:
        is_correction = self.baseline is None
        scores = additive.copy() if is_correction else np.tile(self.baseline, (len(features), 1))
        means = _looked_up(self.level_means, features)
        self.forest.add_to(scores, _joined(features, means, additive if is_correction else None))
        return scores


def import_lightgbm() -> Any:
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        raise HetmixError(
            f"The ensemble's trees need LightGBM, which did not load: {error}. On macOS it needs "
            "OpenMP, which `brew install libomp` gives. A saved ensemble predicts without it."
        ) from error
    return lightgbm


def boosted_trees(folds: SharedFolds, *, corrects: bool) -> Candidate:
    """Boost from the baseline or, if it `corrects`, from the additive model, with random cuts."""
    everything = np.arange(len(folds.targets))
    runs = [
        _Run(folds, train, test, scores if corrects else None, index)
        for index, ((train, test), scores) in enumerate(
            zip(folds.splits, folds.additive_by_split, strict=True)
        )
    ]
    n_rounds = _best_n_rounds(runs, folds, _MAX_ROUNDS)
    held_out = np.vstack(list(in_threads(lambda run: run.held_out(n_rounds), runs)))
    if folds.is_forward:
        runs = [_Run(folds, everything, None, folds.additive if corrects else None, 0)]
        for start in range(0, n_rounds, _ROUNDS_AT_ONCE):
            runs[0].advance(start)
    models = [run.booster.model_to_string(num_iteration=n_rounds) for run in runs]
    forest = TreeArrays.from_lightgbm(models, folds.targets.shape[1])
    baseline = None if corrects else folds.baseline
    return Candidate(BoostedTrees(forest, _level_means(folds, everything), baseline), held_out)


def quick_held_out(folds: SharedFolds) -> list[FloatMatrix]:
    """Each split's scores for its test rows, from a few trees that start at the baseline."""
    runs = [_Run(folds, *split, None, index) for index, split in enumerate(folds.splits)]
    n_rounds = _best_n_rounds(runs, folds, _QUICK_ROUNDS)
    return [run.held_out(n_rounds) for run in runs]


class _Run:
    """A booster on the `train` rows, which starts from the `additive` scores if there are any."""

    def __init__(
        self,
        folds: SharedFolds,
        train: IntVector,
        test: IntVector | None,
        additive: FloatMatrix | None,
        index: int,
    ) -> None:
        lightgbm = import_lightgbm()
        n_rows, n_outputs = folds.targets.shape
        tree_share = float(np.clip(_MIN_TREE_FEATURES / len(folds.n_levels), _FEATURE_SHARE, 1))
        settings = _SETTINGS | {
            "feature_fraction": tree_share,
            "feature_fraction_bynode": _FEATURE_SHARE / tree_share,
            "objective": folds.link.objective,
            "num_class": n_outputs,
            "num_leaves": int(np.clip(_LEAVES_PER_ROOT * n_rows**0.5, *_LEAF_RANGE)),
            "extra_trees": additive is not None,
            "seed": (folds.seed + index) % 2**31,
        }
        starts = (
            np.broadcast_to(folds.baseline, (n_rows, n_outputs)) if additive is None else additive
        )
        labels = folds.targets[:, 0] if n_outputs == 1 else folds.targets.argmax(1)
        is_label = (folds.n_levels > 2) & (folds.n_levels <= N_LEVEL_BITS)

        def matrix_of(rows: IntVector, means: list[FloatMatrix]) -> FloatMatrix:
            return _joined(
                folds.features[rows], means, None if additive is None else additive[rows]
            )

        def dataset(rows: IntVector, matrix: FloatMatrix, reference: Any = None) -> Any:
            return lightgbm.Dataset(
                matrix,
                labels[rows],
                reference=reference,
                weight=None if folds.study.table.weights is None else folds.weights[rows],
                init_score=starts[rows] if n_outputs > 1 else starts[rows, 0],
                categorical_feature=np.flatnonzero(is_label).tolist(),
                params=settings,
            )

        training = dataset(train, matrix_of(train, _cross_fitted_means(folds, train)))
        self.booster = lightgbm.Booster(settings, training)
        if test is not None:
            means = _looked_up(_level_means(folds, train), folds.features[test])
            self._test_matrix = matrix_of(test, means)
            self._test = test
            self._test_starts = starts[test]
            self.test_weight = folds.weights[test].sum()
            self.booster.add_valid(dataset(test, self._test_matrix, training), "test")

    def advance(self, n_done: int) -> None:
        rate = min(_FIRST_RATE * (1 + n_done / _ROUNDS_TO_DOUBLE), _LAST_RATE)
        self.booster.reset_parameter({"learning_rate": rate})
        for _ in range(_ROUNDS_AT_ONCE):
            self.booster.update()

    def test_loss(self, folds: SharedFolds) -> float:
        """The mean loss of the test rows so far. A later period's is without its level's error."""

        def levelled_loss(means: FloatMatrix, _: Any) -> tuple[str, float, bool]:
            scores = folds.link.scores_of_means(means.reshape(self._test_starts.shape))
            scores = folds.levelled(scores, self._test)
            losses = folds.link.losses(scores, folds.targets[self._test])
            return "levelled", folds.weights[self._test] @ losses / (self.test_weight or 1), False

        return float(self.booster.eval_valid(levelled_loss if folds.is_forward else None)[-1][2])

    def held_out(self, n_rounds: int) -> FloatMatrix:
        sums = self.booster.predict(
            self._test_matrix, num_iteration=n_rounds, raw_score=True, num_threads=1
        )
        return np.asarray(self._test_starts + sums.reshape(len(sums), -1))


def _best_n_rounds(runs: Sequence[_Run], folds: SharedFolds, max_rounds: int) -> int:
    """Advance all runs together until their pooled test loss stops falling."""
    weights = [run.test_weight for run in runs]
    is_poisson = folds.link.objective == "poisson"
    # Poisson's loss has an arbitrary origin, and gains are shares of the loss above its least.
    perfect = folds.targets[folds.tested]
    least = folds.link.losses(folds.link.scores_of_means(perfect), perfect) if is_poisson else 0.0
    floor = np.average(least + np.zeros(len(perfect)), weights=folds.weights[folds.tested])
    best_loss = np.inf
    best = _ROUNDS_AT_ONCE
    with stage("Growing trees") as advance:
        for n_done in range(0, max_rounds, _ROUNDS_AT_ONCE):
            run_in_threads(partial(_Run.advance, n_done=n_done), runs)
            advance()
            losses = [run.test_loss(folds) for run in runs]
            loss = np.average(losses, weights=weights) - floor
            if loss < best_loss * (1 - _MIN_GAIN):
                best_loss = loss
                best = n_done + _ROUNDS_AT_ONCE
            if n_done + _ROUNDS_AT_ONCE >= best * 1.1 + _PATIENCE - 1 or folds.is_late:
                break
    return best


def _level_means(folds: SharedFolds, rows: IntVector) -> dict[int, FloatMatrix]:
    """For each feature of many levels, each level's mean targets in the rows, less the overall."""
    labels = np.flatnonzero(folds.n_levels > _MANY_LEVELS).tolist()
    if not labels:
        return {}
    targets = folds.targets[rows][:, np.argsort(-folds.mean, kind="stable")[:_MAX_MEANS]]
    weights = folds.weights[rows]
    deviations = (targets - weights @ targets / (weights.sum() or 1)).T * weights
    means = {}
    for index in labels:
        codes = folds.features[rows, index].astype(np.intp)
        size = folds.n_levels[index] + 1
        sums = np.column_stack([np.bincount(codes, values, size) for values in deviations])
        means[index] = sums / (np.bincount(codes, weights, size)[:, None] + _PRIOR_ROWS)
    return means


def _looked_up(level_means: dict[int, FloatMatrix], features: FloatMatrix) -> list[FloatMatrix]:
    return [means[features[:, index].astype(np.intp)] for index, means in level_means.items()]


def _cross_fitted_means(folds: SharedFolds, rows: IntVector) -> list[FloatMatrix]:
    """The training rows' level means, each from other rows, as a new row's will be."""
    if not (folds.n_levels > _MANY_LEVELS).any():
        return []
    numbers = folds.study.take(rows).fold_numbers(_N_INNER_FOLDS, folds.seed)
    means = np.zeros((0, 0))
    for number in np.unique(numbers):
        is_held = numbers == number
        level_means = _level_means(folds, rows[~is_held])
        part = np.hstack(_looked_up(level_means, folds.features[rows[is_held]]))
        means = means if means.size else np.empty((len(rows), part.shape[1]))
        means[is_held] = part
    return [means]


def _joined(
    features: FloatMatrix, means: list[FloatMatrix], additive: FloatMatrix | None
) -> FloatMatrix:
    extra = means if additive is None else [*means, additive]
    return np.hstack([features, *extra], dtype=np.float32) if extra else features
