"""What `analyze` takes a target for, and how it scores it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import hetmix
from benchmarks._data import FOLDER
from benchmarks._planted_outcomes import claims, customers, rating, spending
from hetmix._analysis import with_chosen_task
from hetmix._parse import as_frame

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
RANDOM = np.random.default_rng(0)
X = customers(RANDOM, 1000)
BY_SEGMENT = (X[["x0", "x1", "x2", "x3"]] * 2 + RANDOM.gumbel(size=(1000, 4))).to_numpy()
RATING = rating(RANDOM, X["x0"])


@pytest.mark.parametrize(
    ("y", "given", "task"),
    [
        (RATING + 1, {}, "ordinal"),
        (rating(RANDOM, X["x0"] + 1, 11), {}, "ordinal"),
        (np.array(["low", "medium", "high"])[rating(RANDOM, X["x0"], 3)], {}, "ordinal"),
        (RANDOM.poisson(0.3 * np.exp(0.5 * X["x0"])), {}, "count"),
        (RANDOM.poisson(np.exp(1.5 + 0.5 * X["x0"] + 0.3 * X["x1"])), {}, "count"),
        (RANDOM.gamma(4, np.exp(X["x0"] + X["x1"])), {}, "amount"),
        (RANDOM.normal(50 + 5 * X["x0"]).round(), {}, "regression"),
        (BY_SEGMENT[:, :3].argmax(1), {}, "multiclass"),
        (BY_SEGMENT.argmax(1), {}, "multiclass"),
        (RANDOM.integers(3, size=1000), {}, "multiclass"),
        (RATING, {"task": "multiclass"}, "multiclass"),
        (RATING, {"nominal": ["y"]}, "multiclass"),
        (RATING, {"task": "count"}, "count"),
    ],
)
def test_the_task_is_chosen_on_held_out_rows_unless_it_is_given(y, given, task):
    table = X.assign(y=y)
    schema = hetmix.Schema.infer(table, target="y", schema=given)
    assert with_chosen_task(as_frame(table), schema, hetmix.Schema(**given)).task == task


def test_a_recommendation_from_0_to_10_is_an_ordered_outcome():
    table = X.assign(y=rating(np.random.default_rng(1), X["x0"] + 1, 11))
    analysis = hetmix.analyze(table, target="y")
    assert analysis.summary["prediction"]["metric"] == "concordance"
    assert any('"y" is taken as ordered classes' in note for note in analysis.summary["notes"])
    assert len(clone(analysis.predictor).fit(X, table["y"]).thresholds_) == 10


@pytest.mark.slow
def test_claims_are_a_rate_over_the_exposure():
    policies = claims(np.random.default_rng(0))
    analysis = hetmix.analyze(policies, target="claims", exposure="years")
    assert analysis.schema.task == "count" and analysis.summary["selected"] == ["age"]
    assert analysis.summary["prediction"]["total_ratio"] == pytest.approx(1, abs=0.05)
    new = claims(np.random.default_rng(1), 60_000)
    assert analysis.predictor.predict(new).sum() == pytest.approx(new["claims"].sum(), rel=0.05)


@pytest.mark.slow
def test_no_forecast_of_spending_is_negative():
    table, spent, _ = spending(np.random.default_rng(0))
    analysis = hetmix.analyze(table.assign(spent=spent), target="spent")
    assert analysis.schema.task == "amount"
    assert analysis.predictor.predict(table).min() > 0
    assert analysis.predictor.predict_interval(table).min() >= 0


def test_the_score_is_on_the_users_own_values():
    def profits(seed):
        random = np.random.default_rng(seed)
        table = customers(random, 2000)
        shocks = (random.random(2000) < 0.03) * random.normal(0, 40, 2000)
        return table.assign(profit=random.normal(table["x0"]) + shocks)

    analysis = hetmix.analyze(profits(0), target="profit")
    figures = analysis.summary["prediction"]
    new = profits(1)
    assert figures["score"] == pytest.approx(analysis.predictor.score(new, new["profit"]), abs=0.03)
    assert figures["capped_score"] > figures["score"] + 0.15


def public(path):
    if not path.exists():
        pytest.skip(f"{path.name} is not there: set HETMIX_DATA")
    return pd.read_csv(path)


@pytest.mark.slow
def test_motor_claims_total_is_right():
    policies = public(FOLDER / "motor_claims.csv.gz").drop(columns=["clm", "claimcst0"])
    train, test = policies[::2], policies[1::2]
    predictor = hetmix.analyze(train, target="numclaims", exposure="exposure").predictor
    assert predictor.predict(test).sum() == pytest.approx(test["numclaims"].sum(), rel=0.05)


@pytest.mark.slow
def test_no_forecast_of_bike_rentals_is_negative():
    hours = public(FOLDER.parent / "suite" / "temporal" / "bike_sharing.csv.gz")
    schema = hetmix.Schema.load(FOLDER.parent / "suite" / "temporal" / "bike_sharing.schema.json")
    analysis = hetmix.analyze(hours[:14_000], target=schema.target)
    assert analysis.schema.task == "count"
    assert analysis.predictor.predict(hours[14_000:]).min() >= 0
