import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special
from sklearn.model_selection import GroupKFold, KFold

from hetmix import HetmixError, HetmixWarning, Schema
from hetmix._space.basis import model_space
from hetmix._table.target import with_outcome
from hetmix._table.training_data import fit_rows
from hetmix.linear import _training
from hetmix.linear._models import OccurrenceClassifier, OccurrenceRegressor
from hetmix.linear._path import Path
from hetmix.linear._penalties import GroupPenalty
from hetmix.linear._training import Training
from tests.tables import SIZES, planted

pytestmark = pytest.mark.usefixtures("no_warnings")


def visits(n_rows=2000, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "kg": random.uniform(40, 120, n_rows),
            "ward": random.choice(["a", "b", "c"], n_rows),
            "noise": random.normal(size=n_rows),
        }
    )
    score = abs(X["kg"] - 80) / 10 + X["ward"].map({"a": -1, "b": 0, "c": 1}) - 2
    return X, score.to_numpy(float), random


def summed_effects(model, X):
    """A row's score, read off the frames as a user would."""
    total = np.tile(model.intercept_, (len(X), 1))
    for name, frame in model.effects_.items():
        known, blank = frame[frame["value"].notna()], frame[frame["value"].isna()]
        for k, output in enumerate(frame.filter(regex="^effect")):
            if X[name].dtype.kind == "f":
                part = np.interp(X[name], known["value"], known[output])
            else:
                part = X[name].astype(object).map(known.set_index("value")[output].to_dict())
            total[:, k] += np.where(X[name].isna(), blank[output].sum(), part).astype(float)
    return total


def test_effects_recover_a_curve_and_levels_in_the_users_units():
    X, score, random = visits()
    model = OccurrenceRegressor().fit(X, 100 * (score + 0.2 * random.normal(size=2000)))
    assert list(model.effects_) == ["kg", "ward", "noise"]
    kg, ward = model.effects_["kg"], model.effects_["ward"]
    assert_allclose(kg["effect"], 10 * abs(kg["value"] - 80) - 200, atol=25)
    assert ward["value"].tolist() == ["a", "b", "c"]
    assert_allclose(ward["effect"], [-100, 0, 100], atol=5)
    assert_allclose(ward["share"], X["ward"].value_counts(normalize=True).sort_index())
    assert_allclose(model.feature_importances_, [115, 82, 0], atol=4)


def test_probabilities_are_near_the_true_ones():
    X, score, random = visits(6000)
    model = OccurrenceClassifier().fit(X, random.random(6000) < special.expit(score))
    assert np.abs(model.predict_proba(X)[:, 1] - special.expit(score)).mean() < 0.03


@pytest.mark.parametrize("classes", [None, 2, 3])
def test_effects_add_up_to_the_score(classes):
    X, group = planted(missing=0.1)
    if classes is None:
        model = OccurrenceRegressor(alpha=0.01, interactions=0).fit(X, group - 1)
    else:
        model = OccurrenceClassifier(alpha=0.01, interactions=0).fit(X, group % classes)
    expected = model.decision_function(X) if classes else model.predict(X)
    assert_allclose(summed_effects(model, X), expected.reshape(len(X), -1), atol=1e-9)
    assert_allclose(expected.mean(0), model.intercept_.squeeze(), atol=1e-9)
    assert model.effects_["size"]["value"].tolist()[:3] == SIZES
    assert all(frame["share"].sum() == pytest.approx(1) for frame in model.effects_.values())


def test_effects_are_for_the_positive_class():
    X, score, _ = visits(300)
    y = np.where(score > 0, "died", "lived")
    plain, flipped = (
        OccurrenceClassifier(alpha=0.05, schema=s).fit(X, y)
        for s in (None, {"positive_class": "died"})
    )
    assert_allclose(
        flipped.effects_["ward"]["effect_died"], -plain.effects_["ward"]["effect_lived"]
    )
    assert_allclose(flipped.predict_proba(X), plain.predict_proba(X))


def test_a_date_has_a_trend_and_cycles():
    days = pd.date_range("2020-01-01", periods=1000)
    y = 5.0 * (days.day_of_week == 6) + np.arange(1000) / 100
    effects = OccurrenceRegressor().fit(pd.DataFrame({"day": days}), y).effects_
    trend, week = effects["day"], effects["day (weekday)"]
    assert trend["value"].iloc[[0, -1]].tolist() == [days[0], days[-1]]
    assert_allclose(trend["effect"].iloc[[0, -1]], [-5, 5], atol=0.1)
    assert_allclose(week["effect"], 5 * (week["value"] == 7) - 5 / 7, atol=0.1)


def test_what_fitting_did_not_see_has_no_effect():
    X, score, _ = visits(300)
    schema = Schema(nominal={"ward": ["a", "b", "c", "declared"]})
    model = OccurrenceRegressor(schema=schema).fit(X[["ward"]], score)
    with pytest.warns(HetmixWarning, match="unseen levels in 1 row"):
        predicted = model.predict(pd.DataFrame({"ward": ["new", "declared", None]}))
    assert_allclose(predicted, score.mean())


@pytest.mark.parametrize("unit", [1e-9, 1e12, 1e200])
def test_the_targets_unit_does_not_matter(unit):
    X, score, random = visits(200)
    y = score + random.normal(size=200)
    expected = OccurrenceRegressor().fit(X, y).predict(X)
    assert_allclose(OccurrenceRegressor().fit(X, unit * y).predict(X) / unit, expected, atol=1e-5)


@pytest.mark.parametrize("route", ["sums", "sums of any splits", "rows"])
def test_held_out_losses_are_those_of_separate_fits(route, monkeypatch):
    X, score, random = visits(120)
    y, weights = score + random.normal(size=120), random.random(120)
    splits = list(KFold(3).split(X))
    if route == "rows":
        monkeypatch.setattr(_training, "_WIDEST_GRAM", 0)
    if route != "sums":
        splits = [(train[::2], test) for train, test in splits]
    rows = fit_rows(X, Schema(), weights)
    space, training = model_space(rows, 8), Training.of(*with_outcome(rows, y))
    path = Path(training, space, GroupPenalty(), splits, 1e-6, 100)
    Z, errors = np.column_stack([np.ones(120), space.transform(rows.tables.first())]), np.zeros(120)
    for train, test in splits:
        root = np.sqrt(weights[train])
        errors[test] = (
            y[test] - Z[test] @ np.linalg.lstsq(Z[train] * root[:, None], y[train] * root)[0]
        )
    loss = path.validate(np.zeros(1), may_stop=False).losses[0] * training.scale**2
    assert loss == pytest.approx(np.average(errors**2, weights=weights) / 2, rel=1e-3)


def test_folds_keep_groups_together():
    random = np.random.default_rng(0)
    patient = np.arange(60).repeat(5)
    X, y = pd.DataFrame({"patient": pd.Categorical(patient)}), random.normal(size=60)[patient]
    y += 0.01 * random.normal(size=300)  # exact copies would be kept together anyway
    assert OccurrenceRegressor().fit(X, y).score(X, y) > 0.9
    grouped = OccurrenceRegressor(schema={"group": "patient", "nominal": ["patient"]})
    assert grouped.fit(X, y).score(X, y) < 0.2


def test_a_columns_weight_divides_its_penalty():
    X, score, _ = visits(200)
    weighted = OccurrenceRegressor(GroupPenalty(), alpha=0.2, column_weights={"kg": 4}).fit(
        X, score
    )
    expected = OccurrenceRegressor(GroupPenalty([["kg"]], weights=[0.25]), alpha=0.2).fit(X, score)
    assert_allclose(weighted.predict(X), expected.predict(X), atol=1e-5)


def test_degenerate_tables_give_the_constant_prediction():
    X, score, _ = visits(30)
    assert_allclose(OccurrenceRegressor().fit(X, np.full(30, 7.0)).predict(X), 7)
    constant = pd.DataFrame({"one": np.ones(30)})
    assert_allclose(OccurrenceRegressor().fit(constant, score).predict(constant), score.mean())
    model = OccurrenceClassifier().fit(constant, np.arange(30) % 3 == 0)
    assert_allclose(model.predict_proba(constant)[:, 1], 1 / 3)


def test_a_class_of_one_row_is_harmless():
    X, group = planted()
    y = np.where(np.arange(len(X)) == 0, 9, group)
    assert OccurrenceClassifier().fit(X, y).score(X, y) > 0.98
    with pytest.raises(HetmixError, match="one class"):
        OccurrenceClassifier().fit(X, y, sample_weight=y == 1)


@pytest.mark.parametrize("estimator", [OccurrenceClassifier, OccurrenceRegressor])
def test_splits_may_be_masks(estimator):
    X = visits(200)[0]
    y, is_test = (X["kg"] > 80).astype(int), (X["noise"] > 0).to_numpy()
    by_mask = estimator(cv=[(~is_test, is_test)]).fit(X, y)
    by_position = estimator(cv=[(np.flatnonzero(~is_test), np.flatnonzero(is_test))]).fit(X, y)
    assert by_mask.alpha_ == by_position.alpha_
    assert by_mask.feature_importances_[0] > 0


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        ([], "holds no split"),
        ([1, 2], "cannot split the rows"),
        (GroupKFold(2), "schema's group"),
        ([([0, 1], [50])], "from 0 to 49"),
        ([([0, 1], [-1])], "from 0 to 49"),
        ([([0.5], [1])], "from 0 to 49"),
        ([([True], [False])], "mask of all 50"),
    ],
)
def test_bad_splits_are_refused(cv, message):
    X = visits(50)[0]
    with pytest.raises(HetmixError, match=message):
        OccurrenceRegressor(cv=cv).fit(X, X["kg"])


def test_folds_that_can_judge_nothing_are_reported():
    X = visits(50)[0]
    with pytest.warns(HetmixWarning, match="strongest penalty is used"):
        OccurrenceClassifier(schema={"group": "ward"}).fit(X, X["ward"])


def test_an_identifier_is_not_learned_as_classes():
    with pytest.raises(HetmixError, match="750 classes in 1,500 rows"):
        OccurrenceClassifier().fit(visits(1500)[0], np.arange(1500) // 2)
