"""Copies, leaks, time and tables of counts in `regression_table`."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import signal, stats

from hetmix import HetmixError, HetmixWarning, Schema, describe, regression_table
from hetmix._regression import fit_regression
from hetmix._regression.serial import bandwidth
from tests.io.files import column
from tests.regression.test_table import FIGURES, public

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")


@pytest.mark.parametrize(
    ("target", "schema"), [("thickness", {}), ("ulcer", {}), ("age", {"task": "count"})]
)
def test_a_stacked_table_has_the_intervals_of_the_original(target, schema):
    patients = public("MASS", "Melanoma")
    once = regression_table(patients, target, schema, columns=["sex"])
    with pytest.warns(HetmixWarning, match="410 of the 615 rows are copies"):
        thrice = regression_table(pd.concat([patients] * 3), target, schema, columns=["sex"])
    assert_allclose(thrice[FIGURES], once[FIGURES], rtol=1e-6)


def test_a_handful_of_copies_changes_nothing():
    births = public("MASS", "birthwt")
    lines = regression_table(births, "low", columns=["smoke", "age", "lwt", "race"])
    assert_allclose(lines[FIGURES].iloc[0], [2.870, 1.363, 6.045], atol=5e-4)


def test_a_leak_is_left_out_unless_it_is_named():
    residents = public("boot", "channing").query("entry < exit")
    schema = {"event": "cens", "entry": "entry"}
    assert list(regression_table(residents, "exit", schema).index.unique(0)) == ["sex"]
    assert "time" in regression_table(residents, "exit", schema, columns=["time"]).index


def test_a_series_has_statsmodels_newey_west_variance():
    months = public("ggplot2", "economics")
    with pytest.warns(HetmixWarning, match='sorted by "date"'):
        line = regression_table(months, "unemploy", columns=["psavert"]).iloc[0]
    model = smf.ols("unemploy ~ psavert", months)
    width = bandwidth(((months["psavert"] - months["psavert"].mean()) * model.fit().resid).values)
    oracle = model.fit(cov_type="HAC", cov_kwds={"maxlags": width - 1})
    half = stats.t.ppf(0.975, len(months) / width) * oracle.bse["psavert"]
    assert line["high"] - line["estimate"] == pytest.approx(half, rel=2e-3)
    shuffled = months.sample(frac=1, random_state=0)
    named = regression_table(shuffled, "unemploy", {"time": "date"}, columns=["psavert"])
    assert named["high"].iloc[0] == pytest.approx(line["high"])


def test_intervals_cover_under_serial_correlation():
    hits = {"model": [], "serial": []}
    for seed in range(200):
        x, y = signal.lfilter([1], [1, -0.8], np.random.default_rng(seed).normal(size=(2, 400)))
        fit = fit_regression("linear", x[:, None], y)
        for variance, covered in hits.items():
            errors, df = fit.errors(variance)
            covered.append(abs(fit.coefficients[0]) < stats.t.ppf(0.975, df[0]) * errors[0])
    assert np.mean(hits["model"]) < 0.75 and np.mean(hits["serial"]) > 0.9


@pytest.mark.parametrize(
    ("name", "start", "is_time"),
    [("time", 1978, True), ("year", 1978, True), ("time", 0, False), ("age_year", 20, False)],
)
def test_a_sorted_decimal_year_is_the_time_and_a_duration_is_not(name, start, is_time):
    x, y = np.random.default_rng(0).normal(size=(2, 240)).cumsum(1)
    table = pd.DataFrame({name: start + np.arange(240) / 12, "x": x, "y": y})
    unasked = regression_table(table, "y", columns=["x"])
    assert unasked.equals(regression_table(table, "y", {"time": name}, columns=["x"])) == is_time


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", ["1967Q3", "1968Q1"]),
        ("x", ["1967 Q3", "1968 Q1"]),
        ("x", ["Q3 1967", "Q1 1968"]),
        ("date", ["196707", "196801"]),
        ("month", ["196707", "196801"]),
    ],
)
def test_quarters_and_compact_months_are_dates(name, cells):
    assert column(cells, name).tolist() == [pd.Timestamp("1967-07"), pd.Timestamp("1968-01")]
    assert column(["196707", "196801"], "price").tolist() == [196707, 196801]


def test_a_few_whole_numbers_are_not_silently_a_number():
    with pytest.warns(HetmixWarning, match='"affairs" is taken as'):
        lines = regression_table(public("AER", "Affairs"), "affairs", columns=["age"])
    assert set(lines["measure"]) == {"odds ratio"}


def test_a_table_of_counts_is_asked_about_and_described_by_its_people():
    counts = public("MASS", "housing")
    with pytest.raises(HetmixError, match='--weight "Freq" --weight-kind frequency'):
        Schema.infer(counts, target="Sat")
    assert Schema.infer(counts, target="Freq").weight is None
    assert "Freq" in Schema.infer(counts, schema={"keep": ["Freq"]}).ratio
    people = counts.loc[counts.index.repeat(counts["Freq"])].drop(columns="Freq")
    shown = describe(counts, "Sat", schema={"weight": "Freq", "weight_kind": "frequency"})
    pd.testing.assert_frame_equal(shown, describe(people, "Sat"))
