"""Each measure equals scikit-learn's, statsmodels' or lifelines', and has a right interval."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import special, stats
from sklearn import metrics

import hetmix
from hetmix import HetmixError, HetmixWarning, evaluate, plot
from hetmix.cluster import KPrototypes
from hetmix.linear import OccurrenceClassifier, OccurrenceRegressor
from hetmix.survival import OccurrenceCox

QUICK = {"alpha": 0.01, "interactions": 0, "n_bins": 1}


def rows(seed, n_rows=1000):
    random = np.random.default_rng(seed)
    x = random.normal(size=n_rows)
    X = pd.DataFrame({"x": x, "ward": random.choice(list("abc"), n_rows)})
    X["w"] = random.integers(1, 4, n_rows)
    X["years"] = random.uniform(0.1, 2, n_rows)
    X["ill"] = np.where(random.random(n_rows) < special.expit(x - 1), "ill", "well")
    X["kg"] = 70 + 3 * x + random.normal(size=n_rows)
    X["claims"] = random.poisson(X["years"] * np.exp(0.6 * x))
    X["pain"] = pd.cut(x + random.logistic(size=n_rows), [-99, -1, 1, 99], labels=False)
    X["pain"] = np.array(["none", "mild", "bad"])[X["pain"]]
    times, ends = random.exponential(np.exp(-x)), random.exponential(2, n_rows)
    return X.assign(days=np.minimum(times, ends), died=times < ends)


def fitted(kind, target, **schema):
    table = rows(0)
    unused = set(table) - {"x", "ward", target, *(v for v in schema.values() if isinstance(v, str))}
    model = kind(**QUICK, schema={"target": target, "ignore": sorted(unused), **schema})
    return model.fit(table, table[["died", "days"]] if "event" in schema else table[target])


def check(scores, **expected):
    assert scores[list(expected)].to_dict() == pytest.approx(expected, rel=1e-5)
    for name in expected:
        assert scores[f"{name}_low"] <= scores[name] <= scores[f"{name}_high"]


def test_two_classes_with_weights_and_the_first_as_the_event():
    sm = pytest.importorskip("statsmodels.api")
    model = fitted(OccurrenceClassifier, "ill", positive_class="ill", weight="w")
    new = rows(1)
    y, p, w = new["ill"] == "ill", model.predict_proba(new)[:, 0], new["w"]
    weighted = {"sample_weight": w}
    glm = {"family": sm.families.Binomial(), "freq_weights": w}
    expanded = y.to_numpy()[np.argsort(-p)].repeat(w.to_numpy()[np.argsort(-p)])
    scores = evaluate(model, new, threshold=0.3)
    check(
        scores,
        roc_auc=metrics.roc_auc_score(y, p, **weighted),
        pr_auc=metrics.average_precision_score(y, p, **weighted),
        brier=metrics.brier_score_loss(y, p, **weighted),
        log_loss=metrics.log_loss(y, p, **weighted),
        log_loss_of_mean=metrics.log_loss(y, 0 * p + np.average(y, weights=w), **weighted),
        precision=metrics.precision_score(y, p >= 0.3, **weighted),
        recall=metrics.recall_score(y, p >= 0.3, **weighted),
        specificity=metrics.recall_score(~y, p < 0.3, **weighted),
        calibration_slope=sm.GLM(y, sm.add_constant(special.logit(p)), **glm).fit().params.iloc[1],
        calibration_intercept=sm.GLM(y, p**0, offset=special.logit(p), **glm).fit().params.iloc[0],
    )
    top = expanded[: len(expanded) // 10].mean()
    assert scores["precision_top_10"] == pytest.approx(top, abs=0.005)
    assert scores["lift_top_10"] == pytest.approx(top / expanded.mean(), abs=0.02)


def test_a_number():
    model = fitted(OccurrenceRegressor, "kg")
    new = rows(1)
    y, predicted = new["kg"] + 2, model.predict(new)
    low, high = model.predict_interval(new).T
    check(
        evaluate(model, new, y),
        r2=metrics.r2_score(y, predicted),
        mae=metrics.mean_absolute_error(y, predicted),
        mae_of_mean=(y - y.mean()).abs().mean(),
        rmse=metrics.mean_squared_error(y, predicted) ** 0.5,
        rmse_of_mean=y.std(ddof=0),
        calibration_slope=np.polyfit(predicted, y, 1)[0],
        calibration_intercept=(y - predicted).mean(),
        interval_coverage=y.between(low, high).mean(),
    )


def test_a_count_over_an_exposure():
    sm = pytest.importorskip("statsmodels.api")
    model = fitted(OccurrenceRegressor, "claims", task="count", exposure="years")
    new = rows(1)
    y, years, predicted = new["claims"], new["years"], model.predict(new)
    logs = sm.add_constant(np.log(predicted / years))
    scores = evaluate(model, new)
    check(
        scores,
        deviance=metrics.mean_poisson_deviance(y, predicted),
        deviance_of_mean=metrics.mean_poisson_deviance(y, years * y.sum() / years.sum()),
        total_ratio=predicted.sum() / y.sum(),
        calibration_slope=sm.GLM(y, logs, sm.families.Poisson(), exposure=years)
        .fit()
        .params.iloc[1],
        calibration_intercept=np.log(y.sum() / predicted.sum()),
    )
    ranked = new.iloc[np.argsort(-predicted / years)]
    top = ranked[ranked["years"].cumsum() <= years.sum() / 10]
    assert scores["lift_top_10"] == pytest.approx(10 * top["claims"].sum() / y.sum(), rel=0.02)


def test_several_classes_and_a_rating():
    new = rows(1)
    model = fitted(OccurrenceClassifier, "pain", task="multiclass")
    check(
        evaluate(model, new),
        roc_auc=metrics.roc_auc_score(new["pain"], model.predict_proba(new), multi_class="ovr"),
        accuracy=model.score(new, new["pain"]),
        accuracy_of_mean=new["pain"].value_counts(normalize=True).max(),
    )
    order = ["none", "mild", "bad"]
    model = fitted(OccurrenceClassifier, "pain", task="ordinal", ordinal={"pain": order})
    chances = pd.DataFrame(model.predict_proba(new), columns=model.classes_)[order]
    ranks = new["pain"].map(order.index)
    check(
        evaluate(model, new),
        concordance=(stats.somersd(ranks, (chances @ [0, 1, 2]).rank()).statistic + 1) / 2,
        mae=(ranks - (chances.cumsum(axis=1) >= 0.5).to_numpy().argmax(1)).abs().mean(),
        mae_of_mean=(ranks - ranks.median()).abs().mean(),
    )


def test_a_censored_time():
    lifelines = pytest.importorskip("lifelines")
    model = fitted(OccurrenceCox, "days", event="died")
    new = rows(1, 400)
    risks = new[["days", "died"]].assign(risk=model.predict(new))
    curve = lifelines.KaplanMeierFitter().fit(new["days"], new["died"])
    scores = evaluate(model, new, horizon=1)
    check(
        scores,
        concordance=lifelines.utils.concordance_index(new["days"], -risks["risk"], new["died"]),
        observed_risk=1 - curve.predict(1),
        predicted_risk=1 - model.predict_survival(new, 1).mean(),
    )
    slope = lifelines.CoxPHFitter().fit(risks, "days", "died").params_["risk"]
    assert scores["calibration_slope"] == pytest.approx(slope, rel=1e-3)
    ax = plot.calibration(model, new, horizon=1, ax=Figure().add_subplot())
    predicted, observed = ax.lines[1].get_data()
    assert np.abs(predicted - observed).mean() < 0.1 < np.ptp(observed)


def test_the_interval_of_a_mean_is_students_by_row_or_by_group():
    model = fitted(OccurrenceRegressor, "kg", group="ward")
    new = rows(1, 120)
    for wards in (np.arange(120), np.arange(120) // 10):
        scores = evaluate(model, new.assign(ward=wards))
        errors = (new["kg"] - model.predict(new)).groupby(wards).mean()
        expected = stats.ttest_1samp(errors, 0).confidence_interval()
        ends = scores[["calibration_intercept_low", "calibration_intercept_high"]]
        assert ends.tolist() == pytest.approx(list(expected))


def test_frequency_weights_count_as_rows_and_sampling_weights_do_not():
    new = rows(1, 300).assign(w=100)

    def width(**schema):
        scores = evaluate(fitted(OccurrenceRegressor, "kg", **schema), new)
        return scores["mae_high"] - scores["mae_low"]

    assert width(weight="w") == pytest.approx(width(), rel=0.1)
    assert width(weight="w", weight_kind="frequency") == pytest.approx(width() / 10, rel=0.2)


def test_a_perfect_score_keeps_an_interval_and_has_no_slope():
    model = fitted(OccurrenceClassifier, "ill")
    new = rows(1, 60)
    chances = model.predict_proba(new)[:, 0]
    scores = evaluate(model, new, np.where(chances > np.median(chances), "ill", "well"))
    assert scores["roc_auc"] == 1
    assert 0.8 < scores["roc_auc_low"] < 0.95
    assert np.isnan(scores["calibration_slope"])
    assert "lift_top_10" in scores
    assert "lift_top_5" not in scores  # three people


def test_rows_without_a_known_class_are_left_out_and_drift_is_named():
    model = fitted(OccurrenceClassifier, "ill")
    new = rows(1, 200)
    expected = evaluate(model, new[20:])["roc_auc"]
    new.loc[:9, "ill"] = None
    new.loc[10:19, "ill"] = "dead"
    with pytest.warns(HetmixWarning, match='"dead" in 10 rows'):
        assert evaluate(model, new)["roc_auc"] == expected
    with pytest.warns(HetmixWarning, match='Column "x" has'):
        evaluate(model, new[20:].assign(x=new["x"] + 2))


def test_one_class_has_no_auc_but_an_error():
    new = rows(1, 200)
    scores = evaluate(fitted(OccurrenceClassifier, "ill"), new[new["ill"] == "ill"])
    assert np.isnan(scores["roc_auc"])
    assert scores["brier"] > 0.2


def test_an_analysis_predictor_is_scored_on_a_table_with_its_target():
    columns = ["x", "ward", "kg"]
    predictor = hetmix.analyze(rows(0, 200)[columns], target="kg").predictor
    assert evaluate(predictor, rows(1)[columns])["r2"] == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.drop(columns="ill"), {}, 'no column "ill"'),
        (lambda t: t.assign(ill=t["died"] * 1), {}, "knows only"),
        (lambda t: t[:4], {}, "at least 5 people"),
        (lambda t: t, {"threshold": 30}, "give 0.3"),
        (lambda t: t, {"horizon": 3}, "censored time"),
        (lambda t: t, {"y": ["ill"]}, "y has 1 value"),
        (lambda t: t, {"y": rows(1, 50)["ill"][::-1]}, "order"),
    ],
)
def test_bad_input(change, options, message):
    with pytest.raises(HetmixError, match=message):
        evaluate(fitted(OccurrenceClassifier, "ill"), change(rows(1, 50)), **options)


def test_a_clusterer_is_refused():
    table = rows(0, 50)[["x", "ward"]]
    with pytest.raises(HetmixError, match="this is a KPrototypes"):
        evaluate(KPrototypes(2).fit(table), table, table["ward"])


def test_equal_lines_of_a_table_of_counts_are_different_people():
    random = np.random.default_rng(0)
    lines = pd.DataFrame({"x": random.normal(size=60), "y": random.integers(2, size=60), "n": 5})
    schema = {"target": "y", "weight": "n", "weight_kind": "frequency"}
    model = OccurrenceClassifier(schema=schema).fit(lines, lines["y"])
    share = evaluate(model, pd.concat([lines] * 4)).filter(like="observed_share")
    error = np.sqrt(lines["y"].var(ddof=0) / 1200)
    assert (share.iloc[2] - share.iloc[1]) / 2 == pytest.approx(1.96 * error, rel=0.2)
