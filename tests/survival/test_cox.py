import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from numpy.testing import assert_allclose
from sklearn.model_selection import StratifiedKFold, cross_val_score

import hetmix
from hetmix import HetmixError, HetmixWarning
from hetmix._table import RiskSets, censored_times
from hetmix.linear import Cox, OccurrenceRegressor
from hetmix.select import StructureSelector
from hetmix.survival import OccurrenceCox
from tests.survival.test_curves import records, study


def curved(n_rows=1200, seed=0):
    """The hazard is highest at both ends of the dose, and doubles in the late stage."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(-1, 1, (n_rows, 3)), columns=["dose", "noise", "other"])
    X["stage"] = random.choice(["early", "late"], n_rows)
    risk = 2 * X["dose"] ** 2 + np.log(2) * (X["stage"] == "late")
    times, ends = random.exponential(np.exp(-risk)), random.uniform(0, 1.5, n_rows)
    return X.assign(status=(times < ends) * 1, time=np.minimum(times, ends)), risk


@pytest.mark.parametrize("step", [2.0, 1e-6])
def test_without_a_penalty_it_is_lifelines_model(step):
    table = study(step=step)
    model = OccurrenceCox(alpha=0, n_bins=1, interactions=0).fit(table, table[["died", "time"]])
    oracle = CoxPHFitter().fit(table, "time", "died", fit_options={"r_precision": 1e-14})
    assert_allclose(model.predict(table), oracle.predict_log_partial_hazard(table), atol=1e-4)
    assert model.score(table, records(table)) == pytest.approx(oracle.concordance_index_)
    if step < 1:  # with ties, lifelines takes Breslow's baseline hazard
        times = np.sort(table["time"])[::40]
        survival = oracle.predict_survival_function(table[:5], times).T
        assert_allclose(model.predict_survival(table[:5], times), survival, atol=1e-4)


def test_a_weight_counts_as_repeats():
    table = study(step=1e-6).assign(weight=np.arange(300) % 3)
    X, options = table[["arm", "age"]], {"alpha": 0, "n_bins": 1, "interactions": 0}
    model = OccurrenceCox(**options).fit(X, records(table), table["weight"])
    oracle = CoxPHFitter().fit(table[table["weight"] > 0], "time", "died", weights_col="weight")
    risks = oracle.predict_log_partial_hazard(table)
    assert np.ptp((model.predict(X) - risks)[table["weight"] > 0]) < 1e-3


def test_a_curve_is_found_and_survival_is_calibrated(no_warnings):
    table, _ = curved()
    model = OccurrenceCox(schema={"positive_class": 1}).fit(table, table[["time", "status"]])
    assert list(model.effects_)[:2] == ["dose", "stage"] and "status" not in model.effects_
    new, risk = curved(500, seed=1)
    assert np.corrcoef(model.predict(new), risk)[0, 1] > 0.95
    truth = np.exp(-np.outer(np.exp(risk), [0, 0.2, 0.8]))
    assert np.abs(model.predict_survival(new, [0, 0.2, 0.8]) - truth).mean() < 0.03


def test_it_works_with_scikit_learns_splits():
    table, _ = curved(300)
    model = OccurrenceCox(cv=StratifiedKFold(2))
    assert cross_val_score(model, table, table[["status", "time"]], cv=2).mean() > 0.58


def test_the_selector_takes_a_censored_time():
    table, _ = curved()
    selector = StructureSelector(n_resamples=0).fit(table, table[["status", "time"]])
    assert set(selector.order_) == {"dose", "stage"}


def test_bad_uses():
    table = study(60)
    with pytest.raises(HetmixError, match="takes two columns"):
        OccurrenceCox().fit(table, table["time"])
    with pytest.raises(HetmixError, match="OccurrenceCox"):
        OccurrenceRegressor().fit(table, table[["died", "time"]])
    model = OccurrenceCox(alpha=0.1).fit(table, table[["died", "time"]])
    with pytest.raises(HetmixError, match="at least 0"):
        model.predict_survival(table, [-1])
    with pytest.warns(HetmixWarning, match="followed beyond"):
        model.predict_survival(table, 1000)


def test_the_commands_train_apply_and_ask(hetmix_command):
    table, _ = curved(300)
    table = table.assign(status=(table["status"] + 1).mask(table.index < 3))
    table.to_csv("t.csv", index=False)
    train = ["train", "t.csv", "--target", "time", "--save", "m.hetmix"]
    assert "--event" in hetmix_command(*train, status=2).stderr
    train += ["--event", "status"]
    assert "Which of them marks" in hetmix_command(*train, status=2).stderr
    assert "Left out 3 rows" in hetmix_command(*train, "--positive-class", 2).stdout
    table.drop(columns=["time", "status"]).to_csv("new.csv", index=False)
    hetmix_command("apply", "m.hetmix", "new.csv", "-o", "out.csv")
    direct = OccurrenceCox(schema={"positive_class": 2}).fit(
        table[3:], table[3:][["status", "time"]]
    )
    assert_allclose(pd.read_csv("out.csv")["risk"], direct.predict(table), atol=1e-6)
    assert hetmix.load("m.hetmix").predict_survival(table[:2], 0.5).shape == (2, 1)


def test_the_score_needs_a_weight_for_each_row():
    X = pd.DataFrame({"stage": ["early", "late"] * 20})
    y = pd.DataFrame({"died": [1, 1, 0, 1] * 10, "years": np.arange(40.0) + 1})
    with pytest.raises(HetmixError, match="each of the 40 rows"):
        OccurrenceCox(alpha=0.1).fit(X, y).score(X, y, np.ones(41))


def test_score_residuals_under_ties_are_each_rows_influence_on_the_score():
    random = np.random.default_rng(0)
    y, x = censored_times(random.random(40) < 0.7, random.integers(1, 4, 40)), random.random(40)

    def score(weights):
        return -Cox(RiskSets.of(y), weights).evaluate(0.8 * x[:, None])[1][:, 0] @ (weights * x)

    influences = [(score(1 + 1e-6 * row) - score(np.ones(40))) / 1e-6 for row in np.eye(40)]
    residuals = Cox(RiskSets.of(y), np.ones(40)).score_residuals(0.8 * x, x)
    np.testing.assert_allclose(residuals, influences, atol=1e-4)
