"""The fine surfaces that follow the pairs' products."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.metrics import r2_score

from hetmix.linear import OccurrenceRegressor


def test_a_map_with_many_hills_is_followed():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform(size=(4000, 3)), columns=["latitude", "longitude", "noise"])
    towns = random.uniform(size=(25, 2))
    squares = ((X.to_numpy()[:, None, :2] - towns) ** 2).sum(2)
    mean = np.exp(-squares / 0.004).sum(1)
    y = random.normal(mean, 0.1)
    model = OccurrenceRegressor(loss="squared").fit(X[:3000], y[:3000])
    assert model.interactions_[0] == ("latitude", "longitude")
    assert r2_score(mean[3000:], model.predict(X[3000:])) > 0.9
    assert_allclose(model.predict(X[:3000]).mean(), y[:3000].mean())


def test_more_than_twenty_pairs_are_fitted_unless_fewer_are_asked_for():
    random = np.random.default_rng(0)
    values = random.choice([-1.0, 1.0], (2000, 9))
    mean = values.sum(1) ** 2  # all 36 pairs, and no main effect
    X = pd.DataFrame(values).add_prefix("x")
    y = random.normal(mean, 2)
    model = OccurrenceRegressor().fit(X, y)
    assert len(model.interactions_) == 36 and r2_score(mean, model.predict(X)) > 0.95
    assert len(OccurrenceRegressor(interactions=5).fit(X, y).interactions_) == 5
