"""The unpenalised fits against statsmodels and lifelines."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lifelines import CoxPHFitter
from numpy.testing import assert_allclose
from scipy import special
from statsmodels.miscmodels.ordinal_model import OrderedModel

from hetmix._regression import CollinearityError, SeparationError, fit_regression
from hetmix._table import censored_times

ORACLES = {
    "linear": sm.families.Gaussian(),
    "logistic": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
}
FAMILIES = [*ORACLES, "ordinal", "cox"]


def planted(family, n=300, seed=0):
    random = np.random.default_rng(seed)
    X = np.column_stack([random.integers(0, 2, n), random.normal(60, 10, n), random.random(n)])
    eta = (X - X.mean(0)) @ [0.7, -0.03, 0.0]
    time = random.exponential(np.exp(-eta))
    outcomes = {
        "linear": eta + random.normal(size=n) * (1 + X[:, 0]),
        "logistic": (random.random(n) < special.expit(eta)) * 1.0,
        "poisson": random.poisson(np.exp(eta) * random.gamma(2, 1, n)) * 1.0,
        "gamma": random.gamma(2, np.exp(eta)),
        "ordinal": np.digitize(eta + random.logistic(size=n), [-1, 0, 1.5]),
        "cox": censored_times(time < 2, time.clip(max=2)),
    }
    return X, outcomes[family]


def errors(fit, variance):
    return np.sqrt(np.diag(fit.covariance(variance)))


@pytest.mark.parametrize("family", ORACLES)
def test_generalised_linear_models_are_statsmodels(family):
    X, y = planted(family)
    offset = np.linspace(0, 1, len(y)) if family == "poisson" else None
    units = np.arange(len(y)) // 3
    model = sm.GLM(y, sm.add_constant(X, prepend=False), ORACLES[family], offset=offset)
    oracle = model.fit(method="irls" if family == "linear" else "newton", tol=1e-12)
    fit = fit_regression(family, X, y, offset=offset)
    assert_allclose(fit.parameters, oracle.params, rtol=1e-6)
    assert_allclose(fit.predict(X, offset), oracle.fittedvalues, rtol=1e-6)
    assert_allclose(errors(fit, "model"), oracle.bse, rtol=1e-5)
    robust = model.fit(oracle.params, method="newton", cov_type="HC0")
    assert_allclose(errors(fit, "sandwich"), robust.bse * np.sqrt(300 / 299), rtol=1e-5)
    by_group = {"groups": units, "use_correction": False}
    robust = model.fit(oracle.params, method="newton", cov_type="cluster", cov_kwds=by_group)
    fit = fit_regression(family, X, y, offset=offset, units=units)
    assert_allclose(errors(fit, "sandwich"), robust.bse * np.sqrt(100 / 99), rtol=1e-5)


def test_the_jackknife_of_rows_is_hc3():
    X, y = planted("linear", 40)
    oracle = sm.OLS(y, sm.add_constant(X, prepend=False)).fit(cov_type="HC3")
    assert_allclose(errors(fit_regression("linear", X, y), "jackknife"), oracle.bse)


@pytest.mark.parametrize("family", ["linear", "logistic", "poisson"])
def test_the_jackknife_of_groups_is_mancl_and_derouens(family):
    X, y = planted(family)
    units = np.arange(len(y)) % 10
    model = sm.GEE(y, sm.add_constant(X, prepend=False), units, family=ORACLES[family])
    oracle = model.fit(cov_type="bias_reduced", ctol=1e-12)
    fit = fit_regression(family, X, y, units=units)
    assert_allclose(errors(fit, "robust"), oracle.bse, rtol=1e-5)


def test_proportional_odds_are_statsmodels():
    X, y = planted("ordinal")
    model = OrderedModel(y, X, distr="logit")
    oracle = model.fit(method="newton", disp=False)
    fit = fit_regression("ordinal", X, y * 2 + 5)
    assert_allclose(fit.coefficients, oracle.params[:3], rtol=1e-5)
    assert_allclose(fit.predict(X), oracle.predict(X), rtol=1e-5)
    assert_allclose(errors(fit, "model")[:3], oracle.bse[:3], rtol=1e-3)
    robust = model.fit(oracle.params, method="newton", disp=False, cov_type="HC0")
    assert_allclose(errors(fit, "sandwich")[:3], robust.bse[:3] * np.sqrt(300 / 299), rtol=1e-3)


@pytest.mark.filterwarnings("ignore")
def test_cox_with_weights_and_late_entry_is_lifelines():
    X, y = planted("cox")
    random = np.random.default_rng(1)
    table = pd.DataFrame(X).add_prefix("x").assign(died=y["event"], time=y["time"])
    table["weight"] = random.uniform(0.5, 3, len(y))
    oracle = CoxPHFitter().fit(table, "time", "died", weights_col="weight", robust=True)
    fit = fit_regression("cox", X, y, weights=table.pop("weight").to_numpy())
    assert_allclose(fit.coefficients, oracle.params_, atol=1e-4)
    assert_allclose(errors(fit, "sandwich"), oracle.standard_errors_, rtol=3e-3)

    table["time"] = np.ceil(table["time"] * 10)
    table["entry"] = table["time"] * random.random(len(y))
    oracle = CoxPHFitter().fit(table, "time", "died", entry_col="entry")
    fit = fit_regression("cox", X, censored_times(y["event"], table["time"], table["entry"]))
    assert_allclose(fit.coefficients, oracle.params_, atol=1e-4)
    assert_allclose(errors(fit, "model"), oracle.standard_errors_, rtol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("variance", ["model", "sandwich", "jackknife", "robust"])
def test_frequency_weights_are_copies(family, variance):
    X, y = planted(family, 60)
    counts = np.random.default_rng(1).integers(0, 4, 60)
    rows = np.repeat(np.arange(60), counts)
    weighted = fit_regression(family, X, y, weights=counts * 1.0, are_frequencies=True)
    copied = fit_regression(family, X[rows], y[rows])
    assert_allclose(weighted.parameters, copied.parameters, rtol=1e-7)
    assert_allclose(weighted.errors(variance), copied.errors(variance), rtol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_order_of_rows_and_the_scale_of_weights_and_columns_change_nothing(family):
    X, y = planted(family, 80)
    random = np.random.default_rng(1)
    weights = random.uniform(1, 5, 80)
    units = random.integers(0, 12, 80)
    order = random.permutation(80)
    fit = fit_regression(family, X, y, weights=weights, units=units)
    other = fit_regression(
        family, X[order] * 1e6 + 1e9, y[order], weights=weights[order] * 1e4, units=-units[order]
    )
    assert_allclose(other.coefficients * 1e6, fit.coefficients, rtol=1e-6)
    assert_allclose(other.errors("robust")[0] * 1e6, fit.errors("robust")[0], rtol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_collinear_column_is_named_or_dropped(family):
    X, y = planted(family)
    wider = np.column_stack([X, X[:, 0] * 2 - X[:, 2] + 7])
    with pytest.raises(CollinearityError, match='"d" is collinear with "a", "c"'):
        fit_regression(family, wider, y, names=list("abcd"))
    lenient = fit_regression(family, wider, y, strict=False)
    assert_allclose(lenient.coefficients, [*fit_regression(family, X, y).coefficients, 0])
    assert np.isnan(lenient.contrast(3).value)


@pytest.mark.parametrize("family", ["logistic", "poisson", "ordinal", "cox"])
def test_a_level_without_events_is_named_or_leaves_the_rest_as_they_were(family):
    X, y = planted(family)
    is_empty = (~y["event"] if family == "cox" else y == 0) & (np.arange(len(y)) < 100)
    wider = np.column_stack([X, is_empty])
    with pytest.raises(SeparationError, match='follows exactly from "d", so'):
        fit_regression(family, wider, y, names=list("abcd"))
    lenient = fit_regression(family, wider, y, strict=False)
    rest = fit_regression(family, X[~is_empty], y[~is_empty])
    assert lenient.contrast(3).value == -np.inf
    assert_allclose(lenient.coefficients[:3], rest.coefficients, rtol=1e-5)
    assert_allclose(lenient.errors("model")[0][:3], rest.errors("model")[0], rtol=1e-4)


def test_a_number_that_splits_the_classes_is_separation():
    X, _ = planted("logistic")
    with pytest.raises(SeparationError, match='"b"'):
        fit_regression("logistic", X, X[:, 1] > 60, names=list("abc"))


def test_a_coefficient_that_rests_on_one_group_has_no_robust_error():
    X, y = planted("linear")
    units = np.arange(len(y)) // 3
    fit = fit_regression("linear", np.column_stack([X, units == 7]), y, units=units)
    assert np.isnan(fit.errors("robust")[0]).tolist() == [False, False, False, True]
