"""The chained imputer, and through it what both imputers share."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from benchmarks._imputation import pooled_slope
from benchmarks._planted import visits
from hetmix import HetmixError, HetmixWarning
from hetmix._table import Column
from hetmix.impute import ChainedImputer, PossibleValues, conditional_moments, imputation_quality
from hetmix.impute._gaussian import fill_unknown
from tests.impute.tables import assert_possible, clinic, with_holes

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")


@pytest.fixture(scope="module")
def fitted():
    holed = with_holes(clinic())
    with pytest.warns(HetmixWarning, match='values of "smokes", no row has a value of "packs"'):
        return ChainedImputer(10).fit(holed), holed


def test_completed_tables_are_the_users_with_possible_values(fitted):
    model, holed = fitted
    for completed in (model.transform(holed), *model.draw(holed, 2)):
        assert_frame_equal(completed.where(holed.notna()), holed)
        assert_possible(completed, clinic())


def test_new_rows_are_filled_from_what_they_hold(fitted):
    real = clinic(200, seed=5)
    completed = fitted[0].transform(real.assign(kg=np.nan, lb=np.nan, region=None))
    assert 5 < (completed["kg"] - real["kg"]).std() < 7 < 8 < real["kg"].std()
    assert completed["region"].tolist() == real["region"].tolist()


def test_draws_differ_repeat_and_keep_the_spike(fitted):
    model, rows = fitted[0], clinic(300, seed=6).assign(debt=np.nan)
    first, second = model.draw(rows, 2)
    assert not first.equals(second) and first.equals(model.draw(rows, 1)[0])
    assert not first.equals(model.draw(rows, 1, random_state=1)[0])
    assert 0.55 < (first["debt"] == 0).mean() < 0.85
    assert (model.transform(rows)["debt"] == 0).mean() > 0.9


def test_pooled_intervals_mend_what_complete_cases_get_wrong():
    pooled = pd.DataFrame([pooled_slope(seed, 8, n_rows=1500) for seed in range(4)])
    assert pooled["estimate"].mean() == pytest.approx(0.5, abs=0.04)
    assert pooled["missing_share"].mean() > 0.25


def test_blanks_that_only_thin_out_are_filled():
    random = np.random.default_rng(0)
    age = random.integers(18, 60, 1500)
    pay = np.where(
        random.random(1500) < 1 / (1 + np.exp((45 - age) / 3)),
        np.nan,
        age * 1.5 + random.normal(size=1500),
    )
    assert (
        ChainedImputer(2).fit_transform(pd.DataFrame({"age": age, "pay": pay}))["pay"].notna().all()
    )


def test_a_sharp_age_limit_does_not_apply_unless_kept():
    random = np.random.default_rng(0)
    age = random.integers(5, 60, 600)
    table = pd.DataFrame({"age": age, "pay": np.where(age < 18, np.nan, random.normal(size=600))})
    assert (ChainedImputer(2).fit_transform(table)["pay"].isna() == (age < 18)).all()
    assert ChainedImputer(2, schema={"keep": ["pay"]}).fit_transform(table).notna().all(axis=None)


def test_a_total_stays_the_sum_of_its_parts():
    random = np.random.default_rng(0)
    real = pd.DataFrame(random.integers(0, 60, (300, 3)), columns=list("abc")).astype(float)
    holed = with_holes(real.assign(total=real["a"] + real["b"]), 0.2)
    model = ChainedImputer(3).fit(holed)
    for completed in (model.transform(holed), *model.draw(holed, 1)):
        assert (completed["total"] == completed["a"] + completed["b"]).all() and completed.min(
            axis=None
        ) >= 0


def test_repeated_people_make_no_rules():
    table = visits(np.random.default_rng(0), alike=1.0)
    assert ChainedImputer(1, schema={"group": "patient_id"}).fit(table)._rules.families == []


def test_best_guesses_never_read_the_target_and_draws_do():
    random = np.random.default_rng(0)
    x = random.normal(size=300)
    table = pd.DataFrame(
        {"x": x, "z": random.normal(size=300), "y": x + random.normal(0, 0.2, 300)}
    )
    holed = table.assign(x=table["x"].mask(table.index % 3 == 0))
    model = ChainedImputer(5, schema={"target": "y"}).fit(holed)
    assert_frame_equal(model.transform(holed)[["x", "z"]], model.transform(holed[["x", "z"]]))
    assert model.draw(holed, 1)[0][::3].corr().loc["x", "y"] > 0.9


def test_nobody_gets_another_persons_details():
    table = clinic(60)[["age", "kg"]].assign(mail=[f"p{i}@example.org" for i in range(59)] + [None])
    assert ChainedImputer(2).fit_transform(table)["mail"].isna().sum() == 1


def test_cells_are_written_as_their_column_writes_them():
    days = pd.date_range("2020-01-01", periods=60, freq="MS")
    numbers = np.arange(60) ** 1.5 % 37 + 1000
    real = pd.DataFrame(
        {
            "spelled": [f"{number:.2f}".replace(".", ",") for number in numbers],
            "day_text": days.strftime("%d/%m/%Y"),
            "day": pd.Series(days[::-1].date, dtype=object),
            "zoned": days.tz_localize("America/Chicago")[np.arange(60) * 7 % 60],
            "time": [dt.time(8 + i % 9, 15 * (i % 4)) for i in range(60)],
            "wait": pd.to_timedelta(np.arange(60) * 11 % 45, "min"),
            "flag": pd.Series([True, False, False] * 20, dtype=object),
            "code": pd.Categorical([30, 10] * 30, [30, 20, 10]),
        }
    )
    completed = ChainedImputer(2, schema={"formats": {"day_text": "%d/%m/%Y"}}).fit_transform(
        with_holes(real, 0.15)
    )
    assert completed.dtypes.to_dict() == real.dtypes.to_dict() and completed.notna().all(axis=None)
    assert completed["spelled"].str.fullmatch(r"10\d\d,\d\d").all()
    assert completed["day_text"].str.fullmatch(r"01/\d\d/202\d").all()
    assert {(type(day), day.day) for day in completed["day"]} == {(dt.date, 1)}
    assert (completed["zoned"].dt.hour == 0).all() and (completed["zoned"].dt.day == 1).all()
    assert {time.minute for time in completed["time"]} <= {0, 15, 30, 45}
    assert {type(cell) for cell in completed["flag"]} == {bool}


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_other_kinds_of_frame_come_back_as_they_came(convert):
    holed = convert(with_holes(clinic(120).drop(columns="packs").reset_index(drop=True)))
    completed = ChainedImputer(2).fit_transform(holed)
    assert type(completed) is type(holed) and completed.schema == holed.schema
    assert completed.to_pandas().notna().all(axis=None)


def test_too_little_to_learn_from():
    with pytest.raises(HetmixError, match="at least 5 rows"):
        ChainedImputer().fit(clinic(4))
    table = clinic(30)[["age", "kg"]].assign(empty=np.nan, once=[2.5] + [np.nan] * 29)
    with pytest.warns(HetmixWarning, match='No value is known of "empty"'):
        model = ChainedImputer(2).fit(table)
    for completed in (model.transform(table), *model.draw(table, 1)):
        assert completed["empty"].isna().all() and (completed["once"] == 2.5).all()


def test_the_kernel_gives_the_gaussians_conditional():
    random = np.random.default_rng(0)
    root = random.normal(size=(6, 6))
    covariance, x = root @ root.T + np.eye(6), random.normal(size=6)
    u = np.array([True, False, True, True, False, False])
    slopes = covariance[u][:, ~u] @ np.linalg.inv(covariance[~u][:, ~u])
    spread, precision = (
        covariance[u][:, u] - slopes @ covariance[~u][:, u],
        np.linalg.inv(covariance),
    )
    means, variances = conditional_moments(x[None], u[None], precision)
    assert_allclose(means[0, u], slopes @ x[~u])
    assert_allclose(variances[0, u], spread.diagonal())
    drawn = np.tile(x, (40_000, 1))
    fill_unknown(drawn, np.tile(u, (40_000, 1)), precision, random)
    assert_allclose(np.cov(drawn[:, u].T), spread, atol=0.15)


@given(st.integers(0, 3), st.sampled_from([1, 5, 25]), st.integers(0, 10**6))
def test_any_value_moves_onto_the_columns_own_steps(decimals, stride, seed):
    random = np.random.default_rng(seed)
    observed = random.integers(-500, 500, 200) * stride / 10**decimals
    possible = PossibleValues.of(Column("x", "interval"), observed, only_seen=False)
    moved = possible.nearest(random.normal(0, observed.std() * 2, 50))
    steps = moved * 10**decimals / stride
    assert_allclose(steps, steps.round(), atol=1e-9)
    assert observed.min() <= moved.min() and moved.max() <= observed.max()
    assert np.array_equal(possible.nearest(observed), observed)


@pytest.mark.parametrize(
    "roles",
    [
        {"target": "y", "event": "died", "entry": "told"},
        {"target": "y", "event": "died", "competing": "told"},
        {"target": "y", "exposure": "told"},
    ],
)
def test_only_draws_read_and_fill_what_belongs_to_the_outcome(roles):
    random = np.random.default_rng(0)
    told = random.integers(2, size=300)
    table = pd.DataFrame({"x": 5 * told + random.normal(size=300), "z": random.normal(size=300)})
    table = table.assign(y=5 + random.poisson(20, 300), died=random.integers(2, size=300))
    table["told"] = np.where(table.index == 1, np.nan, told + ("exposure" in roles))
    holed = table.assign(x=table["x"].mask(table.index % 3 == 0))
    model = ChainedImputer(5, schema=roles).fit(holed)
    guessed, drawn = model.transform(holed), model.draw(holed, 1)[0]
    assert (guessed["x"] - table["x"])[::3].std() > 2.3 and guessed["told"].isna().sum() == 1
    assert (drawn["x"] - table["x"])[::3].std() < 1.8 and drawn["told"].notna().all()


def test_a_wide_table_is_checked_on_several_columns_at_once():
    random = np.random.default_rng(0)
    pairs = random.normal(size=(400, 25)).repeat(2, axis=1) + random.normal(0, 0.3, (400, 50))
    table = with_holes(pd.DataFrame(pairs, columns=[f"x{index:02}" for index in range(50)]), 0.02)
    errors = imputation_quality(ChainedImputer(2), table)
    assert list(errors.index) == list(table) and errors["error"].between(0.3, 0.6).all()
