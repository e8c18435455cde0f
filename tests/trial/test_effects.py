import numpy as np
import pytest
from scipy import stats

from hetmix.trial._effects import TwoArms, compare, difference


def two_arms(seed, n_rows=400, group_size=1):
    """No effect. Groups share their arm and part of their noise."""
    random, units = np.random.default_rng(seed), np.arange(n_rows) // group_size
    residuals = random.normal(size=n_rows) + random.normal(size=n_rows)[units]
    return TwoArms(residuals, (random.random(n_rows) < 0.35)[units], units, units % 5)


def test_the_average_effect_is_welchs():
    data = two_arms(0)
    estimate = difference(data, 0.05)
    welch = stats.ttest_ind(
        data.residuals[data.treated], data.residuals[~data.treated], equal_var=False
    )
    assert (estimate.low, estimate.high) == pytest.approx(welch.confidence_interval(), abs=0.003)
    assert estimate.p_value == pytest.approx(welch.pvalue, abs=0.005)


@pytest.mark.parametrize("group_size", [1, 8])
def test_both_tests_keep_their_error_rate(group_size):
    """The effect model overfits on purpose: least squares on columns of noise."""
    average, varies = [], []
    for seed in range(300):
        X = np.random.default_rng([1, seed]).normal(size=(400, 3))[np.arange(400) // group_size]

        def predict(train, scores, test, X=X):
            return X[test] @ np.linalg.lstsq(X[train], scores)[0]

        comparison = compare(two_arms(seed, group_size=group_size), predict, 0.05)
        average.append(not comparison.average.low < 0 < comparison.average.high)
        varies.append(comparison.slope > 0)
    low, high = stats.binom(300, 0.05).interval(0.99)
    assert low <= sum(average) <= high
    assert low <= sum(varies) <= high


def rare_events_in_a_small_arm(random):
    return random.random(600) < 0.03, np.arange(600) < 40, np.arange(600)


def costs_in_a_small_arm(random):
    return random.lognormal(0, 1.5, 400), np.arange(400) < 40, np.arange(400)


def randomised_sites_of_uneven_size(random):
    sites = np.repeat(np.arange(30), np.ceil(random.lognormal(3, 1.3, 30)).astype(int))
    return random.normal(size=30)[sites] + random.normal(size=len(sites)), sites < 15, sites


@pytest.mark.parametrize(
    "draw", [rare_events_in_a_small_arm, costs_in_a_small_arm, randomised_sites_of_uneven_size]
)
def test_uneven_designs_claim_no_effect_beyond_the_error_rate(draw):
    claims = 0
    for seed in range(400):
        outcome, treated, units = draw(np.random.default_rng(seed))
        claims += difference(TwoArms(outcome * 1.0, treated, units, units % 5), 0.05).p_value < 0.05
    assert claims <= stats.binom(400, 0.05).ppf(0.995)


def test_a_fold_never_learns_from_itself_or_later_ones():
    data, calls = two_arms(0), []

    def predict(train, scores, test):
        calls.append((data.folds[train].max(), {*data.folds[test]}))
        return np.zeros(len(test))

    comparison = compare(data, predict, 0.05)
    assert calls == [(0, {1}), (1, {2}), (2, {3}), (3, {4})]
    assert (comparison.p_varies, comparison.slope, comparison.thirds) == (1, 0, ())
