"""The ensemble's parts, each against a plain formula or another implementation."""

from dataclasses import replace
from itertools import permutations

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist

from hetmix import HetmixError, Schema
from hetmix._table import NumericOutcome, Study, fit_rows
from hetmix.ensemble import _metric, _neighbours
from hetmix.ensemble._explain import contributions
from hetmix.ensemble._forest import TreeArrays
from hetmix.ensemble._links import IdentityLink, LogitLink, LogRateLink, SoftmaxLink
from hetmix.ensemble._members import SharedFolds
from hetmix.ensemble._weighing import member_weights


def table_of(values):
    return fit_rows(pd.DataFrame(values).add_prefix("x"), Schema()).tables.whole()


def folds_of(features, y):
    study = Study(table_of(features), NumericOutcome(y))
    zeros = np.zeros((len(y), 1))
    width = features.shape[1]
    return SharedFolds(
        study,
        study.splits(5, 0),
        IdentityLink(0.0, 1.0),
        y[:, None],
        features.astype(np.float32),
        np.zeros(width, int),
        np.ones(width),
        zeros,
        [zeros] * 5,
        0,
    )


def boosters(n_classes):
    random = np.random.default_rng(n_classes)
    X = np.column_stack([random.normal(size=(900, 3)), random.integers(32, size=900)])
    y = ((X[:, 0] > X[:, 1]) + X[:, 3] % 3 + (X[:, 2] > 0.5)) % max(n_classes, 2)
    X[random.random(900) < 0.1 + 0.2 * y, 0] = np.nan
    settings = {"objective": "multiclass" if n_classes > 1 else "l2", "num_class": n_classes}
    settings |= {"verbose": -1, "num_threads": 1, "min_data_per_group": 5, "cat_smooth": 1}
    # The last has too few rows to split, and so a tree of one leaf.
    parts = [slice(0, 600), slice(300, 900), slice(0, 9)]
    data = (lightgbm.Dataset(X[p].astype("f4"), y[p], categorical_feature=[3]) for p in parts)
    return [lightgbm.train(settings, part, 8) for part in data], X.astype("f4")


@pytest.mark.parametrize("n_classes", [1, 3])
def test_trees_as_arrays_predict_as_lightgbm_does(n_classes):
    models, X = boosters(n_classes)
    X[::7, 2] = np.nan  # no value of this column was missing in training
    X[::11, 3] = 32  # a new level
    trees = TreeArrays.from_lightgbm([model.model_to_string() for model in models], n_classes)
    scores = np.zeros((len(X), n_classes))
    trees.add_to(scores, X)
    expected = np.mean([model.predict(X, raw_score=True) for model in models], axis=0)
    assert set(trees.rules) == {0, 1, 2}
    assert_allclose(scores, expected.reshape(scores.shape), atol=1e-5)


def test_damaged_trees_are_refused():
    models, X = boosters(1)
    trees = TreeArrays.from_lightgbm([models[0].model_to_string()], 1)
    for change in ({"children": 0 * trees.children}, {"leaves": trees.leaves[:-1]}):
        with pytest.raises(HetmixError, match="damaged"):
            replace(trees, **change)
    with pytest.raises(HetmixError, match="damaged"):
        trees.add_to(np.zeros((len(X), 1)), X[:, :2])


@pytest.mark.parametrize(
    "link", [IdentityLink(3.0, 2.0), LogRateLink(2.0), LogitLink(), SoftmaxLink(3)], ids=repr
)
def test_a_links_gradient_is_the_mean_less_the_target(link):
    targets = link.targets(np.array([0, 1, 1, 0]))
    scores, direction = np.random.default_rng(0).normal(size=(2, *targets.shape))
    ahead, behind = (link.losses(scores + step * direction, targets) for step in (1e-6, -1e-6))
    expected = ((link.means(scores) - targets) * direction).sum(1)
    assert_allclose((ahead - behind) / 2e-6, expected, atol=1e-6)
    assert_allclose(link.means(link.scores(link.predictions(scores))), link.means(scores))


def test_the_metrics_gradient_is_that_of_the_normal_density():
    random = np.random.default_rng(0)
    points = random.normal(size=(30, 3))
    values = random.normal(size=(30, 2))
    precisions = random.uniform(0.5, 2, 30)
    groups = random.integers(8, size=30)

    def log_likelihood(logs):
        scaled = points * np.exp(logs[:3])
        signal, row, group = np.exp(logs[3:])
        covariance = signal * np.exp(-np.sqrt(cdist(scaled, scaled) ** 2 + _metric._SMOOTHING))
        covariance += np.diag((row + _metric._MIN_NOISE * signal) / precisions)
        covariance += group * (groups[:, None] == groups)
        return stats.multivariate_normal(cov=covariance).logpdf(values.T).mean()

    logs = np.log([1, 1, 1, 0.8, 0.3, 0.2])
    expected = [
        (log_likelihood(logs + d) - log_likelihood(logs - d)) / 2e-5 for d in 1e-5 * np.eye(6)
    ]
    single = points.astype("f4"), values.astype("f4")
    gradient = _metric.likelihood_gradient(*single, precisions, groups, np.exp(logs[3:]))
    assert_allclose(np.concatenate(gradient), expected, atol=0.01)


def test_the_metric_finds_the_columns_that_matter_only_together():
    random = np.random.default_rng(0)
    features = random.normal(size=(700, 8))
    y = np.sin(2 * features[:, 2]) * features[:, 5] + random.normal(0, 0.1, 700)
    scales = _neighbours.nearby_rows(folds_of(features, y), corrects=False).member.metric.scales
    assert scales[[2, 5]].min() > 4 * np.delete(scales, [2, 5]).max()


def test_regions_lose_little_and_no_held_out_row_sees_its_own_target(monkeypatch):
    random = np.random.default_rng(0)
    features = random.normal(size=(1200, 2))
    truth = np.sin(2 * features[:, 0]) * features[:, 1]
    noise = random.normal(0, 0.3, 1200)
    folds = folds_of(features[:900], (truth + noise)[:900])
    errors = []
    for n_rows in (2000, 200):
        monkeypatch.setattr(_neighbours, "_REGION_ROWS", n_rows)
        fitted = _neighbours.nearby_rows(folds, corrects=False)
        new = fitted.member.scores(None, features[900:].astype("f4"), np.zeros((300, 1)))
        errors.append(np.std(new[:, 0] - truth[900:]))
        misses = fitted.held_out[:, 0] - truth[folds.tested]
        assert abs(np.corrcoef(misses, noise[folds.tested])[0, 1]) < 0.12
        assert fitted.member.n_stored_rows == 900
    assert errors[0] < 0.2 and errors[1] < 1.4 * errors[0]


def test_weights_undo_independent_errors_and_drop_a_useless_member():
    random = np.random.default_rng(0)
    y, *errors = random.normal(size=(4, 20_000))
    folds = folds_of(y[:, None], y)
    members = np.array([y + 0.1 * errors[0], y + 0.2 * errors[1], errors[2]])
    weights = member_weights(folds, list(members[:, folds.tested, None]))
    assert_allclose(weights, [0.8, 0.2, 0], atol=0.02)  # in proportion to the precisions


def test_under_a_time_a_lucky_level_earns_no_weight():
    random = np.random.default_rng(0)
    y, *errors = random.normal(size=(3, 3000))
    folds = folds_of(y[:, None], y)
    study = replace(folds.study, table=replace(folds.study.table, times=np.arange(3000.0)))
    folds = replace(folds, study=study, splits=study.splits(3, 0))
    members = np.array([y + 0.1 * errors[0] + 2, y + 0.3 * errors[1]])
    weights = member_weights(folds, list(members[:, folds.tested, None]))
    assert_allclose(weights, [0.9, 0.1], atol=0.04)  # in proportion to the precisions


def test_contributions_are_shapley_values_where_columns_interact_in_pairs():
    rows = np.random.default_rng(0).normal(size=(5, 4))
    typical = np.array([0.5, -1, 0, 2])

    def model(x):
        return x[..., 0] * x[..., 2] + np.sin(x[..., 1] + x[..., 2]) + x[..., 0] ** 2

    expected = np.zeros((5, 4))
    for order in permutations(range(4)):
        mixed = np.tile(typical, (5, 1))
        for column in order:
            before = model(mixed)
            mixed[:, column] = rows[:, column]
            expected[:, column] += (model(mixed) - before) / 24
    table = table_of(rows)
    parts = contributions(
        lambda mixed: model(np.column_stack(list(mixed.data.values())))[:, None],
        table,
        dict(zip(table.data, typical, strict=True)),
        [[name] for name in table.data],
    )
    assert_allclose(parts[:, :-1, 0], expected, atol=1e-12)
    assert_allclose(parts[:, -1, 0], model(typical))
