"""Pairs of columns, explanations and intervals."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.interpolate import RegularGridInterpolator

import hetmix
from benchmarks._planted import mixed
from benchmarks._planted_targets import exclusive_or
from hetmix import HetmixError, HetmixWarning, plot
from hetmix.linear import OccurrenceClassifier, OccurrenceRegressor
from tests.tables import planted

pytestmark = pytest.mark.usefixtures("no_warnings")


def with_product(n_rows, seed=0):
    random = np.random.default_rng(seed)
    X = mixed(random.normal(size=(n_rows, 6)))
    return X, random.normal(X["x0"] * X["x2"] + X["x4"], 0.5)


@pytest.fixture(scope="module")
def model():
    return OccurrenceRegressor().fit(*with_product(1000))


def test_a_product_is_found_and_its_table_gives_its_contribution(model):
    X, y = with_product(300, 1)
    assert model.interactions_[0] == ("x0", "x2") and model.score(X, y) > 0.82
    grid = model.effects_["x0 × x2"].pivot(index="value_1", columns="value_2", values="effect")
    knots = grid.index.to_numpy(), grid.columns.to_numpy()
    points = X[["x0", "x2"]].clip([k[0] for k in knots], [k[-1] for k in knots])
    expected = RegularGridInterpolator(knots, grid.to_numpy())(points)
    assert_allclose(model.explain(X)["x0 × x2"], expected, atol=1e-9)
    assert model.effects_["x0 × x2"]["share"].sum() == pytest.approx(1)


def test_columns_without_an_effect_of_their_own_are_paired():
    model = OccurrenceClassifier().fit(*exclusive_or(np.random.default_rng(0)))
    assert model.interactions_[0] == ("x0", "x4")
    assert model.score(*exclusive_or(np.random.default_rng(1))) > 0.88
    assert set(np.argsort(model.feature_importances_)[-2:]) == {0, 4}


def test_an_additive_truth_seldom_gets_a_pair():
    n_paired = 0
    for seed in range(10):
        X = with_product(300, seed)[0]
        y = np.random.default_rng([seed, 1]).normal(abs(X["x0"]) + X["x2"])
        n_paired += bool(OccurrenceRegressor().fit(X, y).interactions_)
    assert n_paired <= 2


def test_pairs_can_be_named_or_turned_off():
    X, y = with_product(300)
    assert OccurrenceRegressor(interactions=0).fit(X, y).interactions_ == []
    named = OccurrenceRegressor(interactions=[("x4", "x1")]).fit(X, y)
    assert named.interactions_ == [("x1", "x4")]
    for bad, message in ([("x0", "x9")], "not a feature"), (["x0"], "list pairs"), (-1, "from 0"):
        with pytest.raises(HetmixError, match=message):
            OccurrenceRegressor(interactions=bad).fit(X, y)


@pytest.mark.parametrize("n_classes", [None, 2, 3])
def test_explanations_add_up(n_classes, tmp_path):
    X, group = planted(missing=0.1)
    X = X.set_axis(X.index + 7)
    kind = OccurrenceClassifier if n_classes else OccurrenceRegressor
    model = kind(interactions=[("age", "city"), ("size", "income")]).fit(
        X, group % n_classes if n_classes else group % 3 - 1
    )
    hetmix.save(model, tmp_path / "m.hetmix")
    parts = hetmix.load(tmp_path / "m.hetmix").explain(X)
    sums = parts.T.groupby(level=0).sum().T if n_classes == 3 else parts.sum(axis=1)
    assert_allclose(sums, model.decision_function(X) if n_classes else model.predict(X), atol=1e-9)
    assert parts.index.equals(X.index) and len(model.interactions_) == 2
    assert_allclose(parts.filter(like="×").mean(), 0, atol=1e-9)
    for name in model.effects_:
        assert plot.effect(model, name, ax=Figure().add_subplot()).lines


def test_a_curve_is_smooth_where_skewed_values_are_dense():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"income": random.lognormal(size=2000)})
    curve = OccurrenceRegressor().fit(X, random.normal(X["income"])).effects_["income"]
    assert np.abs(np.diff(curve["effect"])).sum() < 1.05 * np.ptp(curve["effect"])


def test_intervals_cover_and_follow_a_column_that_moves_only_the_noise():
    random = np.random.default_rng(0)
    X = mixed(random.normal(size=(6000, 4)))
    noise = np.exp(0.6 * X["x2"])
    y = random.normal(X["x0"], noise)
    model = OccurrenceRegressor().fit(X[:2000], y[:2000])
    for coverage in (0.5, 0.9):
        low, high = model.predict_interval(X, coverage)[2000:].T
        is_inside = (low <= y[2000:]) & (y[2000:] <= high)
        assert is_inside.mean() == pytest.approx(coverage, abs=0.03)
    assert is_inside[noise[2000:] > 1.7].mean() > 0.85
    assert np.corrcoef(high - low, noise[2000:])[0, 1] > 0.9


def test_intervals_are_for_new_groups():
    random, who = np.random.default_rng(0), np.arange(400).repeat(8)
    X = pd.DataFrame(random.normal(size=(400, 5))[who]).add_prefix("trait").assign(who=who)
    y, is_old = random.normal(random.normal(size=400)[who], 0.1), who < 60

    def coverage(**schema):
        model = OccurrenceRegressor(schema=schema).fit(X[is_old], y[is_old])
        low, high = model.predict_interval(X).T
        return ((low <= y) & (y <= high))[~is_old].mean()

    assert coverage(group="who") > 0.84 and coverage(ignore=["who"]) < 0.6


def test_too_few_rows_give_no_false_promise(model):
    X, y = with_product(8)
    assert np.isinf(OccurrenceRegressor().fit(X, y).predict_interval(X)).all()
    with pytest.raises(HetmixError, match="held-out rows"):
        OccurrenceRegressor(alpha=0.1, cv=None).fit(X, y).predict_interval(X)
    with pytest.raises(HetmixError, match="coverage"):
        model.predict_interval(X, 90)


def test_a_named_pair_that_cannot_be_fitted_is_reported():
    X, y = with_product(60)
    model = OccurrenceRegressor(alpha=0.1, interactions=[("x0", "flat")])
    with pytest.warns(HetmixWarning, match='"x0" and "flat" is left out'):
        assert model.fit(X.assign(flat=1.0), y).interactions_ == []


def test_flags_that_are_never_both_set_make_no_pair():
    random = np.random.default_rng(0)
    X = pd.DataFrame(np.eye(12)[random.integers(12, size=900), :6], columns=list("abcdef"))
    y = random.poisson(np.exp(3 * X.sum(axis=1)))
    assert OccurrenceRegressor(loss="poisson").fit(X, y).interactions_ == []
