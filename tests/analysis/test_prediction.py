"""The part of the main job that selects, predicts and estimates a treatment's effect."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import hetmix
from benchmarks._planted_targets import exclusive_or
from hetmix._analysis.stages.prediction import _sample_size
from hetmix._table import Column, NumericOutcome, Study, Table
from hetmix._table.outcomes.classes import roc_auc
from hetmix.embed import GraphSpectralEmbedding
from tests.tables import independent, planted
from tests.trial.test_model import trial

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")


def analyzed(table, **schema):
    return hetmix.analyze(table, target="y", schema=schema, n_clusters=2)


def warned(analysis, words):
    return [warning for warning in analysis.summary["warnings"] if words in warning]


def with_signal(n_rows=800):
    """Two columns explain 0.75 of the variance of y."""
    table = independent(n_rows, 0)
    signal = table["normal"] * 2**0.5 + np.where(table["two"] == "a", 1, -1)
    return table.assign(y=signal + np.random.default_rng(1).normal(size=n_rows))


@given(st.integers(0, 999))
def test_auc_is_scikit_learns(seed):
    random = np.random.default_rng(seed)
    events, scores, weights = np.arange(30) < 9, random.integers(6, size=30), random.random(30)
    expected = roc_auc_score(events, scores, sample_weight=weights)
    assert roc_auc(events, scores, weights) == pytest.approx(expected)


def test_planted_columns_are_selected_scored_and_drawn():
    table = with_signal()
    analysis = analyzed(table.assign(y=table["y"].mask(table.index < 50)))
    assert analysis.summary["selected"] == ["normal", "two"]
    figures = analysis.summary["prediction"]
    assert (figures["metric"], figures["n_rows"], len(analysis.rows)) == ("r2", 750, 800)
    assert figures["score"] == pytest.approx(0.75, abs=0.05)
    assert figures["score_by_count"]["1"] == pytest.approx(0.5, abs=0.07)
    effects = analysis.tables["effects"].set_index("column")
    curve, levels = effects.loc["normal"], effects.loc["two"]
    slope = np.polyfit(curve["value"].astype(float), curve["effect"], 1)[0]
    assert slope == pytest.approx(1.41, abs=0.2)
    assert dict(zip(levels["value"], levels["effect"], strict=True)) == pytest.approx(
        {"a": 1, "b": -1}, abs=0.15
    )
    groups = analysis.tables["calibration"]
    assert (groups["predicted"] - groups["observed"]).abs().max() < 0.35
    assert not warned(analysis, "away")


def test_the_event_is_the_positive_class():
    table = with_signal()
    analysis = analyzed(
        table.assign(y=np.where(table["y"] > 1.5, "ill", "well")), positive_class="ill"
    )
    assert analysis.summary["prediction"]["pr_auc_chance"] == (table["y"] > 1.5).mean()
    assert analysis.tables["effects"].query("column == 'normal'")["effect_ill"].iloc[-1] > 0
    risks = analysis.predictor.predict_proba(table[["normal", "two"]])[:, 0]
    assert analysis.predictor.classes_[0] == "ill"
    line = analysis.tables["thresholds"].set_index("threshold").loc[0.5]
    assert line["precision"] == pytest.approx((table["y"] > 1.5)[risks >= 0.5].mean(), abs=0.04)
    assert line["recall"] == pytest.approx((risks >= 0.5)[table["y"] > 1.5].mean(), abs=0.04)


def test_the_predictor_is_saved_and_apply_gives_its_reasons(hetmix_command):
    X, y = exclusive_or(np.random.default_rng(0))
    analysis = analyzed(X.assign(y=y == 1))
    assert analysis.summary["prediction"]["score"] > 0.9
    assert analysis.summary["prediction"]["interactions"] == [["x0", "x4"]]
    analysis.write("out")
    X[["x4", "x0"]].to_csv("new.csv", index=False)
    hetmix_command("apply", "out/predictor.hetmix", "new.csv", "-o", "p.csv", "--explain")
    found, parts = pd.read_csv("p.csv"), analysis.predictor.explain(X)
    assert (found["prediction"] == analysis.predictor.predict(X)).all()
    assert (found["reason_1"] == parts.drop(columns="intercept").abs().idxmax(axis=1)).all()
    rows = found["reason_1"] == "x0 × x4"
    assert np.allclose(found["effect_1"][rows], parts["x0 × x4"][rows])
    assert found["value_1"][rows].str.split(" × ").str[1].tolist() == X["x4"][rows].tolist()


def test_a_censored_time_is_predicted():
    table = with_signal(400)
    time = np.exp(-table["y"] / 2)
    table = table.assign(y=time.clip(upper=2), died=time < 2)
    analysis = analyzed(table, event="died", keep=["normal"])
    assert analysis.summary["prediction"]["score"] > 0.75
    assert np.corrcoef(analysis.predictor.predict(table), np.log(time))[0, 1] < -0.8


def test_noise_scores_as_chance_however_many_columns():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(100, 120))).add_prefix("gene")
    analysis = analyzed(table.assign(y=np.arange(100) % 2))
    figures = analysis.summary["prediction"]
    assert (figures["score"], figures["score_by_count"], analysis.summary["selected"]) == (
        0.5,
        {},
        [],
    )
    assert warned(analysis, "no better than chance") and analysis.predictor is None


def test_a_patients_rows_stay_in_one_fold():
    random, patient = np.random.default_rng(0), np.arange(600) // 10
    table = pd.DataFrame(random.normal(size=(60, 6))[patient]).add_prefix("trait")
    table = table.assign(who=patient, y=random.permutation(60)[patient] % 2)
    table["pulse"] = random.normal(size=600)  # exact copies would be kept together anyway
    assert analyzed(table.drop(columns="who")).summary["prediction"]["score"] > 0.8
    assert analyzed(table, ignore=["who"]).summary["group"] == "who"
    assert analyzed(table, group="who").summary["prediction"]["score"] < 0.65


def test_columns_that_give_the_target_away_are_named():
    table = with_signal()
    high = table["y"] > 0
    table = table.assign(y=high, bill=np.where(high, 500, 0) + table["flat"])
    table["autopsy"] = table["skewed"].where(high & (table.index % 8 == 0))
    assert list(analyzed(table).summary["left_out"]) == ["bill", "autopsy"]


def test_without_a_target_noise_is_not_selected():
    table = planted()[0]
    selected = hetmix.analyze(table.join(independent(240, 1))).summary["selected"]
    assert selected and set(selected) <= set(table)


@pytest.mark.parametrize(
    "y",
    [
        ["a"] * 240,
        ["a"] * 237 + ["b"] * 3,
        [1.5, 2.5] * 5 + [None] * 230,
        [*"abcdefghijklmnopqrstuvwx"] * 10,
    ],
)
def test_a_target_that_cannot_be_predicted_leaves_the_clusters(y, tmp_path):
    analysis = analyzed(planted()[0].assign(y=y))
    analysis.write(tmp_path)
    assert analysis.summary["prediction"] is None and warned(analysis, "is not predicted")


def test_a_treatment_gets_a_section(tmp_path):
    X, y, effect = trial(1200)
    analysis = analyzed(X.assign(y=y, later=y), treatment="arm", baseline=["marker"])
    (line,) = analysis.summary["trial"]["effects"]
    assert line["arm"] == "drug" and line["low"] < effect.mean() < line["high"] and line["varies"]
    analysis.write(tmp_path)
    assert "mostly with marker" in (tmp_path / "report.html").read_text()
    weighted = analyzed(X.assign(y=y, w=2), treatment="arm", weight="w")
    effect = weighted.summary["trial"]["effects"][0]["effect"]
    assert effect == pytest.approx(line["unadjusted"]["effect"])


def test_text_dates_and_vectors_reach_the_report(tmp_path):
    table, group = planted()
    random = np.random.default_rng(0)
    words = np.array(["chest pain at rest", "a broken left wrist", "high fever and cough"])
    table = table[["age"]].assign(
        note=[f"{words[g]} since day {i}" for i, g in enumerate(group)],
        seen=pd.to_datetime(group * 400 + random.integers(200, size=240), unit="D", utc=True),
        **{f"e{i}": (group == i) + random.normal(size=240) / 4 for i in range(3)},
        y=group == 1,
    )
    analysis = hetmix.analyze(
        table, target="y", schema={"text": ["note"], "vectors": {"scan": "e"}}
    )
    analysis.write(tmp_path)
    assert analysis.summary["n_clusters"] == 3 and analysis.summary["prediction"]["score"] > 0.95
    assert set(analysis.model.embedding_.graph_.columns) == {"age", "note", "seen", "scan"}
    assert "wrist" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("schema", [{}, {"missing": [1]}])
def test_an_ordinal_target_is_predicted_whatever_the_codes_for_missing_values(schema):
    table = with_signal(200)[["normal", "two", "y"]]
    table["y"] = pd.qcut(table["y"], 3, ["mild", "moderate", "severe"]).astype(str)
    assert analyzed(table, **schema).summary["prediction"]["score"] > 0.75


def test_a_wide_table_is_clustered_on_some_columns_and_selected_from_whole(monkeypatch, tmp_path):
    monkeypatch.setitem(GraphSpectralEmbedding.__init__.__kwdefaults__, "max_nodes", 18)
    noise = np.random.default_rng(0).normal(size=(120, 31))
    table = pd.DataFrame(noise[:, 1:]).add_prefix("gene")
    embedded = hetmix.analyze(table).model.embedding_.graph_.columns
    unused = next(name for name in table if name not in embedded)
    analysis = analyzed(table.assign(y=table[unused] + noise[:, 0] / 2))
    analysis.write(tmp_path)
    assert analysis.summary["selected"][0] == unused
    assert warned(analysis, "of the 30 columns")


def test_dates_of_any_century_are_drawn(tmp_path):
    table = with_signal(200)[["y"]]
    days = np.datetime64("2020-01-01") + np.arange(200)
    table["end"] = np.where(table["y"] > 0, np.datetime64("9999-12-31"), days)
    analysis = analyzed(table, keep=["end"])
    analysis.write(tmp_path)
    assert "9999-12-31" in analysis.tables["effects"]["value"].iloc[-1]
    assert analysis.summary["selected"] == ["end"]


def test_the_predictor_uses_columns_that_are_too_weak_to_be_selected():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(3000, 41))).add_prefix("x")
    y = random.normal(X["x0"] + 0.08 * X.iloc[:, 1:].sum(axis=1), 1)
    analysis = analyzed(X[:600].assign(y=y[:600]))
    scored = analysis.summary["prediction"]
    assert len(analysis.summary["selected"]) < 20 and scored["uses_all_columns"]
    assert analysis.predictor.score(X[600:], y[600:]) == pytest.approx(scored["score"], abs=0.07)
    assert analysis.predictor.score(X[600:], y[600:]) > 0.47  # x0 alone gives 0.44


def test_the_report_says_what_readability_costs_only_where_it_costs(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform(size=(1500, 4))).add_prefix("x")
    for mean, costs in ((X > 0.4).all(axis=1) * 4, True), (X.sum(axis=1), False):
        analysis = analyzed(X.assign(y=random.normal(mean, 0.3)))
        out = tmp_path / str(costs)
        analysis.write(out)
        assert ("--method ensemble" in (out / "report.html").read_text("utf-8")) == costs


def test_a_predictor_that_was_scored_on_a_sample_is_fitted_to_more_rows_and_all_columns(
    monkeypatch,
):
    monkeypatch.setattr("hetmix._analysis.stages.prediction._MAX_ROWS", 300)
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(6000, 9))).add_prefix("x")
    truth = X["x0"] + 0.08 * X.iloc[:, 1:].sum(axis=1)  # too weak to be proven on 300 rows
    analysis = hetmix.analyze(
        X.assign(y=truth + random.normal(size=6000)), target="y", n_clusters=1
    )
    figures = analysis.summary["prediction"]
    assert (figures["n_rows"], figures["n_fitted_rows"]) == (300, 3000)
    assert len(analysis.summary["selected"]) < 5
    assert np.mean((analysis.predictor.predict(X) - truth) ** 2) < 0.01  # x0 alone gives 0.05


@pytest.mark.parametrize(("share", "size"), [(0.5, 20_000), (0.05, 80_000), (0.001, 500_000)])
def test_the_sample_grows_as_events_get_rarer(share, size):
    columns = tuple(Column(name, "interval") for name in "abcd")
    y = 1.0 * (np.arange(10**6) < share * 10**6)
    assert _sample_size(Study(Table(columns, {}, len(y)), NumericOutcome(y))) == size
