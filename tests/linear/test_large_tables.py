"""What only a tall table meets, with the limits lowered so that small ones do."""

import numpy as np
import pandas as pd
import pytest

from hetmix._schema import Schema
from hetmix._table import fit_rows, with_outcome
from hetmix.linear import OccurrenceClassifier, OccurrenceRegressor, Training, _training
from hetmix.linear._curves import smooth_space
from hetmix.linear._solver import design
from hetmix.linear._solver.objectives import _drawn_by_size

N_ROWS = 12_000


@pytest.fixture
def samples_early(monkeypatch):
    monkeypatch.setattr(_training, "_MIN_TUNED", 1500)
    monkeypatch.setattr(_training, "_TUNED_PER_WEIGHT", 5)


def planted(seed, n_rows=N_ROWS):
    random = np.random.default_rng(seed)
    level = random.integers(40, size=n_rows)
    X = pd.DataFrame({"x": random.normal(size=n_rows), "shop": [f"s{i}" for i in level]})
    return X, np.sin(2 * X["x"].to_numpy()) + 0.3 * np.cos(level), random


def tuning_rows(X, y, task, **schema):
    training = Training.of(*with_outcome(fit_rows(X, Schema(**schema)), y, task))
    return training.tuning_rows(lambda: 10, 0)


def test_a_model_tuned_on_a_sample_is_as_good_as_one_tuned_on_all_rows(samples_early):
    X, logit, random = planted(0)
    y = logit + random.logistic(size=N_ROWS) > 0
    new, truth, _ = planted(1)
    sampled, whole = (OccurrenceClassifier(cv=cv).fit(X, y) for cv in ("auto", 5))
    errors = [np.mean((model.decision_function(new) - truth) ** 2) for model in (sampled, whole)]
    assert tuning_rows(X, y, "classification") is not None
    assert errors[0] < 1.2 * errors[1]


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_the_final_fit_uses_all_rows(samples_early, loss):
    X, log_mean, random = planted(2)
    y = random.poisson(np.exp(log_mean))
    model = OccurrenceRegressor(loss=loss, interactions=0).fit(X, y)
    direct = OccurrenceRegressor(loss=loss, interactions=0, alpha=model.alpha_, cv=None).fit(X, y)
    np.testing.assert_allclose(model.predict(X), direct.predict(X), atol=1e-4)


def test_intervals_from_the_sample_cover(samples_early):
    X, mean, random = planted(3)
    model = OccurrenceRegressor().fit(X, mean + random.normal(size=N_ROWS))
    new, mean, random = planted(4)
    y = mean + random.normal(size=N_ROWS)
    low, high = model.predict_interval(new).T
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.025)


def test_the_sample_keeps_groups_whole(samples_early):
    X, y, _ = planted(5)
    X["person"] = np.arange(N_ROWS) // 3
    rows = tuning_rows(X, y, "regression", group="person")
    assert set(X["person"].iloc[rows].value_counts()) == {3}


def test_rows_in_time_or_with_a_rare_class_are_not_sampled(samples_early):
    X, y, random = planted(6)
    assert tuning_rows(X.assign(day=np.arange(N_ROWS)), y, "regression", time="day") is None
    classes = random.choice(3, N_ROWS, p=[0.5, 0.495, 0.005])
    assert tuning_rows(X, classes, "classification") is None


def test_a_design_in_pieces_is_the_dense_matrix(monkeypatch):
    monkeypatch.setattr(design, "_ROWS_LOCATED", 64)
    monkeypatch.setattr(design, "_ROWS_PER_THREAD", 90)
    X, _, random = planted(7, 500)
    rows = fit_rows(X.assign(flag=X["x"] > 0), Schema())
    space = smooth_space(rows, 12)
    dense = np.column_stack([np.ones(500), space.transform(rows.tables.whole())])
    pieces = design.Design.of(space, rows.tables.whole())
    theta = random.normal(size=(dense.shape[1], 2))
    values = random.random((500, 2))
    np.testing.assert_allclose(pieces.times(theta), dense @ theta, atol=1e-9)
    np.testing.assert_allclose(pieces.transposed_times(values), dense.T @ values, atol=1e-9)
    weights = values[:, 0].copy()
    np.testing.assert_allclose(pieces.gram(weights), dense.T * weights @ dense, atol=1e-9)


def test_rows_drawn_by_size_estimate_a_weighted_sum():
    random = np.random.default_rng(0)
    sizes = random.exponential(size=20_000) ** 3 * (random.random(20_000) < 0.8)
    values = random.normal(5, 1, 20_000)
    drawn, factors = _drawn_by_size(sizes, 2000)
    assert len(drawn) <= 2000
    assert sizes[drawn] @ factors == pytest.approx(sizes.sum())
    assert (sizes * values)[drawn] @ factors == pytest.approx(sizes @ values, rel=0.02)
