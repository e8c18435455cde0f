"""Log links, ordered classes, bands and importances."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss, mean_poisson_deviance, r2_score

import hetmix
from benchmarks._planted_outcomes import claims, customers, rating, spending
from hetmix import HetmixError, HetmixWarning, plot
from hetmix.linear import OccurrenceClassifier, OccurrenceRegressor
from hetmix.linear._solver.log_link import LOG_LINKS
from hetmix.linear._solver.ordinal import CumulativeLogit

UNPENALISED = {"alpha": 0, "n_bins": 1, "cv": None}


def numbers(n_rows=600, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.normal(size=(n_rows, 3)), columns=list("abc")), random


@pytest.mark.parametrize("name", [*LOG_LINKS, "ordinal"])
def test_slopes_and_curvatures_are_the_derivatives(name):
    random = np.random.default_rng(0)
    if name == "ordinal":
        loss = CumulativeLogit(random.integers(4, size=50), np.array([-1.5, 0, 0.4]))
    else:
        loss = LOG_LINKS[name](random.poisson(1.0, 50) + 0.5 * (name == "gamma"))
    eta = random.normal(size=(50, 1))
    (lower, left), (_, slopes), (upper, right) = (loss.evaluate(eta + h) for h in (-1e-5, 0, 1e-5))
    assert_allclose(slopes[:, 0], (upper - lower) / 2e-5, atol=1e-7)
    assert_allclose(loss.curvature(slopes), (right - left)[:, 0] / 2e-5, atol=1e-7)


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_without_a_penalty_a_log_link_is_statsmodels_glm(loss, power):
    sm = pytest.importorskip("statsmodels.api")
    X, random = numbers()
    y = random.gamma(2, np.exp(1 + 0.5 * X["a"] - 0.3 * X["b"]))
    predicted = OccurrenceRegressor(loss=loss, **UNPENALISED).fit(X, y).predict(X)
    family = sm.families.Tweedie(var_power=power)
    expected = sm.GLM(y, sm.add_constant(X), family=family).fit().predict()
    assert_allclose(predicted, expected * y.sum() / expected.sum(), rtol=1e-5)


def test_an_exposure_is_statsmodels_offset():
    sm = pytest.importorskip("statsmodels.api")
    X, random = numbers()
    years = random.uniform(0.1, 2, len(X))
    y = random.poisson(years * np.exp(0.5 * X["a"]))
    model = OccurrenceRegressor(schema={"exposure": "years"}, **UNPENALISED)
    predicted = model.fit(X.assign(years=years), y).predict(X.assign(years=years))
    glm = sm.GLM(y, sm.add_constant(X), family=sm.families.Poisson(), exposure=years)
    assert_allclose(predicted, glm.fit().fittedvalues, rtol=1e-5)

    with pytest.warns(HetmixWarning, match="for one unit"):
        assert_allclose(model.predict(X), predicted / years)
    with pytest.raises(HetmixError, match=r'Row 0 .* "years": an exposure must be'):
        model.predict(X.assign(years=-years))
    with pytest.raises(HetmixError, match='no column "years"'):
        model.fit(X, y)


def test_without_a_penalty_ordered_classes_are_statsmodels_ordered_logit():
    ordinal = pytest.importorskip("statsmodels.miscmodels.ordinal_model")
    X, random = numbers()
    ranks = rating(random, 2 * X["a"] - X["b"], 3)
    y = np.array(["low", "medium", "high"])[ranks]
    model = OccurrenceClassifier(schema={"task": "ordinal"}, **UNPENALISED).fit(X, y)
    fitted = ordinal.OrderedModel(ranks, X, distr="logit").fit(method="newton", disp=False)
    assert model.classes_.tolist() == ["high", "low", "medium"]
    assert_allclose(model.predict_proba(X), fitted.predict()[:, [2, 0, 1]], atol=1e-5)


def test_a_rating_has_one_effect_and_is_predicted_better_than_as_classes(tmp_path):
    X, random = numbers(4400)
    y = rating(random, 1.5 * X["a"] + np.sin(2 * X["b"]), 11)
    ordered = OccurrenceClassifier(schema={"task": "ordinal"}).fit(X[:400], y[:400])
    unordered = OccurrenceClassifier().fit(X[:400], y[:400])
    probabilities = ordered.predict_proba(X[400:])
    assert log_loss(y[400:], probabilities) < log_loss(y[400:], unordered.predict_proba(X[400:]))
    assert ordered.effects_["a"].columns.tolist() == ["value", "effect", "share", "low", "high"]
    odds = probabilities[:, 1:].sum(1) / probabilities[:, 0]
    assert_allclose(ordered.explain(X[400:]).sum(axis=1) - ordered.thresholds_[0], np.log(odds))
    hetmix.save(ordered, tmp_path / "m.hetmix")
    assert_allclose(hetmix.load(tmp_path / "m.hetmix").predict_proba(X[400:]), probabilities)


def test_claims_are_a_rate_whose_total_is_right():
    random = np.random.default_rng(0)
    train, test = claims(random), claims(random, 60_000)
    model = OccurrenceRegressor(schema={"exposure": "years"})
    predicted = model.fit(train.drop(columns="claims"), train["claims"]).predict(test)
    assert model.loss_ == "poisson" and model.features_ == ["age", "area", "value"]
    assert model.predict(train).sum() == pytest.approx(train["claims"].sum())
    assert predicted.sum() == pytest.approx(test["claims"].sum(), rel=0.05)
    one_rate = test["years"] * predicted.sum() / test["years"].sum()
    deviances = [mean_poisson_deviance(test["claims"], p) for p in (predicted, one_rate)]
    assert deviances[0] < deviances[1]
    assert_allclose(model.explain(test).sum(axis=1), predicted)
    low, high = model.predict_interval(test).T
    assert (low == 0).all() and (test["claims"] <= high).mean() > 0.89


def test_spending_multiplies_and_stays_in_range(tmp_path):
    random = np.random.default_rng(0)
    X, y, _ = spending(random)
    new, new_y, _ = spending(random)
    hetmix.save(OccurrenceRegressor().fit(X, y), tmp_path / "m.hetmix")
    model = hetmix.load(tmp_path / "m.hetmix")
    predicted = model.predict(new)
    low, high = model.predict_interval(new).T
    assert model.loss_ == "tweedie"
    assert predicted.min() > 0 and low.min() >= 0
    assert np.mean((low <= new_y) & (new_y <= high)) == pytest.approx(0.9, abs=0.02)
    assert_allclose(model.explain(new).sum(axis=1), predicted)
    assert model.predict(X).sum() == pytest.approx(y.sum())
    assert model.importances_.index[:2].tolist() == ["x0", "x1"]


@pytest.mark.slow
def test_the_true_means_of_spending_are_found():
    scores = []
    for random in map(np.random.default_rng, range(20)):
        X, y, _ = spending(random)
        new, _, means = spending(random)
        scores.append(r2_score(means, OccurrenceRegressor(intervals=False).fit(X, y).predict(new)))
    assert np.mean(scores) > 0.94


@pytest.mark.parametrize("seed", range(3))
def test_auto_takes_a_log_link_only_where_effects_multiply(seed):
    X, random = numbers(seed=seed)
    total = X["a"] + X["b"]
    assert OccurrenceRegressor().fit(X, random.normal(10 + total)).loss_ == "squared"
    assert OccurrenceRegressor().fit(X, random.gamma(9, np.exp(total / 2))).loss_ == "gamma"
    assert OccurrenceRegressor().fit(X, random.poisson(np.exp(total / 2))).loss_ == "poisson"


def test_added_effects_stop_at_zero_and_still_add_up():
    X = pd.DataFrame({"a": [1, 1, 0] * 20, "b": [1, 0, 1] * 20})
    y = 10 * X["a"] + 10 * X["b"] - 9
    new = pd.DataFrame({"a": [0], "b": [0]})
    plain = OccurrenceRegressor(loss="squared", alpha=1e-4, cv=None).fit(X, y)
    assert plain.predict(new)[0] == pytest.approx(-9, abs=0.01)
    model = OccurrenceRegressor(alpha=1e-4, cv=None).fit(X, y)
    assert model.predict(new)[0] == 0
    assert model.explain(new).sum(axis=1)[0] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    ("loss", "least", "message"),
    [("poisson", -1, "at least 0"), ("gamma", 0, 'Use loss="tweedie"'), ("huber", 1, "loss")],
)
def test_a_loss_that_does_not_suit_y_is_refused(loss, least, message):
    with pytest.raises(HetmixError, match=message):
        OccurrenceRegressor(loss=loss).fit(numbers(40)[0], least + np.arange(40))


def test_the_band_of_a_clear_effect_is_the_textbook_interval():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"arm": ["a", "b"] * 500})
    y = 2 * (X["arm"] == "b") + random.normal(0, 3, 1000)
    band = OccurrenceRegressor().fit(X, y).effects_["arm"]
    assert_allclose(band["high"] - band["low"], 2 * 1.96 * 3 / np.sqrt(1000), rtol=0.1)


def test_groups_widen_a_band():
    random = np.random.default_rng(0)
    patient = np.arange(1000) // 10
    X = pd.DataFrame({"x": random.normal(size=100)[patient] > 0, "patient": patient})
    y = 9 * X["x"] + random.normal(size=100)[patient] + random.normal(0, 0.1, 1000)
    band = OccurrenceRegressor(schema={"group": "patient"}).fit(X, y).effects_["x"]
    assert_allclose(band["high"] - band["low"], 2 * 1.96 / np.sqrt(100), rtol=0.3)


@pytest.mark.parametrize("task", ["regression", "count", "binary"])
def test_bands_cover_a_planted_curve(task):
    covered = []
    for random in map(np.random.default_rng, range(6)):
        X = customers(random, 1000)
        scores = np.sin(1.5 * X["x0"])
        if task == "binary":
            model = OccurrenceClassifier().fit(X, scores + random.logistic(size=1000) > 0)
        else:
            y = random.normal(scores) if task == "regression" else random.poisson(np.exp(scores))
            model = OccurrenceRegressor(schema={"task": task}, intervals=False).fit(X, y)
        band = model.effects_["x0"]
        truth = np.sin(1.5 * band["value"]) - scores.mean()
        covered += list(truth.between(band["low"], band["high"]))
    assert np.mean(covered) >= 0.9


def test_each_class_has_a_band_which_the_plot_draws():
    X, random = numbers()
    X["ward"] = random.choice(["x", "y"], len(X))
    model = OccurrenceClassifier().fit(X, rating(random, X["a"], 3))
    for frame in (model.effects_[name] for name in X):
        assert (frame["low_2"] < frame["effect_2"]).all()
        assert (frame["effect_2"] < frame["high_2"]).all()
    for name in ("a", "ward"):
        frame = model.effects_[name]
        banded, bare = (
            plot.effect({name: shown}, name, ax=Figure().add_subplot())
            for shown in (frame, frame.filter(regex="^(value|effect|share)"))
        )
        assert len(banded.collections) == len(bare.collections) + 3


def test_a_product_of_effects_stays_near_the_targets_that_were_seen():
    random = np.random.default_rng(0)
    X = pd.DataFrame(np.eye(6)[random.integers(6, size=900)], columns=list("abcdef"))
    X *= random.random((900, 1)) < 0.5
    y = random.poisson(np.exp(3 * X.sum(axis=1)))
    model = OccurrenceRegressor(loss="poisson", interactions=0).fit(X, y)
    new = pd.concat([X[:5], X[:1] * 0 + 1])
    predicted = model.predict(new)
    assert predicted[-1] == pytest.approx(2 * y.max())
    np.testing.assert_allclose(model.explain(new).sum(axis=1), predicted)
