"""Selection for counts, amounts and ratings."""

import numpy as np
import pytest

from benchmarks._planted_outcomes import claims, customers, rating, spending
from hetmix.select import FuzzyRoughSelector, PenalizedSelector, StructureSelector

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")


@pytest.mark.parametrize("seed", range(5))
def test_age_is_selected_for_claims_as_a_count_and_as_a_weighted_rate(seed):
    X = claims(np.random.default_rng(seed))
    y = X.pop("claims")
    assert "age" in StructureSelector(n_resamples=0, schema={"exposure": "years"}).fit(X, y).order_
    years = X.pop("years")
    assert "age" in StructureSelector(n_resamples=0).fit(X, y / years, years).order_


@pytest.mark.parametrize("kind", [StructureSelector, PenalizedSelector])
def test_a_column_that_only_sets_the_exposure_is_not_selected(kind):
    random = np.random.default_rng(0)
    X = customers(random, 2000)
    X["years"] = np.exp(X["x0"])
    y = random.poisson(X["years"] * np.exp(0.3 * X["x1"]) * random.gamma(2, 0.5, 2000))
    assert kind(schema={"exposure": "years"}).fit(X, y).order_.tolist() == ["x1"]


@pytest.mark.parametrize("kind", [StructureSelector, PenalizedSelector, FuzzyRoughSelector])
def test_the_columns_of_a_rating_and_of_an_amount_come_first(kind):
    random = np.random.default_rng(0)
    X, spent, _ = spending(random, 1500)
    assert "x0" in kind(n_features_to_select=2, schema={"task": "amount"}).fit(X, spent).order_
    y = rating(random, 2 * X["x2"] - 2 * X["x3"])
    assert set(kind(n_features_to_select=2, schema={"task": "ordinal"}).fit(X, y).order_) == {
        "x2",
        "x3",
    }
