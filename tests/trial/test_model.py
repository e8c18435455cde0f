import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

import hetmix
from hetmix import HetmixError, HetmixWarning
from hetmix.encode import OccurrenceEncoder
from hetmix.trial import TrialModel


def trial(n_rows=2000, seed=0, arms=("placebo", "drug")):
    """Pain rises with age. The drug lowers it by 1.5, but only for people with the marker."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": random.uniform(20, 90, n_rows),
            "marker": random.choice(["absent", "present"], n_rows, p=[0.6, 0.4]),
            "noise": random.normal(size=n_rows),
            "arm": random.choice(arms, n_rows),
        }
    )
    effect = -1.5 * (X["marker"] == "present")
    return X, X["age"] / 10 + effect * (X["arm"] == "drug") + random.normal(size=n_rows), effect


def fit(X, y, estimator=None, **options):
    return TrialModel(estimator, **{"treatment": "arm", "random_state": 0, **options}).fit(X, y)


def test_a_planted_subgroup_is_found(no_warnings):
    X, y, effect = trial()
    model = fit(X, y)
    line = model.effects_.loc["drug"]
    assert model.arms_ == ["placebo", "drug"]
    assert line["low"] < effect.mean() < line["high"] < 0
    assert line["varies"] and line["p_varies"] < 1e-6
    new, _, truth = trial(500, seed=1)
    new = new.drop(columns="arm").set_axis(new.index + 7)
    assert model.predict_effect(new).index.equals(new.index)
    assert np.abs(model.predict_effect(new)["drug"].to_numpy() - truth).mean() < 0.2
    assert np.abs(model.predict(new)["placebo"] - new["age"] / 10).mean() < 0.2
    thirds = model.subgroups_.set_index("third")
    assert thirds["high"]["lowest"] < -1 and thirds["low"]["highest"] > -0.5


def test_one_effect_for_all_is_not_taken_for_a_subgroup():
    X, y, _ = trial(arms=("placebo", "pill"))
    model = fit(X, y + 0.5 * (X["arm"] == "pill"))
    assert model.effect_estimators_ == {}
    assert_allclose(model.predict_effect(X), model.effects_["effect"]["pill"])
    assert model.effects_["effect"]["pill"] == pytest.approx(0.5, abs=0.12)


@pytest.mark.slow
def test_a_shuffled_treatment_shows_nothing():
    X, y, _ = trial(300)
    lines = pd.concat(
        fit(X.assign(arm=np.random.default_rng(seed).permutation(X["arm"])), y, cv=3).effects_
        for seed in range(20)
    )
    assert lines["varies"].sum() <= 3 and (lines["p_value"] < 0.05).sum() <= 3


@pytest.mark.parametrize(("inner_seed", "used"), [(None, 5), (0, 5), (3, 3)])
def test_an_open_seed_is_the_trial_s(inner_seed, used):
    X, y, _ = trial(200)
    tree = DecisionTreeRegressor(max_depth=2, random_state=inner_seed)
    model = fit(X, y, make_pipeline(OccurrenceEncoder(), tree), cv=2, random_state=5)
    assert (model.estimator_[-1].random_state, tree.random_state) == (used, inner_seed)


def test_events_give_risks():
    X, pain, _ = trial(3000)
    y = np.where(pain > 7, "severe", np.where(pain > 4, "some", "little"))
    model = fit(X, y, schema={"positive_class": "severe"})
    risks, observed = model.predict(X), pd.Series(y == "severe").groupby(X["arm"]).mean()
    assert model.positive_class_ == "severe" and ((risks >= 0) & (risks <= 1)).all(axis=None)
    assert_allclose(risks.mean()[observed.index], observed, atol=0.03)
    assert model.effects_["high"]["drug"] < 0


def test_three_arms():
    X, y, _ = trial(3000, arms=("usual care", "drug", "diet"))
    model = fit(X, y)
    assert list(model.predict(X)) == ["usual care", "diet", "drug"]
    assert model.effects_["varies"].to_dict() == {"diet": False, "drug": True}
    assert model.effects_["low"]["diet"] < 0 < model.effects_["high"]["diet"]


@pytest.mark.parametrize("last", [LinearRegression(), LogisticRegression()])
def test_foreign_estimators(last):
    def pipeline(last):
        columns = make_column_transformer((OneHotEncoder(), ["marker"]), remainder="passthrough")
        return make_pipeline(columns, last)

    X, y, _ = trial()
    y = y if isinstance(last, LinearRegression) else y > 5
    model = fit(X, y, pipeline(last), effect_estimator=pipeline(DecisionTreeRegressor(max_depth=2)))
    assert list(model.estimator_.feature_names_in_) == ["age", "marker", "noise"]
    effects = model.predict_effect(X)["drug"].groupby(X["marker"]).mean()
    assert effects["present"] < 2 * effects["absent"] and effects["present"] < -0.1


def test_post_treatment_columns_are_never_used():
    X, y, _ = trial(600)
    later = X.assign(day7=y + 3 * (X["arm"] == "drug"))
    model = fit(later, y, schema={"post_treatment": ["day7"]})
    pd.testing.assert_frame_equal(model.predict(X), fit(X, y).predict(X))
    with pytest.warns(HetmixWarning, match='arms differ in "day7"'):
        fit(later, y)


def test_repeated_rows_of_a_patient_add_no_evidence():
    X, y, _ = trial(300)
    once = fit(X, y, cv=3).effects_.loc["drug"]
    rows = X.index.repeat(5)
    repeated = X.loc[rows].assign(patient=rows)
    grouped = fit(repeated, y[rows], cv=3, schema={"group": "patient"}).effects_.loc["drug"]
    assert grouped["high"] - grouped["low"] == pytest.approx(once["high"] - once["low"], rel=0.15)


def test_the_control_is_named_or_its_guess_is_reported():
    X, y, _ = trial(300, arms=("drug", "tea"))
    with pytest.warns(HetmixWarning, match='"drug" is taken as the control'):
        guessed = fit(X, y).effects_["effect"]["tea"]
    assert fit(X, y, schema={"control": "tea"}).effects_["effect"]["drug"] == pytest.approx(
        -guessed
    )


def test_rows_without_an_arm_are_left_out():
    X, y, _ = trial(300)
    with pytest.warns(HetmixWarning, match="missing in 20 rows"):
        model = fit(X.assign(arm=X["arm"].mask(X.index < 20)), y)
    pd.testing.assert_frame_equal(model.effects_, fit(X[20:], y[20:]).effects_)


def test_a_saved_model_applies_to_new_people(hetmix_command):
    X, y, _ = trial(1000)
    model = fit(X, y)
    hetmix.save(model, "trial.hetmix")
    pd.testing.assert_frame_equal(hetmix.load("trial.hetmix").effects_, model.effects_)
    X.drop(columns="arm").to_csv("new.csv", index=False)
    hetmix_command("apply", "trial.hetmix", "new.csv", "-o", "out.csv")
    assert_allclose(pd.read_csv("out.csv")[["outcome_placebo", "outcome_drug"]], model.predict(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"treatment": None}, "needs the column that holds the arm"),
        ({"treatment": "amr"}, 'Did you mean "arm"'),
        ({"treatment": "age"}, "1 to 20 arms"),
        ({"schema": {"control": "sugar"}}, "not an arm"),
        ({"schema": {"treatment": "marker"}}, "but the schema's is"),
        ({"schema": {"weight": "age", "weight_kind": "frequency"}}, "whole numbers"),
        ({"schema": {"observational": True}}, "--baseline"),
        ({"estimator": SVC()}, "predict_proba"),
        ({"effect_estimator": LogisticRegression()}, "must be a regressor"),
    ],
)
def test_bad_input(options, message):
    X, y, _ = trial(100)
    with pytest.raises(HetmixError, match=message):
        fit(X, y, **options)


@pytest.mark.parametrize("kind", ["number", "threshold", "labels"])
def test_an_outcome_left_among_the_columns_is_named(kind):
    X, y, _ = trial(200)
    left = np.where(y > 5, "high", "low") if kind == "labels" else y
    with pytest.warns(HetmixWarning, match='follows exactly from "pain"'):
        fit(X.assign(pain=left), y if kind == "number" else y > 5, cv=2)


def test_a_misspelt_post_treatment_column_is_named():
    X, y, _ = trial(200)
    with pytest.warns(HetmixWarning, match='no column "Markers".*If "marker" was meant'):
        fit(X, y, schema={"post_treatment": ["Markers"]}, cv=2)


def test_an_estimator_that_needs_numbers_is_told_the_way_out():
    X, y, _ = trial(200)
    with pytest.raises(HetmixError, match=r"LinearRegression failed.*OccurrenceEncoder"):
        fit(X, y, LinearRegression())
    model = fit(X, y, make_pipeline(OccurrenceEncoder(), LinearRegression()), cv=2)
    assert model.effects_.loc["drug", "effect"] < 0
