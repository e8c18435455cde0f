"""The ensemble on planted tables."""

import sys
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special
from sklearn.metrics import r2_score

import hetmix
from hetmix import HetmixError, HetmixWarning
from hetmix.ensemble import TableClassifier, TableRegressor, _base, _neighbours
from hetmix.linear import OccurrenceRegressor
from tests.tables import planted

pytestmark = pytest.mark.usefixtures("no_warnings")


def three_way(n_rows, seed=0):
    """The true mean is a product of three columns, which no sum of pairs can follow."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(-1, 1, (n_rows, 3)), columns=["a", "b", "noise"])
    X["side"] = random.choice(["left", "right"], n_rows)
    mean = 3 * X["a"] * X["b"] * np.where(X["side"] == "left", 1, -1) + X["a"]
    return X, mean.to_numpy(), random.normal(mean, 0.3)


@pytest.fixture(scope="module")
def model():
    X, _, y = three_way(600)
    return TableRegressor().fit(X, y)


def test_it_learns_what_the_additive_model_cannot(model):
    X, mean, y = three_way(2000, 1)
    scores = model.members_["score"]
    assert r2_score(mean, model.predict(X)) > 0.95 and scores["additive"] < 0.4
    assert scores["ensemble"] == pytest.approx(model.score(X, y), abs=0.03)


def test_intervals_cover_and_are_as_narrow_as_the_ensembles_errors(model):
    X, _, y = three_way(2000, 1)
    low, high = model.predict_interval(X).T
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.04)
    assert np.mean(high - low) < 1.3 * 2 * 1.645 * 0.3


def test_a_saved_model_predicts_without_lightgbm(model, tmp_path, monkeypatch):
    X, _, y = three_way(50, 1)
    hetmix.save(model, tmp_path / "m.hetmix")
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    loaded = hetmix.load(tmp_path / "m.hetmix")
    assert (loaded.predict_interval(X) == model.predict_interval(X)).all()
    with pytest.raises(HetmixError, match="libomp"):
        TableRegressor().fit(X, y)


def test_noise_gets_little_of_an_explanation(model):
    X = three_way(100, 1)[0]
    sizes = model.explain(X).abs().mean()
    assert sizes["noise"] < 0.15 * sizes[["a", "b"]].min()
    assert "noise" not in set(model.reasons(X[X["a"].abs() > 0.3], 1)["reason_1"])
    assert model.explain(X[:0]).shape == (0, 5)


@pytest.mark.parametrize("task", ["regression", "count", "binary", "multiclass", "ordinal"])
def test_explanations_add_up(task):
    X, group = planted(missing=0.1)
    X = X.set_axis(X.index + 7).assign(years=1 + np.arange(len(X)) % 4)
    schema = {"task": task}
    schema |= {"count": {"exposure": "years"}, "binary": {"positive_class": 0}}.get(task, {})
    is_number = task in ("regression", "count")
    kind = TableRegressor if is_number else TableClassifier
    model = kind(schema=schema).fit(X, group % 2 if task == "binary" else group)
    X = X[:20]
    expected = model.predict(X) if is_number else model.decision_function(X)
    for by in ("column", "member"):
        parts = model.explain(X, by)
        sums = parts.T.groupby(level=0).sum().T if expected.ndim == 2 else parts.sum(axis=1)
        assert_allclose(sums, -expected if task == "binary" else expected, atol=1e-6)
        assert parts.index.equals(X.index)


def test_probabilities_are_calibrated():
    X, mean, _ = three_way(5000)
    truth = special.expit(2 * mean - 1)
    y = np.random.default_rng(1).random(5000) < truth
    risks = TableClassifier().fit(X[:1200], y[:1200]).predict_proba(X[1200:])[:, 1]
    for fifth in np.array_split(np.argsort(risks), 5):
        assert risks[fifth].mean() == pytest.approx(truth[1200:][fifth].mean(), abs=0.05)


def test_the_graph_proposes_a_ratio_and_a_number_within_its_category():
    random = np.random.default_rng(0)
    income = random.lognormal(10, 1, 1500)
    burden, excess = random.normal(size=(2, 1500))
    city = random.integers(8, size=1500)
    X = pd.DataFrame({"income": income, "debt": income * np.exp(0.1 * burden)})
    X = X.assign(city=[f"c{code}" for code in city], rent=10 * city + excess)
    y = (burden > 0) * np.abs(excess) + random.normal(0, 0.1, 1500)
    models = [TableRegressor(graph=graph).fit(X[:500], y[:500]) for graph in (True, False)]
    assert {"income / debt", "debt / income"} & set(models[0].derived_features_)
    assert "rent within city" in models[0].derived_features_ and not models[1].derived_features_
    with_graph, without = (model.score(X[500:], y[500:]) for model in models)
    assert with_graph > max(0.8, without + 0.1)


def test_without_neighbours_the_file_holds_nothing_for_each_row(model, tmp_path):
    X, _, y = three_way(601)
    plain = TableRegressor(neighbours=False).fit(X, y)
    assert (model.n_stored_rows_, plain.n_stored_rows_) == (600, 0)
    hetmix.save(plain, tmp_path / "m.hetmix")
    with np.load(tmp_path / "m.hetmix") as file:
        arrays = [file[name] for name in file.files if name.startswith("arrays/")]
    assert not any(array.ndim == 2 and len(array) == 601 for array in arrays)


def test_no_member_gets_credit_for_recognising_a_group():
    random = np.random.default_rng(0)
    who = np.arange(80).repeat(6)
    X = pd.DataFrame(random.normal(size=(80, 4))[who]).add_prefix("trait")
    y = random.normal(random.normal(size=80)[who], 0.1)
    by_group = TableRegressor(schema={"group": "who"}).fit(X.assign(who=who), y)
    assert by_group.members_["score"].max() < 0.15
    assert TableRegressor().fit(X, y).members_["score"].max() > 0.9


@pytest.mark.parametrize(
    ("level", "least_share"),
    [(2.0 * (np.arange(700) > 560), 2 / 3), (np.arange(700) / 200, 3 / 4)],
    ids=["a step that no split has trained on", "a trend"],
)
def test_under_a_time_the_latest_rows_are_learned_and_a_dates_cycles_are_used(level, least_share):
    random = np.random.default_rng(0)
    days = pd.date_range("2020-01-01", periods=700)
    is_weekend = days.day_of_week > 4
    X = pd.DataFrame({"day": days, "price": random.uniform(-1, 1, 700)})
    y = random.normal(3 * X["price"] * is_weekend + level, 0.2)
    model = TableRegressor(schema={"time": "day"}).fit(X[:650], y[:650])
    coming = slice(650, 664)
    dear, cheap = (model.predict(X[coming].assign(price=price)) for price in (0.5, -0.5))
    assert np.mean(dear + cheap) / 2 == pytest.approx(level[coming].mean(), abs=0.5)
    on_weekends = (dear - cheap)[is_weekend[coming]]
    on_weekdays = (dear - cheap)[~is_weekend[coming]]
    assert least_share < (on_weekends.mean() - on_weekdays.mean()) / 3 < 1.1
    assert on_weekends.min() > 2 and np.abs(on_weekdays).max() < 0.6


def test_a_class_that_appears_late_does_not_flatten_the_other_probabilities():
    X, mean, y = three_way(900)
    X["day"] = np.arange(900)
    labels = np.where(y > 0, "up", "down").astype(object)
    labels[-60::2] = "new"
    model = TableClassifier(schema={"time": "day"}).fit(X, labels)
    is_clear = (mean > 1) & (X["day"] < 840)
    assert model.predict_proba(X)[is_clear, 2].mean() > 0.9


def test_a_text_interacts_with_a_number():
    random = np.random.default_rng(0)
    is_urgent = random.random(800) < 0.5
    words = random.choice(["call", "bill", "late", "order", "box", "mail", "door"], (800, 5))
    notes = [
        " ".join([*row, "urgent" * int(flag)]) for row, flag in zip(words, is_urgent, strict=True)
    ]
    X = pd.DataFrame({"note": notes, "wait": random.uniform(-1, 1, 800)})
    y = random.normal(is_urgent * (1 + 3 * X["wait"]), 0.1)
    model = TableRegressor(schema={"text": ["note"]}).fit(X[:500], y[:500])
    assert model.score(X[500:], y[500:]) > 0.95
    assert_allclose(model.explain(X[:5]).sum(axis=1), model.predict(X[:5]), atol=1e-6)


def test_a_count_is_its_rate_times_its_exposure():
    random = np.random.default_rng(0)
    X, mean, _ = three_way(2000)
    X["years"] = random.uniform(0.2, 5, 2000)
    rates = np.exp(mean / 2)
    y = random.poisson(rates * X["years"])
    model = TableRegressor(schema={"exposure": "years"}).fit(X[:1000], y[:1000])
    per_year = model.predict(X[1000:].assign(years=1))
    assert r2_score(rates[1000:], per_year) > 0.75
    assert_allclose(model.predict(X[1000:]), per_year * X["years"][1000:])


def test_weights_decide_between_rows_that_disagree():
    X, mean, y = three_way(900)
    weights = np.array([1, 1, 0.01])[np.arange(900) % 3]
    model = TableRegressor().fit(X, np.where(weights < 1, 5 - y, y), sample_weight=weights)
    assert r2_score(mean, model.predict(X)) > 0.9


def test_a_large_table_uses_one_split_and_a_sample_of_neighbours(monkeypatch):
    monkeypatch.setattr(_base, "_ROWS_IN_ALL", 1000)
    monkeypatch.setattr(_neighbours, "_MAX_ROWS", 700)
    X, mean, y = three_way(1500)
    model = TableRegressor().fit(X[:1000], y[:1000])
    assert model.n_stored_rows_ == 700 and r2_score(mean[1000:], model.predict(X[1000:])) > 0.95


@pytest.mark.parametrize(("n_rows", "time_limit"), [(30, None), (200, 1e-9)])
def test_few_rows_or_no_time_leave_the_additive_model(n_rows, time_limit):
    X, _, y = three_way(n_rows)
    y = y / 4 + X["a"]
    with pytest.warns(HetmixWarning, match="time_limit") if time_limit else nullcontext():
        model = TableRegressor(time_limit=time_limit).fit(X, y)
    assert model.members_.index.tolist() == ["additive", "ensemble"]
    assert np.corrcoef(model.predict(X), OccurrenceRegressor().fit(X, y).predict(X))[0, 1] > 0.97
    assert np.isfinite(model.predict_interval(X)).all()


def test_bad_settings_and_a_censored_time_are_refused():
    X, _, y = three_way(50)
    for name, value in ("time_limit", 0), ("neighbours", "no"):
        with pytest.raises(HetmixError, match=name):
            TableRegressor(**{name: value}).fit(X, y)
    with pytest.raises(HetmixError, match="OccurrenceCox"):
        TableRegressor().fit(X, pd.DataFrame({"died": y > 0, "days": np.exp(y)}))


def test_the_command_says_that_the_file_holds_rows(hetmix_command):
    X, _, y = three_way(150)
    X.assign(y=y).to_csv("t.csv", index=False)
    train = ("train", "t.csv", "--target", "y", "--method", "ensemble", "--no-score", "--save")
    assert "holds 150 training rows" in hetmix_command(*train, "with.hetmix").stdout
    assert "holds" not in hetmix_command(*train, "without.hetmix", "--no-neighbours").stdout
    hetmix_command("apply", "with.hetmix", "t.csv", "-o", "out.csv", "--explain")
    written = pd.read_csv("out.csv")
    assert r2_score(y, written["prediction"]) > 0.8 and "reason_3" in written


@pytest.mark.slow
def test_a_network_joins_when_asked_for(tmp_path):
    pytest.importorskip("torch")
    X, group = planted(120)
    model = TableClassifier(network=True).fit(X, group)
    assert model.members_.loc["network", "score"] > 0.8
    hetmix.save(model, tmp_path / "m.hetmix")
    assert_allclose(hetmix.load(tmp_path / "m.hetmix").predict_proba(X), model.predict_proba(X))
