"""The measures of an effect, against statsmodels and against their own promises."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep

import hetmix
from hetmix import HetmixError, HetmixWarning, plot
from hetmix._stats import TwoRisks, holm
from hetmix.trial import TrialModel
from tests.survival.test_curves import study


def events_of(n_events, n_rows, n_control_events, n_control):
    X = pd.DataFrame({"arm": ["drug"] * n_rows + ["placebo"] * n_control})
    return X, np.append(np.arange(n_rows) < n_events, np.arange(n_control) < n_control_events) * 1


def measures(X, y, **options):
    return TrialModel(treatment="arm", **options).fit(X, y).measures_.set_index("measure")


def estimates(n_events, n_rows, n_control_events, n_control):
    risks = TwoRisks((n_control, n_rows), (n_control_events / n_control, n_events / n_rows))
    return [
        contrast.estimate(0.05)
        for contrast in (risks.difference(), risks.ratio(), risks.odds_ratio())
    ]


@pytest.mark.parametrize("counts", [(27, 295, 52, 307), (5, 20, 9, 25)])
def test_ratios_are_statsmodels(counts):
    results = measures(*events_of(*counts))
    for name, kind in {"risk ratio": "ratio", "odds ratio": "odds-ratio"}.items():
        oracle = confint_proportions_2indep(*counts, method="score", compare=kind)
        assert_allclose(results.loc[name, ["low", "high"]].tolist(), oracle, rtol=1e-3)
    difference, needed = results.loc["risk difference"], results.loc["number needed to treat"]
    assert needed["estimate"] == pytest.approx(1 / (counts[2] / counts[3] - counts[0] / counts[1]))
    assert needed["low"] == pytest.approx(-1 / difference["low"])
    assert needed["high"] == (np.inf if difference["high"] > 0 else -1 / difference["high"])


@pytest.mark.parametrize(
    ("counts", "ends"),
    [
        ((56, 70, 48, 80), (0.0528, 0.3382)),
        ((5, 56, 0, 29), (-0.0326, 0.1933)),
        ((0, 10, 0, 20), (-0.1658, 0.2844)),
        ((10, 10, 0, 20), (0.7156, 1.0)),
    ],
)
def test_the_risk_difference_has_newcombes_published_limits(counts, ends):
    """Newcombe (1998), table II, the method of Miettinen and Nurminen."""
    line = measures(*events_of(*counts)).loc["risk difference"]
    assert (line["low"], line["high"]) == pytest.approx(ends, abs=1e-4)


@given(st.integers(2, 400), st.integers(2, 400), st.floats(0, 1), st.floats(0, 1))
def test_the_three_measures_agree_and_mirror(n_rows, n_control, risk, control):
    arm, other = (round(risk * n_rows), n_rows), (round(control * n_control), n_control)
    results, mirrored = estimates(*arm, *other), estimates(*other, *arm)
    for forward, back, none in zip(results, mirrored, (0, 1, 1), strict=True):
        assert forward.p_value == pytest.approx(results[0].p_value)
        assert (forward.low <= none <= forward.high) == (forward.p_value >= 0.05)
        assert (
            np.isnan(forward.effect) or forward.low - 1e-8 <= forward.effect <= forward.high + 1e-8
        )
        assert forward.low == pytest.approx(
            1 / back.high if none else -back.high, rel=1e-5, abs=1e-7
        )


def test_intervals_cover_with_twenty_rows_an_arm():
    """Exactly: every table, weighed by its chance."""
    tables = np.ndindex(21, 21)
    ends = np.array([[(e.low, e.high) for e in estimates(a, 20, b, 20)] for a, b in tables])
    for risk, control in [(0.02, 0.02), (0.01, 0.1), (0.15, 0.3), (0.5, 0.5), (0.6, 0.3)]:
        chances = np.outer(*(stats.binom.pmf(range(21), 20, p) for p in (risk, control))).ravel()
        truth = [risk - control, risk / control, risk / control * (1 - control) / (1 - risk)]
        assert (chances @ ((ends[..., 0] <= truth) & (truth <= ends[..., 1])) > 0.93).all()


def test_one_event_in_a_small_arm_is_no_proof():
    assert estimates(1, 20, 0, 100)[0].p_value > 0.05


def test_no_events_at_all_still_bound_the_difference():
    X, y = events_of(0, 50, 0, 50)
    for labels in (y, np.full(100, "no")):
        results = measures(X, labels)
        assert results["high"]["risk difference"] == pytest.approx(0.072, abs=0.001)
        assert (
            np.isnan(results["estimate"]["risk ratio"]) and results["high"]["risk ratio"] == np.inf
        )


def test_few_events_are_not_adjusted():
    X, y = events_of(1, 50, 3, 50)
    with pytest.warns(HetmixWarning, match="not adjusted"):
        assert not measures(X.assign(age=range(100)), y, baseline=["age"])["adjusted"].any()


def test_adjusted_risks_are_those_of_a_standardised_logistic_model():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"arm": np.arange(1500) % 2, "x": random.normal(size=1500)})
    y = (random.logistic(size=1500) < 2 * X["x"] - 1 + 0.7 * X["arm"]) * 1
    oracle = smf.logit("y ~ arm + x", X.assign(y=y)).fit(disp=0)
    control, arm = (oracle.predict(X.assign(arm=code)).mean() for code in (0, 1))
    results = measures(X, y, baseline=["x"], cv=3)
    plain, adjusted = results[~results["adjusted"]], results[results["adjusted"]]
    assert adjusted["estimate"]["risk ratio"] == pytest.approx(arm / control, abs=0.02)
    widths = [(frame["high"] - frame["low"])["risk difference"] for frame in (adjusted, plain)]
    assert 0.7 < widths[0] / widths[1] < 0.9


def subgroup_trial(n_rows=2000):
    random = np.random.default_rng(1)
    X = pd.DataFrame({"arm": np.arange(n_rows) % 2, "age": random.integers(20, 80, n_rows)})
    X["site"] = random.choice(["a", "b", "$c$"], n_rows)
    return X, (random.random(n_rows) < 0.3 - 0.15 * X["arm"] * (X["site"] == "a")) * 1


def test_subgroups_agree_with_a_model_of_the_interaction():
    X, y = subgroup_trial()
    model = TrialModel(treatment="arm", subgroups=["site", "age"], cv=2).fit(X, y)
    results, log = model.subgroup_effects_, sm.families.Binomial(sm.families.links.Log())
    full, plain = (smf.glm(f"y ~ arm {s} site", X.assign(y=y), family=log).fit() for s in "*+")
    tests = results.drop_duplicates("column").set_index("column")
    likelihood = 2 * (full.llf - plain.llf)
    assert stats.chi2.isf(tests["p_interaction"]["site"], 2) == pytest.approx(likelihood, rel=0.05)
    assert tests["p_corrected"]["site"] < 0.05 < tests["p_corrected"]["age"]
    risks = y.groupby([X["site"], X["arm"]]).mean().unstack()
    assert_allclose(results["estimate"][:3], risks[1] / risks[0])
    assert [level[0] for level in results["level"][3:]] == ["≤", ">"]
    texts = [text.get_text() for text in plot.forest(model, ax=Figure().add_subplot()).texts]
    assert {"All (2,000)", "site", "age"} <= {*texts} and any(r"\$c\$" in text for text in texts)


def test_holm_is_statsmodels():
    p_values = np.array([0.04, np.nan, 0.001, 0.3, 0.03])
    assert_allclose(
        np.delete(holm(p_values), 1), multipletests(np.delete(p_values, 1), method="holm")[1]
    )


@pytest.mark.parametrize(("n_lost", "could_change"), [(2, False), (40, True)])
def test_lost_outcomes_are_counted_and_bounded(n_lost, could_change, recwarn):
    X, y = events_of(20, 200, 50, 200)
    is_lost = (X.index >= 200 - n_lost) & (X.index < 200) | (X.index == 399)
    model = TrialModel(treatment="arm").fit(X, pd.Series(y).mask(is_lost))
    assert model.outcomes_["n_lost"].tolist() == [1, n_lost]
    assert model.outcomes_["n_randomised"].tolist() == [200, 200]
    line = model.bounds_.loc["drug"]
    assert (line["lowest"], line["highest"]) == pytest.approx((-31 / 200, (n_lost - 30) / 200))
    assert line["could_change"] == could_change == any("change" in str(w.message) for w in recwarn)


def test_a_censored_time_is_compared_by_its_restricted_mean(tmp_path):
    table = study(600)
    model = TrialModel(treatment="arm", baseline=["age"], horizon=12, cv=2)
    model.fit(table, table[["died", "time"]])
    line, plain = model.effects_.loc[1], model.unadjusted_effects_.loc[1]
    scales = [10 * np.exp(0.5 * arm - (table["age"] - 60) / 15) for arm in (0, 1)]
    truth = np.array([scale * (1 - np.exp(-12 / scale)) for scale in scales]).T
    assert line["low"] < np.diff(truth).mean() < line["high"]
    assert line["high"] - line["low"] < plain["high"] - plain["low"]
    assert line["hazard_ratio_low"] < np.exp(-0.5) < line["hazard_ratio_high"] < 1
    assert np.abs(model.predict(table) - truth).mean(axis=None) < 0.6
    hetmix.save(model, tmp_path / "m")
    loaded = hetmix.load(tmp_path / "m")
    assert loaded.curves_.equals(model.curves_) and loaded.measures_.equals(model.measures_)
    texts = [t.get_text() for t in plot.survival_curves(model, ax=Figure().add_subplot()).texts]
    assert texts[1:4] == ["0", "300", str((table["time"][table["arm"] == 0] >= 5).sum())]
    with pytest.raises(HetmixError, match="followed only until"):
        TrialModel(treatment="arm", horizon=99).fit(table, table[["died", "time"]])


def test_crossing_hazards_are_noticed():
    random, arm = np.random.default_rng(0), np.arange(400) % 2
    y = pd.DataFrame({"died": True, "time": random.weibull(np.where(arm, 3, 0.8))})
    model = TrialModel(treatment="arm").fit(pd.DataFrame({"arm": arm}), y)
    assert model.effects_["p_proportional"][1] < 1e-6


def test_a_lost_time_is_bounded_by_the_event_at_once_and_by_none():
    table = study(200).assign(died=True)
    y = table[["died", "time"]].assign(time=table["time"].mask(table.index == 1))
    model = TrialModel(treatment="arm", horizon=10).fit(table[["arm"]], y)
    ends = [
        y["time"].fillna(time).clip(upper=10).groupby(table["arm"]).mean().diff()[1]
        for time in (0, 10)
    ]
    assert model.bounds_.loc[1, ["lowest", "highest"]].tolist() == pytest.approx(ends)
