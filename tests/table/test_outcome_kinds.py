"""Counts, amounts and ordered classes: how they are read, refused and scored."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import d2_tweedie_score, mean_tweedie_deviance

from hetmix import HetmixError, Schema
from hetmix._table import AmountOutcome, CountOutcome, read_outcome

POLICIES = pd.DataFrame(
    {"age": [30, 41, 52, 63, 35], "years": [1, 0.5, 0.2, 1, 0.7], "claims": [0, 2, 0, 1, 0]}
)


@pytest.mark.parametrize("kind", [CountOutcome, AmountOutcome])
def test_deviances_are_scikit_learns(kind):
    random = np.random.default_rng(0)
    y = random.poisson(1.0, 50) * 1.0
    means, weights = random.uniform(0.2, 2, (2, 50))
    given = {"sample_weight": weights, "power": kind.power}
    outcome = kind(y)
    assert outcome.deviance(means[:, None], weights) == pytest.approx(
        mean_tweedie_deviance(y, means, **given)
    )
    assert outcome.deviance_explained(means[:, None], weights) == pytest.approx(
        d2_tweedie_score(y, means, **given)
    )


def test_one_rate_times_the_exposure_scores_as_chance():
    years = POLICIES["years"].to_numpy()
    outcome = read_outcome(POLICIES["claims"], 5, Schema(exposure="years"), exposure=years)
    predicted = years[:, None] * 3 / years.sum()
    assert outcome.task == "count"
    assert outcome.score(predicted, np.ones(5)) == pytest.approx(0)
    assert outcome.deviance_explained(predicted, np.ones(5)) == pytest.approx(0)
    assert outcome.take(np.array([1, 2])).rates.tolist() == [4, 0]


def test_ordered_classes_stay_sorted_and_their_score_counts_pairs():
    random = np.random.default_rng(0)
    y = random.choice(["low", "medium", "high"], 40)
    outcome = read_outcome(y, 40, Schema(task="ordinal"))
    assert outcome.classes.tolist() == ["high", "low", "medium"]
    assert outcome.ranks.tolist() == [2, 0, 1]

    predicted = random.dirichlet(np.ones(3), 40)
    weights = random.uniform(1, 2, 40)
    expected = predicted @ [2, 0, 1]
    ranks = pd.Series(y).map({"low": 0, "medium": 1, "high": 2})
    pairs = [(i, j) for i, j in combinations(range(40), 2) if ranks[i] != ranks[j]]
    agree = [(ranks[i] > ranks[j]) == (expected[i] > expected[j]) for i, j in pairs]
    by_hand = np.average(agree, weights=[weights[i] * weights[j] for i, j in pairs])
    assert outcome.score(predicted, weights) == pytest.approx(by_hand)


def test_an_exposure_makes_whole_numbers_a_count_and_others_an_amount():
    def task_of(table):
        return Schema.infer(table, target="claims", schema={"exposure": "years"}).task

    assert task_of(POLICIES) == "count"
    assert task_of(POLICIES.assign(claims=[0, 250.5, 0, 80, 0])) == "amount"


@pytest.mark.parametrize(
    ("changes", "schema", "message"),
    [
        ({"claims": [0, -2, 0, 1, 0]}, {"task": "count"}, '"claims": -2 is negative'),
        ({"years": [1, 0, 1, 1, 1]}, {"exposure": "years"}, '"years": an exposure must be'),
        ({"years": [1, None, 1, 1, 1]}, {"exposure": "years"}, '"years": an exposure must be'),
        ({}, {"exposure": "years", "task": "regression"}, "goes with a count or an amount"),
        ({"claims": list("abcab")}, {"task": "ordinal"}, "order of .* is not known"),
    ],
)
def test_bad_input_is_named(changes, schema, message):
    with pytest.raises(HetmixError, match=message):
        Schema.infer(POLICIES.assign(**changes), target="claims", schema=schema)
