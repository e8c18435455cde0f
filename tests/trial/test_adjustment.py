"""The regressions behind a trial's estimates, against statsmodels and lifelines."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from lifelines import AalenJohansenFitter, CoxPHFitter
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.dummy import DummyRegressor
from statsmodels.miscmodels.ordinal_model import OrderedModel

from hetmix import HetmixError, HetmixWarning
from hetmix.linear import OccurrenceRegressor
from hetmix.trial import TrialModel
from tests.trial.studies import cluster_trial, cohort, small_trial, trial_with_visits

ENDS = ["estimate", "low", "high"]


def fit(table, target, seed=0, **schema):
    """A model whose search for who benefits is quick."""
    options = {"effect_estimator": DummyRegressor(), "cv": 2, "random_state": seed}
    schema = {"treatment": "arm"} | schema
    return TrialModel(schema=schema, **options).fit(table.drop(columns=target), table[target])


def last(model, measure):
    """The adjusted line of a measure, or else its only one."""
    return model.measures_[model.measures_["measure"] == measure].iloc[-1]


def test_a_number_gets_ancova_with_the_hc2_variance():
    table = small_trial(4)
    line = last(fit(table, "post", baseline=["pre", "age"]), "mean difference")
    ancova = smf.ols("post ~ I((arm == 'drug') * 1) + pre + age", table)
    oracle = ancova.fit(cov_type="HC2", use_t=True)
    assert line["estimator"] == "ANCOVA" and line["estimate"] == pytest.approx(-4.50, abs=0.005)
    assert_allclose(line[ENDS].tolist(), [oracle.params.iloc[1], *oracle.conf_int().iloc[1]])


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from(["number", "event", "time", "count"]))
def test_no_seed_and_no_order_of_the_rows_changes_the_primary_analysis(seed, kind):
    table = small_trial(seed, 120)
    roles = {"baseline": ["pre", "age"]} | ({"task": "count"} if kind == "count" else {})
    table["post"] = table["post"] > 48 if kind == "event" else table["post"]
    target = "post"
    if kind == "time":
        table["died"] = table["age"] % 3 > 0
        target = ["died", "post"]
    first = fit(table, target, **roles)
    shuffled = table.sample(frac=1, random_state=seed)
    pd.testing.assert_frame_equal(first.effects_, fit(shuffled, target, **roles).effects_)
    reseeded = fit(shuffled, target, seed + 1, **roles)
    pd.testing.assert_frame_equal(first.measures_, reseeded.measures_, check_exact=True)


def test_risks_are_standardised_with_the_delta_methods_variance():
    table = small_trial(0, 1000).assign(ill=lambda t: (t["post"] > 50) * 1).drop(columns="post")
    line = last(fit(table, "ill", baseline=["pre", "age"]), "risk difference")
    coded = table.assign(drug=(table["arm"] == "drug") * 1)
    oracle = smf.logit("ill ~ drug + pre + age", coded).fit(disp=0).get_margeff(dummy=True)
    assert line["estimator"] == "standardisation by logistic regression"
    assert line["estimate"] == pytest.approx(oracle.margeff[0])
    assert_allclose([line["low"], line["high"]], oracle.conf_int()[0], atol=0.002)


@pytest.mark.parametrize("baseline", [[], ["age"]])
def test_counts_with_unequal_follow_up_get_a_rate_ratio(baseline):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"arm": np.arange(600) % 2, "age": random.normal(size=600)})
    table["years"] = random.uniform(0.2, 2, 600) * (1 + table["arm"])
    rates = np.exp(0.4 * table["age"]) * random.gamma(2, 1, 600) * 0.6 ** table["arm"]
    table["falls"] = random.poisson(rates * table["years"])
    model = fit(table, "falls", exposure="years", baseline=baseline)
    formula = " + ".join(["falls ~ arm", *baseline])
    poisson = smf.glm(formula, table, family=sm.families.Poisson(), exposure=table["years"])
    oracle = poisson.fit(cov_type="HC0")
    line = model.effects_.loc[1]
    assert line["rate_ratio"] == pytest.approx(np.exp(oracle.params["arm"]))
    ends = line[["rate_ratio_low", "rate_ratio_high"]].tolist()
    assert_allclose(ends, np.exp(oracle.conf_int().loc["arm"]), rtol=0.005)
    totals = table.groupby("arm")[["falls", "years"]].sum()
    assert_allclose(model.outcomes_["mean"], totals["falls"] / totals["years"])


def test_an_arm_without_any_count_has_a_ratio_of_0_with_an_upper_limit():
    table = pd.DataFrame({"arm": [0, 1] * 30, "falls": [2, 0, 0, 0, 1, 0] * 10})
    line = last(fit(table, "falls", task="count"), "rate ratio")
    assert line["estimate"] == 0 and 0.05 < line["high"] < 1


def test_ordered_labels_get_the_common_odds_ratio():
    table = small_trial(1, 400)
    ranks = pd.cut(table.pop("post"), [0, 42, 50, 56, 99], labels=False)
    table["pain"] = np.array(["none", "mild", "moderate", "severe"])[ranks]
    model = fit(table, "pain", baseline=["pre"])
    X = pd.DataFrame({"drug": (table["arm"] == "drug") * 1, "pre": table["pre"] - 50})
    oracle = OrderedModel(ranks, X, distr="logit").fit(method="newton", disp=0)
    line = last(model, "common odds ratio")
    assert line["estimate"] == pytest.approx(np.exp(oracle.params["drug"]), rel=1e-4)
    assert_allclose(line[ENDS[1:]].tolist(), np.exp(oracle.conf_int().loc["drug"]), rtol=0.03)
    assert model.levels_["level"].unique().tolist() == ["none", "mild", "moderate", "severe"]


def test_a_surveys_weights_give_weighted_least_squares():
    table = small_trial(2, 400).assign(w=lambda t: t["age"] ** 2 / 1000)
    line = last(fit(table, "post", weight="w", baseline=["pre"]), "mean difference")
    design = sm.add_constant(np.column_stack([table["arm"] == "drug", table["pre"]]))
    roots = np.sqrt(table["w"].to_numpy())
    oracle = sm.OLS(table["post"].to_numpy() * roots, design * roots[:, None]).fit(cov_type="HC3")
    assert line["estimate"] == pytest.approx(oracle.params[1])
    assert_allclose(line[ENDS[1:]].tolist(), oracle.conf_int()[1], atol=0.02)


def test_frequencies_are_the_rows_written_out():
    counts = pd.DataFrame({"arm": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [255, 52, 268, 27]})
    rows = counts.loc[counts.index.repeat(counts["n"]), ["arm", "ill"]]
    weighted = fit(counts, "ill", weight="n", weight_kind="frequency")
    pd.testing.assert_frame_equal(weighted.measures_, fit(rows, "ill").measures_)
    assert weighted.outcomes_["n_randomised"].tolist() == [307, 295]


def test_too_many_columns_for_the_rows_are_not_adjusted_for():
    table = small_trial(0, 40).assign(ward=list("abcdefghij") * 4)
    with pytest.warns(HetmixWarning, match="9 coefficients, and 40 rows support 8"):
        assert not fit(table, "post", baseline=["ward"]).measures_["adjusted"].any()


def test_clusters_have_their_correlation_and_the_t_test_of_their_means():
    table = cluster_trial(0)
    model = fit(table, "score", group="cluster")
    means = table.groupby(["arm", "cluster"])["score"].mean()
    t_value = stats.ttest_ind(means["leaflet"], means["control"]).statistic
    assert model.effects_["p_value"]["leaflet"] == pytest.approx(2 * stats.t.sf(abs(t_value), 7))
    mixed = smf.mixedlm("score ~ arm", table, groups="cluster").fit()
    correlation = mixed.cov_re.iloc[0, 0] / (mixed.cov_re.iloc[0, 0] + mixed.scale)
    assert model.design_["intracluster_correlation"] == pytest.approx(correlation, abs=0.001)
    assert model.outcomes_["n_clusters"].tolist() == [8, 8]


def test_a_cohort_gets_the_augmented_estimate():
    table = cohort(0).rename(columns={"statin": "arm"})
    model = fit(table, "sbp", baseline=["age"], observational=True)
    propensities = smf.logit("arm ~ age", table).fit(disp=0).predict()
    means = []
    for arm, chances in ((0, 1 - propensities), (1, propensities)):
        weights = (table["arm"] == arm) / chances
        predicted = smf.wls("sbp ~ age", table, weights=weights).fit().predict(table)
        means.append((predicted + weights * (table["sbp"] - predicted)).mean())
    line = model.effects_.loc[1]
    assert line["effect"] == pytest.approx(means[1] - means[0]) and line["low"] < -5 < line["high"]
    assert model.balance_["before"][0] > 1.4 and model.balance_["after"][0] < 0.15
    assert model.overlap_[["n", "n_control"]].sum().sum() == 2000
    with pytest.raises(HetmixError, match="average effects only"):
        model.predict(table)


def test_a_cohort_without_overlap_is_refused():
    table = cohort(0, steepness=20).rename(columns={"statin": "arm"})
    with pytest.raises(HetmixError, match="do not overlap"):
        fit(table, "sbp", baseline=["age"], observational=True)


def test_a_cohorts_hazard_ratio_is_weighted_and_adjusted():
    table = cohort(1, 800, steepness=1).rename(columns={"statin": "arm"}).drop(columns="sbp")
    times = np.random.default_rng(0).exponential(
        np.exp((60 - table["age"]) / 15 + table["arm"] / 2)
    )
    table = table.assign(died=times < 2, time=np.minimum(times, 2))
    model = fit(table, ["died", "time"], baseline=["age"], observational=True)
    propensities = smf.logit("arm ~ age", table).fit(disp=0).predict()
    weights = 1 / np.where(table["arm"], propensities, 1 - propensities)
    oracle = CoxPHFitter().fit(
        table.assign(w=weights), "time", "died", weights_col="w", robust=True
    )
    ends = np.exp([oracle.params_["arm"], *oracle.confidence_intervals_.loc["arm"]])
    assert_allclose(last(model, "hazard ratio")[ENDS].tolist(), ends, rtol=0.003)


def test_a_competing_event_gives_a_cause_specific_ratio_and_the_incidence():
    random = np.random.default_rng(0)
    arm = np.arange(600) % 2
    ends = np.array([random.exponential(10 + 8 * arm), random.exponential(8, 600)])
    time = np.minimum(ends.min(0), random.uniform(2, 30, 600))
    table = pd.DataFrame({"arm": arm, "time": time, "relapse": ends[0] == time})
    table["death"] = ends[1] == time
    model = fit(table, ["relapse", "time"], competing="death", horizon=10)
    cox = CoxPHFitter().fit(table.drop(columns="death"), "time", "relapse")
    incidences = [
        AalenJohansenFitter(calculate_variance=False)
        .fit(rows["time"], rows["relapse"] + 2 * rows["death"], 1)
        .cumulative_density_.loc[:10]
        .iloc[-1, 0]
        for _, rows in table.groupby("arm")
    ]
    line = model.effects_.loc[1]
    assert line["hazard_ratio"] == pytest.approx(cox.hazard_ratios_["arm"], rel=1e-4)
    assert_allclose(model.outcomes_["cumulative_incidence"], incidences)
    assert line["effect"] == pytest.approx(incidences[1] - incidences[0])


def test_late_entry_is_honoured():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"arm": np.arange(400) % 2, "start": random.uniform(0, 1, 400)})
    table["start"] *= 1 + 4 * table["arm"]
    table = table.assign(stop=table["start"] + random.exponential(3, 400), died=True)
    model = fit(table, ["died", "stop"], entry="start")
    cox = CoxPHFitter().fit(table, "stop", "died", entry_col="start")
    ends = np.exp([cox.params_["arm"], *cox.confidence_intervals_.loc["arm"]])
    assert_allclose(last(model, "hazard ratio")[ENDS].tolist(), ends, rtol=1e-4)
    assert model.measures_["measure"].tolist() == ["hazard ratio"]


def test_each_visit_is_its_own_trial_and_the_last_leads():
    table = trial_with_visits(0)
    roles = {"group": "patient_id", "baseline": ["age"]}
    model = fit(table, "sbp", visit="week", **roles)
    for week, line in model.visits_.set_index("visit").iterrows():
        alone = fit(table[table["week"] == week].drop(columns="week"), "sbp", **roles)
        assert_allclose(line[ENDS].tolist(), last(alone, "mean difference")[ENDS].tolist())
    assert model.effects_["effect"]["drug"] == pytest.approx(line["estimate"])
    assert fit(table, "sbp", visit="week", horizon=6, **roles).design_["visit"] == 6
    with pytest.raises(HetmixError, match="names the primary visit"):
        fit(table, "sbp", visit="week", horizon=7, **roles)


def test_labels_of_visits_are_put_in_order_or_asked_about():
    table = trial_with_visits(0)
    labels = table["week"].map({0: "Baseline", 6: "Week 6", 12: "Week 12"})
    model = fit(table.assign(week=labels), "sbp", visit="week", group="patient_id")
    assert model.visits_["visit"].tolist() == ["Baseline", "Week 6", "Week 12"]
    unclear = labels.replace("Week 12", "Month 3")
    with pytest.raises(HetmixError, match="In which order"):
        fit(table.assign(week=unclear), "sbp", visit="week", group="patient_id")


def test_dropouts_are_counted_and_allowed_for():
    """Those whose pressure is high in week 6 stay away, which hides much of the effect."""
    table = trial_with_visits(0, 400)
    wide = table.pivot(index="patient_id", columns="week", values="sbp").add_prefix("w")
    wide["drug"] = np.arange(400) % 2
    has_left = wide["w6"] > 155
    table = table[~(table["patient_id"].map(has_left) & (table["week"] == 12))]
    with pytest.warns(HetmixWarning, match=f"missing for {has_left.sum()} people"):
        model = fit(table, "sbp", visit="week", group="patient_id")
    assert model.outcomes_["n_randomised"].tolist() == [200, 200]
    assert model.outcomes_["n_lost"].tolist() == has_left.groupby(wide["drug"]).sum().tolist()
    filled = smf.ols("w12 ~ drug + w0 + w6", wide[~has_left]).fit().predict(wide)
    line = last(model, "mean difference allowing for dropout")
    assert line["estimate"] == pytest.approx(filled.groupby(wide["drug"]).mean().diff()[1])
    assert line["low"] < -10 < line["high"] and model.effects_["effect"]["drug"] > -9


def test_a_first_measurement_as_baseline_leaves_no_difference_at_that_visit():
    table = trial_with_visits(0)
    table["sbp_0"] = table.groupby("patient_id")["sbp"].transform("first")
    first = fit(table, "sbp", visit="week", group="patient_id", baseline=["sbp_0"]).visits_.iloc[0]
    assert (first["estimate"], first["p_value"]) == (0, 1)


def crossover(sequences):
    random = np.random.default_rng(0)
    arms = np.array([["placebo", "drug"], ["drug", "placebo"]])[sequences].ravel()
    table = pd.DataFrame({"patient": np.arange(len(arms)) // 2, "arm": arms})
    table["period"] = [1, 2] * len(sequences)
    noise = random.normal(0, 5, len(sequences))[table["patient"]] + random.normal(size=len(arms))
    return table.assign(fev=noise + (arms == "drug"))


def test_a_crossover_stays_paired():
    table = crossover([0, 1] * 12)
    model = fit(table, "fev", group="patient")
    wide = table.pivot(index="patient", columns="arm", values="fev")
    oracle = stats.ttest_rel(wide["drug"], wide["placebo"]).confidence_interval()
    assert_allclose(model.effects_.loc["drug", ["low", "high"]].tolist(), oracle)
    assert model.visits_.empty and model.design_["n_people"] == 24


def test_uneven_sequences_of_a_crossover_are_adjusted_for_the_period():
    table = crossover([0] * 24 + [1] * 6)
    table["fev"] += 3 * table["period"]
    with pytest.warns(HetmixWarning, match='"period" is taken as the visit'):
        line = fit(table, "fev", group="patient").effects_.loc["drug"]
    oracle = smf.ols("fev ~ I((arm == 'drug') * 1) + period + C(patient)", table).fit()
    effect = oracle.params.filter(like="arm").iloc[0]
    assert line["effect"] == pytest.approx(effect) and line["high"] - line["low"] < 2


def test_predictions_of_a_count_are_never_negative():
    table = small_trial(0, 200).assign(post=lambda t: (t["post"] - 52).clip(lower=0))
    model = TrialModel(OccurrenceRegressor(interactions=0), treatment="arm", cv=2)
    assert model.fit(table.drop(columns="post"), table["post"]).predict(table).min(axis=None) == 0
