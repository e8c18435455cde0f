"""The rules that are found in a table, and that filled cells keep."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import hetmix
from benchmarks._imputation import patient_records, with_later_holes
from hetmix.impute import ChainedImputer, imputation_quality, synthesis_quality
from hetmix.impute._panel import Timeline, Trend
from tests.impute.tables import broken_stays, nights, stays, survey, with_holes

pytestmark = pytest.mark.filterwarnings("ignore::hetmix.HetmixWarning")
BY_PATIENT = {"group": "patient_id"}


@pytest.mark.parametrize(
    "schema", [None, {"ordinal": {"doses": list(range(1, 9))}, "nominal": ["ward_0"]}]
)
def test_filled_stays_keep_every_rule(schema, tmp_path):
    holed = with_holes(stays(), 0.15)
    model = ChainedImputer(2, n_rounds=2, schema=schema).fit(holed)
    drawn = model.draw(holed, 1)[0]
    for completed in (model.transform(holed), drawn):
        assert_frame_equal(completed.where(holed.notna()), holed)
        assert broken_stays(completed) == [0] * 5
    was_blank = nights(holed).isna()
    assert nights(drawn)[was_blank].std() == pytest.approx(nights(holed).std(), rel=0.25)
    hetmix.save(model, tmp_path / "m.hetmix")
    assert_frame_equal(hetmix.load(tmp_path / "m.hetmix").draw(holed, 1)[0], drawn)


def test_the_rules_are_listed_and_a_ratio_gets_its_formulas_value():
    model = ChainedImputer(1).fit(stays())
    assert set(model.rules_) == {
        '"cost" = "doses" \N{MULTIPLICATION SIGN} "price"',
        '"bmi" = "weight" / "height"^2',
        '"discharged" is after "admitted"',
        'Exactly one of "ward_0", "ward_1", "ward_2" holds',
        '"ldl", "ldl_date" are blank together',
        '"admitted" determines "ldl_date"',
    }
    new = stays(100, seed=1)
    assert model.transform(new.assign(bmi=np.nan))["bmi"].tolist() == new["bmi"].tolist()


def test_a_product_with_a_constant_and_zeros():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"won": random.integers(0, 40, 200), "played": random.integers(40, 90, 200)}
    )
    table["percent"] = (100 * table["won"] / table["played"]).round(1)
    model = ChainedImputer(1).fit(table)
    assert model.transform(table.assign(won=np.nan))["won"].tolist() == table["won"].tolist()


@pytest.mark.parametrize("seed", range(4))
def test_chance_makes_no_rules(seed):
    random = np.random.default_rng(seed)
    numbers = random.lognormal(random.normal(size=8), 0.5, (60 + 60 * seed, 8)).round(seed % 3)
    flags = random.random((len(numbers), 12)) < 0.08
    table = with_holes(pd.DataFrame(np.hstack([numbers, flags])).add_prefix("x"), 0.1, seed)
    table["x0"] = table["x0"].where(table.index < 3)  # nearly always blank, whatever the others
    assert ChainedImputer(1).fit(table).rules_ == []


def test_an_answer_that_nearly_never_applies_stays_blank():
    random = np.random.default_rng(0)
    on_time = np.where(random.random(600) < 0.55, 100, random.uniform(40, 99, 600).round(1))
    is_blank = (on_time == 100) != (random.random(600) < 0.03)
    months = np.where(is_blank, np.nan, random.integers(1, 80, 600))
    completed = ChainedImputer(1).fit_transform(
        pd.DataFrame({"on_time": on_time, "months": months})
    )
    assert completed["months"].isna().tolist() == (is_blank & (on_time == 100)).tolist()


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_patients_other_visits_are_used(is_shuffled):
    real = patient_records(0)
    holed = with_later_holes(real, 0)
    holed.loc[:9, ["sex", "sbp"]] = np.nan  # of two patients, nothing is known
    holed = holed.sample(frac=1, random_state=0) if is_shuffled else holed
    model = ChainedImputer(10, n_rounds=2, schema=BY_PATIENT).fit(holed)
    guessed = model.transform(holed).sort_index()
    drawn = model.draw(holed, 1)[0].sort_index()
    for completed in (guessed, drawn):
        assert_frame_equal(
            completed[10:][["sex", "born"]], real[10:][["sex", "born"]], check_dtype=False
        )
        patients = completed[:10].groupby("patient_id")
        assert (patients["sex"].nunique() == 1).all() and (patients["sbp"].std() < 10).all()
    misses = (guessed["sbp"] - real["sbp"])[holed["sbp"].isna().sort_index()][10:]
    assert np.sqrt(np.mean(misses**2)) < 6
    assert '"sex" is fixed for each "patient_id"' in model.rules_


def test_guesses_follow_each_patients_own_trend():
    random = np.random.default_rng(0)
    real = patient_records(0)
    real["sbp"] += (random.normal(0, 10, 100).repeat(5) * real["visit"]).round()
    is_last = (real["visit"] == 4) & (real.index < 200)
    holed = real.assign(sbp=real["sbp"].mask(is_last))
    misses = ChainedImputer(5, schema=BY_PATIENT).fit_transform(holed)["sbp"] - real["sbp"]
    assert np.sqrt(np.mean(misses[is_last] ** 2)) < 11  # a patient's mean misses by 25


def test_the_trend_is_the_mixed_models_prediction():
    times = np.array([0.0, 1, 3, 4, 7])
    cells = np.array([2.0, 5, np.nan, 4, 9])
    trend = Trend(False, (0.0, 1.0), (1.0, 0.5), (0.4, 2.0))
    expected = trend.expected(cells, Timeline.of(np.zeros(5, int), times), only_earlier=False)
    covariance = 1 / 0.4 + np.outer(times, times) / 2.0 + np.eye(5)
    residuals = cells - 1 - 0.5 * times
    for row in range(5):
        others = [other for other in (0, 1, 3, 4) if other != row]
        weights = np.linalg.solve(covariance[np.ix_(others, others)], covariance[others, row])
        assert expected[row] == pytest.approx(1 + 0.5 * times[row] + weights @ residuals[others])


def test_the_check_hides_one_visit_of_each_patient():
    errors = imputation_quality(ChainedImputer(5, schema=BY_PATIENT), patient_records(0))["error"]
    assert errors["sex"] == 0 and errors["visit"] == 0 and errors["sbp"] < 7


def test_tags_are_filled_in_as_the_table_writes_them(hetmix_command):
    real = survey()
    holed = real.assign(likes=real["likes"].mask(real.index % 5 == 1))
    model = ChainedImputer(5, n_rounds=2, schema={"tags": ["likes"]}).fit(holed)
    holed.to_csv("t.csv", index=False)
    hetmix_command("impute", "t.csv", "-o", "out.csv")
    drawn = model.draw(holed, 1)[0]
    for completed in (model.transform(holed), drawn, pd.read_csv("out.csv")):
        assert_frame_equal(completed.where(holed.notna()), holed)
        filled = completed["likes"][1::5]
        assert filled.isin(holed["likes"]).all()
        assert (filled.str.contains("games") == (real["age"][1::5] < 50)).mean() > 0.85
    assert 0.1 < drawn["likes"][1::5].str.contains("music").mean() < 0.5


def test_a_wide_table_is_cut_into_sets_that_keep_related_columns_together(monkeypatch):
    monkeypatch.setattr("hetmix.impute._gaussian._NEVER_CUT", 0)
    monkeypatch.setattr("hetmix.impute._gaussian._SET_WIDTHS", (16, 16))
    monkeypatch.setattr("hetmix.impute._chained._WIDTH", 20)
    monkeypatch.setattr("hetmix.impute._donors._MAX_PREDICTORS", 20)
    monkeypatch.setattr("hetmix.impute._donors._WIDE_PREDICTORS", 5)
    random = np.random.default_rng(0)
    real = pd.DataFrame(np.tile(random.normal(size=(100, 16)), 2)).add_prefix("x")
    real += random.normal(0, 0.1, real.shape)
    holed = with_holes(real, 0.02)
    model = ChainedImputer(1, n_rounds=1).fit(holed)
    assert (model._precision == 0).mean() >= 0.5
    for completed in (model.transform(holed), *model.draw(holed, 1)):
        assert (completed - real)[holed.isna()].abs().stack().median() < 0.3


def test_the_check_of_a_synthetic_table_counts_broken_rules_and_names_the_column():
    drawn = stays(seed=2)
    drawn.loc[:29, "cost"] += 1
    drawn["ldl"] += 40
    quality = synthesis_quality(drawn, stays(), stays(seed=1), target="weight")
    broken = quality.broken_rules[quality.broken_rules > 0]
    assert broken.tolist() == [0.1] and broken.index[0].startswith('"cost" =')
    assert len(quality.broken_rules) == 6 and quality.giveaways.index[0] == "ldl"


def test_coefficients_are_those_of_least_squares():
    smf = pytest.importorskip("statsmodels.formula.api")
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.normal(size=450), "z": random.normal(size=450)})
    rows["g"] = np.where(random.random(450) < 0.7, "a", "b")
    rows["y"] = random.normal(2 * rows["x"] + rows["z"] + (rows["g"] == "b"))
    real = rows[:150]
    drawn = rows[150:300].assign(x=random.normal(size=150))
    lines = synthesis_quality(drawn, real, rows[300:], target="y").coefficients.loc["y"]
    lines = lines.sort_index()
    fit = smf.ols("y ~ g + x + z", real).fit(cov_type="HC1")
    assert lines.index.tolist() == ["g = b", "x", "z"] and not lines.loc["x", "is_inside"]
    np.testing.assert_allclose(lines[["low", "high"]], fit.conf_int()[1:])
    np.testing.assert_allclose(lines["drawn"], smf.ols("y ~ g + x + z", drawn).fit().params[1:])
