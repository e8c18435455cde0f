"""Predict a row from its neighbours in a learned metric, by Gaussian process regression.

An exact fit costs the cube of the rows. So the rows are cut into regions along their principal
axes, and each region is fitted alone, which makes the cost linear.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize
from scipy.linalg import lapack

from hetmix._space import largest_entries
from hetmix._table import Table
from hetmix._utils import FloatMatrix, FloatVector, IntVector, sampled_positions, spans, stage
from hetmix.ensemble._links import ScoreLink
from hetmix.ensemble._members import Candidate, EnsembleMember, SharedFolds
from hetmix.ensemble._metric import LearnedMetric, cholesky, learn_metric, similarities

_REGION_ROWS = 1500
# A larger table is sampled, which bounds the time and the size of the model file.
_MAX_ROWS = 40_000
# The steps in which the metric is learned, and the share of noise that it starts from: for the
# target itself, and for the additive model's errors.
_N_STEPS = {False: 60, True: 30}
_NOISE_SHARE = {False: 0.25, True: 0.7}
# This share of the mean variance is added to each row's, or a sure row's error would be huge.
_VARIANCE_FLOOR = 0.1
# Smoothed errors are too small for a Newton step, so they are stretched by a factor in this range.
_STRETCH_RANGE = (0.5, 3.0)
# A smoothed probability or rate may be negative. It bends to a floor over this width, and the floor
# is this share of the width. Both are relative to the overall mean.
_BEND_WIDTH = 0.075
_FLOOR_SHARE = 0.16
# This many rows are compared with a region at once.
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Region:
    """Either two `halves`, below and above a `cut` along an `axis`, or rows with coefficients."""

    axis: FloatVector | None = None
    cut: float = 0.0
    halves: tuple["Region", ...] = ()
    points: FloatMatrix | None = None
    coefficients: FloatMatrix | None = None

    @property
    def n_rows(self) -> int:
        return sum(half.n_rows for half in self.halves) if self.points is None else len(self.points)

    def fill(self, sums: FloatMatrix, points: FloatMatrix, rows: IntVector) -> None:
        """Set the `rows` of `sums` to the kernel expansion at their points."""
        if self.halves:
            is_above = _is_above(points[rows], self.axis, self.cut)
            self.halves[0].fill(sums, points, rows[~is_above])
            self.halves[1].fill(sums, points, rows[is_above])
        elif len(rows):
            # Double precision keeps a row's result apart from the size of its batch.
            stored = np.asarray(self.points, np.float64)
            for span in spans(len(rows), _ROWS_AT_ONCE):
                kernel = similarities(points[rows[span]].astype(np.float64), stored)
                sums[rows[span]] = kernel @ self.coefficients


def _is_above(points: FloatMatrix, axis: FloatVector | None, cut: float) -> IntVector:
    return np.asarray((points * axis).sum(1) > cut)


@dataclass(frozen=True)
class NearbyRows(EnsembleMember):
    """A kernel expansion, which is added to the `mean` target, or else to the additive scores."""

    metric: LearnedMetric
    region: Region
    link: ScoreLink
    mean: FloatVector | None
    stretch: float = 1.0

    @property
    def n_stored_rows(self) -> int:
        return self.region.n_rows

    def scores(self, table: Table, features: FloatMatrix, additive: FloatMatrix) -> FloatMatrix:
        sums = np.zeros_like(additive)
        self.region.fill(sums, self.metric.points(features), np.arange(len(sums)))
        return self.scores_of_sums(sums, additive)

    def scores_of_sums(self, sums: FloatMatrix, additive: FloatMatrix) -> FloatMatrix:
        if self.mean is None:
            return additive + self.stretch * sums
        means = self.mean + sums
        if self.link.is_linear:
            return means
        overall = self.mean
        if self.link.objective == "binary":
            means = np.hstack([1 - means, means])
            overall = np.append(1 - overall, overall)
        width = _BEND_WIDTH * np.maximum(overall, 1e-9)
        means = width * (np.logaddexp(0, means / width) + _FLOOR_SHARE)
        return self.link.scores(means) if means.shape[1] > 1 else self.link.scores_of_means(means)


def nearby_rows(folds: SharedFolds, *, corrects: bool) -> Candidate:
    """Smooth the targets or, if it `corrects`, the additive model's working residuals."""
    n_rows = len(folds.targets)
    stored = sampled_positions(n_rows, min(n_rows, _MAX_ROWS), folds.seed)
    targets = folds.targets[stored]
    precisions = folds.weights[stored]
    if corrects:
        held_out = folds.additive.copy()
        held_out[folds.tested] = folds.additive_held_out
        variances = folds.link.variances(folds.link.means(held_out[stored]))
        variances = variances + _VARIANCE_FLOOR * variances.mean() + 1e-12
        precisions = precisions * variances
        to_learn, *by_fit = (
            (targets - folds.link.means(scores[stored])) / variances[:, None]
            for scores in (held_out, *folds.additive_by_split, folds.additive)
        )
    else:
        to_learn = targets - folds.mean
        by_fit = [to_learn] * (len(folds.splits) + 1)
    precisions = np.maximum(precisions / precisions.mean(), 1e-9)
    groups = None if folds.study.table.groups is None else folds.study.units[stored]
    features = folds.features[stored]
    metric, noise = learn_metric(
        LearnedMetric.initial(features, folds.n_levels, folds.importances),
        features,
        to_learn,
        precisions,
        groups,
        noise_share=_NOISE_SHARE[corrects],
        n_steps=_N_STEPS[corrects],
        seed=folds.seed,
    )

    points = metric.points(features)
    tested_points = metric.points(folds.features[folds.tested])
    split_of_tested = np.repeat(np.arange(len(folds.splits)), [len(t) for _, t in folds.splits])
    is_trained = [np.bincount(train, minlength=n_rows)[stored] > 0 for train, _ in folds.splits]
    sums = np.zeros((len(tested_points), targets.shape[1]))

    def fit_region(rows: IntVector, tested: IntVector) -> Region:
        """Fit a region on its `rows`, and fill in the held-out sums of its `tested` rows."""
        if len(rows) > _REGION_ROWS:
            axis, cut, below, above = _halved(points, rows)
            is_above = _is_above(tested_points[tested], axis, cut)
            halves = fit_region(below, tested[~is_above]), fit_region(above, tested[is_above])
            return Region(axis, cut, halves)
        centre = points[rows].mean(0)  # which keeps rounding errors small
        centred = points[rows] - centre
        covariance = similarities(centred, centred)
        covariance += noise.covariance(precisions[rows], None if groups is None else groups[rows])
        for index, is_in_split in enumerate(is_trained):
            train = np.flatnonzero(is_in_split[rows])
            test = tested[split_of_tested[tested] == index]
            if len(train) and len(test):
                solved = _solved(covariance[train].take(train, 1), by_fit[index][rows[train]])
                sums[test] = similarities(tested_points[test] - centre, centred[train]) @ solved
        advance()
        return Region(points=points[rows], coefficients=_solved(covariance, by_fit[-1][rows]))

    with stage("Comparing rows", -(-len(stored) // _REGION_ROWS)) as advance:
        region = fit_region(np.arange(len(stored)), np.arange(len(tested_points)))
    member = NearbyRows(metric, region, folds.link, None if corrects else folds.mean)
    if corrects and not folds.link.is_linear:
        member = replace(member, stretch=_best_stretch(folds, sums))
    return Candidate(member, member.scores_of_sums(sums, folds.additive_held_out))


def _halved(
    points: FloatMatrix, rows: IntVector
) -> tuple[FloatVector, float, IntVector, IntVector]:
    """The rows' principal axis, a cut along it, and the rows on each side, in whole regions."""
    centred = points[rows] - points[rows].mean(0, np.float64)
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    axis = axis * np.sign(largest_entries(axis[:, None]))
    places = (points[rows] * axis).sum(1)
    order = np.argsort(places, kind="stable")
    n_regions = -(-len(rows) // _REGION_ROWS)
    n_below = len(rows) * (n_regions // 2) // n_regions
    cut = float(places[order[n_below - 1 : n_below + 1]].mean())
    return axis, cut, rows[order[:n_below]], rows[order[n_below:]]


def _solved(covariance: FloatMatrix, values: FloatMatrix) -> FloatMatrix:
    return np.asarray(lapack.spotrs(cholesky(covariance), values, lower=True)[0])


def _best_stretch(folds: SharedFolds, sums: FloatMatrix) -> float:
    targets = folds.targets[folds.tested]
    weights = folds.weights[folds.tested]

    def loss(stretch: float) -> float:
        return float(weights @ folds.link.losses(folds.additive_held_out + stretch * sums, targets))

    return float(optimize.minimize_scalar(loss, bounds=_STRETCH_RANGE, options={"xatol": 0.01}).x)
