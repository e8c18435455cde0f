"""Curves and tests, against lifelines and statsmodels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.statistics import multivariate_logrank_test, proportional_hazard_test
from lifelines.utils import concordance_index, restricted_mean_survival_time
from numpy.testing import assert_allclose

from hetmix import HetmixError
from hetmix._table import CensoredOutcome, censored_times
from hetmix.survival import hazard_ratio, kaplan_meier, logrank, pseudo_times

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:lifelines")
# Few distinct times, so that events and censored times tie in every way.
ROWS = st.lists(st.tuples(st.booleans(), st.integers(0, 6), st.integers(0, 2)), min_size=1)


def study(n_rows=300, step=1.0):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"arm": np.arange(n_rows) % 2, "age": random.normal(60, 10, n_rows)})
    times = random.exponential(10 * np.exp(0.5 * table["arm"] - (table["age"] - 60) / 15))
    ends = random.uniform(2, 30, n_rows)
    return table.assign(died=times < ends, time=np.ceil(np.minimum(times, ends) / step) * step)


def records(table):
    return censored_times(table["died"], table["time"])


def test_the_curve_and_its_interval_are_lifelines():
    table = study()
    estimated = kaplan_meier(table[["time", "died"]], table["arm"])
    for arm, arm_rows in table.groupby("arm"):
        oracle, line = (
            KaplanMeierFitter().fit(arm_rows["time"], arm_rows["died"]),
            estimated[estimated["group"] == arm],
        )
        assert_allclose(line["survival"], oracle.survival_function_.iloc[:, 0])
        assert_allclose(line[["low", "high"]], oracle.confidence_interval_)
        counts = oracle.event_table[["at_risk", "observed", "censored"]]
        assert_allclose(line[["at_risk", "events", "censored"]], counts)


@settings(max_examples=20)
@given(ROWS)
def test_any_ties_give_lifelines_figures(rows):
    events, times, labels = np.array([(True, 1, 0), (True, 3, 1), (False, 7, 0), *rows]).T
    y = censored_times(events, times)
    oracle = multivariate_logrank_test(times, labels, events)
    assert logrank(y, labels).statistic == pytest.approx(oracle.test_statistic, abs=1e-9)
    score = CensoredOutcome(y).score(labels[:, None] * 1.0, np.ones(len(y)))
    assert score == pytest.approx(concordance_index(times, -labels, events))
    line = kaplan_meier(y).query("time < 5.5")
    area = line["survival"] @ np.diff(line["time"], append=5.5)
    assert pseudo_times(y, 5.5).mean() == pytest.approx(area)


def test_pseudo_times_have_greenwoods_variance():
    table = study()
    values, fitted = (
        pseudo_times(records(table), 15),
        KaplanMeierFitter().fit(table["time"], table["died"]),
    )
    assert values.mean() == pytest.approx(restricted_mean_survival_time(fitted, 15), rel=1e-4)
    line = kaplan_meier(records(table)).query("time < 15")
    areas = (line["survival"] * np.diff(line["time"], append=15))[::-1].cumsum()[::-1]
    terms = line["events"] / line["at_risk"] / (line["at_risk"] - line["events"])
    assert values.var() / len(values) == pytest.approx(areas**2 @ terms)
    whole = censored_times(np.ones(len(table)), table["time"])
    assert_allclose(pseudo_times(whole, 15), table["time"].clip(upper=15))


@pytest.mark.parametrize("step", [1.0, 1e-6])
@pytest.mark.parametrize("columns", [["arm"], ["arm", "age"]])
def test_the_hazard_ratio_is_lifelines(columns, step):
    table = study(step=step)[[*columns, "time", "died"]]
    oracle = CoxPHFitter().fit(table, "time", "died", fit_options={"r_precision": 1e-14})
    others = table[columns[1:]].to_numpy(float)
    result = hazard_ratio(
        records(table), table["arm"].to_numpy() == 1, np.arange(len(table)), others
    )
    estimate, line = result.contrast.estimate(0.05), oracle.summary.loc["arm"]
    names = ["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%", "p"]
    assert_allclose(
        [estimate.effect, estimate.low, estimate.high, estimate.p_value], line[names], rtol=1e-4
    )
    if step < 1:  # lifelines ranks tied times in the order of the rows
        check = proportional_hazard_test(oracle, table, time_transform="rank").summary
        assert result.p_proportional == pytest.approx(check["p"]["arm"], rel=1e-3)


def test_many_groups_give_the_sandwich_variance():
    table = study(200, 1e-6).assign(site=np.arange(200) // 2)
    oracle = CoxPHFitter().fit(table.drop(columns="age"), "time", "died", cluster_col="site")
    result = hazard_ratio(records(table), table["arm"].to_numpy() == 1, table["site"].to_numpy())
    z = oracle.summary["z"]["arm"] * np.sqrt(99 / 100)
    assert result.contrast.statistic(0) == pytest.approx(z, rel=1e-3)


def test_repeated_rows_of_a_group_add_no_evidence():
    table = study()
    repeated = table.loc[table.index.repeat(4)]
    grouped = logrank(records(repeated), repeated["arm"], group=repeated.index)
    assert grouped.statistic == pytest.approx(logrank(records(table), table["arm"])[0], rel=0.1)


def test_an_arm_without_events_has_an_upper_bound():
    treated = np.arange(60) < 30
    y = censored_times(~treated & (np.arange(60) < 40), np.where(treated, 100, np.arange(60)))
    estimate = hazard_ratio(y, treated, np.arange(60)).contrast.estimate(0.05)
    assert estimate.effect == estimate.low == 0 and 0.2 < estimate.high < 0.5
    assert estimate.p_value == pytest.approx(logrank(y, treated).p_value)


@pytest.mark.parametrize(
    ("status", "time", "message"),
    [
        ([1, 0, 1, 0], [3, -2, 5, 7], "the time -2 is negative"),
        ([0, 0, 0, 0], [3, 2, 5, 7], "has no events"),
        ([0, 1, 2, 1], [3, 2, 5, 7], "is a third value"),
        ([1, 2, 2, 1], [3, 2, 5, 7], "Which of them marks the event"),
        (["dead", "alive"] * 2, [3, 2, 5, 7], "Which of them marks the event"),
        ([1, 0, None, 0], [3, 2, 5, 7], "missing"),
    ],
)
def test_bad_follow_up(status, time, message):
    with pytest.raises(HetmixError, match=message):
        kaplan_meier(pd.DataFrame({"status": status, "time": time}))


def test_the_event_can_be_named_and_a_record_array_needs_no_name():
    y = pd.DataFrame({"status": [2, 1, 2, 2], "time": [3, 2, 5, 7]})
    named = kaplan_meier(y, positive_class=2)
    assert named["events"].tolist() == [0, 0, 1, 1, 1]
    record = np.rec.fromarrays([y["status"] == 2, y["time"]], names="censor,time")
    assert kaplan_meier(record).equals(named)


@pytest.mark.parametrize(
    ("by", "message"), [("arm", "a label for each row"), ([0], "1 value"), ([0] * 300, "takes 2")]
)
def test_bad_labels(by, message):
    with pytest.raises(HetmixError, match=message):
        logrank(records(study()), by)


def test_time_spans_count_in_days():
    table = study(30)[["died", "time"]]
    spans = table.assign(time=pd.to_timedelta(table["time"], "D"))
    assert kaplan_meier(spans).equals(kaplan_meier(table))
