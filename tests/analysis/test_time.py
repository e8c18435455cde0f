"""Rows in time order: every split trains on the past, and predictions beyond it are sane."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import r2_score

import hetmix
from hetmix import HetmixError
from hetmix._table import Study, Table
from hetmix.encode import TargetEncoder
from hetmix.linear import OccurrenceRegressor
from tests.tables import in_batches

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")


def random_walk(seed, n_days=500, each=4):
    random = np.random.default_rng(seed)
    level = random.normal(size=n_days).cumsum().repeat(each)
    return pd.DataFrame(
        {
            "date": pd.date_range("2022-01-01", periods=n_days).repeat(each),
            "price": random.normal(size=len(level)),
            "sales": 100 + level + random.normal(size=len(level)),
        }
    )


def analyzed(table, target, **roles):
    return hetmix.analyze(table, target=target, n_clusters=1, **roles)


@pytest.mark.parametrize("seed", range(20))
def test_every_split_trains_on_earlier_rows_of_other_units(seed):
    random = np.random.default_rng(seed)
    times = random.integers(random.integers(3, 50), size=300).astype(float)
    times[random.random(300) < 0.1] = np.nan
    groups = random.integers(random.integers(10, 300), size=300) if seed % 2 else None
    study = Study(Table((), {}, 300, groups=groups, times=times))
    splits = study.splits(4, seed)
    for train, test in splits:
        assert times[train].max() < times[test].min()
        assert not set(study.units[train]) & set(study.units[test])
    tested = np.concatenate([test for _, test in splits])
    assert len(tested) == len(set(tested))


@pytest.mark.parametrize("is_sorted", [True, False])
def test_a_random_walk_is_scored_on_later_rows_unasked(is_sorted):
    table = random_walk(0) if is_sorted else random_walk(0).sample(frac=1, random_state=0)
    analysis = analyzed(table, "sales")
    scores = analysis.summary["prediction"]
    assert analysis.summary["time"] == "date" and scores["split"] == "time"
    assert scores["score"] < 0.2 and scores["same_period_score"] > 0.8
    assert analysis.summary["selected"] == ["date"]
    assert "predicted poorly" in analysis.findings[0] and "on later rows" in str(analysis.findings)

    periods = analysis.tables["periods"]
    assert periods["first"].is_monotonic_increasing and periods["n_rows"].sum() == 1000
    last = table[table["date"] >= periods["first"].iloc[-1]]
    before = table[table["date"] < periods["first"].iloc[-1]].nlargest(len(last), "date", "all")
    naive = r2_score(last["sales"], np.full(len(last), before["sales"].mean()))
    assert periods["naive_score"].iloc[-1] == pytest.approx(naive)
    again = clone(analysis.predictor).fit(table, table["sales"])
    assert again.predict(table) == pytest.approx(analysis.predictor.predict(table))


@pytest.mark.parametrize("name", ["date_of_birth", "d"])
def test_a_date_of_birth_is_no_time(name):
    random = np.random.default_rng(0)
    days = random.integers(25_000, size=400)
    born = pd.Timestamp("1935-01-01") + pd.to_timedelta(days, "D")
    table = pd.DataFrame({name: born, "sbp": 160 - days / 600 + random.normal(0, 9, 400)})
    summary = analyzed(table.sort_values(name) if name != "d" else table, "sbp").summary
    assert summary["selected"] == [name] and summary["time"] is None
    assert summary["prediction"]["split"] == "random"


def test_seasons_return_after_the_last_date():
    """The rows end in winter, at the peak of the year, and the next months fall from it."""
    random = np.random.default_rng(0)
    hours = pd.date_range("2021-01-15", "2023-07-15", freq="6h")
    weather = pd.Series(random.normal(size=len(hours))).ewm(span=20).mean() * 30
    smog = 50 + 25 * np.cos(2 * np.pi * (hours.dayofyear - 15) / 365) + weather
    table = pd.DataFrame({"when": hours})
    is_past = hours < "2023-01-15"
    for schema in (None, {"time": "when"}):
        model = OccurrenceRegressor(schema=schema).fit(table[is_past], smog[is_past])
        predicted = model.predict(table[~is_past])
        assert r2_score(smog[~is_past], predicted) > 0.6


def test_a_steady_trend_goes_on_and_is_saved_and_explained(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"month": np.arange(48).repeat(20), "size": random.normal(size=960)})
    price = table["size"] - 0.5 * table["month"] + random.normal(size=960)
    model = OccurrenceRegressor(schema={"time": "month"}).fit(table[:800], price[:800])
    later = table[800:]
    assert abs((model.predict(later) - price[800:]).mean()) < 0.6  # 2.25 if held at its last value
    assert model.explain(later).sum(axis=1).to_numpy() == pytest.approx(model.predict(later))
    hetmix.save(model, tmp_path / "m.hetmix")
    assert (hetmix.load(tmp_path / "m.hetmix").predict(later) == model.predict(later)).all()


def orders(seed, n_rows=1500):
    random = np.random.default_rng(seed)
    ordered = pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(700, size=n_rows), "D")
    days = random.integers(1, 15, n_rows)
    table = pd.DataFrame({"ordered": ordered, "due": ordered + pd.to_timedelta(days, "D")})
    return table.assign(price=random.normal(size=n_rows)), days, random


def test_the_days_between_two_dates_are_a_feature(tmp_path):
    table, days, random = orders(0)
    table["fee"] = 10 - 3 * np.sqrt(days) + random.normal(size=len(days))
    analysis = analyzed(table, "fee")
    assert analysis.summary["selected"] == ["ordered", "due"]
    assert analysis.summary["prediction"]["score"] > 0.8
    hetmix.save(analysis.predictor, tmp_path / "m.hetmix")
    model = hetmix.load(tmp_path / "m.hetmix")
    assert next(iter(model.effects_)) == "days from ordered to due"
    reasons = model.reasons(table[days == 1], 1)
    assert set(reasons["reason_1"]) == {"days from ordered to due"}
    assert (reasons["value_1"].astype(float) == 1).all()
    assert len(model.feature_importances_) == model.n_features_in_


@pytest.mark.parametrize("share", [0.35, 0.7])
def test_a_date_that_the_outcome_sets_is_a_leak(share):
    table, days, random = orders(0, 4000)
    is_cancelled = random.random(len(days)) < share
    days = np.where(is_cancelled, -random.integers(1, 120, len(days)), days)
    table = table.assign(due=table["ordered"] + pd.to_timedelta(days, "D"), cancelled=is_cancelled)
    summary = analyzed(table, "cancelled").summary
    assert list(summary["left_out"]) == ["due"] and summary["selected"] == []


def test_the_end_of_a_stay_is_a_leak_for_its_length():
    table, days, _ = orders(1)
    assert list(hetmix.find_leaks(table.assign(nights=days), "nights").index) == ["due"]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([2020] * 100, "has 1 value, but testing on later rows takes 3"),
        ([2020, 2021] * 50, "has 2 values"),
        ([*range(30), *[None] * 70], "blank in more than half"),
        (["spring", "autumn", "later", "then"] * 25, "labels in a stated order"),
    ],
)
def test_a_time_that_orders_nothing_is_refused(times, message):
    table = random_walk(0)[:100].drop(columns="date").assign(wave=times)
    with pytest.raises(HetmixError, match=message):
        analyzed(table, "sales", time="wave")


def test_rows_without_a_time_are_in_no_period():
    table = random_walk(0).assign(day=lambda rows: rows.index.where(rows.index % 10 > 0) // 4)
    analysis = analyzed(table.drop(columns="date"), "sales", time="day")
    assert analysis.tables["periods"]["n_rows"].sum() == pytest.approx(900, abs=4)
    assert "200 rows without a time" in analysis._repr_html_()


def test_batches_choose_the_penalty_on_the_same_periods():
    table = random_walk(2)
    settings = {"schema": {"time": "date"}, "interactions": 0, "intervals": False, "cv": 5}
    X, y = table[["date", "price"]], table["sales"]
    whole = OccurrenceRegressor(**settings).fit(X, y)
    batched = OccurrenceRegressor(**settings).fit(in_batches(X, [0, 700, 1500]), y.to_numpy())
    assert batched.alpha_ == pytest.approx(whole.alpha_)


def test_target_codes_come_from_the_past():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"day": random.integers(30, size=600), "shop": list("abc") * 200})
    y = random.normal(size=600)
    encoder = TargetEncoder(smooth=0, schema={"time": "day", "ignore": ["day"]})
    codes = np.asarray(encoder.fit_transform(table, y))[:, 0]
    for row in np.flatnonzero(table["day"] > 3)[:20]:
        is_past = (table["day"] < table["day"][row]) & (table["shop"] == table["shop"][row])
        assert codes[row] == pytest.approx(y[is_past].mean(), abs=1e-5)


def test_train_takes_an_unsorted_date_that_its_model_rests_on(hetmix_command):
    random_walk(0).sample(frac=1, random_state=0).to_csv("t.csv", index=False)
    result = hetmix_command("train", "t.csv", "--target", "sales", "--save", "m.hetmix")
    assert hetmix.load("m.hetmix").schema_.time == "date" and "later rows" in result.stderr
