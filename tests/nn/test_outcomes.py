"""The networks on counts, amounts and ratings."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import r2_score

import hetmix
from benchmarks._planted_outcomes import customers, rating
from hetmix.nn import HetMLPClassifier, HetMLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
SMALL = {"hidden_layer_sizes": (16,), "max_iter": 15}


@pytest.mark.parametrize("task", ["count", "amount"])
def test_a_rate_is_learned_and_multiplied_by_the_exposure(task, tmp_path):
    random = np.random.default_rng(0)
    X = customers(random, 1600).assign(years=random.uniform(0.2, 2, 1600))
    means = X["years"] * np.exp(0.6 * X["x0"])
    y = random.poisson(means)
    model = HetMLPRegressor(schema={"exposure": "years", "task": task}, **SMALL)
    validation = {"X_val": X[1200:], "y_val": y[1200:]} if task == "amount" else {}
    hetmix.save(model.fit(X[:1200], y[:1200], **validation), tmp_path / "m.hetmix")
    predicted = hetmix.load(tmp_path / "m.hetmix").predict(X)
    assert predicted.min() > 0 and r2_score(means[1200:], predicted[1200:]) > 0.9
    assert predicted[:1200].sum() == pytest.approx(y[:1200].sum())
    assert_allclose(model.predict(X.assign(years=2 * X["years"])), 2 * predicted)


def test_a_rating_gets_the_probabilities_of_its_cumulative_logit(tmp_path):
    random = np.random.default_rng(0)
    X = customers(random, 1200)
    y = np.array(["low", "medium", "high"])[rating(random, 2 * X["x0"], 3)]
    model = HetMLPClassifier(schema={"task": "ordinal"}, **SMALL).fit(X, y)
    hetmix.save(model, tmp_path / "m.hetmix")
    probabilities = hetmix.load(tmp_path / "m.hetmix").predict_proba(X)
    assert model.classes_.tolist() == ["high", "low", "medium"]
    assert_allclose(probabilities.sum(1), 1)
    assert np.abs(probabilities[:, 0] - expit(2 * X["x0"] - 2.5)).mean() < 0.04
